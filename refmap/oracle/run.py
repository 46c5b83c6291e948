"""One check: ask the probes, assemble a protocol, confirm it on all else, and diagnose the rest."""

import itertools
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

from refmap.analysis.variants.variant import Variant
from refmap.conventions import Protocol
from refmap.kernel.evaluate import Progress, metrics_of
from refmap.oracle.causes import Cause, base_of, causes_of, subject_of, without
from refmap.oracle.comparison import MetricComparison
from refmap.oracle.diagnosis.conclude import findings_of_causes, other_findings
from refmap.oracle.diagnosis.diagnosis import Diagnosis
from refmap.oracle.diagnosis.effects import unexplained_gap
from refmap.oracle.diagnosis.gather import Gathered, crash_finding, failure_findings, gather
from refmap.oracle.diagnosis.symptoms import fault_in_every_answer
from refmap.oracle.diagnosis.ties import has_ties
from refmap.oracle.experiments.history import UNSTEADY, History, kept_state, stale_objects
from refmap.oracle.experiments.invariants import INVARIANTS, holds
from refmap.oracle.experiments.rounding import off_the_thresholds
from refmap.oracle.findings import ANY_TIE_ORDER, Finding, Group
from refmap.oracle.harness.answers import Failure
from refmap.oracle.plan import Plan, covered
from refmap.oracle.probes.assemble import Assembly, assemble
from refmap.oracle.probes.confirm import confirmed
from refmap.oracle.probes.nearest import nearest
from refmap.oracle.probes.table import ODD_SUBJECTS
from refmap.oracle.scenes.edits.records import with_distinct_scores, with_plain_scores
from refmap.oracle.scenes.exhaustive import SmallScenes, small_scenes
from refmap.oracle.scenes.generate import GENERATORS
from refmap.oracle.scenes.scene import CHEAP, Scene
from refmap.oracle.scenes.shapes import is_valid
from refmap.oracle.scenes.typical import typical_run
from refmap.oracle.stages.passes import check_cells
from refmap.spelling import option

BUSY = ("mixed", "loose-fits")  # these generators give each invariant something to hold
# Generators target ties and limits, so they follow what the evaluator does in these conventions.
TARGETED = (
    "pixel_inclusive",
    "thresholds",
    "iou_tie",
    "caps",
    "class_without_truth",
    "class_agnostic",
    "pooled_curve",
    "mean_over_images",
)


@lru_cache(maxsize=2)  # a suite that checks many evaluators works out each expected value once
def shared(plan: Plan) -> Plan:
    """Return the cached plan that equals this one, so that its scenes are not made again."""
    return plan


_small_scenes = lru_cache(maxsize=2)(small_scenes)


