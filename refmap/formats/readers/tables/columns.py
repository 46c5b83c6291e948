"""A table's columns, found by the field that each holds."""

import sys
from array import array
from collections import defaultdict
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import numpy as np

from refmap.exceptions import InputError
from refmap.formats.readers.records import BadRecord
from refmap.formats.readers.spreadsheet import Sheet
from refmap.formats.readers.tables.headings import NUMERIC, field_of
from refmap.kernel.dataset import Float64s

BATCH = 500  # rows that are held as text at one time
SKIP = "_"  # the name for a column that is not to be read
BLANK = frozenset({"", "[]", "[[]]", "{}", "nan", "NaN", "None", "null"})


class NumberColumn(NamedTuple):
    """A column of numbers, with NaN for a blank cell."""

    title: str
    place: int
    values: Float64s


class TextColumn(NamedTuple):
    """A column of text."""

    title: str
    values: list[str]


class Columns(NamedTuple):
    """The columns that hold each field, from left to right, and the line of each row."""

    sheet: Sheet
    lines: "array[int]"
    numbers: dict[str, list[NumberColumn]]
    texts: dict[str, list[TextColumn]]

    def where(self, row: int) -> str:
        """Name the place of a row, for a message."""
        return self.sheet.place(self.lines[row])

    def refusal(self, cause_and_remedy: str) -> InputError:
        """Make the error for a fault of the whole table."""
        return InputError(f"{self.sheet.file.path}: {cause_and_remedy}")

    def number(self, field: str) -> NumberColumn | None:
        """Find the column of numbers that holds a field. Several must be equal."""
        if not self.numbers.get(field):
            return None
        first, *others = self.numbers[field]
        for other in others:
            if not np.array_equal(first.values, other.values, equal_nan=True):
                raise self.rivals(first.title, other.title)
        return first

    def text(self, field: str) -> TextColumn | None:
        """Find the column of text that holds a field. Several must be equal."""
        if not self.texts.get(field):
            return None
        first, *others = self.texts[field]
        for other in others:
            if first.values != other.values:
                raise self.rivals(first.title, other.title)
        return first

    def rivals(self, one: str, other: str) -> InputError:
        """Make the error for two columns that claim one meaning."""
        return self.refusal(
            f"two columns, {one!r} and {other!r}, mean the same and differ; remove or rename one"
        )


def read_columns(sheet: Sheet) -> Columns:
    """Parse a table into columns. A column of text that is blank throughout is left out."""
    fields = [field_of(title) for title in sheet.titles]
    lines = array("q")
    numbers = {place: array("d") for place, field in enumerate(fields) if field in NUMERIC}
    texts: dict[int, list[str]] = {p: [] for p in range(len(fields)) if p not in numbers}
    while batch := list(islice(sheet.rows, BATCH)):
        lines.extend(line for line, _ in batch)
        for place, values in numbers.items():
            values.extend(_numbers(sheet, batch, place))
        for place, cells in texts.items():
            cells += [sys.intern(row[place]) for _, row in batch]  # names repeat in many rows
    found = Columns(sheet, lines, defaultdict(list), defaultdict(list))
    for place, values in numbers.items():
        found.numbers[fields[place]].append(
            NumberColumn(sheet.titles[place], place, np.array(values))
        )
    for place, cells in texts.items():
        if any(cells) and sheet.titles[place] != SKIP:
            found.texts[fields[place]].append(TextColumn(sheet.titles[place], cells))
    return found._replace(numbers=dict(found.numbers), texts=dict(found.texts))


def _numbers(sheet: Sheet, rows: list[tuple[int, list[str]]], place: int) -> list[float]:
    """Parse one cell of each row as a number, or as NaN if it is blank."""
    with suppress(ValueError):  # most columns hold only plain numbers
        if not sheet.decimal_comma:
            return [float(row[place]) for _, row in rows]
    values = []
    for line, row in rows:
        try:
            values.append(np.nan if row[place] in BLANK else sheet.number(row[place]))
        except BadRecord as error:
            raise InputError(
                f"{sheet.place(line)}: in the column {sheet.titles[place]!r}, {error}"
            ) from None
    return values
