"""The entries of ``evalImgs`` and ``ious``, which are worked out only if somebody reads them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from refmap.cocoeval.batch import Batch, rows_of
from refmap.cocoeval.params import category_ids, thresholds_of
from refmap.kernel.dataset import Float64s, Indices
from refmap.kernel.matching import NO_TRUTH, Outcome
from refmap.kernel.pairs import find_pairs


class ImageResult(dict[str, Any]):
    """One entry of ``evalImgs``: the matches of one image and category, in one area range.

    It has pycocotools' keys and cannot be changed. It is a ``dict`` because frameworks put the
    entries in a NumPy array, which would take any other mapping for a sequence of its keys.
    """

    __slots__ = ("area_index", "group", "source")

    def __init__(self, source: "Entries", group: int, area_index: int) -> None:
        self.source, self.group, self.area_index = source, group, area_index

    def __reduce_ex__(self, protocol: object) -> tuple["Entries", tuple[int, int]]:
        # With only numbers as arguments, pickling leaves the garbage collector little to search.
        return self.source, (self.group, self.area_index)

    def _filled(self) -> dict[str, Any]:
        """Compute this entry of ``evalImgs`` on first use, and return it as a plain dict."""
        if not dict.__len__(self):
            dict.update(self, matches_of(self.source.batch, self.group, self.area_index))
        return dict(dict.items(self))

    def __missing__(self, key: str) -> Any:
        return self._filled()[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._filled())

    def __bool__(self) -> bool:
        return True

    def __len__(self) -> int:
        return len(self._filled())

    def __repr__(self) -> str:
        return repr(self._filled())

    # A mapping's own methods go through those above, where a dict's would see it still empty.
    get, __contains__ = Mapping.get, Mapping.__contains__  # type: ignore[assignment]
    keys, values, items = Mapping.keys, Mapping.values, Mapping.items  # type: ignore[assignment]
    copy = _filled

    def _refuse_change(self, *arguments: object, **keywords: object) -> NoReturn:
        """Refuse to change an entry of ``evalImgs``, since scoring would not see the change."""
        raise TypeError("an entry of evalImgs cannot be changed; change the annotations or params")

    __setitem__ = __delitem__ = update = pop = popitem = clear = setdefault = _refuse_change


@dataclass(eq=False)
class Entries:
    """Makes the entries of ``evalImgs`` for one batch, also when they are unpickled."""

    batch: Batch

    def __call__(self, group: int, area_index: int) -> ImageResult:
        """Make the entry of one group, in one area range."""
        return ImageResult(self, group, area_index)

    def in_order(self) -> list[ImageResult | None]:
        """List the entries by category, then area range, then image; ``None`` is no group."""
        batch = self.batch
        images, areas = len(batch.images), len(batch.params.areaRng)
        entries: list[ImageResult | None] = [None] * (len(batch.categories) * areas * images)
        for group in batch.groups().tolist():
            category, image = divmod(group, images)
            for area in range(areas):
                entries[(category * areas + area) * images + image] = ImageResult(self, group, area)
        return entries


def scored_rows(batch: Batch, group: int) -> Indices:
    """Find the rows of a group's detections that are within max detections, best first."""
    rows = rows_of(batch.detections, group)
    return rows[np.argsort(batch.result.ranking.place[rows])][: max(batch.params.maxDets)]


def matches_of(batch: Batch, group: int, area_index: int) -> dict[str, Any]:
    """Describe a group's matches in one area range, as pycocotools' ``evaluateImg`` does.

    Objects are listed with the ignored ones last, and detections by falling score. The arrays have
    a row for each IoU threshold, and hold the id of what was matched, or 0.
    """
    params = batch.params
    decisions = [batch.result.matches[batch.suffixes[area_index], t] for t in thresholds_of(params)]
    objects, detections = rows_of(batch.objects, group), scored_rows(batch, group)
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
    arrays = {
        "dtMatches": by_detection,
        "gtMatches": by_object,
        "gtIgnore": (~decisions[0].counted[objects]).astype(int),
        "dtIgnore": ~np.isin(outcomes, [Outcome.TRUE_POSITIVE, Outcome.FALSE_POSITIVE]),
    }
    for array in arrays.values():
        array.flags.writeable = False  # `accumulate` would not see a change
    category, image = divmod(group, len(batch.images))
    return {
        "image_id": params.imgIds[image],
        "category_id": category_ids(params)[category],
        "aRng": params.areaRng[area_index],
        "maxDet": max(params.maxDets),
        "dtIds": detection_ids,
        "gtIds": object_ids,
        "dtScores": batch.detections["score"][detections].tolist(),
        **arrays,
    }


def overlaps_of(batch: Batch) -> dict[tuple[Any, Any], "Overlaps"]:
    """Give the entry of ``ious`` for each image and category that has objects and detections."""
    groups = np.intersect1d(batch.objects["group"], batch.detections["group"])
    keys = zip(*batch.ids_of(groups), strict=True)
    return {key: Overlaps(batch, group) for key, group in zip(keys, groups.tolist(), strict=True)}


class Overlaps:
    """One entry of ``ious``: an array with a row for each detection and a column for each object.

    It is computed when it is indexed, or passed to ``numpy.asarray``.
    """

    __slots__ = ("batch", "group")

    def __init__(self, batch: Batch, group: int) -> None:
        self.batch, self.group = batch, group

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Float64s:
        batch, result = self.batch, self.batch.result
        objects, detections = rows_of(batch.objects, self.group), scored_rows(batch, self.group)
        pairs = find_pairs(result.dataset, np.sort(detections), 0, batch.protocol)
        table = np.zeros((len(detections), len(objects)), dtype=dtype)
        table[result.ranking.place[pairs.detection], pairs.truth - objects[0]] = pairs.overlap
        return table

    def __len__(self) -> int:
        return min(len(rows_of(self.batch.detections, self.group)), max(self.batch.params.maxDets))

    def __getitem__(self, index: Any) -> Any:
        return np.asarray(self)[index]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name in self.__slots__:  # pickle and NumPy ask for these
            raise AttributeError(name)
        return getattr(np.asarray(self), name)
