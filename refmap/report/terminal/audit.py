"""An audit, as text for a terminal and as JSON."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from refmap.analysis.audit.claimed import SHAPES
from refmap.analysis.audit.fit import distance, neighbourhood
from refmap.analysis.audit.results import Audit, AuditMatch, EvaluationAudit
from refmap.analysis.figures import number
from refmap.formats.logs.claims import COUNTS, Claim
from refmap.formats.readers.unjoined import counted
from refmap.kernel.dataset import Dataset
from refmap.protocols import PROTOCOLS
from refmap.report.documents import about_input, document
from refmap.report.terminal.comparison import by_reason, paragraph, settings_text
from refmap.report.terminal.console import say, table
from refmap.report.terminal.scores import conventions_in_brief

EVALUATIONS_SHOWN = 4
GROUPS_SHOWN = 5
CAUSES_SHOWN = 6
ROWS_SHOWN = 30
CLASSES_IN_A_MATRIX = 12
WEAK_EVIDENCE = 0.1
INDENT = "   "
FITTED = {
    "score-cut-off": "cut-off",
    "caps": "cap for each image and class",
    "image_cap": "cap for each image",
    "thresholds": "IoU threshold",
}
WITHIN = {
    "tie-order": "for some order of equal scores",
    "saved-files": "within what the files lose",
}


def audit_document(audit: Audit, dataset: Dataset) -> dict[str, Any]:
    """What ``refmap audit --json`` prints."""
    body = {
        **_evaluation(audit),
        "reproduced": audit.reproduced,
        "evaluations": [_evaluation(one) for one in audit.evaluations],
        "counts": audit.counts,
        "confusion_matrix": audit.confusion_matrix,
    }
    return document("audit", {**body, **about_input(dataset, audit.notices)})


def _evaluation(one: EvaluationAudit) -> dict[str, Any]:
    plain = "tool version task line claims conventions searched not_searched tried chance"
    return {
        **{name: getattr(one, name) for name in [*plain.split(), "chance_as_simple"]},
        "standard": {"protocol": one.standard, "values": one.standard_values},
        "matches": [_entry(match) for match in one.matches],
        "nearest": [_entry(near) for near in one.nearest],
    }


def _entry(explanation: AuditMatch) -> dict[str, Any]:
    plain = "protocol changes mistakes metric value group fitted repairs notes"
    readings = zip(explanation.claims, explanation.readings, strict=True)
    return {
        **{name: getattr(explanation, name) for name in plain.split()},
        "description": explanation.variant.label,
        "readings": [
            {"class_name": claim.class_name, "claim": claim.text, **reading._asdict()}
            | {"range": explanation.ranges.get(at)}
            for at, (claim, reading) in enumerate(readings)
        ],
    }


def counts_text(counts: Mapping[str, int], *, detections: bool = True) -> str:
    """How much was read."""
    nouns = {"images": "image", "classes": "class", "truths": "object"}
    parts = [counted(counts[name], noun) for name, noun in nouns.items()]
    parts += [counted(counts["detections"], "detection")] * detections
    return f"Read {', '.join(parts[:-1])} and {parts[-1]}."


def origin(tool: str | None, version: str | None, task: str | None, line: int | None) -> str:
    """Where some claims come from, as the end of a phrase."""
    of = f" for {SHAPES[task]}" if task else ""
    return f"{of} at line {line} of the log ({tool} {version or ''}".rstrip() + ")" if line else of


def print_audit(audit: Audit, dataset: Dataset) -> None:
    """For each evaluation: the claim and the standard's value, what fits, and the evidence."""
    say(counts_text(audit.counts))
    for evaluation in audit.evaluations[:EVALUATIONS_SHOWN]:
        say()
        _print_evaluation(evaluation)
    if len(audit.evaluations) > EVALUATIONS_SHOWN:
        say(f"\n--json lists all {len(audit.evaluations)} evaluations.")
    if audit.confusion_matrix and len(dataset.classes) <= CLASSES_IN_A_MATRIX:
        names = [*dataset.classes, "background"]
        say("\nThe run's confusion matrix, from these files. Each column is a true class:\n")
        rows = zip(names, audit.confusion_matrix, strict=True)
        table(["predicted", *names], [[name, *map(str, row)] for name, row in rows])


