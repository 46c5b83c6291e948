"""The reader for each kind of file."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from refmap.exceptions import InputError
from refmap.formats import limits
from refmap.formats.discovery.beside import in_yolo_tree, open_images_beside
from refmap.formats.discovery.locate import Located, passed_over, unread_files
from refmap.formats.discovery.sniff import file_format, line_parsings
from refmap.formats.files import (
    File,
    canonical,
    folder_source,
    head,
    in_memory,
    pictures,
    read,
    shown,
)
from refmap.formats.readers import coco, table
from refmap.formats.readers.benchmarks import dota
from refmap.formats.readers.benchmarks.devkit import is_result_file, read_results
from refmap.formats.readers.coco_columns import FinishDecoding, decoding_list
from refmap.formats.readers.exports.keras import read_keras
from refmap.formats.readers.exports.unsupported import refuse_unsupported
from refmap.formats.readers.tables.columns import SKIP
from refmap.formats.readers.tables.frames import as_json
from refmap.formats.readers.tables.sheets import ColumnNames, delimited_sheet, json_sheet
from refmap.formats.readers.text import read_text
from refmap.formats.readers.unjoined import (
    FREE_LAYOUT,
    SWAPPED,
    BoxLayout,
    Format,
    Image,
    Parsing,
    Role,
    Unjoined,
)
from refmap.formats.readers.yolo import Skeleton, read_yolo
from refmap.kernel.dataset import Detections, Notice, Rows, Source, Truths
from refmap.spelling import option


class Opened(NamedTuple):
    """The files of one source, with their format settled and nothing parsed yet."""

    at: Located
    role: Role
    files: list[File]
    format: Format
    layout: BoxLayout | None  # as stated
    provenance: Source  # the path, format and digest that a result records
    notices: tuple[Notice, ...]  # of what was assumed or left out
    columns: ColumnNames
    rivals: tuple[Parsing, ...] = ()  # other ways to parse its rows, which fit them as well


def open_files(
    at: Located,
    role: Role,
    wanted: Format | None,
    layout: BoxLayout | None,
    columns: Sequence[str] | None = None,
    shared_columns: Sequence[str] | None = None,
) -> Opened:
    """Read the bytes of a source, and settle its format: the one wanted, or the one it shows.

    ``columns`` names the columns of this source, and ``shared_columns`` those of whichever source
    is a table without a header.
    """
    cvat = at.suffix == ".xml" and len(at.files) == 1 and file_format(head(at.files[0])) == "cvat"
    limit = limits.CVAT_BYTES if cvat else limits.BYTES[at.suffix]
    files = [read(path, limit) for path in at.files]
    names = ColumnNames(_column_names(columns), _column_names(shared_columns))
    notices = at.notices + passed_over(at) + unread_files(at)
    kind = wanted or _evident_format(at, files, names)
    is_redefined = bool(names.own) or layout not in (None, "xyxy", "xyxy-rel")
    if kind == "open-images" and is_redefined and not wanted:
        kind = "csv"
    rivals: list[Parsing] = []
    if kind is None:
        (kind, _), *rivals = line_parsings(files, at.path, role, layout)
        if not layout and in_yolo_tree(at):
            rivals = []
    if names.own and kind not in ("csv", "records", "via"):
        raise InputError(
            f"{at.path}: {kind} files have no columns to name; leave out"
            f" {option(f'{role}_columns')}, which is for a table in one file"
        )
    notices += _check_layout(at.path, role, kind, layout)
    if at.files == [at.path]:
        source = files[0].source(role, kind)
    else:
        source = folder_source(role, at.path, kind, files)
    return Opened(at, role, files, kind, layout, source, notices, names, tuple(rivals))


def open_frame(
    frame: object,
    role: Role,
    layout: BoxLayout | None,
    columns: Sequence[str] | None = None,
    shared_columns: Sequence[str] | None = None,
) -> Opened:
    """Open a DataFrame, records or a COCO dict in memory, as if it were saved as JSON."""
    file = File(in_memory(role), as_json(frame, role))
    at = Located(file.path, ".json", [])
    names = ColumnNames(_column_names(columns), _column_names(shared_columns))
    if isinstance(frame, Mapping):
        is_coco = {"images", "annotations"} <= frame.keys()
    else:
        is_list = isinstance(frame, list | tuple) and role == "detections"
        is_coco = is_list and not (names.own or layout) and _are_coco_results(frame)
    kind: Format = "coco" if is_coco else "records"
    notices = _check_layout(file.path, role, kind, layout)
    return Opened(at, role, [file], kind, layout, file.source(role, kind), notices, names)


def _are_coco_results(records: Any) -> bool:
    """Tell whether a list starts with a record that has the keys of a COCO result."""
    if not records or not isinstance(first := records[0], Mapping):
        return False
    has_shape = any(key in first for key in ("bbox", "segmentation", "keypoints"))
    return has_shape and {"image_id", "category_id", "score"} <= first.keys()


def _column_names(columns: Sequence[str] | None) -> list[str]:
    """List column names that may be given as one text, with commas between them."""
    names = columns.split(",") if isinstance(columns, str) else columns or ()
    return [str(name).strip() or SKIP for name in names]


def _check_layout(
    path: Path, role: Role, kind: Format, layout: BoxLayout | None
) -> tuple[Notice, ...]:
    """Refuse a stated box layout that the format contradicts.

    A needless ``xyxy`` is not refused, and at most gets a notice that it has no effect.
    """
    if layout is None or kind in FREE_LAYOUT or kind == "createml":
        return ()
    stated = option(f"{role}_boxes", layout)
    if layout not in ("xyxy", {"yolo": "cxcywh-rel", "open-images": "xyxy-rel"}.get(kind)):
        raise InputError(
            f"{path}: {kind} files have a layout of their own; leave out {stated}, which is for"
            " text files and tables"
        )
    if layout == "xyxy" and kind in ("coco", "yolo", "darknet", "open-images"):
        message = f"{path}: {kind} files have their own layout, so {stated} has no effect."
        return (Notice("layout-unused", message),)
    return ()


def _evident_format(at: Located, files: Sequence[File], names: ColumnNames) -> Format | None:
    """Tell a source's format from its suffix and its first file; ``None`` if YOLO or text.

    Those two have rows that look alike, and are told apart later.
    """
    first = next((file for file in files if file.head().strip()), None)
    is_one_file = at.files == [at.path]
    is_named_table = is_one_file and bool(names.own or names.shared)
    if first and not is_named_table:
        refuse_unsupported(first.path, first.head())
    shown_format = file_format(first.head()) if first else None
    if shown_format and (len(files) == 1 or at.suffix == ".json"):
        return shown_format
    if at.suffix == ".json":
        return "coco"
    if at.suffix == ".csv" or (is_named_table and at.suffix == ".txt"):
        return "csv"
    if at.suffix == ".xml" or 2 * sum(map(is_result_file, at.files)) > len(at.files):
        return "voc"
    if at.data_yaml:
        return "yolo"
    is_task1 = 2 * sum(map(dota.is_task1_file, at.files)) > len(at.files)
    return "dota" if is_task1 or dota.shows_labels(files) or dota.shows_results(files) else None


def read_truth(opened: Opened, skeleton: Skeleton | None) -> tuple[Unjoined[Truths], list[Source]]:
    """Parse the ground truth, and list the other files that were read with it."""
    at, files, kind = opened.at, opened.files, opened.format
    if kind == "coco":
        return _with_opening_notices(coco.as_truth(files.pop(), shown(at.path)), opened), []
    if not (files or at.pictures):
        raise InputError(f"{at.path}: it holds no labels; name the folder that does")
    results = kind == "voc"
    if kind == "dota":
        results = any(map(dota.is_task1_file, at.files)) or dota.shows_results(files)
    if kind == "darknet" or (results and at.suffix != ".xml"):
        raise InputError(
            f"{at.path}: these files are written as results are, and VOC labels are XML; give"
            f" {option('truth_format')} if they are labels, or {SWAPPED}"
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
    return _with_opening_notices(replace(truth, benchmark=benchmark), opened), beside


def decoding_ahead(opened: Opened) -> AbstractContextManager[FinishDecoding | None]:
    """Begin to decode detections on other cores, if they are a file of COCO results.

    The ground truth can be parsed meanwhile. The context gives the call that finishes the decoding,
    for ``read_detections``, or ``None`` for detections of any other format.
    """
    is_coco_file = opened.format == "coco" and opened.files
    return decoding_list(opened.files[-1].data) if is_coco_file else nullcontext()


def read_detections(
    opened: Opened, skeleton: Skeleton | None, finish: FinishDecoding | None = None
) -> Unjoined[Detections]:
    """Parse the detections. A source without files has none."""
    at, files, kind = opened.at, opened.files, opened.format
    if kind == "coco":
        return _with_opening_notices(
            coco.as_detections(files.pop() if files else [], shown(at.path), finish), opened
        )
    if kind == "keras" or (at.suffix == ".xml" and kind != "cvat"):
        name = "a Keras list" if kind == "keras" else "VOC XML"
        raise InputError(f"{at.path}: {name} has no scores, so it holds no detections; {SWAPPED}")
    rows = _rows(opened, skeleton) if files else table.collect([], ids=True)
    return _with_opening_notices(table.as_detections(rows, at.path, kind), opened)


def _with_opening_notices(source: Unjoined[Rows], opened: Opened) -> Unjoined[Rows]:
    """Put the notices from opening a source before those from parsing it."""
    return replace(source, notices=opened.notices + source.notices)


def _rows(opened: Opened, skeleton: Skeleton | None) -> table.RecordTable:
    """Parse the files with the reader of their format, which is any but COCO."""
    # Imported here, since the COCO files that most runs read need none of them.
    from refmap.formats.readers.exports import createml, cvat, darknet, label_studio, labelme, via
    from refmap.formats.readers.tables.read import read_table
    from refmap.formats.readers.voc import read_annotations

    files, role = opened.files, opened.role
    match opened.format:
        case "yolo":
            return read_yolo(files, role, skeleton)
        case "voc":
            return read_annotations(files) if role == "truth" else read_results(files)
        case "open-images":
            return read_table(delimited_sheet(files[0], role, opened.columns), role, "xyxy-rel")
        case "dota":
            return dota.read_labels(files) if role == "truth" else dota.read_task1(files)
        case "csv":
            return read_table(delimited_sheet(files[0], role, opened.columns), role, opened.layout)
        case "records":
            return _records(opened)
        case "cvat":
            return cvat.read_cvat(files[0], role)
        case "labelme":
            in_folder = role == "truth" and opened.at.path.is_dir()
            return labelme.read_labelme(files, role, pictures(opened.at.path) if in_folder else ())
        case "via":
            return via.read_via(files[0], role, opened.columns.own)
        case "label-studio":
            return label_studio.read_label_studio(files[0], role)
        case "createml":
            return createml.read_createml(files, role, opened.layout)
        case "keras":
            return read_keras(files[0])
        case "darknet":
            return darknet.read_darknet(files[0])
    return read_text(files, role, opened.layout or "xyxy")


def _records(opened: Opened) -> table.RecordTable:
    """Parse a table that is JSON or lies in memory. Open Images' boxes must stay in their CSV."""
    from refmap.formats.readers.tables.read import read_table

    sheet = json_sheet(opened.files[0], opened.role, opened.columns)
    if opened.role == "truth" and {"imageid", "labelname", "isgroupof"} <= set(sheet.headings):
        raise InputError(
            f"{opened.at.path}: these are Open Images' boxes, which are scored with the image"
            " labels and the hierarchy beside their file; give the path of that CSV file"
        )
    return read_table(sheet, opened.role, opened.layout)


def _open_images(boxes: File) -> tuple[table.RecordTable, list[Source]]:
    """Read Open Images' boxes with the image labels and the hierarchy that lie beside them."""
    from refmap.formats.readers.benchmarks import open_images

    labels, tree = (read(path) if path else None for path in open_images_beside(boxes.path))
    hierarchy = open_images.read_hierarchy(tree) if tree else None
    beside = {("image-labels", "csv"): labels, ("hierarchy", "json"): tree}
    sources = [file.source(*described) for described, file in beside.items() if file]
    return open_images.read_boxes(boxes, labels, hierarchy), sources
