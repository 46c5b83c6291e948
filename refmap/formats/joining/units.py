"""Bringing the two sources to one unit: pixels, or else fractions of an image."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from refmap.exceptions import InputError
from refmap.formats import limits
from refmap.formats.joining.images import Index
from refmap.formats.readers.unjoined import DIAGNOSE, Image, Unjoined, counted, some
from refmap.kernel.dataset import Boxes, Dataset, Detections, Doubles, Notice, Rows, Truths

PIXELS = 16  # boxes that reach this far are not fractions of anything


def check_units(
    truth: Unjoined[Truths], found: Unjoined[Detections], stated: Collection[str]
) -> tuple[Notice, ...]:
    """Refuse fractions that pass for pixels, where the other source shows that they are not.

    A source whose layout is ``stated`` is in pixels, whatever it looks like.
    """
    sources: list[Unjoined[Truths] | Unjoined[Detections]] = [truth, found]
    suspect = [not source.relative and _looks_normalised(source.rows) for source in sources]
    for source, other, suspected in zip(sources, sources[::-1], suspect, strict=True):
        if suspected and (other.relative or other.rows.box.max(initial=0) >= PIXELS):
            role = "truth" if source is truth else "detections"
            if role in stated:
                message = (
                    f"The boxes of {source.path} look normalised, but --{role}-boxes says pixels."
                )
                return (Notice("boxes-look-relative", message),)
            remedy = (
                f"give --{role}-boxes with -rel"
                if source.format in ("text", "csv")
                else "scale them"
            )
            against = "are not declared so" if other.relative else f"{other.path} is in pixels"
            raise InputError(
                f"{source.path}: its boxes look normalised, none reaching past {limits.FRACTION},"
                f" but {against}; {remedy}. {DIAGNOSE}"
            )
    if not all(suspect):
        return ()
    message = (
        "The boxes of both sources look normalised, but were read as pixels. The size metrics, and"
        " protocols that add a pixel, need boxes in pixels."
    )
    return (Notice("boxes-look-relative", message),)


def _looks_normalised(rows: Boxes) -> bool:
    return bool(rows.box.max(initial=0) <= limits.FRACTION and np.any(rows.box % 1))


def with_sizes(truth: Unjoined[Truths], listed: Sequence[Image]) -> Unjoined[Truths]:
    """The truth with the size that the list gives each image, over its own."""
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


def size_table(truth: Unjoined[Truths]) -> Doubles:
    """Each image's width and height, or NaN."""
    return np.array([image.size or (np.nan, np.nan) for image in truth.images]).reshape(-1, 2)


def in_one_unit(
    dataset: Dataset, truth: Unjoined[Truths], found: Unjoined[Detections], *, sizes_given: bool
) -> Dataset:
    """Scale fractions to pixels. Where no box is in pixels, unknown sizes leave fractions."""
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
            " give --image-sizes, with the folder of the images or a CSV of their sizes"
        )
    notice = Notice("sizes-incomplete", f"The boxes stay normalised, since {lacking}.")
    partly = sizes_given or len(unknown) < len(needed)
    return replace(dataset, in_pixels=False, notices=dataset.notices + (notice,) * partly)
