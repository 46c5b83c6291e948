"""Faults outside the catalogue: none passes, and none is named as a cause that it resembles."""

import itertools
import json
import sys
import time
from dataclasses import replace
from importlib import import_module

import numpy as np
import pytest

import refmap
from refmap.oracle.plan import Plan
from refmap.oracle.scenes.generate import GENERATORS
from refmap.protocols import VOC2012
from refmap.report.terminal.findings import print_check
from tests.oracle.planted import ID_MISTAKES, causes, faulty, patient_check, planted, quick
from tests.oracle.test_check import has_crowd
from tests.oracle.test_run import without_class_0

RIGHT = planted("voc2012")


CACHED = """
from tests.oracle.planted import planted

TRUTHS = {}

def evaluate(truth, detections):
    truth = TRUTHS.setdefault(repr([truth["images"], truth["categories"]]), truth)
    return planted("voc2012")(truth, detections)
"""


def write_files(folder, scene):
    paths = folder / "truth.json", folder / "detections.json"
    for path, document in zip(paths, scene.documents, strict=True):
        path.write_text(json.dumps(document))
    return paths


def only_unexplained(report):
    (finding,) = report.findings
    assert (report.verdict, finding.kind, report.implements) == ("diverges", "unexplained", ())
    return finding


@pytest.mark.parametrize(("table", "key"), [("images", "image_id"), ("categories", "category_id")])
def test_a_fault_that_begins_after_a_batch_is_found_and_shrunk_to_one_more(table, key):
    def first_batch(truth, detections):
        batch = [each["id"] for each in truth[table][:16]]
        return RIGHT(truth, [found for found in detections if found[key] in batch])

    finding = only_unexplained(quick(first_batch))
    noun = "images" if table == "images" else "classes"
    assert len(finding.truth[table]) == 17
    assert f"agrees up to 16 {noun} and differs from 17" in finding.trigger


def test_a_limit_on_the_truths_is_found():
    def first_truths(truth, detections):
        return RIGHT({**truth, "annotations": truth["annotations"][:64]}, detections)

    trigger = only_unexplained(quick(first_truths)).trigger
    assert "agrees up to 64 ground-truth boxes in all and differs from 65" in trigger


@pytest.mark.parametrize(
    "constant",
    [
        lambda *scene: {"AP": 0},
        lambda *scene: {"AP": 1},
        lambda *scene: {"AP": None if RIGHT(*scene)["AP"] is None else 0},
    ],
)
def test_no_cause_is_fitted_to_a_constant(constant):
    assert "same value on every scene" in only_unexplained(quick(constant)).explanation


def test_a_class_shift_is_not_taken_for_a_constant():
    report = patient_check(planted("voc2012", "class-off-by-one (+1)"), "voc2012", scenes=3)
    assert "class-off-by-one (+1)" in report.findings[0].causes


def test_no_cause_is_fitted_to_an_evaluator_whose_state_soon_stops_changing():
    calls = itertools.count()
    report = quick(lambda *scene: RIGHT(*scene) if next(calls) < 5 else {"AP": 0})
    assert "keeps state" in only_unexplained(report).explanation


def test_values_cut_to_a_few_decimals_are_one_finding_with_the_tolerance_that_admits_them():
    def rounded(*scene):
        return {name: value and round(value, 4) for name, value in RIGHT(*scene).items()}

    assert "tolerance=0.0001" in only_unexplained(quick(rounded)).explanation
    assert quick(rounded, tolerance=1e-4).verdict == "agrees"


def test_a_threshold_is_fitted_and_not_taken_for_a_cause_that_it_resembles():
    """A slightly higher threshold rejects many of the pairs that a missing +1 does."""
    assert causes(quick(faulty(replace(VOC2012, thresholds=(0.52,))))) == ["thresholds=0.52"]


@pytest.mark.parametrize(
    ("is_kept", "setting"), [(lambda s: s >= 0.3, "below 0.3"), (lambda s: s > 0, "at or below 0")]
)
def test_the_number_of_a_cut_off_is_fitted(is_kept, setting):
    def cuts(truth, found):
        return RIGHT(truth, [each for each in found if is_kept(each["score"])])

    assert causes(quick(cuts)) == [f"score-cut-off ({setting})"]


@pytest.mark.parametrize("kept", [(), ("AP50",)])
def test_a_metric_that_is_left_out_of_some_answers_is_a_finding(kept):
    def forgetful(truth, found):
        given = RIGHT(truth, found)
        return {name: given[name] for name in kept} if len(found) > 5 else given

    finding = only_unexplained(patient_check(forgetful, "voc2012", scenes=3))
    assert (finding.metric, finding.actual, len(finding.detections)) == ("AP", None, 6)


def test_the_verdict_says_when_only_a_stale_entry_fails(tmp_path, capsys):
    accept = tmp_path / "deviations.json"
    accept.write_text('{"format": "refmap-deviations", "format_version": 1, "causes": {"a": "b"}}')
    print_check(quick(RIGHT, accept=accept))
    assert capsys.readouterr().out.endswith("diverges, with no finding; 1 accepted cause stale\n")


def test_a_command_that_ends_of_its_own_accord_is_told_to_stay():
    with pytest.raises(refmap.InputError, match="keep answering until standard input ends"):
        quick(None, command=[sys.executable, "-S", "-c", ""])


def test_odd_input_is_sent_only_on_request():
    assert quick(planted("voc2012", *ID_MISTAKES)).verdict == "agrees"


