"""One image's ground truth or detections, checked and copied into a dict of plain arrays."""

from collections.abc import Collection, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from refmap.conventions import BoxForm
from refmap.exceptions import InputError
from refmap.formats.arrays.classes import Columns, label_columns
from refmap.formats.arrays.frameworks import BoxFormat, Objects
from refmap.formats.readers.unjoined import some
from refmap.formats.shapes.arrays import ARRAY_KEYS, boxes_round, refused, shape_columns
from refmap.formats.shapes.lazy import Places, place_in
from refmap.formats.tensors import PADDING_LABEL, as_array, as_python
from refmap.formats.validate import Where, check_areas, check_boxes, check_scores, refuse_first
from refmap.kernel.dataset import Float64s, Indices

# Keys that mark an image by being present.
NO_BOXES = "no boxes"  # its boxes are only the bounds of its shapes
MAY_BE_PADDED = "may be padded"


class Layout(NamedTuple):
    """What the numbers in the arrays mean."""

    box_format: BoxFormat
    names: dict[int, str] | None  # in order of label


class Rows(NamedTuple):
    """One image's input, and which of its rows are objects and not padding."""

    values: Mapping[str, Any]
    place: str
    given: int  # the number of rows
    kept: Indices

    def numbers(self, key: str) -> Float64s:
        """Copy a value that has one number for each row, without the padding."""
        return _numbers(self.values, key, self.place, self.given)[self.kept]

    def where(self, key: str) -> Where:
        """Make the function that names an object in a message, by its row under ``key``."""
        return partial(place_in, Places(f"{self.place}[{key!r}]"), self.kept)


def form_of(box_format: BoxFormat) -> BoxForm:
    """Give the form in which boxes of a format are kept: ``cxcywh`` is kept as ``xywh``."""
    return "corners" if box_format == "xyxy" else "sizes"


def truth_columns(
    objects: Objects, place: str, layout: Layout, shapes: Collection[str] | None
) -> Columns:
    """Check and copy one image's ground truth.

    ``shapes`` lists the kinds of shape that it must have. ``None`` keeps whichever it has.
    """
    columns, rows = _common_columns(objects, place, layout, shapes, is_truth=True)
    for key in "iscrowd", "difficult":
        flag = np.zeros(len(rows.kept)) if objects.values.get(key) is None else rows.numbers(key)
        refuse_first((flag != 0) & (flag != 1), rows.where(key), lambda _: "a flag must be 0 or 1")
        columns[key] = flag == 1
    columns["area"] = np.full(len(rows.kept), np.nan)
    if objects.values.get("area") is not None:
        columns["area"] = rows.numbers("area")
        check_areas(columns["area"], rows.where("area"))
    if objects.may_be_padded:
        columns[MAY_BE_PADDED] = np.array(True)
    return columns


def detection_columns(
    objects: Objects, place: str, layout: Layout, shapes: Collection[str] | None
) -> Columns:
    """Check and copy one image's detections.

    ``shapes`` lists the kinds of shape that they must have. ``None`` keeps whichever they have.
    """
    columns, rows = _common_columns(objects, place, layout, shapes, is_truth=False)
    columns["scores"] = rows.numbers("scores")
    check_scores(columns["scores"], rows.where("scores"))
    return columns


