"""A CSV file with one box a row, and a header that names its columns."""

from collections.abc import Iterator
from operator import itemgetter

from refmap.exceptions import InputError
from refmap.formats.files import File, canonical
from refmap.formats.readers.exports.common import NamedImages
from refmap.formats.readers.records import BadRecord, BoxRecord, Placed, flag, placed
from refmap.formats.readers.spreadsheet import Sheet, columns, read_sheet
from refmap.formats.readers.table import RecordTable, collect
from refmap.formats.readers.text import in_layout
from refmap.formats.readers.unjoined import SWAPPED, BoxLayout, Role, usable_size
from refmap.kernel.dataset import Notice

IMAGE = "(image|img|file)(name|path|file|filename) image img file path (image|img|file)id"
COLUMNS = {
    "image": IMAGE,
    "class": "(class|label|category)(name)? (class|label|category)id cls name",
    "score": "score confidence conf probability prob",
    "difficult": "(is)?difficult",
    "crowd": "(is)?crowd",
    "width": "(image|img)(width|w) width",
    "height": "(image|img)(height|h) height",
}
SIDES = ("(bb?|b?box|obj(ect)?)(w|width) w width", "(bb?|b?box|obj(ect)?)(h|height) h height")
BOXES: dict[BoxLayout, tuple[str, ...]] = {
    "xyxy": ("xmin x1 left", "ymin y1 top", "xmax x2 right", "ymax y2 bottom"),
    "cxcywh": ("cx xc xcent(er|re) cent(er|re)x", "cy yc ycent(er|re) cent(er|re)y", *SIDES),
    "xywh": ("xmin x1 left b?boxx x", "ymin y1 top b?boxy y", *SIDES),
}


def box_columns(headings: list[str]) -> tuple[BoxLayout, list[int]] | None:
    """The layout that a header names, and its four columns."""
    for layout, patterns in BOXES.items():
        if len(found := columns(headings, dict(zip("1234", patterns, strict=True)))) == 4:
            return layout, list(found.values())
    return None


def read_csv(file: File, role: Role, stated: BoxLayout | None) -> RecordTable:
    """The boxes. A row with an image and nothing else is an image without objects."""
    sheet = read_sheet(file, lambda headings: box_columns(headings) is not None)
    at = sheet.columns(COLUMNS) if sheet else {}
    if not (sheet and (box := box_columns(sheet.headings)) and {"image", "class"} <= set(at)):
        raise InputError(
            f"{file.path}: no header names an image, a class and a box; start the file with"
            f" `image,class,{'score,' * (role == 'detections')}xmin,ymin,xmax,ymax`"
        )
    if role == "detections" and "score" not in at:
        raise InputError(f"{file.path}: detections need a column `score`; add it, or {SWAPPED}")
    named, places = box
    sheet.columns({str(place): sheet.headings[place] for place in places})
    at = {key: place for key, place in at.items() if place not in places}
    images, crowd = NamedImages(), []

    def record(row: list[str]) -> BoxRecord | None:
        cell = {key: row[place] for key, place in at.items()}
        size = usable_size(cell.get("width"), cell.get("height"))
        image = images.add(canonical(cell["image"]), size)
        if not any([cell["class"], *(numbers := itemgetter(*places)(row))]):
            return None
        if not cell["class"]:
            raise BadRecord("the box has no class; add one")
        if role == "detections":
            return image, cell["class"], sheet.numbers([*numbers, cell["score"]])
        crowd.append(flag(cell.get("crowd", ""), "`crowd`"))
        difficult = flag(cell.get("difficult", ""), "`difficult`")
        return image, cell["class"], [*sheet.numbers(numbers), difficult]

    records: Iterator[Placed] = placed(file.path, sheet.rows, record)
    table = in_layout(collect(records, ids=True), role, stated or named)
    notices = () if stated else tuple(_assumed(sheet, places))
    return table._replace(listed=images.sorted(), crowd=crowd, notices=notices)


def _assumed(sheet: Sheet, places: list[int]) -> Iterator[Notice]:
    if sheet.headings[places[2]] == "width" and places[2] < places[0]:
        yield Notice(
            "box-size-assumed",
            f"{sheet.file.path}: the columns width and height were read as the size of the box. If"
            " they are the image's, call the box's own w and h.",
        )
    if sheet.headings[places[0]] == "x":
        yield Notice(
            "corner-assumed",
            f"{sheet.file.path}: the columns x and y were read as the top left corner. If they are"
            " the centre, call them cx and cy.",
        )
