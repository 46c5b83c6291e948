"""Evaluation inside a training loop: batch by batch, and across processes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from refmap.api import evaluate
from refmap.exceptions import InputError
from refmap.formats.array_samples import (
    BoxFormat,
    Entry,
    Sample,
    read_samples,
    require_one_kind_of_id,
)
from refmap.formats.arrays import ClassNames, assemble, layout_of
from refmap.formats.readers.unjoined import Id, counted, in_id_order, some
from refmap.kernel.dataset import Notice
from refmap.kernel.evaluate import Result
from refmap.lookup import ProtocolLike, get_protocol, with_options


class _Seen(NamedTuple):
    """An image, and how it came."""

    sample: Sample
    repeated: bool = False
    detections_differed: bool = False


class Accumulator:
    """Collects images batch by batch, and scores them all at once. It can be pickled.

    ``protocol`` and ``iou`` are those of :func:`evaluate`; ``classes``, ``box_format`` and the
    dicts are those of :func:`from_arrays`, but only the protocol's kind of shape is read. With
    image ids, the result is the same for any batching, sharding or order of merging, and a repeated
    image counts once.
    """

    def __init__(
        self,
        protocol: ProtocolLike = "coco",
        *,
        iou: float | None = None,
        classes: ClassNames | None = None,
        box_format: BoxFormat = "xyxy",
    ) -> None:
        self._protocol = with_options(get_protocol(protocol), iou, exact=False)
        self._layout = layout_of(box_format, classes)
        self._images: dict[Id, _Seen] = {}  # under their ids, or else their order of arrival

    def update(
        self,
        detections: Sequence[Entry],
        truths: Sequence[Entry],
        *,
        image_ids: Sequence[int | str] | None = None,
    ) -> None:
        """Add a copy of one batch: a dict for each image. A batch that is refused adds nothing."""
        samples = read_samples(truths, detections, image_ids, *self._layout, self._protocol.shape)
        self._add([_Seen(sample) for sample in samples])

    def merge(self, *others: "Accumulator") -> None:
        """Add the images of other accumulators, which stay as they are."""
        for other in others:
            if not isinstance(other, Accumulator):
                raise InputError(
                    f"merge was given a value of type {type(other).__name__}; give accumulators,"
                    " as in first.merge(*rest)"
                )
            if other is self:
                raise InputError(
                    "an accumulator cannot be merged into itself; give only the others"
                )
            ours, theirs = self._settings(), other._settings()
            if differing := [name for name in ours if ours[name] != theirs[name]]:
                raise InputError(
                    f"the accumulators differ in {differing[0]}; make each with the same arguments"
                )
        self._add([seen for other in others for seen in other._images.values()])

    def compute(self) -> Result:
        """Score every image so far. They are kept until :meth:`reset`."""
        dataset = assemble([seen.sample for seen in self._images.values()], self._layout, {})
        notices = (*dataset.notices, *self._repeats())
        return evaluate(replace(dataset, notices=notices), self._protocol)

    def reset(self) -> None:
        """Forget every image."""
        self._images = {}

    def __repr__(self) -> str:
        return f"Accumulator({counted(len(self._images), 'image')})"

    def _settings(self) -> dict[str, object]:
        box_format, names = self._layout
        return {"protocol": self._protocol, "classes": names, "box_format": box_format}

    def _add(self, arrivals: list[_Seen]) -> None:
        """Add all of the images, or none."""
        earlier = [next(iter(self._images.values()))] if self._images else []
        require_one_kind_of_id(seen.sample.id for seen in earlier + arrivals)
        added: dict[Id, _Seen] = {}
        for position, seen in enumerate(arrivals, start=len(self._images)):
            key = position if seen.sample.id is None else seen.sample.id
            before = added.get(key) or self._images.get(key)
            added[key] = seen if before is None else _once(before, seen)
        self._images.update(added)

    def _repeats(self) -> list[Notice]:
        repeated = in_id_order(key for key, seen in self._images.items() if seen.repeated)
        if not repeated:
            return []
        message = (
            f"{counted(len(repeated), 'image')} came more than once ({some(repeated)}), as when a"
            " distributed sampler pads its shards; each counts once."
        )
        if differed := [key for key in repeated if self._images[key].detections_differed]:
            message += (
                f" The detections differed for {len(differed):,} of them ({some(differed)}), and"
                " one set was kept, chosen without regard to order or merit. If they are from"
                " different epochs, call reset() between epochs."
            )
        return [Notice("repeated-images", message)]


def _once(first: _Seen, second: _Seen) -> _Seen:
    """One of two sightings of an image, and the same one whichever came first."""
    for key, column in first.sample.truths.items():
        if not np.array_equal(column, second.sample.truths.get(key, ()), equal_nan=True):
            raise InputError(
                f"the image id {first.sample.id!r} came twice, with different {key!r} in its truth;"
                " give each image an id of its own in the whole dataset, not its place in a batch"
                " or shard, and use no random transforms in evaluation"
            )
    contents = [[c.tobytes() for c in seen.sample.detections.values()] for seen in (first, second)]
    differed = contents[0] != contents[1] or first.detections_differed or second.detections_differed
    kept = first if contents[0] <= contents[1] else second
    return _Seen(kept.sample, repeated=True, detections_differed=differed)
