"""`forked_map` against the built-in `map`, also where a fork fails."""

import os
import signal
import sys
import time
from contextlib import suppress

import pytest

from refmap import processes
from refmap.processes import forked_map, forking, usable_processes
from refmap.threads import threaded_map

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="refmap forks only on Linux"),
    pytest.mark.filterwarnings("ignore:This process .* is multi-threaded"),
]


@pytest.fixture
def forks(monkeypatch):
    """The ids of the forks that a test makes. None may be left, running or as a zombie."""
    made, fork = [], os.fork

    def recorded():
        made.append(fork())
        return made[-1]

    monkeypatch.setattr(os, "fork", recorded)
    yield made
    for child in made:
        with pytest.raises(ProcessLookupError):
            os.kill(child, 0)


def test_only_a_command_may_fork(monkeypatch):
    monkeypatch.setattr(processes, "default_workers", lambda: 3)
    with forking():
        assert usable_processes() == 3
        assert list(threaded_map(lambda _: usable_processes(), [1, 2], threads=2)) == [1, 1]
    assert usable_processes() == 1


def test_the_first_item_is_done_here_and_each_other_in_a_fork_of_its_own(forks):
    done = forked_map(lambda size: (bytes(size), os.getpid()), [1, 10**6, 3])
    assert done == list(zip(map(bytes, [1, 10**6, 3]), [os.getpid(), *forks], strict=True))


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
    assert forked_map(lambda n: n * n if os.getpid() == parent else failure(), [2, 3]) == [4, 9]
    assert len(forks) == 1
    assert capfd.readouterr() == ("", "")


def test_all_is_done_here_if_the_system_makes_no_fork(monkeypatch):
    def refuse():
        raise BlockingIOError

    monkeypatch.setattr(os, "fork", refuse)
    assert forked_map(abs, [-1, -2, -3]) == [1, 2, 3]


def test_the_error_is_that_of_the_first_item_that_fails(forks):
    with pytest.raises(ValueError, match="'two'"):
        forked_map(int, ["1", "two", "three"])


def test_an_error_here_ends_the_forks_without_waiting_for_them(forks):
    with pytest.raises(ValueError, match="non-negative"):
        forked_map(time.sleep, [-1, 10**6])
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
            forked_map(abs, [-1, -2])
    finally:
        signal.signal(signal.SIGINT, earlier)
    assert len(forks) == 1
