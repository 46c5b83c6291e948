"""Finding the variant of a protocol that an evaluator implements.

A scene on which the two differ is shrunk until, with luck, one cause is left in it. Each cause that
reproduces the evaluator's value there is put to all the other scenes. One that stands is adopted
into the reference, so that the differences which it was hiding come into view.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from refmap.analysis.variants.variant import Variant
from refmap.kernel.evaluate import metrics_of
from refmap.oracle.diagnosis.causes import Cause, causes_of, drop, neighbours
from refmap.oracle.diagnosis.comparison import Oracle
from refmap.oracle.diagnosis.rounding import is_flip
from refmap.oracle.scenes.scene import Scene
from refmap.oracle.scenes.shrink import shrink

FAMILIES = ("precision", "recall", "sizes", "undefined")  # from the most general difference down
ROUNDING = "rounding"
TRIES_OF_AN_AIM, TRIES_OF_A_FAMILY = 2, 16
SWEEPS = 6
SAMPLE = 12  # the scenes on which rivals are ranked, before any is put to all of them
FINALISTS = 3
FIXED_FOR_EACH_BROKEN = 5  # not endless, since a cause not yet found may cancel this one
HANGS_WHILE_SHRINKING = 2


class Mismatch(NamedTuple):
    """One metric of one scene in which the evaluator differs, and what sort of metric it is."""

    scene: Scene
    metric: str
    family: str


class CauseSearch:
    """The best ``variant`` so far, and the shrunk differences that it leaves ``unexplained``."""

    def __init__(self, oracle: Oracle, start: Variant, evidence: Sequence[Scene]) -> None:
        self.oracle, self.evidence = oracle, evidence
        self.start = self.variant = start
        self.unexplained: list[Mismatch] = []
        self._shrunk: dict[Mismatch, Scene] = {}
        self._last_hang = oracle.hangs + HANGS_WHILE_SHRINKING

    def explain(self, scenes: Sequence[Scene]) -> None:
        """Adopt causes until none fixes any more of the differences in these scenes."""
        for _ in range(SWEEPS):
            before = self.variant
            self._sweep(scenes)
            self._prune()
            if self.variant == before:
                return
        self.survey(scenes)

    def survey(self, scenes: Sequence[Scene]) -> None:
        """Shrink the differences in these scenes, and look for no cause."""
        self._sweep(scenes, adopting=False)

    def retract(self, scenes: Sequence[Scene]) -> None:
        """Give up each cause that a shrunk scene contradicts: it only resembled the real one."""
        while refuted := list(filter(self._contradicted, causes_of(self.variant))):
            self.variant = drop(self.variant, refuted[0])
            self._prune()
            self.survey(scenes)

    def _contradicted(self, cause: Cause) -> bool:
        without = drop(self.variant, cause)
        left = (d for d in self.unexplained if d.family != ROUNDING)
        return any(self.oracle.agrees(without, d.scene, d.metric) for d in left)

    def may_ask(self) -> bool:
        """Each hang costs a whole timeout, so shrinking gives up after a few."""
        return self.oracle.hangs < self._last_hang

    def differences(self, scene: Scene) -> list[Mismatch]:
        """Every metric in which the evaluator differs from the variant."""
        wrong = self.oracle.wrong(self.variant, scene)
        return [Mismatch(scene, name, self._family(scene, name)) for name in wrong]

    def behaves_alike(self, other: Variant) -> bool:
        """Whether another variant is right wherever this one is."""
        ordered = sorted(self.evidence, key=lambda scene: not self._moved_from_base(scene))
        return all(
            set(self.oracle.wrong(other, scene)) <= set(self.oracle.wrong(self.variant, scene))
            for scene in ordered
        )

    def _moved_from_base(self, scene: Scene) -> bool:
        return bool(self.oracle.wrong(Variant(self.variant.name, self.variant.base), scene))

    def _family(self, scene: Scene, metric: str) -> str:
        values = (self.oracle.actual(scene)[metric], self.oracle.value(self.variant, scene, metric))
        meaning = metrics_of(self.oracle.protocol)[metric]
        if None in values:
            return "undefined"
        return "sizes" if meaning.size_range else "precision" if meaning.kind == "AP" else "recall"

    def _sweep(self, scenes: Sequence[Scene], adopting: bool = True) -> None:
        """Try a few differences of each aim, the smallest scenes first."""
        self.unexplained = []
        of_aim: Counter[tuple[str, bool]] = Counter()
        of_family: Counter[str] = Counter()
        frequency = Counter(name for s in scenes for name in self.oracle.wrong(self.variant, s))
        for scene in sorted(scenes, key=Scene.box_count):
            for lead in self._leads(scene, frequency):
                key = scene.aim, lead.family == "undefined"
                if of_aim[key] >= TRIES_OF_AN_AIM or of_family[lead.family] >= TRIES_OF_A_FAMILY:
                    continue
                small = self._shrink(lead)
                if adopting and (better := self._confirmed(small)):
                    self.variant = better
                    break
                if is_flip(self.oracle, self.variant, small.scene, small.metric):
                    small = small._replace(family=ROUNDING)
                of_aim[key] += 1
                of_family[small.family] += 1
                self.unexplained.append(small)

    def _leads(self, scene: Scene, frequency: Counter[str]) -> Iterator[Mismatch]:
        """The most telling difference in a value, and then in whether there is one."""
        ranked = sorted(
            self.differences(scene), key=lambda d: (FAMILIES.index(d.family), -frequency[d.metric])
        )
        yield from [d for d in ranked if d.family != "undefined"][:1]
        yield from [d for d in ranked if d.family == "undefined"][:1]

    def _shrink(self, lead: Mismatch) -> Mismatch:
        def shows(scene: Scene) -> bool:
            if (
                not self.may_ask()
                or self.oracle.agrees(self.variant, scene, lead.metric) is not False
            ):
                return False
            return self._family(scene, lead.metric) == lead.family

        if lead not in self._shrunk or not shows(self._shrunk[lead]):
            self._shrunk[lead] = shrink(lead.scene, shows)
        return lead._replace(scene=self._shrunk[lead])

    def _confirmed(self, small: Mismatch) -> Variant | None:
        """The best of the variants that reproduce a value, if other scenes bear one out."""
        oracle = self.oracle
        rivals = [
            other
            for other in neighbours(self.variant, oracle.reported)
            if oracle.agrees(other, small.scene, small.metric)
        ]
        differing = [scene for scene in self.evidence if oracle.wrong(self.variant, scene)]
        sample = differing[:: max(1, len(differing) // SAMPLE)]
        rivals.sort(key=lambda other: (-self._fixed(other, sample), len(causes_of(other))))
        to_fix = sum(len(oracle.wrong(self.variant, scene)) for scene in differing)
        gains: dict[Variant, int] = {}
        for other in rivals:
            if (gain := self._gain(other, differing)) > 0:
                gains[other] = gain
            if gain == to_fix or len(gains) == FINALISTS:
                break
        return max(gains, key=lambda other: (gains[other], -len(causes_of(other))), default=None)

    def _fixed(self, other: Variant, scenes: Sequence[Scene]) -> int:
        """How many fewer values are wrong under the other variant."""
        wrong = self.oracle.wrong
        return sum(len(wrong(self.variant, s)) - len(wrong(other, s)) for s in scenes)

    def _gain(self, other: Variant, differing: Sequence[Scene]) -> int:
        """The values that it fixes in all; 0 unless it fixes two scenes and breaks next to none."""
        fixed = [scene for scene in differing if self._fixed(other, [scene]) > 0]
        if len(fixed) < 2:
            return 0
        # Most scenes have some undefined metric, so fixing those buys no right to break others.
        credit = sum(any(d.family != "undefined" for d in self.differences(s)) for s in fixed)
        broken = 0
        for scene in self.evidence:
            broken += self._fixed(other, [scene]) < 0
            if broken * FIXED_FOR_EACH_BROKEN > credit:
                return 0
        return self._fixed(other, self.evidence)

    def _prune(self) -> None:
        """Drop each cause that the evidence does not need, such as the rest of a named protocol."""
        for cause in causes_of(self.variant):
            if self.behaves_alike(simpler := drop(self.variant, cause)):
                self.variant = simpler
