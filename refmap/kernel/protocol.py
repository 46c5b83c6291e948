"""Pickles in users' checkpoints look for these two classes under this module's name."""

from refmap.conventions import Protocol, SizeRange

__all__ = ["Protocol", "SizeRange"]
