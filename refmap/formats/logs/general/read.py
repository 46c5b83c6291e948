"""The evaluations in a text that no tool's own reader knows."""

import re
from collections.abc import Collection, Iterator

from refmap.formats.logs.claims import PrintedEvaluation
from refmap.formats.logs.general import pairs, tables, trees
from refmap.formats.logs.general.records import class_keys, evaluations

NAMES_AN_AP = re.compile(r"ap|average.?precision|coco_eval", re.IGNORECASE)


def read(text: str, classes: Collection[str] = ()) -> Iterator[PrintedEvaluation]:
    """Yield what JSON, YAML, tables and ``name: value`` text claim, by the names of the metrics.

    ``classes`` are those of the ground truth. They tell a class's number from a model's.
    """
    if not NAMES_AN_AP.search(text):
        return
    known = class_keys(classes)
    records = trees.records(text, known)
    if records is None:
        records, rest = tables.records(tables.html_as_bars(text), known)
        records += pairs.records(rest, known)
    for record in records:
        yield from evaluations(record, known)
