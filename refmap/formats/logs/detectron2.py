"""Detectron2: its tables, its ``copypaste`` lines, ``metrics.json``, and the dict it returns."""

import re
from collections.abc import Iterable, Iterator

from refmap.conventions import TEN_THRESHOLDS
from refmap.formats.logs.claims import (
    NUMBER,
    TASKS,
    Item,
    PrintedEvaluation,
    printed,
    until_a_name_repeats,
)

TASK = r"(?P<task>bbox|segm|keypoints)"
TABLE = re.compile(
    rf"(?:Evaluation results for|(?P<per_class>Per-category)) {TASK}(?: AP)?: ?\s{{1,5}}"
    r"(?P<rows>(?:\|[^\n]{1,1000}(?:\n{1,2}|\Z)){3,5000})"
)
COPYPASTE = re.compile(
    rf"copypaste: Task: {TASK}\s[^:]{{0,3}}[^\n]{{0,200}}?copypaste: (?P<names>AP[\w,]{{0,200}})"
    r"\s[^:]{0,3}[^\n]{0,200}?copypaste: (?P<values>[\w.,-]{1,400})"
)
JSON_ITEM = re.compile(rf'"{TASK}/(?P<name>AP[^"\n]{{0,200}})": (?P<value>{NUMBER})')
DICT = re.compile(rf"'{TASK}'[,:]\s{{1,40}}\{{(?P<items>'AP': [^{{}}]{{1,200000}})\}}")
DICT_ITEM = re.compile(rf"'(AP[^'\n]{{0,200}})': (?:np\.float64\()?({NUMBER})")
METRIC = re.compile(r"AP(?:50|75|[smlrcf])?")
VOC_YEAR = re.compile(r"using (2007|2012) metric")


def read(text: str) -> Iterator[PrintedEvaluation]:
    """Yield an evaluation for each form in which Detectron2 printed its numbers."""
    year = found[1] if (found := VOC_YEAR.search(text)) else None
    for table in TABLE.finditer(text):
        header, _, *rows = (_cells(row) for row in re.split(r"\n+", table["rows"], maxsplit=5000))
        cells = [cell for row in rows for cell in row]
        named = zip(header, cells, strict=False)
        if table["per_class"]:
            named = zip((f"AP-{name}" for name in cells[::2]), cells[1::2], strict=False)
        yield from _evaluation(table.start(), table["task"], named, year)
    for lines in COPYPASTE.finditer(text):
        named = zip(lines["names"].split(","), lines["values"].split(","), strict=False)
        yield from _evaluation(lines.start(), lines["task"], named, year)
    for result in DICT.finditer(text):
        pairs = DICT_ITEM.findall(result["items"])
        yield from _evaluation(result.start(), result["task"], pairs, year)
    items = (
        Item(item.start(), item["task"], printed(item["name"], item["value"]))
        for item in JSON_ITEM.finditer(text)
    )
    for run in until_a_name_repeats(items):
        pairs = [(item.claim.name, item.claim.text) for item in run]
        yield from _evaluation(run[0].start, run[0].kind, pairs, year)


def _cells(row: str) -> list[str]:
    """Return the cells of one row of a table with bars."""
    return [cell.strip() for cell in row.split("|")[1:-1]]


def _evaluation(
    start: int, task: str, named: Iterable[tuple[str, str]], year: str | None
) -> Iterator[PrintedEvaluation]:
    """Yield the evaluation in pairs of a name and a percentage, if any name is a metric's."""
    claims = {}
    for name, value in named:
        metric, _, class_name = name.partition("-")
        if METRIC.fullmatch(metric) and re.fullmatch(NUMBER, value):
            claims[name] = printed(metric, value, class_name or None, percent=True)
    of_voc = set(claims) == {"AP", "AP50", "AP75"}  # its COCO evaluator also has APs, APm and APl
    if claims:
        yield PrintedEvaluation(
            claims=tuple(claims.values()),
            tool="detectron2-voc" if of_voc else "detectron2",
            version=year if of_voc else None,
            task=TASKS[task],
            start=start,
            conventions={"thresholds": TEN_THRESHOLDS} if of_voc else {},
        )
