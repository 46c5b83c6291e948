"""The stages in order: from a dataset and a protocol to named metrics."""

from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from refmap.conventions import Protocol, is_mean_over_classes
from refmap.reference.arithmetic import Number, zero
from refmap.reference.average import average_precision, mean, recall
from refmap.reference.curve import precision_recall
from refmap.reference.dataset import Dataset, Detection, groups, pool_classes, subset
from refmap.reference.matching import (
    Decision,
    Outcome,
    Sizes,
    first_matches,
    is_counted,
    is_crowd,
    match,
    thresholds,
)
from refmap.reference.overlap import overlap
from refmap.reference.ranking import past_max_detections, rank, ranks_in_image
from refmap.reference.selection import Removal, remaining_truths, removed

# For each area range and threshold, every decision; those that count are in ranked order.
Decisions: TypeAlias = dict[tuple[Sizes, float], dict[Detection, Decision]]
Table: TypeAlias = dict[str, dict[float, Number | None]]  # class, threshold, value


@dataclass(frozen=True)
class Metric:
    """What a name such as ``APs`` stands for."""

    kind: Literal["AP", "AR"]
    thresholds: tuple[float, ...]
    sizes: Sizes = None
    cap: int | None = None  # None stands for the largest
    class_set: str | None = None  # None stands for all classes


@dataclass(frozen=True)
class Evaluation:
    """The metrics of one evaluation, with the values and the matches that they come from."""

    metrics: dict[str, Number | None]
    per_threshold: dict[str, dict[float, Number | None]]  # metric, threshold, value
    tables: dict[str, Table]
    decisions: Decisions
    ranked: list[Detection]
    ranks_in_image: dict[Detection, int]


def evaluate_dataset(dataset: Dataset, protocol: Protocol) -> Evaluation:
    """Rank the detections, match them, and compute every metric (:clause:`evaluate.order`)."""
    dataset = subset(dataset, protocol)
    if protocol.class_agnostic:
        dataset = pool_classes(dataset)
    gone = removed(dataset, protocol)
    dataset = replace(dataset, truths=remaining_truths(dataset, protocol))
    ranked = rank(dataset, protocol)
    rank_in_image = ranks_in_image([detection for detection in ranked if detection not in gone])
    gone |= {d: "capped" for d, n in rank_in_image.items() if past_max_detections(n, protocol)}
    decisions = decide(dataset, ranked, gone, protocol)
    metrics, per_threshold, tables = {}, {}, {}
    for name, metric in metrics_of(protocol).items():
        tables[name] = table(metric, dataset, decisions, rank_in_image, protocol)
        if is_mean_over_classes(protocol):
            rows = tables[name].values()
            per_threshold[name] = {at: mean(row[at] for row in rows) for at in metric.thresholds}
            metrics[name] = mean(mean(row.values()) for row in rows)
        else:
            per_threshold[name] = {
                at: pooled_value(metric, at, dataset, decisions, rank_in_image, protocol)
                for at in metric.thresholds
            }
            metrics[name] = mean(per_threshold[name].values())
    return Evaluation(metrics, per_threshold, tables, decisions, ranked, rank_in_image)


def decide(
    dataset: Dataset, ranked: list[Detection], gone: dict[Detection, Removal], protocol: Protocol
) -> Decisions:
    """Match all detections afresh for each area range and threshold (:clause:`evaluate.order`).

    ``gone`` has the detections that were removed before matching. Each keeps its reason as its
    outcome.
    """
    truths = groups(dataset.truths)
    overlaps = {
        detection: {
            truth: overlap(detection, truth, is_crowd(truth, protocol), protocol)
            for truth in truths.get((detection.image, detection.label), [])
        }
        for detection in ranked
        if detection not in gone
    }
    unscored = {detection: Decision(None, reason) for detection, reason in gone.items()}
    decisions: Decisions = {}
    for sizes in [None, *protocol.size_ranges]:
        tried = (
            first_matches(overlaps, sizes, dataset, protocol) if protocol.match_once else overlaps
        )
        for threshold, rounded in thresholds(protocol).items():
            decisions[sizes, threshold] = match(tried, rounded, sizes, dataset, protocol) | unscored
    return decisions


