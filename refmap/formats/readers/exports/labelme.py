"""LabelMe: one JSON file for each image."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from refmap.formats.files import File, canonical, image_stem
from refmap.formats.readers.exports.common import ellipse, shape_notices
from refmap.formats.readers.records import (
    BadRecord,
    BoxRecord,
    Placed,
    bounding_box,
    json_records,
    placed,
    rotated_corners,
)
from refmap.formats.readers.table import RecordTable, collect
from refmap.formats.readers.unjoined import SWAPPED, Image, Role, usable_size


class Drawn(msgspec.Struct):
    label: str
    points: list[tuple[float, float]]
    shape_type: str | None = None
    group_id: int | str | None = None
    score: float | None = None
    difficult: bool | None = None
    flags: dict[str, Any] | None = None


class LabelMeFile(msgspec.Struct, rename="camel"):
    shapes: list[Drawn]
    image_path: str | None = None
    image_width: float | None = None
    image_height: float | None = None


def read_labelme(files: Sequence[File], role: Role) -> RecordTable:
    """Rectangles, polygons and circles. Shapes with one label and group are one object."""
    images: list[Image] = []
    unread: Counter[str] = Counter()
    painted: list[Drawn] = []

    def records() -> Iterator[Placed]:
        for file in files:
            document: LabelMeFile = json_records(file, LabelMeFile, "save it again in LabelMe")
            name = canonical(file.path.stem)
            size = usable_size(document.image_width, document.image_height)
            images.append(Image(name, image_stem(document.image_path or "") or None, size))
            objects: dict[object, tuple[int, list[Drawn]]] = {}
            for place, shape in enumerate(document.shapes, start=1):
                if shape.shape_type in ("point", "points", "line", "linestrip"):
                    unread[shape.shape_type] += 1
                else:
                    key = place if shape.group_id is None else (shape.label, shape.group_id)
                    objects.setdefault(key, (place, []))[1].append(shape)
            for path, place, found in placed(file.path, objects.values(), record, ": shape "):
                yield path, place, (name, *found[1:])

    def record(parts: list[Drawn]) -> BoxRecord:
        first = parts[0]
        painted.extend(part for part in parts if part.shape_type == "mask")
        if not first.label.strip():
            raise BadRecord("it has no label; add one, or remove it")
        if role == "detections" and first.score is None:
            raise BadRecord(f"a detection needs a `score`; add it, or {SWAPPED}")
        difficult = bool(first.difficult or (first.flags or {}).get("difficult"))
        last = first.score if first.score is not None and role == "detections" else difficult
        rings = [_ring(part) for part in parts]
        box = bounding_box([value for ring in rings for value in ring])
        if all(part.shape_type in ("rectangle", "mask") for part in parts):
            return "", first.label, [*box, last]
        outline = [value for ring in rings for value in (math.nan, math.nan, *ring)][2:]
        return "", first.label, [*box, last, *outline]

    table = collect(records(), ids=False, separator=": shape ", outline="mask")
    place = files[0].path.parent if files[1:] else files[0].path
    return table._replace(listed=images, notices=tuple(shape_notices(place, unread, len(painted))))


def _ring(shape: Drawn) -> list[float]:
    points = [value for point in shape.points for value in point]
    if len(points) < 4:
        raise BadRecord("it has fewer than two points; draw it again, or remove it")
    if shape.shape_type == "circle":
        (x, y), radius = shape.points[0], math.dist(*shape.points[:2])
        return ellipse(x, y, radius, radius)
    return rotated_corners(bounding_box(points), 0) if len(points) == 4 else points
