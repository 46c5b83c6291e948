"""One test of some claims, and the values that a claim stands for."""

import re
from collections.abc import Mapping
from typing import Literal, NamedTuple, TypeAlias

from refmap.analysis.audit.fit import SINGLE_NOISE, Span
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
    """The values that print as the claim."""
    value, slack = claim.value or 0, claim.unit / 2 + SINGLE_NOISE
    if claim.metric in COUNTS and claim.unit == 1:
        return value, value
    return value - slack, value + slack + claim.unit / 2 * claim.may_be_truncated


def said(claim: Claim) -> str:
    return f"{claim.name} {claim.text}"


def defined(claims: Claims, *metrics: str, of: str | None = None) -> list[Claim]:
    """All of the named claims, or none."""
    found = [claims.get((metric, of)) for metric in metrics]
    present = [claim for claim in found if claim and claim.value is not None]
    return present if len(present) == len(metrics) else []


def recalls(claims: Claims) -> list[tuple[int, Claim]]:
    """The claims of AR over all sizes, by rising cap."""
    named = (c for (m, of), c in claims.items() if re.fullmatch(r"AR\d+", m or "") and not of)
    by_cap = [(int((c.metric or "")[2:]), c) for c in named if c.value is not None]
    return sorted(by_cap, key=lambda pair: pair[0])


def law(clause: str, holds: bool, subject: str, rule: str, otherwise: Verdict) -> Law:
    verb = "is" if holds else "is not"
    return Law(f"laws.{clause}", "consistent" if holds else otherwise, f"{subject} {verb} {rule}.")
