"""``refmap evaluate``."""

from dataclasses import replace
from typing import Any

import click

from refmap.analysis.completion import completed
from refmap.analysis.effects import result_notices
from refmap.analysis.ultralytics.table import yolo_table
from refmap.api import evaluate, scored_slices
from refmap.cli.options import (
    Chosen,
    Inputs,
    input_options,
    json_option,
    protocol_options,
    slice_option,
)
from refmap.cli.outputs import one_style, table_option
from refmap.conventions import Protocol
from refmap.kernel.dataset import Dataset
from refmap.kernel.evaluate import Result, chosen_metrics
from refmap.lookup import metric_name
from refmap.report.documents import result_document, slices_document, to_json
from refmap.report.markup import Style
from refmap.report.terminal.console import progress, tell_input
from refmap.report.terminal.scores import print_scores, print_slices


@click.command("evaluate")
@protocol_options
@click.option("--metric", metavar="NAME", help="Compute this metric alone, such as AP50.")
@click.option(
    "--engine",
    type=click.Choice(["kernel", "reference"]),
    default="kernel",
    show_default=True,
    help="Compute with the fast kernel, or with the plain reference. Both give the same numbers.",
)
@slice_option
@json_option
@table_option
@input_options
def command(
    inputs: Inputs,
    chosen: Chosen,
    metric: str | None,
    engine: str,
    slice_key: str | None,
    as_json: bool,
    style: Style | None,
) -> None:
    """Score DETECTIONS against TRUTH.

    Each is a file or a folder: COCO JSON, VOC, YOLO, a table, or a labelling tool's export. Without
    --protocol, refmap uses the protocol of the benchmark that the files belong to, or else COCO's.
    """
    one_style(as_json, style)
    dataset = inputs.load()
    with progress("evaluating") as advance:
        if engine == "kernel":
            result = evaluate(dataset, chosen.protocol, metric=metric, progress=advance)
        else:
            result = _by_reference(dataset, chosen.protocol, metric)
        result = completed(dataset, result, chosen.resolved)
        slices: dict[str, Result] = {}
        if slice_key is not None:
            slices, remarks = scored_slices(dataset, result, slice_key)
            result = replace(result, notices=result.notices + remarks)
    tell_input(dataset, result.notices, chosen.resolved)
    if as_json:
        print(to_json(result_document(result, chosen.name) | slices_document(slices)))
    elif style:
        from refmap.report.paper import as_table  # it loads the analyses, which few runs need

        print(as_table(result, style, slices=slices), end="")
    else:
        print_scores(result, chosen.name)
        print_slices(slices)


def _by_reference(dataset: Dataset, protocol: Protocol, metric: str | None) -> Result:
    """Evaluate with the reference, and keep only ``metric`` if one is named."""
    from refmap.engines import evaluate_by_reference

    names = chosen_metrics(protocol, None if metric is None else [metric_name(metric, protocol)])
    result = evaluate_by_reference(dataset, protocol)

    def kept(by_metric: dict[str, Any]) -> dict[str, Any]:
        return {name: by_metric[name] for name in names if name in by_metric}

    narrowed = replace(
        result,
        yolo_table=None if metric else yolo_table(dataset, result),
        metrics=kept(result.metrics),
        undefined=kept(result.undefined),
        tables=kept(result.tables),
        per_class={label: kept(row) for label, row in result.per_class.items()},
        per_threshold={at: kept(row) for at, row in result.per_threshold.items()},
    )
    return replace(narrowed, notices=result_notices(narrowed))
