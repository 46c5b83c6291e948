"""Which detection matches which ground-truth object."""

from collections.abc import Iterator, Sequence
from enum import IntEnum
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from refmap.conventions import Protocol, SizeRange
from refmap.kernel.arithmetic import Numbers, constant, grid, numbers, rounded_input
from refmap.kernel.dataset import Dataset, Flags, Indices, Truths, in_groups
from refmap.kernel.overlap import detection_areas, truth_areas
from refmap.kernel.pairs import Pairs, crowds
from refmap.kernel.ranking import Ranking, within_max_detections
from refmap.kernel.selection import Selection, select
from refmap.kernel.sorting import falling_ranks, run_starts, stable_order

NO_TRUTH = -1


class Outcome(IntEnum):
    """What became of a detection. All but the first two are ways of being ignored."""

    TRUE_POSITIVE = 0
    FALSE_POSITIVE = 1
    ABSORBED = 2
    OUT_OF_RANGE = 3
    CAPPED = 4
    DELETED = 5
    UNVERIFIED = 6
    NOT_EXHAUSTIVE = 7


class Roles(NamedTuple):
    """How each ground-truth object and each detection is treated in one area range."""

    counted: Flags  # objects in the denominator of recall
    last_resort: Flags  # objects that are tried after all others
    loses_ties: Flags  # objects that yield to any other of equal overlap
    reusable: Flags  # objects that can match any number of detections
    unmatched: NDArray[np.int8]  # each detection's Outcome if it matches nothing
    group: Flags  # boxes that stand for many objects, and are found once
    finds_group: Flags  # detections whose score is high enough to find one
    size_range: SizeRange | None = None  # None stands for all areas


class Matches:
    """Every decision at one IoU threshold, in one area range.

    A result holds dozens of these, and most detections match nothing, so only the matched pairs
    are stored until ``truth`` is first read.
    """

    outcome: NDArray[np.int8]  #: For each detection, its ``Outcome``.
    counted: Flags  #: For each ground-truth object, whether recall counts it.
    _matched: tuple[Indices, Indices]  # the detections that have a match, and their objects

    def __new__(cls, truth: Indices | Pairs, outcome: NDArray[np.int8], counted: Flags) -> Self:
        """Store decisions, given each detection's object or -1, or else the matched pairs.

        This is not ``__init__`` because pickles of earlier releases call only ``__new__``.
        """
        if isinstance(truth, Pairs):
            rows, objects = truth.detection, truth.truth
        else:
            rows = np.flatnonzero(truth != NO_TRUTH)
            objects = truth[rows]
        self = super().__new__(cls)
        self.outcome, self.counted = outcome, counted
        self._matched = rows.astype(np.int32), objects.astype(np.int32)
        return self

    def __iter__(self) -> Iterator[NDArray[Any]]:
        return iter((self.truth, self.outcome, self.counted))

    def __reduce__(self) -> tuple[Any, ...]:
        return Matches, tuple(self)

    def _replace(self, **changes: Any) -> "Matches":
        """Copy these decisions with another ``truth``, ``outcome`` or ``counted``."""
        fields: dict[str, Any] = dict(zip(("truth", "outcome", "counted"), self, strict=True))
        return Matches(**fields | changes)

    @cached_property
    def truth(self) -> Indices:
        """For each detection, the ground-truth object that it matches, or -1."""
        rows, objects = self._matched
        truth = np.full(len(self.outcome), NO_TRUTH, dtype=np.int32)
        truth[rows] = objects
        return truth


def thresholds(protocol: Protocol) -> dict[float, Any]:
    """Map each nominal IoU threshold to the number that overlaps are compared with.

    The two can differ in their last bits, as ``np.linspace`` differs from 0.9. See
    :clause:`matching.threshold`.
    """
    return dict(zip(protocol.thresholds, _computed_thresholds(protocol), strict=True))


@lru_cache
def _computed_thresholds(protocol: Protocol) -> tuple[Any, ...]:
    """Compute a protocol's IoU thresholds in its own arithmetic, once for each protocol."""
    decimals = numbers(protocol.thresholds, "exact").tolist()
    values = grid(decimals, protocol.threshold_grid, protocol.arithmetic)
    return tuple(constant(min(g, protocol.threshold_limit), protocol.arithmetic) for g in values)


def passes(overlaps: Numbers, threshold: Any, protocol: Protocol) -> Flags:
    """Flag the overlaps that pass an IoU threshold, by ``>`` or ``>=`` as the protocol says.

    See :clause:`matching.threshold`.
    """
    test = np.greater if protocol.threshold_test == "above" else np.greater_equal
    enough: Flags = test(overlaps, threshold)
    return enough


