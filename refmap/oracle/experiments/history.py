"""Differences that depend on what the evaluator was asked before."""

import itertools
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from refmap.analysis.variants.variant import Variant
from refmap.oracle.diagnosis.comparison import Oracle
from refmap.oracle.harness.answers import Failure
from refmap.oracle.scenes.invariants import INVARIANTS
from refmap.oracle.scenes.plainer import NOUNS, is_movable
from refmap.oracle.scenes.scene import KEYS, Record, Scene, moved
from refmap.oracle.scenes.shapes import is_valid
from refmap.oracle.scenes.shrink import shrink

FIRST_SCENES = 3  # only those met an evaluator that was fresh, or nearly
ATTEMPTS = 14  # in shrinking, since each costs a new process
UNSTEADY = "It answers one scene in different ways, so it keeps state between calls or is random."
SAME_OBJECTS = {"calls": 2}


class History(NamedTuple):
    """A wrongly answered scene, the call that must come first if known, and the trigger."""

    scene: Scene
    earlier: Record | None
    trigger: tuple[str, ...]


def repeat_history(oracle: Oracle, earlier: Record, scene: Scene) -> None:
    """Make the calls that a finding needs, so that the oracle holds the answer to its scene."""
    oracle.evaluator.restart()
    if earlier == SAME_OBJECTS:
        oracle.ask(scene, calls=2)
    elif earlier.get("in_place"):
        oracle.ask(scene, before=(earlier["truth"], earlier["detections"]))
    else:
        oracle.ask(Scene(earlier["truth"], earlier["detections"]))


def _is_wrong(oracle: Oracle, variant: Variant, scene: Scene) -> bool:
    return isinstance(oracle.ask(scene), Failure) or bool(oracle.wrong(variant, scene))


def _changed(oracle: Oracle, scene: Scene, copy: Scene) -> bool:
    first, second = oracle.actual(scene), oracle.actual(copy)
    if isinstance(oracle.ask(scene), Failure) != isinstance(oracle.ask(copy), Failure):
        return True
    return not all(oracle.same(first[name], second[name]) for name in first if name in second)


def changed_input(oracle: Oracle, variant: Variant, scenes: Sequence[Scene]) -> History | None:
    """A scene that a function gets wrong when it is given the same objects a second time."""

    def again(scene: Scene) -> Scene | None:
        oracle.ask(copy := scene.changed(), calls=2)
        is_new = _is_wrong(oracle, variant, copy) and not _is_wrong(oracle, variant, scene)
        return copy if is_new else None

    for scene in filter(again, scenes):
        if small := again(shrink(scene, lambda each: bool(again(each)))):
            words = "only on a second call with the same objects: it changes its input"
            return History(small, SAME_OBJECTS, (words,))
    return None


def stale_objects(oracle: Oracle, variant: Variant, scenes: Sequence[Scene]) -> History | None:
    """A scene that a function gets wrong if it saw the same objects before, with other content."""

    def again(table: str, scene: Scene) -> History | None:
        truth, detections = scene.each(table, partial(moved, 7, 3)).documents
        oracle.ask(copy := scene.changed(), before=(truth, detections))
        if not _is_wrong(oracle, variant, copy) or _is_wrong(oracle, variant, scene):
            return None
        words = f"only on a second call with the same objects, after their {NOUNS[table]}s were"
        earlier = {"truth": truth, "detections": detections, "in_place": True}
        return History(copy, earlier, (f"{words} moved in place",))

    def shows(table: str, scene: Scene) -> bool:
        return is_valid(scene, variant.protocol) and bool(again(table, scene))

    for table, scene in itertools.product(("annotations", "detections"), scenes):
        if shows(table, scene):
            return again(table, shrink(scene, partial(shows, table)))
    return None


def kept_state(oracle: Oracle, variant: Variant, asked: Sequence[Scene]) -> History | None:
    """A scene, of those asked in this order, whose answer changes when it is asked anew."""
    wrong = [s for s in asked if _is_wrong(oracle, variant, s) and not _hung(oracle, s)]
    suspects = [wrong[0], wrong[len(wrong) // 2], wrong[-1]] if wrong else []
    for scene in dict.fromkeys([*suspects, *asked[:FIRST_SCENES]]):
        is_fresh = scene in suspects and oracle.evaluator.restart()
        if _hung(oracle, scene) or _hung(oracle, copy := scene.changed()):
            continue
        if _changed(oracle, scene, copy):
            shown = scene if scene in wrong else copy
            if not _is_wrong(oracle, variant, shown):
                continue
            if is_fresh or oracle.evaluator.restart():
                return _with_restarts(oracle, variant, shown, asked[: asked.index(scene) + 1])
            words = "only on some calls: this scene was asked twice, and got two answers"
            return History(shown, None, (words,))
    return None


def _hung(oracle: Oracle, scene: Scene) -> bool:
    return isinstance(answer := oracle.ask(scene), Failure) and answer.kind == "hang"


def _with_restarts(
    oracle: Oracle, variant: Variant, scene: Scene, before: Sequence[Scene]
) -> History:
    def after(earlier: Scene | None, later: Scene) -> Scene | None:
        """A copy of the later scene, if a new process gets it wrong after the earlier one."""
        oracle.evaluator.restart()
        if earlier is not None:
            oracle.ask(earlier.changed())
        return copy if _is_wrong(oracle, variant, copy := later.changed()) else None

    if any(after(None, scene) for _ in range(3)):
        return History(scene, None, ("its answer to this scene also varies in a new process",))
    tried = dict.fromkeys([*before[:-3:-1], before[0], max(before, key=Scene.size), *before[-6:]])
    earlier = next((each for each in tried if after(each, scene)), None)
    if earlier is None:
        words = f"only after other calls: it differed on call {len(before)}, and agrees on a first"
        return History(scene, None, (words,))
    if is_itself := earlier is before[-1]:
        earlier = small = shrink(scene, lambda each: bool(after(each, each)), ATTEMPTS)
    else:
        first = earlier
        small = shrink(scene, lambda each: bool(after(first, each)), ATTEMPTS)
        earlier = shrink(first, lambda each: bool(after(each, small)), ATTEMPTS)
    if after(None, small):  # shrinking slid to another fault
        small, earlier = scene, scene if is_itself else first
    size = ", ".join(f"{name} {len(earlier.rows(name)):,}" for name in NOUNS)
    which = "the same scene" if is_itself else f"another scene ({size})"
    trigger = [f"only on a second call: it agrees in a new process, and differs after {which}"]
    trigger += [
        f"goes away when the earlier call has {words}"
        for words, other in _other_calls(earlier)
        if not after(other, small)
    ]
    truth, detections = earlier.documents
    call = {"truth": truth, "detections": detections}
    return History(after(earlier, small) or scene, call, tuple(trigger))


def _other_calls(scene: Scene) -> Iterator[tuple[str, Scene]]:
    """Each differs in one thing by which a cache may know a scene again."""
    for table in (*KEYS, "annotations"):
        if all(isinstance(row.get("id"), int) for row in scene.rows(table)):
            new = {old: old + 5000 for old in scene.ids(table)}
            noun = "annotation" if table == "annotations" else NOUNS[table]
            yield f"other {noun} ids", scene.renumbered(table, new)
    yield "one more image", INVARIANTS["an-empty-image"](scene)
    if scene.truths and is_movable(scene):
        yield "one more detection", INVARIANTS["a-miss-ranked-last"](scene)
        more = {**scene.truths[-1], "id": 10**6}
        yield "one more truth", scene.changed(annotations=[*scene.truths, more])
