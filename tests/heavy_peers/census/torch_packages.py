"""Adapters of packages that are built on torch. They convert the input and fix nothing.

Boxes and scores go in as float32, as a model gives them.
"""

import logging
from multiprocessing.dummy import Pool as ThreadPool

import numpy as np
import torch

from refmap.oracle.adapters.images import column, labels, xywh, xyxy
from tests.heavy_peers.census.importing import import_alone
from tests.heavy_peers.census.inputs import best_first, images, lacks

TEN_THRESHOLDS = torch.linspace(0.5, 0.95, 10)


def float32(*columns):
    return torch.tensor(np.column_stack(columns), dtype=torch.float32)


def nms_output(truth, rows):
    """Rows of `x1, y1, x2, y2, score, class`, best first, as YOLO code passes detections on."""
    rows = best_first(rows)
    return float32(xyxy(rows), column(rows, "score"), labels(truth, rows))


def instances(truth, rows, boxes_key):
    return {
        boxes_key: float32(xyxy(rows)),
        "labels": torch.tensor(labels(truth, rows)),
        "scores": float32(column(rows, "score"))[:, 0],
    }


@lacks("crowd", "difficult")
def yolov5(truth, detections):
    parts = "models.common", "utils.callbacks", "utils.dataloaders", "utils.general"
    unused = [f"yolov5.{part}" for part in (*parts, "utils.plots", "utils.torch_utils")]
    val = import_alone("yolov5.val", *unused)
    hits, found = [], []
    for objects, rows in images(truth, detections):
        found.append(nms_output(truth, rows))
        targets = float32(labels(truth, objects), xyxy(objects))
        hits.append(val.process_batch(found[-1], targets, TEN_THRESHOLDS))
    scores, classes = torch.cat(found)[:, 4:].numpy().T
    true_classes = labels(truth, truth["annotations"])
    ap = val.ap_per_class(torch.cat(hits).numpy(), scores, classes, true_classes, names={})[5]
    return {"AP": ap.mean(), "AP50": ap[:, 0].mean()}


@lacks("crowd", "difficult")
def pytorchyolo(truth, detections):
    utils = import_alone("pytorchyolo.utils.utils", "imgaug", "tqdm")
    statistics = []
    for objects, found in images(truth, detections):
        targets = float32(np.zeros(len(objects)), labels(truth, objects), xyxy(objects))
        statistics += utils.get_batch_statistics([nms_output(truth, found)], targets, 0.5)
    columns = (np.concatenate(each) for each in zip(*statistics, strict=True))
    return utils.ap_per_class(*columns, labels(truth, truth["annotations"]))[2].mean()


@lacks("difficult")
def super_gradients(truth, detections):
    """The two functions behind `DetectionMetrics`, with its defaults, on a very large canvas."""
    drawing = "super_gradients.training.utils.visualization"
    utils = import_alone(
        "super_gradients.training.utils.detection_utils",
        *("omegaconf", f"{drawing}.detection", f"{drawing}.utils"),
        "super_gradients.common.deprecate",
    )

    def targets(rows):
        boxes = xywh(rows)
        centres = boxes[:, :2] + boxes[:, 2:] / 2
        return float32(np.zeros(len(rows)), labels(truth, rows), centres, boxes[:, 2:])

    matches = []
    for objects, found in images(truth, detections):
        matches += utils.compute_detection_matching(
            [nms_output(truth, found)],
            targets([row for row in objects if not row.get("iscrowd")]),
            crowd_targets=targets([row for row in objects if row.get("iscrowd")]),
            height=2**40,
            width=2**40,
            denormalize_targets=False,
            device="cpu",
            iou_thresholds=TEN_THRESHOLDS,
            matching_strategy=utils.IoUMatching(TEN_THRESHOLDS),
        )
    columns = (torch.cat(each) for each in zip(*matches, strict=True))
    ap = utils.compute_detection_metrics(*columns, device="cpu")[0]
    return {"AP": ap.mean(), "AP50": ap[:, 0].mean()}


@lacks("difficult")
def ignite(truth, detections):
    from ignite.metrics import ObjectDetectionAvgPrecisionRecall

    metric = ObjectDetectionAvgPrecisionRecall(num_classes=len(truth["categories"]))
    for objects, found in images(truth, detections):
        crowds = {"iscrowd": torch.tensor(column(objects, "iscrowd", bool))}
        targets = instances(truth, objects, "bbox") | crowds
        metric.update(([instances(truth, found, "bbox")], [targets]))
    return metric.compute()[0]


@lacks("crowd", "difficult")
def monai(truth, detections):
    """At COCO's ten thresholds. Its default is the nine from 0.1 to 0.5."""
    from monai.apps.detection.metrics.coco import COCOMetric
    from monai.apps.detection.metrics.matching import matching_batch
    from monai.data.box_utils import box_iou

    names = [str(category["id"]) for category in truth["categories"]]
    metric = COCOMetric(names, [0.5], (0.5, 0.95, 0.05), [100], per_class=False, verbose=False)
    objects, found = zip(*images(truth, detections), strict=True)
    matches = matching_batch(
        box_iou,
        metric.iou_thresholds,
        pred_boxes=[xyxy(rows).astype(np.float32) for rows in found],
        pred_classes=[labels(truth, rows) for rows in found],
        pred_scores=[column(rows, "score", np.float32) for rows in found],
        gt_boxes=[xyxy(rows).astype(np.float32) for rows in objects],
        gt_classes=[labels(truth, rows) for rows in objects],
    )
    result = metric(matches)[0]
    keys = {"AP": "mAP_IoU_0.50_0.95_0.05_MaxDet_100", "AP50": "AP_IoU_0.50_MaxDet_100"}
    return {name: result[key] for name, key in keys.items()}


@lacks("crowd")
def mmdet(truth, detections):
    """Difficult objects are its ignored instances. Threads replace its pool of processes."""
    mean_ap = import_alone("mmdet.evaluation.functional.mean_ap")
    mean_ap.Pool = ThreadPool
    vars(import_alone("mmdet.evaluation.functional")).update(
        eval_map=mean_ap.eval_map, eval_recalls=None
    )
    module = import_alone("mmdet.evaluation.metrics.voc_metric")
    module.MMLogger.get_current_instance().setLevel(logging.ERROR)
    metric = module.VOCMetric()
    metric.dataset_meta = {"classes": [str(category["id"]) for category in truth["categories"]]}
    for objects, found in images(truth, detections):
        tables = {
            "gt_instances": [row for row in objects if not row.get("difficult")],
            "ignored_instances": [row for row in objects if row.get("difficult")],
            "pred_instances": found,
        }
        metric.process({}, [{key: instances(truth, tables[key], "bboxes") for key in tables}])
    return metric.compute_metrics(metric.results)["mAP"]
