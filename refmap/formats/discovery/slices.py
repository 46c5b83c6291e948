"""Sorting images into slices: by a field of theirs, by folder, or by a table of tags."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, takewhile
from pathlib import Path, PurePosixPath
from typing import Any, Generic, TypeAlias

import msgspec

from refmap.exceptions import InputError
from refmap.formats import limits
from refmap.formats.files import canonical, image_stem, in_memory, read
from refmap.formats.readers.coco_schema import Unread, decoded
from refmap.formats.readers.spreadsheet import heading, read_sheet
from refmap.formats.readers.unjoined import counted, some
from refmap.kernel.dataset import Dataset, Notice
from refmap.spelling import option

SliceKey: TypeAlias = str | os.PathLike[str] | Mapping[Any, Any]
Tags: TypeAlias = Iterable[tuple[str, Any]]  # an image as a user names it, with its tag or tags

UNTAGGED = "(none)"
MOST_SLICES = 1000
IMAGE_COLUMN = "image imageid imagename imagepath filename file filepath path id name"


class _ImageEntries(msgspec.Struct, Generic[Unread]):
    """The ``images`` of a COCO file, with all their fields."""

    images: list[dict[str, Any]]


def slice_images(
    key: SliceKey, *datasets: Dataset
) -> tuple[dict[str, list[str]], tuple[Notice, ...]]:
    """List the images of each slice, for datasets that share their ground truth.

    ``key`` is ``"folder"``, the name of a field of COCO's ``images``, the path of a table of tags,
    or a mapping from images to tags. An image may have several tags, or none.
    """
    paths: dict[str, str] = {}
    for dataset in datasets:
        paths |= _paths(dataset)
    notices: tuple[Notice, ...] = ()
    if isinstance(key, Mapping):
        tags, notices = _tags_by_image(
            ((str(k), v) for k, v in key.items()), paths, option("slice")
        )
    elif not isinstance(key, str) or Path(key).suffix.lower() in (".csv", ".tsv"):
        tags, notices = _tags_by_image(_table_tags(Path(key), paths), paths, str(key))
    else:
        tags = _stated_tags(key, datasets[0], paths)
    slices: dict[str, list[str]] = defaultdict(list)
    for image in paths:
        for tag in dict.fromkeys(tags.get(image) or [UNTAGGED]):
            slices[tag].append(image)
    if len(slices) > MOST_SLICES:
        raise InputError(
            f"{option('slice')} makes {len(slices):,} slices, and the limit is {MOST_SLICES:,};"
            " choose something that many images share"
        )
    return dict(sorted(slices.items())), notices


def _paths(dataset: Dataset) -> dict[str, str]:
    """Give each image its file's path, as far as it is known, with forward slashes."""
    stated = dataset.image_files or [None] * len(dataset.images)
    return {
        image: canonical(file or image).replace("\\", "/")
        for image, file in zip(dataset.images, stated, strict=True)
    }


def _as_tags(value: Any) -> list[str]:
    """Convert a field's value, which may be a list or be missing, to tags."""
    listed = value if isinstance(value, list | tuple | set) else [value]
    texts = (str(v).lower() if isinstance(v, bool) else str(v) for v in listed if v is not None)
    return [canonical(text.strip()) for text in texts if text.strip()]


def _stated_tags(key: str, dataset: Dataset, paths: Mapping[str, str]) -> dict[str, list[str]]:
    """Tag each image with its field of this name, or else with its folder."""
    fields = _coco_fields(dataset)
    if any(key in each for each in fields.values()):
        return {image: _as_tags(each.get(key)) for image, each in fields.items()}
    if key == "folder":
        return _folders(paths)
    known = dict.fromkeys(chain.from_iterable(fields.values()))
    cause = f"no image has a field {key!r}, but they have {some(known, 12)}"
    if not fields:
        cause = f"only a COCO file gives its images fields, such as {key!r}"
    raise InputError(
        f"{option('slice', key)}: {cause}; you can also slice by 'folder', or by a .csv of tags"
    )


