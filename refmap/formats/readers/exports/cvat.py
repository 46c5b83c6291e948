"""CVAT for images: one XML file for the whole dataset."""

from collections import Counter
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from refmap.exceptions import InputError
from refmap.formats.files import File, canonical, class_name
from refmap.formats.readers.exports.common import NamedImages, ellipse, shape_notices
from refmap.formats.readers.records import (
    BadRecord,
    BoxRecord,
    Placed,
    bounding_box,
    flag,
    numbers,
    placed,
    rotated_corners,
)
from refmap.formats.readers.table import RecordTable, collect
from refmap.formats.readers.unjoined import SWAPPED, Label, Role, usable_size
from refmap.formats.readers.voc import xml_root

OBJECTS = ("box", "polygon", "ellipse", "mask")


def read_cvat(file: File, role: Role) -> RecordTable:
    """Boxes, polygons, ellipses, and the boxes of masks. A score is an attribute."""
    root = xml_root(file)
    if root.tag != "annotations" or root.find("track") is not None:
        raise InputError(f"{file.path}: it does not list images; export it as CVAT for images")
    images, crowd = NamedImages(), []
    unread: Counter[str] = Counter()
    shapes = [(image, shape) for image in root.iterfind("image") for shape in image]
    unread.update(shape.tag for _, shape in shapes if shape.tag not in (*OBJECTS, "tag"))

    def named(image: Element) -> str:
        size = usable_size(image.get("width"), image.get("height"))
        return images.add(canonical(image.get("name", "")), size)

    def record(pair: tuple[Element, Element]) -> BoxRecord | None:
        image, shape = pair
        if shape.tag not in OBJECTS:
            return None
        if not (label := shape.get("label", "").strip()):
            raise BadRecord("it has no label; add one, or remove it")
        stated = {
            a.get("name", "").lower(): (a.text or "").strip() for a in shape.iterfind("attribute")
        }
        box, outline = _geometry(shape)
        if role == "truth":
            crowd.append(flag(stated.get("iscrowd", stated.get("is_crowd", "")), "`iscrowd`"))
            last: float = flag(stated.get("difficult", ""), "`difficult`")
        elif score := stated.get("score") or stated.get("confidence"):
            (last,) = numbers([score])
        else:
            raise BadRecord(f"a detection needs an attribute `score`; add it, or {SWAPPED}")
        return named(image), label, [*box, last, *outline]

    list(placed(file.path, enumerate(root.iterfind("image"), start=1), named, ": image "))
    records: Iterator[Placed] = placed(file.path, enumerate(shapes, start=1), record, ": shape ")
    table = collect(records, ids=False, separator=": shape ", outline="mask")
    listed = (class_name(name.text or "") for name in root.iterfind("meta//labels/label/name"))
    unused = [Label(None, name) for name in listed if name and role == "truth"]
    return table._replace(
        classes=list(dict.fromkeys([*table.classes, *unused])),
        listed=images.sorted(),
        crowd=crowd,
        notices=tuple(shape_notices(file.path, unread, len(root.findall("image/mask")))),
    )


def _geometry(shape: Element) -> tuple[list[float], list[float]]:
    """The upright box, and the outline if that is something else."""

    def stated(*names: str) -> list[float]:
        if missing := [name for name in names if name not in shape.attrib]:
            raise BadRecord(f"the <{shape.tag}> has no `{missing[0]}`; export the file again")
        return numbers([shape.attrib[name] for name in names])

    if shape.tag == "polygon":
        points = numbers(shape.get("points", "").replace(";", ",").split(","))
        if len(points) < 6 or len(points) % 2:
            raise BadRecord("a polygon has three or more points; draw it again, or remove it")
        return bounding_box(points), points
    if shape.tag == "mask":
        left, top, width, height = stated("left", "top", "width", "height")
        return [left, top, left + width, top + height], []
    (degrees,) = numbers([shape.get("rotation", "0")])
    if shape.tag == "ellipse":
        x, y, rx, ry = stated("cx", "cy", "rx", "ry")
        points = ellipse(x, y, rx, ry, degrees)
        return bounding_box(points), points
    box = stated("xtl", "ytl", "xbr", "ybr")
    if not degrees:
        return box, []
    corners = rotated_corners(box, degrees)
    return bounding_box(corners), corners
