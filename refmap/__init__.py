"""The executable specification of object-detection metrics. Only these names are public."""

import importlib
from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:
    from refmap import plots as plots
    from refmap import reference as reference
    from refmap import strategies as strategies
    from refmap.accumulator import Accumulator as Accumulator
    from refmap.analysis.audit.audit import audit as audit
    from refmap.analysis.audit.results import Audit as Audit
    from refmap.analysis.compare.compare import Comparison as Comparison
    from refmap.analysis.compare.compare import compare as compare
    from refmap.analysis.compare.gap import Gap as Gap
    from refmap.analysis.diagnose.diagnose import Cause as Cause
    from refmap.analysis.diagnose.diagnose import Diagnosis as Diagnosis
    from refmap.analysis.diagnose.diagnose import diagnose as diagnose
    from refmap.analysis.explain.errors import ErrorAnalysis as ErrorAnalysis
    from refmap.analysis.explain.errors import analyse_errors as analyse_errors
    from refmap.analysis.explain.explain import explain as explain
    from refmap.analysis.explain.explanation import Explanation as Explanation
    from refmap.analysis.explain.operating_points import OperatingPoints as OperatingPoints
    from refmap.analysis.explain.operating_points import operating_points as operating_points
    from refmap.analysis.uncertainty.firmness import Firmness as Firmness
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
    from refmap.kernel.curve import Curve as Curve
    from refmap.kernel.dataset import Dataset as Dataset
    from refmap.kernel.dataset import Notice as Notice
    from refmap.kernel.evaluate import Result as Result
    from refmap.kernel.matching import Outcome as Outcome
    from refmap.lookup import get_protocol as get_protocol
    from refmap.lookup import save_protocol as save_protocol
    from refmap.oracle.check import check as check
    from refmap.oracle.conformance.vector_tests import vector_tests as vector_tests
    from refmap.oracle.findings import CheckReport as CheckReport
    from refmap.oracle.findings import Finding as Finding
else:
    # Each name is imported on first use, so that a command loads only what it needs.
    _NAMES = {
        "accumulator": ["Accumulator"],
        "analysis.audit.audit": ["audit"],
        "analysis.audit.results": ["Audit"],
        "analysis.compare.compare": ["Comparison", "compare"],
        "analysis.compare.gap": ["Gap"],
        "analysis.diagnose.diagnose": ["Cause", "Diagnosis", "diagnose"],
        "analysis.explain.errors": ["ErrorAnalysis", "analyse_errors"],
        "analysis.explain.explain": ["explain"],
        "analysis.explain.explanation": ["Explanation"],
        "analysis.explain.operating_points": ["OperatingPoints", "operating_points"],
        "analysis.uncertainty.firmness": ["Firmness", "firmness"],
        "api": ["average_precision", "evaluate", "iou", "iou_matrix"],
        "conventions": ["Protocol", "SizeRange"],
        "exceptions": ["InputError"],
        "formats.arrays": ["from_arrays"],
        "formats.load": ["from_coco", "load"],
        "kernel.curve": ["Curve"],
        "kernel.dataset": ["Dataset", "Notice"],
        "kernel.evaluate": ["Result"],
        "kernel.matching": ["Outcome"],
        "lookup": ["get_protocol", "save_protocol"],
        "oracle.check": ["check"],
        "oracle.conformance.vector_tests": ["vector_tests"],
        "oracle.findings": ["CheckReport", "Finding"],
    }
    _HOMES = {name: module for module, names in _NAMES.items() for name in names}
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> object:
        if name in ("plots", "reference", "strategies"):
            return importlib.import_module(f"refmap.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'refmap' has no attribute {name!r}")
        return getattr(importlib.import_module(f"refmap.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
