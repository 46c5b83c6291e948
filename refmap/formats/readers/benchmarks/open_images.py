"""Open Images: CSV files of boxes and of verified labels, and the class hierarchy."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from operator import itemgetter
from typing import NamedTuple, TypeAlias

import msgspec

from refmap.exceptions import InputError
from refmap.formats.files import File, canonical, class_name
from refmap.formats.readers.records import (
    BadRecord,
    Placed,
    json_records,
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
    """A class in the JSON file of the hierarchy, with the classes directly below it."""

    label_name: str
    subcategory: list["Node"] = []


class Hierarchy(NamedTuple):
    """The classes above and below each class. The root is not a class."""

    path: str
    ancestors: Relatives
    descendants: Relatives

    def with_relatives(self, name: str, *, present: bool) -> list[str]:
        """List a class with its ancestors if it is present, or its descendants if it is absent."""
        if name not in self.ancestors:
            raise BadRecord(
                f"{name[:60]!r} is not a class of {self.path}; remove the row, or move the"
                " hierarchy out of the folder if it is not to be applied"
            )
        return [name, *(self.ancestors if present else self.descendants)[name]]


def read_hierarchy(file: File) -> Hierarchy:
    """Read the class hierarchy. A is above B if any listing of B lies inside a listing of A."""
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
    """Read the ground truth, and copy each box to its class's ancestors. A group is a crowd."""
    sheet, cells = _sheet(file, f"add it, or {SWAPPED}", "LabelName", "IsGroupOf", *CORNERS)
    groups: list[bool] = []

    def boxes() -> Iterator[Placed]:
        for path, line, (image, names, values) in placed(file.path, sheet.rows, record):
            for name in names:
                groups.append(values[0] != 0)
                yield path, line, (image, name, [*values[1:], 0])

    def record(row: list[str]) -> tuple[str, list[str], list[float]]:
        image, name, group, *box = cells(row)
        _filled((image, name, *box))
        values = sheet.numbers([group or "0", *box])
        return canonical(image), _expanded(name, hierarchy, present=True), values

    table = collect(boxes(), ids=False)
    check_fractions(table.box, table.where, "divide by the width and height of the image")
    verified = _verified(labels, hierarchy) if labels else {}
    images = sorted({*table.images, *verified})
    names = {name for names in verified.values() for name in names}
    unboxed = sorted(names.difference(label.name for label in table.classes))
    return table._replace(
        classes=[*table.classes, *(Label(None, name) for name in unboxed)],
        listed=[Image(name, verified=tuple(verified.get(name, ()))) for name in images],
        relative=True,
        crowd=groups,
        notices=tuple(_notices(file, table, labels, hierarchy)),
    )


def _verified(file: File, hierarchy: Hierarchy | None) -> dict[str, dict[str, None]]:
    """Read which classes were looked for in each image, whether or not they were found."""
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
    """List the classes that a label implies: its own, and its relatives in any hierarchy."""
    name = class_name(name)
    return hierarchy.with_relatives(name, present=present) if hierarchy else [name]


def _notices(
    file: File, table: RecordTable, labels: File | None, hierarchy: Hierarchy | None
) -> Iterator[Notice]:
    """Say so if the image labels are missing, or if a hierarchy was applied."""
    if labels is None:
        yield Notice(
            "no-image-labels",
            f"{file.path}: no CSV of image labels (ImageID, LabelName, Confidence) lies beside it,"
            " so a class counts as verified only where it has a box, and AP may be too high.",
        )
    if hierarchy:
        yield Notice(
            "hierarchy-expanded",
            f"{hierarchy.path} was applied to the ground truth, which now has"
            f" {counted(len(table.image), 'object')}; detections are never expanded. If"
            f" {file.path.name} was expanded already, move the hierarchy out of its folder.",
        )


def _sheet(file: File, remedy: str, *names: str) -> tuple[Sheet, "itemgetter[tuple[int, ...]]"]:
    """Read a CSV file, and make a function that picks the image and the named cells of a row."""
    wanted = {name: name.lower() for name in ("ImageID", *names)}
    sheet = read_sheet(file, lambda headings: "imageid" in headings)
    found = sheet.columns(wanted) if sheet else {}
    if missing := [name for name in wanted if name not in found]:
        raise InputError(f"{file.path}: it has no column {missing[0]}; {remedy}")
    assert sheet
    return sheet, itemgetter(*found.values())


def _filled(cells: tuple[str, ...]) -> tuple[str, ...]:
    """Refuse a row if any of these cells is empty, and otherwise return them."""
    if not all(cells):
        raise BadRecord("a cell is empty, or the row is cut short; fill it, or remove the row")
    return cells
