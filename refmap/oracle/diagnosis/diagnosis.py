"""What every step of a diagnosis shares: the evaluator, the variant that it fits, the scenes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from refmap.analysis.variants.variant import Variant
from refmap.oracle.causes import base_of
from refmap.oracle.comparison import VALUE_KINDS, Comparison, MetricComparison
from refmap.oracle.diagnosis.ties import some_order_gives
from refmap.oracle.experiments.invariants import broken_by
from refmap.oracle.findings import EITHER, Finding
from refmap.oracle.scenes.scene import CHEAP, Scene


class Difference(NamedTuple):
    """One wrong value on one scene. ``value_kind`` is precision, recall, sizes or undefined."""

    scene: Scene
    name: str
    value_kind: str


@dataclass(eq=False)
class Diagnosis:
    """An evaluator's answers to some scenes, beside the conventions and mistakes found so far.

    ``variant`` is the protocol under test with those conventions and mistakes applied.
    """

    comparison: Comparison
    variant: Variant
    scenes: Sequence[Scene]
    vectors: Collection[Scene] = ()  # those of the scenes that are conformance vectors
    any_tie_order: bool = False  # the evaluator takes equal scores in an order of its own

    @property
    def base(self) -> Variant:
        """The protocol that the evaluator is checked against."""
        return base_of(self.variant)

    def wrong_values(self, scene: Scene) -> list[str]:
        """Name the evaluator's values on a scene that are wrong even with the causes found.

        A value that the unchanged protocol gives is not listed.
        """
        wrong = self.comparison.wrong(self.variant, scene)
        return wrong and self.comparison.wrong(self.base, scene, wrong)

    def is_zero_for_undefined(self, scene: Scene, name: str) -> bool:
        """Return whether the evaluator gives 0 for a metric that is undefined on this scene."""
        comparison = self.comparison
        if not isinstance(comparison, MetricComparison) or comparison.actual(scene)[name] != 0:
            return False
        return comparison.value(self.variant, scene, name) is None

    def zeros_for_undefined(self, scene: Scene) -> list[str]:
        """Name the undefined metrics of a scene for which the evaluator gives 0."""
        names = self.wrong_values(scene)
        return [name for name in names if self.is_zero_for_undefined(scene, name)]

    def is_tie_order(self, scene: Scene, name: str) -> bool:
        """Return whether the evaluator's own order of equal scores can explain a wrong value."""
        comparison = self.comparison
        if not self.any_tie_order or not isinstance(comparison, MetricComparison):
            return False
        return some_order_gives(comparison, self.variant, scene, name)

    def unexplained(self, scene: Scene, value_kind: str = "") -> list[Difference]:
        """List the wrong values on a scene that nothing found so far explains.

        A 0 for an undefined metric, and a value that some order of ties gives, count as explained.
        The list has AP first, then recall, area ranges and undefined metrics. With ``value_kind``
        it has only one of these four.
        """
        found = [
            Difference(scene, name, self.comparison.value_kind(self.variant, scene, name))
            for name in self.wrong_values(scene)
            if not self.is_zero_for_undefined(scene, name) and not self.is_tie_order(scene, name)
        ]
        found.sort(key=lambda difference: VALUE_KINDS.index(difference.value_kind))
        return [difference for difference in found if value_kind in ("", difference.value_kind)]

    def differs(self, value_kind: str, scene: Scene) -> bool | None:
        """Return whether a scene has an unexplained wrong value; ``None`` if it gets no answer.

        ``value_kind`` restricts this to one kind of value, such as ``recall``; ``""`` takes all.
        """
        return bool(self.unexplained(scene, value_kind)) if self.comparison.answers(scene) else None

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
        """Build a finding whose example is the evaluator's wrong value ``name`` on one scene.

        ``counted`` has all the scenes that show the finding. ``others`` is the protocol with the
        causes of all other findings, by default all that were found. On a small scene, the
        invariants that the evaluator breaks are tested and added.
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
