"""The named protocols: the conventions of the evaluators in use, as data."""

import re
from dataclasses import replace
from typing import NamedTuple

from refmap.conventions import COCO_RANGES, CONVENTIONS, TEN_THRESHOLDS
from refmap.conventions import Protocol as Protocol
from refmap.releases import NEWEST, RELEASES, TASKS, Release, is_unchecked, parse_version, release


class NamedProtocol(NamedTuple):
    """A protocol, the tool that it stands for, and where it stops being that tool."""

    protocol: Protocol
    stands_for: str
    not_modelled: str
    unstable_sort: bool = False  # the tool has no fixed answer on equal scores


VOC2012 = Protocol(pixel_inclusive=True, difficult="competes")
VOC2007 = replace(VOC2012, integration="11-point")
COCO = Protocol(
    box_form="sizes",
    thresholds=TEN_THRESHOLDS,
    threshold_grid="linspace",
    threshold_limit=1 - 1e-10,
    score_tie="image",
    caps=(1, 10, 100),
    matching="free",
    iou_tie="last",
    crowd="last-resort",
    size_ranges=COCO_RANGES,
    integration="101-point",
)
_KEYPOINTS = replace(
    COCO, shape="keypoints", caps=(20,), size_ranges=COCO_RANGES[1:], recall_at_thresholds=True
)
LVIS = replace(
    COCO,
    image_cap=300,
    empty_boxes="no-area",
    verified_only=True,
    caps=(),
    crowd="unread",
    ignore="last-resort",
    not_exhaustive="excuses",
    class_sets=("r", "c", "f"),
)
_TF = Protocol(score_floor=-10.0, empty_boxes="no-side", caps=(10_000,))
_DOTA = Protocol(
    shape="polygon", threshold_test="above", integration="11-point", class_without_truth="zero"
)
_MMDET = Protocol(arithmetic="float32", score_tie="image", difficult="loses-ties")
_YOLOV5 = Protocol(
    arithmetic="float32",
    union_epsilon=1e-7,
    thresholds=TEN_THRESHOLDS,
    threshold_grid="float32",
    iou_tie="last",
    integration="trapezoid",
    ramp=True,
)
_YOLOV5_6 = replace(_YOLOV5, union_epsilon=0.0, match_once=True)
# The matching and the AP behind each value of `Release.protocol`.
_YOLO_SCORING = {
    "yolov7": replace(_YOLOV5_6, threshold_test="above", iou_tie="first", ramp_end="hundredth"),
    "yolov5-6.0": _YOLOV5_6,
    "yolov5": _YOLOV5,
    "ultralytics-8.4.37": replace(_YOLOV5, ramp=False),
    "ultralytics-8.4.176": replace(_YOLOV5, ramp=False, matching="free", iou_tie="first"),
}


def yolo_protocol(rules: Release, task: str = "") -> Protocol:
    """Return the protocol of a YOLO release, for boxes or for one of ``TASKS``."""
    return replace(_YOLO_SCORING[rules.protocol], **rules.label_rules, **TASKS[task])


_DETECTRON2 = replace(VOC2012, threshold_test="above")
_YOLOX = replace(
    _DETECTRON2, thresholds=TEN_THRESHOLDS, threshold_grid="linspace", class_without_truth="zero"
)

_PER_CLASS_ONLY = (
    "It prints AP for each class and no mAP. refmap averages the classes that have ground truth."
)
_UNSTABLE = "Its sort is unstable, so it has no fixed answer on equal scores."
_ROUNDS = "It rounds scores and boxes before it evaluates: that is the mistake rounded-output."
_PIPELINE = "Before it evaluates, it applies a score cut-off, NMS and rescaling."
_COCO_FAULTS = (
    "It miscounts if an annotation has the id 0, or if ids repeat; refmap treats both as mistakes."
    " It also ignores any box larger than 100,000 by 100,000 pixels in area, while refmap ignores"
    " such a box only in APl and ARl. Ordinary images have no such boxes."
)
_PADDLE = (
    "It matches detections in the order given, which is the mistake unsorted-detections. If one box"
    " ends at the coordinate where another begins, the +1 gives them a shared row or column of"
    " pixels, but the tool gives them IoU 0."
)
_YOLOX_LIMITS = (
    f"Before it evaluates, it rounds scores to three decimals and boxes to one decimal. {_UNSTABLE}"
)
_CLIPPER = "The rounding of its polygon clipper decides an IoU that is exactly on the threshold."

