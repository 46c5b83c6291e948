"""What the commands that write a file or a table share."""

from typing import get_args

import click

from refmap.cli.options import PATH
from refmap.exceptions import InputError
from refmap.formats.output import writable
from refmap.report.markup import Style

output_option = click.option(
    "-o", "--output", type=PATH, required=True, metavar="FILE", help="The file to write."
)
table_option = click.option(
    "--table",
    "style",
    type=click.Choice(get_args(Style)),
    help="Print a table for a paper, with a sentence that states the protocol.",
)


def one_style(as_json: bool, style: Style | None) -> None:
    """Refuse to print both JSON and a table."""
    if as_json and style:
        raise InputError("--json and --table each replace the usual output; give only one")


def check_output(parameter: str) -> None:
    """Refuse, before the long work, an output that cannot be written or is also an input."""
    writable(click.get_current_context().params[parameter])
