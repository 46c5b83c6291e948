"""Which image of the truth each image of the detections is."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from refmap.exceptions import InputError
from refmap.formats.files import image_stem
from refmap.formats.readers.unjoined import Image, Unjoined, counted, some
from refmap.kernel.dataset import Detections, Indices, Notice, Truths

UNKNOWN, SHARED = -1, -2


class Index:
    """Finds a name among some, or else its number: Ultralytics writes ``000012.jpg`` as 12."""

    def __init__(self, names: Iterable[str | None]) -> None:
        self._exact: dict[str, int] = {}
        self._loose: dict[str, int] = {}
        for place, name in enumerate(names):
            if name is not None:
                for table, key in (self._exact, name), (self._loose, _loosely(name)):
                    table[key] = SHARED if key in table else place

    def find(self, name: str) -> int:
        """The name's place, ``UNKNOWN``, or ``SHARED`` if it has several."""
        if name in self._exact:
            return self._exact[name]
        return self._loose.get(_loosely(name), UNKNOWN)


def _loosely(name: str) -> str:
    stem = image_stem(name)
    whole = stem.removesuffix(".0")
    return whole.lstrip("0") if whole.isdecimal() else stem


def join_images(
    truth: Unjoined[Truths], found: Unjoined[Detections]
) -> tuple[Indices, list[Notice]]:
    """For each detection, its image's place among the truth's images."""
    places, notices = _places(truth, found), []
    if min(places, default=0) < 0:
        raise _unknown_image(truth, found, places)
    _refuse_merging(truth, found, places)
    if truth.format == found.format == "coco":
        pairs = zip(found.images, places, strict=True)
        if moved := sum(image.name != truth.images[place].name for image, place in pairs):
            message = (
                f"{found.path}: images were joined by file name, since the two files give"
                f" different ids to {counted(moved, 'image')}; pycocotools joins by id."
            )
            notices.append(Notice("images-joined-by-name", message))
    return np.array(places, dtype=np.intp)[found.rows.image], notices


def _places(truth: Unjoined[Truths], found: Unjoined[Detections]) -> list[int]:
    """The first way of naming images in which the two sources meet at all."""
    names = Index(image.name for image in truth.images)
    files = Index(image.file for image in truth.images)
    own_names = [image.name for image in found.images]
    own_files = [image.file or image.name for image in found.images]
    ways = [(names, own_files), (files, own_files)]
    if truth.format == "coco":
        ways.reverse()  # its names are ids, which only another COCO file is likely to use
    if truth.format == found.format == "coco":
        stated = all(image.file for image in found.images)
        if not (stated and all(files.find(name) >= 0 for name in own_files)):
            ways = [(names, own_names), (files, own_files)]
    for index, wanted in ways:
        places = [index.find(name) for name in wanted]
        if any(place != UNKNOWN for place in places):
            break
    return places


def _refuse_merging(
    truth: Unjoined[Truths], found: Unjoined[Detections], places: list[int]
) -> None:
    """Two images, such as ``01`` and ``001``, must not be scored as one."""
    names: dict[int, str] = {}
    for own, (image, place) in enumerate(zip(found.images, places, strict=True)):
        if (other := names.setdefault(place, image.name)) != image.name:
            raise InputError(
                f"{found.first(found.rows.image, own)}: the images {other!r} and {image.name!r}"
                f" both fit {truth.images[place].name!r} of {truth.path}; spell them alike if they"
                " are one image, or else add the other to the truth"
            )


def _unknown_image(
    truth: Unjoined[Truths], found: Unjoined[Detections], places: list[int]
) -> InputError:
    lost = [own for own, place in enumerate(places) if place < 0]
    where, image = found.first(found.rows.image, lost[0]), found.images[lost[0]]
    if places[lost[0]] == SHARED:
        return InputError(
            f"{where}: several images in {truth.path} are called {image.file or image.name!r};"
            " give them different names, or give the detections as COCO JSON with image ids"
        )
    remedy = "remove its detections, or add the image to the truth"
    if truth.format in ("yolo", "text"):
        remedy = (
            "if it has no objects, give it an empty file there, or give --image-sizes or"
            " --image-set with it listed"
        )
    if len(lost) == len(places):
        remedy = "no image is in both sources, so check that they are of the same split"
        if found.format == "text":
            remedy += ", or give --detections-format voc if each file holds one class"
    return InputError(
        f"{where}: a detection on the unknown image {image.name!r}"
        f" ({counted(len(lost), 'such image')} in all). The truth, {truth.path}, has"
        f" {some((known.name for known in truth.images), 3) or 'no images'}; {remedy}"
    )


def with_blank_images(
    truth: Unjoined[Truths],
    found: Unjoined[Detections],
    sizes: Sequence[Image],
    listed: Sequence[str],
) -> Unjoined[Truths]:
    """A YOLO or text image without a file is real if it is listed, or detected and has a size."""
    if truth.format not in ("yolo", "text"):
        return truth
    sized = Index(image.name for image in sizes)
    places = [sized.find(image.file or image.name) for image in found.images]
    names = [*listed, *(sizes[place].name for place in places if place >= 0)]
    known = Index(image.name for image in truth.images)
    blank = [name for name in dict.fromkeys(names) if known.find(name) == UNKNOWN]
    if not blank:
        return truth
    images = [*truth.images, *map(Image, blank)]
    order = sorted(range(len(images)), key=lambda place: images[place].name + ".txt")
    message = (
        f"{truth.path} has no file for {counted(len(blank), 'image')} ({some(blank, 3)}); such an"
        " image is scored as having no objects."
    )
    return replace(
        truth,
        images=[images[place] for place in order],
        rows=replace(truth.rows, image=np.argsort(order)[truth.rows.image]),
        notices=(*truth.notices, Notice("images-without-labels", message)),
    )
