"""Packages without an adapter, as evaluator functions. They convert the input and fix nothing."""

import numpy as np


def xyxy(record, down=0):
    x, y, w, h = record["bbox"]
    return [x, y + down, x + w, y + h + down]


def mean_average_precision(truth, detections, levels=None):
    """AP at 0.5 over the declared classes: all-point, or at some recall levels."""
    from mean_average_precision import MetricBuilder

    labels = sorted(category["id"] for category in truth["categories"])
    metric = MetricBuilder.build_evaluation_metric("map_2d", num_classes=len(labels))
    for image in sorted(image["id"] for image in truth["images"]):
        found = [
            [*xyxy(d), labels.index(d["category_id"]), d["score"]]
            for d in detections
            if d["image_id"] == image
        ]
        truths = [
            [*xyxy(t), labels.index(t["category_id"]), t.get("difficult", 0), 0]
            for t in truth["annotations"]
            if t["image_id"] == image
        ]
        metric.add(np.reshape(found, (-1, 6)), np.reshape(truths, (-1, 7)))
    return {"AP": metric.value(iou_thresholds=0.5, recall_thresholds=levels)["mAP"]}


def mapcalc(truth, detections):
    """It takes one list of boxes, so the images are laid one below another."""
    from mapcalc import calculate_map

    images = [image["id"] for image in truth["images"]]

    def columns(records):
        boxes = [xyxy(r, down=2**16 * images.index(r["image_id"])) for r in records]
        return {"boxes": boxes, "labels": [r["category_id"] for r in records]}

    found = columns(detections) | {"scores": [d["score"] for d in detections]}
    return {"AP": calculate_map(columns(truth["annotations"]), found, 0.5)}


mapcalc.unsupported = ["difficult"]


def ultralytics(truth, detections):
    """Its validator's matching, image by image and best first, and then its AP."""
    import torch
    from ultralytics.models.yolo.detect import DetectionValidator
    from ultralytics.utils.metrics import ap_per_class

    def tensors(records, image):
        rows = [record for record in records if record["image_id"] == image["id"]]
        boxes = torch.tensor([xyxy(row) for row in rows], dtype=torch.float32).reshape(-1, 4)
        return {"bboxes": boxes, "cls": torch.tensor([row["category_id"] for row in rows])}

    validator, images = DetectionValidator(), truth["images"]
    ranked = sorted(detections, key=lambda found: -found["score"])
    hits = [
        validator._process_batch(tensors(ranked, image), tensors(truth["annotations"], image))["tp"]
        for image in images
    ]
    found = [row for image in images for row in ranked if row["image_id"] == image["id"]]
    columns = [(found, "score"), (found, "category_id"), (truth["annotations"], "category_id")]
    arrays = (np.array([row[key] for row in rows]) for rows, key in columns)
    ap = ap_per_class(np.vstack(hits), *arrays)[5]
    return {"AP": ap.mean(), "AP50": ap[:, 0].mean(), "AP75": ap[:, 5].mean()}


def podm(truth, detections, method):
    """object-detection-metrics, over the classes with ground truth. It adds no pixel, so we do."""
    from podm.metrics import BoundingBox, MethodAveragePrecision, get_pascal_voc_metrics

    def box(record):
        x1, y1, x2, y2 = xyxy(record)
        place = record["image_id"], record["category_id"]
        return BoundingBox.of_bbox(*place, x1, y1, x2 + 1, y2 + 1, record.get("score"))

    boxes = [list(map(box, records)) for records in (truth["annotations"], detections)]
    classes = get_pascal_voc_metrics(*boxes, 0.5, MethodAveragePrecision[method]).values()
    ap = np.mean([each.ap for each in classes if each.num_groundtruth])
    return {"AP": ap, "AP50": ap}
