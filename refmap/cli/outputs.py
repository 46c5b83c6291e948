"""What the commands that write a file share."""

from pathlib import Path

import click

from refmap.cli.options import PATH
from refmap.exceptions import InputError
from refmap.formats.output import writable

output_option = click.option(
    "-o", "--output", type=PATH, required=True, metavar="FILE", help="The file to write."
)


def check_output(parameter: str) -> None:
    """Refuse, before the long work, a file that cannot be written or that is one of the inputs."""
    given = dict(click.get_current_context().params)
    output: Path = given.pop(parameter)
    inputs = [v for name, v in given.items() if isinstance(v, Path) or name == "protocol"]
    if writable(output) in [Path(one).resolve() for one in inputs]:
        raise InputError(f"{output}: this is one of the inputs; write to another file")
