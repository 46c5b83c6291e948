"""Records from many small files as one table, and that table as one source of a dataset."""

import math
import re
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias, TypeVar

import numpy as np

from refmap.conventions import BoxForm
from refmap.exceptions import InputError
from refmap.formats.files import File, canonical, class_name, image_stem
from refmap.formats.readers.unjoined import (
    Format,
    Image,
    Label,
    Outlines,
    Size,
    Unjoined,
    counted,
    distinct,
)
from refmap.formats.validate import REMOVE, Where, check_boxes, check_coordinates, check_scores
from refmap.kernel.dataset import Detections, Doubles, Indices, Notice, Truths

# An image, a class, and numbers: the box, a score or the difficult flag, and any outline.
BoxRecord: TypeAlias = tuple[str, str, list[float]]
Placed: TypeAlias = tuple[Path, int, BoxRecord]  # with its file, and its line or place there

Item = TypeVar("Item")
Parsed = TypeVar("Parsed")

FLAGS = {"": 0, "0": 0, "0.0": 0, "false": 0, "1": 1, "1.0": 1, "true": 1}
WHOLE_NUMBER = re.compile(r"(-?(?:0|[1-9][0-9]{0,17}))(?:\.0*)?")


class BadRecord(Exception):
    """The cause and the remedy. Whoever knows the place makes an `InputError` of it."""


class RecordTable(NamedTuple):
    """One row for each record."""

    images: list[str]
    image: Indices
    classes: list[Label]
    label: Indices
    box: Doubles
    last: Doubles  # the score, or the difficult flag
    where: Where
    form: BoxForm = "corners"
    relative: bool = False
    outlines: Outlines | None = None
    crowd: Sequence[bool] = ()  # of each record, if the format has the flag
    listed: Sequence[Image] | None = None  # all the images, if the files say more than their names
    inverted_remedy: str = REMOVE
    notices: tuple[Notice, ...] = ()


class NamedImages:
    """The images of a file that names each by its path."""

    def __init__(self) -> None:
        self._by_path: dict[str, Image] = {}
        self._paths: dict[str, str] = {}

    def add(self, path: str, size: Size | None) -> str:
        """The image's name, which is the stem of its file."""
        if known := self._by_path.get(path):
            if size and known.size and size != known.size:
                raise BadRecord(f"the image {path[:80]!r} has two different sizes; correct one")
            return known.name
        if not (name := image_stem(path)):
            raise BadRecord("it names no image; add one")
        if (other := self._paths.setdefault(name, path)) != path:
            raise BadRecord(
                f"the images {other[:80]!r} and {path[:80]!r} have one name; spell them alike if"
                " they are one image, or else rename one"
            )
        self._by_path[path] = Image(name, size=size)
        return name

    def sorted(self) -> list[Image]:
        return sorted(self._by_path.values(), key=lambda image: image.name + ".txt")


def number(text: str) -> float | None:
    """The number that some text spells, if it spells one."""
    try:
        return float(text)
    except ValueError:
        return None


def numbers(values: Sequence[str]) -> list[float]:
    """Values that must all be numbers."""
    try:
        return list(map(float, values))
    except ValueError:
        wrong = next(value for value in values if number(value) is None)
        raise BadRecord(
            f"{wrong[:40]!r} is not a number; write numbers such as 12.5, with spaces between them"
        ) from None


def flag(text: str, what: str) -> bool:
    """A flag that is set, clear or blank."""
    if text.lower() not in FLAGS:
        raise BadRecord(f"{what} holds {text[:40]!r}; write 0 or 1")
    return bool(FLAGS[text.lower()])


def bounding_box(points: Sequence[float]) -> list[float]:
    """The corners of the upright box around the x and y of some points."""
    if not all(map(math.isfinite, points)):  # min and max would pass over a NaN
        raise BadRecord("a point of the polygon is not finite; correct or remove it")
    return [min(points[::2]), min(points[1::2]), max(points[::2]), max(points[1::2])]


def rotated_corners(box: Sequence[float], degrees: float) -> list[float]:
    """The four corners of a box that is turned clockwise about its centre."""
    x1, y1, x2, y2 = box
    corners = [(x1, y1), (x2, y1), (x2, y2), (x1, y2)]
    if not degrees:
        return [value for corner in corners for value in corner]
    angle, centre = math.radians(degrees % 360), complex(x1 + x2, y1 + y2) / 2
    turn = complex(math.cos(angle), math.sin(angle))
    turned = [centre + (complex(*corner) - centre) * turn for corner in corners]
    return [value for point in turned for value in (point.real, point.imag)]


def unread_shapes(path: Path, kinds: Counter[str]) -> tuple[Notice, ...]:
    """Say that a labelling tool's points and lines are no objects."""
    listed = ", ".join(f"{count:,} of type {kind!r}" for kind, count in kinds.most_common(5))
    message = f"{path}: {counted(kinds.total(), 'shape')} without an area went unread ({listed})."
    return (Notice("shapes-unread", message),) if kinds else ()


def has_four_numbers(line: str) -> bool:
    """Whether a line has enough numbers near its end to be a box, in any layout."""
    return sum(number(word) is not None for word in line.split()[-5:]) >= 4


