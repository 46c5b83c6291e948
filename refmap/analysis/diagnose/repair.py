"""A fault of the input with its repair, as each part of the search returns it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from refmap.analysis.diagnose.evidence import LEAST_GAIN
from refmap.kernel.dataset import Dataset, Indices, take

NOWHERE = -1  # in place of an image or a class, for detections that a repair cannot place


@dataclass(frozen=True, eq=False)
class Repair:
    """One fault of the input, and how to undo it where that is possible."""

    cause: str
    summary: str
    evidence: str
    remedy: str
    apply: Callable[[Dataset], Dataset] | None = None
    parameters: Mapping[str, Any] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)  # of `load`, to the same effect
    least_gain: float | None = LEAST_GAIN  # None if the fault is stated whatever it does to AP
    of_truth: bool = False  # so a file of repaired detections does not carry it
    may_be_partial: bool = False  # no detector's own errors look like this fault on some images


def repaired(dataset: Dataset, repairs: Iterable[Repair]) -> Dataset:
    """Return the dataset after each repair in turn."""
    for repair in repairs:
        dataset = repair.apply(dataset) if repair.apply else dataset
    return dataset


def with_detections(dataset: Dataset, **columns: Any) -> Dataset:
    """Return the dataset with these columns of its detections replaced."""
    return replace(dataset, detections=replace(dataset.detections, **columns))


def with_truths(dataset: Dataset, **columns: Any) -> Dataset:
    """Return the dataset with these columns of its ground truth replaced."""
    return replace(dataset, truths=replace(dataset.truths, **columns))


def renumbered(dataset: Dataset, column: Literal["image", "label"], meant: Indices) -> Dataset:
    """Move the detections of each image or class ``n`` to ``meant[n]``; ``NOWHERE`` drops them."""
    numbers = meant[getattr(dataset.detections, column)]
    moved = with_detections(dataset, **{column: numbers})
    return replace(moved, detections=take(moved.detections, numbers != NOWHERE))


def whole_number(name: object) -> int | None:
    """Return an id as an integer, or ``None`` if it is not one that int64 can hold."""
    text = str(name)
    return int(text) if text.removeprefix("-").isdecimal() and len(text) < 19 else None
