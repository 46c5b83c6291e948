"""Each probe reveals its own choice, whatever the others are."""

from dataclasses import replace
from random import Random

import pytest

import refmap
from refmap.analysis.variants.mistakes import MISTAKES, mistake
from refmap.analysis.variants.variant import Variant, single_changes
from refmap.conventions import CONVENTIONS
from refmap.oracle import wording
from refmap.oracle.causes import causes_of, label, with_choices
from refmap.oracle.comparison import MetricComparison
from refmap.oracle.harness.evaluators import TOLERANCE, open_evaluator
from refmap.oracle.plan import Plan
from refmap.oracle.probes import of_overlap
from refmap.oracle.probes.assemble import assemble, choose
from refmap.oracle.probes.bench import Bench
from refmap.oracle.probes.table import NOT_PROBED, PROBES
from refmap.oracle.scenes.builder import SceneBuilder
from refmap.protocols import COCO, VOC2012
from refmap.standards import voc
from tests.oracle.planted import changed_voc, faulty


def assembled(function, base):
    with open_evaluator(function, protocol=base, timeout=600) as evaluator:
        comparison = MetricComparison(evaluator, base, TOLERANCE)
        comparison.ask(Plan(base, scenes=1).drawn[0])
        return assemble(comparison, Variant("base", base))


def test_every_convention_and_mistake_has_a_probe_or_a_reason_why_not():
    probed = {subject for probe in PROBES for subject in probe.subjects}
    assert probed | set(NOT_PROBED) == {*CONVENTIONS, *(mistake.name for mistake in MISTAKES)}
    assert probed.isdisjoint(NOT_PROBED)


def test_every_mistake_and_every_convention_of_boxes_has_words_of_its_own():
    assert {mistake.name for mistake in MISTAKES} <= set(wording.MISTAKES)
    for name, value in single_changes(COCO) + single_changes(VOC2012):
        assert "=" not in wording.habit((name, value), replace(COCO, **{name: value}))


@pytest.mark.slow
def test_habits_are_named_beside_an_integral_that_refmap_does_not_know():
    def squared(truth, detections):
        ap = voc.evaluate(truth, detections, threshold=0.45, pixel_inclusive=False)["AP"]
        return ap and ap**2

    assembly = assembled(squared, VOC2012)
    assert set(map(label, causes_of(assembly.variant))) == {
        "pixel_inclusive=false",
        "thresholds=0.45",
    }
    assert "turns the precision-recall curve into AP" in assembly.unknown_topics


@pytest.mark.slow
def test_five_habits_at_once_are_all_named():
    habits = {
        "pixel_inclusive": True,
        "threshold_test": "above",
        "caps": (),
        "crowd": "unread",
        "class_without_truth": "zero",
    }
    reference = faulty(replace(COCO, **habits, size_ranges=()))
    assembly = assembled(lambda *scene: reference(*scene)["AP"], COCO)
    assert dict(assembly.variant.changes) == habits


@pytest.mark.parametrize("pooling", ["mean_over_images", "pooled_curve"])
def test_unsorted_detections_stay_unsorted_on_a_pooled_curve(pooling):
    builder = SceneBuilder(Random(0), VOC2012)
    builder.miss(score=0.1)
    builder.hit(score=0.9)
    protocol = replace(VOC2012, mistakes=("unsorted-detections (both)",), **{pooling: True})
    # The miss comes first, so the only hit has precision 1/2.
    assert refmap.evaluate(builder.scene("").dataset(), protocol).metrics["AP"] == 0.5


@pytest.mark.slow
def test_a_filter_for_small_detections_is_no_threshold():
    def filtered(truth, detections):
        return voc.evaluate(truth, [d for d in detections if min(d["bbox"][2:]) >= 8])["AP"]

    assert assembled(filtered, VOC2012).variant.protocol.thresholds == (0.5,)


@pytest.mark.slow
@pytest.mark.parametrize("threshold", [0.002, 0.0001])
def test_a_threshold_near_zero_can_be_probed(threshold):
    base = replace(VOC2012, thresholds=(threshold,))
    assert causes_of(assembled(changed_voc(thresholds=(threshold,)), base).variant) == []


@pytest.mark.slow
def test_boxes_cut_to_whole_numbers_get_no_other_name():
    def cut(records):
        return [record | {"bbox": list(map(int, record["bbox"]))} for record in records]

    def evaluate(truth, detections):
        return changed_voc()(truth | {"annotations": cut(truth["annotations"])}, cut(detections))

    assert causes_of(assembled(evaluate, VOC2012).variant) == []


