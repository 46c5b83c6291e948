"""Files to twelve numbers with a pycocotools-like package: `peer.py NAME TRUTH DETECTIONS`."""

import json
import sys


def classes_of(name):
    if name == "pycocotools":
        from pycocotools.coco import COCO
        from pycocotools.cocoeval import COCOeval
    elif name == "faster-coco-eval":
        from faster_coco_eval import COCO
        from faster_coco_eval import COCOeval_faster as COCOeval
    else:
        from hotcoco import COCO, COCOeval
    return COCO, COCOeval


if __name__ == "__main__":
    name, truth_file, detections_file = sys.argv[1:]
    coco, evaluation = classes_of(name)
    truth = coco(truth_file)
    run = evaluation(truth, truth.loadRes(detections_file), "bbox")
    run.evaluate()
    run.accumulate()
    run.summarize()
    print(json.dumps([float(value) for value in run.stats[:12]]))
