"""Every notice about an evaluation, with what it does to the number where that is cheap to say."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from refmap.analysis.diagnose.notice import garbling_notices
from refmap.analysis.figures import number
from refmap.analysis.uncertainty.ties import quick_tie_range
from refmap.conventions import is_mean_over_classes
from refmap.formats.notices import protocol_notices
from refmap.kernel.arithmetic import Number, rounded_input
from refmap.kernel.curve import positives
from refmap.kernel.dataset import Dataset, Notice
from refmap.kernel.evaluate import Result, metrics_of
from refmap.kernel.matching import Outcome
from refmap.kernel.shapes.ragged import firsts
from refmap.lookup import differences
from refmap.protocols import COCO, PROTOCOLS
from refmap.steps import evaluate

# A run with at most this many pairs of a detection and an object is matched again for a notice.
SMALL_RUN_PAIRS = 200_000
# On a larger run some scores are always equal. They get a notice if they could move AP this far.
SLIGHT = 5e-4
ID_FAULTS = ("annotation-id-zero", "duplicate-annotation-ids")  # each is also a mistake's name
SCOPE = {"thresholds", "classes", "images"}  # a protocol that changes only these is the same tool

# For a notice's code: the other way to treat its subject, in words and as a convention.
ALTERNATIVES: dict[str, tuple[str, dict[str, Any]]] = {
    "detections-capped": ("With no maximum", {"caps": ()}),
    "difficult-flag-unread": ("With it read", {"difficult": "competes"}),
    "crowd-flag-unread": ("With it read", {"crowd": "last-resort"}),
}


def result_notices(result: Result) -> tuple[Notice, ...]:
    """Return every notice of an evaluation: about the input, the protocol and equal scores."""
    return *_notices_about_files(result), *tie_notices(result)


def input_notices(dataset: Dataset, result: Result) -> tuple[Notice, ...]:
    """Return the notices about the input and the protocol, with their effects on the metric."""
    return with_effects(dataset, result, _notices_about_files(result))


def _notices_about_files(result: Result) -> tuple[Notice, ...]:
    """Return the notices about the files, and about what the protocol did with them."""
    return *result.dataset.notices, *garbling_notices(result), *protocol_notices(result)


def with_effects(
    dataset: Dataset, result: Result, notices: tuple[Notice, ...]
) -> tuple[Notice, ...]:
    """Add to each notice what its subject does to the result's first metric, where that is known.

    A notice about faulty annotation ids gets what pycocotools prints instead, for the first COCO
    metric that they move. This evaluates the dataset again, so only commands and reports ask for
    it.
    """
    faults = [notice.code for notice in notices if notice.code in ID_FAULTS]
    faults = faults if result.protocol.shape == "box" and not dataset.inverted else []
    effects = dict.fromkeys(faults, _effect_in_pycocotools(dataset, faults)) if faults else {}
    metric, value = next(iter(result.metrics.items()))
    if value is not None and not result.protocol.mistakes:  # a mistake may hide the other rule
        effects |= _effects_of_other_rules(dataset, result, metric, value, notices)
    return tuple(
        replace(n, message=f"{n.message} {effects[n.code]}") if n.code in effects else n
        for n in notices
    )


def _effect_in_pycocotools(dataset: Dataset, faults: list[str]) -> str:
    """Say what pycocotools prints for a file with an annotation id of 0 or with repeated ids.

    The sentence names the first COCO metric that these faults move, with its right value.
    """
    # Imported here, since few files have these faults and every evaluation loads this module.
    from refmap.analysis.variants.mistakes import mistake
    from refmap.analysis.variants.variant import Variant, run

    tool = Variant("coco", COCO, mistakes=tuple(map(mistake, faults)))
    cause = " with both of its faults" if len(faults) > 1 else ""
    for only in ["AP"], None:
        printed = run(dataset, tool, only).metrics
        for name, right in evaluate(dataset, COCO, only=only).metrics.items():
            if number(printed[name]) != number(right):
                digits = 3 if number(printed[name], 3) != number(right, 3) else 6
                return (
                    f"For COCO's {name}, pycocotools prints {number(printed[name], digits)} for"
                    f" this file{cause}; the right value is {number(right, digits)}."
                )
    return "With these detections, none of its 12 numbers moves in the first six decimals."


def _effects_of_other_rules(
    dataset: Dataset, result: Result, metric: str, value: Number, notices: tuple[Notice, ...]
) -> dict[str, str]:
    """Say what the metric would be with no max detections, or with an unread flag read.

    The result maps the code of each such notice to one sentence. It is empty for a large dataset,
    which would be slow to evaluate again.
    """
    effects = {}
    for notice in notices:
        if notice.code in ALTERNATIVES and _is_small(dataset):
            words, change = ALTERNATIVES[notice.code]
            protocol = replace(result.protocol, **change)
            if metric in metrics_of(protocol):
                other = evaluate(dataset, protocol, only=[metric]).metrics[metric]
                moved = f"is {number(other)}, not" if number(other) != number(value) else "stays"
                effects[notice.code] = f"{words}, {metric} {moved} {number(value)}."
    return effects


def _is_small(dataset: Dataset) -> bool:
    """Tell whether a dataset has so few pairs of boxes that matching again is cheap."""
    objects, detections = (
        np.bincount(boxes.image, minlength=len(dataset.images))
        for boxes in (dataset.truths, dataset.detections)
    )
    return bool(np.sum((objects + 1) * detections) <= SMALL_RUN_PAIRS)


def tie_notices(result: Result) -> Iterator[Notice]:
    """Yield a notice if the order of equal scores moves the result's first metric."""
    metric, value = next(iter(result.metrics.items()))
    if value is None or not is_mean_over_classes(result.protocol):
        return
    if effect := _effect_of_ties(result, metric, value):
        unstable = [
            f" The tool behind {name} sorts unstably, so it has no fixed answer on equal scores."
            for name, tool in PROTOCOLS.items()
            if tool.unstable_sort and differences(tool.protocol, result.protocol).keys() <= SCOPE
        ]
        yield Notice("tied-scores", f"{effect}{''.join(unstable)} See `refmap firmness`.")


