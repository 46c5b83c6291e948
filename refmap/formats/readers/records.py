"""Parsing one record, and naming its place if that fails."""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import msgspec

from refmap.exceptions import InputError
from refmap.formats.files import File, canonical

# An image, a class, and numbers: the box, a score or the difficult flag, and any outline.
BoxRecord: TypeAlias = tuple[str, str, list[float]]
Placed: TypeAlias = tuple[Path, int, BoxRecord]  # with its file, and its line or place there

Item = TypeVar("Item")
Parsed = TypeVar("Parsed")

FLAGS = {"": 0, "0": 0, "0.0": 0, "false": 0, "1": 1, "1.0": 1, "true": 1}
WHOLE_NUMBER = re.compile(r"(-?(?:0|[1-9][0-9]{0,17}))(?:\.0*)?")


class BadRecord(Exception):
    """A fault in one record, with its remedy. The caller adds the place, as an `InputError`."""


def number(text: str) -> float | None:
    """Parse text as a number, or give ``None`` if it is not one."""
    try:
        return float(text)
    except ValueError:
        return None


def numbers(values: Sequence[str]) -> list[float]:
    """Parse values that must all be numbers."""
    try:
        return list(map(float, values))
    except ValueError:
        wrong = next(value for value in values if number(value) is None)
        raise BadRecord(
            f"{wrong[:40]!r} is not a number; write numbers such as 12.5, with spaces between them"
        ) from None


def flag(text: str, what: str) -> bool:
    """Parse a flag such as ``1``, ``0`` or ``true``. A blank one is not set."""
    if text.lower() not in FLAGS:
        raise BadRecord(f"{what} holds {text[:40]!r}; write 0 or 1")
    return bool(FLAGS[text.lower()])


def bounding_box(points: Sequence[float]) -> list[float]:
    """Give the upright box (xyxy) around some points, which are listed as x, y, x, y."""
    if not all(map(math.isfinite, points)):  # min and max would pass over a NaN
        raise BadRecord("a point of the polygon is not finite; correct or remove it")
    return [min(points[::2]), min(points[1::2]), max(points[::2]), max(points[1::2])]


def rotated_corners(box: Sequence[float], degrees: float) -> list[float]:
    """Give x and y of the four corners of a box (xyxy) turned clockwise about its centre."""
    x1, y1, x2, y2 = box
    corners = [(x1, y1), (x2, y1), (x2, y2), (x1, y2)]
    if not degrees:
        return [value for corner in corners for value in corner]
    angle, centre = math.radians(degrees % 360), complex(x1 + x2, y1 + y2) / 2
    turn = complex(math.cos(angle), math.sin(angle))
    turned = [centre + (complex(*corner) - centre) * turn for corner in corners]
    return [value for point in turned for value in (point.real, point.imag)]


def has_four_numbers(line: str) -> bool:
    """Tell whether a line has enough numbers near its end to be a box, in any layout."""
    return sum(number(word) is not None for word in line.split()[-5:]) >= 4


def class_id(text: str) -> int | None:
    """Parse a class id such as ``3``, ``3.0`` or NumPy's ``3.000e+00``; a name gives ``None``."""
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
    """Parse each numbered item of a file, and name its place in an error. ``None`` skips one."""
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
    """Parse each line of each file by ``parse(stem of the file, line)``; ``None`` skips one."""
    for file in files:
        stem = canonical(file.path.stem)
        for line, content in file.lines():
            try:
                record = parse(stem, content)
            except BadRecord as error:
                raise InputError(f"{file.path}:{line}: {error}{_hint(file, line)}") from None
            if record:
                yield file.path, line, record


def _hint(file: File, bad_line: int) -> str:
    """Add to the error for a bad row that its file may be truncated or stray, if that fits."""
    rows = dict(file.lines())
    if not any(map(has_four_numbers, rows.values())):
        return ". No row of this file is a box: it may be in another format, or a stray file"
    if bad_line == max(rows) != min(rows) and not file.data.endswith((b"\n", b"\r")):
        return ". It is the last row and has no line break, so the file may be truncated"
    return ""


def json_records(file: File, schema: Any, remedy: str) -> Any:
    """Decode a JSON file into the types of a schema. ``remedy`` ends the error if it differs."""
    try:
        return msgspec.json.decode(file.text(), type=schema, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{file.path}: {error}; {remedy}") from None
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{file.path}: not readable JSON ({error}); write it again") from None


def json_document(file: File) -> Any:
    """Decode a JSON file of any form, with the ``NaN`` that Python and pandas write."""
    try:
        return json.loads(file.text())
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file.path}: not readable JSON ({error}); write it again") from None


def converted(file: File, value: Any, schema: Any, remedy: str) -> Any:
    """Convert part of a decoded file to the types of a schema, or refuse the file."""
    try:
        return msgspec.convert(value, schema, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{file.path}: {error}; {remedy}") from None
