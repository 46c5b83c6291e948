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
        """The base after the changes."""
        return replace(self.base, **dict(self.changes)) if self.changes else self.base

    @property
    def departures(self) -> int:
        """How many changes and mistakes it makes."""
        return len(self.changes) + len(self.mistakes)

    @property
    def label(self) -> str:
        """Such as ``coco with matching=best`` or ``coco + annotation-id-zero``."""
        protocol = describe(self.name, self.base, self.protocol)
        return " + ".join([protocol, *(mistake.label for mistake in self.mistakes)])


def commit(mistakes: Sequence[Mistake], setup: Setup) -> Setup:
    """Make these mistakes, and those that the setup's protocol lists.

    Those in the input come first, since a stage sees what they leave.
    """
    if listed := setup.protocol.mistakes:
        mistakes = [*map(mistake_labelled, listed), *mistakes]
        setup = setup._replace(protocol=replace(setup.protocol, mistakes=()))
    for mistake in sorted(mistakes, key=lambda mistake: mistake.acts_on == "stage"):
        setup = mistake.effect(setup)
    return setup


def run(dataset: Dataset, variant: Variant, only: Sequence[str] | None = None) -> Result:
    """Evaluate as the variant does; ``only`` names the metrics wanted."""
    dataset, protocol, stages = commit(variant.mistakes, Setup(dataset, variant.protocol))
    return replace(evaluate(dataset, protocol, only=only, stages=stages), protocol=variant.protocol)


def single_changes(
    protocol: Protocol, holds: Callable[[str], bool] = lambda what: False
) -> list[Change]:
    """Every change of one convention that is worth searching on data that ``holds`` so much."""
    return [
        (name, value)
        for name, convention in CONVENTIONS.items()
        if not convention.needs or any(map(holds, convention.needs))
        for value in convention.searched
        if value != getattr(protocol, name)
    ]


def fixed_conventions(conventions: Mapping[str, Any] | None, iou: float | None) -> dict[str, Any]:
    """What the user sets in every protocol, checked and in the types that a protocol holds."""
    given = {**(conventions or {}), **only_threshold(iou)}
    checked = changed(Protocol(), given)
    return {convention: getattr(checked, convention) for convention in given}


def at_threshold_of(metric: str, protocol: Protocol) -> Protocol:
    """A tool with one threshold gives AP50 or AP75 by a run at that threshold."""
    threshold = {"AP50": 0.5, "AP75": 0.75}.get(metric)
    if threshold is None or len(protocol.thresholds) > 1 or protocol.thresholds == (threshold,):
        return protocol
    return replace(protocol, thresholds=(threshold,))
