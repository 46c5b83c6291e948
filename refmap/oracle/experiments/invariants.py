"""Invariants: edits of a scene that must leave an evaluator's answer as it was."""

from refmap.analysis.variants.variant import Variant
from refmap.oracle.comparison import LAST_DIGITS, MetricComparison, mean_of, within
from refmap.oracle.scenes.edits.table import FIXED_EDITS
from refmap.oracle.scenes.overlaps import is_movable
from refmap.oracle.scenes.scene import Scene

INVARIANTS = {edit.invariant: edit.apply for edit in FIXED_EDITS if edit.invariant}


def holds(comparison: MetricComparison, base: Variant, scene: Scene, edited: Scene) -> bool | None:
    """Return whether the evaluator gives a scene and its edited copy the same metrics.

    Only metrics that the edit leaves unchanged under the protocol ``base`` are compared, since an
    invariant has preconditions, such as distinct scores. It is ``None`` if there is no such metric,
    or if either scene gets no answer.
    """
    if not (comparison.answers(scene) and comparison.answers(edited)):
        return None
    first, second = comparison.actual(scene), comparison.actual(edited)
    shared = [name for name in first if name in second and name == mean_of(name)]
    before, after = (comparison.expected(base, each, shared) for each in (scene, edited))
    bound = [name for name in shared if within(before[name], after[name], LAST_DIGITS)]
    return all(comparison.same(first[name], second[name]) for name in bound) if bound else None


def broken_by(comparison: MetricComparison, base: Variant, scene: Scene) -> tuple[str, ...]:
    """Name the harmless edits of a scene, such as reordering, that change the evaluator's answer.

    Each edit is known by the invariant that it tests.
    """
    edits = INVARIANTS.items() if is_movable(scene) else ()
    return tuple(n for n, edit in edits if holds(comparison, base, scene, edit(scene)) is False)
