"""One stage alone: the requests that a scene gives it, and the reference's answers to them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from refmap.conventions import Protocol, SizeRange
from refmap.kernel import matching, pairs
from refmap.kernel.dataset import Dataset, Float64s, Indices, group
from refmap.kernel.overlap import truth_areas
from refmap.oracle.scenes.scene import Record, Scene
from refmap.reference import dataset as records
from refmap.reference.arithmetic import given
from refmap.reference.average import average_precision
from refmap.reference.curve import precision_recall
from refmap.reference.matching import Outcome, match
from refmap.reference.overlap import overlap
from refmap.steps import evaluate

GROUPS_OF_A_SCENE = 3  # the busiest; a scene of a thousand images would take minutes
MOST_PAIRS = 100_000  # in one request
NEAR = 1e-6  # an overlap this close to a threshold makes that threshold worth a request

# The conventions that can change each stage's answer.
READS = {
    "iou": ("box_form", "pixel_inclusive", "arithmetic", "union_epsilon", "crowd"),
    "match": ("threshold_test", "matching", "iou_tie", "arithmetic", "difficult", "crowd"),
    "ap": (
        "envelope",
        "integration",
        "curve_start",
        "recall_grid",
        "recall_arithmetic",
        "ramp",
        "ramp_end",
    ),
}


def requests(stage: str, scene: Scene, protocol: Protocol) -> list[Record]:
    """List some of the calls that an evaluator would make to its IoU, matching or AP on a scene.

    To save time, they cover only the three busiest pairs of image and class, or for AP the three
    classes with the most objects.
    """
    make = {"iou": _iou_requests, "match": _match_requests, "ap": _ap_requests}[stage]
    return [{"stage": stage, **arguments} for arguments in make(scene.dataset(), protocol)]


def expected(request: Record, protocol: Protocol) -> Float64s:
    """Return the reference's answer to a request for one stage, as an array."""
    answer = {"iou": _reference_iou, "match": _reference_matches, "ap": _reference_ap}[
        request["stage"]
    ]
    return np.array(answer(request, protocol), dtype=float)


