"""The reference run on a loaded dataset, with its answer in the kernel's form."""

from dataclasses import replace

import numpy as np

from refmap import steps
from refmap.conventions import Protocol
from refmap.kernel.dataset import Boxes, Dataset, Indices
from refmap.kernel.evaluate import Result, Table, area_suffix, in_scope, summarise
from refmap.kernel.matching import NO_TRUTH, Matches, Outcome
from refmap.kernel.ranking import Ranking
from refmap.kernel.shapes.masks import Masks
from refmap.reference import dataset as plain
from refmap.reference.average import mean
from refmap.reference.coco_shapes import read_shape
from refmap.reference.evaluation import Evaluation, evaluate_dataset, metrics_of
from refmap.reference.matching import is_counted
from refmap.reference.selection import remaining_truths


def evaluate_by_reference(dataset: Dataset, protocol: Protocol) -> Result:
    """Evaluate a dataset with the plain reference, and lay the answer out as the kernel does.

    Every decision and every number in the result is the reference's. Its records are in pixels, so
    the rule for images of unknown size is applied here (:clause:`evaluate.undefined`).
    """
    asked = steps.with_run_settings(protocol, dataset)
    return replace(_evaluate_prepared(*steps.prepare(dataset, protocol)), protocol=asked)


def _evaluate_prepared(dataset: Dataset, protocol: Protocol) -> Result:
    """Score a dataset with the plain reference, and convert the answer to the kernel's ``Result``.

    ``steps.prepare`` must already have made the tool's changes to the input, such as dropping
    faulty YOLO labels.
    """
    scoped = in_scope(dataset, protocol)  # only to refuse alike, and to lay the rows out alike
    applied = protocol if dataset.in_pixels else replace(protocol, union_epsilon=0.0)
    records = as_records(dataset, protocol)
    evaluation = evaluate_dataset(records, applied)
    tables: dict[str, Table] = {}
    for name, metric in metrics_of(protocol).items():
        known, table = dataset.in_pixels or metric.sizes is None, evaluation.tables[name]
        tables[name] = {
            at: {label: table[label][at] if label in table else None for label in scoped.classes}
            for at in (metric.thresholds if known else ())
        }
    ranking, matches = _ranking(evaluation, scoped), _matches(evaluation, records, scoped, protocol)
    result = summarise(tables, scoped, ranking, matches, protocol)
    return replace(
        result,
        metrics={name: evaluation.metrics[name] if tables[name] else None for name in tables},
        per_class={
            label: {name: mean(row[label] for row in tables[name].values()) for name in tables}
            for label in scoped.classes
        },
        per_threshold={
            at: {name: evaluation.per_threshold[name][at] for name in tables if at in tables[name]}
            for at in protocol.thresholds
        },
    )


def as_records(dataset: Dataset, protocol: Protocol) -> plain.Dataset:
    """Convert a dataset to the reference's records, in which each name is also an id."""
    truths, found = dataset.truths, dataset.detections

    def placed(boxes: Boxes, row: int) -> tuple[int, str, str, plain.Box]:
        image, label = dataset.images[boxes.image[row]], dataset.classes[boxes.label[row]]
        box = plain.Box(tuple(boxes.box[row].tolist()), boxes.form)
        return int(boxes.record[row]), image, label, box

    def shape(boxes: Boxes, row: int) -> plain.Shape | None:
        if protocol.shape == "box":
            return None
        shapes, record = boxes.shapes[protocol.shape], int(boxes.record[row])
        height, width = shapes.size[record].tolist() if isinstance(shapes, Masks) else (0, 0)
        return read_shape(shapes.plain(record), protocol.shape, height, width, protocol)

    def area(row: int) -> float | None:
        if found.area is not None:
            return float(found.area[row])
        if protocol.shape != "box" or found.box_stated or "mask" not in found.shapes:
            return None
        return float(found.shapes["mask"].sizes(found.record[row : row + 1])[0])

    def listed(rows: Indices | None) -> frozenset[plain.Group]:
        pairs = [] if rows is None else rows.tolist()
        return frozenset((dataset.images[image], dataset.classes[label]) for image, label in pairs)

    return plain.Dataset(
        images={name: name for name in dataset.images},
        classes={name: name for name in dataset.classes},
        truths=[
            plain.GroundTruth(
                *placed(truths, row),
                difficult=bool(truths.difficult[row]),
                crowd=bool(truths.crowd[row]),
                area=None if np.isnan(truths.area[row]) else float(truths.area[row]),
                ignore=truths.ignore is not None and bool(truths.ignore[row]),
                shape=shape(truths, row),
            )
            for row in range(len(truths))
        ],
        detections=[
            plain.Detection(
                *placed(found, row), score, shape(found, row), found.box_stated, area(row)
            )
            for row, score in enumerate(found.score.tolist())
        ],
        verified=listed(dataset.verified),
        not_exhaustive=listed(dataset.not_exhaustive),
        frequency=dict(zip(dataset.classes, dataset.frequency or (), strict=False)),
    )


def _rows(boxes: Boxes) -> dict[int, int]:
    """Map each box's record number in its file to its row in the table."""
    return {record: row for row, record in enumerate(boxes.record.tolist())}


def _ranking(evaluation: Evaluation, dataset: Dataset) -> Ranking:
    """Convert the reference's ranked detections to the kernel's arrays of rows and ranks."""
    row = _rows(dataset.detections)
    order = np.array([row[found.record] for found in evaluation.ranked], dtype=np.intp)
    place = np.zeros_like(order)
    place[order] = [evaluation.ranks_in_image.get(found, 0) for found in evaluation.ranked]
    return Ranking(order[np.argsort(dataset.detections.label[order], kind="stable")], place)


def _matches(
    evaluation: Evaluation, records: plain.Dataset, dataset: Dataset, protocol: Protocol
) -> dict[tuple[str, float], Matches]:
    """Convert the reference's decisions to the kernel's arrays, by area range and threshold."""
    detection_row, truth_row = _rows(dataset.detections), _rows(dataset.truths)
    truths, matches = remaining_truths(records, protocol), {}
    for (sizes, threshold), decisions in evaluation.decisions.items():
        taken = np.full(len(decisions), NO_TRUTH, dtype=np.int32)
        outcome = np.empty(len(decisions), dtype=np.int8)
        for detection, decision in decisions.items():
            row = detection_row[detection.record]
            outcome[row] = Outcome[decision.outcome.upper().replace(" ", "_")]
            if decision.truth is not None:
                taken[row] = truth_row[decision.truth.record]
        counted = [truth.record for truth in truths if is_counted(truth, sizes, protocol)]
        if dataset.in_pixels or sizes is None:
            to_find = np.isin(dataset.truths.record, counted)
            matches[area_suffix(sizes), threshold] = Matches(taken, outcome, to_find)
    return matches
