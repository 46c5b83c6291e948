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
from refmap.oracle.diagnosis.comparison import Bench
from refmap.oracle.diagnosis.rounding import is_flip
from refmap.oracle.scenes.scene import Scene
from refmap.oracle.scenes.shrink import shrink

FAMILIES = ("precision", "recall", "sizes", "undefined")  # from the most general difference down
ROUNDING = "rounding"
TRIES_OF_AN_AIM, TRIES_OF_A_FAMILY = 2, 16
SWEEPS = 6
SAMPLE = 12  # the scenes on which rivals are ranked, before any is put to all of them
FINALISTS = 3
MENDED_FOR_EACH_SPOILT = 5  # not endless, since a cause not yet found may cancel this one
HANGS_WHILE_SHRINKING = 2


class Difference(NamedTuple):
    """One metric of one scene in which the evaluator differs, and what sort of metric it is."""

    scene: Scene
    metric: str
    family: str


class Search:
    """The best ``variant`` so far, and the shrunk differences that it leaves ``unexplained``."""

    def __init__(self, bench: Bench, start: Variant, evidence: Sequence[Scene]) -> None:
        self.bench, self.evidence = bench, evidence
        self.start = self.variant = start
        self.unexplained: list[Difference] = []
        self._shrunk: dict[Difference, Scene] = {}
        self._last_hang = bench.hangs + HANGS_WHILE_SHRINKING

    def explain(self, scenes: Sequence[Scene]) -> None:
        """Adopt causes until none mends any more of the differences in these scenes."""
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
        return any(self.bench.agrees(without, d.scene, d.metric) for d in left)

    def may_ask(self) -> bool:
        """Each hang costs a whole timeout, so shrinking gives up after a few."""
        return self.bench.hangs < self._last_hang

    def differences(self, scene: Scene) -> list[Difference]:
        """Every metric in which the evaluator differs from the variant."""
        wrong = self.bench.wrong(self.variant, scene)
        return [Difference(scene, name, self._family(scene, name)) for name in wrong]

    def behaves_alike(self, other: Variant) -> bool:
        """Whether another variant is right wherever this one is."""
        ordered = sorted(self.evidence, key=lambda scene: not self._moved_from_base(scene))
        return all(
            set(self.bench.wrong(other, scene)) <= set(self.bench.wrong(self.variant, scene))
            for scene in ordered
        )

    def _moved_from_base(self, scene: Scene) -> bool:
        return bool(self.bench.wrong(Variant(self.variant.name, self.variant.base), scene))

    def _family(self, scene: Scene, metric: str) -> str:
        values = self.bench.actual(scene)[metric], self.bench.value(self.variant, scene, metric)
        meaning = metrics_of(self.bench.protocol)[metric]
        if None in values:
            return "undefined"
        return "sizes" if meaning.size_range else "precision" if meaning.kind == "AP" else "recall"

    def _sweep(self, scenes: Sequence[Scene], adopting: bool = True) -> None:
        """Try a few differences of each aim, the smallest scenes first."""
        self.unexplained = []
        of_aim: Counter[tuple[str, bool]] = Counter()
        of_family: Counter[str] = Counter()
        frequency = Counter(name for s in scenes for name in self.bench.wrong(self.variant, s))
        for scene in sorted(scenes, key=Scene.box_count):
            for lead in self._leads(scene, frequency):
                key = scene.aim, lead.family == "undefined"
                if of_aim[key] >= TRIES_OF_AN_AIM or of_family[lead.family] >= TRIES_OF_A_FAMILY:
                    continue
                small = self._shrink(lead)
                if adopting and (better := self._confirmed(small)):
                    self.variant = better
                    break
                if is_flip(self.bench, self.variant, small.scene, small.metric):
                    small = small._replace(family=ROUNDING)
                of_aim[key] += 1
                of_family[small.family] += 1
                self.unexplained.append(small)

    def _leads(self, scene: Scene, frequency: Counter[str]) -> Iterator[Difference]:
        """The most telling difference in a value, and then in whether there is one."""
        ranked = sorted(
            self.differences(scene), key=lambda d: (FAMILIES.index(d.family), -frequency[d.metric])
        )
        yield from [d for d in ranked if d.family != "undefined"][:1]
        yield from [d for d in ranked if d.family == "undefined"][:1]

    def _shrink(self, lead: Difference) -> Difference:
        def shows(scene: Scene) -> bool:
            if (
                not self.may_ask()
                or self.bench.agrees(self.variant, scene, lead.metric) is not False
            ):
                return False
            return self._family(scene, lead.metric) == lead.family

        if lead not in self._shrunk or not shows(self._shrunk[lead]):
            self._shrunk[lead] = shrink(lead.scene, shows)
        return lead._replace(scene=self._shrunk[lead])

    def _confirmed(self, small: Difference) -> Variant | None:
        """The best of the variants that reproduce a value, if other scenes bear one out."""
        bench = self.bench
        rivals = [
            other
            for other in neighbours(self.variant, bench.reported)
            if bench.agrees(other, small.scene, small.metric)
        ]
        differing = [scene for scene in self.evidence if bench.wrong(self.variant, scene)]
        sample = differing[:: max(1, len(differing) // SAMPLE)]
        rivals.sort(key=lambda other: (-self._mended(other, sample), len(causes_of(other))))
        to_mend = sum(len(bench.wrong(self.variant, scene)) for scene in differing)
        gains: dict[Variant, int] = {}
        for other in rivals:
            if (gain := self._gain(other, differing)) > 0:
                gains[other] = gain
            if gain == to_mend or len(gains) == FINALISTS:
                break
        return max(gains, key=lambda other: (gains[other], -len(causes_of(other))), default=None)

    def _mended(self, other: Variant, scenes: Sequence[Scene]) -> int:
        """How many fewer values are wrong under the other variant."""
        wrong = self.bench.wrong
        return sum(len(wrong(self.variant, s)) - len(wrong(other, s)) for s in scenes)

    def _gain(self, other: Variant, differing: Sequence[Scene]) -> int:
        """The values that it mends in all; 0 unless it mends two scenes and spoils next to none."""
        mended = [scene for scene in differing if self._mended(other, [scene]) > 0]
        if len(mended) < 2:
            return 0
        # Most scenes have some undefined metric, so mending those buys no right to spoil others.
        credit = sum(any(d.family != "undefined" for d in self.differences(s)) for s in mended)
        spoilt = 0
        for scene in self.evidence:
            spoilt += self._mended(other, [scene]) < 0
            if spoilt * MENDED_FOR_EACH_SPOILT > credit:
                return 0
        return self._mended(other, self.evidence)

    def _prune(self) -> None:
        """Drop each cause that the evidence does not need, such as the rest of a named protocol."""
        for cause in causes_of(self.variant):
            if self.behaves_alike(simpler := drop(self.variant, cause)):
                self.variant = simpler
