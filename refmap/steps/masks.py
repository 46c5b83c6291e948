"""Masks as Ultralytics compares them: on the network's canvas, with the ground truth redrawn."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib.util import find_spec
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from refmap.conventions import Protocol
from refmap.exceptions import InputError
from refmap.kernel.dataset import Dataset, Flags, Indices, Rows
from refmap.kernel.shapes.masks import Masks, Part, counts_of, from_counts, gathered
from refmap.kernel.shapes.ragged import firsts, spread
from refmap.releases import Release
from refmap.spelling import option
from refmap.steps.frame import STRIDE, image_sizes, resized_sizes, xyxy
from refmap.steps.settings import DEFAULT_MASK_RATIO, noting, release_of

Bitmap: TypeAlias = NDArray[np.uint8]
OUTLINE_POINTS = 1000  # Ultralytics resamples every outline to this many points


class Canvas(NamedTuple):
    """Where one image lies in the network's input. Each field is a length along x, then along y."""

    original: Indices
    resized: Indices
    padded: Indices

    @property
    def padding(self) -> Indices:
        """The padding to the left and above."""
        return (self.padded - self.resized) // 2


def canvases(dataset: Dataset, rules: Release, imgsz: int) -> list[Canvas]:
    """Compute each image's original, resized and padded size in Ultralytics' validator.

    The padding is half a stride or more. See :clause:`ultralytics.masks`.
    """
    sizes = np.nan_to_num(image_sizes(dataset), nan=1)  # no mask lies in an image of unknown size
    resized = resized_sizes(sizes, rules, imgsz)
    padded = np.ceil(resized / STRIDE + 0.5) * STRIDE
    return list(map(Canvas, *(each.astype(np.int64) for each in (sizes, resized, padded))))


def saved_region(canvas: Canvas, rules: Release) -> Indices:
    """Return the width and height of the part of the padded input that a saved mask covers."""
    return canvas.padded - 2 * canvas.padding if rules.saves_odd_padding else canvas.resized


def mask_refusal(dataset: Dataset, protocol: Protocol) -> str | None:
    """Say what is missing for drawing masks as Ultralytics does, or return ``None`` if nothing."""
    if protocol.shape != "mask" or protocol.true_masks != "redrawn" or dataset.yolo.is_framed:
        return None
    if protocol.imgsz is None:
        return (
            "Ultralytics draws ground-truth masks at the network's input size, which these files"
            f" do not state; give it with {option('imgsz')} (Ultralytics' default is 640), or give"
            f" the run's args.yaml with {option('run_args')}"
        )
    used = np.concatenate([dataset.truths.image, dataset.detections.image])
    if np.isnan(image_sizes(dataset)[used]).any():
        return (
            "masks are drawn in pixels, and the size of an image is unknown; give"
            f" {option('image_sizes')}"
        )
    if find_spec("cv2") is None:
        return (
            "Ultralytics draws masks with OpenCV, which is not installed; install"
            " opencv-python-headless, which is refmap's extra `ultralytics`"
        )
    return None


def with_redrawn_masks(dataset: Dataset, protocol: Protocol) -> Dataset:
    """Put all masks at the network's input size, where Ultralytics compares them.

    The ground truth is redrawn as Ultralytics draws it, and the detected masks are scaled back from
    their saved size. Boxes, areas and image sizes are scaled to match.
    """
    if reason := mask_refusal(dataset, protocol):
        raise InputError(reason)
    assert protocol.imgsz is not None
    rules = release_of(protocol)
    of_image = canvases(dataset, rules, protocol.imgsz)
    resized = np.array([canvas.resized for canvas in of_image], dtype=float).reshape(-1, 2)
    gain = resized / image_sizes(dataset)

    def on_canvas(rows: Rows, masks: Masks) -> Rows:
        box = xyxy(rows) * np.tile(gain, 2)[rows.image]
        return replace(rows, box=box, form="corners", shapes={"mask": masks})

    truths = on_canvas(dataset.truths, _true_masks(dataset, of_image, protocol))
    redrawn = replace(
        dataset,
        truths=replace(truths, area=truths.area * gain.prod(axis=1)[truths.image]),
        detections=on_canvas(dataset.detections, _found_masks(dataset, of_image, rules)),
        image_sizes=resized,
        yolo=replace(dataset.yolo, is_framed=True),
    )
    resampled = [(saved_region(one, rules) != one.original).any() for one in of_image]
    if count := sum(resampled[image] for image in np.unique(dataset.detections.image)):
        message = (
            f"In {count:,} of {len(of_image):,} images, the detected masks had to be resampled to"
            " the network's frame, where Ultralytics scores them. Mask AP can therefore differ a"
            " little from what a run of it printed."
        )
        redrawn = noting(redrawn, "masks-resampled", message)
    return redrawn


