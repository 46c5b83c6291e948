"""Signatures as the source writes them, since NumPy's aliases expand to lines of noise."""

import ast
import inspect
import textwrap
from typing import Any

from sphinx.application import Sphinx


def as_written(
    app: Sphinx, what: str, name: str, obj: Any, options: Any, signature: Any, returns: Any
) -> tuple[str, str] | None:
    if what not in ("function", "method"):
        return None
    function = ast.parse(textwrap.dedent(inspect.getsource(obj))).body[0]
    assert isinstance(function, ast.FunctionDef)
    arguments = ast.unparse(function.args).removeprefix("self").removeprefix(", ")
    return f"({arguments})", ast.unparse(function.returns) if function.returns else ""


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("autodoc-process-signature", as_written)
    return {"parallel_read_safe": True}
