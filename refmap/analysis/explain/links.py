"""For each box, the few overlaps that its explanation can mention."""

from typing import NamedTuple

import numpy as np

from refmap.analysis.explain.decisions import (
    Decisions,
    first_of_each,
    greatest,
    joined,
    roles_of,
)
from refmap.kernel import matching
from refmap.kernel.arithmetic import Number
from refmap.kernel.dataset import Indices
from refmap.kernel.pairs import Pairs, pairs_in_blocks

ANY_OVERLAP = 1e-30  # a floor that leaves out disjoint boxes, and is above 0 even in float32


class Link(NamedTuple):
    """A detection and an object, as rows of the dataset, with their overlap and if it passes."""

    detection: int
    truth: int
    overlap: Number
    passes: bool


class Links:
    """A lookup from a detection, or from an object, to at most one link. It is held as arrays."""

    def __init__(self, pairs: Pairs, keys: Indices, decided: Decisions) -> None:
        self._pairs = pairs
        self._passes = matching.passes(
            pairs.overlap, decided.computed_threshold, decided.result.protocol
        )
        self._row = np.full(keys.max(initial=-1) + 1, -1)
        self._row[keys] = np.arange(len(keys))

    def get(self, key: int) -> Link | None:
        """Return the link of this row of the dataset, or ``None`` if it has none."""
        if key >= len(self._row) or (row := self._row.item(key)) < 0:
            return None
        detection, truth, overlap = self._pairs
        return Link(detection.item(row), truth.item(row), overlap.item(row), self._passes.item(row))

    def __getitem__(self, key: int) -> Link:
        link = self.get(key)
        assert link is not None
        return link


class Nearest(NamedTuple):
    """The links of each detection to some objects, and of each object to one detection."""

    matched: Links  # by detection: the object that it matched
    first_choice: Links  # by detection: the object that it would match if it came first
    left_unmatched: Links  # by detection: its first choice of the objects that nothing matched
    closest_object: Links  # by detection: the object that it overlaps most
    closest_detection: Links  # by object: the detection that overlaps it most


def nearest(decided: Decisions, detections: Indices) -> Nearest:
    """Find the few pairs that the explanation of each of these detections can mention.

    They are the object that it matched, those that it would have preferred or overlaps most, and
    for each object its closest detection. See :clause:`explain.best-truth`.
    """
    result, protocol, chosen = decided.result, decided.result.protocol, decided.matches.truth
    roles = roles_of(result, decided.size)
    unmatched = ~np.isin(np.arange(len(roles.counted)), chosen)

    def preferred(pairs: Pairs) -> Pairs:
        return matching.by_preference(pairs, result.ranking, roles, protocol)

    def by_overlap(pairs: Pairs) -> Pairs:
        return pairs.at(np.argsort(-pairs.overlap, kind="stable"))

    def reduced(pairs: Pairs) -> tuple[Pairs, ...]:
        """Keep, of a block of pairs, the one pair for each field of ``Nearest`` and each key."""
        matched = pairs.at(pairs.truth == chosen[pairs.detection])
        # Only the best of each sort of object can be mentioned, and sorting the rest is slow.
        sort = 4 * pairs.detection + 2 * roles.last_resort[pairs.truth] + unmatched[pairs.truth]
        pairs = preferred(pairs.at(greatest(pairs, sort) | greatest(pairs, pairs.truth)))
        enough = pairs.at(matching.passes(pairs.overlap, decided.computed_threshold, protocol))
        closest = by_overlap(pairs)
        by_detection = matched, enough, enough.at(unmatched[enough.truth]), closest
        firsts = (first_of_each(some, some.detection) for some in by_detection)
        return *firsts, first_of_each(closest, closest.truth)

    floor = min(ANY_OVERLAP, decided.computed_threshold)
    blocks = map(reduced, pairs_in_blocks(result.dataset, detections, floor, protocol))
    *by_detection, by_truth = map(joined, zip(*blocks, strict=True))
    by_truth = by_overlap(preferred(by_truth))
    by_truth = first_of_each(by_truth, by_truth.truth)
    matched, first, left_unmatched, truth = (Links(p, p.detection, decided) for p in by_detection)
    return Nearest(matched, first, left_unmatched, truth, Links(by_truth, by_truth.truth, decided))
