from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from refmap.conventions import Protocol, SizeRange
from refmap.kernel import matching
from refmap.kernel.evaluate import Metric, Stages, evaluate, metrics_of
from refmap.kernel.pairs import find_pairs
from refmap.kernel.ranking import rank
from refmap.protocols import COCO, VOC2012
from tests.kernel.support import BOX, ELSEWHERE, exact, ranked, refusal, result_of
from tests.scenes import scene

TWO = Protocol(thresholds=[0.5, 0.75])
SIZED = replace(TWO, size_ranges=[("s", 0, 200), ("l", 200, 1e6)], caps=[1, 2])


def loose_then_tight():
    """Two detections, with IoU 0.6 and 0.9, on one cat; and a dog that is missed."""
    return scene(([BOX, [*BOX, 1]], [[0, 0, 10, 6, 0, 0.9], [0, 0, 10, 9, 0, 0.8]]))


@pytest.mark.clause("evaluate.order", "average.mean")
def test_each_threshold_is_matched_afresh():
    result = evaluate(loose_then_tight(), TWO)
    assert [result.matches["", t].truth.tolist() for t in (0.5, 0.75)] == [[0, -1], [-1, 0]]
    assert result.tables["AP"] == {0.5: {"0": 1, "1": 0}, 0.75: {"0": 0.5, "1": 0}}
    assert result.per_class == {
        "0": {"AP": 0.75, "AP50": 1, "AP75": 0.5},
        "1": {"AP": 0, "AP50": 0, "AP75": 0},
    }
    assert result.per_threshold == {0.5: {"AP": 0.5, "AP50": 0.5}, 0.75: {"AP": 0.25, "AP75": 0.25}}
    assert result.metrics == {"AP": 0.375, "AP50": 0.5, "AP75": 0.25}
    assert (result.protocol, result.undefined) == (TWO, {})


@pytest.mark.clause("evaluate.metrics")
def test_a_protocol_reports_the_metrics_that_it_defines():
    assert " ".join(metrics_of(COCO)) == "AP AP50 AP75 APs APm APl AR1 AR10 AR100 ARs ARm ARl"
    assert exact(scene(ranked("-+", truths=1)), VOC2012) == {"AP": 0.5, "AP50": 0.5}
    assert list(metrics_of(Protocol(thresholds=[0.3], caps=[300]))) == ["AP", "AR300"]
    assert list(metrics_of(Protocol(thresholds=[0.3], size_ranges=[("x", 0, 1)]))) == ["AP", "APx"]


@pytest.mark.clause("evaluate.metrics")
def test_each_name_stands_for_its_thresholds_sizes_and_cap():
    both, small = (0.5, 0.75), SizeRange("s", 0, 1)
    assert metrics_of(replace(TWO, caps=[7], size_ranges=[small])) == {
        "AP": Metric("AP", both),
        "AP50": Metric("AP", (0.5,)),
        "AP75": Metric("AP", (0.75,)),
        "APs": Metric("AP", both, small),
        "AR7": Metric("AR", both, None, 7),
        "ARs": Metric("AR", both, small),
    }


@pytest.mark.clause("evaluate.undefined")
@pytest.mark.parametrize("detections", [[], [[*BOX, 1, 0.9]]])
@pytest.mark.parametrize(("rule", "dog", "ap"), [("skip", None, 1), ("zero", 0, Fraction(1, 2))])
def test_a_class_without_truth_leaves_the_mean_or_scores_zero(detections, rule, dog, ap):
    dataset = scene(([BOX], [[*BOX, 0, 0.5], *detections]), classes=2)
    result = result_of(dataset, class_without_truth=rule, caps=[1], arithmetic="exact")
    assert result.per_class["1"] == {"AP": dog, "AP50": dog, "AR1": dog}
    assert result.metrics == {"AP": ap, "AP50": ap, "AR1": ap}
    assert result.curve("1") is None


@pytest.mark.clause("evaluate.undefined")
def test_a_mean_over_no_classes_is_undefined_with_a_reason():
    result = evaluate(loose_then_tight(), SIZED)
    assert (result.metrics["APl"], result.metrics["ARl"]) == (None, None)
    reason = "no class has ground truth that counts here"
    assert result.undefined == {"APl": reason, "ARl": reason}
    assert exact(scene(classes=0), class_without_truth="zero")["AP"] is None


