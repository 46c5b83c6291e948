"""`forked_map` against the built-in `map`, also where a fork fails."""

import os
import signal
import sys
import threading
import time
from contextlib import suppress

import pytest

from refmap.parallel import processes
from refmap.parallel.processes import forked_map, forking, usable_processes
from refmap.parallel.threads import threaded_map

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="refmap forks only on Linux")


def test_only_a_command_may_fork(monkeypatch):
    monkeypatch.setattr(processes, "default_workers", lambda: 3)
    with forking():
        assert usable_processes() == 3
        assert list(threaded_map(lambda _: usable_processes(), [1, 2], threads=2)) == [1, 1]
    assert usable_processes() == 1


def mapped(function, items):
    with forked_map(function, items) as finish:
        return finish()


@pytest.mark.parametrize("has_files_in_memory", [True, False])
def test_the_forks_work_until_this_process_joins_them(forks, monkeypatch, has_files_in_memory):
    if not has_files_in_memory:  # as in conda's Python
        monkeypatch.delattr(os, "memfd_create", raising=False)
    with forked_map(lambda size: (bytes(size), os.getpid()), [1, 10**6, 3]) as finish:
        forks.wait()
        outputs, workers = zip(*finish(), strict=True)
    assert outputs == tuple(map(bytes, [1, 10**6, 3]))
    assert set(workers) <= set(forks)
    assert len(forks) == 2


def test_every_item_is_done_whoever_takes_it(forks):
    assert mapped(abs, range(0, -5000, -1)) == list(range(5000))
    assert mapped(abs, []) == []


def is_killed():
    os.kill(os.getpid(), signal.SIGKILL)


class KilledWhileSending:
    def __reduce__(self):
        is_killed()


@pytest.mark.parametrize(
    "failure",
    [is_killed, sys.exit, lambda: 1 / 0, lambda: [bytes(10**6), KilledWhileSending()]],
    ids=["killed", "exits", "raises", "sends half"],
)
def test_the_item_of_a_fork_that_fails_is_done_here(forks, capfd, failure):
    parent = os.getpid()
    with forked_map(lambda n: n * n if os.getpid() == parent else failure(), [2, 3]) as finish:
        forks.wait()
        assert finish() == [4, 9]
    assert len(forks) == 1
    assert capfd.readouterr() == ("", "")


def test_all_is_done_here_if_the_system_makes_no_fork(forks, monkeypatch):
    def refuse():
        raise BlockingIOError

    monkeypatch.setattr(os, "fork", refuse)
    assert mapped(abs, [-1, -2, -3]) == [1, 2, 3]


def test_an_error_in_a_fork_is_raised_here(forks):
    with forked_map(int, ["1", "two", "3"]) as finish:
        forks.wait()
        with pytest.raises(ValueError, match="'two'"):
            finish()


def test_leaving_the_block_ends_the_forks_without_waiting_for_them(forks):
    with forked_map(time.sleep, [10**6, 10**6]):
        assert len(forks) == 1


def test_a_signal_that_comes_during_a_fork_is_not_lost(forks, monkeypatch):
    fork = os.fork

    def with_a_hook():  # as `os.fork` does, it ignores an exception in its hooks
        if child := fork():
            with suppress(KeyboardInterrupt):
                signal.raise_signal(signal.SIGINT)
        return child

    monkeypatch.setattr(os, "fork", with_a_hook)
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            mapped(abs, [-1, -2])
    finally:
        signal.signal(signal.SIGINT, earlier)
    assert len(forks) == 1


def test_all_is_done_here_if_the_system_starts_no_thread(monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert list(threaded_map(abs, [-1, -2, -3], threads=2)) == [1, 2, 3]
