"""The analyses that the HTML page shows, chosen to suit the protocol."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from refmap.analysis.compare.compare import Comparison, compare
from refmap.analysis.compare.gap import Gap
from refmap.analysis.completion import completed
from refmap.analysis.explain.by_class import class_errors, lost_to_other_classes
from refmap.analysis.explain.decisions import Decisions, decisions_at, require_explainable
from refmap.analysis.explain.errors import BACKGROUND_IOU, ErrorAnalysis, costs_of, sort_errors
from refmap.analysis.explain.operating_points import OperatingPoints, operating_points
from refmap.analysis.figures import NEGLIGIBLE
from refmap.analysis.uncertainty.firmness import Firmness, firmness
from refmap.api import evaluate, scored_slices
from refmap.conventions import Protocol
from refmap.exceptions import InputError
from refmap.formats.discovery.slices import SliceKey
from refmap.kernel.curve import positives
from refmap.kernel.dataset import Dataset
from refmap.kernel.evaluate import Progress, Result
from refmap.lookup import ProtocolLike, Resolved, describe, differences, named
from refmap.protocols import PROTOCOLS

RESAMPLES, FEWER_RESAMPLES = 1000, 200
MANY_DETECTIONS, MANY_CLASSES = 100_000, 200
SCOPE = ("classes", "images", "class_agnostic")  # what is scored, as against how
STEPS = 4


@dataclass(frozen=True, kw_only=True)
class Analyses:
    """One evaluation, and all that the page says about it."""

    result: Result
    firmness: Firmness
    slices: dict[str, Result]
    decided: Decisions  # at the lowest threshold, as is all that follows
    errors: ErrorAnalysis
    points: OperatingPoints
    to_find: dict[str, int]  # by class, the objects that count
    detections: dict[str, int]  # by class
    wrong_classes: Counter[tuple[str, str]]  # class errors, by predicted and then true class
    mistaken: Counter[tuple[str, str]]  # likewise, one for each object that is lost to one

    @property
    def ap_name(self) -> str:
        """The name of AP at the lowest threshold, such as ``AP50``."""
        if len(self.result.protocol.thresholds) == 1:
            return "AP"
        return "AP50" if self.decided.iou == 0.5 else f"AP at {self.decided.iou}"


@dataclass(frozen=True)
class OtherProtocols:
    """AP at one threshold under every protocol that scores the same shape."""

    comparison: Comparison
    own_row: str  # the name that the page's own protocol has in the comparison
    gap: Gap | None  # to a protocol that differs most, if any differs


def usual_resamples(dataset: Dataset) -> int:
    """Choose the number of bootstrap resamples, which is lower for a large dataset.

    It depends on the dataset's size and not on a clock, so that the page is repeatable.
    """
    large = len(dataset.detections) > MANY_DETECTIONS or len(dataset.classes) > MANY_CLASSES
    return FEWER_RESAMPLES if large else RESAMPLES


def analyse(
    dataset: Dataset,
    chosen: Resolved,
    *,
    slice: SliceKey | None = None,
    resamples: int | None = None,
    jobs: int | None = None,
    progress: Progress = lambda done, steps: None,
) -> Analyses:
    """Evaluate a dataset, and analyse its errors at the protocol's lowest threshold."""
    require_explainable(chosen.protocol)
    result = completed(dataset, evaluate(dataset, chosen.protocol), chosen)
    slices, about_tags = ({}, ()) if slice is None else scored_slices(dataset, result, slice)
    result = replace(result, notices=result.notices + about_tags)
    progress(1, STEPS)
    resamples = usual_resamples(dataset) if resamples is None else resamples
    firm = firmness(dataset, chosen.protocol, resamples=resamples, jobs=jobs)
    progress(2, STEPS)
    decided, scored = decisions_at(result), result.dataset
    sorted_errors, classes = sort_errors(decided, BACKGROUND_IOU), scored.classes
    detections = np.bincount(scored.detections.label, minlength=len(classes))
    progress(3, STEPS)

    def by_name(pairs: Counter[tuple[int, int]]) -> Counter[tuple[str, str]]:
        return Counter({(classes[said], classes[true]): n for (said, true), n in pairs.items()})

    return Analyses(
        result=result,
        firmness=firm,
        slices=slices,
        decided=decided,
        errors=costs_of(decided, sorted_errors, BACKGROUND_IOU),
        points=operating_points(result),
        to_find=dict(zip(classes, positives(decided.matches, scored).tolist(), strict=True)),
        detections=dict(zip(classes, detections.tolist(), strict=True)),
        wrong_classes=by_name(class_errors(decided, sorted_errors)),
        mistaken=by_name(lost_to_other_classes(decided, sorted_errors)),
    )


def other_protocols(dataset: Dataset, chosen: Resolved, jobs: int | None) -> OtherProtocols:
    """Score the same classes and images under every protocol, at this one's lowest threshold."""
    protocol, own, lowest = chosen.protocol, _own_entry(chosen), chosen.protocol.thresholds[0]
    scope = {c: v for c, v in differences(Protocol(), protocol).items() if c in SCOPE}
    shared: dict[str, Any] = {
        "iou": None if lowest == 0.5 else lowest,
        "conventions": scope,
        "jobs": jobs,
    }
    comparison = _of_one_shape(compare(dataset, protocol=own, **shared), protocol)
    return OtherProtocols(comparison, named(own)[0], _widest_gap(dataset, own, comparison, shared))


def _of_one_shape(comparison: Comparison, protocol: Protocol) -> Comparison:
    """Keep the protocols that score this one's shape, as box AP says nothing about mask AP."""
    kept = {name for name, other in comparison.protocols.items() if other.shape == protocol.shape}
    values = {name: value for name, value in comparison.values.items() if name in kept}
    undefined = {name: reason for name, reason in comparison.undefined.items() if name in kept}
    return replace(comparison, values=values, undefined=undefined)


def _own_entry(chosen: Resolved) -> ProtocolLike:
    """Return a named protocol in place of the chosen one, if both would give the same row.

    That is so where they differ only in the classes, images and threshold, which every row shares.
    """
    for base, tool in PROTOCOLS.items():
        changes = differences(tool.protocol, chosen.protocol).keys()
        is_renamed = describe(base, tool.protocol, chosen.protocol) == chosen.name
        if changes <= {*SCOPE, "thresholds"} and is_renamed:
            return base
    return chosen.protocol


def _widest_gap(
    dataset: Dataset, own: ProtocolLike, comparison: Comparison, shared: dict[str, Any]
) -> Gap | None:
    """Find the protocol whose AP is furthest from ``own``'s, and what each convention adds to that.

    It is ``None`` if no protocol differs, or if AP is undefined under ``own`` or along the way.
    """
    if (value := comparison.values[named(own)[0]]) is None:
        return None
    distances = {name: abs(v - value) for name, v in comparison.values.items() if v is not None}
    furthest = max(distances, key=distances.__getitem__)
    if distances[furthest] <= NEGLIGIBLE:
        return None
    # A row such as "dota with polygon_overlap=iou" has no name that `compare` would know.
    to = furthest if furthest in PROTOCOLS else comparison.protocols[furthest]
    try:
        return compare(dataset, from_protocol=own, to_protocol=to, **shared)
    except InputError:  # The metric is undefined on the way; the table still has both ends.
        return None
