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

ANY_OVERLAP = 1e-30  # a floor that leaves out disjoint boxes, and is above 0 even as a single


class Link(NamedTuple):
    """A detection and a truth, as rows of the dataset, with their overlap and whether it passes."""

    detection: int
    truth: int
    overlap: Number
    passes: bool


class Links:
    """At most one link for each key, held as arrays."""

    def __init__(self, pairs: Pairs, keys: Indices, decided: Decisions) -> None:
        self._pairs = pairs
        self._passes = matching.passes(pairs.overlap, decided.held_to, decided.result.protocol)
        self._row = np.full(keys.max(initial=-1) + 1, -1)
        self._row[keys] = np.arange(len(keys))

    def get(self, key: int) -> Link | None:
        if key >= len(self._row) or (row := self._row.item(key)) < 0:
            return None
        detection, truth, overlap = self._pairs
        return Link(detection.item(row), truth.item(row), overlap.item(row), self._passes.item(row))

    def __getitem__(self, key: int) -> Link:
        link = self.get(key)
        assert link is not None
        return link


class Nearest(NamedTuple):
    """By detection, but for the last, which is by truth."""

    took: Links
    first_choice: Links
    left_free: Links  # its first choice of the truths that no detection took
    truth: Links  # the one that it overlaps most
    detection: Links


def nearest(decided: Decisions, detections: Indices) -> Nearest:
    """The links of these detections (:clause:`explain.best-truth`), and of the truths they meet."""
    result, protocol, chosen = decided.result, decided.result.protocol, decided.matches.truth
    roles = roles_of(result, decided.size)
    free = ~np.isin(np.arange(len(roles.counted)), chosen)

    def preferred(pairs: Pairs) -> Pairs:
        return matching.by_preference(pairs, result.ranking, roles, protocol)

    def by_overlap(pairs: Pairs) -> Pairs:
        return pairs.at(np.argsort(-pairs.overlap, kind="stable"))

    def reduced(pairs: Pairs) -> tuple[Pairs, ...]:
        took = pairs.at(pairs.truth == chosen[pairs.detection])
        # Only the best of each sort of truth can be mentioned, and sorting the rest is dear.
        sort = 4 * pairs.detection + 2 * roles.last_resort[pairs.truth] + free[pairs.truth]
        pairs = preferred(pairs.at(greatest(pairs, sort) | greatest(pairs, pairs.truth)))
        enough = pairs.at(matching.passes(pairs.overlap, decided.held_to, protocol))
        closest = by_overlap(pairs)
        by_detection = took, enough, enough.at(free[enough.truth]), closest
        firsts = (first_of_each(some, some.detection) for some in by_detection)
        return *firsts, first_of_each(closest, closest.truth)

    floor = min(ANY_OVERLAP, decided.held_to)
    blocks = map(reduced, pairs_in_blocks(result.dataset, detections, floor, protocol))
    *by_detection, by_truth = map(joined, zip(*blocks, strict=True))
    by_truth = by_overlap(preferred(by_truth))
    by_truth = first_of_each(by_truth, by_truth.truth)
    took, first, left_free, truth = (Links(p, p.detection, decided) for p in by_detection)
    return Nearest(took, first, left_free, truth, Links(by_truth, by_truth.truth, decided))
