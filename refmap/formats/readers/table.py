"""Records from many small files as one table, and that table as one source of a dataset."""

import re
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np

from refmap.conventions import BoxForm
from refmap.exceptions import InputError
from refmap.formats.files import File, canonical, class_name
from refmap.formats.readers.unjoined import Format, Image, Label, Unjoined, distinct
from refmap.formats.validate import Where, check_scores
from refmap.kernel.dataset import Detections, Doubles, Indices, Truths

# An image, a class, and five numbers: the box, then a score or the difficult flag.
BoxRecord: TypeAlias = tuple[str, str, list[float]]
Placed: TypeAlias = tuple[Path, int, BoxRecord]  # with its file, and its line or place there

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


def has_four_numbers(line: str) -> bool:
    """Whether a line has enough numbers near its end to be a box, in any layout."""
    return sum(number(word) is not None for word in line.split()[-5:]) >= 4


def class_id(text: str) -> int | None:
    """The id that a class is written as: ``3``, ``3.0``, or NumPy's ``3.000e+00``."""
    if "e+" in text.lower() and (value := number(text)) is not None:
        text = str(value)
    whole = WHOLE_NUMBER.fullmatch(text)
    return int(whole[1]) if whole else None


def line_records(files: Iterable[File], parse: Callable[[str, str], BoxRecord]) -> Iterator[Placed]:
    """Each line of each file, through ``parse(stem of the file, line)``."""
    for file in files:
        stem = canonical(file.path.stem)
        for line, content in file.lines():
            try:
                yield file.path, line, parse(stem, content)
            except BadRecord as error:
                raise InputError(f"{file.path}:{line}: {error}{_doubt(file, line)}") from None


def _doubt(file: File, bad_line: int) -> str:
    """What the place of a bad row suggests about its whole file."""
    rows = dict(file.lines())
    if not any(map(has_four_numbers, rows.values())):
        return ". No row of this file is a box: it may be truncated, or a stray file to move away"
    if bad_line == max(rows) != min(rows) and not file.data.endswith((b"\n", b"\r")):
        return ". It is the last row and has no line break, so the file may be truncated"
    return ""


def collect(records: Iterable[Placed], *, ids: bool, separator: str = ":") -> RecordTable:
    """Gather records. With ``ids``, classes that are all whole numbers are ids, not names."""
    images: dict[str, int] = {}
    names: dict[str, int] = {}
    paths, places, image, label, values = [], array("q"), array("q"), array("q"), array("d")
    for path, place, (image_name, name, five) in records:
        paths.append(path)
        places.append(place)
        image.append(images.setdefault(image_name, len(images)))
        label.append(names.setdefault(name, len(names)))
        values.extend(five)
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
        where=lambda row: f"{paths[row]}{separator}{places[row]}",
    )


def as_truth(
    table: RecordTable, images: Sequence[Image], path: Path, kind: Format
) -> Unjoined[Truths]:
    """The table as truths. ``images`` has one entry for each file, even an empty one."""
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
        crowd=np.zeros(count, dtype=bool),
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
    )


def as_detections(table: RecordTable, path: Path, kind: Format) -> Unjoined[Detections]:
    """The table as detections."""
    check_scores(table.last, table.where)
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
        images=[Image(name) for name in table.images],
        classes=table.classes,
        rows=detections,
        where=table.where,
        relative=table.relative,
    )
