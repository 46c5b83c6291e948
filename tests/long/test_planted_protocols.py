"""Each named protocol, as the reference computes it, is recognised from its answers."""

import pytest

from refmap.oracle.causes import comparable
from refmap.protocols import COCO
from tests.oracle.planted import causes, faulty, patient_check, planted

PROTOCOLS = comparable(COCO)  # those that need only boxes


@pytest.mark.parametrize("name", PROTOCOLS)
def test_identify_tells_each_named_protocol_from_all_others(name):
    report = patient_check(faulty(name), identify=True)
    same = {n for n in PROTOCOLS if PROTOCOLS[n] == PROTOCOLS[name]}
    assert (same <= set(report.implements), report.findings) == (True, ())


@pytest.mark.parametrize("name", PROTOCOLS)
def test_any_named_protocol_checked_as_coco_is_explained_in_full(name):
    report = patient_check(faulty(name))
    assert name in report.implements
    assert {finding.kind for finding in report.findings} <= {"convention", "rounding"}


def test_a_voc_evaluator_that_gives_only_ap_and_is_checked_as_coco_is_recognised():
    report = patient_check(lambda *scene: {"AP": planted("voc2012")(*scene)["AP"]}, "coco")
    assert report.implements == ("voc2012", "cartucho")
    assert {"thresholds=0.5", "pixel_inclusive=true", "matching=best"} <= set(causes(report))
    assert "unexplained" not in {finding.kind for finding in report.findings}


def test_a_list_of_twelve_under_other_caps_is_read_by_position():
    evaluator = planted("coco", "caps=1,10,300")
    report = patient_check(lambda *scene: list(evaluator(*scene).values()), "coco")
    assert causes(report) == ["caps=1,10,300"]


def test_zero_for_undefined_hides_no_other_cause():
    evaluator = planted("coco", "matching=best")
    report = patient_check(lambda *scene: {k: v or 0 for k, v in evaluator(*scene).items()}, "coco")
    assert causes(report) == ["matching=best", "zero-for-undefined"]
