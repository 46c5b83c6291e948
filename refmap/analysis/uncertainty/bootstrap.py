"""A metric on images drawn with replacement.

Matching is per image, so every copy of an image has the decisions of the original, and a resample
is only a count of copies. In the ranking, the copies of a detection stand together in its place.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from refmap.analysis.uncertainty.counts import (
    FP,
    TP,
    IndexedOutcomes,
    MetricDecisions,
    classes_in_mean,
)
from refmap.analysis.workers import parallel_map
from refmap.kernel.arithmetic import Number
from refmap.kernel.counts import running_count, values
from refmap.kernel.dataset import Flags, Float64s, Indices, group
from refmap.kernel.evaluate import Progress


@dataclass(frozen=True, kw_only=True)
class Interval:
    """A confidence interval, which holds the middle 95% of the values of the resamples.

    For one model it is shifted so that their median lies on the model's own value.
    """

    low: float
    high: float
    standard_error: float  #: the standard deviation of those values
    resamples: int  #: how many there are; a resample with no object to find gives none


class Resampler:
    """One metric's value on any resample of its images."""

    def __init__(self, decisions: MetricDecisions) -> None:
        """Index the outcomes once, so that each resample needs only sums over its copies."""
        order, self.decisions = decisions.ranking.order, decisions
        outcome = decisions.outcome[:, order]
        ever_counted = ((outcome == TP) | (outcome == FP)).any(axis=0)
        class_edges = running_count(ever_counted)[decisions.class_edges]
        self.outcomes = IndexedOutcomes(outcome[:, ever_counted], class_edges)
        self.image = decisions.dataset.detections.image[order[ever_counted]]
        groups = np.unique(group(decisions.dataset.detections, decisions.dataset))
        self.detected_image, self.detected_label = np.divmod(groups, len(decisions.dataset.classes))

    def values(self, copies: Indices) -> Float64s:
        """Compute the metric on one bootstrap resample, given how often it draws each image.

        The result has each class's value and then their mean, with NaN for what is undefined.
        """
        decisions, dataset = self.decisions, self.decisions.dataset
        weights = copies[dataset.truths.image] * decisions.counted
        to_find = np.bincount(dataset.truths.label, weights, len(dataset.classes)).astype(int)
        ranked_copies = copies[self.image]
        counts = self.outcomes.counts(ranked_copies, to_find)
        false_before = np.repeat(counts.false_before, ranked_copies[self.outcomes.true_at])
        counts = counts._replace(false_before=false_before)
        table = values(counts, decisions.metric.kind, decisions.protocol).astype(float)
        per_class = table.reshape(len(decisions.metric.thresholds), -1).mean(axis=0)
        defined = classes_in_mean(to_find, self._detected_classes(copies), decisions)
        mean = per_class[defined].mean() if defined.any() else np.nan
        return np.append(np.where(defined, per_class, np.nan), mean)

    def _detected_classes(self, copies: Indices) -> Flags:
        """Flag the classes that have a detection on an image that the resample draws."""
        detected = np.zeros(len(self.decisions.dataset.classes), dtype=bool)
        detected[self.detected_label[copies[self.detected_image] > 0]] = True
        return detected


def copies_drawn(images: int, seed: int, index: int) -> Indices:
    """Count how often bootstrap resample ``index`` draws each image, with replacement.

    Each resample has an rng of its own, so the result does not depend on the number of threads.
    """
    drawn = np.random.default_rng([seed, index]).integers(images, size=images)
    return np.bincount(drawn, minlength=images)


def resample(
    models: Sequence[MetricDecisions],
    resamples: int,
    seed: int,
    jobs: int | None,
    progress: Progress,
) -> list[Float64s]:
    """Compute each model's metric on the same bootstrap resamples of the images.

    Each model gets an array with a row for each resample, which has each class's value and then
    their mean.
    """
    resamplers, images = [Resampler(model) for model in models], len(models[0].dataset.images)

    def one(index: int) -> list[Float64s]:
        """Score every model on the resample with this index."""
        copies = copies_drawn(images, seed, index)
        return [resampler.values(copies) for resampler in resamplers]

    rows = parallel_map(one, range(resamples), jobs=jobs, progress=progress)
    return [
        np.reshape([row[n] for row in rows], (resamples, len(model.dataset.classes) + 1))
        for n, model in enumerate(models)
    ]


def reaches_class_maximum(decisions: MetricDecisions, resamples: int, seed: int) -> bool:
    """Return whether a class has more detections over all images than the protocol scores.

    It checks the data and each bootstrap resample. If so, what counts in one image depends on the
    others, and resampling the images has no meaning.
    """
    found, most = decisions.dataset.detections, decisions.protocol.class_cap
    if most is None or len(found) == 0:
        return False
    images = len(decisions.dataset.images)
    drawn = (copies_drawn(images, seed, index)[found.image] for index in range(resamples))
    return any(np.bincount(found.label, copies).max() > most for copies in chain([None], drawn))


def interval(scores: Float64s, confidence: float) -> Interval | None:
    """Return the percentile interval of a metric's bootstrap values, leaving out NaN.

    It is ``None`` if fewer than two values are defined.
    """
    defined = scores[~np.isnan(scores)]
    if len(defined) < 2:
        return None
    low, high = np.quantile(defined, [(1 - confidence) / 2, (1 + confidence) / 2]).tolist()
    deviation = float(defined.std(ddof=1))
    return Interval(low=low, high=high, standard_error=deviation, resamples=len(defined))


def interval_around(value: Number | None, scores: Float64s, confidence: float) -> Interval | None:
    """Return a metric's bootstrap interval, shifted to have the resamples' median on ``value``.

    Repeated images make a curve more jagged, which lifts its envelope, so resamples score high. In
    a mean over many classes the spread shrinks but that lift does not. The ends are clipped to 0
    and 1. It is ``None`` if the value, or all but one of the resamples, is undefined.
    """
    found = interval(scores, confidence)
    if found is None or value is None:
        return None
    ends = np.array([found.low, found.high]) - np.nanmedian(scores) + float(value)
    low, high = np.clip(ends, 0, 1).tolist()
    return replace(found, low=low, high=high)
