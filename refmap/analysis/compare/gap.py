"""The gap between two protocols, split into one step for each convention."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from refmap.analysis.figures import NEGLIGIBLE, as_float
from refmap.analysis.workers import parallel_map
from refmap.conventions import Protocol
from refmap.exceptions import InputError
from refmap.kernel.curve import positives
from refmap.kernel.dataset import Dataset, Notice
from refmap.kernel.evaluate import Progress, Result, area_suffix, metrics_of
from refmap.kernel.matching import Outcome
from refmap.lookup import differences
from refmap.steps import evaluate, refusal


@dataclass(frozen=True)
class Step:
    """One convention changes from ``before`` to ``after``, and the metric moves to ``value``."""

    convention: str
    before: Any
    after: Any
    delta: float  # how far this change moves the metric, after the earlier steps
    value: float
    # how far the metric would move if this were the only change; None if it would be undefined
    alone: float | None


@dataclass(frozen=True)
class ClassChange:
    """A class's value before and after a step, and where its curve ends after it."""

    name: str
    before: float | None
    after: float | None
    truths_before: int  # the number of objects that must be found
    truths_after: int
    detections: int
    last_recall: float | None  # at the metric's lowest threshold; None where there is no curve
    last_precision: float | None


@dataclass(frozen=True)
class DetectionChange:
    """A detection whose outcome a step changes, at the lowest threshold where it does."""

    record: int  # the detection's index in the input, from 0
    image: str
    class_name: str
    score: float
    threshold: float
    before: str
    after: str


@dataclass(frozen=True, kw_only=True)
class Gap:
    """Why two protocols differ on one dataset. The steps sum to ``gap``, in this order."""

    metric: str
    from_protocol: str
    to_protocol: str
    from_value: float
    to_value: float
    conventions: dict[str, Any]  # the conventions that you set in both protocols
    steps: tuple[Step, ...]
    largest: Step | None  # None if no step moves the metric
    classes: tuple[ClassChange, ...]  # the classes that the largest step moves, furthest first
    # the detections whose outcome the largest step changes, best score first
    detections: tuple[DetectionChange, ...]
    notices: tuple[Notice, ...] = ()

    @property
    def gap(self) -> float:
        """The second protocol's value minus the first's."""
        return self.to_value - self.from_value


def split_gap(
    dataset: Dataset,
    start: tuple[str, Protocol],
    end: tuple[str, Protocol],
    metric: str,
    fixed: dict[str, Any],
    jobs: int | None,
    progress: Progress,
) -> Gap:
    """Split the gap between two protocols' metric into one step for each convention that differs.

    The conventions change one at a time, in the order of their table. Each is also tried as the
    only change. The classes and detections that the largest step moves are listed.
    """
    first, changes = start[1], differences(start[1], end[1])
    if first.true_masks == "redrawn" and "true_masks" in changes:
        # The settings of redrawn masks have an effect only while masks are still redrawn.
        changes["true_masks"] = changes.pop("true_masks")
    path = [first]
    for convention, value in changes.items():
        path.append(replace(path[-1], **{convention: value}))
    alone = [replace(first, **{convention: value}) for convention, value in changes.items()]

    def score(protocol: Protocol) -> float | None:
        """Return the metric under a protocol, or ``None`` if it is undefined or refused."""
        if refusal(dataset, protocol):  # a mixture of two protocols can apply to neither's data
            return None
        return as_float(evaluate(dataset, protocol, only=[metric]).metrics[metric])

    distinct = list(dict.fromkeys(path + alone))
    answers = parallel_map(score, distinct, jobs=jobs, progress=progress)
    scores = dict(zip(distinct, answers, strict=True))
    values = [value for protocol in path if (value := scores[protocol]) is not None]
    if len(values) < len(path):
        raise InputError(
            f"{metric} is undefined at some step from {start[0]} to {end[0]}, so the gap cannot"
            " be split; evaluate each protocol for the reason, or choose another metric"
        )
    steps = tuple(
        Step(
            convention,
            before=getattr(first, convention),
            after=value,
            delta=values[i + 1] - values[i],
            value=values[i + 1],
            alone=None if (single := scores[alone[i]]) is None else single - values[0],
        )
        for i, (convention, value) in enumerate(changes.items())
    )
    moving = [step for step in steps if abs(step.delta) > NEGLIGIBLE]
    largest = max(moving, key=lambda step: abs(step.delta), default=None)
    around = [] if largest is None else path[steps.index(largest) :][:2]
    results = [evaluate(dataset, protocol, only=[metric]) for protocol in around]
    return Gap(
        metric=metric,
        from_protocol=start[0],
        to_protocol=end[0],
        from_value=values[0],
        to_value=values[-1],
        conventions=fixed,
        steps=steps,
        largest=largest,
        classes=_moved_classes(metric, *results) if results else (),
        detections=_moved_detections(*results) if results else (),
    )