def _by_image(image: Indices, count: int) -> list[Indices]:
    """Return the rows of each image, in input order."""
    ends = np.cumsum(np.bincount(image, minlength=count))
    return np.split(np.argsort(image, kind="stable"), ends)[:count]


def _true_masks(dataset: Dataset, of_image: Sequence[Canvas], protocol: Protocol) -> Masks:
    """Redraw each ground-truth mask as Ultralytics' validator does (:clause:`ultralytics.masks`).

    A mask is drawn at the network's padded input size, shrunk by ``mask_ratio``, and enlarged
    again. While they are small, masks lose the pixels that they share with a smaller one, unless
    ``overlap_mask`` is false.
    """
    import cv2

    truths, annotated = dataset.truths, dataset.truths.shapes["mask"]
    assert isinstance(annotated, Masks)
    rules, ratio = release_of(protocol), protocol.mask_ratio or DEFAULT_MASK_RATIO
    size = np.zeros_like(annotated.size)
    counts = [np.zeros(1, dtype=np.int64)] * len(size)
    for canvas, rows in zip(of_image, _by_image(truths.image, len(of_image)), strict=True):
        records = truths.record[rows].tolist()
        small_size = (canvas.padded // ratio).tolist()
        drawn = (_draw_on_canvas(dataset, annotated, record, canvas, rules) for record in records)
        small = [cv2.resize(bitmap, small_size) > 0 for bitmap in drawn]
        if protocol.overlap_mask is not False:
            small = smallest_on_top(small)
        for record, mask in zip(records, small, strict=True):
            large = cv2.resize(mask.astype(np.float32), canvas.padded.tolist()) > 0.5
            # Rolling puts the image at the origin, and keeps the pixels that spill out of it.
            counts[record] = counts_of(np.roll(large, -canvas.padding, axis=(1, 0)))
            size[record] = large.shape
    return from_counts(counts, size)


def _draw_on_canvas(
    dataset: Dataset, masks: Masks, record: int, canvas: Canvas, rules: Release
) -> Bitmap:
    """Draw one ground-truth mask at the network's padded input size, as Ultralytics does.

    A polygon is filled by OpenCV, and a mask of pixels is resized.
    """
    import cv2

    bitmap = np.zeros(canvas.padded[::-1], dtype=np.uint8)
    rings = masks.outlines.rings(record) if masks.outlines else []
    if two_points := dataset.yolo.two_point_outlines.get(record):
        rings = [two_points]
    if not rings:
        (left, top), (width, height) = canvas.padding, canvas.resized.tolist()
        pixels = masks.bitmap(record).astype(np.uint8)
        bitmap[top : top + height, left : left + width] = cv2.resize(pixels, (width, height))
    padding = (canvas.padded - canvas.resized) / 2 if rules.pads_by_half else canvas.padding
    for ring in filter(None, rings):
        fractions = (np.reshape(ring, (-1, 2)) / canvas.original).astype(np.float32)
        points = resampled(fractions, rules) * canvas.resized.astype(np.float32)
        cv2.fillPoly(bitmap, [(points + padding.astype(np.float32)).astype(np.int32)], (1,))
    return bitmap


def resampled(points: NDArray[np.float32], rules: Release) -> NDArray[np.float32]:
    """Resample a polygon to a fixed number of points, as Ultralytics does before it fills it.

    Each edge gets equally many, whatever its length. See :clause:`ultralytics.masks`.
    """
    closed = np.vstack([points, points[:1]])
    vertices = np.arange(len(closed), dtype=np.float64)
    if rules.keeps_vertices:
        between = np.linspace(0, len(points), max(OUTLINE_POINTS - len(closed), 0))
        steps = np.sort(np.concatenate([between, vertices]))
    else:
        steps = np.linspace(0, len(points), OUTLINE_POINTS)
    along = [np.interp(steps, vertices, axis) for axis in closed.T]
    return np.column_stack(along).astype(np.float32)


def smallest_on_top(masks: Sequence[Flags]) -> list[Flags]:
    """Give each shared pixel to the smallest of its masks (:clause:`ultralytics.masks`)."""
    if not masks:
        return []
    owner = np.full(masks[0].shape, -1)
    for index in sorted(range(len(masks)), key=lambda index: -int(masks[index].sum())):
        owner[masks[index]] = index
    return [owner == index for index in range(len(masks))]


def _found_masks(dataset: Dataset, of_image: Sequence[Canvas], rules: Release) -> Masks:
    """Scale each detected mask from its image's size back to the network's padded input.

    Ultralytics scores masks there, and resizes them only to save them. See
    :clause:`ultralytics.saved-masks`.
    """
    detections, saved = dataset.detections, dataset.detections.shapes["mask"]
    assert isinstance(saved, Masks)
    size, is_yolo_run = np.zeros_like(saved.size), dataset.yolo.has_yolo_labels

    def parts() -> Iterator[Part]:
        by_image = _by_image(detections.image, len(of_image))
        for canvas, rows in zip(of_image, by_image, strict=True):
            if len(rows):
                records = detections.record[rows]
                size[records] = canvas.padded[::-1]
                # Neither an outline nor a mask of another tool has been through that truncation.
                is_outline = saved.outlines is not None and bool(saved.outlines.rings(records[0]))
                truncated = rules.truncates_saved_masks and is_yolo_run and not is_outline
                yield _runs_on_canvas(
                    saved, records, canvas, saved_region(canvas, rules), truncated
                )

    return gathered(parts(), size)


def sources(saved: int, region: int, truncated: bool) -> tuple[Indices, Indices]:
    """Map each pixel of a saved mask, along one axis, to the network's pixels that it stands for.

    ``saved`` and ``region`` are the two lengths. Each range runs from the first array's value up
    to, and without, the second's.
    """
    edges = np.arange(saved + 1) * (region / saved)
    under = np.ceil(edges - 0.5).astype(np.int64)  # the canvas pixels whose centres it covers
    first, last = under[:-1], under[1:]
    if truncated:  # it is set only if both pixels that it was interpolated from are set
        centre = np.clip((edges[:-1] + edges[1:]) / 2 - 0.5, 0, region - 1)
        first = np.minimum(first, np.floor(centre).astype(np.int64))
        last = np.maximum(last, np.ceil(centre).astype(np.int64) + 1)
    return first, last


def _runs_on_canvas(
    saved: Masks, records: Indices, canvas: Canvas, region: Indices, truncated: bool
) -> Part:
    """Scale one image's saved masks back to the network's padded input, and return their runs."""
    (width, height), (canvas_width, canvas_height) = canvas.original, canvas.padded
    left, right = sources(width, region[0], truncated)
    above, below = sources(height, region[1], truncated)

    # Cut each run into one piece for each column that it passes through.
    start, stop = saved.runs_of(records).astype(np.int64).T
    columns = (stop - 1) // height - start // height + 1
    run = np.repeat(np.arange(len(start)), columns)
    column = spread(start // height, columns)
    top = np.maximum(start[run] - column * height, 0)
    bottom = np.minimum(stop[run] - column * height, height)

    # Lay the canvases of all masks end to end, and copy each piece to its columns there.
    stride = canvas_width * canvas_height
    mask = np.repeat(np.arange(len(records)), saved.count[records])[run]
    copies = np.where(below[bottom - 1] > above[top], right[column] - left[column], 0)
    origin = np.repeat(mask * stride, copies) + spread(left[column], copies) * canvas_height
    runs = _merged(
        origin + np.repeat(above[top], copies), origin + np.repeat(below[bottom - 1], copies)
    )
    mask = runs[:, 0] // stride
    first = firsts(np.bincount(mask, minlength=len(records)))
    return records, runs - (mask * stride)[:, None], first


def _merged(start: Indices, stop: Indices) -> Indices:
    """Join a redrawn mask's runs of pixels that overlap, into rising rows of start and stop."""
    order = np.argsort(start)
    start, reach = start[order], np.maximum.accumulate(stop[order])
    is_first = np.ones(len(start), dtype=bool)
    is_first[1:] = start[1:] > reach[:-1]
    return np.column_stack([start[is_first], reach[np.roll(is_first, -1)]])