def _print_evaluation(audit: EvaluationAudit) -> None:
    # Two digits more than the claim has, so that the reader can check the fit.
    digits = max(6, *(min(_decimals(claim) + 2, 16) for claim in audit.claims))
    _print_claims(audit, digits)
    say()
    groups: dict[int, list[AuditMatch]] = defaultdict(list)
    for explanation in audit.matches or audit.nearest:
        groups[explanation.group].append(explanation)
    if not groups:
        say("Nothing fits.")
        return
    first, *later = groups.values()
    weakly = " well enough to be evidence" * all(reading.fit for reading in first[0].readings)
    nothing = f"Nothing fits{weakly}. The nearest:"
    say("Consistent with, simplest first:" if audit.matches else nothing)
    say()
    _print_first_group(first, digits)
    if later:
        say()
    for group in later[: GROUPS_SHOWN - 1]:
        alike = f" (and {len(group) - 1} like it)" if len(group) > 1 else ""
        say(_heading(group[0], digits) + alike)
    if len(groups) > GROUPS_SHOWN:
        say(f"In all, {len(groups)} distinct values fit; --json lists every explanation.")
    say()
    _print_evidence(audit)


def _decimals(claim: Claim) -> int:
    return round(-math.log10(claim.unit))


def _print_claims(audit: EvaluationAudit, digits: int) -> None:
    first = audit.claims[0]
    source = origin(audit.tool, audit.version, audit.task, audit.line)
    scale = "percentage" if first.percent else "fraction"
    if audit.line:
        paragraph(f"Claims: {counted(len(audit.claims), 'number')}{source}.")
    elif len(audit.claims) > 1 or first.metric in COUNTS:
        say(f"Claims: {counted(len(audit.claims), 'number')}{source}, read as {scale}s.")
    else:
        as_read = first.percent or first.value is None
        value = f" ({number(first.value, _decimals(first))})" if as_read else ""
        of = f" of {first.class_name}" if first.class_name else ""
        name = f"{first.metric or 'AP or AP50'}{of}{source}"
        say(f"Claim: {name} is {first.text}, read as a {scale}{value}.")
        if not first.percent and first.value and _decimals(first) <= 2:
            say(f"If it is a percentage, write {first.text}%.")
    if audit.conventions:
        paragraph(f"Set in every protocol: {settings_text(audit.conventions)}")
    values = ", ".join(f"{m}={number(v, digits)}" for m, v in audit.standard_values.items())
    paragraph(f"The standard, {audit.standard}, gives {values or 'no such number here'}.")


def _heading(explanation: AuditMatch, digits: int) -> str:
    claims, repaired = explanation.claims, " + ".join(explanation.repairs)
    name = f"{explanation.group}. {explanation.variant.label}"
    name += f", after the repair of {repaired}" * bool(repaired)
    if len(claims) > 1:
        fitted = sum(reading.fit is not None for reading in explanation.readings)
        within = [WITHIN[explanation.readings[at].fit or ""] for at in explanation.ranges]
        loosely = f" ({len(within)} of them {within[0]})" if within else ""
        unnamed = (
            r.metric for c, r in zip(claims, explanation.readings, strict=True) if not c.metric
        )
        name += f", with mAP as {headline}" if (headline := next(unnamed, None)) else ""
        return f"{name}: fits {fitted} of the {len(claims)} claims{loosely}"
    text = f"{name}: {explanation.metric} {number(explanation.value, digits)}"
    if fit := explanation.readings[0].fit:
        span = _range(explanation, 0, digits)
        return f"{text}, fits {WITHIN[fit]} ({span})" if span else f"{text}, fits if {fit}"
    gap = distance(claims[0], explanation.value)
    return f"{text}, off by {gap:.{digits}f}" if math.isfinite(gap) else text


def _range(explanation: AuditMatch, at: int, digits: int) -> str:
    return " to ".join(number(end, digits) for end in explanation.ranges.get(at, ()))


def _print_first_group(group: Sequence[AuditMatch], digits: int) -> None:
    first = group[0]
    say(_heading(first, digits))
    if first.protocol in PROTOCOLS:
        paragraph(f"The rules of {PROTOCOLS[first.protocol].stands_for}:", INDENT)
    paragraph(conventions_in_brief(first.variant.protocol), INDENT)
    for mistake in first.variant.mistakes:
        paragraph(f"{mistake.explanation} Seen in {mistake.seen_in}.", INDENT)
    for name, (low, high) in first.fitted.items():
        start = "above" if name == "score-cut-off" else "from"
        if low < high:
            paragraph(f"Any {FITTED[name]} {start} {low:g} up to {high:g} fits.", INDENT)
    for note in first.notes:
        paragraph(note, INDENT)
    _print_equivalents([one for one in group if one.variant != first.variant])
    if len(first.claims) > 1:
        say()
        _print_readings(first, digits)


