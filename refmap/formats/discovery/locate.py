"""From the path that a user gives to the files that hold the boxes, and those beside them."""

import os
import re
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Literal, NamedTuple

from refmap.exceptions import InputError
from refmap.formats import limits
from refmap.formats.discovery.names import YAML_SUFFIXES, read_yaml
from refmap.formats.files import entries, pictures, read, shown
from refmap.formats.readers.table import has_four_numbers
from refmap.formats.readers.unjoined import Format, Role, counted, some
from refmap.kernel.dataset import Notice

NAME_LISTS = (
    "classes.txt",
    "classes.names",
    "obj.names",
    "class_list.txt",
    "labels.txt",
    "_darknet.labels",
)
STRAY = re.compile(r"(classes|class_list|labels|licen[sc]e|readme([._-].*)?)\.txt", re.IGNORECASE)
YOLO_FOLDERS = ("labels", "obj_train_data")
SUBFOLDERS = ("annotations", *YOLO_FOLDERS)
SUFFIXES: dict[Format | None, tuple[Literal[".xml", ".txt", ".json"], ...]] = {
    None: (".xml", ".txt", ".json"),
    "coco": (".json",),
    "voc": (".xml", ".txt"),
    "yolo": (".txt",),
    "text": (".txt",),
}


class Located(NamedTuple):
    """The files of one source, all of one kind."""

    path: Path  # the file, or the folder that holds the files
    suffix: Literal[".xml", ".txt", ".json"]
    files: list[Path]
    data_yaml: Path | None = None  # the file that led here
    passed_over: tuple[Path, ...] = ()  # other files or subfolders that the path could have meant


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
    if wanted is None and path.suffix:
        raise InputError(
            f"{path}: its format cannot be told from {path.suffix!r}; give COCO JSON, or a folder"
            f" of VOC, YOLO or text files, or name the format with --{role}-format"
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
    files, *others = _choices(held, wanted) or [[]]
    if files and _is_usual_subfolder(files[0]):
        located = _in_folder(files[0], role, wanted)
    elif files and files[0].suffix.lower() != ".json":
        located = Located(folder, ".xml" if files[0].suffix.lower() == ".xml" else ".txt", files)
        others = [one for one in others if one[0].suffix.lower() != ".txt"]  # see unread_files
    elif len(files) == 1:
        located = Located(files[0], ".json", files)
    else:
        raise InputError(
            f"{folder}: there is no {wanted or 'COCO, VOC, YOLO or text'} {role} to choose here:"
            f" it holds {some(path.name for path in held) or 'nothing'}; name one JSON file, or"
            " the folder that holds the .xml or .txt files"
        )
    return located._replace(passed_over=(*located.passed_over, *chain(*others)))


def _choices(held: list[Path], wanted: Format | None) -> list[list[Path]]:
    """What a folder could mean, best first: each a usual subfolder, or the files of one suffix."""
    choices = [[path] for path in held if _is_usual_subfolder(path)]
    choices += filter(None, (_with_suffix(held, suffix) for suffix in SUFFIXES[wanted]))
    if len(choices) <= 1:
        return choices
    return [one for one in choices if _hold_boxes(one, wanted)] or choices[:1]


def _is_usual_subfolder(path: Path) -> bool:
    return path.name.lower() in SUBFOLDERS and path.is_dir() and not path.is_symlink()


def _with_suffix(paths: Iterable[Path], *suffixes: str) -> list[Path]:
    return [path for path in paths if path.suffix.lower() in suffixes]


def _hold_boxes(paths: list[Path], wanted: Format | None) -> bool:
    """Whether any of these files, or any file in this subfolder, shows a box."""
    if _is_usual_subfolder(paths[0]):
        paths = _with_suffix(paths[0].rglob("[!.]*"), *SUFFIXES[wanted])
    return any(path.is_file() and _shows_a_box(path) for path in paths)


def _shows_a_box(path: Path) -> bool:
    data = read(path, limits.BYTES[path.suffix.lower()]).data
    if path.suffix.lower() != ".txt":
        return b"<bndbox" in data or b'"bbox"' in data
    return has_four_numbers(data.strip().rpartition(b"\n")[2].decode(errors="replace"))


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
    if not located.path.is_dir():
        return ()
    stems = {path.stem for path in located.files}
    others = [path for path in entries(located.path) if path.suffix.lower() != located.suffix]
    unread = [path for path in _with_suffix(others, ".txt") if path.stem not in stems]
    for path in filter(Path.is_dir, others):
        unread += sorted(_with_suffix(path.rglob("[!.]*"), located.suffix))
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
        f"{path}: no folder of labels goes with its `val` or `test` images; give that folder as"
        f" the truth, with --names {path}"
    )


