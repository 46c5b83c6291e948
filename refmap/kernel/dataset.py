"""What is evaluated: images, classes, ground truth and detections."""

import typing
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any, TypeAlias, TypeVar, get_args

import numpy as np
from numpy.typing import NDArray

from refmap.conventions import BoxForm, Protocol, Shape
from refmap.exceptions import InputError
from refmap.kernel.arithmetic import Number
from refmap.yolo_facts import YoloFacts

Float64s: TypeAlias = NDArray[np.float64]
Flags: TypeAlias = NDArray[np.bool_]
Indices: TypeAlias = NDArray[np.signedinteger[Any]]


@dataclass(frozen=True)
class Notice:
    """A warning about legal input that can move a number. Its ``code`` is stable."""

    code: str
    message: str


@dataclass(frozen=True)
class Source:
    """A file or folder that was read, with the digest of its content."""

    role: str
    path: str
    format: str
    sha256: str


class Shapes(typing.Protocol):
    """Masks, poses or polygons, one for each record of the input (:clause:`overlap.shapes`)."""

    @property
    def notices(self) -> tuple[Notice, ...]:
        """The notices that were raised as these shapes were read."""

    def overlaps(
        self,
        dataset: "Dataset",
        detection: Indices,
        truth: Indices,
        crowd: Flags,
        protocol: Protocol,
        floor: Number = 0,
        /,
    ) -> NDArray[Any]:
        """Compute the overlap of each pair of a detection's row and a ground-truth row.

        ``crowd`` flags the pairs whose ground truth is a crowd. An overlap below ``floor`` may be
        given as 0, if that saves work.
        """

    def boxes(self) -> Float64s:
        """Give the ``xywh`` bounding box of each record's shape."""

    def sizes(self, records: Indices, /) -> Float64s:
        """Give the area of each of these records' shapes."""

    def blank(self, records: Indices, /) -> Flags:
        """Flag the ground truth that has nothing to find, such as an unlabelled pose."""

    def plain(self, record: int, /) -> dict[str, Any]:
        """Give one record's shape as the fields of a COCO annotation."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Boxes:
    """A table with one row for each box, in input order (:clause:`dataset.records`)."""

    image: Indices  # into Dataset.images
    label: Indices  # into Dataset.classes
    box: Float64s  # four columns, in the form that they came in
    form: BoxForm
    record: Indices  # the row's index in the input, from 0; it survives `take`
    shapes: Mapping[str, Shapes] = field(default_factory=dict)  # by kind; may decode on first use

    def __len__(self) -> int:
        return len(self.image)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"shapes": {}} | state)  # the first release pickled no shapes


@dataclass(frozen=True, eq=False, kw_only=True)
class Truths(Boxes):
    """The ground-truth objects, one in each row."""

    difficult: Flags
    crowd: Flags
    area: Float64s  # NaN where the input states none
    annotation_id: NDArray[np.object_]  # None where there is none; the kernel never reads it
    ignore: Flags | None = None  # None where the input has no such flag


@dataclass(frozen=True, eq=False, kw_only=True)
class Detections(Boxes):
    """The detector's scored boxes."""

    score: Float64s
    box_stated: bool = True  # False where `box` is only the bounding box of a shape
    area: Float64s | None = None  # stated only by a `COCO` object of pycocotools


@dataclass(frozen=True, eq=False, kw_only=True)
class Dataset:
    """Ground truth and detections over the same images and classes (:clause:`dataset.records`)."""

    images: tuple[str, ...]
    classes: tuple[str, ...]
    truths: Truths
    detections: Detections
    in_pixels: bool = True  # False where boxes are fractions of an image of unknown size
    notices: tuple[Notice, ...] = ()
    sources: tuple[Source, ...] = ()
    # The rest is None where the input does not say.
    image_sizes: Float64s | None = None  # each image's width and height, or NaN
    pictures: tuple[str | None, ...] | None = None  # each image's file on disk
    image_files: tuple[str | None, ...] | None = None  # each one's path, as stated or as found
    class_ids: tuple[int | str | None, ...] | None = None  # as the ground truth numbers them
    listed_image_ids: tuple[int | str, ...] | None = None  # as COCO ground truth lists them
    undeclared_images: frozenset[str] = frozenset()  # names that only the detections have
    undeclared_classes: frozenset[str] = frozenset()
    frequency: tuple[str, ...] | None = None  # each class's set, such as LVIS's r, c or f
    verified: Indices | None = None  # rows of image and label: the class was looked for there
    not_exhaustive: Indices | None = None  # likewise: not all its objects there are annotated
    benchmark: str | None = None  # the named protocol that the files are made for
    inverted: str | None = None  # the refusal of a protocol that does not delete inverted boxes
    yolo: YoloFacts = field(default_factory=YoloFacts)  # read by `refmap.steps`, not by the engines

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"yolo": YoloFacts()} | state)  # earlier releases pickled none

    def holds(self, what: str) -> bool:
        """Tell whether both tables have a kind of shape, or the input gave an optional field."""
        if what in get_args(Shape):
            return what == "box" or (what in self.truths.shapes and what in self.detections.shapes)
        return getattr(self, what) is not None

    def __repr__(self) -> str:
        return (
            f"Dataset({len(self.images)} images, {len(self.classes)} classes, "
            f"{len(self.truths)} objects, {len(self.detections)} detections)"
        )


