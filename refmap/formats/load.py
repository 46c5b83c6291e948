"""Two sources of boxes, in any formats, as one dataset."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias, get_args

from refmap.conventions import Protocol
from refmap.exceptions import InputError
from refmap.formats.discovery import ultralytics
from refmap.formats.discovery.benchmark import benchmark_of
from refmap.formats.discovery.beside import (
    by_stem,
    image_sets_beside,
    images_beside,
    names_beside,
    pictures_beside,
)
from refmap.formats.discovery.choose_reader import (
    Opened,
    decoding_ahead,
    open_files,
    open_frame,
    read_detections,
    read_truth,
)
from refmap.formats.discovery.data_yaml import common_folder
from refmap.formats.discovery.locate import Located, locate
from refmap.formats.discovery.names import read_names, read_skeleton
from refmap.formats.discovery.run_settings import args_beside, with_settings
from refmap.formats.discovery.sizes import picture_sizes, read_sizes
from refmap.formats.files import in_memory, mark_read, read, reading
from refmap.formats.joining.image_set import set_of_detections
from refmap.formats.joining.images import share_an_image
from refmap.formats.joining.pair import Names, Pair, join
from refmap.formats.joining.rivals import best_parsed
from refmap.formats.readers import coco
from refmap.formats.readers.benchmarks.devkit import result_split
from refmap.formats.readers.unjoined import BoxLayout, Format, Label, Parsing, Role, Unjoined, some
from refmap.formats.readers.yolo import Skeleton
from refmap.kernel.dataset import Dataset, Truths
from refmap.kernel.shapes.keypoints import Poses
from refmap.releases import NEWEST
from refmap.spelling import option
from refmap.steps.labels import with_label_rules

PathLike: TypeAlias = str | os.PathLike[str]
Table: TypeAlias = Any  # a pandas, Polars or Arrow table, a list of dicts, or a dict of columns
Columns: TypeAlias = str | Sequence[str]  # names, in a list or with commas between them


@dataclass(frozen=True, kw_only=True)
class InputOptions:
    """What the caller states about the two sources. `load` describes each option."""

    truth_format: Format | None = None
    detections_format: Format | None = None
    truth_boxes: BoxLayout | None = None
    detections_boxes: BoxLayout | None = None
    columns: Columns | None = None
    truth_columns: Columns | None = None
    detections_columns: Columns | None = None
    image_set: PathLike | None = None
    names: PathLike | None = None
    image_sizes: PathLike | None = None
    class_offset: int | None = None
    imgsz: int | None = None
    run_args: PathLike | None = None


def load(
    truth: PathLike | Table,
    detections: PathLike | Table,
    *,
    truth_format: Format | None = None,
    detections_format: Format | None = None,
    truth_boxes: BoxLayout | None = None,
    detections_boxes: BoxLayout | None = None,
    columns: Columns | None = None,
    truth_columns: Columns | None = None,
    detections_columns: Columns | None = None,
    image_set: PathLike | None = None,
    names: PathLike | None = None,
    image_sizes: PathLike | None = None,
    class_offset: int | None = None,
    imgsz: int | None = None,
    run_args: PathLike | None = None,
    keep_inverted: bool = True,
    ultralytics_labels: bool | None = None,
) -> Dataset:
    """Read ground truth and detections, each a file, a folder or a table in memory.

    The result does not depend on any protocol. For each option, ``None`` means not given.

    :param truth_format: the format of ``truth``, where it cannot be told from the files.
    :param detections_format: likewise, for ``detections``.
    :param truth_boxes: the layout of the boxes in ground truth that is text or a table, such as
        ``xyxy`` or ``xywh``; ``-rel`` means normalised.
    :param detections_boxes: likewise, for the detections.
    :param columns: the names of the columns of a table that has no header; ``_`` skips one.
    :param truth_columns: likewise, for ``truth`` alone.
    :param detections_columns: likewise, for ``detections`` alone.
    :param image_set: a file that lists the images to score, one a line.
    :param names: the names of class ids: a ``data.yaml``, JSON, or one name a line.
    :param image_sizes: a folder of the images, a COCO file, or a CSV of ``file_name,width,height``.
    :param class_offset: a number to add to the detections' class ids.
    :param imgsz: the input size of an Ultralytics run, which its protocols then use.
    :param run_args: that run's ``args.yaml``, if it does not lie beside the detections.
    :param keep_inverted: keep detections whose width or height is negative, so that the protocol
        can later delete or refuse them. With ``False`` they are refused at once.
    :param ultralytics_labels: with ``True``, leave out the faulty and repeated YOLO labels that the
        newest Ultralytics leaves out, under every protocol. By default each protocol decides.
    :raises InputError: with the place, the cause and the remedy, if the input is not valid.

    >>> box = {"image": "a", "class": "cat", "xmin": 0, "ymin": 0, "xmax": 10, "ymax": 10}
    >>> load([box], [box | {"score": 0.9}]).classes
    ('cat',)
    """
    given = InputOptions(
        truth_format=truth_format,
        detections_format=detections_format,
        truth_boxes=truth_boxes,
        detections_boxes=detections_boxes,
        columns=columns,
        truth_columns=truth_columns,
        detections_columns=detections_columns,
        image_set=image_set,
        names=names,
        image_sizes=image_sizes,
        class_offset=class_offset,
        imgsz=imgsz,
        run_args=run_args,
    )
    pair = read_pair(truth, detections, given)
    with reading(_place(detections, "detections")):
        dataset = _refusing_inverted(join(pair), keep_inverted)
    if ultralytics_labels:
        return with_label_rules(dataset, Protocol(**NEWEST.label_rules))
    return dataset


def read_pair(
    truth: PathLike | Table, detections: PathLike | Table | None, given: InputOptions
) -> Pair:
    """Read the ground truth, the detections and the files that go with them, without joining them.

    `load` joins the result strictly, and ``diagnose`` leniently. Files that cannot be parsed, or
    that can be read in two ways, are refused here. With ``detections`` as ``None``, only the ground
    truth is read.
    """
    layouts = {"truth": given.truth_boxes, "detections": given.detections_boxes}
    _check_choices(get_args(Format), truth=given.truth_format, detections=given.detections_format)
    _check_choices(get_args(BoxLayout), **layouts)
    with reading(_place(truth, "truth")):
        truth_at = _located(truth, "truth", given.truth_format)
        found_at = _located(detections, "detections", given.detections_format)
        list_of_names = Path(given.names) if given.names else names_beside(truth_at)
        opened = _opened(truth, truth_at, "truth", given)
        found = _opened(detections, found_at, "detections", given)
        truth_files = list(opened.files) if truth_at.suffix == ".xml" else []
        args = Path(given.run_args) if given.run_args else None
        if opened.format == "yolo":
            pair, truth_at = ultralytics.read_run(
                opened,
                found,
                list_of_names,
                images_stated=bool(given.image_set),
                sizes_stated=bool(given.image_sizes),
            )
            if found_at.files:
                args = args or args_beside(found_at.path)
        else:
            pair = _parsed(opened, found, read_skeleton(list_of_names))
        pair = replace(
            pair,
            class_offset=given.class_offset,
            stated_layouts=frozenset(role for role, layout in layouts.items() if layout),
            truth=replace(pair.truth, benchmark=benchmark_of(pair, truth_files, found_at.files)),
            sources=tuple(
                s for s in pair.sources if detections is not None or s.role != "detections"
            ),
        )
        pair = with_settings(pair, args, given.imgsz, list_of_names)
        pair = pair if pair.names else _with_names(pair, given.names, truth_at, found_at)
        pair = _with_pictures(_with_sizes(pair, given.image_sizes, truth_at), truth_at)
        pair = _with_image_set(_with_measured_pictures(pair), given.image_set, truth_at, found_at)

    def parse(of_truth: Parsing, of_detections: Parsing) -> Pair:
        """Read both sources again, with their formats and layouts stated."""
        stated = replace(
            given,
            truth_format=of_truth.format,
            detections_format=of_detections.format,
            truth_boxes=of_truth.layout,
            detections_boxes=of_detections.layout,
        )
        return read_pair(truth, detections, stated)

    of_detections = [Parsing(found.format, found.layout), *found.rivals]
    is_plain_text = found.format == "text" and not (
        given.detections_format or given.detections_boxes
    )
    if is_plain_text and pair.found.images and not share_an_image(pair.truth, pair.found):
        of_detections.append(Parsing("voc"))  # the files may be named after classes
    of_truth = [Parsing(opened.format, opened.layout), *opened.rivals]
    return best_parsed(pair, of_truth, of_detections, parse)


def from_coco(
    truth: dict[str, Any], detections: list[dict[str, Any]], *, keep_inverted: bool = True
) -> Dataset:
    """Make a dataset from a COCO ground-truth dict and a COCO result list that are in memory.

    Boxes are ``xywh``, in pixels. ``keep_inverted`` is as in :func:`load`.

    >>> box = {"image_id": 1, "category_id": 7, "bbox": [0, 0, 10, 10]}
    >>> truth = {"images": [{"id": 1}], "categories": [{"id": 7}], "annotations": [box]}
    >>> len(from_coco(truth, [box | {"score": 0.9}]).detections)
    1
    """
    return _refusing_inverted(join(coco_pair(truth, detections)), keep_inverted)


def _refusing_inverted(dataset: Dataset, keep_inverted: bool) -> Dataset:
    """Refuse a dataset with detections of negative size, unless ``keep_inverted``, or return it."""
    if dataset.inverted and not keep_inverted:
        raise InputError(dataset.inverted)
    return dataset


def coco_pair(truth: dict[str, Any], detections: list[dict[str, Any]]) -> Pair:
    """Return a COCO ground-truth dict and a COCO result list, read but not yet joined."""
    true, found = coco.as_truth(truth, "truth"), coco.as_detections(detections, "detections")
    return Pair(true, found, check_units=False)


def _place(source: PathLike | Table | None, role: Role) -> Path:
    """Return the path of a source, or what stands for it in messages if it has none."""
    return Path(source) if isinstance(source, str | os.PathLike) else in_memory(role)


def _located(source: PathLike | Table | None, role: Role, wanted: Format | None) -> Located:
    """Return the files that a source stands for. A table in memory, or no source, has none."""
    if isinstance(source, str | os.PathLike):
        return locate(Path(source), role, wanted)
    return Located(_place(source, role), ".txt" if source is None else ".json", [])


def _opened(
    source: PathLike | Table | None, at: Located, role: Role, given: InputOptions
) -> Opened:
    """Return the content of a source, with its format settled."""
    if role == "truth":
        wanted, layout, columns = given.truth_format, given.truth_boxes, given.truth_columns
    else:
        wanted, layout = given.detections_format, given.detections_boxes
        columns = given.detections_columns
    if source is None or isinstance(source, str | os.PathLike):
        return open_files(at, role, wanted, layout, columns, given.columns)
    return open_frame(source, role, layout, columns, given.columns)


def _check_choices(choices: Sequence[str], **given: str | None) -> None:
    """Refuse a format or a box layout, given for each role, that is not among the choices."""
    for role, value in given.items():
        if value is not None and value not in choices:
            raise InputError(
                f"the {role} cannot be read as {value!r}; use {some(choices, len(choices))}"
            )


def _parsed(truth: Opened, found: Opened, skeleton: Skeleton | None) -> Pair:
    """Parse ground truth that is not YOLO's, and the detections, side by side where that can be."""
    with decoding_ahead(found) as finish:
        true, beside = read_truth(truth, skeleton)
        if found.format == "yolo" and not skeleton:
            skeleton = _shared_skeleton(true, found)
        rows = read_detections(found, skeleton, finish)
    return Pair(true, rows, sources=(truth.provenance, found.provenance, *beside))


