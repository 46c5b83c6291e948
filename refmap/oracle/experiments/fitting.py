"""The number in a known cause, such as a cap of 99, read off the evaluator by bisection.

Each is only a suspect. It is named if other scenes bear it out, like any cause.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from random import Random

from refmap.analysis.variants.mistakes import cut_off
from refmap.conventions import SizeRange
from refmap.exceptions import InputError
from refmap.kernel.evaluate import metrics_of
from refmap.oracle.diagnosis.causes import Suspect
from refmap.oracle.diagnosis.comparison import Oracle
from refmap.oracle.experiments.bisection import boundary
from refmap.oracle.scenes.builder import SceneBuilder

LARGEST_CAP = 3000
Measure = Callable[..., float | None]  # a metric, on a scene of one truth that the keywords shape


def fitted_causes(oracle: Oracle) -> Iterator[Suspect]:
    """The score cut-off, caps, thresholds, size ranges and epsilon, where they are unusual."""
    protocol, measure = oracle.protocol, partial(_measure, oracle)
    metric = next(iter(name for name in metrics_of(protocol) if name in oracle.reported), None)
    if metric is None or not measure(metric):
        return
    yield from _cut_off(partial(measure, metric))
    changes: dict[str, object] = {
        "size_ranges": tuple(_size_range(measure, sizes) for sizes in protocol.size_ranges)
    }
    if protocol.image_cap:
        changes["image_cap"] = _cap(partial(measure, metric), protocol.image_cap)
    elif not protocol.class_cap:
        changes["caps"] = _caps(oracle, measure, metric)
    if protocol.shape == "box" and metric == "AP" and not protocol.pixel_inclusive:
        changes["union_epsilon"] = _epsilon(partial(measure, metric), protocol.thresholds[0])
    if protocol.shape == "box" and metric == "AP":
        changes["thresholds"] = _thresholds(partial(measure, metric), protocol.thresholds)
    for name, value in changes.items():
        with suppress(InputError):  # such as caps that do not rise
            if replace(protocol, **{name: value}) != protocol:  # type: ignore[arg-type]
                yield name, value


def _measure(
    oracle: Oracle,
    metric: str,
    *,
    score: float = 0.9,
    rank: int = 1,
    overlap: float = 1,
    side: float = 20,
    area: float | None = None,
) -> float | None:
    """The evaluator's value for one truth and its detection, which ranks after some misses."""
    builder, extra = SceneBuilder(Random(0), oracle.protocol), oracle.protocol.pixel_inclusive
    corner = side / 2
    builder.truth([corner, corner, side, side], area=side * side if area is None else area)
    for place in range(1, rank):
        builder.detect([100, 100, 20, 20], score=round(0.99 - place * 1e-5, 5))
    width = max((side + extra) * overlap - extra, side / 1000)
    builder.detect([corner, corner, width, side], score=score)
    return oracle.actual(builder.scene("fitting")).get(metric)


def _shorter(one: float, other: float) -> float:
    return min(one, other, key=lambda value: len(f"{value:.12g}".partition("e")[0]))


def _cut_off(measure: Measure) -> Iterator[Suspect]:
    if measure(score=-1e3):
        return
    kept, lost = boundary(lambda score: not measure(score=score), 0.9, -1e3, 9)
    cut = _shorter(kept, lost) if kept and lost else 0
    yield cut_off(cut, keeps_equal=cut == kept)


def _cap(measure: Measure, own: int | None) -> int | None:
    """The last rank at which a hit still counts."""

    def is_lost(rank: float) -> bool:
        return not measure(rank=int(rank))

    if own and (own > LARGEST_CAP or (not is_lost(own) and is_lost(own + 1))):
        return own
    last = 4 * own if own else 1100
    return int(boundary(is_lost, 1, last, None)[0]) if is_lost(last) else own


def _caps(oracle: Oracle, measure: Measure, metric: str) -> tuple[int, ...]:
    *lower, largest = oracle.protocol.caps or (None,)
    caps = [
        _cap(partial(measure, f"AR{n}"), n) if f"AR{n}" in oracle.reported else n for n in lower
    ]
    return tuple(cap for cap in [*caps, _cap(partial(measure, metric), largest)] if cap)


def _thresholds(measure: Measure, own: tuple[float, ...]) -> tuple[float, ...]:
    """One pair's AP is the share of the thresholds that its IoU passes."""
    full = measure() or 1

    def fitted(place: int) -> float:
        def passes(overlap: float) -> bool:
            return (measure(overlap=min(overlap, 1)) or 0) / full > (place + 0.5) / len(own)

        if passes(own[place] + 2e-5) and not passes(own[place] - 2e-5):
            return own[place]
        return round(boundary(passes, 0.01, 1.0, 5)[1], 4)

    return tuple(map(fitted, range(len(own)))) if len(own) <= 20 else own


def _epsilon(measure: Measure, threshold: float) -> float:
    """A box of area A has the IoU A / (A + epsilon) with itself."""
    if measure(side=1e-7):
        return 0.0
    side = boundary(lambda side: not measure(side=side), 20.0, 1e-7, 4)[0]
    return float(f"{side**2 * (1 - threshold) / threshold:.2g}")


def _size_range(measure: Measure, sizes: SizeRange) -> SizeRange:
    """A range's AP is defined, and above 0, exactly where it holds the one truth."""

    def is_outside(area: float) -> bool:
        return not measure(f"AP{sizes.name}", area=area)

    def end(own: float, outwards: int) -> float:
        far = own * 4**outwards
        if not 0 < own < 1e9 or (not is_outside(own) and is_outside(own + outwards * 1e-4)):
            return own
        if is_outside(middle) or not is_outside(far):
            return own
        inside, outside = boundary(is_outside, middle, far, 9)
        return inside if _shorter(inside, outside) == inside else outside - outwards * 1e-9

    middle = (sizes.low + min(sizes.high, 4 * sizes.low or sizes.high)) / 2
    return SizeRange(sizes.name, end(sizes.low, -1), end(sizes.high, 1))
