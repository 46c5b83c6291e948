"""Testing another evaluator against the specification."""

import copy
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from refmap.analysis.variants.variant import Variant
from refmap.conventions import CONVENTIONS, Protocol, conventions_of
from refmap.exceptions import InputError
from refmap.kernel.evaluate import Progress, metrics_of
from refmap.lookup import ProtocolLike, describe, named, renamed, with_options
from refmap.oracle.causes import comparable
from refmap.oracle.comparison import MetricComparison, confirm_by_reference
from refmap.oracle.conformance.deviations import read_deviations, with_deviations
from refmap.oracle.diagnosis.effects import largest_first
from refmap.oracle.diagnosis.gather import Gathered
from refmap.oracle.findings import NEAR_THRESHOLD, CheckReport, Finding, Group, NothingComparedError
from refmap.oracle.harness.evaluators import TIMEOUT, TOLERANCE, open_evaluator
from refmap.oracle.harness.function import Function
from refmap.oracle.own_files import own_scene
from refmap.oracle.plan import SCENES, Plan
from refmap.oracle.probes.nearest import implemented
from refmap.oracle.replay import read_saved, replay_saved
from refmap.oracle.run import Run, shared
from refmap.oracle.scenes.scene import Scene
from refmap.oracle.stages.passes import check_stage
from refmap.oracle.wording import summary
from refmap.protocols import COCO
from refmap.spelling import option

__all__ = ["SCENES", "TOLERANCE", "check"]


def check(
    function: Function | str | None = None,
    protocol: ProtocolLike | None = None,
    *,
    command: str | Sequence[str | os.PathLike[str]] | None = None,
    cocoeval: str | None = None,
    stage: str | None = None,
    on: tuple[str | os.PathLike[str], str | os.PathLike[str]] | None = None,
    iou: float | None = None,
    seed: int = 0,
    scenes: int = SCENES,
    thorough: bool = False,
    tolerance: float = TOLERANCE,
    timeout: float = TIMEOUT,
    unsupported: Iterable[str] = (),
    odd_input: bool = False,
    identify: bool = False,
    accept: str | os.PathLike[str] | None = None,
    replay: str | os.PathLike[str] | None = None,
    progress: Progress = lambda done, steps: None,
) -> CheckReport:
    """Say which mAP an evaluator computes, and show each way in which it differs from a protocol.

    ``function`` takes a COCO ground-truth dict and a COCO result list, with boxes as ``xywh``. It
    returns the mAP, a mapping from metric name to number, or the 12 COCO numbers. You can also give
    it by name, as ``"MODULE:NAME"`` or as the name of an adapter.

    In place of a function, you can give a ``command`` that runs a program. For a drop-in for
    pycocotools, give the name of its module as ``cocoeval``.

    The protocol is ``coco`` unless you name another. With ``identify``, refmap chooses the protocol
    that is nearest to the evaluator. A run that compares nothing raises :class:`InputError`.

    :param stage: check an evaluator that does only this step, such as ``"iou"``.
    :param on: the paths of your own ground truth and detections, to check on those alone.
    :param iou: one IoU threshold, in place of the protocol's.
    :param seed: another seed gives other scenes.
    :param scenes: how many scenes to generate. Fewer than the default also shorten the other tests.
    :param thorough: try more scenes, larger counts and rarer values.
    :param tolerance: the largest absolute difference that counts as agreement.
    :param timeout: the seconds that the evaluator has to answer a small scene.
    :param unsupported: the features that the evaluator lacks; scenes with one are skipped.
    :param odd_input: also try unusual input, such as an annotation id of 0 or no detections.
    :param accept: the path of a file of accepted deviations, which do not fail the check.
    :param replay: the folder of saved findings, to ask only about their scenes again.
    :param progress: called with the number of steps that are done, and of all steps.

    >>> from refmap.standards import voc
    >>> def without_the_one(truth, detections):
    ...     return voc.evaluate(truth, detections, pixel_inclusive=False)["AP"]
    >>> check(without_the_one, "voc2012", scenes=1).summary
    "This computes VOC 2012 mAP, except that it adds no 1 to a box's sides."
    """
    name, given = named("coco" if protocol is None else protocol)
    chosen = with_options(given, iou, exact=False)
    _validate(chosen, scenes, tolerance)
    if identify and ((given.shape == "box" and given != COCO) or replay or stage):
        raise InputError(
            f"{option('identify', True)} chooses the protocol; leave out {option('protocol')} and"
            f" changes to it, {option('replay')} and {option('stage')}"
        )
    if on and (replay or (not identify and (odd_input or thorough))):
        raise InputError(
            f"{option('on')} asks about your files alone; leave out {option('replay')},"
            f" {option('odd_input', True)} and {option('thorough', True)}"
        )
    deviations = read_deviations(accept)
    saved = None if replay is None else read_saved(replay)
    if saved and chosen != saved.base.protocol and (protocol is not None or iou is not None):
        raise InputError(f"{replay} was saved under {saved.base.name}; leave out the protocol")
    base = saved.base if saved else Variant(renamed(name, given, chosen), chosen)
    own = own_scene(*on, chosen) if on else None
    plan = shared(Plan(base.protocol, seed, scenes, thorough))
    with open_evaluator(
        function,
        command=command,
        cocoeval=cocoeval,
        protocol=base.protocol,
        timeout=timeout,
        unsupported=unsupported,
    ) as evaluator:
        comparison = MetricComparison(evaluator, base.protocol, tolerance)
        if saved:
            report = _report(comparison, base, *replay_saved(comparison, saved), seed=None)
        elif stage is not None:
            report = _check_one_stage(comparison, base, stage, plan, own, odd_input)
        else:
            candidates = _named_protocols(chosen, iou) if identify else {}
            run = Run(comparison, base, plan, progress, candidates)
            report = _check_whole_evaluator(run, own, odd_input, iou)
    for finding in report.findings:
        confirm_by_reference(finding, report.protocol)
    report = with_deviations(report, deviations, is_whole=not (saved or own or stage))
    if report.verdict == "nothing-compared":
        raise NothingComparedError(f"nothing was compared: {_why_nothing(report, stage)}", report)
    return report


