"""What each mistake does: a change to the input, or to one stage of the kernel."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from refmap.conventions import Protocol
from refmap.kernel.arithmetic import Numbers, rounded_input
from refmap.kernel.dataset import Dataset, Flags, Float64s, Rows, subset, take
from refmap.kernel.evaluate import Stages
from refmap.kernel.matching import Matches, Outcome, Roles
from refmap.kernel.overlap import Rectangles, rectangles, side
from refmap.kernel.pairs import Pairs
from refmap.kernel.ranking import Ranking, ranks_in_image
from refmap.steps import in_scope, prepare


class Setup(NamedTuple):
    """Everything that the kernel is given. A mistake turns one of these into another."""

    dataset: Dataset
    protocol: Protocol
    stages: Stages = Stages()

    def with_input(self, **tables: Any) -> "Setup":
        """Return the setup with some tables of its dataset replaced."""
        return self._replace(dataset=replace(self.dataset, **tables))

    def with_stage(self, **stages: Any) -> "Setup":
        """Return the setup with some stages of the kernel replaced."""
        return self._replace(stages=self.stages._replace(**stages))

    def narrowed(self) -> "Setup":
        """Cut the dataset to the protocol's images and classes, and clear those two conventions.

        A mistake can then move or drop images and classes without changing which were selected.
        """
        dataset = subset(self.dataset, self.protocol.images, self.protocol.classes)
        return Setup(dataset, replace(self.protocol, images=None, classes=None), self.stages)


def look_up_truths_by_id(setup: Setup) -> Setup:
    """Replace each annotation by the last one that has its id, as pycocotools' index does."""
    dataset, protocol, _ = setup
    truths, ids = dataset.truths, dataset.truths.annotation_id.tolist()
    last_holder = {key: row for row, key in enumerate(ids) if key is not None}
    fetched = np.array([last_holder.get(key, row) for row, key in enumerate(ids)], dtype=np.intp)
    if np.array_equal(fetched, np.arange(len(ids))):
        return setup
    numbered = replace(dataset, truths=replace(truths, record=np.arange(len(ids))))
    classes = None if protocol.class_agnostic else protocol.classes
    listed = subset(numbered, protocol.images, classes).truths
    by_image = listed.record[np.argsort(listed.image, kind="stable")]
    return setup.with_input(truths=take(truths, fetched[by_image]))


def skip_images_without_detections(setup: Setup) -> Setup:
    """Delete the ground truth of every image that has no detection."""
    truths, detections = setup.dataset.truths, setup.dataset.detections
    return setup.with_input(truths=_only(truths, np.isin(truths.image, detections.image)))


def skip_images_without_truth(setup: Setup) -> Setup:
    """Delete the detections of every image that has no ground truth."""
    truths, detections = setup.dataset.truths, setup.dataset.detections
    return setup.with_input(detections=_only(detections, np.isin(detections.image, truths.image)))


def skip_undetected_classes(setup: Setup) -> Setup:
    """Leave the classes that have no detection out of the evaluation."""
    narrowed = setup.narrowed()
    dataset = narrowed.dataset
    detected = [dataset.classes[label] for label in np.unique(dataset.detections.label)]
    if len(detected) == len(dataset.classes) or setup.protocol.class_agnostic:
        return setup
    return narrowed._replace(dataset=subset(dataset, None, detected))


def clear_flag(flag: str, setup: Setup) -> Setup:
    """Clear the ``difficult`` or ``crowd`` flag of every object."""
    truths = setup.dataset.truths
    cleared: dict[str, Any] = {flag: np.zeros(len(truths), dtype=bool)}
    return setup.with_input(truths=replace(truths, **cleared))


def delete_flagged(flag: str, setup: Setup) -> Setup:
    """Delete the objects that have the ``difficult`` or ``crowd`` flag."""
    truths = setup.dataset.truths
    return setup.with_input(truths=_only(truths, ~getattr(truths, flag)))


def forget_areas(setup: Setup) -> Setup:
    """Drop the stated area of every object, so that the area of its box is used."""
    truths = setup.dataset.truths
    return setup.with_input(truths=replace(truths, area=np.full(len(truths), np.nan)))


def forget_zero_areas(setup: Setup) -> Setup:
    """Drop each stated area of 0, so that the area of that object's box is used."""
    truths = setup.dataset.truths
    area = np.where(truths.area == 0, np.nan, truths.area)
    return setup.with_input(truths=replace(truths, area=area))


def drop_zero_scores(setup: Setup) -> Setup:
    """Delete the detections whose score is exactly 0, and keep those with a negative one."""
    detections = setup.dataset.detections
    score = rounded_input(detections.score, setup.protocol.arithmetic)
    return setup.with_input(detections=_only(detections, score != 0))


def cut_off_scores(keeps: Callable[[Float64s], Flags], setup: Setup) -> Setup:
    """Delete the detections whose scores fail the test ``keeps``."""
    detections = setup.dataset.detections
    return setup.with_input(detections=_only(detections, keeps(detections.score)))


def round_output(setup: Setup) -> Setup:
    """Round scores to 3 decimals and detected boxes to 1, as VOC result files have them."""
    detections = setup.dataset.detections
    score, box = _as_printed(detections.score, 3), _as_printed(detections.box, 1)
    return setup.with_input(detections=replace(detections, score=score, box=box))


def read_xyxy_as_xywh(tables: tuple[str, ...], setup: Setup) -> Setup:
    """Take the xyxy boxes of the named tables for xywh, which makes each box too large.

    ``tables`` holds ``"truths"``, ``"detections"`` or both. This imitates a file in the wrong
    layout.
    """
    for name in tables:
        boxes = getattr(setup.dataset, name)
        corners = np.stack(rectangles(boxes.box, boxes.form, Protocol())[:4], axis=1)
        setup = setup.with_input(**{name: replace(boxes, box=corners, form="sizes")})
    return setup


