"""Making a scene smaller and simpler for as long as it still shows something."""

from collections.abc import Callable, Iterator
from functools import partial

from refmap.oracle.scenes.edits.boxes import rounded
from refmap.oracle.scenes.edits.table import edits_of
from refmap.oracle.scenes.overlaps import best_truths, is_movable
from refmap.oracle.scenes.scene import KEYS, Scene, box_area

ATTEMPTS = 400
WORK = 5_000_000  # the sizes of all attempts together
FEW_ROWS = 24  # in a longer list, rows are not tried one by one
ANCHORS = (1, 0, 0.5)  # where in a long list runs are deleted


class _Shrinker:
    """Holds the smallest scene so far that ``shows`` something, and a budget of attempts."""

    def __init__(self, scene: Scene, shows: Callable[[Scene], bool | None], attempts: int) -> None:
        self.scene, self._shows, self._attempts = scene, shows, attempts
        self._work = max(WORK, 8 * scene.size())

    def accept(self, candidate: Scene) -> bool:
        """Adopt a candidate scene if it still shows the fault, and return whether it was adopted.

        One that is unchanged, has a new feature, or comes after the budget is spent is not tried.
        """
        if min(self._attempts, self._work) <= 0 or not is_a_step(self.scene, candidate):
            return False
        self._attempts -= 1
        self._work -= candidate.size()
        if self._shows(candidate):
            self.scene = candidate
        return self.scene is candidate

    def exhaust(self, candidates: Callable[[Scene], Iterator[Scene]]) -> None:
        """Accept candidates made from the current scene, until none of them is accepted."""
        while any(map(self.accept, candidates(self.scene))):
            pass

    def delete(self, table: str, start: int, length: int) -> bool:
        """Try the scene without a run of rows of a table, and say whether it was accepted."""
        rows = self.scene.rows(table)
        kept = rows[:start] + rows[start + length :]
        return bool(kept or table not in KEYS) and self.accept(self.scene.only(table, kept))

    def delete_runs(self, table: str) -> None:
        """Shrink one table of the scene by deleting runs of rows, from long runs to single rows."""

        def count() -> int:
            return len(self.scene.rows(table))

        def delete_at(anchor: float, length: int) -> bool:
            return length < count() and self.delete(table, int(anchor * (count() - length)), length)

        anchors: list[float] | None = None
        for length in (2**power for power in reversed(range(count().bit_length()))):
            if count() <= FEW_ROWS or count() <= 4 * length:
                start = 0
                while start < count():
                    start += 0 if self.delete(table, start, length) else length
                continue
            # Where not even one row can go, the length itself is what shows the difference.
            if anchors is None or length == 1:
                tried = ANCHORS if anchors is None else anchors
                anchors = [anchor for anchor in tried if delete_at(anchor, 1)]
            for anchor in anchors:
                while delete_at(anchor, length):
                    pass


def is_a_step(scene: Scene, candidate: Scene) -> bool:
    """Return whether an edit changed a scene, without adding a feature that an evaluator may lack.

    The edited scene must also still have an image and a class.

    An edit that fails this is not worth a call of the evaluator, when shrinking a scene or finding
    what a difference needs.
    """
    unchanged = (candidate.truth, candidate.detections) == (scene.truth, scene.detections)
    whole = candidate.truth["images"] and candidate.truth["categories"]
    return not unchanged and bool(whole) and not candidate.features() - scene.features()


def shrink(scene: Scene, shows: Callable[[Scene], bool | None], attempts: int = ATTEMPTS) -> Scene:
    """Make a scene as small and plain as possible while ``shows`` stays true of it.

    It deletes images, classes and boxes, and simplifies the rest, in at most so many attempts.
    """
    shrinker = _Shrinker(scene, shows, attempts)
    before = None
    while before != (
        now := [len(shrinker.scene.rows(t)) for t in (*KEYS, "annotations", "detections")]
    ):
        before = now
        for table in KEYS:
            shrinker.delete_runs(table)
        shrinker.exhaust(_without_a_part)
        for table in ("detections", "annotations"):
            shrinker.delete_runs(table)
        for edit in edits_of(shrinker.scene):
            if edit.simplifies:
                shrinker.accept(edit.apply(shrinker.scene))
        shrinker.exhaust(_with_one_record_simpler)
    return shrinker.scene


def _without_a_part(scene: Scene) -> Iterator[Scene]:
    """Yield smaller copies of a scene for shrinking to try, each without a set of related boxes.

    One lacks the objects that are no detection's best overlap, and one the detections that overlap
    no object. In a small scene, each other object is also removed in turn, with its detections.
    """
    if (best := best_truths(scene)) is None:
        return
    truths, detections, met = scene.truths, scene.detections, set(best.values())
    yield scene.changed(annotations=[t for row, t in enumerate(truths) if row in met])
    yield scene.changed(detections=[d for row, d in enumerate(detections) if row in best])
    for gone in sorted(met) if scene.box_count() <= FEW_ROWS else ():
        kept = [d for row, d in enumerate(detections) if best.get(row) != gone]
        yield scene.with_row("annotations", gone, None).changed(detections=kept)


def _with_one_record_simpler(scene: Scene) -> Iterator[Scene]:
    """Yield a scene with shorter decimals, or without one object's flag or stated area."""
    if not is_movable(scene) or scene.box_count() > FEW_ROWS:
        return
    yield from (rounded(digits, scene) for digits in (1, 3))
    for row, truth in enumerate(scene.truths if len(scene.truths) > 1 else ()):
        plain = partial(scene.with_row, "annotations", row)
        yield from (plain({**truth, f: 0}) for f in ("iscrowd", "difficult") if truth.get(f))
        yield plain({**truth, "area": box_area(truth)})
