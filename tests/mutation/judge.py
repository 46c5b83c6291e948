"""Mutate both engines, and require that each mutant disagrees with the other engine.

    python -m tests.mutation.judge [MODULE ...]    such as kernel.matching

The only test is that of tests/agreement.py. This exits with 1 if a survivor is not listed in
`equivalent.toml`, or if a listed mutant no longer survives. A mutant is known by its function and
its changed line, so an edit elsewhere does not disturb the list. It needs a system that can fork.
"""

import ast
import importlib
import inspect
import os
import random
import signal
import sys
import tomllib
import warnings
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

from tests.agreement import (
    assert_same,
    by_kernel,
    by_reference,
    cramped,
    rare_cases,
    seeded_case,
    shape_case,
)
from tests.mutation.mutants import mutants

STAGES = [
    "arithmetic",
    "dataset",
    "overlap",
    "selection",
    "ranking",
    "matching",
    "curve",
    "average",
    "evaluate",
]
MODULES = [
    *(f"reference.{name.replace('evaluate', 'evaluation')}" for name in STAGES),
    *(f"kernel.{name}" for name in [*STAGES, "sorting", "pairs", "counts"]),
]
# These refuse input or present a result. They have no twin, and tests/kernel holds them.
NO_RULE = {
    "Result.__repr__",
    "Result.__str__",
    "Result._repr_html_",
    "Dataset.__repr__",
    "Dataset.__setstate__",
    "Dataset.holds",
    "Boxes.__setstate__",
    "refusal",
    "_named",
    "chosen_metrics",
}
ENGINES = {"kernel": by_kernel, "reference": by_reference}
CASES, CPU_SECONDS_A_CASE = 700, 5


class Mutant(NamedTuple):
    function: str
    was: str
    becomes: str


def functions(name):
    """Each function and method of a module, with its name and its syntax tree."""
    module = importlib.import_module(f"refmap.{name}")
    for node in ast.parse(inspect.getsource(module)).body:
        in_class = isinstance(node, ast.ClassDef)
        for tree in node.body if in_class else [node]:
            if isinstance(tree, ast.FunctionDef):
                label = f"{node.name}.{tree.name}" if in_class else tree.name
                found = getattr(getattr(module, node.name) if in_class else module, tree.name)
                if callable(found) and not NO_RULE & {label, node.name}:
                    yield f"{name}.{label}", inspect.unwrap(found), tree


def clear_caches():
    for name in MODULES:
        for value in vars(importlib.import_module(f"refmap.{name}")).values():
            getattr(value, "cache_clear", lambda: None)()


def traced(cases):
    """The engines' common answer on each case, and for each line the cases that run it."""
    answers, runs = [], defaultdict(set)

    def trace(frame, event, argument):
        if "refmap" in frame.f_code.co_filename:
            runs[frame.f_code.co_filename, frame.f_lineno].add(len(answers))
            return trace
        return None

    for case in cases:
        clear_caches()
        sys.settrace(trace)
        both = by_kernel(*case), by_reference(*case)
        sys.settrace(None)
        assert_same(*both)
        answers.append(both[0])
    return answers, runs


def killer(function, source, trials):
    """The first of the numbered trials that fails with this source in place, tried in a child."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            made = {}
            exec(f"from __future__ import annotations\n{source}", dict(function.__globals__), made)
            function.__code__ = inspect.unwrap(made[function.__name__]).__code__
            clear_caches()
            for number, trial in trials:
                os.write(writing, f"{number} ".encode())
                signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS_A_CASE)  # a loop without end
                trial()
            os.write(writing, b"survived")
        finally:
            os._exit(0)
    os.close(writing)
    with os.fdopen(reading) as pipe:
        last = pipe.read().split()[-1]
    os.waitpid(child, 0)
    return None if last == "survived" else int(last)


def survivors(modules):
    """The number of mutants, and those that agree with the other engine on every case."""
    rng = random.Random(0)
    cases = [seeded_case(rng) for _ in range(CASES)] + [
        *rare_cases(),
        *map(shape_case, range(120)),
    ]
    (answers, runs), kills, total, alive = traced(cases), Counter(), 0, []
    for module in modules:
        engine = ENGINES[module.partition(".")[0]]

        def trial(n, engine=engine):
            return n, lambda: assert_same(engine(*cases[n]), answers[n])

        for name, function, tree in functions(module):
            for line, source, was, becomes in mutants(tree):
                path = function.__code__.co_filename
                reached = sorted(
                    runs[path, line] or runs[path, tree.lineno], key=lambda n: -kills[n]
                )
                found, total = killer(function, source, map(trial, reached)), total + 1
                kills[found] += 1
                if found is None:
                    alive.append(Mutant(name, was, becomes))
                    print("alive:", *alive[-1], sep="\t", file=sys.stderr, flush=True)
        print(f"{module}: {total} mutants so far, {len(alive)} alive", file=sys.stderr, flush=True)
    return total, alive


def listed(text):
    return [
        Mutant(entry["function"], entry["was"], becomes)
        for entry in tomllib.loads(text).get("mutant", [])
        if entry["reason"].strip()
        for becomes in entry["becomes"]
    ]


def faults(alive, equivalent):
    found = [("survived, but is not listed", m) for m in Counter(alive) - Counter(equivalent)]
    found += [("is listed, but did not survive", m) for m in Counter(equivalent) - Counter(alive)]
    return [f"{m.function}: {fault}\n  - {m.was}\n  + {m.becomes}" for fault, m in found]


def report(total, alive, modules):
    """Print the score, and exit with 1 unless the survivors are the modules' listed mutants."""
    known = listed(Path(__file__).with_name("equivalent.toml").read_text())
    found = faults(
        alive, [m for m in known if m.function.startswith(tuple(f"{n}." for n in modules))]
    )
    print(*found, f"{total} mutants, {total - len(alive)} killed, {len(found)} faults", sep="\n")
    sys.exit(1 if found else 0)


def main(modules):
    warnings.simplefilter("ignore")  # a mutant may divide by zero
    with cramped():
        total, alive = survivors(modules)
    report(total, alive, modules)


if __name__ == "__main__":
    main(sys.argv[1:] or MODULES)
