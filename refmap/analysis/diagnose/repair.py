"""What each family of causes hands back."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from refmap.kernel.dataset import Dataset, Indices, take

NOWHERE = -1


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
    least_gain: float | None = None  # the share of the repaired AP that must be due to it
    of_truth: bool = False  # so a file of repaired detections does not carry it


def repaired(dataset: Dataset, repairs: Iterable[Repair]) -> Dataset:
    """The dataset after each repair in turn."""
    for repair in repairs:
        dataset = repair.apply(dataset) if repair.apply else dataset
    return dataset


def with_detections(dataset: Dataset, **columns: Any) -> Dataset:
    return replace(dataset, detections=replace(dataset.detections, **columns))


def with_truths(dataset: Dataset, **columns: Any) -> Dataset:
    return replace(dataset, truths=replace(dataset.truths, **columns))


def renumbered(dataset: Dataset, column: Literal["image", "label"], meant: Indices) -> Dataset:
    """The detections under other images or classes, without those that go ``NOWHERE``."""
    numbers = meant[getattr(dataset.detections, column)]
    moved = with_detections(dataset, **{column: numbers})
    return replace(moved, detections=take(moved.detections, numbers != NOWHERE))


def whole_number(name: object) -> int | None:
    """An id as a number, if it is one."""
    text = str(name)
    return int(text) if text.removeprefix("-").isdecimal() and len(text) < 19 else None
