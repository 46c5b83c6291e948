"""Putting scenes to the evaluator, and sorting them into compared, skipped and failed."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from refmap.oracle.diagnosis.comparison import Oracle
from refmap.oracle.experiments.trigger import find_trigger
from refmap.oracle.findings import Finding, Tally
from refmap.oracle.harness.answers import Declined, Failure
from refmap.oracle.scenes.scene import ODD_FEATURES, UNLISTED_CLASS, Scene
from refmap.oracle.scenes.shapes import is_valid
from refmap.oracle.scenes.shrink import shrink

# A hang costs a whole timeout, and a crash may cost a restart.
HANGS_IN_ALL, HANGS_IN_A_ROW, HANGS_WHILE_SHRINKING = 6, 3, 2
FAILURES_BEFORE_ANY_ANSWER = 20
SHRINKING_ATTEMPTS = 200
SORTS_SHRUNK = 8


@dataclass
class Gathered:
    """The scenes of one group, by what became of them."""

    compared: list[Scene] = field(default_factory=list)
    failed: dict[Scene, Failure] = field(default_factory=dict)
    skipped: Counter[str] = field(default_factory=Counter)
    refused: bool = False

    def include(self, more: "Gathered") -> None:
        """Count further scenes with these."""
        self.compared += more.compared
        self.failed |= more.failed
        self.skipped += more.skipped
        self.refused |= more.refused

    def counts(self) -> Tally:
        """The counts."""
        failed, skipped = len(self.failed), dict(self.skipped)
        return Tally(compared=len(self.compared), failed=failed, skipped=skipped)


def gather(
    oracle: Oracle, scenes: Iterable[Scene], advance: Callable[[], None] = lambda: None
) -> Gathered:
    """Ask about each scene, unless that would be likely to waste another timeout."""
    group = Gathered()
    hung: list[Scene] = []
    answered: list[Scene] = []
    for scene in scenes:
        advance()
        if reason := _reason_not_to_ask(oracle, group, hung, scene):
            group.skipped[reason] += 1
        elif isinstance(answer := oracle.ask(scene), Declined):
            group.skipped[f"unsupported: {', '.join(answer.features)}"] += 1
        elif isinstance(answer, Failure) and _may_refuse(answer, scene):
            group.refused = True
        elif isinstance(answer, Failure):
            group.failed[scene] = answer
            hung += [scene] * (answer.kind == "hang")
        else:
            answered.append(scene)
    # Only now is it known which metrics it gives at all.
    if answered and oracle.actual(answered[0]):
        group.compared = answered
    elif answered:
        group.skipped["no metric of the protocol in the answer"] += len(answered)
    return group


def _may_refuse(failure: Failure, scene: Scene) -> bool:
    """To raise on a class that the truth does not list is as right as to leave it out."""
    return failure.kind == "crash" and scene.aim == UNLISTED_CLASS


def _reason_not_to_ask(oracle: Oracle, group: Gathered, hung: list[Scene], scene: Scene) -> str:
    never_answered = not oracle.reported
    if len(hung) >= (HANGS_IN_A_ROW if never_answered else HANGS_IN_ALL):
        return "too many hangs"
    if never_answered and len(group.failed) >= FAILURES_BEFORE_ANY_ANSWER:
        return "no answer to any scene before"
    alike = (s.aim == scene.aim or frozenset() < s.features() <= scene.features() for s in hung)
    return "like a scene that hung" if any(alike) else ""


def crashes(oracle: Oracle, group: Gathered) -> list[Finding]:
    """One finding for each sort of failure, on a shrunk scene."""
    sorts: dict[object, list[Scene]] = {}
    for scene, failure in group.failed.items():
        sorts.setdefault((_sort(failure), scene.features() & ODD_FEATURES), []).append(scene)
    commonest = sorted(sorts.values(), key=len, reverse=True)
    findings: dict[tuple[str, str], Finding] = {}
    for place, same in enumerate(commonest):  # two may shrink to one, if odd input did not matter
        start = min(same, key=Scene.size)
        if place < SORTS_SHRUNK:
            new = _crash(oracle, start, len(same))
        else:
            new = crash_finding(group.failed[start], start, len(same))
        old = findings.get(key := (new.cause, _sort(group.failed[start])[1]))
        findings[key] = replace(old, scenes=old.scenes + new.scenes) if old else new
    return list(findings.values())


def _sort(failure: Failure) -> tuple[str, str]:
    """Such as ``crash-IndexError``, and where it was raised. Messages vary with the scene."""
    error = re.match(r"[A-Za-z_][\w.]*(?=:)", failure.detail) if failure.kind == "crash" else None
    places = re.findall(r'File ".*", line \d+', failure.detail)
    return f"{failure.kind}-{error.group()}" if error else failure.kind, "".join(places[-1:])


def _crash(oracle: Oracle, start: Scene, count: int) -> Finding:
    first, last_hang = oracle.ask(start), oracle.hangs + HANGS_WHILE_SHRINKING
    assert isinstance(first, Failure)

    def shows(scene: Scene) -> bool | None:
        if oracle.hangs >= last_hang or not is_valid(scene, oracle.protocol):
            return None
        answer = oracle.ask(scene)
        if isinstance(answer, Failure) and _sort(answer) == _sort(first):
            return True
        return False if isinstance(answer, dict) else None

    scene = shrink(start, shows, SHRINKING_ATTEMPTS)
    failure = oracle.ask(scene)
    assert isinstance(failure, Failure)
    # Between an id that works and one that exhausts the memory lie those that just fill it.
    bisect = not re.search("memory|alloc|signal 9", failure.detail, re.IGNORECASE)
    trigger = find_trigger(scene, shows, bisect=bisect).sentences
    return replace(crash_finding(failure, scene, count), trigger=trigger)


def crash_finding(failure: Failure, scene: Scene, count: int) -> Finding:
    """A failure as a finding."""
    name = "+".join([_sort(failure)[0], *sorted(scene.features() & ODD_FEATURES)])
    return Finding(
        kind="crash",
        cause=name,
        causes=(name,),
        explanation=failure.detail,
        scenes=count,
        truth=scene.documents[0],
        detections=scene.documents[1],
    )
