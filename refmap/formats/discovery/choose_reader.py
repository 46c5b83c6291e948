"""The reader for each kind of file."""

from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from refmap.exceptions import InputError
from refmap.formats import limits
from refmap.formats.discovery.beside import in_yolo_tree, open_images_beside
from refmap.formats.discovery.locate import Located, passed_over, unread_files
from refmap.formats.discovery.sniff import csv_kind, is_cvat, json_format, line_format
from refmap.formats.files import File, canonical, folder_source, read, shown
from refmap.formats.readers import coco, table
from refmap.formats.readers.benchmarks import dota
from refmap.formats.readers.benchmarks.devkit import is_result_file, read_results
from refmap.formats.readers.tables.frames import as_json
from refmap.formats.readers.text import read_text
from refmap.formats.readers.unjoined import SWAPPED, BoxLayout, Format, Image, Role, Unjoined
from refmap.formats.readers.yolo import Skeleton, read_yolo
from refmap.kernel.dataset import Detections, Notice, Rows, Source, Truths


class Opened(NamedTuple):
    """The files of one source, with their format settled and nothing parsed yet."""

    at: Located
    role: Role
    files: list[File]
    format: Format
    layout: BoxLayout | None  # as stated
    provenance: Source  # the path, format and digest that a result records
    notices: tuple[Notice, ...]  # of what was assumed or left out
    columns: Sequence[str] | None = None  # as stated, for a table

    @property
    def source(self) -> Future[Source]:
        done: Future[Source] = Future()
        done.set_result(self.provenance)
        return done


def open_files(
    at: Located,
    role: Role,
    wanted: Format | None,
    layout: BoxLayout | None,
    columns: Sequence[str] | None = None,
    shared_columns: Sequence[str] | None = None,
) -> Opened:
    """The files, in the format that is wanted or else in the one that they show."""
    cvat = at.suffix == ".xml" and len(at.files) == 1 and is_cvat(at.files[0])
    files = [
        read(path, limits.CVAT_BYTES if cvat else limits.BYTES[at.suffix]) for path in at.files
    ]
    notices = at.notices + passed_over(at) + unread_files(at)
    kind = wanted or ("cvat" if cvat else _evident(at, files))
    if kind is None:
        kind, doubt = line_format(files, at.path, role, layout)
        notices += (doubt,) if doubt and (layout or not in_yolo_tree(at)) else ()
    own = {"yolo": "cxcywh-rel", "open-images": "xyxy-rel"}.get(kind)
    if layout not in (None, "xyxy", own) and kind not in ("text", "csv"):
        raise InputError(
            f"{at.path}: {kind} files have a layout of their own; leave out --{role}-boxes, which"
            " is for text and CSV files"
        )
    if layout == "xyxy" and kind in ("coco", "yolo", "darknet", "open-images"):
        message = f"{at.path}: {kind} files have their own layout, so --{role}-boxes has no effect."
        notices += (Notice("layout-unused", message),)
    return Opened(
        at,
        role,
        files,
        kind,
        layout,
        _source(at, role, kind, files),
        notices,
        columns or shared_columns,
    )


def open_frame(
    frame: object, role: Role, layout: BoxLayout | None, columns: Sequence[str] | None = None
) -> Opened:
    """Open a table that is in memory, such as a DataFrame, as if it were a file of JSON records."""
    file = File(Path(f"<{role}>"), as_json(frame, role))
    at = Located(file.path, ".json", [])
    return Opened(at, role, [file], "records", layout, file.source(role, "records"), (), columns)


def _source(at: Located, role: Role, kind: Format, files: list[File]) -> Source:
    if at.files == [at.path]:
        return files[0].source(role, kind)
    return folder_source(role, at.path, kind, files)


