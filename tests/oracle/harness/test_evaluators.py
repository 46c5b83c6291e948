"""Whatever an evaluator does, we get an answer or a failure, and can ask again."""

import os
import select
import signal
import subprocess
import sys
import textwrap
import threading
import time
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest

from refmap.exceptions import InputError
from refmap.oracle.adapters import ADAPTERS, Adapter
from refmap.oracle.harness import child, evaluators
from refmap.oracle.harness.answers import COCO_METRICS, Declined, read_answer
from refmap.oracle.harness.evaluators import open_evaluator
from refmap.protocols import PROTOCOLS

BOX = {"image_id": 1, "category_id": 1, "bbox": [0, 0, 10, 10]}
TRUTH = {
    "images": [{"id": 1}],
    "categories": [{"id": 1, "name": "cat"}],
    "annotations": [{"id": 1, **BOX}],
}
CROWDED = {**TRUTH, "annotations": [{"id": 1, "iscrowd": 1, **BOX}]}
ONE, TWO = [{**BOX, "score": 0.9}], [{**BOX, "score": 0.9}] * 2
GOOD = {"AP": 0.5}

# Each misbehaves on a scene with two detections.
FUNCTION = """
import ctypes, os, signal, sys, time
def evaluate(truth, detections):
    if len(detections) == 2:
        {act}
    return dict(AP=0.5)
"""
COMMAND = """
import json, os, signal, subprocess, sys, time
{start}
for line in sys.stdin:
    if len(json.loads(line)["detections"]) == 2:
        {act}
    print(json.dumps(dict(AP=0.5)), flush=True)
"""
# The grandchild inherits the pipes, and so keeps them open.
SPAWN = "open('pids', 'a').write(f\"{os.getpid()} {subprocess.Popen(['sleep', '60']).pid} \")"


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def module(source):
    with open("mine.py", "w") as file:  # noqa: PTH123
        file.write(textwrap.dedent(source))
    return "mine:evaluate"


def program(act="pass", start=""):
    return [sys.executable, "-S", "-c", COMMAND.format(act=act, start=start)]


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def survivors(pids):
    assert pids.split()
    listed = ["ps", "-o", "stat=", "-p", ",".join(pids.split())]
    states = subprocess.run(listed, capture_output=True, text=True).stdout.split()
    return [state for state in states if not state.startswith("Z")]


def test_none_nan_and_minus_one_are_undefined():
    given = {"a": None, "b": float("nan"), "c": -1, "d": np.float32(-1), "e": 0}
    assert read_answer(given) == {"a": None, "b": None, "c": None, "d": None, "e": 0.0}


@pytest.mark.parametrize("value", [np.float32(0.5), np.array(0.5), np.array([0.5]), Fraction(1, 2)])
def test_any_real_number_is_read_as_a_float(value):
    assert repr(read_answer({"AP": value})) == repr(GOOD)


@pytest.mark.parametrize("container", [list, tuple, np.array])
def test_twelve_numbers_are_the_coco_metrics_in_order(container):
    answer = read_answer(container(range(12)))
    assert tuple(answer) == COCO_METRICS
    assert (answer["AP"], answer["APl"], answer["AR1"], answer["ARl"]) == (0, 5, 6, 11)


@pytest.mark.parametrize(("given", "ap"), [(0.5, 0.5), (np.float32(0.25), 0.25), (None, None)])
def test_a_bare_number_is_the_ap(given, ap):
    assert read_answer(given) == {"AP": ap}


@pytest.mark.parametrize(
    "given",
    [
        *(True, "0.5", [0.5] * 11, {"unsupported": "crowd"}, {"unsupported": []}),
        *({"AP": value} for value in ("0.5", True, float("inf"), 10**400, [1, 2], np.ones(2), 1j)),
    ],
    ids=lambda given: str(given)[:30],
)
def test_any_other_answer_is_malformed(given):
    assert read_answer(given).kind == "malformed"


def test_a_callable_gets_its_own_copy_and_its_prints_are_discarded(capsys):
    def evaluate(truth, detections):
        print("loading")
        return {"AP": detections.pop()["score"]}

    with open_evaluator(evaluate) as evaluator:
        assert evaluator.ask(TRUTH, ONE) == evaluator.ask(TRUTH, ONE) == {"AP": 0.9}
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    ("act", "kind"), [(lambda: 1 / 0, "crash"), (sys.exit, "crash"), (signal.pause, "hang")]
)
def test_a_callable_that_fails_can_be_asked_again(act, kind):
    handler = signal.getsignal(signal.SIGALRM)
    with open_evaluator(lambda t, d: act() if len(d) == 2 else GOOD, timeout=0.5) as evaluator:
        assert evaluator.ask(TRUTH, TWO).kind == kind
        assert evaluator.ask(TRUTH, ONE) == GOOD
    assert signal.getsignal(signal.SIGALRM) == handler
    assert signal.getitimer(signal.ITIMER_REAL) == (0, 0)


