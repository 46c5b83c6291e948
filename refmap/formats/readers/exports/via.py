"""The VGG Image Annotator, versions 1 and 2: its projects, and its exports as JSON and as CSV."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from refmap.exceptions import InputError
from refmap.formats.files import File, class_name
from refmap.formats.readers.exports.common import (
    Shape,
    ellipse,
    object_values,
    polygon,
    unread_shapes,
)
from refmap.formats.readers.named_images import NamedImages
from refmap.formats.readers.records import (
    BadRecord,
    BoxRecord,
    converted,
    flag,
    json_document,
    numbers,
    placed,
)
from refmap.formats.readers.spreadsheet import read_sheet
from refmap.formats.readers.table import RecordTable, collect
from refmap.formats.readers.tables.headings import CLASS_FIELDS, field_of
from refmap.formats.readers.unjoined import SWAPPED, UNCLASSED, Role, some
from refmap.kernel.dataset import Notice
from refmap.spelling import option

AGAIN = "export the annotations again from VIA"
CSV_COLUMNS = ("filename", "filesize", "regionshapeattributes", "regionattributes")


class Region(msgspec.Struct):
    """A shape, and the attributes that the project gives to it."""

    shape_attributes: dict[str, Any]
    region_attributes: dict[str, Any] = {}


class Entry(msgspec.Struct):
    """An image. Version 1 numbers its regions in an object, and version 2 lists them."""

    filename: str
    size: int | str | None = None  # of the file, in bytes
    regions: list[Region | None] | dict[str, Region] = []


class Attribute(msgspec.Struct):
    """A project's definition of an attribute, with the description of each value to choose."""

    type: str = "text"
    options: dict[str, Any] = {}


def read_via(file: File, role: Role, columns: Sequence[str] | None) -> RecordTable:
    """Read rectangles, polygons, circles and ellipses. ``columns`` names the class's attribute."""
    is_json = file.text().lstrip().startswith(("{", "["))
    entries, defined = _from_json(file) if is_json else (_from_csv(file), {})
    images = NamedImages()
    file_sizes: dict[str, object] = {}

    def add_image(entry: Entry) -> tuple[str, list[Region]]:
        key = images.add(entry.filename, None)
        if file_sizes.setdefault(key, entry.size) != entry.size:
            raise BadRecord(f"two files of different sizes are called {key[:80]!r}; rename one")
        listed = entry.regions.values() if isinstance(entry.regions, dict) else entry.regions
        return key, [region for region in listed if region and region.shape_attributes]

    separator = ": image " if is_json else ":"
    regions = [
        (place, (key, region))
        for _, place, (key, listed) in placed(file.path, entries, add_image, separator)
        for region in listed
    ]
    attribute = _class_attribute(file, role, [one for _, (_, one) in regions], defined, columns)
    unread: Counter[str] = Counter()

    def record(pair: tuple[str, Region]) -> BoxRecord | None:
        image, region = pair
        if (shape := _shape(region.shape_attributes)) is None:
            unread[str(region.shape_attributes.get("name"))] += 1
            return None
        label = _label(region, attribute, defined) if attribute else UNCLASSED.text()
        stated = {field_of(name): _chosen(one) for name, one in region.region_attributes.items()}
        if role == "truth":
            last: float = flag("".join(stated.get("difficult", ())), "`difficult`")
        elif stated.get("score"):
            last = numbers(stated["score"])[0]
        else:
            raise BadRecord(f"a detection needs an attribute `score`; add it, or {SWAPPED}")
        return image, label, object_values([shape], last)

    table = collect(placed(file.path, regions, record, separator), ids=True, separator=separator)
    notices = list(unread_shapes(file.path, unread))
    if attribute and not columns and field_of(attribute) not in (*CLASS_FIELDS, "name"):
        message = f"{file.path}: the regions' attribute {attribute!r} was read as their class."
        notices.append(Notice("class-assumed", message))
    return images.named_in(table)._replace(notices=tuple(notices))


def _from_json(file: File) -> tuple[list[tuple[int, Entry]], dict[str, Attribute]]:
    """Decode the numbered images of a project or an export, and the attributes that it defines."""
    document, defined = json_document(file), {}
    if isinstance(document, dict) and "_via_img_metadata" in document:
        kinds = dict[str, dict[str, Attribute]]
        defined = converted(file, document.get("_via_attributes", {}), kinds, AGAIN)
        document = document["_via_img_metadata"]
    listed = list(document.values()) if isinstance(document, dict) else document
    entries = converted(file, listed, list[Entry], AGAIN)
    return list(enumerate(entries, start=1)), defined.get("region", {})


