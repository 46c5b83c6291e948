"""COCO results as columns, from JSON or from an array."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import partial
from itertools import chain, count, dropwhile, islice
from typing import Any, NamedTuple, TypeAlias

import msgspec
import numpy as np

from refmap.exceptions import InputError
from refmap.formats.files import File
from refmap.formats.readers.coco_geometry import Geometry, packed
from refmap.formats.readers.coco_pieces import decoded_pieces, list_parts
from refmap.formats.readers.coco_schema import (
    BareDetection,
    Category,
    Detection,
    MaskDetection,
    Picture,
    ResultFile,
    decoded,
)
from refmap.formats.readers.unjoined import Id, Key, distinct
from refmap.formats.shapes.lazy import Places, place_in
from refmap.formats.shapes.values import UNREADABLE
from refmap.formats.tensors import PADDING_LABEL, as_array, is_whole
from refmap.formats.validate import Where, refuse_first
from refmap.kernel.dataset import Float64s, Indices
from refmap.parallel.processes import forked_map

ImageKey: TypeAlias = Id | tuple[Id, str]  # with the name of its file, if a result gives one


class Columns(NamedTuple):
    """COCO results by field. Each id is listed once, in order of first appearance."""

    image_keys: list[ImageKey]
    class_ids: list[Id]
    image: Indices  # each detection's index in `image_keys`
    label: Indices  # and in `class_ids`
    score: Float64s
    geometry: Geometry


class Results(NamedTuple):
    """COCO results, with the images and categories that they list if they are a dataset."""

    columns: Columns
    where: Where
    images: Sequence[Picture] = ()
    categories: Sequence[Category] = ()


FinishDecoding: TypeAlias = Callable[[], Columns | None]
RECORD_KINDS = BareDetection, MaskDetection, Detection[msgspec.Raw]  # the quickest to decode first


@contextmanager
def decoding_list(data: bytes) -> Iterator[FinishDecoding]:
    """Begin to decode a JSON list of COCO results, and yield the call that finishes it.

    Where refmap may fork, other cores work on the list until that call. It is decoded in pieces, as
    the quickest kind of record that fits all of it. The call gives ``None`` if no kind does.
    """
    parts = list_parts(data)
    kinds = dropwhile(lambda kind: not _begins_as(kind, parts[0]), RECORD_KINDS if parts else ())
    with ExitStack() as jobs:
        attempts = (
            jobs.enter_context(forked_map(partial(_columns_of_part, kind), parts)) for kind in kinds
        )
        begun = list(islice(attempts, 1))

        def finish() -> Columns | None:
            """Finish the attempt that was begun. If it fails, try each slower kind in turn."""
            for attempt in chain(begun, attempts):
                with suppress(*UNREADABLE):
                    return _concatenated(attempt())
            return None

        yield finish


def _begins_as(kind: Any, part: memoryview) -> bool:
    """Tell whether the first few hundred records of a result list decode as this kind."""
    with suppress(*UNREADABLE):
        next(decoded_pieces(part, kind))
        return True
    return False


def json_results(source: object, path: str, finish: FinishDecoding | None = None) -> Results:
    """Read COCO results from a JSON file, or from dicts and lists in memory.

    ``finish`` is from :func:`decoding_list`, if that has begun on the file. What cannot be decoded
    in pieces is decoded whole. That gives its results, or an error that names the place.
    """
    if isinstance(source, File):
        with nullcontext(finish) if finish else decoding_list(source.data) as in_pieces:
            if (columns := in_pieces()) is not None:
                return Results(columns, Places(f"{path}: $"))
    whole = decoded(source, ResultFile, path)
    if isinstance(whole, list):
        return Results(_columns([whole], Geometry()), Places(f"{path}: $"))
    where = Places(f"{path}: $.annotations")
    columns = _columns([whole.annotations], Geometry())
    return Results(columns, where, whole.images, whole.categories)


def _columns_of_part(kind: Any, part: memoryview) -> Columns:
    """Decode part of a result list as records of one kind, and copy them into columns."""
    return _columns(decoded_pieces(part, kind), Geometry(compressed=kind is MaskDetection))


def _columns(pieces: Iterable[list[Any]], geometry: Geometry) -> Columns:
    """Copy the fields of consecutive lists of records into columns, and into ``geometry``."""
    image_keys: dict[ImageKey, int] = defaultdict(count().__next__)  # a new key gets the next index
    class_ids: dict[Id, int] = defaultdict(count().__next__)
    images, labels, scores = bytearray(), bytearray(), bytearray()  # arrays cannot grow in place
    for records in pieces:
        if records and isinstance(records[0], BareDetection):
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
        geometry=geometry,
    )


def _concatenated(parts: list[Columns]) -> Columns:
    """Join the columns of consecutive parts of a file. ``parts`` is emptied, to save memory."""
    image_keys, image = _renumbered([(part.image_keys, part.image) for part in parts])
    class_ids, label = _renumbered([(part.class_ids, part.label) for part in parts])
    score = np.concatenate([part.score for part in parts])
    geometry = parts.pop(0).geometry
    while parts:
        geometry.extend(parts.pop(0).geometry)
    return Columns(image_keys, class_ids, image, label, score, geometry)


def _renumbered(parts: list[tuple[list[Key], Indices]]) -> tuple[list[Key], Indices]:
    """Join parts that each have their own list of ids, and an index into it for each row.

    >>> _renumbered([(["a", "b"], np.array([0, 1])), (["c", "a"], np.array([0, 1, 0]))])
    (['a', 'b', 'c'], array([0, 1, 2, 0, 2]))
    """
    ids, index = distinct([one for own_ids, _ in parts for one in own_ids])
    tables = np.split(index, np.cumsum([len(own_ids) for own_ids, _ in parts])[:-1])
    return ids, np.concatenate([table[own] for table, (_, own) in zip(tables, parts, strict=True)])


def array_results(source: object, path: str) -> Results:
    """Read results from rows of image id, x, y, width, height, score and category id.

    pycocotools' ``loadRes`` takes the same array. Padding rows, which have the category -1 and an
    empty box, are skipped.
    """
    table = as_array(source, path).astype(np.float64, copy=False)
    if table.shape[1] != 7:
        raise InputError(
            f"{path} has shape {table.shape}; give an array of 7 columns: image id, x, y, width,"
            " height, score and category id"
        )
    is_padding = (table[:, 6] == PADDING_LABEL) & ((table[:, 3] <= 0) | (table[:, 4] <= 0))
    where = partial(place_in, Places(path), np.flatnonzero(~is_padding))
    table = table[~is_padding] if is_padding.any() else table
    ids = table[:, [0, 6]]
    refuse_first(
        ~(is_whole(ids[:, 0]) & is_whole(ids[:, 1])),
        where,
        lambda i: (
            f"its image and category are {ids[i].tolist()}; the first and last columns must be"
            " whole numbers, with x, y, width, height and score between them"
        ),
    )
    geometry = Geometry()
    geometry.add_array(table[:, 1:5])
    (images, image), (classes, label) = (distinct(one.tolist()) for one in ids.astype(np.int64).T)
    return Results(Columns(images, classes, image, label, table[:, 5].copy(), geometry), where)
