"""Causes: the changed conventions and the mistakes that a variant is made of."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import TypeAlias

from refmap.analysis.variants.mistakes import MISTAKES, Mistake
from refmap.analysis.variants.variant import Change, Variant, single_changes
from refmap.conventions import CONVENTIONS, Protocol, data_needed
from refmap.formats.protocol_file import setting_text
from refmap.lookup import differences
from refmap.protocols import PROTOCOLS

Suspect: TypeAlias = Change | Mistake

_CHAPTERS = {"dataset": "selection", "curve": "average", "evaluate": "average"}
_STAGES = {"scope": "selection", "threshold": "matching"}
_ORDER = [mistake.name for mistake in MISTAKES]


def label(cause: Suspect) -> str:
    """A mistake's name, or a change as ``--set`` takes it."""
    return cause.label if isinstance(cause, Mistake) else f"{cause[0]}={setting_text(*cause)}"


def clause(cause: Suspect) -> str:
    """The clause to read."""
    if isinstance(cause, Mistake):
        return cause.clause
    convention = CONVENTIONS[cause[0]]
    return convention.clause_of.get(cause[1], convention.clause)


def stage(cause: Suspect) -> str:
    """The first stage that the cause changes."""
    if isinstance(cause, Mistake):
        chapter = cause.clause.partition(".")[0]
        return _CHAPTERS.get(chapter, chapter)
    return _STAGES.get(CONVENTIONS[cause[0]].stage, CONVENTIONS[cause[0]].stage)


def moves_last_digits(cause: Suspect) -> bool:
    """Whether it moves an overlap or a threshold no further than rounding does."""
    return not isinstance(cause, Mistake) and CONVENTIONS[cause[0]].last_digits


def is_rounding(cause: Suspect) -> bool:
    """Whether it is a way to round, and not a constant that is merely small."""
    is_listed = not isinstance(cause, Mistake) and bool(CONVENTIONS[cause[0]].choices)
    return is_listed and moves_last_digits(cause)


def explanation(cause: Suspect, protocol: Protocol) -> str:
    """The cause in a sentence."""
    if isinstance(cause, Mistake):
        return cause.explanation
    own = label((cause[0], getattr(protocol, cause[0])))
    return f"It behaves as {label(cause)}, where the protocol has {own}."


def causes_of(variant: Variant) -> list[Suspect]:
    """All that sets a variant apart from its base."""
    return [*variant.changes, *variant.mistakes]


def adopt(variant: Variant, cause: Suspect) -> Variant:
    """The variant with a cause, which replaces any other value of the same one."""
    if isinstance(cause, Mistake):
        others = [made for made in variant.mistakes if made.name != cause.name]
        in_order = sorted([*others, cause], key=lambda made: _ORDER.index(made.name))
        return replace(variant, mistakes=tuple(in_order))
    return following(variant, replace(variant.protocol, **dict([cause])))


def drop(variant: Variant, cause: Suspect) -> Variant:
    """The variant without one of its causes."""
    changes = tuple(change for change in variant.changes if change != cause)
    return replace(
        variant, changes=changes, mistakes=tuple(m for m in variant.mistakes if m != cause)
    )


def following(variant: Variant, protocol: Protocol) -> Variant:
    """The variant with another protocol's conventions, and its own mistakes."""
    return replace(variant, changes=tuple(differences(variant.base, protocol).items()))


def comparable(protocol: Protocol) -> dict[str, Protocol]:
    """The named protocols that can score the scenes of this one."""
    held = set(data_needed(protocol))
    return {
        name: other
        for name, (other, *_) in PROTOCOLS.items()
        if other.shape == protocol.shape and held.issuperset(data_needed(other))
    }


def suspects(variant: Variant, reported: Iterable[str], fitted: Iterable[Suspect]) -> list[Suspect]:
    """Every single cause worth trying. Names such as ``AR300`` give away an evaluator's caps."""
    caps = sorted({int(name[2:]) for name in reported if re.fullmatch(r"AR[1-9][0-9]{0,8}", name)})
    held = data_needed(variant.base) + ["not_exhaustive"] * variant.base.verified_only
    changes = [*single_changes(variant.protocol, held.__contains__), ("ignore", "last-resort")]
    if caps and variant.base.caps and tuple(caps) != variant.protocol.caps:
        changes.insert(0, ("caps", tuple(caps)))
    return list(dict.fromkeys([*fitted, *changes, *MISTAKES]))


def neighbours(variant: Variant, causes: Iterable[Suspect]) -> list[Variant]:
    """The variants one cause away, and then the named protocols, which differ in many at once."""
    others = [adopt(variant, cause) for cause in causes]
    others += [drop(variant, made) for made in variant.mistakes]
    for protocol in comparable(variant.base).values():
        at_own_thresholds = replace(protocol, thresholds=variant.base.thresholds)
        others += [following(variant, protocol), following(variant, at_own_thresholds)]
    return [other for other in dict.fromkeys(others) if other != variant]
