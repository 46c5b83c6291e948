"""The entries of ``evalImgs`` and ``ious``, which are worked out only if somebody reads them."""

from collections.abc import ItemsView, Iterator, KeysView, Mapping, ValuesView
from typing import Any, NoReturn

import msgspec
import numpy as np

from refmap.cocoeval.batch import Batch, Key
from refmap.cocoeval.params import category_ids, thresholds_of
from refmap.kernel.dataset import Float64s, Indices
from refmap.kernel.matching import NO_TRUTH, Outcome
from refmap.kernel.pairs import find_pairs


class Entries(msgspec.Struct, gc=False, frozen=True, eq=False):
    """The entries of ``evalImgs`` that belong to one batch.

    Entries refer to this and not to the batch, so that pickling them makes nothing that the garbage
    collector has to search.
    """

    batch: Batch

    def in_order(self) -> "list[ImageResult | None]":
        """List the entries by category, then area range, then image; ``None`` is no group."""
        batch, groups = self.batch, self.batch.groups()
        images, areas = len(batch.images), len(batch.params.areaRng)
        entries: list[ImageResult | None] = [None] * (len(batch.categories) * areas * images)
        for group in groups.tolist():
            category, image = divmod(group, images)
            for area in range(areas):
                entries[(category * areas + area) * images + image] = ImageResult(self, group, area)
        return entries


class ImageResult(msgspec.Struct, gc=False, frozen=True, eq=False):
    """One entry of ``evalImgs``: the matches of one image and category, in one area range.

    It stands for a dict with pycocotools' keys, which cannot be changed. A run has hundreds of
    thousands, so they are of a kind that the garbage collector never searches. An entry has no
    ``len``, since NumPy, in which frameworks merge entries, would take it for a list of its keys.
    """

    source: Entries
    group: int
    area_index: int

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """Pass ``isinstance(entry, dict)``, by which programs tell an entry from ``None``."""
        return dict

    def _filled(self) -> Mapping[str, Any]:
        """Give the entry's contents, which are computed on first use."""
        known, key = self.source.batch.entry_cache, (self.group, self.area_index)
        if key not in known:
            known[key] = matches_of(self.source.batch, *key)
        return known[key]

    def __getitem__(self, key: str) -> Any:
        return self._filled()[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._filled())

    def __repr__(self) -> str:
        return repr(self._filled())

    def __setitem__(self, key: str, value: object) -> NoReturn:
        raise TypeError("an entry of evalImgs cannot be changed; change the annotations or params")

    def get(self, key: str, default: Any = None) -> Any:
        """Give the value of a key, or ``default`` if there is no such key."""
        return self._filled().get(key, default)

    def keys(self) -> KeysView[str]:
        """Give pycocotools' keys."""
        return self._filled().keys()

    def values(self) -> ValuesView[Any]:
        """Give the value of each key."""
        return self._filled().values()

    def items(self) -> ItemsView[str, Any]:
        """Give each key with its value."""
        return self._filled().items()

    def copy(self) -> dict[str, Any]:
        """Give the contents as a plain dict."""
        return dict(self._filled())


def scored_rows(batch: Batch, group: int) -> Indices:
    """Find the rows of a group's detections that are within max detections, best first."""
    rows = batch.detection_rows(group)
    return rows[np.argsort(batch.result.ranking.place[rows])][: max(batch.params.maxDets)]


def matches_of(batch: Batch, group: int, area_index: int) -> dict[str, Any]:
    """Describe a group's matches in one area range, as pycocotools' ``evaluateImg`` does.

    Objects are listed with the ignored ones last, and detections by falling score. The arrays have
    a row for each IoU threshold, and hold the id of what was matched, or 0.
    """
    params = batch.params
    decisions = [batch.result.matches[batch.suffixes[area_index], t] for t in thresholds_of(params)]
    objects, detections = batch.object_rows(group), scored_rows(batch, group)
    objects = objects[np.argsort(~decisions[0].counted[objects], kind="stable")]
    column_of = {row: column for column, row in enumerate(objects.tolist())}
    object_ids = [record["id"] for record in batch.objects["record"][objects]]
    detection_ids = batch.detections["id"][detections].tolist()
    by_detection = np.zeros((len(decisions), len(detections)))
    by_object = np.zeros((len(decisions), len(objects)))
    for t, matches in enumerate(decisions):
        for d, row in enumerate(matches.truth[detections].tolist()):
            if row != NO_TRUTH:
                column = column_of[row]
                by_detection[t, d], by_object[t, column] = object_ids[column], detection_ids[d]
    outcomes = np.array([matches.outcome[detections] for matches in decisions])
    ignored_objects = (~decisions[0].counted[objects]).astype(int)
    ignored_detections = ~np.isin(outcomes, [Outcome.TRUE_POSITIVE, Outcome.FALSE_POSITIVE])
    for array in (by_detection, by_object, ignored_objects, ignored_detections):
        array.flags.writeable = False  # `accumulate` would not see a change
    category, image = divmod(group, len(batch.images))
    return {
        "image_id": params.imgIds[image],
        "category_id": category_ids(params)[category],
        "aRng": params.areaRng[area_index],
        "maxDet": max(params.maxDets),
        "dtIds": detection_ids,
        "gtIds": object_ids,
        "dtMatches": by_detection,
        "gtMatches": by_object,
        "dtScores": batch.detections["score"][detections].tolist(),
        "gtIgnore": ignored_objects,
        "dtIgnore": ignored_detections,
    }


def overlaps_of(batch: Batch, group_of: Mapping[Key, int]) -> dict[Key, "Overlaps"]:
    """Give the entry of ``ious`` for each image and category that has objects and detections."""
    groups = set(batch.objects["group"].tolist()).intersection(batch.detections["group"].tolist())
    return {key: Overlaps(batch, group) for key, group in group_of.items() if group in groups}


class Overlaps:
    """One entry of ``ious``: an array with a row for each detection and a column for each object.

    It is computed when it is indexed, or passed to ``numpy.asarray``.
    """

    __slots__ = ("batch", "group")

    def __init__(self, batch: Batch, group: int) -> None:
        self.batch, self.group = batch, group

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Float64s:
        batch, result = self.batch, self.batch.result
        objects, detections = batch.object_rows(self.group), scored_rows(batch, self.group)
        pairs = find_pairs(result.dataset, np.sort(detections), 0, batch.protocol)
        table = np.zeros((len(detections), len(objects)), dtype=dtype)
        columns = np.searchsorted(objects, pairs.truth)
        table[result.ranking.place[pairs.detection], columns] = pairs.overlap
        return table

    def __len__(self) -> int:
        return min(len(self.batch.detection_rows(self.group)), max(self.batch.params.maxDets))

    def __getitem__(self, index: Any) -> Any:
        return np.asarray(self)[index]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name in self.__slots__:  # pickle and NumPy ask for these
            raise AttributeError(name)
        return getattr(np.asarray(self), name)
