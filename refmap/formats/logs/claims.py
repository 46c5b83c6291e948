"""Numbers as they were printed, and the evaluations that they belong to."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Literal, NamedTuple, TypeAlias

Task: TypeAlias = Literal["box", "mask", "keypoints"]

TASKS: dict[str, Task] = {"bbox": "box", "segm": "mask", "keypoints": "keypoints"}
COUNTS = ("images", "objects", "detections", "TP", "FP", "FN")
RATIOS = ("P", "R", "F1")
MOST_DECIMALS = 20  # a float64 has fewer, so later digits say nothing
# Every repeat in a reader's pattern is bounded, so that no text makes it slow.
NUMBER = r"(?:-?[0-9]{1,9}(?:\.[0-9]{0,30})?(?:e[-+]?[0-9]{1,2})?|-?nan|NaN)"


@dataclass(frozen=True, kw_only=True)
class Claim:
    """One published number that an audit tries to reproduce.

    ``unit`` is the size of the last printed digit. For a metric, both ``value`` and ``unit`` are on
    the scale from 0 to 1, so "72.2%" has the value 0.722 and the unit 0.001. For a count, such as
    the number of objects, ``value`` is that count.
    """

    text: str
    metric: str | None  # None stands for AP or AP50
    value: float | None  # None where the claim is that the metric is undefined
    unit: float
    percent: bool
    class_name: str | None = None  # None stands for all classes
    cap: int | None = None  # the maxDets at which an AP was computed, if not the largest
    may_be_truncated: bool = False  # people cut digits off, but the tools all round
    # the metric's name as the log spelt it, if the log was not a known tool's
    written_as: str | None = field(default=None, compare=False)

    @property
    def name(self) -> str:
        """The claim's metric, after its class if it has one, such as ``AP50`` or ``cat/AP50``."""
        metric = self.metric or "mAP"
        return metric if self.class_name is None else f"{self.class_name}/{metric}"


@dataclass(frozen=True, kw_only=True)
class PrintedEvaluation:
    """The claims that one run of one evaluator made."""

    claims: tuple[Claim, ...]
    tool: str | None = None
    version: str | None = None
    task: Task | None = None  # None where the text does not say
    start: int = 0  # a reader gives the offset in the text, and `read_log` the line
    conventions: Mapping[str, Any] = field(default_factory=dict)  # those that the text states
    score_above: float | None = None  # the score at which P, R, TP and FP were counted
    input_size: int | None = None  # the network's, which YOLO calls imgsz
    left_out: tuple[str, ...] = ()  # what was printed but is no claim, each as a sentence
    within: str | None = None  # such as "cell 2" or "$.log_history[3]", where lines do not help

    @property
    def place(self) -> str | None:
        """Say where a reader finds the numbers, such as ``line 12``. Typed claims have no place."""
        return self.within or (f"line {self.start}" if self.start else None)

    @property
    def taken(self) -> str | None:
        """Say which name was read as which metric, if no tool's own reader knew the text."""
        named = [
            f"{claim.written_as} as {claim.name} {claim.text}"
            for claim in self.claims
            if claim.written_as and claim.class_name is None
        ]
        return ", ".join(named) or None


def printed(
    metric: str | None,
    text: str,
    class_name: str | None = None,
    *,
    percent: bool = False,
    unit: float | None = None,
) -> Claim:
    """Make a claim from its printed digits. Its last digit is ``unit``, or the last one written."""
    digits = Decimal(text)
    if digits.is_nan() or digits == -1:  # as NumPy and pycocotools print an undefined value
        value, unit = None, 0.001
    else:
        scaled = digits.scaleb(-2) if percent else digits
        last = 10.0 ** min(max(int(scaled.as_tuple().exponent), -MOST_DECIMALS), MOST_DECIMALS)
        value, unit = float(scaled), unit or last
    return Claim(
        text=text, metric=metric, value=value, unit=unit, percent=percent, class_name=class_name
    )


def significant(text: str, digits: int) -> float:
    """Return the worth of the last digit of a number printed with ``%g``, which drops zeros.

    ``digits`` is the format's precision. The result is the claim's unit, which sets how close a
    value must come to match it.
    """
    value = abs(float(text))
    if not value > 0:
        return 10.0 ** -(digits + 1)
    leading = math.floor(math.log10(value))
    return 10.0 ** (leading - digits + (value != 1))  # a metric that prints as 1 is at most 1


class Item(NamedTuple):
    """A claim in a text. Those of one ``kind`` may belong to one evaluation."""

    start: int
    kind: str
    claim: Claim


def until_a_name_repeats(items: Iterable[Item]) -> Iterator[list[Item]]:
    """Group a log's numbers into evaluations, starting a new one when a metric's name recurs.

    Each kind of item, such as those of one IoU threshold, is grouped on its own.
    """
    under_way: dict[str, dict[str, Item]] = {}
    for item in items:
        if item.claim.name in under_way.get(item.kind, ()):
            yield list(under_way.pop(item.kind).values())
        under_way.setdefault(item.kind, {})[item.claim.name] = item
    yield from (list(named.values()) for named in under_way.values())
