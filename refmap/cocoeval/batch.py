"""The annotations that one call of ``evaluate`` was given, which are scored only when needed.

A framework calls ``evaluate`` for every few images, and merges what it gets. Scoring once, after
the merge, is far quicker than scoring each batch. Annotations are held in columns, which are quick
to send between processes.
"""

import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from refmap.api import evaluate
from refmap.cocoeval.params import Params, category_ids, protocol_of, suffixes_of, thresholds_of
from refmap.conventions import Protocol
from refmap.formats.load import from_coco
from refmap.kernel.dataset import Dataset, Flags, Indices
from refmap.kernel.evaluate import Result
from refmap.kernel.matching import Outcome
from refmap.kernel.pairs import Pairs, find_pairs
from refmap.kernel.ranking import within_max_detections
from refmap.kernel.sorting import stable_order

Key: TypeAlias = tuple[Any, Any]  # an image id and a category id
Record: TypeAlias = dict[str, Any]
Columns: TypeAlias = dict[str, NDArray[Any]]  # arrays of one length; "group" is always among them

GEOMETRY = {"bbox": "bbox", "segm": "segmentation", "keypoints": "keypoints"}


class StackedMatches(NamedTuple):
    """The matches in one area range. The first two arrays have a row for each IoU threshold."""

    matched: Indices  # each detection's object, or -1
    is_ignored: Flags  # each detection
    counted: Flags  # each object that is not ignored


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
    def object_rows(self) -> Callable[[int], Indices]:
        """Gives the rows of a group's objects."""
        return _rows_by_group(self.objects["group"])

    @cached_property
    def detection_rows(self) -> Callable[[int], Indices]:
        """Gives the rows of a group's detections."""
        return _rows_by_group(self.detections["group"])

    @cached_property
    def entry_cache(self) -> dict[tuple[int, int], Record]:
        """Holds each entry of ``evalImgs`` once it is computed, by group and area range."""
        return {}

    @cached_property
    def suffixes(self) -> list[str]:
        """The suffix of each area range, such as ``s`` in ``APs``.

        The first range has none if every area in the batch lies within it.
        """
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

    @cached_property
    def stacked_matches(self) -> list[StackedMatches]:
        """The result's matches in each range of ``areaRng``, for the entries of ``evalImgs``."""
        stacked, thresholds = [], thresholds_of(self.params)
        for suffix in self.suffixes:
            matches = [self.result.matches[suffix, threshold] for threshold in thresholds]
            outcome = np.array([one.outcome for one in matches])
            is_ignored = ~np.isin(outcome, [Outcome.TRUE_POSITIVE, Outcome.FALSE_POSITIVE])
            matched = np.array([one.truth for one in matches])
            stacked.append(StackedMatches(matched, is_ignored, matches[0].counted))
        return stacked

    @cached_property
    def pairs(self) -> Pairs:
        """Each detection within max detections, paired with every object of its group."""
        rows = np.flatnonzero(within_max_detections(self.result.ranking, self.protocol))
        return find_pairs(self.result.dataset, rows, 0, self.protocol)

    @cached_property
    def pair_rows(self) -> Callable[[int], Indices]:
        """Gives the rows of a group's ``pairs``."""
        return _rows_by_group(self.objects["group"][self.pairs.truth])

    def scored_rows(self, group: int) -> Indices:
        """Find the detections that a group's entry of ``evalImgs`` lists, best first.

        They are its rows that are within the largest max detections.
        """
        rows = self.detection_rows(group)
        return rows[np.argsort(self.result.ranking.place[rows])][: max(self.params.maxDets)]

    def groups(self) -> Indices:
        """List the groups that have an object or a detection."""
        groups = np.append(self.objects["group"], self.detections["group"])
        return np.flatnonzero(np.bincount(groups))

    def group_of(self) -> dict[Key, int]:
        """Map each (image id, category id) that has an object or a detection to its group."""
        groups = self.groups()
        return dict(zip(zip(*self.ids_of(groups), strict=True), groups.tolist(), strict=True))

    def ids_of(self, groups: Indices) -> tuple[list[Any], list[Any]]:
        """Give the image id, and the category id, of each of these groups."""
        category, image = np.divmod(groups, max(len(self.images), 1))
        image_ids, categories = as_column(self.params.imgIds), as_column(category_ids(self.params))
        return image_ids[image].tolist(), categories[category].tolist()

    def as_dataset(self, objects: Columns) -> Dataset:
        """Read the batch's detections, against these objects, as COCO files would be read."""
        with _collector_paused():
            dataset = from_coco(self._truth(objects), self._results())
        # `loadRes` takes the area from a box, a mask or a pose, whichever is scored later.
        stated = replace(dataset.detections, area=self.detections["area"])
        return replace(dataset, detections=stated)

    def _truth(self, objects: Columns) -> Record:
        """Give these objects, with the batch's images and categories, as a COCO dataset."""
        annotations = [
            {**record, "image_id": image, "category_id": category}
            for image, category, record in zip(
                *self.ids_of(objects["group"]), objects["record"], strict=True
            )
        ]
        return {"images": self.images, "categories": self.categories, "annotations": annotations}

    def _results(self) -> Any:
        """Give the detections as COCO results: where it can hold them, as an N x 7 array."""
        found, geometry = self.detections, GEOMETRY[self.params.iouType]
        ids = self.params.imgIds, category_ids(self.params)
        if geometry == "bbox" and all(type(n) is int and abs(n) < 2**53 for n in chain(*ids)):
            category, image = np.divmod(found["group"], max(len(self.images), 1))
            image, category = np.take(ids[0], image), np.take(ids[1], category)
            return np.column_stack([image, found["geometry"], found["score"], category])
        columns = *self.ids_of(found["group"]), found["score"].tolist(), found["geometry"].tolist()
        return [
            {"image_id": image, "category_id": category, "score": score, geometry: shape}
            for image, category, score, shape in zip(*columns, strict=True)
        ]


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Keep short-lived dicts from setting off a search for cycles in a whole training process."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def as_column(values: Sequence[Any]) -> NDArray[np.object_]:
    """Put any objects into a one-dimensional array, as they are."""
    return np.fromiter(values, dtype=object, count=len(values))


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """Protect an array from changes, which ``accumulate`` would not see, and return it."""
    array.flags.writeable = False
    return array


def _rows_by_group(groups: Indices) -> Callable[[int], Indices]:
    """Index rows by their group, and return the function that lists a group's rows in order."""
    order = stable_order(groups)
    ordered = groups[order]
    return lambda group: order[slice(*np.searchsorted(ordered, [group, group + 1]))]
