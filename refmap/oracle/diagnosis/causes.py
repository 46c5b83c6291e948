"""Causes: the changed conventions and the mistakes that a variant is made of."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import TypeAlias

from refmap.analysis.variants.mistakes import MISTAKES, Mistake
from refmap.analysis.variants.variant import Change, Variant, single_changes
from refmap.conventions import CONVENTIONS, Protocol
from refmap.formats.protocol_file import setting_text
from refmap.lookup import differences
from refmap.protocols import PROTOCOLS

Cause: TypeAlias = Change | Mistake

ON_A_SCALE = ("score-cut-off", "thresholds", "union_epsilon")
APPROXIMATE = "The number is approximate: only the usual values are tried."


def label(cause: Cause) -> str:
    """A mistake's name, or a change as ``--set`` takes it."""
    return cause.label if isinstance(cause, Mistake) else f"{cause[0]}={setting_text(*cause)}"


def clause(cause: Cause) -> str:
    """The clause to read."""
    if isinstance(cause, Mistake):
        return cause.clause
    convention = CONVENTIONS[cause[0]]
    return convention.clause_of.get(cause[1], convention.clause)


def explanation(cause: Cause, protocol: Protocol) -> str:
    """The cause in a sentence."""
    name = cause.name if isinstance(cause, Mistake) else cause[0]
    caveat = f" {APPROXIMATE}" if name in ON_A_SCALE else ""
    if isinstance(cause, Mistake):
        return cause.explanation + caveat
    own = label((cause[0], getattr(protocol, cause[0])))
    return f"It behaves as {label(cause)}, where the protocol has {own}.{caveat}"


def causes_of(variant: Variant) -> list[Cause]:
    """All that sets a variant apart from its base."""
    return [*variant.changes, *variant.mistakes]


def adopt(variant: Variant, cause: Cause) -> Variant:
    """The variant with a cause, which replaces any other value of the same one."""
    if isinstance(cause, Mistake):
        others = [made for made in variant.mistakes if made.name != cause.name]
        return replace(variant, mistakes=tuple(sorted([*others, cause], key=MISTAKES.index)))
    return following(variant, replace(variant.protocol, **dict([cause])))


def drop(variant: Variant, cause: Cause) -> Variant:
    """The variant without one of its causes."""
    changes = tuple(change for change in variant.changes if change != cause)
    return replace(
        variant, changes=changes, mistakes=tuple(m for m in variant.mistakes if m != cause)
    )


def following(variant: Variant, protocol: Protocol) -> Variant:
    """The variant with another protocol's conventions, and its own mistakes."""
    return replace(variant, changes=tuple(differences(variant.base, protocol).items()))


def suspects(variant: Variant, reported: Iterable[str]) -> list[Cause]:
    """Every single cause worth trying. Names such as ``AR300`` give away an evaluator's caps."""
    caps = sorted({int(name[2:]) for name in reported if re.fullmatch(r"AR[1-9][0-9]{0,8}", name)})
    changes = single_changes(variant.protocol)
    if caps and tuple(caps) != variant.protocol.caps:
        changes.insert(0, ("caps", tuple(caps)))
    return [*dict.fromkeys(changes), *MISTAKES]


def neighbours(variant: Variant, reported: Iterable[str]) -> list[Variant]:
    """The variants one cause away, and then the named protocols, which differ in many at once."""

    others = [adopt(variant, cause) for cause in suspects(variant, reported)]
    others += [drop(variant, made) for made in variant.mistakes]
    for protocol, *_ in PROTOCOLS.values():
        at_own_thresholds = replace(protocol, thresholds=variant.base.thresholds)
        others += [following(variant, protocol), following(variant, at_own_thresholds)]
    return [other for other in dict.fromkeys(others) if other != variant]