PROTOCOLS: dict[str, NamedProtocol] = {
    "voc2007": NamedProtocol(
        VOC2007,
        "VOCdevkit 2007 under GNU Octave 7.3",
        f"{_PER_CLASS_ONLY} Under MATLAB its recall levels are those of recall_grid=matlab.",
    ),
    "voc2012": NamedProtocol(VOC2012, "VOCdevkit 2010 to 2012", _PER_CLASS_ONLY),
    "coco": NamedProtocol(
        COCO,
        "pycocotools 2.0.11, boxes",
        _COCO_FAULTS,
    ),
    "detectron2-voc2007": NamedProtocol(
        replace(_DETECTRON2, integration="11-point"),
        "detectron2 02b5c4e and py-faster-rcnn: voc_eval, 11-point",
        f"{_ROUNDS} {_UNSTABLE} {_PER_CLASS_ONLY}",
        unstable_sort=True,
    ),
    "detectron2-voc2012": NamedProtocol(
        _DETECTRON2,
        "detectron2 02b5c4e and py-faster-rcnn: voc_eval, all-point",
        f"{_ROUNDS} {_UNSTABLE} {_PER_CLASS_ONLY}",
        unstable_sort=True,
    ),
    "mmdet": NamedProtocol(
        _MMDET,
        "mmdet 3.3.0: eval_map with its defaults",
        f"{_UNSTABLE} It sums precision in float32, which moves the seventh digit."
        " Where the union of two boxes is below 1e-6, it divides by 1e-6.",
        unstable_sort=True,
    ),
    "mmdet-voc2007": NamedProtocol(
        replace(_MMDET, pixel_inclusive=True, integration="11-point"),
        "mmdet 3.3.0: eval_map with legacy coordinates, 11-point",
        f"{_UNSTABLE} It sums precision in float32, which moves the seventh digit.",
        unstable_sort=True,
    ),
    "cartucho": NamedProtocol(
        VOC2012,
        "Cartucho/mAP 3605865",
        "It has an option that gives each class its own IoU threshold.",
    ),
    "padilla": NamedProtocol(
        Protocol(pixel_inclusive=True),
        "rafaelpadilla/Object-Detection-Metrics dcb285e, all-point",
        "It gives IoU 0 to two boxes that are less than a pixel apart, although the +1 makes them"
        " overlap.",
    ),
    "darknet": NamedProtocol(
        Protocol(
            arithmetic="float32",
            threshold_test="above",
            difficult="last-resort",
            class_without_truth="zero",
        ),
        "AlexeyAB/darknet 59596d7: detector map -points 0",
        f"{_PIPELINE} It averages over all of the network's classes, and refmap over those that"
        " the files name.",
    ),
    "torchmetrics": NamedProtocol(
        replace(COCO, arithmetic="float32-input", threshold_grid="float32", recall_grid="torch"),
        "torchmetrics 1.9.0: MeanAveragePrecision on pycocotools, xywh input",
        "It returns float32, which moves the seventh digit. Where an `area` is 0, it uses the"
        " area of the box.",
    ),
    "yolov5": NamedProtocol(
        yolo_protocol(release("yolov5")),
        "YOLOv5 from v6.2 on, and Ultralytics up to 8.4.36",
        f"{_PIPELINE} {_UNSTABLE}",
        unstable_sort=True,
    ),
    "ultralytics-8.4.37": NamedProtocol(
        yolo_protocol(release("ultralytics", "8.4.37")),
        "Ultralytics 8.4.37 to 8.4.175",
        f"{_PIPELINE} {_UNSTABLE}",
        unstable_sort=True,
    ),
    "ultralytics-8.4.176": NamedProtocol(
        yolo_protocol(release("ultralytics", "8.4.176")),
        "Ultralytics from 8.4.176 on (run up to 8.4.190)",
        f"{_PIPELINE} {_UNSTABLE}",
        unstable_sort=True,
    ),
    "tutorial": NamedProtocol(
        Protocol(threshold_test="above", matching="free"),
        "the usual evaluator of blog posts",
        "Such code often matches boxes across images, which is the mistake pools-images.",
    ),
    "yolov5-6.0": NamedProtocol(
        yolo_protocol(release("yolov5", "6.0")),
        "YOLOv5 v6.0 and v6.1",
        f"{_PIPELINE} {_UNSTABLE} If a label is repeated, v6.0 drops the image and v6.1 counts the"
        " label once. This protocol follows v6.0; for the other rule, name yolov5-6.1.",
        unstable_sort=True,
    ),
    "yolov7": NamedProtocol(
        yolo_protocol(release("yolov7")),
        "YOLOv7 a207844, and YOLOv5 v4.0 and v5.0",
        f"{_PIPELINE} {_UNSTABLE} With --v5-metric it has ramp_end=one.",
        unstable_sort=True,
    ),
    "coco-segm": NamedProtocol(
        replace(COCO, shape="mask"), "pycocotools 2.0.11, masks", _COCO_FAULTS
    ),
    "coco-keypoints": NamedProtocol(_KEYPOINTS, "pycocotools 2.0.11, keypoints", _COCO_FAULTS),
    "lvis": NamedProtocol(LVIS, "lvis 0.5.3, boxes", _COCO_FAULTS),
    "lvis-segm": NamedProtocol(replace(LVIS, shape="mask"), "lvis 0.5.3, masks", _COCO_FAULTS),
    "lvis-fixed": NamedProtocol(
        replace(LVIS, image_cap=None, class_cap=10_000),
        "AP-fixed of Dave et al. (2021), boxes; for masks, set shape=mask",
        _COCO_FAULTS,
    ),
    "tf-pascal": NamedProtocol(
        replace(_TF, difficult="competes"),
        "TensorFlow Object Detection API: PascalDetectionEvaluator, in float64",
        f"{_UNSTABLE} Given float32, as in training, it computes areas in float32.",
        unstable_sort=True,
    ),
    "open-images": NamedProtocol(
        replace(_TF, verified_only=True, crowd="group"),
        "TensorFlow Object Detection API: the Open Images challenge's evaluator, boxes",
        f"{_UNSTABLE} It has an option that changes how much a box around a group of objects"
        " counts. refmap always counts such a box as one object.",
        unstable_sort=True,
    ),
    "dota": NamedProtocol(
        replace(_DOTA, difficult="competes"),
        "DOTA_devkit 9938855: task 1 of DOTA 1.0",
        f"{_CLIPPER} {_UNSTABLE}",
        unstable_sort=True,
    ),
    "dota-1.5": NamedProtocol(
        _DOTA,
        "DOTA_devkit 9938855: task 1 of DOTA 1.5, and dotadevkit 1.3.0 for DOTA 2.0",
        f"{_CLIPPER} {_UNSTABLE}",
        unstable_sort=True,
    ),
    "ultralytics-segm": NamedProtocol(
        yolo_protocol(NEWEST, "segm"),
        "Ultralytics 8.4.190, masks, with save_json",
        f"{_PIPELINE} {_UNSTABLE} If it resized an image, it saves only resampled copies of that"
        " image's masks.",
        unstable_sort=True,
    ),
    "ultralytics-pose": NamedProtocol(
        yolo_protocol(NEWEST, "pose"),
        "Ultralytics 8.4.190, poses",
        f"{_PIPELINE} {_UNSTABLE} It saves keypoints clipped to the image.",
        unstable_sort=True,
    ),
    "ultralytics-obb": NamedProtocol(
        yolo_protocol(NEWEST, "obb"),
        "Ultralytics 8.4.190, rotated boxes",
        f"{_PIPELINE} {_UNSTABLE} It computes ProbIoU in float32, so an overlap near a threshold"
        " can fall on the other side.",
        unstable_sort=True,
    ),
    "mmdet-voc2012": NamedProtocol(
        replace(_MMDET, pixel_inclusive=True),
        "mmdet 3.3.0: VOCMetric with eval_mode='area'",
        f"{_UNSTABLE} It sums precision in float32, which moves the seventh digit.",
        unstable_sort=True,
    ),
    "paddledetection": NamedProtocol(
        replace(_DETECTRON2, score_tie="image", integration="11-point", recall_grid="decimal"),
        "paddledet 2.6.0: DetectionMAP, 11point (its default)",
        _PADDLE,
    ),
    "paddledetection-integral": NamedProtocol(
        replace(_DETECTRON2, score_tie="image", envelope=False),
        "paddledet 2.6.0: DetectionMAP, integral",
        _PADDLE,
    ),
    "yolox-voc2007": NamedProtocol(
        replace(_YOLOX, integration="11-point"),
        "YOLOX 6ddff48: VOC evaluator, 11-point",
        _YOLOX_LIMITS,
        unstable_sort=True,
    ),
    "yolox-voc2012": NamedProtocol(
        _YOLOX,
        "YOLOX 6ddff48: VOC evaluator, all-point",
        f"{_YOLOX_LIMITS} A class with detections and no ground truth is NaN there, and 0 here.",
        unstable_sort=True,
    ),
    "yolov6": NamedProtocol(
        replace(_YOLOV5, ramp_end="hundredth", union_epsilon=0.0),
        "YOLOv6 e86a483 with do_pr_metric; by default it reports pycocotools",
        f"{_PIPELINE} {_UNSTABLE}",
        unstable_sort=True,
    ),
    "supervision": NamedProtocol(
        replace(COCO, box_form="corners", ignore="last-resort"),
        "supervision 0.34: MeanAveragePrecision",
        "It stores precision in float32, which moves the seventh digit.",
    ),
}

