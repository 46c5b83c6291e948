"""The named protocols: the conventions of the evaluators in use, as data."""

import re
from dataclasses import replace
from typing import NamedTuple

from refmap.conventions import COCO_RANGES, TEN_THRESHOLDS, Protocol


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
_ULTRALYTICS = replace(_YOLOV5, ramp=False, matching="free", iou_tie="first")

_PER_CLASS_ONLY = "It gives no mean; a class without truth, 0 or NaN there, is left out here."
_UNSTABLE = "Its sort is unstable, so it has no fixed answer on equal scores."
_ROUNDS = "It rounds scores and boxes before it evaluates: that is the mistake rounded-output."
_PIPELINE = "Its score cut-off, suppression and rescaling, which come before evaluation."
_COCO_FAULTS = (
    "Its faults with annotation id 0 and repeated ids, which are mistakes here. It leaves areas"
    " above 1e10 out of every metric, not only APl and ARl."
)
_CLIPPER = "Its polygon clipper's rounding, which decides an IoU that is exactly on the threshold."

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
        replace(VOC2007, threshold_test="above"),
        "detectron2 02b5c4e and py-faster-rcnn: voc_eval, 11-point",
        f"{_ROUNDS} {_UNSTABLE} {_PER_CLASS_ONLY}",
        unstable_sort=True,
    ),
    "detectron2-voc2012": NamedProtocol(
        replace(VOC2012, threshold_test="above"),
        "detectron2 02b5c4e and py-faster-rcnn: voc_eval, all-point",
        f"{_ROUNDS} {_UNSTABLE} {_PER_CLASS_ONLY}",
        unstable_sort=True,
    ),
    "mmdet": NamedProtocol(
        _MMDET,
        "mmdet 3.3.0: eval_map with its defaults",
        f"{_UNSTABLE} It sums precision in singles, which moves the seventh digit."
        " It raises any union below 1e-6 to that.",
        unstable_sort=True,
    ),
    "mmdet-voc2007": NamedProtocol(
        replace(_MMDET, pixel_inclusive=True, integration="11-point"),
        "mmdet 3.3.0: eval_map with legacy coordinates, 11-point",
        f"{_UNSTABLE} It sums precision in singles, which moves the seventh digit.",
        unstable_sort=True,
    ),
    "cartucho": NamedProtocol(
        VOC2012, "Cartucho/mAP 3605865", "Its options for a threshold for each class."
    ),
    "padilla": NamedProtocol(
        Protocol(pixel_inclusive=True),
        "rafaelpadilla/Object-Detection-Metrics dcb285e, all-point",
        "It tests for disjoint boxes without the +1, so boxes less than a pixel apart get IoU 0.",
    ),
    "darknet": NamedProtocol(
        Protocol(
            arithmetic="float32",
            threshold_test="above",
            difficult="last-resort",
            class_without_truth="zero",
        ),
        "AlexeyAB/darknet 59596d7: detector map -points 0",
        f"{_PIPELINE} Its mean is over the network's classes; here, over those the files name.",
    ),
    "torchmetrics": NamedProtocol(
        replace(COCO, arithmetic="float32-input", threshold_grid="float32", recall_grid="torch"),
        "torchmetrics 1.9.0: MeanAveragePrecision on pycocotools, xywh input",
        "It returns singles, which moves the seventh digit. For an `area` of 0 it takes the box's.",
    ),
    "yolov5": NamedProtocol(
        _YOLOV5,
        "YOLOv5 from v6.2 on, and Ultralytics up to 8.4.36",
        f"{_PIPELINE} {_UNSTABLE}",
        unstable_sort=True,
    ),
    "ultralytics-8.4.37": NamedProtocol(
        replace(_YOLOV5, ramp=False),
        "Ultralytics 8.4.37 to 8.4.175",
        f"{_PIPELINE} {_UNSTABLE}",
        unstable_sort=True,
    ),
    "ultralytics-8.4.176": NamedProtocol(
        _ULTRALYTICS,
        "Ultralytics from 8.4.176 on (run up to 8.4.190)",
        f"{_PIPELINE} {_UNSTABLE}",
        unstable_sort=True,
    ),
    "tutorial": NamedProtocol(
        Protocol(threshold_test="above", matching="free"),
        "the usual evaluator of blog posts",
        "Such code often knows no images: that is the mistake pools-images.",
    ),
    "yolov5-6.0": NamedProtocol(
        _YOLOV5_6, "YOLOv5 v6.0 and v6.1", f"{_PIPELINE} {_UNSTABLE}", unstable_sort=True
    ),
    "yolov7": NamedProtocol(
        replace(_YOLOV5_6, threshold_test="above", iou_tie="first", ramp_end="hundredth"),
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
        "TensorFlow Object Detection API: PascalDetectionEvaluator, on doubles",
        f"{_UNSTABLE} Given singles, as in training, it computes areas in singles.",
        unstable_sort=True,
    ),
    "open-images": NamedProtocol(
        replace(_TF, verified_only=True, crowd="group"),
        "TensorFlow Object Detection API: the Open Images challenge's evaluator, boxes",
        f"{_UNSTABLE} Group weights other than 1.",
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
    "ultralytics-obb": NamedProtocol(
        replace(_ULTRALYTICS, shape="polygon", polygon_overlap="probiou"),
        "Ultralytics 8.4.190, rotated boxes",
        f"{_PIPELINE} {_UNSTABLE} It computes ProbIoU in singles, which moves it by up to 2e-5.",
        unstable_sort=True,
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
# For each tool, the first version of each run of releases that score alike, newest first.
RELEASES = {
    "ultralytics": {
        (8, 4, 176): "ultralytics-8.4.176",
        (8, 4, 37): "ultralytics-8.4.37",
        (8,): "yolov5",
    },
    "yolov5": {(6, 2): "yolov5", (6,): "yolov5-6.0", (4,): "yolov7"},
}


def listed_name(name: str) -> str | None:
    """The key in ``PROTOCOLS`` for a name as people type it, if there is one."""
    name = name.lower()
    if (listed := ALIASES.get(name, name)) in PROTOCOLS:
        return listed
    if typed := re.fullmatch(r"([a-z0-9]+)-v?(\d{1,9}(?:\.\d{1,9}){1,2})", name):
        version = tuple(map(int, typed[2].split(".")))
        releases = RELEASES.get(typed[1], {})
        # "8.4" is no answer where 8.4.0 and 8.4.37 differ.
        if not any(
            len(first) > len(version) and first[: len(version)] == version for first in releases
        ):
            return next((releases[first] for first in releases if first <= version), None)
    return None
