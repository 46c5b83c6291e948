"""From the end of a search to findings: one for each cause, each with its own small scene."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

from refmap.analysis.variants.mistakes import Mistake
from refmap.analysis.variants.variant import Variant
from refmap.conventions import CONVENTIONS
from refmap.oracle.diagnosis import causes
from refmap.oracle.diagnosis.causes import Cause
from refmap.oracle.diagnosis.rounding import is_flip
from refmap.oracle.diagnosis.search import FAMILIES, ROUNDING, CauseSearch, Mismatch
from refmap.oracle.diagnosis.symptoms import symptom_of
from refmap.oracle.findings import EITHER, Finding, FindingKind
from refmap.oracle.scenes.invariants import broken_by
from refmap.oracle.scenes.large import LARGE
from refmap.oracle.scenes.scene import ODD_FEATURES, Scene
from refmap.oracle.scenes.shrink import shrink

SMALL_ENOUGH, STARTS = 6, 3  # shrinking starts afresh from a few scenes, until one gets this small
NO_CAUSE = "No convention or mistake in the catalogue reproduces this value on other scenes too."
FLIP = "An IoU is within rounding of a threshold, and the match goes the other way."


def diagnose(
    search: CauseSearch, scenes: Sequence[Scene], *, odd_input: bool = False, symptom: str = ""
) -> list[Finding]:
    """What a search has found since its start. A ``symptom`` accounts for every difference."""
    known = causes.causes_of(search.start)
    found = [cause for cause in causes.causes_of(search.variant) if cause not in known]
    named = [_named(search, cause) for cause in found]
    # What survives without its odd input belongs to the main group.
    left = [d for d in search.unexplained if not odd_input or d.scene.features() & ODD_FEATURES]
    if symptom:
        left = [d._replace(family=FAMILIES[0]) if d.family == ROUNDING else d for d in left]
    if any(difference.family == ROUNDING for difference in left):
        # It rounds in a way of its own, so a known way that fits in part is not the cause.
        named = [finding for finding in named if finding.kind != "rounding"]
    return named + _unnamed(search, left, scenes, symptom)


def _named(search: CauseSearch, cause: Cause) -> Finding:
    oracle, without = search.oracle, causes.drop(search.variant, cause)
    shown = [
        (scene, metric)
        for scene in search.evidence
        for metric in oracle.wrong(without, scene)
        if oracle.agrees(search.variant, scene, metric)
    ]
    scene, metric = _witness(search, without, shown)
    alike = [
        other
        for other in causes.suspects(without, oracle.reported)
        if other != cause
        and oracle.agrees(rival := causes.adopt(without, other), scene, metric)
        and search.behaves_alike(rival)
    ]
    kind: FindingKind = "mistake" if isinstance(cause, Mistake) else "convention"
    last_digits = not isinstance(cause, Mistake) and CONVENTIONS[cause[0]].last_digits
    flips = last_digits and is_flip(oracle, without, scene, metric)
    return _finding(
        search,
        scene,
        metric,
        tuple(map(causes.label, [cause, *alike])),
        kind="rounding" if flips else kind,
        explanation=causes.explanation(cause, oracle.protocol) + (f" {FLIP}" if flips else ""),
        clause=causes.clause(cause),
        scenes=len({scene for scene, _ in shown}),
    )


def _witness(
    search: CauseSearch, without: Variant, shown: list[tuple[Scene, str]]
) -> tuple[Scene, str]:
    """A small scene in which the cause matters, and if possible no other cause does."""
    oracle, base = search.oracle, Variant(without.name, without.base)

    def blur(scene: Scene, metric: str) -> int:
        """0 if the cause alone makes the difference, 1 if others join it, 2 if they undo it."""
        protocol, others, every = (
            oracle.value(variant, scene, metric) for variant in (base, without, search.variant)
        )
        return 2 if oracle.same(protocol, every) else 0 if oracle.same(protocol, others) else 1

    def shows(metric: str, worst: int, scene: Scene) -> bool:
        values = (oracle.value(variant, scene, metric) for variant in (without, search.variant))
        if oracle.same(*values) or blur(scene, metric) > worst or not search.may_ask():
            return False
        return bool(oracle.agrees(search.variant, scene, metric))

    starts: dict[str, tuple[Scene, str]] = {}
    for scene, metric in sorted(shown, key=lambda each: (blur(*each), each[0].box_count())):
        starts.setdefault(scene.aim, (scene, metric))
    shrunk = []
    for scene, metric in list(starts.values())[:STARTS]:
        shrunk.append((shrink(scene, partial(shows, metric, blur(scene, metric))), metric))
        if shrunk[-1][0].box_count() <= SMALL_ENOUGH:
            break
    return min(shrunk, key=lambda each: (blur(*each), each[0].box_count()))


def _unnamed(
    search: CauseSearch, left: list[Mismatch], scenes: Sequence[Scene], pervasive: str
) -> list[Finding]:
    """One finding for each symptom, or family and set of features, that no wider one covers."""
    everywhere = [difference for scene in scenes for difference in search.differences(scene)]
    frequency = Counter(difference.metric for difference in everywhere)
    order = (ROUNDING, *FAMILIES)
    ranked = sorted(
        left,
        key=lambda d: (
            order.index(d.family),
            len(d.scene.features()),
            -frequency[d.metric],
            d.scene.box_count(),
        ),
    )
    kept: dict[Mismatch, str] = {}
    for difference in ranked:
        symptom = pervasive or symptom_of(search, difference)
        if symptom:
            covered = symptom in kept.values()
        else:
            covered = any(_covers(search, wider, difference) for wider in kept if not kept[wider])
        if not covered:
            kept[difference] = symptom
    return [_unexplained(search, *each, left, everywhere) for each in kept.items()]


def _covers(search: CauseSearch, wider: Mismatch, other: Mismatch) -> bool:
    """Whether one small scene already shows the sort of difference that the other does."""
    if ROUNDING in (wider.family, other.family):
        return wider.family == other.family
    families = {difference.family for difference in search.differences(wider.scene)}
    return other.family in families and wider.scene.features() <= other.scene.features()


def _unexplained(
    search: CauseSearch,
    shown: Mismatch,
    symptom: str,
    left: list[Mismatch],
    everywhere: list[Mismatch],
) -> Finding:
    scene, metric, family = shown
    rounding_aims = {other.scene.aim for other in left if other.family == ROUNDING}
    if family == ROUNDING:
        alike = {d.scene for d in everywhere if d.scene.aim in rounding_aims}
    else:
        of_family = {d.scene for d in everywhere if d.family == family}
        alike = {other for other in of_family if scene.features() <= other.features()}
    finding = partial(_finding, search, scene, metric, scenes=max(len(alike), 1))
    if family == ROUNDING:
        return finding(
            ("iou-near-threshold",), kind="rounding", explanation=FLIP, clause="matching.threshold"
        )
    name = "+".join([f"unexplained-{family}", *sorted(scene.features())])
    if symptom:
        return finding((name,), kind="unexplained", explanation=symptom)
    hint, clause = _hint(search, shown)
    return finding((name,), kind="unexplained", explanation=f"{NO_CAUSE} {hint}", clause=clause)


def _hint(search: CauseSearch, shown: Mismatch) -> tuple[str, str | None]:
    """Where to start looking, in words and as a clause."""
    scene, _, family = shown
    wrong = ", ".join(difference.metric for difference in search.differences(scene))
    if scene.aim in LARGE:
        counts = (len(scene.truth[table]) for table in ("images", "categories", "annotations"))
        size = "images {}, classes {}, truths {}".format(*counts)
        return f"It shows only in a large scene: {size}, detections {len(scene.detections)}.", None
    if family == "undefined":
        return "A metric is undefined (None, NaN or -1) if no truth counts.", "evaluate.undefined"
    clause = {"sizes": "matching.out-of-range", "recall": "average.recall"}.get(family)
    return f"On this scene it differs in {wrong}.", clause


def _finding(
    search: CauseSearch, scene: Scene, metric: str, names: tuple[str, ...], **fields: Any
) -> Finding:
    oracle, base = search.oracle, Variant(search.variant.name, search.variant.base)
    return Finding(
        cause=EITHER.join(names),
        causes=names,
        metric=metric,
        expected=oracle.value(base, scene, metric),
        actual=oracle.actual(scene)[metric],
        invariants=broken_by(oracle, base, scene) if search.may_ask() else (),
        truth=scene.truth,
        detections=scene.detections,
        **fields,
    )