def clip_detections(far_edges_too: bool, setup: Setup) -> Setup:
    """Clip detected boxes at 0 and, if ``far_edges_too``, at any known size of their image."""
    dataset, detections = setup.dataset, setup.dataset.detections
    corners = np.stack(rectangles(detections.box, detections.form, Protocol())[:4], axis=1)
    clipped = np.maximum(corners, 0)
    if far_edges_too and dataset.in_pixels and dataset.image_sizes is not None:
        clipped = np.fmin(clipped, np.tile(dataset.image_sizes[detections.image], 2))
    is_moved = clipped != corners
    if not is_moved.any():
        return setup
    if detections.form == "sizes":
        clipped[:, 2:] -= clipped[:, :2]
        is_moved[:, 2:] |= is_moved[:, :2]
    box = np.where(is_moved, clipped, detections.box)  # the other numbers keep their last digits
    return setup.with_input(detections=replace(detections, box=box))


def shift_classes(step: int, setup: Setup) -> Setup:
    """Move each detection along the list of classes; one that falls off its end is lost."""
    detections = setup.dataset.detections
    shifted = replace(detections, label=detections.label + step)
    known = (shifted.label >= 0) & (shifted.label < len(setup.dataset.classes))
    return setup.with_input(detections=_only(shifted, known))


def pool_images(setup: Setup) -> Setup:
    """Move every box into the first image, as code does that knows nothing of images."""

    def pooled(boxes: Rows) -> Rows:
        return replace(boxes, image=np.zeros_like(boxes.image))

    # Resizing boxes and drawing masks need each one's own image, so those steps come first.
    setup = Setup(*prepare(setup.dataset, setup.protocol), setup.stages).narrowed()
    truths, detections = pooled(setup.dataset.truths), pooled(setup.dataset.detections)
    return setup.with_input(truths=truths, detections=detections)


def has_id_zero(dataset: Dataset) -> Flags:
    """Mark the objects whose annotation id is 0 once pycocotools has stored it as a float."""
    return np.array([key in (0, "0") for key in dataset.truths.annotation_id], dtype=bool)


def lose_matches_to_id_zero(setup: Setup) -> Setup:
    """Score a detection that matches the annotation with id 0 as if it had matched nothing."""
    zero = np.flatnonzero(has_id_zero(in_scope(setup.dataset, setup.protocol)))

    def match(preferred: Pairs, threshold: Any, roles: Roles, protocol: Protocol) -> Matches:
        """Match as usual, and then treat each true positive on id 0 as unmatched."""
        right = setup.stages.match(preferred, threshold, roles, protocol)
        lost = np.isin(right.truth, zero) & (right.outcome == Outcome.TRUE_POSITIVE.value)
        return right._replace(outcome=np.where(lost, roles.unmatched, right.outcome))

    return setup.with_stage(match=match) if len(zero) else setup


def max_detections_across_classes(setup: Setup) -> Setup:
    """Apply the max detections to all of an image's detections, not to each class's."""

    def rank(dataset: Dataset, protocol: Protocol) -> Ranking:
        """Rank as usual, but count each detection's rank among all classes of its image."""
        detections = dataset.detections
        one_class = replace(detections, label=np.zeros_like(detections.label))
        across = setup.stages.rank(replace(dataset, detections=one_class), protocol)
        return setup.stages.rank(dataset, protocol)._replace(place=across.place)

    return setup.with_stage(rank=rank)


def match_in_file_order(setup: Setup) -> Setup:
    """Let detections choose their objects in the order of the file, not by score."""

    def prefer(pairs: Pairs, ranking: Ranking, roles: Roles, protocol: Protocol) -> Pairs:
        unsorted = ranking._replace(place=np.arange(len(ranking.place)))
        return setup.stages.prefer(pairs, unsorted, roles, protocol)

    return setup.with_stage(prefer=prefer)


def rank_in_file_order(also_matching: bool, setup: Setup) -> Setup:
    """Build each curve in the order of the file and, if ``also_matching``, match so too."""

    def rank(dataset: Dataset, protocol: Protocol) -> Ranking:
        """Order each class's detections as the file lists them, whatever their scores."""
        order = np.argsort(dataset.detections.label, kind="stable")
        if also_matching:
            return Ranking(order, ranks_in_image(order, dataset), np.arange(len(order)))
        return Ranking(order, setup.stages.rank(dataset, protocol).place, np.arange(len(order)))

    return setup.with_stage(rank=rank)


def leave_sides_unclamped(setup: Setup) -> Setup:
    """Multiply an intersection's sides without raising negative ones to 0 first."""

    def intersect(a: Rectangles, b: Rectangles, protocol: Protocol) -> Numbers:
        """Multiply the two sides of each intersection, even if both are negative."""
        across = np.minimum(a.right, b.right) - np.maximum(a.left, b.left)
        down = np.minimum(a.bottom, b.bottom) - np.maximum(a.top, b.top)
        product: Numbers = side(across, protocol) * side(down, protocol)
        return product

    return setup.with_stage(intersect=intersect)


def _only(boxes: Rows, kept: Flags) -> Rows:
    """Keep the marked rows of a table, which is returned as it is if all are marked."""
    return boxes if kept.all() else take(boxes, kept)


def _as_printed(values: Float64s, decimals: int) -> Float64s:
    """Round as a format string does. NumPy scales first, which can tip a value near a half."""
    rounded = np.round(values, decimals)
    near_half = np.abs(values * 10**decimals % 1 - 0.5) < 1e-3
    rounded[near_half] = [round(value, decimals) for value in values[near_half].tolist()]
    return rounded
