"""Sharing work between variants changes no value: each is held to a run of its own."""

import random
from dataclasses import replace

import numpy as np
import pytest

from refmap.analysis.audit.causes import Catalogue, Explanation
from refmap.analysis.variants.measure import Evaluator, Question
from refmap.analysis.variants.variant import run
from refmap.conventions import Protocol
from refmap.kernel.dataset import take
from refmap.kernel.evaluate import metrics_of
from refmap.lookup import get_protocol
from refmap.steps import refusal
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
    catalogue = Catalogue(dataset, frozenset(fixed))
    plain = [Explanation(name, replace(get_protocol(name), **fixed)) for name in protocols]
    changed = [one.plus(cause) for one in plain for cause in catalogue.causes(one.base)]
    variants = [
        one.variant for one in plain + changed if not refusal(dataset, one.variant.protocol)
    ]
    wanted = rng.choice(["AP", "AP50"]), rng.choice(["AP75", "APs", "AR1", "ARm"])
    asked = [(v, m) for v in variants for m in metrics_of(v.protocol) if m in wanted]
    answers = Evaluator(dataset, 2).measure([Question(v.protocol, v.mistakes, m) for v, m in asked])
    assert len(asked) > 50
    for (variant, metric), found in zip(asked, answers, strict=True):
        alone = run(dataset, variant, [metric])
        expected = {None: alone.metrics, **alone.per_class}
        for name, row in expected.items():
            assert found.values[name] == (row[metric] and float(row[metric])), variant.label


def test_the_range_over_equal_scores_has_the_hit_first_and_last():
    # One truth; a hit and a miss of equal score give AP 1 or 1/2.
    dataset = scene(([[0, 0, 9, 9]], [[0, 0, 9, 9, 0, 0.5], [20, 0, 29, 9, 0, 0.5]]))
    ends = Evaluator(dataset).over_tie_orders(Question(Protocol(), (), "AP"))
    assert [end[None] for end in ends] == [1 / 2, 1]


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "case"), list(enumerate(CASES)))
def test_shared_work_changes_no_value(seed, case):
    assert_shared_work_changes_nothing(case, seed, ["coco"])


def test_ranges_of_one_name_and_other_bounds_are_kept_apart():
    """A hit of area 100 and a missed truth of area 400: recall 1 below 200, and 1/2 below 500."""
    dataset = scene(([[0, 0, 10, 10], [50, 50, 70, 70]], [[0, 0, 10, 10, 0, 0.9]]))
    protocols = [Protocol(size_ranges=(("s", 0, high),)) for high in (200, 500)]
    questions = [Question(each, (), "APs") for each in protocols]
    assert [found.values[None] for found in Evaluator(dataset).measure(questions)] == [1, 0.5]