ALIASES = {
    "voc2010": "voc2012",
    "voc": "voc2012",
    "pycocotools": "coco",
    "ultralytics": "ultralytics-8.4.176",
    "dota-1.0": "dota",
    "dota-2.0": "dota-1.5",
}
_RELEASE_NAME = re.compile(
    r"(?P<tool>yolov5|ultralytics)(?:-(?P<task>segm|pose|obb))?"
    r"(?:-v?(?P<version>\d{1,9}(?:\.\d{1,9}){1,2}))?"
)


def find(name: str) -> tuple[str, Protocol] | None:
    """Look up a protocol as people type its name; return the name to show and it, or ``None``.

    Besides the keys of ``PROTOCOLS`` and ``ALIASES``, a name can be any release of YOLOv5 or
    Ultralytics, the latter also with a task.

    >>> name, protocol = find("Ultralytics-OBB-8.3.253")
    >>> name, protocol.shape, protocol.ramp
    ('ultralytics-obb-8.3.253', 'polygon', True)
    """
    name = name.lower()
    if name not in PROTOCOLS and (typed := _typed_release(name)):
        rules, task, version = typed
        protocol = yolo_protocol(rules, task)
        if is_unchecked(newer := f"{rules.tool}-{version}"):
            protocol = replace(protocol, yolo_release=newer)  # so that a notice can name it
        return name, protocol
    listed = ALIASES.get(name, name)
    return (listed, PROTOCOLS[listed].protocol) if listed in PROTOCOLS else None


