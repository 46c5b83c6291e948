"""The fields of COCO results as arrays, with no Python step per record where a file allows it."""

import struct
from collections import defaultdict
from collections.abc import Mapping
from itertools import count
from operator import itemgetter
from typing import NamedTuple, TypeAlias

import msgspec
import numpy as np

from refmap.formats.files import File
from refmap.formats.readers.coco_geometry import PACKED_BOX, Geometry
from refmap.formats.readers.coco_schema import (
    ABSENT,
    UNREADABLE,
    FourNumbers,
    Piece,
    list_pieces,
    result_pieces,
)
from refmap.formats.readers.unjoined import Id, Key
from refmap.kernel.dataset import Doubles, Indices

ImageKey: TypeAlias = Id | tuple[Id, str]  # with the name of its file, if a result gives one
TABLED_IDS = 1 << 20  # ids below it are numbered through a table; COCO's are


class Columns(NamedTuple):
    """Ids in order of first appearance, and for each record its places among them."""

    image_keys: list[ImageKey]
    class_ids: list[Id]
    image: Indices
    label: Indices
    score: Doubles
    last: Piece  # if the results are a dataset, it has the images and categories


class BareResult(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    """What most detectors write. All doubles, it has one width in MessagePack."""

    image_id: float
    category_id: float
    score: float
    bbox: FourNumbers


PACKED_RESULT = np.dtype(  # the gaps hold the keys, and a byte that gives each thing's type
    [
        ("gap 1", f"V{3 + len('image_id')}"),
        ("image", ">f8"),
        ("gap 2", f"V{2 + len('category_id')}"),
        ("label", ">f8"),
        ("gap 3", f"V{2 + len('score')}"),
        ("score", ">f8"),
        ("gap 4", f"V{1 + len('bbox')}"),
        ("box", PACKED_BOX),
    ]
)


def result_columns(source: object, path: str, geometry: Geometry) -> Columns:
    """Every record's ids and score. Its box and shapes go to ``geometry``."""
    bare = of_bare_results(source, geometry) if isinstance(source, File) else None
    return bare or of_any_results(source, path, geometry)


def of_any_results(source: object, path: str, geometry: Geometry) -> Columns:
    image_keys: dict[ImageKey, int] = defaultdict(count().__next__)  # each with its place
    class_ids: dict[Id, int] = defaultdict(count().__next__)
    columns = bytearray(), bytearray(), bytearray()  # they grow in place, as arrays cannot
    for piece in result_pieces(source, path):
        records = piece.annotations
        keys = [r.image_id if r.file_name is None else (r.image_id, r.file_name) for r in records]
        columns[0].extend(numbered(keys, image_keys).data)
        columns[1].extend(numbered([record.category_id for record in records], class_ids).data)
        columns[2].extend(struct.pack(f"{len(records)}d", *[record.score for record in records]))
        geometry.add(records)
    image, label = (np.frombuffer(column, np.intp) for column in columns[:2])
    score = np.frombuffer(columns[2], np.float64)
    return Columns(list(image_keys), list(class_ids), image, label, score, piece)


def of_bare_results(file: File, geometry: Geometry) -> Columns | None:
    """The same in half the time; ``None`` unless every record is bare, with small whole ids."""
    decoder = msgspec.json.Decoder(list[BareResult])
    image_ids, class_ids, scores, boxes = columns = [bytearray() for _ in range(4)]
    for text in list_pieces(file):
        try:
            records = decoder.decode(text)
        except UNREADABLE:
            return None
        packed = msgspec.msgpack.encode(records)
        start = len(packed) - PACKED_RESULT.itemsize * len(records)
        rows = np.frombuffer(packed, PACKED_RESULT, offset=start)
        fields = rows["image"], rows["label"], rows["score"], rows["box"]["numbers"]["value"]
        for column, field in zip(columns, fields, strict=True):
            column.extend(field.astype(np.float64).data)
    ids = np.frombuffer(image_ids), np.frombuffer(class_ids)
    small = all(np.all((one >= 0) & (one < TABLED_IDS) & (one == np.floor(one))) for one in ids)
    if not (scores and small) or ABSENT in np.frombuffer(boxes)[::4]:
        return None
    geometry.add_boxes(boxes)
    (images, image), (classes, label) = (_distinct(one.astype(np.int64)) for one in ids)
    return Columns([*images], [*classes], image, label, np.frombuffer(scores), Piece([]))


def _distinct(ids: Indices) -> tuple[list[int], Indices]:
    """The ids in order of first appearance, and each row's place among them."""
    first_row = np.full(ids.max() + 1, len(ids))
    np.minimum.at(first_row, ids, np.arange(len(ids)))
    used = ids[np.sort(first_row[first_row < len(ids)])]
    first_row[used] = np.arange(len(used))
    return used.tolist(), first_row[ids]


def numbered(ids: list[Key], numbers: Mapping[Key, int]) -> Indices:
    """Each id's number. These two calls are faster than a loop, or than NumPy on a list."""
    found = itemgetter(*ids)(numbers) if len(ids) > 1 else [numbers[one] for one in ids]
    return np.frombuffer(bytearray(struct.pack(f"{len(ids)}n", *found)), np.intp)
