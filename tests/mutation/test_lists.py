"""The lists of equivalent mutants and of breaks name code that exists. No mutant is run."""

import ast
import importlib
import inspect
from collections import Counter
from pathlib import Path

import pytest

from tests.mutation import judge
from tests.mutation.clauses import BREAKS
from tests.mutation.judge import Mutant
from tests.mutation.mutants import module_mutants, mutants

EQUIVALENT = judge.listed(Path(__file__).with_name("equivalent.toml").read_text())


def source_of(module):
    return inspect.getsource(importlib.import_module(f"refmap.{module}"))


@pytest.mark.slow
def test_each_equivalent_mutant_can_be_made_from_the_code():
    wanted, made = {mutant.function for mutant in EQUIVALENT}, []
    for module in judge.MODULES:
        for name, _, tree in judge.functions(module):
            if name in wanted:
                made += [Mutant(name, was, becomes) for *_, was, becomes in mutants(tree)]
    for module in "standards.voc", "standards.coco":
        for name, _, was, becomes in module_mutants(ast.parse(source_of(module))):
            made.append(Mutant(f"{module}.{name}", was, becomes))
    assert list(Counter(EQUIVALENT) - Counter(made)) == []


def test_each_break_replaces_text_that_its_module_has():
    stale = [
        (clause, name, was)
        for clause, breaks in BREAKS.items()
        for name, (module, was, _) in breaks.items()
        if was not in source_of(module)
    ]
    assert stale == []
