"""One metric's match decisions, and its value when they are reordered or repeated.

Between two hits precision only falls, so a curve is fixed by how many misses precede each hit.
That makes a value cheap enough to compute a thousand times.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from refmap.conventions import Protocol
from refmap.kernel.arithmetic import Number, numbers, whole
from refmap.kernel.average import average_precision, final_recall, mean
from refmap.kernel.curve import Curve, positives
from refmap.kernel.dataset import Dataset, Flags, Indices
from refmap.kernel.evaluate import Metric, Result, Stages, all_matches, metrics_of, size_name
from refmap.kernel.matching import Matches, Outcome
from refmap.kernel.ranking import Ranking, within_cap

HIT, MISS = Outcome.TRUE_POSITIVE.value, Outcome.FALSE_POSITIVE.value
Outcomes: TypeAlias = NDArray[np.int8]  # the first axis is the threshold, the last the detection


@dataclass(frozen=True, eq=False)
class Decisions:
    """All that one metric reads."""

    dataset: Dataset
    protocol: Protocol  # its largest cap is the metric's own
    metric: Metric
    ranking: Ranking
    outcome: Outcomes
    counted: Flags  # for each truth
    to_find: Indices  # for each class
    class_edges: Indices  # where each class starts in the ranking, and where the last one ends


class Tally(NamedTuple):
    """The ranking at one threshold, with every count running on from class to class."""

    misses_before: Indices  # for each hit
    hits_at_edges: Indices
    misses_at_edges: Indices


def decisions_of(result: Result, name: str) -> Decisions:
    """The decisions behind one of a result's metrics."""
    protocol = result.protocol
    metric = metrics_of(protocol)[name]
    if metric.cap is not None:
        protocol = replace(protocol, caps=(metric.cap,))
    matches = [result.matches[size_name(metric.size_range), at] for at in metric.thresholds]
    return gather(result.dataset, protocol, metric, result.ranking, matches)


def rematched(decisions: Decisions, dataset: Dataset, ranking: Ranking) -> Decisions:
    """The same metric's decisions on other data, or in another order."""
    protocol, metric = decisions.protocol, decisions.metric
    matches = all_matches(dataset, ranking, [metric], protocol, Stages())
    return gather(dataset, protocol, metric, ranking, list(matches.values()))


def gather(
    dataset: Dataset, protocol: Protocol, metric: Metric, ranking: Ranking, matches: list[Matches]
) -> Decisions:
    """Decisions from the matches at each of the metric's thresholds."""
    outcome = np.stack([decided.outcome for decided in matches])
    outcome[:, ~within_cap(ranking, protocol)] = Outcome.CAPPED
    edges = running(np.bincount(dataset.detections.label, minlength=len(dataset.classes)))
    to_find = positives(matches[0], dataset)
    return Decisions(
        dataset, protocol, metric, ranking, outcome, matches[0].counted, to_find, edges
    )


def running(counts: Indices | Flags) -> Indices:
    """The sum before each item, and then the sum of all."""
    sums = np.zeros(len(counts) + 1, dtype=np.int64)
    np.cumsum(counts, out=sums[1:])
    return sums


def tallies_in_order(decisions: Decisions, order: Indices) -> Iterator[Tally]:
    """Each threshold's tally if the decisions stand, and are counted in this order."""
    edges = decisions.class_edges
    for outcome in decisions.outcome:
        ranked = outcome[order]
        hits, misses = np.flatnonzero(ranked == HIT), np.flatnonzero(ranked == MISS)
        yield Tally(
            np.searchsorted(misses, hits),
            np.searchsorted(hits, edges),
            np.searchsorted(misses, edges),
        )


def value_of(tallies: Iterable[Tally], decisions: Decisions) -> Number | None:
    """The metric, from a tally at each threshold."""
    values = class_means(tallies, decisions.to_find, decisions)
    return mean(values, decisions.protocol)


def class_means(
    tallies: Iterable[Tally], to_find: Indices, decisions: Decisions
) -> list[Number | None]:
    """Each class's mean over the thresholds."""
    table = [list(_class_values(tally, to_find, decisions)) for tally in tallies]
    return [mean(column, decisions.protocol) for column in zip(*table, strict=True)]


def _class_values(tally: Tally, to_find: Indices, decisions: Decisions) -> Iterator[Number | None]:
    protocol = decisions.protocol
    spans = pairwise(tally.hits_at_edges.tolist()), pairwise(tally.misses_at_edges.tolist())
    for count, (start, end), (earlier, so_far) in zip(to_find.tolist(), *spans, strict=True):
        if count == 0 and protocol.class_without_truth == "skip":
            yield None
        elif start == end:
            yield whole(0, protocol.arithmetic)
        elif decisions.metric.kind == "AR":
            yield final_recall(np.ones(end - start, dtype=bool), count, protocol)
        else:
            misses = tally.misses_before[start:end] - earlier
            yield average_precision(_corners(misses, so_far - earlier, count, protocol), protocol)


def _corners(misses_before: Indices, misses: int, to_find: int, protocol: Protocol) -> Curve:
    """The points of a class's curve that its integration can read."""
    found = np.arange(1, len(misses_before) + 1)
    if protocol.integration == "trapezoid" or protocol.ramp:
        # Lines also start from the point just before each hit, and from the last point.
        found = np.repeat(np.arange(len(found) + 1), 2)[1:]
        rank = found + np.repeat(np.append(misses_before, misses), 2)[:-1]
        found, rank = found[rank > 0], rank[rank > 0]
    else:
        rank = found + misses_before
    true_positives = numbers(found, protocol.arithmetic)
    return Curve(true_positives / to_find, true_positives / rank)
