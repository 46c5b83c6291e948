"""``refmap errors``."""

import click

from refmap.analysis.explain.decisions import overlap_name
from refmap.analysis.explain.errors import BACKGROUND_IOU, analyse_errors
from refmap.cli.commands.explain import evaluate_ap, size_option
from refmap.cli.options import Chosen, Inputs, input_options, json_option, protocol_options
from refmap.report.documents import to_json
from refmap.report.terminal.console import progress
from refmap.report.terminal.errors import print_errors
from refmap.report.terminal.explain.explanation import analysis_document, print_scope


@click.command("errors")
@protocol_options
@size_option
@click.option(
    "--background",
    default=BACKGROUND_IOU,
    show_default=True,
    metavar="B",
    help="A false positive is a background error if its IoU with every object is below B.",
)
@json_option
@input_options
def command(inputs: Inputs, chosen: Chosen, size: str, background: float, as_json: bool) -> None:
    """Count each kind of error, and the AP that it costs.

    The kinds are TIDE's: localisation, class, both, duplicate, background and missed. It shows
    the protocol's lowest IoU threshold, or that of --iou.
    """
    result = evaluate_ap(inputs, chosen, size)
    with progress("sorting errors"):
        analysis = analyse_errors(result, size=size, background=background)
    if as_json:
        print(to_json(analysis_document("errors", analysis, result, chosen.name)))
    else:
        print_scope(result, chosen.name, analysis.iou, size)
        print_errors(analysis, overlap_name(result.protocol))
