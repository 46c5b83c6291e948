"""Every decision as one row of a CSV file."""

import codecs
import csv
from fractions import Fraction
from operator import attrgetter
from typing import BinaryIO

from refmap.analysis.explain.explain import Explainer
from refmap.analysis.explain.explanation import DetectionDecision

SHARED = ("image", "detection", "truth", "iou", "outcome", "reason", "clause")
DETECTIONS_ONLY = (
    *("score", "rank", "true_positives", "false_positives"),
    *("precision", "recall", "envelope"),
)
BOX = ("box_form", "box_1", "box_2", "box_3", "box_4")
COLUMNS = ("kind", "class", "threshold", *SHARED, *DETECTIONS_ONLY, *BOX)
STARTS_A_FORMULA = ("=", "+", "-", "@", "\t", "\r", "\n")


def write_decisions(explainer: Explainer, file: BinaryIO) -> None:
    """For each class, its ranked detections and then its truths, a row at a time."""
    # Without the byte-order mark, Excel reads the file in the machine's legacy encoding.
    file.write(codecs.BOM_UTF8)
    writer = csv.writer(codecs.getwriter("utf-8")(file, "backslashreplace"))
    writer.writerow(COLUMNS)
    of_detection, of_truth = attrgetter(*SHARED, *DETECTIONS_ONLY), attrgetter(*SHARED)
    dataset, iou, blanks = (
        explainer.result.dataset,
        explainer.decided.iou,
        [None] * len(DETECTIONS_ONLY),
    )
    for name, row in explainer.every_row():
        if isinstance(row, DetectionDecision):
            cells = "detection", name, iou, *of_detection(row), dataset.detections.form
        else:
            cells = "truth", name, iou, *of_truth(row), *blanks, dataset.truths.form
        writer.writerow([*map(_cell, cells), *row.box])


def _cell(value: object) -> object:
    """An apostrophe keeps text from running as a formula; ``1/2`` would be read as a date."""
    if isinstance(value, str):
        return f"'{value}" if value.startswith(STARTS_A_FORMULA) else value
    return float(value) if type(value) is Fraction else value
