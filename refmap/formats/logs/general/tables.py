"""Tables in Markdown, HTML, LaTeX, CSV, and columns that are aligned with spaces."""

import csv
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from refmap.formats.logs.general.records import (
    Field,
    Record,
    class_key,
    is_ap_or_ar,
    named_metric,
    number_in,
    parts_of,
)

RULE = re.compile(r"[\W_]*|\s*\\(?:hline|[a-z]{3,6}rule)\s*")  # a line between rows
HTML_ROW = re.compile(r"<tr\b[^<>]{0,200}>(?:(?!<tr\b).){0,20000}?</tr>", re.DOTALL)
CLASS_COLUMNS = {"class", "classes", "category", "class name", "category name", "label"}
TOTALS = {"all", "all classes", "overall", "mean", "average", "avg", "total", "map"}
LONGEST_LINE = 20_000


class Row(NamedTuple):
    """One line of a table."""

    cells: list[str]
    start: int  # the offset in the text
    end: int


def _between_bars(line: str) -> list[str]:
    """Split a line of a Markdown table, or of a table drawn in a terminal, into its cells."""
    inside = re.sub(r"[│┃]", "|", line).strip().removeprefix("|").removesuffix("|")
    return inside.split("|")


def _aligned(line: str) -> list[str]:
    """Split a line at its wide gaps, unless it is ``name = value`` with padding."""
    return [] if " = " in line else re.split(r" {2,}", line.strip())


def _delimited(delimiter: str) -> Callable[[str], list[str]]:
    """Return a function that splits a line of CSV with this delimiter into its cells."""

    def cells(line: str) -> list[str]:
        if delimiter not in line:
            return []
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))

    return cells


SPLITTERS: tuple[Callable[[str], list[str]], ...] = (
    _between_bars,
    lambda line: line.partition("\\\\")[0].split("&"),
    *map(_delimited, "\t;,"),
    _aligned,
)


def html_as_bars(text: str) -> str:
    """Write each row of an HTML table as one line with bars, and keep the offsets of the text."""

    def row(found: re.Match[str]) -> str:
        cells = re.findall(r"<t[dh]\b[^<>]*>([^<]*(?:<(?!/t[dh]>)[^<]*)*)</t[dh]>", found[0])
        line = "\n|" + "|".join(" ".join(cell.replace("|", " ").split()) for cell in cells) + "|"
        return line.ljust(len(found[0]) - 1) + "\n"

    text = HTML_ROW.sub(row, text)
    return re.sub(r"</?t(?:head|body)>", lambda tag: " " * len(tag[0]), text)


def _grids(text: str, split: Callable[[str], list[str]]) -> Iterator[list[Row]]:
    """Yield each run of adjacent lines that have two cells or more. Rules are passed over."""

    def rows() -> Iterator[Row]:
        for line in re.finditer(r"[^\n]+", text):
            if len(line[0]) > LONGEST_LINE:
                yield Row([], *line.span())
            elif not RULE.fullmatch(line[0]):
                yield Row([cell.strip() for cell in split(line[0])], *line.span())

    for is_table, run in groupby(rows(), key=lambda row: len(row.cells) > 1):
        if is_table:
            yield list(run)


def records(text: str, classes: Mapping[str, str]) -> tuple[list[Record], str]:
    """Return the records of every table that names a metric, and the text with those blanked."""
    found: list[Record] = []
    for split in SPLITTERS:
        pieces, end = [], 0
        for table in (one for grid in _grids(text, split) for one in _tables(grid)):
            if own := list(_of_table(table, classes)):
                found += own
                pieces += [text[end : table[0].start], "#" * (table[-1].end - table[0].start)]
                end = table[-1].end
        text = "".join([*pieces, text[end:]])
    return found, text


def _tables(grid: list[Row]) -> Iterator[list[Row]]:
    """Part a run of lines at each header, which is a line that has names and no number."""
    table: list[Row] = []
    for row in grid:
        is_header = not any(map(number_in, row.cells)) and all(row.cells[1:])
        if table and is_header and any(len(cell) > 3 for cell in row.cells[1:]):
            yield table
            table = []
        table.append(row)
    yield table


