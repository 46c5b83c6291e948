"""An evaluator as a search describes it: a protocol, changed conventions, and mistakes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

from refmap.analysis.variants.mistake_effects import Setup
from refmap.analysis.variants.mistakes import Mistake, mistake_labelled
from refmap.conventions import CONVENTIONS, Protocol
from refmap.formats.protocol_file import changed
from refmap.kernel.dataset import Dataset
from refmap.kernel.evaluate import Result
from refmap.lookup import describe, only_threshold
from refmap.steps import evaluate

Change: TypeAlias = tuple[str, Any]  # a convention, and its new value


@dataclass(frozen=True)
class Variant:
    """The protocol ``base``, known as ``name``, with some changes and some mistakes."""

    name: str
    base: Protocol
    changes: tuple[Change, ...] = ()
    mistakes: tuple[Mistake, ...] = ()

    @cached_property
    def protocol(self) -> Protocol:
        """The base protocol with the changed conventions set."""
        return replace(self.base, **dict(self.changes)) if self.changes else self.base

    @property
    def departures(self) -> int:
        """How many changed conventions and mistakes set this variant apart from its protocol."""
        return len(self.changes) + len(self.mistakes)

    @property
    def label(self) -> str:
        """The variant as text, such as ``coco with matching=best`` or ``coco + pools-images``."""
        protocol = describe(self.name, self.base, self.protocol)
        return " + ".join([protocol, *(mistake.label for mistake in self.mistakes)])


def commit(mistakes: Sequence[Mistake], setup: Setup) -> Setup:
    """Apply mistakes to a dataset and to the kernel's stages, so as to imitate a faulty tool.

    Those that the protocol itself lists are applied too. Mistakes in the input come first, since a
    stage sees what they leave.
    """
    if listed := setup.protocol.mistakes:
        mistakes = [*map(mistake_labelled, listed), *mistakes]
        setup = setup._replace(protocol=replace(setup.protocol, mistakes=()))
    for mistake in sorted(mistakes, key=lambda mistake: mistake.acts_on == "stage"):
        setup = mistake.effect(setup)
    return setup


def run(dataset: Dataset, variant: Variant, only: Sequence[str] | None = None) -> Result:
    """Evaluate a dataset under a variant's protocol and with its mistakes.

    ``only`` names the metrics that are wanted. Here a cut-off drops the one detection:

    >>> import refmap
    >>> from refmap.analysis.variants.mistakes import cut_off
    >>> truth = {"boxes": [[0, 0, 10, 10]], "labels": [0]}
    >>> dataset = refmap.from_arrays([truth], [{**truth, "scores": [0.2]}])
    >>> run(dataset, Variant("plain", Protocol(), mistakes=(cut_off(0.25),)), ["AP"])
    Result(AP=0.0)
    """
    dataset, protocol, stages = commit(variant.mistakes, Setup(dataset, variant.protocol))
    return replace(evaluate(dataset, protocol, only=only, stages=stages), protocol=variant.protocol)


def single_changes(
    protocol: Protocol, holds: Callable[[str], bool] = lambda what: False
) -> list[Change]:
    """List each change of one convention that can matter on data of which ``holds`` is true.

    ``holds`` says whether the data have something that a convention needs, such as masks. Each
    convention is given the values that its table lists for searches.
    """
    return [
        (name, value)
        for name, convention in CONVENTIONS.items()
        if not convention.needs or any(map(holds, convention.needs))
        for value in convention.searched
        if value != getattr(protocol, name)
    ]


def fixed_conventions(conventions: Mapping[str, Any] | None, iou: float | None) -> dict[str, Any]:
    """Check the conventions that a user sets in every protocol, and give them their own types."""
    given = {**(conventions or {}), **only_threshold(iou)}
    checked = changed(Protocol(), given)
    return {convention: getattr(checked, convention) for convention in given}


def at_threshold_of(metric: str, protocol: Protocol) -> Protocol:
    """Move a protocol of one IoU threshold to that of AP50 or AP75, as a user of its tool would."""
    threshold = {"AP50": 0.5, "AP75": 0.75}.get(metric)
    if threshold is None or len(protocol.thresholds) > 1 or protocol.thresholds == (threshold,):
        return protocol
    return replace(protocol, thresholds=(threshold,))
