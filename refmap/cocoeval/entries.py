"""The entries of ``evalImgs``, which are worked out only if somebody reads them."""

from collections.abc import ItemsView, Iterator, KeysView, Mapping, ValuesView
from typing import Any, NoReturn

import msgspec
import numpy as np

from refmap.cocoeval.batch import Batch, read_only
from refmap.kernel.matching import NO_TRUTH


def _refuse_change(*_: object, **__: object) -> NoReturn:
    """Refuse a change to an entry, since it would have no effect on the numbers."""
    raise TypeError("an entry of evalImgs cannot be changed; change the annotations or params")


class Entries(msgspec.Struct, gc=False, frozen=True, eq=False):
    """The entries of ``evalImgs`` that belong to one batch.

    Entries refer to this and not to the batch, so that pickling them makes nothing that the garbage
    collector has to search.
    """

    batch: Batch

    def in_order(self) -> "list[ImageResult | None]":
        """List the entries by category, then area range, then image.

        An entry is ``None`` if its image has no object and no detection of its category.
        """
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
            known[key] = subject_of(self.source.batch, *key) | matches_of(self.source.batch, *key)
        return known[key]

    def __getitem__(self, key: str) -> Any:
        subject = subject_of(self.source.batch, self.group, self.area_index)
        return subject[key] if key in subject else self._filled()[key]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, dict) and self.copy() == other.copy()

    def __or__(self, other: dict[str, Any]) -> dict[str, Any]:
        return self.copy() | other

    def __iter__(self) -> Iterator[str]:
        return iter(self._filled())

    def __repr__(self) -> str:
        return repr(self._filled())

    __setitem__ = __delitem__ = pop = update = _refuse_change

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


Mapping.register(ImageResult)  # or a `match` statement would pass over an entry in silence


class ReadOnlyList(list[Any]):
    """A list in an entry. It refuses a change, which ``accumulate`` would not see."""

    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse_change
    append = extend = insert = pop = remove = clear = sort = reverse = _refuse_change

    def __reduce__(self) -> tuple[Any, ...]:
        """Make a copy or a pickle a plain list."""
        return list, (list(self),)


def subject_of(batch: Batch, group: int, area_index: int) -> dict[str, Any]:
    """Give the keys of an entry that say what it is about, which need no matching."""
    params, (category, image) = batch.params, divmod(group, len(batch.images))
    return {
        "image_id": params.imgIds[image],
        "category_id": batch.categories[category]["id"],
        "aRng": params.areaRng[area_index],
        "maxDet": max(params.maxDets),
    }


def matches_of(batch: Batch, group: int, area_index: int) -> dict[str, Any]:
    """Describe a group's matches in one area range, as pycocotools' ``evaluateImg`` does.

    Objects are listed with the ignored ones last, and detections by falling score. The arrays have
    a row for each IoU threshold, and hold the id of what was matched, or 0.
    """
    matched, is_ignored, counted = batch.stacked_matches[area_index]
    objects, detections = batch.object_rows(group), batch.scored_rows(group)
    object_ids = [record["id"] for record in batch.objects["record"][objects]]
    detection_ids, matched = batch.detections["id"][detections], matched[:, detections]
    threshold, detection = np.nonzero(matched != NO_TRUTH)
    column = np.searchsorted(objects, matched[threshold, detection])
    by_detection, by_object = np.zeros(matched.shape), np.zeros((len(matched), len(objects)))
    by_detection[threshold, detection] = np.asarray(object_ids)[column]
    by_object[threshold, column] = detection_ids[detection]  # a crowd keeps its last match
    order = np.argsort(~counted[objects], kind="stable")
    return {
        "dtIds": ReadOnlyList(detection_ids.tolist()),
        "gtIds": ReadOnlyList(object_ids[one] for one in order),
        "dtMatches": read_only(by_detection),
        "gtMatches": read_only(by_object[:, order]),
        "dtScores": ReadOnlyList(batch.detections["score"][detections].tolist()),
        "gtIgnore": read_only((~counted[objects[order]]).astype(int)),
        "dtIgnore": read_only(is_ignored[:, detections]),
    }
