"""COCO's twelve metrics for boxes, as pycocotools' ``COCOeval`` computes them.

This file needs only the standard library, so you can copy it into another project. Read it from
top to bottom: overlap, ranking, matching, the precision-recall curve, AP, and the means.

The sources are ``cocoeval.py`` and ``maskApi.c`` of pycocotools 2.0.11. The COCO paper (Lin et al.,
"Microsoft COCO: Common Objects in Context", ECCV 2014) describes the data set. It does not give
these rules, so the code is their definition.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from dataclasses import dataclass
from math import isfinite
from statistics import fmean
from typing import Any, Literal

Box = tuple[float, float, float, float]  # xywh: left, top, width, height
AreaRange = tuple[float, float]  # in square pixels; both ends belong to the range
Id = int | str

# Both lists are those of np.linspace, to the last bit. The ninth threshold is not 0.9, and ten of
# the levels lie just above their decimal: a recall of exactly 35 in 100 does not reach 35 * 0.01.
IOU_THRESHOLDS = (0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.8999999999999999, 0.95)
RECALL_LEVELS = [i * 0.01 for i in range(101)]

ALL: AreaRange = (0, 1e10)
SMALL: AreaRange = (0, 32**2)
MEDIUM: AreaRange = (32**2, 96**2)
LARGE: AreaRange = (96**2, 1e10)


@dataclass(frozen=True)
class Metric:
    """The settings of one number in COCO's summary: average precision or average recall."""

    kind: Literal["AP", "AR"]
    thresholds: tuple[float, ...] = IOU_THRESHOLDS
    area_range: AreaRange = ALL
    max_detections: int = 100  # pycocotools' maxDets: the limit for each image and category


METRICS = {
    "AP": Metric("AP"),
    "AP50": Metric("AP", thresholds=(0.5,)),
    "AP75": Metric("AP", thresholds=(0.75,)),
    "APs": Metric("AP", area_range=SMALL),
    "APm": Metric("AP", area_range=MEDIUM),
    "APl": Metric("AP", area_range=LARGE),
    "AR1": Metric("AR", max_detections=1),
    "AR10": Metric("AR", max_detections=10),
    "AR100": Metric("AR"),
    "ARs": Metric("AR", area_range=SMALL),
    "ARm": Metric("AR", area_range=MEDIUM),
    "ARl": Metric("AR", area_range=LARGE),
}


@dataclass(frozen=True, eq=False)  # two objects with the same box are still two objects
class GroundTruth:
    """An annotated object, or with ``iscrowd`` a region that holds many objects."""

    image: Id
    box: Box
    area: float  # as annotated, which in COCO is the area of the mask and not of the box
    iscrowd: bool = False


@dataclass(frozen=True, eq=False)
class Detection:
    """A box that the detector reported. A higher score means more confidence."""

    image: Id
    box: Box
    score: float


def iou(detection: Box, ground_truth: Box, *, iscrowd: bool = False) -> float:
    """Return the intersection over union of two ``xywh`` boxes. No 1 is added to a side.

        IoU = intersection / (area of detection + area of ground truth - intersection)

    A detection need only lie inside a crowd, however large the crowd is. So with ``iscrowd``,

        IoU = intersection / area of detection

    Source: ``bbIou`` in ``maskApi.c``.

    >>> iou((0, 0, 10, 10), (0, 0, 20, 10))
    0.5
    >>> iou((0, 0, 10, 10), (0, 0, 20, 10), iscrowd=True)
    1.0
    """
    d_left, d_top, d_width, d_height = detection
    g_left, g_top, g_width, g_height = ground_truth

    width = min(d_left + d_width, g_left + g_width) - max(d_left, g_left)
    height = min(d_top + d_height, g_top + g_height) - max(d_top, g_top)
    if width <= 0 or height <= 0:
        return 0.0

    intersection = width * height
    if iscrowd:
        return intersection / (d_width * d_height)
    return intersection / (d_width * d_height + g_width * g_height - intersection)


def rank(detections: list[Detection], max_detections: int) -> list[Detection]:
    """Sort one category's detections by falling score, and keep each image's best few.

    Equal scores go by rising image id, and within an image they keep their order in the list.
    Each image keeps only its first ``max_detections``.

    Source: the stable sorts and ``maxDet`` in ``COCOeval.evaluateImg`` and ``accumulate``.

    >>> box = (0, 0, 10, 10)
    >>> detections = [Detection(2, box, 0.5), Detection(1, box, 0.3), Detection(1, box, 0.5)]
    >>> [(d.image, d.score) for d in rank(detections, max_detections=1)]
    [(1, 0.5), (2, 0.5)]
    """
    ranked = []
    kept: Counter[Id] = Counter()
    for detection in sorted(detections, key=lambda d: (-d.score, d.image)):  # a stable sort
        if kept[detection.image] < max_detections:
            kept[detection.image] += 1
            ranked.append(detection)
    return ranked


