"""COCO and LVIS datasets, and result lists."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from refmap.exceptions import InputError
from refmap.formats.files import File, canonical, class_name, image_stem
from refmap.formats.readers.coco_columns import (
    FinishDecoding,
    ImageKey,
    array_results,
    json_results,
)
from refmap.formats.readers.coco_geometry import Geometry
from refmap.formats.readers.coco_schema import (
    Category,
    Picture,
    TruthFile,
    decoded,
)
from refmap.formats.readers.unjoined import (
    Id,
    Image,
    Label,
    Unjoined,
    counted,
    distinct,
    in_id_order,
    usable_size,
)
from refmap.formats.shapes.lazy import Places, notice_of
from refmap.formats.validate import (
    Where,
    check_areas,
    check_coordinates,
    check_scores,
    refuse_first,
)
from refmap.kernel.dataset import Detections, Indices, Notice, Truths

Listed = TypeVar("Listed", Picture, Category)


def as_truth(source: File | dict[str, Any], path: str) -> Unjoined[Truths]:
    """Read a COCO dataset as ground truth, with its images and categories in order of id."""
    dataset: TruthFile[Any] = decoded(source, TruthFile, path)
    records, where = dataset.annotations, Places(f"{path}: $.annotations")
    used = [record.category_id for record in records]
    listed = dataset.categories or [Category(one) for one in dict.fromkeys(used)]
    pictures = _by_id(dataset.images, path, "images")
    categories = _by_id(listed, path, "categories")
    images = [_image(picture) for picture in pictures.values()]
    image = _positions([record.image_id for record in records], pictures, "images", where)
    stated_areas = [record.area for record in records]
    check_areas(np.array([area or 0.0 for area in stated_areas]), where)
    area = np.array(stated_areas, dtype=np.float64)  # None gives NaN
    ids = [record.id for record in records]
    geometry = Geometry()
    geometry.add(records)
    box, shapes, _ = geometry.read(Places(where.name, ids), image, images, area)
    check_coordinates(box, where)
    ignore = [record.ignore for record in records]
    truths = Truths(
        image=image,
        label=_positions(used, categories, "categories", where),
        box=box,
        form="sizes",
        record=np.arange(len(records)),
        shapes=shapes,
        difficult=np.array([record.difficult for record in records], dtype=bool),
        crowd=np.array([record.iscrowd for record in records], dtype=bool),
        ignore=np.array(ignore, dtype=bool) if any(ignore) else None,
        area=area,
        annotation_id=np.array(ids, dtype=object),
    )
    is_lvis = any(one.verified is not None for one in images)
    unread = () if is_lvis else _ignore_notices(truths, path)
    frequency = {c.id: c.frequency for c in categories.values() if isinstance(c.frequency, str)}
    return Unjoined(
        path=path,
        format="coco",
        images=images,
        classes=[_label(category) for category in categories.values()],
        rows=truths,
        where=where,
        declared=bool(dataset.categories),
        frequency=frequency or None,
        benchmark="lvis" if is_lvis else None,
        listed_image_ids=tuple(one.id for one in dataset.images),
        notices=(*_id_notices(ids, path), *unread, *zero_areas(truths, where)),
    )


def as_detections(
    source: object, path: str, finish: FinishDecoding | None = None
) -> Unjoined[Detections]:
    """Read COCO results: a list, a dataset whose annotations have scores, or an N x 7 array.

    ``finish`` completes the decoding of a file, if that was begun earlier.
    """
    is_array = len(getattr(source, "shape", ())) == 2
    results = array_results(source, path) if is_array else json_results(source, path, finish)
    (image_keys, class_ids, image, label, score, geometry), where = results.columns, results.where
    check_scores(score, where)
    pictures = _by_id(results.images, path, "images")
    categories = _by_id(results.categories, path, "categories")
    images, places = _detected_images(image_keys, pictures)
    image = places[image]
    box, shapes, stated = geometry.read(where, image, images)
    check_coordinates(box, where)
    return Unjoined(
        path=path,
        format="coco",
        images=images,
        classes=[_label(categories.get(str(one)) or Category(one)) for one in class_ids],
        rows=Detections(
            image=image,
            label=label,
            box=box,
            form="sizes",
            record=np.arange(len(score)),
            shapes=shapes,
            score=score,
            box_stated=stated,
        ),
        where=where,
    )


def zero_areas(truths: Truths, where: Where) -> tuple[Notice, ...]:
    """Give a notice of ground truth that states an area of 0, though its box has an area."""
    sides = truths.box[:, 2:] - (truths.box[:, :2] if truths.form == "corners" else 0)
    return notice_of(
        "zero-area",
        (truths.area == 0) & (sides > 0).all(axis=1),
        where,
        lambda _: (
            "it states an `area` of 0, so it is small whatever its box, as in pycocotools;"
            " torchmetrics takes the box's area there. State the true area, or none."
        ),
    )


def _detected_images(
    keys: Iterable[ImageKey], listed: Mapping[str, Picture]
) -> tuple[list[Image], Indices]:
    """List the images that have detections, and give each key's index in that list.

    Ultralytics gives both 1.jpg and 01.jpg the id 1. Where several file names share a number in
    that way, the names stand in for the id, so that the images stay apart.
    """
    pairs = [key if isinstance(key, tuple) else (key, None) for key in keys]
    numerals: dict[tuple[Id, str | None], Id] = {
        (one, file): stem
        for one, file in pairs
        if file and (stem := image_stem(file)).lstrip("0") == str(one).lstrip("0")
    }
    spellings = Counter(one for one, _ in {(one, stem) for (one, _), stem in numerals.items()})
    ids = [numerals.get((one, f), one) if spellings.get(one, 0) > 1 else one for one, f in pairs]
    files = {one: file for one, (_, file) in zip(ids, pairs, strict=True)}
    if not listed and not any(files.values()):
        return [Image(canonical(str(one))) for one in files], distinct(ids)[1]
    images = [_image(listed.get(str(one)) or Picture(one, file)) for one, file in files.items()]
    return images, distinct(ids)[1]


def _by_id(entries: Sequence[Listed], path: str, key: str) -> dict[str, Listed]:
    """Index images or categories by id as text, in id order. Only exact repeats share an id."""
    found: dict[str, Listed] = {}
    for place, entry in enumerate(entries):
        if (earlier := found.setdefault(str(entry.id), entry)) != entry:
            raise InputError(
                f"{path}: $.{key}[{place}]: the id {entry.id!r} also belongs to"
                f" $.{key}[{entries.index(earlier)}]; give each its own id"
            )
    return {str(one): found[str(one)] for one in in_id_order(e.id for e in found.values())}


def _positions(ids: list[Id], entries: Mapping[str, object], key: str, where: Where) -> Indices:
    """Give each id's index among ``entries``, and refuse an id that is not there."""
    places = {name: place for place, name in enumerate(entries)}
    used, rows = distinct(ids)
    positions = np.array([places.get(str(one), -1) for one in used], dtype=np.intp)[rows]
    refuse_first(
        positions < 0,
        where,
        lambda i: f"`{key}` has no entry with the id {ids[i]!r}; add one, or remove the annotation",
    )
    return positions


