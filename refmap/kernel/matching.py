"""Which detection takes which truth."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from refmap.conventions import Protocol, SizeRange
from refmap.kernel.arithmetic import Number, Numbers, constant, grid, numbers, rounded_input
from refmap.kernel.dataset import Dataset, Flags, Indices, Truths, group, in_groups
from refmap.kernel.overlap import (
    Rectangles,
    detection_size,
    intersection,
    overlap,
    rectangles,
    truth_size,
)
from refmap.kernel.ranking import Ranking, within_cap
from refmap.kernel.selection import Selection, remaining_truths, select

NO_TRUTH = -1
PAIRS_AT_ONCE = 1 << 16  # bounds memory; it has no effect on a result


class Outcome(IntEnum):
    """What became of a detection. Only the first two are counted."""

    TRUE_POSITIVE = 0
    FALSE_POSITIVE = 1
    ABSORBED = 2
    OUT_OF_RANGE = 3
    CAPPED = 4
    DELETED = 5
    UNVERIFIED = 6
    NOT_EXHAUSTIVE = 7


class Pairs(NamedTuple):
    """Detections, each with a truth that it might take and their overlap."""

    detection: Indices
    truth: Indices
    overlap: Numbers

    def at(self, rows: Indices | Flags) -> "Pairs":
        return Pairs(*(column[rows] for column in self))


class Roles(NamedTuple):
    """The part that each box plays in one size range."""

    counted: Flags  # truths in the denominator of recall
    last_resort: Flags  # truths that are tried after all others
    loses_ties: Flags  # truths that yield to any other of equal overlap
    reusable: Flags  # truths that absorb any number of detections
    unmatched: NDArray[np.int8]  # each detection's Outcome if it takes no truth
    group: Flags  # truths that stand for many objects, and are found once
    finds_group: Flags  # detections whose score is high enough to find one


class Matches(NamedTuple):
    """Every decision at one threshold, in one size range."""

    truth: Indices  # for each detection, the truth that it took, or NO_TRUTH
    outcome: NDArray[np.int8]  # for each detection, its Outcome
    counted: Flags  # for each truth, whether recall counts it


def thresholds(protocol: Protocol) -> dict[float, Any]:
    """For each threshold, the number that overlaps are held to (:clause:`matching.threshold`)."""
    decimals = numbers(protocol.thresholds, "exact").tolist()
    values = grid(decimals, protocol.threshold_grid, protocol.arithmetic)
    held_to = [constant(min(g, protocol.threshold_limit), protocol.arithmetic) for g in values]
    return dict(zip(protocol.thresholds, held_to, strict=True))


def passes(overlaps: Numbers, threshold: Any, protocol: Protocol) -> Flags:
    """Whether each overlap is enough (:clause:`matching.threshold`)."""
    test = np.greater if protocol.threshold_test == "above" else np.greater_equal
    enough: Flags = test(overlaps, threshold)
    return enough


def crowds(dataset: Dataset, protocol: Protocol) -> Flags:
    """The truths that the protocol reads as crowds (:clause:`matching.crowd`)."""
    return dataset.truths.crowd & (protocol.crowd != "unread")


def meetings(
    dataset: Dataset, detections: Indices, remaining: Flags
) -> Iterator[tuple[Indices, Indices]]:
    """Each detection with each truth of its group, in blocks (:clause:`dataset.groups`)."""
    truth_groups = group(dataset.truths, dataset)
    truths = np.argsort(truth_groups, kind="stable")
    truths = truths[remaining[truths]]
    # Sorted so, each detection's truths are a run of `count` that starts at `first`.
    wanted = group(dataset.detections, dataset)[detections]
    first = np.searchsorted(truth_groups[truths], wanted)
    count = np.searchsorted(truth_groups[truths], wanted, side="right") - first
    block_starts = np.flatnonzero(np.diff(np.cumsum(count) // PAIRS_AT_ONCE)) + 1
    for block in np.split(np.arange(len(detections)), block_starts):
        repeats = count[block]
        row = np.repeat(block, repeats)  # each detection, once for each of its truths
        nth_truth = np.arange(len(row)) - np.repeat(np.cumsum(repeats) - repeats, repeats)
        yield detections[row], truths[first[row] + nth_truth]


def find_pairs(
    dataset: Dataset,
    detections: Indices,
    floor: Number,
    protocol: Protocol,
    intersect: Callable[[Rectangles, Rectangles, Protocol], Numbers] = intersection,
) -> Pairs:
    """The pairs whose overlap reaches ``floor`` (:clause:`matching.candidates`)."""
    crowd, blocks = crowds(dataset, protocol), []
    overlaps_of = overlap_function(dataset, protocol, intersect)
    for detection, truth in meetings(dataset, detections, remaining_truths(dataset, protocol)):
        overlaps = overlaps_of(detection, truth, crowd[truth])
        blocks.append(Pairs(detection, truth, overlaps).at(overlaps >= floor))
    return Pairs(*map(np.concatenate, zip(*blocks, strict=True)))


def overlap_function(
    dataset: Dataset,
    protocol: Protocol,
    intersect: Callable[[Rectangles, Rectangles, Protocol], Numbers] = intersection,
) -> Callable[[Indices, Indices, Flags], Numbers]:
    """From rows of detections and of truths to their overlaps (:clause:`overlap.shapes`)."""
    if protocol.shape != "box":
        shapes = dataset.detections.shapes[protocol.shape]
        return lambda rows, truth, crowd: shapes.overlaps(dataset, rows, truth, crowd, protocol)
    if not dataset.in_pixels:  # the constant is in square pixels
        protocol = replace(protocol, union_epsilon=0.0)
    detection_boxes = rectangles(dataset.detections.box, dataset.detections.form, protocol)
    truth_boxes = rectangles(dataset.truths.box, dataset.truths.form, protocol)

    def of_boxes(detection: Indices, truth: Indices, crowd: Flags) -> Numbers:
        a, b = detection_boxes.at(detection), truth_boxes.at(truth)
        return overlap(intersect(a, b, protocol), a, b, crowd, protocol)

    return of_boxes


def outside(sizes: Numbers, size_range: SizeRange, protocol: Protocol) -> Flags:
    """Sizes beyond a range that includes both its ends (:clause:`matching.out-of-range`)."""
    low, high = (constant(end, protocol.arithmetic) for end in size_range[1:])
    beyond: Flags = (sizes < low) | (sizes > high)
    return beyond


def assign_roles(
    dataset: Dataset,
    ranking: Ranking,
    size_range: SizeRange | None,
    protocol: Protocol,
    selection: Selection | None = None,
) -> Roles:
    """The part of each box (:clause:`matching.kinds`); ``None`` stands for all sizes."""
    truths, selection = dataset.truths, selection or select(dataset, protocol)
    crowd = crowds(dataset, protocol)
    groups = crowd & (protocol.crowd == "group")
    difficult = truths.difficult & (protocol.difficult != "unread")
    set_aside = ignored(truths, protocol)
    if size_range is not None:
        set_aside |= outside(truth_size(truths, protocol), size_range, protocol)
    return Roles(
        counted=selection.truths & ~((crowd & ~groups) | difficult | set_aside),
        last_resort=crowd | set_aside | (difficult & (protocol.difficult == "last-resort")),
        loses_ties=difficult & (protocol.difficult == "loses-ties"),
        reusable=crowd | difficult,
        unmatched=unmatched_outcomes(dataset, ranking, size_range, protocol, selection),
        group=groups,
        finds_group=rounded_input(dataset.detections.score, protocol.arithmetic) > 0,
    )


def ignored(truths: Truths, protocol: Protocol) -> Flags:
    """The truths that are flagged so, or have nothing to find (:clause:`matching.ignored`)."""
    flagged = np.zeros(len(truths), dtype=bool)
    if truths.ignore is not None and protocol.ignore != "unread":
        flagged |= truths.ignore
    if protocol.shape != "box":
        flagged |= truths.shapes[protocol.shape].blank(truths.record)
    return flagged


def unmatched_outcomes(
    dataset: Dataset,
    ranking: Ranking,
    size_range: SizeRange | None,
    protocol: Protocol,
    selection: Selection,
) -> NDArray[np.int8]:
    """Each detection's outcome if it takes nothing (:clause:`matching.outcomes`)."""
    detections = dataset.detections
    outcome = np.full(len(detections), Outcome.FALSE_POSITIVE, dtype=np.int8)
    # Each rule overrides those above it.
    if protocol.not_exhaustive != "unread":
        outcome[in_groups(detections, dataset.not_exhaustive, dataset)] = Outcome.NOT_EXHAUSTIVE
    if size_range is not None:
        sizes = detection_size(detections, protocol)
        outcome[outside(sizes, size_range, protocol)] = Outcome.OUT_OF_RANGE
    outcome[selection.unverified] = Outcome.UNVERIFIED
    outcome[selection.deleted] = Outcome.DELETED
    outcome[selection.capped | ~within_cap(ranking, protocol)] = Outcome.CAPPED
    return outcome


