"""The range of a metric over all orders of equal scores.

An order acts twice: on the curve, and within an image on the matches and the cap. It acts on
those only through a conflict: detections of one group and one score that want the same truth,
or that a cap cuts through.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import chain, permutations, product
from typing import NamedTuple

import numpy as np

from refmap.analysis.figures import number
from refmap.analysis.uncertainty import ranges
from refmap.analysis.uncertainty.counts import (
    FP,
    TP,
    MetricDecisions,
    decisions_of,
    rematched,
    value_in_order,
)
from refmap.analysis.uncertainty.ranges import Alternatives, OpenGroup, Range
from refmap.kernel import matching
from refmap.kernel.arithmetic import Number, rounded_input
from refmap.kernel.dataset import Doubles, Flags, Indices
from refmap.kernel.evaluate import Result
from refmap.kernel.matching import Pairs
from refmap.kernel.ranking import Ranking, places, rank

NO_CONFLICT = NO_KNOT = -1


class Ties(NamedTuple):
    """Where a ranking is open."""

    level: Indices  # for each rank; ranks of one class and score have the same level
    tied: Indices  # the ranks that share their level
    conflict: Indices  # for each detection, its conflict or NO_CONFLICT
    cut: Flags  # for each detection, whether the cap cuts through its conflict

    @property
    def knot(self) -> Indices:
        return self.conflict


class QuickRange(NamedTuple):
    """Values that some orders of equal scores give."""

    low: Number
    high: Number
    complete: bool  # no order goes further
    in_doubt: bool  # an order that was not tried may move the metric


def find_ties(decisions: MetricDecisions) -> Ties:
    """The equal scores in each class, and the conflicts among them."""
    detections, order = decisions.dataset.detections, decisions.ranking.order
    score = rounded_input(detections.score, decisions.protocol.arithmetic)[order]
    label = detections.label[order]
    starts_level = np.ones(len(order), dtype=bool)
    starts_level[1:] = (score[1:] != score[:-1]) | (label[1:] != label[:-1])
    level = np.cumsum(starts_level) - 1
    tied = np.flatnonzero(np.bincount(level)[level] > 1)
    return Ties(level, tied, *_conflicts(decisions, order[tied], level[tied]))


def _conflicts(decisions: MetricDecisions, tied: Indices, level: Indices) -> tuple[Indices, Flags]:
    dataset, ranking, protocol = decisions.dataset, decisions.ranking, decisions.protocol
    key = level * len(dataset.images) + dataset.detections.image[tied]
    _, first, inverse, size = np.unique(
        key, return_index=True, return_inverse=True, return_counts=True
    )
    run = np.full(len(dataset.detections), NO_CONFLICT)  # one for each image and level
    run[tied] = inverse
    start, cap = ranking.place[tied[first]], _cap(decisions)
    cut = np.zeros(len(run), dtype=bool)
    cut[tied] = ((start < cap) & (start + size > cap))[inverse]

    pairs = _candidates(decisions, tied[((size > 1) & (start < cap))[inverse]])
    reusable = matching.assign_roles(dataset, ranking, None, protocol).reusable
    pairs = pairs.at(~reusable[pairs.truth])
    wish = run[pairs.detection] * len(dataset.truths) + pairs.truth
    _, which, rivals = np.unique(wish, return_inverse=True, return_counts=True)
    in_conflict = cut.copy()
    in_conflict[pairs.detection[rivals[which] > 1]] = True
    return np.where(in_conflict, run, NO_CONFLICT), cut


def _cap(decisions: MetricDecisions) -> int:
    return max(decisions.protocol.caps, default=len(decisions.dataset.detections))


def _candidates(decisions: MetricDecisions, detections: Indices) -> Pairs:
    """The pairs that reach the metric's lowest threshold."""
    floor = matching.thresholds(decisions.protocol)[decisions.metric.thresholds[0]]
    return matching.find_pairs(decisions.dataset, detections, floor, decisions.protocol)


def tie_range(decisions: MetricDecisions, value: Number) -> Range:
    """Bounds over every order of equal scores, and the extremes of six orders.

    Those put the TPs first or last, with each conflict as given, by falling or by rising overlap.
    """
    ties = find_ties(decisions)
    if len(ties.tied) == 0:
        return ranges.spanning(value, [], value, value, 0)
    reached = keeping_matches(decisions, ties)
    alternatives: list[Alternatives] = []
    if np.any(ties.conflict != NO_CONFLICT):
        pairs = _candidates(decisions, np.arange(len(ties.conflict)))
        closeness = np.zeros(len(ties.conflict))
        np.maximum.at(closeness, pairs.detection, pairs.overlap.astype(float))
        for key in closeness, -closeness:
            order = _reordered(decisions.ranking.order, ties, key)
            ranking = Ranking(order, places(order, decisions.dataset))
            reached += keeping_matches(rematched(decisions, decisions.dataset, ranking), ties)
        alternatives = list(_alternatives(decisions, ties, pairs))
    low, high = (
        ranges.bound(decisions, alternatives, ties.level, upper) for upper in (False, True)
    )
    return ranges.spanning(value, reached, low, high, len(ties.tied))


