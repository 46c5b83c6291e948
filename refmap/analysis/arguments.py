"""Refusing an object of the wrong type, which would otherwise fail far from the call."""

from refmap.exceptions import InputError


def require(given: object, kind: type, source: str) -> None:
    """Refuse an argument of the wrong type. ``source`` names where to get the right one."""
    if not isinstance(given, kind):
        wanted, found = kind.__name__, type(given).__name__
        raise InputError(f"expected {wanted}, but got {found}; pass what {source} returns")
