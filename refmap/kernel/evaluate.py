"""The stages in order: from a dataset and a protocol to named metrics."""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from refmap.conventions import Protocol, SizeRange, data_needed, is_mean_over_classes
from refmap.exceptions import InputError
from refmap.kernel import matching
from refmap.kernel.arithmetic import Number
from refmap.kernel.average import mean
from refmap.kernel.counts import Counts, Values, count, detected_classes, is_defined, values
from refmap.kernel.curve import Curve, hits, positives, precision_recall
from refmap.kernel.dataset import Dataset, Flags, Indices, Notice, pool_classes, subset
from refmap.kernel.matching import Matches, Roles
from refmap.kernel.notebook import html_table, total_label
from refmap.kernel.overlap import intersection
from refmap.kernel.pairs import Intersect, Pairs, find_pairs
from refmap.kernel.pooling import pooled_values
from refmap.kernel.ranking import (
    Ranking,
    all_within_max_detections,
    by_class,
    rank,
    ranked_under,
    within_max_detections,
)
from refmap.kernel.selection import select
from refmap.spelling import option
from refmap.yolo_facts import YoloTable

Progress: TypeAlias = Callable[[int, int], None]  # steps done, and steps in all
Map: TypeAlias = Callable[[Callable[[Any], Any], Sequence[Any]], Iterator[Any]]  # as `map` does
Notices: TypeAlias = tuple[Notice, ...]
Table: TypeAlias = dict[float, dict[str, Number | None]]  # threshold, class, value

LACKING = {
    "mask": "this protocol scores masks, and the ground truth or the detections have none",
    "keypoints": "this protocol scores keypoints, and the ground truth or the detections have none",
    "polygon": "this protocol scores rotated boxes, and the ground truth or the detections have"
    " none",
    "verified": "this protocol needs the classes that were verified for each image (LVIS's"
    " neg_category_ids, or Open Images' image labels), and the ground truth has none",
    "frequency": "this protocol needs the frequency of each class, and the ground truth has none",
}


class Metric(NamedTuple):
    """The definition of a metric such as ``APs``: its kind, thresholds and objects."""

    kind: Literal["AP", "AR"]
    thresholds: tuple[float, ...]
    size_range: SizeRange | None = None
    cap: int | None = None  # the max detections; None stands for the protocol's largest
    class_set: str | None = None  # None stands for all classes


class Stages(NamedTuple):
    """The steps that a caller may replace, to imitate an evaluator's mistake or for speed."""

    rank: Callable[[Dataset, Protocol], Ranking] = rank
    intersect: Intersect = intersection
    pair: Callable[[Dataset, Indices, Number, Protocol, Intersect], Pairs] = find_pairs
    prefer: Callable[[Pairs, Ranking, Roles, Protocol], Pairs] = matching.by_preference
    match: Callable[[Pairs, Any, Roles, Protocol], Matches] = matching.match
    values: Values = values
    each: Map = map  # applies a function to independent items, perhaps on several threads


@dataclass(frozen=True, eq=False, kw_only=True)
class Result:
    """The metrics of one evaluation, and the matches behind them. An undefined one is ``None``."""

    protocol: Protocol  #: Every convention that was used.
    #: The data that was scored, after the protocol took any subset or merged the classes.
    dataset: Dataset
    metrics: dict[str, Number | None]  #: By metric.
    undefined: dict[str, str]  #: The reason for each ``None`` in ``metrics``.
    per_class: dict[str, dict[str, Number | None]]  #: By class, then metric.
    per_threshold: dict[float, dict[str, Number | None]]  #: By threshold, then metric.
    tables: dict[str, Table]  #: By metric, then threshold, then class.
    ranking: Ranking  #: The detections in ranked order.
    matches: dict[tuple[str, float], Matches]  #: By area range (``""`` for all) and threshold.
    #: What in the input, or in the protocol's treatment of it, can move a number.
    notices: Notices = ()
    protocol_name: str = ""  #: Such as ``"voc2007"``.
    #: Why the files call for that protocol, or ``None`` if the caller named it.
    protocol_reason: str | None = None
    #: Under a YOLO protocol: P, R and F1 as that tool prints them, and its confusion matrix.
    yolo_table: YoloTable | None = None

    def curve(self, name: str, *, iou: float | None = None, size: str = "") -> Curve | None:
        """Give a class's precision-recall curve, or ``None`` if it has no ground truth.

        ``iou`` is one of the protocol's thresholds, by default the lowest. ``size`` names an area
        range, such as ``"s"``.
        """
        return class_curve(self, name, self.protocol.thresholds[0] if iou is None else iou, size)

    def __repr__(self) -> str:
        shown = {k: v if v is None else round(float(v), 4) for k, v in self.metrics.items()}
        return f"Result({', '.join(f'{name}={value}' for name, value in shown.items())})"

    def __str__(self) -> str:
        lines = [repr(self)]
        if self.protocol_name:
            because = f", chosen because {self.protocol_reason}" if self.protocol_reason else ""
            lines.append(f"Protocol {self.protocol_name}{because}.")
        return "\n".join([*lines, *(f"notice [{n.code}]: {n.message}" for n in self.notices)])

    def _repr_html_(self) -> str:
        """Show the metrics as a table in a notebook, above the protocol and the notices."""
        rows = {total_label(self.per_class, "classes"): self.metrics, **self.per_class}
        cells = {label: row.values() for label, row in rows.items()}
        return html_table(["class", *self.metrics], cells, str(self).split("\n")[1:])


