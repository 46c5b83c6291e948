"""Probes of how an evaluator measures overlap, and of the thresholds that it holds overlaps to."""

import itertools
import math
from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache

import numpy as np

from refmap.analysis.variants.fitting import boundary
from refmap.conventions import CONVENTIONS
from refmap.oracle.probes.bench import (
    HEIGHT,
    NOT_ASKED,
    ORIGIN,
    WIDTH,
    Bench,
    Question,
    detection,
    hit,
    miss,
    truth,
)
from refmap.oracle.scenes import generators
from refmap.oracle.scenes.scene import Scene

STEPS = 1000  # thresholds are measured to a thousandth
COARSE_STEP = 50  # the usual thresholds are multiples of so many steps


def thresholds(bench: Bench) -> Question:
    """Probe the IoU thresholds, by bisecting for each IoU at which one pair's answer changes."""
    if bench.comparison.metrics[0] != "AP":
        # Names such as AP50 say their thresholds, and a variant that lacks one fits nothing.
        return Question([[bench.pair(0.6), bench.pair(0.65)]], metrics=bench.comparison.metrics)

    def above(step: int) -> Scene:
        """Build a pair with IoU half a step above ``step``, so wide that a +1 matters less."""
        whole, shared = [0, 0, 4 * STEPS, HEIGHT], min(4 * step + 2, 4 * STEPS)
        part = [0, 0, shared, HEIGHT]
        if shared < HEIGHT:  # a filter for small boxes must not pass for a threshold
            part = [4 * STEPS - shared, 0, HEIGHT, HEIGHT]
        return bench.scene(truth(whole), detection(part))

    def changes(low: int, high: int) -> Iterator[int]:
        """Yield each step between these two at which the evaluator's answer changes."""
        if bench.same(above(low), above(high)) is not False:
            return
        if high == low + 1:
            yield high
            return
        is_usual = high % COARSE_STEP == 0 and high - low == COARSE_STEP
        middle = high - 1 if is_usual else (low + high) // 2
        yield from changes(low, middle)
        yield from changes(middle, high)

    coarse = range(0, STEPS + 1, COARSE_STEP)
    if bench.protocol.shape in ("keypoints", "polygon"):  # their overlap is not the boxes' IoU
        return Question([[above(step + COARSE_STEP // 2) for step in coarse[:-1]]])
    most = 2 * len(coarse)  # an answer that changes more often is no mean over thresholds
    each_change = (step for ends in itertools.pairwise(coarse) for step in changes(*ends))
    steps = list(itertools.islice(each_change, most))
    if not 0 < len(steps) < most:
        return Question([[above(step) for step in coarse]])
    asked = sorted({0, STEPS, *steps, *(step - 1 for step in steps)})
    measured = tuple(step / STEPS for step in steps)
    return Question([[above(step) for step in asked]], {"thresholds": [measured]})


def pixels(bench: Bench) -> Question:
    """Probe whether 1 is added to a box's sides, with tiny pairs beside the lowest threshold.

    One tiny pair passes only with the +1, and one just fails with it. So a +1 that is added to the
    areas alone, or to the intersection alone, fits neither choice.
    """
    if bench.protocol.shape != "box":
        return NOT_ASKED
    threshold = min(bench.thresholds)
    tiny = [
        bench.scene(truth([0, 0, *whole]), detection([0, 0, *part]))
        for whole, part in _pairs_that_a_pixel_decides(threshold)
    ]
    gap = min(0.002, threshold / 2)
    return Question([[bench.pair(threshold - gap), bench.pair(threshold + gap), *tiny]])


@lru_cache
def _pairs_that_a_pixel_decides(threshold: float) -> list[tuple[tuple[int, int], ...]]:
    """Find the sides of small nested boxes whose IoU, with the +1, is just beside a threshold.

    Each pair has the width and height of an object, and of a detection inside it. Some pass the
    threshold only with the +1, and one just fails with it, so they show whether an evaluator adds
    it.
    """
    # A high IoU needs longer sides, on which a pixel moves it less: 0.95 needs about 40.
    sides = range(1, min(math.ceil(3 / (1.01 - threshold)), 42) + 1)
    margin = (1.01 - threshold) / 500
    below, above = [], []
    for (w, big_w), (h, big_h) in itertools.product(
        itertools.combinations(sides, 2), itertools.combinations_with_replacement(sides, 2)
    ):
        plain, inclusive = w * h / (big_w * big_h), (w + 1) * (h + 1) / (big_w + 1) / (big_h + 1)
        if plain < threshold - margin and inclusive > threshold + margin:
            above.append((inclusive, (big_w, big_h), (w, h)))
        elif inclusive < threshold - margin:
            below.append((-inclusive, (big_w, big_h), (w, h)))
    nearest = [min(side)[1:] for side in (above, below) if side]
    return [*nearest, *((whole[::-1], part[::-1]) for whole, part in nearest[:1])]


def disjoint_boxes(bench: Bench) -> Question:
    """Probe whether the intersection is clamped at 0, with boxes that are apart on both axes.

    Unclamped, their two negative sides multiply to an IoU of 1.
    """
    if bench.protocol.shape != "box":
        return NOT_ASKED
    side = 40
    apart, box = 2 * (side + int(bench.protocol.pixel_inclusive)), [0, 0, side, side]
    # No other box lies diagonally from another, where it would overlap too.
    places = [detection([x, y, side, side]) for x, y in [(0, 0), (apart, 0), (apart, apart)]]
    return Question([[bench.at_the_origin(truth(box), found) for found in places]])


def neighbouring_slivers(bench: Bench) -> Question:
    """Probe whether the +1 joins thin boxes that touch or lie a little apart, as it should."""
    if bench.protocol.shape != "box" or not bench.protocol.pixel_inclusive:
        return NOT_ASKED
    width, found = 1 / 128, detection([1, 0, 0.1, HEIGHT])
    # The object lies far away, inside the detection, across its edge, against it, and just short
    # of it. Code that cuts boxes to whole numbers loses the third too, and so fits no choice.
    lefts = (HEIGHT, 1, 1 - width / 2, 1 - width, 1 - 1.25 * width)
    return Question([[bench.scene(truth([x, 0, width, HEIGHT]), found) for x in lefts]])


def union_constant(bench: Bench) -> Question:
    """Probe for an epsilon or a floor in the union, by shrinking a pair until it no longer matches.

    The pair is just above the threshold, and the size at which it fails gives the epsilon.
    """
    if bench.protocol.shape != "box" or not 1 / STEPS <= min(bench.thresholds) <= 0.95:
        return NOT_ASKED
    if bench.protocol.pixel_inclusive:
        return _union_constant_with_pixel(bench)
    threshold, margin, least, most = min(bench.thresholds), 0.01, 1e-9, 10.0

    def scene(side: float, margin: float = margin) -> Scene:
        return bench.pair(threshold * (1 + margin), side, side)

    passes, fails = scene(most), scene(most, -margin)
    if bench.same(scene(least), passes) is not False:
        return Question([[passes, fails, scene(least)]])
    side = boundary(lambda side: bench.same(scene(side), fails), most, least, 3)[0]
    # A union that is raised to a least value sinks a pair at one size, whatever its margin.
    sides = [(side * 1.2, margin), (max(side / 1.2, least), margin), (side * 2.4, margin / 4)]
    sides.append((side * 1.7, margin / 4))
    values = _epsilons_near(side**2 * margin / (1 + margin))
    return Question([[passes, fails, *(scene(*each) for each in sides)]], values)


def _union_constant_with_pixel(bench: Bench) -> Question:
    """Probe for an epsilon where the +1 keeps every union large, by how much slack a match needs.

    The slack is how far the union is below that of a pair on the threshold. An object with sides
    s + e and s - e has a slack of e squared, which is far finer than float32 could state in a side.
    """
    threshold = Fraction(min(bench.thresholds)).limit_denominator(STEPS)
    small = threshold.denominator * math.ceil(2 / threshold.numerator)
    least, most = 1e-10, 0.01

    def scene(slack: float, side: int = small) -> Scene:
        """Build a pair with this slack, of numbers that float32 holds exactly."""
        edge = side - 1
        step = float(np.float32(edge + math.sqrt(slack))) - edge
        found = detection([0, 0, edge, int(threshold * side) - 1])
        return bench.scene(truth([0, 0, edge + step, edge - step]), found)

    # In float32 a large union absorbs slack and epsilon alike, so a strict test is no epsilon.
    passes, fails = scene(most, small * (2048 // small)), bench.pair(float(threshold) * 0.99)
    if bench.same(scene(least), passes) is not False:
        return Question([[passes, fails, scene(least)]])
    slack = boundary(lambda slack: bench.same(scene(slack), fails), most, least, 2)[0]
    beside = scene(slack * 1.2), scene(slack / 1.2)
    return Question([[passes, fails, *beside]], _epsilons_near(slack))


def _epsilons_near(measured: float) -> dict[str, list[float]]:
    """List the values of ``union_epsilon`` to try for a measured one, the likeliest first."""
    rounded = [float(f"1e{round(math.log10(measured))}"), float(f"{measured:.1g}")]
    return {"union_epsilon": [*CONVENTIONS["union_epsilon"].usual, *rounded]}


def threshold_test(bench: Bench) -> Question:
    """Probe whether the test is ``>`` or ``>=``, with an IoU exactly on the lowest threshold."""
    threshold = min(bench.thresholds)
    if bench.protocol.shape not in ("box", "mask"):
        return NOT_ASKED
    steps = (1e-5, 1e-9) if bench.protocol.shape == "box" else (0.002,)  # a mask has whole pixels
    ious = [threshold, *(min(threshold + side * step, 1) for step in steps for side in (-1, 1))]
    return Question([[bench.pair(iou) for iou in ious]])


def type_of_thresholds(bench: Bench) -> Question:
    """Probe whether float32 code rounds its thresholds too, with an IoU exactly on each of them.

    In float32 some of these IoUs round up and some down, which matters unless the threshold does.
    """
    if bench.protocol.shape != "box" or bench.protocol.arithmetic != "float32":
        return NOT_ASKED
    extra = int(bench.protocol.pixel_inclusive)
    whole = truth([0, 0, STEPS - extra, HEIGHT])

    def scene(width: int) -> Scene:
        return bench.scene(whole, detection([0, 0, width - extra, HEIGHT]))

    widths = [round(STEPS * threshold) for threshold in bench.thresholds]
    return Question([[scene(width), scene(width + 1)] for width in widths if 1 < width < STEPS])


def threshold_limit(bench: Bench) -> Question:
    """Probe whether a threshold of 1 is lowered a little, as pycocotools lowers it by 1e-10."""
    if max(bench.thresholds) < 1 or bench.protocol.shape != "box":
        return NOT_ASKED
    found = detection([0, 0, WIDTH, WIDTH])
    widths = (WIDTH, WIDTH * (1 + 1e-11), WIDTH * (1 + 1e-5))
    return Question([[bench.scene(truth([0, 0, w, WIDTH]), found) for w in widths]])


def precision_of_numbers(bench: Bench) -> Question:
    """Probe for float32, with IoUs that miss the threshold in the fifth and in the tenth digit.

    Much code holds boxes and scores in different types. The overlaps decide the name, and scores
    stand in for them only where an overlap cannot be set so finely.
    """
    threshold, gaps = min(bench.thresholds), (1e-5, 3e-7, 1e-10)

    def scene(gap: float) -> Scene:
        if bench.protocol.shape == "box" and threshold < 1:
            return bench.pair(threshold + gap, WIDTH, WIDTH)
        return bench.scene(miss(0, score=0.75), hit(1, score=0.75 + gap))

    groups = [[scene(gap), scene(-gap)] for gap in gaps]
    if bench.protocol.shape == "box" and threshold < 1:
        groups.append(_far_pairs(bench, threshold))
    return Question(groups)


def _far_pairs(bench: Bench, threshold: float) -> list[Scene]:
    """Pairs on both sides of a threshold, so far from the origin that float32 makes them one.

    They tell float32 from a small constant that is added to the IoU.
    """
    x, step = 2**26, 8  # the step between two numbers in float32 there
    share = (1 - threshold) / (1 + threshold)  # two equal boxes this far apart are on the threshold
    width = min(range(800, 1600, step), key=lambda w: abs(math.remainder(w * share, step)))
    shift = step * round(width * share / step)
    whole = truth([x, 0, width, HEIGHT])
    found = [detection([x + shift + by, 0, width, HEIGHT]) for by in (-3, 3)]
    # The usual first and last hit would lie as far out, where rounding decides them too.
    return [bench.scene(hit(0), whole, each, first_hit=False, last_hit=False) for each in found]


def last_digits(bench: Bench) -> Question:
    """Probe the order of floating-point operations, with many IoUs that lie on a threshold."""
    if bench.protocol.shape != "box":
        return NOT_ASKED
    scenes = []
    drawers = [
        generators.beside_threshold,
        generators.decimals_on_threshold,
        generators.far_from_origin,
    ]
    for number, generate in enumerate(2 * drawers):
        builder = bench.builder(number)
        generate(builder)
        scenes.append(bench.readable(builder.scene(ORIGIN)))
    return Question([scenes], by_value=True)


def rounded_detections(bench: Bench) -> Question:
    """Probe whether detections are rounded, with scores and boxes that a late decimal decides."""
    groups = []
    for gap in (2e-4, 2e-3):
        rivals = [(miss(0, score=0.9), hit(1, score=round(0.9 + n * gap, 4))) for n in (1, -1)]
        groups.append([bench.scene(*parts) for parts in rivals])
    if bench.protocol.shape == "box":
        extra = int(bench.protocol.pixel_inclusive)
        whole = truth([0, 0, round((10.02 + extra) / min(bench.thresholds) - extra, 6), HEIGHT])
        widths = (10, 10.04, 10.1)
        groups.append([bench.scene(whole, detection([0, 0, w, HEIGHT])) for w in widths])
    return Question(groups)


def polygon_overlap(bench: Bench) -> Question:
    """Probe whether rotated boxes are compared by IoU or by ProbIoU, by sliding two apart."""
    if bench.protocol.shape != "polygon":
        return NOT_ASKED
    whole = truth([0, 0, 200, 100])
    return Question([[bench.scene(whole, detection([x, 0, 200, 100])) for x in range(0, 160, 9)]])


def area_of_a_pose(bench: Bench) -> Question:
    """Probe whether OKS uses the stated area or the box's, with poses that slide off objects."""
    if bench.protocol.shape != "keypoints":
        return NOT_ASKED
    return Question(
        [
            [
                bench.scene(truth([0, 0, 64, 128], area=area), detection([shift, 0, 64, 128]))
                for area in (64 * 128, 2000)
                for shift in (2, 4, 6, 8, 10, 12)
            ]
        ]
    )
