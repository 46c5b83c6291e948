"""A realistic run of a detector, on which a check measures what each finding does to AP."""

from functools import lru_cache
from random import Random

from refmap.conventions import Protocol
from refmap.oracle.scenes.builder import Bbox, SceneBuilder
from refmap.oracle.scenes.scene import Scene

IMAGES, CLASSES = 100, 12  # the last class is detected at times, but has no ground truth
WIDTH, HEIGHT = 640, 480


@lru_cache(maxsize=4)
def typical_run(protocol: Protocol, unsupported: frozenset[str] = frozenset()) -> Scene:
    """Build a realistic run of a detector, on which to measure what each finding does to AP.

    Detections come image by image and by falling score, as after non-maximum suppression. The run
    is the same for every seed, and lacks the features that are ``unsupported``.
    """
    rng = Random(0)
    builder, labels = SceneBuilder(rng, protocol), range(1, CLASSES)
    builder.images, builder.classes = list(range(1, IMAGES + 1)), list(range(1, CLASSES + 1))
    for image in builder.images:
        for label in dict.fromkeys(rng.choices(labels, [1 / n for n in labels], k=image % 4)):
            for _ in range(rng.choice([1, 1, 1, 2, 3, 8])):
                _object(builder, image, label, unsupported)
        # One image in fifty is cluttered with more than COCO's max detections.
        for _ in range(120 if image % 50 == 1 else rng.choice([0, 1, 2, 6])):
            label = 1 if image % 50 == 1 else rng.randint(1, CLASSES)
            builder.detect(_box(rng), image, label, round(0.001 + rng.betavariate(0.6, 6), 4))
    builder.detections.sort(key=lambda found: (found["image_id"], -found["score"]))
    return builder.scene("typical-run")


def _box(rng: Random) -> Bbox:
    """Return a small, medium or large xywh box of whole pixels, anywhere in the image."""
    side = rng.choice([10, 20, 40, 60, 120, 240])
    w, h = (round(side * rng.uniform(0.5, 1.5)) for _ in range(2))
    return [rng.randint(0, WIDTH - w), rng.randint(0, HEIGHT - h), w, h]


def _object(builder: SceneBuilder, image: int, label: int, unsupported: frozenset[str]) -> None:
    """Add one object and its detections. The more loosely one fits, the lower it tends to score."""
    rng, box = builder.rng, _box(builder.rng)
    fields = {
        "area": ("area", round(box[2] * box[3] * rng.uniform(0.4, 0.9), 2)),
        "crowd": ("iscrowd", int(rng.random() < 0.02)),
        "difficult": ("difficult", int(rng.random() < 0.1)),
    }
    supported = dict(field for feature, field in fields.items() if feature not in unsupported)
    builder.truth(box, image, label, **supported)
    ease = rng.choice([1, 1, 1, 0.1])  # one object in four is hard, and scores low
    for _ in range(rng.choice([0, 1, 1, 1, 1, 2, 3])):
        looseness = rng.uniform(0.01, 0.22)
        near = [max(round(v + rng.gauss(0, looseness) * min(box[2:]), 2), 1) for v in box]
        score = rng.betavariate(1.2, 1) * (1 - 4 * looseness) * ease
        builder.detect(near, image, label, max(round(score, 4), 0.001))
