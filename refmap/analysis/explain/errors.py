"""Why the false positives are false, and what AP each kind of error costs (after TIDE)."""

from dataclasses import dataclass, field, replace
from enum import IntEnum
from numbers import Real
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from refmap.analysis.explain.decisions import (
    Decisions,
    TruthOutcome,
    class_aps,
    decisions_at,
    first_of_each,
    greatest,
    joined,
    roles_of,
    truth_outcomes,
)
from refmap.analysis.max_detections import MaxDetectionsCost, max_detections_cost
from refmap.exceptions import InputError
from refmap.kernel import matching
from refmap.kernel.arithmetic import Number, constant, rounded_input
from refmap.kernel.average import mean
from refmap.kernel.dataset import Dataset, Flags, Indices, Truths
from refmap.kernel.evaluate import Result
from refmap.kernel.matching import NO_TRUTH, Matches, Outcome
from refmap.kernel.pairs import Pairs, pairs_in_blocks
from refmap.kernel.ranking import rank
from refmap.spelling import option

NO_ERROR = -1
BACKGROUND_IOU = 0.1


class ErrorKind(IntEnum):
    """The kinds of false positive."""

    LOCALISATION = 0
    CLASS = 1
    BOTH = 2
    DUPLICATE = 3
    BACKGROUND = 4


@dataclass(frozen=True, kw_only=True)
class ErrorCost:
    """How many errors there are, and the AP gained by fixing them and nothing else.

    ``gain`` is ``None`` where AP is undefined before or after the fix.
    """

    count: int
    gain: Number | None


@dataclass(frozen=True, eq=False, kw_only=True)
class ErrorAnalysis:
    """The errors at one threshold.

    ``kinds`` has the keys ``localisation``, ``class``, ``both``, ``duplicate``, ``background`` and
    ``missed``, and ``totals`` has ``false-positives`` and ``false-negatives``. ``per_class`` has
    all eight for each class, with the gain in that class's own AP. ``max_detections`` is set if the
    protocol's limit on detections drops some that would have found objects. Those objects count as
    missed.
    """

    iou: float
    size: str
    background: float
    ap: Number | None
    kinds: dict[str, ErrorCost]
    totals: dict[str, ErrorCost]
    per_class: dict[str, dict[str, ErrorCost]] = field(repr=False)
    max_detections: MaxDetectionsCost | None = None


class SortedErrors(NamedTuple):
    """Each error's kind, and what a fix would make of it."""

    kind: NDArray[np.int8]  # for each detection, its ErrorKind, or NO_ERROR
    target: Indices  # for each detection, the object that it is aimed at, or NO_TRUTH
    claim: Indices  # for each detection, the object that it finds once fixed, or NO_TRUTH
    unfound: Flags  # for each object, whether it is a false negative
    missed: Flags  # for each object, whether it is a false negative that nothing claims


class Fix(NamedTuple):
    """The dataset and matches after some errors are fixed, and the class of each fixed error."""

    labels: Indices
    dataset: Dataset
    matches: Matches


def analyse_errors(
    result: Result, *, iou: float | None = None, size: str = "", background: float = BACKGROUND_IOU
) -> ErrorAnalysis:
    """Sort the errors into kinds, and give the AP that each kind costs (:clause:`errors.gain`).

    ``iou`` is one of the result's thresholds, by default the lowest, and ``size`` names an area
    range. A false positive whose IoU with every object is below ``background`` is a background
    error. For an IoU of exactly that value, see :clause:`errors.background`.

    The kinds are TIDE's (Bolya et al., 2020). Here a loose box outranks the true positive:

    >>> import refmap
    >>> truth = [{"boxes": [[0, 0, 10, 10]], "labels": ["cat"]}]
    >>> boxes = [[0, 0, 10, 4], [0, 0, 10, 10]]
    >>> found = [{"boxes": boxes, "labels": ["cat", "cat"], "scores": [0.9, 0.8]}]
    >>> result = refmap.evaluate(refmap.from_arrays(truth, found), "coco")
    >>> analyse_errors(result).kinds["localisation"]
    ErrorCost(count=1, gain=0.5)
    """
    if not isinstance(background, Real) or not 0 < background <= 1:
        raise InputError(f"{option('background', background)} must be an IoU above 0 and at most 1")
    decided = decisions_at(result, iou, size)
    return costs_of(decided, sort_errors(decided, background), background)


