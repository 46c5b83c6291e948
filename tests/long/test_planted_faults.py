"""Every fault, planted in the reference, on each of 20 seeds.

Run it with `pytest -n 2 --dist loadgroup`: the tests of one seed share their reference values.
"""

from functools import cache
from hashlib import sha256

import pytest

from refmap.oracle.scenes.generate import GENERATORS
from tests.oracle.planted import (
    ID_MISTAKES,
    assert_named_alone,
    can_show,
    every_fault,
    patient_check,
    planted,
)

PROTOCOLS = ("coco", "voc2012")
SEEDS = [pytest.param(seed, marks=pytest.mark.xdist_group(f"seed-{seed}")) for seed in range(20)]
FAULTS = [(protocol, label) for protocol in PROTOCOLS for label in every_fault(protocol)]
PAIRS = [
    ("coco", "pixel_inclusive=true", "integration=11-point"),
    ("coco", "matching=best", "area-from-box"),
    ("coco", "threshold_test=above", "skips-images-without-truth"),
    ("coco", "integration=all-point", "iou_tie=first"),
    ("coco", "deletes-crowds", "cap-per-image"),
    ("voc2012", "pixel_inclusive=false", "threshold_test=above"),
    ("voc2012", "integration=trapezoid", "pools-images"),
    ("voc2012", "unsorted-detections (both)", "deletes-difficult"),
    ("voc2012", "score-cut-off (below 0.05)", "matching=free"),
    ("voc2012", "class_without_truth=zero", "unclamped-intersection"),
]


@cache
def remembering(protocol, *labels):
    """The planted evaluator, which works out only once the vectors that every seed shares."""
    evaluator, answers = planted(protocol, *labels), {}

    def evaluate(*scene):
        if (key := sha256(repr(scene).encode()).digest()) not in answers:
            answers[key] = evaluator(*scene)
        return answers[key]

    return evaluate


def scenes_for(seed):
    """Seed 0 has five scenes of each generator, and the others two."""
    return {"seed": seed, "scenes": 2 * len(GENERATORS)} if seed else {}


@pytest.mark.parametrize(("protocol", "label"), [each for each in FAULTS if can_show(*each)])
@pytest.mark.parametrize("seed", SEEDS)
def test_every_planted_fault_is_caught_named_and_shrunk(seed, protocol, label):
    evaluator = remembering(protocol, label)
    report = patient_check(evaluator, protocol, odd_input=label in ID_MISTAKES, **scenes_for(seed))
    assert_named_alone(protocol, label, report)


@pytest.mark.parametrize(("protocol", "one", "other"), PAIRS)
@pytest.mark.parametrize("seed", SEEDS)
def test_two_planted_faults_are_both_named_on_every_seed(seed, protocol, one, other):
    report = patient_check(remembering(protocol, one, other), protocol, **scenes_for(seed))
    named = sorted(sorted({one, other}.intersection(f.causes)) for f in report.findings)
    assert named == sorted([[one], [other]]), report.findings


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("seed", SEEDS)
def test_the_reference_has_no_finding_on_any_seed(seed, protocol):
    assert patient_check(planted(protocol), protocol, seed=seed, odd_input=True).findings == ()


@pytest.mark.parametrize(("protocol", "label"), [each for each in FAULTS if not can_show(*each)])
def test_a_fault_listed_as_having_no_effect_has_none(protocol, label):
    assert patient_check(planted(protocol, label), protocol).findings == ()
