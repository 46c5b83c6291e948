"""Calling a function that does one stage alone."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

# For each stage, the arguments that every function takes, and then the flags that one may lack.
ARGUMENTS = {
    "iou": (("detections", "truths"), ("crowd",)),
    "match": (("overlaps", "threshold"), ("ignore", "crowd")),
    "ap": (("scores", "hits", "truths"), ()),
}


def call_stage(function: Callable[..., Any], request: dict[str, Any]) -> Any:
    """Lists go in as NumPy arrays. A function that lacks a flag declines requests that set it."""
    names, flags = ARGUMENTS[request["stage"]]
    taken = _flags_taken(function, len(names), flags)
    if lacking := [flag for flag in flags if flag not in taken and any(request[flag])]:
        return {"unsupported": lacking}
    return function(*(_argument(name, request[name]) for name in (*names, *taken)))


def _argument(name: str, value: Any) -> Any:
    if not isinstance(value, list):
        return value
    return np.array(value, dtype=bool if name in ("hits", "ignore", "crowd") else float)


def _flags_taken(function: Callable[..., Any], first: int, flags: tuple[str, ...]) -> list[str]:
    """A parameter with a default, such as ``eps=1e-7``, takes a flag only if it is named so."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:  # compiled code may have no signature
        return list(flags)
    if any(parameter.kind is parameter.VAR_POSITIONAL for parameter in parameters[: first + 1]):
        return list(flags)
    taken = []
    for flag, parameter in zip(flags, parameters[first:], strict=False):
        required = parameter.default is parameter.empty
        if parameter.kind > parameter.POSITIONAL_OR_KEYWORD or not (
            required or flag in parameter.name
        ):
            break
        taken.append(flag)
    return taken
