"""`refmap.check`, on the reference with faults planted in it, and on released evaluators."""

import json

import pytest

import refmap
from tests.oracle.planted import ID_MISTAKES, assert_named_alone, causes, planted, shortest

RIGHT = planted("voc2012")


def has_crowd(truth):
    return any(each["iscrowd"] for each in truth["annotations"])


@pytest.mark.slow
def test_pycocotools_has_no_finding():
    report = shortest("pycocotools", "coco", timeout=120)
    assert (report.verdict, report.findings, report.implements) == ("agrees", (), ("coco",))
    assert (report.groups["main"].skipped, len(report.metrics)) == ({}, 12)
    assert report.summary == "This computes COCO mAP."


@pytest.mark.slow
@pytest.mark.parametrize(
    ("protocol", "label", "kind"),
    [
        ("voc2012", "threshold_test=above", "convention"),
        ("voc2012", "annotation-id-zero", "mistake"),
    ],
)
def test_a_planted_fault_is_named_on_a_small_scene(protocol, label, kind):
    report = shortest(planted(protocol, label), protocol, odd_input=label in ID_MISTAKES)
    assert_named_alone(protocol, label, report)
    group = "odd-input" if label in ID_MISTAKES else "main"
    assert (report.findings[0].kind, report.findings[0].group) == (kind, group)


@pytest.mark.slow
def test_percentages_are_pointed_out():
    (finding,) = shortest(lambda *scene: {"AP": (ap := RIGHT(*scene)["AP"]) and ap * 100}).findings
    assert "Divide a percentage by 100" in finding.explanation


@pytest.mark.slow
def test_an_evaluator_that_keeps_state_breaks_an_invariant():
    seen = set()

    def remembers(*scene):
        repeated = repr(scene) in seen
        seen.add(repr(scene))
        return {"AP": 0.123} if repeated else RIGHT(*scene)

    report = shortest(remembers)
    assert (report.verdict, report.invariants["asking-again"]) == ("diverges", False)


@pytest.mark.slow
def test_a_crash_is_one_shrunk_finding_and_the_run_goes_on():
    evaluator = planted("voc2012", "matching=free")

    def fragile(truth, detections):
        if has_crowd(truth):
            raise KeyError(len(detections))
        return evaluator(truth, detections)

    report = shortest(fragile)
    assert causes(report) == ["crash-KeyError", "matching=free"]
    crash = next(finding for finding in report.findings if finding.kind == "crash")
    assert (crash.kind, len(crash.truth["annotations"] + crash.detections)) == ("crash", 2)
    assert has_crowd(crash.truth)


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
        shortest(evaluator)


@pytest.fixture
def without_boxes(tmp_path):
    truth = {"images": [{"id": 1}], "categories": [{"id": 1, "name": "cat"}], "annotations": []}
    (tmp_path / "t.json").write_text(json.dumps(truth))
    (tmp_path / "d.json").write_text("[]")
    return tmp_path / "t.json", tmp_path / "d.json"


def test_a_wrong_answer_on_files_without_boxes_is_a_finding(without_boxes):
    assert refmap.check(lambda *scene: 0.01, "voc2012", on=without_boxes, scenes=1).findings


def test_files_that_ask_a_stage_nothing_are_named_as_the_cause(without_boxes):
    with pytest.raises(refmap.InputError, match="give the stage iou nothing to compute"):
        refmap.check(lambda a, b: 0, stage="iou", on=without_boxes, scenes=1)
