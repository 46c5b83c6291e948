"""Which image of the ground truth each image of the detections is."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from refmap.exceptions import InputError
from refmap.formats.files import canonical, image_stem
from refmap.formats.readers.unjoined import DIAGNOSE, Image, Unjoined, counted, picture_key, some
from refmap.kernel.dataset import Detections, Notice, Rows, Truths, take
from refmap.spelling import option

UNKNOWN, SHARED = -1, -2
ONE_FILE = ("csv", "records", "keras", "createml")  # with an entry for each image, not a file
# In these formats, an image without objects may go unmentioned.
LISTS_NO_BLANKS = ("yolo", "text", "labelme", *ONE_FILE)


class Index:
    """Finds an image among some: by name, by number (12 finds ``000012.jpg``), or by folders.

    ``paths`` tell apart the images that share a name. By default they are the names themselves.
    """

    def __init__(
        self, names: Iterable[str | None], paths: Iterable[str | None] | None = None
    ) -> None:
        self._names = list(names)
        self._paths = self._names if paths is None else list(paths)

    @cached_property
    def _exact(self) -> dict[str, int]:
        """The index of each image by its exact name, or ``SHARED`` if several have it."""
        return _places_of(self._names)

    @cached_property
    def _loose(self) -> dict[str, int]:
        """The index of each image by its name without folders, suffix or leading zeros."""
        return _places_of(name and _loosely(name) for name in self._names)

    @cached_property
    def _by_tail(self) -> dict[tuple[str, ...], int]:
        """The index of each image by every ending of its path, or ``SHARED`` if several have it."""
        places: dict[tuple[str, ...], int] = {}
        for place, path in enumerate(self._paths):
            for tail in set(_tails(path or "")):
                places[tail] = SHARED if tail in places else place
        return places

    def find(self, name: str) -> int:
        """Find an image's index by name or path: ``UNKNOWN`` if none fits, ``SHARED`` if many."""
        place = self._exact.get(name, self._exact.get(image_stem(name), UNKNOWN))
        if place == UNKNOWN:
            place = self._loose.get(_loosely(name), UNKNOWN)
        if place != SHARED:
            return place
        fitting = (self._by_tail.get(tail, SHARED) for tail in _tails(name))
        return next((one for one in fitting if one != SHARED), SHARED)

    def has(self, name: str) -> bool:
        """Tell whether one image has exactly this name."""
        return self._exact.get(name, UNKNOWN) >= 0

    def find_all(self, names: Sequence[str]) -> list[int]:
        """Look up several images, so that ``01`` does not find ``1`` if ``1`` is asked for too."""
        stems = [image_stem(name) for name in names]
        taken = {self._exact[stem] for stem in stems if stem in self._exact}
        places = [self.find(name) for name in names]
        return [
            UNKNOWN if place >= 0 and place in taken and stem not in self._exact else place
            for stem, place in zip(stems, places, strict=True)
        ]

    def is_padded_too(self, number: str) -> bool:
        """Tell whether several names, such as ``1`` and ``01``, stand for this number.

        A detection that gives only that number as its image id could then be of either image.
        """
        return number.isdecimal() and self._loose.get(_loosely(number)) == SHARED


def _places_of(names: Iterable[str | None]) -> dict[str, int]:
    """Map each name to its place in a list, or to ``SHARED`` if it is there more than once."""
    places: dict[str, int] = {}
    for place, name in enumerate(names):
        if name is not None:
            places[name] = SHARED if name in places else place
    return places


def _loosely(name: str) -> str:
    """Reduce an image's name to its stem, and a number to its digits without leading zeros.

    So the COCO id 12 and the file ``000012.jpg`` come out alike, and can be joined.
    """
    stem = image_stem(name)
    whole = stem.removesuffix(".0")
    return whole.lstrip("0") if whole.isdecimal() else stem


def _tails(path: str) -> Iterator[tuple[str, ...]]:
    """List the ends of a path, longest first, each with the suffix and then without.

    A bare stem is not among them, since it tells no two images of one name apart.

    >>> list(_tails("s1/0.jpg"))
    [('s1', '0.jpg'), ('s1', '0'), ('0.jpg',)]
    """
    *folders, name = canonical(path).replace("\\", "/").split("/")
    for start in range(len(folders)):
        yield *folders[start:], name
        yield *folders[start:], image_stem(name)
    if name != image_stem(name):
        yield (name,)


