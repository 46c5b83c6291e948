from fractions import Fraction

import numpy as np
import pytest

from refmap.conventions import CHOICES, Protocol
from refmap.kernel.average import average_precision, mean
from refmap.kernel.curve import Curve
from refmap.protocols import COCO
from tests.kernel.support import BOX, exact, ranked, result_of
from tests.scenes import scene

HALF = Fraction(1, 2)


def ap(pattern, truths, integration, **conventions):
    """The exact AP, which doubles on the decimal grid must give too."""
    dataset = scene(ranked(pattern, truths))
    conventions |= {"integration": integration, "recall_grid": "decimal"}
    value, double = exact(dataset, **conventions)["AP"], result_of(dataset, **conventions)
    assert (type(value), type(double.metrics["AP"])) == (Fraction, float)
    assert double.metrics["AP"] == pytest.approx(value, abs=1e-14)
    return value


@pytest.mark.clause("average.ap")
@pytest.mark.parametrize("integration", CHOICES["integration"])
def test_a_curve_without_hits_has_ap_zero_even_with_a_ramp(integration):
    assert ap("", 1, integration, ramp=True) == ap("--", 1, integration, ramp=True) == 0


@pytest.mark.clause("average.ap", "average.mean")
def test_a_class_without_detections_stays_in_the_mean():
    assert exact(scene(([[*BOX, 0], [*BOX, 1]], [[*BOX, 0, 1]])))["AP"] == HALF


@pytest.mark.clause("average.all-point", "average.11-point", "average.101-point")
@pytest.mark.parametrize(
    ("integration", "one_of_four"),
    [
        ("all-point", Fraction(1, 4)),
        ("11-point", Fraction(3, 11)),
        ("101-point", Fraction(26, 101)),
    ],
)
def test_the_three_step_definitions_agree_only_by_luck(integration, one_of_four):
    assert ap("+--+", 3, integration) == HALF
    assert ap("+", 4, integration) == one_of_four


@pytest.mark.clause("average.ap", "curve.envelope")
@pytest.mark.parametrize("integration", ["all-point", "11-point", "101-point"])
def test_the_envelope_is_integrated_and_not_the_raw_precision(integration):
    assert ap("-++", 2, integration) == Fraction(2, 3)


@pytest.mark.clause("average.11-point")
def test_a_level_reads_the_first_rank_that_reaches_it():
    # Six levels, up to 0.5, have precision 1; the other five have 1/2.
    assert ap("+--+", 2, "11-point") == (6 + 5 * HALF) / 11


@pytest.mark.clause("average.trapezoid")
@pytest.mark.parametrize("ramp", [False, True])
def test_a_perfect_detector_loses_half_of_the_last_trapezoid(ramp):
    assert ap("++", 2, "trapezoid", ramp=ramp) == Fraction(995, 1000)


@pytest.mark.clause("average.trapezoid")
def test_trapezoids_join_the_points_by_lines():
    # A miss comes first, so the line starts from (0, 1/2). It drops to 0 in the last step.
    assert ap("-+", 1, "trapezoid") == HALF - HALF / 200
    # It drops from 1 to 2/3 at recall 1/2, and to 0 at 1. A drop costs its height for half a step.
    flat = HALF + HALF * Fraction(2, 3)
    assert ap("+-+", 2, "trapezoid") == flat - Fraction(1, 3) / 200 - Fraction(2, 3) / 200


@pytest.mark.clause("average.trapezoid")
def test_the_line_slopes_between_points_of_different_height():
    # No ranking gives a slope, since a hit never lowers the envelope, but a given curve can.
    quarter = Fraction(1, 4)
    curve = Curve(np.array([quarter, HALF]), np.array([3 * quarter, quarter]))
    area = quarter * (1 + 3 * quarter) / 2 + quarter * (3 * quarter + quarter) / 2
    protocol = Protocol(integration="trapezoid", arithmetic="exact")
    assert average_precision(curve, protocol) == area - quarter / 200


@pytest.mark.clause("average.ramp")
def test_the_ramp_credits_recall_that_was_never_reached():
    assert ap("+", 4, "all-point", ramp=True) == Fraction(5, 8)
    assert ap("+", 4, "trapezoid", ramp=True) == Fraction(5, 8)
    # The levels from 0.3 to 1 add (0.7 + 0.6 + ... + 0) / (3/4).
    assert ap("+", 4, "11-point", ramp=True) == (3 + Fraction(28, 10) / Fraction(3, 4)) / 11


