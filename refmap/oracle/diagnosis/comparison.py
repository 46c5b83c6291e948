"""An evaluator beside the reference: what each says about a scene, and where they differ."""

import math
import re
from collections.abc import Collection, Container, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from typing import Any
from weakref import WeakKeyDictionary

from refmap.analysis.variants.variant import Variant, run
from refmap.conventions import Protocol
from refmap.kernel.evaluate import metrics_of
from refmap.oracle.findings import Finding
from refmap.oracle.harness.answers import Answer, Failure, Metrics
from refmap.oracle.harness.evaluators import Evaluator
from refmap.oracle.scenes.scene import UNLISTED_CLASS, Scene
from refmap.reference.average import mean
from refmap.reference.coco import read_dataset
from refmap.reference.evaluate import evaluate_dataset

LAST_DIGITS = 1e-11  # what the order of a sum can change
NOT_REPORTED = math.nan  # a metric that a variant lacks; it equals nothing

# A scene's results last as long as the scene does.
_RESULTS: WeakKeyDictionary[Scene, dict[Variant, Metrics]] = WeakKeyDictionary()


def _kernel_values(variant: Variant, scene: Scene, names: Collection[str]) -> Metrics:
    """The kernel's values for a variant, by the variant's own names."""
    known = _RESULTS.setdefault(scene, {}).setdefault(variant, {})
    missing = [n for n in names if n not in known and mean_of(n) in _metric_names(variant.protocol)]
    if missing:
        result = run(scene.dataset(), variant, list(dict.fromkeys(map(mean_of, missing))))
        dataset = scene.dataset()
        classes = dict(zip(map(str, dataset.class_ids or ()), dataset.classes, strict=False))
        for name in missing:
            metric, label = parts_of(name)
            row = result.per_class.get(classes.get(label, ""), {}) if label else result.metrics
            known[name] = None if (value := row.get(metric)) is None else float(value)
    return known


def parts_of(name: str) -> tuple[str, str]:
    """The metric and the class id in a name such as ``AP[3]``. A mean has no class."""
    metric, _, label = name.partition("[")
    return metric, label.removesuffix("]")


def mean_of(name: str) -> str:
    """The metric of which a name is the mean, or one class's value."""
    return parts_of(name)[0]


def confirm(finding: Finding, protocol: Protocol) -> None:
    """The kernel does the searching, but a value is shown only if the reference gives it too."""
    if finding.metric is None or finding.request is not None:
        return
    metric, label = parts_of(finding.metric)
    if metrics_of(protocol)[metric].size_range is None:
        protocol = replace(protocol, size_ranges=())  # a quarter of the work
    dataset = read_dataset(*Scene(finding.truth, finding.detections).declared(), protocol)
    result = evaluate_dataset(dataset, protocol)
    due = mean(result.tables[metric].get(label, {}).values()) if label else result.metrics[metric]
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
        self._wrong: WeakKeyDictionary[Scene, dict[Variant, list[str]]] = WeakKeyDictionary()

    def ask(self, scene: Scene, **how: Any) -> Answer:
        """The evaluator's answer."""
        if scene not in self._answers:
            answer = self._answers[scene] = self.evaluator.ask(*scene.documents, **how)
            self.hangs += isinstance(answer, Failure) and answer.kind == "hang"
            names = dict.fromkeys(map(mean_of, answer if isinstance(answer, dict) else ()))
            if not names.keys() <= self.reported.keys():
                self.reported |= names
                self._wrong.clear()
        return self._answers[scene]

    def actual(self, scene: Scene) -> Metrics:
        """Those of the evaluator's numbers that the protocol defines; none if it failed.

        A metric that it gives elsewhere and leaves out here is undefined here, and so is a class
        that it leaves out beside others.
        """
        if not isinstance(given := self.ask(scene), dict):
            return {}
        means = [name for name in _metric_names(self.protocol) if name in self.reported]
        by_class = {mean_of(name) for name in given if name != mean_of(name)}
        labels = () if self.protocol.class_agnostic else scene.ids("categories")
        classes = [f"{name}[{label}]" for name in means if name in by_class for label in labels]
        classes += [name for name in given if labels and mean_of(name) in means]
        return {name: given.get(name) for name in [*means, *classes]}

    def expected(self, variant: Variant, scene: Scene, names: Iterable[str]) -> Metrics:
        """What the evaluator would answer if it were the variant."""
        own = {name: self._own_name(variant, name) for name in names}
        values = _kernel_values(variant, scene, own.values())
        return {name: values.get(own_name, NOT_REPORTED) for name, own_name in own.items()}

    @contextmanager
    def expecting(self, variant: Variant, scenes: Iterable[Scene]) -> Iterator[None]:
        """Work out these scenes' values meanwhile, in the time spent waiting for a process."""
        pool = ThreadPoolExecutor(1)
        try:
            for scene in scenes if self.evaluator.is_a_process else ():
                pool.submit(_kernel_values, variant, scene, _metric_names(variant.protocol))
            yield
        finally:
            pool.shutdown(cancel_futures=True)

    def value(self, variant: Variant, scene: Scene, metric: str) -> float | None:
        """One of the expected numbers."""
        return self.expected(variant, scene, [metric])[metric]

    def same(self, one: float | None, other: float | None) -> bool:
        """Whether two values are both undefined, or within the tolerance."""
        return within(one, other, self.tolerance)

    def wrong(self, variant: Variant, scene: Scene, among: Container[str] = ()) -> list[str]:
        """The values in which the evaluator differs from the variant, ``among`` some metrics."""
        self.ask(scene)  # first, since a new metric empties the cache
        if not among and (known := self._wrong.setdefault(scene, {}).get(variant)) is not None:
            return known
        actual = self.actual(scene)
        names = [name for name in actual if not among or mean_of(name) in among]
        expected = self.expected(variant, scene, names)
        wrong = [name for name in names if not self.same(actual[name], expected[name])]
        if wrong and scene.aim == UNLISTED_CLASS:  # to drop the class at once is as right
            dropped = self.expected(variant, scene.listed_only, wrong)
            wrong = [name for name in wrong if not self.same(actual[name], dropped[name])]
        return wrong if among else self._wrong[scene].setdefault(variant, wrong)

    def agrees(self, variant: Variant, scene: Scene, metric: str) -> bool | None:
        """Whether the evaluator gives the variant's value; ``None`` if it gives no such metric."""
        actual = self.actual(scene)
        if metric not in actual:
            return None
        return self.same(actual[metric], self.value(variant, scene, metric))

    def _own_name(self, variant: Variant, name: str) -> str:
        """A list of 12 numbers has COCO's names, whatever the caps behind them."""
        if variant.protocol is self.protocol or not name.startswith("AR"):
            return name
        metric, (asked, own) = mean_of(name), map(_capped_names, (self.protocol, variant.protocol))
        by_position = metric not in own or all(each in self.reported for each in asked)
        if by_position and len(asked) == len(own) and metric in asked:
            return name.replace(metric, own[asked.index(metric)], 1)
        return name


@lru_cache(maxsize=256)
def _capped_names(protocol: Protocol) -> tuple[str, ...]:
    return tuple(name for name in _metric_names(protocol) if re.match(r"AR\d", name))
