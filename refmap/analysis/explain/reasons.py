"""Why each detection and each ground-truth object came out as it did, in words."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from refmap.analysis.explain.decisions import Decisions, TruthOutcome, finders, truth_outcomes
from refmap.analysis.explain.links import Link, nearest
from refmap.formats.readers.unjoined import counted
from refmap.kernel.arithmetic import Number, constant, numbers, rounded_input
from refmap.kernel.dataset import Indices, group
from refmap.kernel.evaluate import Metric, Stages, all_matches
from refmap.kernel.matching import NO_TRUTH, Outcome
from refmap.kernel.pairs import crowds
from refmap.kernel.selection import beyond_limit

# Keyed by the values of the outcomes, which is what the arrays hold.
NOT_COUNTED: dict[int, tuple[str, str]] = {
    TruthOutcome.CROWD: ("a crowd region", "matching.crowd"),
    TruthOutcome.DIFFICULT: ("difficult", "matching.difficult"),
    TruthOutcome.IGNORED: ("marked ignore", "matching.ignored"),
    TruthOutcome.OUT_OF_RANGE: ("outside the area range", "matching.out-of-range"),
}
EXCUSES: dict[int, tuple[str, str]] = {
    Outcome.OUT_OF_RANGE: ("it is outside the area range", "matching.out-of-range"),
    Outcome.NOT_EXHAUSTIVE: (
        "its class is not exhaustively annotated in this image",
        "matching.not-exhaustive",
    ),
}
REMOVED: dict[int, tuple[str, str]] = {
    Outcome.CAPPED: ("is beyond max detections", "ranking.caps"),
    Outcome.DELETED: ("was deleted", "selection.deleted"),
    Outcome.UNVERIFIED: ("its class is not verified for this image", "selection.verified"),
}


class Reason(NamedTuple):
    """The pair that decided an outcome, if there is one, the reason in words, and its clause."""

    link: Link | None
    reason: str
    clause: str


class Reasons:
    """Explains some detections in words, and the objects of the same images and classes."""

    def __init__(self, shown: Decisions, detections: Indices) -> None:
        result, dataset, protocol = shown.result, shown.result.dataset, shown.result.protocol
        self._shown, self._dataset, self._protocol = shown, dataset, protocol
        self._decided = decided = _where_matched(shown)
        self._rule = f"matching.{protocol.matching}"
        self._links = nearest(decided, detections)
        self._truth_outcome = truth_outcomes(shown)
        self._finder, chosen = finders(shown.matches), shown.matches.truth
        self._times_matched = np.bincount(chosen[chosen != NO_TRUTH], minlength=len(dataset.truths))
        ranked, chosen = result.ranking.order, decided.matches.truth
        truths, first = np.unique(chosen[ranked], return_index=True)
        self._first_match = dict(zip(truths.tolist(), ranked[first].tolist(), strict=True))
        self._is_crowd = crowds(dataset, protocol)
        truth_groups = group(dataset.truths, dataset)[self._truth_outcome != TruthOutcome.DELETED]
        groups = group(dataset.detections, dataset)
        self._meets_a_truth = np.isin(groups, truth_groups)
        self._meets_a_detection = np.isin(group(dataset.truths, dataset), groups)
        found = dataset.detections
        self._beyond_image_max = beyond_limit(found.image, protocol.image_cap, dataset, protocol)
        self._beyond_class_max = beyond_limit(found.label, protocol.class_cap, dataset, protocol)

    def of_detection(self, row: int) -> Reason:
        """Say why a detection has its outcome, with its object (:clause:`explain.best-truth`)."""
        outcome, match = self._shown.matches.outcome.item(row), self._links.matched.get(row)
        if match and self._shown.matches.truth[row] == match.truth:
            return self._matched(match)
        link = match or self._links.first_choice.get(row) or self._links.closest_object.get(row)
        if outcome in REMOVED:
            return Reason(link, *self._removal(row, outcome))
        reason = self._matched_once(match) if match else self._unmatched(row, link)
        if outcome in EXCUSES:
            return Reason(link, f"{reason.reason}, and {EXCUSES[outcome][0]}", EXCUSES[outcome][1])
        return reason

    def _removal(self, row: int, outcome: int) -> tuple[str, str]:
        """Give the reason and the clause by which a detection was left out before matching."""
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
        if self._beyond_image_max[row]:
            return (
                f"it is beyond its image's max detections, {protocol.image_cap}",
                "selection.image-cap",
            )
        if self._beyond_class_max[row]:
            return (
                f"it is beyond its class's max detections, {protocol.class_cap}",
                "selection.class-cap",
            )
        rank, most = self._shown.result.ranking.place[row] + 1, max(protocol.caps)
        return (
            f"it ranks {rank} in its image and class, and max detections is {most}",
            "ranking.caps",
        )

    def _matched(self, link: Link) -> Reason:
        """Say which object a detection matched, and why not one that it overlaps more."""
        reason, clause = f"matched {self._object(link.truth)}", self._rule
        if special := NOT_COUNTED.get(self._truth_outcome.item(link.truth)):
            reason, clause = f"{reason}, which is {special[0]}", special[1]
        elif self._is_crowd[link.truth]:
            reason, clause = f"{reason}, a group{self._in_group(link)}", "matching.groups"
        first, closest = (
            self._links.first_choice[link.detection],
            self._links.closest_object[link.detection],
        )
        if first.truth != link.truth:
            reason += f"; {self._already_matched(first.truth)}"
        elif closest.overlap > link.overlap:
            reason += f"; {self._object(closest.truth)} overlaps more, but is tried last"
        return Reason(link, reason, clause)

    def _in_group(self, link: Link) -> str:
        """Finish the sentence about a match with a group: which detection counts as finding it."""
        if (finder := self._finder.item(link.truth)) == link.detection:
            return ", as the first to do so"
        if finder < 0:
            return ", which only a score above 0 can find"
        return f" that {self._detection(finder)} found"

    def _unmatched(self, row: int, link: Link | None) -> Reason:
        """Say why a detection matched no object. ``link`` is to the one that it came nearest."""
        if not self._meets_a_truth[row]:
            return Reason(None, "the image has no object of this class", "dataset.groups")
        if link is None:
            return Reason(None, "it overlaps no object of this class", "matching.candidates")
        if not link.passes:
            return Reason(link, self._falls_short(link), "matching.threshold")
        reason = self._already_matched(link.truth)
        if other := self._links.left_unmatched.get(row):
            reason += f"; {self._object(other.truth)} is unmatched, but only the best is tried"
        return Reason(link, reason, self._rule)

    def _matched_once(self, link: Link) -> Reason:
        """Say that a match from the lowest threshold is too loose for the one that is shown.

        Under ``match_once``, a protocol matches at its lowest threshold only, and tests that match
        at the others.
        """
        pair = f"{self._detection(link.detection)} matched {self._object(link.truth)}"
        reason = f"{pair} at the lowest threshold, but {self._falls_short(link)}"
        return Reason(link, reason, "matching.once")

    def of_truth(self, row: int) -> Reason:
        """Say why an object has its outcome, with the detection that found it or came nearest."""
        outcome, link = self._truth_outcome.item(row), self._links.closest_detection.get(row)
        if outcome == TruthOutcome.FOUND:
            finder = self._finder.item(row)
            clause = "matching.groups" if self._is_crowd[row] else self._rule
            return Reason(
                self._links.matched[finder], f"matched by {self._detection(finder)}", clause
            )
        if outcome == TruthOutcome.DELETED:
            return Reason(None, "it has no area, so it is deleted", "selection.deleted")
        if outcome in NOT_COUNTED:
            (kind, clause), count = NOT_COUNTED[outcome], self._times_matched[row]
            matches = counted(count, "detection")
            return Reason(link, f"it is {kind}, so it is ignored; {matches} matched it", clause)
        if not self._meets_a_detection[row]:
            return Reason(None, "the image has no detection of this class", "dataset.groups")
        if link is None:
            return Reason(None, "no detection of this class overlaps it", "matching.candidates")
        if self._times_matched[row]:
            return Reason(
                link, "it is a group, which only a score above 0 can find", "matching.groups"
            )
        if row in self._first_match:
            return self._matched_once(self._links.matched[self._first_match[row]])
        return self._passed_over(link)

    def _passed_over(self, link: Link) -> Reason:
        """Say why the detection that overlaps a missed object most did not match it."""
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
        if match := self._links.matched.get(link.detection):
            reason = f"{who} overlaps it {enough}, but matched {self._object(match.truth)}"
            return Reason(link, reason, "matching.preference")
        tried = self._object(self._links.first_choice[link.detection].truth)
        return Reason(link, f"{who} overlaps it {enough}, but tried only {tried}", self._rule)

    def _falls_short(self, link: Link) -> str:
        """Say that a pair's overlap does not pass the threshold, with both numbers."""
        overlap, threshold = _told_apart(link.overlap, self._shown.computed_threshold)
        relation = "is not above" if self._protocol.threshold_test == "above" else "is below"
        over_own_area = self._is_crowd[link.truth] and self._shown.measure == "IoU"
        measure = "overlap" if over_own_area else self._shown.measure
        return f"{measure} {overlap} {relation} {threshold}"

    def _already_matched(self, truth: int) -> str:
        """Say which detection matched an object first."""
        first = self._detection(self._first_match[truth])
        matched_by = f"{self._object(truth)} was already matched by {first}"
        return (
            matched_by if self._decided is self._shown else f"{matched_by} at the lowest threshold"
        )

    def _object(self, row: int) -> str:
        """Name a ground-truth object by its position in the input, from 1."""
        return f"object {self._dataset.truths.record.item(row) + 1}"

    def _detection(self, row: int) -> str:
        """Name a detection by its position in the input, from 1."""
        return f"detection {self._dataset.detections.record.item(row) + 1}"


def _where_matched(shown: Decisions) -> Decisions:
    """Return the decisions at the threshold where the matching was done.

    That is the one shown, or the lowest if the protocol matches once (:clause:`matching.once`).
    """
    result, protocol = shown.result, shown.result.protocol
    if not protocol.match_once or shown.iou == (lowest := protocol.thresholds[0]):
        return shown
    size_range = next((s for s in protocol.size_ranges if s.name == shown.size), None)
    metric = Metric("AP", (lowest,), size_range)
    (matches,) = all_matches(result.dataset, result.ranking, [metric], protocol, Stages()).values()
    return Decisions(result, lowest, shown.size, matches)


def _told_apart(overlap: Number, threshold: Number) -> tuple[str, str]:
    """Write an overlap and a threshold with as many digits as it takes to show that they differ."""
    a, b = float(overlap), float(threshold)
    if a == b and overlap != threshold:
        return str(Fraction(overlap)), str(Fraction(threshold))
    for digits in range(4, 16):
        if round(a, digits) != round(b, digits):
            return f"{a:.{digits}f}", str(round(b, digits))
    return str(a), str(b)
