"""Is the new model better, and where?"""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from refmap import steps
from refmap.analysis.arguments import dataset_and_protocol, require_whole_number
from refmap.analysis.diff.margins import ONE_IN, margins
from refmap.analysis.diff.objects import (
    changed_errors,
    changed_images,
    changed_objects,
    found_only_by,
    score_of_best_f1,
)
from refmap.analysis.diff.results import Change, Diff, Part, SliceChange
from refmap.analysis.diff.swaps import Swapper, swapped_differences
from refmap.analysis.effects import result_notices
from refmap.analysis.explain.decisions import Decisions, decisions_at
from refmap.analysis.figures import NEGLIGIBLE, as_float
from refmap.analysis.slices import score_slices
from refmap.analysis.uncertainty.pairing import (
    require_same_classes_in_mean,
    require_same_ground_truth,
    union,
)
from refmap.conventions import conventions_of, require_mean_over_classes
from refmap.exceptions import InputError
from refmap.formats.discovery.slices import SliceKey, slice_images
from refmap.kernel.arithmetic import Number
from refmap.kernel.dataset import Dataset, Flags, Float64s, Notice
from refmap.kernel.evaluate import Progress, Result, area_suffix, chosen_metrics
from refmap.lookup import ProtocolLike, Resolved, differences, metric_name
from refmap.spelling import option

RESAMPLES = 199  # with the models as they are, that makes 200, of which 5% is a whole number


def diff(
    a: Dataset | Result,
    b: Dataset | Result,
    protocol: ProtocolLike | None = None,
    *,
    metric: str = "AP",
    iou: float | None = None,
    slice: SliceKey | None = None,
    resamples: int = RESAMPLES,
    seed: int = 0,
    jobs: int | None = None,
    progress: Progress = lambda done, steps: None,
) -> Diff:
    """Compare two models on the same ground truth: by metric, class, size, object and error.

    Each difference is B minus A, with a 95% interval for the choice of test images
    (:clause:`diff.margin`).

    :param a: the ground truth with the old model's detections, as :func:`load` returns it,
        or their :class:`Result`, such as an accumulator's.
    :param b: the same ground truth with the new model's.
    :param protocol: as in :func:`evaluate`. By default, results keep their own.
    :param iou: an IoU threshold to use in place of the protocol's own.
    :param metric: the main metric, by which classes and slices are ordered.
    :param slice: also compare subsets of the images, as :func:`evaluate_slices` makes them.
    :param resamples: how many random swaps of the models' outputs the intervals rest on.
    :param seed: the seed of those swaps. The same seed always gives the same result.
    :param jobs: how many workers share the swaps. It changes the speed, and not the result.

    Model A misses the object in each of ten images, and model B finds it:

    >>> import refmap
    >>> truth = [{"boxes": [[0, 0, 10, 10]], "labels": [0]}] * 10
    >>> wrong = [{"boxes": [[50, 50, 60, 60]], "labels": [0], "scores": [0.9]}] * 10
    >>> right = [{"boxes": [[0, 0, 10, 10]], "labels": [0], "scores": [0.9]}] * 10
    >>> found = diff(refmap.from_arrays(truth, wrong), refmap.from_arrays(truth, right))
    >>> found.metrics["AP"].delta, found.metrics["AP"].verdict, len(found.won)
    (1.0, 'better', 10)
    """
    (first, of_a), (second, of_b) = (dataset_and_protocol(one, protocol, iou) for one in (a, b))
    return diff_under(
        (first, second),
        (of_a, of_b),
        metric=metric,
        slice=slice,
        resamples=resamples,
        seed=seed,
        jobs=jobs,
        progress=progress,
    )


