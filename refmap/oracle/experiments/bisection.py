"""Finding the number at which an answer changes."""

import math
from collections.abc import Callable

MOST_STEPS = 60
NEAR_ZERO = 1e-60


def boundary(
    is_odd: Callable[[float], bool | None], usual: float, odd: float, digits: int | None = 6
) -> tuple[float, float]:
    """Close in from a ``usual`` and an ``odd`` value, to so many digits or to whole numbers.

    Each step tries the shortest decimal near the middle, so a constant in the evaluator's source
    is met exactly, and ends as one of the two.
    """
    for _ in range(MOST_STEPS):
        largest = max(abs(usual), abs(odd))
        gap = 1 if digits is None else max(largest * 10**-digits, NEAR_ZERO)
        if abs(usual - odd) <= gap:
            break
        value = _between(*sorted((usual, odd)))
        value = round(value) if digits is None else value
        if value in (usual, odd) or (verdict := is_odd(value)) is None:
            break
        usual, odd = (usual, value) if verdict else (value, odd)
    return usual, odd


def _between(low: float, high: float) -> float:
    if low < 0 < high:
        return 0
    if high <= 0:
        return -_between(-high, -low)
    if isinstance(low, int) and isinstance(high, int):
        return (low + high) // 2 if high < 4 * low + 4 else math.isqrt((low + 1) * high)
    if high > 100 * low:
        return float(f"1e{round((math.log10(low or high * 1e-16) + math.log10(high)) / 2)}")
    shortest = (float(f"{(low + high) / 2:.{digits}g}") for digits in range(1, 18))
    return next((value for value in shortest if low < value < high), low)
