"""Evaluation inside a training loop: batch by batch, and across processes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import msgspec
import numpy as np

from refmap.api import evaluate
from refmap.conventions import CONVENTIONS, Protocol
from refmap.exceptions import InputError
from refmap.formats.arrays.classes import LABEL_KEYS, ClassNames, Columns, shared_label_keys
from refmap.formats.arrays.dataset import assemble, layout_of
from refmap.formats.arrays.frameworks import BoxFormat
from refmap.formats.arrays.samples import Sample, ShapesToRead, read_samples, require_one_kind_of_id
from refmap.formats.protocol_file import changed
from refmap.formats.readers.unjoined import Id, counted, in_id_order, some
from refmap.kernel.dataset import Notice
from refmap.kernel.evaluate import Result
from refmap.lookup import ProtocolLike, get_protocol, with_options

STATE_VERSION = 2
OWN_ATTRIBUTES = {"_protocol", "_protocols", "_iou", "_layout", "_images", "_label_keys"}


class _Seen(NamedTuple):
    """An image, and whether it came more than once."""

    sample: Sample
    repeated: bool = False
    detections_differed: bool = False


class Accumulator:
    """Collects images batch by batch, and scores them all at once. It can be pickled.

    :param protocol: as in :func:`evaluate`, or a list such as ``["coco", "coco-segm"]`` to score
        both boxes and masks. Only the shapes that these protocols score are kept.
    :param iou: an IoU threshold to use in place of each protocol's own.
    :param classes: the name of each label, as in :func:`from_arrays`.
    :param box_format: ``"xyxy"``, ``"xywh"`` or ``"cxcywh"``, for boxes that do not state theirs.

    With image ids, the result is the same for any batching, sharding or order of merging, and a
    repeated image counts once.

    >>> accumulator = Accumulator("voc2012")
    >>> cat = {"boxes": [[0, 0, 10, 10]], "labels": ["cat"]}
    >>> accumulator.update([cat | {"scores": [0.9]}], [cat])
    >>> accumulator.compute().per_class["cat"]["AP"]
    1.0
    """

    def __init__(
        self,
        protocol: ProtocolLike | Sequence[ProtocolLike] | None = None,
        *,
        iou: float | None = None,
        classes: ClassNames | None = None,
        box_format: BoxFormat = "xyxy",
    ) -> None:
        listed: Any = protocol if isinstance(protocol, list | tuple) else [protocol]
        self._protocols = [_with_iou(one, iou) for one in listed if one is not None]
        self._iou = None if iou is None else _with_iou("coco", iou).thresholds[0]
        self._layout = layout_of(box_format, classes)
        self.reset()

    def update(
        self,
        detections: Iterable[Any],
        truths: Iterable[Any],
        *,
        image_ids: Sequence[int | str] | None = None,
    ) -> None:
        """Add a copy of one batch. A batch that is refused adds nothing.

        The arguments are those of :func:`from_arrays`, with the detections first.
        """
        shapes: ShapesToRead = {protocol.shape for protocol in self._protocols} or "default"
        samples = read_samples(truths, detections, image_ids, self._layout, shapes)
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

    def compute(self, protocol: ProtocolLike | None = None) -> Result:
        """Score every image so far. They are kept until :meth:`reset`.

        :param protocol: by default the accumulator's first. It may be any protocol for boxes, or
            for a shape that the accumulator keeps.
        """
        dataset = assemble([seen.sample for seen in self._images.values()], self._layout)
        dataset = replace(dataset, notices=(*dataset.notices, *self._repeats()))
        if protocol is None:
            return evaluate(dataset, next(iter(self._protocols), None), iou=self._iou)
        if not dataset.holds(shape := get_protocol(protocol).shape):
            raise InputError(
                f"this accumulator has kept no shapes of the kind {shape!r}; name each protocol"
                ' when you make it, as in Accumulator(["coco", "coco-segm"])'
            )
        return evaluate(dataset, protocol, iou=self._iou)

    def reset(self) -> None:
        """Forget every image."""
        self._images: dict[Id, _Seen] = {}  # under their ids, or else their order of arrival
        self._label_keys = LABEL_KEYS  # whether all objects so far have numbers, names or both

    def __repr__(self) -> str:
        return f"Accumulator({counted(len(self._images), 'image')})"

    def __getstate__(self) -> dict[str, Any]:
        """Give the state in Python's built-in types, so that a pickle names no other class."""
        return {
            "version": STATE_VERSION,
            "protocols": [
                msgspec.to_builtins({name: getattr(protocol, name) for name in CONVENTIONS})
                for protocol in self._protocols
            ],
            "iou": self._iou,
            "classes": self._layout.names,
            "box_format": self._layout.box_format,
            "images": [
                (sample.id, _packed(sample.truths), _packed(sample.detections), *flags)
                for sample, *flags in self._images.values()
            ],
            "attributes": _added_attributes(vars(self)),
        }

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        """Restore a pickled accumulator of this version or of version 1.

        Version 1 was the object's attributes, with no number. Its pickles name ``_Seen``,
        ``array_samples.Sample`` and ``arrays.Layout``, so those must stay importable.
        """
        version = state.get("version", 1)
        if version == 1:
            self._protocols, self._iou, self._layout = [state["_protocol"]], None, state["_layout"]
            images = list(state["_images"].values())
        elif version == STATE_VERSION:
            self._protocols = [changed(Protocol(), one) for one in state["protocols"]]
            self._iou, self._layout = state["iou"], layout_of(state["box_format"], state["classes"])
            images = [
                _Seen(Sample(image_id, _unpacked(truths), _unpacked(detections)), *flags)
                for image_id, truths, detections, *flags in state["images"]
            ]
        else:
            raise InputError(
                f"the accumulator was pickled in version {version} of its format, and this refmap"
                f" reads up to {STATE_VERSION}; upgrade refmap"
            )
        vars(self).update(_added_attributes(state) if version == 1 else state["attributes"])
        self._images, self._label_keys = {}, LABEL_KEYS
        self._add(images)

    def _settings(self) -> dict[str, object]:
        """Give what accumulators must share to be merged. No protocol counts as COCO's."""
        protocols = self._protocols or [_with_iou("coco", self._iou)]
        box_format, names = self._layout
        return {"protocol": protocols, "classes": names, "box_format": box_format}

    def _add(self, arrivals: list[_Seen]) -> None:
        """Add all of these images, or else raise an error and add none."""
        earlier = [next(iter(self._images.values()))] if self._images else []
        require_one_kind_of_id(seen.sample.id for seen in earlier + arrivals)
        tables = [t for seen in arrivals for t in (seen.sample.truths, seen.sample.detections)]
        label_keys = shared_label_keys(tables, self._label_keys)
        added: dict[Id, _Seen] = {}
        for position, seen in enumerate(arrivals, start=len(self._images)):
            key = position if seen.sample.id is None else seen.sample.id
            before = added.get(key) or self._images.get(key)
            added[key] = seen if before is None else _once(before, seen)
        self._images.update(added)
        self._label_keys = label_keys

    def _repeats(self) -> list[Notice]:
        """Give a notice of the images that came more than once, if there are any."""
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


