"""Seeded scenes with a little of everything that a convention or a mistake can act on."""

from dataclasses import replace

import numpy as np

from refmap.kernel.dataset import take
from tests.scenes import CROWD, DIFFICULT, PLAIN, scene

LOW_SCORES = [0.0005, 0.001, 0.005, 0.01, 0.03, 0.05, 0.25, 0.5]


def cluttered(
    seed, images=8, flags=(PLAIN,) * 5 + (DIFFICULT, CROWD), ties=True, jitter=0.0, more=()
):
    """Image 1 has no truths, image 2 no detections, class 3 no detections, and class 4 no truths.

    Boxes lie on a coarse grid, so that overlaps tie and land on thresholds, unless jittered.
    """
    rng = np.random.default_rng(seed)

    def box():
        corner = rng.integers(0, 8, 2) * 8
        return np.append(corner, corner + rng.choice([16, 32, 40, 96, 104], 2))

    def score():
        if not ties:
            return rng.random()
        return rng.choice(LOW_SCORES) if rng.random() < 0.4 else 0.6 + rng.integers(40) / 10_000

    def one_image(i):
        truths = [[*box(), rng.integers(4), rng.choice(flags)] for _ in range(rng.integers(3, 8))]
        near = [
            [*(t[:4] + rng.choice([-4, 0, 0, 0, 4], 4) + jitter * rng.random(4)), t[4], score()]
            for t in truths
            for _ in range(rng.integers(3))
            if t[4] != 3
        ]
        stray = [[*box(), rng.choice([0, 1, 2, 4]), score()] for _ in range(3)]
        with_area = [[*t, (t[2] - t[0]) * (t[3] - t[1]) * rng.choice([0.5, 1])] for t in truths]
        return with_area * (i != 0), (stray + near) * (i != 1)

    dataset = scene(*map(one_image, range(images)), *more, classes=5)
    shuffled = take(dataset.detections, rng.permutation(len(dataset.detections)))
    return replace(dataset, detections=replace(shuffled, record=np.arange(len(shuffled))))


def with_ids(dataset, ids):
    ids = np.array(list(ids), dtype=object)
    return replace(dataset, truths=replace(dataset.truths, annotation_id=ids))
