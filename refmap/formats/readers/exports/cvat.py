"""CVAT for images: one XML file for the whole dataset."""

from collections import Counter
from collections.abc import Iterator
from xml.etree.ElementTree import Element

import numpy as np

from refmap.exceptions import InputError
from refmap.formats.files import File, class_name
from refmap.formats.readers.exports.common import (
    Shape,
    ellipse,
    object_values,
    painted,
    polygon,
    unread_shapes,
    with_outline_areas,
)
from refmap.formats.readers.named_images import NamedImages
from refmap.formats.readers.records import (
    BadRecord,
    BoxRecord,
    flag,
    numbers,
    placed,
    rotated_corners,
)
from refmap.formats.readers.table import RecordTable, collect
from refmap.formats.readers.unjoined import SWAPPED, Label, Role, counted, usable_size
from refmap.formats.readers.voc import xml_root
from refmap.formats.shapes.limits import MASK_PIXELS
from refmap.kernel.dataset import Notice

OBJECTS = ("box", "polygon", "ellipse", "mask")


def read_cvat(file: File, role: Role) -> RecordTable:
    """Read boxes, polygons, ellipses and masks. The shapes of one group are one object.

    As in CVAT's export to COCO, a group has the label and the attributes of its largest shape.
    """
    root = xml_root(file)
    if root.tag != "annotations" or root.find("track") is not None:
        raise InputError(f"{file.path}: it does not list images; export it as CVAT for images")
    elements = root.findall("image")
    images, crowd = NamedImages(), []

    def add_image(pair: tuple[Element, str]) -> str:
        image, path = pair
        return images.add(path, usable_size(image.get("width"), image.get("height")))

    def record(pair: tuple[str, list[Element]]) -> BoxRecord:
        image, parts = pair
        shapes = [_shape(part) for part in parts]
        areas = [shape.area() for shape in shapes] if parts[1:] else [0.0]
        largest = parts[areas.index(max(areas))]
        if not (label := largest.get("label", "").strip()):
            raise BadRecord("it has no label; add one, or remove it")
        attributes = largest.iterfind("attribute")
        stated = {one.get("name", "").lower(): (one.text or "").strip() for one in attributes}
        if role == "truth":
            crowd.append(flag(stated.get("iscrowd", stated.get("is_crowd", "")), "`iscrowd`"))
            last: float = flag(stated.get("difficult", ""), "`difficult`")
        elif score := stated.get("score") or stated.get("confidence"):
            (last,) = numbers([score])
        else:
            raise BadRecord(f"a detection needs an attribute `score`; add it, or {SWAPPED}")
        return image, label, object_values(shapes, last)

    with_paths = enumerate(zip(elements, _paths(file, elements), strict=True), start=1)
    keys = [key for _, _, key in placed(file.path, with_paths, add_image, ": image ")]
    objects = _objects(elements, keys)
    table = collect(placed(file.path, objects, record, ": shape "), ids=False, separator=": shape ")
    listed = (class_name(name.text or "") for name in root.iterfind("meta//labels/label/name"))
    unused = [Label(None, name) for name in listed if name and role == "truth"]
    unread = Counter(s.tag for image in elements for s in image if s.tag not in (*OBJECTS, "tag"))
    mixed = sum(len({part.get("label") for part in parts}) > 1 for _, (_, parts) in objects)
    table = images.named_in(table)._replace(
        classes=list(dict.fromkeys([*table.classes, *unused])),
        crowd=crowd,
        notices=(*unread_shapes(file.path, unread), *_mixed_groups(file, mixed)),
    )
    return with_outline_areas(table) if role == "truth" else table


def _paths(file: File, images: list[Element]) -> list[str]:
    """Give each image a path: its name, below its subset and task if it shares that name."""
    paths = [image.get("name", "") for image in images]
    for folders in ("subset",), ("subset", "task_id"):
        uses = Counter(paths)
        paths = [
            "/".join(filter(None, map(image.get, (*folders, "name")))) if uses[path] > 1 else path
            for image, path in zip(images, paths, strict=True)
        ]
    if repeated := [path for path, count in Counter(paths).items() if path and count > 1]:
        raise InputError(
            f"{file.path}: several images of one task are called {repeated[0][:80]!r}; rename them"
        )
    return paths


def _objects(images: list[Element], keys: list[str]) -> list[tuple[int, tuple[str, list[Element]]]]:
    """Gather the shapes of each object with its image, under the number of its first shape."""
    objects: dict[object, tuple[int, tuple[str, list[Element]]]] = {}
    shapes = ((key, shape) for key, image in zip(keys, images, strict=True) for shape in image)
    for place, (key, shape) in enumerate(shapes, start=1):
        if shape.tag in OBJECTS:
            group = shape.get("group_id") or "0"  # CVAT's value for no group
            _, (_, parts) = objects.setdefault(
                place if group == "0" else (key, group), (place, (key, []))
            )
            parts.append(shape)
    return list(objects.values())


def _mixed_groups(file: File, count: int) -> Iterator[Notice]:
    """Say how many groups join shapes of different labels."""
    if count:
        yield Notice(
            "groups-merged",
            f"{file.path}: in {counted(count, 'group')}, the shapes have different labels. As in"
            " CVAT's export to COCO, each group is one object with the label of its largest shape.",
        )


def _shape(element: Element) -> Shape:
    """Read the geometry of a ``<box>``, ``<polygon>``, ``<ellipse>`` or ``<mask>``."""
    if element.tag == "polygon":
        return polygon(numbers(element.get("points", "").replace(";", ",").split(",")))
    if element.tag == "mask":
        return _mask(element)
    (degrees,) = numbers([element.get("rotation", "0")])
    if element.tag == "ellipse":
        x, y, rx, ry = _stated(element, "cx", "cy", "rx", "ry")
        return ellipse(x, y, rx, ry, degrees)
    box = _stated(element, "xtl", "ytl", "xbr", "ybr")
    return polygon(rotated_corners(box, degrees)) if degrees else Shape(box, [])


def _mask(element: Element) -> Shape:
    """Decode a painted mask: runs along the rows of its box, of which the first is background."""
    left, top, width, height = place = _stated(element, "left", "top", "width", "height")
    runs = numbers(element.get("rle", "").split(","))
    is_whole = all(value.is_integer() and abs(value) <= MASK_PIXELS for value in (*place, *runs))
    if not (is_whole and min(*runs, width) >= 0 and sum(runs) == width * height <= MASK_PIXELS):
        raise BadRecord(
            f"the runs of its `rle` do not fill its {width:g} by {height:g} pixels; export the"
            " file again"
        )
    pixels = np.repeat(np.arange(len(runs)) % 2 == 1, np.array(runs, dtype=np.int64))
    return painted(pixels.reshape(int(height), int(width)), int(left), int(top))


def _stated(element: Element, *names: str) -> list[float]:
    """Read attributes that must be there, and must be numbers."""
    if missing := [name for name in names if name not in element.attrib]:
        raise BadRecord(f"the <{element.tag}> has no `{missing[0]}`; export the file again")
    return numbers([element.attrib[name] for name in names])
