"""The calls by which training frameworks drive a COCOeval, for any class with its interface.

Each process evaluates its own batches. The entries of all are pickled, merged by image id and
assigned back, as in torchvision's and DETR's `CocoEvaluator`.
"""

import contextlib
import copy
import io
import pickle

import numpy as np
from pycocotools.coco import COCO


def quietly(function, *arguments):
    with contextlib.redirect_stdout(io.StringIO()):
        return function(*arguments)


def loaded(truth):
    coco = COCO()
    coco.dataset = {"info": {}, **copy.deepcopy(truth)}
    quietly(coco.createIndex)
    return coco


def as_torchvision(evaluator):
    quietly(evaluator.evaluate)
    return evaluator.evalImgs


def as_detr(evaluator):
    """DETR never calls `evaluate`. It calls the methods that pycocotools' own is made of."""
    params = evaluator.params
    params.imgIds, params.catIds = list(np.unique(params.imgIds)), list(np.unique(params.catIds))
    evaluator._prepare()
    overlaps = evaluator.computeOks if params.iouType == "keypoints" else evaluator.computeIoU
    evaluator.ious = {(i, k): overlaps(i, k) for i in params.imgIds for k in params.catIds}
    return [
        evaluator.evaluateImg(image, category, area, params.maxDets[-1])
        for category in params.catIds
        for area in params.areaRng
        for image in params.imgIds
    ]


def one_process(kind, drive, coco, results, task, images, batch_size):
    """Evaluate these images in batches, and return what the process would send to the others."""
    evaluator, by_image, ids, entries = kind(coco, iouType=task), {}, [], []
    for result in results:
        by_image.setdefault(result["image_id"], []).append(result)
    for start in range(0, len(images), batch_size):
        batch = images[start : start + batch_size]
        found = [dict(result) for image in batch for result in by_image.get(image, [])]
        evaluator.cocoDt = quietly(coco.loadRes, found) if found else COCO()
        evaluator.params.imgIds = list(batch)
        flat, params = drive(evaluator), evaluator.params
        entries.append(np.asarray(flat).reshape(-1, len(params.areaRng), len(params.imgIds)))
        ids += params.imgIds
    return pickle.dumps((ids, np.concatenate(entries, 2)))


def merged(kind, coco, task, sent):
    """The evaluator of the first process, once it has summarized what all of them sent."""
    ids, entries = zip(*map(pickle.loads, sent), strict=True)
    ids, first = np.unique(np.concatenate(ids), return_index=True)
    evaluator = kind(coco, iouType=task)
    evaluator.evalImgs = list(np.concatenate(entries, 2)[..., first].flatten())
    evaluator.params.imgIds = list(ids)
    evaluator._paramsEval = copy.deepcopy(evaluator.params)
    quietly(evaluator.accumulate)
    evaluator.summarize()
    return evaluator
