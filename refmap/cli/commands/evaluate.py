"""``refmap evaluate``."""

import click

from refmap.api import evaluate
from refmap.cli.options import Chosen, Inputs, input_options, json_option, protocol_options
from refmap.report.documents import result_document, to_json
from refmap.report.terminal.console import progress, tell_input
from refmap.report.terminal.scores import print_scores


@click.command("evaluate")
@protocol_options
@click.option("--metric", metavar="NAME", help="Compute this metric alone, such as AP50.")
@json_option
@input_options
def command(inputs: Inputs, chosen: Chosen, metric: str | None, as_json: bool) -> None:
    """Score DETECTIONS against TRUTH.

    Each is a COCO JSON file, or a folder of VOC, YOLO or per-image text files.
    """
    dataset = inputs.load()
    with progress("evaluating") as advance:
        result = evaluate(dataset, chosen.protocol, metric=metric, progress=advance)
    tell_input(dataset, result.notices)
    if as_json:
        print(to_json(result_document(result, chosen.name)))
    else:
        print_scores(result, chosen.name)
