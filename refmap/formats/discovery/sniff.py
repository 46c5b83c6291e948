"""Telling formats apart by their content. YOLO and text rows can have equally many columns."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np

from refmap.exceptions import InputError
from refmap.formats import limits
from refmap.formats.files import File, head
from refmap.formats.readers.exports import keras
from refmap.formats.readers.records import class_id, number
from refmap.formats.readers.spreadsheet import Sheet, read_sheet
from refmap.formats.readers.tables.headings import CLASS_FIELDS, field_of, names_a_box
from refmap.formats.readers.tables.packed import WITH_CLASS
from refmap.formats.readers.tables.sheets import is_json_lines, is_retinanet
from refmap.formats.readers.text import as_xyxy
from refmap.formats.readers.unjoined import BoxLayout, Format, Parsing, Role
from refmap.kernel.dataset import Float64s
from refmap.spelling import option

CsvKind: TypeAlias = Literal["boxes", "labels", "predictions", "plain", "via", "label-studio"]

CSV_FORMATS: dict[CsvKind, Format] = {
    "boxes": "open-images",
    "labels": "open-images",
    "predictions": "open-images",
    "plain": "csv",
    "via": "via",
    "label-studio": "label-studio",
}
SAMPLE = 2000  # rows
MARGIN = 0.01  # how far rounding may push a box out of its image
RELATIVE: tuple[BoxLayout, ...] = ("cxcywh-rel", "xyxy-rel", "xywh-rel")


def file_format(start: str) -> Format | None:
    """Tell a file's format from the start of its text. Rows of YOLO, text or DOTA give ``None``.

    >>> file_format("image,class,xmin,ymin,xmax,ymax"), file_format("a.jpg 1,2,3,4,0")
    ('csv', 'keras')
    """
    start = start.lstrip()
    if re.match(r"<[?!]|<annotations?[\s>]", start):
        return "cvat" if re.search(r"<annotations[\s>]", start) else "voc"
    if re.match(r'\[\s*[\[{\]]|\{\s*["}]', start):
        return _json_format(start)
    if any(map(keras.LINE.fullmatch, map(str.strip, start.splitlines()))):
        return "keras"
    kind = _csv_kind(start)
    return CSV_FORMATS[kind] if kind else None


def _json_format(start: str) -> Format:
    """Tell the format of JSON by its first keys. What nothing else fits is taken for COCO."""
    keys = set(re.findall(r'"([^"\\]{1,80})"\s*:', start))
    is_list = start.startswith("[")
    if is_json_lines(start) or re.match(r"\[\s*\[", start):
        return "records"
    if keys & {"images", "categories"} and not is_list:
        return "coco"
    if is_list and "image_id" in keys and keys & {"bbox", "segmentation", "keypoints"}:
        is_class = (field_of(key) in (*CLASS_FIELDS, "name") for key in keys)
        return "records" if "category_id" not in keys and any(is_class) else "coco"
    if keys & {"shapes", "imageData"}:
        return "labelme"
    if {"filename", "objects"} <= keys:
        return "darknet"
    if keys & {"_via_settings", "_via_img_metadata", "regions", "base64_img_data"}:
        return "via"
    answers = keys & {"annotations", "completions", "predictions"}
    if (answers and keys & {"result", "data"}) or {"annotation_id", "annotator"} <= keys:
        return "label-studio"
    if "original_width" in keys and keys & {"rectanglelabels", "polygonlabels", "ellipselabels"}:
        return "label-studio"
    if is_list and keys & {"image", "imagefilename"} and keys & {"annotations", "annotation"}:
        return "createml"
    return "records" if names_a_box(keys) and "annotations" not in keys else "coco"


def csv_kind(path: Path) -> CsvKind | None:
    """Tell a CSV file by its header: one of Open Images' three, a tool's, or ``plain`` boxes."""
    return _csv_kind(head(path))


def _csv_kind(start: str) -> CsvKind | None:
    """Tell what a CSV file holds from the start of its text."""
    file = File(Path(), start.replace("\0", "").encode())
    sheet = read_sheet(file, lambda headings: _kind_of_header(headings) is not None)
    with suppress(InputError):  # the reader says what is wrong with a row
        if sheet is None:
            return "plain" if is_retinanet(file) else None
        if {"imageid", "predictionstring"} <= set(sheet.headings):
            return "predictions" if _packs_fractions(sheet) else "plain"
    return _kind_of_header(sheet.headings) if sheet else None


def _kind_of_header(headings: list[str]) -> CsvKind | None:
    """Tell what a CSV file holds if this row is its header."""
    held = set(headings)
    if {"imageid", "labelname", "xmin"} <= held:
        if "isgroupof" in held or ("source" in held and "score" not in held):
            return "boxes"
        return "predictions" if "score" in held else "plain"
    if names_a_box(headings):
        return "plain"
    if {"imageid", "labelname", "confidence"} <= held:
        return "labels"
    if "regionshapeattributes" in held:
        return "via"
    return "label-studio" if {"annotationid", "annotator"} <= held else None


def _packs_fractions(sheet: Sheet) -> bool:
    """Tell whether a Kaggle submission is that of Open Images, whose boxes are fractions."""
    place = sheet.headings.index("predictionstring")
    for _, row in sheet.rows:
        words = row[place].split()
        if len(words) % len(WITH_CLASS) or any(map(_is_pixels, words[2:6])):
            return False
        if _holds_fractions(words[2:6]):
            return True
    return False


def _is_pixels(word: str) -> bool:
    """Tell whether a word is a number too large to be a fraction of an image.

    One such coordinate shows that a table's boxes are in pixels.
    """
    return abs(number(word) or 0) > limits.FRACTION


def line_parsings(
    files: Sequence[File], path: Path, role: Role, layout: BoxLayout | None
) -> list[Parsing]:
    """List the ways to parse rows of YOLO or text that fit them, the most usual first.

    They are YOLO if most are an id and fractions, and its layout keeps their boxes in their images.
    """
    text, yolo = Parsing("text", layout), Parsing("yolo")
    if layout == "xyxy":  # it is stated, and YOLO has another
        return [text]
    rows = [line.split() for _, line in islice((r for f in files for r in f.lines()), SAMPLE)]
    fractions = [row for row in rows if _holds_fractions(row[1:5])]
    if 2 * len(fractions) <= len(rows):
        return [text]
    if 2 * sum(class_id(row[0]) is not None for row in fractions) <= len(fractions):
        if layout is None:
            raise InputError(
                f"{path}: its boxes look normalised, and text files are read as pixel corners;"
                f" give {option(f'{role}_boxes', RELATIVE[0])}, or {' or '.join(RELATIVE[1:])}"
                f" in its place, or {option(f'{role}_format', 'yolo')}"
            )
        return [text]
    width = 4 if role == "truth" else 5
    boxes = [[number(value) for value in row[1:]] for row in fractions if len(row) == width + 1]
    values = np.array(boxes, dtype=np.float64).reshape(-1, width)
    as_yolo = _inside(values[:, :4], "cxcywh")
    # Without a score, the first of the text layouts is YOLO's own.
    rivals = RELATIVE[1:] if role == "truth" else RELATIVE
    as_text = {name: _inside(values[:, -4:], name) for name in rivals}
    if layout is not None:
        if role == "truth" or as_yolo <= as_text.get(layout, as_yolo):
            return [text]
        # YOLO has the first of these layouts too, and then only the score's place is open.
        return [yolo, text] if layout == RELATIVE[0] else [text, yolo]
    rival = max(as_text, key=as_text.__getitem__)
    if as_text[rival] > as_yolo:
        raise InputError(_two_ways(path, role, rival, as_text[rival], as_yolo))
    if len(boxes) < len(rows):  # only YOLO has polygons
        return [yolo]
    return [yolo, *(Parsing("text", name) for name in rivals if as_text[name] == as_yolo)]


def _holds_fractions(words: Sequence[str]) -> bool:
    """Tell whether four words are a normalised box: all small, and not all whole numbers."""
    values = [value for value in map(number, words) if value is not None]
    small = len(values) == 4 and all(abs(value) <= limits.FRACTION for value in values)
    return small and not all(value.is_integer() for value in values)


def _inside(box: Float64s, layout: str) -> int:
    """Count the normalised boxes that would lie within their image if read in this layout.

    The layout that keeps most boxes inside is taken for the one that the file is written in.
    """
    xyxy = as_xyxy(box[(np.abs(box) <= limits.FRACTION).all(axis=1)], layout)
    low, high = xyxy[:, :2], xyxy[:, 2:]
    return int(((low >= -MARGIN) & (low <= high) & (high <= 1 + MARGIN)).all(axis=1).sum())


def _two_ways(path: Path, role: Role, layout: str, as_text: int, as_yolo: int) -> str:
    """Describe the two formats that the rows fit, and the options that choose between them."""
    score = "" if role == "truth" else " score"
    return (
        f"{path}: the rows can be read two ways. As YOLO, `class cx cy w h{score}`, {as_yolo} of"
        f" the first boxes lie within their images; as text, `class{score}` and a box in {layout},"
        f" {as_text} do. Give {option(f'{role}_format', 'yolo')}, or"
        f" {option(f'{role}_format', 'text')} {option(f'{role}_boxes', layout)}"
    )
