"""Arrays in an answer. Those of three or more axes travel packed, since they are large."""

import base64
import zlib
from typing import Any

import numpy as np

from refmap.kernel.dataset import Float64s


def packed(array: np.ndarray[Any, Any]) -> dict[str, Any]:
    """Encode an array for JSON as compressed base64, keeping every bit of each float64."""
    doubles = zlib.compress(array.astype("<f8").tobytes(), 1)
    return {"shape": array.shape, "doubles": base64.b64encode(doubles).decode()}


def unpacked(given: Any) -> Float64s:
    """Decode a base64-packed array or nested lists to float64, with -1 for ``null`` and NaN."""
    if isinstance(given, dict) and given.keys() == {"shape", "doubles"}:
        doubles = zlib.decompress(base64.b64decode(given["doubles"]))
        given = np.frombuffer(doubles, "<f8").reshape(given["shape"])
    array = np.asarray(given, dtype=float)
    return np.where(np.isnan(array), -1.0, array)
