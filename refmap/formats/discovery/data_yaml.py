"""The splits that a YOLO ``data.yaml`` describes, found even if the dataset has moved."""

import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from refmap.formats import limits
from refmap.formats.discovery.names import read_yaml
from refmap.formats.files import IMAGE_SUFFIXES, below, entries, read

VALIDATED = ("val", "validation", "test")
OTHERS = ("minival", "train")


class Split(NamedTuple):
    """The files of one split."""

    name: str
    folder: Path  # the one that holds all the labels
    labels: list[Path]
    pictures: list[Path]  # as found, or as listed; a listed one need not exist
    unread: tuple[Path, ...] = ()  # subfolders of labels that have no pictures


def splits(data_yaml: Path, names: tuple[str, ...]) -> Iterator[Split]:
    """Yield each of the named splits whose labels can all be found."""
    document, _ = read_yaml(data_yaml)
    root = _path(document.get("path")) or Path()
    for name in names:
        stated = document.get(name)
        entries = map(_path, stated if isinstance(stated, list) else [stated])
        parts = [
            _files_of_entry(entry, root, data_yaml.parent)
            for entry in dict.fromkeys(entries)
            if entry
        ]
        if (found := [part for part in parts if part]) and len(found) == len(parts):
            labels = list(dict.fromkeys(path for part in found for path in part.labels))
            pictures = list(dict.fromkeys(path for part in found for path in part.pictures))
            unread = tuple(path for part in found for path in part.unread)
            folder = common_folder([part.folder for part in found])
            yield Split(name, folder, labels, pictures, unread)


def _path(value: object) -> Path | None:
    """Convert a value of a ``data.yaml`` to a path, or return ``None`` if it cannot be one."""
    if not isinstance(value, str) or not 0 < len(value) <= limits.NAME or "\0" in value:
        return None
    return Path(value.replace("\\", "/"))


def _files_of_entry(entry: Path, root: Path, home: Path) -> Split | None:
    """Find the pictures and labels for one path that a ``data.yaml`` gives for a split.

    The path names a folder of images or a text file that lists them. It is ``None`` if the labels
    cannot be found.
    """
    for place in _places(entry, root, home):
        if place.suffix.lower() == ".txt" and os.path.isfile(place):  # noqa: PTH113 - long names
            return _files_of_list(place)
        if folder := labels_of(place):
            return _in_folders(place, folder)
    return None


def _in_folders(images: Path, folder: Path) -> Split:
    """List the pictures and the labels under two parallel folders.

    Where the top folder has labels, a subfolder without pictures is a copy or a draft, which no run
    reads.
    """
    labels, pictures = below(folder, {".txt"}), below(images, IMAGE_SUFFIXES)
    held = dict.fromkeys(path.parent for path in labels)
    pictured = {folder / one.relative_to(images) for one in {path.parent for path in pictures}}
    unread = tuple(one for one in held if folder in held and one not in (folder, *pictured))
    return Split("", folder, [p for p in labels if p.parent not in unread], pictures, unread)


def _places(entry: Path, root: Path, home: Path) -> Iterator[Path]:
    """Yield the places where an entry of a ``data.yaml`` may lie, the likeliest first.

    Datasets move after that file is written, so ever shorter ends of the stated path are tried too.
    """
    stated = root / entry
    yield home / stated
    if root.parts:  # Ultralytics reads `path` from the working folder, or from its `datasets`
        yield from (base / stated for base in (Path(), home / "datasets", home / "../datasets"))
    shortest = min(len(entry.parts), 1 if entry.suffix.lower() == ".txt" else 2)
    for start in range(1, len(stated.parts) - shortest + 1):
        yield home.joinpath(*stated.parts[start:])
    # YOLOv5 and v7 keep the file in `data/`, and read it from the folder above.
    above = Path(os.path.normpath(home / ".."))
    yield from (base / stated for base in (above, Path()))
    for start in range(1, len(stated.parts) - max(shortest, 2) + 1):
        yield above.joinpath(*stated.parts[start:])


def labels_of(images: Path, *, with_subfolders: bool = True) -> Path | None:
    """Find the YOLO label folder that goes with a folder of images, or return ``None``.

    It is the same path with its last ``images`` changed to ``labels``, or else the folder itself if
    it holds text files.
    """
    parallel = swapped(images, "images", "labels")
    if parallel and os.path.isdir(parallel):  # noqa: PTH112 - Path.is_dir raises on a long name
        return parallel
    if not os.path.isdir(images):  # noqa: PTH112
        return None
    return images if (below(images, {".txt"}) if with_subfolders else _texts(images)) else None


def _texts(folder: Path) -> list[Path]:
    """Return the text files directly in a folder."""
    return [path for path in entries(folder) if path.suffix.lower() == ".txt"]


def swapped(path: Path, old: str, new: str) -> Path | None:
    """Replace the last folder named ``old`` in a path, as from YOLO's ``images`` to ``labels``."""
    if old not in path.parts:
        return None
    place = len(path.parts) - 1 - path.parts[::-1].index(old)
    return Path(*path.parts[:place], new, *path.parts[place + 1 :])


def _files_of_list(listing: Path) -> Split | None:
    """Find the pictures that a text file lists, one a line, and their YOLO label files.

    It is ``None`` if the file lists no picture, or one whose label folder cannot be found.
    """

    @cache
    def folders(stated: Path) -> tuple[Path, Path] | None:
        places = _places(stated, Path(), listing.parent)
        # A listed picture's label lies in one known folder; "/a.jpg" must not search the disk.
        pairs = ((place, labels_of(place, with_subfolders=False)) for place in places)
        return next(((place, found) for place, found in pairs if found), None)

    labels, pictures, seen = [], [], set()
    for _, line in read(listing).lines():
        if (stated := _path(line)) and stated.suffix.lower() in IMAGE_SUFFIXES:
            if not (found := folders(stated.parent)):
                return None
            pictures.append(found[0] / stated.name)
            labels.append(found[1] / f"{stated.stem}.txt")
            seen.add(found[1])
    held = {path.with_suffix(".txt"): path for one in seen for path in _texts(one)}
    present = [held[path] for path in labels if path in held]
    return Split("", common_folder(sorted(seen)), present, pictures) if pictures else None


def common_folder(folders: list[Path]) -> Path:
    """Return the deepest folder that holds all the given ones."""
    if len(folders := list(dict.fromkeys(folders))) == 1:
        return folders[0]
    common = os.path.commonpath([folder.absolute() for folder in folders])
    return Path(common if folders[0].is_absolute() else os.path.relpath(common))
