"""LabelMe: one JSON file for each image."""

import base64
import io
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from refmap.formats.files import File, canonical, image_stem
from refmap.formats.readers.exports.common import (
    Shape,
    ellipse,
    object_values,
    painted,
    polygon,
    unread_shapes,
    with_outline_areas,
)
from refmap.formats.readers.records import (
    BadRecord,
    Placed,
    bounding_box,
    json_records,
    placed,
    rotated_corners,
)
from refmap.formats.readers.table import RecordTable, collect
from refmap.formats.readers.unjoined import SWAPPED, Image, Role, counted, some, usable_size
from refmap.kernel.dataset import Flags, Notice

RESERVED = ("__ignore__", "_background_")  # the first two lines of LabelMe's lists of labels
WITHOUT_AREA = ("point", "points", "line", "linestrip")


class Drawn(msgspec.Struct):
    """One entry of a file's ``shapes``."""

    label: str
    points: list[tuple[float, float]]
    shape_type: str | None = None
    group_id: int | str | None = None
    mask: str | None = None  # a PNG file, in base64
    score: float | None = None
    difficult: bool | None = None
    flags: dict[str, Any] | None = None


class LabelMeFile(msgspec.Struct, rename="camel"):
    """What LabelMe saves for one image."""

    shapes: list[Drawn]
    image_path: str | None = None
    image_width: float | None = None
    image_height: float | None = None


def read_labelme(files: Sequence[File], role: Role, pictures: Sequence[Path] = ()) -> RecordTable:
    """Read rectangles, polygons, circles and masks. Shapes of one label and group are one object.

    LabelMe saves no file for a picture in which nothing is drawn, so each of ``pictures`` that no
    file describes is an image without objects.
    """
    images: list[Image] = []
    unread: Counter[str] = Counter()
    reserved: Counter[str] = Counter()

    def records() -> Iterator[Placed]:
        for file in files:
            document: LabelMeFile = json_records(file, LabelMeFile, "save it again in LabelMe")
            name = canonical(file.path.stem)
            size = usable_size(document.image_width, document.image_height)
            images.append(Image(name, image_stem(document.image_path or "") or None, size))
            objects: dict[object, tuple[int, list[Drawn]]] = {}
            for place, shape in enumerate(document.shapes, start=1):
                if shape.label in RESERVED:
                    reserved[shape.label] += 1
                elif shape.shape_type in WITHOUT_AREA:
                    unread[shape.shape_type] += 1
                else:
                    key = place if shape.group_id is None else (shape.label, shape.group_id)
                    objects.setdefault(key, (place, []))[1].append(shape)
            found = placed(file.path, objects.values(), lambda p: _object(p, role), ": shape ")
            for path, place, (label, values) in found:
                yield path, place, (name, label, values)

    table = collect(records(), ids=False, separator=": shape ")
    described = {name for image in images for name in (image.name, image.file)}
    blank = sorted({image_stem(picture.name) for picture in pictures} - described)
    listed = sorted([*images, *map(Image, blank)], key=lambda image: image.name + ".json")
    place = files[0].path.parent if files[1:] or pictures else files[0].path
    notices = *unread_shapes(place, unread), *_notices(place, reserved, blank)
    table = table._replace(listed=listed, notices=notices)
    return with_outline_areas(table) if role == "truth" else table


def _notices(place: Path, reserved: Counter[str], blank: list[str]) -> Iterator[Notice]:
    """Say which shapes are no objects, and which pictures have no file."""
    if reserved:
        yield Notice(
            "reserved-labels",
            f"{place}: {some(reserved)} is no class in LabelMe, so"
            f" {counted(reserved.total(), 'shape')} with such a label went unread.",
        )
    if blank:
        yield Notice(
            "images-without-labels",
            f"{place} has no LabelMe file for {counted(len(blank), 'picture')} in it"
            f" ({some(blank, 3)}); such an image is scored as having no objects.",
        )


def _object(parts: list[Drawn], role: Role) -> tuple[str, list[float]]:
    """Give the label and the numbers of the object that these shapes make up."""
    first = parts[0]
    if not first.label.strip():
        raise BadRecord("it has no label; add one, or remove it")
    if role == "truth":
        last: float = bool(first.difficult or (first.flags or {}).get("difficult"))
    elif first.score is None:
        raise BadRecord(f"a detection needs a `score`; add it, or {SWAPPED}")
    else:
        last = first.score
    shapes = [_shape(part) for part in parts]
    if len(shapes) > 1:  # a rectangle is then a part of the object's mask
        shapes = [one if one.rings else polygon(rotated_corners(one.box, 0)) for one in shapes]
    return first.label, object_values(shapes, last)


def _shape(drawn: Drawn) -> Shape:
    """Read the geometry of one shape. Two points that are not a circle are a rectangle."""
    points = [value for point in drawn.points for value in point]
    if len(points) < 4:
        raise BadRecord("it has fewer than two points; draw it again, or remove it")
    box = bounding_box(points)
    if drawn.shape_type == "circle":
        (x, y), radius = drawn.points[0], math.dist(*drawn.points[:2])
        return ellipse(x, y, radius, radius)
    if drawn.shape_type == "mask":
        left, top, right, bottom = map(int, box)  # its first pixel and its last
        pixels = _decoded(drawn.mask or "")
        # Without pixels it is a box, which gets a notice if masks are scored.
        whole = Shape([left, top, right + 1, bottom + 1], [])
        return whole if pixels is None else painted(pixels, left, top)
    return (
        Shape(box, []) if drawn.shape_type == "rectangle" or len(points) == 4 else polygon(points)
    )


def _decoded(mask: str) -> Flags | None:
    """Decode a PNG file in base64 into its set pixels, or give ``None`` if it is not one."""
    from PIL import Image as pillow  # slow to import, and most files have no mask

    try:
        with pillow.open(io.BytesIO(base64.b64decode(mask)), formats=["PNG"]) as picture:
            return np.asarray(picture.convert("L"), dtype=bool)
    except (OSError, ValueError, SyntaxError, pillow.DecompressionBombError):
        return None
