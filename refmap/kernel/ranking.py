"""The order in which detections are matched and counted."""

from typing import NamedTuple

import numpy as np

from refmap.conventions import Protocol
from refmap.kernel.arithmetic import rounded_input
from refmap.kernel.dataset import Dataset, Flags, Indices, group
from refmap.kernel.selection import select
from refmap.kernel.sorting import falling_ranks, run_starts, stable_order


class Ranking(NamedTuple):
    """The detections in order, and where each stands against a cap."""

    order: Indices  # detections by class, and within a class from first to last
    place: Indices  # for each detection, how many of its image and class come before it


def rank(dataset: Dataset, protocol: Protocol) -> Ranking:
    """Falling score (:clause:`ranking.order`), then image or input (:clause:`ranking.ties`)."""
    detections = dataset.detections
    score = rounded_input(detections.score, protocol.arithmetic)
    tie = [detections.image] if protocol.score_tie == "image" else []
    order = stable_order(detections.label, falling_ranks(score), *tie)
    removed = select(dataset, protocol).removed()
    return Ranking(order, places(order[~removed[order]] if removed.any() else order, dataset))


def places(order: Indices, dataset: Dataset) -> Indices:
    """Each detection's place within its image and class, from 0 (:clause:`ranking.caps`)."""
    groups = group(dataset.detections, dataset)
    # Each group becomes one run, still in ranked order; a place is the distance from its start.
    by_group = order[stable_order(groups[order])]
    place = np.zeros(len(groups), dtype=order.dtype)  # one that is not in `order` keeps 0
    place[by_group] = np.arange(len(order)) - run_starts(groups[by_group])
    return place


def within_cap(ranking: Ranking, protocol: Protocol) -> Flags:
    """The detections that the largest cap lets through (:clause:`ranking.caps`)."""
    return ranking.place < max(protocol.caps, default=len(ranking.place))


def by_class(ranking: Ranking, dataset: Dataset) -> list[Indices]:
    """For each class, its detections from first to last (:clause:`ranking.order`)."""
    counts = np.bincount(dataset.detections.label, minlength=len(dataset.classes))
    return np.split(ranking.order, np.cumsum(counts))[:-1]
