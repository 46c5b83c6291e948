"""One scan of the tree: each clause, and the functions, tests and vectors that cite it."""

import ast
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent.parent
CLAUSE_START = re.compile(r"^\(([a-z-]+\.[a-z0-9-]+)\)=\n#+ (.*)$", re.MULTILINE)
FORMULA = re.compile(r"^\$\$\n(.*?)\n\$\$$", re.MULTILINE | re.DOTALL)
CITATION = re.compile(r":clause:`([^`]+)`")


class Definition(NamedTuple):
    """A function or class of the package, or a test."""

    path: Path  # from the root
    name: str
    source: str

    @property
    def dotted(self) -> str:
        return ".".join([*self.path.with_suffix("").parts, self.name])

    @property
    def chapter(self) -> str:
        """The chapter of the specification that its module implements, if there is one."""
        return "evaluate" if self.path.stem == "evaluation" else self.path.stem

    @property
    def engine(self) -> str | None:
        return next((part for part in self.path.parts if part in ("reference", "kernel")), None)


@dataclass
class Clause:
    """A rule of the specification, and what holds it."""

    name: str
    title: str
    formulas: list[str]
    has_example: bool
    is_kernel: bool  # the analyses' clauses have no vectors: other evaluators do not offer them
    functions: list[Definition] = field(default_factory=list)
    tests: list[Definition] = field(default_factory=list)
    vectors: list[str] = field(default_factory=list)


@dataclass
class Trace:
    """Every clause and test, and whatever is missing or wrongly cited."""

    clauses: dict[str, Clause] = field(default_factory=dict)
    tests: list[Definition] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)

    def cited(self, names: list[str], by: object) -> list[Clause]:
        unknown = [name for name in names if name not in self.clauses]
        self.faults += [f"{by} cites {name}, which is not a clause" for name in unknown]
        return [self.clauses[name] for name in dict.fromkeys(names) if name in self.clauses]


def scan(root: Path = ROOT) -> Trace:
    """Read the specification, then everything that cites it."""
    trace = Trace()
    for path in _chapters(root / "spec" / "index.md"):
        for clause in _clauses(path.read_text("utf-8"), is_kernel=path.parent.name == "spec"):
            if trace.clauses.setdefault(clause.name, clause) is not clause:
                trace.faults.append(f"{clause.name} is defined twice")
    # The pages on the two standards have no clauses, and no module of the reference.
    chapters = {path.stem for path in (root / "spec").glob("*.md")} - {"voc", "coco"}
    for function, node in _definitions(root, "refmap/**/*.py"):
        names = CITATION.findall(ast.get_docstring(node) or "")
        for clause in trace.cited(names, function.dotted):
            clause.functions.append(function)
        is_normative = function.engine == "reference" and function.chapter in chapters
        if is_normative and isinstance(node, ast.FunctionDef) and not names:
            trace.faults.append(f"{function.dotted} cites no clause")
    for test, node in _definitions(root, "tests/**/test_*.py"):
        trace.tests.append(test)
        for clause in trace.cited(_marked_clauses(node), test.dotted):
            clause.tests.append(test)
    for path in sorted((root / "spec/vectors").glob("*.json")):
        for clause in trace.cited(json.loads(path.read_bytes())["clauses"], path.name):
            clause.vectors.append(path.stem)
    for clause in trace.clauses.values():
        trace.faults += [f"{clause.name} has no {what}" for what in _lacks(clause)]
    return trace


def _chapters(index: Path) -> list[Path]:
    """In reading order: those that the index lists, then all others."""
    listed = index.read_text("utf-8").splitlines() if index.exists() else []
    place = {index.with_name(f"{line}.md"): n for n, line in enumerate(listed) if line.isalpha()}
    return sorted(index.parent.rglob("*.md"), key=lambda path: (place.get(path, len(listed)), path))


def _clauses(text: str, is_kernel: bool) -> Iterator[Clause]:
    parts = CLAUSE_START.split(text)[1:]
    for name, title, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        yield Clause(name, title, FORMULA.findall(body), "*Example" in body, is_kernel)


def _definitions(
    root: Path, pattern: str
) -> Iterator[tuple[Definition, ast.FunctionDef | ast.ClassDef]]:
    for path in sorted(root.glob(pattern)):
        text = path.read_text("utf-8")
        lines = text.split("\n")
        for node in ast.parse(text).body:
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                first = min(part.lineno for part in [node, *node.decorator_list])
                source = "\n".join(lines[first - 1 : node.end_lineno])
                yield Definition(path.relative_to(root), node.name, source), node


def _marked_clauses(node: ast.FunctionDef | ast.ClassDef) -> list[str]:
    return [
        ast.literal_eval(argument)
        for mark in node.decorator_list
        if isinstance(mark, ast.Call) and ast.unparse(mark.func) == "pytest.mark.clause"
        for argument in mark.args
    ]


def _lacks(clause: Clause) -> list[str]:
    engines = {function.engine for function in clause.functions}
    shared = any(function.path.stem == "conventions" for function in clause.functions)
    has = {
        "example": clause.has_example,
        "function": clause.functions,
        "reference function": "reference" in engines or shared or not clause.is_kernel,
        "kernel function": "kernel" in engines or shared or not clause.is_kernel,
        "test": clause.tests,
        "vector": clause.vectors or not clause.is_kernel,
    }
    return [what for what, present in has.items() if not present]
