"""Which evaluators would have printed a number, and how much that shows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from refmap.analysis.audit.claims import (
    DOUBLE_NOISE,
    SINGLE_NOISE,
    Claim,
    Fit,
    chance,
    metric_name,
    read_claims,
)
from refmap.analysis.audit.search import plan
from refmap.analysis.audit.summary import is_summary, read_summary
from refmap.analysis.variants.measure import Question, measure
from refmap.analysis.variants.variant import Variant, at_threshold_of, contenders, fixed_conventions
from refmap.conventions import Protocol
from refmap.exceptions import InputError
from refmap.kernel.dataset import Dataset, Notice
from refmap.kernel.evaluate import Progress, metrics_of
from refmap.lookup import ProtocolLike, named
from refmap.protocols import COCO

NEAREST_GROUPS = 3


class Reading(NamedTuple):
    """The value of one metric, held against one claim. ``fit`` is ``None`` if it misses."""

    metric: str
    value: float | None
    fit: Fit | None


@dataclass(frozen=True)
class Explanation:
    """An evaluator, and what it gives for each claim. Those of one ``group`` give the same."""

    variant: Variant
    readings: tuple[Reading, ...]
    group: int = 0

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
        return f"Explanation({self.variant.label}: {self.metric}={self.value})"


@dataclass(frozen=True, kw_only=True)
class Audit:
    """The evaluators that are consistent with some claims. A fit is evidence, never proof."""

    claims: tuple[Claim, ...]
    matches: tuple[Explanation, ...]  # simplest first
    nearest: tuple[Explanation, ...]  # where nothing fits
    standard: str
    standard_values: dict[str, float | None]
    conventions: dict[str, Any]  # set in every protocol, and not searched
    searched: dict[str, int]  # how many protocols, changes and mistakes were tried
    not_searched: dict[str, str]  # what was left out, and why
    tried: int  # how many distinct values they gave
    chance: float  # the share of nearby numbers, with as many digits, that would have fitted
    chance_as_simple: float | None  # the same, among explanations as simple as the first match
    notices: tuple[Notice, ...]


def audit(
    dataset: Dataset,
    claim: str | Sequence[str],
    *,
    protocol: ProtocolLike = "coco",
    metric: str | None = None,
    iou: float | None = None,
    conventions: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    progress: Progress = lambda done, steps: None,
) -> Audit:
    """Search protocols, changes of one convention, and mistakes for what gives a number.

    ``claim`` is text as it was printed (``"72.2"``, ``"AP50=0.697"``), a list of such claims about
    one evaluation, or the summary that pycocotools prints. A number with no name is of ``metric``,
    or else is AP or AP50. ``protocol`` is the standard to show beside it. ``iou`` and
    ``conventions`` are what you know already: they are set in every protocol.
    """
    claims, stated, notices = _read(claim, metric)
    fixed = fixed_conventions({**stated, **(conventions or {})}, iou)
    standard, own = named(protocol)
    protocols = {standard: own, **contenders(protocol)}
    variants, left_out = plan(dataset, protocols, fixed)
    asked = {v: needs for v in variants if (needs := _questions(v, claims, "thresholds" in fixed))}
    if not asked:
        raise InputError(
            f"no protocol has {' and '.join(c.metric or 'AP' for c in claims)}; name metrics from"
            f" {', '.join(metrics_of(replace(own, **fixed)))}, or set a threshold with --iou"
        )
    answers = measure(dataset, [q for needs in asked.values() for q in needs], jobs, progress)
    values = {v: {k: x for q in needs for k, x in answers[q].items()} for v, needs in asked.items()}
    tried = [one for variant in _telling(values) for one in _explanations(variant, values, claims)]
    # Python's sort is stable: among equals, the standard and then the listed order come first.
    tried.sort(key=lambda one: (_complexity(one), any(r.fit == "truncated" for r in one.readings)))
    matches = [one for one in tried if all(reading.fit for reading in one.readings)]
    as_simple = [one for one in tried if matches and _complexity(one) <= _complexity(matches[0])]
    return Audit(
        claims=claims,
        matches=_grouped(matches),
        nearest=() if matches else _nearest(tried, claims),
        standard=standard,
        standard_values=values.get(Variant(standard, replace(own, **fixed)), {}),
        conventions=fixed,
        searched={
            "protocols": sum(not (v.changes or v.mistakes) for v in asked),
            "changes": sum(bool(v.changes) for v in asked),
            "mistakes": sum(bool(v.mistakes) for v in asked),
        },
        not_searched=left_out,
        tried=len({_signature(one) for one in tried}),
        chance=_chance(tried, claims),
        chance_as_simple=_chance(as_simple, claims) if matches else None,
        notices=(*dataset.notices, *notices),
    )


def _read(
    claim: str | Sequence[str], metric: str | None
) -> tuple[tuple[Claim, ...], dict[str, Any], tuple[Notice, ...]]:
    """The claims, any unusual caps that a summary states, and notices about how they were read."""
    if not isinstance(claim, str | list | tuple) or not all(isinstance(t, str) for t in claim):
        raise InputError(
            f"the claim {claim!r} is not text, so its digits are not known; give it as it was"
            ' printed, such as "72.20" or ["AP=50.5", "AP50=69.7"]'
        )
    texts = [claim] if isinstance(claim, str) else list(claim)
    if not any(map(is_summary, texts)):
        return read_claims(texts, metric), {}, ()
    if len(texts) > 1:
        raise InputError("a summary is a whole evaluation; give no other claim with it")
    lines, caps, notices = read_summary(texts[0])
    claims = read_claims(lines)
    if metric is not None:
        claims = tuple(one for one in claims if one.metric == metric_name(metric))
        if not claims:
            raise InputError(f"the summary has no line for {metric}; leave --metric out")
    usual = set(caps) <= set(COCO.caps) and caps[-1] == COCO.caps[-1]
    return claims, {} if usual else {"caps": caps}, notices


def _questions(variant: Variant, claims: Sequence[Claim], iou_is_set: bool) -> list[Question]:
    """The runs that give the claimed metrics; none if the variant lacks one of them."""
    runs: dict[Protocol, dict[str, None]] = {}
    for claim in claims:
        protocol = variant.protocol
        if claim.metric and not iou_is_set:
            protocol = at_threshold_of(claim.metric, protocol)
        names = _candidates(claim, variant)
        if not set(names) <= set(metrics_of(protocol)):
            return []
        runs.setdefault(protocol, {}).update(dict.fromkeys(names))
    return [Question(protocol, variant.mistakes, tuple(names)) for protocol, names in runs.items()]


def _candidates(claim: Claim, variant: Variant) -> list[str]:
    """The metrics that a claim may be. With no name it is a headline number: AP or AP50."""
    thresholds = variant.protocol.thresholds
    if claim.metric:
        return [claim.metric]
    return ["AP"] * (thresholds != (0.5,)) + ["AP50"] * (0.5 in thresholds)


def _telling(values: Mapping[Variant, dict[str, float | None]]) -> Iterator[Variant]:
    """The protocols, and the variants that differ from a simpler form of themselves."""
    for variant, own in values.items():
        simpler = [Variant(variant.name, variant.base)] if variant.changes else []
        for spared in variant.mistakes:
            rest = tuple(mistake for mistake in variant.mistakes if mistake != spared)
            simpler.append(replace(variant, mistakes=rest))
        if not any(_agree(own, values.get(other)) for other in simpler):
            yield variant


def _agree(a: Mapping[str, float | None], b: Mapping[str, float | None] | None) -> bool:
    return b is not None and all(name in b and _level(a[name]) == _level(b[name]) for name in a)


def _explanations(
    variant: Variant, values: Mapping[Variant, dict[str, float | None]], claims: Sequence[Claim]
) -> list[Explanation]:
    """For one claim, each metric that it may be. For several, the best metric for each."""
    own, base = values[variant], values.get(Variant(variant.name, variant.base), {})
    options = [
        [Reading(name, own[name], claim.fit(own[name], _noise(variant))) for name in names]
        for claim in claims
        for names in [_candidates(claim, variant)]
    ]
    if len(claims) > 1:
        best = (
            min(readings, key=lambda reading: (not reading.fit, claim.distance(reading.value)))
            for claim, readings in zip(claims, options, strict=True)
        )
        return [Explanation(variant, tuple(best))]
    if variant.base.thresholds == (0.5,) and "AP50" in base:
        base = {"AP": base["AP50"], **base}  # there they are one number
    plain = not (variant.changes or variant.mistakes)
    moved = [r for r in options[0] if plain or not _agree({r.metric: r.value}, base)]
    return [Explanation(variant, (reading,)) for reading in moved]


def _noise(variant: Variant) -> float:
    return SINGLE_NOISE if variant.protocol.arithmetic.startswith("float32") else DOUBLE_NOISE


def _complexity(explanation: Explanation) -> tuple[int, int]:
    """A protocol is simpler than one with a change, and that than one with a mistake."""
    return len(explanation.variant.mistakes), len(explanation.variant.changes)


def _level(value: float | None) -> float | None:
    """A value without the digits that depend on the order of a sum."""
    return None if value is None else round(value, 12)


def _signature(explanation: Explanation) -> tuple[float | None, ...]:
    return tuple(_level(reading.value) for reading in explanation.readings)


def _grouped(explanations: Sequence[Explanation]) -> tuple[Explanation, ...]:
    """Number the sets of explanations that give the same for every claim, from 1."""
    groups: dict[tuple[float | None, ...], int] = {}
    return tuple(
        replace(one, group=groups.setdefault(_signature(one), len(groups) + 1))
        for one in explanations
    )


def _nearest(tried: Sequence[Explanation], claims: Sequence[Claim]) -> tuple[Explanation, ...]:
    def distance(one: Explanation) -> float:
        values = _signature(one)
        return max(claim.distance(value) for claim, value in zip(claims, values, strict=True))

    by_distance = _grouped(sorted(tried, key=distance))
    return tuple(one for one in by_distance if one.group <= NEAREST_GROUPS)


def _chance(tried: Sequence[Explanation], claims: Sequence[Claim]) -> float:
    """That of the most telling claim. Metrics move together, so chances do not multiply."""
    return min(
        chance(claim, [(one.readings[i].value, _noise(one.variant)) for one in tried])
        for i, claim in enumerate(claims)
    )
