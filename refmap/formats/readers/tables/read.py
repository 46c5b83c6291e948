"""The one reader of tables with a box in each row."""

import re
from collections.abc import Sequence
from functools import partial
from itertools import repeat

import numpy as np

from refmap.exceptions import InputError
from refmap.formats.files import class_name, image_stem
from refmap.formats.readers.named_images import NamedImages
from refmap.formats.readers.records import BadRecord, class_id, flag
from refmap.formats.readers.spreadsheet import Sheet, heading
from refmap.formats.readers.table import RecordTable, collect
from refmap.formats.readers.tables.columns import Columns, TextColumn, read_columns
from refmap.formats.readers.tables.geometry import read_geometry
from refmap.formats.readers.tables.packed import unpacked
from refmap.formats.readers.text import in_layout
from refmap.formats.readers.unjoined import (
    SWAPPED,
    UNCLASSED,
    BoxLayout,
    Label,
    RawPoints,
    Role,
    distinct,
    some,
    usable_size,
)
from refmap.formats.validate import check_areas, refuse_first
from refmap.kernel.dataset import Flags, Float64s, Indices
from refmap.spelling import option

RUN = re.compile("(model|detector|run|experiment|epoch|checkpoint)(name|id)?")


def read_table(sheet: Sheet, role: Role, layout: BoxLayout | None) -> RecordTable:
    """Read a box from each row. A row with an image and no box is an image without objects."""
    columns = read_columns(unpacked(sheet, role, layout))
    if not sheet.titles:  # an empty list of records
        return collect([], ids=True)
    geometry = read_geometry(columns, layout)
    if role == "detections" and "score" not in columns.numbers:
        raise columns.refusal(f"detections need a column `score`; add it, or {SWAPPED}")
    if not columns.lines:
        return collect([], ids=True)._replace(listed=[])
    has_box = ~np.isnan(geometry.box[:, 0])
    rows = np.flatnonzero(has_box)
    images, paths = _images(columns, geometry.image_size)
    detected, image = distinct([paths[row] for row in rows])
    classes, label = _classes(columns, has_box)
    score = columns.number("score") if role == "detections" else None
    table = RecordTable(
        images=detected,
        image=image,
        classes=classes,
        label=label,
        box=geometry.box[rows],
        last=score.values[rows] if score else _flags(columns, "difficult")[rows].astype(float),
        where=partial(
            _place, str(sheet.file.path) + sheet.separator, np.array(columns.lines)[rows]
        ),
        corner_or_centre=geometry.corner_or_centre,
    )
    if "predictionstring" in sheet.headings:  # competitions differ, and the file does not say how
        remedy = f"for another layout, such as xywh, give {option(f'{role}_boxes')}"
        table = table._replace(inverted_remedy=remedy)
    if geometry.corners is not None:
        ends = 8 * np.arange(1, len(rows) + 1)
        table = table._replace(outlines=RawPoints("mask", geometry.corners[rows].ravel(), ends))
    table = in_layout(images.named_in(table), role, geometry.layout)
    if role == "detections":
        _refuse_several_runs(columns)
        return table
    refuse_first(
        _flags(columns, "ignore"),
        columns.where,
        lambda _: (
            "the object is marked to be ignored, and evaluators differ in what that means; call the"
            " column `difficult` for VOC's rule, or `iscrowd` for COCO's"
        ),
    )
    crowd = _flags(columns, "crowd")[rows].tolist()
    return table._replace(crowd=crowd, area=_areas(columns, table, rows))


def _refuse_several_runs(columns: Columns) -> None:
    """Refuse detections of several models or epochs, which would be each other's duplicates."""
    for column in columns.texts.get("other", ()):
        runs = sorted(set(column.values) - {""})
        if len(runs) > 1 and RUN.fullmatch(heading(column.title)):
            raise columns.refusal(
                f"the column {column.title!r} holds {some(runs, 3)}, so these seem to be the"
                " detections of several runs; keep the rows of one, or remove the column to score"
                " them together"
            )


def _place(prefix: str, lines: Indices, row: int) -> str:
    """Name the file and the line of a row, for a message."""
    return f"{prefix}{lines[row]}"


def _images(columns: Columns, sizes: Float64s | None) -> tuple[NamedImages, list[str]]:
    """Gather the images that the rows name, and give each row's key among them."""
    ids = columns.text("image_id")
    files = columns.texts.get("image", [])
    if not (files or ids) and _name_is_the_image(columns):
        files = columns.texts["name"]
    # A path tells more images apart than the file name beside it.
    named = max(files, key=lambda column: len(set(column.values)), default=ids)
    if named is None:
        raise columns.refusal(
            f"none of its columns ({some(columns.sheet.titles, 12)}) names the image of a box; add"
            " a column `image` with its file name, or `image_id` with its id"
        )
    for other in [*columns.texts.get("origin", ()), *([ids] if ids else [])]:
        _refuse_two_values(columns, named, other, "give each image a name of its own")
    images = NamedImages()
    keys: dict[tuple[str, object], str] = {}
    stated = repeat((0, 0)) if sizes is None else map(tuple, np.nan_to_num(sizes).tolist())
    paths = []
    for row, (path, size) in enumerate(zip(named.values, stated, strict=False)):
        if (path, size) not in keys:
            try:
                keys[path, size] = images.add(
                    path, usable_size(*size), ids.values[row] if ids else None, is_file=bool(files)
                )
            except BadRecord as error:
                raise InputError(f"{columns.where(row)}: {error}") from None
        paths.append(keys[path, size])
    return images, paths