def _busiest_groups(dataset: Dataset) -> Iterator[tuple[Indices, Indices]]:
    """Yield the detections, best first, and the objects of the fullest images and classes."""
    of_detection, of_truth = group(dataset.detections, dataset), group(dataset.truths, dataset)
    groups, boxes = np.unique(np.append(of_detection, of_truth), return_counts=True)
    with_both = np.isin(groups, np.intersect1d(of_detection, of_truth))
    for one in groups[with_both][np.argsort(-boxes[with_both], kind="stable")[:GROUPS_OF_A_SCENE]]:
        found, truths = np.flatnonzero(of_detection == one), np.flatnonzero(of_truth == one)
        found = found[np.argsort(-dataset.detections.score[found], kind="stable")]
        yield found[: max(MOST_PAIRS // len(truths), 1)], truths


def _iou_requests(dataset: Dataset, protocol: Protocol) -> Iterator[Record]:
    """Yield calls of an IoU function on the boxes of a dataset's busiest images and classes."""

    def in_form(sizes: Float64s) -> object:
        corners = np.hstack([sizes[:, :2], sizes[:, :2] + sizes[:, 2:]])
        return (sizes if protocol.box_form == "sizes" else corners).tolist()

    for found, truths in _busiest_groups(dataset):
        yield {
            "detections": in_form(dataset.detections.box[found]),
            "truths": in_form(dataset.truths.box[truths]),
            "crowd": pairs.crowds(dataset, protocol)[truths].tolist(),
        }


def _reference_iou(request: Record, protocol: Protocol) -> object:
    """Return the reference's overlaps for a request, with a row for each detection."""

    def box(numbers: list[float]) -> records.Box:
        x, y, third, fourth = numbers
        return records.Box((x, y, third, fourth), protocol.box_form)

    found = [records.Detection(0, "", "", box(numbers), 1) for numbers in request["detections"]]
    truths = [records.GroundTruth(0, "", "", box(numbers)) for numbers in request["truths"]]
    crowds = [flag and protocol.crowd != "unread" for flag in request["crowd"]]
    return [
        [overlap(d, t, c, protocol) for t, c in zip(truths, crowds, strict=True)] for d in found
    ]


def _match_requests(dataset: Dataset, protocol: Protocol) -> Iterator[Record]:
    """Yield calls of a matching function on the IoUs of a dataset's busiest images and classes.

    Each is made at the lowest threshold, and at others that one of its IoUs lies on.
    """
    overlap_of, crowds = (
        pairs.overlap_function(dataset, protocol),
        pairs.crowds(dataset, protocol),
    )
    thresholds = [float(value) for value in matching.thresholds(protocol).values()]
    # A protocol has difficult objects, or objects outside a size range, or neither.
    ignored = [dataset.truths.difficult & (protocol.difficult != "unread")]
    if protocol.difficult == "unread":
        sizes = truth_areas(dataset.truths, protocol)
        ignored += [matching.outside(sizes, each, protocol) for each in protocol.size_ranges]
    for found, truths in _busiest_groups(dataset):
        rows, columns = np.repeat(found, len(truths)), np.tile(truths, len(found))
        overlaps = overlap_of(rows, columns, crowds[columns]).astype(float).reshape(len(found), -1)
        distinct = {tuple((flags | crowds)[truths].tolist()): None for flags in ignored}
        near = [t for t in thresholds[1:] if (abs(overlaps - t) < NEAR).any()]
        for flags in distinct:
            for threshold in [thresholds[0], *near[:2]]:
                yield {
                    "overlaps": overlaps.tolist(),
                    "threshold": threshold,
                    "ignore": list(flags),
                    "crowd": crowds[truths].tolist(),
                }


def _reference_matches(request: Record, protocol: Protocol) -> object:
    """Match a request's IoUs by the reference: give each detection its object's index, or -1."""
    # An ignored object is a crowd, a difficult one or, by its area of 2, out of range.
    box, sizes = records.Box((0, 0, 1, 1), "sizes"), SizeRange("", 0, 1)
    truths = []
    for place, (ignored, crowd) in enumerate(zip(request["ignore"], request["crowd"], strict=True)):
        difficult = ignored and not crowd and protocol.difficult != "unread"
        area = 2 if ignored and not difficult else 1
        truths.append(records.GroundTruth(place, "", "", box, difficult, crowd, area))
    ranked = {
        records.Detection(place, "", "", box, 1): {
            truth: given(value, protocol) for truth, value in zip(truths, row, strict=True)
        }
        for place, row in enumerate(request["overlaps"])
    }
    threshold = given(request["threshold"], protocol)
    decisions = match(ranked, threshold, sizes, records.Dataset({}, {}, [], []), protocol)
    return [-1 if made.truth is None else made.truth.record for made in decisions.values()]


def _ap_requests(dataset: Dataset, protocol: Protocol) -> Iterator[Record]:
    """Yield requests for the AP of the classes with most objects, from their scores and hits."""
    uncapped = replace(protocol, thresholds=protocol.thresholds[:1], caps=())
    result = evaluate(dataset, uncapped, only=["AP"])
    (matches,), dataset = result.matches.values(), result.dataset
    to_find = np.bincount(dataset.truths.label[matches.counted], minlength=len(dataset.classes))
    hit = matches.outcome == matching.Outcome.TRUE_POSITIVE
    counted = hit | (matches.outcome == matching.Outcome.FALSE_POSITIVE)
    for label in np.argsort(-to_find, kind="stable")[:GROUPS_OF_A_SCENE]:
        rows = counted & (dataset.detections.label == label)
        if to_find[label]:
            scores = dataset.detections.score[rows].tolist()
            yield {"scores": scores, "hits": hit[rows].tolist(), "truths": int(to_find[label])}


def _reference_ap(request: Record, protocol: Protocol) -> object:
    """Compute by the reference the AP of one class's unsorted scores and hits."""
    scored = zip(request["scores"], request["hits"], strict=True)
    ranked = sorted(scored, key=lambda pair: -given(pair[0], protocol))
    outcomes: list[Outcome] = ["true positive" if hit else "false positive" for _, hit in ranked]
    return average_precision(precision_recall(outcomes, request["truths"], protocol), protocol)
