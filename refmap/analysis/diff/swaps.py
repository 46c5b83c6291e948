"""How far two equally good models would differ by chance (:clause:`diff.swaps`).

If the models are equally good, it is an accident which of them gave which output on an image. So
their outputs are swapped on a random half of the images, many times, and scored again. Matching is
per image, so each detection keeps its outcome, and only the counts along the ranking change.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from refmap.analysis.uncertainty.counts import (
    FP,
    TP,
    IndexedOutcomes,
    MetricDecisions,
    decisions_of,
)
from refmap.analysis.uncertainty.pairing import positions, union
from refmap.analysis.workers import parallel_map
from refmap.kernel.arithmetic import rounded_input
from refmap.kernel.counts import Counts, is_defined, values
from refmap.kernel.dataset import Flags, Float64s, Indices
from refmap.kernel.evaluate import Metric, Progress, Result, in_class_set, metrics_of


class Entries(NamedTuple):
    """Detections by class and then by rank, each with its outcome at every threshold."""

    label: Indices
    rank: Indices  # how many of its model's entries, of any class, have a higher score
    image: Indices
    outcome: NDArray[np.int8]  # a row for each detection, and a column for each threshold


def entries_of(
    decisions: MetricDecisions, images: tuple[str, ...], classes: tuple[str, ...]
) -> Entries:
    """List one model's detections that count at some threshold, for merging with the other's.

    ``images`` and ``classes`` are those of both models together, and number the result.
    """
    dataset, order = decisions.dataset, decisions.ranking.order
    outcome = decisions.outcome[:, order]
    counts = (outcome == TP).any(axis=0)
    if decisions.metric.kind == "AP":  # false positives do not matter to recall
        counts |= (outcome == FP).any(axis=0)
    found, rows = dataset.detections, order[counts]
    label = positions(dataset.classes, classes)[found.label[rows]]
    # Ranks stand in for scores, which two models may well have on different scales.
    falling = -rounded_input(found.score[rows], decisions.protocol.arithmetic)
    rank = np.searchsorted(np.sort(falling), falling)
    image = positions(dataset.images, images)[found.image[rows]]
    by_class = np.argsort(label, kind="stable")
    return Entries(label[by_class], rank[by_class], image[by_class], outcome[:, counts].T[by_class])


def merged_order(a: Entries, b: Entries, classes: int) -> Indices:
    """Merge two models' detections into one ranking for each class (:clause:`diff.swaps`).

    Any swap of images between the models can then be scored without sorting again. A detection's
    rank in its own model stands in for its score. The result indexes A's detections, followed by
    B's.
    """
    edges_a, edges_b = (np.searchsorted(each.label, np.arange(classes + 1)) for each in (a, b))
    is_alike = np.zeros(classes, dtype=bool)
    for label in range(classes):
        of_a, of_b = (slice(*edges[label : label + 2]) for edges in (edges_a, edges_b))
        same_images = np.array_equal(a.image[of_a], b.image[of_b])
        is_alike[label] = same_images and np.array_equal(a.outcome[of_a], b.outcome[of_b])
    keys = []
    for each in a, b:
        # Where the models agree on a class, its ranks are all equal, so that no swap changes it.
        rank = each.label * (len(a.rank) + len(b.rank)) + np.where(
            is_alike[each.label], 0, each.rank
        )
        among_equals = np.arange(len(rank)) - np.searchsorted(rank, rank)
        keys.append(np.stack([each.image, among_equals, rank]))
    return np.lexsort(np.hstack(keys))


class Curves:
    """Both models' curves for one area range and max detections, merged in one ranking.

    A swap deals each detection to side 0 or side 1. There is a curve for each side, threshold and
    class.
    """

    def __init__(self, a: MetricDecisions, b: MetricDecisions) -> None:
        images = union(a.dataset.images, b.dataset.images)
        classes = union(a.dataset.classes, b.dataset.classes)
        both = entries_of(a, images, classes), entries_of(b, images, classes)
        merged = Entries._make(map(np.concatenate, zip(*both, strict=True)))
        order = merged_order(*both, len(classes))
        self.image, self.is_of_b = merged.image[order], order >= len(both[0].label)
        class_edges = np.searchsorted(merged.label[order], np.arange(len(classes) + 1))
        self.outcomes = IndexedOutcomes(merged.outcome[order].T, class_edges)
        self.to_find = np.zeros(len(classes), dtype=np.int64)
        self.to_find[: len(a.to_find)] = a.to_find
        self.thresholds = a.metric.thresholds
        self.of_both = self.outcomes.counts(np.ones(len(order), dtype=bool), self.to_find)

    def counts(self, swapped: Flags) -> Counts:
        """Count both models' curves after their detections are exchanged on the ``swapped`` images.

        This is one draw of the permutation test. Model A's curves come first.
        """
        side = self.is_of_b ^ swapped[self.image]
        ones, is_one = self.outcomes.counts(side, self.to_find), side[self.outcomes.true_at]
        zeros = Counts(*(both - one for both, one in zip(self.of_both, ones, strict=True)))
        return Counts(
            np.concatenate([zeros.false_before[~is_one], ones.false_before[is_one]]),
            np.concatenate([zeros.true_positives, ones.true_positives]),
            np.concatenate([zeros.false_positives, ones.false_positives]),
            np.tile(ones.to_find, 2),
        )


class Swapper:
    """The differences between two results' metrics under any swap (:clause:`diff.swaps`)."""

    def __init__(self, a: Result, b: Result, names: Sequence[str]) -> None:
        self.protocol, self.images = a.protocol, union(a.dataset.images, b.dataset.images)
        self.classes = union(a.dataset.classes, b.dataset.classes)
        self.metrics = {name: metrics_of(a.protocol)[name] for name in names}
        # AP50 is read off the curves of AP, and so is the recall at the largest max detections.
        self.curves: dict[object, Curves] = {}
        self.in_class_set: dict[str, Flags] = {}
        by_need = sorted(self.metrics.items(), key=lambda m: (m[1].kind, -len(m[1].thresholds)))
        for name, metric in by_need:
            if self._key(metric) not in self.curves:
                self.curves[self._key(metric)] = Curves(*(decisions_of(r, name) for r in (a, b)))
            self.in_class_set[name] = np.zeros(len(self.classes), dtype=bool)
            for result in a, b:
                listed = positions(result.dataset.classes, self.classes)
                self.in_class_set[name][listed] = in_class_set(metric, result.dataset)
        self.strays = [self._detected_groups(result) for result in (a, b)]

    def _key(self, metric: Metric) -> object:
        """Return a metric's area range and max detections, which decide the curves it reads."""
        return metric.size_range, metric.cap or max(self.protocol.caps, default=None)

    def _detected_groups(self, result: Result) -> tuple[Indices, Indices]:
        """List each detection's image and class, if a detection alone can put a class in the mean.

        Under other protocols the two arrays are empty.
        """
        dataset, found = result.dataset, result.dataset.detections
        rows = slice(None if self.protocol.class_without_truth == "zero-if-detected" else 0)
        image = positions(dataset.images, self.images)[found.image[rows]]
        return image, positions(dataset.classes, self.classes)[found.label[rows]]

    def differences(self, swapped: Flags) -> dict[str, Float64s]:
        """Give each metric's difference, B less A, for each class and last for their mean.

        The models' outputs are exchanged on the images that ``swapped`` marks. Undefined is NaN.
        """
        detected = np.zeros((2, len(self.classes)), dtype=bool)
        for model, (image, label) in enumerate(self.strays):
            detected[model ^ swapped[image], label] = True
        counts = {key: curves.counts(swapped) for key, curves in self.curves.items()}
        tables, differences = {}, {}
        for name, metric in self.metrics.items():
            key = self._key(metric)
            curves = self.curves[key]
            if (key, metric.kind) not in tables:
                table = values(counts[key], metric.kind, self.protocol).astype(float)
                tables[key, metric.kind] = table.reshape(2, len(curves.thresholds), -1)
            rows = [curves.thresholds.index(threshold) for threshold in metric.thresholds]
            by_class = tables[key, metric.kind][:, rows].mean(axis=1)
            defined = self.in_class_set[name] & is_defined(curves.to_find, detected, self.protocol)
            defined = np.broadcast_to(defined, by_class.shape)
            with np.errstate(invalid="ignore"):  # a mean of no classes is NaN
                means = (by_class * defined).sum(axis=1) / defined.sum(axis=1)
            sides = np.column_stack([np.where(defined, by_class, np.nan), means])
            differences[name] = sides[1] - sides[0]
        return differences


def swapped_differences(
    swapper: Swapper, swaps: int, seed: int, jobs: int | None, progress: Progress
) -> Mapping[str, Float64s]:
    """Tabulate each metric's differences: a row with no swap, then one for each random swap.

    A swap exchanges the two models' detections on a random half of the images. The rows show how
    far equally good models would differ by chance.
    """

    def one(index: int) -> dict[str, Float64s]:
        """Score the swap with this index; the index 0 swaps no image."""
        coins = np.random.default_rng([seed, index]).random(len(swapper.images))
        return swapper.differences(coins < (0.5 if index else 0))

    rows = parallel_map(one, range(swaps + 1), jobs=jobs, progress=progress)
    return {name: np.array([row[name] for row in rows]) for name in swapper.metrics}
