"""What the DOTA devkit's script for task 1 prints."""

import re
from collections.abc import Iterator

from refmap.formats.logs.claims import (
    NUMBER,
    Item,
    PrintedEvaluation,
    printed,
    until_a_name_repeats,
)

LINE = re.compile(
    rf"^(?:classname: (?P<name>\S[^\n]{{0,200}})|(?P<kind>m?ap): {{1,2}}(?P<value>{NUMBER}))$",
    re.MULTILINE,
)


def read(text: str) -> Iterator[PrintedEvaluation]:
    """Yield each run of the DOTA devkit, with the mean before the classes."""
    if "classname: " in text or "classaps: " in text:
        for run in until_a_name_repeats(_items(text)):
            claims = sorted((item.claim for item in run), key=lambda c: c.class_name is not None)
            yield PrintedEvaluation(
                claims=tuple(claims), tool="dota", task="box", start=run[0].start
            )


def _items(text: str) -> Iterator[Item]:
    """Yield each mean AP, and each AP that stands under a line with a class's name."""
    name = None
    for line in LINE.finditer(text):
        if line["kind"] == "map" or (line["kind"] and name):
            of_class = name if line["kind"] == "ap" else None
            # Python drops trailing zeros, so 1.0 has every digit.
            yield Item(line.start(), "", printed(None, line["value"], of_class, unit=1e-11))
        name = line["name"]
