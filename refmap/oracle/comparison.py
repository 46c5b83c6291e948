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
from refmap.reference.evaluation import evaluate_dataset

Reply: TypeAlias = dict[str, Any] | Failure | Declined  # values by name, or why there are none

LAST_DIGITS = 1e-11  # what the order of a sum can change
MOST_HANGS = 8
NOT_REPORTED = math.nan  # a metric that a variant lacks; it equals nothing
VALUE_KINDS = ("precision", "recall", "sizes", "undefined")  # from the most general difference down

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
        """Return the evaluator's reply to a scene, which is sent only the first time.

        It also notes a hang, and whether the evaluator overwrote its input.
        """
        if scene not in self._replies:
            self.evaluator.overwrote = ""
            reply = self._replies[scene] = self._put(scene, **how)
            if self.evaluator.overwrote:
                self.overwritten[scene] = self.evaluator.overwrote
            self.hangs += isinstance(reply, Failure) and reply.kind == "hang"
            self.has_answered |= isinstance(reply, dict)
        return self._replies[scene]

    def asked(self) -> list[Scene]:
        """List the scenes asked so far, in order, except those declined or no longer in use."""
        return [scene for scene, reply in self._replies.items() if not isinstance(reply, Declined)]

    @property
    def may_ask(self) -> bool:
        """Whether experiments may go on. They end after a few hangs, which cost a timeout each."""
        return self.hangs < MOST_HANGS

    def answers(self, scene: Scene) -> bool:
        """Return whether a scene is valid and the evaluator gives values for it, asking if needed.

        After too many hangs, a new scene is no longer asked and counts as unanswered.
        """
        if scene not in self._replies and not (self.may_ask and is_valid(scene, self.protocol)):
            return False
        return bool(self.actual(scene))

    @abstractmethod
    def _put(self, scene: Scene, **how: Any) -> Reply:
        """Send a scene to the evaluator, and read its reply."""

    @abstractmethod
    def actual(self, scene: Scene) -> dict[str, Any]:
        """Return the evaluator's values that the protocol defines; none if it gave no answer."""

    @abstractmethod
    def wrong(self, variant: Variant, scene: Scene, among: Collection[str] = ()) -> list[str]:
        """Name the metrics in which the evaluator's answer for a scene differs from a variant's.

        A variant is a protocol with any mistakes. With ``among``, only those metrics are compared.
        """

    @abstractmethod
    def value_kind(self, variant: Variant, scene: Scene, name: str) -> str:
        """Classify a wrong value as ``precision``, ``recall``, ``sizes`` or ``undefined``.

        The third is a metric of an area range, and the last is one that only one side defines.
        Differences without a known cause are told apart, and named, by this.
        """

    @abstractmethod
    def unexplained_name(self, value_kind: str, scene: Scene) -> str:
        """Name a finding that has no known cause, given the kind of its wrong value."""

    @abstractmethod
    def evidence(self, base: Variant, others: Variant, scene: Scene, name: str) -> dict[str, Any]:
        """Return the fields of a :class:`Finding` that say which value is wrong, and how.

        ``base`` is the protocol that the evaluator should follow, and ``others`` is that protocol
        with the causes of all other findings.
        """

    @abstractmethod
    def gives(self, scene: Scene, finding: Finding) -> bool:
        """Return whether the evaluator gives on a scene the very value that a finding records."""

    def faulty_request(self, scene: Scene) -> dict[str, Any]:
        """Return the fields of a :class:`Finding` that name a failed or overwritten request.

        There are none unless a scene takes several requests, as a single stage's does.
        """
        return {}


