"""Results as versioned JSON."""

import platform
from collections.abc import Iterable, Mapping
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from typing import Any

import msgspec
import numpy as np

from refmap import __version__
from refmap.analysis.arguments import require
from refmap.analysis.diff.results import Diff
from refmap.formats.protocol_file import protocol_document
from refmap.kernel.dataset import Dataset, Notice
from refmap.kernel.evaluate import Result
from refmap.lookup import named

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


def both_inputs(found: Diff) -> Dataset:
    """Return model A's dataset, with the files of both models as its sources.

    Their detections get the roles ``a`` and ``b``, so that an output can list every file that was
    read.
    """
    a, b = found.a.dataset, found.b.dataset
    sources = [replace(s, role="a") if s.role == "detections" else s for s in a.sources]
    sources += [replace(s, role="b") for s in b.sources if s.role == "detections"]
    sources += [s for s in b.sources if s.role != "detections" and s not in a.sources]
    return replace(a, sources=tuple(sources))


def diff_document(found: Diff) -> dict[str, Any]:
    """Return what ``refmap diff --json`` prints."""
    listed = "metric metrics per_class classes sizes slices iou won lost images scores errors"
    body = {
        "protocol": protocol_document(found.protocol, found.a.protocol_name),
        "protocol_reason": found.a.protocol_reason,
        "verdict": found.metrics[found.metric].verdict or "not told apart",
        **{name: getattr(found, name) for name in [*listed.split(), "resamples", "seed"]},
    }
    return document("diff", {**body, **about_input(both_inputs(found), found.notices)})


def as_json(result: Result | Diff) -> str:
    """Write a result, or a comparison of two models, as the JSON that its command prints.

    >>> import json, refmap
    >>> truth = [{"boxes": [[0, 0, 10, 10]], "labels": ["cat"]}]
    >>> found = [{"boxes": [[0, 0, 10, 10]], "labels": ["cat"], "scores": [0.9]}]
    >>> stored = json.loads(as_json(refmap.evaluate(refmap.from_arrays(truth, found))))
    >>> stored["format"], stored["metrics"]["AP"]
    ('refmap-result', 1.0)
    """
    if isinstance(result, Diff):
        return to_json(diff_document(result))
    require(result, Result, "refmap.evaluate or refmap.diff")
    return to_json(result_document(result, result.protocol_name or named(result.protocol)[0]))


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
