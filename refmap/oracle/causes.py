"""Causes: the changed conventions and the mistakes that set an evaluator apart from a protocol."""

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
    """Return the name of the changed convention or of the mistake, such as ``pixel_inclusive``."""
    return cause.name if isinstance(cause, Mistake) else cause[0]


def label(cause: Cause) -> str:
    """Spell a mistake by its name, or a changed convention as ``CONVENTION=VALUE``."""
    return cause.label if isinstance(cause, Mistake) else f"{cause[0]}={setting_text(*cause)}"


def clause(cause: Cause) -> str:
    """Return the clause of the specification that a mistake or a changed convention breaks."""
    if isinstance(cause, Mistake):
        return cause.clause
    convention = CONVENTIONS[cause[0]]
    return convention.clause_of.get(cause[1], convention.clause)


def stage(cause: Cause) -> str:
    """Name the first stage of an evaluation that a mistake or a changed convention affects."""
    if isinstance(cause, Mistake):
        chapter = cause.clause.partition(".")[0]
        return "input" if cause.acts_on == "input" else _STAGE_OF_CHAPTER.get(chapter, chapter)
    row_stage = CONVENTIONS[cause[0]].stage
    return _STAGE_OF_ROW.get(row_stage, row_stage)


def moves_last_digits(cause: Cause) -> bool:
    """Return whether a changed convention affects only the last digits of IoUs or thresholds.

    float32 arithmetic does, and so does a tiny constant in the union. A mistake never counts.

    A finding with such a cause is called negligible if it hardly moves the main metric.
    """
    if isinstance(cause, Mistake):
        return False
    return CONVENTIONS[cause[0]].last_digits


def is_rounding(cause: Cause) -> bool:
    """Return whether a changed convention is a way to round, such as float32 arithmetic.

    A constant that is merely small, such as an epsilon in the union, is not one.
    """
    return moves_last_digits(cause) and bool(CONVENTIONS[subject_of(cause)].choices)


def causes_of(variant: Variant) -> list[Cause]:
    """List the changed conventions and the mistakes that set a variant apart from its protocol."""
    return [*variant.changes, *variant.mistakes]


def with_choices(variant: Variant, choices: Mapping[str, Any]) -> Variant:
    """Copy a variant of a protocol, with some conventions set and some mistakes made or removed.

    ``choices`` maps a convention's name to its value, and a mistake's name to the mistake, or to
    ``None`` to remove it.
    """
    conventions = {name: value for name, value in choices.items() if name in CONVENTIONS}
    mistakes = [made for made in variant.mistakes if made.name not in choices]
    mistakes += [made for made in choices.values() if isinstance(made, Mistake)]
    mistakes.sort(key=lambda made: _ORDER.index(made.name))
    changes = differences(variant.base, replace(variant.protocol, **conventions))
    return replace(variant, changes=tuple(changes.items()), mistakes=tuple(mistakes))


def without(variant: Variant, cause: Cause) -> Variant:
    """Copy a variant of a protocol, with one changed convention or one mistake taken back."""
    changes = tuple(change for change in variant.changes if change != cause)
    mistakes = tuple(made for made in variant.mistakes if made != cause)
    return replace(variant, changes=changes, mistakes=mistakes)


def base_of(variant: Variant) -> Variant:
    """Return the protocol that a variant started from, as a variant with no change or mistake."""
    return Variant(variant.name, variant.base)


def comparable(protocol: Protocol) -> dict[str, Protocol]:
    """Return the named protocols that score this protocol's shape and need no other data.

    The scenes that are generated for this protocol can therefore be scored under any of them.
    """
    held = set(data_needed(protocol))
    return {
        name: entry.protocol
        for name, entry in PROTOCOLS.items()
        if entry.protocol.shape == protocol.shape and held.issuperset(data_needed(entry.protocol))
    }
