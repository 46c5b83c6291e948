"""``refmap report``."""

import shlex
from pathlib import Path

import click
from click.core import ParameterSource

from refmap.cli.options import Chosen, Inputs, input_options, jobs_option, protocol_options
from refmap.cli.outputs import check_output, output_option
from refmap.exceptions import InputError
from refmap.formats.output import write_whole
from refmap.report.page_analyses import analyse
from refmap.report.terminal.console import progress, tell, tell_input

resamples_option = click.option(
    "--resamples",
    type=click.IntRange(min=0),
    help="Resamples of the images for the intervals (default: 1000, or 200 for a large run).",
)


@click.command("report")
@output_option
@protocol_options
@resamples_option
@jobs_option
@input_options
def command(
    inputs: Inputs, chosen: Chosen, output: Path, resamples: int | None, jobs: int | None
) -> None:
    """Write one self-contained HTML page.

    It has the metrics with their protocol, the notices, how firm AP is, the other protocols'
    values, the errors, each class, the plots, and what is needed to reproduce it.
    """
    from refmap.report.page import render_page

    check_output("output")
    if output.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{output}: the report is an HTML page; end the name in .html")
    dataset = inputs.load()
    with progress("analysing") as advance:
        found = analyse(dataset, *chosen, resamples=resamples, jobs=jobs, progress=advance)
    tell_input(dataset, found.result.notices)
    with progress("drawing"):
        write_whole(output, render_page(found, _as_typed(click.get_current_context())))
    tell(f"wrote {output}")


def _as_typed(context: click.Context) -> str:
    """The command for a POSIX shell, without the options that leave the page as it is."""
    arguments, options = [], []
    for parameter in context.command.params:
        name = str(parameter.name)
        given = context.get_parameter_source(name) is ParameterSource.COMMANDLINE
        if not given or name in ("output", "jobs"):
            continue
        value, flag = context.params[name], parameter.opts[-1]
        if isinstance(parameter, click.Argument):
            arguments.append(f"./{value}" if str(value).startswith("-") else str(value))
        elif value is True:
            options.append(flag)
        else:
            for one in value if parameter.multiple else [value]:
                options += [flag, str(one)]
    return shlex.join(["refmap", "report", *arguments, *options, "-o", "report.html"])