def _from_csv(file: File) -> Iterator[tuple[int, Entry]]:
    """Decode each row of a CSV export, with its line, as an image with one region."""
    sheet = read_sheet(file, lambda headings: set(CSV_COLUMNS) <= set(headings))
    if sheet is None:
        raise InputError(f"{file.path}: it has neither VIA's JSON nor its CSV header; {AGAIN}")
    places = [sheet.headings.index(name) for name in CSV_COLUMNS]
    for line, row in sheet.rows:
        name, size, *cells = (row[place] for place in places)
        try:
            shape, stated = (msgspec.json.decode(c or "{}", type=dict[str, Any]) for c in cells)
        except (msgspec.DecodeError, RecursionError) as error:
            raise InputError(f"{sheet.place(line)}: not readable JSON ({error}); {AGAIN}") from None
        yield line, Entry(name, size, [Region(shape, stated)])


def _class_attribute(
    file: File,
    role: Role,
    regions: list[Region],
    defined: dict[str, Attribute],
    columns: Sequence[str] | None,
) -> str | None:
    """Choose the attribute that holds the class, or give ``None`` if the regions have none.

    It is the only attribute in use, or else the only one that is called a class, or else the only
    one of the kinds from which VIA's export to COCO takes its categories.
    """
    used = {name for one in regions for name, v in one.region_attributes.items() if _chosen(v)}
    names = sorted(name for name in used if field_of(name) not in ("score", "difficult"))
    if columns and len(columns) == 1 and columns[0] in used:
        return columns[0]
    called_so = [name for name in names if field_of(name) in CLASS_FIELDS]
    choices = [n for n in names if n in defined and defined[n].type in ("dropdown", "radio")]
    if not columns:
        if not names:
            return None
        for candidates in names, called_so, choices:
            if len(candidates) == 1:
                return candidates[0]
    raise InputError(
        f"{file.path}: its regions have the attributes {some(names) or 'none'}; name the one that"
        f" holds the class, as in {option(f'{role}_columns', next(iter(names), 'class'))}"
    )


def _chosen(value: object) -> list[str]:
    """List what an attribute is set to: its text, or each ticked option of a checkbox."""
    if isinstance(value, dict):
        return [name for name, ticked in value.items() if ticked]
    text = "" if value is None else str(value).strip()
    return [text] if text else []


def _label(region: Region, attribute: str, defined: dict[str, Attribute]) -> str:
    """Give a region's class. An option that the project describes is called by its description."""
    chosen = _chosen(region.region_attributes.get(attribute))
    if len(chosen) != 1:
        raise BadRecord(
            f"a region has {some(chosen) or 'nothing'} as its {attribute!r}; give it one class"
        )
    options = defined[attribute].options if attribute in defined else {}
    return class_name(str(options.get(chosen[0]) or "")) or chosen[0]


def _shape(stated: dict[str, Any]) -> Shape | None:
    """Read a region's geometry, or give ``None`` for a point or a polyline, which has no area."""

    def values(*names: str) -> list[float]:
        if missing := [name for name in names if name not in stated]:
            raise BadRecord(f"a {stated['name']} has no `{missing[0]}`; {AGAIN}")
        return numbers([str(stated[name]) for name in names])

    match stated.get("name"):
        case "rect":
            x, y, width, height = values("x", "y", "width", "height")
            return Shape([x, y, x + width, y + height], [])
        case "circle":
            return ellipse(*values("cx", "cy", "r", "r"))
        case "ellipse":
            x, y, rx, ry = values("cx", "cy", "rx", "ry")
            (radians,) = numbers([str(stated.get("theta", 0))])
            return ellipse(x, y, rx, ry, math.degrees(radians))
        case "polygon":
            xs, ys = stated.get("all_points_x"), stated.get("all_points_y")
            if not (isinstance(xs, list) and isinstance(ys, list) and len(xs) == len(ys)):
                raise BadRecord(f"a polygon does not have a y for each x; {AGAIN}")
            return polygon(numbers([str(v) for point in zip(xs, ys, strict=True) for v in point]))
        case "point" | "polyline":
            return None
    raise BadRecord(f"a region has the unknown shape {str(stated.get('name'))[:40]!r}; {AGAIN}")
