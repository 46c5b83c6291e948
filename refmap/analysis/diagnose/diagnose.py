"""The search over all families, and the evaluations that measure what it finds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from refmap.analysis.diagnose import images, scores, truth
from refmap.analysis.diagnose.boxes.search import box_repair
from refmap.analysis.diagnose.classes import class_repair
from refmap.analysis.diagnose.coverage import missing_images
from refmap.analysis.diagnose.repair import Repair, repaired
from refmap.analysis.diagnose.symptoms import beyond_repair, not_searched
from refmap.conventions import Protocol
from refmap.exceptions import InputError
from refmap.kernel.arithmetic import Number
from refmap.kernel.dataset import Dataset, Notice, subset
from refmap.kernel.evaluate import Result, evaluate, metrics_of
from refmap.lookup import ProtocolLike, default_protocol, get_protocol

LEAST_GAIN = 0.002  # of AP


@dataclass(frozen=True, eq=False, kw_only=True)
class Cause:
    """One reason for a low AP. Faults that were repaired together are one cause."""

    cause: str  #: A name that programs can rely on; the names of several are joined by ``+``.
    summary: str  #: One sentence for each fault.
    evidence: str  #: What in the data shows it.
    remedy: str  #: What to change in the pipeline.
    parameters: Mapping[str, Any]  #: What was fitted.
    options: Mapping[str, Any]  #: Options of :func:`load` that make the whole repair, if any do.
    repaired: dict[str, Number | None] | None  #: The metrics after the repair, if there is one.
    dataset: Dataset | None  #: The data after the repair.
    changes_detections: bool = False
    changes_truth: bool = False


@dataclass(frozen=True, eq=False, kw_only=True)
class Diagnosis:
    """Why an AP is low. A sound run has no causes."""

    causes: tuple[Cause, ...]  #: Best first.
    metrics: dict[str, Number | None]  #: As read.
    dataset: Dataset  #: As read.
    protocol: Protocol
    notices: tuple[Notice, ...] = ()  #: What could not be searched.


def diagnose(
    data: Dataset | tuple[Any, Any], protocol: ProtocolLike | None = None, **options: Any
) -> Diagnosis:
    """Search the ways in which a pipeline garbles good detections, and measure each repair.

    ``data`` is a dataset, or a pair of truth and detections: what :func:`from_coco` takes, or
    paths with the ``options`` of :func:`load`. A pair is read even where those two refuse it for
    unknown ids or negative sizes.
    """
    dataset = _read(data, options)
    named = default_protocol(dataset) if protocol is None else protocol
    dataset, chosen = as_written(dataset, get_protocol(named))
    fixes = find_repairs(dataset, chosen)
    result = evaluate(_finished(dataset, fixes), chosen)
    as_read = _metrics(dataset, chosen) if fixes else result.metrics
    if (area := truth.areas(result.dataset, chosen)) is not None:
        resized = evaluate(_finished(dataset, [*fixes, area]), chosen)
        if resized.metrics != result.metrics:
            fixes, result = [*fixes, area], resized
    fixed = _finished(dataset, fixes)
    causes = [_cause(fixes, fixed, result)] if fixes else []
    others = [_cause([one]) for one in beyond_repair(fixed, result)]
    # A repair that leaves AP at nothing is not the answer.
    causes = others + causes if not (result.metrics["AP"] or 0) else causes + others
    return Diagnosis(
        causes=tuple(causes),
        metrics=as_read,
        dataset=dataset,
        protocol=chosen,
        notices=(*dataset.notices, *_of_shapes(fixed, chosen), *not_searched(result)),
    )


def _read(data: Dataset | tuple[Any, Any], options: dict[str, Any]) -> Dataset:
    from refmap.formats.joining.pair import join
    from refmap.formats.load import coco_pair, read_pair

    if isinstance(data, Dataset) and not options:
        return data
    if not (isinstance(data, tuple) and len(data) == 2):
        raise InputError("give a dataset without options, or a pair: diagnose((truth, detections))")
    read = coco_pair if isinstance(data[0], dict) else read_pair
    return join(read(*data, **options), strict=False)


def as_written(dataset: Dataset, protocol: Protocol) -> tuple[Dataset, Protocol]:
    """The protocol's images, with boxes of negative size let in: they match nothing."""
    dataset = subset(replace(dataset, inverted=None), protocol.images, None)
    return dataset, replace(protocol, images=None)


