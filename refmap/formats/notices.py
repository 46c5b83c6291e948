"""Notices about what a protocol does with a dataset."""

from collections.abc import Iterator

import numpy as np

from refmap.formats.readers.unjoined import counted, some
from refmap.formats.task_notices import task_notices
from refmap.kernel.dataset import Notice
from refmap.kernel.evaluate import Result
from refmap.kernel.matching import assign_roles
from refmap.kernel.ranking import within_max_detections
from refmap.spelling import option


def protocol_notices(result: Result) -> tuple[Notice, ...]:
    """Return notices about what the protocol left unread, unscored or undefined."""
    kinds = _beyond_max_detections, _without_truth, _unread_flags, _no_sizes
    return (*task_notices(result), *(notice for kind in kinds for notice in kind(result)))


def _beyond_max_detections(result: Result) -> Iterator[Notice]:
    """Count the detections past the max detections of their image and class."""
    cut = ~within_max_detections(result.ranking, result.protocol)
    if cut.any():
        images = len(np.unique(result.dataset.detections.image[cut]))
        yield Notice(
            "detections-capped",
            f"The maximum of {max(result.protocol.caps)} detections for each image and class cut"
            f" {counted(int(cut.sum()), 'detection')} in {counted(images, 'image')}. To score"
            f" them, set the convention caps={result.ranking.place.max() + 1}.",
        )


def _without_truth(result: Result) -> Iterator[Notice]:
    """Name the detected classes that have no objects to find, and so have no AP."""
    dataset, protocol = result.dataset, result.protocol
    truths, size = dataset.truths, len(dataset.classes)
    to_find = assign_roles(dataset, result.ranking, None, protocol).counted
    unscored = np.bincount(dataset.detections.label, minlength=size)
    unscored[truths.label[to_find]] = 0
    if names := [dataset.classes[label] for label in np.flatnonzero(unscored)]:
        total = int(unscored.sum())
        is_skipped = protocol.class_without_truth == "skip"
        effect = "is left out of the mean" if is_skipped else "counts as 0"
        yield Notice(
            "classes-without-truth",
            f"{counted(total, 'detection')} {'was' if total == 1 else 'were'} never scored, in"
            f" {counted(len(names), 'class')} with no objects to find ({some(names)}). Such a"
            f" class {effect}.",
        )


def _unread_flags(result: Result) -> Iterator[Notice]:
    """Count the objects that are marked difficult or crowd, if the protocol does not read that."""
    truths, protocol = result.dataset.truths, result.protocol
    flags = {
        "difficult": (truths.difficult, protocol.difficult, "difficult=competes"),
        "crowd": (truths.crowd, protocol.crowd, "crowd=last-resort"),
    }
    for flag, (marked, convention, setting) in flags.items():
        if convention == "unread" and marked.any():
            yield Notice(
                f"{flag}-flag-unread",
                f"This protocol does not read the {flag} flag of"
                f" {counted(int(marked.sum()), 'object')}, so each counts as an object to find."
                f" To read it, set the convention {setting}.",
            )


def _no_sizes(result: Result) -> Iterator[Notice]:
    """Say what could not be computed because the sizes of the images are unknown."""
    if unknown := [name for name, table in result.tables.items() if not table]:
        yield Notice(
            "sizes-unknown",
            f"The boxes are fractions of images of unknown size, which leaves {', '.join(unknown)}"
            f" undefined. Give {option('image_sizes')} to get them.",
        )
    if not result.dataset.in_pixels and result.protocol.union_epsilon:
        yield Notice(
            "epsilon-left-out",
            f"This protocol adds {result.protocol.union_epsilon:g} square pixels to each union. The"
            " image sizes are unknown, so that was left out; it can only decide an IoU that lies"
            f" on a threshold. Give {option('image_sizes')} to include it.",
        )
