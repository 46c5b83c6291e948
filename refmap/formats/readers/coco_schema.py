"""The parts of COCO JSON that are read. Every other key, such as a mask, is skipped unparsed."""

import codecs
import json
import re
from typing import Any, TypeAlias

import msgspec

from refmap.exceptions import InputError
from refmap.formats.files import File
from refmap.formats.readers.unjoined import SWAPPED, Id

FourNumbers: TypeAlias = tuple[float, float, float, float]
Flag: TypeAlias = bool | float | None


class Picture(msgspec.Struct, gc=False):
    id: Id
    file_name: str | int | None = None
    width: float | str | None = None
    height: float | str | None = None


class Category(msgspec.Struct, gc=False):
    id: Id
    name: str | int | None = None


class Annotation(msgspec.Struct, gc=False):
    image_id: Id
    category_id: Id
    bbox: FourNumbers
    id: int | float | str | None = None
    area: float | None = None
    iscrowd: Flag = None
    difficult: Flag = None
    ignore: Flag = None


class ScoredBox(msgspec.Struct, gc=False):
    image_id: Id
    category_id: Id
    bbox: FourNumbers
    score: float
    file_name: str | None = None  # Ultralytics writes it


class TruthFile(msgspec.Struct):
    images: list[Picture]
    annotations: list[Annotation]
    categories: list[Category] = []


class DetectionFile(msgspec.Struct):
    annotations: list[ScoredBox]
    images: list[Picture] = []
    categories: list[Category] = []


REMEDIES = {
    "Expected `object`, got `array`$": f"the truth is an object with `images`, `annotations` and"
    f" `categories`, and this is a list, as detections are; export it as COCO, or {SWAPPED}",
    "required field `score`": f"every detection needs a score; save the scores, or {SWAPPED}",
    "required field `(images|annotations)`": "a COCO dataset has `images` and `annotations`, and"
    " results are one list, [{...}, {...}]; convert other JSON to one of these",
    "required field `(image|category)_id`": "a COCO record has `image_id`, `category_id` and"
    " `bbox`; convert other JSON, such as Darknet's, to that form",
    "bbox": "a box is four finite numbers, [x, y, width, height]",
    r"\.score": "a score is a finite number",
    r" - at `\$": "correct that record",
    "": "give a COCO dataset, or a list of COCO results",
}


def _typed(document: object, schema: Any, place: str) -> Any:
    """Plain data as records. Numbers may be written as text, and whole numbers as ``1.0``."""
    try:
        return msgspec.convert(document, schema, strict=False)
    except msgspec.ValidationError as error:
        raise _invalid(error, place) from None
    except UnicodeEncodeError as error:
        raise InputError(
            f"{place}: {error.object[:40]!a} holds half of a Unicode character; correct that text"
        ) from None


def decoded(file: object, schema: Any, place: str) -> Any:
    """A JSON file, or what Python makes of one, as records."""
    if not isinstance(file, File):
        return _typed(file, schema, place)
    data = memoryview(file.data)[3 if file.data.startswith(codecs.BOM_UTF8) else 0 :]
    try:
        try:
            return msgspec.json.decode(data, type=schema, strict=False)
        except msgspec.ValidationError as error:
            raise _invalid(error, str(file.path)) from None
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            if "truncated" in str(error) or f"(byte {len(data)})" in str(error):
                raise InputError(
                    f"{file.path}: the JSON stops before its end, so the file is truncated or"
                    " empty; write or copy it again (no detections are written as [])"
                ) from None
            return _typed(_python_json(file), schema, str(file.path))
    except RecursionError:
        raise InputError(
            f"{file.path}: the JSON is nested too deeply to read; check that it is a COCO file"
        ) from None


def _python_json(file: File) -> object:
    """Python writes NaN, which is not JSON. Its own reader takes us to the record, or the line."""
    text = file.text()
    try:
        return json.loads(text)
    except ValueError as error:
        raise InputError(
            f"{file.path}: not valid JSON ({error}); it must hold one COCO dataset or one list"
        ) from None


def _invalid(error: msgspec.ValidationError, place: str) -> InputError:
    remedy = next(text for pattern, text in REMEDIES.items() if re.search(pattern, str(error)))
    cause, _, record = str(error).partition(" - at ")
    place = f"{place}: {record.strip('`')}" if record else place
    return InputError(f"{place}: {cause[0].lower()}{cause[1:]}; {remedy}")