def by_preference(pairs: Pairs, ranking: Ranking, roles: Roles, protocol: Protocol) -> Pairs:
    """Detections in turn, each with its first choice first (:clause:`matching.preference`)."""
    keys = [
        ranking.place[pairs.detection],  # as good as ranked order, since groups share no truth
        pairs.detection,  # keeps each one's candidates together
        roles.last_resort[pairs.truth],  # from here on, the clause's four rules
        -pairs.overlap,
        roles.loses_ties[pairs.truth],
        pairs.truth if protocol.iou_tie == "first" else -pairs.truth,
    ]
    return pairs.at(np.lexsort(keys[::-1]))


def match(preferred: Pairs, threshold: Any, roles: Roles, protocol: Protocol) -> Matches:
    """Each detection in turn takes a truth (:clause:`matching.greedy`)."""
    candidates = preferred.at(passes(preferred.overlap, threshold, protocol))
    if protocol.matching == "best":
        is_first = np.diff(candidates.detection, prepend=-1) != 0
        candidates = candidates.at(is_first | roles.group[candidates.truth])
    taken = candidates.at(greedy(candidates.detection, candidates.truth, roles.reusable))
    chosen = np.full(len(roles.unmatched), NO_TRUTH, dtype=np.int32)
    chosen[taken.detection] = taken.truth
    outcome = roles.unmatched.copy()
    outcome[taken.detection] = np.where(
        finds(taken, roles), Outcome.TRUE_POSITIVE, Outcome.ABSORBED
    )
    return Matches(chosen, outcome, roles.counted)


