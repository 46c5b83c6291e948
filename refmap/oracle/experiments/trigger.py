"""What a difference needs: each property of its scene is changed in turn, and asked about again."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from refmap.oracle.experiments.numbers import Differs, limits
from refmap.oracle.scenes.coverage import most_in_one
from refmap.oracle.scenes.invariants import transposed, with_empty_image
from refmap.oracle.scenes.plainer import NOUNS, Edit, best_truths, is_movable, simplifications
from refmap.oracle.scenes.scene import KEYS, Record, Scene, box_area, extent, framed, with_box
from refmap.oracle.scenes.shrink import is_a_step

MANY = 5  # from here on, a count is a property of its own
CHEAP = 3000  # the size of a scene that can be asked about some hundred times
SCOPES = {
    ("image_id", "category_id"): " in an image and class",
    ("image_id",): " in an image",
    ("category_id",): " in a class",
    (): " in all",
}


class Least(NamedTuple):
    """So many rows of a table, which agree in these keys."""

    table: str
    keys: tuple[str, ...]
    rows: int

    def is_met(self, scene: Scene) -> bool:
        """Whether a scene has as many."""
        return most_in_one(scene, self.table, *self.keys) >= self.rows


class Trigger(NamedTuple):
    """In words; as the edits that remove the difference; and as the counts that it needs."""

    sentences: tuple[str, ...]
    cures: tuple[Edit, ...]
    counts: tuple[Least, ...]


def triggers(scene: Scene, differs: Differs) -> tuple[str, ...]:
    """Sentences on what a shrunk scene needs to differ. Each reports an experiment."""
    return find_trigger(scene, differs).sentences


def find_trigger(scene: Scene, differs: Differs, *, bisect: bool = True) -> Trigger:
    """The same, with the edits and counts behind the sentences."""
    counts = tuple(_counts(scene, differs))
    boxes = max((least.rows for least in counts if least.table not in KEYS), default=0)
    # So many boxes need some images, which are then no condition of their own.
    counts = tuple(least for least in counts if least.table not in KEYS or 4 * least.rows > boxes)
    cures = _cures(scene, differs)
    sentences = [*map(_count_in_words, counts), *(_gone(edit, scene) for edit in cures)]
    if scene.size() <= CHEAP:
        sentences += limits(scene, differs) if bisect else ()
        sentences += [_gone(edit, scene) for edit in _probes(scene, differs, bool(counts))]
    sentences += _places_that_meet(scene)
    if not counts:
        sentences.append(_boxes_in_words(scene, differs))
    return Trigger(tuple(dict.fromkeys(sentences)), cures, counts)


def _gone(edit: Edit, scene: Scene) -> str:
    return f"goes away when {edit.words.replace('{}', str(edit.detail(scene)))}"


def _cures(scene: Scene, differs: Differs) -> tuple[Edit, ...]:
    """The simplifications that remove it, but for those that only repeat an earlier one."""
    cures: list[Edit] = []
    for edit in simplifications(scene):
        plainer = edit.apply(scene)
        is_new = all(is_a_step(plainer, cure.apply(plainer)) for cure in cures)
        if is_new and is_a_step(scene, plainer) and differs(plainer) is False:
            cures.append(edit)
    return tuple(cures)


def _counts(scene: Scene, differs: Differs) -> Iterator[Least]:
    """The long lists from which no row can go."""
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
    """Whether a row still counts in an image, or a class, before or after its own."""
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
    noun = "classes" if least.table == "categories" else f"{NOUNS[least.table]}s"
    where = "" if least.table in KEYS else SCOPES[least.keys]
    return f"agrees up to {least.rows - 1:,} {noun}{where} and differs from {least.rows:,}"


def _places_that_meet(scene: Scene) -> Iterator[str]:
    """In a long list the few rows that matter are easily missed."""
    best = best_truths(scene) or {}
    for table, rows in [("annotations", sorted(set(best.values()))), ("detections", list(best))]:
        if len(scene.rows(table)) > 2 * MANY and 0 < len(rows) < MANY:
            places = ", ".join(f"{row + 1:,}" for row in rows)
            yield f"of the {NOUNS[table]}s, only these meet another box: {places}"


def _boxes_in_words(scene: Scene, differs: Differs) -> str:
    counts = Counter({table: len(scene.rows(table)) for table in ("annotations", "detections")})
    boxes = " and ".join(f"{n:,} {NOUNS[table]}{'s' * (n != 1)}" for table, n in counts.items())
    fewer = (scene.with_row(t, row, None) for t, n in counts.items() if n > 1 for row in range(n))
    if 2 < counts.total() <= 4 * MANY and all(differs(each) is False for each in fewer):
        return f"needs {boxes}"
    return f"shows with {boxes}"


def _with_more(table: str, scene: Scene) -> Scene:
    """With a copy of the last row, ranked last and in a place of its own."""
    last = scene.rows(table)[-1]
    right = int(extent(scene)[2])
    more: Record = with_box(last, [right + 10, *last["bbox"][1:]])
    if table == "annotations":
        more |= {"id": len(scene.truths) + 1, "iscrowd": 0, "area": box_area(more)}
    else:
        lowest = min(found["score"] for found in scene.detections)
        more |= {"score": lowest - abs(lowest) / 10}
    return framed(scene.changed(**{table: [*scene.rows(table), more]}), 640)


def _reversed(table: str, scene: Scene) -> Scene:
    return scene.changed(**{table: scene.rows(table)[::-1]})


def _as_decimals(scene: Scene) -> Scene:
    scene = scene.each("detections", lambda found: {**found, "score": float(found["score"])})
    return scene.each_box(lambda box: {**box, "bbox": list(map(float, box["bbox"]))})


def _narrower(scene: Scene) -> Scene:
    truths = [truth["bbox"] for truth in scene.truths]

    def narrower(found: Record) -> Record:
        x, y, w, h = found["bbox"]
        return {**found, "bbox": [x, y, w * 0.99, h]} if found["bbox"] in truths else found

    return scene.each("detections", narrower)


def _probes(scene: Scene, differs: Differs, is_long: bool) -> Iterator[Edit]:
    """Other changes that remove it. They make a scene no plainer, so shrinking tries none."""
    edits = [Edit("an empty image is added after the others", with_empty_image)]
    for table in ("annotations", "detections"):
        words = f"the {NOUNS[table]}s are listed in reverse"
        edits.append(Edit(words, partial(_reversed, table)))
    if is_movable(scene) and scene.truths and scene.detections:
        edits += [
            Edit("x and y are swapped", transposed),
            Edit("no detection has exactly the box of a truth", _narrower),
            Edit("a further truth lies elsewhere in the image", partial(_with_more, "annotations")),
            Edit("a further detection, a miss, is ranked last", partial(_with_more, "detections")),
        ][: 2 if is_long else None]
        decimals = _as_decimals(scene)
        if repr(decimals.documents) != repr(scene.documents) and differs(decimals) is False:
            yield Edit("whole numbers are written as decimals, such as 10.0", _as_decimals)
    for edit in edits:
        if is_a_step(scene, changed := edit.apply(scene)) and differs(changed) is False:
            yield edit
