"""Masks, keypoints and rotated boxes in memory, as lists, arrays or tensors.

An image's shapes are kept as plain arrays in its dict, so that they pickle and compare as boxes do.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from refmap.exceptions import InputError
from refmap.formats.shapes import limits
from refmap.formats.shapes.keypoints import labelled_boxes, noting_areas, noting_zeros, read_poses
from refmap.formats.shapes.lazy import LazyShapes, Places, place_in
from refmap.formats.shapes.polygons import read_polygons
from refmap.formats.shapes.run_lengths import RunLengths, too_many_pixels
from refmap.formats.tensors import as_array
from refmap.formats.validate import Where, refuse_first
from refmap.kernel.dataset import Float64s, Indices, Shapes
from refmap.kernel.shapes.keypoints import Poses
from refmap.kernel.shapes.masks import Masks, counts_of, from_counts
from refmap.kernel.shapes.polygons import Polygons

ARRAY_KEYS = {"mask": "masks", "polygon": "polygons", "keypoints": "keypoints"}


class Letterboxed(NamedTuple):
    """Masks of an image that was scaled to fit a network's input and padded on opposite sides."""

    masks: Any  # (n, the input's height, the input's width)
    height: int  # of the original image
    width: int


def shape_columns(
    values: Mapping[str, Any], kind: str, place: str, count: int, rows: Indices
) -> dict[str, Any]:
    """Check that an image has ``count`` shapes of one kind, and copy those at ``rows``."""
    key = ARRAY_KEYS[kind]
    if values.get(key) is None:
        raise InputError(f"{place} has no {key!r}; add them, or choose a protocol for boxes")
    place = f"{place}[{key!r}]"
    where = partial(place_in, Places(place), rows)
    if kind == "mask":
        return _mask_columns(values[key], place, count, rows)
    array = as_array(values[key], place)
    if kind == "polygon":
        if array.shape not in ((count, 8), (count, 4, 2)):
            raise _wrong_shape(array, place, f"({count}, 4, 2) or ({count}, 8)")
        return {key: read_polygons(array[rows].astype(np.float64), where).corners}
    if array.ndim != 3 or len(array) != count or array.shape[2] not in (2, 3) or not array.size:
        raise _wrong_shape(array, place, f"({count}, keypoints, 3), with x, y and v for each")
    points = np.ones((len(rows), array.shape[1], 3))
    points[:, :, : array.shape[2]] = array[rows]
    return {key: read_poses(points, where).points}


def refused(kind: str, error: InputError) -> dict[str, Any]:
    """Store an error about one image's shapes of one kind, to be raised only if they are scored."""
    return {f"{kind} refused": np.array(str(error))}


def boxes_round(columns: Mapping[str, Any], kind: str, is_truth: bool) -> Float64s:
    """Compute the ``xywh`` bounding box of each of one image's shapes of one kind."""
    shapes = _join_shapes([columns], kind, Places(""))
    return labelled_boxes(shapes) if is_truth and isinstance(shapes, Poses) else shapes.boxes()


def size_mismatch(
    truths: Mapping[str, Any], found: Mapping[str, Any], image: int, is_scored: bool
) -> dict[str, Any]:
    """Refuse an image whose detected and ground-truth masks differ in size.

    The error is raised if masks are known to be scored, and is otherwise returned as ``refused``
    records it. Without a mismatch the result is empty.
    """
    if "masks" not in truths or "masks" not in found:
        return {}
    ours, theirs = ("x".join(map(str, columns["mask size"])) for columns in (found, truths))
    if ours == theirs:
        return {}
    error = InputError(
        f"detections[{image}]['masks'] are {ours}, and truths[{image}]['masks'] {theirs}, so they"
        " can match nothing; resize both to the image"
    )
    if is_scored:
        raise error
    return refused("mask", error)


def shapes_of(
    images: Sequence[Mapping[str, Any]], where: Where, area: Float64s | None
) -> LazyShapes:
    """Collect the masks, poses and polygons of some images, each kind to be joined on first use.

    Only ground truth has ``area``. A kind that is faulty, or that only some of the objects have,
    raises its error when it is used.
    """
    filled = [image for image in images if len(image["boxes"])]
    makers: dict[str, Callable[[], Shapes]] = {}
    for kind, key in ARRAY_KEYS.items():
        has_shapes = np.array([key in image for image in filled], dtype=bool)
        if errors := [image[name] for image in filled if (name := f"{kind} refused") in image]:
            makers[kind] = partial(_refuse, str(errors[0]))
        elif has_shapes.all():
            makers[kind] = partial(_with_notices, filled, kind, where, area)
        elif has_shapes.any():
            row = sum(len(image["boxes"]) for image in filled[: has_shapes.argmin()])
            message = f"{where(row)}: it has no {key!r}, as other images do; add them"
            makers[kind] = partial(_refuse, message)
    return LazyShapes(makers)


def _wrong_shape(array: NDArray[Any], place: str, wanted: str) -> InputError:
    """Build the error for an array that does not have the shape ``wanted``."""
    return InputError(f"{place} has shape {array.shape}; give it the shape {wanted}")


