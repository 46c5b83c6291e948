"""What the readers of labelling tools' files share."""

from collections import Counter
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


def unread_shapes(path: Path, kinds: Counter[str]) -> tuple[Notice, ...]:
    """Say that a labelling tool's points and lines are no objects."""
    listed = ", ".join(f"{count:,} of type {kind!r}" for kind, count in kinds.most_common(5))
    message = f"{path}: {counted(kinds.total(), 'shape')} without an area went unread ({listed})."
    return (Notice("shapes-unread", message),) if kinds else ()
