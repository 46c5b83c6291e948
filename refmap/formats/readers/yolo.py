"""YOLO labels and predictions: a class, then a box, a polygon or a pose, and perhaps a score."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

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
from refmap.kernel.dataset import Notice


class Skeleton(NamedTuple):
    """A dataset's ``kpt_shape``."""

    keypoints: int
    values: int  # x and y, and perhaps a visibility


def read_yolo(files: Sequence[File], role: Role, skeleton: Skeleton | None) -> RecordTable:
    """The boxes as corners, in fractions of their images, with any polygons or poses."""
    poses = []

    def record(image: str, line: str) -> BoxRecord:
        name, *words = line.split()
        shape = numbers(words)
        score = shape.pop() if role == "detections" and shape else 0
        if pose := holds_pose(shape, skeleton, saved=role == "detections"):
            poses.append(pose)
            return image, name, [*_corners(shape[:4]), score, *_with_visibility(shape[4:], pose)]
        if len(shape) < 4 or len(shape) % 2 or (skeleton and len(shape) > 4):
            raise BadRecord(_miscounted(len(words) + 1, role, skeleton))
        if len(shape) == 4:
            return image, name, [*_corners(shape), score]
        return image, name, [*bounding_box(shape), score, *shape]

    table = collect(line_records(files, record), ids=True, outline="mask")
    check_fractions(table.box, table.where, f"for pixels, give --{role}-format text")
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
    notices = (*_shapes_as_boxes(table), *(_track_ids(table) if role == "detections" else ()))
    return table._replace(relative=True, notices=notices)


def holds_pose(
    shape: Sequence[float], skeleton: Skeleton | None, *, saved: bool = False
) -> Skeleton | None:
    """The skeleton of a row that has keypoints after its box."""
    if skeleton is None:  # no polygon reaches 2, which is the visibility of a visible keypoint
        fits = len(shape) % 3 == 1 and 2 in shape[6::3]
        return Skeleton((len(shape) - 4) // 3, 3) if fits else None
    sizes = (2, 3) if saved else (skeleton.values,)
    fitting = [size for size in sizes if len(shape) == 4 + skeleton.keypoints * size]
    return skeleton._replace(values=fitting[0]) if fitting else None


def shown_skeleton(labels: Sequence[File]) -> Skeleton | None:
    """The skeleton of the first pose among the first rows, where no ``kpt_shape`` states it."""
    rows = (line.split()[1:] for file in labels for _, line in file.lines())
    shapes = ([number(word) or 0 for word in row] for row in islice(rows, 200))
    return next(filter(None, (holds_pose(shape, None) for shape in shapes)), None)


def _with_visibility(points: list[float], pose: Skeleton) -> list[float]:
    """Ultralytics takes a keypoint without a visibility for labelled, unless it is negative."""
    if pose.values == 3:
        return points
    pairs = zip(points[::2], points[1::2], strict=True)
    return [value for x, y in pairs for value in (x, y, min(x, y) >= 0)]


def _corners(box: Sequence[float]) -> list[float]:
    x, y, width, height = box
    return [x - width / 2, y - height / 2, x + width / 2, y + height / 2]


def _miscounted(values: int, role: Role, skeleton: Skeleton | None) -> str:
    if skeleton and values > 6:
        return (
            f"the row has {values} values, which is not a class, a box"
            f"{', a score' * (role == 'detections')} and the"
            f" {counted(skeleton.keypoints, 'keypoint')} of the dataset; correct it, or `kpt_shape`"
        )
    if role == "detections":
        return (
            "a detection needs a score as its last value, after its box or polygon; save"
            f" predictions with save_conf=True and without track ids, or {SWAPPED}"
        )
    if values == 6:
        return f"a label has five values, and this has six, as if scored; {SWAPPED}"
    return (
        f"the row has {values} values; write `class cx cy w h`, or a class and the x and y of each"
        " point of a polygon. For keypoints, give a data.yaml with `kpt_shape` as --names"
    )


def _shapes_as_boxes(table: RecordTable) -> Iterator[Notice]:
    """Say what else the rows hold, since a protocol for boxes scores only their boxes."""
    if table.outlines is None:
        return
    lengths = table.outlines.lengths()
    rows = np.flatnonzero(lengths)
    place, total = table.where(int(rows[0])), counted(len(rows), "such row")
    if table.outlines.kind == "keypoints":
        yield Notice(
            "keypoints-as-boxes",
            f"{place}: the row holds keypoints ({total} in all). A protocol for boxes scores only"
            " its box; coco-keypoints scores the poses. Ultralytics' own OKS takes 0.53 of the"
            " box's area, and so is stricter.",
        )
    else:
        rotated = ", and ultralytics-obb the rotated boxes" * bool(np.all(lengths == 8))
        yield Notice(
            "polygons-as-boxes",
            f"{place}: the row was read as a polygon ({total} in all). A protocol for boxes scores"
            f" the upright box around it; coco-segm scores the masks{rotated}. Ultralytics draws"
            " masks in the network's frame, so its mask AP differs. If the row holds"
            " keypoints, give a data.yaml with `kpt_shape` as --names.",
        )


def _track_ids(predictions: RecordTable) -> Iterator[Notice]:
    """Say that scores are whole numbers, since a tracker writes its ids in the same column."""
    scores = predictions.last
    above_one = np.flatnonzero(scores > 1)
    if above_one.size and np.all(scores == np.floor(scores)):
        yield Notice(
            "scores-look-like-ids",
            f"{predictions.where(int(above_one[0]))}: the last value was read as a score, but it is"
            " above 1, and a whole number in every row. If these are track ids, save predictions"
            " with save_conf=True and without them.",
        )
