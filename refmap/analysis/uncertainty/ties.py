"""The range of a metric over all orders of equal scores.

An order acts twice: on the curve, and within an image on the matches and the cap. It acts on
those only through a *knot*: detections of one group and one score that want the same truth, or
that a cap cuts through.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import chain, permutations, product
from typing import NamedTuple

import numpy as np

from refmap.analysis.uncertainty import ranges
from refmap.analysis.uncertainty.counts import (
    HIT,
    MISS,
    Decisions,
    rematched,
    tallies_in_order,
    value_of,
)
from refmap.analysis.uncertainty.ranges import Doubt, Range, Replay
from refmap.kernel import matching
from refmap.kernel.arithmetic import Number, rounded_input
from refmap.kernel.dataset import Doubles, Flags, Indices
from refmap.kernel.matching import Pairs
from refmap.kernel.ranking import Ranking, places, rank

NO_KNOT = -1


class Ties(NamedTuple):
    """Where a ranking is open."""

    level: Indices  # for each rank; ranks of one class and score have the same level
    tied: Indices  # the ranks that share their level
    knot: Indices  # for each detection, its knot or NO_KNOT
    cut: Flags  # for each detection, whether the cap cuts through its knot


def find_ties(decisions: Decisions) -> Ties:
    """The equal scores in each class, and the knots among them."""
    detections, order = decisions.dataset.detections, decisions.ranking.order
    score = rounded_input(detections.score, decisions.protocol.arithmetic)[order]
    label = detections.label[order]
    starts_level = np.ones(len(order), dtype=bool)
    starts_level[1:] = (score[1:] != score[:-1]) | (label[1:] != label[:-1])
    level = np.cumsum(starts_level) - 1
    tied = np.flatnonzero(np.bincount(level)[level] > 1)
    return Ties(level, tied, *_knots(decisions, order[tied], level[tied]))


def _knots(decisions: Decisions, tied: Indices, level: Indices) -> tuple[Indices, Flags]:
    dataset, ranking, protocol = decisions.dataset, decisions.ranking, decisions.protocol
    key = level * len(dataset.images) + dataset.detections.image[tied]
    _, first, inverse, size = np.unique(
        key, return_index=True, return_inverse=True, return_counts=True
    )
    run = np.full(len(dataset.detections), NO_KNOT)  # one for each image and level
    run[tied] = inverse
    start, cap = ranking.place[tied[first]], _cap(decisions)
    cut = np.zeros(len(run), dtype=bool)
    cut[tied] = ((start < cap) & (start + size > cap))[inverse]

    pairs = _candidates(decisions, tied[((size > 1) & (start < cap))[inverse]])
    reusable = matching.assign_roles(dataset, ranking, None, protocol).reusable
    pairs = pairs.at(~reusable[pairs.truth])
    wish = run[pairs.detection] * len(dataset.truths) + pairs.truth
    _, which, rivals = np.unique(wish, return_inverse=True, return_counts=True)
    knotted = cut.copy()
    knotted[pairs.detection[rivals[which] > 1]] = True
    return np.where(knotted, run, NO_KNOT), cut


def _cap(decisions: Decisions) -> int:
    return max(decisions.protocol.caps, default=len(decisions.dataset.detections))


def _candidates(decisions: Decisions, detections: Indices) -> Pairs:
    """The pairs that reach the metric's lowest threshold."""
    floor = matching.thresholds(decisions.protocol)[decisions.metric.thresholds[0]]
    return matching.find_pairs(decisions.dataset, detections, floor, decisions.protocol)


def tie_range(decisions: Decisions, value: Number) -> Range:
    """Bounds over every order of equal scores, and the extremes of six orders.

    Those put the hits first or last, with each knot as given, by falling or by rising overlap.
    """
    ties = find_ties(decisions)
    if len(ties.tied) == 0:
        return ranges.spanning(value, [], value, value, 0)
    reached = keeping_matches(decisions, ties)
    doubtful: list[Replay] = []
    if np.any(ties.knot != NO_KNOT):
        pairs = _candidates(decisions, np.arange(len(ties.knot)))
        closeness = np.zeros(len(ties.knot))
        np.maximum.at(closeness, pairs.detection, pairs.overlap.astype(float))
        for key in closeness, -closeness:
            order = _reordered(decisions.ranking.order, ties, key)
            ranking = Ranking(order, places(order, decisions.dataset))
            reached += keeping_matches(rematched(decisions, decisions.dataset, ranking), ties)
        doubtful = list(_replays(decisions, ties, pairs))
    low, high = (ranges.bound(decisions, doubtful, ties.level, upper) for upper in (False, True))
    return ranges.spanning(value, reached, low, high, len(ties.tied))


