"""The adapter of pycocotools, and of any module that has its interface."""

import importlib
import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from refmap.oracle.scenes.scene import Record

BOX_STATS = "AP AP50 AP75 APs APm APl AR1 AR10 AR100 ARs ARm ARl"
KEYPOINT_STATS = "AP AP50 AP75 APm APl AR20 AR20@50 AR20@75 ARm ARl"
ARRAY_PARAMS = ("iouThrs", "recThrs", "kpt_oks_sigmas")


class DropIn:
    """The evaluator in ``MODULE``, or in ``MODULE:CLASS`` if its class is not ``COCOeval``.

    A module without a ``COCO`` of its own gets its package's, or else that of pycocotools.
    """

    refmap_options = ("params", "cells")

    def __init__(self, target: str) -> None:
        self.__name__ = target
        module, _, name = target.partition(":")
        importlib.import_module(module)
        names = [name] if name else ["COCOeval", "COCOeval_faster"]
        self._evaluator_class = _find(names, [module, f"{module}.cocoeval"])
        package = module.rpartition(".")[0] or module
        homes = [module, f"{module}.coco", package, f"{package}.coco", "pycocotools.coco"]
        self._coco_class = _find(["COCO"], homes)

    def __call__(
        self,
        truth: Record,
        detections: list[Record],
        params: Record | None = None,
        cells: bool = False,
    ) -> Record:
        """Score a COCO result list against a COCO ground-truth dict, with these ``params`` set.

        The answer is the evaluator's ``stats`` by name, with each class's AP. With ``cells`` it is
        the ``precision`` and ``recall`` arrays of ``COCOeval.eval`` instead.
        """
        params = dict(params or {})
        task = params.pop("iouType", "bbox")
        coco = self._loaded(truth)
        evaluator = self._evaluator_class(coco, coco.loadRes(detections), task)
        if params.pop("second-run", False):
            evaluator.evaluate()
            evaluator.accumulate()
        for name, value in params.items():
            setattr(evaluator.params, name, np.array(value) if name in ARRAY_PARAMS else value)
        evaluator.evaluate()
        evaluator.accumulate()
        if cells:
            return _cells(evaluator, params, task) or {"unsupported": ["eval arrays"]}
        evaluator.summarize()
        names = (KEYPOINT_STATS if task == "keypoints" else BOX_STATS).split()
        stats = list(evaluator.stats)[: len(names)]  # some append more
        return dict(zip(names, stats, strict=True), per_class=_per_class(evaluator, truth))

    def _loaded(self, truth: Record) -> Any:
        """Load the ground truth through a file, the one way that pycocotools documents."""
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "truth.json")
            file.write_text(json.dumps(truth))
            return self._coco_class(str(file))


def has_summary(params: Record, task: str) -> bool:
    """Return whether to compare ``COCOeval.stats`` too, beside the arrays, under these ``params``.

    That is so if they set the IoU thresholds, or three maxDets, which ``summarize()`` needs. It is
    never so for keypoints.

    >>> has_summary({"maxDets": [1, 10, 300]}, "bbox"), has_summary({"maxDets": [300]}, "bbox")
    (True, False)
    """
    return task != "keypoints" and (len(params.get("maxDets", ())) == 3 or "iouThrs" in params)


def _find(names: list[str], modules: list[str]) -> Any:
    """Return the first class with one of these names in the first of these modules that has one."""
    for module in modules:
        try:
            found = importlib.import_module(module)
        except ModuleNotFoundError as error:
            if not f"{module}.".startswith(f"{error.name}."):
                raise  # the module is there, and lacks something that it needs
            continue
        for name in names:
            if callable(getattr(found, name, None)):
                return getattr(found, name)
    raise ImportError(f"there is no class {names[0]} in {' or '.join(dict.fromkeys(modules))}")


def _arrays(evaluator: Any) -> Record:
    """Return a ``COCOeval``'s precision and recall arrays, or nothing if it does not keep them."""
    try:
        return {name: np.asarray(evaluator.eval[name]) for name in ("precision", "recall")}
    except (AttributeError, KeyError, TypeError):
        return {}


def _cells(evaluator: Any, params: Record, task: str) -> Record:
    """Return a ``COCOeval``'s arrays, with classes and maxDets sorted as pycocotools sorts them.

    A drop-in may keep them in another order, as long as its ``params`` state that order.
    """
    arrays = _arrays(evaluator)
    for name, axis in ("catIds", -3), ("maxDets", -1):
        order = np.argsort(getattr(evaluator.params, name)) if name in params else ()
        for key, array in arrays.items():
            if array.ndim > 2 and array.shape[axis] == len(order):
                arrays[key] = array.take(order, axis)
    if arrays and has_summary(params, task):
        evaluator.summarize()
        # pycocotools takes its first number at 100 detections, whatever `maxDets` is.
        first = -1 if "maxDets" in params else evaluator.stats[0]
        arrays["stats"] = np.array([first, *evaluator.stats[1:12]])
    return arrays


def _per_class(evaluator: Any, truth: Record) -> dict[Any, float]:
    """Return each class's AP, as detectron2 and mmdet read it from the precision array."""
    ids = sorted(category["id"] for category in truth["categories"])
    precision = _arrays(evaluator).get("precision")
    if precision is None or precision.ndim != 5 or precision.shape[2] != len(ids):
        return {}
    columns = (precision[:, :, index, 0, -1] for index in range(len(ids)))
    aps = (float(cells[cells > -1].mean()) if (cells > -1).any() else -1 for cells in columns)
    return dict(zip(ids, aps, strict=True))
