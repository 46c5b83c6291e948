"""An evaluator beside refmap's kernel: what each says about a scene, and where they differ."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

from refmap.analysis.variants.variant import Variant, run
from refmap.conventions import Protocol
from refmap.kernel.evaluate import metrics_of
from refmap.oracle.findings import Finding
from refmap.oracle.harness.answers import Declined, Failure, Metrics
from refmap.oracle.harness.evaluators import Evaluator
from refmap.oracle.scenes.scene import UNLISTED_CLASS, Scene
from refmap.oracle.scenes.shapes import is_valid
from refmap.reference.average import mean
from refmap.reference.coco import read_dataset
from refmap.reference.evaluate import evaluate_dataset

Reply: TypeAlias = dict[str, Any] | Failure | Declined  # values by name, or why there are none

LAST_DIGITS = 1e-11  # what the order of a sum can change
MOST_HANGS = 8
NOT_REPORTED = math.nan  # a metric that a variant lacks; it equals nothing
FAMILIES = ("precision", "recall", "sizes", "undefined")  # from the most general difference down

# A scene's expected values last as long as the scene does.
_RESULTS: WeakKeyDictionary[Scene, dict[Variant, Metrics]] = WeakKeyDictionary()


class Comparison(ABC):
    """Asks an evaluator about each scene once, and compares its answer with any variant's.

    An answer maps names to values: metrics to numbers, or the names of arrays to arrays. Shrinking
    and diagnosis see only this interface, so they serve both. ``protocol`` gives the names.
    """

    def __init__(self, evaluator: Evaluator, protocol: Protocol, tolerance: float) -> None:
        self.evaluator, self.protocol, self.tolerance = evaluator, protocol, tolerance
        self.hangs = 0
        self.has_answered = False
        self.overwritten: dict[Scene, str] = {}  # what the evaluator changed in a call's input
        self._replies: WeakKeyDictionary[Scene, Reply] = WeakKeyDictionary()

    def ask(self, scene: Scene, **how: Any) -> Reply:
        """The evaluator's reply to a scene. It is asked only the first time."""
        if scene not in self._replies:
            self.evaluator.overwrote = ""
            reply = self._replies[scene] = self._put(scene, **how)
            if self.evaluator.overwrote:
                self.overwritten[scene] = self.evaluator.overwrote
            self.hangs += isinstance(reply, Failure) and reply.kind == "hang"
            self.has_answered |= isinstance(reply, dict)
        return self._replies[scene]

    def asked(self) -> list[Scene]:
        """The scenes that were put to the evaluator and are still in use, in order."""
        return [scene for scene, reply in self._replies.items() if not isinstance(reply, Declined)]

    @property
    def may_ask(self) -> bool:
        """Whether experiments may go on. They end after a few hangs, which cost a timeout each."""
        return self.hangs < MOST_HANGS

    def answers(self, scene: Scene) -> bool:
        """Whether a scene is valid input, and the evaluator gives values that can be compared."""
        if scene not in self._replies and not (self.may_ask and is_valid(scene, self.protocol)):
            return False
        return bool(self.actual(scene))

    @abstractmethod
    def _put(self, scene: Scene, **how: Any) -> Reply:
        """Send a scene to the evaluator, and read its reply."""

    @abstractmethod
    def actual(self, scene: Scene) -> dict[str, Any]:
        """The evaluator's values that the protocol defines; none if it failed or declined."""

    @abstractmethod
    def wrong(self, variant: Variant, scene: Scene, among: Collection[str] = ()) -> list[str]:
        """The names, all or those ``among`` some, whose values differ from the variant's."""

    @abstractmethod
    def family(self, variant: Variant, scene: Scene, name: str) -> str:
        """The sort of difference that a wrong value is: one of ``FAMILIES``."""

    @abstractmethod
    def unexplained_name(self, family: str, scene: Scene) -> str:
        """The name of a finding that has no known cause."""

    @abstractmethod
    def evidence(self, base: Variant, others: Variant, scene: Scene, name: str) -> dict[str, Any]:
        """The fields of a :class:`Finding` that say which value is wrong, and how.

        ``others`` is the base with the causes of all other findings.
        """

    @abstractmethod
    def gives(self, scene: Scene, finding: Finding) -> bool:
        """Whether the evaluator gives on a scene the very value that a finding records."""

    def faulty_request(self, scene: Scene) -> dict[str, Any]:
        """The fields of a :class:`Finding` that say which request failed, or was overwritten."""
        return {}


