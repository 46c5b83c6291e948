"""From the path that a user gives to the files that hold the boxes, and those beside them."""

import re
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

from refmap.exceptions import InputError
from refmap.formats import limits
from refmap.formats.discovery.data_yaml import OTHERS, VALIDATED, Split, splits
from refmap.formats.discovery.names import YAML_SUFFIXES
from refmap.formats.discovery.sniff import csv_kind, file_format
from refmap.formats.files import below, entries, head, read, shown
from refmap.formats.readers.benchmarks.devkit import is_result_file
from refmap.formats.readers.benchmarks.dota import is_task1_file
from refmap.formats.readers.exports.unsupported import refuse_unsupported
from refmap.formats.readers.records import has_four_numbers
from refmap.formats.readers.unjoined import Format, Role, counted, some
from refmap.kernel.dataset import Notice
from refmap.spelling import option

Suffix: TypeAlias = Literal[".xml", ".txt", ".json", ".csv"]

STRAY = re.compile(r"(_?classes|class_list|labels|licen[sc]e|readme([._-].*)?)\.txt", re.IGNORECASE)
YOLO_FOLDERS = ("labels", "obj_train_data")
SUBFOLDERS = ("annotations", "labeltxt", *YOLO_FOLDERS)
SUFFIXES: dict[Format | None, tuple[Suffix, ...]] = {
    None: (".xml", ".txt", ".json", ".csv"),
    "coco": (".json",),
    "voc": (".xml", ".txt"),
    "yolo": (".txt",),
    "text": (".txt",),
    "csv": (".csv",),
    "cvat": (".xml",),
    "labelme": (".json",),
    "darknet": (".json",),
    "open-images": (".csv",),
    "dota": (".txt",),
    "records": (".json",),
    "via": (".json", ".csv"),
    "label-studio": (".json", ".csv"),
    "createml": (".json",),
    "keras": (".txt",),
}
SAME_KIND = {".tsv": ".csv", ".jsonl": ".json", ".ndjson": ".json", ".odgt": ".json"}
ONE_FILE_AN_IMAGE = ("labelme", "createml")  # the kinds of JSON of which a folder is one source


class Located(NamedTuple):
    """The files of one source, all of one kind."""

    path: Path  # the file, or the folder that holds the files
    suffix: Suffix
    files: list[Path]
    data_yaml: Path | None = None  # the file that led here
    passed_over: tuple[Path, ...] = ()  # other files or subfolders that the path could have meant
    split: str | None = None  # of `data_yaml`
    pictures: tuple[Path, ...] = ()  # of that split
    notices: tuple[Notice, ...] = ()


def locate(path: Path, role: Role, wanted: Format | None) -> Located:
    """Find the files that a path stands for: itself, or those of a folder or a ``data.yaml``."""
    path.stat()  # a path that is not there is refused as such, whatever its suffix
    if path.is_dir():
        return _in_folder(path, role, wanted)
    if path.suffix.lower() in YAML_SUFFIXES:
        return _from_yaml(path, role)
    return Located(path, _kind_of_file(path, role, wanted), [path])


def _suffix(path: Path) -> str:
    """Give a file's suffix in lower case, with ``.tsv`` as ``.csv`` and ``.jsonl`` as ``.json``."""
    suffix = path.suffix.lower()
    return SAME_KIND.get(suffix, suffix)


def _kind_of_file(path: Path, role: Role, wanted: Format | None) -> Suffix:
    """Give the suffix that a file's content calls for. Failing that, its own suffix decides."""
    start = head(path)
    shown_format = file_format(start)
    by_content = SUFFIXES[shown_format][0] if shown_format else None
    for suffix in by_content, _suffix(path):
        for allowed in SUFFIXES[wanted]:
            if suffix == allowed:
                return allowed
    if wanted:
        return SUFFIXES[wanted][0]
    if "\0" in start:
        raise InputError(
            f"{path}: it is not text; give a JSON, XML or CSV file or a folder of labels, and"
            f" unpack an archive first. For a spreadsheet, save the {role} as CSV"
        )
    if path.is_file() and not start.strip():
        raise InputError(f"{path}: it is empty; give the file that holds the {role}")
    return ".txt" if start.strip() else ".json"  # a pipe shows nothing before it is read


