"""Scene generators: each draws scenes in which one feature decides the answer.

Boxes that are thrown at random almost never tie, land on a threshold or compete for an object, and
those are the places where evaluators differ.
"""

import math
from fractions import Fraction

from refmap.analysis.variants.mistakes import USUAL_CUT_OFFS
from refmap.oracle.scenes.builder import Bbox, SceneBuilder

USUAL_MAX_DETS = (100, 300, 1000)
USUAL_SIDES = (32, 96)


def one_pair(s: SceneBuilder) -> None:
    """Draw one small object and one detection near it, where a pixel more or less matters."""
    x, y, w, h = s.free_box(3, 12)
    s.truth([x, y, w, h])
    s.detect(s.near([x, y, w, h], 0.3))


def loose_fits(s: SceneBuilder) -> None:
    """Add objects of every size to a scene, each with a detection that fits it more or less.

    Some false positives and one undetected object are added too.
    """
    for _ in range(s.rng.randint(2, 4)):
        box = s.free_box(*s.rng.choice([(4, 12), (10, 30), (40, 90), (100, 150)]))
        s.truth(box)
        if s.rng.random() < 0.4:
            s.miss()
        s.detect(s.near(box, s.rng.choice([0.05, 0.15, 0.3])))
    s.truth(s.free_box())


def overlap_ladder(s: SceneBuilder) -> None:
    """Draw one IoU in each twentieth of the scale, so that any threshold shows."""
    for rung in range(19, -1, -1):
        x, y, _, h = s.free_box()
        s.truth([x, y, 200, h])
        s.detect([x, y, 10 * rung + s.rng.randint(2, 7), h])


def small_grid(s: SceneBuilder) -> None:
    """Draw boxes heaped on a small integer grid, where overlaps tie and fall on thresholds."""
    pick = s.rng.randint
    for add in [s.truth] * pick(2, 4) + [s.detect] * pick(2, 5):
        add([pick(0, 2), pick(0, 1), pick(2, 5), pick(3, 4)])


def rivals(s: SceneBuilder) -> None:
    """Draw detections that prefer the same object, with a second object in reach."""
    x, y, w, h = s.free_box(20, 30)
    truths = [[x, y, w, h], [x + s.rng.randint(1, 4), y, w, h]]
    for box in s.rng.sample(truths, 2):
        s.truth(box)
    for _ in range(s.rng.randint(2, 3)):
        s.detect([x, y, w, h - s.rng.randint(0, 3)])


def _add_equal_overlaps(s: SceneBuilder, difficult: bool) -> None:
    """Add a detection midway between two objects, of which one may be difficult."""
    x, y, w, h = s.free_box(20, 30)
    shift = w // 4
    left, right = s.rng.sample([[x, y, w, h], [x + 2 * shift, y, w, h]], 2)
    first_is_difficult = s.protocol.iou_tie == "first"  # the one that would win the tie
    s.truth(left, difficult=int(difficult and first_is_difficult))
    s.truth(right, difficult=int(difficult and not first_is_difficult))
    s.detect([x + shift, y, w, h])
    if not difficult:
        s.detect(s.rng.choice([left, right]))


def overlap_ties(s: SceneBuilder) -> None:
    """Draw a detection midway between two objects, and another that needs one of them."""
    _add_equal_overlaps(s, difficult=False)


def difficult_ties(s: SceneBuilder) -> None:
    """Draw a detection midway between a plain object and a difficult one."""
    _add_equal_overlaps(s, difficult=True)


def _random_thresholds(s: SceneBuilder, count: int) -> list[Fraction]:
    """Pick ``count`` of the protocol's IoU thresholds as exact fractions, the lowest first."""
    own = s.protocol.thresholds
    return [Fraction(str(t)) for t in [own[0], *s.rng.choices(own, k=count - 1)]]


