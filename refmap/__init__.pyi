# The one list of public names. A name that is not here may change in any release.

from . import cocoeval as cocoeval
from . import plots as plots
from . import reference as reference
from . import standards as standards
from . import strategies as strategies
from .accumulator import Accumulator as Accumulator
from .analysis.audit.audit import audit as audit
from .analysis.audit.results import Audit as Audit
from .analysis.compare.compare import Comparison as Comparison
from .analysis.compare.compare import compare as compare
from .analysis.compare.gap import Gap as Gap
from .analysis.diagnose.diagnose import Cause as Cause
from .analysis.diagnose.diagnose import Diagnosis as Diagnosis
from .analysis.diagnose.diagnose import diagnose as diagnose
from .analysis.diff.diff import diff as diff
from .analysis.diff.results import Diff as Diff
from .analysis.explain.errors import ErrorAnalysis as ErrorAnalysis
from .analysis.explain.errors import analyse_errors as analyse_errors
from .analysis.explain.explain import explain as explain
from .analysis.explain.explanation import Explanation as Explanation
from .analysis.explain.operating_points import OperatingPoints as OperatingPoints
from .analysis.explain.operating_points import operating_points as operating_points
from .analysis.uncertainty.firmness import Firmness as Firmness
from .analysis.uncertainty.firmness import firmness as firmness
from .api import average_precision as average_precision
from .api import evaluate as evaluate
from .api import evaluate_slices as evaluate_slices
from .api import iou as iou
from .api import iou_matrix as iou_matrix
from .conventions import SizeRange as SizeRange
from .exceptions import InputError as InputError
from .formats.arrays import from_arrays as from_arrays
from .formats.load import from_coco as from_coco
from .formats.load import load as load
from .kernel.curve import Curve as Curve
from .kernel.dataset import Dataset as Dataset
from .kernel.dataset import Notice as Notice
from .kernel.evaluate import Result as Result
from .kernel.matching import Outcome as Outcome
from .lookup import get_protocol as get_protocol
from .lookup import save_protocol as save_protocol
from .oracle.check import check as check
from .oracle.conformance.vector_tests import vector_tests as vector_tests
from .oracle.findings import CheckReport as CheckReport
from .oracle.findings import Finding as Finding
from .protocols import Protocol as Protocol  # from here, so that its repr knows the names
from .report.diff_document import as_json as as_json
from .report.page.api import html_report as html_report
from .report.paper import as_table as as_table
from .report.records import class_records as class_records
from .report.records import confusion_records as confusion_records
from .report.records import decision_records as decision_records
from .yolo_facts import ConfusionMatrix as ConfusionMatrix
from .yolo_facts import YoloTable as YoloTable

__version__: str
