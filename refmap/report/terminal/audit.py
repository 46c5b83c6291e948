"""An audit, as text for a terminal and as JSON."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from refmap.analysis.audit.claimed import SHAPES
from refmap.analysis.audit.fit import decimals
from refmap.analysis.audit.results import Audit, AuditMatch, EvaluationAudit
from refmap.analysis.figures import number
from refmap.formats.logs.claims import COUNTS
from refmap.formats.readers.unjoined import counted
from refmap.kernel.dataset import Dataset
from refmap.report.documents import about_input, document
from refmap.report.terminal.comparison import by_reason, paragraph, settings_text
from refmap.report.terminal.console import say, table
from refmap.report.terminal.scores import conventions_in_brief

FORMAT_VERSION = 2  # version 1 had `chance`, and no `candidates`
EVALUATIONS_SHOWN = 4
CAUSES_SHOWN = 6
ROWS_SHOWN = 30
CLASSES_IN_A_MATRIX = 12
INDENT = "  "
SEARCHED_IN_WORDS = {
    "choices": "with an ordinary choice",
    "changes": "with another convention",
    "mistakes": "with a mistake",
    "pairs": "with two of those",
}
FIELDS_IN_JSON = (
    *("verdict", "summary", "strength", "evidence", "tool", "version", "task", "line", "place"),
    *("claims", "conventions", "searched", "not_searched", "tried"),
)
FIELDS_OF_A_MATCH = (
    *("description", "protocol", "changes", "mistakes", "metric", "value", "group", "fitted"),
    *("repairs", "notes"),
)


def audit_document(audit: Audit, dataset: Dataset) -> dict[str, Any]:
    """Return what ``refmap audit --json`` prints."""
    body = {
        "format_version": FORMAT_VERSION,
        **_evaluation_document(audit),
        "reproduced": audit.reproduced,
        "evaluations": [_evaluation_document(one) for one in audit.evaluations],
        "counts": audit.counts,
        "confusion_matrix": audit.confusion_matrix,
    }
    return document("audit", {**body, **about_input(dataset, audit.notices)})


def _evaluation_document(one: EvaluationAudit) -> dict[str, Any]:
    """Return the JSON of the audit of one evaluation."""
    return {
        **{name: getattr(one, name) for name in FIELDS_IN_JSON},
        "standard": {"protocol": one.standard, "values": one.standard_values},
        "gap": [part._asdict() for part in one.gap],
        "deciding": one.deciding and one.deciding._asdict(),
        "matches": [_match_document(match) for match in one.matches],
        "candidates": [_match_document(candidate) for candidate in one.candidates],
        "nearest": [_match_document(near) for near in one.nearest],
    }


def _match_document(match: AuditMatch) -> dict[str, Any]:
    """Return the JSON of one evaluator, with what it gives for each claim."""
    readings = zip(match.claims, match.readings, strict=True)
    return {
        **{name: getattr(match, name) for name in FIELDS_OF_A_MATCH},
        "readings": [
            {"class_name": claim.class_name, "claim": claim.text, **reading._asdict()}
            | {"range": match.ranges.get(index)}
            for index, (claim, reading) in enumerate(readings)
        ],
    }


def counts_text(counts: Mapping[str, int], *, detections: bool = True) -> str:
    """Say how many images, classes, objects and detections were read."""
    nouns = {"images": "image", "classes": "class", "truths": "object"}
    if detections:
        nouns["detections"] = "detection"
    parts = [counted(counts[name], noun) for name, noun in nouns.items()]
    return f"Read {', '.join(parts[:-1])} and {parts[-1]}."


def print_audit(audit: Audit, dataset: Dataset) -> None:
    """Print the verdict on each evaluation, followed by what it rests on."""
    for evaluation in audit.evaluations[:EVALUATIONS_SHOWN]:
        _print_evaluation(evaluation)
        say()
    if len(audit.evaluations) > EVALUATIONS_SHOWN:
        say(f"--json lists all {len(audit.evaluations)} evaluations.")
    say(counts_text(audit.counts))
    if audit.confusion_matrix and len(audit.confusion_matrix) == len(dataset.classes) + 1:
        _print_confusion_matrix(audit.confusion_matrix, dataset.classes)


def _print_confusion_matrix(counts: list[list[int]], classes: Sequence[str]) -> None:
    """Print a YOLO run's confusion matrix, unless it has too many classes for a terminal."""
    if len(classes) <= CLASSES_IN_A_MATRIX:
        names = [*classes, "background"]
        say("\nThe run's confusion matrix, from these files. Each column is a true class:\n")
        rows = zip(names, counts, strict=True)
        table(["predicted", *names], [[name, *map(str, row)] for name, row in rows])


def _print_evaluation(audit: EvaluationAudit) -> None:
    """Print the summary of one evaluation, then its match, its candidates or the nearest miss."""
    # Two digits more than the claim has, so that the reader can check the fit.
    digits = max(6, *(min(decimals(claim) + 2, 16) for claim in audit.claims))
    paragraph(audit.summary)
    say()
    if audit.matches:
        _print_evaluator("Match", audit.matches[0], digits)
        others = [one for one in audit.matches if one.description != audit.matches[0].description]
        _print_causes("These fit just as well:", others)
        if audit.matches[0].variant.departures:
            _print_causes("These fit too, but are less simple:", audit.candidates)
    elif audit.candidates:
        _print_causes("Candidates, none of which is shown to be the cause:", audit.candidates)
        _print_deciding_number(audit)
    elif audit.nearest:
        _print_evaluator("Nearest, but no match", audit.nearest[0], digits)
    _print_scope(audit)


