"""The reading and the frame under which the detections lie best on the truths.

Candidates are compared by log-likelihood, less a price for each parameter that is lower for a
round number. So a plain explanation wins unless the data call for a finer one.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from refmap.analysis.diagnose.boxes.frames import (
    AS_IS,
    FAMILIES,
    MAIN_FAMILIES,
    UNCHANGED,
    ImageFrame,
)
from refmap.analysis.diagnose.boxes.guesses import guesses
from refmap.analysis.diagnose.boxes.readings import BoxReading
from refmap.analysis.diagnose.sample import PairSample
from refmap.kernel.dataset import Doubles, Flags

FAR = 0.5  # the misfit past which two boxes have nothing to do with each other
USUAL_MISFIT, LEAST_MISFIT = 0.03, 1e-7
ANY_NUMBER = 10.0  # the price of a parameter that is not round
ANY_CHANGE = 4.0  # the price of leaving the boxes' own reading and frame
ROUNDING = 1.0
TRUST = 0.6  # the four edges of a box err together, so the likelihood overstates the evidence
CONTENDS = 0.7  # a first guess with this share of the best likelihood is worth refining
FINALISTS = 8
CONVINCING = 3.5  # for each detection; a tight match brings about 7


class BoxFit(NamedTuple):
    reading: BoxReading
    frame: ImageFrame = AS_IS

    def of(self, corners: Doubles, size: Doubles) -> Doubles:
        return self.frame.undo(self.reading.of(corners), size)

    def on(self, sample: PairSample) -> Doubles:
        return self.of(sample.found, sample.size)

    @property
    def changes_nothing(self) -> bool:
        return self.reading.changes_nothing and self.frame == AS_IS


def best_readings(sample: PairSample, readings: Sequence[BoxReading]) -> list[BoxReading]:
    """The first reading, which changes nothing, and those that fit best under some frame."""
    few = sample.cheapest(pairs=1_500, detections=40)
    scores: dict[BoxReading, float] = {}
    families: Sequence[ImageFrame] = MAIN_FAMILIES
    convincing = CONVINCING * len(np.unique(few.detection))
    for reading in readings:
        found = reading.of(few.found)
        if np.mean(np.all(found[2:] >= found[:2], axis=0)) < 0.9:
            continue
        fits = _first_guesses(few, reading, families)
        tried = {fit.frame: _likelihood(few, fit, USUAL_MISFIT) for fit in fits}
        frame = max(tried, key=lambda one: tried[one])
        if tried[frame] > max([convincing, *scores.values()]):
            families = [
                AS_IS,
                ImageFrame(*frame[:2]),
            ]  # a reading that does better is much like this
        scores[reading] = tried[frame]
    ranked = sorted(scores, key=lambda reading: -scores[reading])
    close = [one for one in ranked[:3] if scores[one] >= CONTENDS * scores[ranked[0]]]
    return list(dict.fromkeys([readings[0], *close]))


def best_fit(
    sample: PairSample, readings: Sequence[BoxReading], families: Sequence[ImageFrame] = FAMILIES
) -> BoxFit:
    """The likeliest of these readings under any frame, after its price."""
    few = sample.cheapest(pairs=6_000, detections=40)
    first = [fit for reading in readings for fit in _first_guesses(few, reading, families)]
    scores = {fit: _likelihood(few, fit, USUAL_MISFIT) for fit in first}
    ranked = sorted(scores, key=lambda fit: -scores[fit])
    close = [fit for fit in ranked if scores[fit] >= CONTENDS * scores[ranked[0]] > 0]
    if not close:
        return BoxFit(readings[0])
    # From here on, only pairs that some contender brings together matter.
    near = np.any([_misfit(sample, fit) < 2 * FAR for fit in close[:: len(close) // 6 + 1]], axis=0)
    sample = sample.at(near)
    typical = _typical_misfit(sample, _refined(sample, close[0], USUAL_MISFIT))

    def worth(fit: BoxFit, price: float) -> float:
        price += ANY_CHANGE * (not fit.changes_nothing)
        return TRUST * _likelihood(sample, fit, typical) - price

    refined = [_refined(sample, fit, typical) for fit in close]
    refined.sort(key=lambda fit: -worth(fit, 4.0 * len(fit.frame.values)))
    of_family: dict[BoxFit, BoxFit] = {}
    for fit in refined:
        of_family.setdefault(fit._replace(frame=fit.frame._replace(values=())), fit)
    finalists = list(of_family.values())[:FINALISTS]
    if finalists[0].changes_nothing:
        return finalists[0]
    priced = [one for fit in finalists for one in _in_round_numbers(sample, fit, typical)]
    # Rounded, so that of two descriptions of one frame the plainer comes first.
    priced.sort(key=lambda one: families.index(ImageFrame(*one[0].frame[:2])))
    return max(priced, key=lambda one: round(worth(*one) + _decimals(sample, one[0]), 6))[0]


def _decimals(sample: PairSample, fit: BoxFit) -> float:
    """Boxes that were rounded and then garbled get their two decimals back from the exact fit.

    That tells apart frames within half a pixel of each other, which the overlaps often cannot.
    """

    def are_round(corners: Doubles, unit: float) -> Flags:
        return np.asarray(np.all(np.abs(corners / unit - np.round(corners / unit)) < 1e-6, axis=0))

    regained = are_round(fit.on(sample), 0.01) & ~are_round(sample.found, 0.0005)
    return 0.5 * len(np.unique(sample.detection[regained]))


def is_only_bias(sample: PairSample, fit: BoxFit) -> bool:
    """Whether an error in proportion to each box, as detectors make, explains as much as a frame.

    A frame moves a box by where it lies in the image, however small the box is.
    """
    as_read = BoxFit(fit.reading)
    pairs = _matched(sample, fit)
    if not (fit.reading.changes_nothing and len(pairs.truth)):
        return False
    bias = np.median(_errors(pairs, as_read), axis=1, keepdims=True)
    sides = np.tile(sample.true[2:] - sample.true[:2], (2, 1))
    unbiased, typical = (
        sample._replace(found=sample.found - bias * sides),
        _typical_misfit(sample, fit),
    )
    return _likelihood(unbiased, as_read, typical) >= _likelihood(sample, fit, typical)


def _first_guesses(
    sample: PairSample, reading: BoxReading, families: Sequence[ImageFrame]
) -> Iterator[BoxFit]:
    found, sized = reading.of(sample.found), not np.isnan(sample.size).any()
    for family in families:
        if sized or not (family.resize.needs_sizes or family.padding.before):
            yield from (BoxFit(reading, frame) for frame in guesses(family, found, sample))


def _errors(sample: PairSample, fit: BoxFit) -> Doubles:
    """How far each edge lies from the truth's, as a share of the truth's side."""
    sides = sample.true[2:] - sample.true[:2]
    errors: Doubles = (fit.on(sample) - sample.true) / np.concatenate([sides, sides])
    return errors


def _misfit(sample: PairSample, fit: BoxFit) -> Doubles:
    misfit: Doubles = np.fmin(np.square(_errors(sample, fit)).sum(axis=0), 2 * FAR)
    return misfit


def _matched(sample: PairSample, fit: BoxFit) -> PairSample:
    misfit = _misfit(sample, fit)
    pairs = sample.best(-misfit)
    return sample.at(pairs[misfit[pairs] < FAR])


def _typical_misfit(sample: PairSample, fit: BoxFit) -> float:
    misfit = _misfit(_matched(sample, fit), fit)
    return max(float(np.quantile(misfit, 0.4)), LEAST_MISFIT) if len(misfit) > 4 else USUAL_MISFIT


def _likelihood(sample: PairSample, fit: BoxFit, typical: float) -> float:
    """Errors follow Student's t with two degrees of freedom, or else the detection is a stray."""
    starts = np.flatnonzero(np.diff(sample.detection, prepend=-1))
    misfit = np.minimum(np.minimum.reduceat(_misfit(sample, fit), starts), FAR)
    return float(3 * np.log((FAR + typical) / (misfit + typical)).sum())


