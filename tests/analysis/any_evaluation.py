"""Any small scene under any protocol, for the laws that explanations and errors must keep."""

from dataclasses import replace

import numpy as np
from hypothesis import strategies as st

from refmap.conventions import CHOICES, Protocol, SizeRange, conventions_of
from refmap.kernel.evaluate import evaluate
from refmap.kernel.shapes.keypoints import Poses
from refmap.kernel.shapes.polygons import Polygons
from tests.scenes import CROWD, DIFFICULT, PLAIN, scene
from tests.shapes import from_bitmaps

SCORES = (0.0, 0.5, 0.50000001, 0.9)  # the middle two are equal as singles
SHAPES = ("box", "box", *CHOICES["shape"])
SIZES = (SizeRange("s", 0, 8), SizeRange("l", 8, 100))


def some_scene(rng):
    """Boxes on a short line, so that overlaps tie and fall on thresholds."""

    def box():
        left = rng.randrange(6)
        return [
            left,
            0,
            left + rng.choice([0, 1, 4, 4, 4, 4, 5, 5, 10, 10]),
            2,
            rng.choice([0, 0, 0, 1, 1, 2]),
        ]

    def image():
        flags = rng.choices([PLAIN, DIFFICULT, CROWD], [8, 1, 1], k=rng.randrange(6))
        found = [[*box(), rng.choice(SCORES)] for _ in range(rng.randrange(9))]
        return [[*box(), flag] for flag in flags], found

    return with_every_field(scene(*(image() for _ in range(rng.randrange(1, 4))), classes=3), rng)


def with_every_field(dataset, rng):
    """Add what the benchmarks' conventions read."""
    groups = np.argwhere(np.ones((len(dataset.images), len(dataset.classes))))

    def some(count, share):
        return np.array([rng.random() < share for _ in range(count)], dtype=bool)

    return replace(
        dataset,
        truths=replace(dataset.truths, ignore=some(len(dataset.truths), 0.1)),
        verified=groups[some(len(groups), 0.5)],
        not_exhaustive=groups[some(len(groups), 0.3)],
        frequency=tuple("rff"[: len(dataset.classes)]),
    )


def with_shapes(dataset, shape):
    """Give each box a shape of its own that is not just the box."""

    def shapes(boxes):
        left, _, right, _ = boxes.box[np.argsort(boxes.record)].T
        one, rows = np.ones_like(left), np.arange(3)[:, np.newaxis]
        if shape == "mask":  # rows that get shorter
            ends = zip(left, right, strict=True)
            return from_bitmaps(
                [(a <= np.arange(16)) & (np.arange(16) < b - rows) for a, b in ends]
            )
        if shape == "polygon":  # a slanted parallelogram
            corners = [[left, 0 * one], [right, 0 * one], [right + 1, one], [left + 1, one]]
            return Polygons(np.transpose(corners, (2, 0, 1)))
        labelled = left != 3
        points = np.transpose([[left, one, labelled], [right, one, labelled]], (2, 0, 1))
        return Poses(points, ~labelled)

    if shape == "box":
        return dataset
    tables = {"truths": dataset.truths, "detections": dataset.detections}
    return replace(dataset, **{k: replace(b, shapes={shape: shapes(b)}) for k, b in tables.items()})


def some_protocol(rng):
    # The steps on the input need the files of a real run.
    steps = conventions_of("input")
    chosen = {name: rng.choice(values) for name, values in CHOICES.items() if name not in steps}
    chosen |= {"pooled_curve": False, "mean_over_images": False}  # the analyses go class by class
    return Protocol(
        **{**chosen, "class_agnostic": rng.random() < 0.15, "shape": rng.choice(SHAPES)},
        sigmas=(0.5, 0.3),
        thresholds=rng.choice([(0.5,), (0.5, 0.75), (0.05, 0.4), (0.6, 1.0)]),
        caps=rng.choice([(), (2,), (1, 4)]),
        image_cap=rng.choice([None, None, None, 2, 4]),
        class_cap=rng.choice([None, None, None, 3]),
        score_floor=rng.choice([None, None, None, 0.0, 0.5]),
        size_ranges=SIZES,
        class_sets=("r", "f"),
        classes=rng.choice([None, None, None, ("0", "1")]),
    )


def some_evaluation(rng):
    """A result, and the keywords that pick one of its thresholds and size ranges."""
    protocol = some_protocol(rng)
    at = {"iou": rng.choice(protocol.thresholds), "size": rng.choice(["", "", "s", "l"])}
    dataset = with_shapes(some_scene(rng), protocol.shape)
    return evaluate(dataset, protocol, only=[f"AP{at['size']}"]), at


evaluations = st.randoms(use_true_random=True).map(some_evaluation)
