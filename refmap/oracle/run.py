"""One check: ask ever larger scenes, explain what differs, and say what was covered."""

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

from refmap.analysis.variants.variant import Variant
from refmap.kernel.evaluate import Progress, metrics_of
from refmap.oracle.diagnosis.comparison import Oracle
from refmap.oracle.diagnosis.diagnose import diagnose
from refmap.oracle.diagnosis.gather import Gathered, crash_finding, crashes, gather
from refmap.oracle.diagnosis.search import NEAR_THRESHOLD, CauseSearch
from refmap.oracle.diagnosis.symptoms import constant_answers
from refmap.oracle.diagnosis.unexplained import finding_on
from refmap.oracle.experiments.history import (
    UNSTEADY,
    History,
    changed_input,
    kept_state,
    stale_objects,
)
from refmap.oracle.experiments.rounding import off_the_thresholds
from refmap.oracle.findings import Finding, Group, Tally
from refmap.oracle.harness.answers import Failure
from refmap.oracle.scenes.coverage import Plan, covered
from refmap.oracle.scenes.invariants import INVARIANTS, holds
from refmap.oracle.scenes.scene import Scene
from refmap.oracle.scenes.shapes import is_valid
from refmap.oracle.stages.probes import Probed, finer_findings

BUSY_AIMS = ("mixed", "loose-fits")  # they give each invariant something to hold
MORE_EVIDENCE = 16  # of the later scenes that differ, so many join those that a cause must fit
SMALL = 3000  # the size of a scene that is kept as evidence without being shrunk
NEVER = "boxes of negative size, NaN, and areas above 1e10"
CLIPPED = "overlaps that tie or lie on a threshold, which rounding decides; concave polygons"
ODD = "odd input, such as annotation id 0, text ids or no detections (--odd-input)"
RARE = "negative ids, ids past 2^53, and larger counts (--thorough)"


@lru_cache(maxsize=2)  # a suite that checks many evaluators works out each expected value once
def shared(plan: Plan) -> Plan:
    """The first plan that equals this one."""
    return plan