class MetricComparison(Comparison):
    """Compares the metrics of a whole evaluator with the kernel's."""

    def __init__(self, evaluator: Evaluator, protocol: Protocol, tolerance: float) -> None:
        super().__init__(evaluator, protocol, tolerance)
        self.reported: dict[str, None] = {}  # every metric that it has answered with, in order
        self.expecting: Variant | None = None  # its values are computed while a process is busy

    def _put(self, scene: Scene, **how: Any) -> Reply:
        """Send a scene, and note which metrics the answer holds."""
        meanwhile = None
        if self.expecting is not None:
            meanwhile = partial(self.expected, self.expecting, scene, self.metrics)
        reply = self.evaluator.ask(*scene.documents, meanwhile=meanwhile, **how)
        if isinstance(reply, dict):
            self.reported |= dict.fromkeys(map(mean_of, reply))
        return reply

    @property
    def metrics(self) -> list[str]:
        """The protocol's metrics that the evaluator has given so far. The first is the main one."""
        return [name for name in _metric_names(self.protocol) if name in self.reported]

    def actual(self, scene: Scene) -> Metrics:
        """The evaluator's numbers that the protocol defines; none if it failed or declined.

        A metric that it gives elsewhere and leaves out here is undefined here, and so is a class
        that it leaves out beside others.
        """
        if not isinstance(given := self.ask(scene), dict):
            return {}
        means = self.metrics
        by_class = {mean_of(name) for name in given if name != mean_of(name)}
        labels = scene.ids("categories") if by_class and not self.protocol.class_agnostic else ()
        classes = [f"{name}[{label}]" for name in means if name in by_class for label in labels]
        classes += [name for name in given if labels and mean_of(name) in means]
        return {name: given.get(name) for name in [*means, *classes]}

    def expected(self, variant: Variant, scene: Scene, names: Iterable[str]) -> Metrics:
        """What the evaluator would answer under these names if it were the variant."""
        own = {name: self.own_name(variant, name) for name in names}
        values = _kernel_values(variant, scene, own.values())
        return {name: values.get(own_name, NOT_REPORTED) for name, own_name in own.items()}

    def value(self, variant: Variant, scene: Scene, metric: str) -> float | None:
        """The variant's value of one metric on a scene."""
        return self.expected(variant, scene, [metric])[metric]

    def same(self, one: float | None, other: float | None) -> bool:
        """Whether two values are both undefined, or within the tolerance."""
        return within(one, other, self.tolerance)

    def wrong(self, variant: Variant, scene: Scene, among: Collection[str] = ()) -> list[str]:
        """The metrics, all or those ``among`` some, whose values differ from the variant's."""
        actual = self.actual(scene)
        names = [name for name in actual if not among or name in among]
        expected = self.expected(variant, scene, names)
        wrong = [name for name in names if not self.same(actual[name], expected[name])]
        if wrong and scene.origin == UNLISTED_CLASS:  # to drop the class at once is as right
            dropped = self.expected(variant, scene.listed_only, wrong)
            wrong = [name for name in wrong if not self.same(actual[name], dropped[name])]
        return wrong

    def family(self, variant: Variant, scene: Scene, name: str) -> str:
        """Whether a wrong metric is an AP, an AR, of a size range, or undefined on one side."""
        if None in (self.value(variant, scene, name), self.actual(scene)[name]):
            return "undefined"
        metric = metrics_of(self.protocol)[mean_of(name)]
        if metric.size_range:
            return "sizes"
        return "precision" if metric.kind == "AP" else "recall"

    def unexplained_name(self, family: str, scene: Scene) -> str:
        """A name such as ``unexplained-recall+crowd``: the family, and the scene's features."""
        return "+".join([f"unexplained-{family}", *sorted(scene.features())])

    def evidence(self, base: Variant, others: Variant, scene: Scene, name: str) -> dict[str, Any]:
        """A metric with its two values, and a third where other causes move it on this scene."""
        due, with_others = self.value(base, scene, name), self.value(others, scene, name)
        fields = {"metric": name, "expected": due, "actual": self.actual(scene)[name]}
        if due is NOT_REPORTED:  # the protocol has no such metric
            return fields | {"expected": None}
        if self.same(due, with_others) or with_others is NOT_REPORTED:
            return fields
        return fields | {"baseline": others.label, "baseline_value": with_others}

    def gives(self, scene: Scene, finding: Finding) -> bool:
        """Whether the evaluator gives on a scene the very value that a finding records."""
        actual = self.actual(scene)
        return finding.metric in actual and self.same(actual[finding.metric], finding.actual)

    def own_name(self, variant: Variant, name: str) -> str:
        """The variant's name for a metric: a list of 12 has COCO's names, whatever its maxDets."""
        if variant.protocol is self.protocol or not name.startswith("AR"):
            return name
        metric, (asked, own) = mean_of(name), map(_capped_names, (self.protocol, variant.protocol))
        by_position = metric not in own or all(each in self.reported for each in asked)
        if by_position and len(asked) == len(own) and metric in asked:
            return name.replace(metric, own[asked.index(metric)], 1)
        return name


