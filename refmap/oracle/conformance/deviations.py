"""The file in which an implementer lists the deviations that they accept, each with its reason."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Literal

import msgspec

from refmap.exceptions import InputError
from refmap.formats.files import read
from refmap.oracle.findings import CheckReport, Finding
from refmap.oracle.scenes.scene import ODD_FEATURES

SHAPE = (
    '{"format": "refmap-deviations", "format_version": 1,'
    ' "vectors": {NAME: REASON}, "causes": {CAUSE: REASON}}'
)


class Deviations(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The differences that an implementer accepts, each with their reason.

    ``vectors`` is keyed by a conformance vector's name, and is read by :func:`vector_tests`.
    ``causes`` is keyed by a finding's cause, and is read by :func:`refmap.check`.
    """

    format: Literal["refmap-deviations"]
    format_version: Literal[1]
    vectors: dict[str, str] = {}
    causes: dict[str, str] = {}


def read_deviations(path: str | os.PathLike[str] | None) -> Deviations:
    """Read the file that lists the differences that an implementer accepts; ``None`` lists none.

    A malformed file, or an entry without a reason, is refused.
    """
    if path is None:
        return Deviations("refmap-deviations", 1)
    text = read(Path(path)).text()
    try:
        deviations = msgspec.json.decode(text, type=Deviations)
    except (ValueError, msgspec.MsgspecError) as error:
        raise InputError(f"{path}: {error}; a deviations file is {SHAPE}") from None
    for name, reason in [*deviations.vectors.items(), *deviations.causes.items()]:
        if not reason.strip():
            raise InputError(f"{path}: {name!r} has no reason; say why the deviation is accepted")
    return deviations


def with_deviations(report: CheckReport, deviations: Deviations, *, is_whole: bool) -> CheckReport:
    """Mark the findings of a report that the user's file accepts, and list its useless entries.

    A name that begins with ``unexplained`` stands for any difference of its kind, known or not, so
    it is too broad and excuses nothing. An entry that no finding has is stale, which only a check
    that ``is_whole`` can tell.
    """
    too_broad = tuple(name for name in deviations.causes if name.startswith("unexplained"))
    reasons = {name: why for name, why in deviations.causes.items() if name not in too_broad}

    def reason(finding: Finding) -> str | None:
        """Return the user's reason for accepting a finding, or ``None`` if there is none."""
        return next((reasons[n] for n in (finding.cause, *finding.causes) if n in reasons), None)

    def was_looked_for(cause: str) -> bool:
        """Return whether this check could have found a cause; some need odd input."""
        return is_whole and (
            "odd-input" in report.groups or ODD_FEATURES.isdisjoint(cause.split("+"))
        )

    found = {name for finding in report.findings for name in (finding.cause, *finding.causes)}
    return replace(
        report,
        findings=tuple(replace(finding, accepted=reason(finding)) for finding in report.findings),
        stale=tuple(filter(was_looked_for, sorted(reasons.keys() - found))),
        too_broad=too_broad,
    )
