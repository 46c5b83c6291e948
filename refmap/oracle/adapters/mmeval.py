"""mmeval's two detection metrics."""

import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from mmeval import COCODetection, VOCMeanAP

from refmap.oracle.adapters.images import by_image, column, labels, xyxy
from refmap.oracle.scenes.scene import Record

ITEMS = (
    *("mAP", "mAP_50", "mAP_75", "mAP_s", "mAP_m", "mAP_l"),
    *("AR@1", "AR@10", "AR@100", "AR_s@100", "AR_m@100", "AR_l@100"),
)


def coco_detection(truth: Record, detections: list[Record]) -> list[float]:
    """Score COCO records with mmeval's ``COCODetection``, and return COCO's 12 metrics.

    The ground truth goes in as an annotation file, which keeps its stated areas. Detections must
    be given as ``xyxy``, so this adapter's ``x + w`` may change the last digit of a width.
    """
    categories = sorted(truth["categories"], key=lambda category: category["id"])
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "truth.json")
        # It numbers the classes as the file lists them.
        file.write_text(json.dumps({**truth, "categories": categories}))
        metric = COCODetection(
            ann_file=str(file),
            metric_items=list(ITEMS),
            print_results=False,
            dataset_meta={"classes": [category["name"] for category in categories]},
        )
    metric.add_predictions(_predictions(truth, detections, np.float64))
    result = metric.compute()
    return [result[f"bbox_{item}"] for item in ITEMS]


def voc_mean_ap(truth: Record, detections: list[Record], **options: Any) -> dict[str, float]:
    """Score COCO records with mmeval's ``VOCMeanAP``, which is constructed with ``options``.

    Detections go in as float32, as a model gives them, and difficult objects as ignored boxes.
    """
    targets = []
    for rows in by_image(truth, truth["annotations"]).values():
        boxes, classes = xyxy(rows), labels(truth, rows)
        difficult = column(rows, "difficult", bool)
        plain = {"bboxes": boxes[~difficult], "labels": classes[~difficult]}
        targets.append(
            plain | {"bboxes_ignore": boxes[difficult], "labels_ignore": classes[difficult]}
        )
    metric = VOCMeanAP(num_classes=len(truth["categories"]), nproc=1, **options)
    result = metric(_predictions(truth, detections, np.float32), targets)
    return {"AP": result["mAP"], "AP50": result["AP50"]}


def _predictions(truth: Record, detections: list[Record], dtype: type) -> list[dict[str, Any]]:
    """Convert each image's detections to the dict of arrays that mmeval takes, with xyxy boxes."""
    return [
        {
            "img_id": image,
            "bboxes": xyxy(rows).astype(dtype),
            "scores": column(rows, "score", dtype),
            "labels": labels(truth, rows),
        }
        for image, rows in by_image(truth, detections).items()
    ]
