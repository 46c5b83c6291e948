"""The shapes of a COCO file's records, as a lazy mapping."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from refmap.formats.shapes.keypoints import found_poses, labelled_boxes, true_poses
from refmap.formats.shapes.lazy import LazyShapes
from refmap.formats.shapes.mask_notices import outside_box, smaller_than_area
from refmap.formats.shapes.masks import boxes_of, draw, parse_masks
from refmap.formats.shapes.polygons import parse_polygons
from refmap.formats.shapes.values import ShapeValues
from refmap.formats.validate import Where
from refmap.kernel.dataset import Dataset, Float64s, Indices, Shapes, Truths
from refmap.kernel.shapes.keypoints import Poses
from refmap.kernel.shapes.masks import Masks
from refmap.kernel.shapes.polygons import Polygons

KEYS = {"mask": "segmentation", "polygon": "polygon", "keypoints": "keypoints"}


class MaskParser:
    """Parses one file's masks when first called, and then lets go of their text."""

    def __init__(self, values: ShapeValues, fallback: Float64s | None) -> None:
        self._masks: ShapeValues | Masks = values
        self._fallback = fallback  # the box that stands for the mask of a record that has none

    def __call__(self) -> Masks:
        """Decode the run lengths and collect the polygons, none of which needs an image's size."""
        masks = self._masks
        if isinstance(masks, ShapeValues):
            self._masks = masks = parse_masks(masks, masks.where, self._fallback)
        return masks


@dataclass(frozen=True, eq=False)
class MaskMaker:
    """Makes the masks of one file when called. Detections get their images only after joining."""

    parse: MaskParser
    where: Where
    box: Float64s
    area: Float64s | None  # None for detections
    image: Indices
    image_sizes: Float64s  # each image's width and height, or NaN
    truths: Truths | None = None  # their masks give the size of an image that states none
    first_unscored: int | None = None  # images from here on only stand in for dropped records

    def __call__(self) -> Masks:
        """Draw the polygons, check each mask against its image, and attach the notices."""
        parsed, sizes = self.parse(), self.image_sizes[:, ::-1].copy()
        if self.truths is not None and isinstance(true := self.truths.shapes.get("mask"), Masks):
            sizes[self.truths.image] = true.size[self.truths.record]
        rows = np.flatnonzero(np.isnan(sizes[self.image, 0]) & (parsed.size[:, 0] > 0))
        images, first = np.unique(self.image[rows], return_index=True)
        sizes[images] = parsed.size[rows[first]]
        if self.first_unscored is not None:  # their polygons may be drawn at any size
            sizes[self.first_unscored :] = np.nan_to_num(sizes[self.first_unscored :], nan=1)
        masks = draw(parsed, sizes[self.image], self.where)
        notices = outside_box(masks, self.box, self.where)
        if self.area is not None:
            notices += smaller_than_area(masks, self.box, self.area, self.where)
        return masks.noting(notices)


def shapes_of(
    column: Callable[[str], ShapeValues],
    kinds: Iterable[str],
    where: Where,
    *,
    box: Float64s,
    image: Indices,
    image_sizes: Float64s,
    area: Float64s | None = None,
) -> LazyShapes:
    """Collect the masks, poses or polygons of COCO records, to be decoded only on first use.

    ``column`` gives each record's value of a key. Only ground truth has ``area``.
    """
    makers: dict[str, Callable[[], Shapes]] = {}
    for kind in kinds:
        values = column(KEYS[kind])
        if kind == "mask":
            parser = MaskParser(values, box if area is None else None)
            makers[kind] = MaskMaker(parser, where, box, area, image, image_sizes)
        elif kind == "polygon":
            makers[kind] = partial(parse_polygons, values, where)
        elif area is None:
            makers[kind] = partial(found_poses, values, where)
        else:
            makers[kind] = partial(true_poses, values, column("num_keypoints"), area, where)
    return LazyShapes(makers)


def in_images(dataset: Dataset) -> Dataset:
    """Give the detections' masks the sizes of their images. The rows must be in file order."""
    found = dataset.detections
    if not isinstance(found.shapes, LazyShapes):
        return dataset
    if not isinstance(maker := found.shapes.makers.get("mask"), MaskMaker):
        return dataset
    unknown = np.full((len(dataset.images), 2), np.nan)
    sizes = unknown if dataset.image_sizes is None else dataset.image_sizes
    maker = replace(maker, image=found.image, image_sizes=sizes, truths=dataset.truths)
    maker = replace(maker, first_unscored=len(dataset.images))
    shapes = LazyShapes({**found.shapes.makers, "mask": maker})
    return replace(dataset, detections=replace(found, shapes=shapes))


def boxes_round(shapes: LazyShapes, kind: str, values: ShapeValues, is_truth: bool) -> Float64s:
    """Compute the ``xywh`` bounding box of each record's shape of one kind, given as ``values``."""
    if isinstance(maker := shapes.makers[kind], MaskMaker):
        # Ground truth that lacks a mask is refused only if masks are scored, so it is parsed apart.
        return boxes_of(parse_masks(values, maker.where, maker.box) if is_truth else maker.parse())
    made = shapes[kind]
    assert isinstance(made, Poses | Polygons)
    return labelled_boxes(made) if is_truth and isinstance(made, Poses) else made.boxes()
