"""Run the validator of whichever Ultralytics is importable on each scene, into a folder.

Only the network's output is replaced. All from suppression on is Ultralytics' own. It is run as a
script, since some releases install a package named ``tests`` that would hide this one.
"""

import json
import os
import shutil
import socket
import sys
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import cv2
import matplotlib
import numpy as np
import torch
from scenes import NAMES, SCENES, write_dataset

SLOTS = 16  # the most detections of one image; each has a mask prototype of its own
VALIDATORS = {
    "detect": "DetectionValidator",
    "segment": "SegmentationValidator",
    "pose": "PoseValidator",
    "obb": "OBBValidator",
}


def go_offline(folder):
    """Keep Ultralytics from the network, from installing anything, and from the user's settings."""

    def refuse(*arguments, **options):
        raise OSError("the live test is offline")

    socket.socket.connect = socket.getaddrinfo = refuse
    os.environ.update(YOLO_OFFLINE="True", YOLO_AUTOINSTALL="False", HOME=str(folder))
    os.environ.pop("YOLO_CONFIG_DIR", None)
    settings = folder / ".config/Ultralytics"
    settings.mkdir(parents=True, exist_ok=True)
    font = Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf")
    shutil.copy(font, settings / "Arial.ttf")  # or it would download that font


class Network(torch.nn.Module):
    """It passes for a model, and computes nothing."""

    def __init__(self, scene):
        super().__init__()
        self.unused = torch.nn.Parameter(torch.zeros(1))
        self.names, self.stride = dict(enumerate(NAMES)), torch.tensor([32.0])
        self.task, self.yaml = scene.task, {"channels": 3}
        self.model = [SimpleNamespace(nc=len(NAMES), nm=SLOTS)]  # early releases read its head
        if scene.kpt_shape:
            self.kpt_shape = list(scene.kpt_shape)

    def fuse(self, **options):
        return self

    def forward(self, images, **options):
        return torch.zeros(len(images), 1, 1)


def network_output(scene, batch, detections):
    """What a network's head would give for these detections, before suppression."""
    count, _, height, width = batch["img"].shape
    extra = {"detect": 0, "segment": SLOTS, "obb": 1}.get(scene.task)
    extra = np.prod(scene.kpt_shape) if extra is None else extra
    output = np.zeros((count, SLOTS, 4 + len(NAMES) + extra), dtype=np.float32)
    prototypes = np.zeros((count, SLOTS, height // 4, width // 4), dtype=np.float32)
    for image, (file, shape) in enumerate(zip(batch["im_file"], batch["ori_shape"], strict=True)):
        size = np.array([int(shape[1]), int(shape[0])])
        gain = scene.imgsz / size.max()
        padding = ([width, height] - size * gain) / 2
        for slot, found in enumerate(detections[Path(file).stem]):
            points, row = found.points * gain + padding, output[image, slot]
            start, end = points.min(axis=0), points.max(axis=0)
            row[:4], row[4 + found.label] = [*(start + end) / 2, *(end - start)], found.score
            rest = row[4 + len(NAMES) :]
            if scene.task == "segment":
                rest[slot] = 1
                prototypes[image, slot] = logits(points, width, height)
            elif scene.task == "pose":
                rest[:] = np.hstack([points, np.ones_like(points)])[:, : scene.kpt_shape[1]].ravel()
            elif scene.task == "obb":
                along, across = points[0] - points[3], points[0] - points[1]
                row[2:4] = np.hypot(*along), np.hypot(*across)
                rest[0] = np.arctan2(along[1], along[0])
    output = torch.from_numpy(output).transpose(1, 2).contiguous()
    if scene.task != "segment":
        return output
    prototypes = torch.from_numpy(prototypes)
    is_early = sys.modules["ultralytics"].__version__.startswith("8.0.")
    return [output, (None, None, prototypes) if is_early else prototypes]


def logits(outline, width, height):
    """A mask prototype: at a quarter of the canvas, and above 0 inside the outline."""
    inside = cv2.fillPoly(np.zeros((height, width), np.float32), [outline.astype(np.int32)], 1)
    return cv2.resize(inside, (width // 4, height // 4), interpolation=cv2.INTER_AREA) - 0.49


def from_ultralytics(*names):
    """The first of these modules that the release has, or ``None``."""
    for name in names:
        try:
            return import_module(f"ultralytics.{name}")
        except ModuleNotFoundError as error:
            if not error.name.startswith("ultralytics"):
                raise
    return None


def validate(folder, scene, seed=0):
    """Write ``dataset/``, ``run/`` with its ``args.yaml``, and ``returned.json``."""
    if not (task := from_ultralytics(f"models.yolo.{scene.task}", f"yolo.v8.{scene.task}")):
        return  # the release is older than this task
    detections = write_dataset(folder / "dataset", scene, seed)

    class Validator(getattr(task, VALIDATORS[scene.task])):
        def preprocess(self, batch):
            self.output = network_output(scene, batch, detections)
            return super().preprocess(batch)

        def postprocess(self, ignored):
            return super().postprocess(self.output)

        def init_metrics(self, model):
            super().init_metrics(model)
            self.metrics.plot = False
            self.confusion_matrix.plot = self.plot_predictions

        def plot_predictions(self, *arguments, **options):
            """Only `plots` makes it count confusions. The pictures are not needed."""

        plot_val_samples = plot_predictions

    arguments = {"task": scene.task, "imgsz": scene.imgsz, **scene.arguments}
    fixed = {"data": str(folder / "dataset/data.yaml"), "mode": "val", "model": "stand-in.pt"}
    fixed |= {"batch": 8, "rect": True, "workers": 0, "device": "cpu", "save_json": True}
    settings = from_ultralytics("cfg", "yolo.cfg").get_cfg(overrides=arguments | fixed)
    validator = Validator(save_dir=folder / "run", args=settings)
    validator(model=Network(scene))
    (folder / "run/args.yaml").write_text(json.dumps(arguments))

    returned = {"confusion": validator.confusion_matrix.matrix.astype(int).tolist()}
    for group in "box", "seg", "pose":
        if (columns := getattr(validator.metrics, group, None)) and len(columns.p):
            by_name = {"P": columns.p, "R": columns.r, "AP50": columns.ap50, "AP": columns.ap}
            returned[group] = {name: list(map(float, values)) for name, values in by_name.items()}
    (folder / "returned.json").write_text(json.dumps(returned))


if __name__ == "__main__":
    root = Path(sys.argv[1]).resolve()
    go_offline(root)
    np.trapz = np.trapezoid  # its name before NumPy 2
    matplotlib.use("agg")
    import matplotlib.figure

    matplotlib.figure.Figure.savefig = lambda *arguments, **options: None
    for name in sys.argv[2:] or SCENES:
        print(f"scene {name}", flush=True)
        validate(root / name, SCENES[name])
