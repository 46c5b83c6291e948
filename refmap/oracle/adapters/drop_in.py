"""The calls that pycocotools and its drop-ins have in common."""

from typing import Any

from refmap.oracle.harness.answers import COCO_METRICS
from refmap.oracle.scenes.scene import Record


def coco_stats(evaluator_class: Any, coco: Any, detections: list[Record]) -> list[float]:
    """The 12 numbers from a ``COCOeval`` class and a loaded ``COCO``."""
    evaluator = evaluator_class(coco, coco.loadRes(detections), "bbox")
    evaluator.evaluate()
    evaluator.accumulate()
    evaluator.summarize()
    return list(evaluator.stats)[: len(COCO_METRICS)]
