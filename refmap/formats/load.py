"""Two sources of boxes, in any formats, as one dataset."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias, get_args

from refmap.exceptions import InputError
from refmap.formats.discovery.choose_reader import read_detections, read_truth
from refmap.formats.discovery.locate import (
    Located,
    image_sets_beside,
    images_beside,
    locate,
    names_beside,
)
from refmap.formats.discovery.names import read_names
from refmap.formats.discovery.sizes import read_sizes
from refmap.formats.files import read, reading
from refmap.formats.joining.pair import Names, Pair, join
from refmap.formats.readers import coco
from refmap.formats.readers.unjoined import BoxLayout, Format, Label, some
from refmap.formats.readers.voc import result_split
from refmap.kernel.dataset import Dataset

PathLike: TypeAlias = str | os.PathLike[str]


def load(
    truth: PathLike,
    detections: PathLike,
    *,
    truth_format: Format | None = None,
    detections_format: Format | None = None,
    truth_boxes: BoxLayout = "xyxy",
    detections_boxes: BoxLayout = "xyxy",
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
    )
    with reading(Path(detections)):
        return join(pair)


def read_pair(
    truth: PathLike,
    detections: PathLike,
    *,
    truth_format: Format | None = None,
    detections_format: Format | None = None,
    truth_boxes: BoxLayout = "xyxy",
    detections_boxes: BoxLayout = "xyxy",
    image_set: PathLike | None = None,
    names: PathLike | None = None,
    image_sizes: PathLike | None = None,
    class_offset: int = 0,
) -> Pair:
    """Read all that `load` reads, and refuse only what cannot be parsed."""
    _check_choices([None, *get_args(Format)], truth=truth_format, detections=detections_format)
    _check_choices(get_args(BoxLayout), truth=truth_boxes, detections=detections_boxes)
    with reading(Path(truth)):
        truth_at = locate(Path(truth), "truth", truth_format)
        found_at = locate(Path(detections), "detections", detections_format)
        true, truth_source = read_truth(truth_at, truth_format, truth_boxes)
        found, found_source = read_detections(found_at, detections_format, detections_boxes)
        pair = Pair(true, found, class_offset=class_offset, sources=(truth_source, found_source))
        pair = _with_names(pair, names, truth_at, found_at)
        pair = _with_sizes(pair, image_sizes, truth_at)
        return _with_image_set(pair, image_set, truth_at, found_at)


def from_coco(truth: dict[str, Any], detections: list[dict[str, Any]]) -> Dataset:
    """A dataset from a COCO ground-truth dict and a COCO result list that are in memory."""
    true, found = coco.as_truth(truth, "truth"), coco.as_detections(detections, "detections")
    return join(Pair(true, found, check_units=False))


def _check_choices(choices: Sequence[str | None], **given: str | None) -> None:
    for role, value in given.items():
        if value not in choices:
            raise InputError(f"the {role} cannot be read as {value!r}; use {some(choices, 9)}")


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
    if pair.truth.relative:
        path = path or images_beside(truth_at)
    if path is None:
        return pair
    sizes, source = read_sizes(Path(path))
    return replace(pair, sizes=sizes, sources=(*pair.sources, source))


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
