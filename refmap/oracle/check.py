"""Testing another evaluator against the specification."""

import copy
import itertools
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from refmap.analysis.variants.variant import Variant
from refmap.conventions import Protocol
from refmap.exceptions import InputError
from refmap.kernel.evaluate import Progress, metrics_of
from refmap.lookup import ProtocolLike, describe, named, with_options
from refmap.oracle.conformance.deviations import Deviations, read_deviations
from refmap.oracle.conformance.vectors import vectors_for
from refmap.oracle.diagnosis.comparison import Oracle, confirm
from refmap.oracle.diagnosis.diagnose import diagnose
from refmap.oracle.diagnosis.gather import Gathered, crashes, gather
from refmap.oracle.diagnosis.identify import implemented, nearest
from refmap.oracle.diagnosis.search import ROUNDING, CauseSearch
from refmap.oracle.diagnosis.symptoms import changed_answers, pervasive_symptom
from refmap.oracle.findings import CheckReport, Finding, Group, NothingComparedError, Tally
from refmap.oracle.harness.evaluators import TIMEOUT, Evaluator, open_evaluator
from refmap.oracle.harness.function import Function
from refmap.oracle.replay import read_saved, replay_saved
from refmap.oracle.scenes.generate import AIMS, ODD_AIMS, generate
from refmap.oracle.scenes.invariants import INVARIANTS, holds
from refmap.oracle.scenes.large import large_scenes
from refmap.oracle.scenes.scene import ODD_FEATURES, Scene
from refmap.protocols import COCO, PROTOCOLS

SCENES = 6 * len(AIMS)
ODD_SCENES = 4 * len(ODD_AIMS)
TOLERANCE = 2e-6  # some tens of roundings of a single
TWINNED_AIMS = ("mixed", "loose-fits")  # busy scenes, which give each invariant something to hold


class _DefaultName(str):
    """Tells a protocol that was left out from the same one given by name."""


UNNAMED = _DefaultName("coco")


@dataclass(frozen=True)
class _Options:
    seed: int
    scenes: int
    tolerance: float
    odd_input: bool
    protocols: Mapping[str, Protocol]  # those that it may be said to implement
    progress: Progress


