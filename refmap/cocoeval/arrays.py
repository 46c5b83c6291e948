"""pycocotools' arrays of precision, recall and scores, and the summary that it prints of them."""

from typing import Any, NamedTuple

import numpy as np

from refmap.cocoeval.batch import Batch
from refmap.cocoeval.params import Params, category_ids, thresholds_of
from refmap.kernel.curve import hits, positives, precision_envelope
from refmap.kernel.dataset import Flags, Float64s, Indices
from refmap.kernel.matching import Outcome
from refmap.kernel.ranking import by_class

UNDEFINED = -1.0


def accumulated(batch: Batch) -> dict[str, Any]:
    """Fill the arrays of ``COCOeval.eval`` (:clause:`average.101-point`).

    ``precision`` and ``scores`` have the axes IoU threshold, recall level, category, area range and
    max detections. ``recall`` has the same without the level. A category without ground truth in
    an area range has -1 there.
    """
    params, result = batch.params, batch.result
    dataset, levels = result.dataset, np.asarray(params.recThrs, dtype=np.float64)
    thresholds, categories = thresholds_of(params), category_ids(params)
    shape = len(thresholds), len(levels), len(categories), len(params.areaRng), len(params.maxDets)
    precision, scores = np.full(shape, UNDEFINED), np.full(shape, UNDEFINED)
    recall = precision[:, 0].copy() if len(levels) else np.full(shape[:1] + shape[2:], UNDEFINED)
    label_of = {each: label for label, each in enumerate(dataset.class_ids or categories)}
    ranked, score = by_class(result.ranking, dataset), dataset.detections.score
    for a, suffix in enumerate(batch.suffixes):
        decisions = [result.matches[suffix, threshold] for threshold in thresholds]
        to_find = positives(decisions[0], dataset)
        for k, category in enumerate(categories):
            if (label := label_of.get(category)) is None or to_find[label] == 0:
                continue
            for m, max_detections in enumerate(params.maxDets):
                rows = ranked[label][result.ranking.place[ranked[label]] < max_detections]
                for t, matches in enumerate(decisions):
                    true = rows[matches.outcome[rows] == Outcome.TRUE_POSITIVE.value]
                    reached, heights = at_levels(hits(matches, rows), to_find[label], levels)
                    recall[t, k, a, m] = len(true) / to_find[label]
                    precision[t, :, k, a, m] = heights
                    # Recall 0 is reached by the first detection, whatever its outcome.
                    first = score[rows[0]] if len(rows) else 0.0
                    scores[t, :, k, a, m] = np.concatenate([[first], score[true], [0.0]])[reached]
    return {"counts": list(shape), "precision": precision, "recall": recall, "scores": scores}


def at_levels(hit: Flags, to_find: int, levels: Float64s) -> tuple[Indices, Float64s]:
    """Read a curve's envelope at each recall level; ``hit`` marks its true positives, by rank.

    Also return how many true positives each level needs, or one more than there are if the curve
    never reaches it.
    """
    ranks = np.flatnonzero(hit) + 1
    found = np.arange(len(ranks) + 1)
    reached = np.searchsorted(found / to_find, levels)
    # The envelope is highest at a true positive, so the other ranks can be left out.
    envelope = precision_envelope(np.concatenate([[0.0], found[1:] / ranks, [0.0]]))
    return reached, envelope[reached]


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
