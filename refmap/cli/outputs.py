"""What the commands that write a file share."""

import click

from refmap.cli.options import PATH
from refmap.formats.output import writable

output_option = click.option(
    "-o", "--output", type=PATH, required=True, metavar="FILE", help="The file to write."
)


def check_output(parameter: str) -> None:
    """Refuse, before the long work, an output that cannot be written or is also an input."""
    writable(click.get_current_context().params[parameter])
