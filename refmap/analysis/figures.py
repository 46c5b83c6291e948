"""Metrics, and changes in them, as text. Every command loads this, so it imports no analysis."""

from refmap.kernel.arithmetic import Number

NEGLIGIBLE = 1e-12  # sums of the same terms in another order differ by less


def number(value: Number | None, digits: int = 6) -> str:
    """Write a metric on the 0 to 1 scale, or ``undefined`` for ``None``."""
    return "undefined" if value is None else f"{float(value):.{digits}f}"


def signed(change: Number | None, digits: int = 6) -> str:
    """Write a change with its sign. One too small for the decimals is shown as in ``+3e-09``."""
    if change is None:
        return number(None)
    if abs(value := float(change)) <= NEGLIGIBLE:
        return "0"
    return f"{value:+.{digits}f}" if round(value, digits) else f"{value:+.0e}"


def as_float(value: Number | None) -> float | None:
    """Convert a metric to a float, even if the arithmetic was exact. ``None`` stays ``None``."""
    return None if value is None else float(value)
