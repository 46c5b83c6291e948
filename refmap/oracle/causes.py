"""Causes: the changed conventions and the mistakes that set a variant apart from its base."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeAlias

from refmap.analysis.variants.mistakes import MISTAKES, Mistake
from refmap.analysis.variants.variant import Change, Variant
from refmap.conventions import CONVENTIONS, Protocol, data_needed
from refmap.formats.protocol_file import setting_text
from refmap.lookup import differences
from refmap.protocols import PROTOCOLS

Cause: TypeAlias = Change | Mistake

_STAGE_OF_CHAPTER = {"dataset": "matching", "curve": "average", "evaluate": "average"}
_STAGE_OF_ROW = {"scope": "selection", "threshold": "matching"}
_ORDER = [mistake.name for mistake in MISTAKES]


def subject_of(cause: Cause) -> str:
    """The name of the convention that a cause changes, or of the mistake that it is."""
    return cause.name if isinstance(cause, Mistake) else cause[0]


def label(cause: Cause) -> str:
    """A mistake's name, or a change as ``CONVENTION=VALUE``."""
    return cause.label if isinstance(cause, Mistake) else f"{cause[0]}={setting_text(*cause)}"


def clause(cause: Cause) -> str:
    """The clause of the specification that a cause departs from."""
    if isinstance(cause, Mistake):
        return cause.clause
    convention = CONVENTIONS[cause[0]]
    return convention.clause_of.get(cause[1], convention.clause)


def stage(cause: Cause) -> str:
    """The first stage of an evaluation that a cause changes."""
    if isinstance(cause, Mistake):
        chapter = cause.clause.partition(".")[0]
        return "input" if cause.acts_on == "input" else _STAGE_OF_CHAPTER.get(chapter, chapter)
    row_stage = CONVENTIONS[cause[0]].stage
    return _STAGE_OF_ROW.get(row_stage, row_stage)


def moves_last_digits(cause: Cause) -> bool:
    """Whether a cause moves an overlap or a threshold only as rounding does."""
    if isinstance(cause, Mistake):
        return False
    return CONVENTIONS[cause[0]].last_digits


def is_rounding(cause: Cause) -> bool:
    """Whether a cause is a way to round, and not a constant that is merely small."""
    return moves_last_digits(cause) and bool(CONVENTIONS[subject_of(cause)].choices)


def causes_of(variant: Variant) -> list[Cause]:
    """Every changed convention and every mistake of a variant."""
    return [*variant.changes, *variant.mistakes]


def with_choices(variant: Variant, choices: Mapping[str, Any]) -> Variant:
    """The variant with these values of conventions, and these mistakes (or ``None``) by name."""
    conventions = {name: value for name, value in choices.items() if name in CONVENTIONS}
    mistakes = [made for made in variant.mistakes if made.name not in choices]
    mistakes += [made for made in choices.values() if isinstance(made, Mistake)]
    mistakes.sort(key=lambda made: _ORDER.index(made.name))
    changes = differences(variant.base, replace(variant.protocol, **conventions))
    return replace(variant, changes=tuple(changes.items()), mistakes=tuple(mistakes))


def without(variant: Variant, cause: Cause) -> Variant:
    """The variant without one of its causes."""
    changes = tuple(change for change in variant.changes if change != cause)
    mistakes = tuple(made for made in variant.mistakes if made != cause)
    return replace(variant, changes=changes, mistakes=mistakes)


def base_of(variant: Variant) -> Variant:
    """The variant's base protocol, with no change and no mistake."""
    return Variant(variant.name, variant.base)


def comparable(protocol: Protocol) -> dict[str, Protocol]:
    """The named protocols that can score the scenes that are made for this one."""
    held = set(data_needed(protocol))
    return {
        name: entry.protocol
        for name, entry in PROTOCOLS.items()
        if entry.protocol.shape == protocol.shape and held.issuperset(data_needed(entry.protocol))
    }
