"""Files to their numbers with another package: `peer.py NAME TRUTH DETECTIONS [IOU_TYPE]`."""

import json
import sys


def classes_of(name):
    if name == "pycocotools":
        from pycocotools.coco import COCO
        from pycocotools.cocoeval import COCOeval
    elif name == "faster-coco-eval":
        from faster_coco_eval import COCO
        from faster_coco_eval import COCOeval_faster as COCOeval
    elif name == "ultrafast-pycocotools":
        from ultrafast_pycocotools import COCO, COCOeval
    else:
        from hotcoco import COCO, COCOeval
    return COCO, COCOeval


def by_lvis(truth_file, detections_file, iou_type):
    import numpy
    from lvis import LVISEval

    numpy.float = float  # the package is older than NumPy 1.24
    run = LVISEval(truth_file, detections_file, iou_type)
    run.run()
    return run.get_results().values()


def by_cocoeval(name, truth_file, detections_file, iou_type):
    coco, evaluation = classes_of(name)
    truth = coco(truth_file)
    run = evaluation(truth, truth.loadRes(detections_file), iou_type)
    run.evaluate()
    run.accumulate()
    run.summarize()
    return run.stats[:12]


if __name__ == "__main__":
    name, *given = [*sys.argv[1:], "bbox"][:4]
    numbers = by_lvis(*given) if name == "lvis" else by_cocoeval(name, *given)
    print(json.dumps([float(value) for value in numbers]))
