"""The parts of COCO JSON that are read. Shapes and unknown keys are skipped unparsed."""

import codecs
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

import msgspec

from refmap.exceptions import InputError
from refmap.formats.files import File
from refmap.formats.readers.unjoined import SWAPPED, Id

Flag: TypeAlias = bool | float | None
Unread = TypeVar("Unread")  # raw JSON in a file, and anything in memory

ABSENT = -1.5e308  # in place of a box's number; it is far past the limit for a real one
PIECE = 1 << 16  # bytes of a list that are decoded at once; it has no effect on a result
BETWEEN_RECORDS = re.compile(rb"\}\s*(,)\s*\{")
OPENING = re.compile(rb"(?:\xef\xbb\xbf)?\s*\[")
NOTHING: Any = None
UNREADABLE = (msgspec.MsgspecError, UnicodeDecodeError, RecursionError)


class FourNumbers(
    msgspec.Struct, array_like=True, forbid_unknown_fields=True, frozen=True, gc=False
):
    x: float = ABSENT
    y: float = ABSENT
    width: float = ABSENT
    height: float = ABSENT


class Picture(msgspec.Struct, gc=False):
    id: Id
    file_name: str | int | None = None
    width: float | str | None = None
    height: float | str | None = None
    coco_url: Any = None  # LVIS names the file only here
    neg_category_ids: list[Id] | None = None
    not_exhaustive_category_ids: list[Id] | None = None


class Category(msgspec.Struct, gc=False):
    id: Id
    name: str | int | None = None
    frequency: Any = None


class Placed(msgspec.Struct, Generic[Unread], gc=False):
    image_id: Id
    category_id: Id
    bbox: FourNumbers | None = None
    segmentation: Unread = NOTHING
    keypoints: Unread = NOTHING
    polygon: Unread = NOTHING
    poly: Unread = NOTHING  # Ultralytics' name for it


class Annotation(Placed[Unread], Generic[Unread], gc=False):
    id: int | float | str | None = None
    area: float | None = None
    iscrowd: Flag = None
    difficult: Flag = None
    ignore: Flag = None
    num_keypoints: Unread = NOTHING


class ScoredBox(Placed[Unread], Generic[Unread], kw_only=True, gc=False):
    score: float
    file_name: str | None = None  # Ultralytics writes it


class TruthFile(msgspec.Struct, Generic[Unread]):
    images: list[Picture]
    annotations: list[Annotation[Unread]]
    categories: list[Category] = []


class DetectionFile(msgspec.Struct, Generic[Unread]):
    annotations: list[ScoredBox[Unread]]
    images: list[Picture] = []
    categories: list[Category] = []


class Piece(NamedTuple):
    """Some of the results, in order. A dataset of them is one piece."""

    annotations: list[ScoredBox[Any]]
    images: Sequence[Picture] = ()
    categories: Sequence[Category] = ()
    is_dataset: bool = False


ResultFile: TypeAlias = list[ScoredBox[Unread]] | DetectionFile[Unread]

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
        return msgspec.convert(document, schema[Any], strict=False)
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
            return msgspec.json.decode(data, type=schema[msgspec.Raw], strict=False)
        except msgspec.ValidationError as error:
            if "at most length" in str(error):  # of this one fault, the decoder gives no place
                _typed(_python_json(file), schema, str(file.path))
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


def list_pieces(file: File) -> Iterator[bytes]:
    """A JSON list of records as several lists, and nothing for any other JSON.

    They decode twice as fast as the whole, in far less memory. A cut that is not between two
    records leaves a piece that does not parse.
    """
    if opening := OPENING.match(file.data):
        data, start = memoryview(file.data), opening.end()
        while cut := BETWEEN_RECORDS.search(file.data, start + PIECE):
            yield b"".join([b"[", data[start : cut.start(1)], b"]"])
            start = cut.end(1)
        yield b"".join([b"[", data[start:]])


def result_pieces(source: object, place: str) -> Iterator[Piece]:
    """Results in pieces. At any fault the whole file is decoded, and that names the place."""
    done = 0
    if isinstance(source, File) and OPENING.match(source.data):
        decoder = msgspec.json.Decoder(list[ScoredBox[msgspec.Raw]], strict=False)
        for text in list_pieces(source):
            try:
                records = decoder.decode(text)
            except UNREADABLE:
                break
            yield Piece(records)
            done += len(records)
        else:
            return
    whole = decoded(source, ResultFile, place)
    if isinstance(whole, list):
        yield Piece(whole[done:])
    else:
        yield Piece(whole.annotations, whole.images, whole.categories, is_dataset=True)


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
