"""What a probe is written with: boxes, scenes made of them, and the question that they put.

Most questions compare scenes with each other. If a doubtful detection gives the same answer as a
perfect one, it was matched, however the evaluator goes on to integrate and average. So a probe
reads its own choice whatever the other choices are, even those that refmap does not know.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from random import Random
from typing import Any, NamedTuple

from refmap.analysis.variants.variant import Variant
from refmap.conventions import Protocol
from refmap.kernel.evaluate import metrics_of
from refmap.oracle.comparison import MetricComparison
from refmap.oracle.scenes.builder import Bbox, SceneBuilder
from refmap.oracle.scenes.scene import Record, Scene, framed, moved
from refmap.oracle.scenes.shapes import is_valid, with_shapes

ORIGIN = "probe"
WIDTH, HEIGHT = 1000, 20  # of the box that a probe varies; a pixel more hardly moves its IoU
FIRST_SCORE = 0.99


class Question(NamedTuple):
    """Scenes that tell the values of some conventions and mistakes apart.

    A variant fits if, within each group, it gives equal answers to just those scenes to which the
    evaluator does. With ``by_value`` it must give the evaluator's very numbers.
    """

    groups: Sequence[Sequence[Scene]]
    values: Mapping[str, Sequence[Any]] = {}  # those to try, where they are not the table's
    metrics: Sequence[str] = ()  # those to read, if not the main one
    by_value: bool = False

    @property
    def scenes(self) -> list[Scene]:
        """The scenes of all groups, each once."""
        return list(dict.fromkeys(scene for group in self.groups for scene in group))


NOT_ASKED = Question([])  # every variant fits it


def truth(box: Bbox, image: int = 1, label: int = 1, **fields: Any) -> list[Record]:
    """Describe one xywh ground-truth box, as a list that can be added to other parts of a scene."""
    return [{"box": box, "image": image, "label": label, **fields}]


def detection(
    box: Bbox, image: int = 1, label: int = 1, score: float | None = None
) -> list[Record]:
    """Describe one xywh detection for a scene. Without a score it ranks in the order of listing."""
    return [{"box": box, "image": image, "label": label, "score": score}]


def slot(number: int) -> Bbox:
    """Return the xywh box at a numbered place in a row of small boxes that do not overlap.

    The row lies to the right of the box of width ``WIDTH`` that a probe varies.
    """
    return [2 * WIDTH + 2 * HEIGHT * number, 0, HEIGHT, HEIGHT]


def hit(number: int, image: int = 1, label: int = 1, score: float | None = None) -> list[Record]:
    """Describe a true positive for a scene: an object in a numbered slot, and a detection on it."""
    return truth(slot(number), image, label) + detection(slot(number), image, label, score)


def miss(number: int, image: int = 1, label: int = 1, score: float | None = None) -> list[Record]:
    """Describe a detection in a numbered slot: a false positive, unless an object is there."""
    return detection(slot(number), image, label, score)


@dataclass
class Bench:
    """Makes a probe's scenes, given what the earlier probes have shown: the ``variant`` so far."""

    comparison: MetricComparison
    variant: Variant
    made: dict[str, Scene] = field(default_factory=dict)  # so that no scene is asked twice

    @property
    def protocol(self) -> Protocol:
        """The conventions found so far."""
        return self.variant.protocol

    @property
    def thresholds(self) -> tuple[float, ...]:
        """The IoU thresholds behind the evaluator's main metric."""
        metrics = metrics_of(self.protocol)
        return metrics.get(self.comparison.metrics[0], metrics["AP"]).thresholds

    def builder(self, seed: int = 0) -> SceneBuilder:
        """Start a scene under the conventions found, with LVIS's lists if they are needed."""
        protocol = self.protocol
        if self.comparison.protocol.verified_only:
            protocol = replace(protocol, verified_only=True)
        return SceneBuilder(Random(seed), protocol)

    def scene(
        self,
        *parts: list[Record],
        first_hit: bool = True,
        last_hit: bool = True,
        classes: int = 1,
        image_side: int | None = None,
    ) -> Scene:
        """Build a probe's scene of these boxes, between a hit ranked first and one ranked last.

        The first hit gives every curve a start. The last makes a false positive cost something.
        With ``image_side``, each image is a square of that size, even if boxes lie outside it.
        """
        boxes = [box for part in parts for box in part]
        right = int(max((box["box"][0] + box["box"][2] for box in boxes), default=0))
        first, last = ([right + n * HEIGHT, 0, HEIGHT, HEIGHT] for n in (1, 3))
        step = 0.01 if len(boxes) < 20 else 0.001
        builder, score = self.builder(), FIRST_SCORE
        builder.classes = list(range(1, classes + 1))
        if first_hit:
            builder.truth(first)
            builder.detect(first, score=score)
        for box in boxes:
            if "score" not in box:
                builder.truth(**box)
                continue
            score = round(score - step, 3) if box["score"] is None else min(score, box["score"])
            own = score if box["score"] is None else box["score"]
            builder.detect(box["box"], box["image"], box["label"], own)
        if last_hit:
            builder.truth(last)
            builder.detect(last, score=round(score - step, 3))
        scene = builder.scene(ORIGIN)
        if image_side:
            size = {"width": image_side, "height": image_side}
            scene = scene.each("images", lambda image: {**image, **size})
        return self.readable(scene)

    def at_the_origin(self, *parts: list[Record], image_side: int | None = None) -> Scene:
        """Build a scene whose first hit is a sliver along the y axis, and that has no last hit.

        It serves before it is known how boxes are read: at the origin, xyxy and xywh are the same.
        Without that hit, a curve that starts at its first point would have no area.
        """
        sliver = [0, 0, 1, image_side or WIDTH]
        first = truth(sliver) + detection(sliver)
        return self.scene(first, *parts, first_hit=False, last_hit=False, image_side=image_side)

    def pair(self, iou: float, width: float = WIDTH, height: float = HEIGHT) -> Scene:
        """Build a scene with one detection inside one object, at the given IoU.

        The odd digits go to the ground truth, since some evaluators round the detections.
        """
        extra = int(self.protocol.pixel_inclusive)
        found = width * min(self.thresholds)
        found = round(found) if width >= HEIGHT else found
        return self.scene(
            truth([0, 0, round(found / iou, 12 if width >= 1 else 30) - extra, height - extra]),
            detection([0, 0, found - extra, height - extra]),
        )

    def readable(self, scene: Scene) -> Scene:
        """Rewrite a scene so that an evaluator known to misread classes or boxes reads it as meant.

        Equal scenes come back as one object, so that none is asked twice.
        """
        settings = {made.name: made.setting for made in self.variant.mistakes}
        if step := settings.get("class-off-by-one"):
            scene = with_shapes(_classes_shifted_back(scene, int(step)), self.comparison.protocol)
        if tables := settings.get("corners-as-sizes"):
            scene = _for_xyxy_read_as_xywh(scene, tables)
        return self.made.setdefault(repr((scene.truth, scene.detections)), scene)

    def same(self, one: Scene, other: Scene, metric: str | None = None) -> bool | None:
        """Return whether the evaluator gives two scenes the same value of a metric.

        That is its main metric by default. It is ``None`` if either scene gets no answer.
        """
        comparison, metric = self.comparison, metric or self.comparison.metrics[0]
        for scene in one, other:
            # Boxes are always valid, and reading each step of a bisection would double its cost.
            is_usable = self.protocol.shape == "box" or is_valid(scene, self.protocol)
            if not comparison.may_ask or not is_usable or not comparison.actual(scene):
                return None
        first, second = (comparison.actual(scene)[metric] or 0 for scene in (one, other))
        return comparison.same(first, second)


