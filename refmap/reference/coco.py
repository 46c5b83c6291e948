"""COCO's dicts and lists as the reference's records. It checks input, and holds no rule."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from refmap.conventions import BoxForm, Protocol, data_needed
from refmap.exceptions import InputError
from refmap.reference.coco_shapes import KEYS, box_round, has, read_shape
from refmap.reference.dataset import Box, Dataset, Detection, Shape, Truth
from refmap.reference.masks import Mask

LARGEST = 1e18  # a product of two such numbers still fits in a single
FLAGS = "difficult", "iscrowd", "ignore"


def read_dataset(
    truth: dict[str, Any], results: list[dict[str, Any]], protocol: Protocol
) -> Dataset:
    """The records of a ground-truth dict and a result list."""
    with _reading("truth"):
        images = {str(i["id"]): str(i["id"]) for i in _in_id_order(truth["images"])}
        categories = _in_id_order(truth["categories"])
        classes = {str(c["id"]): str(c.get("name", c["id"])) for c in categories}
        annotations = list(truth["annotations"])
        verified = _listed(truth["images"], "neg_category_ids")
        not_exhaustive = _listed(truth["images"], "not_exhaustive_category_ids")
        frequency = {str(c["id"]): c["frequency"] for c in categories if "frequency" in c}
    if not isinstance(results, list | tuple):
        raise InputError("results: it is not a list; give a COCO result list, after the truth")
    kind = protocol.shape
    in_both = kind == "box" or all(
        not records or any(has(record, KEYS[kind]) for record in records)
        for records in (annotations, results)
    )
    is_lvis = any("neg_category_ids" in i for i in truth["images"])
    held = {"verified": is_lvis, "frequency": frequency, kind: in_both}
    if lacking := [what for what in data_needed(protocol) if not held[what]]:
        raise InputError(f"this protocol needs data that is not here ({lacking[0]}); use another")
    sizes = {str(i["id"]): (i.get("height"), i.get("width")) for i in truth["images"]}

    def placed(record: dict[str, Any], place: str, is_truth: bool) -> tuple[str, str, Box]:
        for key, listed in ("image_id", images), ("category_id", classes):
            if str(record[key]) not in listed:
                raise InputError(f"{place}: the truth lists no {key} {record[key]!r}; correct it")
        numbers = record["bbox"] if has(record, "bbox") else box_round(record, is_truth)
        box = read_box(numbers, "sizes", place, not is_truth and protocol.empty_boxes != "kept")
        return str(record["image_id"]), str(record["category_id"]), box

    def shape(record: dict[str, Any], in_its_place: dict[str, Any], kind: str) -> Shape | None:
        if kind == "box":
            return None
        image = str(record["image_id"])
        if not has(record, KEYS[kind]):
            record = in_its_place
        found = read_shape(record, kind, *sizes[image], protocol)
        if isinstance(found, Mask):
            sizes[image] = found.height, found.width
        return found

    truths, detections = [], []
    no_pose = {"keypoints": [0, 0, 0] * len(protocol.sigmas)}
    for row, record in enumerate(annotations):
        with _reading(place := f"truth: $.annotations[{row}]"):
            area = None if record.get("area") is None else _number(record["area"], 0, LARGEST**2)
            difficult, crowd, ignore = map(_flag, map(record.get, FLAGS))
            located = placed(record, place, is_truth=True)
            truths.append(
                Truth(row, *located, difficult, crowd, area, ignore, shape(record, no_pose, kind))
            )
    stated = all(has(record, "bbox") for record in results)
    only_masks = not stated and any(has(record, "segmentation") for record in results)
    for row, record in enumerate(results):
        with _reading(place := f"results: $[{row}]"):
            score = _number(record["score"], -(LARGEST**2), LARGEST**2)
            image, label, box = placed(record, place, is_truth=False)
            x, y, w, h = box.numbers
            as_mask = {"segmentation": [[x, y, x, y + h, x + w, y + h, x + w, y]]}
            mask = shape(record, as_mask, "mask") if only_masks and kind == "box" else None
            area = None if mask is None else float(mask.size())
            found = shape(record, as_mask, kind)
            detections.append(Detection(row, image, label, box, score, found, stated, area))
    return Dataset(images, classes, truths, detections, verified, not_exhaustive, frequency)


def read_box(numbers: Any, form: BoxForm, place: str, may_invert: bool = False) -> Box:
    """Four finite numbers, of which no width or height is negative."""
    with _reading(place):
        if len(numbers) != 4:
            raise ValueError(f"a box is four numbers, not {len(numbers)}")
        x, y, third, fourth = (_number(number, -LARGEST, LARGEST) for number in numbers)
        least = (x, y) if form == "corners" else (0, 0)
        if not may_invert and (third < least[0] or fourth < least[1]):
            layout = "x1, y1, x2, y2" if form == "corners" else "x, y, width, height"
            raise ValueError(f"the box {list(numbers)}, read as {layout}, has a negative size")
        return Box((x, y, third, fourth), form)


def _in_id_order(entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """By rising id, or as text if any id is text (:clause:`dataset.records`)."""
    as_text = any(isinstance(entry["id"], str) for entry in entries)
    return sorted(entries, key=lambda entry: str(entry["id"]) if as_text else entry["id"])


def _listed(images: list[dict[str, Any]], key: str) -> frozenset[tuple[str, str]]:
    return frozenset((str(i["id"]), str(label)) for i in images for label in i.get(key, ()))


def _number(value: Any, least: float, most: float) -> float:
    if isinstance(value, str) or not least <= float(value) <= most:
        raise ValueError(f"{value!r} is not a number from {least:g} to {most:g}")
    return float(value)


def _flag(value: Any) -> bool:
    if value not in (None, 0, 1):
        raise ValueError(f"a flag is 0 or 1, not {value!r}")
    return bool(value)


@contextmanager
def _reading(place: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except KeyError as missing:
        raise InputError(f"{place}: it lacks the key {missing}; add it") from None
    except (AttributeError, OverflowError, TypeError, ValueError) as error:
        raise InputError(f"{place}: {error}; correct it") from None
