"""Cells that hold several numbers: a whole box, or all the predictions for an image."""

import re
from collections.abc import Iterator, Sequence

from refmap.exceptions import InputError
from refmap.formats.readers.records import number
from refmap.formats.readers.spreadsheet import Sheet
from refmap.formats.readers.tables.headings import field_of
from refmap.formats.readers.unjoined import BoxLayout, Role
from refmap.spelling import option

BOX_COLUMNS = {
    "xyxy": ["xmin", "ymin", "xmax", "ymax"],
    "xywh": ["xmin", "ymin", "w", "h"],
    "cxcywh": ["cx", "cy", "w", "h"],
}
# Kaggle's two forms: that of VinBigData and Open Images, and that of Global Wheat and RSNA.
WITH_CLASS = ["class", "score", *BOX_COLUMNS["xyxy"]]
WITHOUT_CLASS = ["score", *BOX_COLUMNS["xywh"]]


def unpacked(sheet: Sheet, role: Role, layout: BoxLayout | None) -> Sheet:
    """Give each number of a packed cell its own column, and each prediction its own row."""
    fields = [field_of(title) for title in sheet.titles]
    if "packed_predictions" in fields:
        return with_predictions(sheet)
    if "packed_box" in fields:
        place = fields.index("packed_box")
        titles = _spliced(sheet.titles, place, _box_titles(sheet, place, role, layout))
        return sheet._replace(titles=titles, rows=_with_boxes(sheet, place))
    return sheet


def _spliced(cells: Sequence[str], place: int, values: Sequence[str]) -> list[str]:
    """Put several values in the place of one cell."""
    return [*cells[:place], *values, *cells[place + 1 :]]


def _box_titles(sheet: Sheet, place: int, role: Role, layout: BoxLayout | None) -> list[str]:
    """Name the four numbers of a packed box, by the option, by its heading, or as COCO does."""
    name = sheet.headings[place]
    if layout:
        return BOX_COLUMNS[layout.removesuffix("-rel")]
    if name.endswith("cxcywh"):
        return BOX_COLUMNS["cxcywh"]
    if name.endswith("xyxy"):
        return BOX_COLUMNS["xyxy"]
    if name.endswith("xywh"):
        return ["x", "y", "w", "h"]  # Ultralytics means a centre by it, and COCO a corner
    if name == "bbox" and {"imageid", "categoryid"} <= set(sheet.headings):
        return BOX_COLUMNS["xywh"]
    raise InputError(
        f"{sheet.file.path}: the column {sheet.titles[place]!r} does not say whether its boxes are"
        f" xyxy, xywh or cxcywh; say which, as in {option(f'{role}_boxes', 'xywh')}"
    )


def _with_boxes(sheet: Sheet, place: int) -> Iterator[tuple[int, list[str]]]:
    """Split a cell such as ``[1, 2, 3, 4]`` in each row."""
    for line, row in sheet.rows:
        values = re.findall(r"[^\s,\[\]()]+", row[place]) or [""] * 4
        if len(values) != 4:
            raise InputError(
                f"{sheet.place(line)}: the column {sheet.titles[place]!r} holds"
                f" {row[place][:60]!r}; write one box a row, as four numbers"
            )
        yield line, _spliced(row, place, values)


def with_predictions(sheet: Sheet, form: list[str] | None = None) -> Sheet:
    """Give each prediction of a Kaggle submission a row. An empty string keeps one blank row.

    ``form`` names the values of one prediction. By default it is one of Kaggle's two usual forms.
    """
    place = list(map(field_of, sheet.titles)).index("packed_predictions")
    listed = list(sheet.rows)
    strings = [(line, row[place]) for line, row in listed]
    form = _fitting_form(sheet, strings, [form] if form else [WITH_CLASS, WITHOUT_CLASS])

    def rows() -> Iterator[tuple[int, list[str]]]:
        for line, row in listed:
            words = row[place].split() or [""] * len(form)
            for start in range(0, len(words), len(form)):
                yield line, _spliced(row, place, words[start : start + len(form)])

    titles = list(sheet.titles)
    if len(titles) == 2 and field_of(titles[1 - place]) != "image":
        titles[1 - place] = "image_id"  # each competition has its own word, such as patientId
    return sheet._replace(titles=_spliced(titles, place, form), rows=rows())


def _fitting_form(
    sheet: Sheet, strings: list[tuple[int, str]], forms: list[list[str]]
) -> list[str]:
    """Choose the one form of a prediction that all the numbered strings fit."""
    example = option("detections_columns", "score,left,top,w,h,class")
    remedy = f"name the values of one prediction in their order, as in {example}"
    for line, text in strings:
        if not (fitting := [form for form in forms if _fits(text.split(), form)]):
            wanted = " or of ".join(f"`{' '.join(form)}`" for form in forms)
            raise InputError(
                f"{sheet.place(line)}: {text[:60]!r} is no list of {wanted}, with scores from 0"
                f" to 1; correct it, or {remedy}"
            )
        forms = fitting
    if len(forms) > 1 and any(text for _, text in strings):
        raise InputError(f"{sheet.file.path}: a prediction could have six values or five; {remedy}")
    return forms[0]


def _fits(words: Sequence[str], form: Sequence[str]) -> bool:
    """Tell whether words are whole predictions, with scores from 0 to 1 and no fractional class.

    ``form`` names the values of one prediction. This tells apart the forms of a Kaggle submission's
    ``PredictionString``.
    """
    values = {field_of(name): map(number, words[i :: len(form)]) for i, name in enumerate(form)}
    return (
        len(words) % len(form) == 0
        and all(score is not None and 0 <= score <= 1 for score in values.get("score", ()))
        and all(label is None or label.is_integer() for label in values.get("class", ()))
    )
