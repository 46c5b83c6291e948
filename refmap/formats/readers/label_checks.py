"""What YOLO validators check in a file of labels before they score its image."""

import math
from array import array
from collections.abc import Iterator
from typing import NamedTuple

from refmap.formats.files import File
from refmap.formats.readers.records import BadRecord, bounding_box, numbers
from refmap.formats.readers.yolo import Skeleton, holds_pose
from refmap.releases import Fault
from refmap.yolo_facts import LabelFinding

TOLERANCE = 0.01  # how far later releases let a value lie outside 0 to 1
TRIANGLE = 6  # the values of a polygon with three points


class Row(NamedTuple):
    """One line of labels, parsed."""

    place: str
    label: float
    values: list[float]
    is_polygon: bool


def findings_in(
    file: File, image: str, first_record: int, classes: int | None, skeleton: Skeleton | None
) -> list[LabelFinding]:
    """List what YOLO's validators would object to in one label file, the first of each kind.

    That includes repeated rows, which are known by their index in the dataset; the file's first row
    has ``first_record``.
    """
    rows = []
    for line, content in file.lines():
        try:
            rows.append(_parse_row(f"{file.path}:{line}", content, skeleton))
        except BadRecord as error:
            cause = str(error).partition(";")[0]
            return [LabelFinding(image, "malformed", f"{file.path}:{line}: {cause}")]
    first: dict[Fault, str] = {}
    for row in rows:
        for kind, cause in _faults(row, classes, skeleton):
            first.setdefault(kind, f"{row.place}: {cause}")
    polygons = [row for row in rows if row.is_polygon]
    if polygons and all(len(row.values) == TRIANGLE for row in polygons):
        first["only-triangles"] = f"{polygons[0].place}: no polygon of the file has four points"
    findings = [LabelFinding(image, kind, text) for kind, text in first.items()]
    return [*findings, *_among_rows(rows, image, first_record)]


def _parse_row(place: str, content: str, skeleton: Skeleton | None) -> Row:
    """Parse a label row as a box, a polygon or a pose, or raise if YOLO's validators cannot."""
    label, *values = numbers(content.split())
    if not all(map(math.isfinite, [label, *values])):
        raise BadRecord("a value is not a finite number")
    is_pose = holds_pose(values, skeleton) is not None
    if not is_pose and (len(values) < 4 or len(values) % 2 or (skeleton and len(values) > 4)):
        raise BadRecord(f"the row has {len(values) + 1} values")
    is_polygon = len(values) > 4 and not is_pose
    if not is_polygon and min(values[2:4]) < 0:
        raise BadRecord("the box has a negative size")
    return Row(place, label, values, is_polygon)


def _faults(
    row: Row, classes: int | None, skeleton: Skeleton | None
) -> Iterator[tuple[Fault, str]]:
    """Yield each reason for which some release drops the image of a row that it can read."""
    if row.label < 0:
        yield "negative-class", f"class {row.label:g} is below the first one, 0"
    elif not row.label.is_integer():
        yield "fractional-class", f"{row.label:g} is not the id of a class"
    elif classes is not None and row.label >= classes:
        kind: Fault = "class-is-count" if row.label == classes else "class-beyond-count"
        yield kind, f"class {row.label:g} is past the last one that has a name, {classes - 1}"
    bounded = _bounded_values(row, skeleton)
    worst = max(min(bounded), max(bounded), key=lambda value: abs(value - 0.5))
    if not 0 <= worst <= 1:
        is_near = -TOLERANCE <= worst <= 1 + TOLERANCE
        yield "just-outside" if is_near else "outside", f"{worst:g} lies outside 0 to 1"


def _bounded_values(row: Row, skeleton: Skeleton | None) -> list[float]:
    """Return the values that must lie from 0 to 1: a centre and a size, or a pose's keypoints.

    YOLO's validators drop an image if one of these lies outside.
    """
    if row.is_polygon:
        x1, y1, x2, y2 = bounding_box(row.values)
        return [(x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1]
    if pose := holds_pose(row.values, skeleton):
        box = [min(value, 1) for value in row.values[:4]]  # of these, only the sign is checked
        return [*box, *row.values[4 :: pose.values], *row.values[5 :: pose.values]]
    return row.values


def _among_rows(rows: list[Row], image: str, first_record: int) -> Iterator[LabelFinding]:
    """Find the rows of one YOLO label file that Ultralytics treats specially.

    They are repeated rows, polygons of one class with the same bounding box, and boxes in a file of
    polygons. Rows are compared in float32, because Ultralytics holds them so.
    """

    def as_float32(label: float, values: list[float]) -> tuple[float, ...]:
        return tuple(array("f", [label, *values]))

    seen_rows, seen_boxes = set(), set()
    repeated, same_box = [], []
    for index, row in enumerate(rows):
        whole = as_float32(row.label, row.values)
        box = as_float32(row.label, bounding_box(row.values)) if row.is_polygon else None
        if whole in seen_rows:
            repeated.append(index)
        elif box and box in seen_boxes:
            same_box.append(index)
        seen_rows.add(whole)
        seen_boxes.add(box)
    boxes = [index for index, row in enumerate(rows) if not row.is_polygon]

    def records(indices: list[int]) -> tuple[int, ...]:
        return tuple(first_record + index for index in indices)

    if repeated:
        text = f"{rows[repeated[0]].place}: the row repeats an earlier one"
        yield LabelFinding(image, "repeated", text, records(repeated))
    if same_box:
        text = f"{rows[same_box[0]].place}: the polygon has the class and the box of an earlier one"
        yield LabelFinding(image, "same-box", text, records(same_box))
    if 0 < len(boxes) < len(rows):
        text = f"{rows[boxes[0]].place}: the row is a box, and the file also has polygons"
        yield LabelFinding(image, "mixed", text, records(boxes))
