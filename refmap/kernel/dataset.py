"""What is evaluated: images, classes, truths and detections."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from refmap.conventions import BoxForm
from refmap.exceptions import InputError

Doubles: TypeAlias = NDArray[np.float64]
Flags: TypeAlias = NDArray[np.bool_]
Indices: TypeAlias = NDArray[np.signedinteger[Any]]


@dataclass(frozen=True)
class Notice:
    """Something legal in the input that moves a number. Programs can rely on ``code``."""

    code: str
    message: str


@dataclass(frozen=True)
class Source:
    """A file or folder that was read, with the digest of its content."""

    role: str
    path: str
    format: str
    sha256: str


@dataclass(frozen=True, eq=False, kw_only=True)
class Boxes:
    """One row for each box, in input order (:clause:`dataset.records`)."""

    image: Indices  # into Dataset.images
    label: Indices  # into Dataset.classes
    box: Doubles  # four columns, in the form that they came in
    form: BoxForm
    record: Indices  # the row's place in the input, from 0; it survives `take`

    def __len__(self) -> int:
        return len(self.image)


@dataclass(frozen=True, eq=False, kw_only=True)
class Truths(Boxes):
    """The annotated objects."""

    difficult: Flags
    crowd: Flags
    area: Doubles  # NaN where the input states none
    annotation_id: NDArray[np.object_]  # None where there is none; the kernel never reads it


@dataclass(frozen=True, eq=False, kw_only=True)
class Detections(Boxes):
    """The detector's scored boxes."""

    score: Doubles


@dataclass(frozen=True, eq=False, kw_only=True)
class Dataset:
    """Truths and detections over the same images and classes (:clause:`dataset.records`)."""

    images: tuple[str, ...]
    classes: tuple[str, ...]
    truths: Truths
    detections: Detections
    in_pixels: bool = True  # False where boxes are fractions of an image of unknown size
    notices: tuple[Notice, ...] = ()
    sources: tuple[Source, ...] = ()

    def __repr__(self) -> str:
        return (
            f"Dataset({len(self.images)} images, {len(self.classes)} classes, "
            f"{len(self.truths)} truths, {len(self.detections)} detections)"
        )


Rows = TypeVar("Rows", bound=Boxes)


def take(boxes: Rows, rows: Indices | Flags) -> Rows:
    """Some rows of a table, each whole (:clause:`dataset.records`)."""
    columns = {f.name: getattr(boxes, f.name)[rows] for f in fields(boxes) if f.name != "form"}
    return replace(boxes, **columns)


def group(boxes: Boxes, dataset: Dataset) -> Indices:
    """One number for each image and class: only its boxes can meet (:clause:`dataset.groups`)."""
    return boxes.image.astype(np.int64) * len(dataset.classes) + boxes.label


def subset(
    dataset: Dataset, images: Sequence[str] | None, classes: Sequence[str] | None
) -> Dataset:
    """Only the named images and classes, in the dataset's order (:clause:`dataset.subset`)."""
    if images is None and classes is None:
        return dataset
    image_kept = _named(dataset.images, images, "image")
    class_kept = _named(dataset.classes, classes, "class")

    def within(boxes: Rows) -> Rows:
        kept = take(boxes, image_kept[boxes.image] & class_kept[boxes.label])
        image = np.cumsum(image_kept)[kept.image] - 1
        return replace(kept, image=image, label=np.cumsum(class_kept)[kept.label] - 1)

    return replace(
        dataset,
        images=tuple(dataset.images[i] for i in np.flatnonzero(image_kept)),
        classes=tuple(dataset.classes[i] for i in np.flatnonzero(class_kept)),
        truths=within(dataset.truths),
        detections=within(dataset.detections),
    )


def _named(names: Sequence[str], wanted: Sequence[str] | None, kind: str) -> Flags:
    """Which of the names are wanted (:clause:`dataset.subset`)."""
    chosen = set(names if wanted is None else wanted)
    if unknown := chosen.difference(names):
        known = ", ".join(map(repr, names[:5]))
        raise InputError(f"the data has no {kind} {min(unknown)!r}; use names such as {known}")
    return np.array([name in chosen for name in names], dtype=bool)


def pool_classes(dataset: Dataset) -> Dataset:
    """Every box in one class, ordered by its own class (:clause:`dataset.class-agnostic`)."""

    def pooled(boxes: Rows) -> Rows:
        by_class = take(boxes, np.argsort(boxes.label, kind="stable"))
        return replace(by_class, label=np.zeros_like(boxes.label))

    truths, detections = pooled(dataset.truths), pooled(dataset.detections)
    return replace(dataset, classes=("all",), truths=truths, detections=detections)
