"""The figures of each section of the tutorial, in the order of its text, from the reference."""

from itertools import groupby

from docs._ext.scene import DEFAULTS, SCENE
from refmap.protocols import COCO
from refmap.reference import average, overlap
from tests.spec import worked
from tests.spec.worked import CURVE, ENVELOPE, PAIRS, PLUS_ONE, box, takers


def iou():
    truth, detection, value = box("T1"), box("D1"), SCENE.iou("T1", "D1")
    (area,) = {overlap.area(one, DEFAULTS) for one in (truth, detection)}
    *_, shared = sides = list(worked.intersection())[2:5]
    yield from ("T1", *SCENE.corners("T1"), "D1", *SCENE.corners("D1"), area, *sides)
    yield from (area, area, shared, shared / value, value, value, overlap.side(0, PLUS_ONE))
    for pair in PAIRS.items():
        yield from (*pair, *[SCENE.iou(*pair)] * 2, SCENE.iou(*pair, pixel_inclusive=True))


def match():
    duplicate, loose = worked.having(SCENE, "false positive")
    missed = [truth for truth in PAIRS.values() if not takers(SCENE, truth)]
    return [*DEFAULTS.thresholds, duplicate, *takers(SCENE, "T1"), "T1", loose, *missed]


def ranks():
    for name, point, best in zip(worked.order(), CURVE, ENVELOPE, strict=True):
        yield from (name, point.precision, point.recall, best.precision)


def three_aps():
    few, many = (average.levels(steps, DEFAULTS) for steps in (10, 100))
    yield from worked.all_point_sum()
    yield from (*few[:2], few[-1], average.past_the_curve(ENVELOPE, 1, DEFAULTS))
    yield from (*many[:2], many[-1], len(few), len(many))
    for runs in zip(worked.runs_of_levels(10), worked.runs_of_levels(100), strict=True):
        yield from {height for height, _ in runs}
        for _, levels in runs:
            yield from (len(levels), levels[0], levels[-1])
    for integration in "11-point", "101-point":
        yield from [SCENE.ap(integration=integration)] * 2
    yield from (6 / 10, few[6], 3 / 5)


def means():
    result = SCENE.run(COCO)
    cat, dog = result.tables["AP"].values()
    yield dog[0.5]
    for aps, thresholds in groupby(COCO.thresholds, lambda at: (cat[at], dog[at])):
        yield from (*thresholds, *aps, average.mean(aps))
    yield from (average.mean(cat.values()), average.mean(dog.values()))
    yield from (result.metrics[name] for name in ("AP", "AP50", "AP"))


TUTORIAL = {
    "IoU, with and without the +1": iou,
    "Match": match,
    "Rank, and draw the curve": ranks,
    "All-point, 11-point and 101-point AP": three_aps,
    "Average over classes and thresholds": means,
    "Try it": list,
}