def test_a_callable_works_off_the_main_thread():
    answers = []
    with open_evaluator(lambda t, d: GOOD) as evaluator:
        thread = threading.Thread(target=lambda: answers.append(evaluator.ask(TRUTH, ONE)))
        thread.start()
        thread.join()
    assert answers == [GOOD]


@pytest.mark.parametrize(
    ("act", "kind", "words"),
    [
        ("{}['gone']", "crash", "KeyError: 'gone'"),
        ("sys.exit(3)", "crash", "SystemExit: 3"),
        ("os._exit(4)", "crash", "status 4"),
        ("os.kill(os.getpid(), signal.SIGSEGV)", "crash", "Segmentation fault"),
        ("time.sleep(60)", "hang", "no answer in 2 s"),
        ("return 'good'", "malformed", "'good'"),
    ],
)
def test_a_named_function_that_fails_can_be_asked_again(act, kind, words):
    with open_evaluator(module(FUNCTION.format(act=act)), timeout=2) as evaluator:
        failure = evaluator.ask(TRUTH, TWO)
        assert (failure.kind, words in failure.detail) == (kind, True), failure
        assert evaluator.ask(TRUTH, ONE) == GOOD


def test_what_a_named_function_prints_or_reads_is_no_fault(capfd):
    act = "print('x' * 10**6); os.write(2, b'x' * 60000); ctypes.CDLL(None).puts(b'{}'); sys.stdin.read()"  # noqa: E501
    with open_evaluator(module("print('hello')" + FUNCTION.format(act=act))) as evaluator:
        assert evaluator.ask(TRUTH, TWO) == evaluator.ask(TRUTH, ONE) == GOOD
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("act", "kind", "words"),
    [
        ("sys.exit('out of memory')", "crash", "status 1\nout of memory"),
        ("os.close(1); time.sleep(60)", "crash", "closed its standard output"),
        ('print(\'{"error": "no GPU"}\', flush=True); continue', "crash", "no GPU"),
        ("time.sleep(60)", "hang", "no answer in 2 s"),
        ("print('{}', end='', flush=True); continue", "hang", "no newline"),
        ("while True: sys.stderr.write('x' * 999); time.sleep(1e-3)", "hang", "no answer"),
        ("print('[INFO] ranking')", "stray-output", "'[INFO] ranking' before its answer"),
        ("print('AP is 0.5', flush=True); continue", "stray-output", "and no answer"),
        ("os.write(1, b'{}\\n{}\\n'); continue", "stray-output", "after what was taken"),
        ("os.write(1, b'\\xff\\xfe\\n')", "stray-output", "before its answer"),
        ("while True: print('x')", "stray-output", "'x'"),
        ("while True: print('x' * 999_999, end='')", "stray-output", "xxx"),
        ("print(dict(AP=0.5), flush=True); continue", "malformed", "not one line of JSON"),
        ("print([0.5], flush=True); continue", "malformed", "12 COCO numbers"),
    ],
)
def test_a_command_that_fails_can_be_asked_again(act, kind, words):
    with open_evaluator(command=program(act), timeout=2) as evaluator:
        failure = evaluator.ask(TRUTH, TWO)
        assert (failure.kind, words in failure.detail) == (kind, True), failure
        assert len(failure.detail) < 5000
        assert evaluator.ask(TRUTH, ONE) == GOOD


def test_a_command_stays_alive_between_scenes_and_may_print_nan():
    act = "print(json.dumps(dict(pid=os.getpid(), AP=float('nan'))), flush=True); continue"
    with open_evaluator(command=program(act)) as evaluator:
        first = evaluator.ask(TRUTH, TWO)
        assert first == evaluator.ask(TRUTH, TWO)
        assert first["AP"] is None


def test_a_greeting_is_stray_output_only_once():
    with open_evaluator(command=program(start="print('ready')")) as evaluator:
        assert evaluator.ask(TRUTH, ONE).kind == "stray-output"
        assert evaluator.ask(TRUTH, ONE) == GOOD


def test_a_flushed_greeting_is_stray_output_only_once(tmp_path):
    start = "print('ready', flush=True); open('greeted', 'w')"
    with open_evaluator(command=program(start=start)) as evaluator:
        assert eventually((tmp_path / "greeted").exists)
        assert evaluator.ask(TRUTH, ONE).kind == "stray-output"
        assert evaluator.ask(TRUTH, ONE) == GOOD


