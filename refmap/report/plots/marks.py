"""The boxes of one image, each with the kernel's decision on it in words."""

from typing import NamedTuple

import numpy as np

from refmap.analysis.decisions import Decisions, TruthOutcome, image_outcomes
from refmap.kernel.dataset import Boxes, Doubles, Indices
from refmap.kernel.evaluate import Result
from refmap.kernel.matching import NO_TRUTH, Outcome, crowds
from refmap.kernel.overlap import rectangles, side
from refmap.report.plots.canvas import shortened

DETECTION_KINDS = {
    Outcome.TRUE_POSITIVE: "true positive",
    Outcome.FALSE_POSITIVE: "false positive",
    Outcome.ABSORBED: "absorbed",
    Outcome.CAPPED: "past the cap",
}


class Mark(NamedTuple):
    """A box to draw."""

    corners: Doubles
    kind: str  # what became of it
    name: str  # such as T1 or D2, by its place in the input
    label: str  # its class
    score: float | None = None  # None for a truth
    remark: str = ""


def image_marks(decided: Decisions, image: str, min_score: float | None) -> tuple[list[Mark], int]:
    """The truths in input order, then the detections by score; and how many score too little."""
    result = decided.result
    found = image_outcomes(result, image, iou=decided.iou)
    scores = result.dataset.detections.score
    ranked = found.detections[np.argsort(-scores[found.detections], kind="stable")]
    shown = ranked if min_score is None else ranked[scores[ranked] >= min_score]
    kinds = [TruthOutcome(outcome).name.lower() for outcome in found.truth_outcome]
    marks = _truth_marks(result, found.truths, kinds) + _detection_marks(decided, shown)
    return marks, len(ranked) - len(shown)


def _truth_marks(result: Result, rows: Indices, kinds: list[str]) -> list[Mark]:
    truths = result.dataset.truths
    return [
        Mark(corners, kind, _name("T", truths, row), _label(result, truths, row))
        for row, corners, kind in zip(rows, _corners(result, truths, rows), kinds, strict=True)
    ]


def _detection_marks(decided: Decisions, rows: Indices) -> list[Mark]:
    """Some detections, each with its overlap with the truth that it took, or else the nearest."""
    result, matches = decided.result, decided.matches
    dataset, detections = result.dataset, result.dataset.detections
    pairs = decided.overlapping(rows)
    crowd = crowds(dataset, result.protocol)
    marks = []
    for row, corners in zip(rows, _corners(result, detections, rows), strict=True):
        near = (pairs.truth == matches.truth[row]) | (matches.truth[row] == NO_TRUTH)
        own, remark = pairs.at((pairs.detection == row) & near), ""
        if len(own.truth):
            best = np.argmax(own.overlap)
            measure = "overlap" if crowd[own.truth[best]] else "IoU"
            truth = _name("T", dataset.truths, own.truth[best])
            remark = f"{measure} {_overlap_text(float(own.overlap[best]), result)} with {truth}"
        kind = DETECTION_KINDS[Outcome(matches.outcome[row])]
        name, label = _name("D", detections, row), _label(result, detections, row)
        marks.append(Mark(corners, kind, name, label, float(detections.score[row]), remark))
    return marks


def _overlap_text(overlap: float, result: Result) -> str:
    """Three digits, unless they would round it onto a threshold that it is not on."""
    short = f"{overlap:.3g}"
    misleads = float(short) != overlap and float(short) in result.protocol.thresholds
    return repr(overlap) if misleads else short


def _corners(result: Result, boxes: Boxes, rows: Indices) -> Doubles:
    """Each box as far as the protocol measures it: with the +1, if it has one."""
    protocol = result.protocol
    box = rectangles(boxes.box[rows], boxes.form, protocol)
    right, bottom = box.left + side(box.width, protocol), box.top + side(box.height, protocol)
    return np.column_stack([box.left, box.top, right, bottom]).astype(np.float64)


def _name(letter: str, boxes: Boxes, row: int) -> str:
    return f"{letter}{boxes.record[row] + 1}"


def _label(result: Result, boxes: Boxes, row: int) -> str:
    classes = result.dataset.classes
    return shortened(classes[boxes.label[row]], 18) if len(classes) > 1 else ""
