"""A yardstick that we did not write: mutmut's operators on the installed pycocotools' cocoeval.py.

`python -m tests.long.cocoeval_mutants` puts each mutant through the scenes of a default
`refmap check --cocoeval`, up to the first difference. It fails if a mutant survives that
cocoeval_survivors.toml does not account for, or if one that is listed there is caught. A listed
mutant gets only the two cheapest parts, unless `--all` is given.
`SEED` in the environment is the check's seed, on which those two parts do not depend.
"""

import argparse
import hashlib
import os
import sys
import tomllib
import types
import warnings
from collections import Counter
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import libcst
import pycocotools.cocoeval
from libcst.metadata import MetadataWrapper, PositionProvider
from mutmut.mutation.mutators import mutation_operators

from refmap.analysis.variants.variant import Variant
from refmap.oracle.adapters.drop_in import DropIn
from refmap.oracle.check import TOLERANCE
from refmap.oracle.comparison import MetricComparison
from refmap.oracle.diagnosis import gather, unexplained
from refmap.oracle.harness.evaluators import open_evaluator
from refmap.oracle.plan import Plan
from refmap.oracle.stages.cells import scene_for_trials
from refmap.oracle.stages.passes import check_cells
from refmap.protocols import COCO

SOURCE = Path(pycocotools.cocoeval.__file__).read_text()
SURVIVORS = tomllib.loads(Path(__file__).with_name("cocoeval_survivors.toml").read_text())
MODULE = "pycocotools.mutated_cocoeval"
VARIANT = Variant("coco", COCO)
PLAN = Plan(COCO, int(os.environ.get("SEED", 0)))  # its scenes keep their expected values


class Mutant(NamedTuple):
    name: str  # its line, and its number on that line
    line: int
    start: int
    end: int
    new: str

    def source(self):
        return SOURCE[: self.start] + self.new + SOURCE[self.end :]

    def __str__(self):
        return f"{self.name}: {SOURCE[self.start : self.end][:70]!r} -> {self.new[:70]!r}"


def edits():
    """mutmut's changes, and the deletion of each statement, as spans with their new text."""
    wrapper = MetadataWrapper(libcst.parse_module(SOURCE))
    for node, span in wrapper.resolve(PositionProvider).items():
        code = wrapper.module.code_for_node
        for kind, _, operator in mutation_operators:
            for new in operator(node) if isinstance(node, kind) else ():
                yield span, node, code(new)
        is_docstring = isinstance(getattr(node, "value", None), libcst.SimpleString) and isinstance(
            node, libcst.Expr
        )
        if isinstance(node, libcst.BaseSmallStatement) and not is_docstring:
            yield span, node, "pass"


def mutants():
    offsets = [0]
    for line in SOURCE.splitlines(keepends=True):
        offsets.append(offsets[-1] + len(line))
    found = set()
    for span, node, new in edits():
        start, end = (offsets[at.line - 1] + at.column for at in (span.start, span.end))
        # A span leaves out the node's own brackets, spaces and semicolon, and its text has them.
        whole, inner = libcst.Module([]).code_for_node(node), SOURCE[start:end]
        if new != "pass" and (before := whole.find(inner)) >= 0:
            start, end = start - before, start - before + len(whole)
        if new != SOURCE[start:end]:
            found.add((span.start.line, start, end, new))
    counts = Counter()
    for line, start, end, new in sorted(found):
        counts[line] += 1
        yield Mutant(f"{line}.{counts[line]}", line, start, end, new)


class Caught(BaseException):
    """Raised where a check would begin to shrink a scene, which it does only for a finding."""


def stop_at_a_finding(*_):
    raise Caught


def listed_classes_only():
    return [scene for scene in PLAN if "unlisted-class" not in scene.features()]


def caught_by(source, *, short):
    """The part of a check that first shows a difference, the cheapest parts first."""
    module = sys.modules[MODULE] = types.ModuleType(MODULE)
    module.__package__ = "pycocotools"
    code = compile(source, MODULE, "exec")  # a mutant that is no Python would be our fault
    try:
        exec(code, vars(module))
    except Exception:
        return "the import"
    with open_evaluator(DropIn(f"{MODULE}:COCOeval"), timeout=600) as evaluator:
        comparison = MetricComparison(evaluator, COCO, TOLERANCE)

        def in_metrics(scenes):
            return any(
                not isinstance(comparison.ask(s), dict) or comparison.wrong(VARIANT, s)
                for s in scenes
            )

        def in_cells(scenes, odd_input=False):
            try:
                with (
                    patch.object(unexplained, "shrink", stop_at_a_finding),
                    patch.object(gather, "shrink", stop_at_a_finding),
                ):
                    return check_cells(
                        evaluator, VARIANT, scenes, TOLERANCE, odd_input=odd_input
                    ).findings
            except Caught:
                return True

        vectors = PLAN.ordinary_vectors
        parts = {
            "the vectors": lambda: in_metrics(vectors),
            "the scene that every trial of params has": lambda: in_cells(
                [scene_for_trials(vectors[0])]
            ),
            "the cells and params": lambda: in_cells(listed_classes_only()),
            "the generated scenes": lambda: in_metrics(PLAN.drawn),
            "the fields and small counts": lambda: in_metrics(PLAN.varied),
            "params with --odd-input only": lambda: in_cells(listed_classes_only(), odd_input=True),
            "the large counts": lambda: in_metrics(PLAN.large),
        }
        return next((name for name in list(parts)[: 2 if short else None] if parts[name]()), None)


def listed(mutant):
    """The entry that accounts for a mutant: by its name, or by a range of lines."""
    for entry in SURVIVORS["survivors"]:
        lines = any(first <= mutant.line <= last for first, last in entry.get("lines", []))
        if lines or mutant.name in entry.get("mutants", "").split():
            return entry
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only these mutants, such as 286.1")
    parser.add_argument("--all", action="store_true", help="check listed survivors in full")
    parser.add_argument("--short", action="store_true", help="a first look at new mutants")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if hashlib.sha256(SOURCE.encode()).hexdigest() != SURVIVORS["sha256"]:
        sys.exit("cocoeval.py is not the one that the list of survivors is for")
    if not options.names and (part := caught_by(SOURCE, short=options.short)):
        sys.exit(f"pycocotools itself is caught, by {part}")
    counts, faults = Counter(), 0
    for mutant in mutants():
        if options.names and mutant.name not in options.names:
            continue
        entry = listed(mutant)
        if entry and mutant.name not in entry.get("mutants", "").split():
            counts[f"not run, since {entry['lines_are']}"] += 1
            continue
        short = options.short or (entry is not None and not options.all)
        part = caught_by(mutant.source(), short=short)
        if options.names:
            print(mutant.name, part, flush=True)
        if (part is None) == (entry is None):
            faults += 1
            print(f"listed, but caught by {part}" if part else "survives", mutant, flush=True)
        counts[f"caught by {part}" if part else entry["kind"] if entry else "survive"] += 1
    for outcome, count in counts.most_common():
        print(f"{count:5} {outcome}")
    sys.exit(1 if faults else 0)


if __name__ == "__main__":
    main()
