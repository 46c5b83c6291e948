"""The ground truth or the detections as a reader finds them, before the two sources are joined."""

import re
import unicodedata
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Generic, Literal, NamedTuple, Self, TypeAlias, TypeVar

import numpy as np

from refmap.formats import limits
from refmap.formats.files import canonical
from refmap.formats.validate import REMOVE, Where
from refmap.kernel.dataset import Float64s, Indices, Notice, Rows

Format: TypeAlias = Literal[
    "coco",
    "voc",
    "yolo",
    "text",
    "csv",
    "cvat",
    "labelme",
    "darknet",
    "open-images",
    "dota",
    "records",
    "via",
    "label-studio",
    "createml",
    "keras",
]
BoxLayout: TypeAlias = Literal["xyxy", "xywh", "cxcywh", "xyxy-rel", "xywh-rel", "cxcywh-rel"]
Role: TypeAlias = Literal["truth", "detections"]
Id: TypeAlias = int | str
Size: TypeAlias = tuple[float, float]
Key = TypeVar("Key", bound=Hashable)

DIAGNOSE = "`refmap diagnose` can look for the cause"
FREE_LAYOUT = ("text", "csv", "records")  # the formats whose box layout an option may state
SWAPPED = "check that the arguments are not swapped: the ground truth comes first"


class Parsing(NamedTuple):
    """One way to parse a source's files."""

    format: Format
    layout: BoxLayout | None = None


class Image(NamedTuple):
    """An image as one source knows it."""

    name: str  # its id in COCO, and elsewhere the name of its file
    file: str | None = None  # the stem of the picture's own file, where that is stated
    size: Size | None = None
    picture: str | None = None  # the picture's file, as stated or as found
    verified: tuple[Id, ...] | None = None  # classes that were looked for, beside those annotated
    not_exhaustive: tuple[Id, ...] | None = None  # classes of which only some objects are annotated
    id: str | None = None  # what a table's column of image ids holds for it


def picture_key(image: Image) -> str:
    """Give the key of an image's picture: the path that is stated, or else its stem."""
    return image.picture or image.file or image.name


class Label(NamedTuple):
    """A class as one source knows it: by id, by name, or by both."""

    id: Id | None
    name: str | None

    def text(self) -> str:
        """Give the class's name, or else its id as text."""
        return canonical(str(self.id)) if self.name is None else self.name


UNCLASSED = Label(None, "object")  # the one class of a source that states no classes


class RawPoints(NamedTuple):
    """The points of each record, in the units of its box, until the images' sizes are known.

    A mask or a polygon is x and y of each point, with a point of NaN between the rings of a mask.
    A pose is x, y and visibility of each keypoint. A record that is only a box has no points.
    """

    kind: Literal["mask", "polygon", "keypoints"]
    values: Float64s
    ends: Indices

    def lengths(self) -> Indices:
        """Count the values of each record."""
        return np.diff(self.ends, prepend=0)


@dataclass(frozen=True, eq=False, kw_only=True)
class Unjoined(Generic[Rows]):
    """Boxes that point into this source's own lists of images and classes."""

    path: str
    format: Format
    images: Sequence[Image]
    classes: Sequence[Label]
    rows: Rows
    where: Where
    declared: bool = False  # the classes come from a list, not merely from the boxes
    relative: bool = False  # the boxes are fractions of their images
    outlines: RawPoints | None = None
    dropped: int = 0  # records that were read, and are no longer among the rows
    inverted_remedy: str = REMOVE  # for a box with a negative size
    frequency: Mapping[Id, str] | None = None  # of each class: rare, common or frequent
    benchmark: str | None = None  # the protocol that such files are made for
    listed_image_ids: tuple[Id, ...] | None = None  # as a COCO dataset writes and orders them
    corner_or_centre: bool = False  # a table's x and y, held as a corner, may be a centre
    notices: tuple[Notice, ...] = ()

    def place(self, row: int) -> str:
        """Name the place where a row was read, even if others have been taken out since."""
        return self.where(int(self.rows.record[row]))

    def first(self, column: Indices, value: int) -> str:
        """Name the place of the first row that has this value in a column, or else the source.

        A class or an image can be without rows, as when its file is empty.
        """
        rows = np.flatnonzero(column == value)
        return self.place(int(rows[0])) if len(rows) else self.path

    def noting(self, code: str, message: str) -> Self:
        """Copy this source, with one more notice."""
        return replace(self, notices=(*self.notices, Notice(code, message)))


def distinct(keys: Sequence[Key]) -> tuple[list[Key], Indices]:
    """List the different keys in order of first appearance, and each row's place among them."""
    places = {key: place for place, key in enumerate(dict.fromkeys(keys))}
    return list(places), np.fromiter(map(places.__getitem__, keys), np.intp, len(keys))


def in_id_order(ids: Iterable[Id]) -> list[Id]:
    """Sort ids as numbers, or as text if any id is text (:clause:`dataset.records`)."""
    listed = list(ids)
    return sorted(listed, key=str if any(isinstance(one, str) for one in listed) else int)


def letters_of(name: str) -> str:
    """Reduce a class name to what its usual spellings share: no case, spaces or separators."""
    return re.sub(r"[ _.-]", "", unicodedata.normalize("NFKC", name)).casefold()


def usable_size(width: object, height: object) -> Size | None:
    """Parse an image's size. The zeros and blanks of tools that lack it give ``None``."""
    try:
        across, down = float(str(width)), float(str(height))
    except ValueError:
        return None
    is_usable = 0 < across <= limits.IMAGE_SIDE and 0 < down <= limits.IMAGE_SIDE
    return (across, down) if is_usable else None


def some(names: Iterable[object], most: int = 5) -> str:
    """Quote the first few items of a list, and count the rest, for a message."""
    listed = list(names)
    more = f" and {len(listed) - most:,} more" if len(listed) > most else ""
    return ", ".join(map(repr, listed[:most])) + more


def counted(count: int, noun: str) -> str:
    """Write a number with its noun, such as ``1 class`` or ``2 classes``."""
    ending = "" if count == 1 else "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{ending}"
