"""hotcoco, a drop-in for pycocotools in Rust."""

from hotcoco import COCO, COCOeval

from refmap.oracle.adapters.drop_in import coco_stats
from refmap.oracle.scenes.scene import Record


def evaluate(truth: Record, detections: list[Record]) -> list[float]:
    """The 12 numbers for boxes."""
    return coco_stats(COCOeval, COCO(truth), detections)
