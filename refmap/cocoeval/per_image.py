"""The entries of ``evalImgs`` and ``ious``, which are worked out only if somebody reads them."""

from collections.abc import Iterator, Mapping
from typing import Any, NoReturn

import numpy as np

from refmap.cocoeval.batch import Group
from refmap.cocoeval.params import thresholds_of
from refmap.kernel.dataset import Doubles, Indices
from refmap.kernel.matching import NO_TRUTH, Outcome
from refmap.kernel.pairs import find_pairs


class ImageResult(dict[str, Any]):
    """One entry of ``evalImgs``: the matches of one image and category, in one area range.

    It has pycocotools' keys and cannot be changed. It is a ``dict`` because frameworks put the
    entries in a NumPy array, which would take any other mapping for a sequence of its keys.
    """

    __slots__ = ("area_index", "group")

    def __init__(self, group: Group, area_index: int) -> None:
        self.group, self.area_index = group, area_index

    def __reduce__(self) -> tuple[type, tuple[Group, int]]:
        return ImageResult, (self.group, self.area_index)

    def _filled(self) -> dict[str, Any]:
        if not dict.__len__(self):
            dict.update(self, matches_of(self.group, self.area_index))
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
        raise TypeError("an entry of evalImgs cannot be changed; change the annotations or params")

    __setitem__ = __delitem__ = update = pop = popitem = clear = setdefault = _refuse_change


def rows_of(group: Group) -> tuple[Indices, Indices]:
    """Find a group's objects in its batch's dataset, and its scored detections, best first."""
    batch = group.batch
    first_object, first_detection = batch.first_rows[group.key]
    detections = first_detection + np.arange(len(group.detections))
    ranked = detections[np.argsort(batch.result.ranking.place[detections])]
    return first_object + np.arange(len(group.objects)), ranked[: max(batch.params.maxDets)]


def matches_of(group: Group, area_index: int) -> dict[str, Any]:
    """Describe a group's matches in one area range, as pycocotools' ``evaluateImg`` does.

    Objects are listed with the ignored ones last, and detections by falling score. The arrays have
    a row for each IoU threshold, and hold the id of what was matched, or 0.
    """
    batch, params = group.batch, group.batch.params
    decisions = [batch.result.matches[batch.suffixes[area_index], t] for t in thresholds_of(params)]
    (objects, detections), (first_object, first_detection) = (
        rows_of(group),
        batch.first_rows[group.key],
    )
    ignored = ~decisions[0].counted[objects]
    listed = np.argsort(ignored, kind="stable")
    column_of = np.argsort(listed)
    object_ids = [group.objects[n]["id"] for n in listed]
    found = [group.detections[row - first_detection] for row in detections]
    detection_ids = [each[0] for each in found]
    by_detection = np.zeros((len(decisions), len(detections)))
    by_object = np.zeros((len(decisions), len(objects)))
    for t, matches in enumerate(decisions):
        for d, row in enumerate(matches.truth[detections].tolist()):
            if row != NO_TRUTH:
                column = column_of[row - first_object]
                by_detection[t, d], by_object[t, column] = object_ids[column], detection_ids[d]
    outcomes = np.array([matches.outcome[detections] for matches in decisions])
    arrays = {
        "dtMatches": by_detection,
        "gtMatches": by_object,
        "gtIgnore": ignored[listed].astype(int),
        "dtIgnore": ~np.isin(outcomes, [Outcome.TRUE_POSITIVE, Outcome.FALSE_POSITIVE]),
    }
    for array in arrays.values():
        array.flags.writeable = False  # `accumulate` would not see a change
    return {
        "image_id": group.key[0],
        "category_id": group.key[1],
        "aRng": params.areaRng[area_index],
        "maxDet": max(params.maxDets),
        "dtIds": detection_ids,
        "gtIds": object_ids,
        "dtScores": [each[1] for each in found],
        **arrays,
    }


class Overlaps:
    """One entry of ``ious``: an array with a row for each detection and a column for each object.

    It is computed when it is indexed, or passed to ``numpy.asarray``.
    """

    __slots__ = ("group",)

    def __init__(self, group: Group) -> None:
        self.group = group

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Doubles:
        batch, (objects, detections) = self.group.batch, rows_of(self.group)
        pairs = find_pairs(batch.result.dataset, np.sort(detections), 0, batch.protocol)
        table = np.zeros(self.shape, dtype=dtype)
        table[batch.result.ranking.place[pairs.detection], pairs.truth - objects[0]] = pairs.overlap
        return table

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of scored detections and of objects."""
        group = self.group
        return min(len(group.detections), max(group.batch.params.maxDets)), len(group.objects)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> Any:
        return np.asarray(self)[index]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name == "group":  # pickle and NumPy ask for these
            raise AttributeError(name)
        return getattr(np.asarray(self), name)
