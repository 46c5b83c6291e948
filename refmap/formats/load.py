"""Two sources of boxes, in any formats, as one dataset."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias, get_args

from refmap.exceptions import InputError
from refmap.formats.discovery import ultralytics
from refmap.formats.discovery.beside import (
    by_stem,
    image_sets_beside,
    images_beside,
    names_beside,
    pictures_beside,
)
from refmap.formats.discovery.choose_reader import open_files, read_detections, read_truth
from refmap.formats.discovery.data_yaml import common_folder
from refmap.formats.discovery.locate import Located, locate
from refmap.formats.discovery.names import read_names, read_skeleton
from refmap.formats.discovery.sizes import picture_sizes, read_sizes
from refmap.formats.files import mark_read, read, reading
from refmap.formats.joining.pair import Names, Pair, join
from refmap.formats.readers import coco
from refmap.formats.readers.benchmarks.devkit import result_split
from refmap.formats.readers.unjoined import BoxLayout, Format, Label, some
from refmap.formats.readers.yolo import shown_skeleton
from refmap.kernel.dataset import Dataset

PathLike: TypeAlias = str | os.PathLike[str]


def load(
    truth: PathLike,
    detections: PathLike,
    *,
    truth_format: Format | None = None,
    detections_format: Format | None = None,
    truth_boxes: BoxLayout | None = None,
    detections_boxes: BoxLayout | None = None,
    image_set: PathLike | None = None,
    names: PathLike | None = None,
    image_sizes: PathLike | None = None,
    class_offset: int | None = None,
    keep_inverted: bool = False,
    ultralytics_labels: bool | None = None,
) -> Dataset:
    """Read truth and detections, each a file or a folder in any of the input formats.

    :param truth_format: the format of ``truth``, where it cannot be told from the files.
    :param detections_format: likewise, for ``detections``.
    :param truth_boxes: the layout of the boxes in text or CSV truth; ``-rel`` means normalised.
    :param detections_boxes: likewise, for the detections.
    :param image_set: a file that lists the images to score, one a line.
    :param names: the names of class ids: a ``data.yaml``, JSON, or one name a line.
    :param image_sizes: a folder of the images, or a CSV of ``file_name,width,height``.
    :param class_offset: a number to add to the detections' class ids.
    :param keep_inverted: accept detections with a negative size, for a protocol that deletes them.
    :param ultralytics_labels: leave out the YOLO labels that Ultralytics leaves out. By default
        that is done only against its ``predictions.json``.
    :raises InputError: with the place, the cause and the remedy, if the input has no meaning.
    """
    pair = read_pair(
        truth,
        detections,
        truth_format=truth_format,
        detections_format=detections_format,
        truth_boxes=truth_boxes,
        detections_boxes=detections_boxes,
        image_set=image_set,
        names=names,
        image_sizes=image_sizes,
        class_offset=class_offset,
        ultralytics_labels=ultralytics_labels,
    )
    with reading(Path(detections)):
        return join(pair, keep_inverted=keep_inverted)


def read_pair(
    truth: PathLike,
    detections: PathLike | None,
    *,
    truth_format: Format | None = None,
    detections_format: Format | None = None,
    truth_boxes: BoxLayout | None = None,
    detections_boxes: BoxLayout | None = None,
    image_set: PathLike | None = None,
    names: PathLike | None = None,
    image_sizes: PathLike | None = None,
    class_offset: int | None = None,
    ultralytics_labels: bool | None = None,
) -> Pair:
    """Read all that `load` reads, and refuse only what cannot be parsed."""
    _check_choices(get_args(Format), truth=truth_format, detections=detections_format)
    _check_choices(get_args(BoxLayout), truth=truth_boxes, detections=detections_boxes)
    with reading(Path(truth)):
        truth_at = locate(Path(truth), "truth", truth_format)
        found_at = Located(Path("detections"), ".txt", [])
        if detections is not None:
            found_at = locate(Path(detections), "detections", detections_format)
        list_of_names = Path(names) if names else names_beside(truth_at)
        skeleton = read_skeleton(list_of_names)
        open_truth = partial(open_files, role="truth", wanted=truth_format, layout=truth_boxes)
        open_found = partial(
            open_files, found_at, "detections", detections_format, detections_boxes
        )
        opened = open_truth(truth_at)
        if opened.format == "yolo":
            skeleton = skeleton or shown_skeleton(opened.files)
        if ultralytics_labels is None:
            ultralytics_labels = ultralytics.is_predictions(found_at)
        if opened.format == "yolo" and (
            ultralytics_labels or ultralytics.is_run(truth_at, found_at)
        ):
            count = max(read_names(list_of_names)[0]) + 1 if list_of_names else None
            pair, truth_at = ultralytics.read_run(
                opened,
                open_found(),
                count,
                skeleton,
                its_rules=ultralytics_labels,
                images_stated=bool(image_set),
            )
        else:
            true, beside = read_truth(opened, skeleton)
            found = open_found()
            rows = read_detections(found, skeleton)
            pair = Pair(
                true, rows, sources=(opened.source.result(), found.source.result(), *beside)
            )
        layouts = {"truth": truth_boxes, "detections": detections_boxes}
        pair = replace(
            pair,
            class_offset=class_offset,
            stated_layouts=frozenset(role for role, layout in layouts.items() if layout),
            from_ultralytics=pair.from_ultralytics or ultralytics.is_predictions(found_at),
            sources=tuple(s for s in pair.sources if detections or s.role != "detections"),
        )
        pair = _with_names(pair, names, truth_at, found_at)
        pair = _with_pictures(_with_sizes(pair, image_sizes, truth_at), truth_at)
        return _with_image_set(pair, image_set, truth_at, found_at)


def from_coco(
    truth: dict[str, Any], detections: list[dict[str, Any]], *, keep_inverted: bool = False
) -> Dataset:
    """A dataset from a COCO ground-truth dict and a COCO result list that are in memory."""
    return join(coco_pair(truth, detections), keep_inverted=keep_inverted)


def coco_pair(truth: dict[str, Any], detections: list[dict[str, Any]]) -> Pair:
    """What `from_coco` joins."""
    true, found = coco.as_truth(truth, "truth"), coco.as_detections(detections, "detections")
    return Pair(true, found, check_units=False)


def _check_choices(choices: Sequence[str], **given: str | None) -> None:
    for role, value in given.items():
        if value is not None and value not in choices:
            raise InputError(
                f"the {role} cannot be read as {value!r}; use {some(choices, len(choices))}"
            )


def _with_names(pair: Pair, path: PathLike | None, truth_at: Located, found_at: Located) -> Pair:
    """The list that is given, or else the one that lies with a source that has only ids."""
    if not path:
        unnamed = [truth_at] * _only_ids(pair.truth.classes)
        unnamed += [found_at] * bool(pair.class_offset or _only_ids(pair.found.classes))
        lists = list(dict.fromkeys(filter(None, map(names_beside, unnamed))))
        if not lists:
            return pair
        if len(lists) == 2 and read_names(lists[0])[0] != read_names(lists[1])[0]:
            raise InputError(
                f"{lists[1]}: its class names differ from those of {lists[0]}, so the ids of truth"
                " and detections may not mean the same; renumber one, or choose with --names"
            )
        path = lists[0]
        if len(unnamed) == 1 and path != truth_at.data_yaml:
            message = (
                f"The class ids of {unnamed[0].path} were joined by the names in {path}, which"
                " lies near it. If that is not their list, give the right one with --names."
            )
            pair = replace(pair, truth=pair.truth.noting("names-assumed", message))
    names, source = read_names(Path(path))
    return replace(pair, names=Names(names, source.path), sources=(*pair.sources, source))


def _only_ids(classes: Sequence[Label]) -> bool:
    return all(label.name is None for label in classes)


def _with_sizes(pair: Pair, path: PathLike | None, truth_at: Located) -> Pair:
    """The sizes that are given, or else those of the pictures of normalised labels."""
    if pair.truth.relative and truth_at.suffix == ".txt" and not truth_at.data_yaml:
        path = path or images_beside(truth_at)
    if path is not None:
        sizes, source, notices = read_sizes(Path(path))
    elif present := [picture for picture in truth_at.pictures if picture.is_file()]:
        sizes, source, notices = picture_sizes(present, common_folder([p.parent for p in present]))
    else:
        return pair
    truth = replace(pair.truth, notices=pair.truth.notices + notices)
    return replace(pair, truth=truth, sizes=sizes, sources=(*pair.sources, source))


def _with_pictures(pair: Pair, truth_at: Located) -> Pair:
    """The pictures to draw on: those that gave the sizes, or else those near the truth."""
    measured = {image.name: image.picture for image in pair.sizes if image.picture}
    images = pair.truth.images
    unlabelled = {stem: measured[stem] for stem in measured.keys() - {i.file for i in images}}
    found = unlabelled | by_stem(measured, images)
    pictures = found or pictures_beside(truth_at, images)
    for picture in (*measured.values(), *pictures.values()):
        mark_read(picture)
    return replace(pair, pictures=pictures)


def _with_image_set(
    pair: Pair, path: PathLike | None, truth_at: Located, found_at: Located
) -> Pair:
    """The list that is given, or the one that VOC result files are named after."""
    beside = {one.stem: one for one in image_sets_beside(truth_at)}
    if path := path or beside.get(result_split(found_at.files) or ""):
        file = read(Path(path))
        return replace(
            pair, image_set=file, sources=(*pair.sources, file.source("image-set", "list"))
        )
    if not beside:
        return pair
    message = (
        f"All {len(pair.truth.images):,} images of {pair.truth.path} are scored. To score one"
        f" image set ({some(beside)}), give its file in ImageSets/Main with --image-set."
    )
    return replace(pair, truth=pair.truth.noting("no-image-set", message))
