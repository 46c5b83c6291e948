"""One test of some claims, and the values that a claim stands for."""

import re
from collections.abc import Mapping
from typing import Literal, NamedTuple, TypeAlias

from refmap.analysis.audit.fit import FLOAT32_NOISE, Span
from refmap.conventions import COCO_RANGES
from refmap.formats.logs.claims import COUNTS, Claim

Verdict: TypeAlias = Literal["consistent", "unusual", "impossible"]
Claims: TypeAlias = Mapping[tuple[str | None, str | None], Claim]  # by metric and class

VERDICTS: tuple[Verdict, ...] = ("consistent", "unusual", "impossible")
SIZES = {size.name: size for size in COCO_RANGES}


class Law(NamedTuple):
    """One test of the claims, under the clause that states it."""

    clause: str
    verdict: Verdict
    statement: str


def span(claim: Claim) -> Span:
    """Return the lowest and the highest value that could have been printed as this claim."""
    value, slack = claim.value or 0, claim.unit / 2 + FLOAT32_NOISE
    if claim.metric in COUNTS and claim.unit == 1:
        return value, value
    if claim.may_be_truncated:
        return value - slack, value + slack + claim.unit / 2
    return value - slack, value + slack


def said(claim: Claim) -> str:
    """Quote a claim, as in "AP50 0.697"."""
    return f"{claim.name} {claim.text}"


def defined(claims: Claims, *metrics: str, of: str | None = None) -> list[Claim]:
    """Look up the claims of these metrics for the class ``of``, or for all classes together.

    The list is empty if any of them is missing or undefined.
    """
    found = [claims.get((metric, of)) for metric in metrics]
    present = [claim for claim in found if claim and claim.value is not None]
    return present if len(present) == len(metrics) else []


def recalls(claims: Claims) -> list[tuple[int, Claim]]:
    """Return each claim of AR over all sizes with its max detections, in rising order."""
    named = (c for (m, of), c in claims.items() if re.fullmatch(r"AR\d+", m or "") and not of)
    by_max_dets = [(int((c.metric or "")[2:]), c) for c in named if c.value is not None]
    return sorted(by_max_dets, key=lambda pair: pair[0])


def law(clause: str, holds: bool, subject: str, rule: str, otherwise: Verdict) -> Law:
    """Record one test of printed numbers, with a sentence such as "AP 0.7 should be at most 0.6".

    The verdict is "consistent" if the test ``holds``, and ``otherwise`` if not.
    """
    verb = "is" if holds else "should be"
    return Law(f"laws.{clause}", "consistent" if holds else otherwise, f"{subject} {verb} {rule}.")
