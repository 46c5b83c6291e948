"""Testing another evaluator against the specification."""

import copy
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from refmap.analysis.variants.variant import Variant
from refmap.conventions import Protocol
from refmap.exceptions import InputError
from refmap.kernel.evaluate import Progress, metrics_of
from refmap.lookup import UNNAMED, ProtocolLike, describe, named, with_options
from refmap.oracle.conformance.deviations import Deviations, read_deviations
from refmap.oracle.diagnosis.causes import comparable
from refmap.oracle.diagnosis.comparison import Oracle, confirm
from refmap.oracle.diagnosis.identify import implemented, nearest
from refmap.oracle.findings import CheckReport, Finding, Group, NothingComparedError, Tally
from refmap.oracle.harness.evaluators import TIMEOUT, open_evaluator
from refmap.oracle.harness.function import Function
from refmap.oracle.own_files import own_scene
from refmap.oracle.replay import read_saved, replay_saved
from refmap.oracle.run import Run, shared, with_probed
from refmap.oracle.scenes.coverage import SCENES as SCENES
from refmap.oracle.scenes.coverage import Plan
from refmap.oracle.scenes.scene import ODD_FEATURES, Scene
from refmap.oracle.stages.probes import stage_findings
from refmap.protocols import COCO, PROTOCOLS

TOLERANCE = 2e-6  # some tens of roundings of a single