def _effect_of_ties(result: Result, metric: str, value: Number) -> str | None:
    """Say in a sentence how other orders of equal scores move the metric.

    It returns ``None`` if none does, or if the run is large and its ties can move AP only slightly.
    """
    thorough = _is_small(result.dataset)
    if not thorough and _weight_of_ties(result) < SLIGHT:
        return None
    if (found := quick_tie_range(result, metric, thorough)) is None:
        return None
    low, high, complete, in_doubt = found
    if number(low) != number(high):
        runs = "runs" if complete else "runs at least"
        return (
            f"{metric} rests on the order of equal scores. It is {number(value)} here; over all"
            f" orders it {runs} from {number(low)} to {number(high)}."
        )
    if in_doubt:
        return f"The order of equal scores may move {metric}, though no order that was tried does."
    return None


def _weight_of_ties(result: Result) -> float:
    """Estimate cheaply how far AP would move if each TP overtook all detections of its own score.

    Overtaking ``m`` others at rank ``k`` changes a precision by at most the share ``m / k``.

    On a large run, it decides whether equal scores are worth the work of a notice.
    """
    dataset, order = result.dataset, result.ranking.order
    matches = next(iter(result.matches.values()))
    score = rounded_input(dataset.detections.score[order], result.protocol.arithmetic)
    class_start = firsts(np.bincount(dataset.detections.label))
    is_edge = np.ones(len(order) + 1, dtype=bool)  # of a run of equal scores within a class
    is_edge[1:-1] = score[1:] != score[:-1]
    is_edge[class_start] = True
    edges = np.flatnonzero(is_edge)
    hits = np.flatnonzero(matches.outcome[order] == Outcome.TRUE_POSITIVE.value)
    run, label = np.searchsorted(edges, hits, side="right"), dataset.detections.label[order[hits]]
    others, rank = edges[run] - edges[run - 1] - 1, edges[run] - class_start[label]
    to_find = positives(matches, dataset)
    return float(np.sum(others / rank / to_find[label]) / max(np.count_nonzero(to_find), 1))
