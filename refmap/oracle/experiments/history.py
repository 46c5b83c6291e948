"""Differences that depend on what the evaluator was asked before."""

import itertools
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from refmap.analysis.variants.variant import Variant
from refmap.oracle.causes import base_of
from refmap.oracle.comparison import MetricComparison
from refmap.oracle.experiments.invariants import INVARIANTS
from refmap.oracle.harness.answers import Failure
from refmap.oracle.scenes.overlaps import is_movable
from refmap.oracle.scenes.scene import KEYS, NOUNS, PLURALS, Record, Scene, moved
from refmap.oracle.scenes.shapes import is_valid
from refmap.oracle.scenes.shrink import shrink

FIRST_SCENES = 3  # only those met an evaluator that was fresh, or nearly
ATTEMPTS = 14  # in shrinking, since each costs a new process
UNSTEADY = "It answers one scene in different ways, so it keeps state between calls or is random."
SAME_OBJECTS = {"calls": 2}  # only in stored findings: the same objects were passed twice


class History(NamedTuple):
    """A scene whose answer depends on earlier calls, that call if known, and the conditions."""

    scene: Scene
    earlier: Record | None
    trigger: tuple[str, ...]


def repeat_history(comparison: MetricComparison, earlier: Record, scene: Scene) -> None:
    """Restart the evaluator and repeat the earlier call that a saved finding depends on."""
    comparison.evaluator.restart()
    if earlier == SAME_OBJECTS:
        comparison.ask(scene, calls=2)
    elif earlier.get("in_place"):
        comparison.ask(scene, before=(earlier["truth"], earlier["detections"]))
    else:
        comparison.ask(Scene(earlier["truth"], earlier["detections"]))


def _is_wrong(comparison: MetricComparison, variant: Variant, scene: Scene) -> bool:
    """Return whether the evaluator fails on a scene, or answers it otherwise than the variant."""
    return isinstance(comparison.ask(scene), Failure) or bool(comparison.wrong(variant, scene))


def _answers_differ(comparison: MetricComparison, scene: Scene, copy: Scene) -> bool:
    """Return whether the evaluator gave different answers to a scene and to a copy of it.

    The two have the same boxes, so that shows an evaluator that keeps state or is random.
    """
    first, second = comparison.actual(scene), comparison.actual(copy)
    if isinstance(comparison.ask(scene), Failure) != isinstance(comparison.ask(copy), Failure):
        return True
    return not all(comparison.same(first[name], second[name]) for name in first if name in second)


def stale_objects(
    comparison: MetricComparison, variant: Variant, scenes: Sequence[Scene]
) -> History | None:
    """Look for a stale cache: a wrong answer when the same Python objects hold new boxes.

    The function is called on a scene with moved boxes, which is then edited in place. The result
    has a shrunk scene that shows the fault, or is ``None`` if no scene does.
    """

    def again(table: str, scene: Scene) -> History | None:
        """Ask about a scene in reused objects, and describe the fault if only that goes wrong."""
        truth, detections = scene.each(table, partial(moved, 7, 3)).documents
        comparison.ask(copy := scene.changed(), before=(truth, detections))
        if not _is_wrong(comparison, variant, copy) or _is_wrong(comparison, variant, scene):
            return None
        words = f"only on a second call with the same objects, after their {PLURALS[table]} were"
        earlier = {"truth": truth, "detections": detections, "in_place": True}
        return History(copy, earlier, (f"{words} moved in place",))

    def shows(table: str, scene: Scene) -> bool:
        """Return whether a scene is valid, and is answered wrongly in reused objects."""
        return is_valid(scene, variant.protocol) and bool(again(table, scene))

    for table, scene in itertools.product(("annotations", "detections"), scenes):
        if shows(table, scene):
            return again(table, shrink(scene, partial(shows, table)))
    return None


