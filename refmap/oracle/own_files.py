"""A user's own files as a scene."""

import json
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from refmap.conventions import Protocol
from refmap.exceptions import InputError
from refmap.formats import files, limits
from refmap.formats.load import load
from refmap.kernel.dataset import Boxes, Dataset, Indices
from refmap.oracle.scenes.scene import CLASS_LISTS, Record, Scene, box_area
from refmap.spelling import option
from refmap.steps import prepare, refusal

ORIGIN = "own-files"


def own_scene(
    truth: str | os.PathLike[str], detections: str | os.PathLike[str], protocol: Protocol
) -> Scene:
    """Read a user's ground truth and detections as the COCO documents to give the evaluator.

    Plain COCO files are passed on as they are, since an id or a key may cause the difference. Other
    formats are converted.
    """
    dataset = load(truth, detections)
    if reason := refusal(dataset, replace(protocol, mistakes=())):
        raise InputError(reason)
    with suppress(ValueError, LookupError, TypeError):  # an InputError is a ValueError
        documents = (files.read(Path(path), limits.JSON_BYTES).data for path in (truth, detections))
        true, found = map(json.loads, documents)
        scene, listed = Scene(true, found, ORIGIN), {image["id"] for image in true["images"]}
        classes = {category["id"] for category in true["categories"]}
        is_joined = all(d["image_id"] in listed for d in found) and not classes.isdisjoint(
            d["category_id"] for d in found
        )
        if isinstance(found, list) and (is_joined or not found) and scene.dataset():
            return scene
    return _as_coco_scene(*prepare(dataset, replace(protocol, mistakes=())))


def _as_coco_scene(dataset: Dataset, protocol: Protocol) -> Scene:
    """Convert a dataset from files of any format to COCO documents, with ids that count from 1."""
    if not dataset.in_pixels:
        raise InputError(
            f"{option('on')} needs boxes in pixels, and these are fractions of images of unknown"
            " size; keep the images beside the labels, or give COCO files"
        )
    images: list[Record] = [
        {"id": n, "file_name": f"{name}.jpg"} for n, name in enumerate(dataset.images, 1)
    ]
    for image, size in zip(
        images, () if dataset.image_sizes is None else dataset.image_sizes, strict=False
    ):
        if np.isfinite(size).all():
            image |= {"width": int(size[0]), "height": int(size[1])}
    for key, listed in zip(CLASS_LISTS, (dataset.verified, dataset.not_exhaustive), strict=True):
        _list_classes(images, key, listed)
    categories: list[Record] = [
        {"id": n, "name": name} for n, name in enumerate(dataset.classes, 1)
    ]
    for category, frequency in zip(categories, dataset.frequency or (), strict=False):
        category["frequency"] = frequency
    true, annotations = dataset.truths, _records(dataset.truths, protocol)
    for row, record in enumerate(annotations):
        area = box_area(record) if np.isnan(true.area[row]) else float(true.area[row])
        flags = {"iscrowd": int(true.crowd[row]), "difficult": int(true.difficult[row])}
        record |= {"id": row + 1, "area": area, **flags}
    scores = dataset.detections.score.tolist()
    found = [
        r | {"score": s}
        for r, s in zip(_records(dataset.detections, protocol), scores, strict=True)
    ]
    truth = {"info": {}, "images": images, "categories": categories, "annotations": annotations}
    return Scene(truth, found, ORIGIN)


def _list_classes(images: list[Record], key: str, listed: Indices | None) -> None:
    """Add to each COCO image record a list of class ids under ``key``, as LVIS has them.

    ``listed`` has rows of an image's and a class's index. With ``None``, nothing is added.
    """
    for image in images if listed is not None else ():
        image[key] = []
    for place, label in () if listed is None else listed.tolist():
        images[place][key].append(label + 1)


def _records(boxes: Boxes, protocol: Protocol) -> list[Record]:
    """Return the COCO records of some boxes: image, class, xywh, and the shape that is scored."""
    sizes = boxes.box.copy()
    if boxes.form == "corners":
        sizes[:, 2:] -= sizes[:, :2]
    shapes = boxes.shapes.get(protocol.shape)
    columns = (boxes.image.tolist(), boxes.label.tolist(), sizes.tolist(), boxes.record.tolist())
    return [
        {"image_id": image + 1, "category_id": label + 1, "bbox": box}
        | (shapes.plain(record) if shapes else {})
        for image, label, box, record in zip(*columns, strict=True)
    ]
