"""The boxes and shapes of COCO records. A file's shapes are read again when they are wanted."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np

from refmap.exceptions import InputError
from refmap.formats.files import File
from refmap.formats.readers.coco_schema import (
    ABSENT,
    UNREADABLE,
    FourNumbers,
    Placed,
    TruthFile,
    decoded,
    result_pieces,
)
from refmap.formats.readers.unjoined import Image, Role
from refmap.formats.shapes.coco import KEYS, boxes_round, shapes_of
from refmap.formats.shapes.lazy import LazyShapes
from refmap.formats.shapes.masks import is_empty
from refmap.formats.validate import Where, refuse_first
from refmap.kernel.dataset import Doubles, Indices

NO_BOX = FourNumbers()
PACKED_BOX = np.dtype([("head", "u1"), ("numbers", [("tag", "u1"), ("value", ">f8")], 4)])
FOUR_NUMBERS = "a box is four finite numbers, [x, y, width, height]"


class Geometry:
    """Collects the boxes of one source, and notes which kinds of shape its records have."""

    def __init__(self, source: object, path: str, role: Role) -> None:
        self.source, self.path, self.role = source, path, role
        self._boxes = bytearray()
        self._kinds: set[str] = set()
        self._in_memory: list[Placed[Any]] = []
        self._holders: dict[str, list[int]] = {kind: [] for kind in KEYS}  # among those with no box
        self._rows = 0

    def add(self, records: Sequence[Placed[Any]]) -> None:
        # MessagePack gives every double one width, which is the fastest way into an array.
        packed = msgspec.msgpack.encode([record.bbox or NO_BOX for record in records])
        start = len(packed) - PACKED_BOX.itemsize * len(records)
        box = np.frombuffer(packed, PACKED_BOX, offset=start)["numbers"]["value"].astype(np.float64)
        shaped = [
            r for r in records if not r.segmentation is r.keypoints is r.polygon is r.poly is None
        ]
        boxless = np.flatnonzero(box[:, 0] == ABSENT).tolist()
        for kind, key in KEYS.items() if shaped else ():
            given = (value for value in map(_getter(key), shaped) if value is not None)
            if kind in self._kinds or any(map(_holds, given)):
                self._kinds.add(kind)
                held = (i for i in boxless if _holds(_getter(key)(records[i])))
                self._holders[kind] += [self._rows + i for i in held]
        if not isinstance(self.source, File):
            self._in_memory += records
        self._boxes.extend(box.tobytes())
        self._rows += len(records)

    def add_boxes(self, doubles: bytearray) -> None:
        """All the records of a file that has boxes and no shapes, four numbers for each."""
        self._boxes = doubles

    def read(
        self, where: Where, image: Indices, images: Sequence[Image], area: Doubles | None = None
    ) -> tuple[Doubles, LazyShapes, bool]:
        """Every record's box, the shapes, and whether every record states its box."""
        box = np.frombuffer(self._boxes).reshape(-1, 4)
        boxless = box[:, 0] == ABSENT
        refuse_first(
            ~boxless & (box[:, 3] == ABSENT), where, lambda _: f"`bbox` is short; {FOUR_NUMBERS}"
        )
        shapeless = boxless.copy()
        for rows in self._holders.values():
            shapeless[rows] = False
        refuse_first(shapeless, where, lambda _: f"it has no `bbox` and no shape; {FOUR_NUMBERS}")
        box[boxless] = 0
        sizes = np.array([one.size or (np.nan, np.nan) for one in images]).reshape(-1, 2)
        kinds = [kind for kind in KEYS if kind in self._kinds or not len(box)]
        shapes = shapes_of(
            self._column, kinds, where, box=box, image=image, image_sizes=sizes, area=area
        )
        unfilled = boxless.copy()
        for kind in kinds:
            holders = np.array(self._holders[kind], dtype=np.intp)
            if len(holders := holders[unfilled[holders]]):
                box[holders] = boxes_round(shapes, kind, self.role == "truth")[holders]
                unfilled[holders] = False
        return box, shapes, not boxless.any()

    def _column(self, key: str) -> Iterable[Any]:
        if isinstance(self.source, File):
            return Reread(self.source, self.path, self.role, key)
        return list(map(_getter(key), self._in_memory))


@dataclass(frozen=True)
class Reread:
    """One key of each record in a file's bytes, decoded one record at a time."""

    file: File
    path: str
    role: Role
    key: str

    def __iter__(self) -> Iterator[Any]:
        if self.role == "truth":
            pieces: Iterable[Any] = [decoded(self.file, TruthFile, self.path)]
        else:
            pieces = result_pieces(self.file, self.path)
        records = (record for piece in pieces for record in piece.annotations)
        for row, value in enumerate(map(_getter(self.key), records)):
            try:
                yield _plain(value)
            except UNREADABLE as error:
                raise InputError(
                    f"{self.path}: the `{self.key}` of record {row} cannot be read ({error});"
                    " correct it"
                ) from None


def _getter(key: str) -> Callable[[Placed[Any]], Any]:
    if key == "polygon":
        return lambda record: record.poly if record.polygon is None else record.polygon
    return attrgetter(key)


def _plain(value: Any) -> Any:
    return msgspec.json.decode(value) if type(value) is msgspec.Raw else value


def _holds(value: Any) -> bool:
    """Whether a key holds something. Raw JSON is empty if it is only brackets, or null."""
    if type(value) is msgspec.Raw:
        return bytes(value).strip(b'[]{}", \t\r\n') not in (b"", b"null")
    return not is_empty(value)
