"""supervision's ``metrics.MeanAveragePrecision``, which gives the six APs."""

from typing import Any

from supervision import Detections
from supervision.metrics import MeanAveragePrecision

from refmap.oracle.adapters.images import by_image, column, labels, xyxy
from refmap.oracle.scenes.scene import Record


def evaluate(truth: Record, detections: list[Record]) -> dict[str, float]:
    """Score COCO records with supervision, and return its six APs under COCO's names.

    Crowd flags and stated areas go in ``Detections.data``, where the metric looks for them.
    """

    def boxes(records: list[Record], **more: Any) -> Any:
        return Detections(xyxy=xyxy(records), class_id=labels(truth, records), **more)

    targets = [
        boxes(rows, data={"area": column(rows, "area"), "iscrowd": column(rows, "iscrowd", int)})
        for rows in by_image(truth, truth["annotations"]).values()
    ]
    predictions = [
        boxes(rows, confidence=column(rows, "score"))
        for rows in by_image(truth, detections).values()
    ]
    result = MeanAveragePrecision().update(predictions, targets).compute()
    return {
        "AP": result.map50_95,
        "AP50": result.map50,
        "AP75": result.map75,
        "APs": result.small_objects.map50_95,
        "APm": result.medium_objects.map50_95,
        "APl": result.large_objects.map50_95,
    }
