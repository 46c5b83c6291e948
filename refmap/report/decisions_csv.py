"""Every decision as one row of a CSV file."""

import codecs
import csv
from typing import BinaryIO

from refmap.analysis.explain.explain import Explainer
from refmap.report.markup import csv_cell
from refmap.report.records import DECISION_COLUMNS, decision_rows


def write_decisions(explainer: Explainer, file: BinaryIO) -> None:
    """Write each class's ranked detections and then its ground truth, a row at a time."""
    # Without the byte-order mark, Excel reads the file in the machine's legacy encoding.
    file.write(codecs.BOM_UTF8)
    writer = csv.writer(codecs.getwriter("utf-8")(file, "backslashreplace"))
    writer.writerow(DECISION_COLUMNS)
    writer.writerows(map(csv_cell, row) for row in decision_rows(explainer))
