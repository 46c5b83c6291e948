"""Lists of unequal length, laid end to end in one array. ``first`` says where each begins."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from refmap.kernel.dataset import Indices

Integers: TypeAlias = NDArray[np.int64]

AT_ONCE = 1 << 16  # items that fit in the processor's cache; it has no effect on a result


def firsts(lengths: ArrayLike) -> Integers:
    """Where each list begins, and last where the last ends."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def spread(starts: Indices, lengths: Indices) -> Integers:
    """``range(start, start + length)`` for each, end to end."""
    first = firsts(lengths)
    indices: Integers = np.repeat(starts - first[:-1], lengths) + np.arange(first[-1])
    return indices


def blocks(lengths: Indices) -> Iterator[slice]:
    """Consecutive lists, a cacheful at a time; one block at least."""
    cuts = np.flatnonzero(np.diff(np.cumsum(lengths) // AT_ONCE)) + 1
    return (slice(*ends) for ends in pairwise([0, *cuts.tolist(), len(lengths)]))


def reduced(operation: np.ufunc, values: NDArray[Any], first: Indices) -> Integers:
    """The sum, least or greatest of each list, and 0 for an empty one."""
    filled = first[:-1] < first[1:]
    result = np.zeros(len(filled), dtype=np.int64)
    result[filled] = operation.reduceat(values, first[:-1][filled], dtype=np.int64)
    return result


def accumulate(values: Integers, heads: Indices) -> None:
    """Running sums, in place, afresh from each head. 0 is one."""
    if len(values):
        values[heads[1:]] -= np.add.reduceat(values, heads)[:-1]
        np.cumsum(values, out=values)
