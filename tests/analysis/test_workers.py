"""The parallel map."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time

import pytest

from refmap.analysis import workers
from refmap.analysis.workers import parallel_map
from refmap.exceptions import InputError

forks = pytest.mark.skipif(sys.platform != "linux", reason="workers are processes on Linux only")

# It has no __main__ guard. In a shell's background job it would inherit an ignored SIGINT.
SCRIPT = """
import os, signal, time
from refmap.analysis import workers
signal.signal(signal.SIGINT, signal.default_int_handler)
workers.SECONDS_ALONE = 0
try:
    workers.parallel_map(lambda item: (os.write(1, b"."), time.sleep(0.05)), range(9999), jobs=2)
except KeyboardInterrupt:
    pass
"""


@pytest.fixture(params=[pytest.param(True, marks=forks, id="forks"), False])
def at_once(request, monkeypatch):
    monkeypatch.setattr(workers, "SECONDS_ALONE", 0)
    monkeypatch.setattr(workers, "_may_fork", lambda: request.param)


def test_answers_keep_the_order_of_the_items_while_workers_run_together(at_once):
    both, counts = multiprocessing.Barrier(2, timeout=60), []

    def double(item):
        both.wait()
        return 2 * item

    answers = parallel_map(double, [3, 1, 2, 0], jobs=2, progress=lambda *n: counts.append(n))
    assert (answers, counts) == ([6, 2, 4, 0], [(1, 4), (2, 4), (3, 4), (4, 4)])


def test_workers_go_on_from_where_the_caller_stopped(at_once, monkeypatch):
    monkeypatch.setattr(workers, "SECONDS_ALONE", 0.02)
    answers = parallel_map(lambda item: time.sleep(0.01) or item, range(9), jobs=2)
    assert answers == list(range(9))


def test_an_interruption_leaves_no_worker_and_starts_no_more_items(at_once):
    threads, started = set(threading.enumerate()), multiprocessing.Value("i")

    def interrupt(done, steps):
        raise KeyboardInterrupt

    def work(item):
        started.value += 1
        time.sleep(0.01)

    with pytest.raises(KeyboardInterrupt):
        parallel_map(work, range(1000), jobs=2, progress=interrupt)
    assert 0 < started.value < 500
    assert (set(threading.enumerate()), multiprocessing.active_children()) == (threads, [])


def test_an_error_in_a_worker_reaches_the_caller(at_once):
    with pytest.raises(ZeroDivisionError):
        parallel_map(lambda item: 1 / item, [1, 0, 2], jobs=2)


@forks
def test_a_killed_worker_is_one_message(monkeypatch):
    monkeypatch.setattr(workers, "SECONDS_ALONE", 0)
    with pytest.raises(InputError, match="--jobs 1"):
        parallel_map(os._exit, [1, 1], jobs=2)


@forks
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_no_worker_outlives_a_script(name):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", SCRIPT], **pipes) as script:
        assert script.stdout.read(6) == b"......"
        script.send_signal(getattr(signal, name))
        # The pipes close only when every worker has ended.
        assert b"Traceback" not in script.communicate(timeout=60)[1]