def _print_readings(explanation: AuditMatch, digits: int) -> None:
    """Every overall claim; and those of classes if they are few, or else those that miss."""
    claims, readings = explanation.claims, explanation.readings
    shown = sorted(range(len(claims)), key=lambda at: claims[at].class_name is not None)
    if len(shown) > ROWS_SHOWN:
        shown = [at for at in shown if not claims[at].class_name or readings[at].fit != "rounded"]
    rows = []
    for at in shown[:ROWS_SHOWN]:
        claim, (metric, value, fit) = claims[at], readings[at]
        name = f"{claim.class_name}/{metric}" if claim.class_name else metric
        name += f" (maxDets={claim.cap})" if claim.cap else ""
        how = f"{fit}: {span}" if (span := _range(explanation, at, digits)) else fit or "no"
        exact = metric in COUNTS and fit and claim.unit == 1
        shown_value = number(value, 0 if metric in COUNTS else digits)
        rows.append([name, claim.text, shown_value, "equal" if exact else how])
    table(["metric", "claim", "value", "fits"], rows, align="lrrl")
    if rest := set(range(len(claims))) - set(shown[:ROWS_SHOWN]):
        fitting = sum(readings[at].fit is not None for at in rest)
        say(f"Of {len(rest)} more claims about classes, {fitting} fit; --json lists them.")


def _print_equivalents(others: Sequence[AuditMatch]) -> None:
    """One line for each cause, with the protocols under which it gives the same value."""
    causes: dict[str, dict[str, None]] = defaultdict(dict)
    for other in others:
        parts = [settings_text(other.changes), *(one.label for one in other.variant.mistakes)]
        causes[" + ".join(filter(None, parts))][other.protocol] = None
    if causes:
        say(f"{INDENT}On these files the claim cannot tell it from:")
    for cause, protocols in list(causes.items())[:CAUSES_SHOWN]:
        names = ", ".join(protocols)
        paragraph(f"- {cause}, under {names}" if cause else f"- {names}", INDENT, "  ")
    if len(causes) > CAUSES_SHOWN:
        say(f"{INDENT}- and {len(causes) - CAUSES_SHOWN} more, which --json lists")


def _print_evidence(audit: EvaluationAudit) -> None:
    wording = {
        "protocols": "protocol" + "s" * (audit.searched["protocols"] > 1),
        "changes": "with one convention changed",
        "mistakes": "with a mistake",
        "pairs": "with two of those",
        "fitted": "with a fitted cut-off, cap or threshold",
    }
    parts = [f"{n} {wording[kind]}" for kind, n in audit.searched.items() if n]
    paragraph(f"Searched: {', '.join(parts)}. They give {counted(audit.tried, 'distinct value')}.")
    for reason, names in by_reason(audit.not_searched).items():
        paragraph(f"Not searched: {', '.join(names)}: {reason}.")
    paragraph(_chance_text(audit))


def _chance_text(audit: EvaluationAudit) -> str:
    claim = audit.claims[0]
    reach = neighbourhood(claim) * (100 if claim.percent else 1)
    invented = f"the numbers with as many digits within {reach:g} of {claim.text}"
    if len(audit.claims) > 1:
        invented = "invented claims near these"
    text = (
        f"Chance of a lucky fit (lower is better): {_share(audit.chance)} of {invented} would fit"
    )
    if audit.chance_as_simple is None:
        return (
            f"{text}. The claim may come from other files, a subset (--set classes=...), or an"
            " evaluator that differs in more than two ways."
        )
    if _share(audit.chance_as_simple) != _share(audit.chance):
        text += f", and {_share(audit.chance_as_simple)} would fit an explanation as simple as 1"
    if audit.chance_as_simple > WEAK_EVIDENCE:
        return f"{text}. So the fit is weak evidence; more digits or metrics would strengthen it."
    return f"{text}."


def _share(share: float) -> str:
    return "under 0.1%" if share < 0.001 else f"{share:.1%}" if share < 0.1 else f"{share:.0%}"
