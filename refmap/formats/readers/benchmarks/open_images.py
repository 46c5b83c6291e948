"""Open Images: CSV files of boxes, verified labels and predictions, and the class hierarchy."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from operator import itemgetter
from typing import NamedTuple, TypeAlias

import msgspec

from refmap.exceptions import InputError
from refmap.formats.files import File, canonical, class_name
from refmap.formats.readers.records import (
    BadRecord,
    BoxRecord,
    Placed,
    json_records,
    numbers,
    placed,
)
from refmap.formats.readers.spreadsheet import Sheet, read_sheet
from refmap.formats.readers.table import RecordTable, collect
from refmap.formats.readers.unjoined import SWAPPED, Image, Label, counted
from refmap.formats.validate import check_fractions
from refmap.kernel.dataset import Notice

CORNERS = ("XMin", "YMin", "XMax", "YMax")
Relatives: TypeAlias = Mapping[str, list[str]]


class Node(msgspec.Struct, rename="pascal"):
    label_name: str
    subcategory: list["Node"] = []


class Hierarchy(NamedTuple):
    """The classes above and below each class. The root is not a class."""

    path: str
    ancestors: Relatives
    descendants: Relatives

    def with_relatives(self, name: str, *, present: bool) -> list[str]:
        """What is present is present as each ancestor; what is absent, as each descendant."""
        if name not in self.ancestors:
            raise BadRecord(
                f"{name[:60]!r} is not a class of {self.path}; remove the row, or move the"
                " hierarchy out of the folder if it is not to be applied"
            )
        return [name, *(self.ancestors if present else self.descendants)[name]]


def read_hierarchy(file: File) -> Hierarchy:
    """A is above B if some listing of B lies inside some listing of A, and in no other case."""
    root = json_records(file, Node, "each class is an object with `LabelName`")
    above: dict[str, dict[str, None]] = defaultdict(dict)
    below: dict[str, dict[str, None]] = defaultdict(dict)
    waiting: list[tuple[Node, tuple[str, ...]]] = [(node, ()) for node in root.subcategory]
    while waiting:
        node, path = waiting.pop()
        name = class_name(node.label_name)
        above[name].update(dict.fromkeys(path))
        for ancestor in path:
            below[ancestor][name] = None
        waiting += [(child, (*path, name)) for child in node.subcategory]
    ancestors = {name: list(found) for name, found in above.items()}
    return Hierarchy(str(file.path), ancestors, {name: list(below[name]) for name in above})


def read_boxes(file: File, labels: File | None, hierarchy: Hierarchy | None) -> RecordTable:
    """The truth, with each box copied to the ancestors of its class. A group is a crowd."""
    sheet, cells = _sheet(file, f"add it, or {SWAPPED}", "LabelName", "IsGroupOf", *CORNERS)
    groups: list[bool] = []

    def boxes() -> Iterator[Placed]:
        for path, line, (image, names, values) in placed(file.path, sheet.rows, record):
            for name in names:
                groups.append(values[0] != 0)
                yield path, line, (image, name, [*values[1:], 0])

    def record(row: list[str]) -> tuple[str, list[str], list[float]]:
        image, name, *values = _filled(cells(row))
        return canonical(image), _expanded(name, hierarchy, present=True), sheet.numbers(values)

    table = _in_fractions(collect(boxes(), ids=False))
    verified = _verified(labels, hierarchy) if labels else {}
    images = sorted({*table.images, *verified})
    names = {name for names in verified.values() for name in names}
    unboxed = sorted(names.difference(label.name for label in table.classes))
    return table._replace(
        classes=[*table.classes, *(Label(None, name) for name in unboxed)],
        listed=[Image(name, verified=tuple(verified.get(name, ()))) for name in images],
        crowd=groups,
        notices=tuple(_notices(file, table, labels, hierarchy)),
    )


def _verified(file: File, hierarchy: Hierarchy | None) -> dict[str, dict[str, None]]:
    """The classes that were looked for in each image, whether or not they were found."""
    sheet, cells = _sheet(file, "add it", "LabelName", "Confidence")

    def record(row: list[str]) -> tuple[str, list[str]]:
        image, name, confidence = _filled(cells(row))
        if (value := sheet.numbers([confidence])[0]) not in (0, 1):
            raise BadRecord(f"its Confidence is {value:g}; keep the labels that people verified")
        return canonical(image), _expanded(name, hierarchy, present=value == 1)

    verified: dict[str, dict[str, None]] = defaultdict(dict)
    for _, _, (image, names) in placed(file.path, sheet.rows, record):
        verified[image].update(dict.fromkeys(names))
    return verified


def _expanded(name: str, hierarchy: Hierarchy | None, *, present: bool) -> list[str]:
    name = class_name(name)
    return hierarchy.with_relatives(name, present=present) if hierarchy else [name]


def _notices(
    file: File, table: RecordTable, labels: File | None, hierarchy: Hierarchy | None
) -> Iterator[Notice]:
    if labels is None:
        yield Notice(
            "no-image-labels",
            f"{file.path}: no CSV of image labels (ImageID, LabelName, Confidence) lies beside it,"
            " so a class counts as verified only where it has a box, and AP may be too high.",
        )
    if hierarchy:
        yield Notice(
            "hierarchy-expanded",
            f"{hierarchy.path} was applied to the truth, which now has"
            f" {counted(len(table.image), 'object')}; detections are never expanded. If"
            f" {file.path.name} was expanded already, move the hierarchy out of its folder.",
        )


def read_predictions(file: File) -> RecordTable:
    """One detection a row, or all of an image's in a ``PredictionString``, as Kaggle took them."""
    if sheet := read_sheet(file, lambda row: {"imageid", "predictionstring"} <= set(row)):
        pair = itemgetter(*map(sheet.headings.index, ("imageid", "predictionstring")))
        lists = placed(file.path, sheet.rows, lambda row: _from_string(*pair(row)))
        records = ((path, line, one) for path, line, listed in lists for one in listed)
        return _in_fractions(collect(records, ids=False))
    by_row, cells = _sheet(file, f"add it, or {SWAPPED}", "LabelName", *CORNERS, "Score")

    def record(row: list[str]) -> BoxRecord:
        image, name, *values = _filled(cells(row))
        return canonical(image), name, by_row.numbers(values)

    return _in_fractions(collect(placed(file.path, by_row.rows, record), ids=False))