def class_id(text: str) -> int | None:
    """The id that a class is written as: ``3``, ``3.0``, or NumPy's ``3.000e+00``."""
    if "e+" in text.lower() and (value := number(text)) is not None:
        text = str(value)
    whole = WHOLE_NUMBER.fullmatch(text)
    return int(whole[1]) if whole else None


def placed(
    path: Path,
    items: Iterable[tuple[int, Item]],
    parse: Callable[[Item], Parsed | None],
    separator: str = ":",
) -> Iterator[tuple[Path, int, Parsed]]:
    """Each numbered item of a file, through ``parse``, which gives ``None`` to pass over one."""
    for place, item in items:
        try:
            parsed = parse(item)
        except BadRecord as error:
            raise InputError(f"{path}{separator}{place}: {error}") from None
        if parsed is not None:
            yield path, place, parsed


def line_records(
    files: Iterable[File], parse: Callable[[str, str], BoxRecord | None]
) -> Iterator[Placed]:
    """Each line of each file, through ``parse(stem of the file, line)``."""
    for file in files:
        stem = canonical(file.path.stem)
        for line, content in file.lines():
            try:
                record = parse(stem, content)
            except BadRecord as error:
                raise InputError(f"{file.path}:{line}: {error}{_doubt(file, line)}") from None
            if record:
                yield file.path, line, record


def _doubt(file: File, bad_line: int) -> str:
    """What the place of a bad row suggests about its whole file."""
    rows = dict(file.lines())
    if not any(map(has_four_numbers, rows.values())):
        return ". No row of this file is a box: it may be truncated, or a stray file to move away"
    if bad_line == max(rows) != min(rows) and not file.data.endswith((b"\n", b"\r")):
        return ". It is the last row and has no line break, so the file may be truncated"
    return ""


def collect(
    records: Iterable[Placed],
    *,
    ids: bool,
    separator: str = ":",
    outline: Literal["mask", "polygon"] = "mask",
) -> RecordTable:
    """Gather records. With ``ids``, classes that are all whole numbers are ids, not names."""
    images: dict[str, int] = {}
    names: dict[str, int] = {}
    paths, places, image, label, values = [], array("q"), array("q"), array("q"), array("d")
    points, ends = array("d"), array("q")
    for path, place, (image_name, name, row) in records:
        paths.append(path)
        places.append(place)
        image.append(images.setdefault(image_name, len(images)))
        label.append(names.setdefault(name, len(names)))
        values.extend(row[:5])
        points.extend(row[5:])
        ends.append(len(points))
    labels = [Label(class_id(name), None) for name in names]
    if not ids or any(one.id is None for one in labels):
        labels = [Label(None, class_name(name)) for name in names]
    classes, merged = distinct(labels)
    columns = np.array(values).reshape(-1, 5)
    return RecordTable(
        images=list(images),
        image=np.array(image, dtype=np.intp),
        classes=classes,
        label=merged[np.array(label, dtype=np.intp)],
        box=columns[:, :4].copy(),
        last=columns[:, 4].copy(),
        where=partial(_place, paths, separator, places),
        outlines=Outlines(outline, np.array(points), np.array(ends)) if points else None,
    )


def _place(paths: Sequence[Path], separator: str, places: Sequence[int], row: int) -> str:
    return f"{paths[row]}{separator}{places[row]}"


def as_truth(table: RecordTable, path: Path, kind: Format) -> Unjoined[Truths]:
    """The table as truths. It lists every image, even one without objects."""
    check_boxes(table.box, table.form, table.where, remedy=table.inverted_remedy)
    images = table.listed or []
    places: dict[str, int] = {}
    for place, image in enumerate(images):
        if places.setdefault(image.name, place) != place:
            raise InputError(f"{path}: two files describe the image {image.name!r}; remove one")
    count = len(table.image)
    truths = Truths(
        image=np.array([places[name] for name in table.images], dtype=np.intp)[table.image],
        label=table.label,
        box=table.box,
        form=table.form,
        record=np.arange(count),
        difficult=table.last != 0,
        crowd=np.array(table.crowd or np.zeros(count), dtype=bool),
        area=np.full(count, np.nan),
        annotation_id=np.full(count, None, dtype=object),
    )
    return Unjoined(
        path=str(path),
        format=kind,
        images=images,
        classes=table.classes,
        rows=truths,
        where=table.where,
        relative=table.relative,
        outlines=table.outlines,
        inverted_remedy=table.inverted_remedy,
        notices=table.notices,
    )


def as_detections(table: RecordTable, path: Path, kind: Format) -> Unjoined[Detections]:
    """The table as detections."""
    check_coordinates(table.box, table.where)
    check_scores(table.last, table.where)
    listed = {image.name: image for image in table.listed or ()}
    detections = Detections(
        image=table.image,
        label=table.label,
        box=table.box,
        form=table.form,
        record=np.arange(len(table.image)),
        score=table.last,
    )
    return Unjoined(
        path=str(path),
        format=kind,
        images=[listed.get(name) or Image(name) for name in table.images],
        classes=table.classes,
        rows=detections,
        where=table.where,
        relative=table.relative,
        outlines=table.outlines,
        inverted_remedy=table.inverted_remedy,
        notices=table.notices,
    )
