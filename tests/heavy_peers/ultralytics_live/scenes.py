"""Generated YOLO datasets for each task, with the detections that a stand-in network gives."""

from typing import NamedTuple

import numpy as np
from PIL import Image

NAMES = ["cat", "dog", "fox"]
IMAGES = 20  # the validator's batches have 8, 8 and 4
SIGMAS = [0.08, 0.1, 0.12, 0.15, 0.2]


class Scene(NamedTuple):
    """What to generate, and the arguments of its validation."""

    task: str
    resized: bool = True  # otherwise the long side of each image is `imgsz`
    imgsz: int = 160
    kpt_shape: tuple[int, int] | None = None
    states_sigmas: bool = False
    odd_labels: bool = False
    arguments: dict = {}  # noqa: RUF012 - it is never changed


SCENES = {
    "detect": Scene("detect"),
    "detect-odd-labels": Scene("detect", odd_labels=True),
    "detect-single-cls": Scene("detect", arguments={"single_cls": True}),
    "segment": Scene("segment", resized=False),
    "segment-fine": Scene("segment", False, arguments={"mask_ratio": 2, "overlap_mask": False}),
    "segment-resized": Scene("segment"),
    "pose": Scene("pose", kpt_shape=(17, 3)),
    "pose-own-skeleton": Scene("pose", kpt_shape=(5, 2), states_sigmas=True),
    "obb": Scene("obb"),
}


class Shape(NamedTuple):
    """An object or a detection, in the pixels of its image."""

    label: int
    points: np.ndarray  # an outline, a rotated box's corners, or keypoints
    score: float = 1.0

    @property
    def xyxy(self):
        return np.concatenate([self.points.min(axis=0), self.points.max(axis=0)])


def write_dataset(folder, scene, seed=0):
    """Write the pictures, labels and ``data.yaml``, and return each image's detections by name."""
    rng = np.random.default_rng(seed)
    for kind in "images", "labels":
        (folder / kind / "val").mkdir(parents=True)
    scores = iter(rng.permutation(np.linspace(0.02, 0.98, 961)))  # distinct to five decimals
    detections = {}
    for index in range(IMAGES):
        name, size = f"im{index:02}", image_size(rng, scene)
        Image.new("RGB", size.tolist()).save(folder / f"images/val/{name}.png")
        count = rng.integers(1, 7) if index else 0  # the first image is a background
        objects = [new_object(rng, scene, size) for _ in range(count)]
        rows = [label_row(rng, scene, one, size) for one in objects]
        if scene.odd_labels and rows:
            rows += odd_rows(index, rows[0])
        (folder / f"labels/val/{name}.txt").write_text("".join(f"{row}\n" for row in rows))
        guesses = [*objects, *objects[::2], new_object(rng, scene, size)]
        detections[name] = [
            jittered(rng, scene, one, size)._replace(score=next(scores))
            for one in guesses
            if rng.random() < 0.85
        ]
    lines = [f"path: {folder.resolve()}", "train: images/val", "val: images/val"]
    lines += [f"nc: {len(NAMES)}", f"names: {NAMES}"]
    if scene.kpt_shape:
        lines.append(f"kpt_shape: {list(scene.kpt_shape)}")
    if scene.states_sigmas:
        lines.append(f"kpt_oks_sigmas: {SIGMAS}")
    (folder / "data.yaml").write_text("\n".join(lines))
    return detections


def image_size(rng, scene):
    size = rng.integers(scene.imgsz * 0.7, scene.imgsz * (2 if scene.resized else 1), 2)
    if not scene.resized:
        size[rng.integers(2)] = scene.imgsz
    return size


def new_object(rng, scene, size):
    """An object well inside its image, since the validator saves what sticks out clipped."""
    centre, radii = rng.uniform(0.32, 0.68, 2) * size, rng.uniform(0.06, 0.17, 2) * size.min()
    if scene.task == "obb":
        points = rotated(np.array([[1, 1], [1, -1], [-1, -1], [-1, 1]]) * radii, rng.uniform(0, 3))
    else:
        count = scene.kpt_shape[0] if scene.kpt_shape else rng.integers(5, 10)
        angles = (np.arange(count) + rng.uniform(0, 0.7, count)) * 2 * np.pi / count
        reach = rng.uniform(0.7, 1.1, (count, 1))
        points = np.column_stack([np.cos(angles), np.sin(angles)]) * reach * radii
    return Shape(int(rng.integers(len(NAMES))), centre + points)


def rotated(points, angle):
    return points @ np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])


def jittered(rng, scene, shape, size):
    """A detection of an object: moved, scaled and turned a little, and at times misnamed."""
    centre, noise = shape.points.mean(axis=0), rng.uniform(0.01, 0.12)
    radius = np.abs(shape.points - centre).max()
    points = rotated(shape.points - centre, rng.normal(0, noise)) * (1 + rng.normal(0, noise))
    points += centre + rng.normal(0, noise * radius, 2)
    if scene.task != "obb":
        points = np.clip(points + rng.normal(0, noise * radius / 2, points.shape), 3, size - 3)
    label = shape.label if rng.random() < 0.9 else int(rng.integers(len(NAMES)))
    return Shape(label, points)


def label_row(rng, scene, shape, size):
    start, end = shape.xyxy.reshape(2, 2) / size
    values, points = [*(start + end) / 2, *(end - start)], shape.points / size
    if scene.kpt_shape and scene.kpt_shape[1] == 3:
        visibility = rng.integers(3, size=(len(points), 1)) * (rng.random() < 0.9)
        values += [*np.hstack([points * (visibility > 0), visibility]).ravel()]
    elif scene.kpt_shape:
        values += [*points.ravel()]
    elif scene.task != "detect":
        values = points.ravel()
    return " ".join([str(shape.label), *(f"{value:.6f}" for value in values)])


def odd_rows(index, first_row):
    """More rows for one image's labels, of the kinds that releases treat differently."""
    square, diamond = "0.2 0.2 0.6 0.2 0.6 0.6 0.2 0.6", "0.4 0.2 0.6 0.4 0.4 0.6 0.2 0.4"
    return {
        1: [first_row],
        2: [f"0 {square}"],
        3: ["0 1.005 0.5 0.1 0.1"],
        4: ["0 1.2 0.5 0.1 0.1"],
        5: ["0 0.5 0.5"],
        6: ["-1 0.5 0.5 0.1 0.1"],
        7: [f"1 {square}", f"1 {diamond}"],
    }.get(index, [])
