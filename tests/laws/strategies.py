"""Scenes and protocols for the laws.

A scene is drawn as short lists of small whole numbers, so a failure shrinks to a few plain boxes.
"""

from typing import NamedTuple

from hypothesis import strategies as st

from refmap.conventions import CHOICES, CONVENTIONS, Protocol
from refmap.protocols import COCO

# The conventions that need data besides boxes are held under the named protocols that have them.
FOR_ANY_BOXES = {c: CONVENTIONS[c].searched for c in CHOICES if not CONVENTIONS[c].needs}
VALUES = {name: values for name, values in FOR_ANY_BOXES.items() if values} | {
    "union_epsilon": [0, 1e-7, 0.5],
    "thresholds": [(0.5,), (0.5, 0.75), (0.1, 0.35, 0.9), (0.25, 1), COCO.thresholds],
    "threshold_limit": [1, 1 - 1e-10, 0.7],
    "caps": [(), (2,), (1, 3, 12), COCO.caps],
    "size_ranges": [(), COCO.size_ranges, [("tiny", 0, 12), ("exact", 12, 12), ("rest", 10, 500)]],
}
IMAGES, CLASSES = (1, 2, 3), (1, 2)
FAR = 1000  # no drawn box reaches this coordinate


def protocols(**allowed):
    """Any protocol for boxes. A keyword lists the only values that a convention may have."""
    return st.builds(Protocol, **{c: st.sampled_from(v) for c, v in (VALUES | allowed).items()})


class Scene(NamedTuple):
    """COCO annotations and results, with the ids of the listed images and classes."""

    objects: list
    detections: list
    images: tuple = IMAGES
    classes: tuple = CLASSES

    def documents(self):
        """The ground-truth dict and the result list, with every class verified in every image."""

        def image(n):
            present = {obj["category_id"] for obj in self.objects if obj["image_id"] == n}
            absent = [label for label in self.classes if label not in present]
            return {"id": n, "neg_category_ids": absent, "not_exhaustive_category_ids": []}

        truth = {
            "images": [image(n) for n in self.images],
            "categories": [{"id": label, "frequency": "f"} for label in self.classes],
            "annotations": [{"id": n} | obj for n, obj in enumerate(self.objects, start=1)],
        }
        return truth, self.detections

    def each(self, change):
        """The scene with a change made to every object and every detection."""
        objects, detections = list(map(change, self.objects)), list(map(change, self.detections))
        return self._replace(objects=objects, detections=detections)

    def plus(self, objects=(), detections=()):
        """The scene with more objects and detections, at the ends of their lists."""
        return self._replace(
            objects=[*self.objects, *objects], detections=[*self.detections, *detections]
        )


def limits(protocol):
    """The protocol's max detections, but for those too large to reach."""
    return [limit for limit in (*protocol.caps, protocol.image_cap) if limit and limit <= 300]


def record(bbox, image=1, label=1, **fields):
    return {"image_id": image, "category_id": label, "bbox": list(bbox), **fields}


def _index(*options):
    return st.sampled_from(options)


# Image, class, corner and sides. Most boxes share an image and a class, and lie close together.
PLACES = st.tuples(
    _index(1, 1, 1, 2, 3),
    _index(1, 1, 1, 2),
    *[st.integers(0, 4)] * 2,
    *[_index(4, 5, 2, 3, 6, 8, 10)] * 2,
)
FLAGS = _index({}, {}, {}, {"iscrowd": 1}, {"difficult": 1}, {"area": 1024}, {"area": 20000})
# The object that a detection is near, how its box differs, its score, and if it is in its group.
NEAR = st.tuples(
    st.integers(0, 4),
    _index((0, 0, 0, 0), (1, 0, 0, 0), (0, 1, 0, 0), (0, 0, 1, 0), (0, 0, 0, -1), (-1, 0, 3, 0)),
    st.integers(1, 5),
    _index({}, {}, {}, {}, {"image_id": 2}, {"category_id": 2}),
)


@st.composite
def scenes(draw, protocol, *, ties=True, plain=False, crowded=True):
    """A scene whose boxes often overlap, and which may reach the protocol's max detections.

    Without ``ties`` all scores differ. With ``plain`` no object has a flag or an area of its own.
    With ``crowded``, misses may fill image 1 to one short of a limit. Coordinates are multiples of
    a quarter and scores of a power of two, so they are exact in every arithmetic.
    """
    unit = draw(_index(1, 16, 8, 0.25))
    flags = st.just({}) if plain else FLAGS
    places = draw(st.lists(st.tuples(PLACES, flags), min_size=1, max_size=5))
    objects = [
        record([unit * n for n in box], image, label, **fields)
        for (image, label, *box), fields in places
    ]

    detections = []
    for near, change, score, elsewhere in draw(st.lists(NEAR, min_size=1, max_size=7)):
        (image, label, *box), _ = places[near % len(places)]
        bbox = [unit * (n + by) for n, by in zip(box, change, strict=True)]
        detections.append(record(bbox, image, label, score=score / 8) | elsewhere)
    if crowded and limits(protocol) and draw(_index(False, False, True)):
        misses = draw(st.sampled_from(limits(protocol))) - 1
        detections += [record([FAR, 0, 4 * unit, 4 * unit], score=0.75)] * misses
    if not ties:
        detections = [d | {"score": d["score"] + n / 4096} for n, d in enumerate(detections)]
    return Scene(objects, detections)
