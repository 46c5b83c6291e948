"""Probes of which ground-truth box a detection matches, and of which boxes are ignored."""

from refmap.analysis.variants.fitting import boundary, significant_digits
from refmap.conventions import CONVENTIONS, SizeRange
from refmap.kernel.evaluate import metrics_of
from refmap.oracle.probes.bench import (
    HEIGHT,
    NOT_ASKED,
    WIDTH,
    Bench,
    Question,
    detection,
    miss,
    truth,
)
from refmap.oracle.scenes.builder import Bbox
from refmap.oracle.scenes.scene import Scene

BOX, NEARLY_THE_SAME = [0, 0, WIDTH, HEIGHT], [0, 0, WIDTH - 2, HEIGHT]
UNBOUNDED = 1e9  # a size range that ends above this is meant to have no end


def second_choice(bench: Bench) -> Question:
    """Probe whether a detection whose best object is already matched may match its second best."""
    objects = truth(BOX) + truth(NEARLY_THE_SAME)
    second = [detection(NEARLY_THE_SAME), miss(0), detection(BOX)]
    return Question([[bench.scene(objects, detection(BOX), each) for each in second]])


def rematching(bench: Bench) -> Question:
    """Probe whether matching is redone at each IoU threshold, or done once at the lowest.

    A perfect detection ranks behind one that matches the object at the lowest threshold only.
    """
    thresholds = bench.protocol.thresholds
    if len(thresholds) < 2:
        return NOT_ASKED
    loose = detection([0, 0, round(WIDTH * (thresholds[0] + thresholds[1]) / 2), HEIGHT])
    return Question([[bench.scene(truth(BOX), loose, each) for each in (miss(0), detection(BOX))]])


def equal_overlaps(bench: Bench) -> Question:
    """Probe which of two objects of equal IoU a detection matches: the first or the last.

    The detection lies midway between them, and a later one can match only the left one.
    """
    if bench.protocol.shape == "polygon":
        return NOT_ASKED  # a polygon clipper's rounding decides such a tie
    iou = min(min(bench.thresholds) + 0.013, 0.99)
    shift = round(WIDTH * (1 - iou) / (1 + iou))
    if bench.protocol.shape == "keypoints":
        shift = HEIGHT  # OKS falls much faster than IoU

    def box(x: int) -> Bbox:
        return [x, 0, WIDTH, HEIGHT]

    left, right = truth(box(0)), truth(box(2 * shift))
    return Question(
        [
            [
                bench.scene(*objects, detection(box(shift + n)), detection(box(0)))
                for n in (-1, 1, 0)
            ]
            for objects in [(left, right), (right, left)]
        ]
    )


def flagged(flag: str, bench: Bench) -> Question:
    """Probe how an object with a flag, such as ``iscrowd`` or ``difficult``, is matched.

    It is missed, found, found twice, partly covered, and put beside an ordinary object.
    """
    marked, plain, found = truth(BOX, **{flag: 1}), truth(BOX), detection(BOX)
    controls = [(), (miss(0),), (plain,), (plain, found), (plain, miss(0)), (plain, found, found)]
    alone = [(marked,), (marked, found), (marked, found, found)]
    if flag == "iscrowd":
        alone.append((marked, detection([0, 0, HEIGHT, HEIGHT])))
    rivals = [
        (marked, truth(NEARLY_THE_SAME), found),
        (marked, plain, found),
        (plain, marked, found),
    ]
    groups = [[*controls, *alone], [(plain,), (plain, found), *rivals]]
    # The last ground-truth box is never found, so that one more hit changes the answer.
    never_found = truth([WIDTH + HEIGHT, 0, HEIGHT, HEIGHT])
    return Question([[bench.scene(*parts, never_found) for parts in group] for group in groups])


def difficult_in_recall(bench: Bench) -> Question:
    """Probe whether a difficult object that is detected counts as a missed one.

    It has an image to itself, so that no fault in telling an image's objects apart hides this.
    """
    marked, found = truth(BOX, image=2, difficult=1), detection(BOX, image=2)
    never_found = truth([WIDTH + HEIGHT, 0, HEIGHT, HEIGHT])
    cases = [(), (truth(BOX),), (marked, found), (marked, found, found)]
    return Question([[bench.scene(*parts, never_found) for parts in cases]])


def _size_metrics(bench: Bench) -> list[str]:
    """List the evaluator's APs by area range, such as ``APs``, or else its recalls by range.

    The probes of areas read these metrics, and are not asked if there is none.
    """
    metrics = metrics_of(bench.comparison.protocol)
    sized = [name for name in bench.comparison.metrics if metrics[name].size_range]
    return [name for name in sized if metrics[name].kind == "AP"] or sized


