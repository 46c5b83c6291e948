"""Protocols drawn from all conventions, and aimed scenes to go with them."""

from dataclasses import replace
from random import Random

from hypothesis import strategies as st

from refmap.conventions import CHOICES, CONVENTIONS, Protocol
from refmap.oracle.scenes.generate import AIMS, ODD_AIMS, draw
from refmap.protocols import COCO

THRESHOLDS = [
    (0.5,),
    (0.5, 0.75),
    (0.1, 0.35, 0.9),
    (0.5, 0.6, 0.7, 0.8),
    (0.25, 1),
    COCO.thresholds,
]
SIZE_RANGES = [(), COCO.size_ranges, [("tiny", 0, 12), ("exact", 12, 12), ("rest", 10.1, 500)]]
# Those of the benchmarks need more data than these scenes have; tests/agreement.py draws them.
FOR_ANY_BOXES = {c: CONVENTIONS[c].searched for c in CHOICES if not CONVENTIONS[c].needs}
VALUES = {name: values for name, values in FOR_ANY_BOXES.items() if values} | {
    "union_epsilon": [0, 0, 1e-7, 0.5],
    "thresholds": THRESHOLDS,
    "threshold_limit": [1, 1 - 1e-10, 0.7],
    "caps": [(), (2,), (1, 3, 12)],
    "size_ranges": SIZE_RANGES,
}


def protocols(**allowed):
    """Any protocol without a subset. A keyword lists the only values that a convention may have."""
    return st.builds(Protocol, **{c: st.sampled_from(v) for c, v in (VALUES | allowed).items()})


@st.composite
def cases(pick, **allowed):
    """A scene and its protocol, which may name a subset of it."""
    protocol = pick(protocols(**allowed))
    aim = pick(st.sampled_from([*AIMS, *ODD_AIMS]))
    chance = Random(pick(st.integers(0, 2**32)))
    scene = draw(aim, chance, protocol)
    if pick(st.booleans()):
        scene = stirred(scene, chance)
    return scene, with_subsets(protocol, scene, chance)


def stirred(scene, chance):
    """An aimed scene isolates one feature. This adds others at random, so that they meet."""
    labels = [category["id"] for category in scene.truth["categories"]]

    def stir(records, **options):
        changed = [
            record | {key: chance.choice(v) for key, v in options.items() if chance.random() < 0.2}
            for record in records
        ]
        twins = chance.sample(changed, min(len(changed), chance.randint(0, 2)))
        return chance.sample(changed + twins, len(changed + twins))

    areas = [12, 1024, 1024.5, 9216, 20000]
    truths = stir(scene.truth["annotations"], category_id=labels)
    truths = stir(truths, iscrowd=[1], difficult=[1], area=areas)
    return scene.changed(
        annotations=[truth | {"id": number} for number, truth in enumerate(truths, start=1)],
        detections=stir(scene.detections, category_id=labels, score=[0.5, 0.95]),
    )


def with_subsets(protocol, scene, chance):
    def some(names):
        return (
            chance.sample(names, chance.randint(1, len(names))) if chance.random() < 0.2 else None
        )

    return replace(
        protocol,
        images=some([str(image["id"]) for image in scene.truth["images"]]),
        classes=some([category["name"] for category in scene.truth["categories"]]),
    )
