"""``refmap report``."""

from dataclasses import replace
from pathlib import Path

import click

from refmap.analysis.diff.diff import RESAMPLES, diff_under
from refmap.cli.options import (
    PATH,
    Chosen,
    Inputs,
    input_options,
    jobs_option,
    protocol_options,
    slice_option,
)
from refmap.cli.outputs import output_option
from refmap.cli.suggestions import Suggestions
from refmap.formats.output import write_whole
from refmap.report.diff_document import both_inputs
from refmap.report.page.analyses import analyse, other_protocols
from refmap.report.terminal.console import progress, tell, tell_input


@click.command("report")
@output_option
@click.option(
    "--against",
    type=PATH,
    metavar="B",
    help="Compare with a second model's detections. DETECTIONS are model A.",
)
@protocol_options
@click.option("--metric", metavar="NAME", help="With --against: the main metric (default: AP).")
@slice_option
@click.option(
    "--resamples",
    type=click.IntRange(min=0),
    help="Resamples for the intervals (default: 1000; 200 for a large run; 199 with --against).",
)
@click.option("--no-pictures", is_flag=True, help="Keep the image files out of the page.")
@jobs_option
@input_options
def command(
    inputs: Inputs,
    chosen: Chosen,
    output: Path,
    against: Path | None,
    metric: str | None,
    slice_key: str | None,
    resamples: int | None,
    no_pictures: bool,
    jobs: int | None,
) -> None:
    """Write one HTML page that says which classes are bad, and why.

    It has the errors that cost the most AP, each class with its curve and worst images, the
    confusion matrix, the best score thresholds, confidence intervals, and other protocols' values.

    With --against it shows all that `refmap diff` does, and the changed images side by side.
    """
    # Imported here, so that the help starts without Matplotlib.
    from refmap.report.page.api import check_page_path, require_no_metric
    from refmap.report.page.render import render_diff, render_page

    check_page_path(output)
    suggest = Suggestions(click.get_current_context())
    if against is None:
        require_no_metric(metric)
        dataset, resolved = inputs.load(), chosen.resolved
        with progress("analysing") as advance:
            found = analyse(
                dataset, resolved, slice=slice_key, resamples=resamples, jobs=jobs, progress=advance
            )
            others = other_protocols(dataset, resolved, jobs)
        tell_input(dataset, found.result.notices, resolved)
        with progress("drawing"):
            page = render_page(found, others, suggest, pictures=not no_pictures)
    else:
        datasets = inputs.load(), replace(inputs, detections=against).load()
        of_a, of_b = (chosen.for_dataset(dataset).resolved for dataset in datasets)
        with progress("comparing") as advance:
            compared = diff_under(
                datasets,
                (of_a, of_b),
                metric=metric or "AP",
                slice=slice_key,
                resamples=RESAMPLES if resamples is None else resamples,
                seed=0,
                jobs=jobs,
                progress=advance,
            )
        tell_input(both_inputs(compared), compared.notices, of_a)
        with progress("drawing"):
            page = render_diff(compared, suggest, pictures=not no_pictures)
    write_whole(output, page.encode())
    tell(f"wrote {output}")
