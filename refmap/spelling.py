"""How a message spells an option: as a keyword argument in Python, and as a flag in a command."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeAlias

Speller: TypeAlias = Callable[[str, object], str]  # from an option's name and value to its text


def as_keyword(name: str, value: object) -> str:
    """Spell an option as a Python caller writes it."""
    return f"{name}=..." if value is None else f"{name}={value!r}"


_speller: ContextVar[Speller] = ContextVar("speller", default=as_keyword)


def option(name: str, value: object = None) -> str:
    """Spell an option, with a value if one is given, in the way that the present caller passes it.

    >>> option("class_offset", 1)
    'class_offset=1'
    """
    return _speller.get()(name, value)


@contextmanager
def spelling(speller: Speller) -> Iterator[None]:
    """Make :func:`option` use this speller until the block ends."""
    token = _speller.set(speller)
    try:
        yield
    finally:
        _speller.reset(token)
