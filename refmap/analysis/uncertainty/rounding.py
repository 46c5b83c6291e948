"""The range of a metric when each overlap that lies on a threshold may pass or fail."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from refmap.analysis.uncertainty import ranges
from refmap.analysis.uncertainty.counts import MetricDecisions, gather, value_in_order
from refmap.analysis.uncertainty.ranges import Alternatives, OpenGroup, Range
from refmap.conventions import Protocol
from refmap.kernel import matching
from refmap.kernel.arithmetic import Number, constant
from refmap.kernel.dataset import Flags, Indices
from refmap.kernel.matching import Roles
from refmap.kernel.pairs import Pairs, find_pairs
from refmap.kernel.ranking import within_max_detections


class NearPairs(NamedTuple):
    """The pairs of a detection and an object that may pass an IoU threshold, best first.

    Under ``match_once``, a first row is for the protocol's lowest threshold.
    """

    roles: Roles
    pairs: Pairs
    clear: Flags  # by threshold and pair: it passes however it is rounded
    near: Flags  # likewise: it lies on the threshold


def margin_of(protocol: Protocol) -> float:
    """Return how close an overlap must be to an IoU threshold for rounding to decide the match.

    The error of an overlap grows with a box's distance from the origin, counted in its own sides.
    These margins allow for about a hundred sides in float32, and for millions in float64.
    """
    if protocol.arithmetic not in ("float32", "float32-input"):
        return 1e-9
    by_gaussians = protocol.shape == "polygon" and protocol.polygon_overlap == "probiou"
    return 1e-4 if by_gaussians else 1e-5  # ProbIoU's square root magnifies the error


def rounding_range(decisions: MetricDecisions, value: Number) -> Range:
    """Bound a metric over every choice of which overlaps that lie on a threshold pass it."""
    found = _near_pairs(decisions)
    count = int(np.count_nonzero(found.near.any(axis=0)))
    if count == 0:
        return ranges.spanning(value, [], value, value, 0)
    order = decisions.ranking.order
    one_way = (
        _match_with_rounding(decisions, found, np.full_like(found.near, way))
        for way in (False, True)
    )
    reached = [value_in_order(decided, order) for decided in one_way]
    alternatives, level = list(_possible_outcomes(decisions, found)), np.arange(len(order))
    low, high = (ranges.bound(decisions, alternatives, level, upper) for upper in (False, True))
    return ranges.spanning(value, reached, low, high, count)


def _near_pairs(decisions: MetricDecisions) -> NearPairs:
    """Find the pairs of a detection and an object that pass a threshold, or lie on one."""
    dataset, protocol, ranking = decisions.dataset, decisions.protocol, decisions.ranking
    thresholds = protocol.thresholds[: protocol.match_once] + decisions.metric.thresholds
    computed = [*map(matching.thresholds(protocol).__getitem__, thresholds)]
    margin = constant(margin_of(protocol), protocol.arithmetic)
    kept = np.flatnonzero(within_max_detections(ranking, protocol) & decisions.selected)
    roles = matching.assign_roles(dataset, ranking, decisions.metric.size_range, protocol)
    met = find_pairs(dataset, kept, computed[0] - margin, protocol)
    # Boxes that do not meet are no match, however low the threshold.
    pairs = matching.by_preference(met.at(met.overlap > 0), ranking, roles, protocol)
    clear = np.stack([pairs.overlap > threshold + margin for threshold in computed])
    possible = np.stack([pairs.overlap >= threshold - margin for threshold in computed])
    return NearPairs(roles, pairs, clear, possible & ~clear)


def _match_with_rounding(
    decisions: MetricDecisions, found: NearPairs, chosen: Flags
) -> MetricDecisions:
    """Match again at each IoU threshold, letting the ``chosen`` pairs that lie on it pass.

    Pairs that are clearly above the threshold always pass.
    """
    protocol, pairs, passing = decisions.protocol, found.pairs, found.clear | (found.near & chosen)
    if protocol.match_once:
        first = matching.match(pairs.at(passing[0]), 0, found.roles, protocol)
        passing = passing[1:] & (first.truth[pairs.detection] == pairs.truth)
    matches = [matching.match(pairs.at(row), 0, found.roles, protocol) for row in passing]
    return gather(decisions.dataset, protocol, decisions.metric, decisions.ranking, matches)


def _pairs_on_threshold(found: NearPairs, protocol: Protocol) -> Flags:
    """Flag the pairs whose overlap lies on an IoU threshold, with a row for each threshold.

    If the protocol matches once for all thresholds, one row has the pairs that lie on any.
    """
    return np.atleast_2d(found.near.any(axis=0)) if protocol.match_once else found.near


def _possible_outcomes(decisions: MetricDecisions, found: NearPairs) -> Iterator[Alternatives]:
    """Yield the outcomes that rounding allows in each image and class with an IoU on a threshold.

    A small one is matched under every rounding. A large one gets a best and a worst case.
    """

    def for_each_detection(flags: Flags) -> Indices:
        """Count each detection's flagged pairs, with a row for each threshold."""
        detection, size = found.pairs.detection, len(decisions.dataset.detections)
        counts = (np.bincount(detection[row], minlength=size) for row in flags)
        return np.stack([count.astype(np.int32) for count in counts])

    near = for_each_detection(_pairs_on_threshold(found, decisions.protocol))
    possible = for_each_detection((found.clear | found.near)[-len(decisions.outcome) :])
    members = ranges.members(decisions, np.flatnonzero(near.any(axis=0)), decisions.selected)
    most = max(decisions.protocol.caps, default=None)
    affordable, rest = ranges.by_cost(
        OpenGroup(detections[:most], truths, 2 ** int(near[:, detections].sum(axis=1).max()))
        for detections, truths in members
    )
    if affordable:
        yield from _match_every_rounding(decisions, affordable)
    for one in rest:
        rows = one.detections
        either = (possible[:, rows] > 0) & np.logical_or.accumulate(near[:, rows] > 0, axis=1)
        yield ranges.extremes(decisions, one, either, either)


def _match_every_rounding(
    decisions: MetricDecisions, groups: list[OpenGroup]
) -> Iterator[Alternatives]:
    """Match each image and class under every choice of which overlaps on a threshold pass it.

    Each group is copied once for each choice. In copy ``k``, its ``n``-th pair on the threshold
    passes if bit ``n`` of ``k`` is set.
    """
    orders = [np.tile(one.detections, (int(one.choices), 1)) for one in groups]
    copies = ranges.as_images(decisions, groups, orders)
    found = _near_pairs(copies)
    copy_number = np.concatenate([np.arange(len(order)) for order in orders])
    image = copies.dataset.detections.image[found.pairs.detection]

    def by_bits(near: Flags) -> Flags:
        """Flag the pairs on a threshold whose bit is set in the number of their copy."""
        rows = np.flatnonzero(near)
        rows = rows[np.argsort(image[rows], kind="stable")]
        nth = np.arange(len(rows)) - np.searchsorted(image[rows], image[rows])
        chosen = np.zeros_like(near)
        chosen[rows] = (copy_number[image[rows]] >> nth) & 1
        return chosen

    chosen = np.stack([by_bits(near) for near in _pairs_on_threshold(found, decisions.protocol)])
    return ranges.by_group(groups, orders, _match_with_rounding(copies, found, chosen).outcome)
