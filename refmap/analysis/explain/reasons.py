"""Why each detection and each truth came out as it did, in words."""

from collections import Counter
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from refmap.analysis.explain.decisions import (
    NO_DETECTION,
    Decisions,
    TruthOutcome,
    first_of_each,
    roles_of,
    takers,
    truth_outcomes,
)
from refmap.kernel import matching
from refmap.kernel.arithmetic import Number
from refmap.kernel.dataset import Indices, group
from refmap.kernel.matching import NO_TRUTH, Outcome, Pairs

NOT_COUNTED = {
    TruthOutcome.CROWD: ("a crowd", "matching.crowd"),
    TruthOutcome.DIFFICULT: ("difficult", "matching.difficult"),
    TruthOutcome.OUT_OF_RANGE: ("outside the size range", "matching.out-of-range"),
}


class Link(NamedTuple):
    """A detection and a truth, as rows of the dataset, with their overlap and whether it passes."""

    detection: int
    truth: int
    overlap: Number
    passes: bool


class Reason(NamedTuple):
    """The pair that decided an outcome, if any, the reason, and the rule."""

    link: Link | None
    reason: str
    clause: str


class Reasons:
    """Puts the decisions about some detections, and the truths of their groups, into words."""

    def __init__(self, decided: Decisions, detections: Indices) -> None:
        result, matches, dataset = decided.result, decided.matches, decided.result.dataset
        self._protocol, self._held_to = result.protocol, decided.held_to
        self._rule = f"matching.{result.protocol.matching}"
        self._place = result.ranking.place
        self._truth_number = (dataset.truths.record + 1).tolist()
        self._detection_number = (dataset.detections.record + 1).tolist()
        self._taker = takers(matches).tolist()
        self._times_taken = Counter(matches.truth[matches.truth != NO_TRUTH].tolist())
        self.outcome = [*map(list(Outcome).__getitem__, matches.outcome.tolist())]
        self.truth_outcome = [*map(TruthOutcome, truth_outcomes(decided).tolist())]
        truth_groups, groups = group(dataset.truths, dataset), group(dataset.detections, dataset)
        self._meets_a_truth = np.isin(groups, truth_groups).tolist()
        self._meets_a_detection = np.isin(truth_groups, groups).tolist()

        pairs = decided.overlapping(detections)
        roles = roles_of(result, decided.size)
        pairs = matching.by_preference(pairs, result.ranking, roles, result.protocol)
        candidates = pairs.at(matching.passes(pairs.overlap, self._held_to, result.protocol))
        by_overlap = pairs.at(np.argsort(-pairs.overlap, kind="stable"))
        free = candidates.at(takers(matches)[candidates.truth] == NO_DETECTION)
        self._took = self._per_detection(pairs.at(pairs.truth == matches.truth[pairs.detection]))
        self._first_choice = self._per_detection(candidates)
        self._left_free = self._per_detection(free)
        self._nearest_truth = self._per_detection(by_overlap)
        nearest = self._links(first_of_each(by_overlap, by_overlap.truth))
        self._nearest_detection = {link.truth: link for link in nearest}

    def _links(self, pairs: Pairs) -> list[Link]:
        passes = matching.passes(pairs.overlap, self._held_to, self._protocol)
        return list(map(Link, *(column.tolist() for column in (*pairs, passes))))

    def _per_detection(self, pairs: Pairs) -> dict[int, Link]:
        return {link.detection: link for link in self._links(first_of_each(pairs, pairs.detection))}

    def of_detection(self, row: int) -> Reason:
        """A detection's best truth (:clause:`explain.best-truth`), and why it has its outcome."""
        outcome = self.outcome[row]
        if row in self._took:
            return self._taking(self._took[row])
        link = self._first_choice.get(row) or self._nearest_truth.get(row)
        if outcome is Outcome.CAPPED:
            place, cap = self._place[row] + 1, max(self._protocol.caps)
            reason = f"it is number {place} of its image and class, past the cap of {cap}"
            return Reason(link, reason, "ranking.caps")
        verdict = self._taking_nothing(row, link)
        if outcome is Outcome.OUT_OF_RANGE:
            reason = f"{verdict.reason}, and it is outside the size range"
            return Reason(link, reason, "matching.out-of-range")
        return verdict

    def _taking(self, link: Link) -> Reason:
        reason, clause = f"took {self._truth(link.truth)}", self._rule
        if special := NOT_COUNTED.get(self.truth_outcome[link.truth]):
            reason, clause = f"{reason}, which is {special[0]}", special[1]
        first, nearest = self._first_choice[link.detection], self._nearest_truth[link.detection]
        if first.truth != link.truth:
            reason += f"; {self._was_taken(first.truth)}"
        elif nearest.overlap > link.overlap:
            reason += f"; {self._truth(nearest.truth)} overlaps more, but is a last resort"
        return Reason(link, reason, clause)

    def _taking_nothing(self, row: int, link: Link | None) -> Reason:
        if not self._meets_a_truth[row]:
            return Reason(None, "the image has no truth of this class", "dataset.groups")
        if link is None:
            return Reason(None, "it overlaps no truth of this class", "matching.candidates")
        if not link.passes:
            return Reason(link, self._falls_short(link), "matching.threshold")
        reason = self._was_taken(link.truth)
        if free := self._left_free.get(row):
            reason += f"; {self._truth(free.truth)} is free, but only the best is tried"
        return Reason(link, reason, self._rule)

    def of_truth(self, row: int) -> Reason:
        """The detection that found a truth or came nearest, and why it has its outcome."""
        outcome, link = self.truth_outcome[row], self._nearest_detection.get(row)
        if outcome is TruthOutcome.FOUND:
            taker = self._taker[row]
            return Reason(self._took[taker], f"taken by {self._detection(taker)}", self._rule)
        if outcome in NOT_COUNTED:
            (kind, clause), count = NOT_COUNTED[outcome], self._times_taken[row]
            absorbed = f"{count} detection{'' if count == 1 else 's'}"
            return Reason(link, f"it is {kind}, so not counted; it absorbed {absorbed}", clause)
        if not self._meets_a_detection[row]:
            return Reason(None, "the image has no detection of this class", "dataset.groups")
        if link is None:
            return Reason(None, "no detection of this class overlaps it", "matching.candidates")
        return self._passed_over(link)

    def _passed_over(self, link: Link) -> Reason:
        """Why the detection that overlaps a missed truth most did not take it."""
        who = self._detection(link.detection)
        if not link.passes:
            reason = f"{who} is nearest, but {self._falls_short(link)}"
            return Reason(link, reason, "matching.threshold")
        if self.outcome[link.detection] is Outcome.CAPPED:
            return Reason(link, f"{who} overlaps it enough, but is past the cap", "ranking.caps")
        if took := self._took.get(link.detection):
            reason = f"{who} overlaps it enough, but took {self._truth(took.truth)}"
            return Reason(link, reason, "matching.preference")
        tried = self._truth(self._first_choice[link.detection].truth)
        return Reason(link, f"{who} overlaps it enough, but tried only {tried}", self._rule)

    def _falls_short(self, link: Link) -> str:
        overlap, threshold = _told_apart(link.overlap, self._held_to)
        relation = "is not above" if self._protocol.threshold_test == "above" else "is below"
        measure = "overlap" if self.truth_outcome[link.truth] is TruthOutcome.CROWD else "IoU"
        return f"{measure} {overlap} {relation} {threshold}"

    def _was_taken(self, truth: int) -> str:
        return f"{self._truth(truth)} was taken by {self._detection(self._taker[truth])}"

    def _truth(self, row: int) -> str:
        return f"truth {self._truth_number[row]}"

    def _detection(self, row: int) -> str:
        return f"detection {self._detection_number[row]}"


def _told_apart(overlap: Number, threshold: Number) -> tuple[str, str]:
    """Both numbers, with as many digits as it takes to show that they differ."""
    a, b = float(overlap), float(threshold)
    if a == b and overlap != threshold:
        return str(Fraction(overlap)), str(Fraction(threshold))
    for digits in range(4, 16):
        if round(a, digits) != round(b, digits):
            return f"{a:.{digits}f}", str(round(b, digits))
    return str(a), str(b)
