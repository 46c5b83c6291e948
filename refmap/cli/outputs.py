"""What the commands that write a file share."""

from os.path import exists, isdir, isfile  # Path's own raise on a name that is too long
from pathlib import Path

import click

from refmap.cli.options import PATH
from refmap.kernel.dataset import InputError

output_option = click.option(
    "-o", "--output", type=PATH, required=True, metavar="FILE", help="The file to write."
)


def check_output(parameter: str) -> None:
    """Refuse, before the long work, a file that cannot be written or that is one of the inputs."""
    given = dict(click.get_current_context().params)
    output: Path = given.pop(parameter)
    # The file is replaced by a rename, which would put it in the place of a device or a pipe.
    if (exists(output) and not isfile(output)) or not isdir(output.parent):  # noqa: PTH110, PTH112, PTH113
        raise InputError(f"{output}: cannot be written; name a plain file in a folder that exists")
    inputs = [v for name, v in given.items() if isinstance(v, Path) or name == "protocol"]
    if output.resolve() in [Path(one).resolve() for one in inputs]:
        raise InputError(f"{output}: this is one of the inputs; write to another file")
