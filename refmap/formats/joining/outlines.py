"""The outlines that a reader found, as masks, polygons or poses in the units of the dataset."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from refmap.formats.readers.records import rotated_corners
from refmap.formats.readers.text import as_xyxy
from refmap.formats.readers.unjoined import RawPoints, Unjoined
from refmap.formats.shapes.coco import in_images
from refmap.formats.shapes.keypoints import noting_areas, read_poses
from refmap.formats.shapes.lazy import LazyShapes, notice_of
from refmap.formats.shapes.masks import read_masks
from refmap.formats.shapes.polygons import read_polygons
from refmap.formats.validate import Where, refuse_first
from refmap.kernel.dataset import Dataset, Detections, Float64s, Rows, Shapes, Truths
from refmap.spelling import option


class SourceShapes(NamedTuple):
    """What is known of each record of one source."""

    outlines: RawPoints
    box: Float64s  # xyxy, in the units of the dataset
    size: Float64s  # the width and height of its image
    scale: Float64s  # from the units of its outline to those of the dataset
    where: Where

    def points(self, record: int) -> Float64s:
        """Return the x and y of each point. A record that is only a box has its four corners."""
        start, stop = self.outlines.ends[record - 1] if record else 0, self.outlines.ends[record]
        if start == stop:
            return np.reshape(rotated_corners(self.box[record].tolist(), 0), (4, 2))
        points: Float64s = self.outlines.values[start:stop].reshape(-1, 2) * self.scale[record]
        return points


def with_shapes(dataset: Dataset, truth: Unjoined[Truths], found: Unjoined[Detections]) -> Dataset:
    """Return the dataset with the shapes of both sources, each made when a protocol first asks."""
    truths, detections = (
        _with_outline_shapes(dataset, dataset.truths, truth),
        _with_outline_shapes(dataset, dataset.detections, found),
    )
    if dataset.yolo.kpt_shape and found.outlines is None:
        detections = _with_skeleton(detections, dataset.yolo.kpt_shape[0])
    # Where nothing was annotated or detected, that is as true of shapes as of boxes.
    if not len(truths) and not truths.shapes:
        truths = replace(truths, shapes=_none_of(detections, truth.where))
    if not len(detections) and not detections.shapes:
        detections = replace(detections, shapes=_none_of(truths, found.where))
    return replace(dataset, truths=truths, detections=detections)


def _with_skeleton(detections: Detections, keypoints: int) -> Detections:
    """Tell COCO results how many keypoints a pose has, since Ultralytics may save only x and y."""
    shapes = detections.shapes
    if not isinstance(shapes, LazyShapes) or "keypoints" not in shapes:
        return detections
    make: Callable[..., Shapes] = shapes.makers["keypoints"]
    makers = dict(shapes.makers)
    makers["keypoints"] = partial(make, keypoints=keypoints)
    return replace(detections, shapes=LazyShapes(makers))


def with_result_masks(dataset: Dataset, dropped: int) -> Dataset:
    """Give each mask of COCO results the size of its image, so that it can be checked and drawn.

    ``dropped`` counts the records of the file that are no longer in the dataset. Their masks get an
    image of unknown size.
    """
    found = dataset.detections
    if not dropped or dataset.image_sizes is None:
        return in_images(dataset)
    image = len(dataset.images) + np.arange(len(found) + dropped)
    sizes = np.vstack([dataset.image_sizes, np.full((len(image), 2), np.nan)])
    image[found.record] = found.image
    whole = in_images(replace(dataset, detections=replace(found, image=image), image_sizes=sizes))
    return replace(dataset, detections=replace(found, shapes=whole.detections.shapes))


def _with_outline_shapes(dataset: Dataset, rows: Rows, source: Unjoined[Rows]) -> Rows:
    """Attach a source's outlines to its boxes, as the masks, poses or polygons that they can be.

    An outline of four points can be scored as a mask or as a rotated box.
    """
    if (outlines := source.outlines) is None or dataset.image_sizes is None:
        return rows
    count = len(outlines.ends)
    box, size = np.zeros((count, 4)), np.ones((count, 2))  # a dropped record is never looked at
    box[rows.record] = as_xyxy(rows.box, "xywh" if rows.form == "sizes" else "xyxy")
    size[rows.record] = dataset.image_sizes[rows.image]
    scale = size if source.relative and dataset.in_pixels else np.ones((count, 2))
    if source.relative and not dataset.in_pixels:
        size = np.full((count, 2), np.nan)
    kinds = [outlines.kind]
    if outlines.kind == "mask" and np.isin(outlines.lengths(), (0, 8)).all():
        kinds.append("polygon")
    geometry = SourceShapes(outlines, box, size, scale, source.where)
    area = np.full(count, np.nan) if isinstance(rows, Truths) else np.zeros(count)
    return replace(rows, shapes=_lazily(kinds, geometry, area))


def _none_of(other: Truths | Detections, where: Where) -> LazyShapes:
    """Return empty shapes of the kinds that the other table has, for a table without rows.

    A run that detected nothing can then still be scored by masks, poses or polygons.
    """
    nothing = RawPoints("mask", np.empty(0), np.empty(0, dtype=np.intp))
    pairs = np.empty((0, 2))
    return _lazily(
        other.shapes, SourceShapes(nothing, np.empty((0, 4)), pairs, pairs, where), np.empty(0)
    )


def _lazily(kinds: Iterable[str], geometry: SourceShapes, area: Float64s) -> LazyShapes:
    """Return shapes of these kinds, each of which is built only when it is first scored."""
    makers: dict[str, Callable[[], Shapes]] = {
        "mask": partial(_masks, geometry),
        "polygon": partial(_polygons, geometry),
        "keypoints": partial(_poses, geometry, area),
    }
    return LazyShapes({kind: makers[kind] for kind in kinds})


def _masks(geometry: SourceShapes) -> Shapes:
    """Build a mask from each record's polygons, or from its box if it has none."""
    _need_sizes(geometry, "a mask is drawn in pixels")

    def rings(record: int) -> list[list[float]]:
        """Split a record's points into its polygons, between which a point of NaN stands."""
        points = geometry.points(record)
        parts = np.split(points, np.flatnonzero(np.isnan(points[:, 0])))
        return [part[~np.isnan(part[:, 0])].ravel().tolist() for part in parts]

    values = [rings(record) for record in range(len(geometry.box))]
    masks = read_masks(values, geometry.size[:, ::-1], geometry.where)
    boxed = notice_of(
        "box-as-mask",
        geometry.outlines.lengths() == 0,
        geometry.where,
        lambda _: "it has no outline, so its box is scored as its mask.",
    )
    return replace(masks, notices=masks.notices + boxed)


