"""Boxes whose two corners are given in the wrong order, in either file."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from refmap.analysis.diagnose.evidence import SURE, correlation_lead
from refmap.analysis.diagnose.images import is_linked
from refmap.analysis.diagnose.repair import Repair, repaired
from refmap.analysis.diagnose.sample import xyxy_rows
from refmap.kernel.dataset import Boxes, Dataset

TABLES = {"truths": "ground truth's", "detections": "detections'"}


def swapped_corners(dataset: Dataset) -> list[Repair]:
    """Return the repairs that put x1 before x2 and y1 before y2, in either file.

    The detections are repaired only if they then lie on the objects; the ground truth always is.
    """
    fixes = list(_corner_repairs(dataset))
    # Swapped corners in the ground truth are plain even while the detections are garbled otherwise.
    if fixes and not is_linked(repaired(dataset, fixes)):
        return [fix for fix in fixes if fix.of_truth]
    return fixes


def _corner_repairs(dataset: Dataset) -> Iterator[Repair]:
    """Yield a repair for each file that has boxes of negative size whose numbers are corners.

    An ``xywh`` box that is read as ``xyxy`` has a negative size too, and two such files even fit
    each other once sorted. But there a box's width does not rise with its x, as its x2 does, and no
    axis is negative in every box while the other is in none.
    """
    for table, whose in TABLES.items():
        box = xyxy_rows(getattr(dataset, table))
        negative, positive = box[2:] < box[:2], box[2:] > box[:2]
        axes = [axis for axis, row in zip("xy", negative, strict=True) if row.any()]
        if not axes:
            continue
        is_one_axis = len(axes) == 1 and not positive["xy".index(axes[0])].any()
        if not (is_one_axis or min(map(correlation_lead, box[:2], box[2:])) >= SURE):
            continue
        count = int(negative.any(axis=0).sum())
        pairs = ", or ".join(f"{axis}1 and {axis}2" for axis in axes)
        rows = "every row" if count == box.shape[1] else f"{count:,} of {box.shape[1]:,} rows"
        yield Repair(
            cause="truth-corners-swapped" if table == "truths" else "corners-swapped",
            summary=f"The {whose} {pairs}{',' if len(axes) > 1 else ''} are swapped in {rows}.",
            evidence=f"As read, {count:,} of the {whose} boxes have a negative size.",
            remedy=f"Write the smaller coordinate of each pair first in the {whose} boxes.",
            apply=partial(_with_sorted_corners, table=table),
            least_gain=None if table == "truths" else 0,
            of_truth=table == "truths",
        )


def _with_sorted_corners(dataset: Dataset, table: str) -> Dataset:
    """Return the dataset with x1 <= x2 and y1 <= y2 in each box of one of its two tables."""
    boxes: Boxes = getattr(dataset, table)
    first, second = boxes.box[:, :2], boxes.box[:, 2:]
    if boxes.form == "corners":
        box = np.hstack([np.minimum(first, second), np.maximum(first, second)])
    else:
        box = np.hstack([first + np.minimum(second, 0), np.abs(second)])
    return replace(dataset, **{table: replace(boxes, box=box)})  # type: ignore[arg-type]
