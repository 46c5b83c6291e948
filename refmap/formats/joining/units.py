"""Bringing the two sources to one unit: pixels, or else fractions of an image."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from refmap.exceptions import InputError
from refmap.formats import limits
from refmap.formats.joining.images import Index
from refmap.formats.readers.unjoined import Image, Unjoined, counted, some
from refmap.kernel.dataset import Boxes, Dataset, Detections, Notice, Rows, Truths

PIXELS = 16  # boxes that reach this far are not fractions of anything


def check_units(truth: Unjoined[Truths], found: Unjoined[Detections]) -> tuple[Notice, ...]:
    """Refuse fractions that claim to be pixels, where the other source shows that they are not."""
    sources: list[Unjoined[Truths] | Unjoined[Detections]] = [truth, found]
    suspect = [not source.relative and _looks_normalised(source.rows) for source in sources]
    for source, other, suspected in zip(sources, sources[::-1], suspect, strict=True):
        if suspected and (other.relative or other.rows.box.max(initial=0) >= PIXELS):
            role = "truth" if source is truth else "detections"
            remedy = f"give --{role}-boxes with -rel" if source.format == "text" else "scale them"
            against = "are not declared so" if other.relative else f"{other.path} is in pixels"
            raise InputError(
                f"{source.path}: its boxes look normalised, none reaching past {limits.FRACTION},"
                f" but {against}; {remedy}"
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


def sizes_by_image(
    truth: Unjoined[Truths], found: Unjoined[Detections], listed: Sequence[Image]
) -> list[Image]:
    """The truth's images, each sized by the list, or the truth, or else the detections."""
    own = [image for image in found.images if image.size]
    listed_at, own_at = Index(i.name for i in listed), Index(i.file or i.name for i in own)
    sized = []
    for image in truth.images:
        names = [image.name, image.file or image.name]
        names = names[::-1] if truth.format == "coco" else names  # an id is the weaker clue
        sizes = [listed[place].size for place in map(listed_at.find, names) if place >= 0]
        sizes += [image.size, *(own[place].size for place in map(own_at.find, names) if place >= 0)]
        sized.append(image._replace(size=next(filter(None, sizes), None)))
    return sized


def in_one_unit(
    dataset: Dataset, truth: Unjoined[Truths], found: Unjoined[Detections], listed: Sequence[Image]
) -> Dataset:
    """Scale fractions to pixels. Where no box is in pixels, unknown sizes leave fractions."""
    if not (truth.relative or found.relative):
        return dataset
    known = {image.name: image.size for image in sizes_by_image(truth, found, listed)}
    sizes = np.array([known[name] or (np.nan, np.nan) for name in dataset.images]).reshape(-1, 2)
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
    partly = bool(listed) or len(unknown) < len(needed)
    return replace(dataset, in_pixels=False, notices=dataset.notices + (notice,) * partly)