def on_threshold(s: SceneBuilder) -> None:
    """Draw whole-pixel boxes whose IoU is exactly a threshold."""
    extra = int(s.protocol.pixel_inclusive)
    for threshold in _random_thresholds(s, 3):
        part, whole = threshold.limit_denominator(100).as_integer_ratio()
        x, y, _, h = s.free_box(2, 9)
        scale = s.rng.randint(2, 3)
        s.truth([x, y, whole * scale - extra, h])
        s.detect([x, y, max(part * scale - extra, 1), h])


def decimals_on_threshold(s: SceneBuilder, origin: int = 0) -> None:
    """Draw decimal boxes whose IoU is a threshold on paper, so that rounding decides the match."""
    extra = int(s.protocol.pixel_inclusive)
    for row, threshold in enumerate(_random_thresholds(s, 8)):
        x, y, h = (Fraction(s.rng.randint(11, 300), 10) for _ in range(3))
        w = Fraction(s.rng.randint(20, 150), 5)
        x, y = x + origin, y + origin + 70 * row
        s.truth([float(value) for value in (x, y, w - extra, h)])
        s.detect([float(value) for value in (x, y, max(w * threshold - extra, w / 100), h)])


def far_from_origin(s: SceneBuilder) -> None:
    """Draw boxes whose IoU is a threshold far from the origin, where fewer digits are kept."""
    decimals_on_threshold(s, origin=s.rng.choice([1000, 5000, 20000]))


def beside_threshold(s: SceneBuilder) -> None:
    """Draw two pairs for each threshold, with an IoU just below it and one on or beside it."""
    extra = int(s.protocol.pixel_inclusive)
    for row, threshold in enumerate(s.protocol.thresholds):
        for steps in (-1, s.rng.choice([0, 1, 2, 10**4, 10**7, -(10**7)])):
            iou = min(threshold + steps * math.ulp(threshold), 1)
            top = 40 * row + 20 * (steps == -1)
            s.truth([0, top, 16 - extra, 8 - extra])
            s.detect([0, top, max(16 * iou - extra, 0.01), 8 - extra])


def score_ties(s: SceneBuilder) -> None:
    """Draw hits and misses with equal scores, so that the order of ties decides AP.

    One tie spans two images, with image 2 listed first, which tells input order from image order.
    """
    first, second = s.rng.sample([s.hit, s.miss], 2)
    first(2, score=0.75)
    second(1, score=0.75)
    for _ in range(s.rng.randint(0, 3)):
        s.rng.choice([s.hit, s.miss])(s.rng.randint(1, 3), score=0.625)


def close_scores(s: SceneBuilder) -> None:
    """Draw a miss listed before a hit whose score is higher only in a late digit."""
    for score, gap in [(0.875, 1e-4), (0.75, 1e-9)]:
        s.miss(score=score)
        s.hit(score=score + gap)


def low_scores(s: SceneBuilder) -> None:
    """Draw hits with scores on the usual cut-offs, and on each side of them."""
    s.hit(score=0.9)
    for cut in reversed(USUAL_CUT_OFFS):
        s.hit(score=round(cut * 1.04, 6))
        s.hit(score=cut)
        s.hit(score=round(cut * s.rng.choice([0.6, 0.7, 0.8, 0.9]), 6))


def unsorted(s: SceneBuilder) -> None:
    """Draw detections that are not listed by score."""
    box = s.free_box(20, 30)
    s.truth(box)
    scores = sorted(s.rng.sample(range(55, 100), 4))
    s.miss(score=scores[0] / 100)
    s.detect(s.near(box, 0.1), score=scores[1] / 100)
    s.detect(box, score=scores[3] / 100)
    s.hit(s.rng.randint(1, 2), score=scores[2] / 100)


