"""Two sources of boxes, in any formats, as one dataset."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from refmap.formats import coco, limits
from refmap.formats.coco_schema import Detection, DetectionFile, TruthFile, decoded, typed
from refmap.formats.files import read
from refmap.formats.join_classes import join_classes
from refmap.formats.join_images import join_images
from refmap.formats.side import Side
from refmap.formats.validate import check_pairs
from refmap.kernel.dataset import Dataset, Detections, Truths


def load(
    truth: str | os.PathLike[str], detections: str | os.PathLike[str], **options: Any
) -> Dataset:
    """Read COCO files."""
    one, two = read(Path(truth), limits.JSON_BYTES), read(Path(detections), limits.JSON_BYTES)
    dataset = _joined(
        coco.truth_side(decoded(one, TruthFile), str(truth)),
        coco.detection_side(decoded(two, list[Detection] | DetectionFile), str(detections)),
    )
    return replace(dataset, sources=(one.source("truth", "coco"), two.source("detections", "coco")))


def from_coco(truth: dict[str, Any], detections: list[dict[str, Any]]) -> Dataset:
    """A dataset from a COCO ground-truth dict and a COCO result list that are in memory."""
    return _joined(
        coco.truth_side(typed(truth, TruthFile, "truth"), "truth"),
        coco.detection_side(typed(detections, list[Detection], "detections"), "detections"),
    )


def _joined(truth: Side[Truths], found: Side[Detections], offset: int = 0) -> Dataset:
    image, image_notices = join_images(truth, found)
    classes = join_classes(truth, found, offset)
    dataset = Dataset(
        images=tuple(image.name for image in truth.images),
        classes=classes.names,
        truths=replace(truth.rows, label=classes.truths),
        detections=replace(found.rows, image=image, label=classes.detections),
        notices=(*truth.notices, *found.notices, *image_notices, *classes.notices),
    )
    check_pairs(dataset)
    return dataset