@dataclass
class Run:
    """The state of a check, and at its end the outcome."""

    oracle: Oracle
    base: Variant
    plan: Plan
    progress: Progress
    findings: list[Finding] = field(default_factory=list)
    groups: dict[Group, Tally] = field(default_factory=dict)
    invariants: dict[str, bool] = field(default_factory=dict)
    covered: list[str] = field(default_factory=list)
    not_covered: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.search = CauseSearch(self.oracle, self.base, [])
        self._main, self._asked, self._done = Gathered(), list[Scene](), itertools.count()
        self._symptom = ""
        self._history: History | None = None

    def on_generated_scenes(self, *, odd_input: bool) -> None:
        """The vectors and the aims, then the fields, and then the counts."""
        busy = [scene for scene in self.plan.aimed if scene.aim in BUSY_AIMS][:3]
        twins = [(name, s, twin(s)) for s in busy for name, twin in INVARIANTS.items()]
        twins = [each for each in twins if is_valid(each[2], self.base.protocol)]
        self.search.evidence += self._ask([*self.plan.aimed, *(twin for *_, twin in twins)])
        self._judge_invariants(twins)
        self._symptom = constant_answers(self.oracle, self._main.compared)
        self._look_for_state(self._asked)
        if self._is_telling():
            self._explain()
            self.search.evidence += (anew := self._ask(self._aimed_anew()))
            if any(map(self.search.differences, anew)):
                self._explain()
            self._widen(self.plan.varied)
        for done, scene in enumerate(self.plan.large if self._may_go_on() else ()):
            self._widen([scene])
            if not self._may_go_on(scene) and done + 1 < len(self.plan.large):
                break
        self._conclude()
        self._finer_than_means(busy, odd_input)
        self.covered[:0] = covered(self._main.compared)
        self._state_limits(odd_input)
        if odd_input:
            self._on_odd_input()

    def on_own_scene(self, scene: Scene) -> None:
        """A user's files. Generated scenes serve only to bear out a cause that is found there."""
        self._ask([scene])
        self._look_for_state(self._asked)
        if self._main.compared and self._is_telling() and self.search.differences(scene):
            self.search.evidence += gather(self.oracle, self.plan.aimed).compared
            before = None
            while before != self.search.variant and (left := self.search.differences(scene)):
                before, small = self.search.variant, self.search.shrunk(left[0]).scene
                self.search.evidence.insert(0, small)
                self.search.explain([small])
                self.search.retract([small, *self.search.evidence])
        self._conclude()
        self.findings = [replace(finding, scenes=1, vectors=()) for finding in self.findings]
        self._add(
            finer_findings(self.oracle.evaluator, self.base, self._agreed(), self.oracle.tolerance)
        )
        self.covered[:0] = covered(self._main.compared)
        self.not_covered.append("whatever these files do not hold (leave out --on)")

    def _ask(self, scenes: Sequence[Scene]) -> list[Scene]:
        steps = 4 * len(self.plan.aimed)  # roughly, with room for the diagnosis
        with self.oracle.expecting(self.search.variant, scenes):
            more = gather(
                self.oracle, scenes, lambda: self.progress(min(next(self._done), steps), steps)
            )
        self._main.include(more)
        answered = {*more.compared, *more.failed}
        self._asked += [scene for scene in scenes if scene in answered]
        return more.compared

    def _judge_invariants(self, twins: list[tuple[str, Scene, Scene]]) -> None:
        compared = set(self._main.compared)
        for name, *pair in twins:
            if set(pair) <= compared and (held := holds(self.oracle, self.base, *pair)) is not None:
                self.invariants[name] = held and self.invariants.get(name, True)

    def _look_for_state(self, asked: Sequence[Scene]) -> None:
        if self._main.compared and not self._history:
            self._history = kept_state(self.oracle, self.search.variant, asked)

    def _is_telling(self) -> bool:
        """Whether the answers can be evidence of a cause."""
        return bool(self._main.compared) and not self._history and not self._symptom

    def _may_go_on(self, last: Scene | None = None) -> bool:
        """A difference without a cause would show again in each large scene, and hide the rest."""
        if any(d.family != NEAR_THRESHOLD for d in self.search.unexplained):
            return False
        if last in self._main.compared and self.search.differences(last):
            return not self.search.differs("", off_the_thresholds(self.search.variant, last))
        return self._is_telling() and not self.oracle.hangs and last not in self._main.failed

    def _explain(self) -> None:
        self.search.explain(self._main.compared)
        self.search.retract(self._main.compared)

    def _widen(self, scenes: Sequence[Scene]) -> None:
        """Ask more scenes, and search again if the best variant so far fails any."""
        differing = sorted(filter(self.search.differences, self._ask(scenes)), key=Scene.size)
        if not differing and self._main.failed.keys().isdisjoint(scenes):
            return
        if self.search.variant == self.base and not self.search.unexplained:
            self._look_for_state(self._asked)
        if self._is_telling() and differing:
            self.search.evidence += [s for s in differing[:MORE_EVIDENCE] if s.size() <= SMALL]
            self._explain()

    def _aimed_anew(self) -> list[Scene]:
        """Scenes that are on a threshold or a tie under the conventions found."""
        moved = ("pixel_inclusive", "thresholds", "iou_tie")
        found = {name: getattr(self.search.variant.protocol, name) for name in moved}
        if (aimed := replace(self.base.protocol, **found)) == self.base.protocol:
            return []
        old = {repr(scene.documents) for scene in self.plan.drawn}
        return [s for s in replace(self.plan, protocol=aimed).drawn if repr(s.documents) not in old]

    def _conclude(self) -> None:
        if self._history:
            self.invariants["asking-again"] = False
            wrong = [s for s in self._main.compared if self.oracle.wrong(self.base, s)]
            self.findings.append(self._unsteady(self._history, [*wrong, *self._main.failed]))
        else:
            vectors = set(self.plan.vectors)
            self.findings += diagnose(self.search, self._main.compared, vectors, self._symptom)
            self.findings += crashes(self.oracle, self._main)
        self.groups["main"] = self._main.counts()

    def _unsteady(self, history: History, counted: Sequence[Scene]) -> Finding:
        scene, earlier, trigger = history
        if isinstance(answer := self.oracle.ask(scene), Failure):
            crash = crash_finding(answer, scene, len(counted) or 1)
            return replace(crash, trigger=trigger, earlier=earlier)
        search = CauseSearch(self.oracle, self.base, [])
        _, metric, family = (search.differences(scene) or self.search.differences(scene))[0]
        names, vectors = (f"unexplained-{family}",), set(self.plan.vectors)
        words = {"explanation": UNSTEADY, "trigger": trigger, "earlier": earlier}
        counted = counted or [scene]
        shown = finding_on(
            search, scene, metric, names, counted, vectors, kind="unexplained", **words
        )
        return replace(shown, invariants=("asking-again",))

    def _agreed(self) -> list[Scene]:
        listed = (s for s in self._main.compared if "unlisted-class" not in s.features())
        return [scene for scene in listed if not self.search.differences(scene)]

    def _finer_than_means(self, busy: Sequence[Scene], odd_input: bool) -> None:
        if not self._is_telling():
            return
        oracle, variant = self.oracle, self.search.variant
        scenes, tolerance = self._agreed(), oracle.tolerance
        self._add(finer_findings(oracle.evaluator, variant, scenes, tolerance, odd_input=odd_input))
        answered = [scene for scene in busy if oracle.actual(scene)]
        if history := stale_objects(oracle, self.base, answered):
            self.findings.append(self._unsteady(history, ()))
        # A function may change the copy that it is given, so by default that is no finding.
        elif history := changed_input(oracle, self.base, answered):
            if self.plan.thorough:
                self.findings.append(self._unsteady(history, ()))
            else:
                words = "a second call on the same objects, which differs: it changes its input"
                self.not_covered.append(f"{words} (--thorough)")

    def _add(self, probed: Probed) -> None:
        self.findings += probed.findings
        self.covered += probed.covered
        self.not_covered += probed.not_covered
        self.groups["main"] = with_probed(self.groups["main"], probed)

    def _state_limits(self, odd_input: bool) -> None:
        asked = set(self._asked)
        if not self.plan.is_short and not self._main.skipped and self._is_telling():
            self.covered.append("the edges of every field, alone and in pairs")
        lacking = [n for n in metrics_of(self.base.protocol) if n not in self.oracle.reported]
        limits = {
            f"the metrics that it does not give: {' '.join(lacking)}": bool(lacking),
            "most pairs of fields, and large counts, since --scenes is below its default": (
                self.plan.is_short
            ),
            "the larger scenes, which wait until what is found is fixed": not self.plan.is_short
            and not (self._may_go_on() and self.plan.large[-1] in asked)
            and bool(self.findings),
            "detections of a class that the truth does not list, which it refuses": (
                self._main.refused
            ),
            f"the features {', '.join(sorted(self.oracle.evaluator.unsupported))}": bool(
                self.oracle.evaluator.unsupported
            ),
            CLIPPED: self.base.protocol.shape == "polygon",
            ODD: not odd_input,
            RARE: not self.plan.thorough,
            NEVER: True,
        }
        self.not_covered += [words for words, applies in limits.items() if applies]

    def _on_odd_input(self) -> None:
        odd = gather(self.oracle, self.plan.odd)
        self.groups["odd-input"] = odd.counts()
        if self._history:
            return
        evidence = odd.compared + self.search.evidence
        search = CauseSearch(self.oracle, self.search.variant, evidence)
        if not self._symptom:
            search.explain(odd.compared)
        found = diagnose(search, odd.compared, set(self.plan.vectors), self._symptom)
        main = {finding.cause for finding in self.findings}
        for finding in found + crashes(self.oracle, odd):
            if finding.cause not in main:
                self.findings.append(replace(finding, group="odd-input"))


def with_probed(counts: Tally, probed: Probed) -> Tally:
    """The counts of a group, with those of a further pass."""
    skipped = dict(probed.skipped + Counter(counts.skipped))
    compared, failed = counts.compared + probed.compared, counts.failed + probed.failed
    return Tally(compared=compared, failed=failed, skipped=skipped)
