"""One test for each rule that weighs or orders explanations. The values are worked out on paper."""

from dataclasses import replace

import numpy as np
import pytest

from refmap.analysis.audit.audit import audit
from refmap.analysis.audit.causes import Explanation, of_change
from refmap.analysis.audit.evidence import resolution
from refmap.analysis.audit.trials import Trials
from refmap.analysis.audit.verdict import has_enough_evidence
from refmap.analysis.variants.measure import Evaluator
from refmap.formats.logs.claims import PrintedEvaluation, printed
from refmap.protocols import VOC2012
from refmap.yolo_facts import YoloFacts
from tests.scenes import scene

OBJECTS = [[0, 0, 100, 100], [200, 0, 300, 100], [400, 0, 500, 100]]
# One object is found exactly and one at IoU 0.42: all-point AP is 1/3, and 2/3 at IoU 0.4.
THREE = scene((OBJECTS, [[0, 0, 100, 100, 0, 0.9], [200, 0, 300, 42, 0, 0.8]]))
PLAIN = Explanation("voc2012", VOC2012)


def trials_of(value):
    return Trials(PrintedEvaluation(claims=(printed(None, value),)), Evaluator(THREE))


@pytest.mark.parametrize(
    ("value", "threshold", "evaluations", "is_enough"),
    [
        ("0.66667", 0.4, 1, True),  # a gap of 1/3 at five digits is 15.0 bits, and 14 are needed
        ("0.6667", 0.4, 1, False),  # 11.7 bits
        ("0.66667", 0.405, 1, False),  # 17.3 are needed
        ("0.66667", 0.4, 4, False),  # 16 are needed
    ],
)
def test_a_cause_needs_more_bits_for_each_chance_of_luck(value, threshold, evaluations, is_enough):
    trials = trials_of(value)
    cause = replace(of_change("choice", "thresholds", (threshold,)), number=threshold)
    (trial,) = trials.screen([PLAIN.plus(cause)])
    assert trial.fits
    assert has_enough_evidence(trials, trial, evaluations) == is_enough


def test_a_claim_in_a_range_is_as_sharp_as_ten_times_its_distance():
    trials = trials_of("0.334")
    (trial,) = trials.screen([PLAIN])
    trial.accept_within(trials.claims[0], 0, (0.2, 0.5), "tie-order")
    assert resolution(trials.claims[0], trial, 0) == pytest.approx(0.001 + 10 * (0.334 - 1 / 3))


def test_an_ap_of_zero_is_weak_evidence_at_any_number_of_digits():
    assert audit(scene((OBJECTS, [])), "0.00000000").strength == "weak"


def test_a_tools_own_fault_is_not_named_on_one_digit():
    # The match to the annotation 0 is lost, so precision is 1/2 at 34 of the 101 recall levels.
    found = scene((OBJECTS, [[*OBJECTS[0], 0, 0.9], [*OBJECTS[1], 0, 0.8]]))
    truths = replace(found.truths, annotation_id=np.arange(3).astype(object))
    dataset = replace(found, truths=truths)
    assert audit(dataset, "AP50=0.1683").matches[0].mistakes[0] == "annotation-id-zero"
    assert audit(dataset, "AP50=0.2").verdict == "inconclusive"


def test_a_value_that_rounds_to_the_claim_goes_before_one_that_is_truncated():
    names = [one.protocol for one in audit(THREE, "AP50=0.3", protocol="yolov5").matches]
    assert names.index("voc2012") < names.index("voc2007")  # 1/3, and 4/11


def test_a_yolo_protocol_goes_first_on_yolo_labels():
    dataset = replace(THREE, yolo=YoloFacts(has_yolo_labels=True))
    assert audit(dataset, "AP50=0.3", protocol="yolov5").matches[0].variant.base.yolo_release


@pytest.mark.parametrize(("lowest", "is_mentioned"), [(0.25, True), (0.05, False)])
def test_the_lowest_saved_score_is_mentioned_if_it_is_unusually_high(lowest, is_mentioned):
    dataset = scene((OBJECTS, [[*OBJECTS[0], 0, 0.9], [*OBJECTS[1], 0, lowest]]))
    assert ("lowest saved score" in audit(dataset, "AP50=0.6667").summary) == is_mentioned


def test_images_that_the_files_lack_rule_nothing_out():
    found = audit(THREE, ["AP50=0.3333", "images=5"])
    assert found.verdict == "match"
    assert "counts-differ" in [notice.code for notice in found.notices]


def test_a_short_number_is_not_said_to_be_another_metric():
    def codes(claim):
        return [notice.code for notice in audit(THREE, claim).notices]

    assert "other-metric" in codes("APs=0.333")  # no object is small, and AR100 is 1/3
    assert "other-metric" not in codes("APs=0.33")
