"""A diagnosis as text and as JSON, and repaired detections as COCO results."""

from typing import Any

import msgspec
import numpy as np

from refmap.analysis.diagnose.diagnose import Cause, Diagnosis
from refmap.analysis.diagnose.repair import whole_number
from refmap.analysis.figures import number
from refmap.exceptions import InputError
from refmap.formats.files import canonical
from refmap.formats.protocol_file import protocol_document
from refmap.kernel.dataset import Dataset
from refmap.kernel.shapes.run_lengths import compress
from refmap.lookup import Resolved
from refmap.report.documents import about_input, document
from refmap.report.terminal.console import say, table


def print_diagnosis(diagnosis: Diagnosis, protocol_name: str) -> None:
    """Print each cause with its evidence, its remedy and the metrics after its repair."""
    say(f"Under {protocol_name}, AP as read is {number(diagnosis.metrics['AP'])}.")
    if not diagnosis.causes:
        say("No cause was found. `refmap errors` shows where the model loses AP.")
    for place, cause in enumerate(diagnosis.causes, 1):
        say(f"\n{place}. {cause.summary} [{cause.cause}]")
        say(f"Evidence: {cause.evidence}")
        say(f"Remedy: {' '.join([cause.remedy, *_ways_to_repair(cause)])}")
        if cause.repaired is not None:
            say()
            rows = [[m, number(diagnosis.metrics[m]), number(v)] for m, v in cause.repaired.items()]
            table(["metric", "as read", "repaired"], rows)


def _ways_to_repair(cause: Cause) -> list[str]:
    """Say how to apply a diagnosed repair: by input options, or by saving repaired detections."""
    options = " ".join(f"--{name.replace('_', '-')} {v}" for name, v in cause.options.items())
    ways = [f"Or give {options}."] if options else []
    if cause.changes_detections:
        rest = ", and leaves the rest to you" if cause.changes_truth else ""
        sizes = "" if cause.dataset and cause.dataset.in_pixels else "With --image-sizes, "
        ways.append(f"{sizes}--save FILE writes the repaired detections{rest}.")
    return ways


def diagnosis_document(diagnosis: Diagnosis, resolved: Resolved) -> dict[str, Any]:
    """Return what ``refmap diagnose --json`` prints."""
    keys = "cause", "summary", "evidence", "remedy", "parameters", "options", "repaired"
    body = {
        "protocol": protocol_document(diagnosis.protocol, resolved.name),
        "protocol_reason": resolved.reason,
        "metrics": diagnosis.metrics,
        "causes": [
            {key: value for key in keys if (value := getattr(cause, key)) is not None}
            for cause in diagnosis.causes
        ],
    }
    return document("diagnosis", {**body, **about_input(diagnosis.dataset, diagnosis.notices)})


def coco_results(dataset: Dataset) -> bytes:
    """Encode the detections as COCO results, with the ground truth's ids and their own shapes."""
    if not dataset.in_pixels:
        raise InputError(
            "the boxes are fractions of images of unknown size, and COCO results are in pixels;"
            " give --image-sizes to save them"
        )
    found, box = dataset.detections, dataset.detections.box
    if found.form == "corners":
        box = np.hstack([box[:, :2], box[:, 2:] - box[:, :2]])
    # pycocotools tells the id "17" from 17, so the ground truth's spelling comes first.
    spelt = [whole_number(name) for name in dataset.images] + list(dataset.listed_image_ids or ())
    written = {canonical(str(one)): one for one in spelt if one is not None}
    images = [written.get(name, name) for name in dataset.images]
    ids = zip(dataset.class_ids or [None] * len(dataset.classes), dataset.classes, strict=True)
    classes = [name if one is None else one for one, name in ids]
    columns = (one.tolist() for one in (found.image, found.label, box, found.score, found.record))
    records = []
    for image, label, numbers, score, place in zip(*columns, strict=True):
        record: dict[str, Any] = {"image_id": images[image], "category_id": classes[label]}
        if found.box_stated:
            record["bbox"] = numbers
        for shapes in found.shapes.values():
            record |= shapes.plain(place)
        if isinstance(mask := record.get("segmentation"), dict):
            mask["counts"] = compress(mask["counts"])  # pycocotools reads no list in results
        records.append({**record, "score": score})
    return msgspec.json.encode(records)
