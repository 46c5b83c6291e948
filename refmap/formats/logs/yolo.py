"""YOLOv5, YOLOv7 and Ultralytics: the table of a validation, and the results of each epoch."""

import csv
import re
from collections.abc import Iterator
from dataclasses import replace

from refmap.formats.logs.claims import NUMBER, Claim, PrintedEvaluation, printed, significant

METRICS = ("P", "R", "AP50", "AP")
BANNERS = {
    "ultralytics": re.compile(r"Ultralytics (?:YOLOv)?([0-9]{1,2}\.[0-9]{1,3}\.[0-9]{1,4})"),
    "yolov5": re.compile(r"YOLOv5 \S{1,12} (?:v([0-9]\.[0-9])-|[0-9]{4}-)"),
    "yolov7": re.compile(r"YOLO(?:R|v7) \S{1,12} ()\S{1,40} torch"),
}
HEADER = re.compile(r"Class\s{1,30}Images\s{1,30}(Instances|Labels|Targets)\s{1,30}(Box\()?P\b")
INPUT_SIZE = re.compile(r"(?:imgsz=|Image sizes [0-9]{2,4} train, )([1-9][0-9]{1,3})\b")
IS_NUMBER = re.compile(NUMBER).fullmatch
IS_COUNT = re.compile(r"[0-9]{1,12}|[1-9](?:\.[0-9]{1,2})?e\+0[0-9]").fullmatch
CSV_COLUMNS = {
    "metrics/precision": "P",
    "metrics/recall": "R",
    **dict.fromkeys(["metrics/mAP50", "metrics/mAP_0.5"], "AP50"),
    **dict.fromkeys(["metrics/mAP50-95", "metrics/mAP_0.5:0.95"], "AP"),
}
EPOCH_ROW = re.compile(
    r"^ {0,12}[0-9]{1,5}/[0-9]{1,5} {1,12}[0-9.]{1,9}G"
    rf"(?: {{1,12}}{NUMBER}){{6}}((?: {{1,12}}{NUMBER}){{4}})(?: {{1,12}}{NUMBER}){{3}} ?$",
    re.MULTILINE,
)
OTHER_SHAPES = (
    "the mask and pose columns are scored on the network's own grid and with its own areas, which"
    " the saved files do not hold"
)
OLD_COLUMNS = "P and R of a table with a Targets column are at a score that it does not state"


def read(text: str) -> Iterator[PrintedEvaluation]:
    yield from _tables(text)
    yield from _results_csv(text)
    for row in EPOCH_ROW.finditer(text):  # results.txt of YOLOv7 and of YOLOv5 up to 5.0
        claims = _metrics(row[1].split(), None, digits=4)
        yield PrintedEvaluation(claims=tuple(claims), tool="yolo", task="box", start=row.start())


def _tables(text: str) -> Iterator[PrintedEvaluation]:
    """A table is the row "all" and the rows of classes under it, with any warnings between."""
    blank = PrintedEvaluation(claims=(), tool="yolo", task="box")
    header, claims, start, prefix, offset = "", list[Claim](), 0, 0, 0
    for line in [*text.split("\n"), "."]:
        words, count = _row(line)
        # Under an open table, "catch all" is a class, unless a progress bar stands before the word.
        is_class = claims and len(words) > prefix + 1 and "|" not in line
        is_total = words[-1:] == ["all"] and not is_class
        if claims and not is_total and len(words) > prefix:
            claims += _row_claims(" ".join(words[prefix:]), line.split()[-count:], header)
        elif line.strip() and (is_total or "warn" not in line.lower()):
            if claims:
                yield replace(blank, claims=tuple(claims), start=start)
                claims = []
            if found := "Images" in line and HEADER.search(line):
                header = line[found.start() :]
                if found[2] and blank.tool != "ultralytics":
                    blank = replace(blank, tool="ultralytics", version=None)
            elif size := INPUT_SIZE.search(line):
                blank = replace(blank, input_size=int(size[1]))
            if "YOLO" in line or "Ultralytics" in line:
                blank = _after_banner(line, blank)
            if is_total:
                start, prefix = offset, 0 if "it/s" in line or found else len(words) - 1
                claims = _row_claims(None, line.split()[-count:], header)
                left_out = [OTHER_SHAPES] * (count > 6) + [OLD_COLUMNS] * ("Targets" in header)
                blank = replace(blank, left_out=tuple(left_out))
        offset += len(line) + 1


def _after_banner(line: str, blank: PrintedEvaluation) -> PrintedEvaluation:
    for tool, banner in BANNERS.items():
        if found := banner.search(line):
            return replace(blank, tool=tool, version=found[1] or None)
    return blank


def _row(line: str) -> tuple[list[str], int]:
    """The words of a row's name, and how many numbers follow: 10 with masks or poses, else 6."""
    words = line.split()
    for count in 10, 6:
        numbers = words[-count:]
        is_row = len(words) > count and all(map(IS_COUNT, numbers[:2]))
        if is_row and all(IS_NUMBER(word) and not float(word) > 1 for word in numbers[2:]):
            return words[:-count], count
    return [], 0


def _row_claims(name: str | None, numbers: list[str], header: str) -> list[Claim]:
    claims = _metrics(numbers[2:6], name, digits=3)
    if "Targets" in header:
        claims = claims[2:3] if " F1" in header else claims[2:]
    counts = [
        printed(metric, count, name, unit=significant(count, 3) if "e" in count else 1)
        for metric, count in zip(("images", "objects"), numbers, strict=False)
    ]
    return [*claims, *counts]


def _metrics(numbers: list[str], name: str | None, digits: int) -> list[Claim]:
    return [
        printed(metric, number, name, unit=significant(number, digits))
        for metric, number in zip(METRICS, numbers, strict=True)
    ]


def _results_csv(text: str) -> Iterator[PrintedEvaluation]:
    header, *rows = text.split("\n")
    if "metrics/mAP" not in header or len(header) > 10_000:
        return
    # A spreadsheet that writes 0,5 for a half parts its cells with semicolons.
    delimiter = max(",;\t", key=header.count)

    def cells(line: str) -> list[str]:
        row = next(csv.reader([line[:10_000]], delimiter=delimiter), [])
        return [cell.strip().replace(",", ".") for cell in row]

    metrics = [CSV_COLUMNS.get(name.removesuffix("(B)")) for name in cells(header)]
    offset = len(header) + 1
    for row in rows:
        yield PrintedEvaluation(
            claims=tuple(
                printed(metric, cell.lower(), unit=1e-5)
                for metric, cell in zip(metrics, cells(row), strict=False)
                if metric and IS_NUMBER(cell.lower())
            ),
            tool="ultralytics" if "(B)" in header else "yolov5",
            task="box",
            start=offset,
            left_out=(OTHER_SHAPES,) if "(M)" in header or "(P)" in header else (),
        )
        offset += len(row) + 1
