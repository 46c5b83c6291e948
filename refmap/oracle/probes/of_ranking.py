"""Probes of the order in which an evaluator takes detections, and of how many it takes."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from refmap.analysis.variants.fitting import boundary
from refmap.conventions import CONVENTIONS
from refmap.oracle.probes.bench import Bench, Question, detection, hit, miss, slot, truth
from refmap.oracle.scenes.scene import Record, Scene

LARGEST_USUAL_MAX_DETS = 1000
LONG_TIE = 90  # sorts change their method with the length; this is still below the usual maxDets
PER_GROUP = 50  # false positives in one image and class, where that count must not matter


def sorting(bench: Bench) -> Question:
    """Probe whether detections are sorted by score, by listing the same ones in both orders."""
    low, high = 0.91, 0.95
    in_order = [
        bench.scene(hit(0, score=high), miss(1, score=low)),
        bench.scene(miss(1, score=high), hit(0, score=low)),
    ]
    rising = bench.scene(miss(1, score=low), hit(0, score=high))
    duplicates = bench.scene(hit(0, score=low), detection(slot(0), score=high))
    return Question([[*in_order, rising, duplicates]])


def equal_scores(bench: Bench) -> Question:
    """Probe the order of equal scores, by comparing tied hits and misses with each strict order."""
    return Question([[*untied, tied] for tied, untied in _tied_scenes(bench)])


def ranks_ties(bench: Bench) -> bool:
    """Return whether the evaluator puts tied detections in some order, and loses or merges none.

    Only then can an unknown order of equal scores excuse a wrong value. Each scene with ties must
    score as some strict order does, and a long one between the best order and the worst.
    """
    *short, (long_tie, (best, worst, *_)) = _tied_scenes(bench)
    if not all(any(bench.same(tied, each) for each in untied) for tied, untied in short):
        return False
    main = bench.comparison.metrics[0]
    values = [bench.comparison.actual(scene).get(main) for scene in (worst, long_tie, best)]
    defined = [value for value in values if value is not None]
    return len(defined) == len(values) and min(defined[::2]) <= defined[1] <= max(defined[::2])


def _tied_scenes(bench: Bench) -> list[tuple[Scene, list[Scene]]]:
    """Build scenes with equal scores, each with copies in which the ties take a definite order."""

    def scene(parts: Sequence[Callable[..., list[Record]]], order: Iterable[int]) -> Scene:
        """Build a scene of the parts as listed, with scores that rank them in this order."""
        scores = {place: round(0.98 - 0.001 * rank, 3) for rank, place in enumerate(order)}
        return bench.scene(*(part(score=scores[n]) for n, part in enumerate(parts)), in_image_two)

    def tied(parts: Sequence[Callable[..., list[Record]]], levels: int = 1) -> Scene:
        scores = (round(0.98 - 0.01 * (n % levels), 2) for n in range(len(parts)))
        return bench.scene(*(p(score=s) for p, s in zip(parts, scores, strict=True)), in_image_two)

    in_image_two = hit(LONG_TIE, image=2, score=0.85)
    found, lost = partial(hit, 0), partial(miss, 1)
    short: list[list[Callable[..., list[Record]]]] = [
        [found, lost],
        [lost, found],
        [partial(hit, 0, image=2), lost],
        [found, partial(miss, 0)],  # two detections of one object
    ]
    ties = [(tied(parts), [scene(parts, (0, 1)), scene(parts, (1, 0))]) for parts in short]
    three = [found, partial(hit, 2), lost]
    ties.append((tied(three), [scene(three, o) for o in [(0, 1, 2), (0, 2, 1), (2, 1, 0)]]))

    def is_hit(number: int) -> bool:
        return number * number % 7 < 2  # an irregular pattern, so that few orders score alike

    long = [partial(hit if is_hit(n) else miss, n) for n in range(LONG_TIE)]
    keys: list[Callable[[int], int]] = [lambda n: not is_hit(n), is_hit, int, lambda n: -n]
    orders = [sorted(sorted(range(LONG_TIE), key=key), key=lambda n: n % 3) for key in keys]
    return [*ties, (tied(long, levels=3), [scene(long, order) for order in orders])]


def max_detections(bench: Bench) -> Question:
    """Probe the limits on detections, by ranking a hit behind more and more false positives.

    They share its image and class, only its image, or only its class. That tells COCO's maxDets
    from a limit on a whole image or a whole class.
    """
    protocol, comparison = bench.protocol, bench.comparison
    groups: list[list[Scene]] = []
    base, main = comparison.protocol, comparison.metrics[0]
    recalls = [name for name in comparison.metrics if re.fullmatch(r"AR\d+", name)]

    def scenes(spread: str, rank: int) -> list[Scene]:
        """Return a scene with a hit at this rank, and the same one with a miss there."""
        others = (
            miss(1, score=0.95, **({spread: 2 + n // PER_GROUP} if spread else {}))
            for n in range(rank - 2)
        )
        before = [box for part in others for box in part] + truth(slot(0))
        return [bench.scene(before, miss(n, score=0.9), last_hit=False) for n in (0, 1)]

    # An evaluator that gives up on a long list scores it as nothing. One with a limit does not.
    nothing_found = bench.scene(truth(slot(0)), miss(1), first_hit=False, last_hit=False)

    def measured(spread: str, known: int | None, metric: str = main) -> int | None:
        """Bisect for the last rank at which a hit still counts; ``None`` if there is no limit."""

        def is_lost(rank: float) -> bool | None:
            with_hit, with_miss = scenes(spread, int(rank))
            return rank > 1 and bench.same(with_hit, with_miss, metric)

        cap, beyond = known, max(known or 0, LARGEST_USUAL_MAX_DETS) + 1
        if not known or is_lost(known) or not is_lost(known + 1):
            cap = int(boundary(is_lost, 1, beyond, None)[0]) if is_lost(beyond) else None
        groups.extend(
            [*scenes(spread, rank), nothing_found]
            for rank in ([max(cap, 2), cap + 1] if cap else [beyond])
        )
        return cap

    largest = measured("", max(protocol.caps, default=None))
    lower = [
        measured("", cap, f"AR{cap}") if f"AR{cap}" in recalls else cap for cap in base.caps[:-1]
    ]
    in_image = measured("label", protocol.image_cap)
    in_class = measured("image", protocol.class_cap) if base.class_cap else None
    groups.append(scenes("label", 3))  # at AR1, one detection of another class is enough
    # Above, the hit is always listed last. Code that loses its last detection has no limit.
    groups.append([bench.scene(truth(slot(0)), miss(n), miss(2), last_hit=False) for n in (0, 1)])
    named = [int(name[2:]) for name in comparison.reported if re.fullmatch(r"AR[1-9]\d{0,8}", name)]
    # Of the values that fit alike, the first is named, so the plainest come first.
    lists: list[Sequence[int | None]] = [
        [],
        [largest],
        named,
        [*lower, largest],
        *CONVENTIONS["caps"].usual,
    ]
    values: dict[str, Sequence[Any]] = {
        "caps": [*(tuple(sorted(set(filter(None, each)))) for each in lists), protocol.caps],
        "image_cap": [None, in_image],
        "class_cap": [None, in_class],
    }
    return Question(groups, values, [main, *recalls])
