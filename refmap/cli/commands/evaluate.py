"""``refmap evaluate``."""

from dataclasses import replace
from typing import Any

import click

from refmap.analysis.effects import result_notices
from refmap.analysis.ultralytics.table import yolo_table
from refmap.api import evaluate
from refmap.cli.options import (
    Chosen,
    Inputs,
    completed,
    input_options,
    json_option,
    protocol_options,
)
from refmap.conventions import Protocol
from refmap.kernel.dataset import Dataset
from refmap.kernel.evaluate import Result, chosen_metrics
from refmap.lookup import metric_name
from refmap.report.documents import result_document, to_json
from refmap.report.terminal.console import progress, tell_input
from refmap.report.terminal.scores import print_scores


@click.command("evaluate")
@protocol_options
@click.option("--metric", metavar="NAME", help="Compute this metric alone, such as AP50.")
@click.option(
    "--engine",
    type=click.Choice(["kernel", "reference"]),
    default="kernel",
    show_default=True,
    help="The fast kernel, or the plain reference that it is held equal to.",
)
@json_option
@input_options
def command(inputs: Inputs, chosen: Chosen, metric: str | None, engine: str, as_json: bool) -> None:
    """Score DETECTIONS against TRUTH.

    Each is a file or a folder: COCO JSON, VOC, YOLO, a table, or a labelling tool's export. Without
    --protocol, files that show their benchmark get its protocol, and others get COCO's.
    """
    dataset = inputs.load()
    with progress("evaluating") as advance:
        if engine == "kernel":
            result = evaluate(dataset, chosen.protocol, metric=metric, progress=advance)
        else:
            result = _by_reference(dataset, chosen.protocol, metric)
        result = completed(dataset, result, chosen)
    tell_input(dataset, result.notices, chosen.resolved)
    if as_json:
        print(to_json(result_document(result, chosen.name)))
    else:
        print_scores(result, chosen.name)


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
    return replace(narrowed, notices=result_notices(dataset, narrowed))
