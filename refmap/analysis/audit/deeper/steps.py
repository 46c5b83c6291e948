"""What is tried when no protocol fits with one change or mistake, the simplest kind first."""

from dataclasses import replace
from itertools import combinations, islice, product, starmap

from refmap.analysis.audit.deeper.numbers import cut_off_dial, dials, turn
from refmap.analysis.audit.trials import Trials, VariantTrial
from refmap.analysis.variants.variant import Variant
from refmap.kernel.evaluate import refusal

# How many variants each step tries, on small data and on large.
PROTOCOLS_FITTED = 20, 2
PAIRS_TRIED = 120, 12
CUTS_ON_DEPARTURES = 12, 2
CLAIMS_PREDICTED = 12
LARGEST_RESIDUAL = 4


def _allowed(trials: Trials, counts: tuple[int, int]) -> int:
    return counts[trials.is_large]


def _protocols(trials: Trials) -> list[VariantTrial]:
    """Those that the log suggests, then the standard, then the nearest; each set of rules once."""
    plain = [one for one in trials.tried.values() if not one.variant.departures]
    standard = plain[0].variant if plain else None
    plain.sort(
        key=lambda one: (
            one.variant.name not in trials.suggested,
            one.variant != standard,
            trials.farthest(one),
        )
    )
    distinct = {(one.variant.base, one.headline): one for one in reversed(plain)}
    plain = [one for one in plain if one in distinct.values()]
    if not (suggested := [one for one in plain if one.variant.name in trials.suggested]):
        return plain
    # The log may be wrong about its tool, so the nearest other protocol is tried too.
    others = (one for one in plain if one not in suggested)
    return suggested + sorted(others, key=lambda one: (one.misses, trials.farthest(one)))[:1]


def fitted_numbers(trials: Trials) -> list[VariantTrial]:
    found = (
        turn(trials, dial, plain.headline)
        for plain in _protocols(trials)[: _allowed(trials, PROTOCOLS_FITTED)]
        for dial in dials(trials, plain.variant)
    )
    return [trial for trial in found if trial]


def pairs(trials: Trials) -> list[VariantTrial]:
    """Two departures, where the sum of their effects comes nearest to the claims."""
    predicted = []
    skipping: list[Variant | None] = []
    for plain in _protocols(trials)[: _allowed(trials, PROTOCOLS_FITTED)]:
        singles = _singles(trials, plain)
        trials.complete(singles)  # some move only the later claims
        movers = [one for one in singles if _moves(one, plain)]
        for a, b in combinations(movers, 2):
            if (residual := _residual(trials, plain, a, b)) <= LARGEST_RESIDUAL:
                predicted.append((residual, _together(a.variant, b.variant)))
        # What a cut-off empties can then be skipped, so these effects are no sum.
        cuts = [one.variant for one in movers if _cuts(one.variant)]
        skips = [one.variant for one in singles if _skips(one.variant)]
        skipping += starmap(_together, product(cuts, skips))
    predicted.sort(key=lambda pair: pair[0])
    most = _allowed(trials, PAIRS_TRIED)
    best = [*islice(filter(None, (both for _, both in predicted)), most), *skipping[: most // 2]]
    return trials.screen(v for v in best if v and not refusal(trials.work.dataset, v.protocol))


def cuts_on_departures(trials: Trials) -> list[VariantTrial]:
    """A fitted cut-off together with one other departure, for the likeliest protocol."""
    found = []
    for plain in _protocols(trials)[:1]:
        singles = [
            one
            for one in _singles(trials, plain)
            if one.variant.mistakes and not _cuts(one.variant)
        ]
        distinct = {one.signature: one for one in reversed(singles) if _moves(one, plain)}.values()
        for one in sorted(distinct, key=trials.farthest)[: _allowed(trials, CUTS_ON_DEPARTURES)]:
            found.append(turn(trials, cut_off_dial(trials, one.variant), one.headline))
    return [trial for trial in found if trial]


def _singles(trials: Trials, plain: VariantTrial) -> list[VariantTrial]:
    return [
        one
        for one in trials.tried.values()
        if one.variant.name == plain.variant.name
        and one.variant.departures == 1
        and one.headline == plain.headline
    ]


def _cuts(variant: Variant) -> bool:
    return any(mistake.keeps_scores for mistake in variant.mistakes)


def _skips(variant: Variant) -> bool:
    return any(mistake.name.startswith("skips-") for mistake in variant.mistakes)


def _moves(trial: VariantTrial, plain: VariantTrial) -> bool:
    shared = trial.readings.keys() & plain.readings.keys()
    return any(_effect(trial, plain, at) for at in shared)


def _effect(trial: VariantTrial, plain: VariantTrial, at: int) -> float:
    value, base = trial.readings[at].value, plain.readings[at].value
    if value is None or base is None:
        return float(value is not base)
    return round(value - base, 12)


def _together(a: Variant, b: Variant) -> Variant | None:
    """A cut-off comes first, since it is made before anything is evaluated."""
    changes = a.changes + b.changes
    mistakes = tuple(sorted(a.mistakes + b.mistakes, key=lambda one: not one.keeps_scores))
    names = {name for name, _ in changes} | {one.name for one in mistakes}
    return replace(a, changes=changes, mistakes=mistakes) if len(names) == 2 else None


def _residual(trials: Trials, plain: VariantTrial, a: VariantTrial, b: VariantTrial) -> float:
    """How far the sum of the two effects misses, against how far such a sum may be wrong."""
    misses = []
    for at, claim in enumerate(trials.claims[:CLAIMS_PREDICTED]):
        if (base := plain.readings[at].value) is not None and claim.value is not None:
            effects = _effect(a, plain, at), _effect(b, plain, at)
            doubt = claim.unit + min(map(abs, effects)) / 2
            misses.append(abs(base + sum(effects) - claim.value) / doubt)
    return sum(misses) / max(len(misses), 1)


STEPS = fitted_numbers, pairs, cuts_on_departures
