"""What Ultralytics checks in a file of labels before it scores the image."""

from typing import NamedTuple

import numpy as np

from refmap.formats.files import File
from refmap.formats.readers.records import BadRecord, numbers
from refmap.formats.readers.yolo import Skeleton, holds_pose

TOLERANCE = 0.01  # how far later releases let a value lie outside 0 to 1


class Fault(NamedTuple):
    """A reason to drop an image."""

    text: str  # the place and the cause
    certain: bool  # every release drops the image, and not only some


def fault_of(file: File, classes: int | None, skeleton: Skeleton | None) -> Fault | None:
    """The first fault for which every release drops the image, or else for which some do."""
    doubtful, polygons = None, set()
    for line, content in file.lines():
        try:
            label, *shape = numbers(content.split())
            values = _checked(label, shape, classes, skeleton)
        except BadRecord as error:
            return Fault(f"{file.path}:{line}: {str(error).partition(';')[0]}", certain=True)
        if outside := [value for value in values if not 0 <= value <= 1]:
            worst = max(outside, key=lambda value: abs(value - 0.5))
            certain = not abs(worst - 0.5) <= 0.5 + TOLERANCE
            doubtful = Fault(f"{file.path}:{line}: {worst:g} lies outside 0 to 1", certain)
            if certain:
                break
        polygons.add(len(shape) > 4 and not holds_pose(shape, skeleton))
        if len(polygons) == 2 and not doubtful:
            doubtful = Fault(f"{file.path}:{line}: the file mixes boxes and polygons", False)
    return doubtful


def _checked(
    label: float, shape: list[float], classes: int | None, skeleton: Skeleton | None
) -> list[float]:
    """The values that must lie from 0 to 1: a centre and a size, or a pose's points."""
    if not (label.is_integer() and 0 <= label < (classes or np.inf)):
        raise BadRecord(f"{label:g} is not the id of a class")
    if any(value != value for value in shape):
        raise BadRecord("a value is not a number")
    if pose := holds_pose(shape, skeleton):
        box = [min(value, 1) for value in shape[:4]]  # of these, only the sign is checked
        return [*box, *shape[4 :: pose.values], *shape[5 :: pose.values]]
    if skeleton or len(shape) < 4 or len(shape) % 2:
        raise BadRecord(f"the row has {len(shape) + 1} values")
    if len(shape) == 4:
        if min(shape[2:]) < 0:
            raise BadRecord("the box has a negative size")
        return shape
    ranges = [(min(axis), max(axis)) for axis in (shape[::2], shape[1::2])]
    return [value for low, high in ranges for value in ((low + high) / 2, high - low)]


def without_repeats(file: File) -> tuple[File, list[int]]:
    """The file with each row that equals an earlier one in float32 left blank, and those lines."""
    seen: dict[bytes, int] = {}
    repeats = []
    with np.errstate(over="ignore"):
        for line, content in file.lines():
            row = np.array(numbers(content.split()), dtype=np.float32) + 0  # -0 becomes 0
            if seen.setdefault(row.tobytes(), line) != line:
                repeats.append(line)
    if not repeats:
        return file, []
    lines = file.text().splitlines()
    for line in repeats:
        lines[line - 1] = ""
    return file._replace(data="\n".join(lines).encode()), repeats
