"""Numbers as they were printed, and which values could have been printed so."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal, TypeAlias

from refmap.kernel.dataset import InputError

Fit: TypeAlias = Literal["rounded", "truncated"]

DOUBLE_NOISE = 1e-12  # two correct programs differ by this much, through the order of their sums
SINGLE_NOISE = 2e-7  # and by this much where one of them sums or returns singles
MOST_DECIMALS = 20  # a double has fewer, so later digits say nothing
NEIGHBOURHOOD = 0.02  # how far from a claim its look-alikes lie, when chance is estimated

NUMBER = re.compile(
    r"(?:(?P<metric>.*\S)\s*[=:]\s*)?(?P<digits>-?(?:\d+\.?\d*|\.\d+)(?:e-\d\d?)?)\s*(?P<sign>%)?",
    re.ASCII | re.IGNORECASE,
)
# How metrics are spelt in papers and logs, once case and punctuation are gone.
SPELLINGS = {
    r"m?ap(0?50?0?(05)?0?95)?": "AP",
    r"m?ap0?50?": "AP50",
    r"m?ap0?75": "AP75",
    r"m?ap([sml])(mall|edium|arge)?": r"AP\1",
    r"m?ar([sml])(mall|edium|arge)?": r"AR\1",
    r"m?ar(\d+)": r"AR\1",
}


@dataclass(frozen=True, kw_only=True)
class Claim:
    """A printed number. ``value`` and ``unit``, its last digit, are on the scale from 0 to 1."""

    text: str
    metric: str | None  # None stands for AP or AP50
    value: float | None  # None where the claim is that the metric is undefined
    unit: float
    percent: bool

    def fit(self, value: float | None, noise: float = DOUBLE_NOISE) -> Fit | None:
        """How ``value`` becomes this claim when it is printed, if it does."""
        if value is None or self.value is None:
            return "rounded" if value is self.value else None
        excess = value - self.value
        if abs(excess) <= max(self.unit / 2 + DOUBLE_NOISE, noise):
            return "rounded"
        return "truncated" if 0 < excess < self.unit - DOUBLE_NOISE else None

    def distance(self, value: float | None) -> float:
        if value is None or self.value is None:
            return 0 if value is self.value else math.inf
        return abs(value - self.value)

    def chance(self, values: Iterable[float | None]) -> float:
        """The share of the nearby numbers with as many digits that one of the values fits."""
        if self.value is None:
            return 1
        unit = max(self.unit, DOUBLE_NOISE)
        centre, reach = round(self.value / unit), math.floor(NEIGHBOURHOOD / unit + 1e-6)
        nearby = range(max(centre - reach, 0), min(centre + reach, round(1 / unit)) + 1)
        defined = [value / unit for value in values if value is not None]
        printable = {math.floor(value + up) for value in defined for up in (1e-6, 0.5)}
        return sum(digits in nearby for digits in printable) / len(nearby)


def is_number(text: str) -> bool:
    """Whether the text is one claim, such as ``72.2%`` or ``AP50=0.697``."""
    return NUMBER.fullmatch(text.strip()) is not None


def read_claims(texts: Iterable[str], metric: str | None = None) -> tuple[Claim, ...]:
    """Claims from one source. If one is a percentage all are, as in a row of a table."""
    parts = [_split(text) for text in texts]
    if not parts:
        raise InputError("there is no claim; give a number as it was printed, such as 72.2")
    percent = any(found["sign"] or Decimal(found["digits"]) > 1 for found in parts)
    claims = tuple(_claim(found, metric, percent) for found in parts)
    names = [claim.metric for claim in claims if claim.metric]
    for name in names:
        if names.count(name) > 1:
            raise InputError(
                f"{name} is claimed twice, and one evaluation has one {name}; audit each alone"
            )
    return claims


def metric_name(spelling: str) -> str | None:
    """Our name for a metric; ``None`` for "mAP", which is AP in COCO and AP50 in VOC."""
    bare = re.sub(r"iou|[^a-z0-9]", "", spelling.lower())
    if bare == "map":
        return None
    for pattern, name in SPELLINGS.items():
        if found := re.fullmatch(pattern, bare):
            return found.expand(name)
    return spelling  # perhaps a size range of the user's own protocol


def _split(text: str) -> re.Match[str]:
    if found := NUMBER.fullmatch(text.strip()):
        return found
    raise InputError(
        f"the claim {text[:60]!r} is not a number, a pycocotools summary or a file that holds one;"
        " write it as 72.2, 72.2%, 0.722 or AP50=72.2, one to each --claim"
    )


def _claim(found: re.Match[str], metric: str | None, percent: bool) -> Claim:
    spelling, digits = found["metric"] or metric, Decimal(found["digits"])
    name = None if spelling is None else metric_name(spelling)
    undefined = digits == -1 and name is not None  # as pycocotools prints it
    if not (undefined or 0 <= digits <= 100):
        raise InputError(
            f"the claim {found.group()!r} is no value of a metric; these lie from 0 to 1, or from"
            " 0 to 100 as percentages"
        )
    scaled = digits.scaleb(-2) if percent else digits
    return Claim(
        text=found["digits"] + (found["sign"] or ""),
        metric=name,
        value=None if undefined else float(scaled),
        unit=10.0 ** max(int(scaled.as_tuple().exponent), -MOST_DECIMALS),
        percent=percent,
    )