def _coco_fields(dataset: Dataset) -> dict[str, dict[str, Any]]:
    """Read every image's fields, if the ground truth is a COCO file, and name nested ones a.b."""
    source = next((s for s in dataset.sources if (s.role, s.format) == ("truth", "coco")), None)
    if source is None or source.path == in_memory("truth").name:
        return {}
    file = read(Path(source.path), limits.JSON_BYTES)  # loading keeps only the fields that it needs
    if hashlib.sha256(file.data).hexdigest() != source.sha256:
        raise InputError(f"{source.path}: it has changed since it was loaded; load it again")

    def flattened(entry: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
        for name, value in entry.items():
            if isinstance(value, dict):
                yield from ((f"{name}.{inner}", each) for inner, each in flattened(value))
            else:
                yield name, value

    entries = decoded(file, _ImageEntries, source.path).images
    return {_id_text(entry["id"]): dict(flattened(entry)) for entry in entries}


def _id_text(image_id: Any) -> str:
    """Write a COCO image id as the dataset names the image: ``1.0`` is ``1``."""
    return canonical(str(int(image_id) if isinstance(image_id, float) else image_id))


def _folders(paths: Mapping[str, str]) -> dict[str, list[str]]:
    """Tag each image with the folder of its file, less the start that all folders share."""
    folders = {image: PurePosixPath(path).parent.parts for image, path in paths.items()}
    if len(set(folders.values())) < 2:
        raise InputError(
            f"{option('slice', 'folder')}: the images are all in one folder, as far as the ground"
            " truth says; slice by a field of theirs, or by a .csv of tags"
        )
    shared = _shared_start(parts for parts in folders.values() if parts)
    shared = min(shared, max(map(len, folders.values())) - 1)
    return {image: _as_tags("/".join(parts[shared:])) for image, parts in folders.items()}


def _shared_start(paths: Iterable[Sequence[str]]) -> int:
    """Count the leading folders that all these paths have in common."""
    return len(list(takewhile(lambda level: len(set(level)) == 1, zip(*paths, strict=False))))


class _Finder:
    """Finds the image that a user means, by its name, its file's path or its file's stem."""

    def __init__(self, paths: Mapping[str, str]) -> None:
        self.paths, self.by_stem = paths, defaultdict(list)
        for image, path in paths.items():
            self.by_stem[image_stem(path)].append(image)

    def __call__(self, text: str) -> list[str]:
        """List the images that a name or path fits best: none, one, or several alike.

        Of images with the same stem, those that share most folders with the path fit best.
        """
        text = canonical(text.strip()).replace("\\", "/")
        for name in text, text.removesuffix(".0"):  # a DataFrame with a gap saves ids as floats
            if name in self.paths:
                return [name]

        def shared_folders(image: str) -> int:
            return _shared_start(
                PurePosixPath(p).parent.parts[::-1] for p in (text, self.paths[image])
            )

        namesakes = self.by_stem.get(image_stem(text), [])
        most = max(map(shared_folders, namesakes), default=0)
        return [image for image in namesakes if shared_folders(image) == most]


def _table_tags(path: Path, paths: Mapping[str, str]) -> Tags:
    """Read a table of images and tags. With several columns of tags, each is ``column=value``."""
    sheet = read_sheet(read(path), lambda headings: len(headings) > 1)
    if sheet is None:
        raise InputError(f"{path}: tags need two columns, the image and its tag; add the other")
    titles, rows = sheet.titles, [row for _, row in sheet.rows]
    find = _Finder(paths)
    images_named = [
        sum(bool(find(cell)) for cell in set(cells)) for cells in zip(titles, *rows, strict=False)
    ]
    # A column without a title is a DataFrame's index, whose numbers can pass for image ids.
    titled = [n for n, title in enumerate(titles) if title.strip()] or [0]
    at = sheet.columns({"image": IMAGE_COLUMN}).get(
        "image", max(titled, key=images_named.__getitem__)
    )
    has_header = not find(titles[at])

    def holds_tags(column: int) -> bool:
        title = heading(titles[column])
        if title == "name":  # of the image, or of something else, such as a camera
            return not images_named[column]
        return column in titled and title not in IMAGE_COLUMN.split()

    named = [(n, t) for n, t in enumerate(titles) if n != at and (not has_header or holds_tags(n))]
    with_titles = has_header and len(named) > 1
    for row in rows if has_header else [titles, *rows]:
        cells = [(title.strip(), row[n].strip()) for n, title in named if row[n].strip()]
        yield row[at], [f"{title}={cell}" if with_titles else cell for title, cell in cells]


def _tags_by_image(
    tags: Tags, paths: Mapping[str, str], place: str
) -> tuple[dict[str, list[str]], tuple[Notice, ...]]:
    """Attach a user's tags to the dataset's images, with a notice of tags for unknown images.

    A name that fits several images is refused, and so are tags that fit none at all.
    """
    find, unknown = _Finder(paths), []
    joined: dict[str, list[str]] = defaultdict(list)
    for text, value in tags:
        images = find(text)
        if len(images) > 1:
            raise InputError(
                f"{place}: {text!r} could be any of {some(paths[each] for each in images)}; write"
                " its folder too"
            )
        if images:
            joined[images[0]] += _as_tags(value)
        else:
            unknown.append(text)
    if not any(joined.values()):
        raise InputError(
            f"{place}: it gives no image of the ground truth a tag; name the images by their ids"
            f" or their files, such as {some(paths.values(), 2)}"
        )
    message = (
        f"{place}: the tags of {counted(len(unknown), 'image')} ({some(unknown, 3)}) were not"
        " used, since the ground truth has no such image."
    )
    return joined, (Notice("tags-unused", message),) if unknown else ()
