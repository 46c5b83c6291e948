"""pycocotools' arrays of precision, recall and scores, and the summary that it prints of them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from refmap.cocoeval.batch import Batch
from refmap.cocoeval.params import Params, category_ids, thresholds_of
from refmap.exceptions import InputError
from refmap.kernel.curve import positives, precision_envelope
from refmap.kernel.dataset import Float64s
from refmap.kernel.matching import Outcome
from refmap.kernel.ranking import ranked_under
from refmap.kernel.sorting import run_starts

UNDEFINED = -1.0


def accumulated(batch: Batch) -> dict[str, Any]:
    """Fill the arrays of ``COCOeval.eval`` (:clause:`average.101-point`).

    ``precision`` and ``scores`` have the axes IoU threshold, recall level, category, area range and
    max detections. ``recall`` has the same without the level. A category without ground truth in
    an area range has -1 there.
    """
    params, result = batch.params, batch.result
    dataset, levels = result.dataset, np.asarray(params.recThrs, dtype=np.float64)
    if np.any(np.diff(levels) < 0):  # pycocotools gives 0 from the first level that is not reached
        raise InputError("params: recThrs must be in rising order; sort them")
    thresholds, categories = thresholds_of(params), category_ids(params)
    shape = len(thresholds), len(levels), len(categories), len(params.areaRng), len(params.maxDets)
    precision, scores = np.full(shape, UNDEFINED), np.full(shape, UNDEFINED)
    recall = np.full(shape[:1] + shape[2:], UNDEFINED)
    label_of = {each: label for label, each in enumerate(dataset.class_ids or categories)}
    labels = [(k, label_of[each]) for k, each in enumerate(categories) if each in label_of]
    for m, max_detections in enumerate(params.maxDets):
        rows, ends = ranked_under(max_detections, result.ranking, dataset)
        ranked_scores = np.split(dataset.detections.score[rows], ends)
        for a, suffix in enumerate(batch.suffixes):
            decisions = [result.matches[suffix, threshold] for threshold in thresholds]
            outcomes = np.split(np.array([one.outcome[rows] for one in decisions]), ends, axis=1)
            to_find = positives(decisions[0], dataset)
            for k, label in labels:
                if to_find[label]:
                    read = at_levels(outcomes[label], ranked_scores[label], to_find[label], levels)
                    recall[:, k, a, m], precision[:, :, k, a, m], scores[:, :, k, a, m] = read
    return {"counts": list(shape), "precision": precision, "recall": recall, "scores": scores}


def at_levels(
    outcome: NDArray[np.int8], score: Float64s, to_find: int, levels: Float64s
) -> tuple[Float64s, Float64s, Float64s]:
    """Give a class's last recall, and its precision and score at each recall level.

    ``outcome`` has a row for each IoU threshold, as the three results have. Its columns, like
    ``score``, are the detections from best to worst. A level that is never reached gets 0.
    """
    is_true = outcome == Outcome.TRUE_POSITIVE.value
    is_false = outcome == Outcome.FALSE_POSITIVE.value
    threshold, rank = np.divmod(np.flatnonzero(is_true), max(len(score), 1))
    found = np.arange(len(rank)) - run_starts(threshold) + 1
    false_before = np.cumsum(is_false, axis=1, dtype=np.int32)[threshold, rank]
    # Column n is for the nth true positive. The envelope is highest at one of those.
    precision, scores = np.zeros((2, len(outcome), to_find + 2))
    precision[threshold, found] = found / (found + false_before)
    scores[threshold, found] = score[rank]
    scores[:, 0] = score[0] if len(score) else 0  # any first detection reaches recall 0
    envelope = precision_envelope(precision.T).T
    needed = np.searchsorted(np.arange(to_find + 1) / to_find, levels)
    recall = np.bincount(threshold, minlength=len(outcome)) / to_find
    return recall, envelope[:, needed], scores[:, needed]


class Line(NamedTuple):
    """What one line of the printed summary averages."""

    array: str  # "precision" or "recall"
    max_detections: int
    threshold: float | None = None  # None stands for all
    area: str = "all"


def summary_lines(params: Params) -> list[Line]:
    """List the lines that pycocotools prints, in the order of ``stats``."""
    if params.iouType == "keypoints":
        kinds = [(None, "all"), (0.5, "all"), (0.75, "all"), (None, "medium"), (None, "large")]
        return [Line(array, 20, *kind) for array in ("precision", "recall") for kind in kinds]
    limits, areas = params.maxDets[:3], ("small", "medium", "large")
    return [
        Line("precision", 100),  # pycocotools asks for 100 here, whatever maxDets holds
        *(Line("precision", limits[2], threshold) for threshold in (0.5, 0.75)),
        *(Line("precision", limits[2], None, area) for area in areas),
        *(Line("recall", limit) for limit in limits),
        *(Line("recall", limits[2], None, area) for area in areas),
    ]


def line_value(line: Line, arrays: dict[str, Any], params: Params) -> float:
    """Average the defined cells that a line selects, or give -1 if there are none."""
    cells = arrays[line.array][..., np.array(params.maxDets) == line.max_detections]
    cells = cells[..., np.array(params.areaRngLbl) == line.area, :]
    if line.threshold is not None:
        cells = cells[np.array(params.iouThrs) == line.threshold]
    defined = cells[cells > UNDEFINED]
    return float(defined.mean()) if len(defined) else UNDEFINED


def line_text(line: Line, value: float, params: Params) -> str:
    """Lay out a line exactly as pycocotools does, since scripts parse it."""
    title = "Average Precision  (AP)" if line.array == "precision" else "Average Recall     (AR)"
    ends = [params.iouThrs[0], params.iouThrs[-1]] if line.threshold is None else [line.threshold]
    overlap = ":".join(f"{end:.2f}" for end in ends)
    scope = f"IoU={overlap:<9} | area={line.area:>6} | maxDets={line.max_detections:>3}"
    return f" {title} @[ {scope} ] = {value:.3f}"
