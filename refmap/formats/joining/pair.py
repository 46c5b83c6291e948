"""Ground truth and detections as they were read, and the steps that make one dataset of them."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from refmap.exceptions import InputError
from refmap.formats.files import File
from refmap.formats.joining.classes import (
    Classes,
    declare,
    join_classes,
    refuse_synonyms,
    with_names,
    with_offset,
)
from refmap.formats.joining.image_set import listed_images, only_listed
from refmap.formats.joining.images import join_images, with_blank_images
from refmap.formats.joining.layout import layout_notices, with_corners_or_centres
from refmap.formats.joining.numbering import coincidences, helpful_shift, with_truth_ids
from refmap.formats.joining.outlines import with_result_masks, with_shapes
from refmap.formats.joining.padding import without_padding
from refmap.formats.joining.units import in_one_unit, size_table, with_evident_units, with_sizes
from refmap.formats.readers.benchmarks.dota import with_truth_names
from refmap.formats.readers.unjoined import DIAGNOSE, Id, Image, Label, Unjoined, picture_key
from refmap.formats.validate import check_boxes
from refmap.kernel.dataset import (
    Dataset,
    Detections,
    Float64s,
    Indices,
    Notice,
    Rows,
    Source,
    Truths,
)
from refmap.spelling import option
from refmap.yolo_facts import YoloFacts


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
    yolo: YoloFacts = field(default_factory=YoloFacts)
    check_units: bool = True  # whether fractions that claim to be pixels are refused
    sources: tuple[Source, ...] = ()


def join(pair: Pair, *, strict: bool = True) -> Dataset:
    """Join two sources as one dataset, or refuse if their images, classes or units differ.

    Unless ``strict``, the boxes are taken as written, and the images and classes that only the
    detections have are added. Detections with a negative size are always kept: some protocols
    delete them, and the others refuse them with the message in ``Dataset.inverted``.
    """
    truth = pair.truth
    found = with_offset(without_padding(pair.found, truth), pair.class_offset or 0)
    if strict and (refusal := _negative_sizes(truth)):
        raise InputError(refusal)
    inverted = _negative_sizes(found)
    if pair.check_units and strict:
        truth, found = with_evident_units(truth, found, pair.stated_layouts)
    if pair.names:
        truth = declare(truth, *pair.names)
    if found.format == "dota":
        found = with_truth_names(found, truth.classes)
    listed = listed_images(pair.image_set, truth) if pair.image_set else []
    truth = with_sizes(with_blank_images(truth, found, pair.sizes, listed), pair.sizes)
    declared = len(truth.images)
    truth, found = join_images(truth, found, strict=strict)
    sizes = size_table(truth)
    truth, found = with_corners_or_centres(truth, found, sizes)
    found, classes = _join_classes(pair, truth, found, sizes, strict=strict)
    notices = *truth.notices, *found.notices, *classes.notices
    pictures = tuple(pair.pictures.get(picture_key(image)) for image in truth.images)
    dataset = Dataset(
        images=tuple(image.name for image in truth.images),
        classes=classes.names,
        truths=replace(truth.rows, label=classes.truths),
        detections=replace(found.rows, label=classes.detections),
        notices=(*notices, *_about_layout(pair, truth, found, sizes, strict=strict)),
        sources=pair.sources,
        image_sizes=sizes,
        pictures=pictures if any(pictures) else None,
        image_files=tuple(
            i.picture or p or i.file for i, p in zip(truth.images, pictures, strict=True)
        ),
        class_ids=tuple(label.id for label in classes.labels),
        listed_image_ids=truth.listed_image_ids,
        undeclared_images=frozenset(image.name for image in truth.images[declared:]),
        undeclared_classes=classes.undeclared,
        frequency=_frequency(truth, classes.labels),
        verified=_by_image(truth, classes.labels, lambda image: image.verified),
        not_exhaustive=_by_image(truth, classes.labels, lambda image: image.not_exhaustive),
        benchmark=truth.benchmark,
        inverted=inverted,
        yolo=pair.yolo,
    )
    dataset = with_result_masks(dataset, found.dropped)
    if pair.image_set:
        dataset = only_listed(dataset, listed, pair.image_set)
    dataset = in_one_unit(dataset, truth, found, sizes_given=bool(pair.sizes))
    if strict and not truth.format == found.format == "coco":  # pycocotools scores such a pair
        refuse_synonyms(dataset, classes, found.path)
    return with_shapes(dataset, truth, found)


def _negative_sizes(source: Unjoined[Rows]) -> str | None:
    """Word the refusal of a source's boxes of negative size; return ``None`` if it has none."""
    rows = source.rows
    remedy = f"{source.inverted_remedy}. {DIAGNOSE}"
    if rows.form == "corners" and len(rows) > 1:
        for axis, name in enumerate("xy"):
            if np.all(rows.box[:, axis] > rows.box[:, axis + 2]):
                remedy = f"every box has {name}1 above {name}2, so the two may be swapped; {remedy}"
    try:
        check_boxes(rows.box, rows.form, source.place, remedy=remedy)
    except InputError as refusal:
        return str(refusal)
    return None


