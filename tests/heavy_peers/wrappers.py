"""Two VOC-style packages as evaluator functions. They convert the input and fix nothing."""

import numpy as np


def corners(record, down=0):
    x, y, w, h = record["bbox"]
    return [x, y + down, x + w, y + h + down]


def mean_average_precision(truth, detections):
    """All-point AP at 0.5, over the declared classes."""
    from mean_average_precision import MetricBuilder

    labels = sorted(category["id"] for category in truth["categories"])
    metric = MetricBuilder.build_evaluation_metric("map_2d", num_classes=len(labels))
    for image in sorted(image["id"] for image in truth["images"]):
        found = [
            [*corners(d), labels.index(d["category_id"]), d["score"]]
            for d in detections
            if d["image_id"] == image
        ]
        truths = [
            [*corners(t), labels.index(t["category_id"]), t.get("difficult", 0), 0]
            for t in truth["annotations"]
            if t["image_id"] == image
        ]
        metric.add(np.reshape(found, (-1, 6)), np.reshape(truths, (-1, 7)))
    return {"AP": metric.value(iou_thresholds=0.5)["mAP"]}


def mapcalc(truth, detections):
    """It takes one list of boxes, so the images are laid one below another."""
    from mapcalc import calculate_map

    images = [image["id"] for image in truth["images"]]

    def columns(records):
        boxes = [corners(r, down=2**16 * images.index(r["image_id"])) for r in records]
        return {"boxes": boxes, "labels": [r["category_id"] for r in records]}

    found = columns(detections) | {"scores": [d["score"] for d in detections]}
    return {"AP": calculate_map(columns(truth["annotations"]), found, 0.5)}


mapcalc.unsupported = ["difficult"]
