"""Fitting a number in place of trying its usual values: a score cut-off, a cap or a threshold."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from refmap.analysis.audit.fit import distance, neighbourhood
from refmap.analysis.audit.trials import Trials, VariantTrial
from refmap.analysis.variants.mistakes import cut_off
from refmap.analysis.variants.variant import Variant
from refmap.formats.logs.claims import COUNTS
from refmap.kernel.dataset import group

FIRST_SAMPLES = 7
MOST_SAMPLES = 60
THRESHOLDS = [hundredths / 100 for hundredths in range(1, 100)]


class Dial(NamedTuple):
    """A number that a variant may have at any of some rising settings."""

    name: str
    settings: Sequence[float]
    turned: Callable[[float], Variant]
    moving: float = 1  # the share of the steps between settings that can move a value


def dials(trials: Trials, variant: Variant) -> Iterator[Dial]:
    """The numbers of a protocol that the claims do not state."""
    dataset, base, fixed = trials.work.dataset, variant.base, trials.evaluation.conventions

    def changed(convention: str, value: object) -> Variant:
        return replace(variant, changes=((convention, value),))

    yield cut_off_dial(trials, variant)
    most = np.unique(group(dataset.detections, dataset), return_counts=True)[1].max(initial=0)
    if "caps" not in fixed:
        lower = base.caps[:-1]
        yield Dial(
            "caps",
            range(1, most + 1),
            lambda cap: changed("caps", (*(one for one in lower if one < cap), int(cap))),
        )
    if "image_cap" not in fixed:
        most = np.bincount(dataset.detections.image).max(initial=0)
        yield Dial("image_cap", range(1, most + 1), lambda cap: changed("image_cap", int(cap)))
    if "thresholds" not in fixed and len(base.thresholds) == 1:
        yield Dial("thresholds", THRESHOLDS, lambda at: changed("thresholds", (at,)))


def cut_off_dial(trials: Trials, variant: Variant) -> Dial:
    """The cut-off, on top of whatever else the variant does. It comes before other mistakes."""
    dataset = trials.work.dataset
    scores = np.unique(dataset.detections.score).tolist()
    others = tuple(one for one in variant.mistakes if not one.keeps_scores)
    return Dial(
        "score-cut-off",
        scores,
        lambda cut: replace(variant, mistakes=(cut_off(cut), *others)),
        min(len(dataset.truths) / max(len(scores), 1), 1),
    )


def turn(trials: Trials, dial: Dial, headline: str | None) -> VariantTrial | None:
    """A setting that fits every claim, with the interval of those that do.

    Each step halves the gap between two samples whose values come nearest to enclosing the claims.
    """
    samples: dict[int, VariantTrial] = {}

    def sample(places: Sequence[int]) -> None:
        for place in places:
            if trial := _trial(trials, dial.turned(dial.settings[place]), headline):
                samples[place] = trial

    count = len(dial.settings)
    sample(np.unique(np.linspace(0, count - 1, FIRST_SAMPLES).astype(int)).tolist()[:count])
    found = None
    for _ in range(MOST_SAMPLES):
        if (found := next((at for at in samples if trials.fits(samples[at])), None)) is not None:
            break
        gaps = [
            (promise, (low + high) // 2)
            for low, high in pairwise(sorted(samples))
            if high - low > 1 and (promise := _promise(trials, samples[low], samples[high]))
        ]
        if not gaps:
            break
        sample([min(gaps)[1]])
    trials.fitted += count > 0
    trials.untried += dial.moving * _near_the_claim(trials, samples)
    for trial in samples.values():  # they stand for many settings, and are counted so
        if trial.variant.departures:
            trials.tried.pop((trial.variant, headline), None)
    best = None if found is None else with_interval(trials, dial, found, headline)
    if best:
        best.is_fitted = True
    return best


def cut_off_interval(trials: Trials, trial: VariantTrial) -> None:
    """Give a usual cut-off that fits the interval of all those that do."""
    keeps = next((one.keeps_scores for one in trial.variant.mistakes[:1]), None)
    if keeps and not trial.interval:
        dial, known = cut_off_dial(trials, trial.variant), dict(trials.tried)
        dropped = np.count_nonzero(~keeps(np.array(dial.settings)))
        if dropped < len(dial.settings):
            same = with_interval(trials, dial, int(dropped), trial.headline)
            trials.tried, trial.interval = known, same.interval if same else None


def with_interval(
    trials: Trials, dial: Dial, found: int, headline: str | None
) -> VariantTrial | None:
    """The trial at the plainest setting in the run of those that fit."""
    settings, known = dial.settings, dict(trials.tried)

    def edge(inside: int, outside: int) -> int:
        while abs(outside - inside) > 1:
            middle = (inside + outside) // 2
            trial = _trial(trials, dial.turned(settings[middle]), headline)
            inside, outside = (
                (middle, outside) if trial and trials.fits(trial) else (inside, middle)
            )
        return inside

    first, last = edge(found, -1), edge(found, len(settings))
    low, high, choices = settings[first], settings[last], [settings[found]]
    if dial.name == "score-cut-off":
        # Any cut above the highest score that is dropped keeps the same detections.
        low = settings[first - 1] if first else min(low, 0)
        rounder = (math.floor(high * 10**digits + 1e-9) / 10**digits for digits in range(1, 10))
        choices.insert(0, next((cut for cut in rounder if low < cut <= high), high))
    elif dial.name == "thresholds":
        choices.insert(0, min(settings[first : last + 1], key=lambda at: _oddness(round(at * 100))))
    else:
        choices.insert(0, min(settings[first : last + 1], key=_oddness))
    tried = (_trial(trials, dial.turned(choice), headline) for choice in choices)
    trial = next((one for one in tried if one and trials.fits(one)), None)
    trials.tried = known
    if trial:
        trials.tried[trial.variant, headline] = trial
        trial.interval = dial.name, low, high
    return trial


def _oddness(whole: float) -> list[bool]:
    """Lower for the numbers that people choose."""
    return [whole % step != 0 for step in (100, 50, 10, 5)]


def _trial(trials: Trials, variant: Variant, headline: str | None) -> VariantTrial | None:
    found = trials.screen([variant])
    # With one threshold a claim without a name has one meaning, whatever it is called.
    return next((one for one in found if one.headline == headline or len(found) == 1), None)


def _promise(trials: Trials, a: VariantTrial, b: VariantTrial) -> tuple[bool, int, float] | None:
    """Lower is better; ``None`` if the claims lie further outside than the two lie apart."""
    outside = apart = 0.0
    shared = a.readings.keys() & b.readings.keys()
    for at in shared:
        claim, x, y = trials.claims[at], a.readings[at], b.readings[at]
        if x.value is None or y.value is None or claim.value is None:
            outside += 0 if x.fit or y.fit else 1
            continue
        distances = distance(claim, x.value), distance(claim, y.value)
        encloses = (x.value - claim.value) * (y.value - claim.value) <= 0
        apart += sum(distances) if encloses else abs(distances[0] - distances[1])
        outside += 0 if encloses or x.fit or y.fit else min(distances)
    if outside > apart or (a.signature == b.signature):
        return None
    return outside > 0, -len(shared), outside / (apart or 1)


def _near_the_claim(trials: Trials, samples: dict[int, VariantTrial]) -> float:
    """About how many settings give a value among the look-alikes of the first claim tried."""
    shared = set.intersection(*(set(one.readings) for one in samples.values())) if samples else ()
    ratios = [at for at in shared if trials.claims[at].metric not in COUNTS]
    if not ratios or (centre := trials.claims[min(ratios)].value) is None:
        return max(samples, default=0)
    reach, total = neighbourhood(trials.claims[min(ratios)]), 0.0
    for a, b in pairwise(sorted(samples)):
        low, high = sorted(samples[at].readings[min(ratios)].value or 0 for at in (a, b))
        overlap = min(high, centre + reach) - max(low, centre - reach)
        if high > low:
            total += (b - a) * max(overlap, 0) / (high - low)
    return total
