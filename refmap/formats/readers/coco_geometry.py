"""The boxes and shapes of COCO records. Shapes stay unparsed until a protocol scores them."""

import struct
from collections.abc import Iterable, Sequence
from typing import Any, Literal

import msgspec
import numpy as np

from refmap.formats.readers.coco_schema import FOUR_NUMBERS, Record
from refmap.formats.readers.unjoined import Image
from refmap.formats.shapes.coco import KEYS, boxes_round, shapes_of
from refmap.formats.shapes.compressed import CompressedMasks
from refmap.formats.shapes.lazy import LazyShapes
from refmap.formats.shapes.masks import is_empty
from refmap.formats.shapes.values import ShapeValues
from refmap.formats.validate import Where, refuse_first
from refmap.kernel.dataset import Float64s, Indices

BOX = struct.Struct("4d")


def packed(numbers: Sequence[float], kind: Literal["d", "n"]) -> bytes:
    """Give numbers as the bytes of an array of float64 (``"d"``) or of indices (``"n"``).

    ``struct`` converts a list twice as fast as NumPy does.
    """
    return struct.Struct(f"{len(numbers)}{kind}").pack(*numbers)


class Geometry:
    """Collects the boxes and the unparsed shapes of one source's records."""

    def __init__(self, *, compressed: bool = False) -> None:
        """Start with no records. ``compressed`` says that each will be a ``MaskDetection``."""
        self._boxes = bytearray()
        self._odd_lengths: dict[int, int] = {}  # by row, of each `bbox` that is not four numbers
        self._columns: dict[str, Any] = {}  # a list for each key, which may stop short of the end
        if compressed:
            self._columns["segmentation"] = CompressedMasks()

    def __len__(self) -> int:
        return len(self._boxes) // BOX.size

    def __getstate__(self) -> dict[str, Any]:
        """Pack each column of raw JSON as one JSON list, which a fork sends far more quickly."""
        columns = {
            key: msgspec.json.encode(column) if isinstance(column, list) else column
            for key, column in self._columns.items()
        }
        return vars(self) | {"_columns": columns}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Take the packed columns apart again, leaving their values unparsed."""
        vars(self).update(state)
        for key, column in self._columns.items():
            if isinstance(column, bytes):
                self._columns[key] = msgspec.json.decode(column, type=list[msgspec.Raw])

    def add(self, records: Sequence[Record[Any]]) -> None:
        """Add the next records of the source."""
        for record in records:
            if (
                record.segmentation is not None
                or record.keypoints is not None
                or record.polygon is not None
                or record.poly is not None
            ):
                self._add_shapes(records)
                break
        boxes = [record.bbox or () for record in records]
        if set(map(len, boxes)) != {4}:
            rows = enumerate(boxes, start=len(self))
            self._odd_lengths |= {row: len(box) for row, box in rows if len(box) != 4}
            boxes = [box if len(box) == 4 else (0, 0, 0, 0) for box in boxes]
        self.add_boxes(boxes)

    def add_boxes(self, boxes: Iterable[Sequence[float]]) -> None:
        """Add records that are only boxes, given as rows of x, y, width and height."""
        numbers: list[float] = []
        for box in boxes:
            numbers += box
        self._boxes += packed(numbers, "d")

    def add_array(self, boxes: Float64s) -> None:
        """Add records that are only boxes, given as an ``(N, 4)`` array in ``xywh`` format."""
        self._boxes += boxes.tobytes()

    def extend(self, other: "Geometry") -> None:
        """Add the records that another has collected from the next part of the source."""
        for key, values in other._columns.items():
            self._column(key).extend(values)
        self._odd_lengths |= {len(self) + row: n for row, n in other._odd_lengths.items()}
        self._boxes += other._boxes

    def _add_shapes(self, records: Sequence[Record[Any]]) -> None:
        """Keep the records' shapes. Their boxes must not have been added yet."""
        columns = {"segmentation": [record.segmentation for record in records]}
        if [r for r in records if r.polygon is not None or r.poly is not None]:
            columns["polygon"] = [r.poly if r.polygon is None else r.polygon for r in records]
        if [record for record in records if record.keypoints is not None]:
            columns["keypoints"] = [record.keypoints for record in records]
            columns["num_keypoints"] = [getattr(r, "num_keypoints", None) for r in records]
        for key, values in columns.items():
            self._column(key).extend(values)

    def _column(self, key: str) -> Any:
        """Give a key's value in each record so far, with ``None`` where a record lacks the key."""
        column = self._columns.setdefault(key, [])
        column.extend([None] * (len(self) - len(column)))
        return column

    def read(
        self, where: Where, image: Indices, images: Sequence[Image], area: Float64s | None = None
    ) -> tuple[Float64s, LazyShapes, bool]:
        """Give every record's box, the shapes, and whether every record states its box.

        A record without a box gets the bounding box of its shape. Only ground truth has ``area``.
        """
        box = np.frombuffer(self._boxes).reshape(-1, 4)
        length = np.full(len(box), 4, dtype=np.int32)
        length[list(self._odd_lengths)] = list(self._odd_lengths.values())
        refuse_first(
            (length != 0) & (length != 4),
            where,
            lambda i: f"`bbox` has {length[i]} numbers; {FOUR_NUMBERS}",
        )
        kinds = [
            kind
            for kind, key in KEYS.items()
            if not len(box) or any(map(_holds_a_shape, self._columns.get(key, ())))
        ]
        shapeless, boxed_by = length == 0, {}
        for kind in kinds:
            values = self._column(KEYS[kind])
            rows = [
                row for row in np.flatnonzero(shapeless).tolist() if _holds_a_shape(values[row])
            ]
            shapeless[rows], boxed_by[kind] = False, rows
        refuse_first(shapeless, where, lambda _: f"it has no `bbox` and no shape; {FOUR_NUMBERS}")
        shapes = shapes_of(
            lambda key: ShapeValues(self._column(key), where),
            kinds,
            where,
            box=box,
            image=image,
            image_sizes=np.array([one.size or (np.nan, np.nan) for one in images]).reshape(-1, 2),
            area=area,
        )
        for kind, rows in boxed_by.items():
            if rows:
                column = ShapeValues(self._column(KEYS[kind]), where)
                box[rows] = boxes_round(shapes, kind, column, is_truth=area is not None)[rows]
        return box, shapes, not self._odd_lengths


def _holds_a_shape(value: Any) -> bool:
    """Tell whether a shape's key holds something. Raw JSON is empty if only brackets or null."""
    if type(value) is msgspec.Raw:
        return bytes(value).strip(b'[]{}", \t\r\n') not in (b"", b"null")
    return not is_empty(value)
