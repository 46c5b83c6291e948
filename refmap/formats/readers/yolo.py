"""YOLO labels and predictions: a class, then a box, a polygon or a pose, and perhaps a score."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from refmap.exceptions import InputError
from refmap.formats.files import File
from refmap.formats.readers.records import (
    BadRecord,
    BoxRecord,
    bounding_box,
    class_id,
    line_records,
    number,
    numbers,
)
from refmap.formats.readers.table import RecordTable, collect
from refmap.formats.readers.unjoined import SWAPPED, Role, counted
from refmap.formats.validate import check_fractions, refuse_first
from refmap.spelling import option

VISIBLE = 2  # the visibility of a keypoint that can be seen; no polygon's coordinate reaches it


class Skeleton(NamedTuple):
    """A dataset's ``kpt_shape``."""

    keypoints: int
    values: int  # x and y, and perhaps a visibility


def read_yolo(files: Sequence[File], role: Role, skeleton: Skeleton | None) -> RecordTable:
    """Read each row's box as xyxy in fractions of its image, with any polygon or pose."""
    is_scored = role == "detections"
    poses = []

    def record(image: str, line: str) -> BoxRecord:
        name, *words = line.split()
        values = numbers(words)
        score = values.pop() if is_scored and values else 0
        if pose := holds_pose(values, skeleton, saved=is_scored):
            poses.append(pose)
            return image, name, [*_xyxy(values[:4]), score, *_with_visibility(values[4:], pose)]
        if is_scored and words and len(values) in (0, 2) and not skeleton and _has_polygons(files):
            values = (values or [0, 0]) * 3  # Ultralytics saves an empty mask without an outline
        if len(values) < 4 or len(values) % 2 or (skeleton and len(values) > 4):
            raise BadRecord(_miscounted(len(words) + 1, role, skeleton))
        if len(values) == 4:
            return image, name, [*_xyxy(values), score]
        return image, name, [*bounding_box(values), score, *values]

    table = collect(line_records(files, record), ids=True, outline="mask")
    check_fractions(table.box, table.where, f"for pixels, give {option(f'{role}_format', 'text')}")
    named = np.array([class_id(label.text()) is None for label in table.classes], dtype=bool)
    if not named.all():
        complaint = "the class is not a whole number, as it is in other rows; write its id"
        refuse_first(named[table.label], table.where, lambda row: complaint)
    if poses and table.outlines:
        refuse_first(
            table.outlines.lengths() != 3 * poses[0].keypoints,
            table.where,
            lambda row: (
                f"other rows have {counted(poses[0].keypoints, 'keypoint')}; give each row as many"
            ),
        )
        table = table._replace(outlines=table.outlines._replace(kind="keypoints"))
    if is_scored:
        _refuse_track_ids(table)
    return table._replace(relative=True)


def holds_pose(
    values: Sequence[float], skeleton: Skeleton | None, *, saved: bool = False
) -> Skeleton | None:
    """Return the skeleton of a row that has keypoints after its box, or ``None`` for any other row.

    A row that a model ``saved`` may have two or three values a keypoint, whatever the labels have.
    Without a known ``skeleton``, only a visibility of 2 tells a pose from a polygon.
    """
    if skeleton is None:
        fits = len(values) % 3 == 1 and VISIBLE in values[6::3]
        return Skeleton((len(values) - 4) // 3, 3) if fits else None
    sizes = (2, 3) if saved else (skeleton.values,)
    fitting = [size for size in sizes if len(values) == 4 + skeleton.keypoints * size]
    return skeleton._replace(values=fitting[0]) if fitting else None


def shown_skeleton(labels: Sequence[File]) -> Skeleton | None:
    """Infer the number of keypoints from the first rows of YOLO labels; ``None`` if no pose.

    It serves where no ``data.yaml`` states a ``kpt_shape``.
    """
    rows = (line.split()[1:] for file in labels for _, line in file.lines())
    parsed = ([number(word) or 0 for word in row] for row in islice(rows, 200))
    return next(filter(None, (holds_pose(values, None) for values in parsed)), None)


def _has_polygons(predictions: Sequence[File]) -> bool:
    """Return whether any row is longer than a class, a box and a score.

    If so, the files are of a segmentation run, and a row with too few points is an empty mask.
    """
    return any(len(line.split()) > 6 for file in predictions for _, line in file.lines())


def _with_visibility(points: list[float], pose: Skeleton) -> list[float]:
    """Return a pose as x, y and visibility, where a missing visibility is 0 for negative points."""
    if pose.values == 3:
        return points
    pairs = zip(points[::2], points[1::2], strict=True)
    return [value for x, y in pairs for value in (x, y, min(x, y) >= 0)]


def _xyxy(box: Sequence[float]) -> list[float]:
    """Convert a centre, a width and a height to xyxy."""
    x, y, width, height = box
    return [x - width / 2, y - height / 2, x + width / 2, y + height / 2]


def _miscounted(count: int, role: Role, skeleton: Skeleton | None) -> str:
    """Return the cause and the remedy for a row with a number of values that has no meaning."""
    if skeleton and count > 6:
        score = ", a score" if role == "detections" else ""
        return (
            f"the row has {count} values, which is not a class, a box{score} and the"
            f" {counted(skeleton.keypoints, 'keypoint')} of the dataset; correct it, or `kpt_shape`"
        )
    for_poses = f"For keypoints, give a data.yaml with `kpt_shape` as {option('names')}"
    if role == "detections":
        unscored = (
            "a detection needs a score as its last value, after its box or polygon; save"
            f" predictions with save_conf=True and without track ids, or {SWAPPED}"
        )
        return f"{unscored}. {for_poses}" if count > 6 and count % 3 == 0 else unscored
    if count == 6:
        return f"a label has five values, and this has six, as if scored; {SWAPPED}"
    return (
        f"the row has {count} values; write `class cx cy w h`, or a class and the x and y of each"
        f" point of a polygon. {for_poses}"
    )


def _refuse_track_ids(predictions: RecordTable) -> None:
    """Refuse YOLO scores that are all whole numbers, if any is above 1.

    Those are percentages, or the track ids that a tracker writes in the last column.
    """
    scores = predictions.last
    above_one = np.flatnonzero((scores > 1) & np.isfinite(scores))
    if above_one.size and np.all(scores == np.floor(scores)):
        raise InputError(
            f"{predictions.where(int(above_one[0]))}: the last value is above 1, and a whole number"
            " in every row, so it may be a track id or a percentage; save predictions with"
            " save_conf=True and without track ids, or divide the scores by 100"
        )
