"""Numbers in a protocol's arithmetic: NumPy arrays of float64, float32 or exact fractions."""

from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from refmap.conventions import Arithmetic, RecallGrid, ThresholdGrid

Number: TypeAlias = float | Fraction
Numbers: TypeAlias = NDArray[Any]


def numbers(values: ArrayLike, arithmetic: Arithmetic) -> Numbers:
    """Convert values to float64, or in exact arithmetic to fractions (:clause:`arithmetic.exact`).

    A float becomes the fraction of its shortest decimal, so 0.1 is 1/10.

    >>> numbers([0.1], "exact").tolist()
    [Fraction(1, 10)]
    """
    if arithmetic != "exact":
        return np.asarray(values, dtype=np.float64)
    # A float's str is its shortest decimal; that of an integer or a fraction is exact.
    fractions = [Fraction(str(value)) for value in np.ravel(values).tolist()]
    return np.array(fractions, dtype=object).reshape(np.shape(values))


def whole(count: int, arithmetic: Arithmetic) -> Number:
    """Convert a count to a float, or in exact arithmetic to a fraction.

    See :clause:`arithmetic.exact`.
    """
    return Fraction(count) if arithmetic == "exact" else float(count)


def rounded_input(values: Numbers, arithmetic: Arithmetic) -> Numbers:
    """Round coordinates or scores to float32 if the protocol's tool receives them so.

    Under ``float32-input`` they are then widened again, so that later arithmetic is in float64. See
    :clause:`arithmetic.float32`.
    """
    if arithmetic == "float32":
        return values.astype(np.float32)
    if arithmetic == "float32-input":
        return values.astype(np.float32).astype(np.float64)
    return values


def constant(value: Any, arithmetic: Arithmetic) -> Any:
    """Convert a threshold or other constant to the type that overlaps are computed in.

    See :clause:`arithmetic.float32`.
    """
    return np.float32(value) if arithmetic == "float32" else numbers([value], arithmetic)[0]


@lru_cache
def recall_levels(count: int, spacing: RecallGrid, arithmetic: Arithmetic) -> Numbers:
    """Give ``count`` evenly spaced recall levels from 0 to 1, as a tool computes them.

    See :clause:`arithmetic.grids`.
    """
    levels = grid([Fraction(i, count - 1) for i in range(count)], spacing, arithmetic)
    levels.flags.writeable = False  # every caller gets this same array
    return levels


def grid(
    points: Sequence[Fraction], spacing: ThresholdGrid | RecallGrid, arithmetic: Arithmetic
) -> Numbers:
    """Compute rising thresholds or recall levels with the rounding errors of a tool.

    ``points`` are the exact values. ``spacing`` names the way in which the tool generates them,
    such as ``np.linspace``, which decides their last bits. See :clause:`arithmetic.grids`.
    """
    decimals = numbers(np.array(points), arithmetic)
    steps = set(np.diff(np.array(points)))
    if arithmetic == "exact":
        return decimals
    if spacing == "float32":
        return rounded_input(decimals, "float32-input")
    if spacing == "decimal" or len(steps) != 1:
        return decimals
    first, last, step, i = decimals[0], decimals[-1], float(steps.pop()), np.arange(len(points))
    if spacing == "linspace":
        return np.asarray(np.linspace(first, last, len(points)))
    if spacing == "arange":
        return np.asarray(first + i * ((first + step) - first))
    # MATLAB and torch both count from the nearer end; torch does it in float32.
    precision: Arithmetic = "float32-input" if spacing == "torch" else "float64"
    step = rounded_input(np.array(step), precision).item()
    from_nearer_end = np.where(i < len(points) // 2, first + step * i, last - step * i[::-1])
    return rounded_input(from_nearer_end, precision)