def _shared_skeleton(truth: Unjoined[Truths], found: Opened) -> Skeleton | None:
    """Return the skeleton of the ground truth's poses, if each YOLO prediction has as many points.

    Without it, nothing tells a row with a box and keypoints from one with a polygon.
    """
    with suppress(InputError):  # faulty poses are refused only if they are scored
        if isinstance(poses := truth.rows.shapes.get("keypoints"), Poses):
            keypoints = poses.points.shape[1]
            lengths = {len(line.split()) for file in found.files for _, line in file.lines()}
            for values in 3, 2:
                if keypoints and lengths == {6 + values * keypoints}:  # with class, box and score
                    return Skeleton(keypoints, values)
    return None


def _with_names(pair: Pair, path: PathLike | None, truth_at: Located, found_at: Located) -> Pair:
    """Add class names to the ground truth and detections, from ``path`` or a list found nearby.

    A list is looked for only beside a source that has ids and no names. Two that differ are
    refused.
    """
    if not path:
        unnamed = [truth_at] if _only_ids(pair.truth.classes) else []
        if pair.class_offset or _only_ids(pair.found.classes):
            unnamed.append(found_at)
        lists = list(dict.fromkeys(filter(None, map(names_beside, unnamed))))
        if not lists:
            return pair
        if len(lists) == 2 and read_names(lists[0])[0] != read_names(lists[1])[0]:
            raise InputError(
                f"{lists[1]}: its class names differ from those of {lists[0]}, so the ids of the"
                " ground truth and the detections may not mean the same; renumber one, or choose"
                f" with {option('names')}"
            )
        path = lists[0]
        if len(unnamed) == 1 and path != truth_at.data_yaml:
            message = (
                f"The class ids of {unnamed[0].path} were joined by the names in {path}, which"
                f" lies near it. If that is not their list, give theirs with {option('names')}."
            )
            pair = replace(pair, truth=pair.truth.noting("names-assumed", message))
    names, source = read_names(Path(path))
    return replace(pair, names=Names(names, source.path), sources=(*pair.sources, source))


