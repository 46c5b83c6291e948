"""How detections number the classes of a ground truth that they were not written against.

``load`` chooses here among the usual numberings. ``diagnose`` takes the same evidence and
numberings, and also tries mistaken ones. The evidence is the pairs of a detection and a
ground-truth box that coincide: each such pair votes for the numberings under which its two classes
agree. No file's name is looked at.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np

from refmap.conventions import Protocol
from refmap.exceptions import InputError
from refmap.formats import limits
from refmap.formats.readers.unjoined import Id, Label, Unjoined
from refmap.kernel import overlap
from refmap.kernel.dataset import Boxes, Detections, Float64s, Indices, Truths, take
from refmap.spelling import option
from refmap.steps.frame import xyxy

# For each class id of the detections and of the ground truth, how many of their boxes coincide.
Coincidences: TypeAlias = Counter[tuple[Id | None, Id | None]]

COINCIDING_IOU = 0.5
MOST_PAIRS = 200_000  # of a detection and a ground-truth box, whose IoU is computed
FEWEST = 3  # votes that can overrule anything
LEAD = 3  # times the rival's votes
COCO_IDS = [n for n in range(1, 91) if n not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)]
PLAIN_IOU = Protocol()
AS_WRITTEN = "the ground truth's own"


class Numbering(NamedTuple):
    """One way to read the detections' class ids."""

    words: str  # completes "the class ids are ..."
    table: Mapping[int, int]  # from an id of the detections to the ground truth's id

    def votes(self, counts: Coincidences) -> int:
        """Count the coinciding pairs whose classes agree under this numbering."""
        return sum(counts[own, true] for own, true in self.table.items())


def positions(ids: Sequence[int], first: int, list_name: str = "the category list") -> Numbering:
    """Return the numbering that counts through a list of the ground truth's ids.

    >>> positions([1, 2, 13], 0).table
    {0: 1, 1: 2, 2: 13}
    """
    words = f"positions in {list_name}, counted from {first}"
    return Numbering(words, dict(enumerate(ids, first)))


def coco_ids(ids: Sequence[int]) -> Numbering:
    """Return the numbering from COCO's ids, which have gaps, to a list of its 80 classes."""
    return Numbering("COCO's 91 ids", dict(zip(COCO_IDS, ids, strict=True)))


def usual_numberings(ids: Sequence[int]) -> Iterator[Numbering]:
    """Yield the numberings that detectors use for a ground truth with these sorted class ids.

    YOLO text files count from 0. Ultralytics' ``predictions.json`` counts from 0 up to 8.3.48, from
    1 in later releases, and by COCO's ids on COCO.
    """
    yield Numbering(AS_WRITTEN, {one: one for one in ids})
    yield positions(ids, 0)
    yield positions(ids, 1)
    if len(ids) == len(COCO_IDS):
        yield coco_ids(ids)


def clearly_more(votes: int, rival_votes: int) -> bool:
    """Return whether one count of coinciding boxes is enough to overrule another.

    >>> clearly_more(3, 1), clearly_more(2, 0), clearly_more(50, 20)
    (True, False, False)
    """
    return votes >= max(FEWEST, LEAD * rival_votes)


def paired_iou(a: Float64s, b: Float64s) -> Float64s:
    """Return the kernel's IoU of each xyxy box in ``a`` with the box in the same row of ``b``.

    Both have the shape (n, 4), or one has (1, 4). A box of negative or unknown size has IoU 0.
    """
    first, second = (overlap.rectangles(box, "corners", PLAIN_IOU) for box in (a, b))
    shared = overlap.intersection(first, second, PLAIN_IOU)
    ious = overlap.overlap(shared, first, second, np.array(False), PLAIN_IOU)
    return np.where(shared > 0, ious, 0.0)


def pairs_in_images(detection_image: Indices, truth_image: Indices) -> tuple[Indices, Indices]:
    """Pair each detection with every ground-truth box of its image, and return the rows of both.

    >>> pairs_in_images(np.array([1, 0]), np.array([0, 1, 1]))
    (array([0, 0, 1]), array([1, 2, 0]))
    """
    order = np.argsort(truth_image, kind="stable")
    start = np.searchsorted(truth_image[order], detection_image, "left")
    count = np.searchsorted(truth_image[order], detection_image, "right") - start
    detection = np.repeat(np.arange(len(count)), count)
    rank = np.arange(len(detection)) - (np.cumsum(count) - count)[detection]
    return detection, order[start[detection] + rank]


