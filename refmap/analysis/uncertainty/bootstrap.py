"""A metric on images drawn with replacement.

Matching is per image, so every copy of an image has the decisions of the original, and a resample
is only a count of copies. In the ranking, the copies of a detection stand together in its place.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from refmap.analysis.uncertainty.counts import HIT, MISS, Decisions, Tally, class_means, running
from refmap.analysis.workers import parallel_map
from refmap.kernel.arithmetic import Number
from refmap.kernel.average import mean
from refmap.kernel.dataset import Doubles, Flags, Indices
from refmap.kernel.evaluate import Progress


@dataclass(frozen=True, kw_only=True)
class Interval:
    """The middle share of the values that resamples of the images give.

    For one model it is shifted so that their median lies on the model's own value.
    """

    low: float
    high: float
    standard_error: float  #: the standard deviation of those values
    resamples: int  #: how many there are; a resample with no truth to find gives none


class _Plan(NamedTuple):
    """What is the same in every resample, at one threshold."""

    others: Indices  # the ranks that are not misses, which are few
    hit: Flags  # for each of those
    hits: Indices  # the ranks that are hits
    others_at_edges: Indices
    hits_at_edges: Indices


class Resampler:
    """One metric's value on any resample of its images."""

    def __init__(self, decisions: Decisions) -> None:
        order, edges = decisions.ranking.order, decisions.class_edges
        self.decisions = decisions
        self.image = decisions.dataset.detections.image[order]
        self.plans = [_plan(outcome[order], edges) for outcome in decisions.outcome]

    def values(self, copies: Indices) -> list[Number | None]:
        """Each class's value and then their mean, given the copies of each image."""
        decisions, dataset = self.decisions, self.decisions.dataset
        weight = copies[self.image]
        ranks = running(weight)
        tallies = (_tally(plan, weight, ranks, decisions.class_edges) for plan in self.plans)
        weights = copies[dataset.truths.image] * decisions.counted
        to_find = np.bincount(dataset.truths.label, weights, len(dataset.classes)).astype(int)
        per_class = class_means(tallies, to_find, decisions)
        return [*per_class, mean(per_class, decisions.protocol)]


def _plan(outcome: Indices, edges: Indices) -> _Plan:
    others = np.flatnonzero(outcome != MISS)
    hit = outcome[others] == HIT
    hits = others[hit]
    return _Plan(others, hit, hits, np.searchsorted(others, edges), np.searchsorted(hits, edges))


def _tally(plan: _Plan, weight: Indices, ranks: Indices, edges: Indices) -> Tally:
    """The misses before a rank are all the copies before it, less those that are not misses."""
    others, hit_weight = running(weight[plan.others]), weight[plan.hits]
    return Tally(
        misses_before=np.repeat(ranks[plan.hits] - others[:-1][plan.hit], hit_weight),
        hits_at_edges=running(hit_weight)[plan.hits_at_edges],
        misses_at_edges=ranks[edges] - others[plan.others_at_edges],
    )


def copies_drawn(images: int, seed: int, index: int) -> Indices:
    """How often a resample draws each image. Each has its own stream, so workers cannot matter."""
    drawn = np.random.default_rng([seed, index]).integers(images, size=images)
    return np.bincount(drawn, minlength=images)


def resample(
    models: Sequence[Decisions], resamples: int, seed: int, jobs: int | None, progress: Progress
) -> list[Doubles]:
    """For each model, a row for each resample: its classes' values, then the mean, or NaN.

    Every model sees the same resamples.
    """
    resamplers, images = [Resampler(model) for model in models], len(models[0].dataset.images)

    def one(index: int) -> list[Doubles]:
        copies = copies_drawn(images, seed, index)
        return [np.array(resampler.values(copies), dtype=float) for resampler in resamplers]

    rows = parallel_map(one, range(resamples), jobs=jobs, progress=progress)
    return [
        np.reshape([row[n] for row in rows], (resamples, len(model.dataset.classes) + 1))
        for n, model in enumerate(models)
    ]


def interval(values: Doubles, confidence: float) -> Interval | None:
    """The percentile interval of the values that are defined, if at least two are."""
    defined = values[~np.isnan(values)]
    if len(defined) < 2:
        return None
    low, high = np.quantile(defined, [(1 - confidence) / 2, (1 + confidence) / 2]).tolist()
    deviation = float(defined.std(ddof=1))
    return Interval(low=low, high=high, standard_error=deviation, resamples=len(defined))


def interval_around(value: Number | None, values: Doubles, confidence: float) -> Interval | None:
    """The percentile interval, shifted to put the median on the value, and kept within 0 to 1.

    Repeated images make a curve more jagged, which lifts its envelope, so resamples score high.
    In a mean over many classes the spread shrinks but that lift does not.
    """
    found = interval(values, confidence)
    if found is None or value is None:
        return None
    ends = np.array([found.low, found.high]) - np.nanmedian(values) + float(value)
    low, high = np.clip(ends, 0, 1).tolist()
    return replace(found, low=low, high=high)
