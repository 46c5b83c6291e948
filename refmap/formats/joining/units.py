"""Bringing the two sources to one unit: pixels, or else fractions of an image."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from refmap.exceptions import InputError
from refmap.formats import limits
from refmap.formats.joining.images import Index
from refmap.formats.readers.unjoined import DIAGNOSE, FREE_LAYOUT, Image, Unjoined, counted, some
from refmap.kernel.dataset import Dataset, Detections, Float64s, Notice, Rows, Truths
from refmap.spelling import option

PIXELS = 16  # boxes that reach this far are not fractions of anything


def with_evident_units(
    truth: Unjoined[Truths], found: Unjoined[Detections], stated: Collection[str]
) -> tuple[Unjoined[Truths], Unjoined[Detections]]:
    """Deal with a source that was read as pixels, but whose boxes look like fractions of an image.

    If both sources look so, they are marked as normalised, unless a layout was stated or the ground
    truth is COCO. If one does, and the other is normalised or plainly in pixels, it is refused.
    ``stated`` holds the roles whose layout an option gave: such a source stays in pixels and at
    most gets a notice.
    """
    sources: dict[str, Unjoined[Any]] = {"truth": truth, "detections": found}
    suspects = [role for role, one in sources.items() if _looks_normalised(one)]
    for role in suspects:
        source, other = sources[role], found if role == "truth" else truth
        if not (other.relative or other.rows.box.max(initial=0) >= PIXELS):
            continue
        layout = option(f"{role}_boxes")
        if role in stated:
            message = f"The boxes of {source.path} look normalised, but {layout} says pixels."
            return truth.noting("boxes-look-relative", message), found
        has_layouts = source.format in FREE_LAYOUT
        remedy = f"give {layout} with -rel" if has_layouts else "scale them"
        against = "are not declared so" if other.relative else f"{other.path} is in pixels"
        raise InputError(
            f"{source.path}: its boxes look normalised, none reaching past {limits.FRACTION},"
            f" but {against}; {remedy}. {DIAGNOSE}"
        )
    if len(suspects) < len(sources):
        return truth, found
    if stated or truth.format == "coco":  # pycocotools takes every box for pixels
        message = (
            "The boxes of both sources look normalised, but were read as pixels. The size metrics,"
            " and protocols that add a pixel, need boxes in pixels."
        )
        return truth.noting("boxes-look-relative", message), found
    message = (
        f"No box of either source reaches past {limits.FRACTION}, so all were read as fractions of"
        f" their images. If they are pixels, state their layout with {option('truth_boxes')}."
    )
    truth = truth.noting("boxes-look-relative", message)
    return replace(truth, relative=True), replace(found, relative=True)


def _looks_normalised(source: Unjoined[Any]) -> bool:
    """Return whether a source that is said to be in pixels holds only fractions."""
    box = source.rows.box
    return not source.relative and bool(box.max(initial=0) <= limits.FRACTION and np.any(box % 1))


def with_sizes(truth: Unjoined[Truths], listed: Sequence[Image]) -> Unjoined[Truths]:
    """Return the ground truth with each image's size taken from the list, where the list has it."""
    if not listed:
        return truth
    index = Index(image.name for image in listed)
    by_name = index.find_all([image.name for image in truth.images])
    by_file = index.find_all([image.file or image.name for image in truth.images])
    # A COCO id is the weaker clue.
    first, second = (by_file, by_name) if truth.format == "coco" else (by_name, by_file)
    images = []
    for image, *places in zip(truth.images, first, second, strict=True):
        known = next((listed[place] for place in places if place >= 0), image)
        images.append(image._replace(size=known.size))
    return replace(truth, images=images)


def size_table(truth: Unjoined[Truths]) -> Float64s:
    """Return each image's width and height, or NaN."""
    return np.array([image.size or (np.nan, np.nan) for image in truth.images]).reshape(-1, 2)


def in_one_unit(
    dataset: Dataset, truth: Unjoined[Truths], found: Unjoined[Detections], *, sizes_given: bool
) -> Dataset:
    """Scale normalised boxes to pixels, by the sizes of their images.

    If a needed size is unknown, all boxes stay normalised and the dataset is marked so. That is
    refused if one source has boxes in pixels, since the two could not be compared.
    """
    sizes = dataset.image_sizes
    if sizes is None or not (truth.relative or found.relative):
        return dataset
    sources = [(truth.relative, dataset.truths), (found.relative, dataset.detections)]
    needed = np.unique(np.concatenate([rows.image for relative, rows in sources if relative]))
    unknown = [dataset.images[place] for place in needed[np.isnan(sizes[needed, 0])]]

    def scaled(rows: Rows, relative: bool) -> Rows:
        return replace(rows, box=rows.box * np.tile(sizes, 2)[rows.image]) if relative else rows

    if not unknown:
        truths = scaled(dataset.truths, truth.relative)
        return replace(
            dataset, truths=truths, detections=scaled(dataset.detections, found.relative)
        )
    lacking = f"no size is known for {counted(len(unknown), 'image')} ({some(unknown, 3)})"
    if any(len(rows) and not relative for relative, rows in sources):
        one, other = (truth.path, found.path) if truth.relative else (found.path, truth.path)
        raise InputError(
            f"{one}: its boxes are normalised and those of {other} are in pixels, but {lacking};"
            f" give {option('image_sizes')}, with the folder of the images or a CSV of their sizes"
        )
    if sizes_given or len(unknown) < len(needed):
        notice = Notice("sizes-incomplete", f"The boxes stay normalised, since {lacking}.")
        dataset = replace(dataset, notices=(*dataset.notices, notice))
    return replace(dataset, in_pixels=False)