def _mask_columns(given: Any, place: str, count: int, rows: Indices) -> dict[str, Any]:
    """Encode one image's masks as their counts end to end, where each ends, and their one size."""
    if isinstance(given, Mapping):
        raise InputError(f"{place} is one dict; give a list with a run-length dict for each object")
    is_list = isinstance(given, list | tuple) or getattr(given, "ndim", None) == 1
    if is_list and any(isinstance(mask, Mapping) for mask in given):
        counts, size = _from_run_lengths(given, place, count, rows)
    else:
        counts, size = _from_bitmaps(given, place, count, rows)
    return {
        "masks": np.concatenate(counts).astype(np.int32),
        "mask ends": np.cumsum([len(one) for one in counts]),
        "mask size": np.array(size),
    }


def _from_run_lengths(
    given: Sequence[Any], place: str, count: int, rows: Indices
) -> tuple[list[Any], Sequence[int]]:
    """Check masks in either of COCO's encodings, and give each one's counts and their size."""
    if len(given) != count or not all(isinstance(given[row], Mapping) for row in rows):
        raise InputError(
            f"{place} must have {count} dicts of `size` and `counts`, one for each box"
        )
    where = partial(place_in, Places(place), rows)
    encoded = RunLengths(where)
    for index, row in enumerate(rows):
        encoded.add(given[row], index)
    masks = encoded.masks(len(rows))
    refuse_first(
        np.any(masks.size != masks.size[0], axis=1),
        where,
        lambda i: (
            f"its size is {masks.size[i].tolist()}, and the first mask's {masks.size[0].tolist()};"
            " give each mask the size of its image"
        ),
    )
    return [masks.counts(index) for index in range(len(rows))], masks.size[0].tolist()


def _from_bitmaps(
    given: Any, place: str, count: int, rows: Indices
) -> tuple[list[Any], Sequence[int]]:
    """Check masks that are arrays of 0 and 1, and give each one's counts and their size."""
    array = as_array(given.masks if isinstance(given, Letterboxed) else given, place)
    if array.ndim == 4 and array.shape[1] == 1:  # as torchvision's models give them
        array = array[:, 0]
    if array.ndim != 3 or len(array) != count or not array.size:
        raise _wrong_shape(array, place, f"({count}, height, width)")
    size = (given.height, given.width) if isinstance(given, Letterboxed) else array.shape[1:]
    if size[0] * size[1] > limits.MASK_PIXELS:
        raise InputError(f"{place}: {too_many_pixels(*size)}")
    counts = []
    for row in rows:
        inside = array[row].astype(bool, copy=False)
        if array.dtype != bool and not np.array_equal(array[row], inside):
            raise InputError(
                f"{place}[{row}] has values other than 0 and 1; choose the pixels first, as with"
                " masks > 0.5"
            )
        if inside.shape != size:
            for axis, sources in enumerate(_source_pixels(inside.shape, size)):
                inside = inside.take(sources, axis)
        counts.append(counts_of(inside))
    return counts, size


def _source_pixels(letterbox: Sequence[int], image: Sequence[int]) -> Iterator[Indices]:
    """Yield the row of a letterboxed mask that lies under each row of its image, then the columns.

    Both arguments are a height and a width. Indexing by the result removes the padding and resizes
    to the nearest pixel.
    """
    scale = min(padded / original for padded, original in zip(letterbox, image, strict=True))
    for padded, original in zip(letterbox, image, strict=True):
        scaled = max(round(original * scale), 1)
        yield (padded - scaled) // 2 + (2 * np.arange(original) + 1) * scaled // (2 * original)


def _join_shapes(
    images: Sequence[Mapping[str, Any]], kind: str, where: Where
) -> Masks | Poses | Polygons:
    """Join the shapes of one kind from several images' dicts into the kernel's form."""
    arrays = [image[ARRAY_KEYS[kind]] for image in images]
    if kind == "polygon":
        return Polygons(np.concatenate([np.empty((0, 4, 2)), *arrays]))
    if kind == "mask":
        counts = [c for i in images for c in np.split(i["masks"], i["mask ends"][:-1])]
        return from_counts(counts, [i["mask size"] for i in images for _ in i["mask ends"]])
    row = 0
    for points in arrays:
        if points.shape[1] != arrays[0].shape[1]:
            raise InputError(
                f"{where(row)}: it has {points.shape[1]} keypoints, and {where(0)} has"
                f" {arrays[0].shape[1]}; give every object the same skeleton"
            )
        row += len(points)
    return read_poses(np.concatenate(arrays or [np.empty((0, 0, 3))]), where)


def _with_notices(
    images: Sequence[Mapping[str, Any]], kind: str, where: Where, area: Float64s | None
) -> Shapes:
    """Join several images' shapes of one kind, and attach the notices that poses can have."""
    shapes = _join_shapes(images, kind, where)
    if not isinstance(shapes, Poses):
        return shapes
    return noting_zeros(shapes, where) if area is None else noting_areas(shapes, area, where)


def _refuse(message: str) -> NoReturn:
    """Raise an error that was put off until its kind of shape was scored."""
    raise InputError(message)
