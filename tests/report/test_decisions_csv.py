"""The CSV of decisions, for names that the readers would have trimmed."""

import csv
import io
from dataclasses import replace

import pytest

from refmap.analysis.explain.explain import Explainer
from refmap.report.decisions_csv import write_decisions
from tests.kernel.support import BOX, result_of
from tests.scenes import scene


@pytest.mark.parametrize("start", "=+-@\t\r\n")
def test_no_class_or_image_cell_can_start_a_formula(start):
    name = f"{start}1+1"
    dataset = replace(scene(([BOX], [[*BOX, 0, 0.9]])), classes=(name,), images=(name,))
    write_decisions(Explainer(result_of(dataset)), file := io.BytesIO())
    text = file.getvalue().decode("utf-8-sig")
    rows = csv.DictReader(io.StringIO(text, newline=""))
    assert [(row["kind"], row["class"], row["image"]) for row in rows] == [
        (kind, f"'{name}", f"'{name}") for kind in ("detection", "truth")
    ]
