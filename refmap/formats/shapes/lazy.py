"""Shapes that cost nothing until a protocol asks for them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from refmap.formats.validate import Where
from refmap.kernel.dataset import Flags, Indices, Notice, Shapes


class LazyShapes(Mapping[str, Shapes]):
    """The shapes of each kind, made on first use. Making them may raise ``InputError``."""

    def __init__(self, makers: Mapping[str, Callable[[], Shapes]]) -> None:
        self.makers = makers
        self._made: dict[str, Shapes] = {}

    def __getitem__(self, kind: str) -> Shapes:
        if kind not in self._made:
            self._made[kind] = self.makers[kind]()
        return self._made[kind]

    def __contains__(self, kind: object) -> bool:
        return kind in self.makers

    def __iter__(self) -> Iterator[str]:
        return iter(self.makers)

    def __len__(self) -> int:
        return len(self.makers)


@dataclass(frozen=True)
class Places:
    """Names the rows of a list in messages. Unlike a lambda, it can be pickled."""

    name: str
    ids: Sequence[object] = ()

    def __call__(self, row: int) -> str:
        has_id = row < len(self.ids) and self.ids[row] is not None
        return f"{self.name}[{row}]" + (f" (id {self.ids[row]!r})" if has_id else "")


def place_in(where: Where, rows: Indices, index: int) -> str:
    """Name for a message the input record of item ``index`` in the selection ``rows``."""
    return where(int(rows[index]))


def notice_of(
    code: str, found: Flags, where: Where, text: Callable[[int], str]
) -> tuple[Notice, ...]:
    """Give a notice that names the first flagged row and counts them all, if any is flagged."""
    if not found.any():
        return ()
    row, count = int(found.argmax()), int(np.count_nonzero(found))
    others = f" This holds for {count:,} records." if count > 1 else ""
    return (Notice(code, f"{where(row)}: {text(row)}{others}"),)
