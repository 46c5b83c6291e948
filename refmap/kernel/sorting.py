"""Stable sorting at the speed of NumPy's unstable sort. It holds no rule."""

import numpy as np

from refmap.kernel.arithmetic import Numbers
from refmap.kernel.dataset import Flags, Indices

WORD = 63  # the bits of a non-negative int64


def stable_order(*keys: Indices | Flags) -> Indices:
    """The rows by rising keys, the first key deciding first. Rows with equal keys keep their order.

    Keys are not negative. As many as fit are packed into one integer with the row's number, so
    that no two integers are equal and any sort gives the same answer.
    """
    rows = np.arange(len(keys[0]), dtype=np.int64)
    row_bits = len(rows).bit_length()
    widths = [int(key.max(initial=0)).bit_length() for key in keys]
    if row_bits + sum(widths) > WORD:
        if len(keys) == 1:
            return np.argsort(keys[0], kind="stable")
        order = stable_order(*keys[1:])
        return order[stable_order(keys[0][order])]
    packed = np.zeros_like(rows)
    for key, width in zip([*keys, rows], [*widths, row_bits], strict=True):
        packed <<= width
        packed |= key
    packed.sort()
    packed &= (1 << row_bits) - 1
    return packed


def falling_ranks(values: Numbers) -> Indices:
    """0 for the highest value, 1 for the next, and so on. Equal values have one rank."""
    order = np.argsort(values)[::-1]
    falling = values[order]
    ranks = np.zeros(len(values), dtype=np.intp)
    ranks[order[1:]] = np.cumsum(falling[1:] != falling[:-1])
    return ranks


def run_starts(keys: Numbers) -> Indices:
    """For each row, the first row of its run of equal keys."""
    starts = np.zeros(len(keys), dtype=np.intp)
    changes = np.flatnonzero(keys[1:] != keys[:-1]) + 1
    starts[changes] = changes
    return np.maximum.accumulate(starts, out=starts)
