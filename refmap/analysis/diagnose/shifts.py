"""The ways in which results come to name their images otherwise than the ground truth does."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from refmap.analysis.diagnose.repair import NOWHERE, whole_number
from refmap.analysis.diagnose.sample import credit, iou, xyxy_rows
from refmap.formats.files import canonical
from refmap.formats.readers.unjoined import counted
from refmap.kernel.dataset import Dataset, Flags, Indices

VOTING_IMAGES = 24
DIGITS = "0123456789"
OTHER_NAMES = "image names differ from the ground truth's by a prefix or a suffix"


class Shift(NamedTuple):
    """A change of the detections' image ids, such as adding 1 to each.

    ``meant`` has, for each image as read, the ground truth's image that is meant, or ``NOWHERE``.
    """

    meant: Indices
    words: str  # completes "the detections' ..."
    cause: str = "image-ids-shifted"


def declared_images(dataset: Dataset) -> Flags:
    """Mark the images that the ground truth lists; the others are named only by detections."""
    return np.array([name not in dataset.undeclared_images for name in dataset.images], dtype=bool)


def shifts_of(dataset: Dataset, voters: Dataset | None = None) -> list[Shift]:
    """List the plausible changes of the detections' image ids, each of which moves some detection.

    They are offsets, ids that are positions in a list, moves along a list, and names that differ by
    a prefix or a suffix. ``voters`` has a few detections, whose boxes suggest unusual offsets.
    """
    listed = np.flatnonzero(declared_images(dataset)).tolist()
    detected = np.unique(dataset.detections.image)
    if len(listed) < 2 or not len(detected):
        return []
    votes = list(_coinciding_images(voters)) if voters else []
    numbers = [whole_number(name) for name in dataset.images]
    orders = _image_orders(dataset, listed)
    distinct: dict[bytes, Shift] = {}
    for shift in (
        *_offsets(numbers, listed, detected, votes),
        *_positions(numbers, orders),
        *_rotations(len(numbers), orders, votes),
        _by_part_of_name(dataset, listed),
        *_by_differing_part(dataset, listed),
    ):
        meant = shift.meant[detected]
        if np.any((meant != detected) & (meant != NOWHERE)):
            distinct.setdefault(meant.tobytes(), shift)
    return list(distinct.values())


def _image_orders(dataset: Dataset, listed: list[int]) -> dict[str, list[int]]:
    """Return the orders in which a data loader may go through the images, by description."""
    names = dataset.images
    written = {
        canonical(str(one)): place for place, one in enumerate(dataset.listed_image_ids or ())
    }
    in_file = sorted(listed, key=lambda at: written.get(names[at], 0))
    annotated = set(dataset.truths.image.tolist())
    orders = {
        "the ground truth's list of images": in_file,
        "the sorted list of image ids": sorted(listed, key=lambda at: whole_number(names[at]) or 0),
        "the list of image ids sorted as text": sorted(listed, key=names.__getitem__),
    }
    return orders | {
        f"{name}, less those without objects": [at for at in order if at in annotated]
        for name, order in orders.items()
        if 1 < len(annotated) < len(listed)
    }


def _images_for_ids(keys: Iterable[int | None], table: Mapping[int | None, int]) -> Indices:
    """Return the image that the table gives each id, or ``NOWHERE`` if it lacks the id."""
    return np.array([table.get(key, NOWHERE) for key in keys], dtype=np.intp)


def _commonest_gaps(gaps: Iterable[int]) -> list[int]:
    """Return the two commonest offsets, as far as they occur more than twice.

    Each of ``gaps`` is the distance from the image that some detections name to the one that their
    boxes fit. One that recurs is worth trying on all image ids.
    """
    return [gap for gap, count in Counter(gaps).most_common(2) if count > 2]


def _offsets(
    numbers: list[int | None], listed: list[int], detected: Indices, votes: list[tuple[int, int]]
) -> Iterator[Shift]:
    """Yield the changes that add one number to every image id, if all ids are numbers.

    The numbers are 1 and 2 either way, those that line up the lowest or the highest ids, and those
    that ``votes`` suggest. A vote pairs an image as read with the image that its boxes fit.
    """
    ids = [number for number in numbers if number is not None]
    if len(ids) < len(numbers):
        return
    true, found = [ids[at] for at in listed], [ids[at] for at in detected.tolist()]
    ends = min(true) - min(found), max(true) - max(found)
    for gap in dict.fromkeys(
        [1, -1, *ends, *_commonest_gaps(ids[b] - ids[a] for a, b in votes), 2, -2]
    ):
        meant = _images_for_ids(ids, {ids[at] - gap: at for at in listed})
        yield Shift(meant, f"image ids are {abs(gap):,} too {'low' if gap > 0 else 'high'}")


def _positions(numbers: list[int | None], orders: dict[str, list[int]]) -> Iterator[Shift]:
    """Yield the changes that take each image id for a position in a list of images, from 0 or 1."""
    for name, order in orders.items():
        for first in 0, 1:
            meant = _images_for_ids(numbers, dict(enumerate(order, first)))
            yield Shift(meant, f"image ids are positions in {name}, counted from {first}")


def _rotations(
    size: int, orders: dict[str, list[int]], votes: list[tuple[int, int]]
) -> Iterator[Shift]:
    """Yield the changes that move every detection some places along an ordered list of images.

    The distance is 1 either way, or one that ``votes`` suggest. A vote pairs an image as read with
    the image that its boxes fit.
    """
    for name, order in orders.items():
        place, half = np.full(size, NOWHERE), len(order) // 2
        place[order] = np.arange(len(order))
        gaps = (int(place[b] - place[a] + half) % len(order) - half for a, b in votes)
        for gap in dict.fromkeys([1, -1, *_commonest_gaps(gaps)]):
            meant = np.where(place == NOWHERE, NOWHERE, np.roll(order, -gap)[place])
            way = f"{counted(abs(gap), 'place')} {'later' if gap > 0 else 'earlier'}"
            yield Shift(meant, f"image ids name the wrong images: each belongs {way} in {name}")


def _by_part_of_name(dataset: Dataset, listed: list[int]) -> Shift:
    """Pair images where one name is a part of the other, as ``0007`` is of ``0007_jpg.rf.5c1e``."""

    def parts(name: str) -> list[str]:
        """List what stands before and after each separator in a name, longest first."""
        cuts = [cut.start() for cut in re.finditer(r"[\W_]", name)]
        both = [part for cut in cuts for part in (name[:cut], name[cut + 1 :])]
        return sorted(dict.fromkeys(both), key=len, reverse=True)

    names, meant = dataset.images, np.arange(len(dataset.images))
    if dataset.undeclared_images:
        whole, by_part = {names[at]: at for at in listed}, dict[str, int]()
        for name, at in whole.items():
            by_part |= {part: NOWHERE if part in by_part else at for part in parts(name)}
        for at in np.flatnonzero(~declared_images(dataset)).tolist():
            within = (whole[part] for part in parts(names[at]) if part in whole)
            meant[at] = next(within, by_part.get(names[at], NOWHERE))
    return Shift(meant, OTHER_NAMES, "image-names-differ")


def _by_differing_part(dataset: Dataset, listed: list[int]) -> Iterator[Shift]:
    """Pair images whose names agree without each file's own prefix and suffix, if any do.

    So ``out7`` goes with ``label7``, and with ``label007``.
    """
    unknown = np.flatnonzero(~declared_images(dataset)).tolist()
    true, found = (
        _differing_parts([dataset.images[at] for at in one]) for one in (listed, unknown)
    )
    table, meant = dict(zip(true, listed, strict=True)), np.arange(len(dataset.images))
    meant[unknown] = [table.get(part, NOWHERE) for part in found]
    if paired := [at for at in unknown if meant[at] != NOWHERE]:
        example = f"{dataset.images[paired[0]]!r} is {dataset.images[meant[paired[0]]]!r}"
        yield Shift(meant, f"{OTHER_NAMES}: {example}", "image-names-differ")


def _differing_parts(names: list[str]) -> list[str]:
    """Strip the prefix and the suffix that all names share, without cutting into a number.

    Leading zeros go too. What is left can pair two files' images, such as ``out7`` and
    ``label007``.

    >>> _differing_parts(["img_012_gt", "img_013_gt"])
    ['12', '13']
    """
    prefix = _common_prefix(names).rstrip(DIGITS)
    suffix = _common_prefix([name[::-1] for name in names])[::-1].lstrip(DIGITS)
    return [name.removeprefix(prefix).removesuffix(suffix).lstrip("0") for name in names]


def _common_prefix(names: list[str]) -> str:
    """Return the longest text that every name starts with."""
    shared = takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))
    return "".join(letters[0] for letters in shared)


def _coinciding_images(few: Dataset) -> Iterator[tuple[int, int]]:
    """Find, for a few images, the ground-truth image whose objects their detections fit best.

    Each pair is the image that some detections name, and the image that they seem to belong to. A
    constant step between the two shows that image ids are shifted. ``few`` is a sample of the
    dataset.
    """
    true, found = xyxy_rows(few.truths), xyxy_rows(few.detections)
    for image in np.unique(few.detections.image)[:VOTING_IMAGES].tolist():
        support = np.zeros(len(few.images))
        for box in found[:, few.detections.image == image].T:
            credits, best = credit(iou(box[:, np.newaxis], true)), np.zeros(len(few.images))
            np.maximum.at(best, few.truths.image[credits > 0], credits[credits > 0])
            support += best
        if support.any():
            yield image, int(support.argmax())
