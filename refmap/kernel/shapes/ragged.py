"""Lists of unequal length, laid end to end in one array. ``first`` says where each begins."""

from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from refmap.kernel.dataset import Indices

Integers: TypeAlias = NDArray[np.int64]

AT_ONCE = 1 << 17  # items in a block, few enough to stay in cache; it has no effect on a result


def firsts(lengths: ArrayLike) -> Integers:
    """Give the index at which each list begins, followed by the index at which the last ends."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def spread(starts: Indices, lengths: Indices) -> Integers:
    """Join ``range(start, start + length)`` for each start and length into one array."""
    first = firsts(lengths)
    indices: Integers = np.repeat(starts - first[:-1], lengths) + np.arange(first[-1])
    return indices


def blocks(lengths: Indices) -> list[slice]:
    """Divide the lists into one or more consecutive blocks of about ``AT_ONCE`` items."""
    cuts = np.flatnonzero(np.diff(np.cumsum(lengths) // AT_ONCE)) + 1
    return [slice(*ends) for ends in pairwise([0, *cuts.tolist(), len(lengths)])]


def reduced(operation: np.ufunc, values: NDArray[Any], first: Indices) -> Integers:
    """Reduce each of the lists in ``values`` to its sum, minimum or maximum; 0 if it is empty.

    ``first`` has the index at which each list begins, and then the end of the last. The arithmetic
    is in the type of ``values``, and the result is int64.
    """
    filled = first[:-1] < first[1:]
    result = np.zeros(len(filled), dtype=np.int64)
    result[filled] = operation.reduceat(values, first[:-1][filled], dtype=values.dtype)
    return result


def running_sums(values: Indices, restarts: Indices, out: Indices) -> None:
    """Fill ``out`` with running sums of ``values`` that start again at each index in ``restarts``.

    ``restarts`` rises strictly from 0. Taking each stretch's total from the first value of the next
    lets one ``cumsum`` serve for all. ``out`` must not be ``values``, since NumPy keeps other
    threads waiting while it sums in place.
    """
    if len(values):
        totals = np.add.reduceat(values, restarts, dtype=values.dtype)[:-1]
        values[restarts[1:]] -= totals
        np.cumsum(values, out=out)
        values[restarts[1:]] += totals
