"""What a check returns."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from refmap.conventions import Protocol
from refmap.exceptions import InputError
from refmap.oracle.scenes.scene import Record

FindingKind: TypeAlias = Literal["convention", "mistake", "rounding", "crash", "unexplained"]
Group: TypeAlias = Literal["main", "odd-input"]
CheckVerdict: TypeAlias = Literal["agrees", "diverges", "nothing-compared"]

EITHER = " or "  # joins the names of causes that no scene tells apart
# The causes that are neither a value of a convention nor a mistake in the catalogue.
ANY_TIE_ORDER = "ties-in-any-order"
ZERO_FOR_UNDEFINED = "zero-for-undefined"
OVERWRITES_INPUT = "overwrites-input"
NEAR_THRESHOLD = "iou-near-threshold"


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One cause of difference, with a small scene that shows it.

    ``expected`` is the protocol's value of ``metric`` there, and ``actual`` the evaluator's.
    ``None`` is undefined. A crash has no metric and no values.
    """

    kind: FindingKind
    cause: str  #: the ``causes``, joined by "or"
    causes: tuple[str, ...]  #: one name, or several that no scene tells apart
    explanation: str
    trigger: tuple[str, ...] = ()  #: what experiments show that the difference needs
    stage: str | None = None  #: where the two part, if that can be told
    clause: str | None = None
    metric: str | None = None
    expected: float | None = None
    actual: float | None = None
    #: the protocol with the other findings' causes, if they too move ``metric`` on this scene
    baseline: str | None = None
    baseline_value: float | None = None  #: the value under ``baseline``
    #: what the cause adds to the main metric on a realistic run, or on your files, if that is known
    effect: float | None = None
    negligible: bool = False  #: it needs input that real data does not have, or only rounds
    scenes: int  #: how many scenes show it or, if it has no name, differ in the same way
    exceptions: int = 0  #: how many scenes should show a named cause, and do not
    vectors: tuple[str, ...] = ()  #: the failed vectors that it accounts for
    invariants: tuple[str, ...] = ()  #: those that the evaluator breaks on this scene
    group: Group = "main"
    accepted: str | None = None  #: the reason in the file of accepted deviations
    truth: Record = field(repr=False)  #: a COCO ground-truth dict
    detections: list[Record] = field(repr=False)  #: a COCO result list
    earlier: Record | None = field(default=None, repr=False)  #: the call that must come first
    request: Record | None = None  #: what was asked besides the scene, such as ``params``
    cell: tuple[str | int, ...] = ()  #: where in the answer to that request the value is


@dataclass(frozen=True, kw_only=True)
class Tally:
    """How many scenes were compared, failed and were skipped, of ordinary or of odd input."""

    compared: int
    failed: int
    skipped: dict[str, int]  #: by reason


@dataclass(frozen=True, kw_only=True)
class CheckReport:
    """The outcome of :func:`refmap.check`."""

    summary: str = ""  #: what the evaluator computes, in one sentence
    evaluator: str
    protocol_name: str
    protocol: Protocol = field(repr=False)
    #: the protocol with every named cause, under which refmap gives the evaluator's numbers
    identified: Protocol | None = field(default=None, repr=False)
    findings: tuple[Finding, ...]  #: the largest effect first
    groups: dict[Group, Tally]
    metrics: tuple[str, ...]  #: those that were compared
    unknown_metrics: tuple[str, ...]  #: those that the evaluator gave and the protocol lacks
    invariants: dict[str, bool] = field(default_factory=dict)  #: whether each held where it applied
    implements: tuple[str, ...] = ()  #: the named protocols whose conventions it has
    stale: tuple[str, ...] = ()  #: accepted causes that were not found
    too_broad: tuple[str, ...] = ()  #: accepted causes that explain nothing, and so excuse nothing
    effects_on: str | None = None  #: the data on which each ``effect`` was measured, in words
    small_scenes: int = 0  #: how many there are within the bounds in ``covered``, if all were asked
    covered: tuple[str, ...] = ()  #: what the compared scenes held
    not_covered: tuple[str, ...] = ()
    seed: int | None  #: ``None`` for a replay, and on your own files
    tolerance: float

    @property
    def verdict(self) -> CheckVerdict:
        """The outcome in one word: ``agrees``, ``diverges`` or ``nothing-compared``.

        It diverges if a finding is not accepted, or if an accepted cause was not found.
        """
        if not any(counts.compared for counts in self.groups.values()):
            return "nothing-compared"
        unaccepted = any(finding.accepted is None for finding in self.findings)
        return "diverges" if unaccepted or self.stale else "agrees"


class NothingComparedError(InputError):
    """No scene gave a number to compare. The ``report`` has any crashes, with their scenes."""

    def __init__(self, message: str, report: CheckReport) -> None:
        super().__init__(message)
        self.report = report
