"""A dataset from objects in memory: lists, arrays, tensors, or the results of other libraries."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from refmap.exceptions import InputError
from refmap.formats.arrays.classes import (
    ClassNames,
    Columns,
    names_by_label,
    numbered_classes,
    refuse_other_spellings,
)
from refmap.formats.arrays.columns import MAY_BE_PADDED, NO_BOXES, Layout, form_of
from refmap.formats.arrays.frameworks import BoxFormat
from refmap.formats.arrays.samples import Sample, read_samples
from refmap.formats.limits import FRACTION
from refmap.formats.readers.coco import zero_areas
from refmap.formats.readers.unjoined import Id, counted, in_id_order, some
from refmap.formats.shapes.arrays import shapes_of
from refmap.kernel.dataset import Dataset, Detections, Float64s, Indices, Notice, Truths


def from_arrays(
    truths: Iterable[Any],
    detections: Iterable[Any],
    *,
    box_format: BoxFormat = "xyxy",
    classes: ClassNames | None = None,
    image_ids: Sequence[int | str] | None = None,
) -> Dataset:
    """Make a dataset from each image's ground truth and detections. The values are copied.

    :param truths: for each image, a dict of lists, arrays or tensors: ``boxes`` ``(n, 4)`` in
        pixels, and ``labels`` ``(n,)`` as numbers or names. It may have ``iscrowd``, ``difficult``
        and ``area``, and the shapes ``masks`` ``(n, height, width)`` or in run lengths,
        ``keypoints`` ``(n, k, 3)`` and ``polygons`` ``(n, 4, 2)``. With a shape, ``boxes`` may be
        left out. ``supervision.Detections`` or a Hugging Face target may stand for the dict.
    :param detections: the same with ``scores`` ``(n,)``, or Ultralytics' ``Results``.
    :param box_format: ``"xyxy"``, ``"xywh"`` or ``"cxcywh"``, for boxes that do not state theirs.
    :param classes: the name of each label, as a mapping or as a list that counts from 0.
    :param image_ids: an id for each image, unless the dicts have ``image_id``. Images are put in
        order of their ids, and without ids they keep their order.

    >>> cat = {"boxes": [[0, 0, 10, 10]], "labels": ["cat"]}
    >>> from_arrays([cat], [cat | {"scores": [0.9]}]).classes
    ('cat',)
    """
    layout = layout_of(box_format, classes)
    samples = read_samples(truths, detections, image_ids, layout, "all")
    ids = Counter(sample.id for sample in samples if sample.id is not None)
    if repeated := [one for one, uses in ids.items() if uses > 1]:
        raise InputError(
            f"several images share an id ({some(repeated)}); give each its own, or use"
            " refmap.Accumulator, which counts a repeated image once"
        )
    return assemble(samples, layout)


def layout_of(box_format: BoxFormat, classes: ClassNames | None) -> Layout:
    """Check the ``box_format`` and ``classes`` arguments, and hold them together."""
    if box_format not in get_args(BoxFormat):
        raise InputError(f"box_format is {box_format!r}; use {some(get_args(BoxFormat))}")
    return Layout(box_format, names_by_label(classes))


def assemble(samples: Sequence[Sample], layout: Layout) -> Dataset:
    """Join images into one dataset. Their ids must all differ, or all be ``None``."""
    by_id = {sample.id: sample for sample in samples if sample.id is not None}
    images = by_id or dict(enumerate(samples))
    ids = in_id_order(images)
    truths, found = [images[one].truths for one in ids], [images[one].detections for one in ids]
    refuse_other_spellings(truths, found)
    classes, labels = numbered_classes([*truths, *found], layout.names)

    def common(entries: list[Columns], noun: str, area: Float64s | None = None) -> dict[str, Any]:
        """Join the images' columns that ground truth and detections both have."""
        counts = np.array([len(entry["boxes"]) for entry in entries], dtype=np.intp)
        image = np.repeat(np.arange(len(entries)), counts)
        return {
            "image": image,
            "shapes": shapes_of(entries, partial(_place, noun, ids, image), area),
            "box": _column(entries, "boxes", np.float64).reshape(-1, 4),
            "form": form_of(layout.box_format),
            "record": np.arange(counts.sum()),
        }

    area = _column(truths, "area", np.float64)
    truth_rows = Truths(
        **common(truths, "object", area),
        label=labels[: len(area)],
        crowd=_column(truths, "iscrowd", np.bool_),
        difficult=_column(truths, "difficult", np.bool_),
        area=area,
        annotation_id=np.full(len(area), None, dtype=object),
    )
    found_rows = Detections(
        **common(found, "detection"),
        label=labels[len(area) :],
        score=_column(found, "scores", np.float64),
        box_stated=not any(NO_BOXES in entry for entry in found),
    )
    return Dataset(
        images=tuple(map(str, ids)),
        classes=classes,
        truths=truth_rows,
        detections=found_rows,
        notices=(
            *_relative_boxes(truth_rows, found_rows),
            *_padded_images(truths),
            *zero_areas(truth_rows, partial(_place, "object", ids, truth_rows.image)),
        ),
    )


def _place(noun: str, ids: Sequence[Id], image: Indices, row: int) -> str:
    """Name a row of the dataset in a message, by its image's id and its index in that image."""
    return f"image {ids[image[row]]!r}, {noun} {row - np.searchsorted(image, image[row])}"


def _column(entries: Sequence[Columns], key: str, dtype: type) -> NDArray[Any]:
    """Join every image's array under one key into a flat array."""
    return np.concatenate([np.empty(0, dtype), *(entry[key].ravel() for entry in entries)])


def _relative_boxes(truths: Truths, detections: Detections) -> Iterator[Notice]:
    """Yield a notice if all ground-truth boxes, or all detections, look normalised to 0 to 1.

    It is no error, since an untrained model's boxes can be that small.
    """
    tables = {"ground-truth boxes": truths, "detections": detections}
    if tiny := [n for n, rows in tables.items() if len(rows) and rows.box.max() <= FRACTION]:
        yield Notice(
            "boxes-look-relative",
            f"The {' and '.join(tiny)} look like fractions of their images, but boxes are read as"
            " pixels. If they are fractions, scale them to pixels.",
        )


def _padded_images(truths: Sequence[Columns]) -> Iterator[Notice]:
    """Yield a notice if Hugging Face targets may be padded, which understates objects' areas."""
    if count := sum(MAY_BE_PADDED in image for image in truths):
        yield Notice(
            "targets-may-be-padded",
            f"In {counted(count, 'image')}, `size` has another aspect ratio than `orig_size`, so"
            " the image was stretched or padded, and the target does not say which. Stretching is"
            " undone. Padding leaves every IoU as it is, but makes objects count as smaller than"
            " they are in the metrics by size; for those, give the ground truth in pixels.",
        )
