"""Asking again about the scenes of saved findings."""

import json
import os
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from refmap.analysis.variants.variant import Variant
from refmap.exceptions import InputError
from refmap.formats.files import read
from refmap.formats.protocol_file import read_protocol
from refmap.oracle.comparison import Comparison, MetricComparison, mean_of
from refmap.oracle.diagnosis.gather import Gathered, crash_finding, gather, overwrite_finding
from refmap.oracle.experiments.history import repeat_history
from refmap.oracle.findings import OVERWRITES_INPUT, Finding, Group
from refmap.oracle.scenes.scene import Scene
from refmap.oracle.stages.arrays import ArrayComparison
from refmap.spelling import option

REPORT_FILE = "findings.json"


class _Stored(msgspec.Struct):
    """The part of a stored report that a replay reads."""

    format: Literal["refmap-check"]
    format_version: Literal[1]
    findings: list[Finding]


class Saved(NamedTuple):
    """The protocol of an earlier check, and each of its findings by its scene."""

    base: Variant
    findings: dict[Scene, Finding]


def read_saved(path: str | os.PathLike[str]) -> Saved:
    """Read the folder in which a check was saved, or a file that holds a check's JSON."""
    file = Path(path, REPORT_FILE) if os.path.isdir(path) else Path(path)  # noqa: PTH112
    text = read(file).text()
    try:
        stored = msgspec.json.decode(text, type=_Stored)
        findings = {Scene(f.truth, f.detections, f.cause): f for f in stored.findings}
        for scene in findings:
            scene.dataset()
            scene.features()
        for earlier in (f.earlier for f in stored.findings if f.earlier and "truth" in f.earlier):
            Scene(earlier["truth"], earlier["detections"]).dataset()
    except (
        ValueError,
        LookupError,
        TypeError,
        RecursionError,
        msgspec.MsgspecError,
    ) as error:
        raise InputError(
            f"{file}: not the findings of a check ({error}); name the folder in which a"
            " check was saved"
        ) from None
    if not findings:
        raise InputError(f"{file}: it has no finding to replay; run a whole check")
    return Saved(Variant(*read_protocol(file)), findings)


def replay_saved(
    of_metrics: MetricComparison, saved: Saved
) -> tuple[list[Finding], dict[Group, Gathered]]:
    """Ask the evaluator again about each saved finding's scene, and keep those that still fail.

    It also returns the scenes that were asked, sorted into compared, failed and skipped.
    """
    findings: list[Finding] = []
    groups: dict[Group, Gathered] = {}
    for scene, old in saved.findings.items():
        comparison = _comparison_for_replay(of_metrics, scene, old)
        try:
            groups.setdefault(old.group, Gathered()).include(asked := gather(comparison, [scene]))
            wrong = comparison.wrong(saved.base, scene)
        except (ArithmeticError, LookupError, TypeError, ValueError) as error:
            if isinstance(error, InputError) or old.request is None:
                raise
            shown = json.dumps(old.request)[:80]
            raise InputError(f"the saved request {shown} is damaged; run a whole check") from None
        is_lost = (
            old.request is None and old.metric and mean_of(old.metric) not in of_metrics.reported
        )
        if asked.skipped or (asked.compared and is_lost):
            raise InputError(
                f"{comparison.evaluator.name} no longer gives {old.metric or 'an answer'} on the"
                f" scene of {old.cause}; run a whole check"
            )
        if asked.failed:
            findings.append(_still_failing(comparison, scene, old))
        elif old.cause == OVERWRITES_INPUT:
            if scene in comparison.overwritten:
                findings.append(replace(overwrite_finding(comparison, scene, 1), group=old.group))
        elif wrong:
            findings.append(_still_wrong(comparison, saved.base, scene, wrong, old))
    return findings, groups


def _comparison_for_replay(of_metrics: MetricComparison, scene: Scene, old: Finding) -> Comparison:
    """Set up the comparison that replays a saved finding, making any call that must come first."""
    evaluator, request = of_metrics.evaluator, old.request
    if request is not None:
        if "stage" not in request and "cells" not in evaluator.options:
            raise InputError(
                f"{old.cause} is about a drop-in's arrays; replay it with {option('cocoeval')}"
            )
        protocol, tolerance = of_metrics.protocol, of_metrics.tolerance
        return ArrayComparison(evaluator, protocol, tolerance, lambda _: [request], old.cause)
    if old.metric and old.actual is None:  # to leave it out may be the very fault
        of_metrics.reported.setdefault(mean_of(old.metric))
    if old.earlier is not None:
        repeat_history(of_metrics, old.earlier, scene)
    return of_metrics


def _still_failing(comparison: Comparison, scene: Scene, old: Finding) -> Finding:
    """Report a crash on a saved scene, keeping the saved conditions if it is the same crash."""
    now = replace(crash_finding(comparison, scene, 1), earlier=old.earlier, group=old.group)
    if now.cause != old.cause.partition("+params-")[0]:
        return now
    return replace(now, cause=old.cause, causes=old.causes, trigger=old.trigger)


def _still_wrong(
    comparison: Comparison, base: Variant, scene: Scene, wrong: list[str], old: Finding
) -> Finding:
    """Report that a saved scene still differs, with its old diagnosis if the value is the same."""
    if comparison.gives(scene, old):
        return replace(old, scenes=1, accepted=None)
    evidence = comparison.evidence(
        base, base, scene, old.metric if old.metric in wrong else wrong[0]
    )
    words = f"The scene of {old.cause} now differs in another way; run a whole check."
    return Finding(
        kind="unexplained",
        cause="unexplained-replay",
        causes=("unexplained-replay",),
        explanation="\n".join([words, *evidence.pop("remarks", ())]),
        scenes=1,
        group=old.group,
        truth=old.truth,
        detections=old.detections,
        earlier=old.earlier,
        **evidence,
    )
