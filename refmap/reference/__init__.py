"""The definition of every convention: plain Python, with a module for each chapter of ``spec/``.

Read ``overlap``, ``ranking``, ``matching``, ``curve``, ``average`` and ``evaluation``, in that
order. This module and ``coco`` only read a caller's input; they hold no rule. For VOC or COCO
alone, read :mod:`refmap.standards` instead.
"""

from collections.abc import Sequence
from typing import Any

from refmap.conventions import Protocol
from refmap.exceptions import InputError
from refmap.protocols import PROTOCOLS, find
from refmap.reference import coco, overlap
from refmap.reference.arithmetic import Number
from refmap.reference.evaluation import evaluate_dataset

__all__ = ["evaluate", "iou"]


def iou(a: Sequence[float], b: Sequence[float], *, pixel_inclusive: bool = False) -> float:
    """Divide the area that two boxes share by the area that they cover together.

    :param a: a box in ``xyxy`` format, ``[x1, y1, x2, y2]``.
    :param b: another box in that format.
    :param pixel_inclusive: count a side as ``x2 - x1 + 1``, as the VOC devkit does.

    >>> iou([0, 0, 10, 10], [0, 0, 10, 5])
    0.5
    """
    protocol = Protocol(pixel_inclusive=pixel_inclusive)
    first = overlap.rectangle(coco.read_box(a, "corners", "a"), protocol)
    second = overlap.rectangle(coco.read_box(b, "corners", "b"), protocol)
    return float(overlap.iou(first, second, protocol))


def evaluate(
    truth: dict[str, Any], results: list[dict[str, Any]], protocol: str | Protocol = "coco"
) -> dict[str, Number | None]:
    """Score detections in plain Python, and return the metrics by name, ``None`` if undefined.

    :param truth: the ground truth as a COCO dict, whose boxes are ``xywh``.
    :param results: the detections as a COCO result list.
    :param protocol: a name such as ``"voc2012"``, or a :class:`refmap.Protocol`.

    The one detection has IoU 0.6, so it is a true positive at VOC's threshold of 0.5:

    >>> where = {"image_id": 1, "category_id": 1}
    >>> objects = [{**where, "bbox": [0, 0, 9, 9]}]
    >>> truth = {"images": [{"id": 1}], "categories": [{"id": 1}], "annotations": objects}
    >>> evaluate(truth, [{**where, "bbox": [0, 0, 9, 5], "score": 0.9}], "voc2012")
    {'AP': 1.0, 'AP50': 1.0}
    """
    if not isinstance(protocol, Protocol):
        if (found := find(str(protocol))) is None:
            raise InputError(f"no protocol is named {protocol!r}; use {', '.join(PROTOCOLS)}")
        _, protocol = found
    if protocol.mistakes or protocol.true_masks == "redrawn" or protocol.imgsz:
        raise InputError(
            "this protocol lists mistakes, or works in the frame of a YOLO network, and the"
            " reference does neither; use refmap.evaluate"
        )
    return evaluate_dataset(coco.read_dataset(truth, results, protocol), protocol).metrics
