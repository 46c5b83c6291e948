"""The one table of conventions. Each field of :class:`Protocol` is a row of it.

The rows stand in the order in which ``refmap compare`` walks from one protocol to another.
"""

import operator
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields
from numbers import Real
from textwrap import shorten
from typing import Any, ClassVar, Literal, NamedTuple, TypeAlias, TypeVar, get_args, get_origin

from refmap.exceptions import InputError

BoxForm: TypeAlias = Literal["corners", "sizes"]
Arithmetic: TypeAlias = Literal["float64", "float32", "float32-input", "exact"]
ThresholdGrid: TypeAlias = Literal["decimal", "linspace", "arange", "float32"]
RecallGrid: TypeAlias = Literal["decimal", "linspace", "matlab", "torch"]
Shape: TypeAlias = Literal["box", "mask", "keypoints", "polygon"]
Stage: TypeAlias = Literal[
    "input", "scope", "selection", "overlap", "threshold", "ranking", "matching", "average"
]
Rule: TypeAlias = tuple[Callable[[Any], bool], str]  # a test of a value, and the test in words
Value = TypeVar("Value")


class SizeRange(NamedTuple):
    """An area range, from ``low`` to ``high`` in square pixels, both included.

    Its metrics end in its ``name``: the range ``s`` gives ``APs`` and ``ARs``.
    """

    name: str
    low: float
    high: float


class Convention(NamedTuple):
    """Everything that is known about one convention."""

    type: Any
    default: Any  # also what a stored file means if it does not name the convention
    stage: Stage  # the first stage that reads it; "input" is the steps before the engines
    clause: str
    wording: str
    usual: tuple[Any, ...] = ()  # the values in use, where it is a number or a list
    example: str = ""  # as `--set` takes it
    item: Callable[[Any], object] | None = None  # makes one item, where it is a list
    rules: tuple[Rule, ...] = ()
    clause_of: Mapping[object, str] = {}  # the values that have a clause of their own
    last_digits: bool = False  # it moves an overlap or a threshold no further than rounding does
    needs: tuple[str, ...] = ()  # it is searched only on data that holds one of these
    is_searched: bool = True

    @property
    def choices(self) -> tuple[str | bool, ...]:
        """Every value, if they can be listed."""
        if self.type is bool:
            return False, True
        return get_args(self.type) if get_origin(self.type) is Literal else ()

    @property
    def searched(self) -> tuple[Any, ...]:
        """The values that an audit and a check try."""
        return (self.usual or self.choices) if self.is_searched else ()


def row(default: Value, stage: Stage, clause: str, wording: str, **facts: Any) -> Value:
    """Declare a field of :class:`Protocol`, with its :class:`Convention` as metadata."""
    convention = Convention(None, default, stage, clause, wording, **facts)
    return field(default=default, metadata={"convention": convention})


def _rises(values: tuple[float, ...]) -> bool:
    """Return whether the values are above 0 and each is larger than the one before."""
    return list(values) == sorted(set(values)) and all(value > 0 for value in values)


def _within(value: object, most: float) -> bool:
    """Return whether a value is a number from 0 to ``most``."""
    return isinstance(value, Real) and 0 <= float(value) <= most


def _at_most(count: int) -> Rule:
    """Return a rule that limits a list's length, since each item costs a matching or a metric."""
    return lambda items: len(items) <= count, f"a list of at most {count:,}"


def _is_limit(limit: object) -> bool:
    """Return whether a limit is none, or a whole number above 0."""
    return limit is None or (type(limit) is int and limit > 0)


def _is_side(side: Any) -> bool:
    """Return whether a network's input size is none, or a whole number that is not too large."""
    return _is_limit(side) and (side or 1) <= LARGEST_IMGSZ


def _is_release(name: object) -> bool:
    """Return whether a value is none, or names a YOLO tool and perhaps its version."""
    pattern = r"yolov7(-0\.0)?|(yolov5|ultralytics)(-\d{1,9}(\.\d{1,9}){1,2})?"
    return name is None or (isinstance(name, str) and bool(re.fullmatch(pattern, name)))


