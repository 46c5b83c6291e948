"""Claims that are easily taken for others. Each verdict follows from what the claim says."""

import json
from pathlib import Path
from unittest.mock import patch

import pytest

import refmap
from refmap.analysis.audit.causes import Catalogue, Explanation, of_change, of_mistakes
from refmap.analysis.audit.laws.check import check_log
from refmap.analysis.variants.measure import Evaluator
from refmap.analysis.variants.mistakes import mistake
from refmap.formats.logs.read import read_log
from refmap.lookup import get_protocol
from tests.analysis.audit.generated_runs import FORMS, Printer, detector_output

EXAMPLE = Path(refmap.__file__).parent / "example"
SUMMARY = " Average Precision  (AP) @[ IoU=0.50:0.95 | area=   all | maxDets=100 ] = 0.370\n"


def example(**changes):
    truth, found = (
        json.loads((EXAMPLE / f"{n}.json").read_text()) for n in ("truth", "detections")
    )
    return refmap.from_coco(truth, [one | changes for one in found])


def row(name):
    return f"{name:>22}{4:11}{17:11}{0.6:11}{0.7:11}{0.8:11}{0.5:11}\n"


@pytest.mark.parametrize("prefix", ["boundary", "3d", "densepose", "InstSeg", "persn"])
def test_a_number_of_another_task_or_a_misspelt_class_is_not_held_against_all_boxes(prefix):
    with pytest.raises(refmap.InputError, match=prefix):
        refmap.audit(example(), f"{prefix}/AP=0.3698")


def test_the_metric_names_the_task_of_a_summary_without_a_heading():
    with pytest.raises(refmap.InputError, match="about masks"):
        refmap.audit(example(), SUMMARY, metric="segm/AP")


def test_a_range_over_tie_orders_that_holds_most_numbers_explains_none():
    found = refmap.audit(example(score=1.0), "AP50=0.4123", jobs=1)
    assert (found.verdict, found.matches) == ("inconclusive", ())


@pytest.mark.parametrize(
    "claims", [["mAP=74.8%", "P=0.85", "TP=85", "FP=15"], ["AP=0.45", "AR20=0.40"]]
)
def test_possible_numbers_break_no_law(claims):
    assert check_log(claims, None, None).verdict in ("consistent", "untested")


def test_a_yolo_table_goes_on_past_a_warning_and_a_class_that_ends_in_all():
    log = row("all") + row("cat") + "WARNING NMS time limit exceeded\n" + row("catch all")
    (table,) = read_log(log)
    assert {claim.class_name for claim in table.claims} == {None, "cat", "catch all"}


def test_a_summary_of_another_overlap_is_said_to_be_left_out():
    (boxes,) = read_log(f"{SUMMARY}Evaluate annotation type *boundary*\n{SUMMARY}")
    assert boxes.left_out == ("the summary of the type *boundary*",)


@pytest.mark.parametrize(
    ("line", "name", "value"),
    [
        ("DetectionBoxes_PerformanceByCategory/mAP/cat: 0.500000", "cat/AP", 0.5),
        ("mean average precision (mAP@0.50) = 74.81 %", "AP50", 0.7481),
    ],
)
def test_a_line_is_read_as_printed(line, name, value):
    (one,) = read_log(line)
    assert [(claim.name, claim.value) for claim in one.claims] == [(name, value)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("seed", "tool", "change"),
    [(7, "cartucho", ("integration", "trapezoid")), (3, "cartucho", ("ramp", True))],
)
def test_rules_that_two_tools_can_reach_are_not_pinned_on_the_wrong_one(seed, tool, change):
    dataset = detector_output(seed)
    true = Explanation(tool, get_protocol(tool)).plus(of_change("convention", *change))
    found = refmap.audit(dataset, FORMS["class rows"](Printer(Evaluator(dataset), true)))
    assert all(match.changes == dict([change]) for match in found.matches)
    assert dict([change]) in [one.changes for one in found.matches + found.candidates]


@pytest.mark.slow
def test_a_changed_convention_is_named_only_against_a_known_tool():
    dataset = detector_output(8)
    true = Explanation("mmdet", get_protocol("mmdet")).plus(of_change("convention", "ramp", True))
    claims = FORMS["class rows"](Printer(Evaluator(dataset), true))
    causes = Catalogue.causes

    def without_a_ramp(*given):
        return (cause for cause in causes(*given) if cause.name != "ramp")

    # yolov5 with all-point integration has the same rules, and is then all that fits.
    with patch.object(Catalogue, "causes", without_a_ramp):
        found = refmap.audit(dataset, claims)
        assert (found.verdict, found.candidates[0].protocol) == ("inconclusive", "yolov5")
        assert "numbers do not show which tool was changed" in found.summary
        named = refmap.audit(dataset, claims, protocol="yolov5")
    assert named.matches[0].description == "yolov5 with integration=all-point"


@pytest.mark.slow
def test_a_cut_off_that_needs_a_wide_range_for_some_claims_is_not_named():
    """The run kept five detections an image, and the audit is told that it had no such limit."""
    dataset, tool = detector_output(5), "ultralytics-8.4.176"
    true = Explanation(tool, get_protocol(tool)).plus(of_change("choice", "image_cap", 5))
    log = Printer(Evaluator(dataset), true).log()
    found = refmap.audit(dataset, log, conventions={"image_cap": 1000})
    assert (found.verdict, found.candidates[0].mistakes) == ("inconclusive", ["score-cut-off"])


@pytest.mark.slow
def test_two_settings_that_give_the_same_numbers_are_both_named():
    dataset = detector_output(15)
    change = of_change("convention", "score_tie", "image-reversed")
    printer = Printer(Evaluator(dataset), Explanation("coco", get_protocol("coco")).plus(change))
    found = refmap.audit(dataset, FORMS["one number, 16 digits"](printer), protocol="coco")
    assert found.verdict == "match"
    assert "score_tie=image-reversed" in found.summary
    assert "score_tie=input-reversed" in found.summary


@pytest.mark.slow
def test_a_repair_that_moves_a_short_number_little_is_not_named():
    """Three of 54 images have no detection. Leaving them out moves AP by less than tools differ."""
    dataset = detector_output(14)
    skips = of_mistakes("mistake", mistake("skips-images-without-detections"))
    true = Explanation("yolov5", get_protocol("yolov5")).plus(skips)
    found = refmap.audit(dataset, FORMS["one number, 3 digits"](Printer(Evaluator(dataset), true)))
    assert found.verdict == "inconclusive"
