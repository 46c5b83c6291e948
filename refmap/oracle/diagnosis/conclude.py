"""From an assembled protocol, and the scenes that were compared with it, to all the findings."""

from collections.abc import Iterator, Sequence

from refmap.analysis.variants.mistakes import Mistake
from refmap.oracle.causes import Cause, moves_last_digits, subject_of, without
from refmap.oracle.diagnosis import named
from refmap.oracle.diagnosis.diagnosis import Diagnosis
from refmap.oracle.diagnosis.effects import effect_of_cause, is_unreal, unexplained_gap, with_effect
from refmap.oracle.diagnosis.unexplained import unexplained_with_scenes
from refmap.oracle.findings import NEAR_THRESHOLD, Finding
from refmap.oracle.probes.assemble import Assembly
from refmap.oracle.scenes.edits.records import untied
from refmap.oracle.scenes.scene import CHEAP, Scene


def findings_of_causes(
    diagnosis: Diagnosis, assembly: Assembly, causes: Sequence[Cause], run: Scene
) -> Iterator[Finding]:
    """Yield a finding for each convention or mistake that the probes found in the evaluator.

    A finding also names any other cause that no scene tells from it. Its effect is how much the
    cause moves the main metric on ``run``, which is a realistic scene or the user's files.
    """
    comparison, variant = assembly.comparison, assembly.variant
    small = [scene for scene in diagnosis.scenes if scene.size() <= CHEAP]
    for cause in causes:
        alike = [
            other
            for other, rival in assembly.alternatives(cause)
            if all(
                set(comparison.wrong(rival, s)) <= set(comparison.wrong(variant, s)) for s in small
            )
        ]
        probed = [
            s for question in assembly.questions_on(subject_of(cause)) for s in question.scenes
        ]
        if finding := named.named_finding(diagnosis, list(dict.fromkeys([cause, *alike])), probed):
            effect = effect_of_cause(comparison, variant, without(variant, cause), run)
            is_rare = cause.is_rare if isinstance(cause, Mistake) else moves_last_digits(cause)
            yield with_effect(finding, effect, is_rare=is_rare)


def other_findings(
    diagnosis: Diagnosis, assembly: Assembly, run: Scene | None
) -> Iterator[Finding]:
    """Yield the findings that are no known convention or mistake, with their effects on ``run``.

    They are a 0 for an undefined metric, an unknown order of ties, and unexplained differences. The
    part of the evaluator's value on the run that the known causes do not explain is the effect of
    the finding that the run is counted under. If there are several, their shares are not known.
    """
    gap = None if run is None else unexplained_gap(assembly.comparison, assembly.variant, run)
    nothing = None if gap is None else 0.0
    if zero := named.zero_for_undefined(diagnosis):
        yield with_effect(zero, nothing)
    unexplained = unexplained_with_scenes(diagnosis)
    on_run = sum(run in scenes for _, scenes in unexplained)
    ties = named.any_tie_order(diagnosis)
    if ties and unexplained and gap and not on_run and run and diagnosis.differs("", untied(run)):
        gap = nothing = None  # ties seemed to explain the run, but it differs without them too
    # If distinct scores remove no difference, then the order of ties is not shown to be a cause.
    if ties and (ties.trigger or not unexplained):
        yield with_effect(ties, None if on_run else gap)
    for finding, scenes in unexplained:
        effect = nothing
        if run in scenes:
            effect = gap if on_run == 1 else None
        is_rare = finding.cause == NEAR_THRESHOLD or is_unreal(finding, assembly.variant.protocol)
        yield with_effect(finding, effect, is_rare=is_rare)
