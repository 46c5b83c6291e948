"""Label Studio's exports as JSON, JSON-MIN and CSV. Its coordinates are percentages."""

import cmath
import json
import math
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import parse_qs, unquote

import msgspec

from refmap.exceptions import InputError
from refmap.formats.files import File, image_stem
from refmap.formats.readers.exports.common import (
    Shape,
    ellipse,
    object_values,
    polygon,
    unread_shapes,
    with_outline_areas,
)
from refmap.formats.readers.named_images import NamedImages
from refmap.formats.readers.records import (
    BadRecord,
    BoxRecord,
    converted,
    json_document,
    placed,
)
from refmap.formats.readers.spreadsheet import read_sheet
from refmap.formats.readers.table import RecordTable, collect
from refmap.formats.readers.unjoined import SWAPPED, Role, Size, some, usable_size

AGAIN = "export the project again as JSON"
UPLOAD_PREFIX = re.compile("^[0-9a-f]{8}-")  # Label Studio puts it before an uploaded file's name


class Value(msgspec.Struct):
    """The geometry and the labels of a region. A rectangle turns about its ``x`` and ``y``."""

    x: float | None = None
    y: float | None = None
    width: float | None = None
    height: float | None = None
    rotation: float = 0
    radius_x: float | None = msgspec.field(default=None, name="radiusX")
    radius_y: float | None = msgspec.field(default=None, name="radiusY")
    points: list[tuple[float, float]] | None = None
    rle: Any = None
    score: float | None = None
    labels: list[str] = []
    rectanglelabels: list[str] = []
    polygonlabels: list[str] = []
    ellipselabels: list[str] = []


class Result(msgspec.Struct):
    """What one control says of a region. The results of one region share an id."""

    type: str = ""
    value: Value = msgspec.field(default_factory=Value)
    id: str | int | None = None
    original_width: float | None = None
    original_height: float | None = None
    score: float | None = None


class Answer(msgspec.Struct):
    """One person's annotation of a task, or one model's prediction."""

    result: list[Result] | None = None
    was_cancelled: bool = False
    skipped: bool = False
    ground_truth: bool = False


class Task(msgspec.Struct):
    """One image, with the answers to it. An export may list predictions by their ids alone."""

    data: dict[str, Any]
    annotations: list[Answer] = []
    completions: list[Answer] = []  # what versions before 1.0 call annotations
    predictions: list[Answer | int] = []


class Region(NamedTuple):
    """The results that describe one object, and the key of its image."""

    image: str
    results: list[Result]


def read_label_studio(file: File, role: Role) -> RecordTable:
    """Read the tasks' annotations as ground truth, or their predictions as detections."""
    images = NamedImages()
    seen: set[str] = set()
    unread: Counter[str] = Counter()

    def regions_of(task: Task) -> list[Region] | None:
        results = _annotation(task) if role == "truth" else _prediction(task)
        if results is None:
            return None
        key = images.add(_picture(task), next(filter(None, map(_size, results)), None))
        if key in seen:
            raise BadRecord(f"the image {key[:80]!r} is annotated twice; keep one annotation of it")
        seen.add(key)
        by_id: dict[object, list[Result]] = {}
        for place, result in enumerate(results):
            by_id.setdefault((place,) if result.id is None else result.id, []).append(result)
        return [Region(key, listed) for listed in by_id.values()]

    def record(region: Region) -> BoxRecord | None:
        drawn = [one for one in region.results if _is_drawn(one.value)]
        if not drawn:
            unread.update(one.type or "point" for one in region.results if one.value.x is not None)
            return None
        if any(_geometry(one.value) != _geometry(drawn[0].value) for one in drawn):
            raise BadRecord(f"two regions have the id {drawn[0].id!r}; give each its own")
        last = _score(region) if role == "detections" else 0.0
        return region.image, _label(region), object_values([_shape(drawn[0])], last)

    tasks = placed(file.path, enumerate(_tasks(file), start=1), regions_of, ": task ")
    regions = ((place, region) for _, place, listed in tasks for region in listed)
    table = collect(placed(file.path, regions, record, ": task "), ids=False, separator=": task ")
    table = images.named_in(table)
    # A detector may have seen the picture under its name in Label Studio, or under its own.
    listed = [
        image._replace(file=UPLOAD_PREFIX.sub("", image.file or image.name))
        if "/upload/" in (image.picture or "")
        else image
        for image in table.listed or ()
    ]
    table = table._replace(listed=listed, notices=tuple(unread_shapes(file.path, unread)))
    return with_outline_areas(table) if role == "truth" else table


def _tasks(file: File) -> list[Task]:
    """Decode the tasks of an export in any of the three forms."""
    if file.text().lstrip().startswith(("{", "[")):
        document = json_document(file)
    elif sheet := read_sheet(file, lambda headings: "annotationid" in headings):
        document = [dict(zip(sheet.titles, map(_cell, row), strict=True)) for _, row in sheet.rows]
    else:
        raise InputError(f"{file.path}: it is none of Label Studio's exports; {AGAIN}")
    listed = document if isinstance(document, list) else [document]
    tasks = [
        _from_flat(one) if isinstance(one, dict) and "data" not in one else one for one in listed
    ]
    decoded: list[Task] = converted(file, tasks, list[Task], AGAIN)
    return decoded


