"""What an evaluator under test can answer, whichever way it is plugged in."""

import math
import numbers
import reprlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from refmap.kernel.evaluate import metrics_of
from refmap.protocols import COCO

COCO_METRICS = tuple(metrics_of(COCO))
FORMS = "answer with a mapping from metric name to number, or with the 12 COCO numbers in order"

Metrics: TypeAlias = dict[str, float | None]  # None is undefined


@dataclass(frozen=True)
class Failure:
    """The evaluator gave no usable answer."""

    kind: Literal["crash", "hang", "stray-output", "malformed"]
    detail: str


@dataclass(frozen=True)
class Declined:
    """The evaluator answered that the scene has features which it does not support."""

    features: tuple[str, ...]


Answer: TypeAlias = Metrics | Failure | Declined


def read_answer(given: Any) -> Answer:
    """The meaning of what a function returned, or of the JSON that a command printed."""
    if hasattr(given, "tolist"):
        given = given.tolist()
    if isinstance(given, list | tuple):
        if len(given) != len(COCO_METRICS):
            return Failure("malformed", f"it answered a list of {len(given)} items; {FORMS}")
        given = dict(zip(COCO_METRICS, given, strict=True))
    if not isinstance(given, Mapping):
        return Failure("malformed", f"it answered {reprlib.repr(given)}; {FORMS}")
    if "error" in given:
        return Failure("crash", str(given["error"]))
    if "malformed" in given:  # how a function's bad answer comes back from its child process
        return Failure("malformed", str(given["malformed"]))
    if "unsupported" in given:
        return _declined(given["unsupported"])
    try:
        return {str(name): _value(name, value) for name, value in given.items()}
    except ValueError as error:
        return Failure("malformed", str(error))


def _declined(features: object) -> Declined | Failure:
    if isinstance(features, list | tuple | set | frozenset) and features:
        return Declined(tuple(sorted(map(str, features))))
    return Failure("malformed", f'"unsupported" is {reprlib.repr(features)}; give a list of names')


def _value(name: object, value: Any) -> float | None:
    if hasattr(value, "tolist"):
        value = value.tolist()
        if isinstance(value, list) and len(value) == 1:  # a tensor of one element
            value = value[0]
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or abs(value) > 1e300:  # type: ignore[operator]
        raise ValueError(
            f"its {name} is {reprlib.repr(value)}; give one finite number, or null if undefined"
        )
    return None if math.isnan(value) or float(value) == -1 else float(value)
