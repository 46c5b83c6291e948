"""A comparison of two models as versioned JSON, and ``as_json``, which also takes a result."""

from dataclasses import replace
from typing import Any

from refmap.analysis.arguments import require
from refmap.analysis.diff.results import Diff
from refmap.formats.protocol_file import protocol_document
from refmap.kernel.dataset import Dataset
from refmap.kernel.evaluate import Result
from refmap.lookup import named
from refmap.report.documents import about_input, document, result_document, to_json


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
