"""Making a batch from the annotations of two ``COCO`` objects."""

import struct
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
        return category * len(params.imgIds) + image if params.useCats else image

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
    images = [ground_truth.imgs.get(image) or {"id": image} for image in params.imgIds]
    categories = [ground_truth.cats.get(each) or {"id": each} for each in category_ids(params)]
    return Batch(params, images, categories, stated, by_id, detected)


def empty_batch(ground_truth: Any, params: Params) -> Batch:
    """Make a batch of the images and categories of ``params``, without any annotation."""
    images, categories = (getattr(ground_truth, name, {}) for name in ("imgs", "cats"))
    nothing = SimpleNamespace(imgToAnns={}, imgs=images, cats=categories)
    return gather(nothing, nothing, params)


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


def _positions(ids: list[Any]) -> dict[Any, int]:
    """Map each id to its position in the list."""
    return {each: position for position, each in enumerate(ids)}
