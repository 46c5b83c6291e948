"""Records from many small files as one table, and that table as one source of a dataset."""

from array import array
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from refmap.conventions import BoxForm
from refmap.exceptions import InputError
from refmap.formats.files import class_name
from refmap.formats.readers.records import Placed, class_id
from refmap.formats.readers.unjoined import (
    Format,
    Image,
    Label,
    RawPoints,
    Unjoined,
    distinct,
)
from refmap.formats.validate import REMOVE, Where, check_coordinates, check_scores
from refmap.kernel.dataset import Detections, Float64s, Indices, Notice, Truths


class RecordTable(NamedTuple):
    """What a reader found in its files, with one row for each box."""

    images: list[str]
    image: Indices
    classes: list[Label]
    label: Indices
    box: Float64s
    last: Float64s  # the score, or the difficult flag
    where: Where
    form: BoxForm = "corners"
    relative: bool = False
    outlines: RawPoints | None = None
    crowd: Sequence[bool] = ()  # of each record, if the format has the flag
    area: Sequence[float] = ()  # of each record, or NaN, if the format states or implies it
    listed: Sequence[Image] | None = None  # all the images, if the files say more than their names
    inverted_remedy: str = REMOVE
    notices: tuple[Notice, ...] = ()
    corner_or_centre: bool = False


def collect(
    records: Iterable[Placed],
    *,
    ids: bool,
    separator: str = ":",
    outline: Literal["mask", "polygon"] = "mask",
) -> RecordTable:
    """Gather parsed rows, each an image, a class and numbers, into one table of arrays.

    A row has a box, a score or a flag, and then any outline's points. With ``ids``, classes that
    are all whole numbers are taken for ids, and not names.
    """
    images: dict[str, int] = {}
    names: dict[str, int] = {}
    paths, places, image, label, values = [], array("q"), array("q"), array("q"), array("d")
    points, ends = array("d"), array("q")
    for path, place, (image_name, name, row) in records:
        paths.append(path)
        places.append(place)
        image.append(images.setdefault(image_name, len(images)))
        label.append(names.setdefault(name, len(names)))
        values.extend(row[:5])
        points.extend(row[5:])
        ends.append(len(points))
    labels = [Label(class_id(name), None) for name in names]
    if not ids or any(one.id is None for one in labels):
        labels = [Label(None, class_name(name)) for name in names]
    classes, merged = distinct(labels)
    columns = np.array(values).reshape(-1, 5)
    return RecordTable(
        images=list(images),
        image=np.array(image, dtype=np.intp),
        classes=classes,
        label=merged[np.array(label, dtype=np.intp)],
        box=columns[:, :4].copy(),
        last=columns[:, 4].copy(),
        where=partial(_place, paths, separator, places),
        outlines=RawPoints(outline, np.array(points), np.array(ends)) if points else None,
    )


def _place(paths: Sequence[Path], separator: str, places: Sequence[int], row: int) -> str:
    """Name the file of a record and its place there, for a message."""
    return f"{paths[row]}{separator}{places[row]}"


def as_truth(table: RecordTable, path: Path, kind: Format) -> Unjoined[Truths]:
    """Make the ground truth of a table, which must list every image, even one without objects."""
    check_coordinates(table.box, table.where)
    images = table.listed or []
    places: dict[str, int] = {}
    for place, image in enumerate(images):
        if places.setdefault(image.name, place) != place:
            raise InputError(f"{path}: two files describe the image {image.name!r}; remove one")
    count = len(table.image)
    truths = Truths(
        image=np.array([places[name] for name in table.images], dtype=np.intp)[table.image],
        label=table.label,
        box=table.box,
        form=table.form,
        record=np.arange(count),
        difficult=table.last != 0,
        crowd=np.array(table.crowd or np.zeros(count), dtype=bool),
        area=np.array(table.area or np.full(count, np.nan), dtype=np.float64),
        annotation_id=np.full(count, None, dtype=object),
    )
    return Unjoined(
        path=str(path),
        format=kind,
        images=images,
        classes=table.classes,
        rows=truths,
        where=table.where,
        relative=table.relative,
        outlines=table.outlines,
        inverted_remedy=table.inverted_remedy,
        notices=table.notices,
        corner_or_centre=table.corner_or_centre,
    )


def as_detections(table: RecordTable, path: Path, kind: Format) -> Unjoined[Detections]:
    """Make the detections of a table, whose ``last`` column holds their scores."""
    check_coordinates(table.box, table.where)
    check_scores(table.last, table.where)
    listed = {image.name: image for image in table.listed or ()}
    detections = Detections(
        image=table.image,
        label=table.label,
        box=table.box,
        form=table.form,
        record=np.arange(len(table.image)),
        score=table.last,
        box_stated=_states_boxes(table),
    )
    return Unjoined(
        path=str(path),
        format=kind,
        images=[listed.get(name) or Image(name) for name in table.images],
        classes=table.classes,
        rows=detections,
        where=table.where,
        relative=table.relative,
        outlines=table.outlines,
        inverted_remedy=table.inverted_remedy,
        notices=table.notices,
        corner_or_centre=table.corner_or_centre,
    )


def _states_boxes(table: RecordTable) -> bool:
    """Tell whether any record states an upright box, and not only an outline with a box around."""
    outlines = table.outlines
    return outlines is None or outlines.kind == "keypoints" or not outlines.lengths().all()
