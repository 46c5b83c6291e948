"""Decoding a JSON list of COCO results piece by piece, which is faster and needs less memory.

The text is cut at a comma between two braces, without being parsed. A cut that falls inside a
record leaves a piece that does not parse, so it is always noticed.
"""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from refmap.formats.readers.coco_schema import MaskDetection
from refmap.parallel.processes import usable_processes

# Neither has an effect on a result.
PIECE = 1 << 16  # bytes that are decoded at once
PART = 1 << 21  # bytes that a process takes at a time, where several share a list

BETWEEN_RECORDS = re.compile(rb"\}\s*(,)\s*\{")
WHOLE_LIST = re.compile(rb"(?:\xef\xbb\xbf)?\s*\[(.*)\][ \t\r\n]*", re.DOTALL)


def list_parts(data: bytes) -> list[memoryview]:
    """Cut the records of a JSON list into parts for processes to share. Other JSON has no parts.

    >>> [bytes(part) for part in list_parts(b'[{"a": 1}, {"a": 2}]')], list_parts(b"{}")
    ([b'{"a": 1}, {"a": 2}'], [])
    """
    if not (whole := WHOLE_LIST.fullmatch(data)):
        return []
    records = memoryview(data)[whole.start(1) : whole.end(1)]
    return list(_cut(records, PART)) if usable_processes() > 1 else [records]


def decoded_pieces(part: memoryview, kind: Any) -> Iterator[list[Any]]:
    """Decode a part's records as ``kind``, a few hundred at a time, or raise msgspec's error."""
    # Numbers may be written as text, but not those of a shape.
    decoder = msgspec.json.Decoder(list[kind], strict=kind is MaskDetection)
    for piece in _cut(part, PIECE):
        yield decoder.decode(b"".join([b"[", piece, b"]"]))


def _cut(records: memoryview, length: int) -> Iterator[memoryview]:
    """Cut a run of JSON objects at the first comma between two after every ``length`` bytes."""
    while cut := BETWEEN_RECORDS.search(records, length):
        yield records[: cut.start(1)]
        records = records[cut.end(1) :]
    yield records
