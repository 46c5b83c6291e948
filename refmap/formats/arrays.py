"""Objects in memory: for each image a dict of lists, arrays or tensors, as in torchvision."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from refmap.exceptions import InputError
from refmap.formats.array_samples import BoxFormat, Entry, Sample, entry_list, form_of, read_samples
from refmap.formats.limits import FRACTION
from refmap.formats.readers.coco import zero_areas
from refmap.formats.readers.unjoined import Id, in_id_order, some
from refmap.formats.shapes.arrays import ARRAY_KEYS, shapes_of
from refmap.kernel.dataset import Dataset, Detections, Doubles, Indices, Notice, Truths

ClassNames: TypeAlias = Sequence[str] | Mapping[int, str]


class Layout(NamedTuple):
    """What the numbers in the arrays mean."""

    box_format: BoxFormat
    names: dict[int, str] | None  # by rising label


def from_arrays(
    truths: Sequence[Entry],
    detections: Sequence[Entry],
    *,
    box_format: BoxFormat = "xyxy",
    classes: ClassNames | None = None,
    image_ids: Sequence[int | str] | None = None,
) -> Dataset:
    """A dataset from one dict of truths and one dict of detections for each image.

    Each dict has ``boxes``, in pixels, and whole-number ``labels``. Detections also have
    ``scores``, and truths may have ``iscrowd``, ``difficult`` and ``area``. The values are lists,
    arrays or tensors, and are copied. Other keys are not read, but for three kinds of shape:
    boolean ``masks`` (n, height, width), ``keypoints`` (n, k, 3) and ``polygons`` (n, 4, 2).
    With one of them, ``boxes`` may be left out.

    ``box_format`` is ``"xyxy"``, ``"xywh"`` or ``"cxcywh"``. ``classes`` names the labels: a list
    counts from 0, and a mapping says which is which. Images are put in order of their ids, given
    as ``image_ids`` or as ``image_id`` in the dicts; without ids they keep their order.
    """
    layout = layout_of(box_format, classes)
    truths, detections = entry_list(truths, "truths"), entry_list(detections, "detections")
    samples, refusals = _with_every_shape(truths, detections, image_ids, layout)
    ids = Counter(sample.id for sample in samples if sample.id is not None)
    if repeated := [one for one, uses in ids.items() if uses > 1]:
        raise InputError(
            f"several images share an id ({some(repeated)}); give each its own, or use"
            " refmap.Accumulator, which counts a repeated image once"
        )
    return assemble(samples, layout, refusals)


def _with_every_shape(
    truths: list[Entry], detections: list[Entry], image_ids: Any, layout: Layout
) -> tuple[list[Sample], dict[str, str]]:
    """The samples, and why a kind of shape cannot be scored. That is no bar to scoring boxes."""
    true, found = (
        [kind for kind, key in ARRAY_KEYS.items() if any(e.get(key) is not None for e in entries)]
        for entries in (truths, detections)
    )
    boxless = any(entry.get("boxes") is None for entry in [*truths, *detections])
    kinds = [kind for kind in true if kind in found or not found] or found
    first = kinds.pop(0) if boxless and kinds else "box"
    samples = read_samples(truths, detections, image_ids, *layout, first)
    refusals: dict[str, str] = {}
    for kind in kinds:
        try:
            shaped = read_samples(truths, detections, image_ids, *layout, kind)
        except InputError as error:
            refusals |= {kind: str(error)} if kind in true and kind in found else {}
            continue
        samples = [
            Sample(old.id, {**new.truths, **old.truths}, {**new.detections, **old.detections})
            for old, new in zip(samples, shaped, strict=True)
        ]
    return samples, refusals


def layout_of(box_format: BoxFormat, classes: ClassNames | None) -> Layout:
    """The two options, checked."""
    form_of(box_format)
    if classes is None:
        return Layout(box_format, None)
    remedy = "give a list of names, or a mapping from whole-number label to name"
    if isinstance(classes, str | set) or not hasattr(classes, "__len__"):
        raise InputError(f"classes is {classes!r}; {remedy}")
    pairs = list(classes.items() if isinstance(classes, Mapping) else enumerate(classes))
    for label, name in pairs:
        if not isinstance(label, int | np.integer) or not isinstance(name, str):
            raise InputError(f"classes maps {label!r} to {name!r}; {remedy}")
    if shared := [name for name, uses in Counter(name for _, name in pairs).items() if uses > 1]:
        raise InputError(
            f"several classes are called {shared[0]!r}; give each its own name, or give a mapping"
            " that leaves out the unused labels"
        )
    return Layout(box_format, {int(label): str(name) for label, name in sorted(pairs)})


def assemble(samples: Sequence[Sample], layout: Layout, refusals: Mapping[str, str]) -> Dataset:
    """One dataset from images whose ids all differ, or that have none."""
    by_id = {sample.id: sample for sample in samples if sample.id is not None}
    images = by_id or dict(enumerate(samples))
    ids = in_id_order(images)
    ordered = [images[one] for one in ids]
    truths, found = [s.truths for s in ordered], [s.detections for s in ordered]
    seen = np.unique(_column([*truths, *found], "labels", np.int64)).tolist()
    names = {label: str(label) for label in seen} if layout.names is None else layout.names

    def boxes(entries: list[Entry], role: str, area: Doubles | None = None) -> dict[str, Any]:
        counts = np.array([len(entry["labels"]) for entry in entries], dtype=np.intp)
        image = np.repeat(np.arange(len(entries)), counts)
        return {
            "image": image,
            "shapes": shapes_of(entries, partial(_place, role, ids, image), area, refusals),
            "label": np.searchsorted(list(names), _column(entries, "labels", np.int64)),
            "box": _column(entries, "boxes", np.float64).reshape(-1, 4),
            "form": form_of(layout.box_format),
            "record": np.arange(counts.sum()),
        }

    crowd, area = _column(truths, "iscrowd", np.bool_), _column(truths, "area", np.float64)
    truth_rows = Truths(
        **boxes(truths, "truth", area),
        crowd=crowd,
        difficult=_column(truths, "difficult", np.bool_),
        area=area,
        annotation_id=np.full(len(crowd), None, dtype=object),
    )
    found_rows = Detections(
        **boxes(found, "detection"),
        score=_column(found, "scores", np.float64),
        box_stated=not any("no boxes" in entry for entry in found),
    )
    return Dataset(
        images=tuple(map(str, ids)),
        classes=tuple(names.values()),
        truths=truth_rows,
        detections=found_rows,
        notices=(
            *_notices(truth_rows, found_rows),
            *zero_areas(truth_rows, partial(_place, "truth", ids, truth_rows.image)),
        ),
    )


def _place(role: str, ids: Sequence[Id], image: Indices, row: int) -> str:
    return f"image {ids[image[row]]!r}, {role} {row - np.searchsorted(image, image[row])}"


def _column(entries: Sequence[Entry], key: str, dtype: type) -> NDArray[Any]:
    return np.concatenate([np.empty(0, dtype), *(entry[key].ravel() for entry in entries)])


def _notices(truths: Truths, detections: Detections) -> Iterator[Notice]:
    """A notice and no error: an untrained detector's boxes can be that small."""
    roles = {"truths": truths, "detections": detections}
    if tiny := [n for n, rows in roles.items() if len(rows) and rows.box.max() <= FRACTION]:
        yield Notice(
            "boxes-look-relative",
            f"The {' and '.join(tiny)} look like fractions of their images, but boxes are read as"
            " pixels. If they are fractions, scale them to pixels.",
        )
