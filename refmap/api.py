"""The Python entry points: evaluate a dataset, and compute IoU or AP from plain arrays."""

from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from refmap import steps
from refmap.analysis.arguments import require
from refmap.analysis.effects import result_notices
from refmap.analysis.slices import score_slices
from refmap.analysis.ultralytics.table import yolo_table
from refmap.analysis.variants.mistake_effects import Setup
from refmap.analysis.variants.variant import commit
from refmap.conventions import Protocol
from refmap.exceptions import InputError
from refmap.formats.discovery.slices import SliceKey, slice_images
from refmap.formats.tensors import as_python
from refmap.kernel import average, overlap
from refmap.kernel.arithmetic import Number, numbers
from refmap.kernel.curve import Curve, rounded_recall
from refmap.kernel.dataset import Dataset, Float64s, Notice
from refmap.kernel.evaluate import Progress, Result, Stages
from refmap.lookup import ProtocolLike, get_protocol, metric_name, resolve
from refmap.parallel.threads import threaded_map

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
    """Score a dataset's detections against its ground truth.

    :param dataset: what :func:`load`, :func:`from_coco` or :func:`from_arrays` returns.
    :param protocol: a name such as ``"voc2007"``, a protocol file, or a :class:`Protocol`. With
        ``None``, it is that of the benchmark that the files belong to, or else COCO's.
    :param iou: an IoU threshold to use in place of the protocol's own.
    :param exact: compute in fractions, not in floating point.
    :param metric: the one metric to compute, such as ``"AP50"``.
    :param progress: called with the number of steps that are done, and of all steps.

    A false positive that outranks the one true positive halves its precision:

    >>> import refmap
    >>> truth = [{"boxes": [[0, 0, 10, 10]], "labels": [0]}]
    >>> found = [{"boxes": [[50, 50, 60, 60], [0, 0, 10, 10]], "labels": [0, 0], "scores": [9, 8]}]
    >>> print(evaluate(refmap.from_arrays(truth, found), metric="AP50"))
    Result(AP50=0.5)
    Protocol coco, chosen because nothing in the files points to another benchmark.
    """
    require(dataset, Dataset, "refmap.load")
    name, chosen, reason = resolve(protocol, dataset, iou=iou, exact=exact)
    only = None if metric is None else [metric_name(metric, chosen)]
    large = len(dataset.detections) >= MANY_DETECTIONS and chosen.arithmetic != "exact"
    stages = Stages(each=threaded_map if large else map)
    made = commit((), Setup(dataset, chosen, stages))  # the mistakes that the protocol lists
    result = steps.evaluate(
        made.dataset, made.protocol, only=only, stages=made.stages, progress=progress
    )
    if metric is None:
        result = replace(result, yolo_table=yolo_table(made.dataset, result))
    if chosen.mistakes:
        result = replace(result, protocol=chosen)
    result = replace(result, protocol_name=name, protocol_reason=reason)
    return replace(result, notices=result_notices(result))


def evaluate_slices(
    dataset: Dataset,
    slice: SliceKey,
    protocol: ProtocolLike | None = None,
    *,
    iou: float | None = None,
    metric: str | None = None,
) -> dict[str, Result]:
    """Score subsets of the images, each as a test set of its own, and return their results by name.

    :param slice: the name of a field of the images in a COCO file, ``"folder"``, the path of a CSV
        file of images and tags, or a mapping from images to tags. Images without a tag form the
        slice ``"(none)"``. The other arguments are as in :func:`evaluate`.

    >>> import refmap
    >>> truth = [{"boxes": [[0, 0, 10, 10]], "labels": [0], "image_id": n} for n in (1, 2)]
    >>> found = [{"boxes": [[x, 0, x + 10, 10]], "labels": [0], "scores": [0.9]} for x in (0, 50)]
    >>> slices = evaluate_slices(refmap.from_arrays(truth, found), {1: "day", 2: "night"})
    >>> {name: result.metrics["AP"] for name, result in slices.items()}
    {'day': 1.0, 'night': 0.0}
    """
    whole = evaluate(dataset, protocol, iou=iou, metric=metric)
    slices, notices = scored_slices(dataset, whole, slice)
    return {name: replace(one, notices=one.notices + notices) for name, one in slices.items()}


def scored_slices(
    dataset: Dataset, whole: Result, key: SliceKey
) -> tuple[dict[str, Result], tuple[Notice, ...]]:
    """Score each slice as the whole dataset was scored, and give the notices about the tags."""
    images, notices = slice_images(key, dataset)
    metric = next(iter(whole.metrics)) if len(whole.metrics) == 1 else None
    slices = score_slices(dataset, whole, images, partial(evaluate, metric=metric))
    named = {
        name: replace(one, protocol_name=f"{whole.protocol_name}, on the slice {name}")
        for name, one in slices.items()
    }
    return named, notices


