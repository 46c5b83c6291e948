"""From the end of a search to findings: one for each cause, each with its own small scene."""

from collections.abc import Collection, Sequence
from functools import partial

from refmap.analysis.variants.mistakes import Mistake
from refmap.analysis.variants.variant import Variant
from refmap.oracle.diagnosis import causes
from refmap.oracle.diagnosis.causes import Suspect
from refmap.oracle.diagnosis.comparison import mean_of
from refmap.oracle.diagnosis.search import NEAR_THRESHOLD, CauseSearch
from refmap.oracle.diagnosis.unexplained import FLIP, finding_on, unexplained
from refmap.oracle.experiments.rounding import is_flip
from refmap.oracle.experiments.trigger import triggers
from refmap.oracle.findings import Finding, FindingKind
from refmap.oracle.scenes.scene import Scene
from refmap.oracle.scenes.shapes import is_valid
from refmap.oracle.scenes.shrink import shrink

SMALL_ENOUGH, STARTS = 6, 3  # shrinking starts afresh from a few scenes, until one gets this small


def diagnose(
    search: CauseSearch, scenes: Sequence[Scene], vectors: Collection[Scene], symptom: str = ""
) -> list[Finding]:
    """Findings that account for each scene that differs. A ``symptom`` accounts for them all."""
    known = causes.causes_of(search.start)

    def found() -> list[Suspect]:
        return [cause for cause in causes.causes_of(search.variant) if cause not in known]

    if any(difference.family == NEAR_THRESHOLD for difference in search.unexplained):
        # It has a way of its own at thresholds, so a known way that fits in part is not the cause.
        # A constant that was measured stays, and then accounts for what looks like a strict test.
        measured = [c for c in found() if causes.moves_last_digits(c) and c in search.fitted]
        for cause in found():
            is_strict = bool(measured) and cause == ("threshold_test", "above")
            if is_strict or (causes.moves_last_digits(cause) and cause not in measured):
                search.variant = causes.drop(search.variant, cause)
    findings = []
    for cause in found():
        if finding := _named(search, cause, vectors):
            findings.append(finding)
        else:
            search.variant = causes.drop(search.variant, cause)
    return findings + unexplained(search, scenes, vectors, symptom)


def _named(search: CauseSearch, cause: Suspect, vectors: Collection[Scene]) -> Finding | None:
    """Nothing, if the cause only ever undoes another."""
    oracle, without = search.oracle, causes.drop(search.variant, cause)
    shown = [
        (scene, metric)
        for scene in search.evidence
        for metric in oracle.wrong(without, scene)
        if oracle.agrees(search.variant, scene, metric)
        and not oracle.agrees(search.base, scene, metric)
    ]
    if not shown:
        return None
    scene, metric = _witness(search, without, shown)
    alike = [
        other
        for other in search.suspects(without)
        if causes.label(other) != causes.label(cause)
        and oracle.agrees(rival := causes.adopt(without, other), scene, metric)
        and search.behaves_alike(rival)
    ]

    def differs(other: Scene) -> bool | None:
        if search.may_ask() and is_valid(other, oracle.protocol) and oracle.actual(other):
            return bool(oracle.wrong(without, other, [mean_of(metric)]))
        return None

    kind: FindingKind = "mistake" if isinstance(cause, Mistake) else "convention"
    flips = causes.is_rounding(cause) and is_flip(oracle, without, scene, metric)
    return finding_on(
        search,
        scene,
        metric,
        tuple(map(causes.label, [cause, *alike])),
        dict.fromkeys(scene for scene, _ in shown),
        vectors,
        kind="rounding" if flips else kind,
        explanation=causes.explanation(cause, oracle.protocol) + (f" {FLIP}" if flips else ""),
        trigger=triggers(scene, differs),
        stage=causes.stage(cause),
        clause=causes.clause(cause),
    )


def _witness(
    search: CauseSearch, without: Variant, shown: list[tuple[Scene, str]]
) -> tuple[Scene, str]:
    """A small scene in which the cause matters, and if possible no other cause does."""
    oracle = search.oracle

    def is_mixed(scene: Scene, metric: str) -> bool:
        return not oracle.same(*(oracle.value(v, scene, metric) for v in (search.base, without)))

    def shows(metric: str, may_mix: bool, scene: Scene) -> bool:
        if not is_valid(scene, oracle.protocol) or not search.may_ask():
            return False
        due, others, every = (
            oracle.value(variant, scene, metric)
            for variant in (search.base, without, search.variant)
        )
        if oracle.same(others, every) or not (may_mix or oracle.same(due, others)):
            return False
        fits, is_right = (oracle.agrees(v, scene, metric) for v in (search.variant, search.base))
        return bool(fits) and not is_right

    def rank(each: tuple[Scene, str]) -> tuple[bool, bool, int]:
        return is_mixed(*each), each[1] != mean_of(each[1]), each[0].box_count()

    starts: dict[str, tuple[Scene, str]] = {}
    for scene, metric in sorted(shown, key=rank):
        starts.setdefault(scene.aim, (scene, metric))
    shrunk = []
    for scene, metric in list(starts.values())[:STARTS]:
        shrunk.append((shrink(scene, partial(shows, metric, is_mixed(scene, metric))), metric))
        if shrunk[-1][0].box_count() <= SMALL_ENOUGH:
            break
    return min(shrunk, key=rank)
