"""Every count of the input: scenes with a given number of images, classes, boxes or rivals.

Each is drawn so that the boxes at its far end decide a metric, and so that no two boxes could be
mixed up without a change in one.
"""

import itertools
import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

from refmap.oracle.scenes import generators
from refmap.oracle.scenes.builder import SceneBuilder
from refmap.oracle.scenes.scene import Scene

SIDES = [(10, 30), (10, 30), (40, 90), (100, 150)]  # small, medium and large
PER_IMAGE = 90  # below the usual max detections
# What packs two ids into one key: a count of classes, a power of ten or a shift.
STRIDES = (10, 80, 90, 91, 100, 128, 256, 1000, 1024, 4096, 10**4, 2**16, 10**5, 10**6, 2**20)


def heap(s: SceneBuilder, truths: int = 0) -> None:
    """Add overlapping objects, some crowds or difficult, and detections that compete for them.

    Their areas lie on both sides of the end of one of COCO's ranges.
    """
    (x, y), pick = s.free_corner(), s.rng.randint
    step = s.rng.choice([4, 4, 12])

    def box() -> list[int]:
        return [x + step * pick(0, 1), y + step * pick(0, 1), step * pick(6, 10), step * pick(7, 9)]

    for _ in range(truths or pick(2, 5)):
        flags = {flag: int(s.rng.random() < 0.15) for flag in ("iscrowd", "difficult")}
        s.truth(box(), **flags)
    for _ in range(min(truths, 30) + pick(2, 6)):
        s.detect(box())


def crowd_edges(s: SceneBuilder) -> None:
    """Add detections whose overlap with a crowd is on a threshold, and one that covers a crowd."""
    x, y, _, _ = s.free_box()
    s.truth([x, y, 120, 150], iscrowd=1)
    for row, inside in enumerate(s.rng.sample([8, 10, 10, 15, 15, 19, 20], 3)):
        s.detect([x + 120 - inside, y + 40 * row, 20, 30])
    x, y, w, h = s.free_box()
    s.truth([x, y, w, h], iscrowd=1)
    s.detect([x, y, w * s.rng.choice([1, 2, 3]), h])
    s.hit()


def off_centre(s: SceneBuilder) -> None:
    """Add two objects, each with a detection that is off along x or y and has an IoU near 0.55.

    A very wide, flat object is added near the second.
    """
    for _ in range(2):
        x, y, w, h = s.free_box(*s.rng.choice(SIDES))
        pair = [[x + 60, y + 60, w, h], [x + 60, y + 60, w, h]]
        axis, share = s.rng.randint(0, 1), s.rng.choice([0.3, 0.3, 0.45])
        shift = int(pair[0][axis + 2] * share)
        pair[0][axis] += shift
        pair[0][axis + 2] -= shift if share > 0.4 else 0
        truth, found = s.rng.sample(pair, 2)
        s.truth(truth)
        s.detect(found)
    s.truth([x, y + 62, 330, 4])


def size_edges(s: SceneBuilder, count: int = 2) -> None:
    """Add false positives with areas at the ends of the area ranges, above a hit in each range."""
    ends = [end for sizes in s.protocol.size_ranges for end in sizes[1:] if 25 <= end <= 300**2]
    edges = sorted({end + off for end in ends or [32**2] for off in (-0.4, -1e-6, 0, 1e-6, 0.4)})
    for area in s.rng.sample(edges, min(count, len(edges))):
        height = 2 ** round(math.log2(area) / 2)
        s.detect([*s.free_corner(), area / height, height], score=s.rng.uniform(0.999, 1))
    for sides in SIDES[1:]:
        s.truth(box := s.free_box(*sides))
        s.detect(box)


MOTIFS: tuple[Callable[[SceneBuilder], None], ...] = (
    *(
        generators.one_pair,
        generators.loose_fits,
        generators.rivals,
        generators.overlap_ties,
        generators.on_threshold,
    ),
    *(
        generators.size_boundaries,
        generators.sizes_compete,
        generators.stated_areas,
        generators.difficult_ties,
    ),
    *(heap, heap, heap, crowd_edges, off_centre, size_edges),
)


