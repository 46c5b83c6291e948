"""Probes of what an evaluator makes of its input: which boxes it reads, and which it leaves out."""

from collections.abc import Sequence

from refmap.analysis.variants.fitting import boundary, significant_digits
from refmap.analysis.variants.mistakes import cut_off
from refmap.oracle.probes.bench import (
    HEIGHT,
    NOT_ASKED,
    Bench,
    Question,
    detection,
    hit,
    miss,
    slot,
    truth,
)
from refmap.oracle.scenes.builder import Bbox
from refmap.oracle.scenes.scene import CLASS_LISTS, Scene

HIGHEST_CUT_OFF, LOWEST_CUT_OFF = 0.98, -1000.0
LEAST_FLOAT32 = 1e-37


def classes(bench: Bench) -> Question:
    """Probe whether classes are ignored or off by one, by detecting objects as each of three."""
    # At the origin, xyxy and xywh are the same. With one object, some curves would have no area.
    boxes, flat = ([0, 0, 40, 40], [0, 0, 4, 400]), [0, 0, 400, 1]
    objects = [truth(box, label=2) for box in boxes]
    misses = [detection(flat, label=label) for label in (1, 2, 3)]

    def scene(found: Sequence[Bbox], label: int) -> Scene:
        parts = *objects, *(detection(box, label=label) for box in found), *misses
        return bench.scene(*parts, first_hit=False, last_hit=False, classes=3)

    return Question([[scene([flat, flat], 2), *(scene(boxes, label) for label in (1, 2, 3))]])


def box_numbers(bench: Bench) -> Question:
    """Probe whether xyxy is misread as xywh, with pairs that match only under that misreading."""
    if bench.protocol.shape != "box":
        return NOT_ASKED
    far, misread, at_origin = [1000, 1000, 4, 4], [1000, 1000, 1004, 1004], [0, 0, 40, 40]
    pairs = [(at_origin, at_origin), (at_origin, [0, 0, 400, 1]), (far, far)]
    pairs += [(far, misread), (misread, far), (far, [1006, 1000, 4, 4])]
    return Question([[bench.at_the_origin(truth(a), detection(b)) for a, b in pairs]])


def boxes_outside_the_image(bench: Bench) -> Question:
    """Probe whether detections are clipped, with some that match only once they are.

    The object fills its image, and a detection sticks far out on one side.
    """
    if bench.protocol.shape != "box":
        return NOT_ASKED
    side, long = 40, 4000

    def scene(found: list[int]) -> Scene:
        parts = truth([0, 0, side, side]), detection([*found])
        return bench.at_the_origin(*parts, image_side=side)

    inside = [[0, 0, side, side], [0, 0, 1, 1]]
    outside = [[side - long, 0, long, side], [0, side - long, side, long], [0, 0, long, side]]
    return Question([[scene(found) for found in inside + outside]])


def low_scores(bench: Bench) -> Question:
    """Probe for a score cut-off, by lowering a hit's score until it counts as no detection.

    The cut-off is found by bisection, and offered as the value to try.
    """
    lost = bench.scene(truth(slot(0)), last_hit=False)

    def scene(score: float) -> Scene:
        return bench.scene(hit(0, score=score), last_hit=False)

    def is_lost(score: float) -> bool | None:
        return bench.same(scene(score), lost)

    floor = next((score for score in (0.0, LOWEST_CUT_OFF) if is_lost(score)), None)
    # A cut-off also drops whatever lies below it, unless the evaluator refuses such scores.
    if floor is None or is_lost(HIGHEST_CUT_OFF) or is_lost(LOWEST_CUT_OFF) is False:
        return Question([[lost, scene(HIGHEST_CUT_OFF), scene(0.0), scene(LOWEST_CUT_OFF)]])
    kept, dropped = boundary(is_lost, HIGHEST_CUT_OFF, floor, 6)
    cut = min(dropped, kept, key=significant_digits)
    if abs(cut) < LEAST_FLOAT32:  # an evaluator that holds scores in float32 sees 0 there
        cut = 0
    floors: list[object] = [None] if bench.variant.base.score_floor is None else [None, cut]
    values: dict[str, list[object]] = {
        "score-cut-off": [None, cut_off(cut, is_lost(cut) is False)],
        "score_floor": floors,
    }
    beside = (scene(cut + 1e-5 * side * (abs(cut) or 1)) for side in (1, 0, -1))
    return Question([[lost, scene(HIGHEST_CUT_OFF), *beside]], values)


def images_kept_apart(bench: Bench) -> Question:
    """Probe whether boxes match across images, with a detection on another image's object."""
    other_image = hit(2, image=2)
    return Question(
        [[bench.scene(truth(slot(0)), miss(place, image=2), other_image) for place in (0, 1)]]
    )


def images_without_truth(bench: Bench) -> Question:
    """Probe whether a false positive counts in an image that has no ground truth."""
    return Question([[bench.scene(hit(0)), bench.scene(miss(1, image=2), hit(0))]])


def images_without_detections(bench: Bench) -> Question:
    """Probe whether a missed object counts in an image that has no detections."""
    return Question([[bench.scene(hit(0)), bench.scene(truth(slot(1), image=2), hit(0))]])


def empty_boxes(bench: Bench) -> Question:
    """Probe whether a detection or a ground-truth box of zero width is deleted or counted."""
    if bench.protocol.shape != "box":
        return NOT_ASKED
    line, nothing = [0, 0, 0, HEIGHT], bench.scene(hit(0))
    detected = [bench.scene(part, hit(0)) for part in (detection(line), miss(1))]
    annotated = [bench.scene(part, hit(0)) for part in (truth(line), truth(slot(1)))]
    return Question([[nothing, *detected], [nothing, *annotated]])


def annotation_ids(bench: Bench) -> Question:
    """Probe for pycocotools' faults with ids: a hit on annotation 0, and an id that is repeated."""
    plain = bench.scene(hit(0), truth(slot(1)))
    found_id = plain.truths[1]["id"]
    zero = bench.scene(truth(slot(0), id=0), miss(0), truth(slot(1)))
    lost = bench.scene(truth(slot(0)), miss(2), truth(slot(1)))
    repeated = bench.scene(hit(0), truth(slot(1), id=found_id))
    return Question([[plain, lost, zero], [plain, repeated]])


def verified_classes(bench: Bench) -> Question:
    """Probe LVIS's rules, with a false positive of an unverified or not exhaustive class."""
    if not bench.variant.base.verified_only:
        return NOT_ASKED
    absent, partial = CLASS_LISTS
    of_other_class = hit(2, image=2, label=2)
    without_miss = bench.scene(hit(0), of_other_class)
    elsewhere = bench.scene(miss(1, image=2), hit(0), of_other_class)
    beside = bench.scene(miss(1), hit(0), of_other_class)
    unverified = elsewhere.each("images", lambda image: {**image, absent: []})
    excused = beside.each(
        "images", lambda image: {**image, partial: [1] if image["id"] == 1 else []}
    )
    return Question(
        [
            [without_miss, elsewhere, bench.readable(unverified)],
            [without_miss, beside, bench.readable(excused)],
        ]
    )
