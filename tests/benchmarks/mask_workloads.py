"""Seeded COCO files of masks, for the benchmark: `mask_workloads.py NAME FOLDER`.

Objects are polygons and crowds are run lengths, as in COCO. Results are compressed run lengths with
a box, as Mask R-CNN's are.
"""

import json
import sys
from pathlib import Path

import numpy as np
from pycocotools import mask as coco_mask

from tests.benchmarks.workloads import Workload, federate, one_image

WORKLOADS = {
    "masks": Workload(1_000),
    "coco-sized-masks": Workload(5_000),
    "lvis-sized-masks": Workload(20_000, 1_203, 12.4, 300, federated=True),
}
HEIGHT, WIDTH, POINTS = 480, 640, 24


def outlines(rng, boxes):
    """A lumpy ellipse in each box."""
    angle = np.linspace(0, 2 * np.pi, POINTS, endpoint=False)
    circle = np.column_stack([np.cos(angle), np.sin(angle)])
    radius = rng.uniform(0.85, 1, (len(boxes), POINTS, 1))
    points = boxes[:, None, :2] + boxes[:, None, 2:] * (1 + radius * circle) / 2
    return points.round(2).reshape(len(boxes), -1).tolist()


def encoded(rings):
    masks = coco_mask.frPyObjects(rings, HEIGHT, WIDTH)
    return [mask | {"counts": mask["counts"].decode()} for mask in masks]


def write(workload, folder):
    """Write `truth.json` and `detections.json`, and return their paths."""
    rng = np.random.default_rng(0)
    frequency = 1 / np.arange(1, workload.classes + 1)
    annotations, lines = [], []
    for image_id in range(1, workload.images + 1):
        truths, labels, boxes, classes, scores = one_image(
            rng, workload, frequency / frequency.sum()
        )
        rings = outlines(rng, truths)
        for box, label, ring, mask in zip(truths, labels, rings, encoded(rings), strict=True):
            crowd = rng.random() < 0.012
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": image_id,
                    "category_id": int(label) + 1,
                    "bbox": box.round(2).tolist(),
                    "area": float(coco_mask.area(mask)),
                    "iscrowd": int(crowd),
                    "segmentation": mask if crowd else [ring],
                }
            )
        columns = classes.tolist(), boxes.round(3).tolist(), scores.round(5).tolist()
        results = [
            {"image_id": image_id, "category_id": label + 1, "bbox": box, "score": score}
            | {"segmentation": mask}
            for label, box, score, mask in zip(*columns, encoded(outlines(rng, boxes)), strict=True)
        ]
        lines.append(json.dumps(results)[1:-1])
    truth = {
        "info": {},
        "images": [{"id": i + 1, "width": WIDTH, "height": HEIGHT} for i in range(workload.images)],
        "categories": [{"id": k + 1, "name": f"class {k + 1}"} for k in range(workload.classes)],
        "annotations": annotations,
    }
    if workload.federated:
        federate(truth, rng, frequency / frequency.sum())
    paths = Path(folder) / "truth.json", Path(folder) / "detections.json"
    Path(folder).mkdir(parents=True, exist_ok=True)
    paths[0].write_text(json.dumps(truth))
    paths[1].write_text(f"[{', '.join(lines)}]")
    return paths


if __name__ == "__main__":
    write(WORKLOADS[sys.argv[1]], sys.argv[2])