def _add_object(s: SceneBuilder, found: float = 0.75) -> None:
    """Add an object and one detection, which lies near it with the probability ``found``."""
    box = s.free_box(*s.rng.choice(SIDES))
    s.truth(box)
    hit = s.rng.random() < found
    s.detect(s.near(box, s.rng.choice([0.03, 0.1])) if hit else s.free_box(*SIDES[2]))


def _add_decoy(s: SceneBuilder) -> None:
    """Add an object or a detection at one fixed place, to expose mixed-up images or classes.

    An evaluator that confuses two of them then matches boxes that it should not.
    """
    adders: list[Callable[[list[int]], None]] = [s.truth, s.detect]
    s.rng.choice(adders)([300, 300, 50, 40])


def mixture(s: SceneBuilder, images: int, classes: int = 3) -> None:
    """Fill most classes of each image with a random hard case, such as rivals or equal IoUs."""
    for image in range(1, images + 1):
        for label in range(1, classes + 1):
            s.start_group(image, label)
            if (image, label) in ((1, 1), (images, classes)) or s.rng.random() < 0.75:
                s.rng.choice(MOTIFS)(s)
                _add_decoy(s)
    _add_object(s, found=1)


def images(s: SceneBuilder, count: int) -> None:
    """Draw so many images, each with one object and one detection."""
    edges = _boundary_positions(count)
    for image in range(1, count + 1):
        s.start_group(image, 1)
        _add_object(s, 1 if image in edges else 0.75)


def _boundary_positions(count: int) -> set[int]:
    """Return the positions up to ``count`` at which a buffer or an integer type may end.

    They are the powers of two, a few round numbers and the count itself, each with its neighbours.
    """
    ends = [2**power for power in range(count.bit_length())] + [10, 80, 100, 1000, 10_000, count]
    return {end + step for end in ends for step in (-1, 0, 1) if 1 <= end + step <= count}


def _fill_every_group(s: SceneBuilder, images: Iterable[int], labels: Iterable[int]) -> None:
    """Add a detected object and a decoy for each class in each image, to expose shared keys."""
    for image, label in itertools.product(images, labels):
        s.start_group(image, label)
        _add_decoy(s)
        _add_object(s, found=1)


def sparse_images(s: SceneBuilder, count: int) -> None:
    """List ``count`` images, and put boxes only in those at which a buffer or an integer may end.

    Those are the images at and beside the powers of two, a few round numbers and the last image.
    """
    s.images = list(range(1, count + 1))
    labels = (1,) if count < 100_000 else (1, 2)  # a second class doubles what a default check pays
    _fill_every_group(s, sorted(_boundary_positions(count)), labels)


def classes(s: SceneBuilder, count: int) -> None:
    """Add so many classes with boxes in two images; past 33 classes, most are left empty."""
    s.classes = list(range(1, count + 1))
    _fill_every_group(s, (1, 2), s.classes if count <= 33 else sorted(_boundary_positions(count)))


def grid(s: SceneBuilder, count: int) -> None:
    """Draw so many images and as many classes, with boxes of every class in every image."""
    for image in range(1, count + 1):
        for label in range(1, count + 1):
            s.start_group(image, label)
            _add_decoy(s)
            _add_object(s)


def strides(s: SceneBuilder, axis: int) -> None:
    """Add boxes whose image and class ids collide if an evaluator packs the two into one number."""
    for near in (1, 2, 3):
        for far in (1, *(1 + stride for stride in (*STRIDES, len(STRIDES) + 2))):
            s.start_group(*((near, far) if axis else (far, near)))
            (s.detect if far == 1 else s.truth)([300, 300, 50, 40])
            if far == 1:
                _add_object(s, found=1)


def truths(s: SceneBuilder, count: int) -> None:
    """Add ``count`` objects to one image and class, to expose a limit on their number.

    Those at positions such as the powers of two get two detections each. If there are more than 12,
    the last four overlap, and detections compete for them.
    """
    for _ in range(count - 4 if count > 12 else count):
        s.truth(s.free_box(*s.rng.choice(SIDES)))
    edges = sorted(_boundary_positions(len(s.truths)))
    for place in edges if count < 100 else [*edges[:3], *edges[-9:]]:
        for _ in range(2):
            s.detect(s.near(s.truths[place - 1]["bbox"], 0.05))
    if count > 12:
        heap(s, 4)