@pytest.mark.slow
def test_losing_the_last_detection_is_no_limit_of_one():
    def evaluate(truth, detections):
        return changed_voc()(truth, detections[:-1] or detections)

    protocol = assembled(evaluate, VOC2012).variant.protocol
    assert (protocol.caps, protocol.image_cap) == ((), None)


@pytest.mark.slow
def test_dropping_only_a_score_of_zero_is_no_cut_off():
    def nonzero(truth, detections):
        return voc.evaluate(truth, [found for found in detections if found["score"] != 0])["AP"]

    assembly = assembled(nonzero, VOC2012)
    assert list(map(label, causes_of(assembly.variant))) == ["drops-zero-scores"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("conventions", "name", "setting"),
    [
        ({}, "averages-minus-one", None),
        ({}, "clips-detections", "to the image"),
        ({}, "difficult-in-recall", None),
        ({}, "disjoint-without-pixel", "gap"),
        ({"pixel_inclusive": False}, "union-floor", None),
        ({"integration": "11-point"}, "last-point-of-level", None),
        ({"arithmetic": "float32", "thresholds": (0.5, 0.7)}, "float64-thresholds", None),
    ],
)
def test_a_mistake_planted_in_the_reference_is_named_alone(conventions, name, setting):
    base = replace(VOC2012, **conventions)
    assembly = assembled(faulty(base, {name: setting}), base)
    assert causes_of(assembly.variant) == [mistake(name, setting)]


def asked(probe, protocol):
    """Ask the reference one probe, and return the comparison, the protocol and the question."""
    with open_evaluator(faulty(protocol), protocol=protocol, timeout=600) as evaluator:
        comparison, variant = (
            MetricComparison(evaluator, protocol, TOLERANCE),
            Variant("", protocol),
        )
        comparison.ask(Plan(protocol, scenes=1).drawn[0])
        return comparison, variant, probe(Bench(comparison, variant))


@pytest.mark.parametrize(
    "threshold", [0.1, 0.25, 0.5, 0.7, 0.75, 0.8, pytest.param(0.95, marks=pytest.mark.slow)]
)
def test_a_missing_pixel_shows_at_any_threshold(threshold):
    protocol = replace(VOC2012, thresholds=(threshold,), pixel_inclusive=False)
    comparison, right, question = asked(of_overlap.pixels, protocol)
    wrong = with_choices(right, {"pixel_inclusive": True})
    assert choose(comparison, wrong, ["pixel_inclusive"], question) == right


@pytest.mark.parametrize("arithmetic", ["float64", "float32-input", "float32"])
@pytest.mark.parametrize("threshold", [0.5, 0.6])
def test_an_epsilon_is_measured_beside_the_pixel_in_any_arithmetic(threshold, arithmetic):
    protocol = replace(VOC2012, thresholds=(threshold,), arithmetic=arithmetic, union_epsilon=1e-5)
    comparison, right, question = asked(of_overlap.union_constant, protocol)
    wrong = with_choices(right, {"union_epsilon": 0.0})
    assert choose(comparison, wrong, ["union_epsilon"], question) == right


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "setting"),
    [
        ("class-off-by-one", "+1"),
        ("corners-as-sizes", "detections"),
        ("clips-detections", "to the image"),
        ("unclamped-intersection", None),
    ],
)
def test_a_mistake_is_named_although_one_hit_gives_the_curve_no_area(name, setting):
    base = replace(VOC2012, integration="linear", curve_start="first-point")
    mistakes = assembled(faulty(base, {name: setting}), base).variant.mistakes
    assert [made.name for made in mistakes] == [name]


@pytest.mark.slow
def test_a_class_without_truth_that_scores_one_is_not_said_to_score_minus_one():
    def one_without_truth(right, metric, outcomes, positives, *rest):
        return right(metric, outcomes, positives, *rest) if positives else 1

    assembly = assembled(faulty(VOC2012, patches={"evaluation.value": one_without_truth}), VOC2012)
    assert mistake("averages-minus-one") not in assembly.variant.mistakes


@pytest.mark.slow
def test_the_probes_alone_tell_whether_a_pose_is_sized_by_its_keypoints():
    base = refmap.get_protocol("coco-keypoints")
    assembly = assembled(faulty(replace(base, detection_size="shape")), base)
    assert list(map(label, causes_of(assembly.variant))) == ["detection_size=shape"]
