"""The reader for each kind of file."""

from collections.abc import Sequence
from dataclasses import replace

from refmap.exceptions import InputError
from refmap.formats import limits
from refmap.formats.discovery.locate import Located, in_yolo_tree, passed_over, unread_files
from refmap.formats.discovery.sniff import line_format
from refmap.formats.files import File, canonical, folder_source, read, reading
from refmap.formats.readers import coco, table
from refmap.formats.readers.text import read_text
from refmap.formats.readers.unjoined import SWAPPED, BoxLayout, Format, Image, Role, Unjoined
from refmap.formats.readers.voc import is_result_file, read_annotations, read_results
from refmap.formats.readers.yolo import polygon_notices, read_yolo, track_id_notices
from refmap.kernel.dataset import Detections, Notice, Source, Truths


def read_truth(
    at: Located, wanted: Format | None, layout: BoxLayout
) -> tuple[Unjoined[Truths], Source]:
    """The truth, in the format that is wanted or else in the one that its files show."""
    with reading(at.path):
        files = [read(path, limits.BYTES[at.suffix]) for path in at.files]
        kind, notices = _format(at, files, "truth", wanted, layout)
        source = _source(at, files, "truth", kind)
        if kind == "coco":
            return coco.as_truth(files.pop(), source.path), source
        if not files:
            raise InputError(f"{at.path}: it holds no labels; name the folder that does")
        if at.suffix == ".xml":
            rows, images = read_annotations(files)
        elif kind == "voc":
            raise InputError(
                f"{at.path}: VOC truth is XML, and these files are named as results are; give"
                f" --truth-format yolo or text if they are labels, or {SWAPPED}"
            )
        else:
            rows = _lines(files, "truth", kind, layout)
            images = [Image(canonical(path.stem)) for path in at.files]
        return replace(table.as_truth(rows, images, at.path, kind), notices=notices), source


def read_detections(
    at: Located, wanted: Format | None, layout: BoxLayout
) -> tuple[Unjoined[Detections], Source]:
    """The detections, likewise."""
    if at.suffix == ".xml":
        raise InputError(f"{at.path}: VOC XML has no scores, so it holds no detections; {SWAPPED}")
    with reading(at.path):
        files = [read(path, limits.BYTES[at.suffix]) for path in at.files]
        kind, notices = _format(at, files, "detections", wanted, layout)
        source = _source(at, files, "detections", kind)
        if kind == "coco":
            return coco.as_detections(files.pop() if files else [], source.path), source
        rows = read_results(files) if kind == "voc" else _lines(files, "detections", kind, layout)
        found = table.as_detections(rows, at.path, kind)
        notices += track_id_notices(rows) if kind == "yolo" else ()
        return replace(found, notices=notices), source


def _format(
    at: Located, files: Sequence[File], role: Role, wanted: Format | None, layout: BoxLayout
) -> tuple[Format, tuple[Notice, ...]]:
    """The format, and notices of what was assumed or left out."""
    kind: Format
    notices = passed_over(at) + unread_files(at)
    if wanted is not None:
        kind = wanted
    elif at.suffix == ".json":
        kind = "coco"
    elif at.suffix == ".xml" or 2 * sum(map(is_result_file, at.files)) > len(at.files):
        kind = "voc"
    elif at.data_yaml:
        kind = "yolo"
    else:
        kind, doubt = line_format(files, at.path, role, layout)
        if doubt and not in_yolo_tree(at):
            notices += (doubt,)
    if layout != "xyxy" and kind != "text" and (kind, layout) != ("yolo", "cxcywh-rel"):
        raise InputError(
            f"{at.path}: {kind} files have a layout of their own; leave out --{role}-boxes, which"
            " is for text files"
        )
    return kind, notices + (polygon_notices(files) if kind == "yolo" else ())


def _lines(files: Sequence[File], role: Role, kind: Format, layout: BoxLayout) -> table.RecordTable:
    return read_yolo(files, role) if kind == "yolo" else read_text(files, role, layout)


def _source(at: Located, files: Sequence[File], role: Role, kind: Format) -> Source:
    if at.files == [at.path]:
        return files[0].source(role, kind)
    return folder_source(role, at.path, kind, files)