def coinciding_rows(truths: Boxes, detections: Detections) -> tuple[Indices, Indices]:
    """Pair ground-truth boxes with the highest-scored detection that lies on each, of any class.

    The rows of the detections and of the ground truth are returned. Detections that share the
    highest score on a box all count. Of a large run, only the most confident are looked at.
    """
    ranked = np.argsort(-detections.score, kind="stable")
    objects = np.bincount(truths.image, minlength=detections.image.max(initial=0) + 1)
    ranked = ranked[np.cumsum(objects[detections.image[ranked]]) <= MOST_PAIRS]
    rank, truth = pairs_in_images(detections.image[ranked], truths.image)
    iou = paired_iou(xyxy(take(detections, ranked))[rank], xyxy(truths)[truth])
    close = np.flatnonzero(iou >= COINCIDING_IOU)
    close = close[np.lexsort([-iou[close], rank[close]])]
    close = close[np.unique(rank[close], return_index=True)[1]]  # each detection's best object
    detection, truth = ranked[rank[close]], truth[close]
    highest = np.full(len(truths), -np.inf)
    np.maximum.at(highest, truth, detections.score[detection])
    is_top = detections.score[detection] == highest[truth]
    return detection[is_top], truth[is_top]


def coincidences(
    truth: Unjoined[Truths], found: Unjoined[Detections], sizes: Float64s
) -> Coincidences:
    """Count the coinciding boxes of two sources with joined images, by their two class ids.

    ``sizes`` has each image's width and height, which are needed if only one source is normalised.
    """
    truths, detections = truth.rows, found.rows
    if truth.relative and not found.relative:
        truths = replace(truths, box=truths.box * np.tile(sizes[truths.image], 2))
    if found.relative and not truth.relative:
        detections = replace(detections, box=detections.box * np.tile(sizes[detections.image], 2))
    detection_rows, truth_rows = coinciding_rows(truths, detections)
    labels = zip(detections.label[detection_rows], truths.label[truth_rows], strict=True)
    return Counter((found.classes[own].id, truth.classes[true].id) for own, true in labels)


def with_truth_ids(
    truth: Unjoined[Truths],
    found: Unjoined[Detections],
    evidence: Callable[[], Coincidences],
    *,
    has_file_names: bool = False,
    single_cls: bool = False,
) -> Unjoined[Detections]:
    """Give the detections the ground truth's class ids, or refuse if two numberings fit.

    The range of the detected ids rules some numberings out, and the coinciding boxes that
    ``evidence`` counts decide among the rest. ``found`` itself is returned if it is left as it is.
    ``has_file_names`` says that the records hold a ``file_name``, which only the releases of
    Ultralytics that count from 1 write. ``single_cls`` says that the run's settings have that flag.
    """
    ids = _bare_ids(found)
    if not ids or not (known := _truth_ids(truth, max(ids))):
        return found
    counts = evidence()
    as_written = Numbering(AS_WRITTEN, {one: one for one in ids})
    fitting = _possible_numberings(ids, known, truth.declared, is_yolo=found.format == "yolo")
    # A model that was trained on COCO may be scored on a few of COCO's ids, which lack 0.
    of_coco = _for_ids(positions(COCO_IDS, 0, "COCO's 80 classes"), ids)
    if (
        of_coco
        and known[0] > 0
        and all(_overrules(of_coco, one, counts) for one in [as_written, *fitting])
    ):
        fitting = [of_coco]
    fitting.sort(key=lambda numbering: -numbering.votes(counts))
    if not fitting or fitting[0].votes(counts) < as_written.votes(counts):
        return found  # the ids are right, except for some that the ground truth lacks
    best = fitting[0]
    rivals = [one for one in fitting[1:] if not _overrules(best, one, counts)]
    from_one = _for_ids(positions(known, 1), ids)
    if single_cls and len(ids) == 1 and ids[0] in (0, 1):
        best, rivals = positions(known[:1], ids[0]), []  # its one class is the first
    if rivals and has_file_names and from_one:
        # Under single_cls, the one id lies on objects of every class, so votes cannot decide.
        is_single = len(ids) == 1 and from_one.votes(counts) > 0
        if is_single or from_one.votes(counts) == best.votes(counts):
            best, rivals = from_one, []
    # Ids that are all classes of the ground truth need no clear lead to be read as written.
    is_presumed = best.table == as_written.table and set(ids) <= {c.id for c in truth.classes}
    if is_presumed and not has_file_names:
        rivals = [
            one
            for one in rivals
            if _own_votes(one, best, counts) or not _own_votes(best, one, counts)
        ]
    if rivals:
        doubt = (
            f"{found.path}: its class ids fit {truth.path} whether they are {best.words} or"
            f" {rivals[0].words}, and too few boxes coincide to tell; {_remedy(best)}, or"
            f" {_remedy(rivals[0])}"
        )
        if not is_presumed or _own_votes(best, rivals[0], counts):
            raise InputError(doubt)
        # No box of a class in doubt lies on an object that either numbering would give it.
        return found.noting("classes-joined-by-id", f"{doubt}. They are read as written.")
    if best.table == as_written.table:
        return found
    example = min(own for own, true in best.table.items() if own != true)
    message = (
        f"{found.path}: its class ids were read as {best.words}, which is the one numbering that"
        f" fits: its class {example} is the ground truth's class {best.table[example]}."
    )
    found = replace(found, classes=[Label(best.table[one], None) for one in ids])
    return found.noting("class-numbering", message)


