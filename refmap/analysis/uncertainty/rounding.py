"""The range of a metric when each overlap that lies on a threshold may pass or fail."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from refmap.analysis.uncertainty import ranges
from refmap.analysis.uncertainty.counts import MetricDecisions, gather, value_in_order
from refmap.analysis.uncertainty.ranges import Alternatives, OpenGroup, Range
from refmap.conventions import Protocol
from refmap.kernel import matching
from refmap.kernel.arithmetic import Number, constant
from refmap.kernel.dataset import Dataset, Flags, Indices
from refmap.kernel.matching import Pairs, Roles
from refmap.kernel.ranking import Ranking, rank, within_cap


class NearPairs(NamedTuple):
    """The pairs that may pass, in order of preference, and how each stands at each threshold."""

    dataset: Dataset
    ranking: Ranking
    roles: Roles
    pairs: Pairs
    clear: Flags  # by threshold and pair: it passes however it is rounded
    near: Flags  # likewise: it lies on the threshold


def margin_of(protocol: Protocol) -> float:
    """How near to a threshold an overlap lies on it.

    The error of an overlap grows with a box's distance from the origin, counted in its own sides.
    These margins allow for about a hundred sides in singles, and for millions in doubles.
    """
    return 1e-5 if protocol.arithmetic in ("float32", "float32-input") else 1e-9


def rounding_range(decisions: MetricDecisions, value: Number) -> Range:
    """Bounds over every choice of which such overlaps pass, and the values if all or none do."""
    found = _near_pairs(decisions, decisions.dataset, decisions.ranking)
    count = int(np.count_nonzero(found.near.any(axis=0)))
    if count == 0:
        return ranges.spanning(value, [], value, value, 0)
    order = decisions.ranking.order
    one_way = (_decide(decisions, found, choose) for choose in (np.zeros_like, np.ones_like))
    reached = [value_in_order(decided, order) for decided in one_way]
    alternatives, level = list(_alternatives(decisions, found)), np.arange(len(order))
    low, high = (ranges.bound(decisions, alternatives, level, upper) for upper in (False, True))
    return ranges.spanning(value, reached, low, high, count)


def _near_pairs(decisions: MetricDecisions, dataset: Dataset, ranking: Ranking) -> NearPairs:
    protocol, metric = decisions.protocol, decisions.metric
    held_to = [matching.thresholds(protocol)[at] for at in metric.thresholds]
    margin = constant(margin_of(protocol), protocol.arithmetic)
    kept = np.flatnonzero(within_cap(ranking, protocol))
    roles = matching.assign_roles(dataset, ranking, metric.size_range, protocol)
    met = matching.find_pairs(dataset, kept, held_to[0] - margin, protocol)
    # Boxes that do not meet are no match, however low the threshold.
    pairs = matching.by_preference(met.at(met.overlap > 0), ranking, roles, protocol)
    clear = np.stack([pairs.overlap > threshold + margin for threshold in held_to])
    possible = np.stack([pairs.overlap >= threshold - margin for threshold in held_to])
    return NearPairs(dataset, ranking, roles, pairs, clear, possible & ~clear)


def _decide(
    decisions: MetricDecisions, found: NearPairs, choose: Callable[[Flags], Flags]
) -> MetricDecisions:
    """Match at each threshold, where ``choose`` says which of the near pairs pass."""
    protocol = decisions.protocol
    matches = [
        matching.match(found.pairs.at(clear | (near & choose(near))), 0, found.roles, protocol)
        for clear, near in zip(found.clear, found.near, strict=True)
    ]
    return gather(found.dataset, protocol, decisions.metric, found.ranking, matches)


def _alternatives(decisions: MetricDecisions, found: NearPairs) -> Iterator[Alternatives]:
    """What can happen in each group that has an overlap on a threshold."""
    near, possible = (_for_each_detection(found, f) for f in (found.near, found.clear))
    possible += near
    groups = [
        OpenGroup(detections, truths, 2 ** int(near[:, detections].sum(axis=1).max()))
        for detections, truths in ranges.members(decisions, np.flatnonzero(near.any(axis=0)))
    ]
    affordable, rest = ranges.by_cost(groups)
    if affordable:
        yield from _every_choice(decisions, affordable)
    for one in rest:
        rows = one.detections
        either = (possible[:, rows] > 0) & np.logical_or.accumulate(near[:, rows] > 0, axis=1)
        yield ranges.extremes(decisions, one, either, either)


def _for_each_detection(found: NearPairs, flags: Flags) -> Indices:
    """How many of each detection's pairs are flagged, at each threshold."""
    detection, size = found.pairs.detection, len(found.dataset.detections)
    return np.stack([np.bincount(detection[row], minlength=size).astype(np.int32) for row in flags])


def _every_choice(decisions: MetricDecisions, groups: list[OpenGroup]) -> Iterator[Alternatives]:
    """In copy ``k`` of a group, its ``n``-th near pair passes if bit ``n`` of ``k`` is set."""
    orders = [np.tile(one.detections, (one.choices, 1)) for one in groups]
    copies = ranges.as_images(decisions.dataset, groups, orders)
    found = _near_pairs(decisions, copies, rank(copies, decisions.protocol))
    copy_number = np.concatenate([np.arange(one.choices) for one in groups])
    image = copies.detections.image[found.pairs.detection]

    def by_bits(near: Flags) -> Flags:
        rows = np.flatnonzero(near)
        rows = rows[np.argsort(image[rows], kind="stable")]
        nth = np.arange(len(rows)) - np.searchsorted(image[rows], image[rows])
        chosen = np.zeros_like(near)
        chosen[rows] = (copy_number[image[rows]] >> nth) & 1
        return chosen

    return ranges.by_group(groups, orders, _decide(decisions, found, by_bits).outcome)
