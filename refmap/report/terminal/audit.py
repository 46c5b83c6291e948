"""An audit, as text for a terminal and as JSON."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from refmap.analysis.audit.audit import Audit, Explanation
from refmap.analysis.audit.claims import Claim, neighbourhood
from refmap.analysis.figures import number
from refmap.kernel.dataset import Dataset
from refmap.report.documents import about_input, document
from refmap.report.terminal.comparison import by_reason, paragraph, settings_text
from refmap.report.terminal.console import say, table
from refmap.report.terminal.scores import conventions_in_brief

GROUPS_SHOWN = 5
CAUSES_SHOWN = 6
WEAK_EVIDENCE = 0.1


def audit_document(audit: Audit, dataset: Dataset) -> dict[str, Any]:
    """What ``refmap audit --json`` prints."""
    body = {
        "claims": audit.claims,
        "standard": {"protocol": audit.standard, "values": audit.standard_values},
        "conventions": audit.conventions,
        "searched": audit.searched,
        "not_searched": audit.not_searched,
        "tried": audit.tried,
        "chance": audit.chance,
        "chance_as_simple": audit.chance_as_simple,
        "matches": [_entry(match) for match in audit.matches],
        "nearest": [_entry(near) for near in audit.nearest],
    }
    return document("audit", {**body, **about_input(dataset, audit.notices)})


def _entry(explanation: Explanation) -> dict[str, Any]:
    return {
        "protocol": explanation.protocol,
        "changes": explanation.changes,
        "mistakes": explanation.mistakes,
        "description": explanation.variant.label,
        "metric": explanation.metric,
        "value": explanation.value,
        "readings": [reading._asdict() for reading in explanation.readings],
        "group": explanation.group,
    }


def print_audit(audit: Audit) -> None:
    """The claim and the standard's value, what fits or comes nearest, and the evidence."""
    # Two digits more than the claim has, so that the reader can check the fit.
    digits = max(6, *(min(_decimals(claim) + 2, 16) for claim in audit.claims))
    _print_claims(audit, digits)
    say()
    say("Consistent with, simplest first:" if audit.matches else "Nothing fits. The nearest:")
    groups: dict[int, list[Explanation]] = defaultdict(list)
    for explanation in audit.matches or audit.nearest:
        groups[explanation.group].append(explanation)
    first, *later = groups.values()
    say()
    _print_first_group(first, audit.claims, digits)
    if later:
        say()
    for group in later[: GROUPS_SHOWN - 1]:
        alike = f" (and {len(group) - 1} like it)" if len(group) > 1 else ""
        say(_heading(group[0], audit.claims, digits) + alike)
    if len(groups) > GROUPS_SHOWN:
        say(f"In all, {len(groups)} distinct values fit; --json lists every explanation.")
    say()
    _print_evidence(audit)


def _decimals(claim: Claim) -> int:
    return round(-math.log10(claim.unit))


def _print_claims(audit: Audit, digits: int) -> None:
    first = audit.claims[0]
    scale = "percentage" if first.percent else "fraction"
    if len(audit.claims) > 1:
        say(f"Claims: {len(audit.claims)} numbers from one evaluation, read as {scale}s.")
    else:
        as_read = first.percent or first.value is None
        value = f" ({number(first.value, _decimals(first))})" if as_read else ""
        say(f"Claim: {first.metric or 'AP or AP50'} is {first.text}, read as a {scale}{value}.")
        if not first.percent and first.value and _decimals(first) <= 2:
            say(f"If it is a percentage, write {first.text}%.")
    if audit.conventions:
        say(f"Set in every protocol: {settings_text(audit.conventions)}")
    values = ", ".join(f"{m}={number(v, digits)}" for m, v in audit.standard_values.items())
    paragraph(f"The standard, {audit.standard}, gives {values or 'no such number here'}.")


def _heading(explanation: Explanation, claims: Sequence[Claim], digits: int) -> str:
    name = f"{explanation.group}. {explanation.variant.label}"
    if len(claims) > 1:
        fitted = sum(reading.fit is not None for reading in explanation.readings)
        return f"{name}: fits {fitted} of the {len(claims)} claims"
    text = f"{name}: {explanation.metric} {number(explanation.value, digits)}"
    if fit := explanation.readings[0].fit:
        return f"{text}, fits if {fit}"
    gap = claims[0].distance(explanation.value)
    return f"{text}, off by {gap:.{digits}f}" if math.isfinite(gap) else text


def _print_first_group(group: Sequence[Explanation], claims: Sequence[Claim], digits: int) -> None:
    first, indent = group[0], "   "
    say(_heading(first, claims, digits))
    paragraph(conventions_in_brief(first.variant.protocol), indent)
    for mistake in first.variant.mistakes:
        paragraph(f"{mistake.explanation} Seen in {mistake.seen_in}.", indent)
    _print_equivalents([one for one in group if one.variant != first.variant], indent)
    if len(claims) > 1:
        say()
        rows = [
            [reading.metric, claim.text, number(reading.value, digits), reading.fit or "no"]
            for claim, reading in zip(claims, first.readings, strict=True)
        ]
        table(["metric", "claim", "value", "fits"], rows, align="lrrl")


def _print_equivalents(others: Sequence[Explanation], indent: str) -> None:
    """One line for each cause, with the protocols under which it gives the same value."""
    causes: dict[str, dict[str, None]] = defaultdict(dict)
    for other in others:
        mistakes = " + ".join(mistake.label for mistake in other.variant.mistakes)
        causes[mistakes or settings_text(other.changes)][other.protocol] = None
    if causes:
        say(f"{indent}On these files the claim cannot tell it from:")
    for cause, protocols in list(causes.items())[:CAUSES_SHOWN]:
        names = ", ".join(protocols)
        paragraph(f"- {cause}, under {names}" if cause else f"- {names}", indent, "  ")
    if len(causes) > CAUSES_SHOWN:
        say(f"{indent}- and {len(causes) - CAUSES_SHOWN} more, which --json lists")


def _print_evidence(audit: Audit) -> None:
    searched = audit.searched
    paragraph(
        f"Searched: {searched['protocols']} protocols, {searched['changes']} with one convention"
        f" changed, and {searched['mistakes']} with a mistake. They give {audit.tried} distinct"
        " values."
    )
    for reason, names in by_reason(audit.not_searched).items():
        paragraph(f"Not searched: {', '.join(names)}: {reason}.")
    paragraph(_chance_text(audit))


def _chance_text(audit: Audit) -> str:
    several = len(audit.claims) > 1
    claim = audit.claims[0]
    near = f"within {neighbourhood(claim) * (100 if claim.percent else 1):g} of {claim.text}"
    text = (
        "Chance: of the numbers with as many digits"
        f" {'near the most telling claim' if several else near}, {_share(audit.chance)} would fit"
        " something"
    )
    if audit.chance_as_simple is None:
        return (
            f"{text}. The number may come from other files, another threshold (--iou), a subset"
            " (--set classes=...), another order of equal scores, or more than one change."
        )
    text += f", and {_share(audit.chance_as_simple)} something as simple as the first."
    if several:
        return f"{text} A chance fit of all the claims at once is no more likely than that."
    if audit.chance_as_simple > WEAK_EVIDENCE:
        return f"{text} So the fit is weak evidence; more digits or metrics would strengthen it."
    return text


def _share(share: float) -> str:
    return "under 0.1%" if share < 0.001 else f"{share:.1%}" if share < 0.1 else f"{share:.0%}"
