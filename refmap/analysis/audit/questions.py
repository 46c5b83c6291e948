"""What a claim asks of a variant, and what the tool that printed it suggests."""

import re
from dataclasses import replace
from functools import lru_cache

from refmap.analysis.ultralytics.releases import RELEASES, Release, release, releases_of
from refmap.analysis.variants.measure import Question
from refmap.analysis.variants.values import PointMetric
from refmap.analysis.variants.variant import Variant, at_threshold_of
from refmap.conventions import TEN_THRESHOLDS, Protocol
from refmap.exceptions import InputError
from refmap.formats.logs.claims import COUNTS, RATIOS, PrintedEvaluation, Task
from refmap.kernel.evaluate import Metric, metrics_of
from refmap.protocols import PROTOCOLS

DARKNET_SCORE = 0.25  # where it counts P, R, TP and FP unless it is told otherwise
YOLO_TOOLS = ("yolo", "yolov5", "yolov7", "ultralytics")
# The protocols that a tool's name suggests, where they are not those that begin with it.
SUGGESTED = {
    **dict.fromkeys(["pycocotools", "detectron2", "mmdet", "tensorflow"], "coco"),
    "mmdet-voc": "mmdet",
}


def task_of(protocol: Protocol) -> Task:
    """Logs call rotated boxes boxes."""
    return "box" if protocol.shape == "polygon" else protocol.shape


def release_named(evaluation: PrintedEvaluation) -> Release | None:
    """The YOLO release that a log names, if its rules are known."""
    if evaluation.tool not in YOLO_TOOLS or not (evaluation.version or evaluation.tool == "yolov7"):
        return None
    try:
        return release(evaluation.tool or "", evaluation.version)
    except InputError:
        return None


def suggested(evaluation: PrintedEvaluation) -> list[str]:
    """The protocols of the tool and version that the log names, the likeliest first."""
    tool = evaluation.tool
    if tool in YOLO_TOOLS:
        own = [one for one in reversed(RELEASES) if tool in ("yolo", one.tool)]
        named = release_named(evaluation)
        return [
            "ultralytics-obb",
            *dict.fromkeys(one.protocol for one in ([named] if named else own)),
        ]
    start = SUGGESTED.get(tool or "", f"{tool}{evaluation.version or ''}")
    return [name for name in PROTOCOLS if name.startswith(start)]


def headlines(protocol: Protocol) -> list[str]:
    """The metrics that a claim with no name may be."""
    return ["AP"] * (protocol.thresholds != (0.5,)) + ["AP50"] * (0.5 in protocol.thresholds)


def question(
    variant: Variant, metric: str, cap: int | None, evaluation: PrintedEvaluation
) -> Question | None:
    """What the variant would print under this name and cap; ``None`` if it has no such number."""
    protocol = variant.protocol
    if metric in COUNTS or metric in RATIOS:
        return Question(protocol, variant.mistakes, _point(variant.name, metric, evaluation))
    if "thresholds" not in evaluation.conventions:
        if metric == "AP" and variant.name.startswith("detectron2-voc") and not variant.changes:
            named = any(claim.metric == "AP" for claim in evaluation.claims)
            protocol = replace(protocol, thresholds=TEN_THRESHOLDS) if named else protocol
        protocol = at_threshold_of(metric, protocol)
    # A lower cap than the one that a line states still prints under the stated name.
    asked = _metric(metric, protocol) or (
        _metric(metric, variant.base) if re.fullmatch(r"AR\d+", metric) else None
    )
    if asked is None:
        return None
    if asked.kind == "AR" and len(asked.thresholds) > 1:
        asked = asked._replace(thresholds=protocol.thresholds)
    if not set(asked.thresholds) <= set(protocol.thresholds):
        return None
    return Question(protocol, variant.mistakes, asked._replace(cap=cap) if cap else asked)


@lru_cache(maxsize=4096)
def _metric(name: str, protocol: Protocol) -> Metric | None:
    """faster-coco-eval adds recall at 0.5 and 0.75 to any summary."""
    if "@" in name:
        protocol = replace(protocol, recall_at_thresholds=True)
    return metrics_of(protocol).get(name)


def _point(protocol: str, metric: str, evaluation: PrintedEvaluation) -> PointMetric:
    if metric in ("images", "objects", "detections"):
        return PointMetric(metric)
    if evaluation.score_above is not None:
        return PointMetric(metric, score_above=evaluation.score_above)
    releases = releases_of(protocol)
    if metric in RATIOS and (releases or protocol == "ultralytics-obb"):
        smooths = not releases or releases[0].smooths_f1
        return PointMetric(metric, "best smoothed F1" if smooths else "best F1")
    return (
        PointMetric(metric, score_above=DARKNET_SCORE)
        if protocol == "darknet"
        else PointMetric(metric)
    )
