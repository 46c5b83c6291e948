"""globox's ``COCOEvaluator``. Its boxes have no crowd flag and no stated area."""

from typing import Any

from globox import Annotation, AnnotationSet, BoundingBox, BoxFormat, COCOEvaluator

from refmap.oracle.adapters.images import by_image
from refmap.oracle.scenes.scene import Record

METHODS = (
    *("ap", "ap_50", "ap_75", "ap_small", "ap_medium", "ap_large"),
    *("ar_1", "ar_10", "ar_100", "ar_small", "ar_medium", "ar_large"),
)


def evaluate(truth: Record, detections: list[Record]) -> list[float]:
    """Score COCO records with globox, and return COCO's 12 metrics in their usual order."""
    evaluator = COCOEvaluator(
        ground_truths=_annotations(truth, truth["annotations"]),
        predictions=_annotations(truth, detections),
    )
    return [getattr(evaluator, method)() for method in METHODS]


evaluate.unsupported = ("crowd", "area")  # type: ignore[attr-defined]


def _annotations(truth: Record, records: list[Record]) -> Any:
    """Convert COCO records to a globox ``AnnotationSet``, with an entry for each image."""
    # globox sorts images by name, so the names are made to sort in image order.
    return AnnotationSet(
        Annotation(f"{index:012}", boxes=[_box(row) for row in rows])
        for index, rows in enumerate(by_image(truth, records).values())
    )


def _box(record: Record) -> Any:
    """Return a COCO annotation or detection as a globox ``BoundingBox``."""
    return BoundingBox.create(
        label=str(record["category_id"]),
        coords=record["bbox"],
        confidence=record.get("score"),
        box_format=BoxFormat.LTWH,
    )
