"""Tables in memory, such as DataFrames. No library of tables is imported."""

import os
from collections.abc import Mapping
from typing import Any

import msgspec

from refmap.exceptions import InputError
from refmap.formats.files import in_memory
from refmap.formats.readers.unjoined import Role


def as_json(frame: Any, role: Role) -> bytes:
    """Encode a pandas, Polars or Arrow table, a list of records or a dict of columns as JSON.

    >>> as_json({"image": ["a.jpg"], "xmin": [1.5]}, "truth")
    b'{"image":["a.jpg"],"xmin":[1.5]}'
    """
    if hasattr(frame, "to_pydict"):  # Arrow
        frame = frame.to_pydict()
    elif hasattr(frame, "columns"):  # pandas and Polars
        frame = _columns(frame, role)
    if not isinstance(frame, Mapping | list | tuple):
        raise InputError(
            f"the {role} cannot be read from a {type(frame).__name__}; give a path, a DataFrame,"
            " a list of records or a dict of columns"
        )
    try:
        return msgspec.json.encode(frame, enc_hook=_plain_value)
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        raise InputError(
            f"{in_memory(role)}: {error}; keep only text and numbers in the table"
        ) from None


def _columns(frame: Any, role: Role) -> dict[str, list[object]]:
    """List the values of each column of a DataFrame. An index with a name is a column too."""
    names = list(frame.columns)
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"{in_memory(role)}: two columns are called {repeated[0]!r}; remove one")
    columns = {str(name): frame[name].to_list() for name in names}
    for name in getattr(getattr(frame, "index", None), "names", ()):
        if name is not None and name not in names:
            columns[str(name)] = frame.index.get_level_values(name).to_list()
    return columns


def _plain_value(value: Any) -> object:
    """Convert a cell that JSON has no type for: an array, a NumPy scalar, a path or pandas' NA."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return None if str(value) == "<NA>" else str(value)