def join_images(
    truth: Unjoined[Truths], found: Unjoined[Detections], *, strict: bool
) -> tuple[Unjoined[Truths], Unjoined[Detections]]:
    """Make the detections refer to the ground truth's images, so that both share one list.

    If ``strict``, a detected image that the ground truth lacks is refused, or dropped with a notice
    for Open Images. Otherwise it is added as an image without objects.
    """
    places = _places(truth, found)
    lost = [image for image, place in zip(found.images, places, strict=True) if place < 0]
    if lost and strict and truth.format == "open-images" and len(lost) < len(places):
        kept = without_images(found, [image.name for image in lost]).noting(
            "detections-on-unknown-images",
            f"{found.path}: the ground truth has neither a box nor a label for"
            f" {counted(len(lost), 'detected image')} ({some((i.name for i in lost), 3)}). Their"
            " detections are not scored; the official script drops them in silence.",
        )
        return join_images(truth, kept, strict=strict)
    if lost and strict:
        raise _unknown_image(truth, found, places)
    added = iter(range(len(truth.images), len(truth.images) + len(lost)))
    places = [place if place >= 0 else next(added) for place in places]
    truth = replace(truth, images=[*truth.images, *lost])
    _refuse_merging(truth, found, places)
    if strict:
        _refuse_other_sizes(truth, found, places)
    images = list(truth.images)
    for image, place in zip(found.images, places, strict=True):
        if image.size and not images[place].size:
            images[place] = images[place]._replace(size=image.size)
    rows = replace(found.rows, image=np.array(places, dtype=np.intp)[found.rows.image])
    notices = (*found.notices, *_renamed(truth, found, places))
    return replace(truth, images=images), replace(found, images=images, rows=rows, notices=notices)


def share_an_image(truth: Unjoined[Truths], found: Unjoined[Detections]) -> bool:
    """Tell whether any image of the detections is one of the ground truth's.

    If none is, the detections' text files may be named after classes and not after images.
    """
    return any(place != UNKNOWN for place in _places(truth, found))


def _refuse_other_sizes(
    truth: Unjoined[Truths], found: Unjoined[Detections], places: list[int]
) -> None:
    """Refuse detections in pixels that state another size for an image than the ground truth."""
    if found.relative or truth.format == found.format == "coco":  # pycocotools ignores those sizes
        return
    for own in np.unique(found.rows.image).tolist():
        image, true_size = found.images[own], truth.images[places[own]].size
        if image.size and true_size and image.size != true_size:
            raise InputError(
                f"{found.first(found.rows.image, own)}: the image {image.name!r} is"
                f" {image.size[0]:g} by {image.size[1]:g} here, and {true_size[0]:g} by"
                f" {true_size[1]:g} in the ground truth; scale the detections to that size, or"
                " correct the size that is wrong"
            )


def _renamed(
    truth: Unjoined[Truths], found: Unjoined[Detections], places: list[int]
) -> Iterator[Notice]:
    """Say so where the two sources call an image differently."""
    pairs = [(own, truth.images[place]) for own, place in zip(found.images, places, strict=True)]
    pairs = [(own, true) for own, true in pairs if own.name != true.name]
    moved = sum(_loosely(own.name) != _loosely(true.name) for own, true in pairs)
    if moved and truth.format == found.format == "coco":
        yield Notice(
            "images-joined-by-name",
            f"{found.path}: images were joined by file name, since the two files give"
            f" different ids to {counted(moved, 'image')}; pycocotools joins by id.",
        )
    padded = [
        (stem, true.name)
        for own, true in pairs
        if (stem := image_stem(own.file or own.name)) not in (true.name, true.file)
        and stem.isdecimal()
        and _loosely(stem) == _loosely(true.name)
        # A COCO id is a number, and so has no leading zeros to compare.
        and not (found.format == "coco" and not own.file and stem == str(int(stem[:18])))
        and not (truth.format == "coco" and found.format != "coco" and true.name == _loosely(stem))
    ]
    if padded:
        yield Notice(
            "images-joined-by-number",
            f"{found.path}: its image {padded[0][0]!r} was taken for {padded[0][1]!r} of the"
            f" ground truth, which is the same number"
            f" ({counted(len(padded), 'such image')} in all).",
        )


def _places(truth: Unjoined[Truths], found: Unjoined[Detections]) -> list[int]:
    """Find each detected image in the ground truth, by the first way of naming that meets any.

    The ways are ids, names and file names. Each result is an index, or ``UNKNOWN`` if no image
    fits, or ``SHARED`` if several do.
    """
    if (by_id := _places_by_table_id(truth, found)) is not None:
        return by_id
    paths = [image.picture or image.file or image.name for image in truth.images]
    names = Index((image.name for image in truth.images), paths)
    files = Index((image.file for image in truth.images), paths)
    own_names = [image.name for image in found.images]
    own_files = [image.picture or image.file or image.name for image in found.images]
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
    numbered = found.format == "coco" and truth.format != "coco"
    stems = [image.file or image.name for image in found.images]
    if numbered and not any(stem.startswith("0") for stem in stems if stem != "0"):
        # Ultralytics gives both 1.jpg and 01.jpg the id 1.
        bare = (not image.file and index.is_padded_too(image.name) for image in found.images)
        return [SHARED if shared else place for shared, place in zip(bare, places, strict=True)]
    return places


