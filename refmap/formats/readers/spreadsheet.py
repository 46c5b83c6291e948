"""CSV files whose columns are found by name, as programs and spreadsheets write them."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import NamedTuple

from refmap.exceptions import InputError
from refmap.formats.files import File, image_stem
from refmap.formats.readers.records import BadRecord

HEADER_WITHIN = 20  # rows, since a title may come first
DELIMITERS = ",;\t"
END = "\0end"  # put on a line after the text, where only an unclosed quote takes it into a cell


def heading(title: str) -> str:
    """Reduce a column's title to its letters and digits, in lower case.

    >>> heading("Center X")
    'centerx'
    """
    return re.sub("[^a-z0-9]", "", title.lower())


class Sheet(NamedTuple):
    """The titles of a table's columns, and the rows below them, each with its line or place."""

    file: File
    titles: list[str]
    rows: Iterator[tuple[int, list[str]]]
    decimal_comma: bool = False
    separator: str = ":"  # between the file and the place of a row, in a message

    @property
    def headings(self) -> list[str]:
        """The titles, each reduced by `heading`."""
        return list(map(heading, self.titles))

    def place(self, line: int) -> str:
        """Name the place of a row, for a message."""
        return f"{self.file.path}{self.separator}{line}"

    def columns(self, patterns: Mapping[str, str]) -> dict[str, int]:
        """Find the place of each column that is there, and refuse two under one heading."""
        headings = self.headings
        found = columns(headings, patterns)
        for place in found.values():
            if headings.count(headings[place]) > 1:
                raise InputError(
                    f"{self.file.path}: two columns are called {headings[place]!r}; remove one"
                )
        return found

    def number(self, cell: str) -> float:
        """Parse a cell as a number, with a decimal comma if the file has those."""
        if self.decimal_comma and "." in cell:
            raise BadRecord(
                f"{cell[:40]!r} has a point, and other numbers have a decimal"
                " comma; write all alike, with no separator of thousands"
            )
        try:
            return float(cell.replace(",", ".") if self.decimal_comma else cell)
        except ValueError:
            raise BadRecord(f"{cell[:40]!r} is not a number; write numbers such as 12.5") from None

    def numbers(self, cells: Iterable[str]) -> list[float]:
        """Parse cells that must all be numbers."""
        return list(map(self.number, cells))


def columns(headings: list[str], patterns: Mapping[str, str]) -> dict[str, int]:
    """Find each key's column among the headings, leaving out the keys that have none.

    ``patterns`` gives each key some regular expressions, separated by spaces, the best first.
    """
    found = {}
    for key, pattern in patterns.items():
        places = (
            i for one in pattern.split() for i, h in enumerate(headings) if re.fullmatch(one, h)
        )
        if (place := next(places, None)) is not None:
            found[key] = place
    return found


def read_sheet(file: File, is_header: Callable[[list[str]], bool]) -> Sheet | None:
    """Read the rows below the first whose headings pass a test, or give ``None`` if none does."""
    text = file.text()
    for delimiter in DELIMITERS:
        rows = _rows(file, text, delimiter)
        for _, row in islice(rows, HEADER_WITHIN):
            if is_header(list(map(heading, row))):
                commas = _has_decimal_commas(text, delimiter)
                return Sheet(file, row, _as_wide(file, rows, row), commas)
    return None


def headless_sheet(file: File, titles: Sequence[str]) -> Sheet | None:
    """Read a table that has no header, under the column titles that the user gave.

    It returns ``None`` if no delimiter splits the first row into that many cells. Empty cells at
    the end of a row are allowed.
    """
    text = file.text()
    for delimiter in f"{DELIMITERS} ":
        rows = _rows(file, text, delimiter)
        first = next(rows, None)
        if first is None:
            return Sheet(file, list(titles), iter(()))
        if len(first[1]) >= len(titles) and not any(first[1][len(titles) :]):
            rows = _as_wide(file, chain([first], rows), list(titles))
            return Sheet(file, list(titles), rows, _has_decimal_commas(text, delimiter))
    return None


def _has_decimal_commas(text: str, delimiter: str) -> bool:
    """Tell whether a cell holds a number with a decimal comma, such as ``10,5``.

    ``1,200`` may be 1200, so it counts only where semicolons separate the cells.
    """
    number = r"-?\d*,\d+(E[-+]\d+)?"
    if delimiter != ";":
        number = r"(?!-?[1-9]\d{0,2},\d{3}\b)" + number
    cell = f'"{number}"' if delimiter == "," else f'"?{number}"?'
    return bool(re.search(rf"[{delimiter}\n]{cell}({delimiter}|\s|$)", text))


def _rows(file: File, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Split text into the rows that are not blank, each with its line and with stripped cells."""
    # One cell may hold all the predictions for an image, or a long outline.
    csv.field_size_limit(max(csv.field_size_limit(), min(len(text) + 1, 2**31 - 1)))
    lines = chain(io.StringIO(text, newline=""), [END])
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            if row != [END] and any(cells := [cell.strip(" \t\r\n\xa0\ufeff") for cell in row]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(
            f"{file.path}:{reader.line_num}: not CSV ({error}); export it again"
        ) from None


def _as_wide(
    file: File, rows: Iterator[tuple[int, list[str]]], header: list[str]
) -> Iterator[tuple[int, list[str]]]:
    """Make each row as long as the header, and skip the header where joined files repeat it.

    A line of one cell is a row only if it is a picture's name, which stands for an empty image.
    """
    for line, row in rows:
        if row[-1].endswith(END):
            raise InputError(
                f"{file.path}: a quote is never closed, so the file may be truncated; export it"
                " again"
            )
        if len(row) > len(header) and any(row[len(header) :]):
            raise InputError(
                f"{file.path}:{line}: the row has more cells than the header; put quotes around"
                " text that holds the separator, and write numbers such as 12.5"
            )
        if len(row) == 1 < len(header) and image_stem(row[0]) == row[0]:
            raise InputError(
                f"{file.path}:{line}: {row[0][:60]!r} is no row of the table, or the file is"
                " truncated; remove the line, or give it a cell for each column"
            )
        if len(row) != len(header):
            row[len(header) :] = [""] * (len(header) - len(row))
        if row != header:
            yield line, row
