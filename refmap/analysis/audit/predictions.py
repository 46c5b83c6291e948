"""What an evaluator would have printed for a claim: one value, and the range that it may lie in."""

from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

Span: TypeAlias = tuple[float, float]  # the lowest and the highest value
NumberName: TypeAlias = tuple[str, str | None]  # a metric, and a class or None for all classes


class Prediction(NamedTuple):
    """The best estimate of one printed number, or ``None`` where the metric is undefined.

    ``span`` holds every value that the tool can have printed, where the files leave that open.
    """

    value: float | None
    span: Span | None = None


class ToolRun(NamedTuple):
    """The numbers of one way in which a tool can have run, given the files that it saved."""

    numbers: Mapping[NumberName, Prediction]
    guessed: tuple[str, ...] = ()  # the settings that nothing stated, such as "imgsz"
    notes: tuple[str, ...] = ()  # what the files lose, in sentences that state no guessed setting
