"""Run-length masks in both of COCO's encodings, checked and decoded a block at a time."""

from array import array
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from refmap.exceptions import InputError
from refmap.formats.shapes import limits
from refmap.formats.shapes.numbers import NumberLists, list_of
from refmap.formats.validate import Where, refuse_first
from refmap.kernel.dataset import Flags, Indices
from refmap.kernel.shapes.masks import Part, runs_from
from refmap.kernel.shapes.ragged import Integers, blocks, firsts, reduced
from refmap.kernel.shapes.run_lengths import MORE, ZERO, decompress

LONGEST_NUMBER = 7  # characters; they hold 35 bits, and no count needs more
DAMAGED = "encode the mask again, and save `counts` as text with .decode(), not str()"


class RunLengths:
    """Collects the masks that are given as ``size`` and ``counts``."""

    def __init__(self, where: Where) -> None:
        self.where = where
        self._lists = NumberLists("`counts`", where)
        self._characters, self._lengths, self._rows = bytearray(), array("q"), array("q")
        self._sizes = array("q")  # row, height and width

    def add(self, mask: Mapping[str, Any], row: int) -> None:
        counts = mask.get("counts")
        self._sizes.extend((row, *_size(mask, self.where, row)))
        if isinstance(counts, str):
            counts = counts.encode(errors="replace") if counts.isascii() else b"\xff"
        if isinstance(counts, bytes):
            self._characters += counts
            self._lengths.append(len(counts))
            self._rows.append(row)
        else:
            self._lists.add(counts, row)

    def sizes(self, records: int) -> Integers:
        """Each record's height and width, or zeros if it has no such mask."""
        given = np.frombuffer(self._sizes, np.int64).reshape(-1, 3)
        size = np.zeros((records, 2), dtype=np.int64)
        size[given[:, 0]] = given[:, 1:]
        return size

    def parts(self, size: Integers) -> Iterator[Part]:
        """The runs of all the masks."""
        numbers, lengths, rows = self._lists.checked(limits.MASK_PIXELS)
        check_runs(lengths // 2, lambda i: self.where(int(rows[i])))
        first = firsts(lengths)
        _refuse(numbers % 1 != 0, first, rows, self.where, "a count is not whole; correct it")
        yield _runs(numbers.astype(np.int64), first, rows, size, self.where)

        characters = np.frombuffer(self._characters, np.uint8)
        lengths, rows = (np.frombuffer(a, np.int64) for a in (self._lengths, self._rows))
        check_runs(lengths // 2, lambda i: self.where(int(rows[i])))
        first = firsts(lengths)
        for block in blocks(lengths):
            ends = first[block.start : block.stop + 1]
            text, ends = characters[ends[0] : ends[-1]], ends - ends[0]
            _check_text(text, ends, rows[block], self.where)
            yield _runs(*decompress(text, ends), rows[block], size, self.where)


def check_runs(runs: Integers, where: Where) -> None:
    """Refuse masks that may have too many runs, before they are made."""
    remedy = "check that the shapes are right, or"
    refuse_first(
        runs > limits.MASK_RUNS,
        where,
        lambda i: (
            f"its mask has up to {runs[i]:,} runs, past the limit of {limits.MASK_RUNS:,};"
            f" {remedy} cut the image into tiles"
        ),
    )
    if runs.sum() > limits.ALL_RUNS:
        raise InputError(
            f"{where(int((np.cumsum(runs) > limits.ALL_RUNS).argmax()))}: the masks up to here have"
            f" more runs than the limit of {limits.ALL_RUNS:,}; {remedy} keep fewer"
        )


def too_many_pixels(height: float, width: float) -> str:
    return (
        f"a mask of {height:.0f}x{width:.0f} pixels is past the limit of {limits.MASK_PIXELS:,};"
        " correct the size, or cut the image into tiles"
    )


def _size(mask: Mapping[str, Any], where: Where, row: int) -> tuple[int, int]:
    try:
        height, width = mask["size"]
        if "counts" in mask and height == int(height) > 0 and width == int(width) > 0:
            if int(height) * int(width) <= limits.MASK_PIXELS:
                return int(height), int(width)
            refusal = too_many_pixels(height, width)
        else:
            raise ValueError
    except (KeyError, TypeError, ValueError, OverflowError):
        refusal = (
            "a run-length mask has `counts`, and a `size` of two whole numbers above 0,"
            f" [height, width], and here is {dict(mask)!r:.80}; correct it"
        )
    raise InputError(f"{where(row)}: {refusal}")


def _refuse(wrong: Flags, first: Indices, rows: Indices, where: Where, complaint: str) -> None:
    """Refuse the mask that holds the first wrong item."""
    if wrong.any():
        raise InputError(f"{where(int(rows[list_of(int(wrong.argmax()), first)]))}: {complaint}")


def _check_text(text: Any, first: Indices, rows: Indices, where: Where) -> None:
    digits = text - np.uint8(ZERO)
    stray = f"`counts` has a character outside `0` to `o`; {DAMAGED}"
    _refuse(digits >= 2 * MORE, first, rows, where, stray)
    more = digits >= MORE
    ends = first[1:][first[:-1] < first[1:]] - 1
    cut = np.zeros_like(more)
    cut[ends] = more[ends]
    _refuse(cut, first, rows, where, f"`counts` stops in the middle of a number; {DAMAGED}")
    lower = np.flatnonzero(more)
    reach = LONGEST_NUMBER - 1
    cut[lower[reach:][lower[reach:] - lower[:-reach] == reach]] = True
    _refuse(cut, first, rows, where, f"`counts` has a number that is far too long; {DAMAGED}")


def _runs(counts: Integers, first: Indices, rows: Indices, size: Integers, where: Where) -> Part:
    beyond = counts.view(np.uint64) > limits.MASK_PIXELS  # so are the negative ones
    _refuse(beyond, first, rows, where, "a run's length is negative or too large; encode it again")
    total, (height, width) = reduced(np.add, counts, first), size[rows].T
    if len(wrong := np.flatnonzero(total != height * width)):
        i = wrong[0]
        raise InputError(
            f"{where(int(rows[i]))}: its runs sum to {total[i]:,} pixels, but a mask of"
            f" {height[i]}x{width[i]} has {height[i] * width[i]:,}; encode the mask again"
        )
    return rows, *runs_from(counts, first)
