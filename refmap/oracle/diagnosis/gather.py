"""Putting scenes to the evaluator, and sorting them into compared, skipped and failed."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from refmap.oracle.diagnosis.comparison import Oracle
from refmap.oracle.findings import Finding, Tally
from refmap.oracle.harness.answers import Declined, Failure
from refmap.oracle.scenes.scene import ODD_FEATURES, Scene
from refmap.oracle.scenes.shrink import shrink

# A hang costs a whole timeout, and a crash may cost a restart.
HANGS_IN_ALL, HANGS_IN_A_ROW, HANGS_WHILE_SHRINKING = 6, 3, 2
FAILURES_BEFORE_ANY_ANSWER = 20
SHRINKING_ATTEMPTS = 60
SORTS_OF_FAILURE = 8


@dataclass
class Gathered:
    """The scenes of one group, by what became of them."""

    compared: list[Scene] = field(default_factory=list)
    failed: dict[Scene, Failure] = field(default_factory=dict)
    skipped: Counter[str] = field(default_factory=Counter)
    set_aside: int = 0  # compared without a difference, and too large to keep as evidence

    def include(self, more: "Gathered") -> None:
        """Count further scenes with these."""
        self.compared += more.compared
        self.failed |= more.failed
        self.skipped += more.skipped
        self.set_aside += more.set_aside

    def tally(self) -> Tally:
        """The counts."""
        failed, skipped = len(self.failed), dict(self.skipped)
        return Tally(compared=len(self.compared) + self.set_aside, failed=failed, skipped=skipped)


def gather(
    oracle: Oracle, scenes: Iterable[Scene], advance: Callable[[], None] = lambda: None
) -> Gathered:
    """Ask about each scene, unless that would be likely to waste another timeout."""
    group = Gathered()
    hung: list[Scene] = []
    for scene in scenes:
        advance()
        if reason := _reason_not_to_ask(oracle, group, hung, scene):
            group.skipped[reason] += 1
        elif isinstance(answer := oracle.ask(scene), Declined):
            group.skipped[f"unsupported: {', '.join(answer.features)}"] += 1
        elif isinstance(answer, Failure):
            group.failed[scene] = answer
            hung += [scene] * (answer.kind == "hang")
        elif oracle.actual(scene):
            group.compared.append(scene)
        else:
            group.skipped["no metric of the protocol in the answer"] += 1
    return group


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
    sorts: dict[tuple[str, str], list[Scene]] = {}
    for scene, failure in group.failed.items():
        sorts.setdefault(_sort(failure, scene), []).append(scene)
    commonest = sorted(sorts.values(), key=len, reverse=True)[:SORTS_OF_FAILURE]
    return [_crash(oracle, min(same, key=Scene.box_count), len(same)) for same in commonest]


def failure_name(failure: Failure, scene: Scene) -> str:
    """A name that lasts from run to run, such as ``crash-IndexError+no-detections``."""
    error = re.match(r"[A-Za-z_][\w.]*(?=:)", failure.detail) if failure.kind == "crash" else None
    kind = f"{failure.kind}-{error.group()}" if error else failure.kind
    return "+".join([kind, *sorted(scene.features() & ODD_FEATURES)])


def _sort(failure: Failure, scene: Scene) -> tuple[str, str]:
    """The name, and the place where an exception was raised. Messages vary with the scene."""
    places = re.findall(r'File ".*", line \d+', failure.detail)
    return failure_name(failure, scene), places[-1] if places else ""


def _crash(oracle: Oracle, start: Scene, count: int) -> Finding:
    first, last_hang = oracle.ask(start), oracle.hangs + HANGS_WHILE_SHRINKING
    assert isinstance(first, Failure)

    def shows(scene: Scene) -> bool:
        answer = oracle.ask(scene) if oracle.hangs < last_hang else None
        return isinstance(answer, Failure) and _sort(answer, scene) == _sort(first, start)

    scene = shrink(start, shows, SHRINKING_ATTEMPTS)
    failure = oracle.ask(scene)
    assert isinstance(failure, Failure)
    return crash_finding(failure, scene, count)


def crash_finding(failure: Failure, scene: Scene, count: int) -> Finding:
    """A failure as a finding."""
    name = failure_name(failure, scene)
    return Finding(
        kind="crash",
        cause=name,
        causes=(name,),
        explanation=failure.detail,
        scenes=count,
        truth=scene.truth,
        detections=scene.detections,
    )