def _evident(at: Located, files: Sequence[File]) -> Format | None:
    """The format, unless the files are rows that YOLO or text could have written."""
    if at.suffix == ".json":
        return json_format(at.files[0])
    if at.suffix == ".csv":
        return "open-images" if csv_kind(at.path) in ("boxes", "predictions", "labels") else "csv"
    if at.suffix == ".xml" or 2 * sum(map(is_result_file, at.files)) > len(at.files):
        return "voc"
    if at.data_yaml:
        return "yolo"
    if 2 * sum(map(dota.is_task1_file, at.files)) > len(at.files) or dota.shows_labels(files):
        return "dota"
    blank = not any(file.data.strip() for file in files)
    return "dota" if blank and at.path.name.lower() == "labeltxt" else None


def read_truth(opened: Opened, skeleton: Skeleton | None) -> tuple[Unjoined[Truths], list[Source]]:
    """The truth, and the files that were read with it."""
    at, files, kind = opened.at, opened.files, opened.format
    if kind == "coco":
        return _noted(coco.as_truth(files.pop(), shown(at.path)), opened), []
    if not (files or at.pictures):
        raise InputError(f"{at.path}: it holds no labels; name the folder that does")
    results = any(map(dota.is_task1_file, at.files)) if kind == "dota" else kind == "voc"
    if kind == "darknet" or (results and at.suffix != ".xml"):
        raise InputError(
            f"{at.path}: these files are written as results are, and VOC truth is XML; give"
            f" --truth-format if they are labels, or {SWAPPED}"
        )
    beside: list[Source] = []
    if kind == "open-images":
        rows, beside = _open_images(files[0])
    else:
        rows = _rows(opened, skeleton)
    if rows.listed is None:
        rows = rows._replace(listed=[Image(canonical(file.path.stem)) for file in files])
    truth = table.as_truth(rows, at.path, kind)
    benchmark = kind if kind in ("dota", "open-images") else None
    return _noted(replace(truth, benchmark=benchmark), opened), beside


def read_detections(opened: Opened, skeleton: Skeleton | None) -> Unjoined[Detections]:
    """The detections."""
    at, files, kind = opened.at, opened.files, opened.format
    if kind == "coco":
        return _noted(coco.as_detections(files.pop() if files else [], shown(at.path)), opened)
    if at.suffix == ".xml" and kind != "cvat":
        raise InputError(f"{at.path}: VOC XML has no scores, so it holds no detections; {SWAPPED}")
    rows = _rows(opened, skeleton) if files else table.collect([], ids=True)
    return _noted(table.as_detections(rows, at.path, kind), opened)


def _noted(source: Unjoined[Rows], opened: Opened) -> Unjoined[Rows]:
    return replace(source, notices=opened.notices + source.notices)


def _rows(opened: Opened, skeleton: Skeleton | None) -> table.RecordTable:
    # Imported here, since the COCO files that most runs read need none of them.
    from refmap.formats.readers.benchmarks.open_images import read_predictions
    from refmap.formats.readers.exports.cvat import read_cvat
    from refmap.formats.readers.exports.darknet import read_darknet
    from refmap.formats.readers.exports.labelme import read_labelme
    from refmap.formats.readers.exports.plain_csv import read_csv
    from refmap.formats.readers.voc import read_annotations

    files, role = opened.files, opened.role
    match opened.format:
        case "yolo":
            return read_yolo(files, role, skeleton)
        case "voc":
            return read_annotations(files) if role == "truth" else read_results(files)
        case "open-images":
            return read_predictions(files[0])
        case "dota":
            return dota.read_labels(files) if role == "truth" else dota.read_task1(files)
        case "csv":
            return read_csv(files[0], role, opened.layout)
        case "cvat":
            return read_cvat(files[0], role)
        case "labelme":
            return read_labelme(files, role)
        case "darknet":
            return read_darknet(files[0])
    return read_text(files, role, opened.layout or "xyxy")


def _open_images(boxes: File) -> tuple[table.RecordTable, list[Source]]:
    from refmap.formats.readers.benchmarks import open_images

    labels, tree = (read(path) if path else None for path in open_images_beside(boxes.path))
    hierarchy = open_images.read_hierarchy(tree) if tree else None
    beside = {("image-labels", "csv"): labels, ("hierarchy", "json"): tree}
    sources = [file.source(*described) for described, file in beside.items() if file]
    return open_images.read_boxes(boxes, labels, hierarchy), sources
