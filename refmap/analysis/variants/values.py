"""From one variant's matches to the numbers that a log prints, for each class and overall."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from refmap.analysis.ultralytics.best_f1 import BestF1, best_f1
from refmap.conventions import Protocol
from refmap.kernel.arithmetic import Number, rounded_input
from refmap.kernel.average import mean
from refmap.kernel.curve import positives
from refmap.kernel.dataset import Dataset, Doubles, Flags, Indices, take
from refmap.kernel.evaluate import Metric, size_name, summarise, tabulate
from refmap.kernel.matching import Matches, Outcome
from refmap.kernel.ranking import Ranking


class PointMetric(NamedTuple):
    """A count, or P, R or F1, at the lowest threshold; and how its score is chosen."""

    name: str
    at: Literal["score", "best F1", "best smoothed F1"] = "score"
    score_above: float = -math.inf


@dataclass(frozen=True, eq=False)
class ClassValues:
    """One number by class name, and under ``None`` over all classes."""

    point: dict[str | None, float | None]
    # Where the variant has no fixed answer, the lowest and the highest that it can give.
    ends: "tuple[ClassValues, ClassValues] | None" = None


@dataclass(frozen=True, eq=False)
class Matched:
    """A dataset with its ranking, and its matches at each of a metric's thresholds."""

    dataset: Dataset
    ranking: Ranking
    matches: list[Matches]

    def above(self, keeps: Callable[[Doubles], Flags] | None) -> "Matched":
        """Without the detections whose scores are not kept."""
        detections, order = self.dataset.detections, self.ranking.order
        if keeps is None or (kept := keeps(detections.score)).all():
            return self
        return Matched(
            replace(self.dataset, detections=take(detections, kept)),
            Ranking((np.cumsum(kept) - 1)[order[kept[order]]], self.ranking.place[kept]),
            [m._replace(truth=m.truth[kept], outcome=m.outcome[kept]) for m in self.matches],
        )

    @cached_property
    def digest(self) -> int:
        return hash(tuple(hash((m.outcome.tobytes(), m.counted.tobytes())) for m in self.matches))

    @cached_property
    def best_f1s(self) -> dict[bool, BestF1 | None]:
        """P, R and F1 come from one search, with or without smoothing."""
        return {}


def average(
    matched: Matched, metric: Metric, protocol: Protocol, over_tie_orders: bool
) -> ClassValues:
    """AP or AR. An unstable sort moves no match, only a hit's place among equal scores."""
    dataset, order, size = matched.dataset, matched.ranking.order, size_name(metric.size_range)
    if metric.size_range is not None and not dataset.in_pixels:
        return ClassValues({})

    def in_orders(orders: list[Indices]) -> ClassValues:
        rows = []
        for at, matches, one in zip(metric.thresholds, matched.matches, orders, strict=True):
            alone, decided = metric._replace(thresholds=(at,)), {(size, at): matches}
            ranking = matched.ranking._replace(order=one)
            rows.append(tabulate({"": alone}, decided, dataset, ranking, protocol)[""][at].values())
        each = [mean(column, protocol) for column in zip(*rows, strict=True)]
        return _values(dataset, each, mean(each, protocol))

    values = in_orders([order] * len(matched.matches))
    if not over_tie_orders or metric.kind == "AR":
        return values
    score = rounded_input(dataset.detections.score, protocol.arithmetic)[order]
    differs = (np.diff(score) != 0) | (np.diff(dataset.detections.label[order]) != 0)
    hits = [m.outcome[order] == Outcome.TRUE_POSITIVE.value for m in matched.matches]
    if not any(np.any(np.diff(hit) & ~differs) for hit in hits):
        return values
    level = 2 * np.append(0, np.cumsum(differs))
    last, first = (
        in_orders([order[np.argsort(level + (hit ^ flip), kind="stable")] for hit in hits])
        for flip in (False, True)
    )
    return replace(values, ends=(last, first))


def at_point(matched: Matched, point: PointMetric, protocol: Protocol) -> ClassValues:
    """Counts add up over the classes. So do the ratios' counts, except at a best F1."""
    dataset, matches = matched.dataset, matched.matches[0]
    if point.at != "score":
        return _at_best_f1(matched, point, protocol)
    truths, detections, size = dataset.truths, dataset.detections, len(dataset.classes)

    def count(labels: Indices) -> Indices:
        return np.append(np.bincount(labels, minlength=size), len(labels))

    if point.name == "images":
        with_class = np.unique(truths.image.astype(np.int64) * size + truths.label) % max(size, 1)
        return _values(dataset, count(with_class)[:-1].tolist(), len(dataset.images))
    score = rounded_input(detections.score, protocol.arithmetic)
    above = score > rounded_input(np.array(point.score_above), protocol.arithmetic)
    hits, misses = (
        count(detections.label[above & (matches.outcome == outcome.value)])
        for outcome in (Outcome.TRUE_POSITIVE, Outcome.FALSE_POSITIVE)
    )
    to_find = np.append(counted := positives(matches, dataset), counted.sum())
    top, bottom = {
        "objects": (to_find, 1),
        "detections": (count(detections.label), 1),
        "TP": (hits, 1),
        "FP": (misses, 1),
        "FN": (to_find - hits, 1),
        "P": (hits, hits + misses),
        "R": (hits, to_find),
        "F1": (2 * hits, hits + misses + to_find),
    }[point.name]
    *each, overall = (
        a / b if b else None for a, b in np.column_stack(np.broadcast_arrays(top, bottom)).tolist()
    )
    return _values(dataset, each, overall)


def _at_best_f1(matched: Matched, point: PointMetric, protocol: Protocol) -> ClassValues:
    smoothed = point.at == "best smoothed F1"
    if smoothed not in matched.best_f1s:
        matches = {("", protocol.thresholds[0]): matched.matches[0]}
        result = summarise({}, matched.dataset, matched.ranking, matches, protocol)
        matched.best_f1s[smoothed] = best_f1(result, smoothed=smoothed)
    if (best := matched.best_f1s[smoothed]) is None:
        return ClassValues({})
    each = {name: row[point.name] for name, row in best.per_class.items()}
    return ClassValues({None: best.metrics[point.name], **each})  # type: ignore[dict-item]


def _values(dataset: Dataset, each: list[Number | None], overall: Number | None) -> ClassValues:
    named = zip([*dataset.classes, None], [*each, overall], strict=True)
    return ClassValues({name: None if value is None else float(value) for name, value in named})