def _cell(text: str) -> object:
    """Decode a cell of a CSV export, in which the regions are a list in JSON."""
    if not text.startswith("[{"):
        return text
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return [{"x": text}]  # not a number, so the task is refused with its place


def _from_flat(row: dict[str, Any]) -> dict[str, Any]:
    """Turn a row of JSON-MIN or CSV, which has a list of values for each control, into a task."""
    values = (one for cell in row.values() if isinstance(cell, list) for one in cell)
    sides = "original_width", "original_height"
    results = [
        {"value": value} | {side: value.get(side) for side in sides}
        for value in values
        if isinstance(value, dict)
    ]
    return {"data": row, "annotations": [{"result": results}]}


def _annotation(task: Task) -> list[Result] | None:
    """Give the results of a task's one annotation, or ``None`` if the task was only skipped."""
    answers = task.annotations or task.completions
    kept = [answer for answer in answers if not (answer.was_cancelled or answer.skipped)]
    if answers and not kept:
        return None
    kept = [answer for answer in kept if answer.ground_truth] or kept
    if len(kept) > 1:
        raise BadRecord(f"it has {len(kept)} annotations; keep one, or mark one as ground truth")
    return (kept[0].result or []) if kept else []


def _prediction(task: Task) -> list[Result]:
    """Give the results of a task's one prediction."""
    if len(task.predictions) > 1:
        raise BadRecord(f"it has {len(task.predictions)} predictions; keep those of one model")
    if not task.predictions:
        if any(answer.result for answer in task.annotations + task.completions):
            raise BadRecord(f"it has annotations but no `predictions`; add them, or {SWAPPED}")
        return []
    if isinstance(prediction := task.predictions[0], int):
        raise BadRecord("it has only the id of its prediction; export the predictions themselves")
    return prediction.result or []


def _picture(task: Task) -> str:
    """Find the path of a task's picture among its data, without the rest of its URL."""
    paths = {}
    for key, value in task.data.items():
        if isinstance(value, str):
            path, _, query = value.partition("?")
            paths[key] = parse_qs(query).get("d", [unquote(path)])[0]  # ?d= is a local file
    pictures = {p for p in paths.values() if image_stem(p) != re.split(r"[/\\]", p)[-1]}
    if "image" in paths:
        return paths["image"]
    if len(pictures) != 1:
        raise BadRecord(f"its data ({some(task.data)}) does not name one picture; call it `image`")
    return pictures.pop()


def _size(result: Result) -> Size | None:
    """Give the size of the image that a result states, in pixels."""
    return usable_size(result.original_width, result.original_height)


def _is_drawn(value: Value) -> bool:
    """Tell whether a value is a shape with an area. A keypoint has a width, but no height."""
    return any(one is not None for one in (value.height, value.radius_x, value.points, value.rle))


def _geometry(value: Value) -> tuple[object, ...]:
    """Give the coordinates of a value, by which two regions can be told apart."""
    return value.x, value.y, value.width, value.height, value.points


def _labels(value: Value) -> Iterator[str]:
    """List the labels of a value, whichever kind of control gave them."""
    yield from (*value.rectanglelabels, *value.polygonlabels, *value.ellipselabels, *value.labels)


def _label(region: Region) -> str:
    """Give a region's class, which is its first label, as in Label Studio's export to COCO."""
    for result in region.results:
        for label in _labels(result.value):
            return label
    if any(result.value.rle is not None for result in region.results):
        raise BadRecord("it has a brush mask, which is not read; export the masks as COCO")
    raise BadRecord("a region has no label; add one, or remove the region")


def _score(region: Region) -> float:
    """Give the score of a predicted region."""
    for result in region.results:
        for score in result.score, result.value.score:
            if score is not None:
                return score
    raise BadRecord("a predicted region needs a `score` of its own; add it")


def _shape(result: Result) -> Shape:
    """Read a region's geometry in pixels."""
    value, size = result.value, _size(result)
    if size is None:
        raise BadRecord("a region has no `original_width` and `original_height`; add them")
    width, height = size
    if value.points is not None:
        return polygon([v for x, y in value.points for v in (x * width / 100, y * height / 100)])
    is_ellipse = value.radius_x is not None
    across, down = (value.radius_x, value.radius_y) if is_ellipse else (value.width, value.height)
    if value.x is None or value.y is None or across is None or down is None:
        raise BadRecord(f"a region is no whole rectangle, polygon or ellipse; {AGAIN}")
    x, y = value.x * width / 100, value.y * height / 100
    across, down = across * width / 100, down * height / 100
    if is_ellipse:
        return ellipse(x, y, across, down, value.rotation)
    if not value.rotation:
        return Shape([x, y, x + across, y + down], [])
    turn = cmath.rect(1, math.radians(value.rotation % 360))
    offsets = 0, across, complex(across, down), complex(0, down)
    corners = [complex(x, y) + offset * turn for offset in offsets]
    return polygon([v for corner in corners for v in (corner.real, corner.imag)])
