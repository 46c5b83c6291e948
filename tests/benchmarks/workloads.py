"""Seeded COCO files in the shape of real runs, for the benchmark."""

import json
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np


class Workload(NamedTuple):
    images: int
    classes: int = 80
    truths_an_image: float = 7.4
    detections_an_image: int = 100
    largest_side: float = 400
    dense: bool = False  # every image has exactly `truths_an_image`
    federated: bool = False  # with LVIS's lists of classes for each image


WORKLOADS = {
    "coco-sized": Workload(5_000),
    "ten-times": Workload(50_000),
    "dense": Workload(100, 1, 2_000, 2_000, largest_side=30, dense=True),
    "1200-classes": Workload(5_000, classes=1_200),
    "lvis-sized": Workload(20_000, 1_203, 12.4, 300, federated=True),
    "lvis-part": Workload(2_000, 1_203, 12.4, 300, federated=True),
}


def random_boxes(rng, count, workload):
    sides = np.exp(rng.uniform(np.log(8), np.log(workload.largest_side), (count, 1)))
    sides = np.minimum(sides * rng.uniform(0.6, 1.4, (count, 2)), [639, 479])
    return np.hstack([rng.random((count, 2)) * ([640, 480] - sides), sides])


def one_image(rng, workload, frequency):
    """Draw objects of a few classes, and detections that crowd round them as a detector's do."""
    count = int(workload.truths_an_image)
    if not workload.dense:
        count = rng.geometric(1 / workload.truths_an_image)
    present = rng.choice(workload.classes, 4, p=frequency)
    truths, labels = random_boxes(rng, count, workload), rng.choice(present, count)
    total = workload.detections_an_image
    near = rng.integers(count, size=min(count * 5, total * 7 // 10))
    noise = rng.uniform(0.01, 0.3, (len(near), 1))
    jitter = rng.normal(size=(len(near), 4)) * noise * np.tile(truths[near, 2:], 2)
    boxes = np.vstack([np.abs(truths[near] + jitter), random_boxes(rng, total, workload)])[:total]
    stray = np.where(
        rng.random(total) < 0.5,
        rng.choice(present, total),
        rng.choice(workload.classes, total, p=frequency),
    )
    near_scores = rng.random(len(near)) ** 0.5 * (1 - 3.2 * noise[:, 0]) ** 2
    scores = np.append(near_scores, rng.random(total) ** 6 * 0.6)[:total] + 0.001
    return truths, labels, boxes, np.append(labels[near], stray)[:total], scores


def annotation(rng, image_id, box, label, number):
    x, y, w, h = box.round(2).tolist()
    outline = (box[:2] + rng.random((20, 2)) * box[2:]).round(2).ravel().tolist()
    return {
        "id": number,
        "image_id": image_id,
        "category_id": int(label) + 1,
        "bbox": [x, y, w, h],
        "area": round(w * h * rng.uniform(0.4, 0.9), 2),
        "iscrowd": int(rng.random() < 0.012),
        "segmentation": [outline],
    }


def federate(truth, rng, frequency):
    """Ten absent classes an image, a few that are not annotated completely, and frequencies."""
    present = {image["id"]: set() for image in truth["images"]}
    for annotation in truth["annotations"]:
        present[annotation["image_id"]].add(annotation["category_id"])
    drawn = (rng.choice(len(frequency), (len(present), 10), p=frequency) + 1).tolist()
    for image, absent in zip(truth["images"], drawn, strict=True):
        own = present[image["id"]]
        image["neg_category_ids"] = sorted(set(absent) - own)
        image["not_exhaustive_category_ids"] = [k for k in sorted(own) if rng.random() < 0.06]
    for place, category in enumerate(truth["categories"]):
        category["frequency"] = "fcr"[3 * place // len(frequency)]


def write(workload, folder):
    """Write `truth.json` and `detections.json`, and return their paths."""
    rng = np.random.default_rng(0)
    frequency = 1 / np.arange(1, workload.classes + 1)
    frequency /= frequency.sum()
    annotations, lines = [], []
    for image_id in range(1, workload.images + 1):
        truths, labels, boxes, classes, scores = one_image(rng, workload, frequency)
        for box, label in zip(truths, labels, strict=True):
            annotations.append(annotation(rng, image_id, box, label, len(annotations) + 1))
        rows = zip(classes.tolist(), boxes.round(3).tolist(), scores.round(5).tolist(), strict=True)
        found = [
            {"image_id": image_id, "category_id": label + 1, "bbox": box, "score": score}
            for label, box, score in sorted(rows, key=lambda row: -row[2])
        ]
        lines.append(json.dumps(found)[1:-1])
    truth = {
        "info": {},
        "images": [
            {"id": i, "file_name": f"{i:012}.jpg", "width": 640, "height": 480}
            for i in range(1, workload.images + 1)
        ],
        "categories": [{"id": k, "name": f"class {k}"} for k in range(1, workload.classes + 1)],
        "annotations": annotations,
    }
    if workload.federated:
        federate(truth, rng, frequency)
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "truth.json").write_text(json.dumps(truth))
    (folder / "detections.json").write_text(f"[{', '.join(lines)}]")
    return folder / "truth.json", folder / "detections.json"


if __name__ == "__main__":
    write(WORKLOADS[sys.argv[1]], sys.argv[2])