def _only_ids(classes: Sequence[Label]) -> bool:
    """Return whether no class has a name."""
    return all(label.name is None for label in classes)


def _with_sizes(pair: Pair, path: PathLike | None, truth_at: Located) -> Pair:
    """Add image sizes to a pair: those given, or those of the pictures of normalised labels."""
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
    """Return the pair with pictures to draw on: those that gave the sizes, or else those nearby."""
    measured = {image.name: image.picture for image in pair.sizes if image.picture}
    images = pair.truth.images
    unlabelled = {stem: measured[stem] for stem in measured.keys() - {i.file for i in images}}
    found = unlabelled | by_stem(measured, images)
    pictures = found or pictures_beside(truth_at, images)
    for picture in (*measured.values(), *pictures.values()):
        mark_read(picture)
    return replace(pair, pictures=pictures)


def _with_measured_pictures(pair: Pair) -> Pair:
    """Add the sizes of the pictures nearby, if only those can bring the detections to pixels."""
    truth = pair.truth
    is_needed = pair.found.relative and not truth.relative
    if not is_needed or pair.sizes or not pair.pictures or any(i.size for i in truth.images):
        return pair
    paths = [Path(picture) for picture in pair.pictures.values()]
    sizes, source, notices = picture_sizes(paths, common_folder([path.parent for path in paths]))
    truth = replace(truth, notices=truth.notices + notices)
    return replace(pair, truth=truth, sizes=sizes, sources=(*pair.sources, source))


def _with_image_set(
    pair: Pair, path: PathLike | None, truth_at: Located, found_at: Located
) -> Pair:
    """Add the list of images to score to a pair: the one given, or the VOC set that was run."""
    beside = {one.stem: one for one in image_sets_beside(truth_at)}
    if path := path or beside.get(result_split(found_at.files) or ""):
        file = read(Path(path))
    elif not beside:
        return pair
    elif detected_set := set_of_detections([read(one) for one in beside.values()], pair.found):
        file = detected_set
        message = (
            f"All the detections are on images of {file.path}, so that set is scored. To score"
            f" another, give its file with {option('image_set')}."
        )
        pair = replace(pair, truth=pair.truth.noting("split-assumed", message))
    else:
        message = (
            f"No image set ({some(beside)}) holds the detected images, so all"
            f" {len(pair.truth.images):,} images of {pair.truth.path} are scored. To score one set,"
            f" give its file in ImageSets/Main with {option('image_set')}."
        )
        return replace(pair, truth=pair.truth.noting("no-image-set", message))
    return replace(pair, image_set=file, sources=(*pair.sources, file.source("image-set", "list")))
