"""The search for every kind of fault, and the evaluations that measure what it finds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from refmap.analysis.diagnose import images, partial, scores, truth
from refmap.analysis.diagnose.boxes.search import box_repair
from refmap.analysis.diagnose.boxes.swapped import swapped_corners
from refmap.analysis.diagnose.classes import class_repair
from refmap.analysis.diagnose.coverage import missing_images
from refmap.analysis.diagnose.repair import Repair, repaired
from refmap.analysis.diagnose.symptoms import beyond_repair, loose_boxes, not_searched
from refmap.conventions import Protocol
from refmap.exceptions import InputError
from refmap.formats.joining.pair import join
from refmap.formats.load import InputOptions, coco_pair, read_pair
from refmap.kernel.arithmetic import Number
from refmap.kernel.dataset import Dataset, Notice, subset
from refmap.kernel.evaluate import Result, metrics_of
from refmap.lookup import ProtocolLike, resolve
from refmap.steps import evaluate

VISIBLE_GAIN = 0.002  # of AP; where AP stays near 0, a share of it says nothing


@dataclass(frozen=True, eq=False, kw_only=True)
class Cause:
    """One reason for a low AP. Faults that were repaired together are one cause."""

    cause: str  #: A name that programs can rely on; the names of several are joined by ``+``.
    summary: str  #: One sentence for each fault.
    evidence: str  #: What in the data shows the fault.
    remedy: str  #: What to change in the pipeline.
    parameters: Mapping[str, Any]  #: The values that were estimated, such as a scale.
    #: Options to pass to :func:`load` so that it reads the unchanged files correctly, such as a
    #: class offset. Empty if options alone cannot repair the fault.
    options: Mapping[str, Any]
    repaired: dict[str, Number | None] | None  #: The metrics after the repair, if there is one.
    dataset: Dataset | None  #: The data after the repair.
    changes_detections: bool = False
    changes_truth: bool = False


@dataclass(frozen=True, eq=False, kw_only=True)
class Diagnosis:
    """Why an AP is low. A sound run has no causes."""

    causes: tuple[Cause, ...]  #: The main cause comes first.
    metrics: dict[str, Number | None]  #: The metrics before any repair.
    dataset: Dataset  #: The data before any repair.
    protocol: Protocol
    #: Notices about the input, about what could not be searched, and about boxes that fit loosely.
    notices: tuple[Notice, ...] = ()


def diagnose(
    data: Dataset | tuple[Any, Any], protocol: ProtocolLike | None = None, **options: Any
) -> Diagnosis:
    """Search the ways in which a pipeline garbles good detections, and measure each repair.

    ``data`` is a dataset, or a pair of ground truth and detections. The pair is either the two
    arguments of :func:`from_coco`, or two paths with the ``options`` of :func:`load`. Pass a pair
    if those functions refuse your data for an unknown id or a ground-truth box of negative size,
    since ``diagnose`` reads such data. Without a ``protocol``, refmap chooses one from the files.

    >>> truth = {"images": [{"id": 1}], "categories": [{"id": 1}], "annotations": [
    ...     {"id": 1, "image_id": 1, "category_id": 1, "bbox": [0, 0, 9, 9], "iscrowd": 1}]}
    >>> results = [{"image_id": 1, "category_id": 1, "bbox": [0, 0, 9, 9], "score": 0.9}]
    >>> (cause,) = diagnose((truth, results)).causes
    >>> cause.cause, cause.repaired["AP"]
    ('every-truth-is-crowd', 1.0)
    """
    dataset = _read(data, options)
    dataset, chosen = as_written(dataset, resolve(protocol, dataset).protocol)
    fixes = find_repairs(dataset, chosen)
    result = evaluate(_fully_repaired(dataset, fixes), chosen)
    as_read = _metrics(dataset, chosen) if fixes else result.metrics
    if (area := truth.areas(_fully_repaired(dataset, fixes), chosen)) is not None:
        resized = evaluate(_fully_repaired(dataset, [*fixes, area]), chosen)
        if resized.metrics != result.metrics:
            fixes, result = [*fixes, area], resized
    fixed = _fully_repaired(dataset, fixes)
    causes = [_cause(fixes, fixed, result)] if fixes else []
    others = [_cause([one]) for one in beyond_repair(fixed, result)]
    # A repair that leaves AP at nothing is not the answer.
    causes = others + causes if not (result.metrics["AP"] or 0) else causes + others
    notices = [*dataset.notices, *_shape_notices(fixed, chosen), *not_searched(result)]
    if not causes:
        notices += loose_boxes(fixed, result)
    return Diagnosis(
        causes=tuple(causes),
        metrics=as_read,
        dataset=dataset,
        protocol=chosen,
        notices=tuple(notices),
    )


def _read(data: Dataset | tuple[Any, Any], options: dict[str, Any]) -> Dataset:
    """Return the dataset itself, or read a pair without the checks that garbled files fail."""
    if isinstance(data, Dataset) and not options:
        return data
    if not (isinstance(data, tuple) and len(data) == 2):
        raise InputError("give a dataset without options, or a pair: diagnose((truth, detections))")
    if isinstance(data[0], dict) and not options:
        return join(coco_pair(*data), strict=False)
    return join(read_pair(*data, InputOptions(**options)), strict=False)


def as_written(dataset: Dataset, protocol: Protocol) -> tuple[Dataset, Protocol]:
    """Prepare a dataset and a protocol for diagnosis, in which garbled files must still be scored.

    The dataset is cut to the protocol's images once, and boxes of negative size are no longer
    refused: they count as misses.
    """
    dataset = subset(replace(dataset, inverted=None), protocol.images, None)
    return dataset, replace(protocol, images=None)


def find_repairs(dataset: Dataset, protocol: Protocol, *, quick: bool = False) -> list[Repair]:
    """Return the repairs of garbled input that the data bear out, in the order that they apply.

    A repair must also raise AP visibly, unless its fault is plain in the files, as is ``iscrowd``
    on every object. A ``quick`` search tries only the commonest faults.
    """

    @cache
    def ap(fixes: tuple[Repair, ...]) -> float:
        """Return AP after these repairs, or 0 if it is undefined."""
        return float(_metrics(_fully_repaired(dataset, fixes), protocol, ["AP"])["AP"] or 0)

    with np.errstate(all="ignore"):  # wrong guesses divide by 0, and lose
        fixes = [*truth.flags(dataset, protocol), *filter(None, [scores.misplaced(dataset)])]
        if protocol.shape == "box":
            fixes += swapped_corners(repaired(dataset, fixes))
        fixes += _detection_repairs(repaired(dataset, fixes), protocol, quick)
        for find in images.unknown_images, missing_images:
            if (fix := find(repaired(dataset, fixes))) and fix.apply:
                fixes.append(fix)
        for fix in reversed(fixes.copy()):
            if fix.least_gain is not None:
                rest = [other for other in fixes if other is not fix]
                gain = ap(tuple(fixes)) - ap(tuple(rest))
                if gain < max(VISIBLE_GAIN, fix.least_gain * ap(tuple(fixes))):
                    fixes = rest
    return fixes


def _metrics(
    dataset: Dataset, protocol: Protocol, only: list[str] | None = None
) -> dict[str, Number | None]:
    """Evaluate a dataset, giving ``None`` for each metric if the data cannot be scored.

    Masks that were moved to an image of another size cannot, for example.
    """
    try:
        return evaluate(dataset, protocol, only=only).metrics
    except InputError:
        return dict.fromkeys(metrics_of(protocol))


def _detection_repairs(dataset: Dataset, protocol: Protocol, quick: bool) -> list[Repair]:
    """Search for repairs of the detections' scores, image ids, boxes and classes, in that order.

    For boxes, a repair that fits only some of the images is restricted to those. Unless the search
    is ``quick``, the images where still nothing fits are then searched on their own.
    """
    fixes = _position_and_class_repairs(dataset, protocol, quick)
    backwards = scores.backwards(dataset) or scores.backwards(repaired(dataset, fixes))
    ranking = [backwards] if backwards else []
    if ranking:  # the search above trusted the highest scores
        dataset = repaired(dataset, ranking)
        fixes = _position_and_class_repairs(dataset, protocol, quick)
    if protocol.shape != "box":
        return [*ranking, *fixes]
    for at, fix in enumerate(fixes):
        restricted = partial.on_some_images(repaired(dataset, fixes[:at]), [fix], fixes[at + 1 :])
        fixes[at] = restricted[0] if restricted else fix
    if quick:
        return [*ranking, *fixes]
    # Where each image has classes of its own, a fitted numbering imitates a fault of some images.
    if fixes and fixes[-1].cause == "classes-renumbered":
        instead = _repairs_of_failed_images(repaired(dataset, fixes[:-1]), protocol)
        fixes = [*fixes[:-1], *instead] if instead else fixes
    return [*ranking, *fixes, *_repairs_of_failed_images(repaired(dataset, fixes), protocol)]


def _repairs_of_failed_images(dataset: Dataset, protocol: Protocol) -> list[Repair]:
    """Search again on the images where no detection lies on an object, and repair those alone.

    This finds a fault of only some images, as where two result files were merged.
    """
    if (failed := partial.failed_part(dataset)) is None:
        return []
    return (
        partial.on_some_images(dataset, _position_and_class_repairs(failed, protocol, quick=True))
        or []
    )


def _position_and_class_repairs(dataset: Dataset, protocol: Protocol, quick: bool) -> list[Repair]:
    """Search for repairs of the detections' image ids and boxes, and then of their class ids.

    Classes come last because they can be compared only once the detections lie on the objects.
    """
    fixes = _position_repairs(dataset, protocol, quick)
    return [*fixes, *filter(None, [class_repair(repaired(dataset, fixes), protocol)])]


def _position_repairs(dataset: Dataset, protocol: Protocol, quick: bool) -> list[Repair]:
    """Search for repairs of the image ids and the boxes, which put the detections on the objects.

    Each fault hides the other. So if neither is found alone, the boxes are searched again under the
    likeliest changes of the image ids, and last with the scores reversed.
    """

    def with_boxes(fixes: list[Repair], data: Dataset = dataset) -> list[Repair]:
        """Add to these repairs the repair of the boxes that is found after them, if any is."""
        boxes = box_repair(repaired(data, fixes), quick=quick) if protocol.shape == "box" else None
        return [*fixes, boxes] if boxes else fixes

    was_linked = images.is_linked(dataset)
    shift = images.shift_repair(dataset, vote=not (was_linked or quick))
    fixes = with_boxes([shift] if shift else [])
    if quick or was_linked or images.is_linked(repaired(dataset, fixes)):
        return fixes
    # Garbled boxes hide wrong image ids or backward scores, and those hide garbled boxes.
    for shift in images.likely_shifts(dataset):
        both = with_boxes([shift])
        if images.is_surely_linked(repaired(dataset, both)):
            return both
    return fixes or with_boxes([], scores.reversed_scores(dataset))


def _fully_repaired(dataset: Dataset, fixes: Sequence[Repair]) -> Dataset:
    """Apply the repairs, and drop the images and classes that only the wrong ids had named."""
    fixed = repaired(dataset, fixes)
    found = fixed.detections

    def kept(names: Sequence[str], undeclared: frozenset[str], used: Any) -> list[str] | None:
        """List the names without the undeclared ones that are now unused; ``None`` if none goes."""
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
    """Join several faults and their texts into the one cause that the user sees.

    ``dataset`` and ``result`` are those after the repairs, or ``None`` if nothing can undo them.
    """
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


def _shape_notices(dataset: Dataset, protocol: Protocol) -> list[Notice]:
    """Return the notices from reading the masks, poses or polygons, which often name the cause."""
    kinds = (boxes.shapes.get(protocol.shape) for boxes in (dataset.truths, dataset.detections))
    return [notice for shapes in kinds for notice in getattr(shapes, "notices", ())]