def pair_up(
    ranked: list[Detection], objects: list[GroundTruth]
) -> dict[Detection, dict[GroundTruth, float]]:
    """Return each detection's IoU with each object of its own image. Both keep their order.

    Source: ``COCOeval.computeIoU``.

    >>> here, elsewhere = GroundTruth(1, (0, 0, 10, 10), 100), GroundTruth(2, (0, 0, 10, 10), 100)
    >>> detection = Detection(image=1, box=(0, 0, 10, 8), score=0.9)
    >>> pair_up([detection], [here, elsewhere]) == {detection: {here: 0.8}}
    True
    """
    objects_in: dict[Id, list[GroundTruth]] = defaultdict(list)
    for obj in objects:
        objects_in[obj.image].append(obj)

    return {
        detection: {
            obj: iou(detection.box, obj.box, iscrowd=obj.iscrowd)
            for obj in objects_in[detection.image]
        }
        for detection in ranked
    }


def is_ignored(obj: GroundTruth, area_range: AreaRange) -> bool:
    """Tell whether an object need not be found: it is a crowd, or its area is out of range.

    Source: ``_ignore`` in ``COCOeval.evaluateImg``.

    >>> obj = GroundTruth(image=1, box=(0, 0, 32, 32), area=1024)
    >>> [is_ignored(obj, area_range) for area_range in (SMALL, MEDIUM, LARGE)]
    [False, False, True]
    """
    low, high = area_range
    return obj.iscrowd or not low <= obj.area <= high


def match(
    pairs: dict[Detection, dict[GroundTruth, float]], threshold: float, area_range: AreaRange = ALL
) -> list[bool]:
    """Decide which of one category's ranked detections are true positives.

    ``pairs`` is the result of ``pair_up``. The detections choose in ranked order. A detection's
    candidates are the objects whose IoU with it is at least the threshold, and which no earlier
    detection has matched; a crowd can be matched any number of times. It matches the candidate
    with the highest IoU, the last one if several tie, but it matches an ignored candidate only if
    it has no other. The detection is then

    - a true positive, if it matched an object that is not ignored;
    - ignored, if it matched an ignored object;
    - ignored, if it matched nothing and the area of its own box is outside the range;
    - a false positive otherwise.

    The result is in ranked order: True for a true positive and False for a false positive.
    Ignored detections are left out.

    Source: ``COCOeval.evaluateImg``.

    >>> person = GroundTruth(image=1, box=(0, 0, 10, 10), area=100)
    >>> ranked = [Detection(1, (0, 0, 10, 8), 0.9), Detection(1, (0, 0, 10, 10), 0.6)]
    >>> match(pair_up(ranked, [person]), threshold=0.5)
    [True, False]
    >>> match(pair_up(ranked, [person]), threshold=0.95)
    [False, True]
    """
    low, high = area_range
    matched: set[GroundTruth] = set()
    hits = []
    for detection, iou_with in pairs.items():
        candidates = [
            obj
            for obj, overlap in iou_with.items()
            if overlap >= threshold and (obj.iscrowd or obj not in matched)
        ]
        if candidates:
            regular = [obj for obj in candidates if not is_ignored(obj, area_range)]
            # max returns the first of equals, so on the reversed list the last object wins a tie.
            best = max(reversed(regular or candidates), key=lambda obj: iou_with[obj])
            matched.add(best)
            if not is_ignored(best, area_range):
                hits.append(True)
        else:
            _, _, width, height = detection.box
            if low <= width * height <= high:
                hits.append(False)
    return hits


def precision_recall(hits: list[bool], positives: int) -> tuple[list[float], list[float]]:
    """Return the precision and the recall after each detection of a ranked list.

    ``hits`` is True for each true positive, and ``positives`` is the number of objects to find.
    With TP true positives among the first k detections,

        precision = TP / k        recall = TP / positives

    Source: ``pr`` and ``rc`` in ``COCOeval.accumulate``, which adds 2.2e-16 to k.

    >>> precision_recall([True, False, False, True], positives=4)
    ([1.0, 0.5, 0.3333333333333333, 0.5], [0.25, 0.25, 0.25, 0.5])
    """
    precision, recall = [], []
    true_positives = 0
    for k, hit in enumerate(hits, start=1):
        if hit:
            true_positives += 1
        precision.append(true_positives / k)
        recall.append(true_positives / positives)
    return precision, recall


