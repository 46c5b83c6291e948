"""The three levels, and live pycocotools, each as a function of two COCO documents."""

import contextlib
import copy
import io
from dataclasses import replace

from pycocotools.coco import COCO as Annotations
from pycocotools.cocoeval import COCOeval

from refmap import from_coco
from refmap.kernel.evaluate import evaluate, metrics_of
from refmap.protocols import COCO, VOC2007, VOC2012
from refmap.reference.average import mean
from refmap.reference.coco import read_dataset
from refmap.reference.evaluation import evaluate_dataset
from refmap.standards import coco, voc

# Between them, these give each keyword of `voc.evaluate` both of its values.
VOC_PROTOCOLS = {
    "voc2007": VOC2007,
    "voc2012": VOC2012,
    "voc-0.75-without-the-1": replace(VOC2012, thresholds=(0.75,), pixel_inclusive=False),
}
IOU_TYPES = {"box": "bbox", "mask": "segm", "keypoints": "keypoints"}


def voc_options(protocol):
    """The keywords of `voc.evaluate` that give this protocol, or None if there are none.

    A keyword is left out where its documented default is meant, so the defaults are tested too.
    """
    free = {"thresholds": (0.5,), "integration": "all-point", "pixel_inclusive": True}
    if replace(protocol, **free) != VOC2012 or len(protocol.thresholds) > 1:
        return None
    if protocol.integration not in ("all-point", "11-point"):
        return None
    options = {}
    if protocol.thresholds != (0.5,):
        options["threshold"] = protocol.thresholds[0]
    if protocol.integration == "11-point":
        options["eleven_point"] = True
    if not protocol.pixel_inclusive:
        options["pixel_inclusive"] = False
    return options


def by_standard(truth, results, protocol):
    """The metrics from the standard that has this protocol."""
    if protocol == COCO:
        return coco.evaluate(truth, results)
    return voc.evaluate(truth, results, **voc_options(protocol))


def by_steps(truth, results, protocol):
    """One class's AP at 0.5, and its first IoU, from a standard's steps with their defaults.

    Those are VOC2012's, and COCO's for objects of any area. No object may be a crowd or difficult.
    """
    objects, found = truth["annotations"], results
    if protocol == COCO:
        standard = coco
        objects = [coco.GroundTruth(o["image_id"], o["bbox"], o["area"]) for o in objects]
        found = [coco.Detection(d["image_id"], d["bbox"], d["score"]) for d in found]
        hits = coco.match(coco.pair_up(coco.rank(found, 100), objects), 0.5)
    else:
        standard = voc
        objects = [voc.GroundTruth(o["image_id"], voc.to_xyxy(o["bbox"])) for o in objects]
        found = [voc.Detection(d["image_id"], voc.to_xyxy(d["bbox"]), d["score"]) for d in found]
        hits = voc.match(objects, found, 0.5)
    curve = standard.precision_recall(hits, len(objects))
    first = standard.iou(found[0].box, objects[0].box)
    return {"AP50": standard.average_precision(*curve), "IoU": first}


def by_reference(truth, results, protocol):
    return evaluate_dataset(read_dataset(truth, results, protocol), protocol).metrics


def by_kernel(truth, results, protocol):
    return evaluate(from_coco(truth, results), protocol).metrics


# Each of the rest gives a list with the metrics of each class, in the order of the categories.


def classes_by_standard(truth, results, protocol):
    """A standard gives only means, so each class is listed alone in turn."""

    def alone(category):
        own, found = (
            [record for record in records if record["category_id"] == category["id"]]
            for records in (truth["annotations"], results)
        )
        return by_standard(truth | {"categories": [category], "annotations": own}, found, protocol)

    return [alone(category) for category in truth["categories"]]


def classes_by_reference(truth, results, protocol):
    dataset = read_dataset(truth, results, protocol)
    tables = evaluate_dataset(dataset, protocol).tables
    return [
        {name: mean(table[label].values()) for name, table in tables.items()}
        for label in dataset.classes
    ]


def classes_by_kernel(truth, results, protocol):
    per_class = evaluate(from_coco(truth, results), protocol).per_class
    return [per_class[category["name"]] for category in truth["categories"]]


def classes_by_pycocotools(truth, results, protocol):
    """It runs with its own defaults, and each metric is read from its arrays."""
    with contextlib.redirect_stdout(io.StringIO()):
        annotations = Annotations()
        annotations.dataset = copy.deepcopy(truth)
        annotations.createIndex()
        found = annotations.loadRes(copy.deepcopy(results))
        peer = COCOeval(annotations, found, IOU_TYPES[protocol.shape])
        peer.evaluate()
        peer.accumulate()

    def value(metric, column):
        rows = [protocol.thresholds.index(threshold) for threshold in metric.thresholds]
        area = [None, *protocol.size_ranges].index(metric.size_range)
        limit = protocol.caps.index(metric.cap) if metric.cap else -1
        cells = peer.eval["precision" if metric.kind == "AP" else "recall"]
        average = float(cells[..., column, area, limit][rows].mean())
        return None if average == -1 else average

    metrics = metrics_of(protocol)
    return [
        {name: value(metric, column) for name, metric in metrics.items()}
        for column in range(len(truth["categories"]))
    ]