def _common_columns(
    objects: Objects, place: str, layout: Layout, shapes: Collection[str] | None, is_truth: bool
) -> tuple[dict[str, NDArray[Any]], Rows]:
    """Read one image's boxes, labels and shapes. Shapes without boxes get their bounding boxes."""
    values, box_format = objects.values, objects.box_format or layout.box_format
    present = [kind for kind, key in ARRAY_KEYS.items() if values.get(key) is not None]
    labels = as_python(values.get("labels"))
    boxless = values.get("boxes") is None and (bool(present) or labels == [])
    if boxless:
        box = np.zeros((len(labels) if isinstance(labels, list) else 0, 4))
    else:
        box = _numbers(values, "boxes", place, None)
    if isinstance(labels, str):
        raise InputError(f"{place}['labels'] is {labels!r}; give a list with a label for each box")
    by_name = isinstance(labels, list) and any(isinstance(label, str) for label in labels)
    names = _names(labels if by_name else objects.names, place, len(box))
    numbers = None if by_name else _numbers(values, "labels", place, len(box))

    is_object = np.ones(len(box), dtype=bool)
    if numbers is not None and not boxless:
        sides = box[:, 2:] - box[:, :2] if box_format == "xyxy" else box[:, 2:]
        is_object = (numbers != PADDING_LABEL) | (sides > 0).all(axis=1)
    rows = Rows(values, place, len(box), np.flatnonzero(is_object))
    box = box[is_object]
    remedy = f"correct it, or give the right box_format in place of {box_format!r}"
    check_boxes(box, form_of(box_format), rows.where("boxes"), remedy=remedy)
    columns = {"boxes": _converted(box, box_format, layout.box_format)} | label_columns(
        None if numbers is None else numbers[is_object],
        None if names is None else names[is_object],
        layout.names,
        rows.where("labels"),
    )
    if len(box) == 0:
        return columns, rows

    if boxless:
        kind = next((kind for kind in present if kind in (shapes or ())), present[0])
        columns |= shape_columns(values, kind, place, rows.given, rows.kept)
        bounds = boxes_round(columns, kind, is_truth)
        columns["boxes"] = _converted(bounds, "xywh", layout.box_format)
    if boxless or not objects.box_stated:
        columns[NO_BOXES] = np.array(True)
    return _with_shapes(columns, rows, shapes), rows


def _with_shapes(
    columns: dict[str, NDArray[Any]], rows: Rows, shapes: Collection[str] | None
) -> dict[str, NDArray[Any]]:
    """Add one image's shapes of the kinds in ``shapes``, refusing any that are absent or faulty.

    With ``None``, it adds every kind that the image has. A fault is then only recorded, to be
    raised if that kind is scored, since it is no reason not to score boxes.
    """
    for kind, key in ARRAY_KEYS.items():
        wanted = rows.values.get(key) is not None if shapes is None else kind in shapes
        if wanted and key not in columns:
            try:
                columns |= shape_columns(rows.values, kind, rows.place, rows.given, rows.kept)
            except InputError as error:
                if shapes is not None:
                    raise
                columns |= refused(kind, error)
    return columns


def _converted(box: Float64s, given: BoxFormat, wanted: BoxFormat) -> Float64s:
    """Convert boxes, in place, from the format ``given`` to the stored form of ``wanted``."""
    if given == "cxcywh":
        box[:, :2] -= box[:, 2:] / 2
    if form_of(given) != form_of(wanted):
        box[:, 2:] += box[:, :2] if wanted == "xyxy" else -box[:, :2]
    return box


def _names(given: Any, place: str, count: int) -> NDArray[np.str_] | None:
    """Check that there is one class name for each of ``count`` rows, if there are any names."""
    if given is None:
        return None
    names = as_python(given)
    if len(names) != count or not all(isinstance(name, str) for name in names):
        raise InputError(
            f"{place}['labels'] has {some(names)}; give one label for each of its {count} boxes,"
            " either all names or all numbers"
        )
    return np.array(names, dtype=str)


def _numbers(values: Mapping[str, Any], key: str, place: str, count: int | None) -> Float64s:
    """Copy a value as float64, of shape ``(count,)``, or ``(n, 4)`` if ``count`` is None."""
    if values.get(key) is None:
        raise InputError(
            f"{place} has no {key!r} (its keys: {some(values, 8) or 'none'}); add it, as an empty"
            " list if the image has no boxes"
        )
    array = as_array(values[key], f"{place}[{key!r}]")
    if array.size == 0:  # such as `[]`, or `torch.Tensor([[]])`
        array = array.reshape((0, 4) if count is None else (0,))
    if not (array.shape[1:] == (4,) if count is None else array.shape == (count,)):
        wanted = "(n, 4), a row for each box" if count is None else f"({count},), one for each box"
        raise InputError(f"{place}[{key!r}] has shape {array.shape}; give it the shape {wanted}")
    return array.astype(np.float64)