def _validate(protocol: Protocol, scenes: int, tolerance: float) -> None:
    """Refuse options under which a check would mean nothing."""
    if protocol.classes is not None or protocol.images is not None:
        raise InputError(
            "the protocol names images or classes, which generated scenes do not have;"
            " set classes=none and images=none"
        )
    if scenes < 1:
        raise InputError(f"scenes is {scenes}; ask for 1 or more")
    if not 0 <= tolerance < 1:
        raise InputError(f"the tolerance is {tolerance}; give one from 0 to below 1, such as 1e-6")


def _named_protocols(like: Protocol, iou: float | None) -> dict[str, Protocol]:
    """Return the named protocols that can score the same scenes as ``like``, by name.

    If ``iou`` is given, each is set to that one threshold.
    """
    return {name: with_options(each, iou, exact=False) for name, each in comparable(like).items()}


def _check_whole_evaluator(
    run: Run, own: Scene | None, odd_input: bool, iou: float | None
) -> CheckReport:
    """Check a whole evaluator, on generated scenes or on the user's files, and build the report.

    ``own`` is the user's files as a scene. If the run is to identify the protocol, generated scenes
    are still asked, and the files serve to measure each finding's effect.
    """
    only_own = own is not None and not run.candidates
    if own and only_own:
        run.on_own_scene(own)
    else:
        run.on_generated_scenes(odd_input=odd_input, own=own)
    assembly, findings = run.assembly, largest_first(run.findings)
    variant = assembly.variant
    if run.candidates:  # a name must say so if `iou` has changed its protocol
        variant = replace(
            variant, name=describe(*named(variant.name.partition(" with ")[0]), variant.base)
        )
    is_assembled = bool(assembly.questions)
    is_explained = not any(
        finding.kind == "unexplained" and finding.cause != NEAR_THRESHOLD
        for finding in findings
        if finding.group == "main" and finding.request is None
    )
    sentence = summary(variant, findings, assembly.unknown_topics if not only_own else ())
    if run.why_unusable:
        sentence = f"What this computes cannot be told. {run.why_unusable}"
    elif only_own:
        sentence = sentence.replace("This", "On these files this", 1)
    protocols = _named_protocols(variant.base, iou)
    return _report(
        run.comparison,
        Variant(variant.name, variant.base),
        findings,
        run.groups,
        summary=sentence if run.groups["main"].compared else "",
        identified=_as_protocol(variant) if is_assembled else None,
        effects_on="your files" if own else "a realistic run",
        seed=None if only_own else run.plan.seed,
        invariants=run.invariants,
        implements=implemented(assembly, protocols)
        if is_assembled and is_explained and not only_own
        else (),
        small_scenes=run.small.count if run.small else 0,
        covered=tuple(run.covered),
        not_covered=tuple(run.not_covered),
    )


