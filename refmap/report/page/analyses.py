"""The analyses that the HTML page shows, chosen to suit the protocol."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

from refmap.analysis.compare.compare import Comparison, compare
from refmap.analysis.compare.gap import Gap
from refmap.analysis.explain.by_class import class_errors
from refmap.analysis.explain.decisions import Decisions, decisions_at
from refmap.analysis.explain.errors import (
    BACKGROUND_IOU,
    ErrorAnalysis,
    SortedErrors,
    costs_of,
    sort_errors,
)
from refmap.analysis.explain.operating_points import OperatingPoints, operating_points
from refmap.analysis.figures import NEGLIGIBLE
from refmap.analysis.uncertainty.firmness import Firmness, firmness
from refmap.api import evaluate
from refmap.conventions import Protocol
from refmap.exceptions import InputError
from refmap.kernel.dataset import Dataset
from refmap.kernel.evaluate import Progress, Result
from refmap.lookup import ProtocolLike, describe, differences, named
from refmap.protocols import PROTOCOLS

RESAMPLES, FEWER_RESAMPLES = 1000, 200
MANY_DETECTIONS, MANY_CLASSES = 100_000, 200
SCOPE = ("classes", "images", "class_agnostic")  # what is scored, as against how
STEPS = 5


@dataclass(frozen=True, kw_only=True)
class Analyses:
    """One evaluation, and all that is said about it."""

    protocol_name: str
    result: Result
    firmness: Firmness
    decided: Decisions  # at the lowest threshold, as are the next four
    sorted_errors: SortedErrors
    errors: ErrorAnalysis
    class_errors: Counter[tuple[int, int]]
    points: OperatingPoints
    comparison: Comparison
    own_row: str  # the protocol's name in the comparison
    gap: Gap | None  # to the protocol that differs most, if any does

    @property
    def ap_name(self) -> str:
        """What AP at the lowest threshold is called."""
        if len(self.result.protocol.thresholds) == 1:
            return "AP"
        return "AP50" if self.decided.iou == 0.5 else f"AP at {self.decided.iou}"


def usual_resamples(dataset: Dataset) -> int:
    """Fewer for a large run. They depend on its size, not on a clock, so the page is repeatable."""
    large = len(dataset.detections) > MANY_DETECTIONS or len(dataset.classes) > MANY_CLASSES
    return FEWER_RESAMPLES if large else RESAMPLES


def analyse(
    dataset: Dataset,
    protocol_name: str,
    protocol: Protocol,
    *,
    resamples: int | None = None,
    jobs: int | None = None,
    progress: Progress = lambda done, steps: None,
) -> Analyses:
    """Run every analysis. Those that look at one threshold look at the protocol's lowest."""
    result = evaluate(dataset, protocol)
    progress(1, STEPS)
    resamples = usual_resamples(dataset) if resamples is None else resamples
    firm = firmness(dataset, protocol, resamples=resamples, jobs=jobs)
    progress(2, STEPS)
    decided, points = decisions_at(result), operating_points(result)
    sorted_errors = sort_errors(decided, BACKGROUND_IOU)
    progress(3, STEPS)
    own = _own_entry(protocol_name, protocol)
    # Every protocol is given the same question: the same boxes at the same threshold.
    lowest = protocol.thresholds[0]
    scope = {c: v for c, v in differences(Protocol(), protocol).items() if c in SCOPE}
    question: dict[str, Any] = {
        "iou": None if lowest == 0.5 else lowest,
        "conventions": scope,
        "jobs": jobs,
    }
    comparison = _of_one_shape(compare(dataset, protocol=own, **question), protocol)
    progress(4, STEPS)
    return Analyses(
        protocol_name=protocol_name,
        result=result,
        firmness=firm,
        decided=decided,
        sorted_errors=sorted_errors,
        errors=costs_of(decided, sorted_errors, BACKGROUND_IOU),
        class_errors=class_errors(decided, sorted_errors),
        points=points,
        comparison=comparison,
        own_row=named(own)[0],
        gap=_widest_gap(dataset, own, comparison, question),
    )


def _of_one_shape(comparison: Comparison, protocol: Protocol) -> Comparison:
    """A number about boxes says nothing about masks, so only the page's own shape is listed."""
    kept = {name for name, other in comparison.protocols.items() if other.shape == protocol.shape}
    values = {name: value for name, value in comparison.values.items() if name in kept}
    undefined = {name: reason for name, reason in comparison.undefined.items() if name in kept}
    return replace(comparison, values=values, undefined=undefined)


def _own_entry(name: str, protocol: Protocol) -> ProtocolLike:
    """The named protocol, if this one differs from it only in what every protocol is given."""
    for base, tool in PROTOCOLS.items():
        changes = differences(tool.protocol, protocol).keys()
        if changes <= {*SCOPE, "thresholds"} and describe(base, tool.protocol, protocol) == name:
            return base
    return protocol


def _widest_gap(
    dataset: Dataset, own: ProtocolLike, comparison: Comparison, question: dict[str, Any]
) -> Gap | None:
    if (value := comparison.values[named(own)[0]]) is None:
        return None
    distances = {name: abs(v - value) for name, v in comparison.values.items() if v is not None}
    furthest = max(distances, key=distances.__getitem__)
    if distances[furthest] <= NEGLIGIBLE:
        return None
    try:
        return compare(dataset, from_protocol=own, to_protocol=furthest, **question)
    except InputError:  # The metric is undefined on the way; the table still has both ends.
        return None
