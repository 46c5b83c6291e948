"""Which detection takes which truth."""

from collections.abc import Callable, Iterator
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from refmap.conventions import Protocol, SizeRange
from refmap.kernel.arithmetic import Number, Numbers, constant, grid, numbers
from refmap.kernel.dataset import Dataset, Flags, Indices, group
from refmap.kernel.overlap import Rectangles, intersection, overlap, rectangles, size, truth_size
from refmap.kernel.ranking import Ranking, within_cap

NO_TRUTH = -1
PAIRS_AT_ONCE = 1 << 16  # bounds memory; it has no effect on a result


class Outcome(IntEnum):
    """What became of a detection. Only the first two are counted."""

    TRUE_POSITIVE = 0
    FALSE_POSITIVE = 1
    ABSORBED = 2
    OUT_OF_RANGE = 3
    CAPPED = 4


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


def meetings(dataset: Dataset, detections: Indices) -> Iterator[tuple[Indices, Indices]]:
    """Each detection with each truth of its group, in blocks (:clause:`dataset.groups`)."""
    truth_groups = group(dataset.truths, dataset)
    truths = np.argsort(truth_groups, kind="stable")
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
    detection_boxes = rectangles(dataset.detections.box, dataset.detections.form, protocol)
    truth_boxes = rectangles(dataset.truths.box, dataset.truths.form, protocol)
    crowd = crowds(dataset, protocol)
    blocks = []
    for detection, truth in meetings(dataset, detections):
        a, b = detection_boxes.at(detection), truth_boxes.at(truth)
        overlaps = overlap(intersect(a, b, protocol), a, b, crowd[truth], protocol)
        blocks.append(Pairs(detection, truth, overlaps).at(overlaps >= floor))
    return Pairs(*map(np.concatenate, zip(*blocks, strict=True)))


def outside(sizes: Numbers, size_range: SizeRange, protocol: Protocol) -> Flags:
    """Sizes beyond a range that includes both its ends (:clause:`matching.out-of-range`)."""
    low, high = (constant(end, protocol.arithmetic) for end in size_range[1:])
    beyond: Flags = (sizes < low) | (sizes > high)
    return beyond


def assign_roles(
    dataset: Dataset, ranking: Ranking, size_range: SizeRange | None, protocol: Protocol
) -> Roles:
    """Apply :clause:`matching.difficult`, :clause:`matching.crowd` and the size range.

    That is :clause:`matching.out-of-range`; ``None`` stands for all sizes.
    """
    truths, detections = dataset.truths, dataset.detections
    crowd = crowds(dataset, protocol)
    difficult = truths.difficult & (protocol.difficult != "unread")
    out_of_range = np.zeros_like(crowd)
    unmatched = np.full(len(detections), Outcome.FALSE_POSITIVE, dtype=np.int8)
    if size_range is not None:
        out_of_range = outside(truth_size(truths, protocol), size_range, protocol)
        sizes = size(rectangles(detections.box, detections.form, protocol))
        unmatched[outside(sizes, size_range, protocol)] = Outcome.OUT_OF_RANGE
    unmatched[~within_cap(ranking, protocol)] = Outcome.CAPPED
    return Roles(
        counted=~(crowd | difficult | out_of_range),
        last_resort=crowd | out_of_range | (difficult & (protocol.difficult == "last-resort")),
        loses_ties=difficult & (protocol.difficult == "loses-ties"),
        reusable=crowd | difficult,
        unmatched=unmatched,
    )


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
    """Each detection in turn takes a truth (:clause:`matching.best`, :clause:`matching.free`)."""
    candidates = preferred.at(passes(preferred.overlap, threshold, protocol))
    detections, truths = candidates.detection.tolist(), candidates.truth.tolist()
    reusable, available = roles.reusable.tolist(), [True] * len(roles.reusable)
    chosen = np.full(len(roles.unmatched), NO_TRUTH, dtype=np.int32)
    settled = None  # a detection's candidates are adjacent, so one name is enough
    for detection, truth in zip(detections, truths, strict=True):
        if detection == settled:
            continue
        if available[truth]:
            chosen[detection], available[truth] = truth, reusable[truth]
            settled = detection
        elif protocol.matching == "best":
            settled = detection
    return Matches(chosen, outcomes(chosen, roles), roles.counted)


def outcomes(chosen: Indices, roles: Roles) -> NDArray[np.int8]:
    """What each detection's choice makes of it (:clause:`matching.outcomes`)."""
    outcome = roles.unmatched.copy()
    matched = np.flatnonzero(chosen != NO_TRUTH)
    counted = roles.counted[chosen[matched]]
    outcome[matched] = np.where(counted, Outcome.TRUE_POSITIVE, Outcome.ABSORBED)
    return outcome