def _names_an_average(cell: str) -> bool:
    """Return whether a cell holds the name of an AP or an AR.

    Such a cell marks a table as one of detection metrics, and shows which way round it is.
    """
    names = map(named_metric, parts_of(cell))
    return any(name and is_ap_or_ar(name.metric) for name in names)


def _of_table(table: list[Row], classes: Mapping[str, str]) -> Iterator[Record]:
    """Yield the records of a table with its metrics along the top, or else down the left side.

    A record is the named numbers of one row or column. A table with no AP or AR yields none.
    """
    header, *rows = table
    if any(map(_names_an_average, header.cells)) and not any(map(number_in, header.cells)):
        # pandas leaves the column of the index without a heading.
        widths = len(header.cells), len(header.cells) + 1
        named = [
            Record(list(map(Field, header.cells, row.cells[-widths[0] :])), row.start)
            for row in rows
            if len(row.cells) in widths
        ]
        yield from of_rows(named, classes)
    elif any(_names_an_average(row.cells[0]) for row in table):
        width = len(table[-1].cells)
        has_header = len(header.cells) == width and not any(map(number_in, header.cells))
        rows = [row for row in table[has_header:] if len(row.cells) == width]
        for column in range(1, width):
            heading = header.cells[column] if has_header else ""
            fields = [Field(f"{heading}/{row.cells[0]}", row.cells[column]) for row in rows]
            if any(number_in(field.value) for field in fields):
                yield Record(fields, header.start)


def of_rows(rows: Sequence[Record], classes: Mapping[str, str]) -> Iterator[Record]:
    """Yield each row of a table, or the whole table as one record if its rows are classes.

    They are if a column is headed "class" or the like, or if the first column holds known classes.
    """
    rows = [row for row in rows if any(number_in(field.value) for field in row.fields)]
    names = dict.fromkeys(field.name for row in rows for field in row.fields)
    columns = {name for name in names if class_key(name) in CLASS_COLUMNS}
    # A column of numbers that is headed "classes" says how many there are.
    columns -= {f.name for row in rows for f in row.fields if _counts_classes(f)}
    firsts = [row.fields[0] for row in rows if not number_in(row.fields[0].value)]
    if not columns and any(class_key(first.value) in classes for first in firsts):
        columns = {firsts[0].name}
    if not columns:
        yield from (row._replace(fields=_with_task(row.fields, columns)) for row in rows)
        return
    fields, seen = list[Field](), set[str]()
    first = rows[0]
    for row in rows:
        own = list(_by_class(_with_task(row.fields, columns), columns, classes))
        labels = {field.class_name or "" for field in own}
        if labels & seen:  # the next model's rows
            yield first._replace(fields=fields)
            first, fields, seen = row, [], set()
        fields += own
        seen |= labels
    yield first._replace(fields=fields)


def _counts_classes(field: Field) -> bool:
    """Return whether a field gives the number of classes, and not the name of one."""
    return field.name.lower() == "classes" and field.value.isdigit()


def _with_task(fields: Sequence[Field], class_columns: set[str]) -> Sequence[Field]:
    """Put a row's values under the task that one of its cells names, such as "segm"."""
    cells = [field.value.lower() for field in fields if field.name not in class_columns]
    task = next((cell for cell in cells if cell in ("bbox", "box", "segm", "mask")), None)
    if task is None:
        return fields
    return [f if f.name in class_columns else f._replace(name=f"{task}/{f.name}") for f in fields]


def _by_class(
    fields: Sequence[Field], columns: set[str], classes: Mapping[str, str]
) -> Iterator[Field]:
    """Give each value of a row the class that the nearest class column on its left holds."""
    labels = [field.value for field in fields if field.name in columns]
    label = labels[0] if labels else ""
    for field in fields:
        if field.name in columns:
            label = field.value
        elif (key := class_key(label)) in TOTALS and key not in classes:
            yield field
        elif key:
            yield field._replace(class_name=classes.get(key, label.strip("*_` ")))
