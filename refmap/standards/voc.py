"""PASCAL VOC's mean average precision (mAP), as the VOC development kit computes it.

This file needs only the standard library, so you can copy it into another project. Read it from
top to bottom: overlap, matching, the precision-recall curve, AP, and the mean over classes.

The sources are the devkit's ``VOCevaldet.m`` and ``VOCap.m``, and the paper: Everingham et al.,
"The PASCAL Visual Object Classes (VOC) Challenge", IJCV 88, 2010.
"""

from collections import defaultdict
from dataclasses import dataclass
from math import isfinite
from statistics import fmean
from typing import Any

Box = tuple[float, float, float, float]  # xyxy: left, top, right, bottom
Id = int | str

# The 11 recall levels of VOC2007. They are i * 0.1 and not i / 10, so the fourth is
# 0.30000000000000004, and a recall of exactly 3 in 10 does not reach it.
RECALL_LEVELS = [i * 0.1 for i in range(11)]


@dataclass(frozen=True, eq=False)  # two objects with the same box are still two objects
class GroundTruth:
    """An annotated object. One that is ``difficult`` need not be found."""

    image: Id
    box: Box
    difficult: bool = False


@dataclass(frozen=True)
class Detection:
    """A box that the detector reported. A higher score means more confidence."""

    image: Id
    box: Box
    score: float


def iou(a: Box, b: Box, *, pixel_inclusive: bool = True) -> float:
    """Return the intersection over union of two ``xyxy`` boxes.

        IoU = intersection / (area of a + area of b - intersection)

    VOC's coordinates number pixels, and a box includes its first and its last pixel, so its width
    is ``right - left + 1``. With ``pixel_inclusive=False`` the 1 is not added.

    Source: the paper's section 4.2, and ``ov`` in ``VOCevaldet.m``.

    >>> iou((1, 1, 4, 4), (1, 1, 4, 2))  # 8 of 16 pixels
    0.5
    >>> iou((1, 1, 4, 4), (1, 1, 4, 2), pixel_inclusive=False)  # an area of 3 in one of 9
    0.3333333333333333
    """
    extra = 1 if pixel_inclusive else 0
    a_left, a_top, a_right, a_bottom = a
    b_left, b_top, b_right, b_bottom = b

    width = min(a_right, b_right) - max(a_left, b_left) + extra
    height = min(a_bottom, b_bottom) - max(a_top, b_top) + extra
    if width <= 0 or height <= 0:
        return 0.0

    intersection = width * height
    a_area = (a_right - a_left + extra) * (a_bottom - a_top + extra)
    b_area = (b_right - b_left + extra) * (b_bottom - b_top + extra)
    return intersection / (a_area + b_area - intersection)


def match(
    objects: list[GroundTruth],
    detections: list[Detection],
    threshold: float,
    *,
    pixel_inclusive: bool = True,
) -> list[bool]:
    """Decide which detections of one class are true positives.

    Detections are taken by falling score, and equal scores keep their order in the list. Each one
    looks only at the object of its image with which it has the highest IoU, the first such object
    if several tie. The detection is then

    - a false positive, if that IoU is below the threshold, or the image has no object;
    - ignored, if the object is difficult;
    - a false positive, if an earlier detection has matched the object;
    - a true positive otherwise, and it matches the object.

    The result is in ranked order: True for a true positive and False for a false positive.
    Ignored detections are left out.

    Source: the paper's section 4.2, and the loop over detections in ``VOCevaldet.m``.

    >>> cat = GroundTruth(image=1, box=(1, 1, 10, 10))
    >>> duplicate, first = Detection(1, (1, 1, 10, 10), 0.6), Detection(1, (1, 1, 10, 8), 0.9)
    >>> match([cat], [duplicate, first], threshold=0.5)
    [True, False]
    """
    objects_in: dict[Id, list[GroundTruth]] = defaultdict(list)
    for obj in objects:
        objects_in[obj.image].append(obj)

    matched: set[GroundTruth] = set()
    hits = []
    for detection in sorted(detections, key=lambda d: -d.score):  # Python's sort is stable
        best, best_iou = None, 0.0
        for obj in objects_in[detection.image]:
            overlap = iou(detection.box, obj.box, pixel_inclusive=pixel_inclusive)
            if overlap > best_iou:
                best, best_iou = obj, overlap

        if best is None or best_iou < threshold:
            hits.append(False)
        elif best.difficult:
            continue
        elif best in matched:
            hits.append(False)
        else:
            hits.append(True)
            matched.add(best)
    return hits


