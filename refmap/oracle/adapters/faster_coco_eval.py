"""faster-coco-eval, a drop-in for pycocotools in C++."""

from faster_coco_eval import COCO, COCOeval_faster

from refmap.oracle.adapters.drop_in import coco_stats
from refmap.oracle.scenes.scene import Record


def evaluate(truth: Record, detections: list[Record]) -> list[float]:
    """The 12 numbers for boxes."""
    return coco_stats(COCOeval_faster, COCO(truth), detections)
