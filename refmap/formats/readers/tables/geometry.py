"""The boxes of a table. Each column that may be geometry is used, or is why it is refused."""

from typing import NamedTuple

import numpy as np

from refmap.formats import limits
from refmap.formats.readers.tables.columns import BLANK, Columns, NumberColumn
from refmap.formats.readers.text import as_xyxy
from refmap.formats.readers.unjoined import BoxLayout, some
from refmap.formats.validate import refuse_first
from refmap.kernel.dataset import Flags, Float64s

SIDES = ("w", "h"), ("width", "height")
LAYOUTS: list[tuple[BoxLayout, tuple[str, ...]]] = [
    ("xyxy", ("xmin", "ymin", "xmax", "ymax")),
    *(("xywh", ("xmin", "ymin", *sides)) for sides in SIDES),
    *(("cxcywh", ("cx", "cy", *sides)) for sides in SIDES),
    *(("xywh", ("x", "y", *sides)) for sides in SIDES),
]
# Two columns that state one length may differ by rounding, or by counting both end pixels.
PIXEL_TOLERANCE, FRACTION_TOLERANCE = 1.0, 0.01


class Geometry(NamedTuple):
    """What the columns say of each row. A row without a box is NaN throughout."""

    box: Float64s  # (rows, 4), in `layout`
    layout: BoxLayout
    corners: Float64s | None  # (rows, 8): x and y of four corners, if the table has those
    image_size: Float64s | None  # (rows, 2): width and height
    corner_or_centre: bool = False  # x and y were taken for a corner, but may be a centre


def read_geometry(columns: Columns, stated: BoxLayout | None) -> Geometry:
    """Find the columns of the box, and check all other columns of geometry against them."""
    _refuse_unreadable(columns)
    columns, corner_columns = _without_numbered_points(columns)
    corners = None
    if corner_columns:
        corners = _complete_rows(columns, corner_columns)
        points = corners.reshape(-1, 4, 2)
        box = np.hstack([points.min(axis=1), points.max(axis=1)])
        layout: BoxLayout = "xyxy-rel" if stated and stated.endswith("-rel") else "xyxy"
        used: tuple[str, ...] = ()
    else:
        layout, used = _layout(columns)
        box = _complete_rows(columns, [one for field in used if (one := columns.number(field))])
        layout = stated or layout
    with np.errstate(over="ignore", invalid="ignore"):  # such a box is refused later, by its row
        image_size = _check_the_rest(columns, used, as_xyxy(box, layout))
    whole = box[np.isfinite(box).all(axis=1)]
    if stated or not used or not len(whole):
        return Geometry(box, layout, corners, image_size)
    _refuse_unclear_size(columns, used, whole)
    return Geometry(box, layout, corners, image_size, corner_or_centre=used[0] == "x")


def _refuse_unreadable(columns: Columns) -> None:
    """Refuse an angle, an outline, or any other geometry for which a table has no reading."""
    for field in "geometry", "packed_box", "packed_predictions":
        for column in columns.texts.get(field, ()):
            if not BLANK.issuperset(column.values):
                raise columns.refusal(
                    f"the column {column.title!r} may be geometry, and a table is read only for"
                    " boxes and four corners; remove or rename the column if the boxes are right"
                    " without it, or else save the shapes as COCO JSON"
                )
    for angle in columns.numbers.get("angle", ()):
        refuse_first(
            np.nan_to_num(angle.values) != 0,
            columns.where,
            lambda _, title=angle.title: (  # type: ignore[misc]
                f"the column {title!r} turns the box, and tools differ in an angle's unit,"
                " direction and pivot; write the four corners instead, as x1,y1,x2,y2,x3,y3,x4,y4"
            ),
        )