def _classes_shifted_back(scene: Scene, step: int) -> Scene:
    """Offset a scene's class ids to cancel an evaluator that adds ``step`` to each detection's."""
    classes = sorted(scene.rows("categories"), key=lambda category: category["id"])
    new = classes[-1]["id"] + 1
    scene = scene.changed(categories=[*classes, {**classes[-1], "id": new, "name": f"class{new}"}])
    table = "annotations" if step > 0 else "detections"
    return scene.each(table, lambda box: {**box, "category_id": box["category_id"] + 1})


def _for_xyxy_read_as_xywh(scene: Scene, tables: str) -> Scene:
    """Rewrite a scene's boxes to cancel an evaluator that reads x2 and y2 as width and height.

    ``tables`` says which boxes it misreads. The scene moves left of and above the origin, since
    only there can a box's x2 equal the width that is meant.
    """
    boxes = [record["bbox"] for record in scene.truths + scene.detections]
    across, down = (-int(max(box[axis] for box in boxes)) for axis in (0, 1))
    scene = scene.each_box(lambda record: moved(across, down, record))

    def stretched(record: Record) -> Record:
        x, y, w, h = record["bbox"]
        return {**record, "bbox": [x, y, max(w - x, 0), max(h - y, 0)]}

    if tables != "detections":
        scene = scene.each("annotations", stretched)
    return framed(scene if tables == "truths" else scene.each("detections", stretched))