def diff_under(
    datasets: tuple[Dataset, Dataset],
    protocols: tuple[Resolved, Resolved],
    *,
    metric: str,
    slice: SliceKey | None,
    resamples: int,
    seed: int,
    jobs: int | None,
    progress: Progress,
) -> Diff:
    """Compare two models, each with its protocol resolved. The rest is as in :func:`diff`."""
    require_whole_number("resamples", resamples, ONE_IN - 1)
    require_whole_number("seed", seed, 0)
    require_same_ground_truth(*datasets, protocols[0].protocol.shape)
    _require_one_protocol(*protocols)
    metric = metric_name(metric, protocols[0].protocol)
    (main,) = chosen_metrics(protocols[0].protocol, [metric]).values()
    images, remarks = ({}, ()) if slice is None else slice_images(slice, *datasets)
    first, second = map(_evaluate_model, datasets, protocols)
    if not np.array_equal(first.dataset.truths.record, second.dataset.truths.record):
        raise InputError("the two runs' settings leave different objects to find; make them alike")
    require_same_classes_in_mean(first, second)
    if reason := first.undefined.get(metric):
        raise InputError(f"{metric} is undefined, as {reason}; choose another {option('metric')}")
    swap = partial(
        swapped_differences, swaps=int(resamples), seed=int(seed), jobs=jobs, progress=progress
    )
    defined = [name for name, table in first.tables.items() if table]
    tables = swap(Swapper(first, second, defined))
    metrics, per_class = _changes(first, second, tables)
    at = min(main.thresholds), area_suffix(main.size_range)
    models = decisions_at(first, *at), decisions_at(second, *at)
    is_won, is_lost = found_only_by(models[1], models[0]), found_only_by(*models)
    won, lost = changed_objects(models[1], is_won), changed_objects(models[0], is_lost)
    scores = score_of_best_f1(models[0]), score_of_best_f1(models[1])
    classes = _class_parts(models, per_class, metric, is_won, is_lost)
    parts = [
        score_slices(dataset, whole, images, partial(steps.evaluate, only=[metric]))
        for dataset, whole in zip(datasets, (first, second), strict=True)
    ]
    by_slice = [swap(Swapper(parts[0][n], parts[1][n], [metric]))[metric] for n in images]
    return Diff(
        protocol=first.protocol,
        metric=metric,
        metrics=metrics,
        per_class={name: per_class[name] for name in classes},
        classes=classes,
        sizes=_size_parts(first, second, metrics, at[0]),
        slices=_slice_changes(parts, by_slice, metric, at) if images else {},
        iou=at[0],
        won=won,
        lost=lost,
        images=changed_images(models, scores, won, lost),
        scores=scores,
        errors=changed_errors(*models),
        resamples=int(resamples),
        seed=int(seed),
        notices=_notices(first, second) + remarks,
        a=first,
        b=second,
    )


def _require_one_protocol(a: Resolved, b: Resolved) -> None:
    """Refuse protocols that differ, except in a run's own settings, such as its input size."""
    if differences(a.protocol, b.protocol).keys() - set(conventions_of("input")):
        raise InputError(
            f"model A calls for the protocol {a.name}, and model B for {b.name};"
            f" choose one for both with {option('protocol')}"
        )
    require_mean_over_classes(a.protocol)


def _evaluate_model(dataset: Dataset, resolved: Resolved) -> Result:
    """Score one model, and give its result the protocol's name and the notices."""
    result = steps.evaluate(dataset, resolved.protocol)
    result = replace(result, protocol_name=resolved.name, protocol_reason=resolved.reason)
    return replace(result, notices=result_notices(result))


def _change(a: Number | None, b: Number | None, margin: float) -> Change:
    """Put a margin around the difference of two values, unless either is undefined.

    ``margin`` is how far chance alone would move the difference ``b - a``, so the result is its 95%
    interval.
    """
    if a is None or b is None:
        return Change(as_float(a), as_float(b), None, None, None)
    delta = float(b - a)
    # An end that differs from 0 only by rounding must not decide the verdict.
    ends = (
        0.0 if abs(end) < NEGLIGIBLE else end for end in (delta, delta - margin, delta + margin)
    )
    return Change(float(a), float(b), *(min(max(end, -1.0), 1.0) for end in ends))


