"""Checking the arguments of an analysis, which would otherwise fail far from the call."""

from dataclasses import replace
from numbers import Integral

from refmap.exceptions import InputError
from refmap.kernel.dataset import Dataset
from refmap.kernel.evaluate import Result
from refmap.lookup import ProtocolLike, Resolved, named, resolve, with_options
from refmap.spelling import option


def require(given: object, kind: type, source: str) -> None:
    """Refuse an argument of the wrong type. ``source`` names where to get the right one."""
    if not isinstance(given, kind):
        wanted, found = kind.__name__, type(given).__name__
        raise InputError(f"expected {wanted}, but got {found}; pass what {source} returns")


def require_whole_number(name: str, value: object, least: int) -> None:
    """Refuse the value of the option ``name`` unless it is a whole number, ``least`` or more."""
    if not isinstance(value, Integral) or value < least:
        raise InputError(f"{option(name, value)} must be a whole number, {least} or more")


def dataset_and_protocol(
    data: Dataset | Result, protocol: ProtocolLike | None, iou: float | None
) -> tuple[Dataset, Resolved]:
    """Return the dataset that an analysis is to score, and the protocol to score it under.

    A result keeps its own protocol, unless another is given.
    """
    if not isinstance(data, Result) or protocol is not None:
        dataset = data.dataset if isinstance(data, Result) else data
        require(dataset, Dataset, "refmap.load or refmap.evaluate")
        return dataset, resolve(protocol, dataset, iou=iou)
    # If the result's classes are pooled, the names of a subset would no longer be found.
    own = replace(data.protocol, classes=None) if data.protocol.class_agnostic else data.protocol
    resolved = Resolved(data.protocol_name or named(own)[0], own, data.protocol_reason)
    if iou is not None:
        resolved = resolved.changed_to(with_options(own, iou, exact=False))
    return data.dataset, resolved
