"""The range of a metric over choices that the input leaves open, such as the order of ties.

Greedy matching is not monotone: a better match for one detection can cost a later one its object.
But groups (one image, one class) are matched apart from each other, and a metric never falls when a
TP is added or moved up, or an FP is removed. So each group whose matches depend on the choice is
matched under each alternative, and the bound takes the most TPs and the fewest FPs to every rank.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from refmap.analysis.figures import NEGLIGIBLE
from refmap.analysis.uncertainty.counts import (
    FP,
    TP,
    MetricDecisions,
    Outcomes,
    counts_at,
    metric_from_counts,
)
from refmap.conventions import Protocol
from refmap.kernel.arithmetic import Number
from refmap.kernel.counts import Counts
from refmap.kernel.dataset import Flags, Indices, group, in_groups, take
from refmap.kernel.matching import Outcome
from refmap.kernel.ranking import rank

MOST_ALTERNATIVES = 720  # for one group
MOST_PAIRS = 3_000_000  # of a detection and an object, over all alternatives of all groups


@dataclass(frozen=True, kw_only=True)
class Range:
    """How far a metric can move: ``low <= reached_low <= value <= reached_high <= high``.

    The metric can depend on the order of equal scores, or on how borderline overlaps are rounded.
    However these are decided, the metric stays between ``low`` and ``high``. The two ``reached``
    values really occur. So each true extreme lies between its bound and its reached value.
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


class OpenGroup(NamedTuple):
    """One image and class whose matches depend on a choice, such as the order of equal scores."""

    detections: Indices  # from first to last
    truths: Indices
    choices: float  # infinite where they cannot be listed


class Alternatives(NamedTuple):
    """The outcomes of one image and class's detections, under each tie order or rounding."""

    detections: Indices
    outcomes: Outcomes  # by threshold, alternative and rank


def members(
    decisions: MetricDecisions, detections: Indices, among: Flags
) -> Iterator[tuple[Indices, Indices]]:
    """Yield the detections and objects of each image and class that holds one of ``detections``.

    Both are arrays of rows. The detections are those flagged in ``among``, in ranked order.

    These are the groups to match again, where a tie or an overlap on a threshold leaves a choice.
    """
    dataset, order = decisions.dataset, decisions.ranking.order
    wanted = np.unique(group(dataset.detections, dataset)[detections])
    tables = (
        (group(dataset.detections, dataset), order[among[order]]),
        (group(dataset.truths, dataset), np.arange(len(dataset.truths))),
    )
    split = []
    for groups, rows in tables:
        rows = rows[np.isin(groups[rows], wanted)]
        rows = rows[np.argsort(groups[rows], kind="stable")]
        split.append(np.split(rows, np.searchsorted(groups[rows], wanted, side="right"))[:-1])
    return zip(*split, strict=True)


def by_cost(groups: Iterable[OpenGroup]) -> tuple[list[OpenGroup], list[OpenGroup]]:
    """Split image-and-class groups into those cheap enough to match in every way, and the rest.

    The ways are orders of equal scores, or roundings of IoUs on a threshold. The cheapest groups
    are taken first, until the budget of pairs is spent.
    """

    def cost(one: OpenGroup) -> float:
        """Count the pairs that matching a group in every way needs; infinite if too many ways."""
        pairs = len(one.detections) * (len(one.truths) + 1)
        return one.choices * pairs if one.choices <= MOST_ALTERNATIVES else np.inf

    ordered = sorted(groups, key=cost)
    affordable = np.count_nonzero(np.cumsum([*map(cost, ordered)]) <= MOST_PAIRS)
    return ordered[:affordable], ordered[affordable:]


def as_images(
    decisions: MetricDecisions, groups: Sequence[OpenGroup], orders: Sequence[Indices]
) -> MetricDecisions:
    """Copy image-and-class groups into a new dataset, as one image for each way to match them.

    One run of the matching then tries every order of ties, or every rounding. ``orders`` has an
    array for each group, with a row of ranked detections for each copy. The outcomes in the result
    are stale until the caller matches again.
    """
    dataset, copies = decisions.dataset, [len(order) for order in orders]
    images = np.arange(sum(copies))
    truth_rows = [np.tile(one.truths, n) for one, n in zip(groups, copies, strict=True)]
    truths = take(dataset.truths, np.concatenate(truth_rows))
    detections = take(dataset.detections, np.concatenate([order.ravel() for order in orders]))
    truths_each = np.repeat([len(one.truths) for one in groups], copies)
    image = np.repeat(images, np.repeat([order.shape[1] for order in orders], copies))
    excused = in_groups(detections, dataset.not_exhaustive, dataset)
    copied = replace(
        dataset,
        images=tuple(map(str, images.tolist())),
        truths=replace(truths, image=np.repeat(images, truths_each)),
        detections=replace(detections, image=image),
        not_exhaustive=np.column_stack([image, detections.label])[excused],
        image_sizes=None,
        pictures=None,
        image_files=None,
        verified=None,
    )
    # The groups hold only detections that were selected.
    protocol = replace(decisions.protocol, image_cap=None, class_cap=None, verified_only=False)
    selected, ranking = np.ones(len(image), dtype=bool), rank(copied, protocol)
    return replace(decisions, dataset=copied, protocol=protocol, ranking=ranking, selected=selected)


