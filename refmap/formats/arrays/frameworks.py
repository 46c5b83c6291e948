"""One image's objects as other libraries hold them, recognised without importing them."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from refmap.exceptions import InputError
from refmap.formats.limits import FRACTION
from refmap.formats.shapes.arrays import Letterboxed
from refmap.formats.tensors import as_array, as_python

BoxFormat: TypeAlias = Literal["xyxy", "xywh", "cxcywh"]


class Objects(NamedTuple):
    """One image's objects under torchvision's keys, not yet checked or copied."""

    values: Mapping[str, Any]
    box_format: BoxFormat | None = None  # None if only the caller can say
    names: Any = None  # each object's class name, if there is one beside its number
    box_stated: bool = True  # False if the boxes are only the bounds of rotated ones
    may_be_padded: bool = False


def as_objects(given: Any, place: str) -> Objects | None:
    """Recognise one image's objects, or return ``None`` if ``given`` is of no known kind.

    It may be a dict in torchvision's form, a Hugging Face target, Ultralytics' ``Results`` or
    ``supervision.Detections``. ``place`` names it in an error.
    """
    if isinstance(given, Mapping):
        if "class_labels" in given and "labels" not in given:
            return _from_hugging_face(given, place)
        # torchvision's `BoundingBoxes` state their format.
        stated: Any = getattr(getattr(given.get("boxes"), "format", None), "name", "").lower()
        return Objects(given, stated if stated in get_args(BoxFormat) else None)
    if all(hasattr(given, name) for name in ("orig_shape", "names", "boxes")):
        return _from_ultralytics(given, place)
    if all(hasattr(given, name) for name in ("xyxy", "confidence", "class_id")):
        return _from_supervision(given)
    return None


def _from_ultralytics(results: Any, place: str) -> Objects:
    """Convert Ultralytics' ``Results`` of detection, segmentation, pose or rotated boxes."""
    rotated = getattr(results, "obb", None)
    boxes = results.boxes if rotated is None else rotated
    if boxes is None:
        raise InputError(f"{place} has no boxes; give the results of a model that detects objects")
    values = {"boxes": boxes.xyxy, "labels": boxes.cls, "scores": boxes.conf}
    if rotated is not None:
        values["polygons"] = rotated.xyxyxyxy
    if getattr(results, "masks", None) is not None:
        values["masks"] = Letterboxed(results.masks.data, *results.orig_shape[:2])
    if getattr(results, "keypoints", None) is not None:
        values["keypoints"] = results.keypoints.data
    try:
        names = [results.names[int(label)] for label in as_python(boxes.cls)]
    except (LookupError, TypeError, ValueError):
        raise InputError(f"{place} has a class that is not in its `names`; add it there") from None
    return Objects(values, "xyxy", names, box_stated=rotated is None)


def _from_supervision(detections: Any) -> Objects:
    """Convert ``supervision.Detections``, which serves for ground truth as well."""
    data = getattr(detections, "data", {})
    names, rotated = data.get("class_name"), data.get("xyxyxyxy")
    values = {
        "boxes": detections.xyxy,
        "labels": names if detections.class_id is None else detections.class_id,
        "scores": detections.confidence,
        "masks": getattr(detections, "mask", None),
        "polygons": rotated,
        **{key: data.get(key) for key in ("iscrowd", "difficult", "area")},
    }
    if len(detections.xyxy) == 0:
        values |= {"labels": [], "scores": []}
    stated = {key: value for key, value in values.items() if value is not None}
    return Objects(stated, "xyxy", names, box_stated=rotated is None)


def _from_hugging_face(target: Mapping[str, Any], place: str) -> Objects:
    """Convert a target of a Hugging Face image processor to pixels of the original image.

    Its boxes are normalised ``cxcywh``, and its areas are in pixels of the resized image. They are
    scaled as ``post_process_object_detection`` scales detections, given ``orig_size``.
    """
    original = _height_and_width(target, "orig_size", place)
    resized = _height_and_width(target, "size", place) if "size" in target else original
    values = {**target, "labels": target["class_labels"]}
    boxes = as_array(target.get("boxes", ()), f"{place}['boxes']").astype(np.float64)
    if np.any(np.abs(boxes) > FRACTION):
        raise InputError(
            f"{place} has `class_labels`, as a Hugging Face target does, but its boxes are not"
            " normalised; let the image processor convert the annotations, or give `labels` with"
            " boxes in pixels"
        )
    if boxes.shape[1:] == (4,):  # any other shape is refused with the other keys
        values["boxes"] = boxes * np.tile(original[::-1], 2)
    if target.get("area") is not None:
        values["area"] = as_array(target["area"], f"{place}['area']") * (original / resized).prod()
    # Resizing that keeps the aspect ratio rounds each side by less than a pixel.
    scales = resized / original
    same_aspect = abs(scales[0] - scales[1]) <= (1 / original).sum()
    return Objects(values, "cxcywh", may_be_padded=not same_aspect)


def _height_and_width(target: Mapping[str, Any], key: str, place: str) -> Any:
    """Read an image's size from a Hugging Face target, as an array of two positive numbers."""
    size = as_array(target.get(key, ()), f"{place}[{key!r}]").astype(np.float64).ravel()
    if len(size) != 2 or not np.all(size > 0):
        raise InputError(
            f"{place} has `class_labels`, as a Hugging Face target does, but no {key!r} to scale"
            " its boxes by; add it as [height, width], or give `labels` with boxes in pixels"
        )
    return size