def average_precision(precision: list[float], recall: list[float]) -> float:
    """Return the 101-point average precision of a precision-recall curve, given in ranked order.

    The interpolated precision p(r) is the highest precision at any recall of r or more, and 0 if
    the curve never reaches r.

        AP = the mean of p(r) over r = 0, 0.01, ..., 1

    Source: ``q`` in ``COCOeval.accumulate``.

    >>> precision, recall = precision_recall([True, False, False, True], positives=4)
    >>> average_precision(precision, recall) == (26 * 1 + 25 * 0.5 + 50 * 0) / 101
    True
    """
    interpolated = []
    for level in RECALL_LEVELS:
        first = bisect_left(recall, level)  # recall never falls: from here on it is >= level
        interpolated.append(max(precision[first:], default=0.0))
    return fmean(interpolated)


def evaluate_category(
    objects: list[GroundTruth], detections: list[Detection], metric: Metric
) -> float | None:
    """Return one category's value of a metric, or None if it has no object to find.

        AP = the mean, over the metric's IoU thresholds, of the 101-point AP
        AR = the mean, over the metric's IoU thresholds, of true positives / objects to find

    Source: ``COCOeval.accumulate``.

    >>> person = GroundTruth(image=1, box=(0, 0, 10, 10), area=100)
    >>> loose = Detection(1, (0, 0, 10, 8), 0.9)  # an IoU of 0.8 passes 7 of the 10 thresholds
    >>> [evaluate_category([person], [loose], METRICS[name]) for name in ("AP", "AP50", "APl")]
    [0.7, 1.0, None]
    """
    positives = sum(not is_ignored(obj, metric.area_range) for obj in objects)
    if positives == 0:
        return None

    pairs = pair_up(rank(detections, metric.max_detections), objects)
    values = []
    for threshold in metric.thresholds:
        hits = match(pairs, threshold, metric.area_range)
        if metric.kind == "AP":
            precision, recall = precision_recall(hits, positives)
            values.append(average_precision(precision, recall))
        else:
            values.append(hits.count(True) / positives)
    return fmean(values)


def evaluate(truth: dict[str, Any], results: list[dict[str, Any]]) -> dict[str, float | None]:
    """Return COCO's twelve metrics by name, for a ground-truth dict and a result list.

    Each metric is the mean over the categories that have an object to find in its area range.
    If there is no such category the metric is None, where pycocotools prints -1.

    Source: ``COCOeval.summarize``.

    >>> ids = {"image_id": 1, "category_id": 1}
    >>> truth = {
    ...     "images": [{"id": 1}],
    ...     "categories": [{"id": 1}],
    ...     "annotations": [{**ids, "bbox": [0, 0, 10, 10], "area": 100, "iscrowd": 0}],
    ... }
    >>> metrics = evaluate(truth, [{**ids, "bbox": [0, 0, 10, 8], "score": 0.9}])
    >>> metrics["AP"], metrics["AP50"], metrics["APl"]
    (0.7, 1.0, None)
    """
    check_input(truth, results)
    categories = read_categories(truth, results).values()
    summary = {}
    for name, metric in METRICS.items():
        values = [evaluate_category(objects, found, metric) for objects, found in categories]
        defined = [value for value in values if value is not None]
        summary[name] = fmean(defined) if defined else None
    return summary


# The metrics end here. The rest reads the input.


def read_categories(
    truth: dict[str, Any], results: list[dict[str, Any]]
) -> dict[Id, tuple[list[GroundTruth], list[Detection]]]:
    """Return the objects and the detections of each listed category, in their input order.

    An annotation without ``area`` gets the area of its box, and one without ``iscrowd`` is no
    crowd. pycocotools requires both keys.
    """
    objects, detections = defaultdict(list), defaultdict(list)
    for record in truth["annotations"]:
        x, y, width, height = map(float, record["bbox"])
        area = float(record.get("area", width * height))
        iscrowd = record.get("iscrowd") == 1
        obj = GroundTruth(record["image_id"], (x, y, width, height), area, iscrowd)
        objects[record["category_id"]].append(obj)
    for record in results:
        x, y, width, height = map(float, record["bbox"])
        detection = Detection(record["image_id"], (x, y, width, height), float(record["score"]))
        detections[record["category_id"]].append(detection)
    return {c["id"]: (objects[c["id"]], detections[c["id"]]) for c in truth["categories"]}


def check_input(truth: dict[str, Any], results: list[dict[str, Any]]) -> None:
    """Raise ValueError for input that would otherwise give a meaningless number."""
    images = {image["id"] for image in truth["images"]}
    for record in [*truth["annotations"], *results]:
        if record["image_id"] not in images:
            raise ValueError(f"the ground truth lists no image with the image_id of {record}")
        if not all(map(isfinite, [*record["bbox"], record.get("area", 0), record.get("score", 0)])):
            raise ValueError(f"a number is not finite in {record}")
        if min(*record["bbox"][2:], record.get("area", 0)) < 0:
            raise ValueError(f"the width, the height or the area is negative in {record}")
        if record.get("iscrowd") not in (None, 0, 1):
            raise ValueError(f"iscrowd is not the number 0 or 1 in {record}")