def costs_of(decided: Decisions, found: SortedErrors, background: float) -> ErrorAnalysis:
    """Count the errors of each kind, and measure the AP gained by fixing that kind alone."""
    result, dataset, protocol = decided.result, decided.result.dataset, decided.result.protocol
    before = class_aps(decided.matches, dataset, result.ranking, protocol)
    ap = mean(before.values(), protocol)
    costs: dict[str, ErrorCost] = {}
    per_class: dict[str, dict[str, ErrorCost]] = {name: {} for name in dataset.classes}
    for kind, fix in fixes(decided, found).items():
        ranking = result.ranking if fix.dataset is dataset else rank(fix.dataset, protocol)
        after = class_aps(fix.matches, fix.dataset, ranking, protocol)
        costs[kind] = _cost(len(fix.labels), ap, mean(after.values(), protocol))
        counts = np.bincount(fix.labels, minlength=len(dataset.classes)).tolist()
        for name, count in zip(dataset.classes, counts, strict=True):
            per_class[name][kind] = _cost(count, before[name], after[name])
    totals = {name: costs.pop(name) for name in ("false-positives", "false-negatives")}
    return ErrorAnalysis(
        iou=decided.iou,
        size=decided.size,
        background=background,
        ap=ap,
        kinds=costs,
        totals=totals,
        per_class=per_class,
        max_detections=max_detections_cost(result, (decided.iou,), decided.size),
    )


def _cost(count: int, before: Number | None, after: Number | None) -> ErrorCost:
    """Pair a count of errors with the rise in AP from their fix, if both APs are defined."""
    return ErrorCost(count=count, gain=None if before is None or after is None else after - before)


def sort_errors(decided: Decisions, background: float) -> SortedErrors:
    """Give each false positive the first kind of error that fits, and find the missed objects.

    The order is :clause:`errors.localisation`, :clause:`errors.class`, :clause:`errors.duplicate`,
    :clause:`errors.background` and :clause:`errors.both`; then comes :clause:`errors.missed`.
    """
    protocol, matches = decided.result.protocol, decided.matches
    false = matches.outcome == Outcome.FALSE_POSITIVE.value
    low, high = constant(background, protocol.arithmetic), decided.computed_threshold
    own, other = nearest_objects(decided, np.flatnonzero(false), min(low, high))
    own_passes = matching.passes(own.overlap, high, protocol)
    misplaced = own.at(~own_passes & (own.overlap >= low))
    misnamed = other.at(matching.passes(other.overlap, high, protocol))

    # From the last test to the first, so that the first that fits is the one that stays.
    kind = np.where(false, ErrorKind.BACKGROUND, NO_ERROR).astype(np.int8)
    kind[other.detection[other.overlap > low]] = ErrorKind.BOTH
    kind[own.detection[own_passes]] = ErrorKind.DUPLICATE
    target = np.full(len(kind), NO_TRUTH)
    for aimed, name in [(misnamed, ErrorKind.CLASS), (misplaced, ErrorKind.LOCALISATION)]:
        kind[aimed.detection], target[aimed.detection] = name, aimed.truth

    unfound = truth_outcomes(decided) == TruthOutcome.MISSED.value
    claim = first_claims(decided.result, target, unfound)
    return SortedErrors(
        kind, target, claim, unfound, unfound & ~np.isin(np.arange(len(unfound)), claim)
    )


