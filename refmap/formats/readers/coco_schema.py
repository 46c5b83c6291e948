"""COCO JSON as typed records. Shapes are left unparsed, and unknown keys are skipped."""

import codecs
import json
import re
from collections.abc import Mapping
from typing import Any, Generic, TypeAlias, TypeVar

import msgspec

from refmap.exceptions import InputError
from refmap.formats.files import File
from refmap.formats.readers.unjoined import SWAPPED, Id
from refmap.formats.shapes.compressed import CompressedMask
from refmap.formats.tensors import as_python

Flag: TypeAlias = bool | float | None
Unread = TypeVar("Unread")  # the type of a shape: raw JSON in a file, and anything in memory

NOTHING: Any = None
FOUR_NUMBERS = "a box is four finite numbers, [x, y, width, height]"


class Picture(msgspec.Struct, gc=False):
    """An entry of ``images``."""

    id: Id
    file_name: str | int | None = None
    width: float | str | None = None
    height: float | str | None = None
    coco_url: Any = None  # LVIS names the file only here
    neg_category_ids: list[Id] | None = None
    not_exhaustive_category_ids: list[Id] | None = None


class Category(msgspec.Struct, gc=False):
    """An entry of ``categories``."""

    id: Id
    name: str | int | None = None
    frequency: Any = None


class Record(msgspec.Struct, Generic[Unread], gc=False):
    """What an annotation and a detection have in common."""

    image_id: Id
    category_id: Id
    bbox: tuple[float, ...] | None = None
    segmentation: Unread = NOTHING
    keypoints: Unread = NOTHING
    polygon: Unread = NOTHING
    poly: Unread = NOTHING  # Ultralytics' name for it


class Annotation(Record[Unread], Generic[Unread], gc=False):
    """A ground-truth object."""

    id: int | float | str | None = None
    area: float | None = None
    iscrowd: Flag = None
    difficult: Flag = None
    ignore: Flag = None
    num_keypoints: Unread = NOTHING


class Detection(Record[Unread], Generic[Unread], kw_only=True, gc=False):
    """An entry of a result list."""

    score: float
    file_name: str | None = None  # Ultralytics writes it


class BareDetection(msgspec.Struct, gc=False, forbid_unknown_fields=True):
    """An entry of a result list that is only a box, as most are. It is quicker to read."""

    image_id: Id
    category_id: Id
    bbox: tuple[float, float, float, float]
    score: float


class MaskDetection(Detection[msgspec.Raw], kw_only=True, gc=False):
    """An entry of a result list that has a compressed mask. It too is quicker to read."""

    segmentation: CompressedMask  # type: ignore[assignment]


class TruthFile(msgspec.Struct, Generic[Unread]):
    """A COCO dataset of ground truth."""

    images: list[Picture]
    annotations: list[Annotation[Unread]]
    categories: list[Category] = []


class DetectionFile(msgspec.Struct, Generic[Unread]):
    """A COCO dataset whose annotations have scores."""

    annotations: list[Detection[Unread]]
    images: list[Picture] = []
    categories: list[Category] = []


ResultFile: TypeAlias = list[Detection[Unread]] | DetectionFile[Unread]

SHAPE_FIELDS = {"segmentation", "keypoints", "polygon", "poly"}
FIELDS = {
    field
    for kind in (Picture, Category, Annotation, Detection, TruthFile)
    for field in kind.__struct_fields__
}

# The first pattern that occurs in a validation error chooses the advice that follows it.
REMEDIES = {
    "Expected `object`, got `array`$": "ground truth is an object with `images`, `annotations` and"
    f" `categories`, and this is a list, as detections are; export it as COCO, or {SWAPPED}",
    "required field `score`": f"every detection needs a score; save the scores, or {SWAPPED}",
    "required field `(images|annotations)`": "a COCO dataset has `images` and `annotations`, and"
    " results are one list, [{...}, {...}]; convert other JSON to one of these",
    "required field `(image|category)_id`": "a COCO record has `image_id`, `category_id` and"
    " `bbox`; convert other JSON, such as Darknet's, to that form",
    "bbox": FOUR_NUMBERS,
    r"\.score": "a score is a finite number",
    r" - at `\$": "correct that record",
    "": "give a COCO dataset, or a list of COCO results",
}


def decoded(source: object, schema: Any, place: str) -> Any:
    """Convert a JSON file, or dicts and lists in memory, to the records of ``schema``.

    Numbers may be written as text, and whole numbers as ``1.0``. ``place`` names the source in an
    error.
    """
    try:
        if isinstance(source, File):
            return _from_file(source, schema)
        return _from_memory(source, schema)
    except msgspec.ValidationError as error:
        raise _invalid(error, place) from None
    except UnicodeEncodeError as error:
        raise InputError(
            f"{place}: {error.object[:40]!a} holds half of a Unicode character; correct that text"
        ) from None
    except RecursionError:
        raise InputError(
            f"{place}: the JSON is nested too deeply to read; check that it is a COCO file"
        ) from None


def _from_file(file: File, schema: Any) -> Any:
    """Decode a JSON file. Python's slower parser reads the NaN and UTF-16 that msgspec refuses."""
    data = file.data.removeprefix(codecs.BOM_UTF8)
    try:
        return msgspec.json.decode(data, type=schema[msgspec.Raw], strict=False)
    except msgspec.ValidationError:  # a kind of DecodeError, but the JSON itself is sound
        raise
    except (msgspec.DecodeError, UnicodeDecodeError):
        return _from_memory(_python_json(file), schema)


def _from_memory(document: object, schema: Any) -> Any:
    """Convert dicts and lists to records. They are copied first only if they hold NumPy values."""
    try:
        return msgspec.convert(document, schema[Any], strict=False)
    except msgspec.ValidationError:
        return msgspec.convert(_without_numpy(document), schema[Any], strict=False)


def _without_numpy(value: object) -> object:
    """Copy the fields that are read, with Python's numbers and lists for arrays and tensors."""
    if isinstance(value, Mapping):
        return {
            key: item if key in SHAPE_FIELDS else _without_numpy(item)
            for key, item in value.items()
            if key in FIELDS
        }
    if isinstance(value, list | tuple):
        return [_without_numpy(item) for item in value]
    return as_python(value)


def _python_json(file: File) -> object:
    """Parse a file with Python's ``json``, or raise an error that says why it is not JSON."""
    try:
        return json.loads(file.text())
    except (InputError, ValueError) as error:
        opened, closed = (sum(map(file.data.count, brackets)) for brackets in (b"[{", b"]}"))
        if opened > closed or not file.data.strip():
            raise InputError(
                f"{file.path}: the JSON is empty or leaves a bracket open, as a truncated file"
                " does; write or copy it again (no detections are written as [])"
            ) from None
        if isinstance(error, InputError):
            raise
        raise InputError(
            f"{file.path}: not valid JSON ({error}); it must hold one COCO dataset or one list"
        ) from None


def _invalid(error: msgspec.ValidationError, place: str) -> InputError:
    """Reword msgspec's error as the place, the cause and a remedy."""
    remedy = next(text for pattern, text in REMEDIES.items() if re.search(pattern, str(error)))
    cause, _, record = str(error).partition(" - at ")
    place = f"{place}: {record.strip('`')}" if record else place
    return InputError(f"{place}: {cause[0].lower()}{cause[1:]}; {remedy}")