LARGEST_IMGSZ = 16_384  # a canvas of this side still has fewer pixels than an int32 can count
TEN_THRESHOLDS = (0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95)
COCO_RANGES = (
    SizeRange("s", 0.0, 32.0**2),
    SizeRange("m", 32.0**2, 96.0**2),
    SizeRange("l", 96.0**2, 1e10),
)
# COCO's 17 constants, from the nose to the ankles. Dividing as pycocotools does keeps their bits.
PERSON_SIGMAS = tuple(
    sigma / 10
    for sigma in (0.26, 0.25, 0.25, 0.35, 0.35, 0.79, 0.79, 0.72, 0.72,
                  0.62, 0.62, 1.07, 1.07, 0.87, 0.87, 0.89, 0.89)
)  # fmt: skip
# As tools with < in place of <= have them.
_WITHOUT_HIGH_ENDS = tuple(size._replace(high=size.high - 1e-9) for size in COCO_RANGES)
_WITHOUT_LOW_ENDS = tuple(size._replace(low=size.low and size.low + 1e-9) for size in COCO_RANGES)


@dataclass(frozen=True, kw_only=True, repr=False)
class Protocol:
    """The conventions of one evaluator (:clause:`protocol.conventions`).

    Change one with :func:`dataclasses.replace`.
    """

    shape: Shape = row(
        "box",
        "overlap",
        "overlap.shapes",
        "What is compared: boxes, masks, keypoints or polygons (COCO's iouType).",
        is_searched=False,  # a number about one shape says nothing about another
    )
    imgsz: int | None = row(
        None,
        "input",
        "ultralytics.settings",
        "The input size of a YOLO network. If it is not set, the run's settings give it.",
        example="640",
        rules=((_is_side, f"none, or a whole number from 1 to {LARGEST_IMGSZ:,}"),),
        is_searched=False,
    )
    yolo_release: str | None = row(
        None,
        "input",
        "ultralytics.frame",
        "Which YOLO release to imitate when images are resized, and when P, R and F1 are computed.",
        example="ultralytics-8.3.229",
        rules=((_is_release, "none, or a release such as ultralytics-8.3.229"),),
        is_searched=False,
    )
    faulty_labels: Literal["as-written", "drop-image"] = row(
        "as-written",
        "input",
        "ultralytics.faulty-labels",
        "Whether an image is dropped if its YOLO labels are malformed or out of range.",
        is_searched=False,
    )
    mixed_labels: Literal["as-written", "as-polygons", "drop-image"] = row(
        "as-written",
        "input",
        "ultralytics.mixed-labels",
        "What becomes of a file of YOLO labels that has both boxes and polygons.",
        is_searched=False,
    )
    repeated_labels: Literal["as-written", "count-once", "drop-image"] = row(
        "as-written",
        "input",
        "ultralytics.repeated-labels",
        "What becomes of a row of YOLO labels that repeats an earlier one.",
        is_searched=False,
    )
    true_masks: Literal["annotated", "redrawn"] = row(
        "annotated",
        "input",
        "ultralytics.masks",
        "Whether ground-truth masks are as annotated, or redrawn by OpenCV at the network's size.",
        is_searched=False,
    )
    mask_ratio: int | None = row(
        None,
        "input",
        "ultralytics.masks",
        "The factor by which redrawn masks are downsampled. If it is not set, the run's settings"
        " give it, or else it is 4.",
        example="4",
        rules=((lambda ratio: _is_limit(ratio) and (ratio or 1) <= 32, "none, or from 1 to 32"),),
        is_searched=False,
    )
    overlap_mask: bool | None = row(
        None,
        "input",
        "ultralytics.masks",
        "Whether redrawn masks are kept from overlapping. If so, a pixel that several masks share"
        " is given to the smallest mask. If this is not set, the run's settings decide.",
        example="false",
        rules=((lambda flag: flag is None or type(flag) is bool, "none, true or false"),),
        is_searched=False,
    )
    polygon_overlap: Literal["iou", "probiou"] = row(
        "iou",
        "overlap",
        "probiou.overlap",
        "Whether polygons are compared by their true IoU, or by Ultralytics' substitute, ProbIoU.",
        needs=("polygon",),
    )
    sigmas: tuple[float, ...] = row(
        PERSON_SIGMAS,
        "overlap",
        "keypoints.oks",
        "How far each keypoint may lie from the ground truth, relative to the object's size.",
        example="0.025,0.025,0.05",
        item=float,
        rules=(
            _at_most(4_096),
            (
                lambda sigmas: bool(sigmas) and all(1e-9 <= sigma <= 1e9 for sigma in sigmas),
                "one number above 0 for each keypoint",
            ),
        ),
    )
    keypoint_area: Literal["stated", "part-of-box"] = row(
        "stated",
        "overlap",
        "keypoints.box-area",
        "Whether OKS takes an object's stated area, or 0.53 of the area of its box.",
        needs=("keypoints",),
    )
    unlabelled_poses: Literal["ignored", "missed"] = row(
        "ignored",
        "overlap",
        "keypoints.missed",
        "Whether an object without a labelled keypoint is ignored, or counts as missed.",
        needs=("keypoints",),
    )
    detection_size: Literal["box", "shape"] = row(
        "box",
        "matching",
        "masks.size",
        "Whether a detection counts as small, medium or large by the area of its box, or by that of"
        " its mask or other shape.",
        needs=("mask", "keypoints"),
    )
    pixel_inclusive: bool = row(
        False,
        "overlap",
        "overlap.pixel-inclusive",
        "Whether 1 is added to each width and height, to count the pixels at both ends.",
    )
    box_form: BoxForm = row(
        "corners",
        "overlap",
        "overlap.boxes",
        "Whether a box is held as xyxy (corners) or as xywh (sizes).",
        last_digits=True,
    )
    arithmetic: Arithmetic = row(
        "float64",
        "overlap",
        "arithmetic.float32",
        "The number type, such as float64, that holds coordinates, scores and overlaps.",
        clause_of={"exact": "arithmetic.exact"},
        last_digits=True,
    )
    union_epsilon: float = row(
        0.0,
        "overlap",
        "overlap.epsilon",
        "A small constant that is added to the union of two boxes, so that IoU never divides by 0.",
        usual=(0.0, 1e-7, 1e-6),
        example="1e-7",
        rules=((lambda epsilon: _within(epsilon, 1), "from 0 to 1"),),
        last_digits=True,
    )
    thresholds: tuple[float, ...] = row(
        (0.5,),
        "threshold",
        "matching.threshold",
        "The IoU thresholds at which matching is done. AP is the mean over them.",
        usual=((0.5,), TEN_THRESHOLDS, TEN_THRESHOLDS[:-1], (0.75,), (0.25,), (0.3,), (0.7,)),
        example="0.5,0.75",
        item=float,
        rules=(
            _at_most(1_024),
            (
                lambda ious: bool(ious) and _rises(ious) and ious[-1] <= 1,
                "rising IoUs above 0 and at most 1, such as 0.5",
            ),
        ),
    )
    threshold_grid: ThresholdGrid = row(
        "decimal",
        "threshold",
        "arithmetic.grids",
        "How the IoU thresholds are computed in floating point, which decides their last digits.",
        last_digits=True,
    )
    threshold_limit: float = row(
        1.0,
        "threshold",
        "matching.threshold",
        "The highest IoU threshold that is applied. A higher one is lowered to this value.",
        usual=(1.0, 1 - 1e-10),
        example="1",
        rules=((lambda limit: _within(limit, 1) and limit > 0, "above 0 and at most 1"),),
        last_digits=True,
    )
    threshold_test: Literal["at-least", "above"] = row(
        "at-least",
        "matching",
        "matching.threshold",
        "Whether a detection matches if its overlap is exactly equal to the threshold.",
    )
    score_tie: Literal["input", "image", "input-reversed", "image-reversed"] = row(
        "input",
        "ranking",
        "ranking.ties",
        "How detections with equal scores are ranked: in the order of the input, by image, or in"
        " the reverse of either.",
    )
    image_cap: int | None = row(
        None,
        "selection",
        "selection.image-cap",
        "How many detections of each image are scored, all classes together.",
        usual=(None, 100, 300),
        example="300",
        rules=((_is_limit, "none, or a whole number above 0"),),
        needs=("frequency",),
    )
    class_cap: int | None = row(
        None,
        "selection",
        "selection.class-cap",
        "How many detections of each class are scored, all images together.",
        usual=(None, 10_000),
        example="10000",
        rules=((_is_limit, "none, or a whole number above 0"),),
        needs=("frequency",),
    )
    score_floor: float | None = row(
        None,
        "selection",
        "selection.deleted",
        "Detections whose score is at or below this value are deleted.",
        example="0.001",
        rules=(
            (
                lambda floor: (
                    floor is None or (isinstance(floor, Real) and abs(float(floor)) < 1e38)
                ),
                "none, or a finite number",
            ),
        ),
    )
    empty_boxes: Literal["kept", "no-area", "no-side"] = row(
        "kept",
        "selection",
        "selection.deleted",
        "Which empty boxes are deleted: none, all objects and detections without area, or only"
        " detections without a width or a height.",
        needs=("verified",),
    )
    verified_only: bool = row(
        False,
        "selection",
        "selection.verified",
        "Whether a detection is scored only if the annotators looked for its class in its image.",
        needs=("verified",),
    )
    caps: tuple[int, ...] = row(
        (),
        "ranking",
        "ranking.caps",
        "How many detections of each image and class are scored (maxDets). An average recall is"
        " reported for each limit in the list.",
        usual=((), (1, 10, 100), (1, 10, 300), (100, 300, 1000)),
        example="1,10,300",
        item=operator.index,
        rules=(_at_most(256), (_rises, "rising whole numbers above 0")),
    )
    matching: Literal["best", "free"] = row(
        "best",
        "matching",
        "matching.best",
        "Whether a detection can match only the object that it overlaps most (best), or any object"
        " that is still unmatched (free).",
        clause_of={"free": "matching.free"},
    )
    match_once: bool = row(
        False,
        "matching",
        "matching.once",
        "Whether detections are matched only once, at the lowest IoU threshold. A higher threshold"
        " then keeps those matches whose IoU is high enough, and makes no new ones.",
    )
    iou_tie: Literal["first", "last"] = row(
        "first",
        "matching",
        "matching.preference",
        "Which object a detection matches if it overlaps two objects equally.",
    )
    difficult: Literal["unread", "competes", "loses-ties", "last-resort"] = row(
        "unread",
        "matching",
        "matching.difficult",
        "Whether an object that is flagged as difficult must be found. If not, the value also says"
        " how a detection chooses between a difficult object and an ordinary one.",
    )
    crowd: Literal["unread", "last-resort", "group"] = row(
        "unread",
        "matching",
        "matching.crowd",
        "What the crowd flag (iscrowd) means: nothing, a region that need not be found, or a group"
        " of objects that must be found once.",
        usual=("unread", "last-resort"),
        clause_of={"group": "matching.groups"},
    )
    ignore: Literal["unread", "last-resort"] = row(
        "unread",
        "matching",
        "matching.ignored",
        "Whether the ignore flag is read, so that such an object need not be found.",
        needs=("frequency",),
    )
    not_exhaustive: Literal["unread", "excuses"] = row(
        "unread",
        "matching",
        "matching.not-exhaustive",
        "Whether an unmatched detection is ignored where its class was not annotated completely.",
        needs=("not_exhaustive",),
    )
    size_ranges: tuple[SizeRange, ...] = row(
        (),
        "matching",
        "matching.out-of-range",
        "The ranges of object area that get metrics of their own, such as APs. Each range has a"
        " name, a lowest area and a highest area.",
        usual=(COCO_RANGES, _WITHOUT_HIGH_ENDS, _WITHOUT_LOW_ENDS),
        example="s:0:1024,l:1024:1e10",
        item=SizeRange._make,
        rules=(
            _at_most(64),
            (
                lambda sizes: len({s.name for s in sizes if str(s.name).isalpha()}) == len(sizes),
                "named with letters only, and no two alike",
            ),
            (  # 1e38 still fits in float32
                lambda sizes: all(_within(s.high, 1e38) and _within(s.low, s.high) for s in sizes),
                "numbers with 0 <= low <= high <= 1e38",
            ),
        ),
    )
    envelope: bool = row(
        True,
        "average",
        "average.raw",
        "Whether the dips of the precision-recall curve are filled in before AP is computed. Each"
        " precision is then raised to the best precision at any later rank.",
    )
    integration: Literal["all-point", "11-point", "101-point", "trapezoid", "linear"] = row(
        "all-point",
        "average",
        "average.ap",
        "How a precision-recall curve becomes one number.",
    )
    curve_start: Literal["one", "zero", "first-point"] = row(
        "one",
        "average",
        "average.linear",
        "Where the curve starts, if AP joins its points with straight lines (integration=linear)."
        " The start can be precision 1 at recall 0, precision 0 at recall 0, or the first"
        " detection.",
    )
    recall_grid: RecallGrid = row(
        "linspace",
        "average",
        "arithmetic.grids",
        "How the recall levels are computed in floating point, which decides their last digits.",
    )
    recall_arithmetic: Literal["float64", "float32"] = row(
        "float64",
        "average",
        "arithmetic.recall",
        "The number type in which recall is computed. Rounding can decide whether a recall reaches"
        " a recall level.",
    )
    ramp: bool = row(
        False,
        "average",
        "average.ramp",
        "Whether the curve goes on in a straight line from its last point to precision 0.",
    )
    ramp_end: Literal["one", "hundredth"] = row(
        "one",
        "average",
        "average.ramp",
        "Where the ramp reaches precision 0: at recall 1, or at the curve's last recall plus 0.01.",
    )
    class_without_truth: Literal["skip", "zero", "zero-if-detected"] = row(
        "skip",
        "average",
        "evaluate.undefined",
        "Whether a class with no ground truth is left out of the mean, or counts as 0.",
    )
    pooled_curve: bool = row(
        False,
        "average",
        "average.pooled-curve",
        "Whether the detections of all classes form one curve with one AP. Otherwise each class has"
        " its own curve, and the classes' APs are averaged.",
    )
    mean_over_images: bool = row(
        False,
        "average",
        "average.over-images",
        "Whether each image is scored alone, and a metric is the mean over the images.",
    )
    class_sets: tuple[str, ...] = row(
        (),
        "average",
        "evaluate.class-sets",
        "Which groups of classes get an AP of their own. LVIS labels each class as rare (r), common"
        " (c) or frequent (f), and reports APr, APc and APf.",
        example="r,c,f",
        item=str,
        rules=(
            _at_most(64),
            (
                lambda names: len({name for name in names if name.isalpha()}) == len(names),
                "named with letters only, and no two alike",
            ),
        ),
    )
    recall_at_thresholds: bool = row(
        False,
        "average",
        "evaluate.metrics",
        "Whether recall is also reported at the thresholds 0.5 and 0.75, as for keypoints.",
        is_searched=False,  # it only adds metrics
    )
    class_agnostic: bool = row(
        False,
        "scope",
        "dataset.class-agnostic",
        "Whether all boxes are scored as one class.",
    )
    classes: tuple[str, ...] | None = row(
        None,
        "scope",
        "dataset.subset",
        "A list of the classes to score. If there is no list, all classes are scored.",
        example="cat,dog",
        item=str,
    )
    images: tuple[str, ...] | None = row(
        None,
        "scope",
        "dataset.subset",
        "A list of the images to score. If there is no list, all images are scored.",
        example="139,285",
        item=str,
    )
    mistakes: tuple[str, ...] = row(
        (),
        "input",
        "protocol.conventions",
        "The names of the known mistakes that the evaluator makes, such as pools-images.",
        example="pools-images",
        item=str,
        is_searched=False,
    )

    # `protocols` sets this. It cannot be imported here, since it is built on this module.
    _nearest_named: ClassVar[Callable[["Protocol"], tuple[str, "Protocol"]] | None] = None

    def __repr__(self) -> str:
        """Show the nearest named protocol and the changes: ``<Protocol coco with ramp=True>``."""
        nearest = Protocol._nearest_named
        name, base = nearest(self) if nearest else ("defaults", Protocol())
        changes = ", ".join(
            f"{each}={getattr(self, each)!r}"
            for each in CONVENTIONS
            if getattr(self, each) != getattr(base, each)
        )
        return f"<Protocol {name} with {changes}>" if changes else f"<Protocol {name}>"

    def __post_init__(self) -> None:
        for name in CONVENTIONS:
            # Searches make thousands of protocols, most of whose values are the defaults.
            if (given := getattr(self, name)) is not CONVENTIONS[name].default:
                object.__setattr__(self, name, _checked(name, given))
        if clash := [size.name for size in self.size_ranges if size.name in self.class_sets]:
            raise InputError(f"{clash[0]!r} names an area range and a class set; rename the range")


