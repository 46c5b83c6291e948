"""What is evaluated: images, classes, ground truth and detections."""

import typing
from dataclasses import dataclass, field, replace

from refmap.conventions import BoxForm, Protocol
from refmap.exceptions import InputError
from refmap.reference.arithmetic import Number

Group: typing.TypeAlias = tuple[str, str]  # an image and a class


@dataclass(frozen=True)
class Box:
    """A box's four numbers as they came, ``xyxy`` (``corners``) or ``xywh`` (``sizes``)."""

    numbers: tuple[float, float, float, float]
    form: BoxForm


class Shape(typing.Protocol):
    """A mask, pose or polygon that is compared in place of a box (:clause:`overlap.shapes`)."""

    @property
    def blank(self) -> bool:
        """Tell whether the shape is a pose with no labelled keypoint."""

    def overlap(
        self, detection: "Detection", truth: "GroundTruth", crowd: bool, protocol: Protocol, /
    ) -> Number:
        """Give the IoU, or for poses the OKS, of this detected shape with an object's shape."""

    def size(self) -> Number:
        """Give the area of a mask or a polygon, or of the box around a pose."""


@dataclass(frozen=True, eq=False)
class GroundTruth:
    """A ground-truth object (:clause:`dataset.records`)."""

    record: int  # its place in the input, from 0
    image: str
    label: str
    box: Box
    difficult: bool = False
    crowd: bool = False
    area: float | None = None
    ignore: bool = False
    shape: Shape | None = None


@dataclass(frozen=True, eq=False)
class Detection:
    """A predicted object with its score (:clause:`dataset.records`)."""

    record: int
    image: str
    label: str
    box: Box
    score: float
    shape: Shape | None = None
    box_stated: bool = True  # False where the box is only the shape's bounding box
    area: float | None = None  # its mask's, if that mask's bounding box is what is scored


@dataclass(frozen=True)
class Dataset:
    """The images, classes, ground truth and detections, in order (:clause:`dataset.records`)."""

    images: dict[str, str]  # from id to name, in image order
    classes: dict[str, str]  # from id to name, in class order
    truths: list[GroundTruth]
    detections: list[Detection]
    # LVIS and Open Images know more.
    verified: frozenset[Group] = frozenset()
    not_exhaustive: frozenset[Group] = frozenset()
    frequency: dict[str, str] = field(default_factory=dict)  # by class id


def groups(truths: list[GroundTruth]) -> dict[Group, list[GroundTruth]]:
    """Group the ground truth by image and class, in input order (:clause:`dataset.groups`)."""
    grouped: dict[Group, list[GroundTruth]] = {}
    for truth in truths:
        grouped.setdefault((truth.image, truth.label), []).append(truth)
    return grouped


def subset(dataset: Dataset, protocol: Protocol) -> Dataset:
    """Keep only the images and classes that the protocol names (:clause:`dataset.subset`)."""
    images = named(dataset.images, protocol.images)
    classes = named(dataset.classes, protocol.classes)
    truths = [t for t in dataset.truths if t.image in images and t.label in classes]
    detections = [d for d in dataset.detections if d.image in images and d.label in classes]
    return replace(dataset, images=images, classes=classes, truths=truths, detections=detections)


def named(entries: dict[str, str], names: tuple[str, ...] | None) -> dict[str, str]:
    """Select from a map of ids to names; with no ``names``, take all (:clause:`dataset.subset`)."""
    if names is None:
        return entries
    wanted = set(names)
    if unknown := wanted - set(entries.values()):
        raise InputError(f"the data has no image or class {min(unknown)!r}; correct the name")
    return {key: name for key, name in entries.items() if name in wanted}


def pool_classes(dataset: Dataset) -> Dataset:
    """Put all objects and detections in one class, for class-agnostic scoring.

    They are first sorted by their own class, since that order decides ties in pycocotools
    (:clause:`dataset.class-agnostic`).
    """
    class_order = list(dataset.classes)
    truths = sorted(dataset.truths, key=lambda truth: class_order.index(truth.label))
    detections = sorted(dataset.detections, key=lambda found: class_order.index(found.label))
    return replace(
        dataset,
        classes={"all": "all"},
        frequency={},
        truths=[replace(truth, label="all") for truth in truths],
        detections=[replace(detection, label="all") for detection in detections],
        verified=frozenset((i, "all") for i, c in dataset.verified if c in class_order),
        not_exhaustive=frozenset((i, "all") for i, c in dataset.not_exhaustive if c in class_order),
    )