def test_a_late_line_is_never_taken_for_the_next_answer(tmp_path):
    wait = "[time.sleep(0.01) for _ in iter(lambda: os.path.exists('go'), True)]"
    act = f"os.write(1, b'{{}}\\n'); {wait}; os.write(1, b'{{}}\\n'); open('late', 'w'); continue"
    with open_evaluator(command=program(act)) as evaluator:
        assert evaluator.ask(TRUTH, TWO) == {}
        (tmp_path / "go").touch()
        assert eventually((tmp_path / "late").exists)
        assert evaluator.ask(TRUTH, ONE).kind == "stray-output"
        assert evaluator.ask(TRUTH, ONE) == GOOD


def test_a_scene_larger_than_a_pipe_reaches_a_reader_and_does_not_block_on_others():
    with open_evaluator(command=program()) as evaluator:
        assert evaluator.ask(TRUTH, ONE * 5000) == GOOD
    for command, kind in [("sleep 60", "hang"), ("true", "crash")]:
        with open_evaluator(command=command, timeout=1) as evaluator:
            assert evaluator.ask(TRUTH, ONE * 5000).kind == kind


def test_a_command_is_split_as_a_shell_would_but_nothing_is_expanded():
    with open_evaluator(command="""echo '{"$HOME *": 1}'""") as evaluator:
        assert evaluator.ask(TRUTH, ONE) == {"$HOME *": 1}


@pytest.mark.parametrize(("act", "kind"), [("time.sleep(60)", "hang"), ("os._exit(1)", "crash")])
def test_no_child_or_grandchild_outlives_the_run(act, kind, tmp_path):
    with open_evaluator(command=program(act, SPAWN), timeout=2) as evaluator:
        assert evaluator.ask(TRUTH, TWO).kind == kind
        assert evaluator.ask(TRUTH, ONE) == GOOD
        assert survivors((tmp_path / "pids").read_text())
    assert eventually(lambda: not survivors((tmp_path / "pids").read_text()))


def test_no_child_or_grandchild_outlives_a_ctrl_c(tmp_path):
    act = f"os.kill({os.getpid()}, signal.SIGINT); time.sleep(60)"
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt), open_evaluator(command=program(act, SPAWN)) as evaluator:
        evaluator.ask(TRUTH, TWO)
    signal.signal(signal.SIGINT, before)
    assert eventually(lambda: not survivors((tmp_path / "pids").read_text()))


def test_a_scene_with_a_declared_feature_is_declined_unasked():
    def evaluate(truth, detections):
        return GOOD

    evaluate.unsupported = ["crowd"]
    in_a_file = module(FUNCTION.format(act="pass") + "evaluate.unsupported = {'crowd'}")
    for way in [
        open_evaluator(evaluate),
        open_evaluator(in_a_file),
        open_evaluator(command=program(), unsupported=["crowd"]),
    ]:
        with way as evaluator:
            assert evaluator.unsupported == {"crowd"}
            assert evaluator.ask(CROWDED, ONE) == Declined(("crowd",))
            assert evaluator.ask(TRUTH, ONE) == GOOD


def test_an_answer_can_decline_only_a_scene_that_has_the_feature():
    act = "print(json.dumps(dict(unsupported=['crowd', 'area'])), flush=True); continue"
    with open_evaluator(command=program(act)) as evaluator:
        assert evaluator.ask(TRUTH, TWO).kind == "malformed"
        assert evaluator.ask(CROWDED, TWO) == Declined(("crowd",))
        assert evaluator.unsupported == {"crowd", "area"}
    with open_evaluator(lambda t, d: {"unsupported": ["crowd", "masks"]}) as evaluator:
        assert "no such feature" in evaluator.ask(CROWDED, ONE).detail


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({}, "give one evaluator"),
        ({"function": print, "command": "cat"}, "give one evaluator"),
        ({"function": 3}, "not an evaluator"),
        ({"function": "mine"}, "neither MODULE:NAME nor an adapter"),
        ({"function": "absent:evaluate"}, "No module named 'absent'"),
        ({"function": "mine.py:evaluate"}, "without .py"),
        ({"function": "mine:other"}, "no attribute 'other'"),
        ({"function": "mine:evaluate"}, "not a function"),
        ({"function": "uninstalled"}, "pip install no-such-peer"),
        ({"function": print, "unsupported": ["crowds"]}, "no such feature"),
        ({"function": print, "timeout": 0}, "timeout"),
        ({"function": print, "timeout": float("nan")}, "timeout"),
        ({"command": " "}, "empty"),
        ({"command": "echo 'open"}, "quotes"),
        ({"command": "./absent"}, "cannot be run"),
        ({"command": "./mine.py"}, "Permission denied"),
    ],
)
def test_an_evaluator_that_cannot_start_is_bad_input(arguments, words, monkeypatch):
    monkeypatch.setitem(ADAPTERS, "uninstalled", Adapter("x:y", ("no-such-peer",), "coco"))
    module("evaluate = 3")
    with pytest.raises(InputError, match=words), open_evaluator(**arguments):
        pass


