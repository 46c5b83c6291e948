"""`refmap.check`, on the reference with faults planted in it, and on released evaluators."""

import json
import time
from importlib import import_module

import numpy as np
import pytest

import refmap
from refmap.oracle.scenes.generate import AIMS
from refmap.protocols import VOC2012
from tests.oracle.planted import ID_MISTAKES, assert_named_alone, causes, faulty, planted, quick

RIGHT = planted("voc2012")


def has_crowd(truth):
    return any(each["iscrowd"] for each in truth["annotations"])


def deviations(folder, *accepted):
    path = folder / "deviations.json"
    header = {"format": "refmap-deviations", "format_version": 1}
    path.write_text(json.dumps(header | {"causes": dict.fromkeys(accepted, "by design")}))
    return path


@pytest.mark.parametrize(
    "adapter",
    [
        "pycocotools",
        pytest.param("faster-coco-eval", marks=pytest.mark.slow),
        pytest.param("hotcoco", marks=pytest.mark.slow),
    ],
)
def test_pycocotools_and_its_faithful_replacements_have_no_finding(adapter):
    report = quick(adapter, "coco", timeout=120)
    assert (report.verdict, report.findings, report.implements) == ("agrees", (), ("coco",))
    assert (report.groups["main"].skipped, len(report.metrics)) == ({}, 12)
    assert set(report.invariants.values()) == {True}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("protocol", "label", "kind"),
    [
        ("coco", "area-from-box", "mistake"),
        ("voc2012", "threshold_test=above", "convention"),
        ("voc2012", "box_form=sizes", "rounding"),
        ("voc2012", "score-cut-off (below 0.05)", "mistake"),
        ("voc2012", "annotation-id-zero", "mistake"),
    ],
)
def test_a_planted_fault_is_named_on_a_small_scene(protocol, label, kind):
    report = quick(planted(protocol, label), protocol, odd_input=label in ID_MISTAKES)
    assert_named_alone(protocol, label, report)
    group = "odd-input" if label in ID_MISTAKES else "main"
    assert (report.findings[0].kind, report.findings[0].group) == (kind, group)


def test_odd_input_is_sent_only_on_request():
    assert quick(planted("voc2012", *ID_MISTAKES)).verdict == "agrees"


def test_causes_that_no_scene_tells_apart_are_one_finding():
    assert causes(quick(planted("voc2012", "counts-difficult"))) == [
        "difficult=unread or counts-difficult"
    ]


def test_a_pervasive_difference_does_not_hide_a_rare_one():
    report = quick(planted("voc2012", "integration=11-point", "iou_tie=last"))
    assert causes(report) == ["integration=11-point", "iou_tie=last"]


@pytest.mark.slow
def test_scenes_are_aimed_anew_at_a_threshold_that_another_cause_has_moved():
    report = quick(planted("voc2012", "pixel_inclusive=false", "threshold_test=above"))
    assert causes(report) == ["pixel_inclusive=false", "threshold_test=above"]


@pytest.mark.slow
def test_identify_names_the_protocol_and_then_the_mistakes():
    report = refmap.check(
        planted("voc2012", "integration=11-point", "pools-images"), identify=True, scenes=len(AIMS)
    )
    assert (report.protocol_name, causes(report)) == ("voc2007", ["pools-images"])


@pytest.mark.slow
def test_results_in_singles_are_within_the_default_tolerance():
    def singles(*scene):
        return {"AP": np.float32(RIGHT(*scene)["AP"])}  # None becomes NaN

    assert quick(singles).verdict == "agrees"
    assert quick(singles, tolerance=1e-12).verdict == "diverges"


@pytest.mark.slow
def test_an_unknown_way_of_rounding_an_iou_is_one_finding_at_the_threshold():
    rounds = {"overlap.iou": lambda right, *boxes: round(right(*boxes), 6)}
    (finding,) = quick(faulty(VOC2012, patches=rounds)).findings
    assert (finding.kind, finding.cause) == ("unexplained", "iou-near-threshold")


