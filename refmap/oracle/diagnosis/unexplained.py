"""Findings for the differences that no known cause fits, told apart by what they need.

Every scene that differs is counted under a finding. It falls to one if the edits that remove that
finding's difference remove its own, or if it has all that the finding needs. If not, it is shrunk.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from refmap.kernel.evaluate import metrics_of
from refmap.oracle.diagnosis.comparison import mean_of
from refmap.oracle.diagnosis.search import FAMILIES, CauseSearch, Mismatch
from refmap.oracle.diagnosis.symptoms import symptom_of
from refmap.oracle.experiments import readings, rounding
from refmap.oracle.experiments.trigger import Trigger, find_trigger
from refmap.oracle.findings import EITHER, Finding
from refmap.oracle.scenes.invariants import broken_by
from refmap.oracle.scenes.plainer import is_movable
from refmap.oracle.scenes.scene import Scene
from refmap.oracle.scenes.shapes import is_valid
from refmap.oracle.scenes.shrink import is_a_step, shrink

SHRINKS = 10  # after so many, the scenes that are left share one more finding
CHEAP = 3000  # the size of a scene that is worth asking about for each invariant
NO_CAUSE = "No known convention or mistake fits. The trigger says what the difference needs."
FLIP = "An IoU is within rounding of a threshold, and the match goes the other way."
NEAR = (
    "An IoU is on a threshold or very near one, and the match goes the other way. Look for a strict"
    " test, a small constant, or a type narrower than a double."
)
UNDEFINED = "A metric is undefined (None, NaN or -1) exactly if no truth counts."
CLAUSES = {
    "sizes": "matching.out-of-range",
    "recall": "average.recall",
    "undefined": "evaluate.undefined",
}


@dataclass(eq=False)
class _Fault:
    """A shrunk difference, what it needs, and the scenes that are counted under it."""

    shown: Mismatch
    families: set[str]  # in which it may show
    needs: Trigger = field(default_factory=lambda: Trigger((), (), ()))
    symptom: str = ""
    at_threshold: bool = False
    is_rounding: bool = False
    fits: list[readings.AsIf] = field(default_factory=list)
    scenes: dict[Scene, None] = field(default_factory=dict)

    @property
    def conditions(self) -> set[object]:
        return {
            *(edit.topic or edit.words for edit in self.needs.cures),
            *(n.table for n in self.needs.counts),
        }

    def includes(self, other: "_Fault") -> bool:
        """Whether the other is this one under further conditions."""
        if self.at_threshold or other.at_threshold:
            return self.at_threshold == other.at_threshold and self.is_rounding <= other.is_rounding
        if self.symptom or other.symptom:
            return self.symptom == other.symptom
        return other.shown.family in self.families and self.conditions <= other.conditions


def unexplained(
    search: CauseSearch, scenes: Sequence[Scene], vectors: Collection[Scene], symptom: str
) -> list[Finding]:
    """One finding for each set of conditions that includes no smaller one."""
    faults: list[_Fault] = []
    shrinks, unexamined = 0, []
    differing = [scene for scene in scenes if _left(search, scene)]
    # A shape that came as it is cannot be edited, so its trigger would say little.
    for scene in sorted(differing, key=lambda scene: (not is_movable(scene), scene.size())):
        rest = _without_known_faults(search, faults, scene, symptom)
        if rest and shrinks >= SHRINKS:
            unexamined.append((scene, rest))
        elif rest:
            shrinks += 1
            new = _add(faults, _examined(search, rest[0], symptom), [scene])
            # Shrinking may have slid from a real difference to a flip, which must not hide it.
            if new.at_threshold and (rest := _without_known_faults(search, faults, scene, symptom)):
                _add(faults, _examined(search, rest[0], symptom), [scene])
    if unexamined:
        _add(faults, _examined(search, unexamined[0][1][0], symptom), [s for s, _ in unexamined])
    merged: dict[object, _Fault] = {}
    for fault in faults:  # one rule, such as a narrow type, may show under several conditions
        if not fault.symptom and search.may_ask():
            right = (scene for scene in search.evidence if not search.differences(scene))
            others = [s for s in [*list(fault.scenes)[:6], *right] if s.size() <= CHEAP]
            fault.fits = readings.readings(search.oracle, search.variant, fault.shown.scene, others)
        rule = next((fit for fit in fault.fits if fit.is_rule and not fault.at_threshold), fault)
        merged.setdefault(rule, fault).scenes |= fault.scenes
    return [_finding(search, fault, vectors) for fault in merged.values()]


def _left(search: CauseSearch, scene: Scene, family: str = "") -> list[Mismatch]:
    """What differs from the protocol itself, and is not explained; the most general first."""
    left = search.differences(scene, family)
    left = [d for d in left if not search.oracle.agrees(search.base, scene, d.metric)]
    return sorted(left, key=lambda d: FAMILIES.index(d.family))


def _add(faults: list[_Fault], new: _Fault, scenes: list[Scene]) -> _Fault:
    """Count scenes under a fault that includes the new one, or else under the new one."""
    wider = next((fault for fault in faults if fault.includes(new)), new)
    for narrower in [fault for fault in faults if wider is new and new.includes(fault)]:
        new.scenes |= narrower.scenes
        faults.remove(narrower)
    faults += [new] * (wider is new)
    wider.scenes |= dict.fromkeys(scenes)
    return wider


def _without_known_faults(
    search: CauseSearch, faults: list[_Fault], scene: Scene, symptom: str
) -> list[Mismatch]:
    """Count a scene under the faults that it shows, and return what then still differs."""
    now, left = scene, _left(search, scene)
    for fault in faults:
        cured = now
        if fault.at_threshold:
            cured = rounding.off_the_thresholds(
                search.variant, now, only_rounding=fault.is_rounding
            )
        for edit in fault.needs.cures:
            cured = edit.apply(cured)
        if left and is_a_step(now, cured) and search.differs("", cured) is not None:
            before, now, left = len(left), cured, _left(search, cured)
            fault.scenes |= {scene: None} if len(left) < before else {}
    for fault in faults:
        if fault.symptom:
            rest = [d for d in left if (symptom or symptom_of(search, d)) != fault.symptom]
        elif fault.at_threshold or (fault.needs.cures and not fault.needs.counts):
            continue
        else:
            is_met = all(least.is_met(now) for least in fault.needs.counts)
            rest = [d for d in left if not is_met or d.family not in fault.families]
        fault.scenes |= {scene: None} if len(rest) < len(left) else {}
        left = rest
    return left


def _differs(search: CauseSearch, family: str, scene: Scene) -> bool | None:
    return search.differs(family, scene) and bool(_left(search, scene, family))


def _examined(search: CauseSearch, lead: Mismatch, pervasive: str) -> _Fault:
    oracle, variant = search.oracle, search.variant
    differs = partial(_differs, search, lead.family)
    may_flip = bool(rounding.near_a_threshold(variant, lead.scene))

    def shows(scene: Scene) -> bool:
        is_allowed = is_valid(scene, variant.protocol)
        is_allowed = is_allowed and (may_flip or not rounding.near_a_threshold(variant, scene))
        return is_allowed and bool(differs(scene))

    scene = search.shrunk(lead).scene
    if scene is not lead.scene and not shows(scene):
        scene = shrink(lead.scene, shows)
    shown = _left(search, scene, lead.family)[0]
    families = {difference.family for difference in _left(search, scene)}
    families |= set(FAMILIES[FAMILIES.index(shown.family) : -1])
    if symptom := pervasive or symptom_of(search, shown):
        return _Fault(shown, families, symptom=symptom)
    is_flip = rounding.is_flip(oracle, variant, scene, shown.metric)
    off = rounding.off_the_thresholds(variant, scene)
    if is_flip or (len(scene.detections) == 1 and is_a_step(scene, off) and differs(off) is False):
        is_rounding = is_flip and bool(rounding.left_to_rounding(variant, scene))
        is_rounding = is_rounding and rounding.has_exact_thresholds(oracle, variant)
        return _Fault(shown, families, at_threshold=True, is_rounding=is_rounding)
    return _Fault(shown, families, find_trigger(scene, differs, bisect=False))


def _finding(search: CauseSearch, fault: _Fault, vectors: Collection[Scene]) -> Finding:
    scene, metric, family = fault.shown
    name = "+".join([f"unexplained-{family}", *sorted(scene.features())])
    name = "iou-near-threshold" if fault.at_threshold else name
    finding = partial(finding_on, search, scene, metric, (name,), fault.scenes, vectors)
    if fault.symptom:
        return finding(kind="unexplained", explanation=fault.symptom, trigger=(_in(search, scene),))
    differs = partial(_differs, search, family)
    cheap = scene.size() <= CHEAP or fault.at_threshold
    sentences = (find_trigger(scene, differs) if cheap else fault.needs).sentences
    trigger = (*sentences, *readings.in_words(fault.fits), _in(search, scene))
    if fault.at_threshold:
        return finding(
            kind="rounding" if fault.is_rounding else "unexplained",
            explanation=FLIP if fault.is_rounding else NEAR,
            trigger=("goes away when the IoU is moved off the threshold", *trigger),
            stage="overlap" if fault.is_rounding else None,
            clause="matching.threshold",
        )
    return finding(
        kind="unexplained",
        explanation=f"{NO_CAUSE} {UNDEFINED}" if family == "undefined" else NO_CAUSE,
        trigger=trigger,
        stage=_stage(search, scene, fault.fits),
        clause=CLAUSES.get(family),
    )


def _in(search: CauseSearch, scene: Scene) -> str:
    given = search.oracle.actual(scene)
    wrong = [difference.metric for difference in search.differences(scene)]
    means = [name for name in wrong if name == mean_of(name)]
    right = [n for n in given if n == mean_of(n) and n not in wrong and given[n] is not None]
    words = f"differs in {', '.join(means or wrong[:6])}"
    return f"{words}, and agrees in {', '.join(right)}" if right else words


def _stage(search: CauseSearch, scene: Scene, fits: list[readings.AsIf]) -> str | None:
    """That of the readings, if they agree; or the average, if all that comes before it is right."""
    given = search.oracle.actual(scene)
    wrong = {difference.metric for difference in search.differences(scene)}
    if any(name != mean_of(name) and mean_of(name) in wrong for name in given) and all(
        name == mean_of(name) and any(other.startswith(f"{name}[") for other in given)
        for name in wrong
    ):
        return "average"  # each class's value is right, and their mean is not
    stages = {reading.stage for reading in fits}
    if stages:
        return "overlap" if "overlap" in stages else stages.pop() if len(stages) == 1 else None
    kinds = metrics_of(search.oracle.protocol)
    recalls = {name for name in given if kinds[mean_of(name)].kind == "AR"}
    is_tried = len(scene.detections) <= 3 and not search.variant.mistakes
    is_tried = is_tried and "AP" in wrong and "crowd" not in scene.features()
    return "average" if is_tried and recalls and not recalls & wrong else None


def finding_on(
    search: CauseSearch,
    scene: Scene,
    metric: str,
    names: tuple[str, ...],
    counted: Collection[Scene],
    vectors: Collection[Scene],
    **fields: Any,
) -> Finding:
    """A finding that shows one scene, and stands for those that are ``counted``."""
    oracle, (truth, detections) = search.oracle, scene.documents
    is_cheap = search.may_ask() and scene.size() <= CHEAP
    return Finding(
        cause=EITHER.join(names),
        causes=names,
        metric=metric,
        expected=oracle.value(search.base, scene, metric),
        actual=oracle.actual(scene)[metric],
        scenes=len(counted),
        vectors=tuple(each.aim for each in counted if each in vectors),
        invariants=broken_by(oracle, search.base, scene) if is_cheap else (),
        truth=truth,
        detections=detections,
        **fields,
    )
