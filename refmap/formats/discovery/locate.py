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
from refmap.formats.discovery.sniff import csv_kind, json_format
from refmap.formats.files import below, entries, head, read, shown
from refmap.formats.readers.benchmarks.devkit import is_result_file
from refmap.formats.readers.benchmarks.dota import is_task1_file
from refmap.formats.readers.records import has_four_numbers
from refmap.formats.readers.unjoined import Format, Role, counted, some
from refmap.kernel.dataset import Notice

Suffix: TypeAlias = Literal[".xml", ".txt", ".json", ".csv"]

STRAY = re.compile(r"(classes|class_list|labels|licen[sc]e|readme([._-].*)?)\.txt", re.IGNORECASE)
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
}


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
    """The files that a path stands for."""
    path.stat()  # a path that is not there is refused as such, whatever its suffix
    if path.is_dir():
        return _in_folder(path, role, wanted)
    if path.suffix.lower() in YAML_SUFFIXES:
        return _from_yaml(path, role)
    for suffix in SUFFIXES[wanted]:
        if path.suffix.lower() == suffix:
            return Located(path, suffix, [path])
    if wanted is None and path.suffix.lower() == ".tsv":
        return Located(path, ".csv", [path])
    if wanted is None and path.suffix:
        raise InputError(
            f"{path}: its format cannot be told from {path.suffix!r}; give a JSON, XML or CSV file"
            f" or a folder of labels, or name the format with --{role}-format"
        )
    return Located(path, SUFFIXES[wanted or "coco"][0], [path])


def _in_folder(folder: Path, role: Role, wanted: Format | None) -> Located:
    held = [path for path in entries(folder) if not _is_stray(path)]
    data_yaml = next((path for path in held if path.name.lower() == "data.yaml"), None)
    may_be_labels = role == "truth" and wanted in (None, "yolo")
    if may_be_labels and data_yaml and (labels := _labels_of(data_yaml)):
        return labels
    if role == "detections" and not held:
        return Located(folder, ".txt", [])
    files, *others = _choices(held, role, wanted) or [[]]
    suffix = files[0].suffix.lower() if files else ""
    if files and _is_usual_subfolder(files[0]):
        located = _in_folder(files[0], role, wanted)
    elif suffix in (".xml", ".txt"):
        located = _without_strays(Located(folder, ".xml" if suffix == ".xml" else ".txt", files))
        others = [one for one in others if one[0].suffix.lower() != ".txt"]  # see unread_files
    elif suffix == ".json" and (
        drawn := [path for path in files if json_format(path) == "labelme"]
    ):
        located = Located(folder, ".json", drawn)
        others.append([path for path in set(files).difference(drawn) if _shows_a_box(path)])
    elif len(files) == 1:
        located = Located(files[0], ".json" if suffix == ".json" else ".csv", files)
    else:
        raise InputError(
            f"{folder}: there is no {wanted or 'COCO, VOC, YOLO or text'} {role} to choose here:"
            f" it holds {some(path.name for path in held) or 'nothing'}; name one JSON or CSV"
            " file, or the folder that holds the .xml or .txt files"
        )
    return located._replace(passed_over=(*located.passed_over, *chain(*others)))


def _without_strays(located: Located) -> Located:
    """Beside files that are named as a devkit names results, others are logs or scores."""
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
    lines = [line for line in head(path).splitlines()[:20] if line.strip()]
    return bool(lines) and all(has_four_numbers(line) for line in lines)


def _choices(held: list[Path], role: Role, wanted: Format | None) -> list[list[Path]]:
    """What a folder could mean, best first: each a usual subfolder, or the files of one suffix."""
    choices = [[path] for path in held if _is_usual_subfolder(path)]
    # Many CSV files lie about: logs, sizes, and the labels and predictions of Open Images.
    kinds = ("boxes" if role == "truth" else "predictions", "plain")
    held = [path for path in held if path.suffix.lower() != ".csv" or csv_kind(path) in kinds]
    choices += filter(None, (with_suffix(held, suffix) for suffix in SUFFIXES[wanted]))
    if len(choices) <= 1:
        return choices
    return [one for one in choices if _hold_boxes(one, wanted)] or choices[:1]


def _is_usual_subfolder(path: Path) -> bool:
    return path.name.lower() in SUBFOLDERS and path.is_dir() and not path.is_symlink()


def with_suffix(paths: Iterable[Path], *suffixes: str) -> list[Path]:
    return [path for path in paths if path.suffix.lower() in suffixes]


def _hold_boxes(paths: list[Path], wanted: Format | None) -> bool:
    """Whether any of these files, or any file in this subfolder, shows a box."""
    if _is_usual_subfolder(paths[0]):
        paths = below(paths[0], SUFFIXES[wanted])
    return any(path.is_file() and _shows_a_box(path) for path in paths)


def _shows_a_box(path: Path) -> bool:
    if path.suffix.lower() == ".csv":
        return csv_kind(path) in ("boxes", "predictions", "plain")
    if path.suffix.lower() == ".txt":
        last = (head(path).strip().splitlines()[:20] or [""])[-1].split()
        return has_four_numbers(" ".join(last)) or has_four_numbers(" ".join(last[:8]))
    data = read(path, limits.JSON_BYTES).data
    return bool(
        re.search(rb'(?i:<bndbox)|<box |"(bbox|segmentation|points|relative_coordinates)"', data)
    )


def _is_stray(path: Path) -> bool:
    """A note or a list of names. An image may be called ``license.jpg``, so the content decides."""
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
    if role != "truth":
        raise InputError(f"{path}: it describes the truth, which comes first; swap the arguments")
    if labels := _labels_of(path):
        return labels
    raise InputError(
        f"{path}: no folder of labels goes with the images of its splits; give that folder as"
        f" the truth, with --names {path}"
    )


def _labels_of(data_yaml: Path) -> Located | None:
    """The first split whose labels are there. The detections may turn out to be of another."""
    found = next(splits(data_yaml, VALIDATED + OTHERS), None)
    return of_split(found, data_yaml) if found else None


def of_split(split: Split, data_yaml: Path) -> Located:
    """The labels of one split."""
    files = [path for path in split.labels if not _is_stray(path)]
    return Located(
        split.folder, ".txt", files, data_yaml, split.unread, split.name, tuple(split.pictures)
    )
