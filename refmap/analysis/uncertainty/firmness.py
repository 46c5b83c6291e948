"""How firm a number is: against ties, against rounding, and against the choice of images."""

from dataclasses import dataclass, field

import numpy as np

from refmap.analysis.arguments import require, require_whole_number
from refmap.analysis.figures import NEGLIGIBLE
from refmap.analysis.uncertainty.bootstrap import (
    Interval,
    interval,
    interval_around,
    reaches_class_maximum,
    resample,
)
from refmap.analysis.uncertainty.counts import MetricDecisions, decisions_of
from refmap.analysis.uncertainty.pairing import (
    require_same_classes_in_mean,
    require_same_ground_truth,
    require_same_images,
)
from refmap.analysis.uncertainty.ranges import Range
from refmap.analysis.uncertainty.rounding import rounding_range
from refmap.analysis.uncertainty.ties import tie_range
from refmap.conventions import Protocol, require_mean_over_classes
from refmap.formats.readers.unjoined import counted
from refmap.kernel.arithmetic import Number
from refmap.kernel.dataset import Dataset, Float64s, Indices, Notice, group
from refmap.kernel.evaluate import Progress
from refmap.lookup import ProtocolLike, metric_name, resolve
from refmap.steps import evaluate

CONFIDENCE = 0.95
FEW_IMAGES, FEW_RESAMPLES = 10, 200
NOT_RESAMPLED = (
    "There is no interval. A class reaches the maximum of {most:,} detections over all images, so"
    " what counts in one image depends on the others, and resampling them means nothing."
)


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """A value, with its confidence interval. Each is ``None`` if it is undefined."""

    value: Number | None
    interval: Interval | None


@dataclass(frozen=True, kw_only=True)
class Difference:
    """The first model's value minus the other's, with both scored on the same resamples."""

    other: Estimate  #: the other model on its own
    value: Number
    interval: Interval | None
    wins: int  #: resamples on which the first model scores higher
    losses: int  #: resamples on which it scores lower


@dataclass(frozen=True, kw_only=True)
class Firmness:
    """A metric, and how far it moves with tied scores, rounding and the choice of images.

    If the metric is undefined, its value, its ranges and its interval are all ``None``.
    """

    protocol: Protocol = field(repr=False)
    metric: str
    value: Number | None
    undefined: str | None = field(repr=False)  #: the reason, if the value is ``None``
    ties: Range | None  #: how far the metric can move with the order of equal scores
    #: how far the metric can move if the overlaps that lie on a threshold pass or fail
    rounding: Range | None
    interval: Interval | None  #: the confidence interval, from resampling the images
    per_class: dict[str, Estimate] = field(repr=False)
    difference: Difference | None  #: this model minus the model given as ``against``
    images: int = field(repr=False)
    resamples: int = field(repr=False)
    seed: int = field(repr=False)
    confidence: float = field(repr=False)  #: the share of the resamples inside each interval
    notices: tuple[Notice, ...] = field(repr=False)  #: reasons to distrust the intervals