def _changes(
    a: Result, b: Result, tables: Mapping[str, Float64s]
) -> tuple[dict[str, Change], dict[str, dict[str, Change]]]:
    """Give each metric's change from model A to B, overall and by class, with its interval.

    ``tables`` has each metric's differences when the models' detections are swapped on random
    images, which show what chance alone gives.
    """
    classes = union(a.dataset.classes, b.dataset.classes)
    overall: dict[str, Change] = {}
    per_class: dict[str, dict[str, Change]] = {name: {} for name in classes}
    for metric in a.metrics:
        table = tables.get(metric, np.zeros((ONE_IN, len(classes) + 1)))  # if it is undefined
        overall[metric] = _change(
            a.metrics[metric], b.metrics[metric], *margins(table[:, -1:]).tolist()
        )
        for name, margin in zip(classes, margins(table[:, :-1]).tolist(), strict=True):
            of_a, of_b = (result.per_class.get(name, {}).get(metric) for result in (a, b))
            per_class[name][metric] = _change(of_a, of_b, margin)
    return overall, per_class


def _class_parts(
    models: tuple[Decisions, Decisions],
    per_class: Mapping[str, Mapping[str, Change]],
    metric: str,
    won: Flags,
    lost: Flags,
) -> dict[str, Part]:
    """Split the main metric's difference by class, the largest term first.

    ``won`` flags the objects that only model B finds, and ``lost`` those that only A finds.
    """
    truths, changes = models[0].result.dataset.truths, [row[metric] for row in per_class.values()]
    in_mean_a = max(sum(change.a is not None for change in changes), 1)
    in_mean_b = max(sum(change.b is not None for change in changes), 1)
    objects, wins, losses = (
        np.bincount(truths.label[flags], minlength=len(changes)).tolist()
        for flags in (models[0].matches.counted, won, lost)
    )
    terms = [(change.b or 0) / in_mean_b - (change.a or 0) / in_mean_a for change in changes]
    return _largest_first(
        dict(zip(per_class, map(Part, objects, wins, losses, terms), strict=True))
    )


def _size_parts(a: Result, b: Result, metrics: Mapping[str, Change], iou: float) -> dict[str, Part]:
    """Describe each area range that has objects, the largest weighted difference first."""
    parts, all_objects = {}, np.count_nonzero(decisions_at(a, iou).matches.counted)
    for size in a.protocol.size_ranges:
        if (delta := metrics[f"AP{size.name}"].delta) is not None:
            first, second = decisions_at(a, iou, size.name), decisions_at(b, iou, size.name)
            flags = (
                first.matches.counted,
                found_only_by(second, first),
                found_only_by(first, second),
            )
            objects, won, lost = (int(np.count_nonzero(each)) for each in flags)
            parts[size.name] = Part(objects, won, lost, delta * objects / max(int(all_objects), 1))
    return _largest_first(parts)


def _largest_first(parts: dict[str, Part]) -> dict[str, Part]:
    """Order parts by the size of their contribution, whatever its sign."""
    return dict(sorted(parts.items(), key=lambda item: -abs(item[1].contribution)))


def _slice_changes(
    parts: list[dict[str, Result]], by_slice: list[Float64s], metric: str, at: tuple[float, str]
) -> dict[str, SliceChange]:
    """Give each slice's change, with intervals that hold together, the largest change first.

    A slice is a subset of the images. ``parts`` has each model's result on each slice, and
    ``by_slice`` each slice's differences when the models' detections are swapped at random.
    """
    changes, means = {}, np.column_stack([table[:, -1] for table in by_slice])
    for name, margin in zip(parts[0], margins(means).tolist(), strict=True):
        a, b = parts[0][name], parts[1][name]
        images = len(union(a.dataset.images, b.dataset.images))
        change = _change(a.metrics[metric], b.metrics[metric], margin)
        objects = int(np.count_nonzero(decisions_at(a, *at).matches.counted))
        changes[name] = SliceChange(images, objects, {metric: change})
    return dict(sorted(changes.items(), key=lambda item: -abs(item[1].metrics[metric].delta or 0)))


def _notices(a: Result, b: Result) -> tuple[Notice, ...]:
    """Join both models' notices. One that only one model has says which."""
    shared = [notice for notice in a.notices if notice in b.notices]
    own = (
        Notice(notice.code, f"Model {name}: {notice.message}")
        for name, result in (("A", a), ("B", b))
        for notice in result.notices
        if notice not in shared
    )
    return *shared, *own
