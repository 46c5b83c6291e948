"""What ``computeIoU`` returns: overlaps that are worked out only if somebody reads them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from refmap.cocoeval.batch import Batch, Key, read_only
from refmap.kernel.dataset import Float64s


def overlaps_of(batch: Batch, group_of: Mapping[Key, int]) -> dict[Key, "Overlaps"]:
    """Give the overlaps of each image and category that has objects and detections."""
    groups = set(batch.objects["group"].tolist()).intersection(batch.detections["group"].tolist())
    return {key: Overlaps(batch, group) for key, group in group_of.items() if group in groups}


class Overlaps(NDArrayOperatorsMixin):
    """Stands for an array of IoUs, with a row for each detection and a column for each object.

    DETR asks for those of every image and category, and reads none. So the array is computed only
    when it is used.
    """

    __slots__ = ("batch", "group")

    def __init__(self, batch: Batch, group: int) -> None:
        self.batch, self.group = batch, group

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Float64s:
        batch, objects = self.batch, self.batch.object_rows(self.group)
        pairs = batch.pairs.at(batch.pair_rows(self.group))
        table = np.zeros((len(self), len(objects)), dtype=dtype, order="F")  # as pycocotools' is
        columns = np.searchsorted(objects, pairs.truth)
        table[batch.result.ranking.place[pairs.detection], columns] = pairs.overlap
        return table if copy else read_only(table)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, /, *inputs: Any, **options: Any) -> Any:
        if any(isinstance(each, Overlaps) for each in options.get("out", ())):
            raise ValueError("the overlaps are read-only; copy them first")
        arrays = (np.asarray(each) if isinstance(each, Overlaps) else each for each in inputs)
        return getattr(ufunc, method)(*arrays, **options)

    def __len__(self) -> int:
        return min(len(self.batch.detection_rows(self.group)), max(self.batch.params.maxDets))

    def __getitem__(self, index: Any) -> Any:
        return np.asarray(self)[index]

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name in self.__slots__:  # pickle and NumPy ask for these
            raise AttributeError(name)
        return getattr(np.asarray(self), name)