def check(
    function: Function | str | None = None,
    protocol: ProtocolLike = UNNAMED,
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
    """Find, shrink and name the ways in which an evaluator differs from a protocol.

    ``function`` takes a COCO ground-truth dict and a COCO result list, and returns a mapping from
    metric name to number, or the 12 COCO numbers. It may also be ``"MODULE:NAME"`` or the name of
    an adapter; or give a ``command``, or as ``cocoeval`` the module of a drop-in for pycocotools.
    The options are those of ``refmap check``. A run that compares nothing raises
    :class:`InputError`.
    """
    name, given = named(protocol)
    chosen = with_options(given, iou, exact=False)
    _validate(chosen, scenes, tolerance)
    if identify and (given != COCO or replay or stage or on):
        raise InputError(
            "--identify chooses the protocol; leave out --protocol, --set, --replay, --stage"
            " and --on"
        )
    if on and (replay or odd_input or thorough):
        raise InputError(
            "--on asks about your files alone; leave out --replay, --odd-input and --thorough"
        )
    deviations = read_deviations(accept)
    saved = None if replay is None else read_saved(replay)
    if saved and chosen != saved.base.protocol and (protocol is not UNNAMED or iou is not None):
        raise InputError(f"{replay} was saved under {saved.base.name}; leave out the protocol")
    base = saved.base if saved else Variant(describe(name, given, chosen), chosen)
    own = own_scene(*on, chosen) if on else None

    def run(base: Variant) -> CheckReport:
        oracle = Oracle(evaluator, base.protocol, tolerance)
        plan = shared(Plan(base.protocol, seed, scenes, thorough))
        if saved:
            return _report(oracle, base, *replay_saved(oracle, saved), seed=None)
        if stage is not None:
            return _stage_alone(oracle, base, stage, plan, own, odd_input)
        return _whole(Run(oracle, base, plan, progress), own, odd_input, iou)

    with open_evaluator(
        function,
        command=command,
        cocoeval=cocoeval,
        protocol=base.protocol,
        timeout=timeout,
        unsupported=unsupported,
    ) as evaluator:
        if identify:  # against the nearest protocol, and again if that check points to another
            guess = nearest(evaluator, _protocols(COCO, iou), seed, tolerance)
            report = run(_listed(guess, iou))
            if report.implements and guess not in report.implements:
                report = run(_listed(report.implements[0], iou))
        else:
            report = run(base)
    for finding in report.findings:
        confirm(finding, report.protocol)
    report = _accepting(report, deviations, is_whole=not (saved or own or stage))
    if report.verdict == "nothing-compared":
        raise NothingComparedError(f"nothing was compared: {_why_nothing(report)}", report)
    return report


def _validate(protocol: Protocol, scenes: int, tolerance: float) -> None:
    if protocol.classes is not None or protocol.images is not None:
        raise InputError(
            "the protocol names images or classes, which generated scenes do not have;"
            " set classes=none and images=none"
        )
    if scenes < 1:
        raise InputError(f"scenes is {scenes}; ask for 1 or more")
    if not 0 <= tolerance < 1:
        raise InputError(f"the tolerance is {tolerance}; give one from 0 to below 1, such as 1e-6")


def _listed(name: str, iou: float | None) -> Variant:
    protocol = with_options(PROTOCOLS[name].protocol, iou, exact=False)
    return Variant(describe(name, PROTOCOLS[name].protocol, protocol), protocol)


def _protocols(like: Protocol, iou: float | None) -> dict[str, Protocol]:
    """Those that an evaluator may be said to implement."""
    return {name: _listed(name, iou).protocol for name in comparable(like)}


def _whole(run: Run, own: Scene | None, odd_input: bool, iou: float | None) -> CheckReport:
    if own:
        run.on_own_scene(own)
    else:
        run.on_generated_scenes(odd_input=odd_input)
    left = [f for f in run.findings if f.group == "main" and f.metric and f.request is None]
    is_explained = not own and not any(
        f.cause.startswith(("unexplained", "iou-near")) for f in left
    )
    return _report(
        run.oracle,
        run.base,
        run.findings,
        run.groups,
        seed=None if own else run.plan.seed,
        invariants=run.invariants,
        implements=implemented(run.search, _protocols(run.base.protocol, iou))
        if is_explained
        else (),
        covered=tuple(run.covered),
        not_covered=tuple(run.not_covered),
    )


def _stage_alone(
    oracle: Oracle, base: Variant, stage: str, plan: Plan, own: Scene | None, odd_input: bool
) -> CheckReport:
    scenes = [own] if own else [*plan, *(plan.odd if odd_input else ())]
    probed = stage_findings(oracle.evaluator, stage, base.protocol, scenes, oracle.tolerance)
    return _report(
        oracle,
        base,
        probed.findings,
        {"main": with_probed(Tally(compared=0, failed=0, skipped={}), probed)},
        seed=None if own else plan.seed,
        covered=tuple(probed.covered),
        not_covered=tuple(probed.not_covered),
    )


def _report(
    oracle: Oracle, base: Variant, findings: list[Finding], groups: dict[Group, Tally], **more: Any
) -> CheckReport:
    defined = metrics_of(base.protocol)
    return CheckReport(
        evaluator=oracle.evaluator.name,
        protocol_name=base.name,
        protocol=base.protocol,
        findings=copy.deepcopy(tuple(findings)),  # their scenes may be shared with later checks
        groups=groups,
        metrics=tuple(name for name in defined if name in oracle.reported),
        unknown_metrics=tuple(name for name in oracle.reported if name not in defined),
        tolerance=oracle.tolerance,
        **more,
    )


def _accepting(report: CheckReport, deviations: Deviations, *, is_whole: bool) -> CheckReport:
    def reason(finding: Finding) -> str | None:
        names = [finding.cause, *finding.causes]
        return next((deviations.causes[n] for n in names if n in deviations.causes), None)

    found = [name for finding in report.findings for name in (finding.cause, *finding.causes)]
    stale = tuple(
        cause for cause in deviations.stale_causes(found) if is_whole and _looked_for(report, cause)
    )
    findings = tuple(replace(finding, accepted=reason(finding)) for finding in report.findings)
    return replace(report, findings=findings, stale=stale)


def _looked_for(report: CheckReport, cause: str) -> bool:
    """Only odd input shows the causes that are named for it."""
    needs_odd_input = not ODD_FEATURES.isdisjoint(cause.split("+"))
    return "odd-input" in report.groups or not needs_odd_input


def _why_nothing(report: CheckReport) -> str:
    if report.findings:
        summary = report.findings[0].explanation.partition("\n")[0]
        return f"the evaluator failed on every scene that it was given ({summary}); fix that first"
    if any("unsupported" not in reason for t in report.groups.values() for reason in t.skipped):
        given = ", ".join(report.unknown_metrics[:12]) or "no metric"
        return f"it answered with {given}; use the names {', '.join(metrics_of(report.protocol))}"
    return "the evaluator declined every scene; declare fewer features unsupported"