def motifs_among_truths(s: SceneBuilder, count: int) -> None:
    """Add several hard cases to one image and class, among about ``count`` other objects."""
    for motif in s.rng.sample(MOTIFS, 7):
        motif(s)
        for _ in range(count // 7):
            s.truth(s.free_box())


def rivals(s: SceneBuilder, count: int) -> None:
    """Add so many objects and as many detections, which all overlap each other."""
    box = s.free_box(100, 120)
    for _ in range(count):
        s.truth(s.near(box, 0.08))
        s.detect(s.near(box, 0.08))


def detections(s: SceneBuilder, count: int) -> None:
    """Add so many detections to one image and class, hitting where maxDets or a buffer may end."""
    hits = {*_boundary_positions(count), *s.rng.sample(range(1, count + 1), min(count // 3, 20))}
    clutter = s.free_box()
    for place in range(1, count + 1):
        _add_object(s, found=1) if place in hits else s.detect(s.near(clutter))
    # The hits that are listed last must be among the best, or the max detections would hide them.
    for place in _boundary_positions(count) if count > PER_IMAGE else ():
        s.detections[place - 1]["score"] = s.rng.uniform(1 - 60 / count, 0.999)


def hits(s: SceneBuilder, count: int) -> None:
    """Add so many objects to one image and class, each with a detection close to it."""
    for _ in range(count):
        _add_object(s, found=1)


def image_boxes(s: SceneBuilder, count: int) -> None:
    """Add ``count`` objects to one image, each with a detection, to expose a limit per image.

    They are spread over enough classes that no class exceeds COCO's maxDets of 100.
    """
    for place in range(count):
        s.group = 1, 1 + place % (2 + count // 40)
        _add_object(s)


def class_detections(s: SceneBuilder, count: int) -> None:
    """Add ``count`` detections of one class, nearly all false, to expose a limit per class.

    Each image gets 90, which is below COCO's maxDets. The last one is a hit with the lowest score.
    """
    spacing = max(45, count // 200)  # an image without objects costs an evaluator far less
    for place in range(count):
        if place % PER_IMAGE == 0:
            s.start_group(1 + place // PER_IMAGE, 1)
            clutter = s.free_box()
        if place % spacing == 0 or place == count - 1:
            _add_object(s, found=1)
        else:
            s.detect(clutter)
    s.detections[-1]["score"] = 0.0011


def class_hits(s: SceneBuilder, count: int) -> None:
    """Add so many found objects of one class, with false positives that keep precision falling."""
    for place in range(count):
        if place % 5 == 0:
            s.start_group(1 + place // 5, 1)
        score = 0.99 - 0.9 * place / count
        s.hit(score=score)
        if count <= 1000 or place % (count // 200) == 0:
            s.miss(score=score - 0.45 / count)


def class_truths(s: SceneBuilder, count: int) -> None:
    """Add so many objects of one class, over many images, and detect only a few of them."""
    for place in range(1, count + 1):
        if place % 50 == 1:
            s.start_group(1 + place // 50, 1)
        found = place % 1024 < 2 or place > count - 60
        _add_object(s, found=1) if found else s.truth(s.free_box())


def crowds(s: SceneBuilder, count: int) -> None:
    """Add ``count`` crowds to one image and class, and as many detections, up to 90, on the last.

    A hit that ranks last makes AP show whether those detections were ignored.
    """
    for _ in range(count):
        x, y, w, h = s.free_box(60, 120)
        s.truth([x, y, w, h], iscrowd=1)
    for place in range(min(count, PER_IMAGE)):
        s.detect([x + place % 30, y + 5, 20, 20])
    s.hit(score=0.0011)


def realistic(s: SceneBuilder, count: int) -> None:
    """Draw a detector's run on so many images of 640 by 480, in 80 classes, some of them rare."""
    pick, labels = s.rng, range(1, 81)
    s.images, s.classes = list(range(1, count + 1)), list(labels)

    def thrown() -> list[float]:
        side = pick.choice([12, 30, 60, 120, 300])
        w, h = (side * pick.uniform(0.5, 1.5) for _ in range(2))
        return [round(v, 2) for v in (pick.uniform(0, 640 - w), pick.uniform(0, 480 - h), w, h)]

    for image in s.images:
        for label in pick.choices(labels, [1 / n for n in labels], k=pick.choice([0, 1, 1, 2])):
            s.group = image, label
            for _ in range(pick.choice([0, 1, 1, 1, 2, 5])):
                box = thrown()
                area = round(box[2] * box[3] * pick.uniform(0.4, 0.9), 2)
                s.truth(box, area=area, iscrowd=int(pick.random() < 0.02))
                for _ in range(pick.choice([0, 1, 1, 1, 2, 3])):
                    off = [round(v + pick.gauss(0, 0.06) * min(box[2:]), 2) for v in box]
                    s.detect(off, score=round(pick.betavariate(3, 2), 3))
            for _ in range(pick.randint(0, 2)):
                s.detect(thrown(), score=round(pick.betavariate(1, 6), 3))


class Count(NamedTuple):
    """How to draw a scene with some count, and the counts that are tried."""

    draw: Callable[[SceneBuilder, int], None]
    usual: tuple[int, ...]
    tied: tuple[int, ...] = ()  # those that are also tried out of order, with many equal scores
    thorough: tuple[int, ...] = ()


def _and_one_more(*ends: int) -> tuple[int, ...]:
    """List each count at which a buffer may be just full, followed by that count plus 1."""
    return tuple(end + more for end in ends for more in (0, 1))


_SHORT = (1, 2, 3, *_and_one_more(4, 8, 16, 32, 64))
COUNTS = (
    Count(
        images,
        (*_SHORT, *_and_one_more(128, 256), 1000, 1024, 4099),
        (17, 33, 129, 1025),
        (70_001,),
    ),
    Count(sparse_images, (66_000,), (), (300_000,)),
    Count(
        classes, (2, *_and_one_more(4, 8, 16, 32, 64), 129, 256, 257, 1203), (), (80, 2100, 4200)
    ),
    Count(grid, (5, 13), (5,), (40,)),
    Count(size_edges, (4, 7, 10)),
    Count(strides, (0, 1)),
    Count(truths, (*_SHORT, 63, *_and_one_more(128, 256), 1100), (17, 65), (513, 4200, 70_000)),
    Count(motifs_among_truths, (14, 35, 70, 140, 280), (14, 70), (1100,)),
    Count(rivals, (3, 5, 9, 17, 33, 65), (17, 33), (100, 130, 300)),
    Count(heap, (6, 9, 12, 17, 33, 65), (9, 17, 33), (130, 300)),
    Count(
        detections,
        (*_SHORT, *_and_one_more(10, 100, 128, 256), 99, 201, 301, 1025, 5000),
        (9, 11, 17, 33, 65, 100, 101, 129, 201, 301, 1025),
        (70_000,),
    ),
    Count(hits, (11, 33, 101), (101,), (300, 1100)),
    Count(image_boxes, (101, 257, 301, 1100), (129,), (4200,)),
    Count(class_detections, (257, 1025, 2100, 66_000), (257, 4200), (300_000,)),
    Count(class_hits, (*range(1, 13), 20, 25, 40, 50, 100, 200, 300, 1000, 2100), (), (70_000,)),
    Count(class_truths, (2100, 66_000), (), (300_000,)),
    Count(crowds, (2, 3, 9, 17, 33, 65, 257)),
    Count(realistic, (40, 850), (), (2000, 5000, 20_000)),  # 850 x 80 groups pass 16 bits
)


def drawn(draw: Callable[[SceneBuilder, int], None], count: int, s: SceneBuilder) -> Scene:
    """Build a scene by calling ``draw`` with a count, and score unscored detections at random."""
    draw(s, count)
    unscored = [found for found in s.detections if found["score"] is None]
    scale = 10 ** max(3, len(str(2 * len(unscored))))
    scores = s.rng.sample(range(scale // 100, scale), len(unscored))
    for found, score in zip(unscored, scores, strict=True):
        found["score"] = score / scale
    return s.scene(getattr(draw, "__name__", "").replace("_", "-"))
