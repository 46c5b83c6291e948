"""Truth and detections as they were read, and the steps that make one dataset of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from refmap.formats.files import File
from refmap.formats.joining.classes import declare, join_classes, with_names, with_offset
from refmap.formats.joining.image_set import listed_images, only_listed
from refmap.formats.joining.images import join_images, with_blank_images
from refmap.formats.joining.layout import layout_notices
from refmap.formats.joining.units import check_units, in_one_unit
from refmap.formats.readers.unjoined import Image, Unjoined
from refmap.formats.shapes.coco import in_images
from refmap.formats.validate import check_pairs
from refmap.kernel.dataset import Dataset, Detections, Source, Truths


class Names(NamedTuple):
    """A list of class names, and the file that it came from."""

    by_id: Mapping[int, str]
    path: str


@dataclass(frozen=True, eq=False)
class Pair:
    """Two sources of boxes, each with its own images and classes, and what lay beside them."""

    truth: Unjoined[Truths]
    found: Unjoined[Detections]
    names: Names | None = None
    sizes: Sequence[Image] = ()
    image_set: File | None = None
    class_offset: int = 0
    check_units: bool = True  # whether fractions that claim to be pixels are refused
    sources: tuple[Source, ...] = ()


def join(pair: Pair) -> Dataset:
    """One dataset, or a refusal if the images, classes or units of the two do not meet."""
    truth, found = pair.truth, with_offset(pair.found, pair.class_offset)
    if pair.check_units:
        truth = replace(truth, notices=truth.notices + check_units(truth, found))
    if pair.names:
        truth, found = (
            declare(truth, *pair.names),
            with_names(found, *pair.names, pair.class_offset),
        )
    listed = listed_images(pair.image_set, truth) if pair.image_set else []
    truth = with_blank_images(truth, found, pair.sizes, listed)
    image, image_notices = join_images(truth, found)
    # A COCO file with other image ids was not written for this truth, any more than a YOLO file.
    foreign = truth.format != found.format or bool(image_notices)
    classes = join_classes(truth, found, pair.class_offset, foreign=foreign)
    dataset = Dataset(
        images=tuple(image.name for image in truth.images),
        classes=classes.names,
        truths=replace(truth.rows, label=classes.truths),
        detections=replace(found.rows, image=image, label=classes.detections),
        notices=(*truth.notices, *found.notices, *image_notices, *classes.notices),
        sources=pair.sources,
    )
    dataset = in_images(dataset)
    layouts = layout_notices(dataset, truth, found, pair.sizes)
    dataset = replace(dataset, notices=(*dataset.notices, *layouts))
    if pair.image_set:
        dataset = only_listed(dataset, listed, pair.image_set)
    check_pairs(dataset)
    return in_one_unit(dataset, truth, found, pair.sizes)
