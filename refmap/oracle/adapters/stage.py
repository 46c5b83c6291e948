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
    """Call a user's function for one stage (IoU, matching or AP) with a request's arguments.

    Lists go in as NumPy arrays. If the request sets a flag, such as ``crowd``, for which the
    function has no parameter, the answer says that the flag is unsupported.

    >>> request = {"stage": "ap", "scores": [0.9], "hits": [True], "truths": 2}
    >>> call_stage(lambda scores, hits, objects: float(hits.sum() / objects), request)
    0.5
    """
    names, flags = ARGUMENTS[request["stage"]]
    taken = _flags_taken(function, len(names), flags)
    if lacking := [flag for flag in flags if flag not in taken and any(request[flag])]:
        return {"unsupported": lacking}
    return function(*(_argument(name, request[name]) for name in (*names, *taken)))


def _argument(name: str, value: Any) -> Any:
    """Convert a request's value for a stage function: a list becomes a bool or a float array."""
    if not isinstance(value, list):
        return value
    return np.array(value, dtype=bool if name in ("hits", "ignore", "crowd") else float)


def _flags_taken(function: Callable[..., Any], first: int, flags: tuple[str, ...]) -> list[str]:
    """List the ``flags`` that a function accepts after its ``first`` positional parameters.

    A parameter with a default, such as ``eps=1e-7``, counts only if its name contains the flag's.
    """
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
