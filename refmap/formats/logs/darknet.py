"""What ``darknet detector map`` prints."""

import re
from collections.abc import Iterator
from typing import Any

from refmap.formats.logs.claims import NUMBER, Claim, PrintedEvaluation, printed

LAST_LINE = re.compile(
    rf"mean average precision \(mAP(?:@([01]\.[0-9]{{1,3}}))?\) ?= ?({NUMBER})( ?%)?"
)
COUNTS = re.compile(r"detections_count = ([0-9]{1,12}), unique_truth_count = ([0-9]{1,12})")
CLASS = re.compile(
    rf"class_id = [0-9]{{1,9}}, name = ([^\n]{{1,200}}?),\s{{1,9}}ap = ({NUMBER}) ?%"
    r"(?:\s{1,20}\(TP = ([0-9]{1,12}), FP = ([0-9]{1,12})\))?"
)
AT_SCORE = re.compile(r"for (?:conf_)?thresh = ([01]\.[0-9]{1,6}), ([^\n]{1,200})")
NAMED = re.compile(rf"(precision|recall|F1-score|TP|FP|FN) = ({NUMBER})")
NAMES = {"precision": "P", "recall": "R", "F1-score": "F1"}
POINTS = re.compile(r"used (11|101) Recall-points")


def read(text: str) -> Iterator[PrintedEvaluation]:
    """Yield each run of Darknet's evaluation, with the IoU and score thresholds that it states."""
    start = 0
    for last in LAST_LINE.finditer(text):
        # Training repeats the last line alone, and an interrupted run leaves rows without one.
        block = text[max(start, text.rfind("detections_count", start, last.start())) : last.end()]
        start, iou = last.end(), float(last[1] or 0.5)
        metric = "AP50" if iou == 0.5 else "AP"
        conventions: dict[str, Any] = {} if iou == 0.5 else {"thresholds": (iou,)}
        if points := POINTS.search(block):
            conventions |= {"integration": f"{points[1]}-point", "recall_grid": "decimal"}
        at_score = AT_SCORE.findall(block)
        named = [pair for _, line in at_score for pair in NAMED.findall(line)]
        claims = [
            printed(metric, last[2], percent=bool(last[3])),
            *(printed(NAMES.get(name, name), value) for name, value in named),
            *_rows(block, metric),
        ]
        yield PrintedEvaluation(
            claims=tuple(claims),
            tool="darknet",
            task="box",
            start=last.start(),
            conventions=conventions,
            score_above=float(at_score[0][0]) if at_score else None,
        )


def _rows(block: str, metric: str) -> Iterator[Claim]:
    """Yield the total counts, and each class's AP, TP and FP, from one run of Darknet's output."""
    if counts := COUNTS.search(block):
        yield from map(printed, ("detections", "objects"), counts.groups())
    for name, ap, hits, misses in CLASS.findall(block):
        yield printed(metric, ap, name, percent=True)
        if hits:
            yield from (printed("TP", hits, name), printed("FP", misses, name))
