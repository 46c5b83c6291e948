"""Protocols that the first release pickled look for these two classes in this module."""

from refmap.conventions import Protocol, SizeRange

__all__ = ["Protocol", "SizeRange"]
