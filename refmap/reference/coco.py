"""COCO's dicts and lists as the reference's records. It checks input, and holds no rule."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

from refmap.conventions import BoxForm, Protocol, data_needed
from refmap.exceptions import InputError
from refmap.reference.coco_shapes import KEYS, box_round, has, read_shape
from refmap.reference.dataset import Box, Dataset, Detection, GroundTruth, Shape
from refmap.reference.masks import Mask

LARGEST = 1e18  # a product of two such numbers still fits in float32
FLAGS = "difficult", "iscrowd", "ignore"

ImageSizes: TypeAlias = dict[str, tuple[Any, Any]]  # by image id, a height and a width or None


def read_dataset(truth: dict[str, Any], results: Any, protocol: Protocol) -> Dataset:
    """Convert a COCO ground-truth dict and its results, a list or an N x 7 array, to records.

    A detected class that the ground truth does not list becomes a class with no ground truth.
    """
    results = _result_list(results)
    with _reading("truth"):
        annotations = list(truth["annotations"])
        images = {_id(i["id"]): _id(i["id"]) for i in _in_id_order(truth["images"])}
        sizes = {_id(i["id"]): (i.get("height"), i.get("width")) for i in truth["images"]}
        categories = _in_id_order(truth.get("categories") or _used_categories(annotations))
        classes = {_id(c["id"]): str(c.get("name") or _id(c["id"])) for c in categories}
        verified = _listed(truth["images"], "neg_category_ids")
        not_exhaustive = _listed(truth["images"], "not_exhaustive_category_ids")
        frequency = {_id(c["id"]): c["frequency"] for c in categories if "frequency" in c}
    with _reading("results"):
        rows = [row for row, one in enumerate(results) if "-1" in classes or not _is_padding(one)]
    results = [results[row] for row in rows]
    held = {
        "verified": any("neg_category_ids" in image for image in truth["images"]),
        "frequency": frequency,
        protocol.shape: _has_shape(annotations, protocol) and _has_shape(results, protocol),
    }
    if lacking := [what for what in data_needed(protocol) if not held[what]]:
        raise InputError(f"this protocol needs data that is not here ({lacking[0]}); use another")

    truths, detections = [], []
    for row, record in enumerate(annotations):
        with _reading(place := f"truth: $.annotations[{row}]"):
            _require_listed(record, "image_id", images)
            _require_listed(record, "category_id", classes)
            truths.append(_ground_truth(row, record, place, sizes, protocol))
    boxes_stated = all(has(record, "bbox") for record in results)
    only_masks = not boxes_stated and any(has(record, "segmentation") for record in results)
    for row, record in zip(rows, results, strict=True):
        with _reading(place := f"results: $[{row}]"):
            _require_listed(record, "image_id", images)
            detections.append(
                _detection(row, record, place, sizes, protocol, boxes_stated, only_masks)
            )
    if classes and detections and not any(found.label in classes for found in detections):
        raise InputError("results: the ground truth lists no category_id of theirs; correct them")
    for category in _in_id_order(_used_categories(results)):
        classes.setdefault(_id(category["id"]), _id(category["id"]))
    return Dataset(images, classes, truths, detections, verified, not_exhaustive, frequency)


def _ground_truth(
    row: int, record: dict[str, Any], place: str, sizes: ImageSizes, protocol: Protocol
) -> GroundTruth:
    """Convert one annotation. If it lacks keypoints, it gets a pose with none labelled."""
    image, label = _id(record["image_id"]), _id(record["category_id"])
    numbers = record["bbox"] if has(record, "bbox") else box_round(record, is_truth=True)
    box = read_box(numbers, "sizes", place)
    area = None if record.get("area") is None else _number(record["area"], 0, LARGEST**2)
    difficult, crowd, ignore = (_flag(record.get(key)) for key in FLAGS)
    if protocol.shape == "keypoints" and not has(record, "keypoints"):
        record = {"keypoints": [0, 0, 0] * len(protocol.sigmas)}
    shape = _shape(record, protocol.shape, image, sizes, protocol)
    return GroundTruth(row, image, label, box, difficult, crowd, area, ignore, shape)


def _detection(
    row: int,
    record: dict[str, Any],
    place: str,
    sizes: ImageSizes,
    protocol: Protocol,
    boxes_stated: bool,
    only_masks: bool,
) -> Detection:
    """Convert one COCO result. As in pycocotools, its box stands in for a mask that it lacks.

    ``boxes_stated`` says that every result has a box, and ``only_masks`` that some result has none
    and some has a mask. If boxes are scored under ``only_masks``, a detection's area is that of its
    mask.
    """
    image, label = _id(record["image_id"]), _id(record["category_id"])
    score = _number(record["score"], -(LARGEST**2), LARGEST**2)
    numbers = record["bbox"] if has(record, "bbox") else box_round(record, is_truth=False)
    box = read_box(numbers, "sizes", place, may_invert=protocol.empty_boxes != "kept")
    if not has(record, "segmentation"):
        x, y, w, h = box.numbers
        record = {**record, "segmentation": [[x, y, x, y + h, x + w, y + h, x + w, y]]}
    area = None
    if only_masks and protocol.shape == "box":
        mask = _shape(record, "mask", image, sizes, protocol)
        assert mask is not None
        area = float(mask.size())
    shape = _shape(record, protocol.shape, image, sizes, protocol)
    return Detection(row, image, label, box, score, shape, boxes_stated, area)


def _shape(
    record: dict[str, Any], kind: str, image: str, sizes: ImageSizes, protocol: Protocol
) -> Shape | None:
    """Read a record's mask, pose or polygon, or return ``None`` if ``kind`` is a box.

    A mask's height and width are stored in ``sizes``, so that later masks of its image must agree.
    """
    if kind == "box":
        return None
    shape = read_shape(record, kind, *sizes[image], protocol)
    if isinstance(shape, Mask):
        sizes[image] = shape.height, shape.width
    return shape


def _has_shape(records: list[dict[str, Any]], protocol: Protocol) -> bool:
    """Tell whether the records can be scored by the protocol's kind of shape.

    They can if it is a box, if there are no records, or if at least one record has that shape.
    """
    if protocol.shape == "box" or not records:
        return True
    return any(has(record, KEYS[protocol.shape]) for record in records)


def _result_list(results: Any) -> list[dict[str, Any]]:
    """Convert COCO results, given as a list, an N x 7 array or a dataset, to a list of dicts.

    An array's rows that only pad a batch, which have the category -1 and no area, are dropped.
    """
    if len(getattr(results, "shape", ())) == 2:
        with _reading("results"):
            return [
                {"image_id": image, "bbox": [x, y, w, h], "score": score, "category_id": label}
                for image, x, y, w, h, score, label in results.tolist()
                if label != -1 or (w > 0 and h > 0)
            ]
    if isinstance(results, dict) and "annotations" in results:  # a dataset with scores
        results = results["annotations"]
    if not isinstance(results, list | tuple):
        raise InputError("results: it is not a list; give the ground truth, then a result list")
    return list(results)


def _is_padding(record: Any) -> bool:
    """Tell whether a result only fills a batch up: its category is -1, and its box has no area."""
    if not isinstance(record, dict) or record.get("category_id") != -1 or not has(record, "bbox"):
        return False
    return any(float(side) <= 0 for side in record["bbox"][2:])


def read_box(numbers: Any, form: BoxForm, place: str, may_invert: bool = False) -> Box:
    """Check four finite numbers as a box. A negative size is refused unless ``may_invert``."""
    with _reading(place):
        if len(numbers) != 4:
            raise ValueError(f"a box is four numbers, not {len(numbers)}")
        x, y, third, fourth = (_number(number, -LARGEST, LARGEST) for number in numbers)
        least = (x, y) if form == "corners" else (0, 0)
        if not may_invert and (third < least[0] or fourth < least[1]):
            layout = "x1, y1, x2, y2" if form == "corners" else "x, y, width, height"
            raise ValueError(f"the box {list(numbers)}, read as {layout}, has a negative size")
        return Box((x, y, third, fourth), form)


def _id(value: Any) -> str:
    """Give an id as text, so that ``1``, ``1.0``, ``"1"`` and NumPy's 1 are the same id."""
    if isinstance(value, str):
        return str(value)
    if isinstance(value, bool) or value != int(value):
        raise ValueError(f"an id is a whole number or a text, not {value!r}")
    return str(int(value))


