"""One metric's match decisions, and its value when they are reordered or repeated."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from refmap.conventions import Protocol
from refmap.kernel.arithmetic import Number
from refmap.kernel.average import total
from refmap.kernel.counts import Counts, detected_classes, is_defined, running_count, values
from refmap.kernel.curve import positives
from refmap.kernel.dataset import Dataset, Flags, Indices
from refmap.kernel.evaluate import (
    Metric,
    Result,
    Stages,
    all_matches,
    area_suffix,
    in_class_set,
    metrics_of,
)
from refmap.kernel.matching import Matches, Outcome
from refmap.kernel.ranking import Ranking, within_max_detections
from refmap.kernel.selection import select

TP, FP = Outcome.TRUE_POSITIVE.value, Outcome.FALSE_POSITIVE.value
Outcomes: TypeAlias = NDArray[np.int8]  # the first axis is the threshold, the last the detection


@dataclass(frozen=True, eq=False)
class MetricDecisions:
    """The ranking and the match outcomes from which one metric is computed."""

    dataset: Dataset
    protocol: Protocol  # its max detections are the metric's own
    metric: Metric
    ranking: Ranking
    outcome: Outcomes
    counted: Flags  # for each object, whether it is one to find
    selected: Flags  # for each detection, whether the protocol's selection keeps it
    in_class_set: Flags  # for each class
    to_find: Indices  # for each class
    class_edges: Indices  # where each class starts in the ranking, and where the last one ends


def decisions_of(result: Result, name: str) -> MetricDecisions:
    """Collect the ranking and the match outcomes from which one metric of a result was computed."""
    protocol = result.protocol
    metric = metrics_of(protocol)[name]
    if metric.cap is not None:
        protocol = replace(protocol, caps=(metric.cap,))
    matches = [result.matches[area_suffix(metric.size_range), at] for at in metric.thresholds]
    return gather(result.dataset, protocol, metric, result.ranking, matches)


def rematched(decisions: MetricDecisions, ranking: Ranking) -> MetricDecisions:
    """Return a metric's decisions after the detections are matched again under another ranking."""
    dataset, protocol, metric = decisions.dataset, decisions.protocol, decisions.metric
    matches = all_matches(dataset, ranking, [metric], protocol, Stages())
    return gather(dataset, protocol, metric, ranking, list(matches.values()))


def gather(
    dataset: Dataset, protocol: Protocol, metric: Metric, ranking: Ranking, matches: list[Matches]
) -> MetricDecisions:
    """Collect one metric's ranking and outcomes, from the matches at each of its IoU thresholds.

    Detections beyond the metric's max detections are marked as such.
    """
    outcome = np.stack([decided.outcome for decided in matches])
    outcome[:, ~within_max_detections(ranking, protocol)] = Outcome.CAPPED
    edges = running_count(np.bincount(dataset.detections.label, minlength=len(dataset.classes)))
    return MetricDecisions(
        dataset=dataset,
        protocol=protocol,
        metric=metric,
        ranking=ranking,
        outcome=outcome,
        counted=matches[0].counted,
        selected=~select(dataset, protocol).removed(),
        in_class_set=in_class_set(metric, dataset),
        to_find=positives(matches[0], dataset),
        class_edges=edges,
    )


class IndexedOutcomes:
    """Ranked detections, indexed so that their curves are quick to count for any choice of them.

    There is a curve for each threshold and class. The false positives before a rank are all the
    detections before it less the *others*: those that are true positives or ignored, which are few.
    """

    def __init__(self, outcome: Outcomes, class_edges: Indices) -> None:
        """Index outcomes that are in order of class and rank, given where each class starts."""
        threshold, self._other_at = np.nonzero(outcome != FP)
        self._true_among_others = np.flatnonzero(outcome[threshold, self._other_at] == TP)
        self.true_at = self._other_at[self._true_among_others]  # the rank of each true positive
        # Where each class starts and ends: in the ranking, among the others, and among the TPs.
        thresholds, size = outcome.shape
        ends = np.arange(thresholds)[:, np.newaxis] * size + class_edges
        self._edges = class_edges
        self._other_edges = np.searchsorted(threshold * size + self._other_at, ends)
        self._true_edges = np.searchsorted(self._true_among_others, self._other_edges)

    def counts(self, copies: Flags | Indices, to_find: Indices) -> Counts:
        """Count along each curve, when each ranked detection is there ``copies`` times, or not.

        ``false_before`` has one entry for each true positive, however many copies it has.
        """
        every, others = running_count(copies), running_count(copies[self._other_at])
        false_at_edges = every[self._edges] - others[self._other_edges]
        at_start = np.repeat(false_at_edges[:, :-1].ravel(), np.diff(self._true_edges).ravel())
        return Counts(
            false_before=every[self.true_at] - others[self._true_among_others] - at_start,
            true_positives=np.diff(running_count(copies[self.true_at])[self._true_edges]).ravel(),
            false_positives=np.diff(false_at_edges).ravel(),
            to_find=np.tile(to_find, len(false_at_edges)),
        )


def counts_at(decisions: MetricDecisions, tp: Indices, fp: Indices, before: Indices) -> Counts:
    """Count each class's true and false positives at one IoU threshold, ready for computing AP.

    ``tp`` and ``fp`` have their positions in the ranking of all classes, and ``before`` has the
    number of those false positives that precede each true positive.
    """
    tp_edges, fp_edges = (np.searchsorted(ranks, decisions.class_edges) for ranks in (tp, fp))
    found = np.diff(tp_edges)
    false_before = before - np.repeat(fp_edges[:-1], found)
    return Counts(false_before, found, np.diff(fp_edges), decisions.to_find)


def value_in_order(decisions: MetricDecisions, order: Indices) -> Number:
    """Compute the metric with the detections ranked in ``order``, each keeping its outcome."""

    def counts(ranked: Outcomes) -> Counts:
        tp, fp = np.flatnonzero(ranked == TP), np.flatnonzero(ranked == FP)
        return counts_at(decisions, tp, fp, np.searchsorted(fp, tp))

    return metric_from_counts((counts(outcome[order]) for outcome in decisions.outcome), decisions)


def metric_from_counts(by_threshold: Iterable[Counts], decisions: MetricDecisions) -> Number:
    """Compute a metric from each IoU threshold's counts, averaging over thresholds and classes.

    The ranges over tie orders and over rounding use it to score other rankings and outcomes.
    """
    protocol, detected = decisions.protocol, detected_classes(decisions.dataset)
    in_mean = classes_in_mean(decisions.to_find, detected, decisions)
    table = np.array([values(counts, decisions.metric.kind, protocol) for counts in by_threshold])
    return total(table[:, in_mean], protocol) / table[:, in_mean].size


def classes_in_mean(to_find: Indices, detected: Flags, decisions: MetricDecisions) -> Flags:
    """Return which classes enter the metric's mean (:clause:`evaluate.undefined`).

    For each class, ``to_find`` counts its objects and ``detected`` says whether it has a detection.
    """
    return decisions.in_class_set & is_defined(to_find, detected, decisions.protocol)
