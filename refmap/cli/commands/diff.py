"""``refmap diff``."""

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
    json_option,
    protocol_options,
    slice_option,
)
from refmap.cli.outputs import one_style, table_option
from refmap.report.diff_document import as_json as json_text
from refmap.report.diff_document import both_inputs
from refmap.report.markup import Style
from refmap.report.paper import as_table
from refmap.report.terminal.console import progress, tell_input
from refmap.report.terminal.diff import print_diff


@click.command("diff")
@click.argument("b", type=PATH)
@protocol_options
@click.option("--metric", default="AP", show_default=True, metavar="NAME", help="The main metric.")
@slice_option
@click.option(
    "--fail-if-worse", is_flag=True, help="Exit 1 if the main metric's interval lies below 0."
)
@click.option(
    "--resamples",
    type=int,
    default=RESAMPLES,
    show_default=True,
    help="Random swaps of the models' outputs that the intervals rest on.",
)
@click.option(
    "--seed", type=int, default=0, show_default=True, help="The seed of the random swaps."
)
@click.option(
    "--top",
    type=click.IntRange(min=1),
    default=10,
    show_default=True,
    help="How many classes and images to list.",
)
@jobs_option
@json_option
@table_option
@input_options
def command(
    inputs: Inputs,
    b: Path,
    chosen: Chosen,
    metric: str,
    slice_key: str | None,
    fail_if_worse: bool,
    resamples: int,
    seed: int,
    top: int,
    jobs: int | None,
    as_json: bool,
    style: Style | None,
) -> None:
    """Say whether the detections B are better than A, and where.

    It compares each metric, class and size, the objects that were won and lost, and the kinds of
    error. Each difference is B minus A, with a 95% interval for the choice of test images.
    """
    one_style(as_json, style)
    datasets = inputs.load(), replace(inputs, detections=b).load()
    first, second = (chosen.for_dataset(dataset).resolved for dataset in datasets)
    with progress("comparing") as advance:
        found = diff_under(
            datasets,
            (first, second),
            metric=metric,
            slice=slice_key,
            resamples=resamples,
            seed=seed,
            jobs=jobs,
            progress=advance,
        )
    tell_input(both_inputs(found), found.notices, first)
    if as_json:
        print(json_text(found))
    elif style:
        print(as_table(found, style), end="")
    else:
        print_diff(found, top)
    if fail_if_worse and found.is_worse:
        click.get_current_context().exit(1)


# `input_options` names the first file of detections, and B comes after it.
command.params.append(command.params.pop(0))
next(each for each in command.params if each.name == "detections").metavar = "A"