def metrics_of(protocol: Protocol) -> dict[str, Metric]:
    """Define the metrics that a protocol reports, in order (:clause:`evaluate.metrics`)."""
    every = protocol.thresholds
    at = {name: (t,) for name, t in [("50", 0.5), ("75", 0.75)] if t in every}
    metrics = {"AP": Metric("AP", every)}
    metrics |= {f"AP{name}": Metric("AP", at[name]) for name in at}
    metrics |= {f"AP{sizes.name}": Metric("AP", every, sizes) for sizes in protocol.size_ranges}
    metrics |= {f"AP{name}": Metric("AP", every, class_set=name) for name in protocol.class_sets}
    if largest := max(protocol.caps, default=protocol.image_cap or protocol.class_cap):
        metrics |= {f"AR{cap}": Metric("AR", every, cap=cap) for cap in protocol.caps[:-1]}
        metrics |= {f"AR{largest}": Metric("AR", every)}
        if protocol.recall_at_thresholds:
            metrics |= {f"AR{largest}@{name}": Metric("AR", at[name]) for name in at}
        metrics |= {f"AR{sizes.name}": Metric("AR", every, sizes) for sizes in protocol.size_ranges}
    return metrics


def classes_of(metric: Metric, dataset: Dataset) -> list[str]:
    """List the classes that a metric is the mean of (:clause:`evaluate.class-sets`)."""
    return [c for c in dataset.classes if metric.class_set in (None, dataset.frequency.get(c))]


def table(
    metric: Metric,
    dataset: Dataset,
    decisions: Decisions,
    rank_in_image: dict[Detection, int],
    protocol: Protocol,
) -> Table:
    """Compute a metric's value for each class and threshold (:clause:`average.mean`)."""
    counted = [t.label for t in dataset.truths if is_counted(t, metric.sizes, protocol)]
    detected = {detection.label for detection in dataset.detections}
    values: Table = {label: {} for label in classes_of(metric, dataset)}
    for threshold in metric.thresholds:
        outcomes: dict[str, list[Outcome]] = {label: [] for label in dataset.classes}
        for detection, outcome in scored(metric, threshold, decisions, rank_in_image):
            outcomes[detection.label].append(outcome)
        for label in values:
            values[label][threshold] = value(
                metric, outcomes[label], counted.count(label), label in detected, protocol
            )
    return values


def pooled_value(
    metric: Metric,
    threshold: float,
    dataset: Dataset,
    decisions: Decisions,
    rank_in_image: dict[Detection, int],
    protocol: Protocol,
) -> Number | None:
    """Compute a metric at one threshold where it is no plain mean over classes.

    The classes may share one curve (:clause:`average.pooled-curve`), and each image may be scored
    alone (:clause:`average.over-images`).
    """
    ranked = scored(metric, threshold, decisions, rank_in_image)
    counted = [t for t in dataset.truths if is_counted(t, metric.sizes, protocol)]

    def value_of_curve(images: set[str], labels: set[str]) -> Number | None:
        outcomes = [outcome for d, outcome in ranked if d.image in images and d.label in labels]
        positives = sum(t.image in images and t.label in labels for t in counted)
        detected = any(d.image in images and d.label in labels for d in dataset.detections)
        return value(metric, outcomes, positives, detected, protocol)

    image_sets = [{image} for image in dataset.images]
    if not protocol.mean_over_images:
        image_sets = [set(dataset.images)]
    label_sets = [{label} for label in classes_of(metric, dataset)]
    if protocol.pooled_curve and label_sets:
        label_sets = [set(classes_of(metric, dataset))]
    return mean(
        mean(value_of_curve(images, labels) for labels in label_sets) for images in image_sets
    )


def scored(
    metric: Metric, threshold: float, decisions: Decisions, rank_in_image: dict[Detection, int]
) -> list[tuple[Detection, Outcome]]:
    """List the detections within a metric's max detections, ranked (:clause:`average.recall`)."""
    return [
        (detection, decision.outcome)
        for detection, decision in decisions[metric.sizes, threshold].items()
        if detection in rank_in_image
        and (metric.cap is None or rank_in_image[detection] < metric.cap)
    ]


def value(
    metric: Metric, outcomes: list[Outcome], positives: int, detected: bool, protocol: Protocol
) -> Number | None:
    """Compute the AP or recall of one curve, from its ranked outcomes and its objects to find.

    With no object to find, the value is undefined or 0. That can depend on ``detected``, which
    says whether the curve's classes have any detection at all (:clause:`evaluate.undefined`).
    """
    if positives == 0:
        counts = {"skip": False, "zero": True, "zero-if-detected": detected}
        return zero(protocol) if counts[protocol.class_without_truth] else None
    if metric.kind == "AR":
        return recall(outcomes, positives, protocol)
    return average_precision(precision_recall(outcomes, positives, protocol), protocol)