def _with(fit: BoxFit, values: Sequence[float]) -> BoxFit:
    return fit._replace(frame=fit.frame._replace(values=tuple(map(float, values))))


def _refined(sample: PairSample, fit: BoxFit, typical: float, fixed: int = 0) -> BoxFit:
    """Reweighted Gauss-Newton steps on all parameters but the first ``fixed``."""
    if len(fit.frame.values) <= fixed or fit.frame.padding.stride:
        return fit
    for _ in range(4):
        pairs, values = _matched(sample, fit), np.array(fit.frame.values)
        errors = _errors(pairs, fit)
        steps = np.diag(np.maximum(np.abs(values), 1e-3) * 1e-5)[fixed:]
        slopes = np.array([_errors(pairs, _with(fit, values + step)) - errors for step in steps])
        weight = (np.square(errors).sum(axis=0) + typical) ** -0.5
        design, target = (slopes * weight).reshape(len(steps), -1).T, -(errors * weight).ravel()
        if not (len(target) and np.isfinite(design).all()):
            break
        move = np.linalg.lstsq(design, target, rcond=1e-9)[0]
        fit = _with(fit, values + move @ steps)
        if np.abs(move).max() < 2:  # in steps
            break
    return fit


def _in_round_numbers(
    sample: PairSample, fit: BoxFit, typical: float
) -> Iterator[tuple[BoxFit, float]]:
    """The fit with each parameter as round as the data allow, and the price of them all."""
    total = 0.0
    for at, name in enumerate(fit.frame.resize.parameters):
        values = fit.frame.values
        prices = _round_numbers(name, values[at])
        trials = {one: _with(fit, [*values[:at], one, *values[at + 1 :]]) for one in prices}
        trials = {one: _refined(sample, trial, typical, at + 1) for one, trial in trials.items()}
        best = max(
            prices, key=lambda n: TRUST * _likelihood(sample, trials[n], typical) - prices[n]
        )
        fit, total = trials[best], total + prices[best]
    yield fit, total
    for at, value in enumerate(values := fit.frame.values):
        if abs(value) >= 10 and value == round(value):
            # Close seconds, which the decimals may yet prefer.
            for one in {value - 1, value + 1, round(value / 8) * 8, round(value, -1)} - {value}:
                yield _with(fit, [*values[:at], one, *values[at + 1 :]]), total + ANY_NUMBER / 2
    if fit.frame.resize.whole_pixels or (
        fit.frame.resize is UNCHANGED and fit.frame.padding.before
    ):
        price = ROUNDING / 3 if fit.frame.padding.before else ROUNDING  # real padding is whole
        for rounding in "padding", "nearest", "down":
            yield fit._replace(frame=fit.frame._replace(rounding=rounding)), total + price
        yield fit._replace(frame=fit.frame._replace(rounding="halves")), total + 4 * ROUNDING


def _round_numbers(name: str, value: float) -> dict[float, float]:
    """Numbers near the value, each with a price that grows with how many others are as round."""
    steps: dict[float, float] = {1: 7, 8: 5, 10: 5, 32: 3, 100: 3, 1333: 3}
    if name.startswith("scale"):
        steps = {0.001: 8.5, 0.01: 6, 0.05: 4.5, 0.125: 4, 0.1: 4, 0.5: 2.5}
    elif name.startswith("shift"):
        steps = {1: 5, 8: 4, 10: 4, 1e9: 1}
    near = [(round(round(value / step) * step, 9), price) for step, price in steps.items()]
    if name.startswith("scale") and 0 < value < 1:
        near += [(1 / round(1 / value, digits), price) for digits, price in [(1, 5), (0, 3)]]
    if not name.startswith("shift"):
        near = [(one, price) for one, price in near if abs(one - value) < 0.03 * value]
    return {value: ANY_NUMBER, **dict(sorted(near, key=lambda one: -one[1]))}
