"""The range of a metric over all orders of equal scores.

An order acts twice: on the curve, and within an image on the matches and on which detections are
within max detections. It acts on those only through a conflict: detections of one image, class and
score that could match the same object, or that max detections cuts through.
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
from refmap.kernel.dataset import Flags, Float64s, Indices
from refmap.kernel.evaluate import Result
from refmap.kernel.pairs import Pairs, find_pairs
from refmap.kernel.ranking import Ranking, ranks_in_image, within_max_detections
from refmap.kernel.selection import beyond_limit, select

NO_CONFLICT = -1


class Ties(NamedTuple):
    """The places in a ranking where equal scores leave the order open."""

    level: Indices  # for each rank; ranks of one class and score have the same level
    tied: Indices  # the ranks that share their level
    conflict: Indices  # for each detection, its conflict or NO_CONFLICT
    cut: Flags  # for each detection, whether max detections cuts through its conflict
    at_overall_limit: Flags  # likewise, where that limit is on its whole image or class


class QuickRange(NamedTuple):
    """Values that some orders of equal scores give."""

    low: Number
    high: Number
    complete: bool  # no order goes further
    in_doubt: bool  # an order that was not tried may move the metric


def find_ties(decisions: MetricDecisions) -> Ties:
    """Find the equal scores in each class, and the detections whose order can change a match."""
    detections, order = decisions.dataset.detections, decisions.ranking.order
    score = rounded_input(detections.score, decisions.protocol.arithmetic)[order]
    label = detections.label[order]
    starts_level = np.ones(len(order), dtype=bool)
    starts_level[1:] = (score[1:] != score[:-1]) | (label[1:] != label[:-1])
    level = np.cumsum(starts_level) - 1
    tied = np.flatnonzero(np.bincount(level)[level] > 1)
    conflict, cut = _conflicts(decisions, order[tied], level[tied])
    at_limit = _tied_at_overall_limit(decisions)
    alone = np.flatnonzero(at_limit & (conflict == NO_CONFLICT))
    conflict[alone] = len(order) + alone
    return Ties(level, tied, conflict, cut | at_limit, at_limit)


def _conflicts(decisions: MetricDecisions, tied: Indices, level: Indices) -> tuple[Indices, Flags]:
    """Find the tied detections that compete for one object, or for a place within max detections.

    ``tied`` lists the detections that share a score in their class, and ``level`` numbers those
    scores. For each detection it returns a number that its rivals share, or ``NO_CONFLICT``, and
    whether max detections cuts through its tie.
    """
    dataset, ranking, protocol = decisions.dataset, decisions.ranking, decisions.protocol
    tied, level = (column[decisions.selected[tied]] for column in (tied, level))
    key = level * len(dataset.images) + dataset.detections.image[tied]
    _, first, inverse, size = np.unique(
        key, return_index=True, return_inverse=True, return_counts=True
    )
    run = np.full(len(dataset.detections), NO_CONFLICT)  # one for each image and level
    run[tied] = inverse
    start, most = ranking.place[tied[first]], _max_detections(decisions)
    cut = np.zeros(len(run), dtype=bool)
    cut[tied] = ((start < most) & (start + size > most))[inverse]

    pairs = _candidate_pairs(decisions, tied[((size > 1) & (start < most))[inverse] & ~cut[tied]])
    roles = matching.assign_roles(dataset, ranking, None, protocol)
    pairs = pairs.at((roles.group | ~roles.reusable)[pairs.truth])  # a group is found only once
    wish = run[pairs.detection] * len(dataset.truths) + pairs.truth
    _, which, rivals = np.unique(wish, return_inverse=True, return_counts=True)
    in_conflict = cut.copy()
    in_conflict[pairs.detection[rivals[which] > 1]] = True
    return np.where(in_conflict, run, NO_CONFLICT), cut


def _tied_at_overall_limit(decisions: MetricDecisions) -> Flags:
    """Flag the ties that a limit on a whole image or class, such as LVIS's 300, cuts through.

    One order of the equal scores keeps such a detection, and another drops it.
    """
    dataset, protocol, found = decisions.dataset, decisions.protocol, decisions.dataset.detections
    at_limit, always_removed = np.zeros((2, len(found)), dtype=bool)
    score = rounded_input(found.score, protocol.arithmetic)
    for key, most in (found.image, protocol.image_cap), (found.label, protocol.class_cap):
        if (beyond := beyond_limit(key, most, dataset, protocol)).any():
            lowest_kept = np.full(key.max() + 1, np.inf)
            np.minimum.at(lowest_kept, key[~beyond], score[~beyond])
            on_it = score == lowest_kept[key]
            at_limit |= on_it & np.isin(key, key[on_it & beyond])
            always_removed |= beyond & ~on_it
    if at_limit.any():
        selection = select(dataset, protocol)
        at_limit &= ~(always_removed | selection.deleted | selection.unverified)
    return at_limit


def _max_detections(decisions: MetricDecisions) -> int:
    """Return the max detections for each image and class, or a number that none reaches."""
    return max(decisions.protocol.caps, default=len(decisions.dataset.detections))


def _candidate_pairs(decisions: MetricDecisions, detections: Indices) -> Pairs:
    """Pair these detections with the objects that they overlap enough to match in this metric."""
    protocol = decisions.protocol
    lowest = (protocol if protocol.match_once else decisions.metric).thresholds[0]
    floor = matching.thresholds(protocol)[lowest]
    return find_pairs(decisions.dataset, detections, floor, decisions.protocol)


def tie_range(decisions: MetricDecisions, value: Number) -> Range:
    """Bound a metric over every order of equal scores, and score up to six extreme orders.

    Those put tied TPs first or last. Tied detections that compete for an object are taken as given,
    by falling overlap, and by rising overlap.
    """
    ties = find_ties(decisions)
    if (count := _count_tied(decisions, ties)) == 0:
        return ranges.spanning(value, [], value, value, 0)
    reached = keeping_matches(decisions, ties)
    alternatives: list[Alternatives] = []
    if np.any(ties.conflict != NO_CONFLICT):
        may_count = (
            within_max_detections(decisions.ranking, decisions.protocol) & decisions.selected
        ) | ties.cut
        pairs = _candidate_pairs(decisions, np.flatnonzero(may_count))
        closeness = np.zeros(len(ties.conflict))
        np.maximum.at(closeness, pairs.detection, pairs.overlap.astype(float))
        for key in closeness, -closeness:
            order = _sort_ties_by(decisions.ranking.order, ties, key)
            ranking = Ranking(
                order, ranks_in_image(order[decisions.selected[order]], decisions.dataset)
            )
            reached += keeping_matches(rematched(decisions, ranking), ties)
        alternatives = list(_possible_outcomes(decisions, ties, pairs, may_count))
    low, high = (ranges.bound(decisions, alternatives, ties.level, up) for up in (False, True))
    return ranges.spanning(value, reached, low, high, count)


def _count_tied(decisions: MetricDecisions, ties: Ties) -> int:
    """Return the number of detections whose rank depends on the order of equal scores.

    With none, the metric has no range over tie orders.
    """
    tied = ties.at_overall_limit.copy()
    tied[decisions.ranking.order[ties.tied]] = True
    return int(np.count_nonzero(tied))


def quick_tie_range(result: Result, metric: str, thorough: bool) -> QuickRange | None:
    """Return the lowest and highest value of a metric that other orders of equal scores give.

    It is ``None`` if no scores are equal or the metric is undefined. Unless ``thorough``, only
    orders that change no match are tried, which is fast.
    """
    decisions, value = decisions_of(result, metric), result.metrics[metric]
    if value is None or _count_tied(decisions, ties := find_ties(decisions)) == 0:
        return None
    if thorough:
        found = tie_range(decisions, value)
        in_doubt = number(found.low) != number(found.high)
        return QuickRange(found.reached_low, found.reached_high, found.tight, in_doubt)
    reached = [value, *keeping_matches(decisions, ties)]
    return QuickRange(min(reached), max(reached), False, bool(np.any(ties.conflict != NO_CONFLICT)))


def keeping_matches(decisions: MetricDecisions, ties: Ties) -> list[Number]:
    """Compute a metric twice: with true positives last among equal scores, and with them first.

    Tied detections that compete for an object keep their order. So no match changes, and nothing is
    matched again.
    """
    outcome = decisions.outcome
    merit = ((outcome == TP).sum(axis=0) - (outcome == FP).sum(axis=0)).astype(float)
    in_conflict = np.flatnonzero(ties.conflict != NO_CONFLICT)
    conflict = ties.conflict[in_conflict]
    merit[in_conflict] = (
        np.bincount(conflict, merit[in_conflict])[conflict] / np.bincount(conflict)[conflict]
    )
    orders = (_sort_ties_by(decisions.ranking.order, ties, key) for key in (merit, -merit))
    return [value_in_order(decisions, order) for order in orders]


def _sort_ties_by(order: Indices, ties: Ties, key: Float64s) -> Indices:
    """Return the ranking with each run of equal scores sorted by a rising key.

    ``key`` has a value for each detection. The result is one more order that the scores allow.
    """
    tied, changed = order[ties.tied], order.copy()
    changed[ties.tied] = tied[np.lexsort([key[tied], ties.level[ties.tied]])]
    return changed


def _possible_outcomes(
    decisions: MetricDecisions, ties: Ties, pairs: Pairs, may_count: Flags
) -> Iterator[Alternatives]:
    """Yield the possible outcomes in each image and class where tie order can change a match.

    A small one is matched in every order. A large one gets a best and a worst case.
    """
    most, groups = _max_detections(decisions), []
    in_conflict = np.flatnonzero(ties.conflict != NO_CONFLICT)
    for detections, truths in ranges.members(decisions, in_conflict, may_count):
        count = math.inf  # the other groups decide which of its detections are selected
        if not ties.at_overall_limit[detections].any():
            conflicts = _conflict_ranks(ties.conflict[detections])
            count = math.prod(math.perm(len(c), int(np.count_nonzero(c < most))) for c in conflicts)
        groups.append(OpenGroup(detections, truths, count))
    affordable, rest = ranges.by_cost(groups)
    if affordable:
        orders = [_every_order(one.detections, ties, most) for one in affordable]
        copies = ranges.as_images(decisions, affordable, orders)
        yield from ranges.by_group(affordable, orders, rematched(copies, copies.ranking).outcome)
    yield from _best_and_worst_outcomes(decisions, rest, ties, pairs)


def _conflict_ranks(conflict: Indices) -> list[Indices]:
    """List, for each set of tied detections that compete, the ranks of its members."""
    return [np.flatnonzero(conflict == one) for one in np.unique(conflict[conflict != NO_CONFLICT])]


def _every_order(detections: Indices, ties: Ties, most: int) -> Indices:
    """List each order of one image and class's detections that their equal scores allow.

    Only tied detections that compete change places. Each row is one order, cut to the max
    detections ``most``.
    """
    conflicts = _conflict_ranks(ties.conflict[detections])
    slots = [conflict[conflict < most] for conflict in conflicts]
    fillings = [
        permutations(detections[conflict].tolist(), len(slot))
        for conflict, slot in zip(conflicts, slots, strict=True)
    ]
    choices = [list(chain(*choice)) for choice in product(*fillings)]
    orders = np.tile(detections[:most], (len(choices), 1))
    orders[:, np.concatenate(slots)] = choices
    return orders


def _best_and_worst_outcomes(
    decisions: MetricDecisions, groups: Sequence[OpenGroup], ties: Ties, pairs: Pairs
) -> Iterator[Alternatives]:
    """Yield the best and worst outcomes in each image and class with too many tie orders to try.

    From its first tied detection that competes for an object on, each detection that overlaps an
    object may be a TP or an FP.
    """
    protocol, computed = decisions.protocol, matching.thresholds(decisions.protocol)
    has_candidate = np.zeros(decisions.outcome.shape, dtype=bool)
    for row, at in zip(has_candidate, decisions.metric.thresholds, strict=True):
        row[pairs.detection[matching.passes(pairs.overlap, computed[at], protocol)]] = True
    for one in groups:
        rows = one.detections
        may_be_tp = has_candidate[:, rows] & np.logical_or.accumulate(
            ties.conflict[rows] != NO_CONFLICT
        )
        yield ranges.extremes(decisions, one, may_be_tp, may_be_tp | ties.cut[rows])