def _places_by_table_id(truth: Unjoined[Truths], found: Unjoined[Detections]) -> list[int] | None:
    """Join by id where a table has a column of image ids, and file names cannot join the two.

    Give ``None`` unless every detected id is one of the ground truth's: such a column may also
    hold the stems of files.
    """
    if truth.format == found.format == "coco":
        return None
    if all(any(image.picture for image in source.images) for source in (truth, found)):
        return None
    known = Index(one.name if truth.format == "coco" else one.id for one in truth.images)
    ids = [one.name if found.format == "coco" else one.id or "" for one in found.images]
    ids = [one.removesuffix(".0") for one in ids]  # as a column of floats writes them
    return [known.find(one) for one in ids] if all(map(known.has, ids)) else None


def _refuse_merging(
    truth: Unjoined[Truths], found: Unjoined[Detections], places: list[int]
) -> None:
    """Refuse two detected images, such as ``01`` and ``001``, that would be scored as one."""
    names: dict[int, str] = {}
    for own, (image, place) in enumerate(zip(found.images, places, strict=True)):
        if (other := names.setdefault(place, image.name)) != image.name:
            raise InputError(
                f"{found.first(found.rows.image, own)}: the images {other!r} and {image.name!r}"
                f" both fit {truth.images[place].name!r} of {truth.path}; spell them alike if they"
                " are one image, or else add the other to the ground truth"
            )


def _unknown_image(
    truth: Unjoined[Truths], found: Unjoined[Detections], places: list[int]
) -> InputError:
    """Make the error for the first detected image that fits no ground-truth image, or several."""
    lost = [own for own, place in enumerate(places) if place < 0]
    where, image = found.first(found.rows.image, lost[0]), found.images[lost[0]]
    if places[lost[0]] == SHARED:
        stem = image.file or image.name
        paths = [picture_key(one) for one in truth.images if stem in (one.file, one.name)]
        return InputError(
            f"{where}: several images in {truth.path} are called {stem!r}"
            f"{f' ({some(paths, 3)})' if paths else ''}; name the image with its folder in the"
            " detections, or give the images different names"
        )
    remedy = "remove its detections, or add the image to the ground truth"
    if truth.format in LISTS_NO_BLANKS:
        entry = "row" if truth.format in ONE_FILE else "file"
        remedy = (
            f"if it has no objects, give it an empty {entry} there,"
            f" or list it in {option('image_sizes')} or {option('image_set')}"
        )
    if 2 * len(lost) > len(places):
        remedy = (
            f"it has {len(places) - len(lost) or 'none'} of the"
            f" {counted(len(places), 'detected image')}, so the results seem to be for another"
            " split; give the ground truth of that split"
        )
        if found.format == "text":
            remedy += f", or {option('detections_format', 'voc')} if each file holds one class"
    return InputError(
        f"{where}: a detection on the unknown image {image.name!r}"
        f" ({counted(len(lost), 'such image')} in all). The ground truth, {truth.path}, has"
        f" {some((known.name for known in truth.images), 3) or 'no images'}; {remedy}."
        f" {DIAGNOSE}"
    )


def with_blank_images(
    truth: Unjoined[Truths],
    found: Unjoined[Detections],
    sizes: Sequence[Image],
    listed: Sequence[str],
) -> Unjoined[Truths]:
    """Add to the ground truth the images without objects, for which its format has no file.

    They are the ``listed`` images, and those that have both a detection and an entry in ``sizes``.
    """
    if truth.format not in LISTS_NO_BLANKS:
        return truth
    sized = [image.name for image in sizes]
    detected = Index(sized).find_all([image.file or image.name for image in found.images])
    known = Index(image.name for image in truth.images).find_all(sized)
    blank = [sized[place] for place in detected if place >= 0 and known[place] == UNKNOWN]
    return with_images(truth, [*listed, *blank])


def with_images(truth: Unjoined[Truths], names: Sequence[str]) -> Unjoined[Truths]:
    """Add to the ground truth those of these images that it lacks, each without objects."""
    known = {image.name for image in truth.images}
    blank = [name for name in dict.fromkeys(names) if name not in known]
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


def without_images(source: Unjoined[Rows], names: Sequence[str]) -> Unjoined[Rows]:
    """Remove these images and their boxes from a source."""
    gone = set(names)
    kept = np.array([image.name not in gone for image in source.images], dtype=bool)
    rows = take(source.rows, kept[source.rows.image])
    images = [image for image in source.images if image.name not in gone]
    rows = replace(rows, image=np.cumsum(kept)[rows.image] - 1)
    dropped = source.dropped + len(source.rows) - len(rows)
    return replace(source, images=images, rows=rows, dropped=dropped)
