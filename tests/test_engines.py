"""The kernel equals the reference, decision by decision, under all conventions."""

import random

import pytest
from hypothesis import given, settings

from refmap.conventions import conventions_of
from tests.agreement import (
    VALUES,
    assert_agree,
    cases,
    cramped,
    rare_cases,
    seeded_case,
    shape_case,
)


@pytest.mark.clause("evaluate.order", "protocol.conventions", "matching.outcomes")
@settings(max_examples=100)
@given(cases())
def test_the_kernel_equals_the_reference(case):
    assert_agree(*case)


@pytest.mark.parametrize("seed", range(4))
def test_the_kernel_equals_the_reference_on_uniform_cases(seed):
    chance = random.Random(seed)
    for _ in range(75):
        assert_agree(*seeded_case(chance))


@pytest.mark.parametrize("case", list(rare_cases()))
def test_the_kernel_equals_the_reference_where_small_scenes_do_not_reach(case):
    assert_agree(*case)


@pytest.mark.parametrize("number", range(12))
def test_the_kernel_equals_the_reference_on_other_shapes(number):
    assert_agree(*shape_case(number))


def test_the_kernel_equals_the_reference_where_it_must_split_its_keys_and_pairs():
    chance = random.Random(4)
    with cramped():
        for _ in range(40):
            assert_agree(*seeded_case(chance))


def test_every_convention_but_two_is_varied():
    read = [name for name in VALUES if name not in conventions_of("input")]
    assert [name for name in read if len(set(VALUES[name])) < 2] == ["shape", "sigmas"]
