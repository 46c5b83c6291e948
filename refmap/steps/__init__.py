"""The steps on the input that a protocol asks for, and the evaluation that follows them."""

from refmap.conventions import Protocol
from refmap.kernel.dataset import Dataset
from refmap.kernel.evaluate import evaluate, in_scope, refusal

__all__ = ["evaluate", "in_scope", "prepare", "refusal", "with_run_settings"]


def with_run_settings(protocol: Protocol, dataset: Dataset) -> Protocol:
    """The protocol with the settings of the run that the dataset comes from."""
    return protocol


def prepare(dataset: Dataset, protocol: Protocol) -> tuple[Dataset, Protocol]:
    """The dataset and the protocol as an engine takes them."""
    return dataset, with_run_settings(protocol, dataset)
