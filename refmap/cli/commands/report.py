"""``refmap report``."""

from dataclasses import replace
from pathlib import Path

import click

from refmap.cli.options import (
    Chosen,
    Inputs,
    completed,
    input_options,
    jobs_option,
    protocol_options,
)
from refmap.cli.outputs import check_output, output_option
from refmap.cli.suggestions import Suggestions
from refmap.exceptions import InputError
from refmap.formats.output import write_whole
from refmap.report.page.analyses import analyse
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
@click.option("--no-pictures", is_flag=True, help="Keep the image files out of the page.")
@jobs_option
@input_options
def command(
    inputs: Inputs,
    chosen: Chosen,
    output: Path,
    resamples: int | None,
    no_pictures: bool,
    jobs: int | None,
) -> None:
    """Write one HTML page that says which classes are bad, and why.

    It has the errors that cost the most AP, each class with its curve and worst images, the
    confusion matrix, the best score thresholds, how firm AP is, and other protocols' values.
    """
    from refmap.report.page.render import render_page

    check_output("output")
    if output.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{output}: the report is an HTML page; end the name in .html")
    dataset = inputs.load()
    with progress("analysing") as advance:
        found = analyse(
            dataset, chosen.name, chosen.protocol, resamples=resamples, jobs=jobs, progress=advance
        )
        found = replace(found, result=completed(dataset, found.result, chosen))
    tell_input(dataset, found.result.notices, chosen.resolved)
    suggest = Suggestions(click.get_current_context())
    with progress("drawing"):
        write_whole(output, render_page(found, suggest, pictures=not no_pictures))
    tell(f"wrote {output}")
