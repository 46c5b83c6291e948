"""Refusing an object of the wrong type, which would otherwise fail far from the call."""

from refmap.exceptions import InputError


def require(given: object, kind: type, source: str) -> None:
    """``source`` names the public function that returns the right type."""
    if not isinstance(given, kind):
        raise InputError(
            f"this needs a {kind.__name__}, but was given a {type(given).__name__};"
            f" pass what {source} returns"
        )