def nearest_objects(decided: Decisions, detections: Indices, floor: Number) -> tuple[Pairs, Pairs]:
    """Pair each detection with the object it overlaps most, of its own class and of another.

    Overlaps below ``floor`` are left out (:clause:`errors.overlaps`).
    """
    result, dataset = decided.result, decided.result.dataset
    roles, truths, found = roles_of(result, ""), dataset.truths, dataset.detections
    class_blind = replace(
        dataset,
        truths=replace(truths, label=np.zeros_like(truths.label)),
        detections=replace(found, label=np.zeros_like(found.label)),
    )

    same_object = _same_object(truths) if result.protocol.verified_only else np.empty(0, int)

    def own_class(pairs: Pairs) -> Flags:
        return np.asarray(found.label[pairs.detection] == truths.label[pairs.truth])

    def best(pairs: Pairs) -> Pairs:
        """Keep each detection's best counted object of its own class, and its best of another."""
        pairs = pairs.at((roles.counted & ~roles.group)[pairs.truth])
        if result.protocol.verified_only:  # an object may be listed once for each of its classes
            pair = pairs.detection * len(truths) + same_object[pairs.truth]
            pairs = pairs.at(own_class(pairs) | ~np.isin(pair, pair[own_class(pairs)]))
        pairs = pairs.at(greatest(pairs, 2 * pairs.detection + own_class(pairs)))
        pairs = matching.by_preference(pairs, result.ranking, roles, result.protocol)
        return first_of_each(pairs, 2 * pairs.detection + own_class(pairs))

    pairs = joined(map(best, pairs_in_blocks(class_blind, detections, floor, result.protocol)))
    return pairs.at(own_class(pairs)), pairs.at(~own_class(pairs))


def _same_object(truths: Truths) -> Indices:
    """Number the objects so that those with the same image and box share a number.

    Open Images may list one object once for each of its classes, and a detection of one of them is
    no confusion with the others.
    """
    keys = np.column_stack([truths.image, truths.box])
    return np.unique(keys, axis=0, return_inverse=True)[1].ravel()


def first_claims(result: Result, target: Indices, unfound: Flags) -> Indices:
    """Give each unfound object to the highest-scoring error aimed at it (:clause:`errors.claims`).

    ``target`` and the returned array hold an object's row for each detection, or ``NO_TRUTH``.
    """
    aimed = np.flatnonzero(np.isin(target, np.flatnonzero(unfound)))
    score = rounded_input(result.dataset.detections.score[aimed], result.protocol.arithmetic)
    aimed = aimed[np.argsort(-score, kind="stable")]
    truths, first = np.unique(target[aimed], return_index=True)
    claim = np.full(len(target), NO_TRUTH)
    claim[aimed[first]] = truths
    return claim


def fixes(decided: Decisions, found: SortedErrors) -> dict[str, Fix]:
    """Fix each kind of error alone, and also all false positives and all false negatives.

    The last two are :clause:`errors.totals`.
    """
    dataset, matches = decided.result.dataset, decided.matches
    no_claims = np.full_like(found.claim, NO_TRUTH)
    return {
        **{k.name.lower(): _fix(dataset, matches, found.kind == k, found.claim) for k in ErrorKind},
        "missed": _without_counting(dataset, matches, found.missed),
        "false-positives": _fix(dataset, matches, found.kind != NO_ERROR, no_claims),
        "false-negatives": _without_counting(dataset, matches, found.unfound),
    }


def _fix(dataset: Dataset, matches: Matches, errors: Flags, claim: Indices) -> Fix:
    """Make each error that claims an object a true positive, and ignore the other errors.

    See :clause:`errors.gain`.

    The AP that this gains is the cost of those errors. ``claim`` has, for each detection, the
    unfound object that it would find once fixed, or ``NO_TRUTH``.
    """
    detections, finds = dataset.detections, errors & (claim != NO_TRUTH)
    outcome, label = matches.outcome.copy(), detections.label.copy()
    outcome[errors] = Outcome.ABSORBED
    outcome[finds] = Outcome.TRUE_POSITIVE
    label[finds] = dataset.truths.label[claim[finds]]
    if np.any(label != detections.label):
        dataset = replace(dataset, detections=replace(detections, label=label))
    fixed = Matches(np.where(finds, claim, matches.truth), outcome, matches.counted)
    return Fix(detections.label[errors], dataset, fixed)


def _without_counting(dataset: Dataset, matches: Matches, truths: Flags) -> Fix:
    """Fix some false negatives by no longer counting them in recall (:clause:`errors.missed`)."""
    fixed = matches._replace(counted=matches.counted & ~truths)
    return Fix(dataset.truths.label[truths], dataset, fixed)
