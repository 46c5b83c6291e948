"""The objects of one image, each with its explanation cut down to a line of a legend."""

from typing import Any, NamedTuple

import numpy as np

from refmap.analysis.explain.decisions import overlap_name
from refmap.analysis.explain.explanation import DetectionDecision, Explanation
from refmap.kernel.dataset import Boxes, Float64s
from refmap.kernel.evaluate import Result
from refmap.kernel.pairs import crowds
from refmap.report.plots.canvas import BLUE, GREY, INK, ORANGE, PURPLE, VERMILION, shortened
from refmap.report.plots.image.outlines import Outline, outline_of


class Look(NamedTuple):
    """How an outcome is drawn. Line, fill and tag tell each apart without its colour."""

    colour: str
    line: Any
    tag: str
    hatch: str | None = None


TRUTH_LOOKS = {
    "found": Look(GREY, "-", ""),
    "missed": Look(ORANGE, "-", "missed", "////"),
    "difficult": Look(PURPLE, "-.", "difficult", ".."),
    "crowd": Look(PURPLE, "-.", "crowd", "xx"),
    "ignored": Look(PURPLE, "-.", "ignored", "--"),
    "without area": Look(PURPLE, ":", "deleted"),
}
LOOKS = {
    **TRUTH_LOOKS,
    "true positive": Look(BLUE, "-", "TP"),
    "false positive": Look(VERMILION, (0, (3, 1.5)), "FP"),
    "ignored match": Look(INK, (0, (1, 1.2)), "ignored"),
    "beyond max detections": Look(GREY, (0, (1, 3)), "max dets"),
    "deleted": Look(GREY, (0, (1, 5)), "deleted"),
    "unverified": Look(GREY, (0, (5, 2, 1, 2)), "unverified"),
    "not exhaustive": Look(INK, (0, (4, 1, 1, 1, 1, 1)), "ignored"),
}
IN_WORDS = {"absorbed": "ignored match", "capped": "beyond max detections"}


class Mark(NamedTuple):
    """An object or a detection to draw."""

    outline: Outline
    kind: str  # what became of it
    name: str  # such as T1 or D2, by its position in the input
    label: str  # its class
    score: float | None = None  # None for a ground-truth object
    remark: str = ""

    @property
    def xyxy(self) -> Float64s:
        """The bounding box of what is drawn."""
        return self.outline.xyxy


def image_marks(explanation: Explanation, result: Result) -> list[Mark]:
    """List what to draw of an image: its objects in input order, then its detections by score."""
    dataset, protocol, named = result.dataset, result.protocol, len(result.dataset.classes) > 1
    classes = [(shortened(one.name, 18) if named else "", one) for one in explanation.classes]
    truths = [(label, truth) for label, one in classes for truth in one.truths]
    detections = [(label, found) for label, one in classes for found in one.detections]
    crowd_numbers = set((dataset.truths.record[crowds(dataset, protocol)] + 1).tolist())
    truth_row, detection_row = (_rows_by_number(b) for b in (dataset.truths, dataset.detections))
    marks = []
    for label, truth in sorted(truths, key=lambda pair: pair[1].truth):
        outline = outline_of(dataset.truths, truth_row[truth.truth], protocol)
        kind = "without area" if truth.outcome == "deleted" else truth.outcome
        marks.append(Mark(outline, kind, f"T{truth.truth}", label))
    for label, found in sorted(detections, key=lambda pair: -pair[1].score):
        outline = outline_of(dataset.detections, detection_row[found.detection], protocol)
        kind = IN_WORDS.get(found.outcome, found.outcome.replace("-", " "))
        remark = _overlap_remark(found, found.truth in crowd_numbers, result)
        marks.append(Mark(outline, kind, f"D{found.detection}", label, found.score, remark))
    return marks


def _rows_by_number(boxes: Boxes) -> list[int]:
    """Make a lookup from a box's position in the input, counted from 1, to its row."""
    rows = np.zeros(boxes.record.max(initial=0) + 2, dtype=int)
    rows[boxes.record + 1] = np.arange(len(boxes))
    return list(rows.tolist())


def _overlap_remark(found: DetectionDecision, is_crowd: bool, result: Result) -> str:
    """Say how much a detection overlaps its object, as in ``IoU 0.62 with T4``.

    The overlap has three digits, unless they would round it onto a threshold.
    """
    if found.iou is None:
        return ""
    overlap, measure = float(found.iou), overlap_name(result.protocol)
    short = f"{overlap:.3g}"
    misleads = float(short) != overlap and float(short) in result.protocol.thresholds
    measure = "overlap" if is_crowd and measure == "IoU" else measure
    return f"{measure} {overlap if misleads else short} with T{found.truth}"
