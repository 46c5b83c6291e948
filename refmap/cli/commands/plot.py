"""``refmap plot``."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from refmap.analysis.compare.compare import compare
from refmap.analysis.completion import completed
from refmap.analysis.explain.errors import analyse_errors
from refmap.analysis.uncertainty.firmness import firmness
from refmap.api import evaluate
from refmap.cli.options import PATH, Chosen, Inputs, input_options, protocol_options
from refmap.cli.outputs import check_output, output_option
from refmap.exceptions import InputError
from refmap.formats.output import mark_read
from refmap.formats.protocol_file import parse_setting
from refmap.kernel.dataset import Dataset, Notice
from refmap.report.page.analyses import usual_resamples
from refmap.report.terminal.console import progress, tell, tell_input

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Each kind, with the options that it reads besides those that all of them do.
KINDS = {
    "precision-recall": {"protocol", "class_name"},
    "iou-histogram": {"protocol", "class_name"},
    "ap-by-threshold": {"protocol", "class_name"},
    "error-breakdown": {"protocol"},
    "class-ap": {"protocol", "metric", "resamples"},
    "confusion": {"protocol", "score"},
    "waterfall": {"from_protocol", "to_protocol", "metric"},
    "image-boxes": {"protocol", "class_name", "image", "picture", "min_score"},
}
REQUIRED = {"from_protocol", "to_protocol", "image"}


@click.command("plot")
@output_option
@protocol_options
@click.option("--class", "class_name", metavar="NAME", help="Draw this class alone.")
@click.option(
    "--image",
    metavar="NAME",
    help="For image-boxes: its COCO id, or its file name without the extension.",
)
@click.option(
    "--picture", type=PATH, metavar="FILE", help="For image-boxes: the picture to draw on."
)
@click.option("--min-score", type=float, metavar="S", help="For image-boxes: hide lower scores.")
@click.option("--score", type=float, metavar="S", help="For confusion: the score threshold.")
@click.option(
    "--from",
    "from_protocol",
    metavar="NAME|FILE",
    help="For waterfall: the protocol to start from.",
)
@click.option(
    "--to", "to_protocol", metavar="NAME|FILE", help="For waterfall: the protocol to end at."
)
@click.option("--metric", metavar="NAME", help="For class-ap and waterfall: the metric to draw.")
@click.option(
    "--resamples",
    type=click.IntRange(min=0),
    help="For class-ap: resamples for the intervals (default: 1000, or 200 for a large run).",
)
@input_options
def command(inputs: Inputs, chosen: Chosen, kind: str, output: Path, **given: Any) -> None:
    """Draw one plot, as PNG or SVG.

    \b
    KIND is one of:
      precision-recall  the raw curve, its envelope and the sample points
      iou-histogram     the IoU of the true positives
      ap-by-threshold   AP against the IoU threshold
      error-breakdown   the AP that each kind of error costs
      class-ap          each class's AP, with its interval
      confusion         the confusion matrix
      waterfall         the gap between two protocols, by convention
      image-boxes       one image's boxes or shapes, by outcome
    """
    import matplotlib.style

    from refmap.report.plots import files

    context = click.get_current_context()
    _check_options(kind, context)
    files.format_of(output)
    check_output("output")
    if given["picture"]:
        mark_read(given["picture"])
    dataset = inputs.load()
    with progress("drawing"), matplotlib.style.context("default"):
        if kind == "waterfall":
            ax, notices = _waterfall(dataset, context.params)
        else:
            ax, notices = _draw(kind, dataset, chosen, given)
        notices += files.save(ax, output)
    tell_input(dataset, notices, None if kind == "waterfall" else chosen.resolved)
    tell(f"wrote {output}")


command.params.insert(0, click.Argument(["kind"], type=click.Choice(KINDS), metavar="KIND"))


def _check_options(kind: str, context: click.Context) -> None:
    """Refuse an option that this kind of plot would not read, or the lack of one that it needs."""
    for option in context.command.params:
        name, flag = str(option.name), option.opts[-1]
        given = context.get_parameter_source(name) is ParameterSource.COMMANDLINE
        readers = [other for other, names in KINDS.items() if name in names]
        if given and readers and kind not in readers:
            raise InputError(f"{kind} does not read {flag}; it is for {', '.join(readers)}")
        if not given and name in REQUIRED and kind in readers:
            raise InputError(f"{kind} needs {flag}; add {flag} {option.metavar}")


def _draw(
    kind: str, dataset: Dataset, chosen: Chosen, given: dict[str, Any]
) -> tuple["Axes", tuple[Notice, ...]]:
    """Draw a plot of one evaluation, and return it with the notices about that evaluation."""
    from refmap.analysis.explain.confusion import count_confusions
    from refmap.report import plots
    from refmap.report.plots.confusions import draw_confusions

    metric = given["metric"] or "AP"
    result = completed(dataset, evaluate(dataset, chosen.protocol, metric=metric), chosen.resolved)
    if kind == "class-ap":
        resamples = usual_resamples(dataset) if given["resamples"] is None else given["resamples"]
        firm = firmness(dataset, chosen.protocol, metric=metric, resamples=resamples)
        return plots.class_ap(firm), result.notices + firm.notices
    if kind == "error-breakdown":
        return plots.error_breakdown(analyse_errors(result)), result.notices
    if kind == "confusion":
        return draw_confusions(count_confusions(result, given["score"], None)), result.notices
    keywords = {name: given[name] for name in KINDS[kind] - {"protocol"}}
    return getattr(plots, kind.replace("-", "_"))(result, **keywords), result.notices


def _waterfall(dataset: Dataset, given: dict[str, Any]) -> tuple["Axes", tuple[Notice, ...]]:
    """Draw the gap between two protocols. ``--set``, ``--iou`` and ``--exact`` apply to both."""
    from refmap.report import plots

    conventions = dict(map(parse_setting, given["settings"]))
    conventions |= {"arithmetic": "exact"} if given["exact"] else {}
    gap = compare(
        dataset,
        from_protocol=given["from_protocol"],
        to_protocol=given["to_protocol"],
        metric=given["metric"],
        iou=given["iou"],
        conventions=conventions,
    )
    return plots.waterfall(gap), gap.notices
