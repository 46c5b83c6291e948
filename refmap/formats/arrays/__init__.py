"""Objects in memory: lists, arrays, tensors, and the results of other libraries."""

from refmap.formats.arrays.columns import Layout
from refmap.formats.arrays.dataset import from_arrays

__all__ = ["Layout", "from_arrays"]  # pickled accumulators of version 1 look for `Layout` here