def test_results_in_singles_are_within_the_default_tolerance():
    def singles(*scene):
        return {"AP": np.float32(RIGHT(*scene)["AP"])}  # None becomes NaN

    assert quick(singles).verdict == "agrees"
    assert quick(singles, tolerance=1e-12).verdict == "diverges"


def test_an_unknown_way_of_rounding_an_iou_is_one_finding_at_the_threshold():
    rounds = {"overlap.iou": lambda right, *boxes: round(right(*boxes), 6)}
    (finding,) = quick(faulty(VOC2012, patches=rounds)).findings
    assert (finding.kind, finding.cause) == ("unexplained", "iou-near-threshold")


def test_after_a_hang_like_scenes_are_skipped():
    def hangs(truth, detections):
        if has_crowd(truth):
            time.sleep(60)
        return {"AP": None}

    report = quick(hangs, timeout=0.5, tolerance=0.5)
    assert "hang" in causes(report)
    assert report.groups["main"].skipped["like a scene that hung"] > 0


def test_unsupported_scenes_are_skipped_and_not_passed():
    report = quick(planted("voc2012", "deletes-difficult"), unsupported=["difficult"])
    assert report.findings == ()
    assert report.groups["main"].skipped["unsupported: difficult"] > 0


def test_a_value_that_the_reference_does_not_give_is_never_shown(monkeypatch):
    evaluator = lambda *scene: refmap.evaluate(refmap.from_coco(*scene), "padilla").metrics  # noqa: E731
    monkeypatch.setattr(import_module("refmap.reference.evaluation"), "value", lambda *_: 0.123)
    with pytest.raises(RuntimeError, match="a fault in refmap"):
        quick(evaluator)


def test_changing_a_finding_does_not_change_the_next_check():
    evaluator = planted("voc2012", "matching=free")
    first = quick(evaluator)
    kept = repr([(f.truth, f.detections) for f in first.findings])
    first.findings[0].detections[0]["bbox"][2] += 500
    assert repr([(f.truth, f.detections) for f in quick(evaluator).findings]) == kept


def test_a_cause_is_not_given_up_for_how_it_treats_a_class_that_the_truth_does_not_list():
    report = refmap.check(planted("coco", "cap-per-image"), scenes=2 * len(GENERATORS), timeout=600)
    assert causes(report) == ["cap-per-image"]


def test_the_number_of_a_cap_is_fitted():
    protocol = replace(VOC2012, caps=(100,))
    capped = faulty(replace(VOC2012, caps=(99,)))
    report = patient_check(lambda *scene: {"AP": capped(*scene)["AP"]}, protocol, scenes=62)
    assert causes(report) == ["caps=99"]


def test_a_small_constant_at_the_threshold_is_not_called_rounding():
    generous = {"overlap.iou": lambda right, *boxes: right(*boxes) + 1e-7}
    (finding,) = quick(faulty(VOC2012, patches=generous)).findings
    assert (finding.kind, finding.cause) == ("unexplained", "iou-near-threshold")


def test_state_from_an_earlier_call_is_the_trigger_and_replays(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("refmap.oracle.experiments.history.ATTEMPTS", 0)  # each starts a process
    (tmp_path / "cached.py").write_text(CACHED)
    options = "--function", "cached:evaluate", "--timeout", 120, "--json"
    done = cli("check", *options, "--protocol", "voc2012", "--scenes", 1, "--save", "saved")
    (finding,) = json.loads(done.stdout)["findings"]
    assert finding["trigger"][0].startswith("only on a second call")
    assert "goes away when the earlier call has other image ids" in finding["trigger"]
    assert cli("check", *options, "--replay", "saved").exit_code == 1


def test_an_answer_that_is_kept_for_the_same_objects_is_found():
    kept = {}

    def by_identity(truth, detections):
        if kept.get("given") is not truth:
            kept.update(given=truth, copy=json.loads(json.dumps(truth)))
        return RIGHT(kept["copy"], detections)

    (finding,) = patient_check(by_identity, "voc2012", scenes=2).findings
    assert finding.trigger[0].endswith("after their ground-truth boxes were moved in place")


def test_values_by_class_are_compared_where_their_mean_is_right():
    def swapped(truth, detections):
        result = refmap.evaluate(refmap.from_coco(truth, detections), "voc2012")
        values = [row["AP"] for row in result.per_class.values()]
        ids = sorted(category["id"] for category in truth["categories"])
        return {"AP": result.metrics["AP"], "per_class": dict(zip(ids, values[::-1], strict=True))}

    report = patient_check(swapped, "voc2012", scenes=1)
    assert {finding.metric[:3] for finding in report.findings} == {"AP["}


def test_a_difference_on_own_files_shrinks_to_a_few_boxes(tmp_path):
    scene = next(scene for scene in Plan(VOC2012).drawn if scene.origin == "mixed")
    agreeing = patient_check(without_class_0, "voc2012", on=write_files(tmp_path, scene))
    assert (agreeing.verdict, agreeing.groups["main"].compared) == ("agrees", 1)
    files = write_files(tmp_path, scene.renumbered("categories", {1: 0, 2: 0}))
    (finding,) = patient_check(without_class_0, "voc2012", on=files, scenes=5).findings
    assert (len(finding.truth["annotations"]), len(finding.detections)) == (1, 1)


def test_agreement_says_what_a_short_run_left_out():
    report = quick(RIGHT)
    assert report.covered[0].startswith("up to 257 images, 257 classes")
    assert any("number of scenes is below its default" in words for words in report.not_covered)
