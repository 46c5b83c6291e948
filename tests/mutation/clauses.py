"""Break each clause's rule, and require that the tests and the vectors that cite it notice.

    python -m tests.mutation.clauses [CLAUSE OR CHAPTER ...]    such as matching or ranking.ties

`breaks.toml` has the breaks. A wrong answer counts as noticing one, and a crash does not. A vector
also notices the mistakes and changes of convention that it lists, which test_vectors.py holds.

This exits with 1 if a citation notices no break of its clause, or if no citation notices a break.
It needs a system that can fork.
"""

import ast
import gc
import importlib
import inspect
import os
import sys
import tomllib
import warnings
from collections import defaultdict
from functools import partial
from itertools import islice
from operator import attrgetter
from pathlib import Path

import pytest
from _pytest.runner import runtestprotocol
from hypothesis import Phase, settings

from docs._ext.trace import scan
from refmap.analysis.variants.mistakes import MISTAKES
from refmap.conventions import CONVENTIONS
from refmap.exceptions import InputError
from refmap.kernel.evaluate import evaluate
from refmap.oracle.conformance.vectors import load_vectors
from tests.mutation.judge import clear_caches
from tests.oracle.conformance import test_vectors

WRONG_ANSWERS = AssertionError, pytest.fail.Exception, InputError  # the last refuses good input
BREAKS = tomllib.loads(Path(__file__).with_name("breaks.toml").read_text())


def functions_in(source):
    """The source of each function and method of a module, by its dotted name."""
    found = {}
    for node in ast.parse(source).body:
        is_class = isinstance(node, ast.ClassDef)
        for tree in node.body if is_class else [node]:
            if isinstance(tree, ast.FunctionDef):
                tree.decorator_list = []
                found[f"{node.name}.{tree.name}" if is_class else tree.name] = ast.unparse(tree)
    return found


def changed_functions(module_name, was, becomes):
    """Each function that an edit of a module changes, with its new code."""
    module = importlib.import_module(f"refmap.{module_name}")
    source = inspect.getsource(module)
    before, changed = functions_in(source), []
    for name, after in functions_in(source.replace(was, becomes)).items():
        if after != before[name]:
            function, made = inspect.unwrap(attrgetter(name)(module)), {}
            exec(f"from __future__ import annotations\n{after}", dict(vars(module)), made)
            changed.append((function, made[function.__name__].__code__))
    return changed


def in_a_child(changed, work):
    """The names that `work` returns in a child process in which these functions are changed."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            for function, code in changed:
                function.__code__ = code
            clear_caches()
            os.write(writing, " ".join(work()).encode())
        finally:
            os._exit(0)
    os.close(writing)
    with os.fdopen(reading) as pipe:
        names = pipe.read().split()
    os.waitpid(child, 0)
    return names


def vector_notices(vector):
    try:
        test_vectors.test_each_engine_gives_a_vectors_metrics_and_matches(evaluate, vector)
    except Exception as error:
        return isinstance(error, WRONG_ANSWERS)
    return False


def listed_breaks(vector):
    """The clauses of the mistakes and the changes of convention that a vector lists."""
    clauses = {mistake.clause for mistake in MISTAKES if mistake.name in vector.mistakes}
    for name, value in vector.changes:
        row, own = CONVENTIONS[name], getattr(vector.protocol, name)
        clauses |= {row.clause_of.get(side, row.clause) for side in (value, own)}
    return clauses


def noticing(citations, idle):
    """The idle citations that notice a break, or if none does, one other that does."""
    found = [name for name in idle if citations[name]()]
    others = (name for name in citations if name not in idle and citations[name]())
    return found or list(islice(others, 1))


class Judge:
    """A pytest plugin that runs each clause's citations under its breaks."""

    def __init__(self, clauses):
        self.clauses, self.faults, self.has_wrong_answer = clauses, [], False

    def pytest_sessionstart(self):
        first_failure = {"phases": [Phase.explicit, Phase.generate], "report_multiple_bugs": False}
        settings.register_profile("unshrunk", settings(), **first_failure)
        settings.load_profile("unshrunk")

    def pytest_runtest_makereport(self, call):
        if call.excinfo and call.excinfo.errisinstance(WRONG_ANSWERS):
            self.has_wrong_answer = True

    def notices(self, cases):
        self.has_wrong_answer = False
        for case in cases:
            if not self.has_wrong_answer:
                runtestprotocol(case, log=False)
        return self.has_wrong_answer

    def faults_of(self, clause, cases):
        vectors = [vector for vector in load_vectors() if vector.name in clause.vectors]
        citations = {vector.name: partial(vector_notices, vector) for vector in vectors}
        citations |= {test.name: partial(self.notices, cases[test.name]) for test in clause.tests}
        idle = citations.keys() - {v.name for v in vectors if clause.name in listed_breaks(v)}
        for what, edit in BREAKS[clause.name].items():
            if not (changed := changed_functions(*edit)):
                yield f"the text of the break '{what}' is not in {edit[0]}"
            elif noticed := in_a_child(changed, partial(noticing, citations, idle)):
                idle -= set(noticed)
            else:
                yield f"no citation notices that {what}"
        yield from (f"{name} notices no break" for name in sorted(idle))

    def pytest_runtestloop(self, session):
        cases = defaultdict(list)
        for item in session.items:
            if not item.name.endswith(".py]"):  # a law on a standard, which no break reaches
                cases[item.originalname].append(item)
        gc.freeze()  # so that a child does not copy the whole heap
        for clause in self.clauses:
            for fault in self.faults_of(clause, cases):
                self.faults.append(fault)
                print(f"{clause.name}: {fault}", flush=True)
        return True


def main(chosen):
    warnings.simplefilter("ignore")  # a break may divide by zero
    names = [name for name in BREAKS if not chosen or {name, name.partition(".")[0]} & set(chosen)]
    clauses = list(map(scan().clauses.__getitem__, names))
    judge = Judge(clauses)
    paths = sorted({str(test.path) for clause in clauses for test in clause.tests})
    options = ["-qq", "-s", "--tb=no", "-Wignore", "-m", "clause"]
    status = pytest.main([*options, *paths], plugins=[judge])
    count = sum(len(BREAKS[name]) for name in names)
    print(f"{len(names)} clauses, {count} breaks, {len(judge.faults)} faults")
    sys.exit(1 if status or judge.faults else 0)


if __name__ == "__main__":
    main(sys.argv[1:])
