"""Making a batch, from two ``COCO`` objects or from the groups of other batches."""

import struct
from collections.abc import Iterable, Mapping
from itertools import chain, starmap
from types import SimpleNamespace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from refmap.cocoeval.batch import GEOMETRY, Batch, Columns, Record, as_column
from refmap.cocoeval.params import Params, category_ids
from refmap.exceptions import InputError
from refmap.formats.readers.coco_geometry import BOX, packed
from refmap.kernel.dataset import Float64s, Indices

OBJECT_FIELDS = ("id", "area", "iscrowd", "bbox", "num_keypoints")


def gather(ground_truth: Any, detections: Any, params: Params) -> Batch:
    """Copy the annotations that two ``COCO`` objects have for the images of ``params``."""
    image_at, category_at = _positions(params.imgIds), _positions(params.catIds)
    geometry = GEOMETRY[params.iouType]

    def annotations(coco: Any) -> list[Record]:
        listed = chain.from_iterable(coco.imgToAnns.get(image, ()) for image in params.imgIds)
        kept = [each for each in listed if each["category_id"] in category_at]
        if params.useCats:
            return kept
        return sorted(kept, key=lambda each: category_at[each["category_id"]])  # it decides ties

    def groups(listed: list[Record]) -> Indices:
        image = _numbers([image_at[each["image_id"]] for each in listed], "n")
        category = _numbers([category_at[each["category_id"]] for each in listed], "n")
        return category * len(image_at) + image if params.useCats else image

    def object_columns(listed: list[Record]) -> Columns:
        kept = (*OBJECT_FIELDS, geometry)
        records = [{name: each[name] for name in kept if name in each} for each in listed]
        replaced = np.array([ground_truth.anns[a["id"]] is not a for a in listed], dtype=bool)
        return {"group": groups(listed), "record": as_column(records), "replaced": replaced}

    try:
        objects, found = annotations(ground_truth), annotations(detections)
        stated = by_id = object_columns(objects)
        if stated["replaced"].any():
            fetched = [ground_truth.anns[each["id"]] for each in objects]
            fetched = [each for each in fetched if each["category_id"] in category_at]
            by_id = object_columns([each for each in fetched if each["image_id"] in image_at])
        detected = _detection_columns(found, geometry) | {"group": groups(found)}
    except KeyError as error:
        raise InputError(
            f"an annotation has no {error}, which iouType {params.iouType!r} needs; make cocoDt"
            " with cocoGt.loadRes, from results that have it"
        ) from None
    return _batch(ground_truth, params, stated, by_id, detected)


def merge(parts: Mapping[Batch, Iterable[int]], ground_truth: Any, params: Params) -> Batch:
    """Join some groups of each of several batches, keeping the images and categories named.

    A group that two batches have is taken from the first.
    """
    if not parts:
        nothing = SimpleNamespace(imgToAnns={}, imgs=ground_truth.imgs, cats=ground_truth.cats)
        return gather(nothing, nothing, params)
    image_at, category_at = _positions(params.imgIds), _positions(category_ids(params))
    is_merged = np.zeros(len(image_at) * len(category_at), dtype=bool)
    objects, by_id, detections = [], [], []
    for batch, groups in parts.items():
        if (batch.params.iouType, batch.params.useCats) != (params.iouType, params.useCats):
            raise InputError("iouType or useCats has changed since evaluate(); call that again")
        image = np.array([image_at.get(each, -1) for each in batch.params.imgIds], dtype=np.int64)
        category = np.array([category_at.get(c, -1) for c in category_ids(batch.params)], np.int64)
        old = np.fromiter(groups, dtype=np.int64)
        its_category, its_image = category[old // len(image)], image[old % len(image)]
        named = (its_category >= 0) & (its_image >= 0)
        old, new = old[named], (its_category * len(image_at) + its_image)[named]
        renumbered = np.full(len(image) * len(category), -1)
        renumbered[old] = np.where(is_merged[new], -1, new)
        is_merged[new] = True
        objects.append(_renumber(batch.objects, renumbered))
        by_id.append(_renumber(batch.objects_by_id, renumbered))
        detections.append(_renumber(batch.detections, renumbered))
    return _batch(ground_truth, params, *map(_concatenate, (objects, by_id, detections)))


def _detection_columns(found: list[Record], geometry: str) -> Columns:
    """Copy the fields that are scored out of a list of results."""
    shapes = [each[geometry] for each in found]
    try:
        return {
            "id": np.array([each["id"] for each in found], int),
            "score": _numbers([each["score"] for each in found], "d"),
            "area": _numbers([each["area"] for each in found], "d"),
            "geometry": _boxes(shapes) if geometry == "bbox" else as_column(shapes),
        }
    except (TypeError, ValueError, struct.error) as error:
        raise InputError(
            f"cocoDt: a result needs one number as its score, and four as its bbox ({error})"
        ) from None


def _numbers(values: list[Any], kind: Literal["d", "n"]) -> NDArray[Any]:
    """Make an array of float64 (``"d"``) or of indices (``"n"``) from a list."""
    return np.frombuffer(packed(values, kind), np.float64 if kind == "d" else np.intp)


def _boxes(boxes: list[Any]) -> Float64s:
    """Make an ``(N, 4)`` array of boxes, or raise ``struct.error`` if one is not four numbers."""
    return np.frombuffer(b"".join(starmap(BOX.pack, boxes))).reshape(-1, 4)


def _batch(ground_truth: Any, params: Params, *tables: Columns) -> Batch:
    """Make a batch from its objects, its objects by id and its detections."""
    images = [ground_truth.imgs.get(image) or {"id": image} for image in params.imgIds]
    categories = [ground_truth.cats.get(each) or {"id": each} for each in category_ids(params)]
    return Batch(params, images, categories, *tables)


def _positions(ids: list[Any]) -> dict[Any, int]:
    """Map each id to its position in the list."""
    return {each: position for position, each in enumerate(ids)}


def _renumber(columns: Columns, new_number: Indices) -> Columns:
    """Give each row's group its new number, and leave out the rows for which that is -1.

    A group is one image and category. Each batch numbers its own, so merging has to renumber them.
    """
    groups = new_number[columns["group"]]
    kept = slice(None) if np.all(groups >= 0) else groups >= 0
    return {name: column[kept] for name, column in (columns | {"group": groups}).items()}


def _concatenate(tables: list[Columns]) -> Columns:
    """Join tables that have the same columns, one below another."""
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