def _added_attributes(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Select the attributes that a subclass or a caller has set on an accumulator."""
    return {name: value for name, value in attributes.items() if name not in OWN_ATTRIBUTES}


def _with_iou(protocol: ProtocolLike, iou: float | None) -> Protocol:
    """Look up a protocol, and give it ``iou`` as its only threshold unless that is ``None``."""
    return with_options(get_protocol(protocol), iou, exact=False)


def _once(first: _Seen, second: _Seen) -> _Seen:
    """Choose one of two copies of an image, the same one whichever came first.

    Their ground truth must be equal. Their detections may differ, as they do on two GPUs.
    """
    for key, column in first.sample.truths.items():
        if key.endswith(" refused"):  # it holds a message, which names a position in a batch
            continue
        other = second.sample.truths.get(key, column)
        if not np.array_equal(column, other, equal_nan=column.dtype.kind == "f"):
            raise InputError(
                f"the image id {first.sample.id!r} came twice, with different {key!r} in its ground"
                " truth; give each image an id of its own in the whole dataset, not its position in"
                " a batch or shard, and use no random transforms in evaluation"
            )
    ours, theirs = (sorted(_packed(seen.sample.detections).items()) for seen in (first, second))
    differed = ours != theirs or first.detections_differed or second.detections_differed
    kept = first if ours <= theirs else second
    return _Seen(kept.sample, repeated=True, detections_differed=differed)


def _packed(columns: Columns) -> dict[str, tuple[bytes, str, tuple[int, ...]]]:
    """Convert each array of a dict to its bytes, its type and its shape."""
    return {key: (array.tobytes(), array.dtype.str, array.shape) for key, array in columns.items()}


def _unpacked(packed: Mapping[str, tuple[bytes, str, tuple[int, ...]]]) -> Columns:
    """Convert each value of a dict from bytes, a type and a shape to a read-only array."""
    return {
        key: np.frombuffer(data, dtype).reshape(shape)
        for key, (data, dtype, shape) in packed.items()
    }
