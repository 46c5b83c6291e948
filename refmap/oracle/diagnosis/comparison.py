"""An evaluator beside the reference: what each says about a scene, and where they differ."""

import math
from collections.abc import Iterable
from functools import lru_cache
from weakref import WeakKeyDictionary

from refmap import reference
from refmap.analysis.variants.variant import Variant, run
from refmap.conventions import Protocol
from refmap.kernel.evaluate import metrics_of
from refmap.oracle.findings import Finding
from refmap.oracle.harness.answers import Answer, Failure, Metrics
from refmap.oracle.harness.evaluators import Evaluator
from refmap.oracle.scenes.scene import Scene

LAST_DIGITS = 1e-12  # what the order of a sum can change
NOT_REPORTED = math.nan  # a metric that a variant lacks; it equals nothing

# A scene's results last as long as the scene does.
_RESULTS: WeakKeyDictionary[Scene, dict[Variant, Metrics]] = WeakKeyDictionary()


def _kernel_values(variant: Variant, scene: Scene, names: Iterable[str]) -> Metrics:
    """The kernel's values for a variant, by the variant's own names."""
    known = _RESULTS.setdefault(scene, {}).setdefault(variant, {})
    defined = _metric_names(variant.protocol)
    if wanted := [name for name in names if name in defined and name not in known]:
        result = run(scene.dataset(), variant, wanted)
        known.update({name: v if v is None else float(v) for name, v in result.metrics.items()})
    return known


def confirm(finding: Finding, protocol: Protocol) -> None:
    """The kernel does the searching, but a value is shown only if the reference gives it too."""
    if finding.metric is not None:
        due = reference.evaluate(finding.truth, finding.detections, protocol)[finding.metric]
        if not within(None if due is None else float(due), finding.expected, LAST_DIGITS):
            raise RuntimeError(f"a fault in refmap: its reference gives {due} on {finding!r}")


def within(one: float | None, other: float | None, tolerance: float) -> bool:
    """Whether two values are both undefined, or no further apart than the tolerance."""
    return one is other if one is None or other is None else abs(one - other) <= tolerance


@lru_cache(maxsize=256)
def _metric_names(protocol: Protocol) -> tuple[str, ...]:
    return tuple(metrics_of(protocol))


class Oracle:
    """Asks the evaluator about each scene once, and compares it with variants of a protocol."""

    def __init__(self, evaluator: Evaluator, protocol: Protocol, tolerance: float) -> None:
        self.evaluator, self.protocol, self.tolerance = evaluator, protocol, tolerance
        self.reported: dict[str, None] = {}  # every name that it has answered with, in order
        self.hangs = 0
        self._answers: WeakKeyDictionary[Scene, Answer] = WeakKeyDictionary()

    def ask(self, scene: Scene) -> Answer:
        """The evaluator's answer."""
        if scene not in self._answers:
            answer = self._answers[scene] = self.evaluator.ask(scene.truth, scene.detections)
            self.hangs += isinstance(answer, Failure) and answer.kind == "hang"
            self.reported |= dict.fromkeys(answer if isinstance(answer, dict) else ())
        return self._answers[scene]

    def actual(self, scene: Scene) -> Metrics:
        """Those of the evaluator's numbers that the protocol defines; none if it failed."""
        answer = self.ask(scene)
        given = answer if isinstance(answer, dict) else {}
        return {name: given[name] for name in _metric_names(self.protocol) if name in given}

    def expected(self, variant: Variant, scene: Scene, names: Iterable[str]) -> Metrics:
        """What the evaluator would answer if it were the variant."""
        own = {name: self._own_name(variant, name) for name in names}
        values = _kernel_values(variant, scene, own.values())
        return {name: values.get(own_name, NOT_REPORTED) for name, own_name in own.items()}

    def value(self, variant: Variant, scene: Scene, metric: str) -> float | None:
        """One of the expected numbers."""
        return self.expected(variant, scene, [metric])[metric]

    def same(self, one: float | None, other: float | None) -> bool:
        """Whether two values are both undefined, or within the tolerance."""
        return within(one, other, self.tolerance)

    def wrong(self, variant: Variant, scene: Scene) -> list[str]:
        """The metrics in which the evaluator differs from the variant."""
        actual = self.actual(scene)
        expected = self.expected(variant, scene, actual)
        return [name for name in actual if not self.same(actual[name], expected[name])]

    def agrees(self, variant: Variant, scene: Scene, metric: str) -> bool | None:
        """Whether the evaluator gives the variant's value; ``None`` if it gives no such metric."""
        actual = self.actual(scene)
        if metric not in actual:
            return None
        return self.same(actual[metric], self.value(variant, scene, metric))

    def _own_name(self, variant: Variant, name: str) -> str:
        """A list of 12 numbers has COCO's names, whatever the caps behind them."""
        if variant.protocol.caps == self.protocol.caps:
            return name
        asked, own = ([f"AR{cap}" for cap in p.caps] for p in (self.protocol, variant.protocol))
        by_position = len(asked) == len(own) and all(each in self.reported for each in asked)
        return own[asked.index(name)] if by_position and name in asked else name
