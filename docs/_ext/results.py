"""The result classes, each cut down to the fields that ``public_fields.toml`` lists."""

import ast
import inspect
import tomllib
from pathlib import Path
from typing import get_args, get_type_hints

import refmap

PUBLIC: dict[str, list[str]] = tomllib.loads(
    Path(__file__).with_name("public_fields.toml").read_text("utf-8")
)


def result_classes() -> dict[str, type]:
    """Find each class that a public function returns, and in turn those in its fields."""
    found: dict[str, type] = {}

    def visit(hint: object) -> None:
        for part in get_args(hint):
            visit(part)
        is_ours = isinstance(hint, type) and hint.__module__.startswith("refmap.")
        if isinstance(hint, type) and is_ours and hint.__name__ not in found:
            found[hint.__name__] = hint
            for field in get_type_hints(hint).values():
                visit(field)

    for name in dir(refmap):
        if inspect.isfunction(function := getattr(refmap, name)):
            visit(get_type_hints(function).get("return"))
    return found


def outline(kind: type, public: list[str]) -> str:
    """Cut a class's source down to its docstring, and its public fields and properties."""
    source = inspect.getsource(kind)
    lines, tree = source.splitlines(), ast.parse(source).body[0]
    assert isinstance(tree, ast.ClassDef)
    shown, members = [lines[tree.lineno - 1]], []
    end_of_last = tree.lineno
    for node in tree.body:
        end = node.end_lineno or node.lineno
        if isinstance(node, ast.Expr):  # the docstring
            shown += lines[end_of_last:end]
        elif isinstance(node, ast.AnnAssign) and ast.unparse(node.target) in public:
            shown += lines[end_of_last:end]  # with any comment above it
            members.append(ast.unparse(node.target))
        elif isinstance(node, ast.FunctionDef) and node.name in public:
            shown += lines[end_of_last : node.body[0].end_lineno]  # down to its docstring
            members.append(node.name)
        end_of_last = end
    if missing := set(public) - set(members):
        raise LookupError(f"{kind.__name__} has lost its public field {min(missing)}")
    return "\n".join(shown)


def sources() -> str:
    """Outline each listed class, as Markdown."""
    classes = result_classes()
    return "".join(f"````python\n{outline(classes[n], PUBLIC[n])}\n````\n\n" for n in PUBLIC)
