"""Truth and detections as they were read, and the steps that make one dataset of them."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from refmap.exceptions import InputError
from refmap.formats.files import File
from refmap.formats.joining.classes import Classes, declare, join_classes, with_names, with_offset
from refmap.formats.joining.image_set import listed_images, only_listed
from refmap.formats.joining.images import join_images, with_blank_images
from refmap.formats.joining.layout import layout_notices
from refmap.formats.joining.numbering import coincidences, helpful_shift, renumbered
from refmap.formats.joining.outlines import with_result_masks, with_shapes
from refmap.formats.joining.units import check_units, in_one_unit, size_table, with_sizes
from refmap.formats.readers.benchmarks.dota import with_truth_names
from refmap.formats.readers.unjoined import DIAGNOSE, Id, Image, Label, Unjoined, picture_key
from refmap.formats.validate import check_boxes, check_pairs
from refmap.kernel.dataset import Dataset, Detections, Doubles, Indices, Source, Truths

DELETE_INVERTED = ("lvis", "open-images")  # benchmarks whose files may hold inverted detections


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
    pictures: Mapping[str, str] = field(default_factory=dict)  # on disk, by `picture_key`
    image_set: File | None = None
    class_offset: int | None = None
    stated_layouts: frozenset[str] = frozenset()  # the roles whose layout an option gave
    from_ultralytics: bool = False  # so the classes of JSON results may count in its ways
    check_units: bool = True  # whether fractions that claim to be pixels are refused
    sources: tuple[Source, ...] = ()


def join(pair: Pair, *, strict: bool = True, keep_inverted: bool = False) -> Dataset:
    """One dataset, or a refusal if the images, classes or units of the two do not meet.

    Unless ``strict``, the detections are taken as written: unknown images and classes are added
    to the truth's. ``keep_inverted`` leaves detections with a negative size to the protocol.
    """
    truth, found = pair.truth, with_offset(pair.found, pair.class_offset or 0)
    inverted = _inverted(found)
    if inverted and strict and not (keep_inverted or truth.benchmark in DELETE_INVERTED):
        raise InputError(inverted)
    if pair.check_units and strict:
        truth = replace(
            truth, notices=truth.notices + check_units(truth, found, pair.stated_layouts)
        )
    if pair.names:
        truth = declare(truth, *pair.names)
    if found.format == "dota":
        found = with_truth_names(found, truth.classes)
    listed = listed_images(pair.image_set, truth) if pair.image_set else []
    truth = with_sizes(with_blank_images(truth, found, pair.sizes, listed), pair.sizes)
    declared = len(truth.images)
    truth, found = join_images(truth, found, strict=strict)
    sizes = size_table(truth)
    found, classes = _join_classes(pair, truth, found, sizes, strict=strict)
    notices = *truth.notices, *found.notices, *classes.notices
    pictures = tuple(pair.pictures.get(picture_key(image)) for image in truth.images)
    dataset = Dataset(
        images=tuple(image.name for image in truth.images),
        classes=classes.names,
        truths=replace(truth.rows, label=classes.truths),
        detections=replace(found.rows, label=classes.detections),
        notices=(*notices, *layout_notices(truth, found, sizes)),
        sources=pair.sources,
        image_sizes=sizes,
        pictures=pictures if any(pictures) else None,
        class_ids=tuple(label.id for label in classes.labels),
        listed_image_ids=truth.listed_image_ids,
        undeclared_images=frozenset(image.name for image in truth.images[declared:]),
        undeclared_classes=classes.undeclared,
        frequency=_frequency(truth, classes.labels),
        verified=_by_image(truth, classes.labels, lambda image: image.verified),
        not_exhaustive=_by_image(truth, classes.labels, lambda image: image.not_exhaustive),
        benchmark=truth.benchmark,
        inverted=inverted,
    )
    dataset = with_result_masks(dataset, found.dropped)
    if pair.image_set:
        dataset = only_listed(dataset, listed, pair.image_set)
    check_pairs(dataset)
    dataset = in_one_unit(dataset, truth, found, sizes_given=bool(pair.sizes))
    return with_shapes(dataset, truth, found)


def _inverted(found: Unjoined[Detections]) -> str | None:
    """The refusal of detections with a negative size, if there are any."""
    remedy = f"{found.inverted_remedy}. {DIAGNOSE}"
    try:
        check_boxes(found.rows.box, found.rows.form, found.place, remedy=remedy)
    except InputError as refusal:
        return str(refusal)
    return None


def _join_classes(
    pair: Pair,
    truth: Unjoined[Truths],
    found: Unjoined[Detections],
    sizes: Doubles,
    *,
    strict: bool,
) -> tuple[Unjoined[Detections], Classes]:
    """The detections with what was assumed of their numbering, and the classes of both."""
    # A COCO file with other image ids was not written for this truth, any more than a YOLO file.
    renamed = any(notice.code == "images-joined-by-name" for notice in found.notices)
    foreign, offset = truth.format != found.format or renamed, pair.class_offset
    numbered = truth  # with the ids that the detections are taken to use
    if pair.names and pair.truth.declared:
        by_name = [Label(None, label.text()) for label in truth.classes]
        numbered = declare(replace(truth, classes=by_name, declared=False), *pair.names)
    evidence = cache(partial(coincidences, numbered, found, sizes))
    open_to_doubt = foreign and found.format == "coco" and offset is None
    if open_to_doubt and (truth.format != "coco" or pair.from_ultralytics):
        file_names = all(image.file for image in pair.found.images)
        options = {"from_ultralytics": pair.from_ultralytics, "file_names": file_names}
        with nullcontext() if strict else suppress(InputError):
            if (other := renumbered(numbered, found, evidence, **options)) is not found:
                found, offset = other, 0

    def advice(as_read: Unjoined[Detections] = found) -> str:
        shift = helpful_shift(as_read, evidence)
        option = f"--class-offset {(pair.class_offset or 0) + shift}"
        return f"most boxes that coincide agree in class with {option}" if shift else ""

    if pair.names:
        found = with_names(found, *pair.names, advice if strict else None)
    return found, join_classes(truth, found, offset, advice if strict else None, foreign=foreign)


def _frequency(truth: Unjoined[Truths], classes: Sequence[Label]) -> tuple[str, ...] | None:
    if (stated := truth.frequency) is None:
        return None
    return tuple("" if label.id is None else stated.get(label.id, "") for label in classes)


def _by_image(
    truth: Unjoined[Truths],
    classes: Sequence[Label],
    listed: Callable[[Image], tuple[Id, ...] | None],
) -> Indices | None:
    """A row for each image and each class that it lists, if any image has such a list."""
    lists = [listed(image) for image in truth.images]
    if all(keys is None for keys in lists):
        return None
    places = {str(label.name): place for place, label in enumerate(classes)}
    if truth.format == "coco":
        places = {str(label.id): place for place, label in enumerate(classes)}
    rows = [(i, places.get(str(key), -1)) for i, keys in enumerate(lists) for key in keys or ()]
    return np.array([row for row in rows if row[1] >= 0], dtype=np.intp).reshape(-1, 2)