def _labels_of(data_yaml: Path) -> Located | None:
    """The labels of the ``val`` split, or of ``test`` if only those are there."""
    document, _ = read_yaml(data_yaml)
    paths = {key: v.replace("\\", "/") for key, v in document.items() if _is_path(key, v)}
    splits = [Path(paths.get("path", ""), paths[key]) for key in ("val", "test") if key in paths]
    for folder in (data_yaml.parent / end for images in splits for end in _label_folders(images)):
        if folder.is_dir():
            files = _with_suffix(entries(folder), ".txt")
            return Located(folder, ".txt", [one for one in files if not _is_stray(one)], data_yaml)
    return None


def _is_path(key: str, value: object) -> bool:
    return key in ("path", "val", "test") and isinstance(value, str) and len(value) <= limits.NAME


def _label_folders(images: Path) -> list[Path]:
    """Where it says, or else ever shorter ends of that path: datasets move after it is written."""
    labels = _swapped(images, "images", "labels")
    if labels is None:
        return []
    ends = [Path(*labels.parts[start:]) for start in range(max(len(labels.parts) - 1, 1))]
    return sorted(ends, key=lambda end: ".." in end.parts)  # Roboflow's ../valid is beside the file


def _swapped(path: Path, old: str, new: str) -> Path | None:
    """YOLO keeps ``images`` and ``labels`` in parallel trees, which fork in the last two parts."""
    parts = list(path.parts)
    for place in -1, -2:
        if len(parts) >= -place and parts[place] == old:
            parts[place] = new
            return Path(*parts)
    return None


def in_yolo_tree(located: Located) -> bool:
    """Whether the files lie where YOLO's tools put them, such as in ``labels/val``."""
    folder = _absolute(located.path)
    return folder.name.lower() in YOLO_FOLDERS or folder.parent.name == "labels"


def names_beside(located: Located) -> Path | None:
    """The list of class names that a labelling tool or a dataset keeps with its label files."""
    if located.data_yaml is not None or located.suffix != ".txt":
        return located.data_yaml
    folder = _absolute(located.path)
    candidates = [folder / name for name in (*NAME_LISTS, "data.yaml")]
    if folder.name.lower() in SUBFOLDERS or in_yolo_tree(located):
        candidates += [above / "data.yaml" for above in folder.parents[:2]]
        candidates += [folder.parent / name for name in NAME_LISTS]
    candidates += [path.with_suffix(path.suffix.upper()) for path in candidates]
    filled = (path for path in candidates if path.is_file() and path.stat().st_size)
    lists = (_spelt_like(located.path, path) for path in filled)
    return next((path for path in lists if path not in located.files), None)


def images_beside(located: Located) -> Path | None:
    """The images that go with YOLO labels: in the parallel tree, or in the same folder."""
    folder = _absolute(located.path)
    for one in _swapped(folder, "labels", "images"), folder:
        if one and one.is_dir() and pictures(one):
            return _spelt_like(located.path, one)
    return None


def image_sets_beside(located: Located) -> list[Path]:
    """The lists of images that go with a VOC folder of annotations."""
    folder = _spelt_like(located.path, _absolute(located.path).parent / "ImageSets" / "Main")
    if located.suffix != ".xml" or not folder.is_dir():
        return []
    return [path for path in _with_suffix(entries(folder), ".txt") if "_" not in path.stem]


def _absolute(path: Path) -> Path:
    """Without ``..``, which has the wrong parents, but with links as they are named."""
    return Path(os.path.normpath(path.absolute()))


def _spelt_like(given: Path, path: Path) -> Path:
    """Relative if the user's path is, so that messages and records match what was typed."""
    return path if given.is_absolute() else Path(os.path.relpath(path))