def _scene_of_area(bench: Bench, area: float, stated: float | None = None) -> Scene:
    """Build a scene of detected objects whose boxes have this area, or that state another.

    There are two, since a curve that starts at its first point has no area with one.
    """
    boxes = [[0, y, area / 32, 32] for y in (0, 64)]
    parts = [truth(box, area=area if stated is None else stated) + detection(box) for box in boxes]
    return bench.scene(*parts, first_hit=False, last_hit=False)


def _middle(sizes: SizeRange) -> float:
    """Return an area that lies well inside a size range, even if the range has no upper end."""
    return (sizes.low + min(sizes.high, 4 * sizes.low or sizes.high)) / 2


def size_ranges(bench: Bench) -> Question:
    """Probe the ends of the area ranges, by growing one object until a range's AP changes."""
    metrics, areas, ranges = _size_metrics(bench), [], []

    def measured_end(sizes: SizeRange, end: float, outwards: int) -> float:
        """Find by bisection where the evaluator ends a range, and note the areas to ask."""
        metric = next((name for name in metrics if name[2:] == sizes.name), None)
        if metric is None or not 0 < end < UNBOUNDED:
            return end
        middle, far = _middle(sizes), end * 4**outwards

        def is_outside(area: float) -> bool:
            """Return whether the evaluator leaves an object of this area out of the range."""
            return (
                bench.same(_scene_of_area(bench, area), _scene_of_area(bench, middle), metric)
                is False
            )

        if is_outside(far) and (is_outside(end) or not is_outside(end + outwards * 0.01)):
            inside, outside = boundary(is_outside, middle, far, 6)
            is_included = significant_digits(inside) <= significant_digits(outside)
            end = inside if is_included else outside - outwards * 1e-9
        areas.extend([middle, *(round(end, 6) + step for step in (-0.01, 0, 0.01))])
        return end

    for sizes in bench.comparison.protocol.size_ranges:
        low, high = measured_end(sizes, sizes.low, -1), measured_end(sizes, sizes.high, 1)
        ranges.append(SizeRange(sizes.name, low, high))
    if not areas:
        return NOT_ASKED
    values = {"size_ranges": [*CONVENTIONS["size_ranges"].usual, tuple(ranges)]}
    return Question([[_scene_of_area(bench, area) for area in sorted(set(areas))]], values, metrics)


def _two_sizes(bench: Bench) -> tuple[float, float] | None:
    """Return an area inside the first area range and one inside the last, for a probe to swap.

    It is ``None`` if there are fewer than two ranges, or the evaluator reports on none.
    """
    ranges = bench.protocol.size_ranges
    if len(ranges) < 2 or not _size_metrics(bench):
        return None
    return _middle(ranges[0]), _middle(ranges[-1])


def stated_area(bench: Bench) -> Question:
    """Probe whether an object's area range comes from its ``area`` field or from its box."""
    if (sizes := _two_sizes(bench)) is None:
        return NOT_ASKED
    small, large = sizes
    scenes = [
        _scene_of_area(bench, small),
        _scene_of_area(bench, large),
        _scene_of_area(bench, large, small),
    ]
    return Question([scenes], metrics=_size_metrics(bench))


def stated_area_of_zero(bench: Bench) -> Question:
    """Probe whether an ``area`` of 0 is believed, with a large box that states it."""
    if (sizes := _two_sizes(bench)) is None:
        return NOT_ASKED
    scenes = [_scene_of_area(bench, sizes[1], stated) for stated in (*sizes, 0)]
    return Question([scenes], metrics=_size_metrics(bench))


def size_of_a_detection(bench: Bench) -> Question:
    """Probe whether a detection's area range comes from its box, or from its mask or keypoints."""
    if bench.protocol.shape not in ("mask", "keypoints") or not _two_sizes(bench):
        return NOT_ASKED
    side = int(bench.protocol.size_ranges[-1].low ** 0.5)
    large = [4 * side, 0, 2 * side, 2 * side]

    def scene(false_side: int) -> Scene:
        return bench.scene(
            detection([0, 0, false_side, false_side]), truth(large), detection(large)
        )

    thin = {"_form": "triangle"} if bench.protocol.shape == "mask" else {"_spread": 0.8}
    just_large = scene(side + side // 8)
    just_large = just_large.with_row("detections", 1, just_large.detections[1] | thin)
    scenes = [scene(side // 2), scene(2 * side), bench.readable(just_large)]
    return Question([scenes], metrics=_size_metrics(bench)[-1:])


def unlabelled_poses(bench: Bench) -> Question:
    """Probe whether a person with no labelled keypoint is ignored or counts as missed."""
    if bench.protocol.shape != "keypoints":
        return NOT_ASKED
    return Question([[bench.scene(each) for each in ([], truth(BOX), truth(BOX, _labelled="0"))]])
