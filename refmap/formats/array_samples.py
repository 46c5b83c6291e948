"""Pickled accumulators of version 1 look for this class in this module."""

from refmap.formats.arrays.samples import Sample

__all__ = ["Sample"]