def _in_folder(folder: Path, role: Role, wanted: Format | None) -> Located:
    """Choose the files that hold a folder's boxes, and note any others that it could mean."""
    held = [path for path in entries(folder) if not _is_stray(path)]
    data_yaml = next((path for path in held if path.name.lower() == "data.yaml"), None)
    may_be_labels = role == "truth" and wanted in (None, "yolo")
    if may_be_labels and data_yaml and (labels := _labels_of(data_yaml)):
        return labels
    if role == "detections" and not held:
        return Located(folder, ".txt", [])
    # A YOLO run also saves its detections in labels/, but those files lose boxes and holes.
    saved = [path for path in held if path.name.endswith("predictions.json")]
    if role == "detections" and wanted in (None, "coco") and len(saved) == 1:
        held = [path for path in held if path.name != "labels"]
    files, *others = _choices(held, role, wanted) or [[]]
    suffix = _suffix(files[0]) if files else ""
    if files and _is_usual_subfolder(files[0]):
        located = _in_folder(files[0], role, wanted)
    elif suffix in (".xml", ".txt"):
        located = _without_strays(Located(folder, ".xml" if suffix == ".xml" else ".txt", files))
        others = [one for one in others if one[0].suffix.lower() != ".txt"]  # see unread_files
    elif suffix == ".json" and (drawn := _json_of_each_image(files)):
        located = Located(folder, ".json", drawn)
        others.append([path for path in set(files).difference(drawn) if _shows_a_box(path)])
    elif len(files) == 1:
        located = Located(files[0], ".json" if suffix == ".json" else ".csv", files)
    else:
        for subfolder in filter(Path.is_dir, held):  # such as KITTI's label_2, or MOT's gt
            for path in with_suffix(entries(subfolder), ".txt")[:1]:
                refuse_unsupported(path, head(path))
        raise InputError(
            f"{folder}: there is no {wanted or 'COCO, VOC, YOLO or text'} {role} to choose here:"
            f" it holds {some(path.name for path in held) or 'nothing'}; name one JSON or CSV"
            " file, or the folder that holds the .xml or .txt files"
        )
    return located._replace(passed_over=(*located.passed_over, *chain(*others)))


def _json_of_each_image(files: list[Path]) -> list[Path]:
    """Pick the files of LabelMe, or else of Create ML, from a folder's JSON files."""
    formats = {path: file_format(head(path)) for path in files}
    picked = ([path for path in files if formats[path] == kind] for kind in ONE_FILE_AN_IMAGE)
    return next(filter(None, picked), [])


def _without_strays(located: Located) -> Located:
    """Leave out the logs and scores that lie beside files named as a devkit names its results."""
    named = {path for path in located.files if is_result_file(path) or is_task1_file(path)}
    others = [path for path in located.files if path not in named] if named else []
    strays = [path for path in others if not _shows_a_detection(path)]
    if not strays or (len(others) > len(strays) and len(others) > len(named)):
        return located
    message = (
        f"{located.path}: {some((path.name for path in strays), 3)} went unread, being neither"
        " named nor written as the results beside it are."
    )
    files = [path for path in located.files if path not in strays]
    return located._replace(files=files, notices=(Notice("files-unread", message),))


def _shows_a_detection(path: Path) -> bool:
    """Tell whether each of the first lines of a file has the numbers of a box.

    It tells an oddly named file of results from a log or a list of scores in the same folder.
    """
    lines = [line for line in head(path).splitlines()[:20] if line.strip()]
    return bool(lines) and all(has_four_numbers(line) for line in lines)


def _choices(held: list[Path], role: Role, wanted: Format | None) -> list[list[Path]]:
    """List what a folder could mean, best first: a usual subfolder, or the files of one suffix."""
    choices = [[path] for path in held if _is_usual_subfolder(path)]
    # Many CSV files lie about: logs, sizes, and the labels and predictions of Open Images.
    kinds = ("boxes" if role == "truth" else "predictions", "plain", "via", "label-studio")
    held = [path for path in held if _suffix(path) != ".csv" or csv_kind(path) in kinds]
    choices += filter(None, (with_suffix(held, suffix) for suffix in SUFFIXES[wanted]))
    if len(choices) <= 1:
        return choices
    return [one for one in choices if _hold_boxes(one, wanted)] or choices[:1]


