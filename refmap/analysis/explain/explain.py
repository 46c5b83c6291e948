"""Every decision behind a result, and AP worked out from them."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from refmap.analysis.arguments import require_whole_number
from refmap.analysis.explain.ap_sum import ap_terms
from refmap.analysis.explain.decisions import (
    TruthOutcome,
    class_aps,
    decisions_at,
    position,
    truth_outcomes,
)
from refmap.analysis.explain.explanation import (
    OUTCOME_NAMES,
    TRUTH_OUTCOME_NAMES,
    ClassExplanation,
    DetectionDecision,
    Explanation,
    TruthDecision,
)
from refmap.analysis.explain.reasons import Reasons
from refmap.kernel.average import mean
from refmap.kernel.curve import hits, positives, precision_envelope, precision_recall
from refmap.kernel.dataset import Boxes, Flags, Indices, group
from refmap.kernel.evaluate import Result
from refmap.kernel.matching import Outcome
from refmap.kernel.ranking import by_class

ROWS_AT_ONCE = 4096  # bounds memory; it has no effect on a result


def explain(
    result: Result,
    *,
    class_name: str | None = None,
    image: str | int | None = None,
    iou: float | None = None,
    size: str = "",
    top: int | None = None,
) -> Explanation:
    """Explain every box, or those of one class, one image or both.

    ``iou`` is one of the result's thresholds, by default the lowest, and ``size`` names an area
    range. With an image and no class, only the classes that have a box there are listed. ``top``
    lists only that many detections of each class, which saves time and memory on a large run.

    >>> import refmap
    >>> truth = [{"boxes": [[0, 0, 10, 10]], "labels": ["cat"]}]
    >>> boxes = [[0, 0, 10, 4], [0, 0, 10, 10]]
    >>> found = [{"boxes": boxes, "labels": ["cat", "cat"], "scores": [0.9, 0.8]}]
    >>> result = refmap.evaluate(refmap.from_arrays(truth, found), "coco")
    >>> [(each.outcome, each.reason) for each in explain(result).classes[0].detections]
    [('false-positive', 'IoU 0.4000 is below 0.5'), ('true-positive', 'matched object 1')]
    """
    if top is not None:
        require_whole_number("top", top, 0)
    return Explainer(result, class_name, image, iou, size).explanation(top)


class Explainer:
    """Explains the boxes of one class, one image or all. It words a row only when it is read."""

    def __init__(
        self,
        result: Result,
        class_name: str | None = None,
        image: str | int | None = None,
        iou: float | None = None,
        size: str = "",
    ) -> None:
        self.decided, self.result, dataset = decisions_at(result, iou, size), result, result.dataset
        self.image = None if image is None else str(image)
        label = None if class_name is None else position(dataset.classes, class_name, "class")
        index = None if image is None else position(dataset.images, str(image), "image")
        self._wanted = _within(dataset.detections, label, index)
        truths = np.flatnonzero(_within(dataset.truths, label, index))
        truths = truths[np.argsort(dataset.truths.label[truths], kind="stable")]
        edges = np.searchsorted(dataset.truths.label[truths], np.arange(1, len(dataset.classes)))
        self._ranked, self._truths = by_class(result.ranking, dataset), np.split(truths, edges)
        self._to_find = positives(self.decided.matches, dataset).tolist()
        self._truth_outcome = truth_outcomes(self.decided)
        self.labels = list(range(len(dataset.classes))) if label is None else [label]
        if label is None and index is not None:
            self.labels = [k for k in self.labels if self.has_boxes(k)]

    def has_boxes(self, label: int) -> bool:
        """Tell whether a class has an object or a detection among the boxes that were asked for."""
        return bool(len(self._truths[label]) or self._wanted[self._ranked[label]].any())

    def explanation(self, top: int | None = None, top_truths: int | None = None) -> Explanation:
        """Explain at most ``top`` detections of each class, and ``top_truths`` of its objects."""
        result, dataset, matches = self.result, self.result.dataset, self.decided.matches
        detections = {k: self._ranked[k][self._wanted[self._ranked[k]]] for k in self.labels}
        truths = {k: self._truths[k] for k in self.labels}
        if top_truths is not None:
            outcome = self._truth_outcome  # missed objects come first, and found ones last
            later = np.select(
                [outcome == TruthOutcome.MISSED, outcome == TruthOutcome.FOUND], [0, 2], 1
            )
            truths = {
                k: r[np.argsort(later[r], kind="stable")][:top_truths] for k, r in truths.items()
            }
        reasons = self._reasons([rows[:top] for rows in detections.values()], [*truths.values()])
        aps = class_aps(matches, dataset, result.ranking, result.protocol)

        def one_class(k: int) -> ClassExplanation:
            to_find, hit = self._to_find[k], hits(matches, self._ranked[k])
            curve = precision_recall(hit, to_find, result.protocol) if to_find else None
            return ClassExplanation(
                name=dataset.classes[k],
                counted_truths=to_find,
                ap=aps[dataset.classes[k]],
                detection_outcomes=_counts(matches.outcome[detections[k]], OUTCOME_NAMES),
                truth_outcomes=_counts(self._truth_outcome[self._truths[k]], TRUTH_OUTCOME_NAMES),
                detections=tuple(islice(self._detection_rows(k, reasons), top)),
                truths=tuple(self._truth_rows(truths[k], reasons)),
                terms=() if curve is None else ap_terms(curve, result.protocol),
            )

        return Explanation(
            iou=self.decided.iou,
            size=self.decided.size,
            image=self.image,
            ap=mean(aps.values(), result.protocol),
            truth_box_form=dataset.truths.form,
            detection_box_form=dataset.detections.form,
            classes=tuple(map(one_class, self.labels)),
        )

    def every_row(self) -> Iterator[tuple[str, DetectionDecision | TruthDecision]]:
        """Yield each class's ranked detections and then its objects, each with the class's name."""
        reasons = self._reasons([np.flatnonzero(self._wanted)], self._truths)
        for k in self.labels:
            name = self.result.dataset.classes[k]
            yield from ((name, row) for row in self._detection_rows(k, reasons))
            yield from ((name, row) for row in self._truth_rows(self._truths[k], reasons))

    def _reasons(self, detections: list[Indices], truths: list[Indices]) -> Reasons:
        """Prepare the reasons for the outcomes of these rows of detections and of objects.

        The other detections of those objects' images and classes are taken in too, since an
        object's reason may name any of them.
        """
        dataset, none = self.result.dataset, np.zeros(0, dtype=int)
        groups = group(dataset.truths, dataset)[np.concatenate([none, *truths])]
        needed = np.isin(group(dataset.detections, dataset), groups)
        needed[np.concatenate([none, *detections])] = True
        return Reasons(self.decided, np.flatnonzero(needed))

    def _detection_rows(self, label: int, reasons: Reasons) -> Iterator[DetectionDecision]:
        """Yield a class's wanted detections, best first, each with its point on the curve."""
        dataset, ranked, to_find = self.result.dataset, self._ranked[label], self._to_find[label]
        boxes, outcomes = dataset.detections, self.decided.matches.outcome[ranked]
        counted = outcomes <= Outcome.FALSE_POSITIVE.value
        hit = hits(self.decided.matches, ranked)
        # Without objects there is no recall, but precision still runs.
        curve = precision_recall(hit, max(to_find, 1), self.result.protocol)
        found, envelope = np.cumsum(hit), precision_envelope(curve.precision)
        ranks = np.where(counted, np.cumsum(counted), 0)
        columns = ranked, outcomes, ranks, boxes.record[ranked], boxes.image[ranked]
        for row, outcome, rank, record, image in _rows(columns, self._wanted[ranked]):
            link, reason, clause = reasons.of_detection(row)
            yield DetectionDecision(
                detection=record + 1,
                image=dataset.images[image],
                box=tuple(boxes.box[row].tolist()),
                score=boxes.score.item(row),
                truth=None if link is None else dataset.truths.record.item(link.truth) + 1,
                iou=None if link is None else link.overlap,
                outcome=OUTCOME_NAMES[outcome],
                reason=reason,
                clause=clause,
                rank=rank or None,
                true_positives=found.item(rank - 1) if rank else None,
                false_positives=rank - found.item(rank - 1) if rank else None,
                precision=curve.precision.item(rank - 1) if rank else None,
                recall=curve.recall.item(rank - 1) if rank and to_find else None,
                envelope=envelope.item(rank - 1) if rank else None,
            )

    def _truth_rows(self, rows: Indices, reasons: Reasons) -> Iterator[TruthDecision]:
        """Yield the outcome of each of these objects, with its reason."""
        dataset = self.result.dataset
        truths, records = dataset.truths, dataset.detections.record
        for row in map(int, rows):
            link, reason, clause = reasons.of_truth(row)
            yield TruthDecision(
                truth=truths.record.item(row) + 1,
                image=dataset.images[truths.image[row]],
                box=tuple(truths.box[row].tolist()),
                detection=None if link is None else records.item(link.detection) + 1,
                iou=None if link is None else link.overlap,
                outcome=TRUTH_OUTCOME_NAMES[self._truth_outcome[row]],
                reason=reason,
                clause=clause,
            )


def _within(boxes: Boxes, label: int | None, image: int | None) -> Flags:
    """Mark the boxes of one class and one image; ``None`` stands for any."""
    wanted = np.ones(len(boxes), dtype=bool)
    if label is not None:
        wanted &= boxes.label == label
    if image is not None:
        wanted &= boxes.image == image
    return wanted


def _counts(outcomes: NDArray[np.int8], names: list[str]) -> dict[str, int]:
    """Count how often each outcome occurs, by its name."""
    return dict(zip(names, np.bincount(outcomes, minlength=len(names)).tolist(), strict=True))


def _rows(columns: tuple[NDArray[Any], ...], wanted: Flags) -> Iterator[list[int]]:
    """Yield the wanted rows of some columns as lists, converting only a block at a time."""
    table = np.column_stack(columns)[wanted]
    for start in range(0, len(table), ROWS_AT_ONCE):
        yield from table[start : start + ROWS_AT_ONCE].tolist()
