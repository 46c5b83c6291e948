"""The ``output.txt`` or ``results.txt`` of Cartucho's mAP and its many copies."""

import re
from collections.abc import Iterator

from refmap.formats.logs.claims import Item, PrintedEvaluation, printed, until_a_name_repeats

PERCENT = r"[0-9]{1,3}\.[0-9]{1,9}"
LINE = re.compile(
    rf"^ ?(?:(?P<ap>{PERCENT})% = (?P<name>[^\n]{{1,200}}?) AP\b"
    rf"|mAP = (?P<map>{PERCENT})%"
    r"|(?P<heading># Number of (?:ground-truth|detected|predicted) objects per class)"
    r"|(?P<counted>[^\n#]{1,200}?): (?P<count>[0-9]{1,12})"
    r"(?: \(tp:(?P<TP>[0-9]{1,12}), fp:(?P<FP>[0-9]{1,12})\))? ?$)",
    re.MULTILINE,
)


def read(text: str) -> Iterator[PrintedEvaluation]:
    """Yield each run of Cartucho's mAP, with the mean before the classes.

    The output does not state its IoU threshold, so the metric of each AP is ``None``.
    """
    if "% = " in text or "mAP = " in text:
        for run in until_a_name_repeats(_items(text)):
            claims = sorted((item.claim for item in run), key=lambda c: c.class_name is not None)
            yield PrintedEvaluation(
                claims=tuple(claims), tool="cartucho", task="box", start=run[0].start
            )


def _items(text: str) -> Iterator[Item]:
    """Yield each AP, and each class's counts from the lists of objects and of detections."""
    counted, end = None, 0
    for line in LINE.finditer(text):
        if line.start() > end + 2:  # a list of counts ends at the first other line
            counted = None
        end = line.end()
        if line["heading"]:
            counted = "objects" if "ground-truth" in line["heading"] else "detections"
        elif not line["count"]:
            claim = printed(None, line["ap"] or line["map"], line["name"], percent=True)
            yield Item(line.start(), "", claim)
        elif counted:
            for metric, count in (counted, line["count"]), ("TP", line["TP"]), ("FP", line["FP"]):
                if count:
                    yield Item(line.start(), "", printed(metric, count, line["counted"]))