def _kernel_values(variant: Variant, scene: Scene, names: Collection[str]) -> Metrics:
    """The kernel's values for a variant on a scene: at least those of the names that it defines."""
    known = _RESULTS.setdefault(scene, {}).setdefault(variant, {})
    missing = [name for name in names if name not in known]
    defined = _metric_names(variant.protocol) if missing else ()
    if missing := [name for name in missing if mean_of(name) in defined]:
        dataset = scene.dataset()
        result = run(dataset, variant, list(dict.fromkeys(map(mean_of, missing))))
        for name in result.metrics:
            known[name] = _as_float(result.metrics[name])
            for label, title in zip(dataset.class_ids or (), dataset.classes, strict=False):
                known[f"{name}[{label}]"] = _as_float(result.per_class.get(title, {}).get(name))
        for name in missing:
            known.setdefault(name, None)  # a class that the scene does not have
    return known


def _as_float(value: Any) -> float | None:
    """A number of any type as a float. Undefined stays ``None``."""
    return None if value is None else float(value)


def parts_of(name: str) -> tuple[str, str]:
    """The metric and the class id in a name such as ``AP[3]``. A mean has no class."""
    metric, _, label = name.partition("[")
    return metric, label.removesuffix("]")


def mean_of(name: str) -> str:
    """The metric that a name belongs to: ``AP`` for both ``AP`` and ``AP[3]``."""
    return name.partition("[")[0]


def confirm_by_reference(finding: Finding, protocol: Protocol) -> None:
    """Raise unless the reference gives a finding's expected value, which came from the kernel."""
    if finding.metric is None or finding.request is not None or protocol.mistakes:
        return
    metric, label = parts_of(finding.metric)
    if metric not in metrics_of(protocol):
        return
    if metrics_of(protocol)[metric].size_range is None:
        protocol = replace(protocol, size_ranges=())  # a quarter of the work
    dataset = read_dataset(*Scene(finding.truth, finding.detections).declared(), protocol)
    result = evaluate_dataset(dataset, protocol)
    due = mean(result.tables[metric].get(label, {}).values()) if label else result.metrics[metric]
    if not within(_as_float(due), finding.expected, LAST_DIGITS):
        raise RuntimeError(f"a fault in refmap: its reference gives {due} on {finding!r}")


def within(one: float | None, other: float | None, tolerance: float) -> bool:
    """Whether two values are both undefined, or no further apart than the tolerance."""
    return one is other if one is None or other is None else abs(one - other) <= tolerance


@lru_cache(maxsize=256)
def _metric_names(protocol: Protocol) -> tuple[str, ...]:
    """The names of the metrics that a protocol defines, in COCO's order."""
    return tuple(metrics_of(protocol))


def _capped_names(protocol: Protocol) -> tuple[str, ...]:
    """The names of a protocol's recalls at some max detections, such as ``AR100``."""
    return tuple(name for name in _metric_names(protocol) if re.match(r"AR\d", name))
