"""Lists of the images to score, such as VOC's ``ImageSets/Main/test.txt``."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from refmap.exceptions import InputError
from refmap.formats.files import File, canonical, image_stem
from refmap.formats.joining.images import LISTS_NO_BLANKS, UNKNOWN, Index
from refmap.formats.readers.unjoined import Unjoined, counted, some
from refmap.kernel.dataset import Dataset, Detections, Notice, Truths, subset
from refmap.spelling import option

COLUMNS = re.compile(r"(\S+)\s+(-1|0|1|\S+\.(txt|xml))")


def listed_images(file: File, truth: Unjoined[Truths]) -> list[str]:
    """Find each listed image in the ground truth. A line starts with a name, id or path."""
    names = Index(image.name for image in truth.images)
    files = Index(image.file for image in truth.images)
    stems = _stems(file)
    # A list that has both 1 and 01 means two images.
    places = zip(stems, names.find_all(stems), strict=True)
    apart = {stem for stem, place in places if place == UNKNOWN != names.find(stem)}
    listed, known = [], 0
    for number, line in file.lines():
        spellings = list(_spellings(canonical(line)))
        # A line with a suffix or a folder names a file, not a COCO id.
        by_file = truth.format == "coco" and image_stem(spellings[-1]) != spellings[-1]
        indexes: tuple[Index, ...] = (files, names) if by_file else (names, files)
        if truth.format != "coco" and image_stem(spellings[-1]) in apart:
            indexes = ()
        tried = (index.find(spelling) for spelling in spellings for index in indexes)
        if (place := next((found for found in tried if found != UNKNOWN), UNKNOWN)) >= 0:
            listed.append(truth.images[place].name)
            known += 1
        elif place == UNKNOWN and truth.format in LISTS_NO_BLANKS:
            listed.append(image_stem(spellings[-1]))  # an image without objects needs no file
        else:
            amount = "no" if place == UNKNOWN else "more than one"
            raise InputError(
                f"{file.path}:{number}: {truth.path} has {amount} image {line!r}; its images are"
                f" {some((image.name for image in truth.images), 3)};"
                " give the list that goes with it"
            )
    if not known:
        raise InputError(f"{file.path}: it lists no image of {truth.path}; write one name a line")
    return listed


def set_of_detections(lists: Sequence[File], found: Unjoined[Detections]) -> File | None:
    """Return the smallest of these lists that holds every detected image, or ``None`` if none does.

    Two such lists, of which neither lies within the other, are refused.
    """
    detected = [image.file or image.name for image in found.images]
    stems = {file: set(_stems(file)) for file in lists}
    fitting = [file for file in lists if UNKNOWN not in Index(stems[file]).find_all(detected)]
    if not detected or not fitting:
        return None
    smallest = min(fitting, key=lambda file: len(stems[file]))
    for other in fitting:
        if not stems[smallest] <= stems[other]:
            raise InputError(
                f"{found.path}: its images lie both in {smallest.path} and in {other.path}; name"
                f" the set to score with {option('image_set')}"
            )
    return smallest


def _stems(file: File) -> list[str]:
    """Return the stem of each image in an image-set file, without a flag or label file after it."""
    return [image_stem([*_spellings(canonical(line))][-1]) for _, line in file.lines()]


def _spellings(line: str) -> Iterator[str]:
    """Yield a line of an image list, then its first column if a flag or a label file follows."""
    yield line
    if columns := COLUMNS.fullmatch(line):
        yield columns[1]


def only_listed(dataset: Dataset, listed: list[str], file: File) -> Dataset:
    """Return the dataset without the other images, saying how many detections went with them."""
    kept = subset(dataset, listed, None)
    if dropped := len(dataset.detections) - len(kept.detections):
        message = f"{file.path} does not list the images of {counted(dropped, 'detection')}."
        notice = Notice("detections-outside-image-set", f"{message} Those are not scored.")
        return replace(kept, notices=(*kept.notices, notice))
    return kept
