"""``refmap audit``."""

import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from refmap.analysis.audit.audit import audit
from refmap.analysis.audit.laws.check import check_log
from refmap.cli import options
from refmap.exceptions import InputError
from refmap.formats import files
from refmap.formats.limits import MIB
from refmap.formats.logs.read import KNOWN_TOOLS, MOST_BYTES, decoded, read_log
from refmap.formats.logs.typed import is_typed
from refmap.formats.protocol_file import parse_setting
from refmap.lookup import resolve
from refmap.report.documents import to_json
from refmap.report.terminal.audit import audit_document, print_audit
from refmap.report.terminal.console import progress, tell_input
from refmap.report.terminal.laws import laws_document, print_laws

NOT_REPRODUCED = 1


@click.command("audit")
@click.option(
    "--claim",
    "claims",
    multiple=True,
    required=True,
    metavar="[NAME=]NUMBER|LOG",
    help="A log: a file, a notebook, its text, or - for standard input. Or a number as it was"
    " printed: 72.2, 72.2%, AP50=0.722, segm/AP=34.6, cat=0.710 or P=0.919. Repeat for more"
    " numbers of one evaluation.",
)
@click.option("--metric", metavar="NAME", help="The metric that is claimed (default: AP or AP50).")
@click.option(
    "--protocol",
    metavar="NAME|FILE",
    help="The standard, whose number is shown beside the claim (default: the files decide).",
)
@options.set_option
@options.iou_option
@options.jobs_option
@options.json_option
@options.optional_inputs
def command(
    inputs: options.Inputs | None,
    claims: tuple[str, ...],
    settings: tuple[str, ...],
    as_json: bool,
    **given: Any,
) -> None:
    """Find the evaluator, with its settings and any mistakes, that gave a published number.

    --set and --iou say what you know already, and apply to every protocol that is tried.
    Without DETECTIONS, the numbers are checked against each other, and against TRUTH if it is
    given. The exit status is 1 if nothing matches, if the audit is inconclusive, or if the
    numbers are impossible.
    """
    texts, conventions = [_read(claim) for claim in claims], dict(map(parse_setting, settings))
    if inputs is None or inputs.detections is None:
        if conventions or given["iou"] is not None:
            raise InputError("--set and --iou need detections to score; give DETECTIONS too")
        checked = check_log(texts, given["metric"], inputs.load() if inputs else None)
        if as_json:
            print(to_json(laws_document(checked)))
        else:
            print_laws(checked)
        sys.exit(NOT_REPRODUCED if checked.verdict == "impossible" else 0)
    refusal = None
    try:
        dataset = inputs.load()
    except InputError as error:
        # Unknown ids and negative sizes are bad input, unless a repair then gives the claim.
        refusal, dataset = error, replace(inputs.load(strict=False), inverted=None)
    with progress("searching") as advance:
        found = audit(dataset, texts, conventions=conventions, progress=advance, **given)
    if refusal and not (found.matches and found.matches[0].repairs):
        raise refusal
    tell_input(dataset, found.notices, None if given["protocol"] else resolve(None, dataset))
    if as_json:
        print(to_json(audit_document(found, dataset)))
    else:
        print_audit(found, dataset)
    if not found.reproduced:
        sys.exit(NOT_REPRODUCED)


def _read(claim: str) -> str:
    """Return the claim itself, or else the text of the file or the stream that it names."""
    # Path.exists raises on a name as long as a pasted summary.
    if claim != "-" and (not os.path.exists(claim) or _is_number(claim)):  # noqa: PTH110
        return claim
    name = "standard input" if claim == "-" else claim
    if claim != "-":
        content = files.read(Path(claim), MOST_BYTES).data
    elif len(content := sys.stdin.buffer.read(MOST_BYTES + 1)) > MOST_BYTES:
        raise InputError(
            f"{name}: it is larger than the limit of {MOST_BYTES // MIB} MiB for a log; give the"
            " part that holds the evaluation"
        )
    text = decoded(content)
    try:
        evaluations = read_log(text)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    if not evaluations and not _is_number(text):
        raise InputError(
            f"{name}: it holds no evaluation as it is printed by {KNOWN_TOOLS}; give its numbers"
            " one by one, as in --claim AP50=0.697"
        )
    return text


def _is_number(text: str) -> bool:
    """Return whether the text is a typed claim, and not a path such as ``runs/epoch 12``.

    If a file has that name, the text is a claim only if it has no letter, as ``72.2`` has none.
    """
    return is_typed(text) and (not os.path.isfile(text) or not any(map(str.isalpha, text)))  # noqa: PTH113
