"""CSV files whose columns are found by name, as programs and spreadsheets write them."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from refmap.exceptions import InputError
from refmap.formats.files import File
from refmap.formats.readers.records import BadRecord, number

HEADER_WITHIN = 20  # rows, since a title may come first


class Sheet(NamedTuple):
    """A header, in lower case and with only its letters and digits, and the rows below it."""

    file: File
    headings: list[str]
    rows: Iterator[tuple[int, list[str]]]
    decimal_comma: bool

    def columns(self, patterns: Mapping[str, str]) -> dict[str, int]:
        """The place of each column that is there. Two under one heading are refused."""
        found = columns(self.headings, patterns)
        for place in found.values():
            if self.headings.count(self.headings[place]) > 1:
                raise InputError(
                    f"{self.file.path}: two columns are called {self.headings[place]!r}; remove one"
                )
        return found

    def numbers(self, cells: Iterable[str]) -> list[float]:
        values = []
        for cell in cells:
            if self.decimal_comma and "." in cell:
                raise BadRecord(
                    f"{cell[:40]!r} has a point, and other numbers have a decimal"
                    " comma; write all alike, with no separator of thousands"
                )
            value = number(cell.replace(",", ".") if self.decimal_comma else cell)
            if value is None:
                raise BadRecord(f"{cell[:40]!r} is not a number; write numbers such as 12.5")
            values.append(value)
        return values


def columns(headings: list[str], patterns: Mapping[str, str]) -> dict[str, int]:
    """Each pattern is a list of headings, with spaces between them and the best first."""
    found = {}
    for key, pattern in patterns.items():
        places = (
            i for one in pattern.split() for i, h in enumerate(headings) if re.fullmatch(one, h)
        )
        if (place := next(places, None)) is not None:
            found[key] = place
    return found


def read_sheet(file: File, is_header: Callable[[list[str]], bool]) -> Sheet | None:
    """The rows below the first that is a header, with commas, semicolons or tabs between cells."""
    text = file.text()
    for delimiter in ",;\t":
        rows = _rows(file, text, delimiter)
        for _, row in islice(rows, HEADER_WITHIN):
            headings = [re.sub("[^a-z0-9]", "", cell.lower()) for cell in row]
            if is_header(headings):
                commas = delimiter == ";" and re.search(
                    r'[;\n]"?-?\d*,\d+(E[-+]\d+)?"?(;|\s|$)', text
                )
                return Sheet(file, headings, _as_wide(file, rows, row), bool(commas))
    return None


def _rows(file: File, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            if any(cells := [cell.strip(" \t\r\n\xa0\ufeff") for cell in row]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(
            f"{file.path}:{reader.line_num}: not CSV ({error}); export it again"
        ) from None


def _as_wide(
    file: File, rows: Iterator[tuple[int, list[str]]], header: list[str]
) -> Iterator[tuple[int, list[str]]]:
    """Files that were joined end to end repeat the header."""
    for line, row in rows:
        if any(row[len(header) :]):
            raise InputError(
                f"{file.path}:{line}: the row has more cells than the header; put quotes around"
                " text that holds the separator, and write numbers such as 12.5"
            )
        if row != header:
            yield line, row + [""] * (len(header) - len(row))
