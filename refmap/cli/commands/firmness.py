"""``refmap firmness``."""

from dataclasses import replace
from pathlib import Path

import click

from refmap.analysis.effects import input_notices
from refmap.analysis.uncertainty.firmness import firmness
from refmap.cli.options import (
    PATH,
    Chosen,
    Inputs,
    input_options,
    jobs_option,
    json_option,
    protocol_options,
)
from refmap.report.documents import to_json
from refmap.report.terminal.console import progress, tell_input
from refmap.report.terminal.firmness import firmness_document, print_firmness
from refmap.steps import evaluate


@click.command("firmness")
@protocol_options
@click.option("--metric", default="AP", show_default=True, metavar="NAME", help="Metric to test.")
@click.option(
    "--against",
    type=PATH,
    metavar="OTHER_DETECTIONS",
    help="A second model's detections. The difference is the first model minus the second.",
)
@click.option(
    "--resamples",
    type=click.IntRange(min=0),
    default=1000,
    show_default=True,
    help="Number of bootstrap resamples of the images; 0 leaves out the confidence interval.",
)
@click.option(
    "--seed",
    type=click.IntRange(min=0),
    default=0,
    show_default=True,
    help="The seed of the random resamples.",
)
@jobs_option
@json_option
@input_options
def command(
    inputs: Inputs,
    chosen: Chosen,
    metric: str,
    against: Path | None,
    resamples: int,
    seed: int,
    jobs: int | None,
    as_json: bool,
) -> None:
    """Show how far a metric moves with ties, rounding and the choice of images.

    With --against, show whether one model is really better than another.
    """
    dataset = inputs.load()
    other = None if against is None else replace(inputs, detections=against).load()
    with progress("resampling") as advance:
        found = firmness(
            dataset,
            chosen.protocol,
            metric=metric,
            against=other,
            resamples=resamples,
            seed=seed,
            jobs=jobs,
            progress=advance,
        )
    notices = input_notices(dataset, evaluate(dataset, chosen.protocol, only=[found.metric]))
    notices += found.notices
    if other is not None:
        sources = [replace(s, role="against") for s in other.sources if s.role == "detections"]
        notices += tuple(notice for notice in other.notices if notice not in dataset.notices)
        dataset = replace(dataset, sources=(*dataset.sources, *sources))
    tell_input(dataset, notices, chosen.resolved)
    if as_json:
        print(to_json(firmness_document(found, chosen.resolved, dataset, notices)))
    else:
        print_firmness(found, chosen.name)
