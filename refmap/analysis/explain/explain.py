"""Every decision behind a result, and AP worked out from them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import TypeAlias, TypeVar

import numpy as np

from refmap.analysis.explain.ap_sum import Term, ap_terms
from refmap.analysis.explain.decisions import (
    Decisions,
    TruthOutcome,
    class_aps,
    decisions_at,
    position,
)
from refmap.analysis.explain.reasons import Reasons
from refmap.conventions import BoxForm
from refmap.exceptions import InputError
from refmap.kernel.arithmetic import Number
from refmap.kernel.average import mean
from refmap.kernel.curve import Curve, hits, positives, precision_envelope, precision_recall
from refmap.kernel.dataset import Boxes, Flags, Indices
from refmap.kernel.evaluate import Result
from refmap.kernel.matching import Outcome
from refmap.kernel.ranking import by_class

_Outcome = TypeVar("_Outcome", Outcome, TruthOutcome)
# Rank, TP, FP, precision, recall and envelope.
_Running: TypeAlias = tuple[
    int | None, int | None, int | None, Number | None, Number | None, Number | None
]

OUTCOME_NAMES = {outcome: outcome.name.lower().replace("_", "-") for outcome in Outcome}
TRUTH_OUTCOME_NAMES = {outcome: outcome.name.lower().replace("_", "-") for outcome in TruthOutcome}


@dataclass(frozen=True, kw_only=True, slots=True)
class DetectionDecision:
    """One detection. Boxes are numbered from 1, by their place in the input.

    ``outcome`` is ``true-positive``, ``false-positive``, ``absorbed``, ``out-of-range`` or
    ``capped``. ``truth`` is its best truth (:clause:`explain.best-truth`). The fields from ``rank``
    on are its point on the whole class's curve, or ``None`` if it is not counted.
    """

    detection: int
    image: str
    box: tuple[float, ...]
    score: float
    truth: int | None
    iou: Number | None
    outcome: str
    reason: str
    clause: str
    rank: int | None
    true_positives: int | None
    false_positives: int | None
    precision: Number | None
    recall: Number | None
    envelope: Number | None


@dataclass(frozen=True, kw_only=True, slots=True)
class TruthDecision:
    """One truth, with the detection that found it or else overlaps it most.

    ``outcome`` is ``found``, ``missed``, ``crowd``, ``difficult`` or ``out-of-range``.
    """

    truth: int
    image: str
    box: tuple[float, ...]
    detection: int | None
    iou: Number | None
    outcome: str
    reason: str
    clause: str


@dataclass(frozen=True, kw_only=True)
class ClassExplanation:
    """One class: its ranked detections, its truths, and the terms that sum to its AP.

    ``counted_truths``, ``ap`` and ``terms`` are always those of all images. The two ``outcomes``
    count the boxes that were asked for, listed or not.
    """

    name: str
    counted_truths: int
    ap: Number | None
    detection_outcomes: dict[str, int]
    truth_outcomes: dict[str, int]
    detections: tuple[DetectionDecision, ...] = field(repr=False)
    truths: tuple[TruthDecision, ...] = field(repr=False)
    terms: tuple[Term, ...] = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class Explanation:
    """The decisions at one threshold. ``ap`` is the mean over all classes, listed or not."""

    iou: float
    size: str
    image: str | None
    ap: Number | None
    truth_box_form: BoxForm
    detection_box_form: BoxForm
    classes: tuple[ClassExplanation, ...] = field(repr=False)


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

    ``iou`` is one of the result's thresholds, by default the lowest, and ``size`` names a size
    range. With an image and no class, only the classes that have a box there are listed. ``top``
    lists only that many detections of each class, which saves time and memory on a large run.
    """
    if top is not None and top < 0:
        raise InputError(f"top is {top}, but must be a number of detections, or None for all")
    decided, dataset = decisions_at(result, iou, size), result.dataset
    label = None if class_name is None else position(dataset.classes, class_name, "class")
    index = None if image is None else position(dataset.images, str(image), "image")
    detections, truths = (_within(b, label, index) for b in (dataset.detections, dataset.truths))
    if label is not None:
        labels = [label]
    elif index is not None:
        present = dataset.detections.label[detections], dataset.truths.label[truths]
        labels = np.union1d(*present).tolist()
    else:
        labels = list(range(len(dataset.classes)))
    reasons = Reasons(decided, np.flatnonzero(detections))
    aps = class_aps(decided.matches, dataset, result.ranking, result.protocol)
    ranked, to_find = (
        by_class(result.ranking, dataset),
        positives(decided.matches, dataset).tolist(),
    )

    def one_class(k: int) -> ClassExplanation:
        hit = hits(decided.matches, ranked[k])
        # Without truths there is no recall, but precision still runs.
        curve = precision_recall(hit, max(to_find[k], 1), result.protocol)
        running = _running(hit, curve, has_recall=to_find[k] > 0)
        own_truths = np.flatnonzero(truths & (dataset.truths.label == k))
        own_detections = ranked[k][detections[ranked[k]]]
        listed = _detections(decided, reasons, ranked[k], detections, running)
        return ClassExplanation(
            name=dataset.classes[k],
            counted_truths=to_find[k],
            ap=aps[dataset.classes[k]],
            detection_outcomes=_counts(reasons.outcome, own_detections, OUTCOME_NAMES),
            truth_outcomes=_counts(reasons.truth_outcome, own_truths, TRUTH_OUTCOME_NAMES),
            detections=tuple(islice(listed, top)),
            truths=tuple(_truths(decided, reasons, own_truths)),
            terms=ap_terms(curve, result.protocol) if to_find[k] else (),
        )

    return Explanation(
        iou=decided.iou,
        size=size,
        image=None if image is None else str(image),
        ap=mean(aps.values(), result.protocol),
        truth_box_form=dataset.truths.form,
        detection_box_form=dataset.detections.form,
        classes=tuple(map(one_class, labels)),
    )