class MetricComparison(Comparison):
    """Compares the metrics of a whole evaluator with the kernel's."""

    def __init__(self, evaluator: Evaluator, protocol: Protocol, tolerance: float) -> None:
        super().__init__(evaluator, protocol, tolerance)
        self.reported: dict[str, None] = {}  # every metric that it has answered with, in order
        self.expecting: Variant | None = None  # its values are computed while a process is busy

    def _put(self, scene: Scene, **how: Any) -> Reply:
        """Send a scene to the evaluator, and note which metrics its answer holds."""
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
        """Return the evaluator's answer to a scene, keeping only the metrics of the protocol.

        It is empty if the evaluator failed or declined. A metric that the evaluator gave for other
        scenes and omits here is ``None``, for undefined. So is the value of a class, such as
        ``AP[3]``, that it omits while it gives those of other classes.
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
        """Compute these metrics on a scene as an evaluator that follows the variant would.

        A metric that the variant does not define is NaN, which equals nothing.
        """
        own = {name: self.own_name(variant, name) for name in names}
        values = _kernel_values(variant, scene, own.values())
        return {name: values.get(own_name, NOT_REPORTED) for name, own_name in own.items()}

    def value(self, variant: Variant, scene: Scene, metric: str) -> float | None:
        """Compute one metric on a scene as an evaluator that follows the variant would."""
        return self.expected(variant, scene, [metric])[metric]

    def same(self, one: float | None, other: float | None) -> bool:
        """Return whether two values are both undefined, or within the tolerance."""
        return within(one, other, self.tolerance)

    def wrong(self, variant: Variant, scene: Scene, among: Collection[str] = ()) -> list[str]:
        """List the metrics in which the evaluator differs from a variant on a scene.

        With ``among``, only those are compared. Detections of a class that the ground truth does
        not list may be scored or dropped; either is right.
        """
        actual = self.actual(scene)
        names = [name for name in actual if not among or name in among]
        expected = self.expected(variant, scene, names)
        wrong = [name for name in names if not self.same(actual[name], expected[name])]
        if wrong and scene.origin == UNLISTED_CLASS:  # to drop the class at once is as right
            dropped = self.expected(variant, scene.listed_only, wrong)
            wrong = [name for name in wrong if not self.same(actual[name], dropped[name])]
        return wrong

    def value_kind(self, variant: Variant, scene: Scene, name: str) -> str:
        """Classify a wrong metric as ``precision``, ``recall``, ``sizes`` or ``undefined``.

        The third is a metric of an area range, and the last is one that only one side defines.
        """
        if None in (self.value(variant, scene, name), self.actual(scene)[name]):
            return "undefined"
        metric = metrics_of(self.protocol)[mean_of(name)]
        if metric.size_range:
            return "sizes"
        return "precision" if metric.kind == "AP" else "recall"

    def unexplained_name(self, value_kind: str, scene: Scene) -> str:
        """Name a finding without a known cause, such as ``unexplained-recall+crowd``.

        The name has the kind of the wrong metric, and the features that the scene uses.
        """
        return "+".join([f"unexplained-{value_kind}", *sorted(scene.features())])

    def evidence(self, base: Variant, others: Variant, scene: Scene, name: str) -> dict[str, Any]:
        """Return a finding's fields for one metric: its name, and its right and its given value.

        ``base`` is the protocol, and ``others`` adds the causes of all other findings. If those
        move the metric on this scene too, its value under them is added as the baseline.
        """
        due, with_others = self.value(base, scene, name), self.value(others, scene, name)
        fields = {"metric": name, "expected": due, "actual": self.actual(scene)[name]}
        if due is NOT_REPORTED:  # the protocol has no such metric
            return fields | {"expected": None}
        if self.same(due, with_others) or with_others is NOT_REPORTED:
            return fields
        return fields | {"baseline": others.label, "baseline_value": with_others}

    def gives(self, scene: Scene, finding: Finding) -> bool:
        """Return whether the evaluator gives on a scene the very value that a finding records.

        A replay keeps a saved finding's diagnosis only if so.
        """
        actual = self.actual(scene)
        return finding.metric in actual and self.same(actual[finding.metric], finding.actual)

    def own_name(self, variant: Variant, name: str) -> str:
        """Translate the name of a recall, such as ``AR100``, for a variant with other maxDets.

        An evaluator that answers with a list of 12 gets COCO's names whatever its maxDets, so
        recalls are paired by position. Any other name stays as it is.
        """
        if variant.protocol is self.protocol or not name.startswith("AR"):
            return name
        metric, (asked, own) = mean_of(name), map(_recall_names, (self.protocol, variant.protocol))
        by_position = metric not in own or all(each in self.reported for each in asked)
        if by_position and len(asked) == len(own) and metric in asked:
            return name.replace(metric, own[asked.index(metric)], 1)
        return name


def _kernel_values(variant: Variant, scene: Scene, names: Collection[str]) -> Metrics:
    """Compute, with a cache, the named metrics of a scene under a variant of a protocol.

    The result may hold further metrics, and lacks those that the variant does not define.
    """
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
    """Return a number of any type as a float. Undefined stays ``None``."""
    return None if value is None else float(value)


def parts_of(name: str) -> tuple[str, str]:
    """Split a name such as ``AP[3]`` into its metric and its class id, which a mean lacks."""
    metric, _, label = name.partition("[")
    return metric, label.removesuffix("]")


def mean_of(name: str) -> str:
    """Strip the class from a metric's name, so that both ``AP`` and ``AP[3]`` give ``AP``."""
    return name.partition("[")[0]


def confirm_by_reference(finding: Finding, protocol: Protocol) -> None:
    """Raise an error if the plain reference disagrees with a finding's expected value.

    That value came from the fast kernel, and a fault there must not be blamed on the evaluator.
    Findings about crashes, arrays or a metric that the protocol lacks are not tested, and nor are
    those under a protocol with mistakes.
    """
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
    """Return whether two values are both undefined, or no further apart than the tolerance."""
    return one is other if one is None or other is None else abs(one - other) <= tolerance


@lru_cache(maxsize=256)
def _metric_names(protocol: Protocol) -> tuple[str, ...]:
    """Return the names of the metrics that a protocol defines, in COCO's order."""
    return tuple(metrics_of(protocol))


def _recall_names(protocol: Protocol) -> tuple[str, ...]:
    """List the names of a protocol's recalls at each max detections, such as ``AR100``."""
    return tuple(name for name in _metric_names(protocol) if re.match(r"AR\d", name))
