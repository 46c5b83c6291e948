"""One threshold's match decisions, as the arrays that the analyses and the plots read."""

from dataclasses import dataclass
from difflib import get_close_matches
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from refmap.conventions import Protocol
from refmap.exceptions import InputError
from refmap.kernel import matching
from refmap.kernel.arithmetic import Number
from refmap.kernel.dataset import Dataset, Doubles, Indices
from refmap.kernel.evaluate import Metric, Result, class_values
from refmap.kernel.matching import NO_TRUTH, Matches, Outcome, Pairs, Roles
from refmap.kernel.ranking import Ranking, by_class

NO_DETECTION = -1
ANY_OVERLAP = 1e-30  # a floor that leaves out disjoint boxes, and is above 0 even as a single


class TruthOutcome(IntEnum):
    """What became of a truth. Only the first two are counted."""

    FOUND = 0
    MISSED = 1
    CROWD = 2
    DIFFICULT = 3
    OUT_OF_RANGE = 4


@dataclass(frozen=True, eq=False)
class Decisions:
    """A result's matches at one threshold and in one size range."""

    result: Result
    iou: float
    size: str
    matches: Matches

    @property
    def held_to(self) -> Any:
        """The number that overlaps were compared with."""
        return matching.thresholds(self.result.protocol)[self.iou]

    def overlapping(self, detections: Indices) -> Pairs:
        """These detections, each with every truth of its group that it overlaps."""
        floor = min(ANY_OVERLAP, self.held_to)
        return matching.find_pairs(self.result.dataset, detections, floor, self.result.protocol)


def decisions_at(result: Result, iou: float | None = None, size: str = "") -> Decisions:
    """The matches at ``iou``, by default the lowest threshold, in a size range or in all."""
    thresholds = sorted(at for name, at in result.matches if name == size)
    check_size(result.protocol, size)
    if size and not result.dataset.in_pixels:
        raise InputError(
            "the boxes are fractions of their images, so they have no size; give the sizes of the"
            " images (--image-sizes, or image_sizes=)"
        )
    if not thresholds:
        raise InputError(f"the result was made without AP{size}; evaluate again without `metric`")
    at = thresholds[0] if iou is None else iou
    if at not in thresholds:
        raise InputError(
            f"the result has no matches at IoU {at}; use {', '.join(map(str, thresholds))},"
            f" or evaluate again with iou={at}"
        )
    return Decisions(result, at, size, result.matches[size, at])


def check_size(protocol: Protocol, size: str) -> None:
    """Refuse a size range that the protocol lacks."""
    names = [size_range.name for size_range in protocol.size_ranges]
    if size and size not in names:
        remedy = f"use {', '.join(names)}" if names else "it has none, so leave the size out"
        raise InputError(f"the protocol has no size range {size!r}; {remedy}")


def position(names: tuple[str, ...], name: str, kind: str) -> int:
    """Where a class or an image is in the dataset."""
    if name not in names:
        like = get_close_matches(str(name), names, n=5, cutoff=0.5) or names[:5]
        remedy = f"use names such as {', '.join(map(repr, like))}" if like else "it has none"
        raise InputError(f"the data has no {kind} {name!r}; {remedy}")
    return names.index(name)


def roles_of(result: Result, size: str) -> Roles:
    """The part that each box played in a size range."""
    size_range = next((s for s in result.protocol.size_ranges if s.name == size), None)
    return matching.assign_roles(result.dataset, result.ranking, size_range, result.protocol)


def class_aps(
    matches: Matches, dataset: Dataset, ranking: Ranking, protocol: Protocol
) -> dict[str, Number | None]:
    """Each class's AP from one set of matches."""
    return class_values(Metric("AP", ()), matches, dataset, by_class(ranking, dataset), protocol)


def takers(matches: Matches) -> Indices:
    """For each truth, a detection that took it, or ``NO_DETECTION``."""
    taker = np.full(len(matches.counted), NO_DETECTION)
    matched = np.flatnonzero(matches.truth != NO_TRUTH)
    taker[matches.truth[matched]] = matched
    return taker


def truth_outcomes(decided: Decisions) -> NDArray[np.int8]:
    """Each truth's :class:`TruthOutcome` (:clause:`explain.truth-outcomes`)."""
    result, counted = decided.result, decided.matches.counted
    tests = [
        counted & (takers(decided.matches) != NO_DETECTION),
        counted,
        matching.crowds(result.dataset, result.protocol),
        roles_of(result, "").reusable,
    ]
    return np.select(tests, list(TruthOutcome)[:-1], TruthOutcome.OUT_OF_RANGE).astype(np.int8)


def first_of_each(pairs: Pairs, keys: Indices) -> Pairs:
    """The first pair with each key, by rising key."""
    return pairs.at(np.unique(keys, return_index=True)[1])


def true_positive_ious(
    result: Result, *, class_name: str | None = None, iou: float | None = None, size: str = ""
) -> Doubles:
    """The IoU of each true positive with the truth that it took, in input order."""
    decided = decisions_at(result, iou, size)
    matches, dataset = decided.matches, result.dataset
    wanted = matches.outcome == Outcome.TRUE_POSITIVE.value
    if class_name is not None:
        wanted &= dataset.detections.label == position(dataset.classes, class_name, "class")
    pairs = decided.overlapping(np.flatnonzero(wanted))
    return pairs.at(pairs.truth == matches.truth[pairs.detection]).overlap.astype(np.float64)
