"""Sorting helpers that hold no rule of evaluation."""

import numpy as np

from refmap.kernel.arithmetic import Numbers
from refmap.kernel.dataset import Flags, Indices

WORD = 63  # the bits of a non-negative int64


def stable_order(*keys: Indices | Flags) -> Indices:
    """Give the indices that sort rows by several keys, the first key deciding first.

    Rows with equal keys keep their order. Keys must not be negative. They are packed into one
    integer with the row's index, so that NumPy's fast unstable sort gives a stable result.

    >>> stable_order(np.array([1, 0, 1]), np.array([5, 7, 2])).tolist()
    [1, 2, 0]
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
    """Number the values from the highest, which gets 0. Equal values get the same number.

    This turns scores or overlaps into the integer keys that ``stable_order`` takes.

    >>> falling_ranks(np.array([0.2, 0.9, 0.2])).tolist()
    [1, 0, 1]
    """
    order = np.argsort(values)[::-1]
    falling = values[order]
    ranks = np.zeros(len(values), dtype=np.intp)
    ranks[order[1:]] = np.cumsum(falling[1:] != falling[:-1])
    return ranks


def run_starts(keys: Numbers) -> Indices:
    """Give, for each row, the index at which its run of equal keys begins.

    >>> run_starts(np.array([7, 7, 3, 3, 3])).tolist()
    [0, 0, 2, 2, 2]
    """
    starts = np.zeros(len(keys), dtype=np.intp)
    changes = np.flatnonzero(keys[1:] != keys[:-1]) + 1
    starts[changes] = changes
    return np.maximum.accumulate(starts)
