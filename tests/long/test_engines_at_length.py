"""The kernel equals the reference on many more cases than CI has time for."""

import random

import pytest

from tests.agreement import assert_agree, seeded_case
from tests.reference.test_door import compared_with_pycocotools


@pytest.mark.parametrize("seed", range(100, 120))
def test_the_kernel_equals_the_reference_on_a_thousand_cases(seed):
    chance = random.Random(seed)
    for _ in range(1000):
        assert_agree(*seeded_case(chance))


@pytest.mark.parametrize("start", range(0, 5000, 500))
def test_the_reference_equals_pycocotools_on_aimed_scenes(start):
    assert compared_with_pycocotools(range(start, start + 500)) > 150
