"""The executable specification of object-detection metrics. Only these names are public."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from refmap import plots as plots
    from refmap import strategies as strategies
    from refmap.accumulator import Accumulator as Accumulator
    from refmap.analysis.audit.audit import audit as audit
    from refmap.analysis.compare.compare import compare as compare
    from refmap.analysis.explain.errors import analyse_errors as analyse_errors
    from refmap.analysis.explain.explain import explain as explain
    from refmap.analysis.explain.operating_points import operating_points as operating_points
    from refmap.analysis.uncertainty.firmness import firmness as firmness
    from refmap.api import average_precision as average_precision
    from refmap.api import evaluate as evaluate
    from refmap.api import iou as iou
    from refmap.api import iou_matrix as iou_matrix
    from refmap.conventions import Protocol as Protocol
    from refmap.conventions import SizeRange as SizeRange
    from refmap.exceptions import InputError as InputError
    from refmap.formats.arrays import from_arrays as from_arrays
    from refmap.formats.load import from_coco as from_coco
    from refmap.formats.load import load as load
    from refmap.kernel.dataset import Dataset as Dataset
    from refmap.kernel.dataset import Notice as Notice
    from refmap.kernel.evaluate import Result as Result
    from refmap.kernel.matching import Outcome as Outcome
    from refmap.lookup import get_protocol as get_protocol
    from refmap.lookup import save_protocol as save_protocol
    from refmap.oracle.check import check as check
    from refmap.oracle.conformance.vector_tests import vector_tests as vector_tests
else:
    # Each name is imported on first use, so that a command loads only what it needs.
    _HOMES = {
        "Accumulator": "accumulator",
        "Dataset": "kernel.dataset",
        "InputError": "exceptions",
        "Notice": "kernel.dataset",
        "Outcome": "kernel.matching",
        "Protocol": "conventions",
        "Result": "kernel.evaluate",
        "SizeRange": "conventions",
        "analyse_errors": "analysis.explain.errors",
        "audit": "analysis.audit.audit",
        "average_precision": "api",
        "check": "oracle.check",
        "compare": "analysis.compare.compare",
        "evaluate": "api",
        "explain": "analysis.explain.explain",
        "firmness": "analysis.uncertainty.firmness",
        "from_arrays": "formats.arrays",
        "from_coco": "formats.load",
        "get_protocol": "lookup",
        "iou": "api",
        "iou_matrix": "api",
        "load": "formats.load",
        "operating_points": "analysis.explain.operating_points",
        "save_protocol": "lookup",
        "vector_tests": "oracle.conformance.vector_tests",
    }
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name in ("plots", "strategies"):
            return importlib.import_module(f"refmap.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'refmap' has no attribute {name!r}")
        return getattr(importlib.import_module(f"refmap.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
