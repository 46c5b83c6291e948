"""The ``lvis`` package, which defines the LVIS metrics."""

import json
import tempfile
from pathlib import Path

import numpy as np
from lvis import LVIS, LVISEval, LVISResults

from refmap.oracle.scenes.scene import Record

vars(np).setdefault("float", float)  # lvis 0.5.3 uses this alias, which NumPy 1.24 removed


def evaluate(truth: Record, detections: list[Record], params: Record | None = None) -> list[float]:
    """Score COCO records that have LVIS's fields, and return its 13 metrics in its own order."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "truth.json")
        file.write_text(json.dumps(truth))
        loaded = LVIS(str(file))
    params = {"iouType": "bbox", "max_dets": 300} | (params or {})
    results = LVISResults(loaded, detections, params["max_dets"])
    evaluator = LVISEval(loaded, results, params["iouType"])
    evaluator.run()
    return list(evaluator.results.values())


evaluate.refmap_options = ("params",)  # type: ignore[attr-defined]