@dataclass
class Run:
    """The state of a check of a whole evaluator, and at its end the outcome.

    With ``candidates``, the nearest of those protocols takes the place of ``base``.
    """

    comparison: MetricComparison
    base: Variant
    plan: Plan
    progress: Progress
    candidates: Mapping[str, Protocol] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    groups: dict[Group, Gathered] = field(default_factory=dict)
    invariants: dict[str, bool] = field(default_factory=dict)
    covered: list[str] = field(default_factory=list)
    not_covered: list[str] = field(default_factory=list)
    small: SmallScenes | None = None  # set if the evaluator answered about every small scene
    why_unusable: str = ""  # why no answer is evidence of a cause, in words

    def __post_init__(self) -> None:
        self.assembly = Assembly(self.comparison, self.base, {})
        self._main = self.groups.setdefault("main", Gathered())
        self._asked, self._steps = set[Scene](), itertools.count()
        self._history: History | None = None
        self._has_unexplained = False  # whether any scene so far has had an unexplained difference

    def on_generated_scenes(self, *, odd_input: bool, own: Scene | None = None) -> None:
        """Run the whole check on generated scenes, from the probes to the findings.

        Each finding's effect is measured on the user's ``own`` scene, or else on a realistic one.
        """
        self._ask(self.plan.drawn[: len(GENERATORS)])
        self._assemble(odd_input=odd_input)
        found = {name: getattr(self.assembly.variant.protocol, name) for name in TARGETED}
        of_base = shared(replace(self.plan, protocol=self.base.protocol))
        plan = self.plan = shared(replace(of_base, protocol=replace(of_base.protocol, **found)))
        run = own or typical_run(plan.protocol, self.comparison.evaluator.unsupported)
        busy = [scene for scene in plan.drawn if scene.origin in BUSY][:3]
        if self._main.compared:
            self._confirm([*of_base.ordinary_vectors, *plan.drawn])
            self._judge_invariants(busy)
        if self._is_evidence():
            self._confirm([*plan.varied, *([run] if is_valid(run, plan.protocol) else [])])
        if self._may_go_on([run] if run in self._main.compared else []):
            self._on_every_small_scene()
            self._on_large_scenes()
        diagnosis = self._diagnosis(self._main.compared, of_base.vectors)
        self._conclude(diagnosis, self._causes(odd=False), run)
        self._beyond_the_means(diagnosis, busy, odd_input=odd_input)
        self.covered[:0] = covered(self._main.compared)
        self._state_limits(odd_input=odd_input)
        if odd_input:
            self._on_odd_input(of_base, run)

    def on_own_scene(self, own: Scene) -> None:
        """Check on a user's files. Generated scenes serve only to name a difference found there."""
        self._ask([own])
        given = replace(
            self._main, compared=list(self._main.compared), failed=dict(self._main.failed)
        )
        if given.compared and self.comparison.wrong(self.base, own):
            self._ask(self.plan.drawn[: len(GENERATORS)])
            self._assemble(odd_input=True)
            self._confirm(self.plan.drawn)
        evidence, self.groups["main"] = self._main.compared, given
        self._main, variant = given, self.assembly.variant
        names = list(self.comparison.actual(own))
        values = self.comparison.expected(variant, own, names)
        causes = [
            cause
            for cause in causes_of(variant)
            if self.comparison.expected(without(variant, cause), own, names) != values
        ]
        self.findings += findings_of_causes(self._diagnosis(evidence), self.assembly, causes, own)
        self._conclude(diagnosis := self._diagnosis(given.compared), [], own)
        self.findings = [replace(finding, scenes=1) for finding in self.findings]
        self._beyond_the_means(diagnosis, [], odd_input=False)
        self.covered[:0] = covered(given.compared)
        self.not_covered.append(f"whatever these files do not hold (leave out {option('on')})")

    def _ask(self, scenes: Iterable[Scene]) -> list[Scene]:
        """Send the evaluator each scene that it has not yet seen, and record its answers.

        While it works, refmap scores the same scenes under the protocol that the probes have
        identified so far. Returns the scenes for which the evaluator gave metrics.
        """
        new = [scene for scene in dict.fromkeys(scenes) if scene not in self._asked]
        self._asked.update(new)
        steps = 7 * self.plan.scenes  # roughly all the scenes of a check

        def advance() -> None:
            self.progress(min(next(self._steps), steps), steps)

        self.comparison.expecting = self.assembly.variant
        self._main.include(more := gather(self.comparison, new, advance))
        self.comparison.expecting = None
        return more.compared

    def _assemble(self, *, odd_input: bool) -> None:
        """Ask the probes, and adopt the conventions and mistakes that their answers reveal.

        Nothing is adopted if the answers are unusable, such as constant or varying between calls.
        If the protocol is to be identified, the nearest named one becomes the one under test.
        """
        comparison = self.comparison
        if not self._main.compared:
            return
        assembly = assemble(comparison, self.base, odd_input=odd_input)
        for probe, question in assembly.questions.items():
            if not probe.is_odd_input:
                self._ask(s for s in question.scenes if is_valid(s, comparison.protocol))
        self.why_unusable = fault_in_every_answer(comparison, self.base, self._main.compared)
        self._look_for_state(self.base if self.why_unusable else assembly.variant)
        if self.why_unusable:
            return
        if self.candidates:
            name = nearest(assembly, self.candidates)
            assembly = assembly.rebased(name, self.candidates[name])
        self.assembly, self.base = assembly, base_of(assembly.variant)

    def _look_for_state(self, variant: Variant) -> None:
        """Ask about some scenes again, and if an answer changes, discard every cause found."""
        if not self._history and (history := kept_state(self.comparison, variant)):
            self._history, self.why_unusable = history, UNSTEADY
            self.assembly = Assembly(self.comparison, self.base, {})

    def _is_evidence(self) -> bool:
        """Return whether the evaluator has answered, with no fault that spoils every answer.

        Only then are its answers used to name causes. Such a fault is a constant answer,
        percentages, too few decimals, or state that it keeps between calls.
        """
        return bool(self._main.compared) and not self.why_unusable

    def _diagnosis(self, scenes: Sequence[Scene], vectors: Iterable[Scene] = ()) -> Diagnosis:
        """Bundle some scenes with the conventions and mistakes found so far, to explain them."""
        variant, any_order = self.assembly.variant, self.assembly.has_own_tie_order
        return Diagnosis(self.comparison, variant, list(scenes), set(vectors), any_order)

    def _confirm(self, scenes: Iterable[Scene]) -> list[Scene]:
        """Test the causes found on more scenes, and return the scenes that stay unexplained.

        The causes are revised if these scenes settle or refute one. At the first unexplained
        difference or failure, the evaluator is also tested for state kept between calls.
        """
        comparison, failures = self.comparison, len(self._main.failed)
        compared = self._ask(scenes)
        differing = [s for s in compared if comparison.wrong(self.assembly.variant, s)]
        if self._is_evidence() and self._shows_own_tie_order(differing):
            self.assembly = replace(self.assembly, has_own_tie_order=True)
        if self.assembly.has_own_tie_order:  # that must not excuse a difference of another cause
            differing += self._ask(map(with_distinct_scores, differing))
        remaining = list(filter(self._diagnosis([]).unexplained, differing))
        # A convention that gives those zeros is preferred, since a protocol can hold it.
        has_zeros = any(map(self._diagnosis([]).zeros_for_undefined, differing))
        if self._is_evidence() and (remaining or has_zeros):
            small = [scene for scene in self._main.compared if scene.size() <= CHEAP]
            self.assembly = confirmed(self.assembly, small)
            remaining = list(filter(self._diagnosis([]).unexplained, remaining))
        is_first = (remaining and not self._has_unexplained) or (self._main.failed and not failures)
        self._has_unexplained |= bool(remaining)
        if self._is_evidence() and is_first:
            self._look_for_state(self.assembly.variant)
        return remaining

    def _shows_own_tie_order(self, differing: Sequence[Scene]) -> bool:
        """Return whether one of the smallest of these scenes is wrong only by its tie order.

        The evaluator then ranks equal scores in an order that no convention gives, such as that of
        an unstable sort.
        """
        if self.assembly.has_own_tie_order or not self.assembly.ranks_ties:
            return False
        strict = self._diagnosis([])
        lenient = replace(strict, any_tie_order=True)
        tied = [s for s in differing if s.size() <= CHEAP and has_ties(strict.variant, s)]
        for scene in map(with_plain_scores, sorted(tied, key=Scene.size)[:3]):
            is_order = strict.differs("", scene) and not lenient.unexplained(scene)
            if is_order and strict.differs("", with_distinct_scores(scene)) is False:
                return True
        return False

    def _judge_invariants(self, busy: Sequence[Scene]) -> None:
        """Note whether the evaluator's answer survives each harmless edit, such as reordering."""
        edited = [(name, s, edit(s)) for s in busy for name, edit in INVARIANTS.items()]
        self._confirm(scene for *_, scene in edited if is_valid(scene, self.base.protocol))
        compared = set(self._main.compared)
        for name, *pair in edited:
            held = holds(self.comparison, self.base, *pair) if set(pair) <= compared else None
            if held is not None:
                self.invariants[name] = held and self.invariants.get(name, True)

    def _on_every_small_scene(self) -> None:
        """Ask about every small scene, many to a call, and singly where a call differs."""
        if self.plan.is_short:
            return
        left_out = self.comparison.evaluator.unsupported
        if self.assembly.has_own_tie_order:
            left_out |= {"score-ties"}
        small = _small_scenes(self.plan.protocol, left_out, thorough=self.plan.thorough)
        remaining = self._confirm(pack.scene for pack in small.packs)
        for pack in [pack for pack in small.packs if pack.scene in remaining][:3]:
            self._confirm(pack.unpack())
        if small.packs and {pack.scene for pack in small.packs} <= set(self._main.compared):
            self.small = small
            self.covered.append(small.bounds)

    def _on_large_scenes(self) -> None:
        """Ask about ever larger scenes, until one has an unexplained difference or fails.

        A check that is to identify the protocol also stops before a scene that would take too long.
        """
        for scene, larger in itertools.zip_longest(self.plan.large, self.plan.large[1:]):
            start = time.monotonic()
            remaining = self._confirm([scene])
            if not larger or not self._may_go_on(remaining) or scene in self._main.failed:
                return
            # Much published code is quadratic in the number of boxes.
            seconds = (time.monotonic() - start) * (larger.size() / scene.size()) ** 2
            if self.candidates and seconds > 3 * self.comparison.evaluator.timeout:
                self.not_covered.append("the largest scenes, on which it would be slow")
                self._asked.update(self.plan.large)
                return

    def _may_go_on(self, scenes: Sequence[Scene]) -> bool:
        """Return whether larger scenes are worth asking, since these leave nothing unexplained.

        An IoU on a threshold does not count. Any other difference, or a hang, would show again in
        each further scene.
        """
        diagnosis = self._diagnosis([])
        for scene in filter(diagnosis.unexplained, scenes):
            off = off_the_thresholds(diagnosis.variant, scene)
            if diagnosis.differs("", off) is not False:
                return False
        return self._is_evidence() and not self.comparison.hangs

    def _causes(self, *, odd: bool) -> list[Cause]:
        """List the causes found that only odd input shows, such as id 0, or else all the others."""
        causes = causes_of(self.assembly.variant)
        return [cause for cause in causes if (subject_of(cause) in ODD_SUBJECTS) == odd]

    def _conclude(self, diagnosis: Diagnosis, causes: Sequence[Cause], run: Scene) -> None:
        """Turn the differences and the failures on ordinary input into findings.

        If the answers depend on earlier calls, that is the only finding. If a fault spoils every
        answer, as percentages do, no convention is named.
        """
        wrong = list(filter(diagnosis.unexplained, diagnosis.scenes)) if self.why_unusable else []
        if self._history:
            self.invariants["asking-again"] = False
            self.findings.append(
                self._unsteady(diagnosis, self._history, [*wrong, *self._main.failed])
            )
            return
        if self.why_unusable and wrong:
            scene, name, value_kind = diagnosis.unexplained(min(wrong, key=Scene.size))[0]
            cause = f"unexplained-{value_kind}"
            gap = unexplained_gap(self.comparison, self.base, run)
            self.findings.append(
                diagnosis.finding(
                    scene, name, [cause], wrong, self.why_unusable, kind="unexplained", effect=gap
                )
            )
        elif diagnosis.scenes:
            self.findings += findings_of_causes(diagnosis, self.assembly, causes, run)
            self.findings += other_findings(diagnosis, self.assembly, run)
        if any(finding.cause == ANY_TIE_ORDER for finding in self.findings):
            # The known order that comes nearest is no second habit.
            self.findings = [f for f in self.findings if not f.cause.startswith("score_tie=")]
        self.findings += failure_findings(self.comparison, self._main)

    def _unsteady(
        self, diagnosis: Diagnosis, history: History, counted: Sequence[Scene]
    ) -> Finding:
        """Build the finding that the evaluator's answer to a scene depends on earlier calls."""
        scene, earlier, trigger = history
        if isinstance(self.comparison.ask(scene), Failure):
            crash = crash_finding(self.comparison, scene, len(counted) or 1)
            return replace(crash, trigger=trigger, earlier=earlier)
        name = (self.comparison.wrong(self.base, scene) or self.comparison.metrics)[0]
        return diagnosis.finding(
            scene,
            name,
            [f"unexplained-{self.comparison.value_kind(self.base, scene, name)}"],
            counted or [scene],
            UNSTEADY,
            kind="unexplained",
            trigger=trigger,
            earlier=earlier,
            invariants=("asking-again",),
        )

    def _beyond_the_means(
        self, diagnosis: Diagnosis, busy: Sequence[Scene], *, odd_input: bool
    ) -> None:
        """Compare a drop-in's precision and recall arrays, and test for a stale cache."""
        if not self._is_evidence():
            return
        comparison, variant = self.comparison, self.assembly.variant
        usable = [s for s in diagnosis.scenes if s.size() <= CHEAP] or diagnosis.scenes
        listed = (scene for scene in usable if "unlisted-class" not in scene.features())
        right = [scene for scene in listed if not comparison.wrong(variant, scene)]
        done = check_cells(
            comparison.evaluator, variant, right, comparison.tolerance, odd_input=odd_input
        )
        self.findings += done.findings
        self.covered += done.covered
        self.not_covered += done.not_covered
        self.groups["main"] = Gathered()
        self.groups["main"].include(self._main)
        self.groups["main"].include(done.scenes)
        if history := stale_objects(
            comparison, variant, [scene for scene in busy if scene in right]
        ):
            self.findings.append(self._unsteady(diagnosis, history, ()))

    def _state_limits(self, *, odd_input: bool) -> None:
        """List what this check did not cover."""
        plan, comparison = self.plan, self.comparison
        if not plan.is_short and not self._main.skipped and self._is_evidence():
            self.covered.append("the edges of every field, alone and in pairs")
        lacking = [n for n in metrics_of(self.base.protocol) if n not in comparison.reported]
        unsupported = sorted(comparison.evaluator.unsupported)
        limits = {
            f"the metrics that it does not give: {' '.join(lacking)}": bool(lacking),
            "the full list of small scenes, most pairs of extreme values, and large counts, since"
            " the number of scenes is below its default": plan.is_short,
            "the larger scenes, which wait until what is unexplained or fails is fixed": (
                not self._asked.issuperset(plan.large)
            ),
            "every small scene": not plan.is_short and self.small is None,
            "detections of a class that the ground truth does not list, which it refuses": (
                self._main.refused
            ),
            f"the features {', '.join(unsupported)}": bool(unsupported),
            "overlaps that tie or lie on a threshold, which rounding decides; concave polygons": (
                self.base.protocol.shape == "polygon"
            ),
            "odd input, such as annotation id 0, text ids or no detections"
            f" ({option('odd_input', True)})": not odd_input,
            f"negative ids, ids past 2^53, and larger counts ({option('thorough', True)})": (
                not plan.thorough
            ),
            "boxes of negative size, NaN, and areas above 1e10": True,
        }
        self.not_covered += [words for words, applies in limits.items() if applies]

    def _on_odd_input(self, of_base: Plan, run: Scene) -> None:
        """Ask about unusual input, such as id 0, and add the findings that are new there."""
        probed = (s for p, q in self.assembly.questions.items() if p.is_odd_input for s in q.scenes)
        odd = self.groups["odd-input"] = gather(self.comparison, [*of_base.odd, *probed])
        if self.why_unusable:
            return
        diagnosis, main = self._diagnosis(odd.compared, of_base.vectors), self.findings[:]
        for finding in [
            *findings_of_causes(diagnosis, self.assembly, self._causes(odd=True), run),
            *other_findings(diagnosis, self.assembly, None),
            *failure_findings(self.comparison, odd),
        ]:
            if all(finding.cause != known.cause for known in main):
                self.findings.append(replace(finding, group="odd-input"))
