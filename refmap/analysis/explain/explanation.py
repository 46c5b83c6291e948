"""What :func:`refmap.explain` returns."""

from dataclasses import dataclass, field
from enum import IntEnum

from refmap.analysis.explain.ap_sum import Term
from refmap.analysis.explain.decisions import TruthOutcome
from refmap.conventions import BoxForm
from refmap.kernel.arithmetic import Number
from refmap.kernel.matching import Outcome


def _names(outcomes: type[IntEnum]) -> list[str]:
    """List the outcomes' names, each at the index of its value."""
    return [outcome.name.lower().replace("_", "-") for outcome in outcomes]


OUTCOME_NAMES, TRUTH_OUTCOME_NAMES = _names(Outcome), _names(TruthOutcome)


@dataclass(frozen=True, kw_only=True, slots=True)
class DetectionDecision:
    """One detection. Boxes are numbered from 1, by their position in the input.

    ``outcome`` is ``true-positive``, ``false-positive``, ``absorbed``, ``out-of-range``,
    ``capped``, ``deleted``, ``unverified`` or ``not-exhaustive``. ``absorbed`` means a match with
    an ignored object, and ``capped`` that it is beyond max detections. ``truth`` is the object that
    it matched or came nearest (:clause:`explain.best-truth`). The fields from ``rank`` on are its
    point on the whole class's curve, or ``None`` if it is not counted.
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
    """One ground-truth object, with the detection that found it or else overlaps it most.

    ``outcome`` is ``found``, ``missed``, ``crowd``, ``difficult``, ``out-of-range``, ``ignored``
    or ``deleted``.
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
    """One class: its ranked detections, its objects, and the terms that sum to its AP.

    ``counted_truths``, ``ap`` and ``terms`` are always those of all images. ``detection_outcomes``
    and ``truth_outcomes`` say how many boxes have each outcome. If one image was asked for, they
    count only that image. They include the detections that ``top`` leaves off the list.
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
    """What became of each box at one IoU threshold.

    ``ap`` is always the mean over all classes, even if ``classes`` lists only one.
    """

    iou: float
    size: str
    image: str | None
    ap: Number | None
    truth_box_form: BoxForm
    detection_box_form: BoxForm
    classes: tuple[ClassExplanation, ...] = field(repr=False)
