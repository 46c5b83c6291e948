"""What a claim asks of a variant: which metric, under which protocol."""

import re
from dataclasses import replace
from functools import lru_cache

from refmap.analysis.audit import yolo_runs
from refmap.analysis.variants.measure import Question
from refmap.analysis.variants.values import PointMetric
from refmap.analysis.variants.variant import Variant, at_threshold_of
from refmap.conventions import TEN_THRESHOLDS, Protocol
from refmap.formats.logs.claims import COUNTS, RATIOS, PrintedEvaluation, Task
from refmap.kernel.evaluate import metrics_of
from refmap.protocols import PROTOCOLS

DARKNET_SCORE = 0.25  # where it counts P, R, TP and FP unless it is told otherwise
# How the names of a tool's protocols start, where that is not with the tool's name in a log.
PROTOCOLS_OF_TOOLS = {
    **dict.fromkeys(["pycocotools", "detectron2", "mmdet", "tensorflow"], "coco"),
    **dict.fromkeys(["paddledetection", "yolox"], "coco"),
    "mmdet-voc": "mmdet",
    "paddledetection-voc": "paddledetection",
    "voc_eval": "detectron2-voc",
}
SIZES_OF_THE_FILES = ("images", "objects", "detections")  # counts that need no matching


def task_of(protocol: Protocol) -> Task:
    """Return the task that a log names for this protocol; logs list rotated boxes as boxes."""
    return "box" if protocol.shape == "polygon" else protocol.shape


def suggested(evaluation: PrintedEvaluation) -> list[str]:
    """Return the named protocols of the tool that printed a log, the likeliest first."""
    if evaluation.tool is None:
        return []
    if evaluation.tool in yolo_runs.YOLO_TOOLS:
        return yolo_runs.protocols_of(evaluation)
    own = f"{evaluation.tool}{evaluation.version or ''}"
    start = PROTOCOLS_OF_TOOLS.get(evaluation.tool, own)
    return [name for name in PROTOCOLS if name.startswith(start)]


def main_metrics(protocol: Protocol) -> list[str]:
    """Return the metrics that people call mAP under this protocol: AP, AP50 or both."""
    if protocol.thresholds == (0.5,):
        return ["AP50"]
    return ["AP", "AP50"] if 0.5 in protocol.thresholds else ["AP"]


def question(
    variant: Variant, metric: str, evaluation: PrintedEvaluation, cap: int | None = None
) -> Question | None:
    """Work out which number refmap must compute to imitate one line of a tool's output.

    The result has a protocol, its mistakes and a metric, or is ``None`` if the variant has no such
    number. ``cap`` is the max detections of an AP, where the log states one that is not the
    largest.
    """
    protocol = variant.protocol
    if metric in COUNTS or metric in RATIOS:
        return Question(
            protocol, variant.mistakes, _operating_point(variant.name, metric, evaluation)
        )
    if "thresholds" not in evaluation.conventions:
        protocol = at_threshold_of(metric, protocol)
        # Detectron2 runs its VOC evaluator at ten thresholds, and prints their mean as AP.
        is_detectron2 = variant.name.startswith("detectron2-voc") and protocol.thresholds == (0.5,)
        if is_detectron2 and metric == "AP" and any(c.metric == "AP" for c in evaluation.claims):
            protocol = replace(protocol, thresholds=TEN_THRESHOLDS)
    asked = _under_protocol(metric, cap, protocol, variant.base.caps)
    return asked and Question(asked[0], variant.mistakes, asked[1])


@lru_cache(maxsize=4096)
def _under_protocol(
    metric: str, cap: int | None, protocol: Protocol, own_caps: tuple[int, ...]
) -> tuple[Protocol, str] | None:
    """Adapt a protocol so that it has a printed metric, and return it with the metric's name.

    It is ``None`` if that cannot be done. ``cap`` is the max detections that the line states. A
    tool prints lines such as AR100 under its ``own_caps`` even if fewer detections were kept.
    """
    if "@" in metric:  # faster-coco-eval adds recall at IoU 0.5 and 0.75 to any summary
        protocol = replace(protocol, recall_at_thresholds=True)
    recall = re.fullmatch(r"AR(\d+)", metric)
    if recall and metric not in metrics_of(protocol) and int(recall[1]) in own_caps:
        cap = int(recall[1])
    if cap is not None:
        cap = min(cap, max(protocol.caps, default=cap))
        protocol = replace(protocol, caps=(cap,))
        metric = f"AR{cap}" if recall else metric
    return (protocol, metric) if metric in metrics_of(protocol) else None


def _operating_point(protocol: str, metric: str, evaluation: PrintedEvaluation) -> PointMetric:
    """Choose the score threshold at which a protocol's tool takes a count, or P, R or F1.

    It is the one that the log states, or else the best F1 for YOLO's ratios, 0.25 for Darknet, and
    none for other tools.
    """
    if metric in SIZES_OF_THE_FILES:
        return PointMetric(metric)
    if evaluation.score_above is not None:
        return PointMetric(metric, evaluation.score_above)
    if metric in RATIOS and protocol.startswith(("yolov", "ultralytics")):
        return PointMetric(metric, None)
    return PointMetric(metric, DARKNET_SCORE) if protocol == "darknet" else PointMetric(metric)
