"""YOLOv5, YOLOv7 and Ultralytics: the table of a validation, and the results of each epoch."""

import csv
import math
import re
from collections.abc import Iterator
from dataclasses import replace

from refmap.formats.logs.claims import NUMBER, Claim, PrintedEvaluation, Task, printed, significant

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
SECOND_TASKS: dict[str, Task] = {"Mask(": "mask", "Pose(": "keypoints"}  # in a table's header
CSV_TASKS: dict[str, Task] = {"": "box", "(B)": "box", "(M)": "mask", "(P)": "keypoints"}
UNNAMED_COLUMNS = "the table's last four columns have no header to say if they are masks or poses"
OLD_COLUMNS = "P and R of a table with a Targets column are at a score that it does not state"


def read(text: str) -> Iterator[PrintedEvaluation]:
    """Yield each table and each epoch's row. Masks or poses are an evaluation of their own."""
    yield from _tables(text)
    yield from _results_csv(text)
    for row in EPOCH_ROW.finditer(text):  # results.txt of YOLOv7 and of YOLOv5 up to 5.0
        claims = _metrics(row[1].split(), None, digits=4)
        yield PrintedEvaluation(claims=tuple(claims), tool="yolo", task="box", start=row.start())


def _tables(text: str) -> Iterator[PrintedEvaluation]:
    """Yield each table: the row "all" and the rows of classes under it, with warnings between."""
    blank = PrintedEvaluation(claims=(), tool="yolo", task="box")
    rows: list[tuple[str | None, list[str]]] = []
    header, start, prefix, offset = "", 0, 0, 0
    for line in [*text.split("\n"), "."]:
        words, count = _row(line, is_expected=bool(header or rows))
        # Under an open table, "catch all" is a class, unless a progress bar stands before the word.
        is_class = rows and len(words) > prefix + 1 and "|" not in line
        is_total = words[-1:] == ["all"] and not is_class
        if rows and not is_total and len(words) > prefix:
            rows.append((" ".join(words[prefix:]), line.split()[-count:]))
        elif line.strip() and (is_total or "warn" not in line.lower()):
            if rows:
                yield from _of_table(rows, header, replace(blank, start=start))
                rows = []
            if found := "Images" in line and HEADER.search(line):
                header = line[found.start() :]
                # YOLOv5 writes "Box(" only beside masks.
                is_yolov5 = blank.tool == "yolov5" and "Mask(" in header
                if found[2] and blank.tool != "ultralytics" and not is_yolov5:
                    blank = replace(blank, tool="ultralytics", version=None)
            elif size := INPUT_SIZE.search(line):
                blank = replace(blank, input_size=int(size[1]))
            if "YOLO" in line or "Ultralytics" in line:
                blank = _after_banner(line, blank)
            if is_total:
                start, prefix = offset, 0 if "it/s" in line or found else len(words) - 1
                rows = [(None, line.split()[-count:])]
        offset += len(line) + 1


def _of_table(
    rows: list[tuple[str | None, list[str]]], header: str, blank: PrintedEvaluation
) -> Iterator[PrintedEvaluation]:
    """Yield a table's boxes, and then its masks or poses. Each row is a class and its numbers.

    The class is ``None`` in the row "all". ``blank`` is an evaluation without claims, with the
    tool, version and input size that the log has stated so far.
    """
    wide = [(name, numbers) for name, numbers in rows if len(numbers) > 6]
    second_task = next((task for word, task in SECOND_TASKS.items() if word in header), None)
    left_out = [OLD_COLUMNS] if "Targets" in header else []
    if wide and second_task is None:
        left_out.append(UNNAMED_COLUMNS)
    claims = [one for name, numbers in rows for one in _row_claims(name, numbers, header)]
    yield replace(blank, claims=tuple(claims), left_out=tuple(left_out))
    if second_task:
        claims = [one for name, n in wide for one in _row_claims(name, n[:2] + n[6:], header)]
        yield replace(blank, claims=tuple(claims), task=second_task)


def _after_banner(line: str, blank: PrintedEvaluation) -> PrintedEvaluation:
    """Give an evaluation the tool and the version that a line announces, if it announces one."""
    for tool, banner in BANNERS.items():
        if found := banner.search(line):
            return replace(blank, tool=tool, version=found[1] or None)
    return blank


def _row(line: str, *, is_expected: bool) -> tuple[list[str], int]:
    """Split a row of YOLO's validation table into its name's words and the count of its numbers.

    The count is 6, or 10 with masks or poses, or 0 if the line is no such row. A metric above 1
    rules a line out, unless a row ``is_expected``: it is then kept, for the audit to find false.
    """
    most = math.inf if is_expected else 1
    words = line.split()
    for count in 10, 6:
        numbers = words[-count:]
        is_row = len(words) > count and all(map(IS_COUNT, numbers[:2]))
        if is_row and all(IS_NUMBER(word) and not float(word) > most for word in numbers[2:]):
            return words[:-count], count
    return [], 0


def _row_claims(name: str | None, numbers: list[str], header: str) -> list[Claim]:
    """Return the claims of a row whose numbers are images, objects, P, R, AP50 and AP."""
    claims = _metrics(numbers[2:6], name, digits=3)
    if "Targets" in header:
        claims = claims[2:3] if " F1" in header else claims[2:]
    counts = [
        printed(metric, count, name, unit=significant(count, 3) if "e" in count else 1)
        for metric, count in zip(("images", "objects"), numbers, strict=False)
    ]
    return [*claims, *counts]


def _metrics(numbers: list[str], name: str | None, digits: int) -> list[Claim]:
    """Return the claims of P, R, AP50 and AP, printed with so many significant digits."""
    return [
        printed(metric, number, name, unit=significant(number, digits))
        for metric, number in zip(METRICS, numbers, strict=True)
    ]


def _results_csv(text: str) -> Iterator[PrintedEvaluation]:
    """Yield an evaluation for each epoch and each task of a training run's ``results.csv``."""
    header, *rows = text.split("\n")
    if "metrics/mAP" not in header or len(header) > 10_000:
        return
    # A spreadsheet that writes 0,5 for a half parts its cells with semicolons.
    delimiter = max(",;\t", key=header.count)

    def cells(line: str) -> list[str]:
        row = next(csv.reader([line[:10_000]], delimiter=delimiter), [])
        return [cell.strip().replace(",", ".") for cell in row]

    columns: dict[Task, dict[int, str]] = {}
    for at, name in enumerate(cells(header)):
        bare = re.sub(r"\([BMP]\)$", "", name)
        if bare in CSV_COLUMNS:
            columns.setdefault(CSV_TASKS[name[len(bare) :]], {})[at] = CSV_COLUMNS[bare]
    tool = "ultralytics" if "mAP50(B)" in header else "yolov5"
    offset = len(header) + 1
    for row in rows:
        numbers = {at: cell.lower() for at, cell in enumerate(cells(row))}
        for task, metrics in columns.items():
            claims = [
                printed(metric, numbers[at], unit=1e-5)
                for at, metric in metrics.items()
                if IS_NUMBER(numbers.get(at, ""))
            ]
            yield PrintedEvaluation(claims=tuple(claims), tool=tool, task=task, start=offset)
        offset += len(row) + 1
