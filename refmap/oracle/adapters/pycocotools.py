"""pycocotools, the evaluator that defines the COCO metrics."""

from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from refmap.oracle.adapters.drop_in import coco_stats
from refmap.oracle.scenes.scene import Record


def evaluate(truth: Record, detections: list[Record]) -> list[float]:
    """The 12 numbers for boxes."""
    coco = COCO()
    coco.dataset = truth
    coco.createIndex()
    return coco_stats(COCOeval, coco, detections)
