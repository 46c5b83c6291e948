"""The order in which detections are matched and counted."""

from typing import NamedTuple

import numpy as np

from refmap.conventions import Protocol
from refmap.kernel.arithmetic import rounded_input
from refmap.kernel.dataset import Dataset, Flags, Indices, group
from refmap.kernel.selection import select
from refmap.kernel.sorting import falling_ranks, run_starts, stable_order


class Ranking(NamedTuple):
    """The detections in order, and the rank of each within its image and class."""

    order: Indices  # detections by class, and within a class from first to last
    place: Indices  # for each detection, how many of its image and class come before it
    across_classes: Indices | None = None  # all detections in order, if that is not by score


def rank(dataset: Dataset, protocol: Protocol) -> Ranking:
    """Order each class's detections by falling score (:clause:`ranking.order`)."""
    order = ranked_within(dataset.detections.label, dataset, protocol)
    removed = select(dataset, protocol).removed()
    return Ranking(
        order, ranks_in_image(order[~removed[order]] if removed.any() else order, dataset)
    )


def ranked_within(key: Indices, dataset: Dataset, protocol: Protocol) -> Indices:
    """Sort the detections by ``key``, then by falling score, then by the protocol's rule for ties.

    See :clause:`ranking.ties`.
    """
    detections = dataset.detections
    score = rounded_input(detections.score, protocol.arithmetic)
    ties = []  # under "input" there is none, since the sort is stable
    if protocol.score_tie == "image":
        ties.append(detections.image)
    if protocol.score_tie == "image-reversed":
        ties.append(len(dataset.images) - detections.image)
    if protocol.score_tie in ("input-reversed", "image-reversed"):
        ties.append(np.arange(len(detections))[::-1])
    return stable_order(key, falling_ranks(score), *ties)


def ranks_in_image(order: Indices, dataset: Dataset) -> Indices:
    """Give each detection its rank within its image and class, from 0 (:clause:`ranking.caps`).

    The max detections are applied to this rank. ``order`` lists the detections that count, best
    first within each class.
    """
    groups = group(dataset.detections, dataset)
    # Each group becomes one run, still in ranked order; a rank is the distance from its start.
    by_group = order[stable_order(groups[order])]
    place = np.zeros(len(groups), dtype=order.dtype)  # one that is not in `order` keeps 0
    place[by_group] = np.arange(len(order)) - run_starts(groups[by_group])
    return place


def within_max_detections(ranking: Ranking, protocol: Protocol) -> Flags:
    """Mark the detections that are within the max detections (:clause:`ranking.caps`)."""
    return ranking.place < max(protocol.caps, default=len(ranking.place))


def all_within_max_detections(dataset: Dataset, protocol: Protocol) -> bool:
    """Tell whether no image has more than the max detections (:clause:`ranking.caps`).

    If so, no rank can exclude a detection, and pairs can be found before the ranking is known.
    """
    most = np.bincount(dataset.detections.image).max(initial=0)
    return bool(most <= max(protocol.caps, default=most))


def ranked_under(
    max_detections: int | None, ranking: Ranking, dataset: Dataset
) -> tuple[Indices, Indices]:
    """List the detections that are within a max detections, by class and in rank order.

    The end of each class's part of that list is returned too. See :clause:`ranking.caps`.
    """
    rows, labels = ranking.order, dataset.detections.label
    if max_detections is not None:
        within = ranking.place < max_detections
        rows, labels = rows.compress(within[rows]), labels.compress(within)
    return rows, np.cumsum(np.bincount(labels, minlength=len(dataset.classes)))


def by_class(ranking: Ranking, dataset: Dataset) -> list[Indices]:
    """Split the ranking into each class's detections, first to last (:clause:`ranking.order`)."""
    counts = np.bincount(dataset.detections.label, minlength=len(dataset.classes))
    return np.split(ranking.order, np.cumsum(counts))[:-1]