@pytest.mark.clause("evaluate.undefined")
def test_size_metrics_are_undefined_without_image_sizes():
    result = evaluate(replace(loose_then_tight(), in_pixels=False), SIZED)
    reason = "the image sizes are not known"
    assert result.undefined == dict.fromkeys(["APs", "APl", "ARs", "ARl"], reason)
    assert result.metrics["AP"] == 0.375


@pytest.mark.clause("evaluate.undefined")
def test_a_pixel_cannot_be_added_to_a_fraction_of_an_image():
    assert refusal(
        result_of, replace(loose_then_tight(), in_pixels=False), pixel_inclusive=True
    ) == (
        "the boxes are fractions of their images, but this protocol adds a pixel or a constant"
        " area to them; give the sizes of the images with image_sizes=..."
    )


def test_only_the_matches_that_a_metric_needs_are_made():
    result = evaluate(loose_then_tight(), SIZED, only=["AP75", "APs"])
    assert result.metrics == {"AP75": 0.25, "APs": 0.375}
    assert list(result.matches) == [("", 0.75), ("s", 0.5), ("s", 0.75)]


def test_a_metric_that_the_protocol_lacks_is_refused():
    message = refusal(evaluate, loose_then_tight(), TWO, only=["AP", "APs", "AR1"])
    assert message == "this protocol has no metric 'APs'; use AP, AP50, AP75"


def test_progress_counts_the_metrics():
    calls = []
    evaluate(loose_then_tight(), TWO, progress=lambda *call: calls.append(call))
    assert calls == [(0, 3), (1, 3), (2, 3)]


@pytest.mark.parametrize(
    ("stages", "ap"),
    [
        (Stages(), 0.5),
        (Stages(rank=lambda d, p: rank(d, p)._replace(order=np.array([1, 0]))), 1),
        (Stages(intersect=lambda a, b, protocol: a.width * a.height), 1),
        (Stages(pair=lambda d, rows, *rest: find_pairs(d, rows[:1], *rest)), 0),
        (Stages(prefer=lambda pairs, *_: pairs.at(pairs.overlap < 0)), 0),
        (Stages(match=lambda pairs, _, *rest: matching.match(pairs, 2, *rest)), 0),
    ],
)
def test_each_stage_can_be_replaced(stages, ap):
    miss_then_hit = scene(([BOX], [[*ELSEWHERE, 0, 0.9], [*BOX, 0, 0.8]]))
    assert evaluate(miss_then_hit, Protocol(), stages=stages).metrics["AP"] == ap


@pytest.mark.clause("curve.precision-recall")
def test_a_curve_is_by_default_at_the_lowest_threshold():
    result = evaluate(loose_then_tight(), TWO)
    assert result.curve("0").precision.tolist() == [1, 0.5]
    assert result.curve("0", iou=0.75).precision.tolist() == [0, 0.5]
    assert result.curve("1").precision.tolist() == []


@pytest.mark.parametrize(
    ("name", "iou", "size"), [("cat", 0.5, ""), ("0", 0.6, ""), ("0", 0.5, "s")]
)
def test_a_curve_that_was_not_computed_is_refused(name, iou, size):
    assert refusal(evaluate(loose_then_tight(), TWO).curve, name, iou=iou, size=size) == (
        f"the result has no curve for class {name!r} at IoU {iou} and size {size!r};"
        " see the keys of its `per_class` and `matches`"
    )


def test_a_result_shows_its_metrics():
    result = result_of(
        scene(ranked("+", truths=3)),
        thresholds=[0.3],
        size_ranges=[("x", 0, 1)],
        arithmetic="exact",
    )
    assert repr(result) == "Result(AP=0.3333, APx=None)"


@pytest.mark.clause("arithmetic.exact")
@pytest.mark.parametrize(("arithmetic", "kind"), [("exact", Fraction), ("float64", float)])
def test_every_value_has_the_type_of_its_arithmetic(arithmetic, kind):
    found_missed_and_absent = scene(([[*BOX, 0], [*BOX, 1]], [[*BOX, 0, 0.9]]), classes=3)
    protocol = Protocol(arithmetic=arithmetic, caps=[1], class_without_truth="zero")
    tables = evaluate(found_missed_and_absent, protocol).tables
    assert {type(value) for table in tables.values() for value in table[0.5].values()} == {kind}
