"""Plain data about YOLO runs: what reading found out, and the table that a validator prints."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from refmap.releases import Fault


class LabelFinding(NamedTuple):
    """Something in one file of labels that YOLO validators do not simply score as written."""

    image: str
    # "same-box" is a polygon with the class and the bounding box of an earlier one.
    kind: Fault | Literal["repeated", "same-box", "mixed"]
    text: str  # the place and the cause
    records: tuple[int, ...] = ()  # the rows that repeat, or the boxes among polygons
    refusal: str | None = None  # the error for a protocol that keeps the image, if it has one
    is_read: bool = True  # False where the dataset lacks the objects of this image


@dataclass(frozen=True, kw_only=True)
class YoloFacts:
    """What the files say about a YOLO run and its labels, for imitating the run's validator.

    A setting is ``None`` where no file or option states it.
    """

    has_yolo_labels: bool = False
    findings: tuple[LabelFinding, ...] = ()
    unlisted_classes: tuple[str, ...] = ()  # class ids of the labels that have no name

    # From the dataset's data.yaml.
    kpt_shape: tuple[int, int] | None = None
    kpt_oks_sigmas: tuple[float, ...] | None = None

    # From the run's args.yaml, or from an option.
    imgsz: int | None = None
    mask_ratio: int | None = None
    overlap_mask: bool | None = None
    single_cls: bool | None = None
    conf: float | None = None
    classes: tuple[int, ...] | None = None  # the ids of those whose labels it kept

    # Set by the steps. For each box that was read as a polygon, the x and y of its two points.
    two_point_outlines: Mapping[int, list[float]] = field(default_factory=dict)
    is_framed: bool = False  # the shapes have been moved to the network's frame already


@dataclass(frozen=True)
class ConfusionMatrix:
    """A YOLO validator's confusion matrix (:clause:`ultralytics.confusion`)."""

    classes: tuple[str, ...]
    #: By predicted class, then true class. The last row and the last column are the background.
    counts: list[list[int]]
    confidence: float  #: Only detections above this score count.
    iou: float  #: A detection and an object match only above this overlap.


@dataclass(frozen=True)
class YoloTable:
    """What a YOLO validator gives beside AP (:clause:`ultralytics.best-f1`)."""

    confidence: float  #: The one confidence at which every P, R and F1 is taken.
    metrics: dict[str, float]  #: ``P``, ``R`` and ``F1``, each a mean over the classes.
    per_class: dict[str, dict[str, float]]  #: The same for each class that has ground truth.
    #: Counted from boxes, whatever the task. ``None`` for a release whose rule is not modelled.
    confusion_matrix: ConfusionMatrix | None = None