@pytest.mark.clause("average.ramp")
def test_the_ramp_starts_from_the_last_point():
    # Recall 1/4 at precision 1, then 1/4 more at 2/3, and a triangle of base 1/2 and height 2/3.
    area = Fraction(1, 4) + Fraction(1, 6) + Fraction(1, 6)
    assert ap("+-+", 4, "all-point", ramp=True) == area
    assert ap("+-+", 4, "trapezoid", ramp=True) == area - Fraction(1, 3) / 200


@pytest.mark.clause("average.recall")
def test_average_recall_is_a_mean_over_thresholds():
    loose = scene(([[0, 0, 100, 100]], [[0, 0, 100, 72, 0, 0.001]]))
    assert result_of(loose, COCO).metrics["AR100"] == HALF


@pytest.mark.clause("average.recall")
def test_recall_does_not_depend_on_false_positives():
    assert exact(scene(ranked("--+-+", truths=3)), caps=[5])["AR5"] == Fraction(2, 3)


@pytest.mark.clause("average.mean")
def test_every_class_weighs_the_same():
    truths, found = ranked("+" * 99, truths=99)
    assert result_of(scene(([*truths, [*BOX, 1]], found))).metrics["AP"] == pytest.approx(0.5)


@pytest.mark.clause("average.mean", "evaluate.undefined")
def test_a_mean_is_over_the_defined_values():
    assert mean([0.0, None, 0.25, 0.5], Protocol()) == 0.25
    assert mean([None], Protocol()) is None


@pytest.mark.clause("average.raw")
@pytest.mark.parametrize(
    ("integration", "expected"),
    [
        ("all-point", (Fraction(1, 2) + Fraction(2, 3)) / 2),
        # Level 0 reads the miss, five levels read the first hit, and five the second.
        ("11-point", (0 + 5 * Fraction(1, 2) + 5 * Fraction(2, 3)) / 11),
    ],
)
def test_without_the_envelope_each_hit_keeps_its_own_precision(engine, integration, expected):
    protocol = Protocol(envelope=False, integration=integration, arithmetic="exact")
    assert engine(scene(ranked("-++", truths=2)), protocol).metrics["AP"] == expected


@pytest.mark.clause("average.linear")
@pytest.mark.parametrize(
    ("start", "points_before"), [("one", [(0, 1)]), ("zero", [(0, 0)]), ("first-point", [])]
)
def test_linear_ap_is_numpys_trapezoid_rule_on_the_raw_curve(engine, start, points_before):
    points = [*points_before, (1 / 4, 1), (1 / 4, 1 / 2), (2 / 4, 2 / 3), (3 / 4, 3 / 4)]
    recall, precision = np.array(points).T
    trapezoid = np.trapezoid if hasattr(np, "trapezoid") else np.trapz
    protocol = Protocol(envelope=False, integration="linear", curve_start=start)
    result = engine(scene(ranked("+-++", truths=4)), protocol)
    assert result.metrics["AP"] == pytest.approx(trapezoid(precision, recall), abs=1e-15)


@pytest.mark.clause("average.pooled-curve")
def test_on_a_pooled_curve_a_detection_still_matches_only_its_own_class(engine):
    dog_on_the_cat, cat_on_the_cat = [*BOX, 1, 0.9], [*BOX, 0, 0.8]
    dataset = scene(([BOX], [dog_on_the_cat, cat_on_the_cat]))
    result = engine(dataset, Protocol(pooled_curve=True))
    assert result.metrics["AP"] == 1 / 2  # a miss, and then the hit
    assert result.per_class["0"]["AP"] == 1


@pytest.mark.clause("average.over-images")
@pytest.mark.parametrize(("without_ground_truth", "expected"), [("skip", 1 / 2), ("zero", 1 / 3)])
def test_a_mean_over_images_weighs_each_image_the_same(engine, without_ground_truth, expected):
    dataset = scene(ranked("+", truths=1), ranked("", truths=9), ranked("-", truths=0))
    protocol = Protocol(mean_over_images=True, class_without_truth=without_ground_truth)
    assert engine(dataset, protocol).metrics["AP"] == pytest.approx(expected, abs=1e-15)


@pytest.mark.clause("arithmetic.recall")
@pytest.mark.parametrize("envelope", [True, False])
def test_a_recall_in_float32_can_fall_short_of_the_level_that_it_lies_on(envelope):
    # The float32 nearest to 9/10 is 0.89999998, which reaches the 90 levels from 0 to 0.89.
    nine_of_ten = scene(ranked("+" * 9, 10))
    rounded = {"integration": "101-point", "recall_arithmetic": "float32", "envelope": envelope}
    assert result_of(nine_of_ten, **rounded).metrics["AP"] == pytest.approx(90 / 101, abs=1e-14)
    assert exact(nine_of_ten, **rounded)["AP"] == Fraction(91, 101)