def by_group(
    groups: Sequence[OpenGroup], orders: Sequence[Indices], outcome: Outcomes
) -> Iterator[Alternatives]:
    """Split the outcomes of many copies of image-and-class groups into those of each group.

    The copies are those of :func:`as_images`: one for each row of the group's array in ``orders``.
    """
    parts = np.split(outcome, np.cumsum([order.size for order in orders])[:-1], axis=1)
    for one, order, part in zip(groups, orders, parts, strict=True):
        yield Alternatives(one.detections[: order.shape[1]], part.reshape(-1, *order.shape))


def extremes(
    decisions: MetricDecisions, one: OpenGroup, may_be_tp: Flags, may_be_fp: Flags
) -> Alternatives:
    """Return the best and the worst outcomes of one image and class's detections.

    This bounds a group that has too many tie orders or roundings to try. In the best case, each
    detection that may be a TP is one, as far as there are objects. In the worst, each that may be
    an FP is one.
    """
    given = decisions.outcome[:, one.detections]
    best = np.where(may_be_tp, TP, np.where(may_be_fp, Outcome.ABSORBED.value, given))
    truths = np.count_nonzero(decisions.counted[one.truths])
    most_tps = min(truths, max(decisions.protocol.caps, default=truths))
    best[(best == TP) & (np.cumsum(best == TP, axis=1) > most_tps)] = Outcome.ABSORBED
    worst = np.where(may_be_fp, FP, given)
    return Alternatives(one.detections, np.stack([best, worst], axis=1).astype(np.int8))


def rewards_earlier_hits(protocol: Protocol) -> bool:
    """Return whether AP never falls when a true positive is ranked earlier, which bounds rest on.

    It can fall if the raw curve is sampled or joined by lines, or if the area starts only at the
    first detection's recall.
    """
    if protocol.integration == "linear" and protocol.curve_start == "first-point":
        return False
    return protocol.envelope or protocol.integration == "all-point"


def bound(
    decisions: MetricDecisions, alternatives: Sequence[Alternatives], level: Indices, upper: bool
) -> Number:
    """Return an upper or a lower bound on the metric over all tie orders or roundings.

    ``alternatives`` has the possible outcomes in each image and class that the choice affects. The
    upper bound takes the most TPs and the fewest FPs up to every rank, and the lower the reverse.
    ``level`` has a number for each rank, and ranks that share it may come in any order.
    """
    if decisions.metric.kind == "AP" and not rewards_earlier_hits(decisions.protocol):
        return 1 if upper else 0
    is_tp, is_fp = decisions.outcome == TP, decisions.outcome == FP
    tp_count, fp_count = (np.max, np.min) if upper else (np.min, np.max)
    for detections, outcomes in alternatives:
        for flags, kind, extreme in (is_tp, TP, tp_count), (is_fp, FP, fp_count):
            so_far = extreme(np.cumsum(outcomes == kind, axis=2), axis=1)
            flags[:, detections] = np.diff(so_far, prepend=0)

    def counts(*flags: Flags) -> Counts:
        """Count one threshold's TPs and FPs, with tied TPs first only for the upper bound."""
        tp, fp = (np.flatnonzero(one[decisions.ranking.order]) for one in flags)
        before = np.searchsorted(level[fp], level[tp], side="left" if upper else "right")
        return counts_at(decisions, tp, fp, before)

    return metric_from_counts(map(counts, is_tp, is_fp), decisions)


def spanning(
    value: Number, reached: Sequence[Number], low: Number, high: Number, count: int
) -> Range:
    """Build a metric's range from the values that some choices reach, and the bounds on all.

    Ends that differ by only a rounding error are made equal, so that a tight bound shows as tight.
    """

    def outward(inner: Number, outer: Number) -> Number:
        """Return ``outer``, or ``inner`` if the two differ by only a rounding error."""
        return inner if isinstance(outer, float) and abs(outer - inner) < NEGLIGIBLE else outer

    reached_low = outward(value, min([value, *reached]))
    reached_high = outward(value, max([value, *reached]))
    return Range(
        low=outward(reached_low, low),
        high=outward(reached_high, high),
        reached_low=reached_low,
        reached_high=reached_high,
        count=count,
    )
