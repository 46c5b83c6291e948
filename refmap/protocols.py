"""The named protocols: the conventions of the evaluators in use, as data."""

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

_PER_CLASS_ONLY = "It gives no mean; a class without truth, 0 or NaN there, is left out here."
_UNSTABLE = "Its sort is unstable, so it has no fixed answer on equal scores."
_ROUNDS = "It rounds scores and boxes before it evaluates: that is the mistake rounded-output."
_PIPELINE = "Its score cut-off, suppression and rescaling, which come before evaluation."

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
        "Masks and keypoints. Its faults with annotation id 0 and repeated ids, which are"
        " mistakes here. It leaves areas above 1e10 out of every metric, not only APl and ARl.",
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
        f"{_UNSTABLE} It sums precision in singles, which moves the seventh digit.",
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
        "It returns singles, which moves the seventh digit.",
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
        replace(_YOLOV5, ramp=False, matching="free", iou_tie="first"),
        "Ultralytics from 8.4.176 on (run up to 8.4.190)",
        f"{_PIPELINE} {_UNSTABLE}",
        unstable_sort=True,
    ),
    "tutorial": NamedProtocol(
        Protocol(threshold_test="above", matching="free"),
        "the usual evaluator of blog posts",
        "Such code often knows no images: that is the mistake pools-images.",
    ),
}

ALIASES = {"voc2010": "voc2012"}


def listed_name(name: str) -> str | None:
    """The key in ``PROTOCOLS`` for a name as people type it, if there is one."""
    listed = ALIASES.get(name, name)
    return listed if listed in PROTOCOLS else None
