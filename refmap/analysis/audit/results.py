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
    """An evaluator, and what it gives for each claim."""

    variant: Variant
    description: str  #: Such as ``"voc2012 with thresholds=0.4"``.
    claims: tuple[Claim, ...]
    readings: tuple[Reading, ...]  #: One for each claim.
    group: int = 0  #: The evaluators of one group give the same values. Groups count from 1.
    #: By a claim's index, the lowest and the highest value, where it fits only within those.
    ranges: dict[int, tuple[float, float]] = field(default_factory=dict, hash=False)
    #: For each setting that was fitted, the ends of the interval in which it fits.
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
        """The names of the catalogued mistakes that it makes, with any score cut-off."""
        return [mistake.name for mistake in self.variant.mistakes]

    @property
    def metric(self) -> str:
        """The metric that answers the first claim."""
        return self.readings[0].metric

    @property
    def value(self) -> float | None:
        """The value that it gives for the first claim."""
        return self.readings[0].value

    def __repr__(self) -> str:
        return f"AuditMatch({self.description}: {self.metric}={self.value})"


class GapPart(NamedTuple):
    """How far one choice moves the main claim, on the way from the standard to the match."""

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
    matches: tuple[AuditMatch, ...]  #: What the evidence supports, the likeliest first.
    candidates: tuple[AuditMatch, ...]  #: What fits too, but is not shown by the evidence.
    nearest: tuple[AuditMatch, ...]  #: What comes nearest, if nothing fits.
    strength: Strength | None  #: Of the first match: ``"weak"``, ``"moderate"`` or ``"strong"``.
    evidence: float | None  #: The same, in bits.
    gap: tuple[GapPart, ...]  #: The choices between the standard and the first match.
    deciding: DecidingNumber | None  #: What would settle an inconclusive verdict.
    claims: tuple[Claim, ...]
    tool: str | None  #: As far as the log shows it.
    version: str | None
    task: str | None  #: ``"box"``, ``"mask"`` or ``"keypoints"``.
    line: int | None  #: Where the evaluation starts in the log.
    place: str | None  #: The same for a reader, such as ``"line 12"`` or ``"cell 3"``.
    standard: str
    standard_values: dict[str, float | None]
    conventions: dict[str, Any]  #: Set in every protocol, and not searched.
    searched: dict[str, int]  #: How many protocols, choices, changes, mistakes and pairs.
    not_searched: dict[str, str]  #: What was left out, and why.
    tried: int  #: How many distinct values the search met.


@dataclass(frozen=True, kw_only=True)
class Audit(EvaluationAudit):
    """The first of ``evaluations``, with the ``matches`` of them all."""

    evaluations: tuple[EvaluationAudit, ...]  #: Those with a match come first.
    reproduced: bool  #: Whether each task that the files hold and the log scores has a match.
    counts: dict[str, int]  #: The images, classes, objects and detections that were read.
    #: Of a YOLO run that matches: by predicted class, then true class, with the background last.
    confusion_matrix: list[list[int]] | None
    notices: tuple[Notice, ...]
