"""Break each clause's functions, and require that the tests and vectors that cite it notice.

    python -m tests.mutation.clauses [CLAUSE OR CHAPTER ...]    such as matching or ranking.ties

A *break* of a clause is a mutant of a function that cites it, under which one exact detection of
one object still gets its right answer. A wrong answer counts as noticing it, and a crash does not.
For a vector, a break is also a mistake or a change of convention that belongs to the clause;
test_vectors.py holds that those which a vector lists change its answer.

This exits with 1 if a citation notices no break of its clause. It needs a system that can fork.
"""

import ast
import gc
import importlib
import inspect
import os
import pickle
import signal
import sys
import warnings
from collections import defaultdict
from functools import partial

import pytest
from _pytest.runner import runtestprotocol
from hypothesis import Phase, settings

from docs._ext.trace import scan
from refmap.analysis.variants.mistakes import MISTAKES
from refmap.conventions import CONVENTIONS
from refmap.oracle.conformance.vectors import load_vectors
from refmap.protocols import VOC2012
from tests.mutation.judge import clear_caches
from tests.mutation.mutants import mutants
from tests.oracle.conformance import vector_answers
from tests.standards.levels import by_kernel, by_reference
from tests.standards.test_standards import one_pair

CPU_SECONDS = 20  # for all that is tried under one mutant; more means a loop without end
ONE_HIT = one_pair()
LEVELS = {"kernel": by_kernel, "reference": by_reference}


def mutants_of(definition):
    """Yield each mutant of a function, or of a class's methods: the function and its source."""
    module = importlib.import_module(definition.dotted.rpartition(".")[0])
    (tree,) = ast.parse(definition.source).body
    is_class = isinstance(tree, ast.ClassDef)
    for node in tree.body if is_class else [tree]:
        if isinstance(node, ast.FunctionDef):
            function = getattr(getattr(module, tree.name) if is_class else module, node.name)
            if callable(function):
                for _, source, *_ in mutants(node):
                    yield inspect.unwrap(function), source


def under(function, source, engine, work):
    """What `work` returns in a child with this source in place, or None if it is no break."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
            made = {}
            exec(f"from __future__ import annotations\n{source}", dict(function.__globals__), made)
            function.__code__ = inspect.unwrap(made[function.__name__]).__code__
            clear_caches()
            if LEVELS[engine](*ONE_HIT, VOC2012)["AP"] == 1:
                os.write(writing, pickle.dumps(work()))
        finally:
            os._exit(0)
    os.close(writing)
    with os.fdopen(reading, "rb") as pipe:
        answer = pipe.read()
    os.waitpid(child, 0)
    return pickle.loads(answer) if answer else None


def is_wrong(vector):
    """Whether the reference gives other metrics or matches than the vector's; None if it fails."""
    try:
        metrics = vector_answers.evaluation(vector.document).metrics
        matches = vector_answers.matches(vector.document)
    except Exception:
        return None
    is_same = metrics == pytest.approx(vector.expected, abs=1e-12)
    return not is_same or matches != vector.document["matches"]


def listed_breaks(vector):
    """The clauses of the mistakes and the changes of convention that a vector lists."""
    clauses = {mistake.clause for mistake in MISTAKES if mistake.name in vector.mistakes}
    for name, value in vector.changes:
        row = CONVENTIONS[name]
        clauses |= {
            row.clause_of.get(v, row.clause) for v in (value, getattr(vector.protocol, name))
        }
    return clauses


def breaks(clause, engine):
    """Yield the function and the source of each mutant of the clause in one engine."""
    for definition in clause.functions:
        if definition.engine == engine:
            yield from mutants_of(definition)


def idle_vectors(clause):
    """The names of the vectors that cite a clause, and notice no break of it."""
    cited = [vector for vector in load_vectors() if vector.name in clause.vectors]
    idle = [vector for vector in cited if clause.name not in listed_breaks(vector)]

    def noticing():
        return [vector.name for vector in idle if is_wrong(vector)]

    for function, source in breaks(clause, "reference"):
        if idle:
            noticed = under(function, source, "reference", noticing) or []
            idle = [vector for vector in idle if vector.name not in noticed]
    return [vector.name for vector in idle]


class Judge:
    """A pytest plugin that runs each cited test under the breaks of its clause."""

    def __init__(self, clauses):
        self.clauses, self.faults, self.has_wrong_answer = clauses, [], False

    def pytest_sessionstart(self):
        settings.register_profile("unshrunk", settings(), phases=[Phase.explicit, Phase.generate])
        settings.load_profile("unshrunk")

    def pytest_runtest_makereport(self, call):
        if call.excinfo and call.excinfo.errisinstance((AssertionError, pytest.fail.Exception)):
            self.has_wrong_answer = True

    def noticing(self, items):
        """The names of the tests that get a wrong answer in one of their cases."""
        found = []
        for name, cases in items.items():
            self.has_wrong_answer = False
            for item in cases:
                if any(report.failed for report in runtestprotocol(item, log=False)):
                    break
            if self.has_wrong_answer:
                found.append(name)
        return found

    def pytest_runtestloop(self, session):
        items = defaultdict(list)
        for item in session.items:
            if not item.name.endswith(".py]"):  # a law on a standard, which has no clauses
                items[item.originalname].append(item)
        gc.freeze()  # so that a child does not copy the whole heap
        for clause in self.clauses:
            idle = {test.name: items[test.name] for test in clause.tests}
            for engine in LEVELS:
                for function, source in breaks(clause, engine):
                    if idle:
                        noticed = under(function, source, engine, partial(self.noticing, idle))
                        idle = {name: idle[name] for name in idle if name not in (noticed or [])}
            for name in [*idle, *idle_vectors(clause)]:
                self.faults.append(f"{clause.name}: {name} notices no break")
                print(self.faults[-1], flush=True)
        return True


def main(chosen):
    warnings.simplefilter("ignore")  # a mutant may divide by zero
    trace = scan()
    clauses = [
        clause
        for clause in trace.clauses.values()
        if any(f.engine == "reference" for f in clause.functions)
        and (not chosen or {clause.name, clause.name.partition(".")[0]} & set(chosen))
    ]
    judge = Judge(clauses)
    paths = sorted({str(test.path) for clause in clauses for test in clause.tests})
    status = pytest.main(["-q", "-s", "--tb=no", "-m", "clause", *paths], plugins=[judge])
    print(f"{len(clauses)} clauses, {len(judge.faults)} faults")
    sys.exit(1 if status or judge.faults else 0)


if __name__ == "__main__":
    main(sys.argv[1:])