def metrics_of(protocol: Protocol) -> dict[str, Metric]:
    """List the metrics that a protocol defines, by name and in COCO's order.

    See :clause:`evaluate.metrics`.
    """
    every, ranges = protocol.thresholds, protocol.size_ranges
    at = {name: (t,) for name, t in [("50", 0.5), ("75", 0.75)] if t in every}
    caps: dict[int, int | None] = {cap: cap for cap in protocol.caps}
    if not caps and (overall := protocol.image_cap or protocol.class_cap):
        caps = {overall: None}
    recall_at = at if caps and protocol.recall_at_thresholds else {}
    return {
        "AP": Metric("AP", every),
        **{f"AP{name}": Metric("AP", at[name]) for name in at},
        **{f"AP{size.name}": Metric("AP", every, size) for size in ranges},
        **{f"AP{name}": Metric("AP", every, class_set=name) for name in protocol.class_sets},
        **{f"AR{name}": Metric("AR", every, None, cap) for name, cap in caps.items()},
        **{f"AR{max(caps)}@{name}": Metric("AR", at[name]) for name in recall_at},
        **{f"AR{size.name}": Metric("AR", every, size) for size in ranges if caps},
    }


def refusal(dataset: Dataset, protocol: Protocol) -> str | None:
    """Say why a protocol cannot be applied to a dataset, or return ``None`` if it can.

    See :clause:`evaluate.undefined`.
    """
    for what in data_needed(protocol):
        if not dataset.holds(what):
            remedy = f"give files that have them, or choose another {option('protocol')}"
            return f"{LACKING[what]}; {remedy}"
    by_gaussians = protocol.shape == "polygon" and protocol.polygon_overlap == "probiou"
    if not dataset.in_pixels and (protocol.pixel_inclusive or by_gaussians):
        return (
            "the boxes are fractions of their images, but this protocol adds a pixel or a constant"
            f" area to them; give the sizes of the images with {option('image_sizes')}"
        )
    return dataset.inverted if protocol.empty_boxes == "kept" else None


def in_scope(dataset: Dataset, protocol: Protocol) -> Dataset:
    """Cut a dataset to the images and classes that a protocol scores, or refuse it.

    If the protocol ignores classes, they are pooled into one. See :clause:`evaluate.order`.
    """
    if reason := refusal(dataset, protocol):
        raise InputError(reason)
    dataset = subset(dataset, protocol.images, protocol.classes)
    return pool_classes(dataset) if protocol.class_agnostic else dataset


def in_class_set(metric: Metric, dataset: Dataset) -> Flags:
    """Flag the classes that a metric averages over, such as LVIS's rare ones for ``APr``.

    See :clause:`evaluate.class-sets`.
    """
    if metric.class_set is None:
        return np.ones(len(dataset.classes), dtype=bool)
    return np.array([each == metric.class_set for each in dataset.frequency or ()], dtype=bool)


def class_rows(
    metric: Metric,
    counts: Counts,
    detected: Flags,
    dataset: Dataset,
    protocol: Protocol,
    values: Values = values,
) -> list[dict[str, Number | None]]:
    """Compute a metric for each class, as one dict for each of its IoU thresholds.

    ``detected`` flags the classes that have a detection. A class that does not enter the mean gets
    ``None``. See :clause:`evaluate.undefined`.
    """
    shape = len(metric.thresholds), len(dataset.classes)
    to_find = counts.to_find[: len(dataset.classes)]
    defined = in_class_set(metric, dataset) & is_defined(to_find, detected, protocol)
    rows = values(counts, metric.kind, protocol).astype(object).reshape(shape)
    rows[:, ~defined] = None
    return [dict(zip(dataset.classes, row, strict=True)) for row in rows.tolist()]


