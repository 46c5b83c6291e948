"""The laws that hold among the claims themselves."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from refmap.analysis.audit.fit import FLOAT32_NOISE
from refmap.analysis.audit.laws.law import (
    SIZES,
    Claims,
    Law,
    Verdict,
    defined,
    law,
    recalls,
    said,
    span,
)
from refmap.formats.logs.claims import COUNTS, RATIOS, PrintedEvaluation
from refmap.kernel.dataset import Dataset

POOLED_RATIOS = ("darknet",)  # its P and R are of all classes together, and no means
# These ignore no ground truth, so a higher IoU threshold can only take true positives away.
WITHOUT_CROWDS = ("yolo", "yolov5", "yolov7", "ultralytics")


def _rows(claims: Claims) -> list[str | None]:
    """Return the classes that have claims, with ``None`` for all classes together."""
    return list(dict.fromkeys(name for _, name in claims))


def in_range(claims: Claims) -> Iterator[Law]:
    """Yield a failed test for each AP, AR or ratio outside 0 to 1 (:clause:`laws.range`)."""
    for claim in claims.values():
        if claim.metric not in COUNTS and not 0 <= (claim.value or 0) <= 1 + FLOAT32_NOISE:
            yield law("range", False, said(claim), "from 0 to 1", "impossible")


def class_mean(
    claims: Claims, evaluation: PrintedEvaluation, truth: Dataset | None
) -> Iterator[Law]:
    """Test that each overall number is the mean of its class rows (:clause:`laws.class-mean`)."""
    for (metric, name), overall in claims.items():
        rows = [c for (m, of), c in claims.items() if name is None and m == metric and of]
        spans = [span(row) for row in rows if row.value is not None]
        pooled = metric in RATIOS and evaluation.tool in POOLED_RATIOS
        if not spans or overall.value is None or metric in COUNTS or pooled:
            continue
        low, high = np.mean(spans, axis=0).tolist()
        holds = low <= span(overall)[1] and span(overall)[0] <= high
        scale = 100 if overall.percent else 1
        rule = f"the mean of its {len(spans)} class rows, {(low + high) / 2 * scale:.4g}"
        complete = _has_every_class(claims, len(spans), evaluation, truth)
        if not (holds or complete):
            rule += ", so some classes must be missing"
        # The first line of a summary may be at a lower maxDets than the rows.
        sure = complete and overall.cap is None
        yield law("class-mean", holds, said(overall), rule, "impossible" if sure else "unusual")


def _has_every_class(
    claims: Claims, rows: int, evaluation: PrintedEvaluation, truth: Dataset | None
) -> bool:
    """Return whether the class rows of an evaluation are known to be all of its classes.

    Only then is an overall number that is not their mean impossible, and not merely unusual.
    """
    if truth is not None and rows >= len(np.unique(truth.truths.label)):
        return True
    for metric in "objects", "TP":
        parts = [c.value or 0 for (m, name), c in claims.items() if m == metric and name]
        if parts and (total := claims.get((metric, None))):
            return sum(parts) >= span(total)[0]
    # These print the overall number after the rows, or the rows as one table.
    return evaluation.tool in ("detectron2", "mmdet", "mmdet-voc", "cartucho", "dota", "padilla")


def over_thresholds(claims: Claims, evaluation: PrintedEvaluation) -> Iterator[Law]:
    """Test that AP and AP75 are at most AP50, and that AP lies within what the other two allow.

    Crowds can break these, so a failure is mostly only unusual. See :clause:`laws.thresholds`.
    """
    rising: Verdict = "impossible" if evaluation.tool in WITHOUT_CROWDS else "unusual"
    for name in _rows(claims):
        for lower in "AP", "AP75":
            if pair := defined(claims, lower, "AP50", of=name):
                holds = span(pair[0])[0] <= span(pair[1])[1]
                rule = f"at most {said(pair[1])}"
                yield law("thresholds", holds, said(pair[0]), rule, rising)
        if (three := defined(claims, "AP", "AP50", "AP75", of=name)) and three[0].cap is None:
            ap, at50, at75 = map(span, three)
            holds = (at50[0] + 5 * at75[0]) / 10 <= ap[1] and ap[0] <= (at50[1] + at75[1]) / 2
            rule = f"within what {said(three[1])} and {said(three[2])} allow"
            yield law("thresholds", holds, said(three[0]), rule, "unusual")


def ap_against_recall(claims: Claims, evaluation: PrintedEvaluation) -> Iterator[Law]:
    """Test that AP is within what AR allows, and AP50 at least P * R (:clause:`laws.recall`)."""
    pairs = [defined(claims, f"AP{size}", f"AR{size}") for size in SIZES]
    # Below the usual maxDets, a lone AR may be of fewer detections than AP.
    for cap, recall in recalls(claims)[-1:]:
        if cap >= (20 if evaluation.task == "keypoints" else 100):
            pairs += [[*defined(claims, "AP"), recall]]
            pairs += [defined(claims, f"AP{at}", f"AR{cap}@{at}") for at in ("50", "75")]
    for ap, recall in (pair for pair in pairs if len(pair) == 2):
        most = (100 * span(recall)[1] + 1) / 101
        rule = f"at most {most * (100 if ap.percent else 1):.4g}, which {said(recall)} allows"
        yield law("recall", span(ap)[0] <= most, said(ap), rule, "impossible")
    for name in filter(None, _rows(claims)):
        if row := defined(claims, "AP50", "P", "R", of=name):
            at50, precision, reached = map(span, row)
            holds = at50[1] >= precision[0] * reached[0] - 0.015
            rule = f"at least P {row[1].text} times R {row[2].text}"
            yield law("recall", holds, said(row[0]), rule, "unusual")


def rising_with_max_detections(claims: Claims) -> Iterator[Law]:
    """Test that AR does not fall as the max detections rise (:clause:`laws.caps`)."""
    for (_, fewer), (_, more) in pairwise(recalls(claims)):
        holds = span(fewer)[0] <= span(more)[1]
        yield law("caps", holds, said(fewer), f"at most {said(more)}", "impossible")


def undefined_together(claims: Claims) -> Iterator[Law]:
    """Test that AP and AR of an area range are undefined together (:clause:`laws.undefined`)."""
    for size in SIZES:
        ap, recall = claims.get((f"AP{size}", None)), claims.get((f"AR{size}", None))
        if ap and recall:
            holds, rule = (ap.value is None) == (recall.value is None), said(recall)
            rule = f"{'undefined' if recall.value is None else 'defined'}, as {rule} is"
            yield law("undefined", holds, said(ap), rule, "impossible")


def counts_add_up(claims: Claims) -> Iterator[Law]:
    """Test that a log's counts agree with each other and with P and R (:clause:`laws.counts`)."""
    for metric in "objects", "TP", "FP":
        parts = [span(c) for (m, name), c in claims.items() if m == metric and name]
        if parts and (total := claims.get((metric, None))):
            low, high = np.sum(parts, axis=0).tolist()
            too_many = low > span(total)[1]
            holds, rule = not too_many and high >= span(total)[0], f"the rows' sum, {low:,.0f}"
            yield law("counts", holds, said(total), rule, "impossible" if too_many else "unusual")
    for name in _rows(claims):
        if row := defined(claims, "TP", "objects", of=name):
            holds = span(row[0])[0] <= span(row[1])[1]
            yield law("counts", holds, said(row[0]), f"at most {said(row[1])}", "impossible")
        for ratio, other in ("P", "FP"), ("R", "FN"):
            row = defined(claims, ratio, "TP", other, of=name)
            if row and (total_count := (row[1].value or 0) + (row[2].value or 0)):
                low, high = span(row[0])
                holds = low <= (row[1].value or 0) / total_count <= high
                rule = f"what {said(row[1])} and {said(row[2])} give"
                yield law("counts", holds, said(row[0]), rule, "impossible")
