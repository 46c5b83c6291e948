"""The executable specification of object-detection metrics.

The public names are listed once, in ``__init__.pyi``, where type checkers see them. Each is
imported on first use, so a command loads only what it needs, and the reference needs no NumPy.
"""

import ast
import importlib
from pathlib import Path

__version__ = "0.1.0"

_MODULE_OF = {
    alias.name: node.module or ""
    for node in ast.parse(Path(__file__).with_name("__init__.pyi").read_bytes()).body
    if isinstance(node, ast.ImportFrom)
    for alias in node.names
}
# `strategies` needs Hypothesis, which is optional, so `help` and `import *` must not load it.
__all__ = sorted(_MODULE_OF.keys() - {"strategies"})


def __getattr__(name: str) -> object:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'refmap' has no attribute {name!r}")
    if not _MODULE_OF[name]:  # from . import name
        return importlib.import_module(f"refmap.{name}")
    return getattr(importlib.import_module(f"refmap.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
