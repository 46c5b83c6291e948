"""A result as flat records, which ``pandas.DataFrame`` and ``csv.DictWriter`` take."""

from collections.abc import Iterator
from fractions import Fraction
from operator import attrgetter
from typing import Any, TypeAlias

import numpy as np

from refmap.analysis.arguments import require
from refmap.analysis.explain.confusion import NOTHING, count_confusions
from refmap.analysis.explain.explain import Explainer
from refmap.analysis.explain.explanation import DetectionDecision
from refmap.kernel.evaluate import Result

Record: TypeAlias = dict[str, Any]

SHARED = ("image", "detection", "truth", "iou", "outcome", "reason", "clause")
DETECTIONS_ONLY = (
    *("score", "rank", "true_positives", "false_positives"),
    *("precision", "recall", "envelope"),
)
BOX = ("box_form", "box_1", "box_2", "box_3", "box_4")
DECISION_COLUMNS = ("kind", "class", "threshold", *SHARED, *DETECTIONS_ONLY, *BOX)


def class_records(result: Result) -> list[Record]:
    """Give one record for each class: its name, its objects and detections, and its metrics.

    >>> import refmap
    >>> truth = [{"boxes": [[0, 0, 10, 10]], "labels": ["cat"]}]
    >>> found = [{"boxes": [[0, 0, 10, 10]], "labels": ["cat"], "scores": [0.9]}]
    >>> class_records(refmap.evaluate(refmap.from_arrays(truth, found), "voc2012"))
    [{'class': 'cat', 'objects': 1, 'detections': 1, 'AP': 1.0, 'AP50': 1.0}]
    """
    require(result, Result, "refmap.evaluate")
    dataset, yolo = result.dataset, result.yolo_table
    objects, detections = (
        np.bincount(rows.label, minlength=len(dataset.classes)).tolist()
        for rows in (dataset.truths, dataset.detections)
    )
    records = []
    for k, name in enumerate(dataset.classes):
        record: Record = {"class": name, "objects": objects[k], "detections": detections[k]}
        record |= {metric: _plain(value) for metric, value in result.per_class[name].items()}
        if yolo:
            record |= {metric: yolo.per_class.get(name, {}).get(metric) for metric in yolo.metrics}
        records.append(record)
    return records


def decision_records(result: Result, *, iou: float | None = None, size: str = "") -> list[Record]:
    """Give one record for each detection and each ground-truth object, with its outcome and why.

    ``iou`` is one of the result's thresholds, by default the lowest, and ``size`` names an area
    range. The keys are the columns of ``refmap explain --csv``.

    >>> import refmap
    >>> truth = [{"boxes": [[0, 0, 10, 10]], "labels": ["cat"]}]
    >>> found = [{"boxes": [[0, 0, 10, 4]], "labels": ["cat"], "scores": [0.9]}]
    >>> result = refmap.evaluate(refmap.from_arrays(truth, found))
    >>> [(each["kind"], each["outcome"], each["iou"]) for each in decision_records(result)]
    [('detection', 'false-positive', 0.4), ('truth', 'missed', 0.4)]
    """
    rows = decision_rows(Explainer(result, iou=iou, size=size))
    return [dict(zip(DECISION_COLUMNS, row, strict=True)) for row in rows]


def decision_rows(explainer: Explainer) -> Iterator[list[Any]]:
    """Yield the cells of ``DECISION_COLUMNS``: each class's ranked detections, then its objects."""
    of_detection, of_truth = attrgetter(*SHARED, *DETECTIONS_ONLY), attrgetter(*SHARED)
    dataset, iou = explainer.result.dataset, explainer.decided.iou
    blanks = [None] * len(DETECTIONS_ONLY)
    for name, row in explainer.every_row():
        if isinstance(row, DetectionDecision):
            cells = "detection", name, iou, *of_detection(row), dataset.detections.form
        else:
            cells = "truth", name, iou, *of_truth(row), *blanks, dataset.truths.form
        yield [*map(_plain, cells), *row.box]


def confusion_records(
    result: Result, *, score: float | None = None, iou: float | None = None
) -> list[Record]:
    """Give the cells of the confusion matrix that are not 0 (:clause:`operating.confusion`).

    For missed objects, ``predicted`` is ``None``. For detections of no object, ``actual`` is
    ``None``. The cells are those of :func:`refmap.plots.confusion`, for the same ``score`` and
    ``iou``.

    >>> import refmap
    >>> truth = [{"boxes": [[0, 0, 10, 10], [50, 50, 60, 60]], "labels": ["cat", "dog"]}]
    >>> found = [{"boxes": [[0, 0, 10, 10]], "labels": ["dog"], "scores": [0.9]}]
    >>> for each in confusion_records(refmap.evaluate(refmap.from_arrays(truth, found))):
    ...     print(each)
    {'actual': 'cat', 'predicted': 'dog', 'count': 1}
    {'actual': 'dog', 'predicted': None, 'count': 1}
    """
    matrix = count_confusions(result, score, iou).matrix
    name = dict(enumerate(matrix.classes)) | {NOTHING: None}
    return [
        {"actual": name[actual], "predicted": name[predicted], "count": count}
        for (predicted, actual), count in sorted(matrix.cells.items(), key=lambda c: c[0][::-1])
    ]


def _plain(value: Any) -> Any:
    """Convert a fraction to a float, so that a column has one numeric type."""
    return float(value) if type(value) is Fraction else value
