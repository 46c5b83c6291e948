"""Results as versioned JSON."""

import platform
from collections.abc import Iterable, Mapping
from decimal import Decimal
from fractions import Fraction
from typing import Any

import msgspec
import numpy as np

from refmap import __version__
from refmap.formats.protocol_file import protocol_document
from refmap.kernel.dataset import Dataset, Notice
from refmap.kernel.evaluate import Result

FORMAT_VERSION = 1


def versions() -> dict[str, str]:
    """Return the software that a number came from."""
    python = platform.python_version()
    return {"refmap": __version__, "numpy": np.__version__, "python": python}


def document(kind: str, body: Mapping[str, Any]) -> dict[str, Any]:
    """Return a body under the header that every stored format has."""
    header = {"format": f"refmap-{kind}", "format_version": FORMAT_VERSION}
    return {**header, **body, "versions": versions()}


def about_input(dataset: Dataset, notices: Iterable[Notice]) -> dict[str, Any]:
    """Return the JSON keys that list the notices and the files that were read."""
    return {"notices": list(notices), "inputs": list(dataset.sources)}


def result_document(result: Result, protocol_name: str) -> dict[str, Any]:
    """Return what ``refmap evaluate --json`` prints."""
    dataset = result.dataset
    body: dict[str, Any] = {
        "protocol": protocol_document(result.protocol, protocol_name),
        "protocol_reason": result.protocol_reason,
        "metrics": result.metrics,
        "undefined": result.undefined,
        "per_class": result.per_class,
        "per_threshold": {str(at): row for at, row in result.per_threshold.items()},
        "counts": {
            "images": len(dataset.images),
            "classes": len(dataset.classes),
            "truths": len(dataset.truths),
            "detections": len(dataset.detections),
        },
    }
    if result.yolo_table:
        body["yolo_table"] = result.yolo_table
    if result.protocol.arithmetic == "exact":
        body["exact"] = {name: _ratio(value) for name, value in result.metrics.items()}
    return document("result", {**body, **about_input(dataset, result.notices)})


def slices_document(slices: Mapping[str, Result]) -> dict[str, Any]:
    """Return the key that a result's JSON gains if its images were sliced."""
    by_name = {
        name: {
            "images": len(result.dataset.images),
            "objects": len(result.dataset.truths),
            "metrics": result.metrics,
            "per_class": result.per_class,
        }
        for name, result in slices.items()
    }
    return {"slices": by_name} if slices else {}


def to_json(content: Any) -> str:
    """Return indented JSON. Fractions become their nearest floats, and NumPy values plain ones."""
    return msgspec.json.format(msgspec.json.encode(content, enc_hook=_plain)).decode()


def _ratio(value: object) -> str | None:
    """Return an exact value as ``n/d``, or ``None`` if it is no fraction."""
    if not isinstance(value, Fraction):
        return None
    # Through Decimal, since `str` refuses the thousands of digits that an all-point AP can have.
    numerator, denominator = map(Decimal, value.as_integer_ratio())
    return f"{numerator}" if denominator == 1 else f"{numerator}/{denominator}"


def _plain(value: object) -> Any:
    """Convert a fraction or a NumPy value to what JSON can hold."""
    if isinstance(value, Fraction):
        return float(value)
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise NotImplementedError(type(value))
