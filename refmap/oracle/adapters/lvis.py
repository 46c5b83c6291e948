"""The ``lvis`` package, which defines the LVIS metrics."""

import json
import tempfile
from pathlib import Path

import numpy as np
from lvis import LVISEval

from refmap.oracle.scenes.scene import Record

vars(np).setdefault("float", float)  # lvis 0.5.3 uses this alias, which NumPy 1.24 removed


def evaluate(truth: Record, detections: list[Record], params: Record | None = None) -> list[float]:
    """The 13 numbers."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "truth.json")
        file.write_text(json.dumps(truth))
        evaluator = LVISEval(str(file), detections, (params or {}).get("iouType", "bbox"))
    evaluator.run()
    return list(evaluator.results.values())


evaluate.refmap_options = ("params",)  # type: ignore[attr-defined]
