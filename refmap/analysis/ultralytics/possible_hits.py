"""The fewest and the most hits down to every rank, where each overlap is only known to a range."""

from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from refmap.analysis.ultralytics.frame import BoxBounds, overlap_bounds
from refmap.conventions import Protocol
from refmap.kernel import matching
from refmap.kernel.dataset import Dataset, Flags, Indices, group
from refmap.kernel.pairs import neighbours


class Candidate(NamedTuple):
    """A truth that a detection may take, and the range of their overlap."""

    group: int
    detection: int
    truth: int
    least: float
    most: float


def candidates(
    dataset: Dataset, order: Indices, detections: BoxBounds, truths: BoxBounds, protocol: Protocol
) -> list[Candidate]:
    """The pairs that may reach the lowest threshold, by group and then in ranked order."""
    floor = protocol.thresholds[0] * (1 - 1e-6)  # its single can lie just below it
    groups = group(dataset.detections, dataset)
    found: list[Candidate] = []
    by_group = order[np.argsort(groups[order], kind="stable")]
    for d, t in neighbours(dataset, by_group, False, protocol):
        least, most = overlap_bounds(
            BoxBounds(*(e[d] for e in detections)), BoxBounds(*(e[t] for e in truths))
        )
        columns = (column[most >= floor].tolist() for column in (groups[d], d, t, least, most))
        found += map(Candidate, *columns)
    return found


def possible_hits(
    pairs: list[Candidate], count: int, threshold: float, protocol: Protocol
) -> tuple[Flags, Flags]:
    """Two sets of hits whose running sums hold every matching's (:clause:`ultralytics.ranges`)."""
    held_to = matching.thresholds(protocol)
    takes = float(held_to[protocol.thresholds[0] if protocol.match_once else threshold])
    fewest, most = np.zeros((2, count), dtype=bool)
    for _, of_group in groupby((pair for pair in pairs if pair.most >= takes), itemgetter(0)):
        state = _Group(takes, float(held_to[threshold]), protocol.matching == "free")
        for detection, own in groupby(of_group, itemgetter(1)):
            fewest[detection], most[detection] = state.admit(list(own))
    return fewest, most


class _Group:
    """What is certain, and what is possible, after the detections of one image and class so far.

    A truth is *taken* at one overlap and *hit* at another, which only ``match_once`` makes higher.
    """

    def __init__(self, takes: float, hits: float, free: bool) -> None:
        self.takes, self.hits, self.free = takes, hits, free
        self.surely_taken: set[int] = set()
        self.maybe_taken: set[int] = set()
        self.maybe_wasted: set[int] = set()  # taken without a hit
        self.surely_hit: set[int] = set()
        self.maybe_hit: set[int] = set()
        self.fewest = self.most = 0

    def admit(self, pairs: list[Candidate]) -> tuple[bool, bool]:
        """Whether the next detection raises the fewest hits so far, and whether the most."""
        open_to_it = [p for p in pairs if not (self.free and p.truth in self.surely_taken)]
        assured = max(
            (p.least for p in open_to_it if not (self.free and p.truth in self.maybe_taken)),
            default=0.0,
        )
        choices = [p for p in open_to_it if p.most >= assured]
        truths = {p.truth for p in choices}
        must_hit = assured > self.hits and (self.free or truths.isdisjoint(self.maybe_taken))
        may_hit = {p.truth for p in choices if p.most >= self.hits} - self.surely_taken

        if len(choices) == 1 and choices[0].least > self.takes:
            self.surely_taken |= truths
            if choices[0].least > self.hits:
                self.surely_hit |= truths - self.maybe_wasted
        if self.hits > self.takes:
            self.maybe_wasted |= {p.truth for p in choices if p.least <= self.hits}
        self.maybe_taken |= truths
        self.maybe_hit |= may_hit

        raises_fewest = must_hit or len(self.surely_hit) > self.fewest
        raises_most = bool(may_hit) and len(self.maybe_hit) > self.most
        self.fewest += raises_fewest
        self.most += raises_most
        return raises_fewest, raises_most
