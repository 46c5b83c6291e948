"""What the page says about the classes, held to the evaluation under any conventions."""

from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings

from refmap.analysis.compare.compare import Comparison
from refmap.analysis.explain.operating_points import operating_points
from refmap.report.page import analyses
from refmap.report.page.advice import costliest
from refmap.report.page.classes import class_rows, short_threshold
from refmap.report.page.drawings import Thumbnails
from tests.analysis.any_evaluation import evaluations
from tests.kernel.support import BOX, ELSEWHERE, result_of
from tests.scenes import scene


def analysed(result):
    """Without the other protocols, which take most of the time."""
    alone = Comparison(metric="AP", values={}, undefined={}, protocols={}, conventions={})
    protocol = replace(result.protocol, classes=None)
    with mock.patch.multiple(analyses, compare=lambda *a, **k: alone, _widest_gap=lambda *a: None):
        return analyses.analyse(result.dataset, "own", protocol, resamples=0)


@settings(max_examples=25)
@given(evaluations)
def test_the_classes_come_worst_first_with_thresholds_that_give_their_best_f1(evaluation):
    found = analysed(evaluation[0])
    result = found.result
    rows = list(class_rows(found, Thumbnails(result, pictures=True)))
    assert sorted(row.name for row in rows) == sorted(result.dataset.classes)
    aps = [result.per_class[row.name]["AP"] for row in rows]
    order = [2 if ap is None else float(ap) for ap in aps]
    assert order == sorted(order)
    for row in rows:
        assert all(drawn.layers for _, drawn in row.images)
        if best := found.points.best_per_class[row.name]:
            again = operating_points(result, score=float(row.threshold)).per_class[row.name]
            assert replace(again, score=best.score) == best
    kinds = dict(found.errors.kinds)
    if cut := found.errors.max_detections:
        if 2 * cut.objects > kinds["missed"].count:
            del kinds["missed"]
        kinds["max detections"] = cut
    gains = [float(cost.gain or 0) for cost in kinds.values()]
    gains.append(float(found.errors.ap or 0) - float(result.metrics["AP"] or 0))
    largest = sorted((gain for gain in gains if gain > 1e-12), reverse=True)[:3]
    assert [cost.gain for cost in costliest(found) if cost.gain] == largest


def test_a_class_with_nothing_found_is_said_to_be_missed_where_an_empty_class_scores_0():
    dataset = scene(([[0, 0, 10, 10]], [[50, 50, 60, 60, 0, 0.9]]))
    found = analysed(result_of(dataset, class_without_truth="zero"))
    (row,) = class_rows(found, Thumbnails(found.result, pictures=False))
    assert row.why.startswith("Every object is missed")


def test_a_loose_fit_is_drawn_as_the_suggested_iou_option_matches_it():
    # In the first image the box of IoU 0.6 takes the truth at 0.5; at 0.75 alone the other does.
    box, loose = [0, 0, 10, 10], [0, 0, 10, 6, 0, 0.9]
    dataset = scene(([box], [loose, [*box, 0, 0.1]]), ([box], [loose]))
    found = analysed(result_of(dataset, thresholds=(0.5, 0.75), match_once=True))
    (row,) = class_rows(found, Thumbnails(found.result, pictures=False))
    assert [bad for bad, _ in row.images] == [(1, 1, 1), (0, 0, 1)]


@pytest.mark.parametrize(
    ("best", "next_lower", "shown"),
    [
        (0.87654, 0.5, "0.876"),
        (0.87654, 0.8762, "0.8765"),
        (-1.2345, -2, "-1.24"),
        (0.3, 0.1, "0.3"),
    ],
)
def test_a_threshold_is_rounded_down_but_never_onto_the_next_score(best, next_lower, shown):
    result = result_of(scene(([BOX], [[*BOX, 0, best], [*ELSEWHERE, 0, next_lower]])))
    point = operating_points(result).best
    assert short_threshold(point, np.array([best, next_lower]), result.protocol) == shown
