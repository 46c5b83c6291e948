"""Small seeded scenes full of equal scores, rival detections and overlaps on a threshold."""

from dataclasses import replace

from refmap.conventions import Protocol, SizeRange
from refmap.kernel.evaluate import metrics_of
from refmap.protocols import COCO, LVIS, PROTOCOLS
from tests.analysis.any_evaluation import some_protocol, with_every_field
from tests.scenes import CROWD, DIFFICULT, PLAIN, scene

_SMALL = (SizeRange("s", 0, 3),)
_COCO = replace(COCO, thresholds=(0.5, 0.75), caps=(1, 2), size_ranges=_SMALL)
_YOLO = replace(PROTOCOLS["yolov5"].protocol, thresholds=(0.5, 0.75))

# Each matching rule, integration and kind of metric, with and without a cap that bites.
CASES = {
    "best": (Protocol(difficult="competes"), "AP"),
    "best, capped": (Protocol(caps=(2,), crowd="last-resort", integration="11-point"), "AP"),
    "best, by size": (replace(_COCO, matching="best", caps=(9,)), "APs"),
    "free": (replace(_COCO, caps=(9,)), "AP"),
    "free, capped": (_COCO, "AP"),
    "free, by size": (replace(_COCO, caps=(3,)), "APs"),
    "free, above": (Protocol(matching="free", threshold_test="above", ramp=True), "AP"),
    "recall under a small cap": (_COCO, "AR1"),
    "recall": (replace(_COCO, caps=(9,)), "AR9"),
    "trapezoid, ramp": (_YOLO, "AP"),
    "trapezoid, drop": (replace(_YOLO, ramp=False, matching="free"), "AP"),
    "zero for no truth": (PROTOCOLS["darknet"].protocol, "AP"),
    "a cap on the image": (replace(LVIS, thresholds=(0.5, 0.75), image_cap=2), "AP"),
    "a set of classes": (replace(LVIS, thresholds=(0.5, 0.75)), "APr"),
    "groups": (PROTOCOLS["open-images"].protocol, "AP"),
    "matched once": (replace(PROTOCOLS["yolov7"].protocol, thresholds=(0.5, 0.75)), "AP"),
    "pooled, exact": (Protocol(class_agnostic=True, arithmetic="exact", matching="free"), "AP"),
}


def tied_scene(rng, images=2, detections=5, scores=(0.3, 0.5, 0.9)):
    """Boxes one unit high on a short line, so that most overlaps are simple fractions."""

    def box():
        left = rng.randrange(3)
        return [left, 0, left + rng.choice([2, 3, 4, 4]), 1, int(rng.random() < 0.15)]

    def flag():
        return rng.choices([PLAIN, DIFFICULT, CROWD], [8, 1, 1])[0]

    rows = [([[*box(), flag()] for _ in range(rng.randrange(4))], []) for _ in range(images)]
    for _ in range(detections):
        rng.choice(rows)[1].append([*box(), rng.choice(scores)])
    return with_every_field(scene(*rows, classes=2), rng)


def any_case(rng):
    """A protocol with any value of each convention, and one of its metrics."""
    protocol = some_protocol(rng)
    # The +1 would move overlaps to just beside a threshold.
    protocol = replace(protocol, pixel_inclusive=False, thresholds=(0.5, 0.75), size_ranges=_SMALL)
    return protocol, rng.choice([*metrics_of(protocol), "AP", "AP", "AP"])
