"""The lists of numbers that shapes are made of."""

from array import array
from collections.abc import Iterable
from typing import Any

import numpy as np

from refmap.exceptions import InputError
from refmap.formats.validate import Where, refuse_first
from refmap.kernel.dataset import Float64s, Indices
from refmap.kernel.shapes.ragged import Integers, firsts


class NumberLists:
    """Collects lists of numbers end to end, at eight bytes a number."""

    def __init__(self, what: str, where: Where) -> None:
        self.what, self.where = what, where
        self._numbers, self._lengths, self._rows = array("d"), array("q"), array("q")

    def add(self, numbers: Any, row: int) -> None:
        """Add one list of numbers, which belongs to the record at ``row``."""
        before = len(self._numbers)
        try:
            listed = numbers.tolist() if hasattr(numbers, "tolist") else numbers
            self._numbers.fromlist(list(listed) if isinstance(listed, tuple) else listed)
        except (TypeError, OverflowError):
            raise InputError(
                f"{self.where(row)}: {self.what} must be one flat list of numbers, and here is"
                f" {numbers!r:.60}; correct it"
            ) from None
        self._lengths.append(len(self._numbers) - before)
        self._rows.append(row)

    def add_each(self, lists: Iterable[Any]) -> None:
        """Add one list for each row. ``None`` stands for an empty one."""
        for row, numbers in enumerate(lists):
            self.add([] if numbers is None else numbers, row)

    def checked(self, limit: float) -> tuple[Float64s, Integers, Integers]:
        """Refuse a number beyond ``limit``, and give all numbers, list lengths and list rows."""
        numbers = np.frombuffer(self._numbers, np.float64)
        lengths, rows = (np.frombuffer(a, np.int64) for a in (self._lengths, self._rows))
        first = firsts(lengths)
        check_numbers(numbers, limit, lambda i: self.where(int(rows[list_of(i, first)])))
        return numbers, lengths, rows


def list_of(item: int, first: Indices) -> int:
    """Find which list holds an item, for lists laid end to end that begin at ``first``."""
    return int(np.searchsorted(first, item, side="right")) - 1


def check_numbers(numbers: Float64s, limit: float, where: Where) -> None:
    """Refuse a number that is not finite, or is too large. ``where`` names a number's row."""

    def complaint(i: int) -> str:
        """Say whether the number at an index is too large or is not finite."""
        fault = f"is past the limit of {limit:g}" if np.isfinite(numbers[i]) else "is not finite"
        return f"the number {numbers[i]:g} in its shape {fault}; correct it"

    refuse_first(~((-limit <= numbers) & (numbers <= limit)), where, complaint)