def recall_steps(s: SceneBuilder) -> None:
    """Draw from 5 to 50 objects, partly found, with precision falling at each level of recall."""
    count = s.rng.choice([5, 10, 10, 20, 20, 20, 25, 50])
    found = s.rng.randint(count * 7 // 10, count)
    for _ in range(found):
        s.hit()
        s.miss()
    for _ in range(count - found):
        s.truth(s.free_box())


def empty_images(s: SceneBuilder) -> None:
    """Draw an image without objects, one without detections, and perhaps one without either."""
    barren, missed, found, blank = s.rng.sample([1, 2, 3, 4], 4)
    s.images = [1, 2, 3, 4] if s.rng.random() < 0.5 else sorted([barren, missed, found])
    s.miss(barren)
    s.truth(s.free_box(), missed)
    s.hit(found)
    if blank in s.images and s.rng.random() < 0.5:
        s.hit(blank)


def empty_classes(s: SceneBuilder) -> None:
    """Draw a class without objects, one without detections, and perhaps one without either."""
    barren, missed, found = s.rng.sample([1, 2, 3], 3)
    s.classes = [1, 2, 3, 4][: s.rng.randint(3, 4)]
    s.miss(label=barren)
    s.truth(s.free_box(), label=missed)
    s.hit(label=found)


def wrong_group(s: SceneBuilder) -> None:
    """Draw detections in the place of an object, but in another image or of another class."""
    s.classes = [1, 2]
    for image, label in s.rng.sample([(2, 1), (1, 2)], 2):
        box = s.free_box()
        s.truth(box)
        s.detect(box, image, label)
    s.hit(s.rng.randint(1, 2), s.rng.randint(1, 2))


def scattered_ids(s: SceneBuilder) -> None:
    """Draw ids that descend, leave gaps and do not start at 1."""
    s.images = sorted(s.rng.sample([7, 9, 10, 42, 139, 581929], 3), reverse=True)
    s.classes = sorted(s.rng.sample([2, 5, 11, 90], 2), reverse=True)
    for image in s.images:
        label = s.rng.choice(s.classes)
        s.rng.choice([s.hit, s.miss])(image, label)
        s.hit(image, label)
    for place, truth in enumerate(s.truths):
        truth["id"] = 900100 - 7 * place


def _boundary_side(s: SceneBuilder) -> int:
    """Pick the whole side of a square whose area is nearest to an end of an area range.

    If the protocol has no end that suits a small scene, one of the usual sides is picked.
    """
    ends = [end for size in s.protocol.size_ranges for end in size[1:] if 25 <= end <= 300**2]
    return s.rng.choice([round(math.sqrt(end)) for end in ends] or USUAL_SIDES)


def size_boundaries(s: SceneBuilder) -> None:
    """Add objects and a false positive whose area is on an end of a range, or next to it."""
    for add in (s.detect, s.truth, s.truth):
        side = _boundary_side(s)
        add([*s.free_corner(), side, side + s.rng.choice([-1, 0, 0, 1])])
    for truth in list(s.truths):
        s.detect(s.near(truth["bbox"], 0.05))


def sizes_compete(s: SceneBuilder) -> None:
    """Draw detections between two nested objects that lie in different size ranges."""
    side, (x, y) = _boundary_side(s), s.free_corner()
    reach = max(side // 5, 2)
    sides = [side - s.rng.randint(1, reach), side + s.rng.randint(1, reach)]
    for length in s.rng.sample(sides, 2):
        s.truth([x, y, length, length])
    for _ in range(s.rng.randint(1, 3)):
        length = s.rng.randint(*sides)
        s.detect([x, y, length, length])
    for length in sides:
        box = [*s.free_corner(), length, length]
        s.truth(box)
        s.detect(box)


def stated_areas(s: SceneBuilder) -> None:
    """Draw objects whose stated area lies in a smaller size range than their box."""
    side = _boundary_side(s)
    box = s.free_box(side + 1, side + 9)
    s.truth(box, area=side * side - s.rng.randint(0, side))
    s.detect(s.near(box, 0.1))
    s.truth(s.free_box(side + 1, side + 9))


def many_detections(s: SceneBuilder) -> None:
    """Draw more detections than maxDets, with hits on both sides of it and of the usual limits."""
    caps = [*s.protocol.caps[-1:], *USUAL_MAX_DETS[: 2 if s.protocol.caps else 3]]
    count, clutter = max(caps) + s.rng.randint(1, 3), s.free_box()
    for rank in range(count):
        score = round(0.999 - rank * min(0.001, 0.4 / count), 7)
        if rank in caps or rank + 1 in caps:
            s.hit(score=score)
        else:
            s.detect(clutter, score=score)


def busy_image(s: SceneBuilder) -> None:
    """Draw an image with two classes, whose detections together just exceed maxDets.

    The hits that rank last expose an evaluator that applies maxDets to a whole image, and not to
    each class in it.
    """
    cap = s.rng.choice(s.protocol.caps or [10])
    clutter = s.free_box()
    s.hit(label=2)
    for _ in range(min(cap, USUAL_MAX_DETS[1]) - 1):
        s.detect(clutter, label=s.rng.randint(1, 2))
    s.hit(label=1)
    s.hit(label=1)


def _add_flagged_objects(s: SceneBuilder, region: Bbox, inside: Bbox, **flag: int) -> None:
    """Add crowds or difficult objects: one with two detections, and one beside a plain object."""
    s.truth(region, **flag)
    s.detect(inside)
    s.detect(s.rng.choice([inside, region]))
    x, y, w, h = s.free_box(20, 30)
    s.truth([x, y, w, h], **flag)
    s.truth([x, y, w, h + s.rng.randint(1, 6)])
    s.detect([x, y, w, h])
    s.hit()
    if s.rng.random() < 0.3:
        s.truth(s.free_box(), label=2, **flag)


def crowds(s: SceneBuilder) -> None:
    """Draw detections inside a crowd, across its edge, and on a plain object within one."""
    x, y, w, h = s.free_box(60, 120)
    _add_flagged_objects(s, [x, y, w, h], [x + w - s.rng.randint(13, 30), y + 5, 20, 20], iscrowd=1)


def difficult(s: SceneBuilder) -> None:
    """Draw detections on a difficult object, and between it and a plain one."""
    box = s.free_box(20, 30)
    _add_flagged_objects(s, box, s.near(box, 0.05), difficult=1)


def diagonal(s: SceneBuilder) -> None:
    """Draw a detection that is apart from the object along both axes, by about its own size.

    An unclamped intersection multiplies its two negative sides, and so finds an overlap.
    """
    x, y, w, h = s.free_box()
    s.truth([x, y, w, h])
    s.detect([x + 2 * w + s.rng.randint(0, 2), y + 2 * h + s.rng.randint(0, 2), w, h])


def fine_boxes(s: SceneBuilder) -> None:
    """Draw small boxes with two decimals, whose IoU is just above or below a threshold."""
    extra = int(s.protocol.pixel_inclusive)
    for threshold in _random_thresholds(s, 3):
        x, y, _, h = s.free_box(2, 9)
        width = max(20 * float(threshold) - extra, 1) + s.rng.choice([-0.04, -0.02, 0.02])
        s.truth([x, y, 20 - extra, h])
        s.detect([x, y, round(width, 2), h])


def mixed(s: SceneBuilder) -> None:
    """Draw several images and classes with jittered boxes and coarse scores, like a real run."""
    s.images, s.classes = [1, 2, 3], [1, 2]
    for _ in range(s.rng.randint(3, 7)):
        image, label = s.rng.choice(s.images), s.rng.choice(s.classes)
        box = [s.rng.randint(0, 30), s.rng.randint(0, 30), *s.free_box(15, 120)[2:]]
        s.truth(box, image, label)
        for _ in range(s.rng.randint(0 if s.detections else 1, 3)):
            s.detect(s.near(box), image, label, s.rng.randint(1, 20) / 20)
    s.rng.shuffle(s.detections)


def uniform(s: SceneBuilder) -> None:
    """Draw boxes and scores at random, as the baseline for measuring the other generators."""
    s.images, s.classes = [1, 2, 3], [1, 2]

    def thrown() -> tuple[Bbox, int, int]:
        box = [s.rng.uniform(*span) for span in [(0, 100), (0, 100), (1, 150), (1, 150)]]
        return box, s.rng.choice(s.images), s.rng.choice(s.classes)

    for _ in range(s.rng.randint(1, 10)):
        s.truth(*thrown())
    for _ in range(s.rng.randint(1, 20)):
        s.detect(*thrown(), s.rng.random())
