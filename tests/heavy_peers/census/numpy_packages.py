"""Adapters of packages that score lists, arrays or tables. They convert input and fix nothing."""

from types import SimpleNamespace

import numpy as np
import pandas as pd

from refmap.oracle.adapters.drop_in import DropIn
from refmap.oracle.adapters.images import column, labels, xywh, xyxy
from tests.heavy_peers.census.importing import import_alone
from tests.heavy_peers.census.inputs import best_first, images, lacks


def ultrafast_pycocotools(truth, detections, params=None, cells=False):
    return DropIn("ultrafast_pycocotools")(truth, detections, params, cells)


ultrafast_pycocotools.refmap_options = DropIn.refmap_options


@lacks("crowd", "difficult")
def lvis(truth, detections):
    """LVIS's own fields say that every class was looked for, and annotated, in every image."""
    from refmap.oracle.adapters.lvis import evaluate

    classes = {category["id"] for category in truth["categories"]}

    def verified(image):
        objects = [row for row in truth["annotations"] if row["image_id"] == image["id"]]
        absent = sorted(classes - {row["category_id"] for row in objects if row["area"] > 0})
        return image | {"neg_category_ids": absent, "not_exhaustive_category_ids": []}

    federated = truth | {
        "images": [verified(image) for image in truth["images"]],
        "categories": [category | {"frequency": "f"} for category in truth["categories"]],
    }
    names = "AP", "AP50", "AP75", "APs", "APm", "APl"
    return dict(zip(names, evaluate(federated, detections), strict=False))


@lacks("difficult")
def tidecv(truth, detections):
    from tidecv import TIDE, Data

    objects, found = Data("ground truth"), Data("detections")
    for image in sorted(truth["images"], key=lambda image: image["id"]):
        objects.add_image(image["id"], str(image["id"]))
    for row in truth["annotations"]:
        add = objects.add_ignore_region if row.get("iscrowd") else objects.add_ground_truth
        add(row["image_id"], row["category_id"], row["bbox"])
    for row in detections:
        found.add_detection(row["image_id"], row["category_id"], row["score"], row["bbox"])
    return TIDE().evaluate(objects, found, mode=TIDE.BOX).ap / 100


@lacks("crowd", "difficult")
def object_detection_metrics(truth, detections):
    from podm.metrics import BoundingBox, MetricPerClass, get_pascal_voc_metrics

    def boxes(rows):
        return [
            BoundingBox.of_bbox(row["image_id"], row["category_id"], *box, row.get("score"))
            for row, box in zip(rows, xyxy(rows).tolist(), strict=True)
        ]

    classes = get_pascal_voc_metrics(boxes(truth["annotations"]), boxes(detections))
    return MetricPerClass.mAP(classes)


@lacks("difficult")
def od_metrics(truth, detections):
    from od_metrics import ODMetrics

    def boxes(rows, **more):
        return {"boxes": xywh(rows).tolist(), "labels": labels(truth, rows).tolist(), **more}

    scene = images(truth, detections)
    objects = [
        boxes(rows, area=[r["area"] for r in rows], iscrowd=[r.get("iscrowd", 0) for r in rows])
        for rows, _ in scene
    ]
    found = [boxes(rows, scores=[row["score"] for row in rows]) for _, rows in scene]
    result = ODMetrics().compute(objects, found)
    thresholds = {"AP": ".5:.95", "AP50": ".5", "AP75": ".75"}
    return {name: result[f"mAP@[{iou} | all | 100]"] for name, iou in thresholds.items()}


@lacks("crowd", "difficult")
def map_boxes(truth, detections):
    from map_boxes import mean_average_precision_for_boxes

    def table(rows, *keys):
        return [
            [f"image {row['image_id']}", f"class {row['category_id']}"]
            + [row[key] for key in keys]
            + [x1, x2, y1, y2]
            for row, (x1, y1, x2, y2) in zip(rows, xyxy(rows), strict=True)
        ]

    tables = table(truth["annotations"]), table(detections, "score")
    return mean_average_precision_for_boxes(*tables, verbose=False)[0]


@lacks("difficult")
def brambox(truth, detections):
    """A crowd is an annotation with `ignore`, as brambox's own COCO parser has it."""
    from brambox.eval import COCO

    pd.DataFrame._data = property(lambda frame: frame._mgr)  # pandas 3 removed this alias
    names = sorted(image["id"] for image in truth["images"])

    def frame(rows, **more):
        sides = ["x_top_left", "y_top_left", "width", "height"]
        return pd.DataFrame(xywh(rows), columns=sides).assign(
            image=pd.Categorical([row["image_id"] for row in rows], categories=names),
            class_label=pd.Series([str(row["category_id"]) for row in rows], dtype=object),
            **more,
        )

    objects = frame(truth["annotations"], ignore=column(truth["annotations"], "iscrowd", bool))
    found = frame(detections, confidence=column(detections, "score"))
    return COCO(found, objects, tqdm=False).AP_50.mean()


@lacks("crowd")
def gluoncv(truth, detections):
    base = type("EvalMetric", (), {"__init__": lambda self, name: setattr(self, "name", name)})
    arrays = SimpleNamespace(NDArray=type("NDArray", (), {}))
    name = "gluoncv.utils.metrics.voc_detection"
    metric = import_alone(name, "mxnet", "mxnet.metric", EvalMetric=base, nd=arrays).VOCMApMetric()
    for objects, found in images(truth, detections):
        batch = (
            *(xyxy(found), labels(truth, found), column(found, "score")),
            *(xyxy(objects), labels(truth, objects), column(objects, "difficult")),
        )
        metric.update(*(array[np.newaxis] for array in batch))
    return metric.get()[1]


@lacks("crowd")
def paddledet(truth, detections):
    unused = "paddle", "ppdet.modeling.rbox_utils", "ppdet.utils.logger"
    names = dict(enumerate(category["name"] for category in truth["categories"]))
    metric = import_alone("ppdet.metrics.map_utils", *unused).DetectionMAP(
        len(names), catid2name=names
    )
    for objects, found in images(truth, best_first(detections)):
        metric.update(
            *(xyxy(found), column(found, "score"), labels(truth, found)),
            *(xyxy(objects), labels(truth, objects), column(objects, "difficult")),
        )
    metric.accumulate()
    return metric.get_map()


@lacks("crowd")
def effdet(truth, detections):
    module = import_alone("effdet.evaluation.detection_evaluator")
    classes = [{"id": n, "name": str(n)} for n in range(1, len(truth["categories"]) + 1)]
    evaluator = module.PascalDetectionEvaluator(classes)

    def boxes(rows, **more):
        return {"bbox": xyxy(rows)[:, [1, 0, 3, 2]], "cls": labels(truth, rows) + 1, **more}

    for image, (objects, found) in enumerate(images(truth, detections)):
        difficult = column(objects, "difficult", bool)
        evaluator.add_single_ground_truth_image_info(image, boxes(objects, difficult=difficult))
        evaluator.add_single_detected_image_info(image, boxes(found, score=column(found, "score")))
    return evaluator.evaluate()["PascalBoxes_Precision/mAP@0.5IOU"]
