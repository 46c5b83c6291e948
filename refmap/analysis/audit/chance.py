"""How often the search would have explained invented claims like the real ones."""

import math
from collections.abc import Sequence
from dataclasses import replace

from refmap.analysis.audit.fit import DOUBLE_NOISE, Span, share_fitted
from refmap.analysis.audit.trials import Trials, VariantTrial
from refmap.formats.logs.claims import COUNTS, Claim

STRONG = 0.02  # a fit with at most this chance ends the search; a deep one with more is no match
MOST_CLAIMS = 12  # the chance is far below anything that is printed by then


def chance(
    trials: Trials, among: Sequence[VariantTrial], first: VariantTrial | None, untried: float
) -> float:
    """A bound on the share of invented claims that one of the trials would fit.

    Each number is invented near the real one, apart from the others. For a change or a mistake,
    only the claims that no protocol gives are invented: the rest are no evidence for it.
    """
    evidence = _evidence(trials, first)
    if not evidence:
        return 1
    ruled_out = set(range(len(trials.claims))) - _missed(trials, first)
    rivals = {
        (one.signature, one.noise, *one.spans.values()): one
        for one in among
        if all(one.readings[at].fit for at in ruled_out if at in one.readings)
    }.values()
    alone = {at: _by_one_value(claim) for at, claim in evidence.items()}

    def share(at: int, some: Sequence[VariantTrial]) -> float:
        spans = [(span, one.noise) for one in some if (span := _span(one, at))]
        return share_fitted(evidence[at], spans)

    each = (
        math.prod(share(at, [one]) if at in one.readings else alone[at] for at in evidence)
        for one in rivals
    )
    bounds = [sum(each)]
    bounds += [share(at, [*rivals]) for at in evidence if all(at in r.readings for r in rivals)]
    return min(min(bounds) + untried * math.prod(alone.values()), 1)


def _missed(trials: Trials, first: VariantTrial | None) -> set[int]:
    """The claims that the first explanation has to account for."""
    every = set(range(len(trials.claims)))
    if first is None or not first.variant.departures:
        return every
    plain = [one for one in trials.tried.values() if not one.variant.departures]
    trials.complete(plain)
    if not plain or not (nearest := min(plain, key=lambda one: one.misses)).misses:
        return every
    return {at for at, reading in nearest.readings.items() if not reading.fit}


def _evidence(trials: Trials, first: VariantTrial | None) -> dict[int, Claim]:
    """Those claims, the finest first. Equal ones count once, and a range blurs its digits."""
    claims = {at: trials.claims[at] for at in sorted(_missed(trials, first))}
    for at, (low, high) in first.spans.items() if first else ():
        if at in claims:
            claims[at] = replace(claims[at], unit=max(claims[at].unit, high - low))
    defined = [at for at, claim in claims.items() if claim.value is not None]
    ratios = [at for at in defined if claims[at].metric not in COUNTS]
    distinct = {claims[at].value: at for at in reversed(ratios or defined)}
    finest = sorted(distinct.values(), key=lambda at: (claims[at].unit, at))
    return {at: claims[at] for at in finest[:MOST_CLAIMS]}


def _by_one_value(claim: Claim) -> float:
    """The most look-alikes that one value fits: by rounding up, and by truncation."""
    value = (claim.value or 0) + claim.unit * (0.75 if claim.may_be_truncated else 0)
    return share_fitted(claim, [((value, value), DOUBLE_NOISE)])


def _span(trial: VariantTrial, at: int) -> Span | None:
    value = trial.readings[at].value
    return trial.spans.get(at) or (None if value is None else (value, value))
