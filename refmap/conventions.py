"""A protocol: one value for each convention in which evaluators differ."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any, Literal, NamedTuple, TypeAlias, get_args, get_origin

from refmap.exceptions import InputError

BoxForm: TypeAlias = Literal["corners", "sizes"]
Arithmetic: TypeAlias = Literal["float64", "float32", "float32-input", "exact"]
ThresholdGrid: TypeAlias = Literal["decimal", "linspace", "arange", "float32"]
RecallGrid: TypeAlias = Literal["decimal", "linspace", "matlab", "torch"]


class SizeRange(NamedTuple):
    """Areas from ``low`` to ``high``, both included. Metrics over it end in ``name``."""

    name: str
    low: float
    high: float


@dataclass(frozen=True, kw_only=True)
class Protocol:
    """The conventions of one evaluator (:clause:`protocol.conventions`).

    Change one with :func:`dataclasses.replace`.
    """

    pixel_inclusive: bool = False
    box_form: BoxForm = "corners"
    arithmetic: Arithmetic = "float64"
    union_epsilon: float = 0.0
    thresholds: tuple[float, ...] = (0.5,)
    threshold_grid: ThresholdGrid = "decimal"
    threshold_limit: float = 1.0
    threshold_test: Literal["at-least", "above"] = "at-least"
    score_tie: Literal["input", "image"] = "input"
    caps: tuple[int, ...] = ()
    matching: Literal["best", "free"] = "best"
    iou_tie: Literal["first", "last"] = "first"
    difficult: Literal["unread", "competes", "loses-ties", "last-resort"] = "unread"
    crowd: Literal["unread", "last-resort"] = "unread"
    size_ranges: tuple[SizeRange, ...] = ()
    integration: Literal["all-point", "11-point", "101-point", "trapezoid"] = "all-point"
    recall_grid: RecallGrid = "linspace"
    ramp: bool = False
    class_without_truth: Literal["skip", "zero"] = "skip"
    class_agnostic: bool = False
    classes: tuple[str, ...] | None = None
    images: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        _freeze_lists(self)
        _validate(self)


CHOICES: dict[str, tuple[str | bool, ...]] = {
    field.name: (False, True) if field.type is bool else get_args(field.type)
    for field in fields(Protocol)
    if field.type is bool or get_origin(field.type) is Literal
}
LISTS: dict[str, tuple[Callable[[Any], object], list[object]]] = {
    "thresholds": (float, [0.5]),
    "caps": (operator.index, [1, 10, 100]),
    "size_ranges": (SizeRange._make, [("s", 0, 1024)]),
    "classes": (str, ["cat"]),
    "images": (str, ["139"]),
}


def _freeze_lists(protocol: Protocol) -> None:
    """Store any sequence as a tuple, so that it is plain data (:clause:`protocol.conventions`)."""
    for name, (item, example) in LISTS.items():
        given = getattr(protocol, name)
        if given is None and name in ("classes", "images"):
            continue
        try:
            # Text can be iterated too, but its letters are not the list that was meant.
            items = tuple(map(item, given)) if not isinstance(given, str) else None
        except (TypeError, ValueError):
            items = None
        if items is None:
            raise InputError(f"{name} is {given!r}, but must be a list such as {example}")
        object.__setattr__(protocol, name, items)


def _validate(protocol: Protocol) -> None:
    """Refuse values that the specification gives no meaning (:clause:`protocol.conventions`)."""

    def require(name: str, holds: bool, rule: str) -> None:
        if not holds:
            raise InputError(f"{name} is {getattr(protocol, name)!r}, but must be {rule}")

    def rises(values: tuple[float, ...]) -> bool:
        return list(values) == sorted(set(values)) and all(value > 0 for value in values)

    def within(value: object, most: float) -> bool:
        return isinstance(value, Real) and 0 <= float(value) <= most

    for name, choices in CHOICES.items():
        require(name, getattr(protocol, name) in choices, " or ".join(map(repr, choices)))
    thresholds, ranges = protocol.thresholds, protocol.size_ranges
    in_order = bool(thresholds) and rises(thresholds) and thresholds[-1] <= 1
    require("thresholds", in_order, "rising IoUs above 0 and at most 1, such as 0.5")
    limit, epsilon = protocol.threshold_limit, protocol.union_epsilon
    require("threshold_limit", within(limit, 1) and limit > 0, "above 0 and at most 1")
    require("union_epsilon", within(epsilon, 1), "from 0 to 1")
    require("caps", rises(protocol.caps), "rising whole numbers above 0")
    named = len({size.name for size in ranges if str(size.name).isalpha()}) == len(ranges)
    require("size_ranges", named, "named with letters only, each differently")
    # 1e38 still fits in a single.
    bounded = all(within(size.high, 1e38) and within(size.low, size.high) for size in ranges)
    require("size_ranges", bounded, "numbers with 0 <= low <= high <= 1e38")
