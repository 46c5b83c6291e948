"""Lists, arrays and tensors of any framework, as NumPy arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from refmap.exceptions import InputError
from refmap.kernel.dataset import Flags, Float64s

PADDING_LABEL = -1  # with an empty box, it fills a batch up to a fixed number of rows
LARGEST_ID = 2**53  # float64 holds every whole number below this


def as_python(value: Any) -> Any:
    """Convert arrays, tensors and NumPy scalars, also within lists, to Python's lists and numbers.

    ``tolist`` works for a tensor on any device, of any type, with or without a gradient.
    """
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, list | tuple | range):
        return [as_python(item) for item in value]
    return value


def as_array(value: Any, place: str) -> NDArray[Any]:
    """Convert a list, an array, a tensor or a list of tensors to a NumPy array of numbers.

    The result may share memory with ``value``. ``place`` names the value in an error.

    >>> as_array([np.array([0, 0, 2, 2]), (1, 1, 3, 3.5)], "boxes").shape
    (2, 4)
    """
    if hasattr(value, "detach"):
        value = value.detach().cpu()
    try:
        try:
            array = np.asarray(value)
        except (TypeError, RuntimeError):  # bfloat16, or a list of tensors that have gradients
            array = np.asarray(as_python(value))
        if array.dtype.kind in "OV":  # a column of a DataFrame, or JAX's bfloat16
            array = np.asarray(as_python(array.tolist()))
    except (TypeError, RuntimeError, ValueError):
        raise InputError(
            f"{place} is not an array, or has rows of unequal length; make them equal"
        ) from None
    if array.dtype.kind not in "biuf":
        raise InputError(f"{place} is not all numbers; give numbers only")
    return array


def is_whole(numbers: Float64s) -> Flags:
    """Flag the numbers that can be ids or labels: whole, and small enough to be exact."""
    whole: Flags = (numbers == np.floor(numbers)) & (np.abs(numbers) < LARGEST_ID)
    return whole