def _print_evaluator(heading: str, match: AuditMatch, digits: int) -> None:
    """Print one evaluator's rules, and its value beside each claim."""
    paragraph(f"{heading}: {match.description}", hanging=INDENT)
    paragraph(conventions_in_brief(match.variant.protocol), INDENT)
    for mistake in match.variant.mistakes:
        if not mistake.keeps_scores:
            paragraph(f"{mistake.explanation} Seen in {mistake.seen_in}.", INDENT)
    for name, (low, high) in match.fitted.items():
        if low < high:
            paragraph(f"The claims fit for {name} from {low:g} to {high:g}.", INDENT)
    for note in match.notes:
        paragraph(note, INDENT)
    say()
    _print_readings(match, digits)
    say()


def _print_readings(match: AuditMatch, digits: int) -> None:
    """Print a table of the claimed numbers, with an evaluator's value for each and if it fits.

    If there are too many rows, the claims about single classes that fit by plain rounding are left
    out first.
    """
    claims, readings = match.claims, match.readings
    shown = sorted(range(len(claims)), key=lambda index: claims[index].class_name is not None)
    if len(shown) > ROWS_SHOWN:
        shown = [i for i in shown if not claims[i].class_name or readings[i].fit != "rounded"]
    rows = []
    for index in shown[:ROWS_SHOWN]:
        claim, (metric, value, fit) = claims[index], readings[index]
        name = f"{claim.class_name}/{metric}" if claim.class_name else metric
        name += f" (maxDets={claim.cap})" if claim.cap else ""
        how: str = fit or "no"
        if index in match.ranges:
            how += ": " + " to ".join(number(end, digits) for end in match.ranges[index])
        elif fit and metric in COUNTS and claim.unit == 1:
            how = "equal"
        rows.append([name, claim.text, number(value, 0 if metric in COUNTS else digits), how])
    table(["metric", "claim", "value", "fits"], rows, align="lrrl")
    if rest := set(range(len(claims))) - set(shown[:ROWS_SHOWN]):
        fitting = sum(readings[index].fit is not None for index in rest)
        say(f"Of {len(rest)} more claims about classes, {fitting} fit; --json lists them.")


def _print_causes(heading: str, evaluators: Sequence[AuditMatch]) -> None:
    """Print one line for each cause, with the protocols under which it fits."""
    protocols: dict[str, dict[str, None]] = defaultdict(dict)
    for one in evaluators:
        protocols[one.description.removeprefix(one.protocol)][one.protocol] = None
    if not protocols:
        return
    say(heading)
    for cause, names in list(protocols.items())[:CAUSES_SHOWN]:
        paragraph(f"- {(' or ' if cause else ', ').join(names)}{cause}", hanging=INDENT)
    if len(protocols) > CAUSES_SHOWN:
        say(f"- and {len(protocols) - CAUSES_SHOWN} more, which --json lists")
    say()


def _print_deciding_number(audit: EvaluationAudit) -> None:
    """Print what each candidate predicts for the number that would decide between them.

    A candidate is an evaluator that fits the claims but is not shown to be their cause. The user
    can look that number up in the original log.
    """
    if audit.deciding:
        name, values = audit.deciding
        places = 0 if name.rpartition("/")[2] in COUNTS else 4
        table(["if it was", f"{name} is"], [[k, number(v, places)] for k, v in values.items()])
        say()


def _print_scope(audit: EvaluationAudit) -> None:
    """Print where the claims were read, and what was and was not searched."""
    first, text = audit.claims[0], f"Claims: {counted(len(audit.claims), 'number')}"
    text += f" for {SHAPES[audit.task]}" if audit.task else ""
    if audit.place:
        tool = " ".join(filter(None, [audit.tool, audit.version]))
        text += f" at {audit.place}" + (f", printed by {tool}" if tool else "")
    elif first.metric not in COUNTS:
        text += ", read as " + ("percent" if first.percent else "fractions of 1")
    paragraph(f"{text}.")
    named = (c for c in audit.claims if c.written_as and not c.class_name and audit.place)
    if taken := ", ".join(f"{claim.written_as} as {claim.name}" for claim in named):
        paragraph(f"Taken by name: {taken}.")
    if audit.conventions:
        paragraph(f"Set in every protocol: {settings_text(audit.conventions)}")
    parts = [counted(audit.searched["protocols"], "protocol")]
    parts += [f"{n} {words}" for k, words in SEARCHED_IN_WORDS.items() if (n := audit.searched[k])]
    paragraph(f"Searched: {', '.join(parts)}.")
    if not audit.matches:
        for reason, names in by_reason(audit.not_searched).items():
            paragraph(f"Not searched: {', '.join(names)}: {reason}.")
