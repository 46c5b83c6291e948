"""Making a scene smaller and plainer for as long as it still shows something."""

from collections.abc import Callable, Iterator
from functools import partial

from refmap.oracle.scenes.scene import Record, Scene, box_area, moved, with_box

ATTEMPTS = 300
FEW_BOXES = 24  # in a larger scene, boxes are not tried one by one
PATIENCE = 8  # failures in a row after which a long list is taken to be all of a kind


class _Shrinker:
    def __init__(self, scene: Scene, shows: Callable[[Scene], bool], attempts: int) -> None:
        self.scene, self._shows, self._attempts = scene, shows, attempts

    def accept(self, candidate: Scene) -> bool:
        """Take the candidate if it is new, asks no more of an evaluator, and still shows it."""
        unchanged = candidate.documents == self.scene.documents
        if unchanged or self._attempts <= 0 or candidate.features() - self.scene.features():
            return False
        self._attempts -= 1
        if self._shows(candidate):
            self.scene = candidate
        return self.scene is candidate

    def exhaust(self, candidates: Callable[[Scene], Iterator[Scene]]) -> None:
        while any(map(self.accept, candidates(self.scene))):
            pass

    def delete_runs(self, table: str) -> None:
        """Delete runs of rows: long ones first, down to single rows."""
        for power in reversed(range(len(_rows(self.scene, table)).bit_length())):
            length = 2**power
            start = failures = 0
            while start < len(rows := _rows(self.scene, table)):
                if self.accept(
                    self.scene.changed(**{table: rows[:start] + rows[start + length :]})
                ):
                    failures = 0
                    continue
                start, failures = start + length, failures + 1
                if failures >= PATIENCE and len(rows) > FEW_BOXES:
                    break


def shrink(scene: Scene, shows: Callable[[Scene], bool], attempts: int = ATTEMPTS) -> Scene:
    """A smaller scene of which ``shows`` is still true, found in at most so many attempts."""
    shrinker = _Shrinker(scene, shows, attempts)
    before = None
    while before != shrinker.scene.box_count():
        before = shrinker.scene.box_count()
        shrinker.exhaust(_without_a_part)
        shrinker.delete_runs("detections")
        shrinker.delete_runs("annotations")
        shrinker.exhaust(_plainer)
    return shrinker.scene


def _rows(scene: Scene, table: str) -> list[Record]:
    rows: list[Record] = scene.detections if table == "detections" else scene.truth[table]
    return rows


def _shorter(rows: list[Record]) -> Iterator[list[Record]]:
    """Without each row in turn or, if they are many, without ever shorter runs at the two ends."""
    if len(rows) > FEW_BOXES:
        for power in reversed(range(len(rows).bit_length() - 1)):
            yield from (rows[: -(2**power)], rows[2**power :])
    elif len(rows) > 1:
        yield from (rows[:gone] + rows[gone + 1 :] for gone in range(len(rows)))


def _without_a_part(scene: Scene) -> Iterator[Scene]:
    """Without an image, a class, or a truth and the detections that start near it."""
    truths = scene.truth["annotations"]
    for table, key in [("images", "image_id"), ("categories", "category_id")]:
        for kept in _shorter(_rows(scene, table)):
            ids = {row["id"] for row in kept}
            yield scene.changed(**{table: kept}).changed(
                annotations=[truth for truth in truths if truth[key] in ids],
                detections=[found for found in scene.detections if found[key] in ids],
            )
    for gone in truths if scene.box_count() <= FEW_BOXES else ():
        x, y, w, h = gone["bbox"]
        yield scene.changed(
            annotations=[truth for truth in truths if truth is not gone],
            detections=[
                found
                for found in scene.detections
                if abs(found["bbox"][0] - x) > w / 2 or abs(found["bbox"][1] - y) > h / 2
            ],
        )


def _plainer(scene: Scene) -> Iterator[Scene]:
    """With one image or class, no flags, plain areas and ids, and short numbers near the origin."""
    truths = scene.truth["annotations"]
    for table, key in [("images", "image_id"), ("categories", "category_id")]:
        first = _rows(scene, table)[0]
        yield scene.changed(**{table: [first]}).each_box(partial(_assigned, key, first["id"]))
    for flag in ("iscrowd", "difficult"):
        yield scene.changed(annotations=[{**truth, flag: 0} for truth in truths])
    yield scene.changed(annotations=[{**truth, "area": box_area(truth)} for truth in truths])
    yield scene.changed(annotations=[{**truth, "id": n} for n, truth in enumerate(truths, 1)])
    boxes = [record["bbox"] for record in truths + scene.detections]
    left, top = (min((box[axis] for box in boxes), default=0) for axis in (0, 1))
    yield scene.each_box(partial(moved, -int(left), -int(top)))
    for digits in (None, 1, 3):
        yield scene.each_box(partial(_rounded, digits))
    if len(scores := sorted({found["score"] for found in scene.detections}, reverse=True)) < 10:
        tenths = {score: (9 - rank) / 10 for rank, score in enumerate(scores)}
        yield scene.changed(
            detections=[{**d, "score": tenths[d["score"]]} for d in scene.detections]
        )


def _assigned(key: str, value: object, record: Record) -> Record:
    return {**record, key: value}


def _rounded(digits: int | None, record: Record) -> Record:
    return with_box(record, [round(value, digits) for value in record["bbox"]])
