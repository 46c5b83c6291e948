"""Asking again about the scenes of saved findings."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from refmap.analysis.variants.variant import Variant
from refmap.exceptions import InputError
from refmap.formats.files import read
from refmap.formats.protocol_file import read_protocol
from refmap.oracle.diagnosis.comparison import Oracle, mean_of
from refmap.oracle.diagnosis.gather import Gathered, crash_finding, gather
from refmap.oracle.experiments.history import repeat_history
from refmap.oracle.findings import Finding, Group, Tally
from refmap.oracle.harness.answers import Failure
from refmap.oracle.scenes.scene import Scene
from refmap.oracle.stages.probes import replayed

REPORT_FILE = "findings.json"


class _Stored(msgspec.Struct):
    format: Literal["refmap-check"]
    format_version: Literal[1]
    findings: list[Finding]


class Saved(NamedTuple):
    """The protocol of an earlier check, and each of its findings by its scene."""

    base: Variant
    findings: dict[Scene, Finding]


def read_saved(path: str | os.PathLike[str]) -> Saved:
    """The folder that ``--save`` wrote, or a file with the output of ``--json``."""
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
            f"{file}: not the findings of a check ({error}); name a folder that --save wrote"
        ) from None
    if not findings:
        raise InputError(f"{file}: it has no finding to replay; run a whole check")
    return Saved(Variant(*read_protocol(file)), findings)


def replay_saved(oracle: Oracle, saved: Saved) -> tuple[list[Finding], dict[Group, Tally]]:
    """The findings that still stand, with what the evaluator says now."""
    findings: list[Finding] = []
    groups: dict[Group, Gathered] = {}
    for scene, old in saved.findings.items():
        group = groups.setdefault(old.group, Gathered())
        if old.request is not None:
            group.compared.append(scene)
            standing = [replayed(oracle.evaluator, old, oracle.tolerance)]
        else:
            if old.metric and old.actual is None:  # to leave it out may be the very fault
                oracle.reported.setdefault(mean_of(old.metric))
            if old.earlier is not None:
                repeat_history(oracle, old.earlier, scene)
            group.include(asked := gather(oracle, [scene]))
            is_lost = asked.compared and old.metric and mean_of(old.metric) not in oracle.reported
            if asked.skipped or is_lost:
                raise InputError(
                    f"{oracle.evaluator.name} no longer gives {old.metric or 'an answer'} on the"
                    f" scene of {old.cause}; run a whole check"
                )
            standing = [_crashed(failure, scene, old) for failure in asked.failed.values()]
            if asked.compared and oracle.wrong(saved.base, scene):
                standing.append(_standing(oracle, saved.base, scene, old))
        findings += [replace(finding, group=old.group) for finding in standing if finding]
    return findings, {name: group.counts() for name, group in groups.items()}


def _crashed(failure: Failure, scene: Scene, old: Finding) -> Finding:
    now = replace(crash_finding(failure, scene, 1), earlier=old.earlier)
    return replace(now, trigger=old.trigger) if now.cause == old.cause else now


def _standing(oracle: Oracle, base: Variant, scene: Scene, old: Finding) -> Finding:
    """The old diagnosis holds only if the evaluator still gives the old value."""
    wrong, actual = oracle.wrong(base, scene), oracle.actual(scene)
    metric = old.metric if old.metric in wrong else wrong[0]
    expected = oracle.value(base, scene, metric)
    now = replace(
        old, metric=metric, expected=expected, actual=actual[metric], scenes=1, accepted=None
    )
    if metric == old.metric and oracle.same(now.actual, old.actual):
        return now
    return replace(
        now,
        kind="unexplained",
        cause="unexplained-replay",
        causes=("unexplained-replay",),
        explanation=f"The scene of {old.cause} now differs in another way; run a whole check.",
        trigger=(),
        stage=None,
        clause=None,
        invariants=(),
    )