def _about_layout(
    pair: Pair,
    truth: Unjoined[Truths],
    found: Unjoined[Detections],
    sizes: Float64s,
    *,
    strict: bool,
) -> list[Notice]:
    """Refuse ``xywh`` boxes that fit their images only as ``xyxy``, or else return a notice.

    They are scored as written if their layout was stated, or if pycocotools would score them.
    """
    notices = list(layout_notices(truth, found, sizes))
    is_coco_pair = truth.format == found.format == "coco"
    if notices and strict and not pair.stated_layouts and not is_coco_pair:
        raise InputError(notices[0].message)
    return notices


def _join_classes(
    pair: Pair,
    truth: Unjoined[Truths],
    found: Unjoined[Detections],
    sizes: Float64s,
    *,
    strict: bool,
) -> tuple[Unjoined[Detections], Classes]:
    """Return the detections with what was assumed of their numbering, and the classes of both."""
    # A COCO file with other image ids was not written for this truth, any more than a YOLO file.
    renamed = any(notice.code == "images-joined-by-name" for notice in found.notices)
    foreign, offset = truth.format != found.format or renamed, pair.class_offset
    numbered = truth  # with the ids that the detections are taken to use
    if pair.names and pair.truth.declared:
        by_name = [Label(None, label.text()) for label in truth.classes]
        numbered = declare(replace(truth, classes=by_name, declared=False), *pair.names)
    evidence = cache(partial(coincidences, numbered, found, sizes))
    if foreign and offset is None:
        has_file_names = all(image.file for image in pair.found.images)
        with nullcontext() if strict else suppress(InputError):
            other = with_truth_ids(
                numbered,
                found,
                evidence,
                has_file_names=has_file_names,
                single_cls=bool(pair.yolo.single_cls),
            )
            if other is not found:
                found, offset = other, 0

    def advice(as_read: Unjoined[Detections] = found) -> str:
        """Name the offset under which most coinciding boxes agree in class, or return ``""``."""
        shift = helpful_shift(as_read, evidence)
        if not shift:
            return ""
        shifted = option("class_offset", (pair.class_offset or 0) + shift)
        return f"most boxes that coincide agree in class with {shifted}"

    if pair.names:
        found = with_names(found, *pair.names, advice if strict else None)
    return found, join_classes(truth, found, offset, advice if strict else None, foreign=foreign)


def _frequency(truth: Unjoined[Truths], classes: Sequence[Label]) -> tuple[str, ...] | None:
    """Return each class's LVIS frequency (r, c or f), if the ground truth states any."""
    if (stated := truth.frequency) is None:
        return None
    return tuple("" if label.id is None else stated.get(label.id, "") for label in classes)


def _by_image(
    truth: Unjoined[Truths],
    classes: Sequence[Label],
    listed: Callable[[Image], tuple[Id, ...] | None],
) -> Indices | None:
    """Return a row of image and label for each class that ``listed`` gives for an image.

    This serves the lists of verified and of not exhaustive classes. Without any, it is ``None``.
    """
    lists = [listed(image) for image in truth.images]
    if all(keys is None for keys in lists):
        return None
    places = {str(label.name): place for place, label in enumerate(classes)}
    if truth.format == "coco":
        places = {str(label.id): place for place, label in enumerate(classes)}
    rows = [(i, places.get(str(key), -1)) for i, keys in enumerate(lists) for key in keys or ()]
    return np.array([row for row in rows if row[1] >= 0], dtype=np.intp).reshape(-1, 2)