def listed_name(name: str) -> str | None:
    """Return the key of ``PROTOCOLS`` that matches and averages as the protocol of this name does.

    >>> listed_name("ultralytics-8.3.89"), listed_name("voc"), listed_name("unheard-of")
    ('yolov5', 'voc2012', None)
    """
    name = name.lower()
    if (listed := ALIASES.get(name, name)) in PROTOCOLS:
        return listed
    if typed := _typed_release(name):
        rules, task, _ = typed
        return f"ultralytics-{task}" if task else rules.protocol
    return None


def nearest(protocol: Protocol) -> tuple[str, Protocol]:
    """Return the name and the protocol from which this one differs in the fewest conventions."""
    candidates = [(name, entry.protocol) for name, entry in PROTOCOLS.items()]
    if protocol.yolo_release:
        tool, _, version = protocol.yolo_release.partition("-")
        names = ("-".join(filter(None, (tool, task, version))) for task in TASKS)
        candidates += filter(None, map(find, names))

    def differences(candidate: tuple[str, Protocol]) -> int:
        return sum(getattr(candidate[1], name) != getattr(protocol, name) for name in CONVENTIONS)

    return min(candidates, key=differences)


Protocol._nearest_named = nearest


def _typed_release(name: str) -> tuple[Release, str, str] | None:
    """Parse the name of one YOLO release into its rules, task and version, or return ``None``."""
    if not (typed := _RELEASE_NAME.fullmatch(name)):
        return None
    tool, task, version = typed.groups("")
    if task and tool != "ultralytics":
        return None
    if not version:
        return release(tool), task, version
    # A version of two numbers, such as 8.3, means its last release, provided that all its
    # releases match and average alike. Those of 8.4 do not.
    numbers = parse_version(version)
    own = [(parse_version(each.since)[: len(numbers)], each) for each in RELEASES]
    earlier = [each for first, each in own if each.tool == tool and first <= numbers]
    within = {each.protocol for first, each in own if each.tool == tool and first == numbers}
    return (earlier[-1], task, version) if earlier and len(within) <= 1 else None
