"""The released evaluators that a vector's "confirmed_by" may name, each set up for its protocols.

A tool confirms a vector if it gives every expected value. With all the peers installed,
`python -m tests.oracle.conformance.confirming_tools [PACKAGE]...` rewrites the lists.
"""

import importlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from unittest.mock import patch

import numpy as np

from refmap.kernel.evaluate import metrics_of
from refmap.oracle.adapters import ADAPTERS, task_params
from refmap.oracle.adapters.drop_in import DropIn
from refmap.oracle.conformance.vectors import load_vectors
from refmap.oracle.harness.evaluators import open_evaluator
from refmap.protocols import PROTOCOLS
from tests.heavy_peers import wrappers
from tests.oracle.conformance.vector_answers import FOLDER, layout

DOUBLES, SINGLES = 1e-12, 2e-7
MATLAB_LEVELS = np.array([i * 0.1 if i < 5 else 1 - (10 - i) * 0.1 for i in range(11)])


def is_one_of(vector, *names, free=()):
    """Whether its protocol is one of these, but for some conventions."""
    own = {convention: getattr(vector.protocol, convention) for convention in free}
    return any(vector.protocol == replace(PROTOCOLS[name].protocol, **own) for name in names)


def adapter(name):
    module, function = ADAPTERS[name].function.split(":")
    return getattr(importlib.import_module(f"refmap.oracle.adapters.{module}"), function)


def drop_in(module, vector):
    """With the params that express the protocol, and the means taken from its arrays."""
    protocol, truth = vector.protocol, vector.scene.truth
    named = "coco", "coco-segm", "coco-keypoints"
    if is_one_of(vector, *named, free=["sigmas"]):
        return partial(DropIn(module), params=task_params(protocol))
    if not is_one_of(vector, *named, free=["thresholds", "class_agnostic", "classes", "images"]):
        return None
    params = task_params(protocol) | {"useCats": int(not protocol.class_agnostic)}
    if len(protocol.thresholds) != 10:
        params["iouThrs"] = protocol.thresholds
    if protocol.classes:
        params["catIds"] = [c["id"] for c in truth["categories"] if c["name"] in protocol.classes]
    if protocol.images:
        params["imgIds"] = [i["id"] for i in truth["images"] if str(i["id"]) in protocol.images]

    def mean(arrays, metric):
        rows = [protocol.thresholds.index(threshold) for threshold in metric.thresholds]
        size = [None, *protocol.size_ranges].index(metric.size_range)
        cap = protocol.caps.index(metric.cap) if metric.cap else -1
        cells = arrays["precision" if metric.kind == "AP" else "recall"][rows][..., size, cap]
        return cells[cells > -1].mean() if (cells > -1).any() else None

    def evaluate(truth, detections):
        arrays = DropIn(module)(truth, detections, params, cells=True)
        return {name: mean(arrays, metric) for name, metric in metrics_of(protocol).items()}

    return evaluate


def lvis(vector):
    if is_one_of(vector, "lvis", "lvis-segm", free=["image_cap"]):
        params = task_params(vector.protocol) | {"max_dets": vector.protocol.image_cap}
        return partial(adapter("lvis"), params=params)
    return None


def torchmetrics(vector):
    return adapter("torchmetrics") if is_one_of(vector, "torchmetrics") else None


def mmeval(vector):
    if not is_one_of(vector, "mmdet", "mmdet-voc2007", "voc2007", "voc2012"):
        return None
    mode = "11points" if vector.protocol.integration == "11-point" else "area"
    legacy = vector.protocol.pixel_inclusive
    return partial(adapter("mmeval-voc"), eval_mode=mode, use_legacy_coordinate=legacy)


def mean_average_precision(vector):
    if not is_one_of(vector, "voc2007", "voc2012", free=["threshold_test", "recall_grid"]):
        return None
    levels = MATLAB_LEVELS if vector.protocol.recall_grid == "matlab" else np.arange(0, 1.1, 0.1)
    levels = levels if vector.protocol.integration == "11-point" else None
    return lambda *scene: at_one_half(wrappers.mean_average_precision(*scene, levels))


