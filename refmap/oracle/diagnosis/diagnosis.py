"""What every step of a diagnosis shares: the evaluator, the variant that it fits, the scenes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from refmap.analysis.variants.variant import Variant
from refmap.oracle.causes import base_of
from refmap.oracle.comparison import FAMILIES, Comparison, MetricComparison
from refmap.oracle.diagnosis.ties import some_order_gives
from refmap.oracle.experiments.invariants import broken_by
from refmap.oracle.findings import EITHER, Finding
from refmap.oracle.scenes.scene import CHEAP, Scene


class Difference(NamedTuple):
    """One value of one scene that is wrong, and the family of difference that it belongs to."""

    scene: Scene
    name: str
    family: str


@dataclass(eq=False)
class Diagnosis:
    """An evaluator's answers to some ``scenes``, beside the ``variant`` that was assembled."""

    comparison: Comparison
    variant: Variant
    scenes: Sequence[Scene]
    vectors: Collection[Scene] = ()  # those of the scenes that are conformance vectors
    any_tie_order: bool = False  # the evaluator takes equal scores in an order of its own

    @property
    def base(self) -> Variant:
        """The protocol that the evaluator is checked against."""
        return base_of(self.variant)

    def departures(self, scene: Scene) -> list[str]:
        """The names of the values that neither the protocol nor the assembled variant gives."""
        wrong = self.comparison.wrong(self.variant, scene)
        return wrong and self.comparison.wrong(self.base, scene, wrong)

    def is_zero_for_undefined(self, scene: Scene, name: str) -> bool:
        """Whether the evaluator gives 0 for a metric that has no ground truth to be about."""
        comparison = self.comparison
        if not isinstance(comparison, MetricComparison) or comparison.actual(scene)[name] != 0:
            return False
        return comparison.value(self.variant, scene, name) is None

    def is_tie_order(self, scene: Scene, name: str) -> bool:
        """Whether the evaluator's own order of equal scores can account for a wrong value."""
        comparison = self.comparison
        if not self.any_tie_order or not isinstance(comparison, MetricComparison):
            return False
        return some_order_gives(comparison, self.variant, scene, name)

    def left(self, scene: Scene, family: str = "") -> list[Difference]:
        """The differences, all or of one family, that no named cause explains; general first."""
        found = [
            Difference(scene, name, self.comparison.family(self.variant, scene, name))
            for name in self.departures(scene)
            if not self.is_zero_for_undefined(scene, name) and not self.is_tie_order(scene, name)
        ]
        found.sort(key=lambda difference: FAMILIES.index(difference.family))
        return [difference for difference in found if family in ("", difference.family)]

    def differs(self, family: str, scene: Scene) -> bool | None:
        """Whether a scene has an unexplained difference; ``None`` if it gets no answer."""
        return bool(self.left(scene, family)) if self.comparison.answers(scene) else None

    def finding(
        self,
        scene: Scene,
        name: str,
        causes: Sequence[str],
        counted: Collection[Scene],
        explanation: str,
        others: Variant | None = None,
        **fields: Any,
    ) -> Finding:
        """A finding that shows one value of one scene, and stands for the ``counted`` scenes.

        ``others`` has the causes of all other findings. By default it is the assembled variant.
        """
        comparison, (truth, detections) = self.comparison, scene.documents
        evidence = comparison.evidence(self.base, others or self.variant, scene, name)
        is_cheap = scene.size() <= CHEAP and self.comparison.answers(scene)
        if is_cheap and isinstance(comparison, MetricComparison):
            fields.setdefault("invariants", broken_by(comparison, self.base, scene))
        return Finding(
            cause=EITHER.join(causes),
            causes=tuple(causes),
            explanation="\n".join([explanation, *evidence.pop("remarks", ())]),
            scenes=len(counted),
            vectors=tuple(each.origin for each in counted if each in self.vectors),
            truth=truth,
            detections=detections,
            **evidence,
            **fields,
        )