BY_IMAGE = ("images", "image_sizes", "pictures", "image_files")
BY_CLASS = ("classes", "class_ids", "frequency")
Rows = TypeVar("Rows", bound=Boxes)


def take(boxes: Rows, rows: Indices | Flags) -> Rows:
    """Select some rows of a table of boxes, by index or by flag (:clause:`dataset.records`)."""
    columns: dict[str, Any] = {
        name: column[rows] for name, column in vars(boxes).items() if isinstance(column, np.ndarray)
    }
    return replace(boxes, **columns)


def group(boxes: Boxes, dataset: Dataset) -> Indices:
    """Give each box a number for its image and class. Only boxes with the same number can match.

    See :clause:`dataset.groups`.
    """
    return boxes.image.astype(np.int64) * len(dataset.classes) + boxes.label


def in_groups(boxes: Boxes, listed: Indices | None, dataset: Dataset) -> Flags:
    """Flag the boxes whose image and class are among the ``(image, label)`` rows of ``listed``.

    See :clause:`dataset.groups`.

    ``listed`` is a list such as LVIS's classes that were looked for in each image. It is ``None``,
    and flags no box, if the input has no such list.
    """
    if listed is None:
        return np.zeros(len(boxes), dtype=bool)
    image, label = listed.astype(np.int64).T
    return np.isin(group(boxes, dataset), image * len(dataset.classes) + label)


def subset(
    dataset: Dataset, images: Sequence[str] | None, classes: Sequence[str] | None
) -> Dataset:
    """Keep only the named images and classes, in the dataset's order. ``None`` keeps all.

    See :clause:`dataset.subset`.
    """
    if images is None and classes is None:
        return dataset
    image_kept = _named(dataset.images, images, "image")
    class_kept = _named(dataset.classes, classes, "class")

    new_image, new_label = np.cumsum(image_kept) - 1, np.cumsum(class_kept) - 1

    def within(boxes: Rows) -> Rows:
        """Keep a table's rows of the kept images and classes, and renumber both."""
        kept = take(boxes, image_kept[boxes.image] & class_kept[boxes.label])
        return replace(kept, image=new_image[kept.image], label=new_label[kept.label])

    def listed(groups: Indices | None) -> Indices | None:
        """Keep the ``(image, label)`` rows of kept images and classes, and renumber both."""
        if groups is None:
            return None
        image, label = groups[image_kept[groups[:, 0]] & class_kept[groups[:, 1]]].T
        return np.column_stack([new_image[image], new_label[label]])

    columns = _entries(dataset, BY_IMAGE, image_kept) | _entries(dataset, BY_CLASS, class_kept)
    return replace(
        dataset,
        **columns,
        truths=within(dataset.truths),
        detections=within(dataset.detections),
        verified=listed(dataset.verified),
        not_exhaustive=listed(dataset.not_exhaustive),
    )


def _entries(dataset: Dataset, names: Sequence[str], kept: Flags) -> dict[str, Any]:
    """Select the ``kept`` items of each named field that has one for every image or class.

    It keeps these fields in step with a subset. A field that is ``None`` is passed over.
    """
    columns = {name: each for name in names if (each := getattr(dataset, name)) is not None}
    return {
        name: tuple(compress(each, kept)) if isinstance(each, tuple) else each[kept]
        for name, each in columns.items()
    }


def _named(names: Sequence[str], wanted: Sequence[str] | None, kind: str) -> Flags:
    """Flag the names that are wanted, and refuse a wanted name that does not exist.

    See :clause:`dataset.subset`.
    """
    chosen = set(names if wanted is None else wanted)
    if unknown := chosen.difference(names):
        known = ", ".join(map(repr, names[:5]))
        raise InputError(f"the data has no {kind} {min(unknown)!r}; use names such as {known}")
    return np.array([name in chosen for name in names], dtype=bool)


def pool_classes(dataset: Dataset) -> Dataset:
    """Put every box into one class, for evaluation that ignores classes.

    The rows are first sorted by their own class, since pycocotools breaks ties in that order. See
    :clause:`dataset.class-agnostic`.
    """

    def pooled(boxes: Rows) -> Rows:
        """Sort a table's rows by class, and then give them all the class 0."""
        by_class = take(boxes, np.argsort(boxes.label, kind="stable"))
        return replace(by_class, label=np.zeros_like(boxes.label))

    def listed(groups: Indices | None) -> Indices | None:
        """Give every ``(image, label)`` row the class 0."""
        return None if groups is None else groups * np.array([1, 0])

    return replace(
        dataset,
        classes=("all",),
        truths=pooled(dataset.truths),
        detections=pooled(dataset.detections),
        class_ids=None,
        frequency=None if dataset.frequency is None else ("",),
        verified=listed(dataset.verified),
        not_exhaustive=listed(dataset.not_exhaustive),
    )
