"""COCO's ``segmentation``, as run lengths or polygons, checked against its image."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from refmap.exceptions import InputError
from refmap.formats.shapes import limits
from refmap.formats.shapes.compressed import CompressedMasks
from refmap.formats.shapes.lazy import notice_of
from refmap.formats.shapes.numbers import NumberLists
from refmap.formats.shapes.run_lengths import (
    RunLengths,
    check_runs,
    decoded_masks,
    too_many_pixels,
)
from refmap.formats.shapes.values import ShapeValues
from refmap.formats.validate import Where, refuse_first
from refmap.kernel.dataset import Float64s
from refmap.kernel.shapes.masks import Masks, Part, gathered
from refmap.kernel.shapes.ragged import blocks, firsts
from refmap.kernel.shapes.rasterise import Outlines, crossing_counts, rasterise
from refmap.parallel.threads import threaded_map


def read_masks(values: Iterable[Any], size: Any, where: Where) -> Masks:
    """Read and draw masks, from each record's ``segmentation`` and its image's height and width."""
    parsed = parse_masks(ShapeValues(list(values), where), where)
    return draw(parsed, np.reshape(size, (-1, 2)).astype(np.float64), where)


def is_empty(value: Any) -> bool:
    """Tell whether a shape's key holds nothing, as in files of tools that only draw boxes."""
    if isinstance(value, list | tuple):
        return all(isinstance(part, list | tuple) and not part for part in value)
    return value is None or (isinstance(value, str | Mapping) and not value)


def parse_masks(values: ShapeValues, where: Where, box: Float64s | None = None) -> Masks:
    """Decode each record's ``segmentation`` as far as is possible without its image's size.

    Polygons are kept as outlines, with an empty mask of size 0x0, until ``draw`` fills them. With
    ``box``, a record that has no mask gets its box as one (:clause:`masks.size`).
    """
    if isinstance(values.values, CompressedMasks):
        return decoded_masks(values.values, where)
    encoded, rings, boxed = RunLengths(where), NumberLists("a polygon", where), []
    records = len(values)
    for row, value in enumerate(values):
        if isinstance(value, (dict, Mapping)) and value:
            encoded.add(value, row)
        elif not is_empty(value):
            for ring in _rings(value, where, row):
                rings.add(ring, row)
        elif box is not None:
            x, y, w, h = box[row].tolist()
            rings.add([x, y, x, y + h, x + w, y + h, x + w, y], row)
            boxed.append(row)
        else:
            raise InputError(f"{where(row)}: it has no `segmentation`; add it, or score boxes")
    numbers, lengths, rows = rings.checked(limits.OUTLINE)
    refuse_first(
        lengths % 2 == 1,
        lambda i: where(int(rows[i])),
        lambda i: f"a polygon has {lengths[i]} numbers; give an x and a y for each point",
    )
    every = np.arange(records)
    notices = notice_of(
        "two-point-polygon",
        np.isin(every, rows[lengths < 6]),
        where,
        lambda _: (
            "one of its polygons has two points or fewer. Such a polygon has no area, and adds no"
            " pixel here; pycocotools raises an error if it comes first. Remove it."
        ),
    )
    notices += notice_of(
        "box-as-mask",
        np.isin(every, boxed),
        where,
        lambda _: "it has no mask, so its box is scored as one, as in pycocotools.",
    )
    first_ring = np.searchsorted(rows, np.arange(records + 1))
    outlines = Outlines(numbers.reshape(-1, 2), firsts(lengths // 2), first_ring)
    return replace(encoded.masks(records), outlines=outlines, notices=notices)


def boxes_of(masks: Masks) -> Float64s:
    """Compute each record's ``xywh`` box round its polygons' points, or else its mask's pixels."""
    box = masks.boxes()
    if masks.outlines is not None:
        points, first = masks.outlines.points, masks.outlines.first_points()
        filled = first[:-1] < first[1:]
        near, far = (f.reduceat(points, first[:-1][filled]) for f in (np.minimum, np.maximum))
        box[filled] = np.hstack([near, far - near])
    return box


def draw(parsed: Masks, image: Float64s, where: Where) -> Masks:
    """Fill the polygons, and check that each run-length mask has the size of its image.

    ``image`` has the height and width of each record's image, or NaN where they are unknown.
    """
    own, outlines = parsed.size, parsed.outlines
    is_polygon, unknown = own[:, 0] == 0, np.isnan(image).any(axis=1)
    refuse_first(
        ~is_polygon & ~unknown & (own != image).any(axis=1),
        where,
        lambda i: _other_size(own[i].tolist(), image[i].tolist()),
    )
    if outlines is None or not is_polygon.any():
        return parsed
    refuse_first(
        is_polygon & (image % 1 != 0).any(axis=1),
        where,
        lambda _: "a polygon is drawn in its image; give the image a whole `width` and `height`",
    )
    refuse_first(
        is_polygon & (image.prod(axis=1) > limits.MASK_PIXELS),
        where,
        lambda i: too_many_pixels(*image[i]),
    )
    size = np.where(is_polygon[:, None], image, own).astype(np.int64)
    points = np.diff(outlines.first_points())
    crossings = np.concatenate([crossing_counts(outlines.part(b), size[b]) for b in blocks(points)])
    max_runs = crossings // 2 + parsed.count
    check_runs(max_runs, where)

    def filled(block: slice) -> Part:
        """Fill the polygons of one block of records, as runs."""
        return np.arange(block.start, block.stop), *rasterise(outlines.part(block), size[block])

    encoded = np.flatnonzero(~is_polygon)
    kept = encoded, parsed.runs_of(encoded), firsts(parsed.count[encoded])
    parts = chain(threaded_map(filled, blocks(crossings + points)), [kept])
    drawn = gathered(parts, size, int(max_runs.sum()))
    return replace(drawn, outlines=outlines, notices=parsed.notices)


def _rings(value: Any, where: Where, row: int) -> Any:
    """Give a ``segmentation`` as a list of polygons, refusing a flat list or any other value."""
    rings = value.tolist() if hasattr(value, "tolist") else value
    if not isinstance(rings, list | tuple) or (rings and isinstance(rings[0], int | float)):
        raise InputError(
            f"{where(row)}: `segmentation` is {value!r:.60}; give a list of polygons,"
            ' [[x1, y1, x2, y2, ...]], or run lengths, {"size": [height, width], "counts": ...}'
        )
    return rings


def _other_size(mask: list[int], image: list[float]) -> str:
    """Word the refusal of a mask whose height and width are not those of its image."""
    remedy = "resize each mask to its image before encoding it"
    if mask[::-1] == image:
        remedy = "`size` is [height, width]: swap the two, or see if the picture was rotated"
    return (
        f"the mask is {mask[0]}x{mask[1]} and its image {image[0]:.10g}x{image[1]:.10g} (height x"
        f" width), so it can match nothing; {remedy}"
    )
