"""Putting scenes to the evaluator, and sorting them into compared, skipped and failed."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from refmap.oracle.comparison import Comparison
from refmap.oracle.experiments.trigger import find_trigger
from refmap.oracle.findings import OVERWRITES_INPUT, Finding, Tally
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
    """Scenes that were put to an evaluator, sorted into compared, failed and skipped."""

    compared: list[Scene] = field(default_factory=list)
    failed: dict[Scene, Failure] = field(default_factory=dict)
    skipped: Counter[str] = field(default_factory=Counter)
    refused: bool = False

    def include(self, more: "Gathered") -> None:
        """Add the compared, failed and skipped scenes of another batch to these."""
        self.compared += more.compared
        self.failed |= more.failed
        self.skipped += more.skipped
        self.refused |= more.refused

    def counts(self) -> Tally:
        """Return how many scenes were compared, failed and were skipped."""
        failed, skipped = len(self.failed), dict(self.skipped)
        return Tally(compared=len(self.compared), failed=failed, skipped=skipped)


def gather(
    comparison: Comparison, scenes: Iterable[Scene], advance: Callable[[], None] = lambda: None
) -> Gathered:
    """Put scenes to the evaluator, and sort them into compared, failed and skipped.

    A scene that is likely to hang, as a similar one did, is skipped to save a timeout. ``advance``
    is called once for each scene, to show progress.
    """
    group = Gathered()
    hung: list[Scene] = []
    answered: list[Scene] = []
    for scene in scenes:
        advance()
        if reason := _reason_not_to_ask(comparison, group, hung, scene):
            group.skipped[reason] += 1
        elif isinstance(answer := comparison.ask(scene), Declined):
            group.skipped[f"unsupported: {', '.join(answer.features)}"] += 1
        elif isinstance(answer, Failure) and _may_refuse(answer, scene):
            group.refused = True
        elif isinstance(answer, Failure):
            group.failed[scene] = answer
            if answer.kind == "hang":
                hung.append(scene)
        else:
            answered.append(scene)
    # Only now is it known which metrics it gives at all.
    group.compared = list(filter(comparison.actual, answered))
    if answered and not group.compared:
        group.skipped["no metric of the protocol in the answer"] += len(answered)
    return group


def _may_refuse(failure: Failure, scene: Scene) -> bool:
    """Return whether a crash is a fair refusal of a class that the ground truth does not list."""
    return failure.kind == "crash" and scene.origin == UNLISTED_CLASS


def _reason_not_to_ask(
    comparison: Comparison, group: Gathered, hung: list[Scene], scene: Scene
) -> str:
    """Say why a scene is likely to waste a timeout or a restart, or return ``""`` if it is not."""
    never_answered = not comparison.has_answered
    if len(hung) >= (HANGS_IN_A_ROW if never_answered else HANGS_IN_ALL):
        return "too many hangs"
    if never_answered and len(group.failed) >= FAILURES_BEFORE_ANY_ANSWER:
        return "no answer to any scene before"
    alike = (
        s.origin == scene.origin or frozenset() < s.features() <= scene.features() for s in hung
    )
    return "like a scene that hung" if any(alike) else ""


def failure_findings(
    comparison: Comparison, group: Gathered, *, overwrites: bool = True
) -> list[Finding]:
    """Make a finding for each distinct crash or hang, and one if the input gets overwritten.

    Failures are the same if their exception and line are. The commonest get a shrunk scene.
    """
    sorts: dict[object, list[Scene]] = {}
    for scene, failure in group.failed.items():
        sorts.setdefault((_signature(failure), scene.features() & ODD_FEATURES), []).append(scene)
    commonest = sorted(sorts.values(), key=len, reverse=True)
    findings: dict[tuple[str, str], Finding] = {}
    for place, same in enumerate(commonest):  # two may shrink to one, if odd input did not matter
        start = min(same, key=Scene.size)
        if place < SORTS_SHRUNK:
            new = _shrunk_crash_finding(comparison, start, len(same))
        else:
            new = crash_finding(comparison, start, len(same))
        old = findings.get(key := (new.cause, _signature(group.failed[start])[1]))
        findings[key] = replace(old, scenes=old.scenes + new.scenes) if old else new
    overwritten = [scene for scene in group.compared if scene in comparison.overwritten]
    if overwrites and overwritten:
        return [*findings.values(), _shrunk_overwrite_finding(comparison, overwritten)]
    return list(findings.values())


def _shrunk_overwrite_finding(comparison: Comparison, scenes: list[Scene]) -> Finding:
    """Report that the evaluator overwrites its input, on the smallest scene that still shows it."""
    scene = shrink(
        min(scenes, key=Scene.size),
        lambda each: comparison.answers(each) and each in comparison.overwritten,
    )
    return overwrite_finding(comparison, scene, len(scenes))


def overwrite_finding(comparison: Comparison, scene: Scene, count: int) -> Finding:
    """Report that the evaluator changed its input on this scene, and on ``count`` scenes in all."""
    fields = comparison.faulty_request(scene)
    explanation = (
        f"It overwrites its caller's data: {comparison.overwritten[scene]}. Whatever uses the same"
        " objects next gets wrong numbers. Copy them before changing them."
    )
    return Finding(
        kind="mistake",
        cause=OVERWRITES_INPUT,
        causes=(OVERWRITES_INPUT,),
        explanation="\n".join([explanation, *fields.pop("remarks", ())]),
        scenes=count,
        truth=scene.documents[0],
        detections=scene.documents[1],
        **fields,
    )


def _signature(failure: Failure) -> tuple[str, str]:
    """Identify a failure by its name, such as ``crash-IndexError``, and the line that raised it.

    Failures with the same pair are reported as one, and a scene is shrunk only while it keeps it.
    """
    error = re.match(r"[A-Za-z_][\w.]*(?=:)", failure.detail) if failure.kind == "crash" else None
    places = re.findall(r'File ".*", line \d+', failure.detail)
    return f"{failure.kind}-{error.group()}" if error else failure.kind, "".join(places[-1:])


def _shrunk_crash_finding(comparison: Comparison, start: Scene, count: int) -> Finding:
    """Report a crash or a hang on the smallest scene that causes it, and say what it needs."""
    first, last_hang = comparison.ask(start), comparison.hangs + HANGS_WHILE_SHRINKING
    assert isinstance(first, Failure)

    def shows(scene: Scene) -> bool | None:
        """Return whether a scene fails in the same way; ``None`` if that cannot be told."""
        if comparison.hangs >= last_hang or not is_valid(scene, comparison.protocol):
            return None
        answer = comparison.ask(scene)
        if isinstance(answer, Failure) and _signature(answer) == _signature(first):
            return True
        return False if isinstance(answer, dict) else None

    scene = shrink(start, shows, SHRINKING_ATTEMPTS)
    failure = comparison.ask(scene)
    assert isinstance(failure, Failure)
    # Between an id that works and one that exhausts the memory lie those that just fill it.
    bisect = not re.search("memory|alloc|signal 9", failure.detail, re.IGNORECASE)
    trigger = find_trigger(scene, shows, comparison.protocol, bisect=bisect).sentences
    return replace(crash_finding(comparison, scene, count), trigger=trigger)


def crash_finding(comparison: Comparison, scene: Scene, count: int) -> Finding:
    """Report the evaluator's crash or hang on a scene, as one of ``count`` scenes that fail so."""
    failure, fields = comparison.ask(scene), comparison.faulty_request(scene)
    assert isinstance(failure, Failure)
    odd = () if fields else sorted(scene.features() & ODD_FEATURES)
    name = "+".join([_signature(failure)[0], *odd])
    return Finding(
        kind="crash",
        cause=name,
        causes=(name,),
        explanation="\n".join([failure.detail, *fields.pop("remarks", ())]),
        scenes=count,
        truth=scene.documents[0],
        detections=scene.documents[1],
        **fields,
    )
