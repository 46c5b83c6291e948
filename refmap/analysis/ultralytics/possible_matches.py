"""The fewest and the most true positives down to each rank, if each overlap has only a range."""

from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from refmap.conventions import Protocol
from refmap.kernel import matching
from refmap.kernel.dataset import Flags


class Candidate(NamedTuple):
    """An object that a detection may match, and the range of their overlap."""

    group: int  # one image and class
    detection: int
    truth: int
    least: float
    most: float


def possible_hits(
    pairs: list[Candidate], count: int, threshold: float, protocol: Protocol
) -> tuple[Flags, Flags]:
    """Flag the true positives at worst and at best, when each overlap is known only within bounds.

    Down to any rank, every possible matching has at least as many true positives as the first array
    and at most as many as the second. ``pairs`` are sorted by image and class and then by rank, and
    ``count`` is the number of detections (:clause:`ultralytics.ranges`).
    """
    computed = matching.thresholds(protocol)
    to_match = float(computed[protocol.thresholds[0] if protocol.match_once else threshold])
    fewest, most = np.zeros((2, count), dtype=bool)
    for _, of_group in groupby((p for p in pairs if p.most >= to_match), attrgetter("group")):
        state = _Group(to_match, float(computed[threshold]), protocol.matching == "free")
        for detection, own in groupby(of_group, attrgetter("detection")):
            fewest[detection], most[detection] = state.admit(list(own))
    return fewest, most


class _Group:
    """What is certain, and what is possible, after the detections of one image and class so far.

    A detection matches an object at the overlap ``to_match``, and is a true positive (a hit) at
    ``to_hit``, which only ``match_once`` makes higher.
    """

    def __init__(self, to_match: float, to_hit: float, free: bool) -> None:
        self.to_match, self.to_hit, self.free = to_match, to_hit, free
        self.surely_matched: set[int] = set()
        self.maybe_matched: set[int] = set()
        self.maybe_wasted: set[int] = set()  # matched without a hit
        self.surely_hit: set[int] = set()
        self.maybe_hit: set[int] = set()
        self.fewest = self.most = 0

    def admit(self, pairs: list[Candidate]) -> tuple[bool, bool]:
        """Match the next detection of an image and class, whose IoUs are known only within bounds.

        It returns whether that raises the fewest true positives that the detections so far can
        have, and whether it raises the most.
        """
        open_to_it = [p for p in pairs if not (self.free and p.truth in self.surely_matched)]
        assured = max(
            (p.least for p in open_to_it if not (self.free and p.truth in self.maybe_matched)),
            default=0.0,
        )
        choices = [p for p in open_to_it if p.most >= assured]
        truths = {p.truth for p in choices}
        must_hit = assured > self.to_hit and (self.free or truths.isdisjoint(self.maybe_matched))
        may_hit = {p.truth for p in choices if p.most >= self.to_hit} - self.surely_matched

        if len(choices) == 1 and choices[0].least > self.to_match:
            self.surely_matched |= truths
            if choices[0].least > self.to_hit:
                self.surely_hit |= truths - self.maybe_wasted
        if self.to_hit > self.to_match:
            self.maybe_wasted |= {p.truth for p in choices if p.least <= self.to_hit}
        self.maybe_matched |= truths
        self.maybe_hit |= may_hit

        raises_fewest = must_hit or len(self.surely_hit) > self.fewest
        raises_most = bool(may_hit) and len(self.maybe_hit) > self.most
        self.fewest += raises_fewest
        self.most += raises_most
        return raises_fewest, raises_most
