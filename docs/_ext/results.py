"""The classes that the public functions return."""

import ast
import inspect
import re
from typing import get_args, get_type_hints

import refmap
from docs._ext.trace import ROOT

INTERNAL_FIELDS = {
    "variant",
    # What the readers pass on to the engines and the analyses.
    *("shapes", "box_stated", "inverted", "listed_image_ids", "pictures", "class_ids"),
    *("undeclared_images", "undeclared_classes"),
}
INTERNAL_CLASSES = {"Shapes"}


def result_classes() -> list[type]:
    """Each class that a public function returns, and in turn those in its fields."""
    found: dict[type, None] = {}

    def visit(hint: object) -> None:
        for part in get_args(hint):
            visit(part)
        if isinstance(hint, type) and hint.__module__.startswith("refmap.") and hint not in found:
            found[hint] = None
            for name, field in get_type_hints(hint).items():
                if name not in INTERNAL_FIELDS:
                    visit(field)

    for name in dir(refmap):
        if inspect.isfunction(function := getattr(refmap, name)):
            visit(get_type_hints(function).get("return"))
    return list(found)


def outline(kind: type) -> str:
    """A class's source cut down to its fields and the heads of its properties."""
    source = inspect.getsource(kind)
    tree = ast.parse(source).body[0]
    assert isinstance(tree, ast.ClassDef)
    hidden = set(range(1, tree.lineno))
    for method in (node for node in tree.body if isinstance(node, ast.FunctionDef)):
        code = method.body[1:] if ast.get_docstring(method) else method.body
        is_property = [ast.unparse(mark) for mark in method.decorator_list] == ["property"]
        start = code[0].lineno if is_property else method.lineno - len(method.decorator_list) - 1
        hidden.update(range(start, (method.end_lineno or start) + 1))
    return "\n".join(line for n, line in enumerate(source.splitlines(), 1) if n not in hidden)


def sources() -> str:
    """The outline of each result class that the page does not otherwise describe."""
    described = re.findall(r"autoclass:: refmap\.(\w+)", (ROOT / "docs/api.md").read_text("utf-8"))
    left_out = {getattr(refmap, name) for name in described if name != "strategies"}
    unnamed = [
        k for k in result_classes() if k not in left_out and k.__name__ not in INTERNAL_CLASSES
    ]
    return "".join(f"````python\n{outline(kind)}\n````\n\n" for kind in unnamed)
