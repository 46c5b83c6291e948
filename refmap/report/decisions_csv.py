"""Every decision as one row of a CSV file."""

import csv
import io
from collections.abc import Iterator
from fractions import Fraction
from operator import attrgetter

from refmap.analysis.explain.explain import Explanation

SHARED = ("image", "detection", "truth", "iou", "outcome", "reason", "clause")
DETECTIONS_ONLY = (
    *("score", "rank", "true_positives", "false_positives"),
    *("precision", "recall", "envelope"),
)
BOX = ("box_form", "box_1", "box_2", "box_3", "box_4")
COLUMNS = ("kind", "class", "threshold", *SHARED, *DETECTIONS_ONLY, *BOX)
STARTS_A_FORMULA = ("=", "+", "-", "@", "\t", "\r", "\n")


def decisions_csv(explanation: Explanation) -> bytes:
    """For each class, its ranked detections and then its truths."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(COLUMNS)
    writer.writerows(map(_cell, row) for row in _rows(explanation))
    # Without the byte-order mark, Excel reads the file in the machine's legacy encoding.
    return text.getvalue().encode("utf-8-sig", errors="backslashreplace")


def _rows(explanation: Explanation) -> Iterator[tuple[object, ...]]:
    of_detection, of_truth = attrgetter(*SHARED, *DETECTIONS_ONLY), attrgetter(*SHARED)
    blanks = (None,) * len(DETECTIONS_ONLY)
    for one in explanation.classes:
        for detection in one.detections:
            box = explanation.detection_box_form, *detection.box
            yield "detection", one.name, explanation.iou, *of_detection(detection), *box
        for truth in one.truths:
            box = explanation.truth_box_form, *truth.box
            yield "truth", one.name, explanation.iou, *of_truth(truth), *blanks, *box


def _cell(value: object) -> object:
    """An apostrophe keeps text from running as a formula; ``1/2`` would be read as a date."""
    if isinstance(value, str):
        return f"'{value}" if value.startswith(STARTS_A_FORMULA) else value
    return float(value) if type(value) is Fraction else value