def greedy(detections: Indices, truths: Indices, reusable: Flags) -> Indices:
    """The rows in which a detection takes its first free truth (:clause:`matching.free`)."""
    stays_free, free = reusable.tolist(), [True] * len(reusable)
    rows, settled = [], None  # a detection's candidates are adjacent, so one name is enough
    for row, (detection, truth) in enumerate(
        zip(detections.tolist(), truths.tolist(), strict=True)
    ):
        if detection != settled and free[truth]:
            rows.append(row)
            settled, free[truth] = detection, stays_free[truth]
    return np.array(rows, dtype=np.intp)


def finds(taken: Pairs, roles: Roles) -> Flags:
    """Which choices are true positives; a group is found once (:clause:`matching.groups`)."""
    found = roles.counted[taken.truth]
    if len(on_groups := np.flatnonzero(roles.group[taken.truth])):
        first = on_groups[np.unique(taken.truth[on_groups], return_index=True)[1]]
        found[np.setdiff1d(on_groups, first)] = False
        found[first] &= roles.finds_group[taken.detection[first]]
    return found


def already_taken(pairs: Pairs, first: Matches) -> Pairs:
    """Only the pairs that the lowest threshold matched (:clause:`matching.once`)."""
    return pairs.at(first.truth[pairs.detection] == pairs.truth)
