"""``refmap explain``."""

from pathlib import Path

import click

from refmap.analysis.completion import completed
from refmap.analysis.explain.decisions import check_size
from refmap.analysis.explain.explain import Explainer
from refmap.analysis.explain.operating_points import operating_points
from refmap.api import evaluate
from refmap.cli.options import (
    PATH,
    Chosen,
    Inputs,
    input_options,
    json_option,
    protocol_options,
)
from refmap.cli.outputs import check_output
from refmap.formats.output import writing
from refmap.kernel.evaluate import Result
from refmap.report.decisions_csv import write_decisions
from refmap.report.documents import to_json
from refmap.report.terminal.console import progress, tell, tell_input
from refmap.report.terminal.explain.explanation import analysis_document, print_explanation

size_option = click.option(
    "--size", default="", metavar="NAME", help="An area range of the protocol, such as s, m or l."
)


def evaluate_ap(inputs: Inputs, chosen: Chosen, size: str) -> Result:
    """Load the files and compute the AP that ``refmap explain`` or ``refmap errors`` breaks down.

    ``size`` names an area range, or is empty for all areas. Notices about the input are printed.
    """
    check_size(chosen.protocol, size)
    dataset = inputs.load()
    with progress("evaluating"):
        result = evaluate(dataset, chosen.protocol, metric=f"AP{size}")
        result = completed(dataset, result, chosen.resolved)
    tell_input(dataset, result.notices, chosen.resolved)
    return result


@click.command("explain")
@protocol_options
@click.option("--class", "class_name", metavar="NAME", help="Explain this class alone.")
@click.option(
    "--image",
    metavar="NAME",
    help="Explain one image, given by its COCO id, or by its file name without the extension.",
)
@size_option
@click.option(
    "--score", type=float, metavar="S", help="Score threshold (default: that of the best F1)."
)
@click.option("--all", "everything", is_flag=True, help="Print every class and row, however many.")
@click.option(
    "--csv",
    "csv_file",
    type=PATH,
    metavar="FILE",
    help="Also write the outcome of every box to this CSV file.",
)
@json_option
@input_options
def command(
    inputs: Inputs,
    chosen: Chosen,
    class_name: str | None,
    image: str | None,
    size: str,
    score: float | None,
    everything: bool,
    csv_file: Path | None,
    as_json: bool,
) -> None:
    """Show each decision, and AP worked out.

    Gives the ranked detections with their outcomes and the reasons, the missed objects, AP term by
    term, and precision, recall and F1 at one score. It shows the protocol's lowest IoU threshold,
    or that of --iou.
    """
    if csv_file is not None:
        check_output("csv_file")
    result = evaluate_ap(inputs, chosen, size)
    with progress("explaining"):
        points = operating_points(result, score=score, size=size)
        explainer = Explainer(result, class_name, image, size=size)
        if csv_file is not None:
            with writing(csv_file) as file:
                write_decisions(explainer, file)
    if csv_file is not None:
        tell(f"wrote {csv_file}")
    if as_json:
        explanation = explainer.explanation()
        more = {"metrics": result.metrics, "operating_points": points}
        print(to_json(analysis_document("explanation", explanation, result, chosen.name, **more)))
    else:
        print_explanation(explainer, points, chosen.name, everything=everything)
