"""Sharing work between variants changes no value: each is held to a run of its own."""

import random
from dataclasses import replace

import numpy as np
import pytest

from refmap.analysis.audit.search import plan
from refmap.analysis.variants.measure import Question, measure
from refmap.analysis.variants.variant import contenders, run
from refmap.kernel.dataset import take
from refmap.kernel.evaluate import metrics_of
from tests.cluttered import cluttered, with_ids
from tests.scenes import PLAIN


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
    variants = plan(dataset, {name: contenders("coco")[name] for name in protocols}, fixed).variants
    extra = rng.choice(["AP50", "AP75", "APs", "AR1", "ARm"])
    questions = [
        Question(v.protocol, v.mistakes, tuple(m for m in metrics_of(v.protocol) if m in wanted))
        for wanted in [("AP", extra)]
        for v in variants
    ]
    answers = measure(dataset, questions, jobs=2, progress=lambda done, steps: None)
    assert len(variants) > 50
    for variant, question in zip(variants, questions, strict=True):
        alone = run(dataset, variant, question.metrics).metrics
        assert answers[question] == {m: v if v is None else float(v) for m, v in alone.items()}


@pytest.mark.parametrize(("seed", "case"), list(enumerate(CASES)))
def test_shared_work_changes_no_value(seed, case):
    assert_shared_work_changes_nothing(case, seed, ["coco", "mmdet"])
