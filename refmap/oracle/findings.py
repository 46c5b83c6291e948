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
    causes: tuple[str, ...]  #: the cause's name, or several names if no scene tells them apart
    explanation: str
    #: what a scene must contain for the difference to appear, as experiments showed
    trigger: tuple[str, ...] = ()
    #: the step at which the evaluator departs from the protocol, if that is known
    stage: str | None = None
    clause: str | None = None
    metric: str | None = None
    expected: float | None = None
    actual: float | None = None
    #: The evaluator may have other faults that also change ``metric`` on this scene. If so, this
    #: names the protocol with those other faults added. Compare ``actual`` with ``baseline_value``
    #: to see the effect of this finding alone.
    baseline: str | None = None
    baseline_value: float | None = None  #: the value of ``metric`` under ``baseline``
    #: what the cause adds to the main metric on a realistic run, or on your files, if that is known
    effect: float | None = None
    #: whether the difference is only rounding, or needs input that real data does not have
    negligible: bool = False
    #: how many scenes show this cause; for an unnamed cause, how many show a similar difference
    scenes: int
    exceptions: int = 0  #: how many scenes should show a named cause, and do not
    vectors: tuple[str, ...] = ()  #: the vectors that fail because of this cause
    invariants: tuple[str, ...] = ()  #: the laws that the evaluator breaks on this scene
    group: Group = "main"
    accepted: str | None = None  #: the reason in the file of accepted deviations
    truth: Record = field(repr=False)  #: a COCO ground-truth dict
    detections: list[Record] = field(repr=False)  #: a COCO result list
    #: a scene that the evaluator must be given first, if the fault depends on an earlier call
    earlier: Record | None = field(default=None, repr=False)
    request: Record | None = None  #: what was asked besides the scene, such as ``params``
    #: if the wrong value lies in an array, such as pycocotools' ``precision``, the array's name
    #: followed by the value's indices
    cell: tuple[str | int, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Tally:
    """How many scenes were compared, failed and were skipped, of ordinary or of odd input."""

    compared: int
    failed: int
    skipped: dict[str, int]  #: how many scenes were skipped for each reason


@dataclass(frozen=True, kw_only=True)
class CheckReport:
    """The outcome of :func:`refmap.check`."""

    summary: str = ""  #: what the evaluator computes, in one sentence
    evaluator: str
    protocol_name: str
    protocol: Protocol = field(repr=False)
    #: the protocol, changed by every cause that was named, so that it gives the evaluator's numbers
    identified: Protocol | None = field(default=None, repr=False)
    findings: tuple[Finding, ...]  #: the finding with the largest effect comes first
    #: the counts of scenes, for ordinary input (``"main"``) and for odd input (``"odd-input"``)
    groups: dict[Group, Tally]
    metrics: tuple[str, ...]  #: the metrics that were compared
    unknown_metrics: tuple[str, ...]  #: the metrics that the evaluator gave and the protocol lacks
    #: for each law that was tested, whether the evaluator obeyed it
    invariants: dict[str, bool] = field(default_factory=dict)
    #: the named protocols that have the same conventions as the evaluator
    implements: tuple[str, ...] = ()
    stale: tuple[str, ...] = ()  #: accepted causes that were not found
    #: accepted causes that are too vague to name a difference, and so excuse no finding
    too_broad: tuple[str, ...] = ()
    effects_on: str | None = None  #: the data on which each ``effect`` was measured, in words
    #: the number of small scenes, if every one within the bounds in ``covered`` was tested
    small_scenes: int = 0
    covered: tuple[str, ...] = ()  #: what the compared scenes contained, in words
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
