"""Finding the variant of a protocol that an evaluator implements.

A scene on which the two differ is shrunk until, with luck, one cause is left in it. Each cause that
reproduces the evaluator's value there is put to all the other scenes. One that stands is adopted
into the reference, so that the differences which it was hiding come into view.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import NamedTuple

from refmap.analysis.variants.variant import Variant
from refmap.kernel.evaluate import metrics_of
from refmap.oracle.diagnosis.causes import Suspect, causes_of, drop, neighbours, suspects
from refmap.oracle.diagnosis.comparison import Oracle, mean_of
from refmap.oracle.experiments.fitting import fitted_causes
from refmap.oracle.experiments.rounding import is_flip
from refmap.oracle.scenes.plainer import simplifications
from refmap.oracle.scenes.scene import Scene
from refmap.oracle.scenes.shapes import is_valid
from refmap.oracle.scenes.shrink import is_a_step, shrink

FAMILIES = ("precision", "recall", "sizes", "undefined")  # from the most general difference down
NEAR_THRESHOLD = "near-threshold"
TRIES_OF_AN_AIM = 2
TRIES_OF_A_FAMILY = {"precision": 12, "recall": 4, "sizes": 4, "undefined": 4}
TRIES, SWEEPS = 32, 6
SAMPLE = 5  # the scenes on which rivals are ranked, before any is put to all of them
FINALISTS = 2
CHEAP = 1000  # a larger scene is shrunk only if no smaller one shows anything
FIXED_FOR_EACH_BROKEN = 5  # not endless, since a cause not yet found may cancel this one
HANGS_WHILE_SHRINKING = 2


class Mismatch(NamedTuple):
    """One metric of one scene in which the evaluator differs, and what sort of metric it is."""

    scene: Scene
    metric: str
    family: str


class CauseSearch:
    """The best ``variant`` so far, and the shrunk differences that it leaves ``unexplained``."""

    def __init__(self, oracle: Oracle, start: Variant, evidence: list[Scene]) -> None:
        self.oracle, self.evidence = oracle, evidence
        self.start = self.variant = start
        self.base = Variant(start.name, start.base)
        self.unexplained: list[Mismatch] = []
        self._shrunk: dict[tuple[Scene, str], Scene] = {}
        self._neighbours: dict[Variant, list[Variant]] = {}
        self._in_vain: set[object] = set()  # sorts of shrunk scene for which no cause was found
        self._families = {
            name: "sizes" if metric.size_range else "precision" if metric.kind == "AP" else "recall"
            for name, metric in metrics_of(oracle.protocol).items()
        }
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

    def _contradicted(self, cause: Suspect) -> bool:
        without = drop(self.variant, cause)
        left = (d for d in self.unexplained if d.family != NEAR_THRESHOLD)
        return any(self.oracle.agrees(without, d.scene, d.metric) for d in left)

    def may_ask(self) -> bool:
        """Each hang costs a whole timeout, so shrinking gives up after a few."""
        return self.oracle.hangs < self._last_hang

    @cached_property
    def fitted(self) -> list[Suspect]:
        """The causes whose numbers were read off the evaluator."""
        return list(fitted_causes(self.oracle)) if self.may_ask() else []

    def suspects(self, variant: Variant) -> list[Suspect]:
        """The causes worth trying, with those whose numbers were fitted to the evaluator."""
        return suspects(variant, self.oracle.reported, self.fitted)

    def differences(self, scene: Scene, family: str = "") -> list[Mismatch]:
        """Every value, or those of one family, in which the evaluator differs from the variant."""
        among = [name for name, own in self._families.items() if own == family]
        wrong = self.oracle.wrong(self.variant, scene, among)
        found = (Mismatch(scene, name, self._family(scene, name)) for name in wrong)
        return [each for each in found if family in ("", each.family)]

    def differs(self, family: str, scene: Scene) -> bool | None:
        """Whether a scene differs in this way; ``None`` if that cannot be told."""
        if not self.may_ask() or not is_valid(scene, self.oracle.protocol):
            return None
        return bool(self.differences(scene, family)) if self.oracle.actual(scene) else None

    def behaves_alike(self, other: Variant) -> bool:
        """Whether another variant is right wherever this one is."""
        ordered = sorted(self.evidence, key=lambda scene: not self._moved_from_base(scene))
        return all(
            set(self.oracle.wrong(other, scene)) <= set(self.oracle.wrong(self.variant, scene))
            for scene in ordered
        )

    def _moved_from_base(self, scene: Scene) -> bool:
        return bool(self.oracle.wrong(self.base, scene))

    def _family(self, scene: Scene, metric: str) -> str:
        values = self.oracle.actual(scene)[metric], self.oracle.value(self.variant, scene, metric)
        return "undefined" if None in values else self._families[mean_of(metric)]

    def _sweep(self, scenes: Sequence[Scene], adopting: bool = True) -> None:
        """Try a few differences of each aim, the smallest scenes first."""
        self.unexplained = []
        of_aim: Counter[tuple[str, bool]] = Counter()
        of_family: Counter[str] = Counter()
        frequency = Counter(name for s in scenes for name in self.oracle.wrong(self.variant, s))
        for scene in sorted(scenes, key=Scene.size):
            if scene.size() > CHEAP and self.unexplained:
                return
            for lead in self._leads(scene, frequency):
                key = scene.aim, lead.family == "undefined"
                is_spent = of_family[lead.family] >= TRIES_OF_A_FAMILY[lead.family]
                if is_spent or of_aim[key] >= TRIES_OF_AN_AIM or len(self.unexplained) >= TRIES:
                    continue
                small = self.shrunk(lead)
                is_tried = adopting and small.scene.size() <= 3 * CHEAP  # each rival costs a run
                if is_tried and (better := self._confirmed(small, scene.aim)):
                    self.variant = better
                    break
                if is_flip(self.oracle, self.variant, small.scene, small.metric):
                    small = small._replace(family=NEAR_THRESHOLD)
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

    def shrunk(self, lead: Mismatch) -> Mismatch:
        """A difference of the same family, on a small scene."""
        key, shows = (lead.scene, lead.family), partial(self.differs, lead.family)
        if key not in self._shrunk or not self.differences(self._shrunk[key], lead.family):
            self._shrunk[key] = shrink(lead.scene, shows)
        left = self.differences(self._shrunk[key], lead.family)
        return next((each for each in left if each.metric == lead.metric), left[0])

    def _confirmed(self, small: Mismatch, aim: str) -> Variant | None:
        """The best of the variants that reproduce a value, if other scenes bear one out."""
        oracle, (scene, metric, family) = self.oracle, small
        plainer = {edit.words: edit.apply(scene) for edit in simplifications(scene)}
        plainer = {words: other for words, other in plainer.items() if is_a_step(scene, other)}
        values = oracle.actual(scene)[metric], oracle.value(self.variant, scene, metric)
        sort = self.variant, len(self.evidence), scene.box_count(), metric, values, *plainer
        if sort in self._in_vain:
            return None
        self._in_vain.add(sort)
        if self.variant not in self._neighbours:
            self._neighbours[self.variant] = neighbours(self.variant, self.suspects(self.variant))
        # Many causes give one value by chance. Few also foretell which edits remove it.
        controls = [s for s in plainer.values() if self.differs(family, s) is False]
        rivals = [
            other
            for other in self._neighbours[self.variant]
            if oracle.agrees(other, scene, metric)
            and all(oracle.agrees(other, control, metric) is not False for control in controls)
        ]
        differing = sorted(filter(self.differences, self.evidence), key=Scene.size)
        alike = [s for s in differing if oracle.wrong(self.variant, s, [mean_of(metric)])]
        sample = [s for s in alike if s.aim == aim][:SAMPLE] + alike[:: 1 + len(alike) // SAMPLE]
        among = [mean_of(metric)]
        fixed = {other: [self._fixed(other, [s], among) for s in sample] for other in rivals}
        rivals = [other for other in rivals if max(fixed[other], default=0) > 0]
        rivals.sort(key=lambda other: (-sum(fixed[other]), len(causes_of(other))))
        to_fix = sum(len(oracle.wrong(self.variant, scene)) for scene in differing)
        gains: dict[Variant, int] = {}
        for other in rivals[: 2 * FINALISTS]:
            if (gain := self._gain(other, alike, among)) > 0:
                gains[other] = gain
            if gain == to_fix or len(gains) == FINALISTS:
                break
        return max(gains, key=lambda other: (gains[other], -len(causes_of(other))), default=None)

    def _fixed(self, other: Variant, scenes: Sequence[Scene], among: Sequence[str] = ()) -> int:
        """How many fewer values are wrong under the other variant."""
        wrong = partial(self.oracle.wrong, among=among)
        return sum(len(wrong(self.variant, s)) - len(wrong(other, s)) for s in scenes)

    def _gain(self, other: Variant, differing: Sequence[Scene], among: list[str]) -> int:
        """The values that it fixes in all; 0 unless it fixes two scenes and breaks next to none."""
        fixed = [s for s in differing if self._fixed(other, [s], among) > 0]
        if len(fixed) < 2:
            return 0
        # Most scenes have some undefined metric, so fixing those buys no right to break others.
        credit = sum(any(d.family != "undefined" for d in self.differences(s)) for s in fixed)
        for names in (among, ()):  # one metric costs a tenth of all, and refutes most rivals
            broken = 0
            for scene in sorted(self.evidence, key=Scene.size):
                broken += self._fixed(other, [scene], names) < 0
                if broken * FIXED_FOR_EACH_BROKEN > credit:
                    return 0
        return self._fixed(other, self.evidence)

    def _prune(self) -> None:
        """Drop each cause that the evidence does not need, such as the rest of a named protocol."""
        for cause in causes_of(self.variant):
            if self.behaves_alike(simpler := drop(self.variant, cause)):
                self.variant = simpler
