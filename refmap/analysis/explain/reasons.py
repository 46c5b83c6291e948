"""Why each detection and each truth came out as it did, in words."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from refmap.analysis.explain.decisions import Decisions, TruthOutcome, finders, truth_outcomes
from refmap.analysis.explain.links import Link, nearest
from refmap.kernel.arithmetic import Number, constant, numbers, rounded_input
from refmap.kernel.dataset import Indices, group
from refmap.kernel.evaluate import Metric, Stages, all_matches
from refmap.kernel.matching import NO_TRUTH, Outcome
from refmap.kernel.pairs import crowds
from refmap.kernel.selection import beyond_cap

# Keyed by the values of the outcomes, which is what the arrays hold.
NOT_COUNTED: dict[int, tuple[str, str]] = {
    TruthOutcome.CROWD: ("a crowd", "matching.crowd"),
    TruthOutcome.DIFFICULT: ("difficult", "matching.difficult"),
    TruthOutcome.IGNORED: ("ignored", "matching.ignored"),
    TruthOutcome.OUT_OF_RANGE: ("outside the size range", "matching.out-of-range"),
}
EXCUSES: dict[int, tuple[str, str]] = {
    Outcome.OUT_OF_RANGE: ("it is outside the size range", "matching.out-of-range"),
    Outcome.NOT_EXHAUSTIVE: (
        "its class is not exhaustively annotated in this image",
        "matching.not-exhaustive",
    ),
}
REMOVED: dict[int, tuple[str, str]] = {
    Outcome.CAPPED: ("is past the cap", "ranking.caps"),
    Outcome.DELETED: ("was deleted", "selection.deleted"),
    Outcome.UNVERIFIED: ("its class is not verified for this image", "selection.verified"),
}


class Reason(NamedTuple):
    """The pair that decided an outcome, if any, the reason, and the rule."""

    link: Link | None
    reason: str
    clause: str


class Reasons:
    """Puts the decisions about some detections, and the truths of their groups, into words."""

    def __init__(self, shown: Decisions, detections: Indices) -> None:
        result, dataset, protocol = shown.result, shown.result.dataset, shown.result.protocol
        self._shown, self._dataset, self._protocol = shown, dataset, protocol
        self._decided = decided = _where_matched(shown)
        self._rule = f"matching.{protocol.matching}"
        self._links = nearest(decided, detections)
        self._truth_outcome = truth_outcomes(shown)
        self._finder, chosen = finders(shown.matches), shown.matches.truth
        self._times_taken = np.bincount(chosen[chosen != NO_TRUTH], minlength=len(dataset.truths))
        ranked, chosen = result.ranking.order, decided.matches.truth
        truths, first = np.unique(chosen[ranked], return_index=True)
        self._first_taker = dict(zip(truths.tolist(), ranked[first].tolist(), strict=True))
        self._is_crowd = crowds(dataset, protocol)
        truth_groups = group(dataset.truths, dataset)[self._truth_outcome != TruthOutcome.DELETED]
        groups = group(dataset.detections, dataset)
        self._meets_a_truth = np.isin(groups, truth_groups)
        self._meets_a_detection = np.isin(group(dataset.truths, dataset), groups)
        found = dataset.detections
        self._past_image_cap = beyond_cap(found.image, protocol.image_cap, dataset, protocol)
        self._past_class_cap = beyond_cap(found.label, protocol.class_cap, dataset, protocol)

    def of_detection(self, row: int) -> Reason:
        """A detection's best truth (:clause:`explain.best-truth`), and why it has its outcome."""
        outcome, took = self._shown.matches.outcome.item(row), self._links.took.get(row)
        if took and self._shown.matches.truth[row] == took.truth:
            return self._taking(took)
        link = took or self._links.first_choice.get(row) or self._links.truth.get(row)
        if outcome in REMOVED:
            return Reason(link, *self._removal(row, outcome))
        reason = self._matched_once(took) if took else self._taking_nothing(row, link)
        if outcome in EXCUSES:
            return Reason(link, f"{reason.reason}, and {EXCUSES[outcome][0]}", EXCUSES[outcome][1])
        return reason

    def _removal(self, row: int, outcome: int) -> tuple[str, str]:
        protocol = self._protocol
        if outcome == Outcome.UNVERIFIED:
            return REMOVED[outcome]
        if outcome == Outcome.DELETED:
            floor, arithmetic = protocol.score_floor, protocol.arithmetic
            score = rounded_input(
                numbers(self._dataset.detections.score[[row]], arithmetic), arithmetic
            )
            if floor is not None and score[0] <= constant(floor, arithmetic):
                return f"its score is not above {floor}, so it is deleted", "selection.deleted"
            lack = "area" if protocol.empty_boxes == "no-area" else "width or no height"
            return f"it has no {lack}, so it is deleted", "selection.deleted"
        if self._past_image_cap[row]:
            return (
                f"it is past the cap of {protocol.image_cap} for its image",
                "selection.image-cap",
            )
        if self._past_class_cap[row]:
            return (
                f"it is past the cap of {protocol.class_cap} for its class",
                "selection.class-cap",
            )
        place, cap = self._shown.result.ranking.place[row] + 1, max(protocol.caps)
        return f"it is number {place} of its image and class, past the cap of {cap}", "ranking.caps"

    def _taking(self, link: Link) -> Reason:
        reason, clause = f"took {self._truth(link.truth)}", self._rule
        if special := NOT_COUNTED.get(self._truth_outcome.item(link.truth)):
            reason, clause = f"{reason}, which is {special[0]}", special[1]
        elif self._is_crowd[link.truth]:
            reason, clause = f"{reason}, a group{self._in_group(link)}", "matching.groups"
        first, closest = self._links.first_choice[link.detection], self._links.truth[link.detection]
        if first.truth != link.truth:
            reason += f"; {self._was_taken(first.truth)}"
        elif closest.overlap > link.overlap:
            reason += f"; {self._truth(closest.truth)} overlaps more, but is a last resort"
        return Reason(link, reason, clause)

    def _in_group(self, link: Link) -> str:
        if (finder := self._finder.item(link.truth)) == link.detection:
            return ", as the first to do so"
        if finder < 0:
            return ", which only a score above 0 can find"
        return f" that {self._detection(finder)} found"

    def _taking_nothing(self, row: int, link: Link | None) -> Reason:
        if not self._meets_a_truth[row]:
            return Reason(None, "the image has no truth of this class", "dataset.groups")
        if link is None:
            return Reason(None, "it overlaps no truth of this class", "matching.candidates")
        if not link.passes:
            return Reason(link, self._falls_short(link), "matching.threshold")
        reason = self._was_taken(link.truth)
        if free := self._links.left_free.get(row):
            reason += f"; {self._truth(free.truth)} is free, but only the best is tried"
        return Reason(link, reason, self._rule)

    def _matched_once(self, link: Link) -> Reason:
        pair = f"{self._detection(link.detection)} took {self._truth(link.truth)}"
        reason = f"{pair} at the lowest threshold, but {self._falls_short(link)}"
        return Reason(link, reason, "matching.once")

    def of_truth(self, row: int) -> Reason:
        """The detection that found a truth or came nearest, and why it has its outcome."""
        outcome, link = self._truth_outcome.item(row), self._links.detection.get(row)
        if outcome == TruthOutcome.FOUND:
            finder = self._finder.item(row)
            clause = "matching.groups" if self._is_crowd[row] else self._rule
            return Reason(self._links.took[finder], f"taken by {self._detection(finder)}", clause)
        if outcome == TruthOutcome.DELETED:
            return Reason(None, "it has no area, so it is deleted", "selection.deleted")
        if outcome in NOT_COUNTED:
            (kind, clause), count = NOT_COUNTED[outcome], self._times_taken[row]
            absorbed = f"{count} detection{'' if count == 1 else 's'}"
            return Reason(link, f"it is {kind}, so not counted; it absorbed {absorbed}", clause)
        if not self._meets_a_detection[row]:
            return Reason(None, "the image has no detection of this class", "dataset.groups")
        if link is None:
            return Reason(None, "no detection of this class overlaps it", "matching.candidates")
        if self._times_taken[row]:
            return Reason(
                link, "it is a group, which only a score above 0 can find", "matching.groups"
            )
        if row in self._first_taker:
            return self._matched_once(self._links.took[self._first_taker[row]])
        return self._passed_over(link)

    def _passed_over(self, link: Link) -> Reason:
        """Why the detection that overlaps a missed truth most did not take it."""
        who, outcome = (
            self._detection(link.detection),
            self._shown.matches.outcome.item(link.detection),
        )
        if not link.passes:
            reason = f"{who} is nearest, but {self._falls_short(link)}"
            return Reason(link, reason, "matching.threshold")
        if outcome in REMOVED:
            clause = self._removal(link.detection, outcome)[1]
            return Reason(link, f"{who} overlaps it enough, but {REMOVED[outcome][0]}", clause)
        enough = "enough" if self._decided is self._shown else "most"
        if took := self._links.took.get(link.detection):
            reason = f"{who} overlaps it {enough}, but took {self._truth(took.truth)}"
            return Reason(link, reason, "matching.preference")
        tried = self._truth(self._links.first_choice[link.detection].truth)
        return Reason(link, f"{who} overlaps it {enough}, but tried only {tried}", self._rule)

    def _falls_short(self, link: Link) -> str:
        overlap, threshold = _told_apart(link.overlap, self._shown.held_to)
        relation = "is not above" if self._protocol.threshold_test == "above" else "is below"
        over_own_area = self._is_crowd[link.truth] and self._shown.measure == "IoU"
        measure = "overlap" if over_own_area else self._shown.measure
        return f"{measure} {overlap} {relation} {threshold}"

    def _was_taken(self, truth: int) -> str:
        taken = f"{self._truth(truth)} was taken by {self._detection(self._first_taker[truth])}"
        return taken if self._decided is self._shown else f"{taken} at the lowest threshold"

    def _truth(self, row: int) -> str:
        return f"truth {self._dataset.truths.record.item(row) + 1}"

    def _detection(self, row: int) -> str:
        return f"detection {self._dataset.detections.record.item(row) + 1}"


def _where_matched(shown: Decisions) -> Decisions:
    """Where the detections chose: at this threshold, or the lowest (:clause:`matching.once`)."""
    result, protocol = shown.result, shown.result.protocol
    if not protocol.match_once or shown.iou == (lowest := protocol.thresholds[0]):
        return shown
    size_range = next((s for s in protocol.size_ranges if s.name == shown.size), None)
    metric = Metric("AP", (lowest,), size_range)
    (matches,) = all_matches(result.dataset, result.ranking, [metric], protocol, Stages()).values()
    return Decisions(result, lowest, shown.size, matches)


def _told_apart(overlap: Number, threshold: Number) -> tuple[str, str]:
    """Both numbers, with as many digits as it takes to show that they differ."""
    a, b = float(overlap), float(threshold)
    if a == b and overlap != threshold:
        return str(Fraction(overlap)), str(Fraction(threshold))
    for digits in range(4, 16):
        if round(a, digits) != round(b, digits):
            return f"{a:.{digits}f}", str(round(b, digits))
    return str(a), str(b)
