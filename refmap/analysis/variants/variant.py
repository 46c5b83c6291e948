"""An evaluator as a search describes it: a protocol, changed conventions, and mistakes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

from refmap.analysis.variants.mistake_effects import Setup
from refmap.analysis.variants.mistakes import Mistake
from refmap.conventions import CHOICES, Protocol, SizeRange
from refmap.formats.protocol_file import changed
from refmap.kernel.dataset import Dataset
from refmap.kernel.evaluate import Result, evaluate
from refmap.lookup import ProtocolLike, describe, named, only_threshold
from refmap.protocols import COCO, PROTOCOLS, TEN_THRESHOLDS

Change: TypeAlias = tuple[str, Any]  # a convention, and its new value


def _half_open(ranges: tuple[SizeRange, ...], *, keep: str) -> tuple[SizeRange, ...]:
    """Ranges that share no end, as tools with ``<`` in place of ``<=`` have them."""
    step = 1e-9
    if keep == "low":
        return tuple(size._replace(high=size.high - step) for size in ranges)
    return tuple(size._replace(low=size.low + step if size.low else 0.0) for size in ranges)


# The values in use of the conventions that are numbers, not choices.
USUAL_VALUES: dict[str, tuple[Any, ...]] = {
    "union_epsilon": (0.0, 1e-7, 1e-6),
    "thresholds": ((0.5,), TEN_THRESHOLDS, TEN_THRESHOLDS[:-1], (0.75,), (0.25,), (0.3,), (0.7,)),
    "threshold_limit": (1.0, COCO.threshold_limit),
    "caps": ((), COCO.caps, (1, 10, 300), (100, 300, 1000)),
    "size_ranges": (
        COCO.size_ranges,
        _half_open(COCO.size_ranges, keep="low"),
        _half_open(COCO.size_ranges, keep="high"),
    ),
}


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
        return replace(self.base, **dict(self.changes))

    @property
    def label(self) -> str:
        """Such as ``coco with matching=best`` or ``coco + annotation-id-zero``."""
        protocol = describe(self.name, self.base, self.protocol)
        return " + ".join([protocol, *(mistake.label for mistake in self.mistakes)])


def commit(mistakes: Sequence[Mistake], setup: Setup) -> Setup:
    """Make the mistakes. Those in the input come first, since a stage sees what they leave."""
    for mistake in sorted(mistakes, key=lambda mistake: mistake.acts_on == "stage"):
        setup = mistake.effect(setup)
    return setup


def run(dataset: Dataset, variant: Variant, only: Sequence[str] | None = None) -> Result:
    """Evaluate as the variant does; ``only`` names the metrics wanted."""
    dataset, protocol, stages = commit(variant.mistakes, Setup(dataset, variant.protocol))
    return replace(evaluate(dataset, protocol, only=only, stages=stages), protocol=variant.protocol)


def single_changes(protocol: Protocol) -> list[Change]:
    """Every change of one convention that is worth searching."""
    return [
        (convention, value)
        for convention, values in {**CHOICES, **USUAL_VALUES}.items()
        for value in values
        if value != getattr(protocol, convention)
    ]


def contenders(own: ProtocolLike) -> dict[str, Protocol]:
    """Every named protocol, and after them the user's own if it is none of those."""
    name, protocol = named(own)
    return {**{name: entry.protocol for name, entry in PROTOCOLS.items()}, name: protocol}


def fixed_conventions(conventions: Mapping[str, Any] | None, iou: float | None) -> dict[str, Any]:
    """What the user sets in every protocol, checked and in the types that a protocol holds."""
    given = {**(conventions or {}), **only_threshold(iou)}
    checked = changed(Protocol(), given)
    return {convention: getattr(checked, convention) for convention in given}


def at_threshold_of(metric: str, protocol: Protocol) -> Protocol:
    """A tool with one threshold gives AP50 or AP75 by a run at that threshold."""
    threshold = {"AP50": 0.5, "AP75": 0.75}.get(metric)
    if threshold is None or len(protocol.thresholds) > 1:
        return protocol
    return replace(protocol, thresholds=(threshold,))
