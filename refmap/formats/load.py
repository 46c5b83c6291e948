"""Two sources of boxes, in any formats, as one dataset."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias, get_args

from refmap.exceptions import InputError
from refmap.formats.discovery.choose_reader import read_detections, read_truth
from refmap.formats.discovery.image_set import listed_images, only_listed
from refmap.formats.discovery.locate import (
    Located,
    image_sets_beside,
    images_beside,
    locate,
    names_beside,
)
from refmap.formats.discovery.names import read_names
from refmap.formats.discovery.sizes import read_sizes
from refmap.formats.files import File, read, reading
from refmap.formats.joining.classes import declare, join_classes, with_names, with_offset
from refmap.formats.joining.images import Index, join_images, with_blank_images
from refmap.formats.joining.layout import layout_notices
from refmap.formats.joining.units import check_units, in_one_unit
from refmap.formats.readers import coco
from refmap.formats.readers.coco_schema import Detection, TruthFile, typed
from refmap.formats.readers.unjoined import Format, Image, Layout, Side, some
from refmap.formats.readers.voc import result_split
from refmap.formats.validate import check_pairs
from refmap.kernel.dataset import Dataset, Detections, Notice, Source, Truths

PathLike: TypeAlias = str | os.PathLike[str]


def load(
    truth: PathLike,
    detections: PathLike,
    *,
    truth_format: Format | None = None,
    detections_format: Format | None = None,
    truth_boxes: Layout = "xyxy",
    detections_boxes: Layout = "xyxy",
    image_set: PathLike | None = None,
    names: PathLike | None = None,
    image_sizes: PathLike | None = None,
    class_offset: int = 0,
) -> Dataset:
    """Read truth and detections, each a COCO file or a folder of VOC, YOLO or text files.

    :param truth_format: the format of ``truth``, where it cannot be told from the files.
    :param detections_format: likewise, for ``detections``.
    :param truth_boxes: the layout of the boxes in text truth files; ``-rel`` means normalised.
    :param detections_boxes: likewise, for text detection files.
    :param image_set: a file that lists the images to score, one a line.
    :param names: the names of class ids: a ``data.yaml``, or a file with one name a line.
    :param image_sizes: a folder of the images, or a CSV of ``file_name,width,height``.
    :param class_offset: a number to add to the detections' class ids.
    :raises InputError: with the place, the cause and the remedy, if the input has no meaning.
    """
    _check_choices([None, *get_args(Format)], truth=truth_format, detections=detections_format)
    _check_choices(get_args(Layout), truth=truth_boxes, detections=detections_boxes)
    with reading(Path(truth)):
        truth_at = locate(Path(truth), "truth", truth_format)
        found_at = locate(Path(detections), "detections", detections_format)
        true, truth_source = read_truth(truth_at, truth_format, truth_boxes)
        found, found_source = read_detections(found_at, detections_format, detections_boxes)
        sources = [truth_source, found_source]
        true = replace(true, notices=true.notices + check_units(true, found))
        found = with_offset(found, class_offset)
        if not names:
            true, names = _unasked_names(true, found, truth_at, found_at)
        if names:
            true, found = _named(true, found, Path(names), class_offset, sources)
        if true.relative:
            image_sizes = image_sizes or images_beside(truth_at)
        sizes = _sizes(image_sizes, sources)
        true, chosen = _image_set(image_set, true, truth_at, found_at, sources)
        listed = listed_images(chosen, true) if chosen else []
        true = _with_unlabelled_images(true, found, sizes, listed)
        dataset = _joined(true, found, class_offset, sizes)
        dataset = only_listed(dataset, listed, chosen) if chosen else dataset
        check_pairs(dataset)
        return replace(in_one_unit(dataset, true, found, sizes), sources=tuple(sources))


def from_coco(truth: dict[str, Any], detections: list[dict[str, Any]]) -> Dataset:
    """A dataset from a COCO ground-truth dict and a COCO result list that are in memory."""
    dataset = _joined(
        coco.truth_side(typed(truth, TruthFile, "truth"), "truth"),
        coco.detection_side(typed(detections, list[Detection], "detections"), "detections"),
    )
    check_pairs(dataset)
    return dataset


def _check_choices(choices: Sequence[str | None], **given: str | None) -> None:
    for role, value in given.items():
        if value not in choices:
            raise InputError(f"the {role} cannot be read as {value!r}; use {some(choices, 9)}")


def _unasked_names(
    truth: Side[Truths], found: Side[Detections], truth_at: Located, found_at: Located
) -> tuple[Side[Truths], Path | None]:
    """The list that lies with a side that has only ids, with a notice if it decides the join."""
    sides = (truth, truth_at), (found, found_at)
    unnamed = [at for side, at in sides if all(label.name is None for label in side.classes)]
    lists = list(dict.fromkeys(filter(None, map(names_beside, unnamed))))
    if not lists:
        return truth, None
    if len(lists) == 2 and read_names(lists[0])[0] != read_names(lists[1])[0]:
        raise InputError(
            f"{lists[1]}: its class names differ from those of {lists[0]}, so the ids of the two"
            " sides may not mean the same; renumber one side, or choose one list with --names"
        )
    if len(unnamed) == 2 or lists[0] == truth_at.data_yaml:
        return truth, lists[0]
    message = (
        f"The class ids of {unnamed[0].path} were joined by the names in {lists[0]}, which lies"
        " near it. If that is not their list, give the right one with --names."
    )
    return _with_notice(truth, "names-assumed", message), lists[0]


def _with_notice(truth: Side[Truths], code: str, message: str) -> Side[Truths]:
    return replace(truth, notices=(*truth.notices, Notice(code, message)))


def _named(
    truth: Side[Truths], found: Side[Detections], path: Path, offset: int, sources: list[Source]
) -> tuple[Side[Truths], Side[Detections]]:
    names, source = read_names(path)
    sources.append(source)
    return declare(truth, names, source.path), with_names(found, names, source.path, offset)


def _sizes(path: PathLike | None, sources: list[Source]) -> list[Image]:
    if path is None:
        return []
    sizes, source = read_sizes(Path(path))
    sources.append(source)
    return sizes


def _image_set(
    path: PathLike | None,
    truth: Side[Truths],
    truth_at: Located,
    found_at: Located,
    sources: list[Source],
) -> tuple[Side[Truths], File | None]:
    """The list that is given, or the one that VOC result files are named after."""
    beside = {one.stem: one for one in image_sets_beside(truth_at)}
    if path := path or beside.get(result_split(found_at.files) or ""):
        file = read(Path(path))
        sources.append(file.source("image-set", "list"))
        return truth, file
    if not beside:
        return truth, None
    message = (
        f"All {len(truth.images):,} images of {truth.path} are scored. To score one image set"
        f" ({some(beside)}), give its file in ImageSets/Main with --image-set."
    )
    return _with_notice(truth, "no-image-set", message), None


def _with_unlabelled_images(
    truth: Side[Truths], found: Side[Detections], sizes: Sequence[Image], listed: Sequence[str]
) -> Side[Truths]:
    """A YOLO or text image without a file is real if it is listed, or detected and has a size."""
    if truth.format not in ("yolo", "text"):
        return truth
    sized = Index(image.name for image in sizes)
    places = [sized.find(image.file or image.name) for image in found.images]
    return with_blank_images(truth, [*listed, *(sizes[at].name for at in places if at >= 0)])


def _joined(
    truth: Side[Truths], found: Side[Detections], offset: int = 0, sizes: Sequence[Image] = ()
) -> Dataset:
    image, image_notices = join_images(truth, found)
    # A COCO file with other image ids was not written for this truth, any more than a YOLO file.
    foreign = truth.format != found.format or bool(image_notices)
    classes = join_classes(truth, found, offset, foreign=foreign)
    dataset = Dataset(
        images=tuple(image.name for image in truth.images),
        classes=classes.names,
        truths=replace(truth.rows, label=classes.truths),
        detections=replace(found.rows, image=image, label=classes.detections),
        notices=(*truth.notices, *found.notices, *image_notices, *classes.notices),
    )
    layouts = layout_notices(dataset, truth, found, sizes)
    return replace(dataset, notices=(*dataset.notices, *layouts))
