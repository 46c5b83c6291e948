"""The annotations that one call of ``evaluate`` was given, which are scored only when needed.

A framework calls ``evaluate`` for every few images, and merges what it gets. Scoring once, after
the merge, is far quicker than scoring each batch. Annotations are held in columns, which are quick
to send between processes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from refmap.api import evaluate
from refmap.cocoeval.params import Params, category_ids, protocol_of, suffixes_of
from refmap.conventions import Protocol
from refmap.formats.load import from_coco
from refmap.kernel.dataset import Dataset, Indices
from refmap.kernel.evaluate import Result

Record: TypeAlias = dict[str, Any]
Columns: TypeAlias = dict[str, NDArray[Any]]  # arrays of one length; "group" is always among them

GEOMETRY = {"bbox": "bbox", "segm": "segmentation", "keypoints": "keypoints"}


@dataclass(eq=False)
class Batch:
    """The annotations of some images, with the settings under which they are scored.

    A *group* is one image and category. Its number is ``category * len(images) + image``, from
    their positions in ``params``.
    """

    params: Params
    images: list[Record]
    categories: list[Record]
    objects: Columns  # group, record, and whether a later holder of its id `replaced` it
    objects_by_id: Columns  # what pycocotools would fetch, which differs if ids are repeated
    detections: Columns  # group, id, score, area and geometry

    def __getstate__(self) -> dict[str, Any]:
        """Leave out what is computed on demand, since batches are sent between processes."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def group_of(self) -> dict[tuple[Any, Any], int]:
        """The index of each (image id, category id) that has an object or a detection.

        ``evaluateImg`` looks its arguments up here.
        """
        groups = self.groups()
        return dict(zip(zip(*self.ids_of(groups), strict=True), groups.tolist(), strict=True))

    @cached_property
    def suffixes(self) -> list[str]:
        """The suffix of each of ``areaRng`` in the result's metrics and matches."""
        areas = np.concatenate([[0.0], self.dataset.truths.area, self.detections["area"]])
        return suffixes_of(self.params, float(np.nanmax(areas)))

    @cached_property
    def protocol(self) -> Protocol:
        """The settings as a protocol."""
        return protocol_of(self.params, self.suffixes)

    @cached_property
    def dataset(self) -> Dataset:
        """The batch as a dataset, whose rows are those of the columns."""
        return self.as_dataset(self.objects)

    @cached_property
    def result(self) -> Result:
        """The evaluation of the batch."""
        return evaluate(self.dataset, self.protocol)

    def groups(self) -> Indices:
        """List the groups that have an object or a detection."""
        return np.union1d(self.objects["group"], self.detections["group"])

    def ids_of(self, groups: Indices) -> tuple[list[Any], list[Any]]:
        """Give the image id, and the category id, of each of these groups."""
        category, image = np.divmod(groups, max(len(self.images), 1))
        image_ids, categories = as_column(self.params.imgIds), as_column(category_ids(self.params))
        return image_ids[image].tolist(), categories[category].tolist()

    def as_dataset(self, objects: Columns) -> Dataset:
        """Read the batch's detections, against these objects, as COCO files would be read."""
        annotations = [
            {**record, "image_id": image, "category_id": category}
            for image, category, record in zip(
                *self.ids_of(objects["group"]), objects["record"], strict=True
            )
        ]
        truth = {"images": self.images, "categories": self.categories, "annotations": annotations}
        dataset = from_coco(truth, self._results())
        # `loadRes` takes the area from a box, a mask or a pose, whichever is scored later.
        stated = replace(dataset.detections, area=self.detections["area"])
        return replace(dataset, detections=stated)

    def _results(self) -> Any:
        """Give the detections as COCO results: where it can hold them, as an N x 7 array."""
        found, geometry = self.detections, GEOMETRY[self.params.iouType]
        images, categories = self.ids_of(found["group"])
        ids = [*self.params.imgIds, *category_ids(self.params)]
        if geometry == "bbox" and all(type(each) is int and abs(each) < 2**53 for each in ids):
            return np.column_stack([images, found["geometry"], found["score"], categories])
        columns = images, categories, found["score"].tolist(), found["geometry"].tolist()
        return [
            {"image_id": image, "category_id": category, "score": score, geometry: shape}
            for image, category, score, shape in zip(*columns, strict=True)
        ]


def as_column(values: Sequence[Any]) -> NDArray[np.object_]:
    """Put any objects into a one-dimensional array, as they are."""
    return np.fromiter(values, dtype=object, count=len(values))


def rows_of(columns: Columns, group: int) -> Indices:
    """Find the rows of one group, in columns that are sorted by group."""
    return np.arange(*np.searchsorted(columns["group"], [group, group + 1]))
