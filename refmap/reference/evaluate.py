"""The stages in order: from a dataset and a protocol to named metrics."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from refmap.conventions import Protocol
from refmap.reference.arithmetic import Number, ratio
from refmap.reference.average import average_precision, mean, recall
from refmap.reference.curve import precision_recall
from refmap.reference.dataset import Dataset, Detection, groups, pool_classes, subset
from refmap.reference.matching import (
    Decision,
    Outcome,
    Sizes,
    is_counted,
    is_crowd,
    match,
    thresholds,
)
from refmap.reference.overlap import overlap
from refmap.reference.ranking import is_capped, places, rank

# For each size range and threshold, every detection's decision, in ranked order.
Decisions: TypeAlias = dict[tuple[Sizes, float], dict[Detection, Decision]]
Table: TypeAlias = dict[str, dict[float, Number | None]]  # class, threshold, value


@dataclass(frozen=True)
class Metric:
    """What a name such as ``APs`` stands for."""

    kind: Literal["AP", "AR"]
    thresholds: tuple[float, ...]
    sizes: Sizes = None
    cap: int | None = None  # None stands for the largest


@dataclass(frozen=True)
class Evaluation:
    """The metrics, and what lies behind them."""

    metrics: dict[str, Number | None]
    tables: dict[str, Table]
    decisions: Decisions
    places: dict[Detection, int]


def evaluate_dataset(dataset: Dataset, protocol: Protocol) -> Evaluation:
    """Rank, match and average (:clause:`evaluate.order`)."""
    dataset = subset(dataset, protocol)
    if protocol.class_agnostic:
        dataset = pool_classes(dataset)
    place = places(rank(dataset, protocol))
    decisions = decide(dataset, place, protocol)
    tables = {
        name: table(metric, dataset, decisions, place, protocol)
        for name, metric in metrics_of(protocol).items()
    }
    means = {name: mean(mean(row.values()) for row in tables[name].values()) for name in tables}
    return Evaluation(means, tables, decisions, place)


def decide(dataset: Dataset, place: dict[Detection, int], protocol: Protocol) -> Decisions:
    """Match afresh for each size range and each threshold (:clause:`evaluate.order`)."""
    truths = groups(dataset.truths)
    ranked = {
        detection: {
            truth: overlap(detection, truth, is_crowd(truth, protocol), protocol)
            for truth in truths.get((detection.image, detection.label), [])
        }
        for detection in place
        if not is_capped(place[detection], protocol)
    }
    capped = dict.fromkeys(place, Decision(None, "capped"))
    return {
        (sizes, threshold): capped | match(ranked, held_to, sizes, protocol)
        for sizes in [None, *protocol.size_ranges]
        for threshold, held_to in thresholds(protocol).items()
    }


def metrics_of(protocol: Protocol) -> dict[str, Metric]:
    """The metrics that a protocol reports, in order (:clause:`evaluate.metrics`)."""
    every = protocol.thresholds
    metrics = {"AP": Metric("AP", every)}
    for name, threshold in ("AP50", 0.5), ("AP75", 0.75):
        if threshold in every:
            metrics[name] = Metric("AP", (threshold,))
    for sizes in protocol.size_ranges:
        metrics[f"AP{sizes.name}"] = Metric("AP", every, sizes)
    for cap in protocol.caps:
        metrics[f"AR{cap}"] = Metric("AR", every, cap=cap)
    for sizes in protocol.size_ranges if protocol.caps else ():
        metrics[f"AR{sizes.name}"] = Metric("AR", every, sizes)
    return metrics


def table(
    metric: Metric,
    dataset: Dataset,
    decisions: Decisions,
    place: dict[Detection, int],
    protocol: Protocol,
) -> Table:
    """A metric's value for each class and threshold (:clause:`average.mean`)."""
    counted = [t.label for t in dataset.truths if is_counted(t, metric.sizes, protocol)]
    values: Table = {label: {} for label in dataset.classes}
    for threshold in metric.thresholds:
        outcomes: dict[str, list[Outcome]] = {label: [] for label in dataset.classes}
        for detection, decision in decisions[metric.sizes, threshold].items():
            if metric.cap is None or place[detection] < metric.cap:
                outcomes[detection.label].append(decision.outcome)
        for label in dataset.classes:
            values[label][threshold] = value(
                metric, outcomes[label], counted.count(label), protocol
            )
    return values


def value(
    metric: Metric, outcomes: list[Outcome], truths: int, protocol: Protocol
) -> Number | None:
    """One class's AP or recall at one threshold (:clause:`evaluate.undefined`)."""
    if truths == 0:
        return ratio(0, 1, protocol) if protocol.class_without_truth == "zero" else None
    if metric.kind == "AR":
        return recall(outcomes, truths, protocol)
    return average_precision(precision_recall(outcomes, truths, protocol), protocol)