CONVENTIONS: dict[str, Convention] = {
    each.name: each.metadata["convention"]._replace(type=each.type) for each in fields(Protocol)
}
CHOICES = {name: each.choices for name, each in CONVENTIONS.items() if each.choices}


def conventions_of(*stages: Stage) -> tuple[str, ...]:
    """Name the conventions that belong to these stages of an evaluation, such as matching."""
    return tuple(name for name, each in CONVENTIONS.items() if each.stage in stages)


def data_needed(protocol: Protocol) -> list[str]:
    """List what a dataset must hold, besides boxes, for the protocol to apply to it."""
    needed = {
        protocol.shape: protocol.shape != "box",
        "verified": protocol.verified_only,
        "frequency": bool(protocol.class_sets),
    }
    return [what for what, wanted in needed.items() if wanted]


def is_mean_over_classes(protocol: Protocol) -> bool:
    """Return whether a protocol's metrics are means over classes, as in every benchmark."""
    return not (protocol.pooled_curve or protocol.mean_over_images)


def require_mean_over_classes(protocol: Protocol) -> None:
    """Refuse a protocol under which an analysis that goes class by class would not add up."""
    if not is_mean_over_classes(protocol):
        name = "pooled_curve" if protocol.pooled_curve else "mean_over_images"
        raise InputError(
            f"this analysis splits a metric by class, and under {name} a metric is no mean over"
            f" classes; set the convention {name} to false, or only evaluate"
        )


