"""The parallel map."""

import threading

import pytest

from refmap.analysis.workers import parallel_map


def test_answers_keep_the_order_of_the_items_while_workers_run_together():
    both, counts = threading.Barrier(2, timeout=60), []

    def double(item):
        both.wait()
        return 2 * item

    assert parallel_map(double, [3, 1, 2, 0], jobs=2, progress=lambda *n: counts.append(n)) == [
        6,
        2,
        4,
        0,
    ]
    assert counts == [(1, 4), (2, 4), (3, 4), (4, 4)]


def test_an_interruption_leaves_no_worker_and_starts_no_more_items():
    threads, started, never = set(threading.enumerate()), [], threading.Event()

    def interrupt(done, steps):
        raise KeyboardInterrupt

    def work(item):
        started.append(item)
        never.wait(0.01)

    with pytest.raises(KeyboardInterrupt):
        parallel_map(work, range(1000), jobs=1, progress=interrupt)
    assert len(started) < 1000
    assert set(threading.enumerate()) == threads