def firmness(
    dataset: Dataset,
    protocol: ProtocolLike | None = None,
    *,
    metric: str = "AP",
    iou: float | None = None,
    exact: bool = False,
    against: Dataset | None = None,
    resamples: int = 1000,
    seed: int = 0,
    jobs: int | None = None,
    progress: Progress = lambda done, steps: None,
) -> Firmness:
    """Return a metric's range over tie orders and over rounding, and its 95% bootstrap interval.

    ``protocol``, ``iou`` and ``exact`` are as in :func:`evaluate`. With ``resamples=0`` there is no
    interval. The same ``seed`` gives the same resamples of the images, for any number of ``jobs``.

    ``against`` holds a second model's detections, with the same ground truth. The result then has
    a paired difference, which is ``dataset`` minus ``against``. :func:`diff` subtracts the other
    way, the second model minus the first.

    Here a true and a false positive share a score, so AP is 1 or 1/2 by their order:

    >>> import refmap
    >>> truth = [{"boxes": [[0, 0, 10, 10]], "labels": [0]}]
    >>> found = [{"boxes": [[0, 0, 10, 10], [50, 50, 60, 60]], "labels": [0, 0], "scores": [1, 1]}]
    >>> ties = firmness(refmap.from_arrays(truth, found), "voc2012", resamples=0).ties
    >>> float(ties.low), float(ties.high)
    (0.5, 1.0)
    """
    datasets = [dataset] if against is None else [dataset, against]
    for one in datasets:
        require(one, Dataset, "refmap.load")
    require_whole_number("resamples", resamples, 0)
    require_whole_number("seed", seed, 0)
    chosen = resolve(protocol, dataset, iou=iou, exact=exact).protocol
    if against is not None:
        require_same_images(dataset, against)
        require_same_ground_truth(dataset, against, chosen.shape)
    require_mean_over_classes(chosen)
    metric = metric_name(metric, chosen)
    results = [evaluate(one, chosen, only=[metric]) for one in datasets]
    require_same_classes_in_mean(results[0], results[-1])
    result, value = results[0], results[0].metrics[metric]
    ties = rounding = overall = difference = None
    intervals: dict[str, Interval | None] = {}
    notices: tuple[Notice, ...] = ()
    if value is not None:
        models = [decisions_of(one, metric) for one in results]
        ties, rounding = tie_range(models[0], value), rounding_range(models[0], value)
        if resamples and any(reaches_class_maximum(one, resamples, seed) for one in models):
            notices = (Notice("not-resampled", NOT_RESAMPLED.format(most=chosen.class_cap)),)
        tables = resample(models, 0 if notices else int(resamples), int(seed), jobs, progress)
        values = [*(row[metric] for row in result.per_class.values()), value]
        columns = zip(values, tables[0].T, strict=True)
        *by_class, overall = (interval_around(*column, CONFIDENCE) for column in columns)
        # Resampling cannot vary the objects of a class that lies in one image.
        rows = zip(result.dataset.classes, by_class, _images_by_class(models[0]), strict=True)
        intervals = {name: found for name, found, images in rows if images > 1}
        if against is not None and (other := results[1].metrics[metric]) is not None:
            difference = _difference(value, other, tables[0][:, -1], tables[1][:, -1])
    return Firmness(
        protocol=chosen,
        metric=metric,
        value=value,
        undefined=result.undefined.get(metric),
        ties=ties,
        rounding=rounding,
        interval=overall,
        per_class={
            name: Estimate(value=row[metric], interval=intervals.get(name))
            for name, row in result.per_class.items()
        },
        difference=difference,
        images=len(result.dataset.images),
        resamples=int(resamples),
        seed=int(seed),
        confidence=CONFIDENCE,
        notices=notices if overall is None else _cautions(models[0], resamples),
    )


def _difference(value: Number, other: Number, ours: Float64s, theirs: Float64s) -> Difference:
    """Compute the paired difference of two models' metric, with its bootstrap interval.

    ``value`` and ``other`` are their values on all the images, and ``ours`` and ``theirs`` their
    values on each resample.
    """
    gaps = np.where(np.abs(ours - theirs) < NEGLIGIBLE, 0, ours - theirs)
    return Difference(
        other=Estimate(value=other, interval=interval_around(other, theirs, CONFIDENCE)),
        value=value - other,
        # Not shifted: resamples on which the models are level must stay at 0.
        interval=interval(gaps, CONFIDENCE),
        wins=int(np.count_nonzero(gaps > 0)),
        losses=int(np.count_nonzero(gaps < 0)),
    )


def _images_by_class(decisions: MetricDecisions) -> Indices:
    """Count, for each class, the images that hold an object of it that recall counts.

    Resampling the images gives a class in few of them an interval that is too narrow.
    """
    truths, classes = decisions.dataset.truths, len(decisions.dataset.classes)
    groups = np.unique(group(truths, decisions.dataset)[decisions.counted])
    return np.bincount(groups % classes, minlength=classes)


def _cautions(decisions: MetricDecisions, resamples: int) -> tuple[Notice, ...]:
    """Return notices if there are too few images or resamples to trust a bootstrap interval."""
    images_of_class = _images_by_class(decisions)
    present = images_of_class[(images_of_class > 0) & decisions.in_class_set]
    notices = []
    if rare := int(np.count_nonzero(present < FEW_IMAGES)):
        message = (
            f"The objects of {counted(rare, 'class')} lie in fewer than {FEW_IMAGES} images."
            " Resampling so few gives an interval that is too narrow, so read it as rough; a class"
            " in one image gets none."
        )
        notices.append(Notice("few-images", message))
    if resamples < FEW_RESAMPLES:
        message = (
            f"With {resamples} resamples the ends of an interval depend much on the seed;"
            f" use {FEW_RESAMPLES} or more."
        )
        notices.append(Notice("few-resamples", message))
    return tuple(notices)
