"""What a difference needs: each property of its scene is changed in turn, and asked about again."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from refmap.conventions import Protocol
from refmap.oracle.experiments.numbers import Differs, limits
from refmap.oracle.scenes.edits.table import Edit, edits_of
from refmap.oracle.scenes.overlaps import best_truths
from refmap.oracle.scenes.scene import CHEAP, KEYS, NOUNS, PLURALS, Scene, most_in_one
from refmap.oracle.scenes.shrink import is_a_step

MANY = 5  # from here on, a count is a property of its own
SCOPES = {
    ("image_id", "category_id"): " in an image and class",
    ("image_id",): " in an image",
    ("category_id",): " in a class",
    (): " in all",
}


class Least(NamedTuple):
    """A condition on a scene: at least so many rows of a table agree in these keys."""

    table: str
    keys: tuple[str, ...]
    rows: int

    def is_met(self, scene: Scene) -> bool:
        """Return whether a scene has that many such rows."""
        return most_in_one(scene, self.table, *self.keys) >= self.rows


class Trigger(NamedTuple):
    """The conditions under which an evaluator differs, as sentences, edits and counts.

    ``fixes`` are the edits of the scene that remove the difference, and ``counts`` the least
    numbers of images, classes or boxes that it needs.
    """

    sentences: tuple[str, ...]
    fixes: tuple[Edit, ...]
    counts: tuple[Least, ...]


def find_trigger(
    scene: Scene, differs: Differs, protocol: Protocol, *, bisect: bool = True
) -> Trigger:
    """Find by experiment what a shrunk scene needs for the evaluator to differ on it.

    Each property of the scene is changed in turn and ``differs`` is asked again, which gives
    sentences such as "goes away when no two scores are equal". Overlaps are quoted as the
    ``protocol`` measures them. With ``bisect``, the limits of numbers are searched too.
    """
    counts = tuple(_least_counts(scene, differs))
    boxes = max((least.rows for least in counts if least.table not in KEYS), default=0)
    # So many boxes need some images, which are then no condition of their own.
    counts = tuple(least for least in counts if least.table not in KEYS or 4 * least.rows > boxes)
    fixes = _simplifying_fixes(scene, differs)
    sentences = [*map(_count_in_words, counts), *(f"goes away when {e.when}" for e in fixes)]
    if scene.size() <= CHEAP:
        sentences += limits(scene, differs, protocol) if bisect else ()
        sentences += [f"goes away when {edit.when}" for edit in _other_fixes(scene, differs)]
    sentences += _places_that_meet(scene)
    if not counts:
        sentences.append(_boxes_in_words(scene, differs))
    return Trigger(tuple(dict.fromkeys(sentences)), fixes, counts)


def _simplifying_fixes(scene: Scene, differs: Differs) -> tuple[Edit, ...]:
    """Find the simplifications of a scene after which the evaluator no longer differs.

    One that includes an earlier, narrower one is left out.
    """
    fixes: list[Edit] = []
    for edit in filter(lambda edit: edit.simplifies, edits_of(scene)):
        simpler = edit.apply(scene)
        is_new = all(is_a_step(simpler, fix.apply(simpler)) for fix in fixes)
        if is_new and is_a_step(scene, simpler) and differs(simpler) is False:
            fixes.append(edit)
    return tuple(fixes)


def _least_counts(scene: Scene, differs: Differs) -> Iterator[Least]:
    """Yield the numbers of images, classes or boxes that a scene needs for the evaluator to differ.

    A long list counts if removing a row removes the difference. For boxes it also finds whether
    they must share an image or a class.
    """
    for table in NOUNS:
        count = len(scene.rows(table))
        tried = (count // 2, count // 3, 0)
        if count < MANY or sum(differs(scene.with_row(table, n, None)) is False for n in tried) < 2:
            continue
        if table in KEYS:
            yield Least(table, (), count)
            continue
        keys = next(keys for keys in SCOPES if most_in_one(scene, table, *keys) > 0.8 * count)
        rows = most_in_one(scene, table, *keys)
        needed = tuple(key for key in keys if not _counts_elsewhere(scene, differs, table, key))
        yield Least(table, needed, rows if needed else count)


def _counts_elsewhere(scene: Scene, differs: Differs, table: str, key: str) -> bool:
    """Return whether the evaluator still differs with one box moved to another image or class.

    ``key`` says which of the two. If it does, the count that matters is not per image, or class.
    """
    owner = next(name for name in KEYS if KEYS[name] == key)
    ids, rows = scene.ids(owner), scene.rows(table)
    if len(ids) > 1 or not isinstance(ids[0], int):
        return False
    for own, other, row in [(1, 2, len(rows) // 2), (2, 1, len(rows) // 3)]:
        two = scene.renumbered(owner, {ids[0]: own})
        listed = [*two.rows(owner), *scene.renumbered(owner, {ids[0]: other}).rows(owner)]
        two = two.changed(**{owner: sorted(listed, key=lambda entry: entry["id"])})
        if differs(two.with_row(table, row, {**two.rows(table)[row], key: other})):
            return True
    return False


def _count_in_words(least: Least) -> str:
    """Say at how many images, classes or boxes the evaluator starts to differ."""
    noun = PLURALS[least.table]
    where = "" if least.table in KEYS else SCOPES[least.keys]
    return f"agrees up to {least.rows - 1:,} {noun}{where} and differs from {least.rows:,}"


def _places_that_meet(scene: Scene) -> Iterator[str]:
    """Yield sentences that point out the few boxes in a long list that overlap another box.

    Their positions in the list tell the user where to look, as for a limit on its length.
    """
    best = best_truths(scene) or {}
    for table, rows in [("annotations", sorted(set(best.values()))), ("detections", list(best))]:
        if len(scene.rows(table)) > 2 * MANY and 0 < len(rows) < MANY:
            places = ", ".join(f"{row + 1:,}" for row in rows)
            yield f"of the {PLURALS[table]}, only these meet another box: {places}"


def _boxes_in_words(scene: Scene, differs: Differs) -> str:
    """Say how many boxes a scene has, and whether the evaluator's difference needs all of them."""
    counts = Counter({table: len(scene.rows(table)) for table in ("annotations", "detections")})
    boxes = " and ".join(f"{n:,} {(NOUNS if n == 1 else PLURALS)[t]}" for t, n in counts.items())
    fewer = (scene.with_row(t, row, None) for t, n in counts.items() if n > 1 for row in range(n))
    if 2 < counts.total() <= 4 * MANY and all(differs(each) is False for each in fewer):
        return f"needs {boxes}"
    return f"shows with {boxes}"


def _other_fixes(scene: Scene, differs: Differs) -> Iterator[Edit]:
    """Yield the edits, such as reversing a list, that remove a difference but simplify nothing."""
    for edit in edits_of(scene):
        if edit.when and not edit.simplifies:
            edited = edit.apply(scene)
            is_new = repr(edited.documents) != repr(scene.documents)  # 10 equals 10.0
            if is_new and edited.features() <= scene.features() and differs(edited) is False:
                yield edit
