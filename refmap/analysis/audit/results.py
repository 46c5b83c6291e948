"""What an audit returns."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

from refmap.analysis.audit.fit import Reading
from refmap.analysis.variants.variant import Variant
from refmap.formats.logs.claims import Claim
from refmap.kernel.dataset import Notice

Strength: TypeAlias = Literal["weak", "moderate", "strong"]
AuditVerdict: TypeAlias = Literal["match", "inconclusive", "not reproduced"]


@dataclass(frozen=True, kw_only=True)
class AuditMatch:
    """One evaluator that the audit tried, and the value that it gives for each claim."""

    variant: Variant
    description: str  #: Such as ``"voc2012 with thresholds=0.4"``.
    claims: tuple[Claim, ...]
    readings: tuple[Reading, ...]  #: This evaluator's value for each claim.
    group: int = 0  #: Evaluators that give the same values share this number, counted from 1.
    #: Rounded output files, or an unstable sort of equal scores, can leave only a lowest and a
    #: highest possible value for a metric. If a claim was accepted because it lies between the two,
    #: this holds both, by the claim's index.
    ranges: dict[int, tuple[float, float]] = field(default_factory=dict, hash=False)
    #: For each setting that the audit estimated, such as a score cut-off, the lowest and the
    #: highest value that reproduce the claims. Only an evaluation's first match has these.
    fitted: dict[str, tuple[float, float]] = field(default_factory=dict, hash=False)
    repairs: tuple[str, ...] = ()  #: The causes that `diagnose` repaired in the files first.
    notes: tuple[str, ...] = ()

    @property
    def protocol(self) -> str:
        """The name of the protocol, before any changes and mistakes."""
        return self.variant.name

    @property
    def changes(self) -> dict[str, Any]:
        """The conventions that differ from those of the named protocol, with their values."""
        return dict(self.variant.changes)

    @property
    def mistakes(self) -> list[str]:
        """The names of the known mistakes that the evaluator makes, with any score cut-off."""
        return [mistake.name for mistake in self.variant.mistakes]

    @property
    def metric(self) -> str:
        """The name of the metric with which the first claim was compared."""
        return self.readings[0].metric

    @property
    def value(self) -> float | None:
        """The evaluator's value for the first claim."""
        return self.readings[0].value

    def __repr__(self) -> str:
        return f"AuditMatch({self.description}: {self.metric}={self.value})"


class GapPart(NamedTuple):
    """One difference between the standard protocol and the match, and its effect on the metric."""

    choice: str  # a convention, or the name of a mistake
    words: str
    delta: float


class DecidingNumber(NamedTuple):
    """A number that was not claimed, and on which the candidates differ."""

    name: str  # as a claim would name it, such as "AP75" or "cat/AP50"
    values: dict[str, float]  # by the description of each candidate


@dataclass(frozen=True, kw_only=True)
class EvaluationAudit:
    """The claims of one evaluation, and what the evidence says about their origin."""

    verdict: AuditVerdict  #: ``"match"``, ``"inconclusive"`` or ``"not reproduced"``.
    summary: str  #: The verdict and its meaning, as a paragraph to quote.
    #: The evaluators that the evidence supports, the likeliest first.
    matches: tuple[AuditMatch, ...]
    #: Evaluators that also give the claimed numbers, but may do so by chance.
    candidates: tuple[AuditMatch, ...]
    #: The evaluators that come nearest, if none gives the claimed numbers.
    nearest: tuple[AuditMatch, ...]
    #: How well the claims support the first match: ``"weak"``, ``"moderate"`` or ``"strong"``.
    strength: Strength | None
    #: The same support as a number of bits. It grows with each printed digit that the match gets
    #: right and a simpler explanation gets wrong. 10 bits are moderate, and 20 are strong.
    evidence: float | None
    #: Each convention or mistake that moves the main claimed metric from its value under the
    #: protocol ``standard`` to that of the first match.
    gap: tuple[GapPart, ...]
    deciding: DecidingNumber | None  #: A further number that would tell the candidates apart.
    claims: tuple[Claim, ...]
    tool: str | None  #: The tool that printed the log, if the log shows that.
    version: str | None
    task: str | None  #: ``"box"``, ``"mask"`` or ``"keypoints"``.
    line: int | None  #: Where the evaluation starts in the log.
    place: str | None  #: That place in words, such as ``"line 12"`` or ``"cell 3"``.
    standard: str  #: The name of the protocol that is shown beside the claims for comparison.
    standard_values: dict[str, float | None]  #: That protocol's value of each claimed metric.
    #: The conventions that you set or that the log states, which were not searched.
    conventions: dict[str, Any]
    searched: dict[str, int]  #: How many explanations of each kind were tried.
    not_searched: dict[str, str]  #: What was left out, and why.
    #: How many evaluators were tried. Evaluators that gave the same values count as one.
    tried: int


@dataclass(frozen=True, kw_only=True)
class Audit(EvaluationAudit):
    """The result of :func:`refmap.audit`.

    A log can hold several evaluations, such as one for each epoch. For each tool and task,
    ``evaluations`` has the audits of those with the strongest match, or of the nearest one if none
    matches. The inherited fields describe the first of them. The exceptions are ``matches`` and
    ``verdict``, which cover them all.
    """

    evaluations: tuple[EvaluationAudit, ...]  #: The evaluations with a match come first.
    #: Whether there is a match for every task, such as boxes or masks, that is in both the log and
    #: the files.
    reproduced: bool
    counts: dict[str, int]  #: The images, classes, objects and detections that were read.
    #: The confusion matrix, if a YOLO run matches. Rows are predicted classes and columns are true
    #: ones, with the background last.
    confusion_matrix: list[list[int]] | None
    notices: tuple[Notice, ...]
