"""A COCOeval as frameworks drive it: `frameworks.py MODULE WAY TRUTH DETECTIONS`.

It prints the seconds spent from the loaded `COCO` objects to the summary, and the twelve numbers.
`loadRes` is pycocotools' own in each case, so its time is given apart.
"""

import json
import sys
import time
from importlib import import_module
from pathlib import Path

from tests.cocoeval.frameworks import as_detr, as_torchvision, loaded, merged, one_process, quietly

BATCH = 8


def at_once(kind, coco, results):
    """As Detectron2 and mmdet do."""
    evaluator = kind(coco, quietly(coco.loadRes, results), "bbox")
    for step in evaluator.evaluate, evaluator.accumulate, evaluator.summarize:
        quietly(step)
    return evaluator


def in_batches(drive):
    """As torchvision and DETR do: two shards, pickled and merged."""

    def run(kind, coco, results):
        images = sorted(coco.imgs)
        shards = images[::2], images[1::2]
        sent = [one_process(kind, drive, coco, results, "bbox", each, BATCH) for each in shards]
        return quietly(merged, kind, coco, "bbox", sent)

    return run


WAYS = {"at-once": at_once, "torchvision": in_batches(as_torchvision), "detr": in_batches(as_detr)}

if __name__ == "__main__":
    module, way, *files = sys.argv[1:]
    truth, results = (json.loads(Path(file).read_bytes()) for file in files)
    coco, kind, loading = loaded(truth), import_module(module).COCOeval, []
    load_results = coco.loadRes

    def timed_load(found):
        start = time.process_time()
        detections = load_results(found)
        loading.append(time.process_time() - start)
        return detections

    coco.loadRes = timed_load
    start = time.process_time()
    stats = WAYS[way](kind, coco, results).stats
    seconds = time.process_time() - start
    print(json.dumps({"seconds": seconds, "loadRes": sum(loading), "stats": stats.tolist()}))
