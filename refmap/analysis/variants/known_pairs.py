"""The overlaps of one dataset, kept between variants. On dense images they are most of the work."""

from collections import OrderedDict
from collections.abc import Hashable
from threading import Lock

from refmap.conventions import Protocol, conventions_of
from refmap.kernel.arithmetic import Number
from refmap.kernel.dataset import Dataset, Indices
from refmap.kernel.overlap import intersection
from refmap.kernel.pairs import Intersect, Pairs, crowds, find_pairs
from refmap.kernel.selection import remaining_truths

OVERLAP = conventions_of("overlap")
MOST_KEPT = 4_000_000  # pairs in all, which take about 100 MB


class KnownPairs:
    """Stands in for ``find_pairs`` on one dataset, and on what mistakes make of it."""

    def __init__(self) -> None:
        self._known: OrderedDict[Hashable, Pairs] = OrderedDict()
        self._lock = Lock()

    def find(
        self,
        dataset: Dataset,
        detections: Indices,
        floor: Number,
        protocol: Protocol,
        intersect: Intersect,
    ) -> Pairs:
        """The pairs, worked out only if the boxes, the floor or a rule of overlap is new."""
        if intersect is not intersection or protocol.shape != "box":  # they read more than the key
            return find_pairs(dataset, detections, floor, protocol, intersect)
        tables = dataset.truths, dataset.detections
        rows = detections, crowds(dataset, protocol), remaining_truths(dataset, protocol)
        key = (
            *(hash(column.tobytes()) for column in rows),
            *(hash(column.tobytes()) for t in tables for column in (t.image, t.label, t.box)),
            *(table.form for table in tables),
            *(getattr(protocol, name) for name in OVERLAP),
            floor,
        )
        if (pairs := self._known.get(key)) is None:
            pairs = find_pairs(dataset, detections, floor, protocol)
        if len(pairs.overlap) > MOST_KEPT // 4:  # they would push out all the others
            return pairs
        with self._lock:
            self._known[key] = pairs
            self._known.move_to_end(key)
            while sum(len(each.overlap) + 100 for each in self._known.values()) > MOST_KEPT:
                self._known.popitem(last=False)
        return pairs
