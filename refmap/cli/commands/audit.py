"""``refmap audit``."""

import os
import sys
from pathlib import Path
from typing import Any

import click

from refmap.analysis.audit.audit import audit
from refmap.analysis.audit.claims import is_number
from refmap.analysis.audit.summary import is_summary
from refmap.cli import options
from refmap.exceptions import InputError
from refmap.formats.protocol_file import parse_setting
from refmap.report.documents import to_json
from refmap.report.terminal.audit import audit_document, print_audit
from refmap.report.terminal.console import progress, tell_input

NOT_REPRODUCED = 1


@click.command("audit")
@click.option(
    "--claim",
    "claims",
    multiple=True,
    required=True,
    metavar="[METRIC=]NUMBER|FILE",
    help="A number as it was printed: 72.2, 72.2%, 0.722 or AP50=72.2. Repeat for more metrics"
    " of one evaluation. Or a pycocotools summary: its text, a file, or - for standard input.",
)
@click.option("--metric", metavar="NAME", help="The metric that is claimed (default: AP or AP50).")
@click.option(
    "--protocol",
    default="coco",
    show_default=True,
    metavar="NAME|FILE",
    help="The standard, whose number is shown beside the claim.",
)
@options.set_option
@options.iou_option
@options.jobs_option
@options.json_option
@options.input_options
def command(
    inputs: options.Inputs,
    claims: tuple[str, ...],
    settings: tuple[str, ...],
    as_json: bool,
    **given: Any,
) -> None:
    """Find the protocols, conventions and mistakes that are consistent with a number.

    --set and --iou say what you know already, and apply to every protocol that is tried.
    The exit status is 1 if nothing fits.
    """
    texts, conventions = [_text(claim) for claim in claims], dict(map(parse_setting, settings))
    dataset = inputs.load()
    with progress("searching") as advance:
        found = audit(dataset, texts, conventions=conventions, progress=advance, **given)
    tell_input(dataset, found.notices)
    if as_json:
        print(to_json(audit_document(found, dataset)))
    else:
        print_audit(found)
    if not found.matches:
        sys.exit(NOT_REPRODUCED)


def _text(claim: str) -> str:
    """The claim itself, or the summary in the file that it names."""
    # Path.exists raises on a name as long as a pasted summary.
    if claim != "-" and (is_number(claim) or not os.path.exists(claim)):  # noqa: PTH110
        return claim
    try:
        content = sys.stdin.buffer.read() if claim == "-" else Path(claim).read_bytes()
    except OSError as error:
        raise InputError(f"{claim}: {error.strerror}; name a file that holds a summary") from None
    # A log can hold anything around the summary, which is ASCII.
    text = content.decode("utf-8-sig", errors="replace")
    if not (is_summary(text) or is_number(text)):
        raise InputError(
            f"{'standard input' if claim == '-' else claim}: there is no pycocotools summary in"
            " it; give UTF-8 text with lines such as `Average Precision (AP) @[ IoU=0.50 | ...`"
        )
    return text