def _without_numbered_points(columns: Columns) -> tuple[Columns, list[NumberColumn]]:
    """Interpret columns such as ``x1, y1``: two points are a box's ends, and four are corners.

    Points count from 0 or from 1. One or two points are renamed ``xmin`` to ``ymax``; one is the
    start of a box whose size other columns give. Four are taken out, and returned separately.
    """
    numbered = sorted(field for field in columns.numbers if field[1:].isdigit())
    if not numbered:
        return columns, []
    first, count = int(numbered[0][1:]), len(numbered) // 2
    expected = [f"{axis}{first + point}" for point in range(count) for axis in "xy"]
    if first > 1 or count not in (1, 2, 4) or sorted(expected) != numbered:
        raise columns.refusal(
            f"the columns {some(numbered, 10)} are neither the two ends of a box nor its four"
            " corners; keep x1,y1,x2,y2, or x1,y1 to x4,y4"
        )
    numbers = {f: list(found) for f, found in columns.numbers.items() if f not in numbered}
    points = [one for field in expected if (one := columns.number(field))]
    if count == 4:
        return columns._replace(numbers=numbers), points
    for field, column in zip(("xmin", "ymin", "xmax", "ymax"), points, strict=False):
        numbers.setdefault(field, []).append(column)
    return columns._replace(numbers=numbers), []


def _layout(columns: Columns) -> tuple[BoxLayout, tuple[str, ...]]:
    """Find the first layout whose four columns are all there, and give their fields."""
    for layout, fields in LAYOUTS:
        if set(fields) <= set(columns.numbers):
            return layout, fields
    raise columns.refusal(
        f"its columns ({some(columns.sheet.titles, 12)}) do not name a whole box; call four of"
        " them xmin,ymin,xmax,ymax, or left,top,w,h, or cx,cy,w,h"
    )


def _complete_rows(columns: Columns, chosen: list[NumberColumn]) -> Float64s:
    """Put columns side by side, and refuse a row that has some of their values but not all."""
    values = np.column_stack([column.values for column in chosen])
    blank = np.isnan(values)
    refuse_first(
        blank.sum(axis=1) % len(chosen) > 0,  # neither none nor all
        columns.where,
        lambda row: (
            f"the column {chosen[int(blank[row].argmax())].title!r} holds no number, or the row is"
            " cut short; fill it, or remove the row"
        ),
    )
    return values


def _check_the_rest(columns: Columns, used: tuple[str, ...], xyxy: Float64s) -> Float64s | None:
    """Refuse a column that contradicts the boxes, and return the images' sizes if any are stated.

    A spare width and height are those of the box if they agree with it, or else of the image.
    """
    xmin, ymin, xmax, ymax = xyxy.T
    cx, cy, w, h = (xmin + xmax) / 2, (ymin + ymax) / 2, xmax - xmin, ymax - ymin
    meanings = {"xmin": [xmin], "ymin": [ymin], "xmax": [xmax], "ymax": [ymax]}
    meanings |= {"cx": [cx], "cy": [cy], "x": [xmin, cx], "y": [ymin, cy]}
    meanings |= {"w": [w], "h": [h], "width": [w], "height": [h]}
    in_pixels = (np.abs(xyxy) > limits.FRACTION).any()
    tolerance = PIXEL_TOLERANCE if in_pixels else FRACTION_TOLERANCE

    spare = {f: column for f in meanings if f not in used and (column := columns.number(f))}
    wrong: dict[str, Flags] = {
        field: min((np.abs(column.values - one) > tolerance for one in meanings[field]), key=np.sum)
        for field, column in spare.items()
    }
    size = [columns.number("image_width"), columns.number("image_height")]
    for sides in reversed(SIDES):
        if any(size) or not set(sides) <= set(spare):
            continue
        contradicts = wrong[sides[0]] | wrong[sides[1]]
        if 2 * contradicts.sum() > np.isfinite(xmin).sum() or not np.isfinite(xmin).any():
            size = [spare.pop(side) for side in sides]
    for field, column in spare.items():
        refuse_first(
            wrong[field],
            columns.where,
            lambda row, column=column: (  # type: ignore[misc]
                f"the column {column.title!r} holds {column.values[row]:g}, which does not fit the"
                f" box {xyxy[row].tolist()} (xyxy) of the other columns; correct, remove or"
                " rename it"
            ),
        )
    width, height = size
    return np.column_stack([width.values, height.values]) if width and height else None


def _refuse_unclear_size(columns: Columns, used: tuple[str, ...], box: Float64s) -> None:
    """Refuse the headings ``width`` and ``height`` where they could be the image's."""
    start, width = (columns.numbers[field][0] for field in used[::2])
    could_be_image = used[2] == "width" and "image_width" not in columns.numbers
    if could_be_image and width.place < start.place and (box[:, :2] <= box[:, 2:]).all():
        raise columns.refusal(
            "the columns width and height could be the size of the box or of the image; call the"
            " box's own w and h"
        )
