"""YOLO labels and predictions: a class, a centred box or a polygon, and perhaps a score."""

from collections.abc import Sequence

import numpy as np

from refmap.formats.files import File
from refmap.formats.readers.table import (
    BadRecord,
    BoxRecord,
    RecordTable,
    class_id,
    collect,
    line_records,
    numbers,
)
from refmap.formats.readers.unjoined import SWAPPED, Role, counted
from refmap.formats.validate import check_boxes, check_fractions, refuse_first
from refmap.kernel.dataset import Notice


def read_yolo(files: Sequence[File], role: Role) -> RecordTable:
    """The boxes as corners, in fractions of their images."""
    table = collect(line_records(files, _label if role == "truth" else _prediction), ids=True)
    check_fractions(table.box, table.where, f"for pixels, give --{role}-format text")
    check_boxes(table.box, "corners", table.where)
    named = np.array([class_id(label.text()) is None for label in table.classes], dtype=bool)
    if not named.all():
        complaint = "the class is not a whole number, as it is in other rows; write its id"
        refuse_first(named[table.label], table.where, lambda row: complaint)
    return table._replace(relative=True)


def polygon_notices(files: Sequence[File]) -> tuple[Notice, ...]:
    """Say that long rows were taken for polygons, since keypoints can look the same."""
    rows = [(file.path, n) for file in files for n, line in file.lines() if len(line.split()) > 6]
    if not rows:
        return ()
    message = (
        f"{rows[0][0]}:{rows[0][1]}: the row was read as a polygon, and scored as the upright box"
        f" around it ({counted(len(rows), 'such row')} in all). If it holds keypoints, keep only"
        " its class, its box and any score."
    )
    return (Notice("polygons-as-boxes", message),)


def track_id_notices(predictions: RecordTable) -> tuple[Notice, ...]:
    """Say that scores are whole numbers, since a tracker writes its ids in the same column."""
    scores = predictions.last
    above_one = np.flatnonzero(scores > 1)
    if not above_one.size or np.any(scores != np.floor(scores)):
        return ()
    message = (
        f"{predictions.where(int(above_one[0]))}: the last value was read as a score, but it is"
        " above 1, and a whole number in every row. If these are track ids, save predictions with"
        " save_conf=True and without them."
    )
    return (Notice("scores-look-like-ids", message),)


def _label(image: str, line: str) -> BoxRecord:
    name, *values = line.split()
    shape = numbers(values)
    if len(shape) == 5:
        raise BadRecord(f"a label has five values, and this has six, as if scored; {SWAPPED}")
    if len(shape) < 4 or len(shape) % 2:
        raise BadRecord(
            f"the row has {len(shape) + 1} values; write `class cx cy w h`, or a class and the"
            " x and y of each point of a polygon"
        )
    return image, name, [*_corners(shape), 0]


def _prediction(image: str, line: str) -> BoxRecord:
    name, *values = line.split()
    shape = numbers(values)
    if len(shape) < 5 or len(shape) % 2 == 0:
        raise BadRecord(
            "a detection needs a score as its last value, after its box or polygon; save"
            f" predictions with save_conf=True and without track ids, or {SWAPPED}"
        )
    return image, name, [*_corners(shape[:-1]), shape[-1]]


def _corners(shape: list[float]) -> list[float]:
    if len(shape) == 4:
        x, y, width, height = shape
        if width < 0 or height < 0:
            raise BadRecord(f"the box {shape} has a negative size; correct or remove it")
        return [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
    if len(shape) % 3 == 1 and 2 in shape[6::3]:  # a keypoint's visibility is 0, 1 or 2
        raise BadRecord("the row holds keypoints; keep only its class, its box and any score")
    if any(value != value for value in shape):  # min and max would pass over a NaN
        raise BadRecord("a point of the polygon is not finite; correct or remove it")
    return [min(shape[::2]), min(shape[1::2]), max(shape[::2]), max(shape[1::2])]
