"""PaddleDetection and YOLOX: their VOC metrics, and the class rows under their COCO summaries."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from refmap.conventions import TEN_THRESHOLDS
from refmap.formats.logs.claims import NUMBER, TASKS, Claim, PrintedEvaluation, printed

TABLE = r" ?\n{1,2}(?P<rows>(?:[+|][^\n]{1,1000}(?:\n|\Z)){2,5000})"
COCO_ROWS = re.compile(rf"(?:Per-category of (?P<task>bbox|segm) AP|per class AP):{TABLE}")
PADDLE_VOC = re.compile(
    rf"(?:Per-category of VOC AP:{TABLE}(?:[^\n]{{0,300}}\n){{0,3}}?[^\n]{{0,200}}?)?"
    rf"mAP\((?P<iou>0\.[0-9]{{2}}), (?P<kind>11point|integral)\) = (?P<value>{NUMBER})"
)
# YOLOX has these lines from py-faster-rcnn, as many other programs do.
VOC_LINE = re.compile(
    rf"AP for (?P<name>[^\n=]{{1,200}}) = (?P<ap>{NUMBER})$|Mean AP = (?P<mean>{NUMBER})$"
    rf"|map_5095: (?P<over_ten>{NUMBER})\n[^\n]{{0,100}}?map_50: (?P<at_50>{NUMBER})$",
    re.MULTILINE,
)


def read(text: str) -> Iterator[PrintedEvaluation]:
    """Yield each evaluation. Class rows under a COCO summary are later joined to that summary."""
    for table in COCO_ROWS.finditer(text):
        is_yolox = table["task"] is None
        claims = tuple(_class_rows(table["rows"], "AP", percent=is_yolox))
        tool, task = ("yolox", "bbox") if is_yolox else ("paddledetection", table["task"])
        yield PrintedEvaluation(claims=claims, tool=tool, task=TASKS[task], start=table.start())
    yield from map(_paddle_voc, PADDLE_VOC.finditer(text))
    if "Mean AP = " in text or "map_5095: " in text:
        yield from _voc_eval(text)


def _class_rows(table: str, metric: str, *, percent: bool) -> Iterator[Claim]:
    """Yield the claims of a table whose columns are a class and its AP, several times over."""
    for line in table.split("\n"):
        cells = [cell.strip() for cell in line.split("|")[1:-1]]
        for name, value in zip(cells[::2], cells[1::2], strict=False):
            if name and re.fullmatch(NUMBER, value):
                yield printed(metric, value, name, percent=percent)


def _paddle_voc(found: re.Match[str]) -> PrintedEvaluation:
    """Return the evaluation in a match of :data:`PADDLE_VOC`, with the conventions it states."""
    iou = float(found["iou"]) or 0.5
    metric = "AP50" if iou == 0.5 else "AP"
    conventions: dict[str, Any] = {} if iou == 0.5 else {"thresholds": (iou,)}
    if found["kind"] == "11point":
        conventions["integration"] = "11-point"
    rows = _class_rows(found["rows"] or "", metric, percent=False)
    return PrintedEvaluation(
        claims=(printed(metric, found["value"], percent=True), *rows),
        tool="paddledetection-voc",
        task="box",
        start=found.start(),
        conventions=conventions,
    )


def _voc_eval(text: str) -> Iterator[PrintedEvaluation]:
    """Yield each block of class lines with its mean, and with YOLOX's two lines if they follow."""
    rows, start = dict[str, Claim](), 0
    done: list[PrintedEvaluation] = []
    for line in VOC_LINE.finditer(text):
        start = start if rows else line.start()
        if line["name"]:
            rows[line["name"]] = printed(None, line["ap"], line["name"])
        elif line["mean"] and rows:
            claims = [printed(None, line["mean"]), *rows.values()]
            if any((claim.value or 0) > 1 for claim in claims):  # some copies print percentages
                claims = [printed(None, c.text, c.class_name, percent=True) for c in claims]
            done.append(
                PrintedEvaluation(claims=tuple(claims), tool="voc_eval", task="box", start=start)
            )
            rows = {}
        elif line["at_50"]:
            claims = [printed("AP", line["over_ten"]), printed("AP50", line["at_50"])]
            if done and done[-1].tool == "voc_eval" and _is_rounded(done[-1].claims[0], claims[1]):
                block = done.pop()
                start = block.start
                claims += [replace(row, metric="AP50") for row in block.claims[1:]]
            done.append(
                PrintedEvaluation(
                    claims=tuple(claims),
                    tool="yolox-voc",
                    task="box",
                    start=start,
                    conventions={"thresholds": TEN_THRESHOLDS},
                )
            )
    return iter(done)


def _is_rounded(short: Claim, full: Claim) -> bool:
    """Return whether one claim is another with fewer digits.

    It tells that YOLOX's AP50 line restates the mean of the class lines above it.
    """
    return abs((short.value or 0) - (full.value or 0)) <= short.unit