def kept_state(comparison: MetricComparison, variant: Variant) -> History | None:
    """Look for an evaluator that keeps state or is random, by asking about some scenes again.

    It tries the first scenes, and some that ``variant`` does not explain. The result has a scene
    whose answer changed, with the earlier call that causes it if known, or else is ``None``.
    """
    asked, base = comparison.asked(), base_of(variant)
    wrong = [s for s in asked if _is_wrong(comparison, variant, s) and not _hung(comparison, s)]
    suspects = [wrong[0], wrong[len(wrong) // 2], wrong[-1]] if wrong else []
    for scene in dict.fromkeys([*suspects, *asked[:FIRST_SCENES]]):
        is_fresh = scene in suspects and comparison.evaluator.restart()
        if _hung(comparison, scene) or _hung(comparison, copy := scene.changed()):
            continue
        if _answers_differ(comparison, scene, copy):
            shown = scene if _is_wrong(comparison, base, scene) else copy
            if not _is_wrong(comparison, base, shown):
                continue
            if is_fresh or comparison.evaluator.restart():
                return _find_earlier_call(comparison, shown, asked[: asked.index(scene) + 1])
            words = "only on some calls: this scene was asked twice, and got two answers"
            return History(shown, None, (words,))
    return None


def _hung(comparison: MetricComparison, scene: Scene) -> bool:
    """Return whether the evaluator ran out of time on a scene.

    Such a scene is left out of the search for kept state, since each repeat would cost a timeout.
    """
    return isinstance(answer := comparison.ask(scene), Failure) and answer.kind == "hang"


def _find_earlier_call(
    comparison: MetricComparison, scene: Scene, before: Sequence[Scene]
) -> History:
    """Find which earlier call changes the evaluator's answer to a scene, using fresh processes.

    ``before`` has the scenes that were asked up to it. Both scenes are shrunk, and the result says
    which changes to the earlier one make the fault go away.
    """
    first_answers: dict[Scene, Scene] = {}

    def asked_after(earlier: Scene | None, later: Scene) -> Scene:
        """Ask a fresh process about any earlier scene, then return an asked copy of the later."""
        comparison.evaluator.restart()
        if earlier is not None:
            comparison.ask(earlier.changed())
        comparison.ask(copy := later.changed())
        return copy

    def after(earlier: Scene | None, later: Scene) -> Scene | None:
        """Return a copy of the later scene if the earlier changes its answer, else ``None``."""
        if later not in first_answers:
            first_answers[later] = asked_after(None, later)
        copy = asked_after(earlier, later)
        return copy if _answers_differ(comparison, first_answers[later], copy) else None

    if any(after(None, scene) for _ in range(3)):
        return History(scene, None, ("its answer to this scene also varies in a new process",))
    tried = dict.fromkeys([*before[:-3:-1], before[0], max(before, key=Scene.size), *before[-6:]])
    earlier = next((each for each in tried if after(each, scene)), None)
    if earlier is None:
        words = "only after other calls: a new process gives another answer"
        return History(scene, None, (words,))
    if is_itself := earlier is before[-1]:
        earlier = small = shrink(scene, lambda each: bool(after(each, each)), ATTEMPTS)
    else:
        first = earlier
        small = shrink(scene, lambda each: bool(after(first, each)), ATTEMPTS)
        earlier = shrink(first, lambda each: bool(after(each, small)), ATTEMPTS)
    size = ", ".join(f"{name} {len(earlier.rows(name)):,}" for name in NOUNS)
    which = "the same scene" if is_itself else f"another scene ({size})"
    trigger = [f"only on a second call: a new process answers otherwise after {which}"]
    trigger += [
        f"goes away when the earlier call has {words}"
        for words, other in _other_calls(earlier)
        if not after(other, small)
    ]
    truth, detections = earlier.documents
    call = {"truth": truth, "detections": detections}
    return History(after(earlier, small) or scene, call, tuple(trigger))


def _other_calls(scene: Scene) -> Iterator[tuple[str, Scene]]:
    """Yield copies of a scene with other ids or one more row, each with the change in words.

    They show by which key an evaluator's cache mistakes one call for another.
    """
    for table in (*KEYS, "annotations"):
        if all(isinstance(row.get("id"), int) for row in scene.rows(table)):
            new = {old: old + 5000 for old in scene.ids(table)}
            noun = "annotation" if table == "annotations" else NOUNS[table]
            yield f"other {noun} ids", scene.renumbered(table, new)
    yield "one more image", INVARIANTS["an-empty-image"](scene)
    if scene.truths and is_movable(scene):
        yield "one more detection", INVARIANTS["a-miss-ranked-last"](scene)
        more = {**scene.truths[-1], "id": 10**6}
        yield "one more ground-truth box", scene.changed(annotations=[*scene.truths, more])
