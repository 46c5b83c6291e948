"""What an audit returns."""

from dataclasses import dataclass, field
from typing import Any

from refmap.analysis.audit.fit import Reading
from refmap.analysis.variants.variant import Variant
from refmap.formats.logs.claims import Claim
from refmap.kernel.dataset import Notice


@dataclass(frozen=True)
class AuditMatch:
    """An evaluator, and what it gives for each claim. Those of one ``group`` give the same."""

    variant: Variant
    readings: tuple[Reading, ...]
    group: int = 0
    claims: tuple[Claim, ...] = ()  # one for each reading
    # By a reading's place, the lowest and highest value, where it fits only within those.
    ranges: dict[int, tuple[float, float]] = field(default_factory=dict, hash=False)
    # A number that was fitted, and the ends of the interval in which it fits.
    fitted: dict[str, tuple[float, float]] = field(default_factory=dict, hash=False)
    repairs: tuple[str, ...] = ()  # the causes, as `diagnose` names them, that were repaired first
    notes: tuple[str, ...] = ()

    @property
    def protocol(self) -> str:
        return self.variant.name

    @property
    def changes(self) -> dict[str, Any]:
        return dict(self.variant.changes)

    @property
    def mistakes(self) -> list[str]:
        return [mistake.name for mistake in self.variant.mistakes]

    @property
    def metric(self) -> str:
        """The metric that answers the first claim."""
        return self.readings[0].metric

    @property
    def value(self) -> float | None:
        """Its value."""
        return self.readings[0].value

    def __repr__(self) -> str:
        return f"AuditMatch({self.variant.label}: {self.metric}={self.value})"


@dataclass(frozen=True, kw_only=True)
class EvaluationAudit:
    """The claims of one evaluation, and the evaluators that are consistent with them."""

    tool: str | None  # as far as the log shows it
    version: str | None
    task: str | None  # box, mask or keypoints
    line: int | None  # where it starts in the log
    claims: tuple[Claim, ...]
    matches: tuple[AuditMatch, ...]  # simplest first
    nearest: tuple[AuditMatch, ...]  # where nothing fits
    standard: str
    standard_values: dict[str, float | None]
    conventions: dict[str, Any]  # set in every protocol, and not searched
    searched: dict[str, int]  # how many protocols, changes, mistakes and pairs were tried
    not_searched: dict[str, str]  # what was left out, and why
    tried: int  # how many distinct values they gave
    chance: float  # at most this share of invented claims, near these, would have fitted
    chance_as_simple: float | None  # the same, among explanations as simple as the first match


@dataclass(frozen=True, kw_only=True)
class Audit(EvaluationAudit):
    """The first of ``evaluations``, with the ``matches`` of all. A fit is evidence, never proof."""

    evaluations: tuple[EvaluationAudit, ...]  # those that fit come first
    reproduced: bool  # each task that the files hold and the log scores has a match
    counts: dict[str, int]  # the images, classes, truths and detections that were read
    # Of a YOLO run that fits: by predicted class, then true class, with the background last.
    confusion_matrix: list[list[int]] | None
    notices: tuple[Notice, ...]
