"""Telling YOLO rows from text rows, which can have the same number of columns."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from refmap.formats import limits
from refmap.formats.files import File
from refmap.formats.side import Format, Layout, Role
from refmap.formats.table import class_id, number
from refmap.formats.text import as_corners
from refmap.kernel.dataset import Doubles, InputError

SAMPLE = 2000  # rows
MARGIN = 0.01  # how far rounding may push a box out of its image
RELATIVE = ("cxcywh-rel", "xyxy-rel", "xywh-rel")


def line_format(files: Sequence[File], path: Path, role: Role, layout: Layout) -> Format:
    """YOLO if most rows are an id and fractions; a refusal if another reading is likelier."""
    rows = [line.split() for _, line in islice((r for f in files for r in f.lines()), SAMPLE)]
    fractions = [row for row in rows if _holds_fractions(row[1:5])]
    if 2 * len(fractions) <= len(rows):
        return "text"
    if 2 * sum(class_id(row[0]) is not None for row in fractions) <= len(fractions):
        if layout == "xyxy":
            raise InputError(
                f"{path}: its boxes look normalised, and text files are read as pixel corners;"
                f" give --{role}-boxes {', '.join(RELATIVE)}, or --{role}-format yolo"
            )
        return "text"
    width = 4 if role == "truth" else 5
    boxes = [[number(value) for value in row[1:]] for row in fractions if len(row) == width + 1]
    values = np.array(boxes, dtype=np.float64).reshape(-1, width)
    as_yolo = _inside(values[:, :4], "cxcywh")
    as_text = {name: _inside(values[:, -4:], name) for name in RELATIVE}
    if layout == "xyxy":
        rival = max(as_text, key=as_text.__getitem__)
        if as_text[rival] > as_yolo:
            raise _ambiguous(path, role, rival, as_text[rival], as_yolo)
        return "yolo"
    if role == "detections" and as_yolo > as_text.get(layout, as_yolo):
        raise _ambiguous(path, role, layout, as_text[layout], as_yolo)
    return "text"


def _holds_fractions(words: Sequence[str]) -> bool:
    values = [value for value in map(number, words) if value is not None]
    small = len(values) == 4 and all(abs(value) <= limits.FRACTION for value in values)
    return small and not all(value.is_integer() for value in values)


def _inside(box: Doubles, layout: str) -> int:
    """How many boxes would be proper, and within their image, in this layout."""
    corners = as_corners(box[(np.abs(box) <= limits.FRACTION).all(axis=1)], layout)
    low, high = corners[:, :2], corners[:, 2:]
    return int(((low >= -MARGIN) & (low <= high) & (high <= 1 + MARGIN)).all(axis=1).sum())


def _ambiguous(path: Path, role: Role, layout: str, as_text: int, as_yolo: int) -> InputError:
    score = "" if role == "truth" else " score"
    return InputError(
        f"{path}: the rows can be read two ways. As YOLO, `class cx cy w h{score}`, {as_yolo} of"
        f" the first boxes lie within their images; as text, `class{score}` and a box in {layout},"
        f" {as_text} do. Give --{role}-format yolo, or --{role}-format text --{role}-boxes {layout}"
    )
