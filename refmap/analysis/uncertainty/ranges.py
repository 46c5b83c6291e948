"""The range of a metric over choices that the input leaves open.

Greedy matching is not monotone: a better match for one detection can cost a later one its truth.
But groups (one image, one class) are matched apart from each other, and a metric never falls when
a hit is added or moved up, or a miss is removed. So each group in doubt is matched under each of
its alternatives, and the bound takes the most hits and the fewest misses down to every rank.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from refmap.analysis.uncertainty.counts import HIT, MISS, Decisions, Outcomes, Tally, value_of
from refmap.kernel.arithmetic import Number
from refmap.kernel.dataset import Dataset, Flags, Indices, group, take
from refmap.kernel.matching import Outcome

MOST_ALTERNATIVES = 720  # for one group
MOST_PAIRS = 3_000_000  # of a detection and a truth, over all alternatives of all groups
SUM_ERROR = 1e-12  # what the order of a sum may move, by the specification


@dataclass(frozen=True, kw_only=True)
class Range:
    """How far a metric can move: ``low <= reached_low <= value <= reached_high <= high``.

    No choice gives a value outside ``low`` to ``high``, and some choice gives each of the two
    ``reached`` values. So each true extreme lies between its bound and its reached value.
    """

    low: Number
    high: Number
    reached_low: Number
    reached_high: Number
    count: int  #: the detections that share a score, or the overlaps that lie on a threshold

    @property
    def tight(self) -> bool:
        """Whether both bounds are reached, which makes them the true extremes."""
        return self.low == self.reached_low and self.high == self.reached_high


class Doubt(NamedTuple):
    """A group whose matches depend on the choice."""

    detections: Indices  # from first to last
    truths: Indices
    alternatives: int


class Replay(NamedTuple):
    """The outcomes that may stand at the ranks of some detections of one group."""

    detections: Indices
    outcomes: Outcomes  # by threshold, alternative and rank


def members(decisions: Decisions, detections: Indices) -> Iterator[tuple[Indices, Indices]]:
    """The ranked detections, and the truths, of each group that holds one of these detections."""
    dataset = decisions.dataset
    wanted = np.unique(group(dataset.detections, dataset)[detections])
    tables = (
        (group(dataset.detections, dataset), decisions.ranking.order),
        (group(dataset.truths, dataset), np.arange(len(dataset.truths))),
    )
    split = []
    for groups, rows in tables:
        rows = rows[np.isin(groups[rows], wanted)]
        rows = rows[np.argsort(groups[rows], kind="stable")]
        split.append(np.split(rows, np.searchsorted(groups[rows], wanted, side="right"))[:-1])
    return zip(*split, strict=True)


def by_cost(doubts: Iterable[Doubt]) -> tuple[list[Doubt], list[Doubt]]:
    """The groups that can be matched under every alternative, cheapest first, and the rest."""

    def cost(doubt: Doubt) -> int:
        return doubt.alternatives * len(doubt.detections) * (len(doubt.truths) + 1)

    affordable, rest, spent = [], [], 0
    for doubt in sorted(doubts, key=cost):
        if doubt.alternatives <= MOST_ALTERNATIVES and spent + cost(doubt) <= MOST_PAIRS:
            affordable.append(doubt)
            spent += cost(doubt)
        else:
            rest.append(doubt)
    return affordable, rest


def stage(dataset: Dataset, doubts: Sequence[Doubt], orders: Sequence[Indices]) -> Dataset:
    """A dataset with one image for each row of each order: its group, ranked as in that row."""
    copies = [len(order) for order in orders]
    images = np.arange(sum(copies))
    truth_rows = [np.tile(doubt.truths, n) for doubt, n in zip(doubts, copies, strict=True)]
    truths = take(dataset.truths, np.concatenate(truth_rows))
    detections = take(dataset.detections, np.concatenate([order.ravel() for order in orders]))
    truths_each = np.repeat([len(doubt.truths) for doubt in doubts], copies)
    detections_each = np.repeat([order.shape[1] for order in orders], copies)
    return replace(
        dataset,
        images=tuple(map(str, images.tolist())),
        truths=replace(truths, image=np.repeat(images, truths_each)),
        detections=replace(detections, image=np.repeat(images, detections_each)),
    )


def replays(
    doubts: Sequence[Doubt], orders: Sequence[Indices], outcome: Outcomes
) -> Iterator[Replay]:
    """The outcomes on a staged dataset, group by group."""
    parts = np.split(outcome, np.cumsum([order.size for order in orders])[:-1], axis=1)
    for doubt, order, part in zip(doubts, orders, parts, strict=True):
        yield Replay(doubt.detections[: order.shape[1]], part.reshape(-1, *order.shape))


def extremes(decisions: Decisions, doubt: Doubt, may_hit: Flags, may_miss: Flags) -> Replay:
    """In place of too many alternatives: all that may hit do, and all that may miss do."""
    given = decisions.outcome[:, doubt.detections]
    best = np.where(may_hit, HIT, np.where(may_miss, Outcome.ABSORBED.value, given))
    truths = np.count_nonzero(decisions.counted[doubt.truths])
    most_hits = min(truths, max(decisions.protocol.caps, default=truths))
    best[(best == HIT) & (np.cumsum(best == HIT, axis=1) > most_hits)] = Outcome.ABSORBED
    worst = np.where(may_miss, MISS, given)
    return Replay(doubt.detections, np.stack([best, worst], axis=1).astype(np.int8))


def bound(decisions: Decisions, doubtful: Sequence[Replay], level: Indices, upper: bool) -> Number:
    """A value that no choice passes. Ranks of one ``level`` may come in any order."""
    hit, miss = decisions.outcome == HIT, decisions.outcome == MISS
    hit_count, miss_count = (np.max, np.min) if upper else (np.min, np.max)
    for detections, outcomes in doubtful:
        for flags, kind, extreme in (hit, HIT, hit_count), (miss, MISS, miss_count):
            so_far = extreme(np.cumsum(outcomes == kind, axis=2), axis=1)
            flags[:, detections] = np.diff(so_far, prepend=0)
    order, edges = decisions.ranking.order, decisions.class_edges

    def tally(hit: Flags, miss: Flags) -> Tally:
        hits, misses = np.flatnonzero(hit[order]), np.flatnonzero(miss[order])
        before = np.searchsorted(level[misses], level[hits], side="left" if upper else "right")
        return Tally(before, np.searchsorted(hits, edges), np.searchsorted(misses, edges))

    return defined(value_of(map(tally, hit, miss), decisions))


def defined(value: Number | None) -> Number:
    """A value of a metric that is known to be defined: no choice changes which truths count."""
    assert value is not None
    return value


def spanning(
    value: Number, reached: Sequence[Number], low: Number, high: Number, count: int
) -> Range:
    """The range, with ends made equal where only the order of a sum of doubles parts them."""

    def outward(inner: Number, outer: Number) -> Number:
        return inner if isinstance(outer, float) and abs(outer - inner) < SUM_ERROR else outer

    reached_low = outward(value, min([value, *reached]))
    reached_high = outward(value, max([value, *reached]))
    return Range(
        low=outward(reached_low, low),
        high=outward(reached_high, high),
        reached_low=reached_low,
        reached_high=reached_high,
        count=count,
    )
