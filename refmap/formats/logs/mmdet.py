"""MMDetection 2 and 3: the named COCO metrics of its text and JSON logs, and its tables."""

import re
from collections.abc import Iterator
from dataclasses import replace

from refmap.formats.logs.claims import (
    NUMBER,
    TASKS,
    Claim,
    Item,
    PrintedEvaluation,
    printed,
    until_a_name_repeats,
)

CAPS = (100, 300, 1000)
METRICS = {"": "AP", "_50": "AP50", "_75": "AP75", "_s": "APs", "_m": "APm", "_l": "APl"}
NAMED = re.compile(rf"(bbox|segm)_mAP(_50|_75|_[sml]|)['\"]?[:,] ({NUMBER})")
COPYPASTE = re.compile(rf"(bbox|segm)_mAP_copypaste['\"]?[:,] ['\"]?((?:{NUMBER} ?){{6}})")
TABLE_OR_HEADING = re.compile(
    r"Evaluating (?P<task>bbox|segm)\.\.\.|iou_thr: (?P<iou>0\.[0-9]{1,3})-"
    r"|\| (?P<table>(?:category|class) [^\n]{1,1000}\n{1,2}\+-"
    r"(?:[^\n]{1,1000}\n{1,2}(?=[|+])){1,5000})"
)
COLUMNS = {"AP": "AP", **{f"mAP{ending}": name for ending, name in METRICS.items()}}
VOC_COLUMNS = ["class", "gts", "dets", "recall", "ap"]


def read(text: str) -> Iterator[PrintedEvaluation]:
    """Yield an evaluation for each form in which MMDetection printed its numbers."""
    items = (Item(n.start(), n[1], printed(METRICS[n[2]], n[3])) for n in NAMED.finditer(text))
    for run in until_a_name_repeats(items):
        yield _of_coco(run[0].start, run[0].kind, [item.claim for item in run])
    for line in COPYPASTE.finditer(text):
        yield _of_coco(line.start(), line[1], list(map(printed, METRICS.values(), line[2].split())))
    task, iou = None, 0.5
    for found in TABLE_OR_HEADING.finditer(text):
        task, iou = found["task"] or task, float(found["iou"] or iou) or iou
        if found["table"]:
            lines = [line for line in f"| {found['table']}".split("\n") if line.startswith("|")]
            header, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
            if header == VOC_COLUMNS:
                yield _of_voc(found.start(), rows, iou)
            elif task and header[:1] == ["category"]:
                yield _of_coco(found.start(), task, list(_class_claims(header, rows)))


def _of_coco(start: int, task: str, claims: list[Claim]) -> PrintedEvaluation:
    """Return an evaluation of MMDetection's, which rounds to three decimals but may print four."""
    has_four = any(re.search(r"\.[0-9]{3}[1-9]", claim.text) for claim in claims)
    claims = [replace(claim, unit=1e-4 if has_four else 1e-3) for claim in claims]
    return PrintedEvaluation(
        claims=tuple(replace(c, cap=CAPS[0]) if c.name == "AP" else c for c in claims),
        tool="mmdet",
        task=TASKS[task],
        start=start,
        conventions={"caps": CAPS},
    )


def _class_claims(header: list[str], rows: list[list[str]]) -> Iterator[Claim]:
    """Yield the claims of a table in which each "category" column is followed by its metrics."""
    for row in rows:
        name = None
        for column, cell in zip(header, row, strict=False):
            if column == "category":
                name = cell
            elif name and column in COLUMNS and re.fullmatch(NUMBER, cell):
                yield printed(COLUMNS[column], cell, name)


def _of_voc(start: int, rows: list[list[str]], iou: float) -> PrintedEvaluation:
    """Return the evaluation in MMDetection's VOC table of counts, recall and AP for each class."""
    metrics = ["objects", "detections", "R", "AP50" if iou == 0.5 else "AP"]
    claims = [
        printed(metric, cell, None if row[0] == "mAP" else row[0])
        for row in rows
        for metric, cell in zip(metrics, row[1:], strict=False)
        # It prints 0 for a class without truth, and leaves that class out of the mean.
        if re.fullmatch(NUMBER, cell) and (row[1] != "0" or metric in metrics[:2])
    ]
    return PrintedEvaluation(
        claims=tuple(claims),
        tool="mmdet-voc",
        task="box",
        start=start,
        conventions={} if iou == 0.5 else {"thresholds": (iou,)},
    )
