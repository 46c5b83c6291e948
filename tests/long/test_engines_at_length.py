"""The kernel equals the reference on many more cases than CI has time for."""

import random

import pytest

from tests.agreement import assert_agree, seeded_case


@pytest.mark.parametrize("seed", range(100, 120))
def test_the_kernel_equals_the_reference_on_a_thousand_cases(seed):
    chance = random.Random(seed)
    for _ in range(1000):
        assert_agree(*seeded_case(chance))