def _within(boxes: Boxes, label: int | None, image: int | None) -> Flags:
    wanted = np.ones(len(boxes), dtype=bool)
    if label is not None:
        wanted &= boxes.label == label
    if image is not None:
        wanted &= boxes.image == image
    return wanted


def _counts(
    outcomes: Sequence[_Outcome], rows: Indices, names: Mapping[_Outcome, str]
) -> dict[str, int]:
    counts = Counter(outcomes[row] for row in rows.tolist())
    return {name: counts[outcome] for outcome, name in names.items()}


def _running(hit: Flags, curve: Curve, *, has_recall: bool) -> Iterator[_Running]:
    """The curve, a point at a time."""
    return zip(
        range(1, len(hit) + 1),
        np.cumsum(hit).tolist(),
        np.cumsum(~hit).tolist(),
        curve.precision.tolist(),
        curve.recall.tolist() if has_recall else [None] * len(hit),
        precision_envelope(curve.precision).tolist(),
        strict=True,
    )


def _detections(
    decided: Decisions, reasons: Reasons, ranked: Indices, wanted: Flags, curve: Iterator[_Running]
) -> Iterator[DetectionDecision]:
    dataset = decided.result.dataset
    boxes = dataset.detections
    columns = ranked, wanted[ranked], *(c[ranked] for c in (boxes.record, boxes.image, boxes.score))
    for row, is_wanted, record, image, score in zip(*(c.tolist() for c in columns), strict=True):
        outcome = reasons.outcome[row]
        counted = outcome in (Outcome.TRUE_POSITIVE, Outcome.FALSE_POSITIVE)
        rank, true, false, precision, recall, envelope = next(curve) if counted else (None,) * 6
        if not is_wanted:
            continue
        link, reason, clause = reasons.of_detection(row)
        yield DetectionDecision(
            detection=record + 1,
            image=dataset.images[image],
            box=tuple(boxes.box[row].tolist()),
            score=score,
            truth=None if link is None else int(dataset.truths.record[link.truth]) + 1,
            iou=None if link is None else link.overlap,
            outcome=OUTCOME_NAMES[outcome],
            reason=reason,
            clause=clause,
            rank=rank,
            true_positives=true,
            false_positives=false,
            precision=precision,
            recall=recall,
            envelope=envelope,
        )


def _truths(decided: Decisions, reasons: Reasons, rows: Indices) -> Iterator[TruthDecision]:
    dataset = decided.result.dataset
    for row in rows.tolist():
        link, reason, clause = reasons.of_truth(row)
        yield TruthDecision(
            truth=int(dataset.truths.record[row]) + 1,
            image=dataset.images[dataset.truths.image[row]],
            box=tuple(dataset.truths.box[row].tolist()),
            detection=None if link is None else int(dataset.detections.record[link.detection]) + 1,
            iou=None if link is None else link.overlap,
            outcome=TRUTH_OUTCOME_NAMES[reasons.truth_outcome[row]],
            reason=reason,
            clause=clause,
        )
