"""The parallel maps."""

import subprocess
import sys
import threading

import pytest

from refmap.analysis.workers import parallel_map
from refmap.engines import evaluate_by_reference
from refmap.kernel.evaluate import Stages, evaluate
from refmap.lookup import get_protocol
from refmap.parallel import threads
from refmap.spelling import option, spelling
from tests.cluttered import cluttered

# No __main__ guard, and no fork: the conditions of a first script on Windows or macOS.
SCRIPT = """
import multiprocessing, os
multiprocessing.set_start_method("spawn")
vars(os).pop("fork", None), vars(os).pop("sched_getaffinity", None)
from refmap.analysis import workers
print(workers.parallel_map(lambda item: 2 * item, range(4), jobs=2), workers.parallel_map(abs, []))
"""


def test_answers_keep_the_order_of_the_items_while_workers_run_together():
    both, counts = threading.Barrier(2, timeout=60), []

    def double(item):
        both.wait()
        return 2 * item

    answers = parallel_map(double, [3, 1, 2, 0], jobs=2, progress=lambda *n: counts.append(n))
    assert (answers, counts) == ([6, 2, 4, 0], [(1, 4), (2, 4), (3, 4), (4, 4)])


def test_one_job_runs_in_the_callers_thread():
    assert set(parallel_map(lambda _: threading.get_ident(), range(5), jobs=1)) == {
        threading.get_ident()
    }


def test_a_worker_spells_options_as_its_caller_does():
    with spelling(lambda name, value: f"--{name}"):
        assert parallel_map(option, ["a", "b"], jobs=2) == ["--a", "--b"]


def test_an_interruption_waits_for_no_item_and_starts_no_more():
    before, started, release = set(threading.enumerate()), [], threading.Event()

    def interrupt(done, steps):
        raise KeyboardInterrupt

    def work(item):
        started.append(item)
        return item and release.wait(60)

    with pytest.raises(KeyboardInterrupt):
        parallel_map(work, range(1000), jobs=2, progress=interrupt)
    release.set()
    for thread in set(threading.enumerate()) - before:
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


@pytest.mark.parametrize("protocol", ["coco", "voc2012", "ultralytics"])
def test_an_evaluation_on_threads_has_the_result_of_the_reference(monkeypatch, protocol):
    monkeypatch.setattr(threads, "usable_cores", lambda: 3)
    dataset = cluttered(0, images=6)
    ours, plain = (
        evaluate(dataset, get_protocol(protocol), stages=Stages(each=threads.threaded_map)),
        evaluate_by_reference(dataset, get_protocol(protocol)),
    )
    assert ours.metrics == pytest.approx(plain.metrics, abs=1e-12)
    assert list(ours.matches) == list(plain.matches)
    for key, matches in ours.matches.items():
        assert matches.outcome.tolist() == plain.matches[key].outcome.tolist()