def at_one_half(answer):
    return {"AP": answer["AP"], "AP50": answer["AP"]}


def podm(vector):
    if not is_one_of(vector, "voc2007", "voc2012") or "difficult" in vector.scene.features():
        return None
    points = "ElevenPoints" if vector.protocol.integration == "11-point" else "AllPoints"
    return partial(wrappers.podm, method=f"{points}Interpolation")


def ultralytics(name, vector):
    return "tests.heavy_peers.wrappers:ultralytics" if is_one_of(vector, name) else None


# Each tool with its tolerance, and what makes an evaluator of it for a vector, if anything does.
TOOLS = {
    "pycocotools 2.0.11": (DOUBLES, partial(drop_in, "pycocotools")),
    "faster-coco-eval 1.8.1": (DOUBLES, partial(drop_in, "faster_coco_eval:COCOeval_faster")),
    "hotcoco 1.3.0": (DOUBLES, partial(drop_in, "hotcoco")),
    "lvis 0.5.3": (DOUBLES, lvis),
    "mmeval 0.2.1": (SINGLES, mmeval),
    "mean-average-precision 2024.1.5.0": (SINGLES, mean_average_precision),
    "object-detection-metrics 0.4.post1": (DOUBLES, podm),
    "torchmetrics 1.9.0": (SINGLES, torchmetrics),
    "ultralytics 8.4.36": (DOUBLES, partial(ultralytics, "yolov5")),
    "ultralytics 8.4.37": (DOUBLES, partial(ultralytics, "ultralytics-8.4.37")),
    "ultralytics 8.4.176": (DOUBLES, partial(ultralytics, "ultralytics-8.4.176")),
}
LIGHT_TOOLS = list(TOOLS)[:3]


@contextmanager
def installed(tool):
    """Some get a folder of their own: they come in several releases, or list unneeded packages."""
    package, release = tool.split()
    with ExitStack() as stack:
        if package in ("ultralytics", "object-detection-metrics"):
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", folder]
            subprocess.run([*pip, f"{package}=={release}"], check=True)
            shutil.rmtree(f"{folder}/tests", ignore_errors=True)  # it would hide ours
            stack.enter_context(patch.object(sys, "path", [folder, *sys.path]))
            stack.enter_context(patch.dict(os.environ, YOLO_OFFLINE="True", YOLO_CONFIG_DIR=folder))
            stack.enter_context(patch.dict(os.environ, YOLO_AUTOINSTALL="False"))
        assert version(package) == release
        yield


def confirms(tool, vector):
    tolerance, set_up = TOOLS[tool]
    if (function := set_up(vector)) is None:
        return False
    with open_evaluator(function, protocol=vector.protocol, timeout=300) as evaluator:
        answer = evaluator.ask(vector.scene.truth, vector.scene.detections)

    def same(given, value):
        return given is value if None in (given, value) else abs(given - value) <= tolerance

    return isinstance(answer, dict) and all(
        name in answer and same(answer[name], value) for name, value in vector.expected.items()
    )


def naming(tool):
    return [
        vector for vector in load_vectors() if tool in vector.document["source"]["confirmed_by"]
    ]


def unconfirmed(tool):
    """The vectors that name a tool, and whose values it does not give."""
    assert naming(tool)
    with installed(tool):
        return [vector.name for vector in naming(tool) if not confirms(tool, vector)]


if __name__ == "__main__":
    chosen = [tool for tool in TOOLS if tool.split()[0] in sys.argv[1:] or not sys.argv[1:]]
    lists = {
        v.name: set(v.document["source"]["confirmed_by"]) - set(chosen) for v in load_vectors()
    }
    for tool in chosen:
        with installed(tool):
            for vector in load_vectors():
                lists[vector.name] |= {tool} if confirms(tool, vector) else set()
    for name, tools in lists.items():
        document = json.loads((FOLDER / f"{name}.json").read_text())
        document["source"]["confirmed_by"] = [tool for tool in TOOLS if tool in tools]
        (FOLDER / f"{name}.json").write_text(layout(document) + "\n")
    print("confirmed by no tool:", *(name for name, tools in lists.items() if not tools), sep="\n")
