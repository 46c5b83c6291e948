"""The boxes of one image, each with its explanation cut down to a line of a legend."""

from typing import NamedTuple

import numpy as np

from refmap.analysis.explain.explanation import DetectionDecision, Explanation
from refmap.conventions import BoxForm, Protocol
from refmap.kernel.dataset import Doubles
from refmap.kernel.evaluate import Result
from refmap.kernel.overlap import rectangles, side
from refmap.report.plots.canvas import shortened

DETECTION_KINDS = {
    "true-positive": "true positive",
    "false-positive": "false positive",
    "absorbed": "absorbed",
    "capped": "past the cap",
}


class Mark(NamedTuple):
    """A box to draw."""

    corners: Doubles
    kind: str  # what became of it
    name: str  # such as T1 or D2, by its place in the input
    label: str  # its class
    score: float | None = None  # None for a truth
    remark: str = ""


def image_marks(explanation: Explanation, result: Result) -> list[Mark]:
    """The truths in input order, and then the detections by falling score."""
    protocol, named = result.protocol, len(result.dataset.classes) > 1
    classes = [(shortened(one.name, 18) if named else "", one) for one in explanation.classes]
    truths = [(label, truth) for label, one in classes for truth in one.truths]
    detections = [(label, found) for label, one in classes for found in one.detections]
    crowds = {truth.truth for _, truth in truths if truth.outcome == "crowd"}
    marks = []
    for label, truth in sorted(truths, key=lambda pair: pair[1].truth):
        corners = _corners(truth.box, explanation.truth_box_form, protocol)
        marks.append(Mark(corners, truth.outcome, f"T{truth.truth}", label))
    for label, found in sorted(detections, key=lambda pair: -pair[1].score):
        corners = _corners(found.box, explanation.detection_box_form, protocol)
        kind, remark = DETECTION_KINDS[found.outcome], _best_truth(found, crowds, protocol)
        marks.append(Mark(corners, kind, f"D{found.detection}", label, found.score, remark))
    return marks


def _best_truth(found: DetectionDecision, crowds: set[int], protocol: Protocol) -> str:
    """The overlap to three digits, unless they would round it onto a threshold."""
    if found.iou is None:
        return ""
    overlap = float(found.iou)
    short = f"{overlap:.3g}"
    misleads = float(short) != overlap and float(short) in protocol.thresholds
    measure = "overlap" if found.truth in crowds else "IoU"
    return f"{measure} {overlap if misleads else short} with T{found.truth}"


def _corners(numbers: tuple[float, ...], form: BoxForm, protocol: Protocol) -> Doubles:
    """A box as far as the protocol measures it: with the +1, if it has one."""
    box = rectangles(np.array([numbers]), form, protocol)
    right, bottom = box.left + side(box.width, protocol), box.top + side(box.height, protocol)
    return np.concatenate([box.left, box.top, right, bottom]).astype(np.float64)