def precision_recall(hits: list[bool], positives: int) -> tuple[list[float], list[float]]:
    """Return the precision and the recall after each detection of a ranked list.

    ``hits`` is True for each true positive, and ``positives`` is the number of objects to find.
    With TP true positives among the first k detections,

        precision = TP / k        recall = TP / positives

    Source: the paper's section 4.2, and ``prec`` and ``rec`` in ``VOCevaldet.m``.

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


def average_precision(
    precision: list[float], recall: list[float], *, eleven_point: bool = False
) -> float:
    """Return the average precision (AP) of a precision-recall curve, given in ranked order.

    The interpolated precision p(r) is the highest precision at any recall of r or more, and 0 if
    the curve never reaches r.

        VOC2007 (``eleven_point``):  AP = the mean of p(r) over r = 0, 0.1, ..., 1
        VOC2010 and later:           AP = the area under p(r), from r = 0 to 1

    Source: the paper's section 4.2 and the end of 2007's ``VOCevaldet.m``; for the area,
    ``VOCap.m``.

    >>> precision, recall = precision_recall([True, False, False, True], positives=4)
    >>> average_precision(precision, recall)  # 1/4 * 1 + 1/4 * 1/2
    0.375
    >>> average_precision(precision, recall, eleven_point=True) == (3 * 1 + 3 * 0.5 + 5 * 0) / 11
    True
    """
    if eleven_point:
        curve = list(zip(precision, recall, strict=True))
        return fmean(
            max((p for p, r in curve if r >= level), default=0.0) for level in RECALL_LEVELS
        )

    # Walk from the last detection to the first, so that the highest precision so far is p(r).
    area, interpolated = 0.0, 0.0
    for k in reversed(range(len(precision))):
        interpolated = max(interpolated, precision[k])
        recall_before = recall[k - 1] if k > 0 else 0.0
        area += (recall[k] - recall_before) * interpolated
    return area


def evaluate(
    truth: dict[str, Any],
    results: list[dict[str, Any]],
    *,
    threshold: float = 0.5,
    eleven_point: bool = False,
    pixel_inclusive: bool = True,
) -> dict[str, float | None]:
    """Return ``{"AP": mAP}``, the mean AP of the classes that have an object to find.

    ``truth`` is a COCO ground-truth dict, whose annotations may have ``difficult``, and ``results``
    is a COCO result list. The defaults are VOC2010 to 2012; for VOC2007, set ``eleven_point``.
    The mAP is None if every object is difficult, or there is none.

    Source: the devkit prints the AP of each class. Their plain mean is what papers report.

    >>> ids = {"image_id": 1, "category_id": 1}
    >>> truth = {
    ...     "images": [{"id": 1}],
    ...     "categories": [{"id": 1}],
    ...     "annotations": [{**ids, "bbox": [1, 1, 9, 9]}, {**ids, "bbox": [21, 1, 9, 9]}],
    ... }
    >>> evaluate(truth, [{**ids, "bbox": [1, 1, 9, 7], "score": 0.9}])  # one of the two is found
    {'AP': 0.5}
    """
    check_input(truth, results, threshold)
    aps = []
    for objects, detections in read_classes(truth, results).values():
        positives = sum(not obj.difficult for obj in objects)
        if positives > 0:
            hits = match(objects, detections, threshold, pixel_inclusive=pixel_inclusive)
            precision, recall = precision_recall(hits, positives)
            aps.append(average_precision(precision, recall, eleven_point=eleven_point))
    return {"AP": fmean(aps) if aps else None}


# The metric ends here. The rest reads the input.


def read_classes(
    truth: dict[str, Any], results: list[dict[str, Any]]
) -> dict[Id, tuple[list[GroundTruth], list[Detection]]]:
    """Return the objects and the detections of each listed class, in their input order."""
    objects, detections = defaultdict(list), defaultdict(list)
    for record in truth["annotations"]:
        difficult = record.get("difficult") == 1
        obj = GroundTruth(record["image_id"], to_xyxy(record["bbox"]), difficult)
        objects[record["category_id"]].append(obj)
    for record in results:
        detection = Detection(record["image_id"], to_xyxy(record["bbox"]), float(record["score"]))
        detections[record["category_id"]].append(detection)
    return {c["id"]: (objects[c["id"]], detections[c["id"]]) for c in truth["categories"]}


def to_xyxy(bbox: list[float]) -> Box:
    """Convert COCO's ``[x, y, width, height]`` to corners. No 1 is added or subtracted here."""
    x, y, width, height = map(float, bbox)
    return x, y, x + width, y + height


def check_input(truth: dict[str, Any], results: list[dict[str, Any]], threshold: float) -> None:
    """Raise ValueError for input that would otherwise give a meaningless number."""
    if not 0 < threshold <= 1:
        raise ValueError(f"the threshold is {threshold}; give an IoU above 0 and at most 1")
    images = {image["id"] for image in truth["images"]}
    for record in [*truth["annotations"], *results]:
        if record["image_id"] not in images:
            raise ValueError(f"the ground truth lists no image with the image_id of {record}")
        if not all(map(isfinite, [*record["bbox"], record.get("score", 0)])):
            raise ValueError(f"a number is not finite in {record}")
        if min(record["bbox"][2:]) < 0:
            raise ValueError(f"the width or the height is negative in {record}")
        if record.get("difficult") not in (None, 0, 1):
            raise ValueError(f"difficult is not the number 0 or 1 in {record}")
