"""torchmetrics' ``MeanAveragePrecision``, on its default backend, with float32 tensors."""

from typing import Any

import torch
from torchmetrics.detection import MeanAveragePrecision

from refmap.oracle.adapters.images import by_image, column, labels, xywh
from refmap.oracle.scenes.scene import Record

KEYS = (
    *("map", "map_50", "map_75", "map_small", "map_medium", "map_large"),
    *("mar_1", "mar_10", "mar_100", "mar_small", "mar_medium", "mar_large"),
)


def evaluate(truth: Record, detections: list[Record]) -> list[Any]:
    """Score COCO records with torchmetrics, and return COCO's 12 metrics in their usual order."""

    def boxes(rows: list[Record]) -> dict[str, Any]:
        return {"boxes": _float32(xywh(rows)), "labels": torch.tensor(labels(truth, rows))}

    targets = [
        {
            **boxes(rows),
            "area": _float32(column(rows, "area")),
            "iscrowd": torch.tensor(column(rows, "iscrowd", int)),
        }
        for rows in by_image(truth, truth["annotations"]).values()
    ]
    predictions = [
        {**boxes(rows), "scores": _float32(column(rows, "score"))}
        for rows in by_image(truth, detections).values()
    ]
    metric = MeanAveragePrecision(box_format="xywh")
    metric.update(predictions, targets)
    result = metric.compute()
    return [result[key] for key in KEYS]


def _float32(values: Any) -> Any:
    """Return an array as a float32 tensor, which is what a model gives."""
    return torch.tensor(values, dtype=torch.float32)
