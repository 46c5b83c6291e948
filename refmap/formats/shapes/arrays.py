"""Shapes in memory: boolean masks, keypoints and corners, as lists, arrays or tensors.

An image's shapes are kept as plain arrays in its dict, so that they pickle and compare as boxes do.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from refmap.exceptions import InputError
from refmap.formats.shapes import limits
from refmap.formats.shapes.keypoints import labelled_boxes, noting_areas, noting_zeros, read_poses
from refmap.formats.shapes.lazy import LazyShapes, Places
from refmap.formats.shapes.polygons import read_polygons
from refmap.formats.shapes.run_lengths import too_many_pixels
from refmap.formats.validate import Where
from refmap.kernel.dataset import Doubles, Shapes
from refmap.kernel.shapes.keypoints import Poses
from refmap.kernel.shapes.masks import Masks, counts_of, from_counts
from refmap.kernel.shapes.polygons import Polygons

ARRAY_KEYS = {"mask": "masks", "polygon": "polygons", "keypoints": "keypoints"}


def shape_columns(entry: Mapping[str, Any], kind: str, place: str, count: int) -> dict[str, Any]:
    """A checked copy of the shapes of one image's ``count`` objects."""
    key = ARRAY_KEYS[kind]
    if entry.get(key) is None:
        raise InputError(f"{place} has no {key!r}; add them, or choose a protocol for boxes")
    array, where = _array(entry[key], place := f"{place}[{key!r}]"), Places(place)
    if kind == "mask":
        has_channel = array.ndim == 4 and array.shape[1] == 1  # as torchvision's models give them
        return _masks(array[:, 0] if has_channel else array, where, count)
    if kind == "polygon":
        if array.shape not in ((count, 8), (count, 4, 2)):
            raise _misshapen(array, place, f"({count}, 4, 2) or ({count}, 8)")
        return {key: read_polygons(array.astype(np.float64), where).corners}
    if array.ndim != 3 or len(array) != count or array.shape[2] not in (2, 3) or not array.size:
        raise _misshapen(array, place, f"({count}, keypoints, 3), with x, y and v for each")
    points = np.ones((*array.shape[:2], 3))
    points[:, :, : array.shape[2]] = array
    return {key: read_poses(points, where).points}


def boxes_round(columns: Mapping[str, Any], kind: str, truth: bool) -> Doubles:
    """The ``x, y, w, h`` round each shape of one image."""
    shapes = _joined([columns], kind, Places(""))
    return labelled_boxes(shapes) if truth and isinstance(shapes, Poses) else shapes.boxes()


def require_one_size(truths: Mapping[str, Any], found: Mapping[str, Any], image: int) -> None:
    """Refuse masks of two sizes in one image."""
    if "masks" in truths and "masks" in found:
        ours, theirs = ("x".join(map(str, columns["mask size"])) for columns in (found, truths))
        if ours != theirs:
            raise InputError(
                f"detections[{image}]['masks'] are {ours}, and truths[{image}]['masks'] {theirs},"
                " so they can match nothing; resize both to the image"
            )


def shapes_of(
    entries: Sequence[Mapping[str, Any]],
    where: Where,
    area: Doubles | None,
    refusals: Mapping[str, str],
) -> LazyShapes:
    """The kinds of shape that every object has. Truths have areas."""
    filled = [entry for entry in entries if len(entry["labels"])]
    makers: dict[str, Callable[[], Shapes]] = {
        kind: partial(_noted, filled, kind, where, area)
        for kind, key in ARRAY_KEYS.items()
        if all(key in entry for entry in filled)
    }
    return LazyShapes(makers | {kind: partial(_refuse, why) for kind, why in refusals.items()})


def _array(value: Any, place: str) -> NDArray[Any]:
    value = value.detach().cpu() if hasattr(value, "detach") else value
    try:
        try:
            array = np.asarray(value)
        except TypeError:  # NumPy has no bfloat16
            array = np.asarray(value.tolist())
    except (AttributeError, RuntimeError, TypeError, ValueError):
        raise InputError(f"{place} is no array, or has rows of unequal length; stack it") from None
    if array.dtype.kind not in "biuf":
        raise InputError(f"{place} is not all numbers; give an array or a tensor")
    return array


def _misshapen(array: NDArray[Any], place: str, wanted: str) -> InputError:
    return InputError(f"{place} has shape {array.shape}; give it the shape {wanted}")


def _masks(array: NDArray[Any], where: Places, count: int) -> dict[str, Any]:
    if array.ndim != 3 or len(array) != count or not array.size:
        raise _misshapen(array, where.name, f"({count}, height, width)")
    if array[0].size > limits.MASK_PIXELS:
        raise InputError(f"{where.name}: {too_many_pixels(*array.shape[1:])}")
    counts = []
    for row, mask in enumerate(array):
        inside = mask.astype(bool, copy=False)
        if mask.dtype != bool and not np.array_equal(mask, inside):
            raise InputError(
                f"{where(row)} has values other than 0 and 1; choose the pixels first, as with"
                " masks > 0.5"
            )
        counts.append(counts_of(inside).astype(np.int32))
    return {
        "masks": np.concatenate(counts),
        "mask ends": np.cumsum([len(one) for one in counts]),
        "mask size": np.array(array.shape[1:]),
    }


def _joined(
    entries: Sequence[Mapping[str, Any]], kind: str, where: Where
) -> Masks | Poses | Polygons:
    arrays = [entry[ARRAY_KEYS[kind]] for entry in entries]
    if kind == "polygon":
        return Polygons(np.concatenate([np.empty((0, 4, 2)), *arrays]))
    if kind == "mask":
        counts = [c for e in entries for c in np.split(e["masks"], e["mask ends"][:-1])]
        return from_counts(counts, [e["mask size"] for e in entries for _ in e["mask ends"]])
    row = 0
    for points in arrays:
        if points.shape[1] != arrays[0].shape[1]:
            raise InputError(
                f"{where(row)}: it has {points.shape[1]} keypoints, and {where(0)} has"
                f" {arrays[0].shape[1]}; give every object the same skeleton"
            )
        row += len(points)
    return read_poses(np.concatenate(arrays or [np.empty((0, 0, 3))]), where)


def _noted(
    entries: Sequence[Mapping[str, Any]], kind: str, where: Where, area: Doubles | None
) -> Shapes:
    shapes = _joined(entries, kind, where)
    if not isinstance(shapes, Poses):
        return shapes
    return noting_zeros(shapes, where) if area is None else noting_areas(shapes, area, where)


def _refuse(message: str) -> NoReturn:
    raise InputError(message)
