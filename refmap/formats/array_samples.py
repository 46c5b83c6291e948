"""One image's dicts of lists, arrays or tensors, checked and copied into plain arrays."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray

from refmap.conventions import BoxForm
from refmap.exceptions import InputError
from refmap.formats.readers.unjoined import Id, counted, some
from refmap.formats.shapes.arrays import boxes_round, require_one_size, shape_columns
from refmap.formats.shapes.lazy import Places
from refmap.formats.validate import Where, check_areas, check_boxes, check_scores, refuse_first
from refmap.kernel.dataset import Doubles

BoxFormat: TypeAlias = Literal["xyxy", "xywh", "cxcywh"]
Entry: TypeAlias = Mapping[str, Any]

LARGEST_LABEL = 2**53  # a double holds every whole number below this


class Sample(NamedTuple):
    """One image. Its two dicts hold arrays of fixed types: every key of a box, and any shapes."""

    id: Id | None
    truths: Entry
    detections: Entry


def form_of(box_format: BoxFormat) -> BoxForm:
    """The form in which boxes of a format are kept."""
    if box_format not in get_args(BoxFormat):
        raise InputError(f"box_format is {box_format!r}; use {some(get_args(BoxFormat))}")
    return "corners" if box_format == "xyxy" else "sizes"


def read_samples(
    truths: Sequence[Entry],
    detections: Sequence[Entry],
    image_ids: Sequence[Id] | None,
    box_format: BoxFormat,
    labels: Collection[int] | None,
    kind: str = "box",
) -> list[Sample]:
    """The images of one batch, with one kind of shape. ``labels``, if given, are all it may use."""
    truths, detections = entry_list(truths, "truths"), entry_list(detections, "detections")
    if len(truths) != len(detections):
        raise InputError(
            f"truths has {counted(len(truths), 'image')} and detections {len(detections)}; give"
            " one dict for each image in both lists, with empty lists where it has no boxes"
        )
    if any("scores" in t and "scores" not in d for t, d in zip(truths, detections, strict=True)):
        raise InputError(
            "the truths have scores and the detections have none, so the arguments are swapped;"
            " the orders are update(detections, truths) and from_arrays(truths, detections)"
        )
    ids = _ids(truths, detections, image_ids)
    require_one_kind_of_id(ids)
    samples = []
    for n, (one, truth, found) in enumerate(zip(ids, truths, detections, strict=True)):
        true = _truths(truth, f"truths[{n}]", box_format, labels, kind)
        scored = _detections(found, f"detections[{n}]", box_format, labels, kind)
        require_one_size(true, scored, n)
        samples.append(Sample(one, true, scored))
    return samples


def require_one_kind_of_id(ids: Iterable[Id | None]) -> None:
    """Images have an order only if all their ids are numbers, or all text, or there are none."""
    examples = {type(one): "no id" if one is None else f"the id {one!r}" for one in ids}
    if len(examples) > 1:
        first, second, *_ = examples.values()
        raise InputError(
            f"one image has {first} and another {second}; give every image a whole number, or"
            " every image a text, or give no ids at all"
        )


def entry_list(given: Any, role: str) -> list[Entry]:
    """The truths or the detections as a list of dicts."""
    remedy = "give a list that has one dict of `boxes` and `labels` for each image"
    if isinstance(given, Mapping | str) or not isinstance(given, Iterable):
        raise InputError(f"{role} is of type {type(given).__name__}; {remedy}")
    entries = list(given)
    for n, entry in enumerate(entries):
        if not isinstance(entry, Mapping):
            raise InputError(f"{role}[{n}] is of type {type(entry).__name__}; {remedy}")
    return entries


def _ids(truths: list[Entry], detections: list[Entry], image_ids: Any) -> list[Id | None]:
    listed = [None] * len(truths) if image_ids is None else _plain(image_ids)
    if not isinstance(listed, list) or len(listed) != len(truths):
        raise InputError(
            f"image_ids does not list one id for each of {counted(len(truths), 'image')}; give a"
            " list, array or tensor of that length"
        )
    ids = []
    for n, (own, truth, found) in enumerate(zip(listed, truths, detections, strict=True)):
        places = {
            f"image_ids[{n}]": own,
            f"truths[{n}]['image_id']": truth.get("image_id"),
            f"detections[{n}]['image_id']": found.get("image_id"),
        }
        stated = {place: _id(one, place) for place, one in places.items() if one is not None}
        if len(set(stated.values())) > 1:
            told = " and ".join(f"{place} is {one!r}" for place, one in stated.items())
            raise InputError(f"{told}; give the images in the same order everywhere")
        ids.append(next(iter(stated.values()), None))
    return ids


def _id(given: Any, place: str) -> Id:
    one = _plain(given)
    if isinstance(one, list) and len(one) == 1:  # torchvision's `torch.tensor([index])`
        one = one[0]
    if isinstance(one, bool) or not isinstance(one, int | str):
        raise InputError(f"{place} is {one!r}; give one whole number or one text")
    return str(one) if isinstance(one, str) else int(one)


def _plain(value: Any) -> Any:
    """Python's own numbers. ``tolist`` serves any tensor: NumPy has no bfloat16, nor gradients."""
    if hasattr(value, "tolist"):
        return value.tolist()
    return [_plain(item) for item in value] if isinstance(value, list | tuple | range) else value