def _polygons(geometry: SourceShapes) -> Shapes:
    """Build a rotated box from each record's four corners, or from its box if it has none."""
    outlines, box = geometry.outlines, geometry.box
    corners, own = box[:, [0, 1, 2, 1, 2, 3, 0, 3]], outlines.lengths() > 0
    corners[own] = outlines.values.reshape(-1, 8) * np.tile(geometry.scale[own], 4)
    return read_polygons(corners, geometry.where)


def _poses(geometry: SourceShapes, area: Float64s) -> Shapes:
    """Build each record's keypoints in pixels. ``area`` is NaN where OKS must use the box's."""
    _need_sizes(geometry, "OKS measures distances in pixels")
    count = len(geometry.box)
    points = geometry.outlines.values.reshape(count, -1 if count else 0, 3).copy()
    points[:, :, :2] *= geometry.scale[:, np.newaxis]
    return noting_areas(read_poses(points, geometry.where), area, geometry.where)


def _need_sizes(geometry: SourceShapes, reason: str) -> None:
    """Refuse the first record whose image has no known size, which ``reason`` says is needed."""
    refuse_first(
        np.isnan(geometry.size[:, 0]),
        geometry.where,
        lambda _: f"{reason}, and the size of its image is unknown; give {option('image_sizes')}",
    )
