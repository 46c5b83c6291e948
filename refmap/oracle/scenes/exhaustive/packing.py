"""Many small scenes in one evaluation, arranged so that errors do not cancel in the means.

Most scenes get a class of their own, so each class's AP is one scene's. Where an evaluator gives a
value for each class, no difference can then cancel another.

Most evaluators give only means, so a pack holds only scenes that have the same right answer. An
error that raises one scene and lowers its counterpart, as a wrong rule for ties does, therefore
shows in two packs and cancels in neither. To hide, an error would have to move scenes with equal
answers up and down by equal sums, in every metric and in every pack that it touches.

A class costs pycocotools ten times what an image does, so pairs of one object and one detection get
an image each and share a class. At each threshold all the pairs of a pack match, or none does. An
evaluator that loses some matches at one threshold and gains as many at another has the right AR,
but not the right AP: one false positive is ranked first, which makes AP grow faster than in
proportion to the matches, so that only all or none reach the right sum.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from refmap.conventions import Protocol
from refmap.kernel.evaluate import evaluate
from refmap.oracle.scenes.exhaustive.family import (
    Family,
    SmallScene,
    detection,
    ground_truth,
    score_at,
)
from refmap.oracle.scenes.scene import Record, Scene
from refmap.oracle.scenes.shapes import with_shapes

ORIGIN = "every small scene"
MOST_CLASSES = 32
MOST_PAIRS = 64  # one false positive does its work for fewer than 100 pairs
MOST_DETECTIONS = 200  # classes share their images, and LVIS scores 300 detections of an image
# A class that joins every pack of boxes. With it no pack is without objects or detections, on which
# many evaluators fail, and a class that should leave the mean cannot count as 0 unseen.
COMPANION = SmallScene([ground_truth([601, 601, 10, 10])], [detection([601, 601, 10, 10])])


@dataclass(frozen=True, eq=False)
class Pack:
    """Some scenes of one family, all with the same right answer."""

    family: Family  # with only the scenes of this pack
    protocol: Protocol

    @cached_property
    def scene(self) -> Scene:
        """The one scene that holds all the small scenes of the pack."""
        if not self.family.are_pairs:
            return self._as_one_scene(self.family.scenes)
        pairs = [
            SmallScene(objects, [{**found, "score": score_at(rank)}])
            for rank, (objects, [found]) in enumerate(self.family.scenes, start=1)
        ]
        false_positive = SmallScene([], self.family.scenes[0].detections)
        family = self.family._replace(scenes=[false_positive, *pairs])
        return _with_lvis_lists(image_each(family), self.protocol)

    def unpack(self) -> list[Scene]:
        """Return each small scene alone, to find one on which the evaluator differs."""
        return [self._as_one_scene([scene]) for scene in self.family.scenes]

    def _as_one_scene(self, scenes: list[SmallScene]) -> Scene:
        """Join small scenes into one with a class each; boxes get one perfect class more."""
        if self.protocol.shape == "box" and not self.family.are_pairs:
            scenes = [*scenes, COMPANION]
        return _with_lvis_lists(class_each(self.family._replace(scenes=scenes)), self.protocol)


def pack_family(family: Family, protocol: Protocol) -> list[Pack]:
    """Pack a set of small scenes into few evaluations, each of scenes with the same right answer.

    An evaluator's errors on different scenes are then unlikely to cancel in its means.
    """
    # Without these rules, no class affects another, and the scenes need no lists of classes.
    apart = replace(protocol, image_cap=None, verified_only=False, class_sets=())
    answers = evaluate(class_each(family).dataset(), apart).per_class
    by_answer = defaultdict(list)
    for number, scene in enumerate(family.scenes, start=1):
        by_answer[tuple(answers[f"class{number}"].values())].append(scene)

    most = MOST_PAIRS if family.are_pairs else MOST_CLASSES
    return [
        Pack(family._replace(scenes=batch), protocol)
        for scenes in by_answer.values()
        for batch in _batches(scenes, most)
    ]


def class_each(family: Family) -> Scene:
    """Join a set of small scenes into one, in which class n holds scene n, counting from 1."""
    return _join_scenes(family, "category_id")


def image_each(family: Family) -> Scene:
    """Join a set of small scenes of one image each into one, in which image n holds scene n."""
    return _join_scenes(family, "image_id")


def _join_scenes(family: Family, key: str) -> Scene:
    """Join a set of small scenes into one, using each one's number as its image or class id."""
    annotations: list[Record] = []
    results: list[Record] = []
    for number, (objects, detections) in enumerate(family.scenes, start=1):
        ids = {"category_id": 1, key: number}
        for record in objects:
            annotations.append({"id": len(annotations) + 1, **record, **ids})
        results += [{**record, **ids} for record in detections]

    height, width = family.image_size
    images = sorted({record["image_id"] for record in annotations + results})
    classes = sorted({record["category_id"] for record in annotations + results})
    truth = {
        "info": {},
        "images": [
            {"id": n, "file_name": f"{n}.jpg", "width": width, "height": height} for n in images
        ],
        "categories": [{"id": n, "name": f"class{n}"} for n in classes],
        "annotations": annotations,
    }
    return Scene(truth, results, ORIGIN)


def _with_lvis_lists(scene: Scene, protocol: Protocol) -> Scene:
    """Add to a scene the lists and frequencies of classes that LVIS needs, if the protocol does."""
    return with_shapes(scene, replace(protocol, shape="box"))


def _batches(scenes: Sequence[SmallScene], most: int) -> Iterator[list[SmallScene]]:
    """Yield the scenes in order, at most ``most`` at a time, and fewer if they are large."""
    largest = max(1, *(len(scene.detections) for scene in scenes))
    size = max(1, min(most, MOST_DETECTIONS // largest))
    for start in range(0, len(scenes), size):
        yield list(scenes[start : start + size])
