"""``refmap diagnose``."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import click

from refmap.analysis.diagnose.diagnose import Cause, Diagnosis, diagnose
from refmap.cli.options import (
    PATH,
    Chosen,
    Inputs,
    input_options,
    json_option,
    protocol_options,
)
from refmap.cli.outputs import check_output
from refmap.conventions import Protocol
from refmap.exceptions import InputError
from refmap.formats.output import write_whole
from refmap.kernel.dataset import Dataset
from refmap.report.documents import to_json
from refmap.report.terminal.console import progress, tell, tell_input
from refmap.report.terminal.diagnosis import coco_results, diagnosis_document, print_diagnosis
from refmap.steps import evaluate

SAME_AP = 1e-3  # the option and the repair round coordinates differently


@click.command("diagnose")
@protocol_options
@click.option("--save", type=PATH, metavar="FILE", help="Write the repaired detections as COCO.")
@click.option("--plot", type=PATH, metavar="FILE", help="Draw one image before and after.")
@json_option
@input_options
def command(
    inputs: Inputs, chosen: Chosen, save: Path | None, plot: Path | None, as_json: bool
) -> None:
    """Find out why AP is 0, or so low.

    It tries to repair the boxes, classes, image ids, scores and ground truth. A repair that must be
    estimated, such as a scale, is estimated on half of the images and tested on the other half.
    Exit status 1 means that a cause was found.
    """
    if save:
        check_output("save")
    if plot:
        from refmap.report.plots import files, repair

        files.format_of(plot)
        check_output("plot")
    try:
        dataset = inputs.load(strict=False)
    except InputError as refusal:
        chosen, found = _diagnosed_as_xyxy(inputs, chosen, refusal)
    else:
        chosen, found = _diagnosed(dataset, inputs, chosen)
    causes = found.causes
    tell_input(found.dataset, found.notices, chosen.resolved)
    if save:
        repaired = next((one.dataset for one in causes if one.changes_detections), None)
        if repaired is None:
            tell(f"{save} was not written, since no repair changes the detections")
        else:
            write_whole(save, coco_results(repaired))
            tell(f"wrote {save}")
    if plot:
        for notice in files.save(repair.before_and_after(found), plot):
            tell(f"notice [{notice.code}]: {notice.message}")
        tell(f"wrote {plot}")
    if as_json:
        print(to_json(diagnosis_document(found, chosen.resolved)))
    else:
        print_diagnosis(found, chosen.name)
    click.get_current_context().exit(1 if causes else 0)


def _diagnosed(dataset: Dataset, inputs: Inputs, chosen: Chosen) -> tuple[Chosen, Diagnosis]:
    """Diagnose a dataset, under the protocol that it calls for if the user named none."""
    chosen = chosen.for_dataset(dataset)
    with progress("diagnosing"):
        found = diagnose(dataset, chosen.protocol)
        causes = tuple(_with_tried_options(one, inputs, found.protocol) for one in found.causes)
    return chosen, replace(found, causes=causes)


def _diagnosed_as_xyxy(
    inputs: Inputs, chosen: Chosen, refusal: InputError
) -> tuple[Chosen, Diagnosis]:
    """Diagnose refused detections by reading their boxes as ``xyxy``, unless a layout was named.

    The refusal is raised again, unless the diagnosis finds which ``detections_boxes`` is right.
    """
    with suppress(InputError):
        as_xyxy = replace(inputs, options={"detections_boxes": "xyxy", **inputs.options})
        chosen, found = _diagnosed(as_xyxy.load(strict=False), inputs, chosen)
        if any("detections_boxes" in cause.options for cause in found.causes):
            return chosen, found
    raise refusal


def _with_tried_options(cause: Cause, inputs: Inputs, protocol: Protocol) -> Cause:
    """Keep a cause's input options only if reading the files with them gives the repaired AP.

    They are shown to the user as the fix, so they are tried first.
    """
    if not cause.options or cause.repaired is None:
        return cause
    options = dict(cause.options)
    if "class_offset" in options:
        options["class_offset"] += inputs.options.get("class_offset") or 0
    try:
        reread = replace(inputs, options=inputs.options | options).load()
        ap = evaluate(reread, protocol, only=["AP"]).metrics["AP"]
    except InputError:
        return replace(cause, options={})
    same = abs(float(ap or 0) - float(cause.repaired["AP"] or 0)) <= SAME_AP
    return replace(cause, options=options if same else {})