def _image(picture: Picture) -> Image:
    """Convert an entry of ``images``. LVIS names the image's file only in its URL."""
    absent, partial = picture.neg_category_ids, picture.not_exhaustive_category_ids
    url = None if absent is None else picture.coco_url
    name = str(picture.file_name or str(url or "").rpartition("/")[2]) or None
    return Image(
        canonical(str(picture.id)),
        name and image_stem(name),
        usable_size(picture.width, picture.height),
        name,
        None if absent is None else tuple(absent),
        None if partial is None else tuple(partial),
    )


def _label(category: Category) -> Label:
    """Convert an entry of ``categories``. A blank name counts as no name."""
    name = None if category.name is None else class_name(str(category.name))
    return Label(category.id, name or None)


def _id_notices(ids: Sequence[object], path: str) -> Iterator[Notice]:
    """Give notices of the annotation ids that pycocotools misreads: 0, and repeated ones."""
    if 0 in ids:
        yield Notice(
            "annotation-id-zero",
            f"{path}: $.annotations[{ids.index(0)}] has the id 0. Ids have no effect here, but"
            " pycocotools reads a match with that annotation as no match.",
        )
    if len(set(ids)) == len(ids):
        return
    if repeated := [one for one, uses in Counter(ids).items() if uses > 1 and one is not None]:
        first = ids.index(repeated[0])
        yield Notice(
            "duplicate-annotation-ids",
            f"{path}: $.annotations[{first}] and $.annotations[{ids.index(repeated[0], first + 1)}]"
            f" share the id {repeated[0]!r} ({counted(len(repeated), 'repeated id')} in all). Ids"
            " have no effect here, but pycocotools puts the last holder of an id in place of the"
            " others.",
        )


def _ignore_notices(truths: Truths, path: str) -> Iterator[Notice]:
    """Give a notice of ``ignore`` flags, which pycocotools overwrites with ``iscrowd``."""
    if truths.ignore is not None and len(ignored := np.flatnonzero(truths.ignore & ~truths.crowd)):
        yield Notice(
            "ignore-flag-unread",
            f"{path}: `ignore` is set on {counted(len(ignored), 'annotation')}, first at"
            f" $.annotations[{ignored[0]}], and has no effect in pycocotools, nor here under any"
            " protocol but LVIS's. To leave an object out, set `iscrowd`, or `difficult` under a"
            " VOC protocol.",
        )
