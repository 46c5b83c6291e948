"""What the records of a COCO source hold under one key, parsed only when it is wanted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from refmap.exceptions import InputError
from refmap.formats.shapes.compressed import CompressedMasks
from refmap.formats.validate import Where

UNREADABLE = (msgspec.MsgspecError, UnicodeDecodeError, RecursionError)


@dataclass(frozen=True)
class ShapeValues:
    """One value for each record: raw JSON if it comes from a file, or else any Python object."""

    values: Sequence[Any] | CompressedMasks
    where: Where

    def __len__(self) -> int:
        return len(self.values)

    def __iter__(self) -> Iterator[Any]:
        for row, value in enumerate(self.values):
            try:
                yield msgspec.json.decode(value) if type(value) is msgspec.Raw else value
            except UNREADABLE as error:
                raise InputError(
                    f"{self.where(row)}: its shape cannot be read ({error}); correct it"
                ) from None
