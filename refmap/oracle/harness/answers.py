"""What an evaluator under test can answer, whichever way it is plugged in."""

import math
import numbers
import reprlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, TypeVar

from refmap.kernel.evaluate import metrics_of
from refmap.protocols import COCO

COCO_METRICS = tuple(metrics_of(COCO))
FORMS = "answer with the mAP, a mapping from metric name to number, or the 12 COCO numbers in order"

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
Read = TypeVar("Read")
Reader: TypeAlias = Callable[[Any], Read]  # gives a meaning to what the evaluator answered


def read_answer(given: Any, names: Sequence[str] = COCO_METRICS) -> Answer:
    """Interpret what an evaluator returned or printed: its metrics, a failure or a refusal.

    A bare number is the AP. A list holds the metrics ``names`` in order, or COCO's 12. Class 3's AP
    is named ``AP[3]``.
    """
    if hasattr(given, "tolist"):
        given = given.tolist()
    if given is None or (isinstance(given, numbers.Real) and not isinstance(given, bool)):
        given = {"AP": given}
    if isinstance(given, list | tuple):
        names = COCO_METRICS if len(given) == len(COCO_METRICS) else names
        if len(given) != len(names):
            return Failure("malformed", f"it answered a list of {len(given)} items; {FORMS}")
        given = dict(zip(names, given, strict=True))
    if not isinstance(given, Mapping):
        return Failure("malformed", f"it answered {reprlib.repr(given)}; {FORMS}")
    if refused := refusal(given):
        return refused
    try:
        values = {name: value for name, value in given.items() if name != "per_class"}
        values |= _by_class(given.get("per_class", {}))
        return {str(name): _metric_value(name, value) for name, value in values.items()}
    except ValueError as error:
        return Failure("malformed", str(error))


def refusal(given: Any) -> Failure | Declined | None:
    """Read an evaluator's answer that holds no number: an error, or a scene that it declines.

    It returns ``None`` for any other answer, which the caller then reads for its values.
    """
    if not isinstance(given, Mapping):
        return None
    if "error" in given:
        return Failure("crash", str(given["error"]))
    if "malformed" in given:  # a function's answer that cannot be put into JSON
        return Failure("malformed", str(given["malformed"]))
    return _declined(given["unsupported"]) if "unsupported" in given else None


def _by_class(per_class: object) -> dict[str, Any]:
    """Flatten the ``per_class`` mapping of an evaluator's answer to names such as ``AP[3]``."""
    if not isinstance(per_class, Mapping):
        raise ValueError(
            f"its per_class is {reprlib.repr(per_class)}; give a mapping from category id to the"
            " class's AP, or to its metrics by name"
        )
    return {
        f"{name}[{category}]": value
        for category, values in per_class.items()
        for name, value in (values if isinstance(values, Mapping) else {"AP": values}).items()
    }


def _declined(features: object) -> Declined | Failure:
    """Read the list of features with which an evaluator declines a scene."""
    if isinstance(features, list | tuple | set | frozenset) and features:
        return Declined(tuple(sorted(map(str, features))))
    return Failure("malformed", f'"unsupported" is {reprlib.repr(features)}; give a list of names')


def _metric_value(name: object, value: Any) -> float | None:
    """Convert one value of an evaluator's answer to a float; null, NaN and -1 give ``None``.

    Anything but one finite number raises ``ValueError``.
    """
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