def tabulate(
    metrics: dict[str, Metric],
    matches: dict[tuple[str, float], Matches],
    dataset: Dataset,
    ranking: Ranking,
    protocol: Protocol,
    progress: Progress = lambda done, steps: None,
    each: Map = map,
    values: Values = values,
) -> dict[str, Table]:
    """Compute each metric's value at each IoU threshold for each class, from the matches.

    See :clause:`evaluate.metrics`.
    """
    detected = detected_classes(dataset)
    under = cache(lambda cap: ranked_under(cap, ranking, dataset))

    @cache
    def counted(size: str, thresholds: tuple[float, ...], cap: int | None) -> Counts:
        """Count true and false positives once for all metrics that share these settings."""
        return count([matches[size, at] for at in thresholds], dataset, *under(cap))

    def table(metric: Metric) -> Table:
        """Compute one metric's value for each IoU threshold and class."""
        # Matching has applied the largest max detections already.
        cap = None if metric.cap == max(protocol.caps, default=None) else metric.cap
        counts = counted(area_suffix(metric.size_range), metric.thresholds, cap)
        rows = class_rows(metric, counts, detected, dataset, protocol, values)
        return dict(zip(metric.thresholds, rows, strict=True))

    tables, made = {}, each(table, list(metrics.values()))
    for done, name in enumerate(metrics):
        progress(done, len(metrics))
        tables[name] = next(made)
    return tables


def evaluate(
    dataset: Dataset,
    protocol: Protocol,
    *,
    only: Sequence[str] | None = None,
    stages: Stages = Stages(),  # noqa: B008 - a tuple, so sharing it is safe
    progress: Progress = lambda done, steps: None,
) -> Result:
    """Rank the detections, match them to the ground truth, and average (:clause:`evaluate.order`).

    ``only`` names the metrics that are wanted, and by default all are.
    """
    dataset, wanted = in_scope(dataset, protocol), chosen_metrics(protocol, only)
    known = {n: m for n, m in wanted.items() if dataset.in_pixels or m.size_range is None}
    if stages.rank is rank and all_within_max_detections(dataset, protocol):
        # No rank can exclude a detection, so ranking and pairing can run side by side.
        everything = np.ones(len(dataset.detections), dtype=bool)
        pairing = partial(candidate_pairs, dataset, everything, protocol, stages)
        ranking, pairs = stages.each(operator.call, [partial(rank, dataset, protocol), pairing])
    else:
        ranking, pairs = stages.rank(dataset, protocol), None
    matches = all_matches(dataset, ranking, list(known.values()), protocol, stages, pairs)
    tables: dict[str, Table] = {name: {} for name in wanted}
    tables |= tabulate(
        known, matches, dataset, ranking, protocol, progress, stages.each, stages.values
    )
    return summarise(tables, dataset, ranking, matches, protocol, stages.values)


def chosen_metrics(protocol: Protocol, only: Sequence[str] | None) -> dict[str, Metric]:
    """Look up the protocol's metrics that ``only`` names, or all of them if it is ``None``.

    See :clause:`evaluate.metrics`.
    """
    defined = metrics_of(protocol)
    if unknown := [name for name in only or () if name not in defined]:
        raise InputError(f"this protocol has no metric {unknown[0]!r}; use {', '.join(defined)}")
    return {name: defined[name] for name in only or defined}


def area_suffix(size_range: SizeRange | None) -> str:
    """Give the suffix of an area range in a metric's name, such as ``s`` in ``APs``.

    ``None`` stands for all areas, and has no suffix. The suffix is also the range's key in a
    result's matches. See :clause:`evaluate.metrics`.
    """
    return "" if size_range is None else size_range.name


def candidate_pairs(dataset: Dataset, scored: Flags, protocol: Protocol, stages: Stages) -> Pairs:
    """Find the pairs that reach the lowest IoU threshold (:clause:`matching.candidates`).

    ``scored`` marks the detections that are within the max detections.
    """
    rows = np.flatnonzero(scored & ~select(dataset, protocol).removed())
    floor = min(matching.thresholds(protocol).values())
    return stages.pair(dataset, rows, floor, protocol, stages.intersect)


