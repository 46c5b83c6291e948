"""Numbers as they were printed, and which values could have been printed so."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal, TypeAlias

from refmap.exceptions import InputError

Fit: TypeAlias = Literal["rounded", "truncated"]

DOUBLE_NOISE = 1e-12  # two correct programs differ by this much, through the order of their sums
SINGLE_NOISE = 2e-7  # and by this much where one of them sums or returns singles
MOST_DECIMALS = 20  # a double has fewer, so later digits say nothing

NUMBER = re.compile(
    r"(?:(?P<metric>[a-z].*?)(?:\s*[=:]\s*|\s+))?"
    r"(?P<digits>-?(?:\d+\.?\d*|\.\d+)(?:e-\d\d?)?)\s*(?P<sign>%)?",
    re.ASCII | re.IGNORECASE,
)
# What a logger puts around a name, as in metrics/mAP50(B) and coco/bbox_mAP_50, and punctuation.
AROUND_A_NAME = re.compile(r"^.*/|bbox|\(b\)|iou|[^a-z0-9]")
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


def neighbourhood(claim: Claim) -> float:
    """How far a claim's look-alikes lie: 20 steps of its last digit, within sensible limits.

    Evaluators that differ a little give values that cluster, so a wide window would dilute them.
    """
    return max(min(20 * claim.unit, 0.02), claim.unit, 0.0002)


def chance(claim: Claim, values: Iterable[tuple[float | None, float]]) -> float:
    """The share of the claim's look-alikes that one of the values fits, each with its noise."""
    if claim.value is None:
        return 1
    unit = max(claim.unit, DOUBLE_NOISE)
    centre, reach = round(claim.value / unit), round(neighbourhood(claim) / unit)
    first, last = max(centre - reach, 0), min(centre + reach, round(1 / unit))
    spans = sorted(_fitted_by(value, noise, unit) for value, noise in values if value is not None)
    fitted, unseen = 0, first
    for low, high in spans:
        fitted += len(range(max(low, unseen), min(high, last) + 1))
        unseen = max(unseen, high + 1)
    return fitted / (last - first + 1)


def _fitted_by(value: float, noise: float, unit: float) -> tuple[int, int]:
    """The first and the last number, in units, that :meth:`Claim.fit` accepts the value for."""
    rounding = max(unit / 2 + DOUBLE_NOISE, noise)
    below = max(rounding, unit - DOUBLE_NOISE)
    return math.ceil((value - below) / unit), math.floor((value + rounding) / unit)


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
    if len(claims) - len(names) > 2:
        raise InputError(
            "a claim with no name is AP or AP50, so there can be two at most; name each, as in"
            " --claim AP=37.4 --claim AP50=56.8 --claim AP75=40.1"
        )
    for name in names:
        if names.count(name) > 1:
            raise InputError(
                f"{name} is claimed twice, and one evaluation has one {name}; audit each alone"
            )
    return claims


def metric_name(spelling: str) -> str | None:
    """Our name for a metric; ``None`` for "mAP", which is AP in COCO and AP50 in VOC."""
    bare = AROUND_A_NAME.sub("", spelling.lower())
    if bare == "map":
        return None
    for pattern, name in SPELLINGS.items():
        if found := re.fullmatch(pattern, bare):
            return found.expand(name)
    return spelling  # perhaps a size range of the user's own protocol


def _split(text: str) -> re.Match[str]:
    if re.search(r"5[0\s]*:0?\.?95$", text.strip()):
        raise InputError(f"the claim {text!r} is a name with no value; write {text}=50.5")
    found = NUMBER.fullmatch(text.strip())
    # In "AP=50.5 AP50=69.7", all before the last number would pass for one name.
    if found and not re.search(r"\d[%,;\s]+[a-z]", found["metric"] or "", re.IGNORECASE):
        return found
    raise InputError(
        f"the claim {text[:60]!r} is not one number, a pycocotools summary or a file with one;"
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
