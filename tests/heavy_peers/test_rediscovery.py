"""Faults of released packages, which are known from their source, are found by a check."""

import refmap
from tests.heavy_peers import wrappers

TIMEOUT = 120  # a busy machine must not pass for a hang


def finding_of(cause, report):
    (finding,) = (finding for finding in report.findings if cause in finding.causes)
    return finding


def test_globox_lets_an_in_range_object_block_the_match_to_an_out_of_range_one():
    finding = finding_of("unexplained-sizes", refmap.check("globox", timeout=TIMEOUT))
    in_range = [32**2 <= truth["area"] <= 96**2 for truth in finding.truth["annotations"]]
    assert (finding.metric, set(in_range)) == ("APm", {False, True})
    assert finding.clause == "matching.out-of-range"
    assert "coco-out-of-range-not-blocked" in finding.vectors
    assert finding.actual < finding.expected


def test_mean_average_precision_rejects_an_iou_of_exactly_one_half():
    report = refmap.check(wrappers.mean_average_precision, "voc2012", scenes=31, timeout=TIMEOUT)
    finding = finding_of("threshold_test=above", report)
    boxes = map(wrappers.xyxy, finding.truth["annotations"] + finding.detections)
    assert refmap.iou(*boxes, pixel_inclusive=True) == 0.5
    assert (finding.expected, finding.actual) == (1, 0)


def test_mapcalc_does_not_sort_its_detections():
    report = refmap.check(wrappers.mapcalc, "voc2012", scenes=31, timeout=TIMEOUT)
    finding = finding_of("unsorted-detections (both)", report)
    first, second = (found["score"] for found in finding.detections)
    assert first < second
    assert "order-of-detections" in finding.invariants
