"""Findings for the differences that no known cause fits, told apart by what they need.

Every scene that differs is counted under a finding. It falls to one if the edits that remove that
finding's difference remove its own, or if it has all that the finding needs. If not, it is shrunk.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from refmap.oracle.comparison import VALUE_KINDS, MetricComparison, mean_of
from refmap.oracle.diagnosis import as_if
from refmap.oracle.diagnosis.diagnosis import Diagnosis, Difference
from refmap.oracle.experiments import rounding
from refmap.oracle.experiments.trigger import Trigger, find_trigger
from refmap.oracle.findings import NEAR_THRESHOLD, Finding
from refmap.oracle.scenes.overlaps import is_movable
from refmap.oracle.scenes.scene import CHEAP, Scene
from refmap.oracle.scenes.shapes import is_valid
from refmap.oracle.scenes.shrink import is_a_step, shrink

SHRINKS = 10  # after so many, the scenes that are left share one more finding
NO_CAUSE = "No known convention or mistake fits. The trigger says what the difference needs."
NEAR = (
    "An IoU is on a threshold or very near one, and the match goes the other way. Look for a strict"
    " test, a small constant, or a type narrower than float64."
)
UNDEFINED = "A metric is undefined (None, NaN or -1) exactly if it has no ground truth to find."
CLAUSES = {
    "sizes": "matching.out-of-range",
    "recall": "average.recall",
    "undefined": "evaluate.undefined",
}


@dataclass(eq=False)
class _Fault:
    """An unexplained difference: its shrunk scene, its conditions, and the scenes that share it."""

    shown: Difference
    value_kinds: set[str]  # in which it may show
    needs: Trigger = field(default_factory=lambda: Trigger((), (), ()))
    at_threshold: bool = False
    is_rounding: bool = False
    accounts: list[as_if.Account] = field(default_factory=list)
    scenes: dict[Scene, None] = field(default_factory=dict)

    @property
    def conditions(self) -> set[object]:
        """The properties and the counts that a scene needs to show this fault."""
        return {
            *(edit.topic or edit.when for edit in self.needs.fixes),
            *(least.table for least in self.needs.counts),
        }

    def includes(self, other: "_Fault") -> bool:
        """Return whether another unexplained difference is just this one with more conditions.

        If so, the two are reported as one finding.
        """
        if self.at_threshold or other.at_threshold:
            return self.at_threshold == other.at_threshold and self.is_rounding <= other.is_rounding
        return other.shown.value_kind in self.value_kinds and self.conditions <= other.conditions


def unexplained_findings(diagnosis: Diagnosis) -> list[Finding]:
    """Make a finding for each distinct difference that no known convention or mistake explains."""
    return [finding for finding, _ in unexplained_with_scenes(diagnosis)]


def unexplained_with_scenes(diagnosis: Diagnosis) -> list[tuple[Finding, list[Scene]]]:
    """Sort the scenes with unexplained wrong values into findings, and pair each with its scenes.

    Scenes are taken from small to large. One that no earlier finding covers is shrunk, and
    experiments show what it needs. Findings that one rule explains are merged at the end.
    """
    faults: list[_Fault] = []
    shrinks, unexamined = 0, []
    differing = dict.fromkeys(filter(diagnosis.unexplained, diagnosis.scenes))
    # A shape that came as it is cannot be edited, so its trigger would say little.
    for scene in sorted(differing, key=lambda scene: (not is_movable(scene), scene.size())):
        rest = _without_known_faults(diagnosis, faults, scene)
        if rest and shrinks >= SHRINKS:
            unexamined.append((scene, rest))
        elif rest:
            shrinks += 1
            new = _merge_fault(faults, _examine_difference(diagnosis, rest[0]), [scene])
            # Shrinking may have slid from a real difference to a flip, which must not hide it.
            if new.at_threshold and (rest := _without_known_faults(diagnosis, faults, scene)):
                _merge_fault(faults, _examine_difference(diagnosis, rest[0]), [scene])
    if unexamined:
        _merge_fault(
            faults, _examine_difference(diagnosis, unexamined[0][1][0]), [s for s, _ in unexamined]
        )
    right = [scene for scene in diagnosis.scenes if scene not in differing]
    merged: dict[object, _Fault] = {}
    for fault in faults:  # one rule, such as a narrow type, may show under several conditions
        fault.accounts = _explaining_changes(diagnosis, fault, right)
        rules = [account for account in fault.accounts if account.stage and not fault.at_threshold]
        merged.setdefault(rules[0] if rules else fault, fault).scenes |= fault.scenes
    return [(_finding_of_fault(diagnosis, fault), list(fault.scenes)) for fault in merged.values()]


def _explaining_changes(
    diagnosis: Diagnosis, fault: _Fault, right: Sequence[Scene]
) -> list[as_if.Account]:
    """Find the changes to a fault's scene under which refmap gives the evaluator's answer.

    ``right`` has scenes that the evaluator gets right, against which a general rule is tested.
    """
    comparison, scene = diagnosis.comparison, fault.shown.scene
    if not isinstance(comparison, MetricComparison) or not diagnosis.comparison.answers(scene):
        return []
    others = [each for each in [*list(fault.scenes)[:6], *right] if each.size() <= CHEAP]
    return as_if.accounts(diagnosis, comparison, scene, others)


def _merge_fault(faults: list[_Fault], new: _Fault, scenes: list[Scene]) -> _Fault:
    """Add a new fault and its scenes to the list, and return the fault that they are counted under.

    That is an earlier fault if one covers the new one. Otherwise the new one is appended, and
    absorbs the earlier ones that it covers.
    """
    wider = next((fault for fault in faults if fault.includes(new)), new)
    if wider is new:
        for narrower in list(filter(new.includes, faults)):
            new.scenes |= narrower.scenes
            faults.remove(narrower)
        faults.append(new)
    wider.scenes |= dict.fromkeys(scenes)
    return wider


def _without_known_faults(
    diagnosis: Diagnosis, faults: list[_Fault], scene: Scene
) -> list[Difference]:
    """Count a scene under each known fault that it shows, and return the wrong values that remain.

    It shows a fault if the edits that remove that fault put some of its values right, or if it has
    as many images, classes or boxes as the fault needs.
    """
    now, remaining = scene, diagnosis.unexplained(scene)
    for fault in faults:
        fixed = now
        if fault.at_threshold:
            fixed = rounding.off_the_thresholds(
                diagnosis.variant, now, only_rounding=fault.is_rounding
            )
        for edit in fault.needs.fixes:
            fixed = edit.apply(fixed) if is_movable(fixed) or not edit.moves_boxes else fixed
        if remaining and is_a_step(now, fixed) and diagnosis.comparison.answers(fixed):
            before, now, remaining = len(remaining), fixed, diagnosis.unexplained(fixed)
            if len(remaining) < before:
                fault.scenes[scene] = None
    for fault in faults:
        if fault.at_threshold or (fault.needs.fixes and not fault.needs.counts):
            continue
        if all(least.is_met(now) for least in fault.needs.counts):
            before = len(remaining)
            remaining = [d for d in remaining if d.value_kind not in fault.value_kinds]
            if len(remaining) < before:
                fault.scenes[scene] = None
    return remaining


def _examine_difference(diagnosis: Diagnosis, lead: Difference) -> _Fault:
    """Shrink the scene of one unexplained wrong value, and find by experiment what it needs.

    An IoU at a threshold is recognised first, since rounding may then be the whole cause.
    """
    comparison, variant = diagnosis.comparison, diagnosis.variant
    differs = partial(diagnosis.differs, lead.value_kind)
    is_of_metrics = isinstance(comparison, MetricComparison)
    may_flip = not is_of_metrics or bool(rounding.near_a_threshold(variant, lead.scene))

    def shows(scene: Scene) -> bool:
        """Return whether a scene still differs, without a newly made IoU at a threshold."""
        if not is_valid(scene, variant.protocol):
            return False
        return (may_flip or not rounding.near_a_threshold(variant, scene)) and bool(differs(scene))

    scene = shrink(lead.scene, shows)
    shown = diagnosis.unexplained(scene, lead.value_kind)[0]
    value_kinds = {difference.value_kind for difference in diagnosis.unexplained(scene)}
    value_kinds |= set(VALUE_KINDS[VALUE_KINDS.index(shown.value_kind) : -1])
    if isinstance(comparison, MetricComparison):
        is_flip = rounding.rounding_explains(comparison, variant, scene, shown.name)
        off = rounding.off_the_thresholds(variant, scene)
        if is_flip or (
            len(scene.detections) == 1 and is_a_step(scene, off) and differs(off) is False
        ):
            is_rounding = is_flip and bool(rounding.left_to_rounding(variant, scene))
            is_rounding = is_rounding and rounding.has_exact_thresholds(comparison, variant)
            return _Fault(shown, value_kinds, at_threshold=True, is_rounding=is_rounding)
    return _Fault(shown, value_kinds, find_trigger(scene, differs, variant.protocol, bisect=False))


def _finding_of_fault(diagnosis: Diagnosis, fault: _Fault) -> Finding:
    """Turn an unexplained difference into a finding, with the conditions that experiments show."""
    comparison, (scene, name, value_kind) = diagnosis.comparison, fault.shown
    needs = fault.needs
    if scene.size() <= CHEAP or fault.at_threshold:
        needs = find_trigger(
            scene, partial(diagnosis.differs, value_kind), diagnosis.variant.protocol
        )
    trigger = [*needs.sentences, *as_if.in_words(fault.accounts, diagnosis.variant)]
    if isinstance(comparison, MetricComparison):
        trigger.append(_metrics_in_words(diagnosis, scene))
    if fault.at_threshold:
        return diagnosis.finding(
            scene,
            name,
            [NEAR_THRESHOLD],
            fault.scenes,
            rounding.FLIP if fault.is_rounding else NEAR,
            kind="rounding" if fault.is_rounding else "unexplained",
            trigger=("goes away when the IoU is moved off the threshold", *trigger),
            stage="overlap" if fault.is_rounding else None,
            clause="matching.threshold",
        )
    is_undefined = value_kind == "undefined" and isinstance(comparison, MetricComparison)
    return diagnosis.finding(
        scene,
        name,
        [comparison.unexplained_name(value_kind, scene)],
        fault.scenes,
        f"{NO_CAUSE} {UNDEFINED}" if is_undefined else NO_CAUSE,
        kind="unexplained",
        trigger=tuple(trigger),
        stage=_proven_stage(diagnosis, scene, fault.accounts),
        clause=CLAUSES.get(value_kind),
    )


def _metrics_in_words(diagnosis: Diagnosis, scene: Scene) -> str:
    """Say in a sentence which of the evaluator's metrics differ on a scene, and which agree."""
    given = diagnosis.comparison.actual(scene)
    wrong = [difference.name for difference in diagnosis.unexplained(scene)]
    not_right = diagnosis.comparison.wrong(diagnosis.variant, scene)
    means = [name for name in wrong if name == mean_of(name)]
    right = [n for n in given if n == mean_of(n) and n not in not_right and given[n] is not None]
    words = f"differs in {', '.join(means or wrong[:6])}"
    return f"{words}, and agrees in {', '.join(right)}" if right else words


def _proven_stage(diagnosis: Diagnosis, scene: Scene, accounts: list[as_if.Account]) -> str | None:
    """Name the stage of evaluation that is at fault on a scene, or return ``None`` if unproven.

    It is the averaging if each class's value is right and their mean is not. Otherwise it is the
    one stage of the rules that explain the answer, if there is exactly one.
    """
    given = diagnosis.comparison.actual(scene)
    wrong = diagnosis.comparison.wrong(diagnosis.variant, scene)
    with_classes = {mean_of(name) for name in given if name != mean_of(name)}
    if with_classes.issuperset(wrong):
        return "average"  # each class's value is right, and their mean is not
    stages = {account.stage for account in accounts}
    return stages.pop() or None if len(stages) == 1 else None
