"""The normative implementation: plain Python, with one module for each chapter of ``spec/``.

Read ``overlap``, ``ranking``, ``matching``, ``curve``, ``average`` and ``evaluate``, in that order.
This module and ``coco`` only let callers in; they hold no rule.
"""

from collections.abc import Sequence
from typing import Any

from refmap.conventions import Protocol
from refmap.exceptions import InputError
from refmap.protocols import PROTOCOLS, find
from refmap.reference import coco, overlap
from refmap.reference.arithmetic import Number
from refmap.reference.evaluate import evaluate_dataset

__all__ = ["evaluate", "iou"]


def iou(a: Sequence[float], b: Sequence[float], *, pixel_inclusive: bool = False) -> float:
    """The IoU of two boxes ``[x1, y1, x2, y2]``."""
    protocol = Protocol(pixel_inclusive=pixel_inclusive)
    first = overlap.rectangle(coco.read_box(a, "corners", "a"), protocol)
    second = overlap.rectangle(coco.read_box(b, "corners", "b"), protocol)
    return float(overlap.iou(first, second, protocol))


def evaluate(
    truth: dict[str, Any], results: list[dict[str, Any]], protocol: str | Protocol = "coco"
) -> dict[str, Number | None]:
    """The metrics of a COCO result list against a COCO ground-truth dict. Undefined is ``None``."""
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
