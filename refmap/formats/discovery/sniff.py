"""Telling formats apart by their content. YOLO and text rows can have equally many columns."""

import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from refmap.exceptions import InputError
from refmap.formats import limits
from refmap.formats.files import File, head
from refmap.formats.readers.exports.plain_csv import box_columns
from refmap.formats.readers.records import class_id, number
from refmap.formats.readers.spreadsheet import read_sheet
from refmap.formats.readers.text import as_corners
from refmap.formats.readers.unjoined import BoxLayout, Format, Role
from refmap.kernel.dataset import Doubles, Notice

SAMPLE = 2000  # rows
MARGIN = 0.01  # how far rounding may push a box out of its image
RELATIVE = ("cxcywh-rel", "xyxy-rel", "xywh-rel")


def is_cvat(path: Path) -> bool:
    return bool(re.search(r"<annotations[\s>]", head(path)[:2000]))


def json_format(path: Path) -> Format:
    """COCO, unless the file starts with the keys of Darknet or of LabelMe."""
    keys = set(re.findall(r'"(objects|shapes|imageData|image_id|images)"\s*:', head(path)))
    if keys == {"objects"}:
        return "darknet"
    return "labelme" if keys and keys <= {"shapes", "imageData"} else "coco"


def csv_kind(path: Path) -> str | None:
    """By its header: Open Images' ``boxes``, ``labels`` or ``predictions``, or ``plain`` boxes."""

    def kind(headings: list[str]) -> str | None:
        held = set(headings)
        if {"imageid", "predictionstring"} <= held:
            return "predictions"
        if {"imageid", "labelname", "xmin"} <= held:
            if "isgroupof" in held or ("source" in held and "score" not in held):
                return "boxes"
            return "predictions" if "score" in held else "plain"
        if {"imageid", "labelname", "confidence"} <= held:
            return "labels"
        return "plain" if box_columns(headings) else None

    sheet = read_sheet(File(path, head(path).encode()), lambda headings: bool(kind(headings)))
    return kind(sheet.headings) if sheet else None


def line_format(
    files: Sequence[File], path: Path, role: Role, layout: BoxLayout | None
) -> tuple[Format, Notice | None]:
    """YOLO if most rows are an id and fractions, with a notice if text fits them as well."""
    if layout == "xyxy":  # it is stated, and YOLO has another
        return "text", None
    rows = [line.split() for _, line in islice((r for f in files for r in f.lines()), SAMPLE)]
    fractions = [row for row in rows if _holds_fractions(row[1:5])]
    if 2 * len(fractions) <= len(rows):
        return "text", None
    if 2 * sum(class_id(row[0]) is not None for row in fractions) <= len(fractions):
        if layout is None:
            raise InputError(
                f"{path}: its boxes look normalised, and text files are read as pixel corners;"
                f" give --{role}-boxes {' or '.join(RELATIVE)}, or --{role}-format yolo"
            )
        return "text", None
    width = 4 if role == "truth" else 5
    boxes = [[number(value) for value in row[1:]] for row in fractions if len(row) == width + 1]
    values = np.array(boxes, dtype=np.float64).reshape(-1, width)
    as_yolo = _inside(values[:, :4], "cxcywh")
    # Without a score, the first of the text layouts is YOLO's own.
    rivals = RELATIVE[1:] if role == "truth" else RELATIVE
    as_text = {name: _inside(values[:, -4:], name) for name in rivals}
    if layout is not None:
        if role == "truth" or as_yolo <= as_text.get(layout, as_yolo):
            return "text", None
        doubt = _two_ways(path, role, layout, as_text[layout], as_yolo)
        if layout == RELATIVE[0]:  # both have this layout, and only the score's place is open
            return "yolo", Notice("yolo-assumed", f"{doubt}. They were read as YOLO.")
        return "text", Notice("text-assumed", f"{doubt}. They were read as text.")
    rival = max(as_text, key=as_text.__getitem__)
    doubt = _two_ways(path, role, rival, as_text[rival], as_yolo)
    if as_text[rival] > as_yolo:
        raise InputError(doubt)
    if as_text[rival] == as_yolo and len(boxes) == len(rows):  # only YOLO has polygons
        return "yolo", Notice("yolo-assumed", f"{doubt}. They were read as YOLO.")
    return "yolo", None


def _holds_fractions(words: Sequence[str]) -> bool:
    values = [value for value in map(number, words) if value is not None]
    small = len(values) == 4 and all(abs(value) <= limits.FRACTION for value in values)
    return small and not all(value.is_integer() for value in values)


def _inside(box: Doubles, layout: str) -> int:
    """How many boxes would be proper, and within their image, in this layout."""
    corners = as_corners(box[(np.abs(box) <= limits.FRACTION).all(axis=1)], layout)
    low, high = corners[:, :2], corners[:, 2:]
    return int(((low >= -MARGIN) & (low <= high) & (high <= 1 + MARGIN)).all(axis=1).sum())


def _two_ways(path: Path, role: Role, layout: str, as_text: int, as_yolo: int) -> str:
    score = "" if role == "truth" else " score"
    return (
        f"{path}: the rows can be read two ways. As YOLO, `class cx cy w h{score}`, {as_yolo} of"
        f" the first boxes lie within their images; as text, `class{score}` and a box in {layout},"
        f" {as_text} do. Give --{role}-format yolo, or --{role}-format text --{role}-boxes {layout}"
    )