@pytest.mark.slow
def test_a_fault_outside_the_catalogue_is_one_unexplained_finding_and_hides_no_other():
    no_envelope = {"average.envelope": lambda _, curve: curve}
    report = quick(faulty(VOC2012, {"deletes-difficult": None}, no_envelope))
    assert causes(report) == ["deletes-difficult", "unexplained-precision"]
    # The least that needs an envelope is a miss and then two hits: (1/2 + 2/3) / 2 against 2/3.
    finding = report.findings[-1]
    assert (len(finding.truth["annotations"]), len(finding.detections)) == (2, 3)
    assert (finding.expected, finding.actual) == pytest.approx((2 / 3, 7 / 12))


def test_percentages_are_pointed_out():
    (finding,) = quick(lambda *scene: {"AP": (ap := RIGHT(*scene)["AP"]) and ap * 100}).findings
    assert "divide a percentage by 100" in finding.explanation


def test_an_evaluator_that_keeps_state_breaks_an_invariant():
    seen = set()

    def remembers(*scene):
        repeated = repr(scene) in seen
        seen.add(repr(scene))
        return {"AP": 0.123} if repeated else RIGHT(*scene)

    report = quick(remembers)
    assert (report.verdict, report.invariants["asking-again"]) == ("diverges", False)


def test_a_crash_is_one_shrunk_finding_and_the_run_goes_on():
    evaluator = planted("voc2012", "matching=free")

    def fragile(truth, detections):
        if has_crowd(truth):
            raise KeyError(len(detections))
        return evaluator(truth, detections)

    report = quick(fragile)
    assert causes(report) == ["crash-KeyError", "matching=free"]
    crash = report.findings[-1]
    assert (crash.kind, len(crash.truth["annotations"] + crash.detections)) == ("crash", 2)
    assert has_crowd(crash.truth)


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


@pytest.mark.parametrize(
    ("evaluator", "message"),
    [
        (lambda *scene: {}, "it answered with no metric; use the names AP, AP50"),
        (lambda *scene: {"mAP": 1}, "it answered with mAP"),
        (lambda *scene: 1 / 0, "failed on every scene.*ZeroDivisionError"),
    ],
)
def test_a_run_that_compares_nothing_is_an_error(evaluator, message):
    with pytest.raises(refmap.InputError, match=message):
        quick(evaluator)


def test_an_accepted_cause_passes_and_a_stale_one_fails(tmp_path):
    accept = deviations(tmp_path, "counts-difficult", "annotation-id-zero")
    report = quick(planted("voc2012", "counts-difficult"), accept=accept)
    assert (report.verdict, report.findings[0].accepted) == ("agrees", "by design")
    report = quick(RIGHT, accept=accept, odd_input=True)
    assert (report.verdict, report.stale) == (
        "diverges",
        ("annotation-id-zero", "counts-difficult"),
    )


def test_a_value_that_the_reference_does_not_give_is_never_shown(monkeypatch):
    evaluator = lambda *scene: refmap.evaluate(refmap.from_coco(*scene), "padilla").metrics  # noqa: E731
    monkeypatch.setattr(import_module("refmap.reference.evaluate"), "value", lambda *_: 0.123)
    with pytest.raises(RuntimeError, match="a fault in refmap"):
        quick(evaluator)


@pytest.mark.slow
def test_changing_a_finding_does_not_change_the_next_check():
    evaluator = planted("voc2012", "matching=free")
    first = quick(evaluator)
    kept = repr([(f.truth, f.detections) for f in first.findings])
    first.findings[0].detections[0]["bbox"][2] += 500
    assert repr([(f.truth, f.detections) for f in quick(evaluator).findings]) == kept


@pytest.mark.slow
def test_a_cause_is_not_given_up_for_how_it_treats_a_class_that_the_truth_does_not_list():
    report = refmap.check(planted("coco", "cap-per-image"), scenes=2 * len(AIMS), timeout=600)
    assert causes(report) == ["cap-per-image"]