@pytest.mark.parametrize("source", ["def broken(:", "import os; os._exit(5)"])
def test_a_module_that_fails_as_it_is_imported_is_bad_input(source):
    with pytest.raises(InputError, match="cannot be imported"), open_evaluator(module(source)):
        pass


def test_values_by_class_are_named_after_their_category():
    given = {"AP": 0.5, "per_class": {3: np.float32(0.25), "7": {"AP50": 1, "AR100": -1}}}
    with open_evaluator(lambda t, d: given) as evaluator:
        answer = evaluator.ask(TRUTH, ONE)
    assert answer == {"AP": 0.5, "AP[3]": 0.25, "AP50[7]": 1, "AR100[7]": None}
    assert "category id" in read_answer({"AP": 0.5, "per_class": [0.5]}).detail


def test_a_list_is_read_by_the_names_of_the_protocol():
    keypoints = PROTOCOLS["coco-keypoints"].protocol
    with open_evaluator(lambda t, d: np.arange(10) / 10, protocol=keypoints) as evaluator:
        assert evaluator.ask(TRUTH, ONE)["AR20@50"] == 0.6


def test_the_timeout_grows_with_the_scene():
    with open_evaluator(lambda t, d: time.sleep(0.2) or GOOD, timeout=0.1) as evaluator:
        assert evaluator.ask(TRUTH, ONE).kind == "hang"
        assert evaluator.ask(TRUTH, ONE * 80_000) == GOOD


def test_after_a_restart_a_fresh_process_answers():
    act = "print(json.dumps(dict(pid=os.getpid())), flush=True); continue"
    with open_evaluator(command=program(act)) as evaluator:
        first = evaluator.ask(TRUTH, TWO)
        assert evaluator.restart()
        assert evaluator.ask(TRUTH, TWO)["pid"] != first["pid"]
    with open_evaluator(lambda t, d: GOOD) as evaluator:
        assert not evaluator.restart()


def test_an_evaluator_is_asked_and_ended_without_what_windows_lacks(monkeypatch, tmp_path):
    """A stand-in for taskkill notes its arguments. Windows itself is not run."""
    (tmp_path / "taskkill").write_text('#!/bin/sh\necho "$@" > killed')
    (tmp_path / "taskkill").chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(child, "sys", SimpleNamespace(platform="win32"))
    for owner, names in [
        (os, ["fork", "killpg", "set_blocking"]),
        (signal, ["setitimer", "SIGALRM", "SIGHUP"]),
        (select, ["poll", "select"]),
    ]:
        for name in names:
            monkeypatch.delattr(owner, name)
    for way in [{"function": lambda t, d: GOOD}, {"command": program()}]:
        with open_evaluator(**way) as evaluator:
            assert evaluator.ask(TRUTH, ONE) == GOOD
    assert (tmp_path / "killed").read_text().startswith("/F /T /PID ")


def test_a_windows_path_in_a_command_keeps_its_backslashes(monkeypatch):
    monkeypatch.setattr(evaluators, "os", SimpleNamespace(name="nt"))
    words = evaluators.command_words(r'"C:\Program Files\node.exe" .\eval.mjs')
    assert words == [r"C:\Program Files\node.exe", r".\eval.mjs"]


def test_a_function_can_be_called_twice_on_the_same_objects():
    with open_evaluator(lambda t, d: {"AP": d.pop() and len(d)}) as evaluator:
        assert [evaluator.ask(TRUTH, TWO, calls=n)["AP"] for n in (1, 2)] == [1, 0]


def test_a_function_can_get_a_new_scene_in_the_objects_of_an_old_one():
    seen = []

    def evaluate(truth, detections):
        seen.append([id(truth), id(truth["annotations"]), id(detections)])
        return {"AP": len(detections), "AP50": truth["annotations"][0].get("iscrowd", 0)}

    with open_evaluator(evaluate) as evaluator:
        assert evaluator.ask(TRUTH, ONE, before=(CROWDED, TWO)) == {"AP": 1, "AP50": 0}
    assert seen == [seen[0]] * 2
