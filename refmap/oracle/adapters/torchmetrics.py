"""torchmetrics' ``MeanAveragePrecision``, on its default backend, with tensors of singles."""

from typing import Any

import torch
from torchmetrics.detection import MeanAveragePrecision

from refmap.oracle.adapters.images import by_image, column, labels, sizes
from refmap.oracle.scenes.scene import Record

KEYS = (
    *("map", "map_50", "map_75", "map_small", "map_medium", "map_large"),
    *("mar_1", "mar_10", "mar_100", "mar_small", "mar_medium", "mar_large"),
)


def evaluate(truth: Record, detections: list[Record]) -> list[Any]:
    """The 12 numbers."""

    def boxes(rows: list[Record]) -> dict[str, Any]:
        return {"boxes": _singles(sizes(rows)), "labels": torch.tensor(labels(truth, rows))}

    targets = [
        {
            **boxes(rows),
            "area": _singles(column(rows, "area")),
            "iscrowd": torch.tensor(column(rows, "iscrowd", int)),
        }
        for rows in by_image(truth, truth["annotations"]).values()
    ]
    predictions = [
        {**boxes(rows), "scores": _singles(column(rows, "score"))}
        for rows in by_image(truth, detections).values()
    ]
    metric = MeanAveragePrecision(box_format="xywh")
    metric.update(predictions, targets)
    result = metric.compute()
    return [result[key] for key in KEYS]


def _singles(values: Any) -> Any:
    return torch.tensor(values, dtype=torch.float32)
