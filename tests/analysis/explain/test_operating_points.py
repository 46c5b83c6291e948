"""Expected values are the specification's examples, or come from evaluating a cut dataset."""

from dataclasses import astuple, replace
from fractions import Fraction as F

import numpy as np
import pytest
from hypothesis import given

from refmap.analysis.explain.operating_points import operating_points
from refmap.kernel.dataset import take
from refmap.kernel.evaluate import evaluate
from refmap.kernel.matching import Outcome
from refmap.protocols import COCO
from tests.analysis.any_evaluation import SCORES, evaluations
from tests.kernel.support import ELSEWHERE, ranked, refusal, result_of
from tests.scenes import scene


def example(*more, pattern="++--", scores=(0.9, 0.8, 0.8, 0.3), truths=3):
    boxes, found = ranked(pattern, truths)
    scored = [[*row[:5], score] for row, score in zip(found, scores, strict=True)]
    return result_of(scene((boxes, [*scored, *more])), arithmetic="exact")


@pytest.mark.clause("operating.cut", "operating.f1")
def test_a_cut_keeps_the_detections_that_lie_on_it():
    point = operating_points(example(), score=0.8).per_class["0"]
    assert astuple(point)[:7] == (0.8, 2, 1, 1, F(2, 3), F(2, 3), F(2, 3))


@pytest.mark.clause("operating.f1")
def test_precision_is_undefined_where_nothing_is_kept():
    assert astuple(operating_points(example(), score=0.95).overall)[:7] == (
        0.95,
        0,
        0,
        3,
        None,
        0,
        0,
    )


@pytest.mark.clause("operating.overall")
def test_overall_counts_include_a_class_without_truth():
    points = operating_points(example([*ELSEWHERE, 1, 0.85]), score=0.8)
    assert astuple(points.overall)[:7] == (0.8, 2, 2, 1, F(1, 2), F(2, 3), F(4, 7))
    assert astuple(points.per_class["1"])[:7] == (0.8, 0, 1, 0, 0, None, 0)
    assert points.best_per_class["1"] is None


@pytest.mark.clause("operating.best")
def test_the_best_cut_does_not_part_equal_scores():
    points = operating_points(example())
    assert (points.best.score, points.best.f1) == (0.8, F(2, 3))
    assert points.overall == points.best


@pytest.mark.clause("operating.best")
def test_of_equally_good_cuts_the_highest_is_best():
    # With two truths, F1 is 2/3 after the first detection and 4/6 after the fourth.
    assert operating_points(example(pattern="+--+", scores=(4, 3, 2, 1), truths=2)).best.score == 4


def test_without_a_true_positive_there_is_no_best_and_all_are_kept():
    points = operating_points(example(pattern="--", scores=(2, 1)))
    assert points.best is None
    assert astuple(points.overall)[:7] == (None, 0, 2, 3, 0, 0, 0)


@pytest.mark.slow
@pytest.mark.clause("operating.cut")
@given(evaluations)
def test_a_cut_equals_an_evaluation_of_the_kept_detections(evaluation):
    result, at = evaluation
    protocol, dataset = replace(result.protocol, classes=None), result.dataset
    held = np.float32 if protocol.arithmetic.startswith("float32") else np.float64
    for score in SCORES:
        kept = take(dataset.detections, dataset.detections.score.astype(held) >= held(score))
        again = evaluate(replace(dataset, detections=kept), protocol, only=[f"AP{at['size']}"])
        matches = again.matches[at["size"], at["iou"]]
        true, false = (np.sum(matches.outcome == o) for o in list(Outcome)[:2])
        points = operating_points(result, score=score, **at)
        assert astuple(points.overall)[1:4] == (true, false, matches.counted.sum() - true)
        by_class = np.sum([astuple(point)[:7][1:4] for point in points.per_class.values()], axis=0)
        assert tuple(by_class) == astuple(points.overall)[1:4]


@pytest.mark.slow
@pytest.mark.clause("operating.best")
@given(evaluations)
def test_no_cut_beats_the_best(evaluation):
    result, at = evaluation
    cuts = [operating_points(result, score=score, **at) for score in SCORES]
    for name, best in cuts[0].best_per_class.items():
        assert max(cut.per_class[name].f1 or 0 for cut in cuts) == (best.f1 if best else 0)
    assert max(cut.overall.f1 or 0 for cut in cuts) == (cuts[0].best.f1 if cuts[0].best else 0)


@pytest.mark.parametrize("score", [float("nan"), float("inf")])
def test_a_cut_must_be_finite(score):
    assert "give a finite number" in refusal(operating_points, example(), score=score)


def test_the_repr_does_not_grow_with_the_classes():
    few, many = (operating_points(evaluate(scene(([], []), classes=n), COCO)) for n in (1, 80))
    assert repr(few) == repr(many)