def quick_tie_range(result: Result, metric: str, thorough: bool) -> QuickRange | None:
    """What other orders give, if there are any. Unless ``thorough``, nothing is matched again."""
    decisions, value = decisions_of(result, metric), result.metrics[metric]
    if value is None or len((ties := find_ties(decisions)).tied) == 0:
        return None
    if thorough:
        found = tie_range(decisions, value)
        in_doubt = number(found.low) != number(found.high)
        return QuickRange(found.reached_low, found.reached_high, found.tight, in_doubt)
    reached = [value, *keeping_matches(decisions, ties)]
    return QuickRange(min(reached), max(reached), False, bool(np.any(ties.conflict != NO_CONFLICT)))


def keeping_matches(decisions: MetricDecisions, ties: Ties) -> list[Number]:
    """The values with the TPs last and with the TPs first, where each conflict keeps its order.

    Both are real orders under which no match changes, so nothing is matched again.
    """
    outcome = decisions.outcome
    merit = ((outcome == TP).sum(axis=0) - (outcome == FP).sum(axis=0)).astype(float)
    in_conflict = np.flatnonzero(ties.conflict != NO_CONFLICT)
    conflict = ties.conflict[in_conflict]
    merit[in_conflict] = (
        np.bincount(conflict, merit[in_conflict])[conflict] / np.bincount(conflict)[conflict]
    )
    orders = (_reordered(decisions.ranking.order, ties, key) for key in (merit, -merit))
    return [value_in_order(decisions, order) for order in orders]


def _reordered(order: Indices, ties: Ties, key: Doubles) -> Indices:
    """Equal scores by a rising key, and otherwise as they were."""
    tied, changed = order[ties.tied], order.copy()
    changed[ties.tied] = tied[np.lexsort([key[tied], ties.level[ties.tied]])]
    return changed


def _alternatives(decisions: MetricDecisions, ties: Ties, pairs: Pairs) -> Iterator[Alternatives]:
    """What can happen in each group that holds a conflict."""
    cap, groups = _cap(decisions), []
    for detections, truths in ranges.members(
        decisions, np.flatnonzero(ties.conflict != NO_CONFLICT)
    ):
        detections = detections[(np.arange(len(detections)) < cap) | ties.cut[detections]]
        conflicts = _conflict_places(ties.conflict[detections])
        count = math.prod(
            math.perm(len(conflict), np.count_nonzero(conflict < cap)) for conflict in conflicts
        )
        groups.append(OpenGroup(detections, truths, count))
    affordable, rest = ranges.by_cost(groups)
    if affordable:
        orders = [_every_order(one.detections, ties, cap) for one in affordable]
        copies = ranges.as_images(decisions.dataset, affordable, orders)
        outcome = rematched(decisions, copies, rank(copies, decisions.protocol)).outcome
        yield from ranges.by_group(affordable, orders, outcome)
    yield from _extremes(decisions, rest, ties, pairs)


def _conflict_places(conflict: Indices) -> list[Indices]:
    return [np.flatnonzero(conflict == one) for one in np.unique(conflict[conflict != NO_CONFLICT])]


def _every_order(detections: Indices, ties: Ties, cap: int) -> Indices:
    """One row for each order of a group's conflicts, as far as the cap."""
    conflicts = _conflict_places(ties.conflict[detections])
    slots = [conflict[conflict < cap] for conflict in conflicts]
    fillings = [
        permutations(detections[conflict].tolist(), len(slot))
        for conflict, slot in zip(conflicts, slots, strict=True)
    ]
    choices = [list(chain(*choice)) for choice in product(*fillings)]
    orders = np.tile(detections[:cap], (len(choices), 1))
    orders[:, np.concatenate(slots)] = choices
    return orders


def _extremes(
    decisions: MetricDecisions, groups: Sequence[OpenGroup], ties: Ties, pairs: Pairs
) -> Iterator[Alternatives]:
    """From a group's first conflict on, a detection with a candidate may end either way."""
    protocol, held_to = decisions.protocol, matching.thresholds(decisions.protocol)
    has_candidate = np.zeros(decisions.outcome.shape, dtype=bool)
    for row, at in zip(has_candidate, decisions.metric.thresholds, strict=True):
        row[pairs.detection[matching.passes(pairs.overlap, held_to[at], protocol)]] = True
    for one in groups:
        rows = one.detections
        may_be_tp = has_candidate[:, rows] & np.logical_or.accumulate(
            ties.conflict[rows] != NO_CONFLICT
        )
        yield ranges.extremes(decisions, one, may_be_tp, may_be_tp | ties.cut[rows])
