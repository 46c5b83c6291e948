"""Holding an assembled protocol to all the other scenes, which may settle or refute a choice."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from refmap.analysis.variants.variant import Variant
from refmap.oracle.causes import Cause, causes_of, is_rounding, subject_of, with_choices, without
from refmap.oracle.probes.assemble import Assembly, values_of
from refmap.oracle.scenes.scene import Scene

EVIDENCE = 12  # the smallest scenes that differ, of which another choice must put some right


def confirmed(assembly: Assembly, scenes: Sequence[Scene]) -> Assembly:
    """Revise the conventions and mistakes that the probes found, in the light of more scenes.

    Where the probes allow several values, the one that puts more scenes right is taken. Causes that
    these scenes refute are then taken back.
    """
    comparison = assembly.comparison
    while any(comparison.wrong(assembly.variant, scene) for scene in scenes):
        if (better := _better_variant(assembly, scenes)) is None:
            return _without_refuted(assembly, scenes)
        assembly = replace(assembly, variant=better)
    return assembly


def _better_variant(assembly: Assembly, scenes: Sequence[Scene]) -> Variant | None:
    """Find one change of a convention or mistake that explains more scenes, or return ``None``.

    It must fit the probes as well, put a scene wholly right, and make no value wrong.
    """
    comparison, variant = assembly.comparison, assembly.variant
    differing = sorted((s for s in scenes if comparison.wrong(variant, s)), key=Scene.size)
    for subject, other in _one_choice_away(assembly):
        if not assembly.admits(other, subject) or not assembly.is_known(subject):
            continue
        if all(comparison.wrong(other, scene) for scene in differing[:EVIDENCE]):
            continue
        wrong = ((comparison.wrong(other, s), comparison.wrong(variant, s)) for s in scenes)
        if all(set(now) <= set(before) for now, before in wrong):
            return other
    return None


def _one_choice_away(assembly: Assembly) -> Iterator[tuple[str, Variant]]:
    """Yield each variant that differs from the one found in one probed convention or mistake.

    Each comes after the name of that convention or mistake.
    """
    for probe, question in assembly.questions.items():
        for subject in probe.subjects if question.groups else ():
            for value in values_of(subject, question):
                if (other := with_choices(assembly.variant, {subject: value})) != assembly.variant:
                    yield subject, other


def _without_refuted(assembly: Assembly, scenes: Sequence[Scene]) -> Assembly:
    """Take back each found convention or mistake that these scenes speak against."""
    for cause in causes_of(assembly.variant):
        if _is_refuted(assembly, cause, scenes):
            assembly = replace(assembly, variant=without(assembly.variant, cause))
    return assembly


def _is_refuted(assembly: Assembly, cause: Cause, scenes: Sequence[Scene]) -> bool:
    """Return whether no fewer scenes speak against a found convention or mistake than for it.

    A scene speaks against it if refmap matches the evaluator there only without it, and there must
    be at least one. One such scene refutes a way to round, unless a probe has shown it directly:
    the order of operations may then differ as well.
    """
    comparison, variant = assembly.comparison, assembly.variant
    simpler = without(variant, cause)
    wrong = [scene for scene in scenes if comparison.wrong(variant, scene)]
    against = sum(not comparison.wrong(simpler, scene) for scene in wrong)
    if not against:
        return False
    comparing = [q for q in assembly.questions_on(subject_of(cause)) if not q.by_value]
    if is_rounding(cause):
        return not any(
            assembly.fits(variant, question) and not assembly.fits(simpler, question)
            for question in comparing
        )
    right = (scene for scene in scenes if not comparison.wrong(variant, scene))
    return against >= sum(bool(comparison.wrong(simpler, scene)) for scene in right)
