"""COCO datasets and result lists."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, TypeVar

import numpy as np

from refmap.exceptions import InputError
from refmap.formats.files import File, canonical, class_name, image_stem
from refmap.formats.readers.coco_schema import (
    Annotation,
    Category,
    DetectionFile,
    Picture,
    ScoredBox,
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
from refmap.formats.validate import Where, check_areas, check_boxes, check_scores, refuse_first
from refmap.kernel.dataset import Detections, Doubles, Indices, Notice, Truths

Listed = TypeVar("Listed", Picture, Category)


def as_truth(source: File | dict[str, Any], path: str) -> Unjoined[Truths]:
    """The annotations of a COCO dataset, with its images and categories in order of id."""
    dataset: TruthFile = decoded(source, TruthFile, path)
    records, where = dataset.annotations, _places(path, ".annotations")
    used = [record.category_id for record in records]
    listed = dataset.categories or [Category(one) for one in dict.fromkeys(used)]
    pictures, categories = (
        _by_id(dataset.images, path, "images"),
        _by_id(listed, path, "categories"),
    )
    check_areas(np.array([record.area or 0.0 for record in records]), where)
    truths = Truths(
        image=_positions([record.image_id for record in records], pictures, "images", where),
        label=_positions(used, categories, "categories", where),
        box=_boxes(records, where),
        form="sizes",
        record=np.arange(len(records)),
        difficult=np.array([bool(record.difficult) for record in records], dtype=bool),
        crowd=np.array([bool(record.iscrowd) for record in records], dtype=bool),
        area=np.array([record.area for record in records], dtype=np.float64),  # None gives NaN
        annotation_id=np.array([record.id for record in records], dtype=object),
    )
    return Unjoined(
        path=path,
        format="coco",
        images=[_image(picture) for picture in pictures.values()],
        classes=[_label(category) for category in categories.values()],
        rows=truths,
        where=where,
        declared=bool(dataset.categories),
        notices=tuple(_notices(records, path)),
    )


def as_detections(source: File | list[Any], path: str) -> Unjoined[Detections]:
    """Results as a list, or as a dataset whose annotations have scores."""
    results = decoded(source, list[ScoredBox] | DetectionFile, path)
    where = _places(path, "" if isinstance(results, list) else ".annotations")
    dataset = DetectionFile(results) if isinstance(results, list) else results
    records = dataset.annotations
    pictures = _by_id(dataset.images, path, "images")
    categories = _by_id(dataset.categories, path, "categories")
    image_ids, image = distinct([record.image_id for record in records])
    class_ids, label = distinct([record.category_id for record in records])
    score = np.array([record.score for record in records], dtype=np.float64)
    check_scores(score, where)
    rows = np.arange(len(records))
    example = np.empty(len(image_ids), dtype=np.intp)  # one record of each image
    example[image] = rows
    images = [
        _image(pictures.get(str(one)) or Picture(one, records[row].file_name))
        for one, row in zip(image_ids, example.tolist(), strict=True)
    ]
    box = _boxes(records, where)
    return Unjoined(
        path=path,
        format="coco",
        images=images,
        classes=[_label(categories.get(str(one)) or Category(one)) for one in class_ids],
        rows=Detections(image=image, label=label, box=box, form="sizes", record=rows, score=score),
        where=where,
    )


def _places(path: str, key: str) -> Where:
    return lambda row: f"{path}: ${key}[{row}]"


def _by_id(entries: Sequence[Listed], path: str, key: str) -> dict[str, Listed]:
    """Entries in order of id, under the id as text. An exact repeat says nothing new."""
    found: dict[str, Listed] = {}
    for place, entry in enumerate(entries):
        if (earlier := found.setdefault(str(entry.id), entry)) != entry:
            raise InputError(
                f"{path}: $.{key}[{place}]: the id {entry.id!r} also belongs to"
                f" $.{key}[{entries.index(earlier)}]; give each its own id"
            )
    return {str(one): found[str(one)] for one in in_id_order(e.id for e in found.values())}


def _positions(ids: Sequence[Id], entries: Mapping[str, object], key: str, where: Where) -> Indices:
    places = {name: place for place, name in enumerate(entries)}
    positions = np.array([places.get(str(one), -1) for one in ids], dtype=np.intp)
    refuse_first(
        positions < 0,
        where,
        lambda i: f"`{key}` has no entry with the id {ids[i]!r}; add one, or remove the annotation",
    )
    return positions


def _boxes(records: Sequence[Annotation] | Sequence[ScoredBox], where: Where) -> Doubles:
    numbers = chain.from_iterable([record.bbox for record in records])
    box = np.fromiter(numbers, np.float64, 4 * len(records)).reshape(-1, 4)
    check_boxes(box, "sizes", where)
    return box


def _image(picture: Picture) -> Image:
    file = image_stem(str(picture.file_name)) if picture.file_name else None
    return Image(canonical(str(picture.id)), file, usable_size(picture.width, picture.height))


def _label(category: Category) -> Label:
    name = None if category.name is None else class_name(str(category.name))
    return Label(category.id, name or None)


def _notices(records: Sequence[Annotation], path: str) -> Iterator[Notice]:
    ids = [record.id for record in records]
    if 0 in ids:
        yield Notice(
            "annotation-id-zero",
            f"{path}: $.annotations[{ids.index(0)}] has the id 0. Ids have no effect here, but"
            " pycocotools reads a match with that annotation as no match.",
        )
    if repeated := [one for one, uses in Counter(ids).items() if uses > 1 and one is not None]:
        first = ids.index(repeated[0])
        yield Notice(
            "duplicate-annotation-ids",
            f"{path}: $.annotations[{first}] and $.annotations[{ids.index(repeated[0], first + 1)}]"
            f" share the id {repeated[0]!r} ({counted(len(repeated), 'repeated id')} in all). Ids"
            " have no effect here, but pycocotools puts the last holder of an id in place of the"
            " others.",
        )
    if ignored := [i for i, record in enumerate(records) if record.ignore and not record.iscrowd]:
        yield Notice(
            "ignore-flag-unread",
            f"{path}: `ignore` is set on {counted(len(ignored), 'annotation')}, first at"
            f" $.annotations[{ignored[0]}], and has no effect, here or in pycocotools. To leave an"
            " object out, set `iscrowd`, or `difficult` under a VOC protocol.",
        )