def _bare_ids(found: Unjoined[Detections]) -> list[int]:
    """Return the detected classes if they are all numbers without names, and otherwise nothing."""
    ids = [c.id for c in found.classes if isinstance(c.id, int) and c.name is None]
    return ids if len(ids) == len(found.classes) else []


def _truth_ids(truth: Unjoined[Truths], highest_detected: int) -> Sequence[int]:
    """Return the class ids that the ground truth may have, in order.

    Labels without a list of classes count from 0, and may lack a class that is detected.
    """
    ids = sorted(c.id for c in truth.classes if isinstance(c.id, int))
    if not ids or ids[0] < 0:
        return []
    if truth.declared:
        return ids
    return range(min(max(ids[-1], highest_detected), limits.CLASSES) + 1)


def _possible_numberings(
    ids: Sequence[int], known: Sequence[int], declared: bool, *, is_yolo: bool
) -> list[Numbering]:
    """List the usual class numberings under which every detected id is a ground-truth class.

    Numberings that map these ids alike are listed once.
    """
    offered = list(usual_numberings(known))
    if is_yolo:
        offered = offered[:2]  # YOLO text never counts from 1
    elif not declared and known[-1] <= COCO_IDS[-1]:
        offered.append(coco_ids(range(len(COCO_IDS))))
    fitting: list[Numbering] = []
    for numbering in filter(None, (_for_ids(one, ids) for one in offered)):
        if all(numbering.table != other.table for other in fitting):
            fitting.append(numbering)
    return fitting


def _for_ids(numbering: Numbering, ids: Sequence[int]) -> Numbering | None:
    """Cut a class numbering down to the detected ids, or return ``None`` if it lacks one."""
    if not all(one in numbering.table for one in ids):
        return None
    return numbering._replace(table={one: numbering.table[one] for one in ids})


def _own_votes(numbering: Numbering, rival: Numbering, counts: Coincidences) -> int:
    """Count the coinciding boxes that support one class numbering where its rival differs."""
    pairs = numbering.table.items() - rival.table.items()
    return sum(counts[pair] for pair in pairs)


def _overrules(numbering: Numbering, rival: Numbering, counts: Coincidences) -> bool:
    """Return whether the coinciding boxes clearly favour a numbering over its rival."""
    votes = _own_votes(numbering, rival, counts), _own_votes(rival, numbering, counts)
    return clearly_more(*votes)


def _remedy(numbering: Numbering) -> str:
    """Say how a user who knows that this numbering is right can state it."""
    offsets = {true - own for own, true in numbering.table.items()}
    if len(offsets) == 1:
        return f"give {option('class_offset', offsets.pop())}"
    return f"give the detector's list of classes with {option('names')}"


def helpful_shift(found: Unjoined[Detections], evidence: Callable[[], Coincidences]) -> int:
    """Return the offset, 1 or -1, under which most coinciding boxes agree in class, or else 0.

    A message then suggests it as ``class_offset``. ``evidence`` counts the coinciding boxes by
    their two class ids.
    """
    if not (ids := _bare_ids(found)):
        return 0
    counts = evidence()
    votes = {shift: sum(counts[one, one + shift] for one in ids) for shift in (0, -1, 1)}
    shift = max(votes, key=votes.__getitem__)
    return shift if 2 * votes[shift] > counts.total() else 0
