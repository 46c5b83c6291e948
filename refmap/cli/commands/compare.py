"""``refmap compare``."""

from typing import Any

import click

from refmap.analysis.compare.compare import compare
from refmap.cli import options
from refmap.formats.protocol_file import parse_setting
from refmap.report.documents import to_json
from refmap.report.terminal.comparison import comparison_document, print_comparison
from refmap.report.terminal.console import progress, tell_input


@click.command("compare")
@click.option("--from", "from_protocol", metavar="NAME|FILE", help="The protocol to start from.")
@click.option("--to", "to_protocol", metavar="NAME|FILE", help="The protocol to end at.")
@click.option(
    "--metric",
    metavar="NAME",
    help="The metric (default: AP50, or AP if another IoU threshold is set).",
)
@click.option("--protocol", metavar="NAME|FILE", help="A protocol file to add to the list.")
@options.set_option
@options.iou_option
@options.exact_option
@options.jobs_option
@options.json_option
@options.input_options
def command(
    inputs: options.Inputs, settings: tuple[str, ...], exact: bool, as_json: bool, **given: Any
) -> None:
    """Show every protocol's number, or split the gap between two by convention.

    --set, --iou and --exact apply to every protocol that is compared.
    """
    conventions = dict(map(parse_setting, settings)) | ({"arithmetic": "exact"} if exact else {})
    dataset = inputs.load()
    with progress("comparing") as advance:
        found = compare(dataset, conventions=conventions, progress=advance, **given)
    tell_input(dataset, found.notices)
    if as_json:
        print(to_json(comparison_document(found, dataset)))
    else:
        print_comparison(found)
