"""Fitting a number, such as a score cut-off or a threshold, by bisection over round values."""

import math
from collections.abc import Callable

MOST_STEPS = 60
NEAR_ZERO = 1e-60


def boundary(
    is_past: Callable[[float], bool | None], start: float, end: float, digits: int | None = 6
) -> tuple[float, float]:
    """Narrow down where ``is_past`` turns from false, at ``start``, to true, at ``end``.

    The two ends are returned in that order, once they agree to ``digits`` significant digits, or
    are neighbouring whole numbers if ``digits`` is ``None``. If ``is_past`` returns ``None``, the
    search stops there. Each step tries the shortest decimal near the middle, so a constant that a
    person typed is met exactly, and ends as one of the two.

    >>> boundary(lambda score: score > 0.37, 0.0, 1.0, digits=3)[0]
    0.37
    """
    for _ in range(MOST_STEPS):
        largest = max(abs(start), abs(end))
        gap = 1 if digits is None else max(largest * 10**-digits, NEAR_ZERO)
        if abs(start - end) <= gap:
            break
        value = _round_middle(*sorted((start, end)))
        value = round(value) if digits is None else value
        if value in (start, end) or (past := is_past(value)) is None:
            break
        start, end = (start, value) if past else (value, end)
    return start, end


def significant_digits(value: float) -> int:
    """Return how many digits it takes to write a number, without its leading and trailing zeros.

    Of two values that both fit a search, a person is likelier to have typed the shorter.

    >>> [significant_digits(value) for value in (0.5, 0.25, 300, 0.001)]
    [1, 2, 1, 1]
    """
    return len(f"{abs(value):.11e}".partition("e")[0].replace(".", "").rstrip("0"))


def _round_middle(low: float, high: float) -> float:
    """Pick the next value for a bisection: the middle, on a log scale if the ends are far apart.

    Between two integers it is an integer. Otherwise it is a decimal with as few digits as possible.
    """
    if low < 0 < high:
        return 0
    if high <= 0:
        return -_round_middle(-high, -low)
    if isinstance(low, int) and isinstance(high, int):
        return (low + high) // 2 if high < 4 * low + 4 else math.isqrt((low + 1) * high)
    if high > 100 * low:
        return float(f"1e{round((math.log10(low or high * 1e-16) + math.log10(high)) / 2)}")
    shortest = (float(f"{(low + high) / 2:.{digits}g}") for digits in range(1, 18))
    return next((value for value in shortest if low < value < high), low)