def _from_string(image: str, text: str) -> list[BoxRecord]:
    words = text.split()
    if len(words) % 6:
        raise BadRecord("a detection is six values; write `LabelName Score XMin YMin XMax YMax`")
    sixes = (words[start : start + 6] for start in range(0, len(words), 6))
    return [(canonical(image), name, numbers([*box, score])) for name, score, *box in sixes]


def _sheet(file: File, remedy: str, *names: str) -> tuple[Sheet, "itemgetter[tuple[int, ...]]"]:
    """The rows, and what picks the image and the named cells from one."""
    wanted = {name: name.lower() for name in ("ImageID", *names)}
    sheet = read_sheet(file, lambda headings: "imageid" in headings)
    found = sheet.columns(wanted) if sheet else {}
    if missing := [name for name in wanted if name not in found]:
        raise InputError(f"{file.path}: it has no column {missing[0]}; {remedy}")
    assert sheet
    return sheet, itemgetter(*found.values())


def _filled(cells: tuple[str, ...]) -> tuple[str, ...]:
    if not all(cells):
        raise BadRecord("a cell is empty, or the row is cut short; fill it, or remove the row")
    return cells


def _in_fractions(table: RecordTable) -> RecordTable:
    check_fractions(table.box, table.where, "divide by the width and height of the image")
    return table._replace(relative=True)