def outside(sizes: Numbers, size_range: SizeRange, protocol: Protocol) -> Flags:
    """Flag the areas that lie outside a range, which includes both of its ends.

    See :clause:`matching.out-of-range`.
    """
    low, high = (constant(end, protocol.arithmetic) for end in size_range[1:])
    beyond: Flags = (sizes < low) | (sizes > high)
    return beyond


def assign_roles(
    dataset: Dataset, ranking: Ranking, size_range: SizeRange | None, protocol: Protocol
) -> Roles:
    """Decide how each box is treated in one area range; ``None`` stands for all areas.

    See :clause:`matching.kinds`.
    """
    selection = select(dataset, protocol)
    return roles_by_range(dataset, ranking, [size_range], protocol, selection)[size_range]


def roles_by_range(
    dataset: Dataset,
    ranking: Ranking,
    size_ranges: Sequence[SizeRange | None],
    protocol: Protocol,
    selection: Selection,
) -> dict[SizeRange | None, Roles]:
    """Decide how each box is treated in each of several area ranges (:clause:`matching.kinds`).

    Ground truth outside a range is ignored, and so is an unmatched detection outside it.
    """
    every = roles_at_any_size(dataset, ranking, protocol, selection)
    roles: dict[SizeRange | None, Roles] = {None: every}
    if bounded := list(filter(None, size_ranges)):
        object_areas = truth_areas(dataset.truths, protocol)
        detected_areas = detection_areas(dataset.detections, protocol)
        remains = within_max_detections(ranking, protocol) & ~selection.removed()
        for size_range in bounded:
            set_aside = outside(object_areas, size_range, protocol)
            beyond = outside(detected_areas, size_range, protocol) & remains
            roles[size_range] = every._replace(
                counted=every.counted & ~set_aside,
                last_resort=every.last_resort | set_aside,
                unmatched=np.where(beyond, np.int8(Outcome.OUT_OF_RANGE), every.unmatched),
                size_range=size_range,
            )
    return roles


def roles_at_any_size(
    dataset: Dataset, ranking: Ranking, protocol: Protocol, selection: Selection
) -> Roles:
    """Decide how each ground-truth object and each detection is treated, before any area range.

    An object's role follows from its crowd, difficult and ignore flags, and from whether the
    protocol deletes it. Each detection gets the outcome that it has if it matches nothing. See
    :clause:`matching.kinds` and :clause:`matching.difficult`.
    """
    truths = dataset.truths
    crowd = crowds(dataset, protocol)
    groups = crowd & (protocol.crowd == "group")
    difficult = truths.difficult & (protocol.difficult != "unread")
    set_aside = ignored(truths, protocol)
    return Roles(
        counted=selection.truths & ~((crowd & ~groups) | difficult | set_aside),
        last_resort=crowd | set_aside | (difficult & (protocol.difficult == "last-resort")),
        loses_ties=difficult & (protocol.difficult == "loses-ties"),
        reusable=crowd | difficult,
        unmatched=unmatched_outcomes(dataset, ranking, protocol, selection),
        group=groups,
        finds_group=rounded_input(dataset.detections.score, protocol.arithmetic) > 0,
    )


def ignored(truths: Truths, protocol: Protocol) -> Flags:
    """Flag the ground truth that is marked ``ignore``, or is a pose with nothing labelled.

    Each of the two is flagged only if the protocol ignores it. See :clause:`matching.ignored`.
    """
    flagged = np.zeros(len(truths), dtype=bool)
    if truths.ignore is not None and protocol.ignore != "unread":
        flagged |= truths.ignore
    if protocol.shape != "box" and protocol.unlabelled_poses == "ignored":
        flagged |= truths.shapes[protocol.shape].blank(truths.record)
    return flagged


def unmatched_outcomes(
    dataset: Dataset, ranking: Ranking, protocol: Protocol, selection: Selection
) -> NDArray[np.int8]:
    """Give the outcome that each detection has if it matches nothing.

    That is a false positive, unless a rule of the protocol ignores or removes the detection. See
    :clause:`matching.outcomes` and :clause:`matching.not-exhaustive`.
    """
    detections = dataset.detections
    outcome = np.full(len(detections), Outcome.FALSE_POSITIVE, dtype=np.int8)
    # Each rule overrides those above it.
    if protocol.not_exhaustive != "unread":
        outcome[in_groups(detections, dataset.not_exhaustive, dataset)] = Outcome.NOT_EXHAUSTIVE
    outcome[selection.unverified] = Outcome.UNVERIFIED
    outcome[selection.deleted] = Outcome.DELETED
    outcome[selection.capped | ~within_max_detections(ranking, protocol)] = Outcome.CAPPED
    return outcome


