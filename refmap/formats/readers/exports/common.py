"""What the readers of labelling tools' files share."""

import cmath
import math
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from refmap.formats.files import image_stem
from refmap.formats.readers.records import BadRecord
from refmap.formats.readers.unjoined import (
    Image,
    Size,
    counted,
)
from refmap.kernel.dataset import Notice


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


def ellipse(x: float, y: float, rx: float, ry: float, degrees: float = 0) -> list[float]:
    """An ellipse as a polygon, turned clockwise. Its extreme points are among the vertices."""
    turn = cmath.rect(1, math.radians(degrees % 360))
    extremes = [
        math.atan2(-ry * turn.imag, rx * turn.real),
        math.atan2(ry * turn.real, rx * turn.imag),
    ]
    angles = {(first + step * math.tau / 32) % math.tau for first in extremes for step in range(32)}
    points = [complex(rx * math.cos(t), ry * math.sin(t)) * turn for t in sorted(angles)]
    return [value for point in points for value in (x + point.real, y + point.imag)]


def shape_notices(path: Path, kinds: Counter[str], painted: int) -> Iterator[Notice]:
    """Say that points and lines are no objects, and that a painted mask gives only its box."""
    if kinds:
        listed = ", ".join(f"{count:,} of type {kind!r}" for kind, count in kinds.most_common(5))
        message = f"{counted(kinds.total(), 'shape')} without an area went unread ({listed})."
        yield Notice("shapes-unread", f"{path}: {message}")
    if painted:
        yield Notice(
            "box-as-mask",
            f"{path}: of {counted(painted, 'painted mask')}, only the box was read. To score the"
            " masks themselves, export them as COCO.",
        )
