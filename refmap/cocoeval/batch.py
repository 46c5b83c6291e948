"""The annotations that one call of ``evaluate`` was given, which are scored only when needed.

A framework calls ``evaluate`` for every few images, and merges what it gets. Scoring once, after
the merge, is far quicker than scoring each batch.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from refmap.api import evaluate
from refmap.cocoeval.params import Params, protocol_of, snapshot, suffixes_of
from refmap.conventions import Protocol
from refmap.exceptions import InputError
from refmap.formats.load import from_coco
from refmap.kernel.dataset import Dataset
from refmap.kernel.evaluate import Result

Record: TypeAlias = dict[str, Any]
Key: TypeAlias = tuple[Any, Any]  # an image id and a category id

POOLED = -1  # the category id of all categories together, as in pycocotools
GEOMETRY = {"bbox": "bbox", "segm": "segmentation", "keypoints": "keypoints"}
OBJECT_FIELDS = ("id", "area", "iscrowd", "bbox", "num_keypoints")


class Group:
    """The ground truth and the detections of one image and category."""

    __slots__ = ("batch", "detections", "key", "objects", "objects_by_id")

    def __init__(self, batch: "Batch", key: Key) -> None:
        self.batch, self.key = batch, key
        self.objects: list[Record] = []
        self.detections: list[tuple[Any, Any, Any, Any]] = []  # id, score, area and geometry
        # What pycocotools would fetch, where annotation ids are repeated.
        self.objects_by_id: list[Record] | None = None


@dataclass(eq=False)
class Batch:
    """The groups that have any annotation, with the settings under which they are scored."""

    params: Params
    images: list[Record]
    categories: list[Record]
    groups: dict[Key, Group] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, Any]:
        """Leave out what is computed on demand, since batches are sent between processes."""
        return {name: vars(self)[name] for name in ("params", "images", "categories", "groups")}

    @cached_property
    def suffixes(self) -> list[str]:
        """The suffix of each of ``areaRng`` in the result's metrics and matches."""
        areas = self.dataset.truths.area, self.dataset.detections.area
        largest = np.nanmax(np.concatenate([[0.0], *(a for a in areas if a is not None)]))
        return suffixes_of(self.params, float(largest))

    @cached_property
    def protocol(self) -> Protocol:
        """The settings as a protocol."""
        return protocol_of(self.params, self.suffixes)

    @cached_property
    def dataset(self) -> Dataset:
        """All groups as one dataset, whose records are in the order of ``groups``."""
        return self.as_dataset(by_id=False)

    @cached_property
    def result(self) -> Result:
        """The evaluation of the batch."""
        return evaluate(self.dataset, self.protocol)

    @cached_property
    def first_rows(self) -> dict[Key, tuple[int, int]]:
        """Where each group's objects, and its detections, start in the dataset."""
        starts, objects, detections = {}, 0, 0
        for key, group in self.groups.items():
            starts[key] = objects, detections
            objects, detections = objects + len(group.objects), detections + len(group.detections)
        return starts

    def as_dataset(self, *, by_id: bool) -> Dataset:
        """Read the groups. With ``by_id``, the objects are those that pycocotools would fetch."""
        geometry, annotations, results, areas = GEOMETRY[self.params.iouType], [], [], []
        for (image, category), group in self.groups.items():
            objects = group.objects
            if by_id and group.objects_by_id is not None:
                objects = group.objects_by_id
            for record in objects:
                annotations.append({**record, "image_id": image, "category_id": category})
            for _, score, area, shape in group.detections:
                results.append(
                    {"image_id": image, "category_id": category, "score": score, geometry: shape}
                )
                areas.append(area)
        truth = {"images": self.images, "categories": self.categories, "annotations": annotations}
        dataset = from_coco(truth, results)
        # `loadRes` takes the area from a box, a mask or a pose, whichever is scored later.
        detections = replace(dataset.detections, area=np.array(areas, dtype=np.float64))
        return replace(dataset, detections=detections)


def category_ids(params: Params) -> list[Any]:
    """List the categories that have a column of their own in the arrays."""
    return list(params.catIds) if params.useCats else [POOLED]


def empty_batch(ground_truth: Any, params: Params) -> Batch:
    """Start a batch with the images and categories that the settings name."""
    images = [ground_truth.imgs.get(image) or {"id": image} for image in params.imgIds]
    categories = [ground_truth.cats.get(each) or {"id": each} for each in category_ids(params)]
    return Batch(snapshot(params), images, categories)


def gather(ground_truth: Any, detections: Any, params: Params) -> Batch:
    """Sort the annotations of two ``COCO`` objects into groups, for the images of ``params``."""
    batch, geometry = empty_batch(ground_truth, params), GEOMETRY[params.iouType]
    wanted, fields = {each: n for n, each in enumerate(params.catIds)}, (*OBJECT_FIELDS, geometry)

    def annotations(by_image: Mapping[Any, list[Record]]) -> list[Record]:
        listed = (each for image in params.imgIds for each in by_image.get(image, ()))
        chosen = [each for each in listed if each["category_id"] in wanted]
        # Where categories are pooled, their order decides ties.
        return chosen if params.useCats else sorted(chosen, key=lambda a: wanted[a["category_id"]])

    def key_of(annotation: Record) -> Key:
        return annotation["image_id"], annotation["category_id"] if params.useCats else POOLED

    def group_of(annotation: Record) -> Group:
        if (key := key_of(annotation)) not in batch.groups:
            batch.groups[key] = Group(batch, key)
        return batch.groups[key]

    def slim(annotation: Record) -> Record:
        return {name: annotation[name] for name in fields if name in annotation}

    try:
        objects = annotations(ground_truth.imgToAnns)
        for each in objects:
            group_of(each).objects.append(slim(each))
        for each in annotations(detections.imgToAnns):
            found = each["id"], each["score"], each["area"], each[geometry]
            group_of(each).detections.append(found)
        fetched = [ground_truth.anns[each["id"]] for each in objects]
    except KeyError as error:
        raise InputError(
            f"an annotation has no {error}, which iouType {params.iouType!r} needs; make cocoDt"
            " with cocoGt.loadRes, from results that have it"
        ) from None
    if any(one is not other for one, other in zip(objects, fetched, strict=True)):
        for group in batch.groups.values():
            group.objects_by_id = []
        for each in fetched:
            if each["category_id"] in wanted and (holder := batch.groups.get(key_of(each))):
                holder.objects_by_id = [*(holder.objects_by_id or []), slim(each)]
    return batch


def merge(groups: Iterable[Group], ground_truth: Any, params: Params) -> Batch:
    """Join groups of any batches into one, keeping those of the images and categories named."""
    batch = empty_batch(ground_truth, params)
    images, categories = set(params.imgIds), set(category_ids(params))
    for group in groups:
        image, category = group.key
        if image in images and category in categories:
            batch.groups.setdefault(group.key, group)
    return batch
