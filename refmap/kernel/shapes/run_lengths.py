"""COCO's compressed counts, for many masks at once."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from refmap.kernel.dataset import Indices
from refmap.kernel.shapes.ragged import Integers, accumulate

ZERO, MORE, SIGN = 48, 32, 16  # the character of the digit 0, and two bits of a digit


def decompress(characters: NDArray[np.uint8], first: Indices) -> tuple[Integers, Indices]:
    """The counts of well-formed strings, and where each's begin (:clause:`masks.compressed`)."""
    digits = characters - np.uint8(ZERO)
    last = digits < MORE
    counts = ((digits[last].view(np.int8) ^ SIGN) - SIGN).astype(np.int64)
    # Few numbers have more digits. Those are folded in from the highest down.
    lower = np.flatnonzero(~last)
    first = first - np.searchsorted(lower, first)
    number = lower - np.arange(len(lower))
    highest = last[lower + 1]
    place, number = lower[highest], number[highest]
    while len(place):
        counts[number] = counts[number] * 32 + (digits[place] - MORE)
        goes_on = ~last[place - 1]  # before the first comes the very last, which ends a number
        place, number = place[goes_on] - 1, number[goes_on]
    # The first three counts are whole. Every later one adds to that two places before.
    heads = first[:-1, None] + np.arange(3)
    heads = heads[heads < first[1:, None]]
    for parity in 0, 1:
        accumulate(counts[parity::2], heads[heads % 2 == parity] // 2)
    return counts, first


def compress(counts: Sequence[int]) -> str:
    """The string for one mask's counts (:clause:`masks.compressed`)."""
    characters = []
    for place, count in enumerate(counts):
        number = count - counts[place - 2] if place >= 3 else count
        while not -SIGN <= number < SIGN:
            number, digit = divmod(number, 32)
            characters.append(ZERO + MORE + digit)
        characters.append(ZERO + number % 32)
    return bytes(characters).decode()
