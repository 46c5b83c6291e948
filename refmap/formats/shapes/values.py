"""What the records of a COCO source hold under one key, parsed only when it is wanted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from refmap.exceptions import InputError
from refmap.formats.validate import Where
from refmap.kernel.dataset import Indices

UNREADABLE = (msgspec.MsgspecError, UnicodeDecodeError, RecursionError)


@dataclass(frozen=True)
class ShapeValues:
    """One value for each record: raw JSON if it comes from a file, or else any Python object."""

    values: Sequence[Any]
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

    def raw_lengths(self) -> Indices | None:
        """Give each value's length in bytes; ``None`` if there is none, or one is not raw JSON.

        The lengths bound the runs of compressed masks before any is parsed.
        """
        if set(map(type, self.values)) != {msgspec.Raw}:
            return None
        return np.fromiter(map(len, self.values), np.int64, len(self))

    def parsed_as(self, kind: Any, rows: slice) -> Any:
        """Parse raw values in one call as the list type ``kind``, or raise msgspec's error."""
        return msgspec.json.decode(b"[%b]" % b",".join(self.values[rows]), type=kind)
