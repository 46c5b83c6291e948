"""The ids and scores of COCO results, as arrays."""

from collections import defaultdict
from functools import partial
from itertools import count
from typing import NamedTuple, TypeAlias

import numpy as np

from refmap.exceptions import InputError
from refmap.formats.readers.coco_geometry import Geometry, packed
from refmap.formats.readers.coco_schema import Piece, result_pieces
from refmap.formats.readers.unjoined import Id, distinct
from refmap.formats.shapes.lazy import Places, place_in
from refmap.formats.tensors import PADDING_LABEL, as_array, is_whole
from refmap.formats.validate import Where, refuse_first
from refmap.kernel.dataset import Float64s, Indices

ImageKey: TypeAlias = Id | tuple[Id, str]  # with the name of its file, if a result gives one


class Columns(NamedTuple):
    """The distinct ids in order of first appearance, and each detection's index among them."""

    image_keys: list[ImageKey]
    class_ids: list[Id]
    image: Indices
    label: Indices
    score: Float64s
    last: Piece  # if the results are a dataset, it has the images and categories
    where: Where


def result_columns(source: object, path: str, geometry: Geometry) -> Columns:
    """Read the ids and score of every COCO result, and add its box and shapes to ``geometry``."""
    image_keys: dict[ImageKey, int] = defaultdict(count().__next__)  # a new key gets the next index
    class_ids: dict[Id, int] = defaultdict(count().__next__)
    images, labels, scores = bytearray(), bytearray(), bytearray()  # arrays cannot grow in place
    for piece in result_pieces(source, path):
        records = piece.annotations
        if piece.is_bare:
            image = [image_keys[record.image_id] for record in records]
            geometry.add_boxes([record.bbox for record in records])
        else:
            keys = [(r.image_id, r.file_name) if r.file_name else r.image_id for r in records]
            image = [image_keys[key] for key in keys]
            geometry.add(records)
        images += packed(image, "n")
        labels += packed([class_ids[record.category_id] for record in records], "n")
        scores += packed([record.score for record in records], "d")
    return Columns(
        image_keys=list(image_keys),
        class_ids=list(class_ids),
        image=np.frombuffer(images, np.intp),
        label=np.frombuffer(labels, np.intp),
        score=np.frombuffer(scores, np.float64),
        last=piece,
        where=Places(f"{path}: $.annotations" if piece.is_dataset else f"{path}: $"),
    )


def array_columns(source: object, path: str, geometry: Geometry) -> Columns:
    """Read results from rows of image id, x, y, width, height, score and category id.

    pycocotools' ``loadRes`` takes the same array. The boxes are added to ``geometry``. Padding
    rows, which have the category -1 and an empty box, are skipped.
    """
    table = as_array(source, path).astype(np.float64)
    if table.shape[1] != 7:
        raise InputError(
            f"{path} has shape {table.shape}; give an array of 7 columns: image id, x, y, width,"
            " height, score and category id"
        )
    is_padding = (table[:, 6] == PADDING_LABEL) & (table[:, 3:5] <= 0).any(axis=1)
    table, where = table[~is_padding], partial(place_in, Places(path), np.flatnonzero(~is_padding))
    ids = table[:, [0, 6]]
    refuse_first(
        ~(is_whole(ids[:, 0]) & is_whole(ids[:, 1])),
        where,
        lambda i: (
            f"its image and category are {ids[i].tolist()}; the first and last columns must be"
            " whole numbers, with x, y, width, height and score between them"
        ),
    )
    geometry.add_array(table[:, 1:5])
    (images, image), (classes, label) = (distinct(one.tolist()) for one in ids.astype(np.int64).T)
    return Columns(images, classes, image, label, table[:, 5].copy(), Piece([]), where)