def _as_protocol(variant: Variant) -> Protocol:
    """Turn the conventions and mistakes found in an evaluator into one protocol for the user.

    A check sends COCO documents, so it shows nothing of how a tool reads or resizes its input.
    Those conventions are therefore reset to their defaults.
    """
    as_written = {name: CONVENTIONS[name].default for name in conventions_of("input")}
    mistakes = [*variant.protocol.mistakes, *(mistake.label for mistake in variant.mistakes)]
    return replace(replace(variant.protocol, **as_written), mistakes=tuple(mistakes))


def _check_one_stage(
    comparison: MetricComparison,
    base: Variant,
    stage: str,
    plan: Plan,
    own: Scene | None,
    odd_input: bool,
) -> CheckReport:
    """Check a function or command that does only IoU, matching or AP, and build the report."""
    scenes = [own] if own else [*plan, *(plan.odd if odd_input else ())]
    done = check_stage(comparison.evaluator, stage, base, scenes, comparison.tolerance)
    return _report(
        comparison,
        base,
        done.findings,
        {"main": done.scenes},
        seed=None if own else plan.seed,
        covered=tuple(done.covered),
        not_covered=tuple(done.not_covered),
    )


def _report(
    comparison: MetricComparison,
    base: Variant,
    findings: list[Finding],
    groups: dict[Group, Gathered],
    **more: Any,
) -> CheckReport:
    """Build a check's report from its findings, its counts of scenes and the metrics compared."""
    compared = comparison.metrics
    return CheckReport(
        evaluator=comparison.evaluator.name,
        protocol_name=base.name,
        protocol=base.protocol,
        findings=copy.deepcopy(tuple(findings)),  # their scenes may be shared with later checks
        groups={name: group.counts() for name, group in groups.items()},
        metrics=tuple(compared),
        unknown_metrics=tuple(name for name in comparison.reported if name not in compared),
        tolerance=comparison.tolerance,
        **more,
    )


def _why_nothing(report: CheckReport, stage: str | None) -> str:
    """Say why a check compared no number at all, and what the user can do about it."""
    if report.findings:
        first = report.findings[0].explanation.partition("\n")[0]
        return f"the evaluator failed on every scene that it was given ({first}); fix that first"
    if any("unsupported" not in reason for t in report.groups.values() for reason in t.skipped):
        if stage is not None:
            return (
                f"these files give the stage {stage} nothing to compute; give files in which an"
                " image has both an object and a detection of one class"
            )
        given = ", ".join(report.unknown_metrics[:12]) or "no metric"
        return f"it answered with {given}; use the names {', '.join(metrics_of(report.protocol))}"
    return "the evaluator declined every scene; declare fewer features unsupported"
