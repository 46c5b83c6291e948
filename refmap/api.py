"""The kernel as programs call it: protocols by name, and boxes and curves as plain lists."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from refmap import steps
from refmap.analysis.arguments import require
from refmap.conventions import Protocol
from refmap.exceptions import InputError
from refmap.formats.array_values import as_python
from refmap.formats.notices import protocol_notices
from refmap.kernel import average, overlap
from refmap.kernel.arithmetic import Number, numbers
from refmap.kernel.curve import Curve
from refmap.kernel.dataset import Dataset, Doubles
from refmap.kernel.evaluate import Progress, Result, Stages
from refmap.lookup import ProtocolLike, get_protocol, metric_name, resolve, with_options
from refmap.threads import threaded_map

MANY_DETECTIONS = 200_000  # from here NumPy works long enough at a time to let another thread run


def evaluate(
    dataset: Dataset,
    protocol: ProtocolLike | None = None,
    *,
    iou: float | None = None,
    exact: bool = False,
    metric: str | None = None,
    progress: Progress = lambda done, steps: None,
) -> Result:
    """Score a dataset under a protocol, given by name, by file or as a :class:`Protocol`.

    With no protocol it is ``coco``, unless the files can only mean another. ``iou`` makes one
    threshold the only one, ``exact`` computes in fractions, and ``metric`` computes that alone.
    """
    require(dataset, Dataset, "refmap.load")
    chosen = with_options(resolve(protocol, dataset).protocol, iou, exact)
    only = None if metric is None else [metric_name(metric, chosen)]
    large = len(dataset.detections) >= MANY_DETECTIONS and chosen.arithmetic != "exact"
    stages = Stages(each=threaded_map if large else map)
    result = steps.evaluate(dataset, chosen, only=only, stages=stages, progress=progress)
    return with_notices(dataset, result)


def with_notices(dataset: Dataset, result: Result) -> Result:
    """The result with the notices that need no further evaluation."""
    return replace(result, notices=(*result.dataset.notices, *protocol_notices(result)))


def iou(a: ArrayLike, b: ArrayLike, *, pixel_inclusive: bool = False) -> float:
    """The IoU of two boxes ``[x1, y1, x2, y2]`` (:clause:`overlap.iou`)."""
    one, other = _doubles(a, "a")[np.newaxis], _doubles(b, "b")[np.newaxis]
    return float(iou_matrix(one, other, pixel_inclusive=pixel_inclusive)[0, 0])


def iou_matrix(a: ArrayLike, b: ArrayLike, *, pixel_inclusive: bool = False) -> Doubles:
    """The IoU of each corner box of ``a`` (the rows) with each of ``b`` (the columns)."""
    protocol = Protocol(pixel_inclusive=pixel_inclusive)
    first, second = _corner_boxes(a, "a"), _corner_boxes(b, "b")
    rows = overlap.rectangles(first, "corners", protocol).at(np.arange(len(first))[:, np.newaxis])
    columns = overlap.rectangles(second, "corners", protocol)
    shared = overlap.intersection(rows, columns, protocol)
    return overlap.overlap(shared, rows, columns, np.array(False), protocol)


def average_precision(
    recall: ArrayLike, precision: ArrayLike, protocol: ProtocolLike = "coco"
) -> Number:
    """Integrate a curve, with its points in rank order, as the protocol does."""
    chosen = get_protocol(protocol)
    x, y = _doubles(recall, "recall"), _doubles(precision, "precision")
    if x.ndim != 1 or x.shape != y.shape:
        raise InputError(
            f"recall has shape {x.shape} and precision {y.shape}; give two lists of one length"
        )
    if np.any((x < 0) | (x > 1) | (y < 0) | (y > 1)):
        raise InputError("recall and precision lie from 0 to 1; divide percentages by 100")
    if np.any(np.diff(x) < 0):
        raise InputError("recall falls along the list; give the points from the highest score down")
    curve = Curve(*(numbers(as_python(axis), chosen.arithmetic) for axis in (recall, precision)))
    return average.average_precision(curve, chosen)


def _doubles(values: ArrayLike, name: str) -> Doubles:
    try:
        doubles = np.asarray(as_python(values), dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} is not an array of numbers ({error})") from None
    # Larger coordinates overflow when they are multiplied.
    if not np.all(np.abs(doubles) < 1e150):
        raise InputError(f"{name} holds a NaN, or a number past 1e150; remove or correct it")
    return doubles


def _corner_boxes(values: ArrayLike, name: str) -> Doubles:
    boxes = _doubles(values, name)
    if boxes.shape == (0,):
        return boxes.reshape(0, 4)
    if boxes.ndim != 2 or boxes.shape[1] != 4:
        raise InputError(f"{name} has the wrong shape; a box is four numbers, [x1, y1, x2, y2]")
    for row in np.flatnonzero(np.any(boxes[:, 2:] < boxes[:, :2], axis=1)):
        raise InputError(
            f"box {boxes[row].tolist()} of {name} has a negative size; give corners,"
            " [x1, y1, x2, y2], not a width and height"
        )
    return boxes
