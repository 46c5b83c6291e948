"""Sharing work between variants changes no value: each is held to a run of its own."""

import random
from dataclasses import replace

import numpy as np
import pytest

from refmap.analysis.audit.search import plan
from refmap.analysis.variants.measure import Question, SharedWork
from refmap.analysis.variants.variant import run
from refmap.conventions import Protocol
from refmap.kernel.dataset import take
from refmap.kernel.evaluate import metrics_of
from refmap.lookup import get_protocol
from tests.cluttered import cluttered, with_ids
from tests.scenes import PLAIN, scene


def tidy(seed):
    """No flags and in image order, so that the most work can be shared."""
    dataset = cluttered(seed, images=4, flags=[PLAIN])
    by_image = np.argsort(dataset.detections.image, kind="stable")
    return replace(dataset, detections=take(dataset.detections, by_image))


def untidy(seed):
    dataset = cluttered(seed, images=4)
    return with_ids(dataset, [row % 7 for row in range(len(dataset.truths))])


CASES = {
    "tidy": (tidy, {}),
    "untidy": (untidy, {}),
    "low caps": (tidy, {"caps": (1, 2)}),
    "caps that only pooled images reach": (tidy, {"caps": (15,), "class_agnostic": True}),
    "subset": (untidy, {"classes": ("0", "3"), "images": ("1", "2", "3")}),
    "no sizes": (lambda seed: replace(untidy(seed), in_pixels=False), {}),
}


def assert_shared_work_changes_nothing(case, seed, protocols):
    make, fixed = CASES[case]
    dataset, rng = make(seed), random.Random(seed)
    plain, departures, _ = plan(dataset, {name: get_protocol(name) for name in protocols}, fixed)
    wanted = "AP", rng.choice(["AP50", "AP75", "APs", "AR1", "ARm"])
    asked = [(v, m) for v in plain + departures for m in metrics_of(v.protocol) if m in wanted]
    questions = [Question(v.protocol, v.mistakes, metrics_of(v.protocol)[m]) for v, m in asked]
    assert len(asked) > 50
    for (variant, metric), found in zip(
        asked, SharedWork(dataset, 2).measure(questions), strict=True
    ):
        alone = run(dataset, variant, [metric])
        expected = {None: alone.metrics, **alone.per_class}
        for name, row in expected.items():
            assert found.point.get(name) == (row[metric] and float(row[metric])), variant.label


def test_the_range_over_equal_scores_has_the_hit_first_and_last():
    # One truth; a hit and a miss of equal score give AP 1 or 1/2.
    dataset = scene(([[0, 0, 9, 9]], [[0, 0, 9, 9, 0, 0.5], [20, 0, 29, 9, 0, 0.5]]))
    asked = Question(Protocol(), (), metrics_of(Protocol())["AP"], over_tie_orders=True)
    (values,) = SharedWork(dataset).measure([asked])
    assert [end.point[None] for end in values.ends] == [1 / 2, 1]


@pytest.mark.parametrize(("seed", "case"), list(enumerate(CASES)))
def test_shared_work_changes_no_value(seed, case):
    assert_shared_work_changes_nothing(case, seed, ["coco", "mmdet"])


def test_ranges_of_one_name_and_other_bounds_are_kept_apart():
    """A hit of area 100 and a missed truth of area 400: recall 1 below 200, and 1/2 below 500."""
    dataset = scene(([[0, 0, 10, 10], [50, 50, 70, 70]], [[0, 0, 10, 10, 0, 0.9]]))
    protocols = [Protocol(size_ranges=(("s", 0, high),)) for high in (200, 500)]
    questions = [Question(each, (), metrics_of(each)["APs"]) for each in protocols]
    assert [found.point[None] for found in SharedWork(dataset).measure(questions)] == [1, 0.5]