def _checked(name: str, given: Any) -> Any:
    """Return a convention's value as plain data, or refuse one that has no meaning."""
    convention, value = CONVENTIONS[name], _plain(given)
    if convention.item is not None:
        value = _items(name, convention.item, given)
    if choices := convention.choices:
        if value not in choices:
            raise InputError(f"{name} is {value!r}, but must be {' or '.join(map(repr, choices))}")
        return choices[choices.index(value)]
    for holds, rule in convention.rules:
        if not holds(value):
            raise InputError(f"{name} is {shorten(repr(value), 200)}, but must be {rule}")
    return value


def _items(name: str, item: Callable[[Any], object], given: Any) -> tuple[object, ...]:
    """Convert a convention's list to a tuple of its items, or refuse what is no such list."""
    # Text can be iterated too, but its letters are not the list that was meant.
    if not isinstance(given, str):
        with suppress(TypeError, ValueError):
            return tuple(item(_plain(each)) for each in given)
    example = CONVENTIONS[name].example
    raise InputError(f"{name} is {given!r}, but must be a list, of items such as {example}")


def _plain(value: Any) -> Any:
    """Convert NumPy's scalars and arrays, and tensors, to Python's types, and a list to a tuple."""
    if isinstance(value, list | tuple):
        return tuple(map(_plain, value))
    return value.tolist() if hasattr(value, "tolist") else value