def keeping_matches(decisions: Decisions, ties: Ties) -> list[Number]:
    """The values with the hits last and with the hits first, where each knot keeps its order.

    Both are real orders under which no match changes, so nothing is matched again.
    """
    outcome = decisions.outcome
    merit = ((outcome == HIT).sum(axis=0) - (outcome == MISS).sum(axis=0)).astype(float)
    knotted = np.flatnonzero(ties.knot != NO_KNOT)
    knot = ties.knot[knotted]
    merit[knotted] = np.bincount(knot, merit[knotted])[knot] / np.bincount(knot)[knot]
    orders = (_reordered(decisions.ranking.order, ties, key) for key in (merit, -merit))
    return [ranges.defined(value_of(tallies_in_order(decisions, o), decisions)) for o in orders]


def _reordered(order: Indices, ties: Ties, key: Doubles) -> Indices:
    """Equal scores by a rising key, and otherwise as they were."""
    tied, changed = order[ties.tied], order.copy()
    changed[ties.tied] = tied[np.lexsort([key[tied], ties.level[ties.tied]])]
    return changed


def _replays(decisions: Decisions, ties: Ties, pairs: Pairs) -> Iterator[Replay]:
    """What can happen in each group that holds a knot."""
    cap, doubts = _cap(decisions), []
    for detections, truths in ranges.members(decisions, np.flatnonzero(ties.knot != NO_KNOT)):
        detections = detections[(np.arange(len(detections)) < cap) | ties.cut[detections]]
        knots = _knot_places(ties.knot[detections])
        count = math.prod(math.perm(len(knot), np.count_nonzero(knot < cap)) for knot in knots)
        doubts.append(Doubt(detections, truths, count))
    affordable, rest = ranges.by_cost(doubts)
    if affordable:
        orders = [_every_order(doubt.detections, ties, cap) for doubt in affordable]
        staged = ranges.stage(decisions.dataset, affordable, orders)
        outcome = rematched(decisions, staged, rank(staged, decisions.protocol)).outcome
        yield from ranges.replays(affordable, orders, outcome)
    yield from _extremes(decisions, rest, ties, pairs)


def _knot_places(knot: Indices) -> list[Indices]:
    return [np.flatnonzero(knot == one) for one in np.unique(knot[knot != NO_KNOT])]


def _every_order(detections: Indices, ties: Ties, cap: int) -> Indices:
    """One row for each order of a group's knots, as far as the cap."""
    knots = _knot_places(ties.knot[detections])
    slots = [knot[knot < cap] for knot in knots]
    fillings = [
        permutations(detections[knot].tolist(), len(slot))
        for knot, slot in zip(knots, slots, strict=True)
    ]
    choices = [list(chain(*choice)) for choice in product(*fillings)]
    orders = np.tile(detections[:cap], (len(choices), 1))
    orders[:, np.concatenate(slots)] = choices
    return orders


def _extremes(
    decisions: Decisions, doubts: Sequence[Doubt], ties: Ties, pairs: Pairs
) -> Iterator[Replay]:
    """From a group's first knot on, a detection with a candidate may end either way."""
    protocol, held_to = decisions.protocol, matching.thresholds(decisions.protocol)
    has_candidate = np.zeros(decisions.outcome.shape, dtype=bool)
    for row, at in zip(has_candidate, decisions.metric.thresholds, strict=True):
        row[pairs.detection[matching.passes(pairs.overlap, held_to[at], protocol)]] = True
    for doubt in doubts:
        rows = doubt.detections
        may_hit = has_candidate[:, rows] & np.logical_or.accumulate(ties.knot[rows] != NO_KNOT)
        yield ranges.extremes(decisions, doubt, may_hit, may_hit | ties.cut[rows])