def _moved_classes(metric: str, before: Result, after: Result) -> tuple[ClassChange, ...]:
    """List the classes whose value differs between two results, the largest change first."""
    scope = metrics_of(after.protocol)[metric]
    size, threshold = area_suffix(scope.size_range), scope.thresholds[0]
    truths = [_objects_to_find(result) for result in (before, after)]
    counts = np.bincount(after.dataset.detections.label, minlength=len(after.dataset.classes))
    detections = dict(zip(after.dataset.classes, counts.tolist(), strict=True))

    def change(name: str) -> ClassChange:
        """Describe one class's value, counts and end of curve around the step."""
        old, new = (
            as_float(result.per_class.get(name, {}).get(metric)) for result in (before, after)
        )
        curve = None
        if detections.get(name):
            curve = after.curve(name, iou=threshold, size=size)
        ends = [float(c[-1]) for c in curve] if curve and len(curve.recall) else [None, None]
        were, are = (counted.get(name, 0) for counted in truths)
        return ClassChange(name, old, new, were, are, detections.get(name, 0), *ends)

    def distance(change: ClassChange) -> float:
        """Return how far a class's value moved, or 1 if it is defined on one side only."""
        if change.before is None or change.after is None:
            return float(change.before != change.after)  # it joins the mean, or leaves it
        return abs(change.after - change.before)

    changes = map(change, dict.fromkeys([*before.per_class, *after.per_class]))
    return tuple(
        sorted((c for c in changes if distance(c) > NEGLIGIBLE), key=distance, reverse=True)
    )


def _objects_to_find(result: Result) -> dict[str, int]:
    """Count the objects of each class that recall counts, in a result with one metric."""
    matches = next(iter(result.matches.values()))  # one metric has one area range
    counts = positives(matches, result.dataset).tolist()
    return dict(zip(result.dataset.classes, counts, strict=True))


def _moved_detections(before: Result, after: Result) -> tuple[DetectionChange, ...]:
    """List the detections whose outcome differs between two results, the highest score first."""
    # A subset, or pooled classes, renumbers the rows; the record stays.
    dataset, found = before.dataset, before.dataset.detections
    records = found.record, after.dataset.detections.record
    _, old_rows, new_rows = np.intersect1d(*records, return_indices=True)
    changes: dict[int, DetectionChange] = {}
    for key in sorted(before.matches.keys() & after.matches.keys()):
        old, new = before.matches[key].outcome[old_rows], after.matches[key].outcome[new_rows]
        for i in np.flatnonzero(old != new).tolist():
            if (row := int(old_rows[i])) not in changes:
                changes[row] = DetectionChange(
                    record=int(found.record[row]),
                    image=dataset.images[found.image[row]],
                    class_name=dataset.classes[found.label[row]],
                    score=float(found.score[row]),
                    threshold=key[1],
                    before=_in_words(old[i]),
                    after=_in_words(new[i]),
                )
    return tuple(sorted(changes.values(), key=lambda change: (-change.score, change.record)))


def _in_words(outcome: int) -> str:
    """Name an outcome, such as ``false positive``."""
    return Outcome(outcome).name.lower().replace("_", " ")