def _require_listed(record: dict[str, Any], key: str, listed: dict[str, str]) -> None:
    """Refuse a record whose image or category is not listed."""
    if _id(record[key]) not in listed:
        raise ValueError(f"the ground truth lists no {key} {record[key]!r}")


def _used_categories(records: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Make an entry of ``categories`` for each record's category id."""
    return [{"id": record["category_id"]} for record in records]


def _in_id_order(entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Sort entries by rising id, or as text if any id is text (:clause:`dataset.records`)."""
    if any(isinstance(entry["id"], str) for entry in entries):
        return sorted(entries, key=lambda entry: _id(entry["id"]))
    return sorted(entries, key=lambda entry: int(entry["id"]))


def _listed(images: list[dict[str, Any]], key: str) -> frozenset[tuple[str, str]]:
    """Collect the pairs of an image and a class that each image lists under an LVIS key."""
    return frozenset((_id(i["id"]), _id(label)) for i in images for label in i.get(key, ()))


def _number(value: Any, least: float, most: float) -> float:
    """Convert a number, which may be written as text, and refuse it outside a range."""
    if isinstance(value, bool) or not least <= float(value) <= most:
        raise ValueError(f"{value!r} is not a number from {least:g} to {most:g}")
    return float(value)


def _flag(value: Any) -> bool:
    """Read a flag that is absent, a number or a boolean, either of which may be written as text."""
    if isinstance(value, str) and value.lower() in ("true", "false"):
        return value.lower() == "true"
    return value is not None and float(value) != 0


@contextmanager
def _reading(place: str) -> Iterator[None]:
    """Turn any error from malformed input into an ``InputError`` that names the place."""
    try:
        yield
    except InputError:
        raise
    except KeyError as missing:
        raise InputError(f"{place}: it lacks the key {missing}; add it") from None
    except (AttributeError, OverflowError, TypeError, ValueError) as error:
        raise InputError(f"{place}: {error}; correct it") from None
