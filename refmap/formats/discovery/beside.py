"""The files that tools keep with their labels: names, pictures, image sets and hierarchies."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path

from refmap.exceptions import InputError
from refmap.formats.discovery.data_yaml import swapped
from refmap.formats.discovery.locate import SUBFOLDERS, YOLO_FOLDERS, Located, with_suffix
from refmap.formats.discovery.sniff import csv_kind
from refmap.formats.files import IMAGE_SUFFIXES, entries, head, image_stem, pictures
from refmap.formats.readers.unjoined import Image, picture_key, some

TRIED = 20  # stated paths, to tell whether a folder is the one that they start from
NAME_LISTS = (
    "classes.txt",
    "classes.names",
    "obj.names",
    "class_list.txt",
    "labels.txt",
    "_darknet.labels",
    "_classes.txt",
)


def in_yolo_tree(located: Located) -> bool:
    """Return whether the files lie where YOLO's tools put them, such as in ``labels/val``."""
    folder = _absolute(located.path)
    return folder.name.lower() in YOLO_FOLDERS or folder.parent.name == "labels"


def names_beside(located: Located) -> Path | None:
    """Find the file of class names, such as ``data.yaml``, beside text labels; ``None`` if none."""
    if located.data_yaml is not None or located.suffix != ".txt":
        return located.data_yaml
    folder = _absolute(located.path)
    if folder.is_file():
        folder = folder.parent
    places: list[tuple[Path, tuple[str, ...]]] = [(folder, (*NAME_LISTS, "data.yaml"))]
    if folder.name.lower() in SUBFOLDERS or in_yolo_tree(located):
        places += [(above, ("data.yaml",)) for above in folder.parents[:2]]
        places += [(folder.parent, NAME_LISTS)]
    for place, names in places:
        held = {name.lower(): name for name in sorted(_listing(place))}
        for path in (_spelt_like(located.path, place / held[n]) for n in names if n in held):
            if path.is_file() and path.stat().st_size and path not in located.files:
                return path
    return None


def images_beside(located: Located) -> Path | None:
    """Return the images that go with YOLO labels: in the parallel tree, or in the same folder."""
    folder = _absolute(located.path)
    for one in swapped(folder, "labels", "images"), folder:
        if one and one.is_dir() and pictures(one):
            return _spelt_like(located.path, one)
    return None


def pictures_beside(located: Located, images: Sequence[Image]) -> dict[str, str]:
    """Return the file of each picture, from the first usual folder that has any. None is opened."""
    given = _absolute(located.path)
    folder = given if given.is_dir() else given.parent
    split = given.stem.rpartition("_")[2]  # instances_val2017.json
    names = (split, f"images/{split}", "images", "JPEGImages")
    usual = [folder, *(base / name for base in (folder, folder.parent) for name in names)]
    places = [_spelt_like(located.path, place) for place in usual]
    nested = _in_subfolders(images)
    for place in *places, _spelt_like(located.path, folder.parent), Path():
        if any(os.path.isfile(place / path) for path in islice(nested.values(), TRIED)):  # noqa: PTH113 - long names
            paths = {stated: f"{place}{os.sep}{path}" for stated, path in nested.items()}
            held = {stated: path for stated, path in paths.items() if os.path.isfile(path)}  # noqa: PTH113
            return by_stem(_pictures_in(place), images) | held
    return next(filter(None, (by_stem(_pictures_in(place), images) for place in places)), {})


def _in_subfolders(images: Sequence[Image]) -> dict[str, str]:
    """Keep the stated picture paths that lead down into a subfolder, with forward slashes.

    An absolute path, or one with ``..``, is left out, so that a report embeds no outside file.
    """
    paths = {i.picture: i.picture.replace("\\", "/") for i in images if i.picture}
    return {
        stated: path
        for stated, path in paths.items()
        if "/" in path and _is_picture(path) and not re.search(r"^/|:|\0|(^|/)\.\./", path)
    }


def _pictures_in(folder: Path) -> dict[str, str]:
    """Map the stem of each picture in a folder to its path."""
    return {image_stem(n): f"{folder}{os.sep}{n}" for n in _listing(folder) if _is_picture(n)}


def by_stem(files: Mapping[str, str], images: Sequence[Image]) -> dict[str, str]:
    """Match images to picture files by their stems. Images that share a stem get none."""
    stems = {picture_key(image): image.file or image.name for image in images} if files else {}
    uses = Counter(stems.values())
    return {key: files[stem] for key, stem in stems.items() if stem in files and uses[stem] == 1}


def image_sets_beside(located: Located) -> list[Path]:
    """Return the lists of images that go with a VOC folder of annotations."""
    folder = _spelt_like(located.path, _absolute(located.path).parent / "ImageSets" / "Main")
    if located.suffix != ".xml" or not folder.is_dir():
        return []
    return [path for path in with_suffix(entries(folder), ".txt") if "_" not in path.stem]


def open_images_beside(boxes: Path) -> tuple[Path | None, Path | None]:
    """Find Open Images' files of image labels and of the class hierarchy beside a file of boxes.

    Each is ``None`` if it is not there, and so is the hierarchy if the boxes' name says that they
    are expanded already. Two candidates for either are refused.
    """

    def words(path: Path) -> set[str]:
        return set(re.findall("train|val|test|expanded", path.name.lower()))

    held = [path for path in entries(boxes.parent) if path.is_file()]
    labels = [path for path in with_suffix(held, ".csv") if csv_kind(path) == "labels"]
    labels = [path for path in labels if words(path) == words(boxes)] or labels
    labels = [path for path in labels if "machine" not in path.name.lower()]
    trees = [path for path in with_suffix(held, ".json") if '"LabelName"' in head(path)]
    for found in labels, trees:
        if len(found) > 1:
            raise InputError(
                f"{boxes}: {some(path.name for path in found)} could each go with it; keep it in a"
                " folder with one file of image labels and one hierarchy"
            )
    return next(iter(labels), None), None if "expanded" in words(boxes) else next(iter(trees), None)


def _is_picture(name: str) -> bool:
    """Tell whether a file's name ends in the suffix of an image format."""
    return "." + name.rpartition(".")[2].lower() in IMAGE_SUFFIXES


def _listing(folder: Path) -> list[str]:
    """List the names in a folder, or nothing if it is missing or cannot be read."""
    try:
        return os.listdir(folder)  # noqa: PTH208 - a Path for each of 100,000 pictures is slow
    except OSError:
        return []


def _absolute(path: Path) -> Path:
    """Make a path absolute and remove ``..``, without following links."""
    return Path(os.path.normpath(path.absolute()))


def _spelt_like(given: Path, path: Path) -> Path:
    """Make ``path`` relative if ``given`` is, so that messages match what the user typed."""
    return path if given.is_absolute() else Path(os.path.relpath(path))