def iou(a: ArrayLike, b: ArrayLike, *, pixel_inclusive: bool = False) -> float:
    """Compute the IoU of two boxes, ``|A ∩ B| / |A ∪ B|`` (:clause:`overlap.iou`).

    :param a: a box in ``xyxy`` format, ``[x1, y1, x2, y2]``.
    :param b: another.
    :param pixel_inclusive: count a side as ``x2 - x1 + 1``, as the VOC devkit does.

    >>> iou([0, 0, 10, 10], [0, 0, 10, 5])
    0.5
    """  # noqa: RUF002
    one, other = _as_float64(a, "a")[np.newaxis], _as_float64(b, "b")[np.newaxis]
    return float(iou_matrix(one, other, pixel_inclusive=pixel_inclusive)[0, 0])


def iou_matrix(a: ArrayLike, b: ArrayLike, *, pixel_inclusive: bool = False) -> Float64s:
    """Compute the IoU of each box of ``a`` with each of ``b``, as an ``(N, M)`` float64 array.

    :param a: ``(N, 4)`` boxes in ``xyxy`` format: lists, an array, or a tensor on any device.
    :param b: ``(M, 4)`` boxes, likewise.
    :param pixel_inclusive: count a side as ``x2 - x1 + 1``, as the VOC devkit does.

    >>> iou_matrix([[0, 0, 10, 10]], [[0, 0, 10, 5], [20, 20, 30, 30]]).tolist()
    [[0.5, 0.0]]
    """
    protocol = Protocol(pixel_inclusive=pixel_inclusive)
    first, second = _xyxy_boxes(a, "a"), _xyxy_boxes(b, "b")
    rows = overlap.rectangles(first, "corners", protocol).at(np.arange(len(first))[:, np.newaxis])
    columns = overlap.rectangles(second, "corners", protocol)
    shared = overlap.intersection(rows, columns, protocol)
    return overlap.overlap(shared, rows, columns, np.array(False), protocol)


def average_precision(
    recall: ArrayLike, precision: ArrayLike, protocol: ProtocolLike = "coco"
) -> Number:
    """Compute the average precision (AP) of a precision-recall curve, as a protocol does.

    With ``p(r)`` the best precision at recall ``r`` or above, ``"coco"`` takes the mean of ``p`` at
    101 recalls (Lin et al., 2014), ``"voc2007"`` at 11 (Everingham et al., 2010), and
    ``"voc2012"`` the area under ``p``.

    :param recall: ``(N,)`` recall after each detection, from the highest score down.
    :param precision: ``(N,)`` precision after each.
    :param protocol: a name, a protocol file or a :class:`Protocol`.

    >>> float(average_precision([0.5, 0.5, 1.0], [1.0, 0.5, 0.5], "voc2012"))
    0.75
    """
    chosen = get_protocol(protocol)
    x, y = _as_float64(recall, "recall"), _as_float64(precision, "precision")
    if x.ndim != 1 or x.shape != y.shape:
        raise InputError(
            f"recall has shape {x.shape} and precision {y.shape}; give two lists of one length"
        )
    if np.any((x < 0) | (x > 1) | (y < 0) | (y > 1)):
        raise InputError("recall and precision lie from 0 to 1; divide percentages by 100")
    if np.any(np.diff(x) < 0):
        raise InputError("recall falls along the list; give the points from the highest score down")
    curve = Curve(*(numbers(as_python(axis), chosen.arithmetic) for axis in (recall, precision)))
    curve = Curve(rounded_recall(curve.recall, chosen), curve.precision)
    return average.average_precision(curve, chosen)


def _as_float64(values: ArrayLike, name: str) -> Float64s:
    """Convert lists, an array or a tensor to float64. A refusal names the argument ``name``."""
    try:
        floats = np.asarray(as_python(values), dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} is not an array of numbers ({error})") from None
    # Larger coordinates overflow when they are multiplied.
    if not np.all(np.abs(floats) < 1e150):
        raise InputError(f"{name} holds a NaN, or a number past 1e150; remove or correct it")
    return floats


def _xyxy_boxes(values: ArrayLike, name: str) -> Float64s:
    """Convert values to an ``(N, 4)`` array of ``xyxy`` boxes, and refuse anything else."""
    boxes = _as_float64(values, name)
    if boxes.shape == (0,):
        return boxes.reshape(0, 4)
    if boxes.ndim != 2 or boxes.shape[1] != 4:
        raise InputError(f"{name} has the wrong shape; a box is four numbers, [x1, y1, x2, y2]")
    for row in np.flatnonzero(np.any(boxes[:, 2:] < boxes[:, :2], axis=1)):
        raise InputError(
            f"box {boxes[row].tolist()} of {name} has a negative size; give it as xyxy,"
            " [x1, y1, x2, y2], not a width and height"
        )
    return boxes
