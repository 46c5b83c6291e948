"""Generated detectors. Two drawn with the same settings are equally good, by construction."""

import numpy as np

import refmap


def ground_truth(rng, images, classes, objects=4):
    """Class k is about 1/(k + 1) as common as class 0, so many classes are rare."""
    weights = 1 / np.arange(1, classes + 1)
    drawn = []
    for image in range(images):
        count = rng.poisson(objects)
        corner, sides = rng.uniform(0, 400, (count, 2)), 2 ** rng.uniform(3.5, 7.5, (count, 2))
        labels = rng.choice(classes, count, p=weights / weights.sum())
        boxes = np.hstack([corner, corner + sides])
        drawn.append({"boxes": boxes, "labels": labels, "image_id": image + 1})
    return drawn


def detections(rng, truth, classes, recall=lambda image, label: 0.8, rescale=lambda score: score):
    drawn = []
    for objects in truth:
        chances = [recall(objects["image_id"], label) for label in objects["labels"]]
        found = rng.random(len(chances)) < chances
        boxes = objects["boxes"][found]
        boxes = boxes + np.tile(boxes[:, 2:] - boxes[:, :2], 2) * rng.uniform(
            -0.12, 0.12, boxes.shape
        )
        strays = rng.poisson(3)
        corner, sides = rng.uniform(0, 400, (strays, 2)), 2 ** rng.uniform(3.5, 7.5, (strays, 2))
        scores = np.concatenate([rng.beta(4, 2, len(boxes)), rng.beta(2, 4, strays)])
        drawn.append(
            {
                "boxes": np.vstack([boxes, np.hstack([corner, corner + sides])]),
                "labels": np.concatenate(
                    [objects["labels"][found], rng.integers(classes, size=strays)]
                ),
                "scores": rescale(scores),
            }
        )
    return drawn


def pair(seed, images, classes, **of_b):
    """The datasets of two models on one ground truth. Model B is drawn with these settings."""
    rng = np.random.default_rng(seed)
    truth = ground_truth(rng, images, classes)
    models = detections(rng, truth, classes), detections(rng, truth, classes, **of_b)
    return [refmap.from_arrays(truth, model) for model in models]
