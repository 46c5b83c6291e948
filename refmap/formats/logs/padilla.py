"""The ``results.txt`` and the console output of Padilla's Object-Detection-Metrics."""

import re
from collections.abc import Iterator

from refmap.formats.logs.claims import Item, PrintedEvaluation, printed, until_a_name_repeats

PERCENT = r"[0-9]{1,3}\.[0-9]{2}"
LINE = re.compile(
    rf"^(?:Class: (?P<above>[^\n]{{1,200}})\nAP: (?P<in_file>{PERCENT})%\nPrecision: \["
    rf"|AP: (?P<on_console>{PERCENT})% \((?P<beside>[^\n]{{1,200}})\)$"
    rf"|mAP: (?P<mean>{PERCENT})%$)",
    re.MULTILINE,
)


def read(text: str) -> Iterator[PrintedEvaluation]:
    """Yield each run of Padilla's Object-Detection-Metrics, with the mean before the classes.

    The output does not state its IoU threshold, so the metric of each AP is ``None``.
    """
    for run in until_a_name_repeats(map(_item, LINE.finditer(text))):
        claims = sorted((item.claim for item in run), key=lambda c: c.class_name is not None)
        if claims[-1].class_name:  # anyone may write the last line alone
            yield PrintedEvaluation(
                claims=tuple(claims), tool="padilla", task="box", start=run[0].start
            )


def _item(line: re.Match[str]) -> Item:
    """Return the claim of one class's AP, or of the mean, from a match of :data:`LINE`."""
    value = line["in_file"] or line["on_console"] or line["mean"]
    claim = printed(None, value, line["above"] or line["beside"], percent=True)
    return Item(line.start(), "", claim)
