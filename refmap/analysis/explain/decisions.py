"""One threshold's match decisions, as the arrays that the analyses and the plots read."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from refmap.analysis.arguments import require
from refmap.conventions import Protocol, require_mean_over_classes
from refmap.exceptions import InputError
from refmap.kernel import matching
from refmap.kernel.arithmetic import Number
from refmap.kernel.dataset import Dataset, Flags, Float64s, Indices
from refmap.kernel.evaluate import Metric, Result, tabulate
from refmap.kernel.matching import Matches, Outcome, Roles
from refmap.kernel.pairs import Pairs, crowds, overlap_function
from refmap.kernel.ranking import Ranking
from refmap.kernel.selection import remaining_truths
from refmap.spelling import option

NO_DETECTION = -1


class TruthOutcome(IntEnum):
    """What became of a ground-truth object. Only found and missed objects count in recall."""

    FOUND = 0
    MISSED = 1
    CROWD = 2
    DIFFICULT = 3
    OUT_OF_RANGE = 4
    IGNORED = 5
    DELETED = 6


@dataclass(frozen=True, eq=False)
class Decisions:
    """A result's matches at one threshold and in one area range."""

    result: Result
    iou: float
    size: str
    matches: Matches

    @cached_property
    def computed_threshold(self) -> Any:
        """The threshold that overlaps were compared with, in the protocol's arithmetic."""
        return matching.thresholds(self.result.protocol)[self.iou]

    @property
    def measure(self) -> str:
        """The name of the protocol's overlap, such as IoU."""
        return overlap_name(self.result.protocol)


def overlap_name(protocol: Protocol) -> str:
    """Name a protocol's measure of overlap: IoU, OKS for keypoints, or ProbIoU."""
    if protocol.shape == "polygon" and protocol.polygon_overlap == "probiou":
        return "ProbIoU"
    return "OKS" if protocol.shape == "keypoints" else "IoU"


def decisions_at(result: Result, iou: float | None = None, size: str = "") -> Decisions:
    """Pick a result's matches at ``iou``, by default the lowest threshold, in one area range."""
    require(result, Result, "refmap.evaluate")
    require_explainable(result.protocol)
    thresholds = sorted(at for name, at in result.matches if name == size)
    check_size(result.protocol, size)
    if size and not result.dataset.in_pixels:
        raise InputError(
            "the boxes are fractions of their images, so they have no size; give the sizes of the"
            f" images with {option('image_sizes')}"
        )
    if not thresholds:
        raise InputError(f"the result lacks AP{size}; evaluate again without {option('metric')}")
    at = thresholds[0] if iou is None else iou
    if at not in thresholds:
        raise InputError(
            f"the result has no matches at IoU {at}; use {', '.join(map(str, thresholds))},"
            f" or evaluate again with {option('iou', at)}"
        )
    return Decisions(result, at, size, result.matches[size, at])


def require_explainable(protocol: Protocol) -> None:
    """Refuse a protocol whose AP does not follow from each class's matches by the stated rules."""
    require_mean_over_classes(protocol)
    if protocol.mistakes:
        raise InputError(
            f"this protocol lists the mistake {protocol.mistakes[0]}, and this analysis explains"
            " only correct rules; set the convention mistakes to none, or only evaluate"
        )


def check_size(protocol: Protocol, size: str) -> None:
    """Refuse the name of an area range that the protocol lacks. ``""`` stands for all areas."""
    names = [size_range.name for size_range in protocol.size_ranges]
    if size and size not in names:
        remedy = f"use {', '.join(names)}" if names else "it has none, so leave the size out"
        raise InputError(f"the protocol has no area range {size!r}; {remedy}")


def position(names: tuple[str, ...], name: str, kind: str) -> int:
    """Find the index of a class or an image by its name, or refuse it and suggest similar names."""
    if name not in names:
        like = get_close_matches(str(name), names, n=5, cutoff=0.5) or names[:5]
        remedy = f"use names such as {', '.join(map(repr, like))}" if like else "it has none"
        raise InputError(f"the data has no {kind} {name!r}; {remedy}")
    return names.index(name)


def roles_of(result: Result, size: str) -> Roles:
    """Work out again which objects and detections counted in an area range, and which not."""
    size_range = next((s for s in result.protocol.size_ranges if s.name == size), None)
    return matching.assign_roles(result.dataset, result.ranking, size_range, result.protocol)


def class_aps(
    matches: Matches, dataset: Dataset, ranking: Ranking, protocol: Protocol
) -> dict[str, Number | None]:
    """Compute each class's AP from one set of matches, which may have been edited."""
    return tabulate({"AP": Metric("AP", (0,))}, {("", 0): matches}, dataset, ranking, protocol)[
        "AP"
    ][0]


def finders(matches: Matches) -> Indices:
    """Give for each object the row of the true positive that found it, or ``NO_DETECTION``."""
    finder = np.full(len(matches.counted), NO_DETECTION)
    found = np.flatnonzero(matches.outcome == Outcome.TRUE_POSITIVE.value)
    finder[matches.truth[found]] = found
    return finder


def truth_outcomes(decided: Decisions) -> NDArray[np.int8]:
    """Give each object's :class:`TruthOutcome` (:clause:`explain.truth-outcomes`)."""
    dataset, protocol = decided.result.dataset, decided.result.protocol
    tests = {
        TruthOutcome.FOUND: finders(decided.matches) != NO_DETECTION,
        TruthOutcome.MISSED: decided.matches.counted,
        TruthOutcome.DELETED: ~remaining_truths(dataset, protocol),
        TruthOutcome.CROWD: crowds(dataset, protocol) & (protocol.crowd != "group"),
        TruthOutcome.DIFFICULT: dataset.truths.difficult & (protocol.difficult != "unread"),
        TruthOutcome.IGNORED: matching.ignored(dataset.truths, protocol),
    }
    return np.select(list(tests.values()), list(tests), TruthOutcome.OUT_OF_RANGE).astype(np.int8)


def greatest(pairs: Pairs, keys: Indices) -> Flags:
    """Mark the pairs whose overlap is the greatest among the pairs with the same key."""
    most = np.zeros(keys.max(initial=0) + 1, dtype=pairs.overlap.dtype)
    np.maximum.at(most, keys, pairs.overlap)
    return np.asarray(pairs.overlap == most[keys], dtype=bool)


def joined(blocks: Iterable[Pairs]) -> Pairs:
    """Join blocks of detection-object pairs into one, in order."""
    return Pairs(*map(np.concatenate, zip(*blocks, strict=True)))


def first_of_each(pairs: Pairs, keys: Indices) -> Pairs:
    """Keep the first pair that has each key, ordered by rising key."""
    return pairs.at(np.unique(keys, return_index=True)[1])


def true_positive_ious(
    result: Result, *, class_name: str | None = None, iou: float | None = None, size: str = ""
) -> Float64s:
    """Compute the overlap of each true positive with the object that it matched, in input order."""
    matches, dataset = decisions_at(result, iou, size).matches, result.dataset
    wanted = matches.outcome == Outcome.TRUE_POSITIVE.value
    if class_name is not None:
        wanted &= dataset.detections.label == position(dataset.classes, class_name, "class")
    rows = np.flatnonzero(wanted)
    crowd = crowds(dataset, result.protocol)[matches.truth[rows]]
    overlaps_of = overlap_function(dataset, result.protocol)
    return overlaps_of(rows, matches.truth[rows], crowd).astype(np.float64)
