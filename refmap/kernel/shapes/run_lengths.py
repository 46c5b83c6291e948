"""COCO's compressed counts, for many masks at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from refmap.kernel.dataset import Indices
from refmap.kernel.shapes.ragged import Integers, running_sums

ZERO = 48  # the character that stands for the digit 0
MORE = 32  # the bit of a digit that says that its number goes on
SIGN = 16  # the bit of a number's last digit that makes it negative
MAX_DIGITS = 7  # they hold 35 bits, and no count needs more


class Decompressed(NamedTuple):
    """The counts of many masks, end to end."""

    counts: NDArray[np.int32]  # negative where the text gives a count that int32 cannot hold
    first: Indices  # the index of each mask's first count


def decompress(characters: NDArray[np.uint8], first: Indices) -> Decompressed:
    """Decode many ``counts`` strings that lie end to end (:clause:`masks.compressed`).

    ``first`` has the index of each string's first character. Every character must be a digit, and
    every string must end with the last digit of a number. A count that int32 cannot hold comes out
    negative, so that the caller refuses it.
    """
    digits = characters - np.uint8(ZERO)
    is_last = digits < MORE
    stored = ((digits[is_last].view(np.int8) ^ SIGN) - SIGN).astype(np.int32)
    # That was each number's highest digit. The few numbers that have more are completed here.
    lower = np.flatnonzero(~is_last)
    ends_a_number = np.flatnonzero(is_last[lower + 1])
    long_numbers = lower[ends_a_number] - ends_a_number
    values = _with_lower_digits(stored[long_numbers], digits, lower[ends_a_number])
    stored[long_numbers] = values
    # The first three counts of a mask are whole. Each later one adds to that two places before.
    first = first - np.searchsorted(lower, first)
    whole = first[:-1, None] + np.arange(3)
    whole = whole[whole < first[1:, None]]
    counts = np.empty_like(stored)
    for parity in 0, 1:
        running_sums(stored[parity::2], whole[whole % 2 == parity] // 2, out=counts[parity::2])
    counts[long_numbers[np.abs(values) > np.iinfo(np.int32).max]] = -1
    return Decompressed(counts, first)


def _with_lower_digits(highest: Indices, digits: NDArray[np.uint8], place: Indices) -> Integers:
    """Complete numbers from their highest digit down (:clause:`masks.compressed`).

    ``place`` is the index in ``digits`` of each number's second highest digit. A number of more
    than ``MAX_DIGITS`` digits is given a value that no count can have.
    """
    values, unfinished = highest.astype(np.int64), np.arange(len(place))
    for _ in range(MAX_DIGITS - 1):
        if not len(place):
            break
        values[unfinished] = values[unfinished] * 32 + (digits[place] - MORE)
        # Index -1 is the very last digit, which ends a number, as the one before index 0 would.
        goes_on = np.flatnonzero(digits[place - 1] >= MORE)
        place, unfinished = place[goes_on] - 1, unfinished[goes_on]
    values[unfinished] = 32**MAX_DIGITS
    return values


def compress(counts: Sequence[int]) -> str:
    """Encode one mask's counts as COCO's string (:clause:`masks.compressed`)."""
    characters = []
    for place, count in enumerate(counts):
        number = count - counts[place - 2] if place >= 3 else count
        while not -SIGN <= number < SIGN:
            number, digit = divmod(number, 32)
            characters.append(ZERO + MORE + digit)
        characters.append(ZERO + number % 32)
    return bytes(characters).decode()