def by_preference(pairs: Pairs, ranking: Ranking, roles: Roles, protocol: Protocol) -> Pairs:
    """Sort pairs by their detection's rank, and each detection's pairs from best to worst.

    A detection prefers ground truth that is not ignored, and then the higher overlap. See
    :clause:`matching.preference`.
    """
    # The rank within an image and class is order enough, since such groups share no object.
    order = stable_order(ranking.place[pairs.detection], pairs.detection)
    turn = run_starts(pairs.detection[order])
    has_rivals = np.flatnonzero(np.bincount(turn)[turn] > 1)
    _, truth, overlaps = pairs.at(order[has_rivals])
    by_the_rules = stable_order(
        turn[has_rivals],
        roles.last_resort[truth],
        falling_ranks(overlaps),
        roles.loses_ties[truth],
        truth if protocol.iou_tie == "first" else len(roles.counted) - truth,
    )
    order[has_rivals] = order[has_rivals[by_the_rules]]
    return pairs.at(order)


def match(preferred: Pairs, threshold: Any, roles: Roles, protocol: Protocol) -> Matches:
    """Match detections to ground truth at one IoU threshold, best score first.

    ``preferred`` has the candidate pairs in the order that ``by_preference`` gives. See
    :clause:`matching.greedy`.
    """
    rows = np.flatnonzero(passes(preferred.overlap, threshold, protocol))
    if protocol.matching == "best":
        rows = rows[is_first(preferred.detection[rows]) | roles.group[preferred.truth[rows]]]
    taken = preferred.at(greedy(preferred, rows, roles))
    outcome = roles.unmatched.copy()
    outcome[taken.detection] = np.where(
        finds(taken, roles), Outcome.TRUE_POSITIVE, Outcome.ABSORBED
    )
    return Matches(taken, outcome, roles.counted)


def is_first(detections: Indices) -> Flags:
    """Flag the first of each detection's pairs, given that its pairs are adjacent.

    See :clause:`matching.best`.
    """
    first = np.ones(len(detections), dtype=bool)
    first[1:] = detections[1:] != detections[:-1]
    return first


def greedy(pairs: Pairs, rows: Indices, roles: Roles) -> Indices:
    """Match each detection in turn to its first free object, and return those rows of ``pairs``.

    Only ``rows`` are candidates. Each round settles, at once, every detection whose first free
    object no earlier detection could still match. Most scenes need two or three rounds. When a
    round settles little, a plain loop does the rest. See :clause:`matching.free`.
    """
    free, settled = (
        np.ones(len(roles.reusable), dtype=bool),
        np.zeros(len(roles.unmatched), dtype=bool),
    )
    matched, paying = np.zeros(len(pairs.truth), dtype=bool), True
    while paying and len(rows):
        detection, truth = pairs.detection[rows], pairs.truth[rows]
        earliest = np.full(len(free), rows[-1])
        np.minimum.at(earliest, truth, rows)
        sure = np.flatnonzero(
            is_first(detection) & ((earliest[truth] == rows) | roles.reusable[truth])
        )
        matched[rows[sure]] = True
        settled[detection[sure]], free[truth[sure]] = True, roles.reusable[truth[sure]]
        still_open = np.flatnonzero(free[truth] & ~settled[detection])
        rows, paying = rows[still_open], len(still_open) < 0.8 * len(rows)
    if len(rows):
        matched[one_by_one(pairs, rows, roles.reusable)] = True
    return np.flatnonzero(matched)


def one_by_one(pairs: Pairs, rows: Indices, reusable: Flags) -> Indices:
    """Match each detection in turn to its first free object, in a plain loop.

    It returns the matched ones among ``rows`` of ``pairs``. Every object starts free, and a
    ``reusable`` one stays free. See :clause:`matching.free`.
    """
    free, taken = np.ones(len(reusable), dtype=bool), []
    truths = pairs.truth[rows]
    for start, end in pairwise([*np.flatnonzero(is_first(pairs.detection[rows])), len(rows)]):
        choice = start + free[truths[start:end]].argmax()
        if free[truths[choice]]:
            free[truths[choice]] = reusable[truths[choice]]
            taken.append(choice)
    return rows[taken]


def finds(taken: Pairs, roles: Roles) -> Flags:
    """Flag the matched pairs that are true positives (:clause:`matching.groups`).

    A match with ignored ground truth is not one. An Open Images group-of box, which stands for many
    objects, gives a true positive only to its first match, and only if that scores above 0.
    """
    found = roles.counted[taken.truth]
    if len(on_groups := np.flatnonzero(roles.group[taken.truth])):
        first = on_groups[np.unique(taken.truth[on_groups], return_index=True)[1]]
        found[np.setdiff1d(on_groups, first)] = False
        found[first] &= roles.finds_group[taken.detection[first]]
    return found


def first_matches(pairs: Pairs, first: Matches) -> Pairs:
    """Keep only the pairs that were matched at the lowest threshold, given as ``first``.

    See :clause:`matching.once`.
    """
    return pairs.at(first.truth[pairs.detection] == pairs.truth)