def _name_is_the_image(columns: Columns) -> bool:
    """Tell whether the column ``name`` is that of a picture, as its suffix shows.

    Otherwise that column is taken for the class's name.
    """
    name = columns.text("name")
    return name is not None and image_stem(name.values[0]) != name.values[0]


def _refuse_two_values(columns: Columns, key: TextColumn, other: TextColumn, remedy: str) -> None:
    """Refuse a table in which one value of ``key`` goes with two values of ``other``."""
    seen: dict[str, str] = {}
    for row, (one, value) in enumerate(zip(key.values, other.values, strict=True)):
        if one and value and seen.setdefault(one, value) != value:
            raise InputError(
                f"{columns.where(row)}: {key.title} {one[:80]!r} has {other.title} {value[:80]!r}"
                f" here, and {seen[one][:80]!r} in an earlier row; {remedy}"
            )


def _classes(columns: Columns, has_box: Flags) -> tuple[list[Label], Indices]:
    """Find the classes, and each box's place among them. An id keeps the name beside it."""
    ids, names = _class_columns(columns)
    main = names or ids
    if main is None:
        if has_box.any() and (unknown := columns.texts.get("other")):
            raise columns.refusal(
                "no column names the class of a box; call that one `class`, or if there is only"
                f" one class, remove {some(column.title for column in unknown)}"
            )
        return [UNCLASSED] if has_box.any() else [], np.zeros(has_box.sum(), dtype=np.intp)
    has_class = np.array([bool(value) for value in main.values])
    refuse_first(has_box & ~has_class, columns.where, lambda _: "the box has no class; add one")
    refuse_first(
        has_class & ~has_box,
        columns.where,
        lambda row: (
            f"the class {main.values[row][:60]!r} has no box; add one, or leave the class blank"
            " too if the image has no objects"
        ),
    )
    if ids and names:
        _refuse_two_values(columns, ids, names, "remove or rename the column that is not the class")
    cells, label = distinct(
        [
            (ids.values[row] if ids else "", names.values[row] if names else "")
            for row in np.flatnonzero(has_box).tolist()
        ]
    )
    classes, merged = distinct([Label(class_id(i), class_name(name) or None) for i, name in cells])
    return classes, merged[label]


def _class_columns(columns: Columns) -> tuple[TextColumn | None, TextColumn | None]:
    """Choose the column of class ids and that of class names. Whole numbers are ids."""
    fields = ["class_name", "class", "class_id"]
    if columns.texts.keys() & {"image", "image_id"} or not _name_is_the_image(columns):
        fields.insert(2, "name")
    ids: dict[str, list[TextColumn]] = {}
    names: dict[str, list[TextColumn]] = {}
    for field in fields:
        for column in columns.texts.get(field, ()):
            is_whole = all(class_id(value) is not None for value in set(column.values) - {""})
            (ids if is_whole else names).setdefault(field, []).append(column)
    if "class_name" in ids and ids.keys() & {"class", "class_id"}:  # classes that are called 0 to 9
        names = {"class_name": ids.pop("class_name")} | names
    id_field = next((f for f in ("class_id", "class", "class_name", "name") if f in ids), "")
    name_field = next(iter(names), "")
    id_column = columns._replace(texts=ids).text(id_field)
    return id_column, columns._replace(texts=names).text(name_field)


def _flags(columns: Columns, field: str) -> Flags:
    """Read a column of flags. Without the column, no flag is set."""
    column = columns.text(field)
    if column is None:
        return np.zeros(len(columns.lines), dtype=bool)
    spellings, places = distinct(column.values)
    flags = []
    for spelling in spellings:
        try:
            flags.append(flag(spelling, f"`{column.title}`"))
        except BadRecord as error:
            raise InputError(f"{columns.where(column.values.index(spelling))}: {error}") from None
    return np.array(flags, dtype=bool)[places]


def _areas(columns: Columns, table: RecordTable, rows: Indices) -> Sequence[float]:
    """Read the ground truth's ``area``, which decides an object's area range as it does in COCO."""
    column = columns.number("area")
    if column is None:
        return ()
    if table.relative:
        raise columns.refusal(
            f"the boxes are normalised, so the unit of the column {column.title!r} is unknown;"
            " remove or rename it"
        )
    check_areas(np.nan_to_num(column.values[rows], posinf=np.inf), table.where)
    return list(column.values[rows])
