"""From an evaluation's result to the numbers that a log prints, for each class and overall."""

import math
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple, TypeAlias

import numpy as np

from refmap.analysis.figures import as_float
from refmap.analysis.ultralytics.best_f1 import best_f1
from refmap.conventions import is_mean_over_classes
from refmap.kernel.arithmetic import rounded_input
from refmap.kernel.curve import positives
from refmap.kernel.dataset import Indices
from refmap.kernel.evaluate import Result, Table, area_suffix, metrics_of, summarise, tabulate
from refmap.kernel.matching import Outcome
from refmap.steps.settings import release_of

ByClass: TypeAlias = dict[str | None, float | None]  # the key None stands for all classes


class PointMetric(NamedTuple):
    """A count, or P, R or F1, at the lowest IoU threshold and above one score.

    A ``score_above`` of ``None`` stands for the score with the best mean F1, as YOLO chooses it.
    """

    name: str
    score_above: float | None = -math.inf


class ClassValues(NamedTuple):
    """One number for each class and overall, and its other meaning if people use two."""

    values: ByClass
    other_meaning: Mapping[str | None, float | None] = MappingProxyType({})


def of_metric(result: Result, name: str) -> ClassValues:
    """Take one AP or AR from a result, for each class and overall."""
    values: ByClass = {each: as_float(row[name]) for each, row in result.per_class.items()}
    return ClassValues(values | {None: as_float(result.metrics[name])})


def over_tie_orders(result: Result, name: str) -> tuple[ByClass, ByClass] | None:
    """Compute the lowest and the highest AP that an unstable sort of equal scores can give.

    Such a sort moves no match, only the rank of a true positive among detections of equal score:
    last at worst, and first at best. The answer is ``None`` if the order cannot matter.
    """
    dataset, protocol, order = result.dataset, result.protocol, result.ranking.order
    metric = metrics_of(protocol)[name]
    if metric.kind == "AR" or not result.tables[name] or not is_mean_over_classes(protocol):
        return None
    score = rounded_input(dataset.detections.score, protocol.arithmetic)[order]
    starts_a_tie = (np.diff(score) != 0) | (np.diff(dataset.detections.label[order]) != 0)
    is_tp = {
        at: result.matches[area_suffix(metric.size_range), at].outcome[order]
        == Outcome.TRUE_POSITIVE
        for at in metric.thresholds
    }
    if not any(np.any(np.diff(flags) & ~starts_a_tie) for flags in is_tp.values()):
        return None
    tie = np.append(0, np.cumsum(starts_a_tie))

    def extreme(true_positives_first: bool) -> ByClass:
        """Compute AP with the true positives first, or else last, among equal scores."""
        table: Table = {}
        for at, flags in is_tp.items():
            reordered = order[np.lexsort((flags ^ true_positives_first, tie))]
            ranking = result.ranking._replace(order=reordered)
            alone = {name: metric._replace(thresholds=(at,))}
            table |= tabulate(alone, result.matches, dataset, ranking, protocol)[name]
        means = summarise({name: table}, dataset, result.ranking, result.matches, protocol)
        return of_metric(means, name).values

    return extreme(False), extreme(True)


def at_point(result: Result, metrics: Sequence[PointMetric]) -> dict[object, ClassValues]:
    """Compute some counts and ratios from the matches at a result's lowest IoU threshold."""
    answers: dict[object, ClassValues] = {}
    for score_above in {metric.score_above for metric in metrics}:
        by_name = _at_best_f1(result) if score_above is None else _above_score(result, score_above)
        answers |= {PointMetric(name, score_above): values for name, values in by_name.items()}
    return answers


def _above_score(result: Result, score_above: float) -> dict[str, ClassValues]:
    """Count TP, FP and FN above a score, with P, R, F1 and the dataset's counts, for each class.

    The overall values come from the summed counts, as Darknet's do.
    """
    dataset, protocol = result.dataset, result.protocol
    truths, detections, size = dataset.truths, dataset.detections, len(dataset.classes)
    matches = result.matches["", protocol.thresholds[0]]

    def count(labels: Indices) -> Indices:
        return np.append(np.bincount(labels, minlength=size), len(labels))

    def by_class(top: Indices, bottom: Indices | int = 1) -> ByClass:
        rows = np.column_stack(np.broadcast_arrays(top, bottom)).tolist()
        ratios = (a / b if b else None for a, b in rows)
        return dict(zip([*dataset.classes, None], ratios, strict=True))

    score = rounded_input(detections.score, protocol.arithmetic)
    above = score > rounded_input(np.array(score_above), protocol.arithmetic)
    tp = count(detections.label[above & (matches.outcome == Outcome.TRUE_POSITIVE.value)])
    fp = count(detections.label[above & (matches.outcome == Outcome.FALSE_POSITIVE.value)])
    to_find = np.append(counted := positives(matches, dataset), counted.sum())
    with_class = np.unique(truths.image.astype(np.int64) * size + truths.label) % max(size, 1)
    images = by_class(np.full(size + 1, len(dataset.images)))
    return {
        # YOLOv5 repeats the total in each row, and Ultralytics counts the images with the class.
        "images": ClassValues(by_class(count(with_class)) | {None: images[None]}, images),
        "objects": ClassValues(by_class(to_find), {None: len(truths)}),
        "detections": ClassValues(by_class(count(detections.label))),
        "TP": ClassValues(by_class(tp)),
        "FP": ClassValues(by_class(fp)),
        "FN": ClassValues(by_class(to_find - tp)),
        "P": ClassValues(by_class(tp, tp + fp)),
        "R": ClassValues(by_class(tp, to_find)),
        "F1": ClassValues(by_class(2 * tp, tp + fp + to_find)),
    }


def _at_best_f1(result: Result) -> dict[str, ClassValues]:
    """Compute P, R and F1 as a YOLO table has them, at the one score with the best mean F1.

    The table has no F1, so people often compute it from the mean P and the mean R.
    """
    protocol = result.protocol
    best = best_f1(result, smoothed=bool(protocol.yolo_release) and release_of(protocol).smooths_f1)
    if best is None:
        return dict.fromkeys(["P", "R", "F1"], ClassValues({}))
    precision, recall = best.metrics["P"], best.metrics["R"]
    f1_of_means = 2 * precision * recall / (precision + recall) if recall else 0.0
    return {
        name: ClassValues(
            {None: overall, **{each: row[name] for each, row in best.per_class.items()}},
            {None: f1_of_means} if name == "F1" else {},
        )
        for name, overall in best.metrics.items()
    }