def _numbers(entry: Entry, key: str, place: str, count: int | None) -> Doubles:
    """A copy of a value that has one number for each of ``count`` boxes, or else is the boxes."""
    if entry.get(key) is None:
        raise InputError(
            f"{place} has no {key!r} (its keys: {some(entry, 8) or 'none'}); add it, as an empty"
            " list if the image has no boxes"
        )
    try:
        array = np.array(_plain(entry[key]))
    except ValueError:
        raise InputError(f"{place}[{key!r}] has rows of unequal length; make them equal") from None
    if array.dtype.kind not in "biuf":
        advice = "; names go in classes=" if key == "labels" else ""
        raise InputError(f"{place}[{key!r}] is not all numbers; give numbers only{advice}")
    if array.size == 0:  # such as `[]`, or `torch.Tensor([[]])`
        array = array.reshape((0, 4) if count is None else (0,))
    if not (array.shape[1:] == (4,) if count is None else array.shape == (count,)):
        wanted = "(n, 4), a row for each box" if count is None else f"({count},), one for each box"
        raise InputError(f"{place}[{key!r}] has shape {array.shape}; give it the shape {wanted}")
    return array.astype(np.float64)


def _rows(place: str, key: str) -> Where:
    return Places(f"{place}[{key!r}]")


def _objects(
    entry: Entry, place: str, box_format: BoxFormat, allowed: Collection[int] | None, kind: str
) -> dict[str, NDArray[Any]]:
    """Boxes, labels and shapes. Shapes that come without boxes get the boxes round them."""
    if kind == "box" or entry.get("boxes") is not None:
        columns = _labelled_boxes(entry, place, box_format, allowed)
        count = 0 if kind == "box" else len(columns["labels"])
        return columns | (shape_columns(entry, kind, place, count) if count else {})
    labels = _plain(entry.get("labels"))
    count = len(labels) if isinstance(labels, list) else 0
    columns = _labelled_boxes({**entry, "boxes": np.zeros((count, 4))}, place, box_format, allowed)
    if count:
        columns |= shape_columns(entry, kind, place, count)
        box = boxes_round(columns, kind, truth=place.startswith("truths"))
        box[:, 2:] += box[:, :2] if box_format == "xyxy" else 0
        columns |= {"boxes": box, "no boxes": np.array(True)}
    return columns


def _labelled_boxes(
    entry: Entry, place: str, box_format: BoxFormat, allowed: Collection[int] | None
) -> dict[str, NDArray[Any]]:
    box = _numbers(entry, "boxes", place, None)
    remedy = f"correct it, or give the right box_format in place of {box_format!r}"
    check_boxes(box, form_of(box_format), _rows(place, "boxes"), remedy=remedy)
    if box_format == "cxcywh":
        box[:, :2] -= box[:, 2:] / 2
    label, where = _numbers(entry, "labels", place, len(box)), _rows(place, "labels")
    whole = (label == np.floor(label)) & (np.abs(label) < LARGEST_LABEL)
    refuse_first(~whole, where, lambda i: f"{label[i]} is no label; give whole numbers below 2**53")
    if allowed is not None:
        refuse_first(
            np.array([one not in allowed for one in label.tolist()], dtype=bool),
            where,
            lambda i: (
                f"the label {label[i]:.0f} is not in classes, which names {some(allowed)}; a list"
                " of names counts from 0, so give a mapping from label to name if yours do not"
            ),
        )
    return {"boxes": box, "labels": label.astype(np.int64)}


def _truths(
    entry: Entry, place: str, box_format: BoxFormat, labels: Collection[int] | None, kind: str
) -> Entry:
    columns = _objects(entry, place, box_format, labels, kind)
    count = len(columns["labels"])
    for key in "iscrowd", "difficult":
        flag = np.zeros(count) if entry.get(key) is None else _numbers(entry, key, place, count)
        refuse_first(
            (flag != 0) & (flag != 1), _rows(place, key), lambda _: "a flag must be 0 or 1"
        )
        columns[key] = flag == 1
    columns["area"] = np.full(count, np.nan)
    if entry.get("area") is not None:
        columns["area"] = _numbers(entry, "area", place, count)
        check_areas(columns["area"], _rows(place, "area"))
    return columns


def _detections(
    entry: Entry, place: str, box_format: BoxFormat, labels: Collection[int] | None, kind: str
) -> Entry:
    columns = _objects(entry, place, box_format, labels, kind)
    columns["scores"] = _numbers(entry, "scores", place, len(columns["labels"]))
    check_scores(columns["scores"], _rows(place, "scores"))
    return columns
