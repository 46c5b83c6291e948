"""Run-length masks in both of COCO's encodings, checked and decoded a block at a time."""

import struct
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from refmap.exceptions import InputError
from refmap.formats.shapes import limits
from refmap.formats.shapes.compressed import CompressedMasks
from refmap.formats.shapes.lazy import place_in
from refmap.formats.shapes.numbers import NumberLists, list_of
from refmap.formats.validate import Where, refuse_first
from refmap.kernel.dataset import Flags, Float64s, Indices
from refmap.kernel.shapes.masks import Masks, Part, edges_from, gathered, runs_between
from refmap.kernel.shapes.ragged import Integers, blocks, firsts
from refmap.kernel.shapes.run_lengths import MORE, ZERO, decompress
from refmap.parallel.threads import threaded_map

ENTRY = struct.Struct("4d")  # of a mask: row, height, width, and characters or -1 for a list
DAMAGED = "encode the mask again, and save `counts` as text with .decode(), not str()"
FORM = "a run-length mask has `counts`, and a `size` of two whole numbers above 0, [height, width]"


class RunLengths:
    """Collects the masks that are given as ``size`` and ``counts``, to check them all at once."""

    def __init__(self, where: Where) -> None:
        """Start with no masks. ``where`` names the place of a record in an error message."""
        self.where = where
        self._lists = NumberLists("`counts`", where)
        self._characters = bytearray()  # of all compressed masks, end to end
        self._entries = bytearray()

    def add(self, mask: Mapping[str, Any], row: int) -> None:
        """Add the mask of one record. Its ``counts`` are text, bytes or a list of numbers."""
        try:
            (height, width), counts = mask["size"], mask["counts"]
            if isinstance(counts, str):
                counts = counts.encode("utf-8", "surrogatepass")
            is_compressed = isinstance(counts, bytes)
            self._entries += ENTRY.pack(row, height, width, len(counts) if is_compressed else -1)
        except (KeyError, TypeError, ValueError, struct.error):
            raise InputError(
                f"{self.where(row)}: {FORM}, and here is {dict(mask)!r:.80}; correct it"
            ) from None
        if is_compressed:
            self._characters += counts
        else:
            self._lists.add(counts, row)

    def masks(self, records: int) -> Masks:
        """Check and decode the masks. A record that has none gets an empty mask of size 0x0."""
        entries = np.frombuffer(self._entries).reshape(-1, 4)
        rows, lengths = entries[:, [0, 3]].astype(np.int64).T
        size = np.zeros((records, 2), dtype=np.int64)
        size[rows] = _checked_sizes(entries[:, 1:3], partial(place_in, self.where, rows))
        listed = self._from_lists(size)
        is_text = lengths >= 0
        compressed = _from_text(self._characters, lengths[is_text], rows[is_text], size, self.where)
        max_runs = len(listed[1]) + len(self._characters) // 2
        return gathered(chain([listed], compressed), size, max_runs)

    def _from_lists(self, size: Integers) -> Part:
        """Decode the masks whose counts are lists of numbers."""
        numbers, lengths, rows = self._lists.checked(limits.MASK_PIXELS)
        where, first = partial(place_in, self.where, rows), firsts(lengths)
        check_runs(lengths // 2, where)
        _refuse(numbers % 1 != 0, first, where, "a count is not whole; correct it")
        return rows, *_checked_runs(numbers.astype(np.int32), first, size[rows], where)


def decoded_masks(masks: CompressedMasks, where: Where) -> Masks:
    """Check and decode masks as ``RunLengths`` does, but without a Python call for each."""
    size = _checked_sizes(np.frombuffer(masks.sizes).reshape(-1, 2), where).astype(np.int64)
    lengths: Indices = np.diff(masks.first)
    parts = _from_text(masks.characters, lengths, np.arange(len(masks)), size, where)
    return gathered(parts, size, len(masks.characters) // 2)


def _from_text(
    characters: bytearray, lengths: Indices, rows: Indices, size: Integers, where: Where
) -> Iterator[Part]:
    """Decode the masks of ``rows``, whose counts are strings of these lengths, laid end to end.

    ``size`` has the height and width of every record's mask.
    """
    check_runs(lengths // 2, partial(place_in, where, rows))
    text, first = np.frombuffer(characters, np.uint8), firsts(lengths)

    def decode(block: slice) -> Part:
        """Check and decode one block of the strings."""
        own_text, own = text[first[block.start] : first[block.stop]], rows[block]
        place = partial(place_in, where, own)
        return own, *_runs_of_text(own_text, lengths[block], size[own], place)

    # A character is a byte, so a block holds more of them than of the usual items.
    return threaded_map(decode, blocks(lengths // 4))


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
    """Word the refusal of a mask whose positions do not fit in 32 bits."""
    return (
        f"a mask of {height:.0f}x{width:.0f} pixels is past the limit of {limits.MASK_PIXELS:,};"
        " correct the size, or cut the image into tiles"
    )


def _checked_sizes(size: Float64s, where: Where) -> Float64s:
    """Return rows of height and width, after refusing any that are not whole or not in range."""
    wrong = ~((size > 0) & (size == np.floor(size))).all(axis=1)
    refuse_first(wrong, where, lambda i: f"{FORM}, and its size is {size[i].tolist()}; correct it")
    too_large = size[:, 0] > limits.MASK_PIXELS / size[:, 1]
    refuse_first(too_large, where, lambda i: too_many_pixels(*size[i]))
    return size


def _refuse(wrong: Flags, first: Indices, where: Where, complaint: str) -> None:
    """Refuse the mask that holds the first wrong item. ``first`` says where each mask begins."""
    if wrong.any():
        raise InputError(f"{where(list_of(int(wrong.argmax()), first))}: {complaint}")


def _runs_of_text(
    text: NDArray[np.uint8], lengths: Indices, size: Integers, where: Where
) -> tuple[Indices, Indices]:
    """Check and decode ``counts`` strings of these lengths, which lie end to end in ``text``."""
    first = firsts(lengths)
    digits = text - np.uint8(ZERO)
    stray = f"`counts` has a character outside `0` to `o`; {DAMAGED}"
    _refuse(digits >= 2 * MORE, first, where, stray)
    filled = first[:-1] < first[1:]
    is_cut = np.zeros(len(filled), dtype=bool)
    is_cut[filled] = digits[first[1:][filled] - 1] >= MORE
    refuse_first(is_cut, where, lambda _: f"`counts` stops in the middle of a number; {DAMAGED}")
    return _checked_runs(*decompress(text, first), size, where)


def _checked_runs(
    counts: NDArray[np.int32], first: Indices, size: Integers, where: Where
) -> tuple[Indices, Indices]:
    """Convert counts to runs, refusing a mask whose counts do not add up to its size.

    ``counts`` has many masks end to end, and ``first`` says where each begins. The result has each
    run's start and stop, and each mask's first run.
    """
    _refuse(counts < 0, first, where, "a run's length is negative or too large; encode it again")
    filled, edges = first[:-1] < first[1:], edges_from(counts, first)
    total = np.zeros(len(filled), dtype=np.int64)
    total[filled] = edges[first[1:][filled] - 1]
    wrong = total != size[:, 0] * size[:, 1]
    if edges.min(initial=0) < 0:  # a sum was too large for int32
        wrong[list_of(int(np.argmax(edges < 0)), first)] = True
    if wrong.any():
        row = int(wrong.argmax())
        pixels, (height, width) = counts[first[row] : first[row + 1]].sum(dtype=np.int64), size[row]
        raise InputError(
            f"{where(row)}: its runs sum to {pixels:,} pixels, but a mask of {height}x{width} has"
            f" {height * width:,}; encode the mask again"
        )
    return runs_between(edges, first)