def check(
    function: Function | str | None = None,
    protocol: ProtocolLike = UNNAMED,
    *,
    command: str | Sequence[str | os.PathLike[str]] | None = None,
    iou: float | None = None,
    seed: int = 0,
    scenes: int = SCENES,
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
    an adapter; or give a ``command``. The options are those of ``refmap check``. A run that
    compares nothing raises :class:`InputError`.
    """
    name, base = named(protocol)
    chosen = with_options(base, iou, exact=False)
    _validate(chosen, scenes, tolerance)
    if (identify and replay is not None) or (identify and base != COCO):
        raise InputError(
            "--identify chooses the protocol; leave out --protocol, --set and --replay"
        )
    deviations = read_deviations(accept)
    saved = None if replay is None else read_saved(replay)
    if saved and chosen != saved.base.protocol and (protocol is not UNNAMED or iou is not None):
        raise InputError(f"{replay} was saved under {saved.base.name}; leave out the protocol")
    protocols = {n: with_options(p.protocol, iou, exact=False) for n, p in PROTOCOLS.items()}
    options = _Options(seed, scenes, tolerance, odd_input, protocols, progress)
    with open_evaluator(
        function, command=command, timeout=timeout, unsupported=unsupported
    ) as evaluator:
        if saved:
            oracle = Oracle(evaluator, saved.base.protocol, tolerance)
            report = _report(oracle, saved.base, *replay_saved(oracle, saved), seed=None)
        elif identify:
            report = _identify(evaluator, options)
        else:
            report = _run(evaluator, Variant(describe(name, base, chosen), chosen), options)
    for finding in report.findings:
        confirm(finding, report.protocol)
    report = _accepting(report, deviations)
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


@lru_cache(maxsize=4)  # a suite that checks many evaluators works out each reference value once
def _scenes(protocol: Protocol, seed: int, count: int, odd_input: bool) -> tuple[Scene, ...]:
    """The protocol's vectors, and then generated scenes."""
    vectors = [v.scene for v in vectors_for(protocol, odd_input=True) if v.odd_input == odd_input]
    drawn = generate(protocol, seed=seed, aims=tuple(ODD_AIMS if odd_input else AIMS))
    return (*vectors, *itertools.islice(drawn, count))


def _aimed_anew(base: Protocol, found: Protocol, options: _Options) -> list[Scene]:
    """Scenes that are on a threshold or a tie under the conventions found, where others are not."""
    aimed = replace(
        base,
        pixel_inclusive=found.pixel_inclusive,
        thresholds=found.thresholds,
        iou_tie=found.iou_tie,
    )
    old, new = (generate(protocol, seed=options.seed) for protocol in (base, aimed))
    pairs = itertools.islice(zip(old, new, strict=True), 0 if aimed == base else options.scenes)
    return [b for a, b in pairs if a.documents != b.documents]


def _run(evaluator: Evaluator, base: Variant, options: _Options) -> CheckReport:
    oracle = Oracle(evaluator, base.protocol, options.tolerance)
    scenes = _scenes(base.protocol, options.seed, options.scenes, False)
    busy = [scene for scene in scenes if scene.aim in TWINNED_AIMS][:3]
    twins = [(name, s, twin(s)) for name, twin in INVARIANTS.items() for s in busy]
    asked, steps = itertools.count(), 2 * (len(scenes) + len(twins))  # diagnosis is the other half
    main = gather(
        oracle,
        [*scenes, *(twin for *_, twin in twins)],
        lambda: options.progress(next(asked), steps),
    )
    invariants: dict[str, bool] = {}
    for name, *pair in twins:
        if set(pair) <= set(main.compared) and (held := holds(oracle, base, *pair)) is not None:
            invariants[name] = held and invariants.get(name, True)
    if changed := changed_answers(oracle, main.compared):
        main.compared += changed
        invariants["asking-again"] = False
    search = CauseSearch(oracle, base, main.compared)
    if symptom := pervasive_symptom(oracle, main.compared, invariants):
        search.survey(main.compared)
    else:
        _explain(search, main, options)
    findings = diagnose(search, main.compared, symptom=symptom) + crashes(oracle, main)
    implements = () if search.unexplained else implemented(search, options.protocols)
    groups: dict[Group, Tally] = {"main": main.tally()}
    if options.odd_input:
        odd = gather(oracle, _scenes(base.protocol, options.seed, ODD_SCENES, True))
        search = CauseSearch(oracle, search.variant, odd.compared + main.compared)
        (search.survey if symptom else search.explain)(odd.compared)
        found = diagnose(search, odd.compared, odd_input=True, symptom=symptom)
        found += crashes(oracle, odd)
        findings += [replace(finding, group="odd-input") for finding in found]
        groups["odd-input"] = odd.tally()
    more = {"seed": options.seed, "invariants": invariants, "implements": implements}
    return _report(oracle, base, findings, groups, **more)


def _explain(search: CauseSearch, main: Gathered, options: _Options) -> None:
    """Search for causes, and add the scenes that what is found calls for."""
    oracle = search.oracle
    search.explain(main.compared)
    if aimed_anew := _aimed_anew(oracle.protocol, search.variant.protocol, options):
        main.include(gather(oracle, aimed_anew))
        search.explain(main.compared)
    search.retract(main.compared)
    if oracle.hangs or not main.compared or any(d.family != ROUNDING for d in search.unexplained):
        return
    large = gather(oracle, large_scenes(oracle.protocol))
    differing = [scene for scene in large.compared if oracle.wrong(search.variant, scene)]
    main.include(replace(large, compared=differing, set_aside=len(large.compared) - len(differing)))
    if differing:
        search.explain(main.compared)


def _identify(evaluator: Evaluator, options: _Options) -> CheckReport:
    """Check against the nearest protocol, and again if that check points to another."""

    def against(name: str) -> CheckReport:
        protocol = options.protocols[name]
        label = describe(name, PROTOCOLS[name].protocol, protocol)
        return _run(evaluator, Variant(label, protocol), options)

    guess = nearest(evaluator, options.protocols, options.seed, options.tolerance)
    report = against(guess)
    return report if guess in (report.implements or [guess]) else against(report.implements[0])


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


def _accepting(report: CheckReport, deviations: Deviations) -> CheckReport:
    def reason(finding: Finding) -> str | None:
        names = [finding.cause, *finding.causes]
        return next((deviations.causes[n] for n in names if n in deviations.causes), None)

    found = [name for finding in report.findings for name in (finding.cause, *finding.causes)]
    stale = tuple(cause for cause in deviations.stale_causes(found) if _looked_for(report, cause))
    findings = tuple(replace(finding, accepted=reason(finding)) for finding in report.findings)
    return replace(report, findings=findings, stale=stale)


def _looked_for(report: CheckReport, cause: str) -> bool:
    """A replay looks for nothing new, and only odd input shows the causes that are named for it."""
    needs_odd_input = not ODD_FEATURES.isdisjoint(cause.split("+"))
    return report.seed is not None and ("odd-input" in report.groups or not needs_odd_input)


def _why_nothing(report: CheckReport) -> str:
    if report.findings:
        summary = report.findings[0].explanation.partition("\n")[0]
        return f"the evaluator failed on every scene that it was given ({summary}); fix that first"
    if any("unsupported" not in reason for t in report.groups.values() for reason in t.skipped):
        given = ", ".join(report.unknown_metrics[:12]) or "no metric"
        return f"it answered with {given}; use the names {', '.join(metrics_of(report.protocol))}"
    return "the evaluator declined every scene; declare fewer features unsupported"
