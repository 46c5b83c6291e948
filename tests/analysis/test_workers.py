"""The parallel maps."""

import subprocess
import sys
import threading
import time

import pytest

import refmap
from refmap import api
from refmap.analysis import workers
from refmap.analysis.workers import parallel_map, with_a_helper
from refmap.engines import evaluate_by_reference
from refmap.lookup import get_protocol
from tests.cluttered import cluttered

# No __main__ guard, and no fork: the conditions of a first script on Windows or macOS.
SCRIPT = """
import multiprocessing, os
multiprocessing.set_start_method("spawn")
vars(os).pop("fork", None), vars(os).pop("sched_getaffinity", None)
from refmap.analysis import workers
workers.SECONDS_ALONE = 0
print(workers.parallel_map(lambda item: 2 * item, range(4), jobs=2), workers.parallel_map(abs, []))
"""


@pytest.fixture(autouse=True)
def _at_once(monkeypatch):
    monkeypatch.setattr(workers, "SECONDS_ALONE", 0)


def test_answers_keep_the_order_of_the_items_while_workers_run_together():
    both, counts = threading.Barrier(2, timeout=60), []

    def double(item):
        both.wait()
        return 2 * item

    answers = parallel_map(double, [3, 1, 2, 0], jobs=2, progress=lambda *n: counts.append(n))
    assert (answers, counts) == ([6, 2, 4, 0], [(1, 4), (2, 4), (3, 4), (4, 4)])


def test_workers_go_on_from_where_the_caller_stopped(monkeypatch):
    monkeypatch.setattr(workers, "SECONDS_ALONE", 0.005)
    assert parallel_map(lambda item: time.sleep(0.01) or item, range(9), jobs=2) == list(range(9))


def test_an_interruption_waits_for_no_item_and_starts_no_more():
    threads, started, release = set(threading.enumerate()), [], threading.Event()

    def interrupt(done, steps):
        raise KeyboardInterrupt

    def work(item):
        started.append(item)
        return item and release.wait(60)

    with pytest.raises(KeyboardInterrupt):
        parallel_map(work, range(1000), jobs=2, progress=interrupt)
    release.set()
    for thread in set(threading.enumerate()) - threads:
        thread.join()
    assert 0 < len(started) <= 3


def test_an_error_in_a_worker_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        parallel_map(lambda item: 1 / item, [1, 0, 2], jobs=2)


def test_a_script_under_spawn_needs_no_main_guard_and_gets_no_warning(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    command = [sys.executable, "-W", "error", tmp_path / "script.py"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.stdout, done.stderr) == ("[0, 2, 4, 6] []\n", "")


@pytest.mark.parametrize(("cores", "threads"), [(1, 1), (2, 2), (8, 2)])
def test_a_helper_takes_every_other_item(monkeypatch, cores, threads):
    monkeypatch.setattr(workers, "_cores", lambda: cores)
    answers = list(with_a_helper(lambda item: (2 * item, threading.get_ident()), range(5)))
    assert [doubled for doubled, _ in answers] == [0, 2, 4, 6, 8]
    assert len({thread for _, thread in answers}) == threads


@pytest.mark.parametrize("protocol", ["coco", "voc2012", "ultralytics"])
def test_a_large_evaluation_has_a_helper_and_the_result_of_the_reference(monkeypatch, protocol):
    helped = []
    monkeypatch.setattr(workers, "_cores", lambda: 2)
    monkeypatch.setattr(api, "MANY_DETECTIONS", 0)
    monkeypatch.setattr(api, "with_a_helper", lambda *a: helped.append(a) or with_a_helper(*a))
    dataset = cluttered(0, images=6)
    ours, plain = (
        refmap.evaluate(dataset, protocol),
        evaluate_by_reference(dataset, get_protocol(protocol)),
    )
    assert len(helped) == 2
    assert ours.metrics == pytest.approx(plain.metrics, abs=1e-12)
    assert list(ours.matches) == list(plain.matches)
    for key, matches in ours.matches.items():
        assert matches.outcome.tolist() == plain.matches[key].outcome.tolist()