def find_repairs(dataset: Dataset, protocol: Protocol, *, quick: bool = False) -> list[Repair]:
    """The repairs that the data bear out and that raise AP, in the order in which they apply."""

    @cache
    def ap(fixes: tuple[Repair, ...]) -> float:
        return float(_metrics(_finished(dataset, fixes), protocol, ["AP"])["AP"] or 0)

    with np.errstate(all="ignore"):  # wrong guesses divide by 0, and lose
        fixes = [*truth.flags(dataset, protocol), *_of_detections(dataset, protocol, quick)]
        fixes += filter(None, [missing_images(repaired(dataset, fixes))])
        for fix in reversed(fixes.copy()):
            if fix.least_gain is not None:
                rest = [other for other in fixes if other is not fix]
                gain = ap(tuple(fixes)) - ap(tuple(rest))
                if gain < max(LEAST_GAIN, fix.least_gain * ap(tuple(fixes))):
                    fixes = rest
    return fixes


def _metrics(
    dataset: Dataset, protocol: Protocol, only: list[str] | None = None
) -> dict[str, Number | None]:
    """Undefined where the data cannot be scored, as masks under the ids of other images."""
    try:
        return evaluate(dataset, protocol, only=only).metrics
    except InputError:
        return dict.fromkeys(metrics_of(protocol))


def _of_detections(dataset: Dataset, protocol: Protocol, quick: bool) -> list[Repair]:
    """Place the boxes, then name them, then rank them: each step needs the one before."""
    if column := scores.misplaced(dataset):
        dataset = repaired(dataset, [column])
    fixes = _placed(dataset, protocol, quick)
    placed = repaired(dataset, fixes)
    naming = class_repair(placed, protocol)
    named = repaired(placed, filter(None, [naming]))
    if ranking := scores.backwards(named):
        # The fits above trusted the highest scores.
        dataset = repaired(dataset, [ranking])
        fixes = _placed(dataset, protocol, quick)
        naming = class_repair(repaired(dataset, fixes), protocol)
    return list(filter(None, [column, *fixes, naming, ranking]))


def _placed(dataset: Dataset, protocol: Protocol, quick: bool) -> list[Repair]:
    """The repairs that put the detections in the right images, and on the objects there."""

    def with_boxes(fixes: list[Repair], data: Dataset = dataset) -> list[Repair]:
        boxes = box_repair(repaired(data, fixes), quick=quick) if protocol.shape == "box" else None
        fixes = [*fixes, boxes] if boxes else fixes
        unknown = images.unknown_images(repaired(data, fixes))
        return [*fixes, unknown] if unknown and unknown.apply else fixes

    was_linked = images.linked(dataset)
    shift = images.shift_repair(dataset, vote=not (was_linked or quick))
    fixes = with_boxes([shift] if shift else [])
    if quick or was_linked or images.linked(repaired(dataset, fixes)):
        return fixes
    # Two faults may hide each other.
    flipped = scores.reversed_scores(dataset)
    for first, data in [
        *(([one], dataset) for one in images.likely_shifts(dataset)),
        ([], flipped),
    ]:
        both = with_boxes(first, data)
        if (images.clearly_linked if first else images.linked)(repaired(data, both)):
            return both
    return fixes


def _finished(dataset: Dataset, fixes: Sequence[Repair]) -> Dataset:
    """The repaired data, without the images and classes that only the garbling brought in."""
    fixed = repaired(dataset, fixes)
    found = fixed.detections

    def kept(names: Sequence[str], undeclared: frozenset[str], used: Any) -> list[str] | None:
        gone = undeclared.difference(names[at] for at in np.unique(used)) if undeclared else None
        return [name for name in names if name not in gone] if gone else None

    return subset(
        fixed,
        kept(fixed.images, fixed.undeclared_images, found.image),
        kept(fixed.classes, fixed.undeclared_classes, found.label),
    )


def _cause(
    fixes: Sequence[Repair], dataset: Dataset | None = None, result: Result | None = None
) -> Cause:
    by_options = all(fix.options for fix in fixes)
    return Cause(
        cause="+".join(fix.cause for fix in fixes),
        summary=" ".join(fix.summary for fix in fixes),
        evidence=" ".join(fix.evidence for fix in fixes),
        remedy=" ".join(fix.remedy for fix in fixes),
        parameters={name: value for fix in fixes for name, value in fix.parameters.items()},
        options={name: v for fix in fixes for name, v in fix.options.items() if by_options},
        repaired=result.metrics if result else None,
        dataset=dataset,
        changes_detections=any(fix.apply and not fix.of_truth for fix in fixes),
        changes_truth=any(fix.of_truth for fix in fixes),
    )


def _of_shapes(dataset: Dataset, protocol: Protocol) -> list[Notice]:
    """What reading the masks, poses or polygons showed, which is often the cause."""
    kinds = (boxes.shapes.get(protocol.shape) for boxes in (dataset.truths, dataset.detections))
    return [notice for shapes in kinds for notice in getattr(shapes, "notices", ())]
