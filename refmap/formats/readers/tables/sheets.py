"""Each way of saving a table, as a header and rows of text."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

from refmap.exceptions import InputError
from refmap.formats.files import File
from refmap.formats.readers.records import BadRecord, json_document, number, placed
from refmap.formats.readers.spreadsheet import Sheet, headless_sheet, read_sheet
from refmap.formats.readers.tables.headings import NUMERIC, field_of, names_a_box
from refmap.formats.readers.tables.packed import with_predictions
from refmap.formats.readers.unjoined import Role, counted
from refmap.spelling import option

RETINANET = ["image", "xmin", "ymin", "xmax", "ymax", "class"]


class ColumnNames(NamedTuple):
    """The names that the user gave to the columns of a table."""

    own: Sequence[str] = ()  # for this source; they replace any header
    shared: Sequence[str] = ()  # for whichever source has no header that names a box


def delimited_sheet(file: File, role: Role, given: ColumnNames) -> Sheet:
    """Read CSV or TSV under the given column names, or its header, or else as RetinaNet's.

    For a Kaggle submission, the given names are those of the values of one prediction.
    """
    sheet = read_sheet(file, names_a_box)
    if sheet and "predictionstring" in sheet.headings and len(given.own) > len(sheet.titles):
        return with_predictions(sheet, list(given.own))
    if given.own:
        return _under_names(file, f"{role}_columns", list(given.own))
    if sheet:
        return sheet
    if role == "truth" and len(given.shared) != len(RETINANET) and is_retinanet(file):
        return _under_names(file, "columns", RETINANET)
    if given.shared:
        return _under_names(file, "columns", list(given.shared))
    names = f"image,class,{'score,' if role == 'detections' else ''}xmin,ymin,xmax,ymax"
    cause = "no header names a box" if file.text().strip() else "it is empty"
    raise InputError(
        f"{file.path}: {cause}; start the file with a line such as `{names}`, or"
        f" name its columns in their order, as in {option(f'{role}_columns', names)}"
    )


def is_retinanet(file: File) -> bool:
    """Tell whether the first row with a box is keras-retinanet's ``path,x1,y1,x2,y2,class_name``.

    A class that is a number does not count, since it could as well be the last of the box.
    """
    sheet = headless_sheet(file, RETINANET)
    first = next((row for _, row in sheet.rows if any(row[1:])), []) if sheet else []
    is_number = [number(cell.replace(",", ".")) is not None for cell in first[1:]]
    return is_number == [True, True, True, True, False] and bool(first[-1])


def _under_names(file: File, option_name: str, names: list[str]) -> Sheet:
    """Read a table under these names. If it has a header, they replace it."""
    sheet = headless_sheet(file, names)
    if sheet is None:
        raise InputError(
            f"{file.path}: its first row does not have {counted(len(names), 'cell')}, as"
            f" {option(option_name)} says; name every column, with _ for one to skip"
        )
    first = next(sheet.rows, None)
    if first is None:
        return sheet
    numeric = [
        cell for name, cell in zip(names, first[1], strict=True) if field_of(name) in NUMERIC
    ]
    if numeric and all(re.match("[A-Za-z]", cell) and number(cell) is None for cell in numeric):
        return sheet
    return sheet._replace(rows=chain([first], sheet.rows))


def json_sheet(file: File, role: Role, given: ColumnNames) -> Sheet:
    """Read a list of records, JSON Lines or an object of columns. ``box.x1`` is a column too."""
    records, separator = _json_records(file)
    flat = [(place, dict(_cells(record))) for place, record in records]
    keys = list(dict.fromkeys(key for _, cells in flat for key in cells))
    columns = given.own or (() if names_a_box(keys) else given.shared)
    if columns and flat and len(columns) != len(keys):
        raise InputError(
            f"{file.path}: it has {counted(len(keys), 'column')}, and {len(columns)} names were"
            f" given; name every column in {option(f'{role}_columns')}, with _ for one to skip"
        )
    rows = ((place, [cells.get(key, "") for key in keys]) for place, cells in flat)
    return Sheet(file, list(columns or keys), rows, separator=separator)


def _json_records(file: File) -> tuple[list[tuple[int, Any]], str]:
    """Decode the records with their places, and give the text that precedes a place."""
    if is_json_lines(text := file.text()):
        lines = enumerate(text.split("\n"), start=1)  # splitlines() would also split inside text
        filled = ((place, line.removeprefix("\ufeff")) for place, line in lines if line.strip())
        return [(place, record) for _, place, record in placed(file.path, filled, _line)], ":"
    document = json_document(file)
    if isinstance(document, dict):
        document = _rows_of_columns(file, document)
    if not isinstance(document, list):
        raise InputError(f"{file.path}: it holds no table; write a list of records, [{{...}}]")
    return list(enumerate(document, start=1)), ": record "


def _line(text: str) -> Any:
    """Decode one line of JSON Lines."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise BadRecord(f"not readable JSON ({error}); write one record a line") from None


def is_json_lines(text: str) -> bool:
    """Tell whether a text starts with a line that is one JSON object, and another follows."""
    return bool(re.match(r"\s*\{.*\}[ \t\r]*\n\s*\{", text))


def _rows_of_columns(file: File, columns: dict[str, Any]) -> list[Any]:
    """Turn an object of columns into records. Any other object is itself one record."""
    values = list(columns.values())
    if values and all(isinstance(column, dict) for column in values):  # pandas' to_json()
        index = dict.fromkeys(chain(*values))
        return [{name: column.get(row) for name, column in columns.items()} for row in index]
    if not all(isinstance(column, list) for column in values):
        return [columns]
    if len(set(map(len, values))) > 1:
        raise InputError(f"{file.path}: its columns differ in length; give each a value a row")
    return [dict(zip(columns, row, strict=True)) for row in zip(*values, strict=True)]


def _cells(record: Any) -> Iterator[tuple[str, str]]:
    """Give each value of a record as text, under its key. A list's values go by position."""
    if not isinstance(record, Mapping):
        record = dict(enumerate(record if isinstance(record, list) else [record]))
    for key, value in record.items():
        if isinstance(value, dict):
            yield from ((f"{key}.{inner}", _text(one)) for inner, one in value.items())
        else:
            yield str(key), _text(value)


def _text(value: object) -> str:
    """Write a JSON value as a cell of a CSV file would hold it. A float keeps every bit."""
    if value is None or value != value:  # NaN is how a DataFrame leaves a cell blank
        return ""
    return str(value).strip()