def all_matches(
    dataset: Dataset,
    ranking: Ranking,
    metrics: list[Metric],
    protocol: Protocol,
    stages: Stages,
    pairs: Pairs | None = None,
) -> dict[tuple[str, float], Matches]:
    """Match in each area range, at each IoU threshold of these metrics (:clause:`evaluate.order`).

    ``pairs`` are the candidate pairs, if the caller has already found them.
    """
    computed, selection = matching.thresholds(protocol), select(dataset, protocol)
    floor = min(computed.values())
    if pairs is None:
        pairs = candidate_pairs(dataset, within_max_detections(ranking, protocol), protocol, stages)
    size_ranges = list(dict.fromkeys(metric.size_range for metric in metrics))
    roles_in = matching.roles_by_range(dataset, ranking, size_ranges, protocol, selection)

    def in_range(size_range: SizeRange | None) -> dict[tuple[str, float], Matches]:
        """Match at every IoU threshold that the metrics of one area range need."""
        roles, matches = roles_in[size_range], {}
        preferred = stages.prefer(pairs, ranking, roles, protocol)
        if protocol.match_once:
            first = stages.match(preferred, floor, roles, protocol)
            preferred = matching.first_matches(preferred, first)
        needed = {t for m in metrics if m.size_range == size_range for t in m.thresholds}
        # Two thresholds that pass equally many pairs pass the same ones, and share their matches.
        by_count: dict[int, Matches] = {}
        for threshold in sorted(needed):
            passing = int(matching.passes(preferred.overlap, computed[threshold], protocol).sum())
            if passing not in by_count or stages.match is not matching.match:
                by_count[passing] = stages.match(preferred, computed[threshold], roles, protocol)
            matches[area_suffix(size_range), threshold] = by_count[passing]
        return matches

    return {key: one for part in stages.each(in_range, size_ranges) for key, one in part.items()}


def summarise(
    tables: dict[str, Table],
    dataset: Dataset,
    ranking: Ranking,
    matches: dict[tuple[str, float], Matches],
    protocol: Protocol,
    values: Values = values,
) -> Result:
    """Build the result by averaging each table over thresholds, then over classes.

    See :clause:`average.mean`.
    """
    per_class = {
        name: {m: mean((row[name] for row in t.values()), protocol) for m, t in tables.items()}
        for name in dataset.classes
    }
    metrics = {m: mean((row[m] for row in per_class.values()), protocol) for m in tables}
    per_threshold = {
        at: {m: mean(t[at].values(), protocol) for m, t in tables.items() if at in t}
        for at in protocol.thresholds
    }
    if not is_mean_over_classes(protocol):
        for name, metric in metrics_of(protocol).items():
            if tables.get(name):
                pooled = pooled_row(metric, dataset, ranking, matches, protocol, values)
                metrics[name] = mean(pooled.values(), protocol)
                for at, value in pooled.items():
                    per_threshold[at][name] = value
    no_truth = "no class has ground truth that counts here"
    no_sizes = "the image sizes are not known"
    return Result(
        protocol=protocol,
        dataset=dataset,
        metrics=metrics,
        undefined={m: no_truth if tables[m] else no_sizes for m in tables if metrics[m] is None},
        per_class=per_class,
        per_threshold=per_threshold,
        tables=tables,
        ranking=ranking,
        matches=matches,
    )


def pooled_row(
    metric: Metric,
    dataset: Dataset,
    ranking: Ranking,
    matches: dict[tuple[str, float], Matches],
    protocol: Protocol,
    values: Values = values,
) -> dict[float, Number | None]:
    """Compute a metric at each IoU threshold, with classes pooled or images averaged.

    See :clause:`average.pooled-curve` and :clause:`average.over-images`.
    """
    decisions = [matches[area_suffix(metric.size_range), at] for at in metric.thresholds]
    scored = ranking.place < (metric.cap or np.inf)
    classes = in_class_set(metric, dataset)
    row = pooled_values(metric.kind, decisions, classes, scored, ranking, dataset, protocol, values)
    return dict(zip(metric.thresholds, row, strict=True))


def class_curve(result: Result, name: str, threshold: float, size: str) -> Curve | None:
    """Trace one class's precision-recall curve at one IoU threshold and area range.

    It is ``None`` if the class has no ground truth there. See :clause:`curve.precision-recall`.
    """
    dataset = result.dataset
    if name not in dataset.classes or (size, threshold) not in result.matches:
        raise InputError(
            f"the result has no curve for class {name!r} at IoU {threshold} and size {size!r};"
            " see the keys of its `per_class` and `matches`"
        )
    label, matches = dataset.classes.index(name), result.matches[size, threshold]
    to_find = int(positives(matches, dataset)[label])
    ranked = by_class(result.ranking, dataset)[label]
    return precision_recall(hits(matches, ranked), to_find, result.protocol) if to_find else None