def _is_usual_subfolder(path: Path) -> bool:
    """Tell whether a path is a folder that tools keep their labels in, such as ``Annotations``."""
    return path.name.lower() in SUBFOLDERS and path.is_dir() and not path.is_symlink()


def with_suffix(paths: Iterable[Path], *suffixes: str) -> list[Path]:
    """Keep the paths that have one of these suffixes, in any case of letters.

    A ``.tsv`` file counts as ``.csv``, and a file of JSON Lines as ``.json``.
    """
    return [path for path in paths if _suffix(path) in suffixes]


def _hold_boxes(paths: list[Path], wanted: Format | None) -> bool:
    """Tell whether any of these files, or any file in this subfolder, shows a box.

    Where a folder offers several sets of files, only those that hold boxes are candidates.
    """
    if _is_usual_subfolder(paths[0]):
        paths = below(paths[0], SUFFIXES[wanted])
    return any(path.is_file() and _shows_a_box(path) for path in paths)


def _shows_a_box(path: Path) -> bool:
    """Tell whether a file looks as if it held a box, without parsing it."""
    if _suffix(path) == ".csv":
        return csv_kind(path) not in (None, "labels")
    if file_format(head(path)) in ("records", "via", "label-studio", "createml", "keras"):
        return True
    if path.suffix.lower() == ".txt":
        return has_four_numbers((head(path).strip().splitlines()[:20] or [""])[-1])
    data = read(path, limits.JSON_BYTES).data
    return bool(
        re.search(rb'(?i:<bndbox)|<box |"(bbox|segmentation|points|relative_coordinates)"', data)
    )


def _is_stray(path: Path) -> bool:
    """Tell whether a text file is a readme, a licence or a list of class names, and not labels.

    The name alone does not decide: a ``license.txt`` with boxes holds the labels of an image.
    """
    return bool(STRAY.fullmatch(path.name)) and not _shows_a_box(path)


def passed_over(located: Located) -> tuple[Notice, ...]:
    """Say so if the folder that was given offered more than one set of boxes."""
    if not located.passed_over:
        return ()
    message = (
        f"{located.path} was read, and not {some(map(shown, located.passed_over), 3)}, where there"
        " seem to be boxes too. If those are meant, name them, or give them a folder of their own."
    )
    return (Notice("files-unread", message),)


def unread_files(located: Located) -> tuple[Notice, ...]:
    """Say so if the folder also holds what may be boxes: in subfolders, or as text beside XML."""
    if located.data_yaml or not located.path.is_dir():
        return ()
    stems = {path.stem for path in located.files}
    others = [path for path in entries(located.path) if path.suffix.lower() != located.suffix]
    unread = [path for path in with_suffix(others, ".txt") if path.stem not in stems]
    for path in filter(Path.is_dir, others):
        unread += below(path, [located.suffix])
    if not (names := [str(p.relative_to(located.path)) for p in unread if not _is_stray(p)]):
        return ()
    message = (
        f"{located.path}: only the {located.suffix} files directly in it were read, and not"
        f" {counted(len(names), 'other file')} ({some(names, 3)}). If those hold boxes to score,"
        " put all in one folder and one format."
    )
    return (Notice("files-unread", message),)


def _from_yaml(path: Path, role: Role) -> Located:
    """Find the labels that a YOLO ``data.yaml`` points to."""
    if role != "truth":
        raise InputError(
            f"{path}: it describes the ground truth, which comes first; swap the arguments"
        )
    if labels := _labels_of(path):
        return labels
    raise InputError(
        f"{path}: no folder of labels goes with the images of its splits; give that folder as"
        f" the ground truth, with {option('names', str(path))}"
    )


def _labels_of(data_yaml: Path) -> Located | None:
    """Find the label files of the first split in a ``data.yaml`` that has any, or return ``None``.

    The detections may later turn out to be of another split.
    """
    found = next(splits(data_yaml, VALIDATED + OTHERS), None)
    return of_split(found, data_yaml) if found else None


def of_split(split: Split, data_yaml: Path) -> Located:
    """List the label files of one split of a ``data.yaml``, with its pictures."""
    files = [path for path in split.labels if not _is_stray(path)]
    return Located(
        split.folder, ".txt", files, data_yaml, split.unread, split.name, tuple(split.pictures)
    )
