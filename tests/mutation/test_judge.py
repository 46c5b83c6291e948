"""The mutants and their judge, on a function that is made up here."""

import ast
import os

import pytest

from tests.mutation import judge
from tests.mutation.judge import Mutant, faults
from tests.mutation.mutants import mutants

MUTANT = Mutant("kernel.curve.f", "return a + b", "return a - b")


def add(a, b):
    return a + b


def test_each_mutant_changes_one_thing():
    (function,) = ast.parse("def f(a: Literal[1]):\n    return min(a, 1) < 2").body
    assert sorted(becomes for *_, becomes in mutants(function)) == [
        "return max(a, 1) < 2",
        "return min(a, 1) < 3",
        "return min(a, 1) <= 2",
        "return min(a, 1) > 2",
        "return min(a, 2) < 2",
    ]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="the judge forks")
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize(("body", "killer"), [("b + a", None), ("a - b", 1), ("a / 0", 0)])
def test_the_first_trial_that_fails_kills_a_mutant(body, killer):
    def trial(a, b):
        assert add(a, b) == a + b

    trials = [(0, lambda: trial(1, 0)), (1, lambda: trial(1, 1))]
    assert judge.killer(add, f"def add(a, b): return {body}", trials) == killer
    assert add(1, 1) == 2


@pytest.mark.parametrize(
    ("alive", "entries", "fault"),
    [(1, 0, "but is not listed"), (2, 1, "but is not listed"), (0, 1, "but did not survive")],
)
def test_the_survivors_are_exactly_those_that_are_listed(alive, entries, fault):
    (line,) = faults([MUTANT] * alive, [MUTANT] * entries)
    assert fault in line
    assert faults([MUTANT], [MUTANT]) == []


def test_an_entry_without_a_reason_does_not_count():
    entry = f"[[mutant]]\nfunction = {MUTANT.function!r}\nwas = {MUTANT.was!r}\n"
    entry += f"becomes = [{MUTANT.becomes!r}]\n"
    assert judge.listed(entry + 'reason = "b is always 0."') == [MUTANT]
    assert judge.listed(entry + 'reason = ""') == []
