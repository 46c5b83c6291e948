"""What the page shows of each class, worst class first."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from refmap.analysis.explain.by_class import costly_false_positives, worst_images
from refmap.analysis.explain.decisions import Decisions, TruthOutcome, decisions_at, truth_outcomes
from refmap.analysis.explain.operating_points import short_threshold
from refmap.formats.readers.unjoined import counted
from refmap.kernel.dataset import Boxes, Flags, Indices
from refmap.kernel.matching import Outcome
from refmap.kernel.ranking import by_class
from refmap.report.page import advice
from refmap.report.page.analyses import Analyses
from refmap.report.page.drawings import Layer, Thumbnail, Thumbnails, curve_path
from refmap.report.plots.classes import worst_first
from refmap.report.plots.curves import class_curves

IMAGES_EACH, CLASSES_DRAWN = 3, 100  # the other classes' worst images are named, not drawn


class ShownImage(NamedTuple):
    """An image in which a class goes wrong."""

    name: str
    caption: str
    drawn: Thumbnail | None


class LooseFit(NamedTuple):
    """How a class fares at a stricter threshold, which shows its loose fit."""

    threshold: float
    unmatched: int  # true positives at the lowest threshold that are none at this one
    curve: str  # an SVG path


class ClassRow(NamedTuple):
    """One class, beyond its metrics."""

    label: int
    name: str
    costs: dict[str, float]  # the AP that it loses, by kind of error
    costliest: list[str]
    why: str
    threshold: float | None  # the score that gives the best F1
    curve: str | None  # an SVG path
    loose_fit: LooseFit | None  # only where that is its costliest error
    images: list[ShownImage]


def class_rows(found: Analyses, thumbnails: Thumbnails) -> Iterator[ClassRow]:
    """Describe every class, by rising AP, and then those that have no AP."""
    result, dataset, protocol = found.result, found.result.dataset, found.result.protocol
    ranked, images = by_class(result.ranking, dataset), _ClassImages(found.decided, thumbnails)
    curves_at = cache(lambda threshold: class_curves(result, threshold))
    labels = {name: label for label, name in enumerate(dataset.classes)}
    for position, name in enumerate(dict.fromkeys([*worst_first(found.firmness), *labels])):
        label, costliest = labels[name], advice.costliest_errors(found, name)
        rows, is_drawn, loose_fit = ranked[label], position < CLASSES_DRAWN, None
        if advice.LOOSE_FIT in costliest:
            strict = decisions_at(result, advice.loose_fit_threshold(found, name))
            loose = rows[_is_true(found.decided, rows) & ~_is_true(strict, rows)]
            curve = curve_path(curves_at(strict.iou)[name], protocol)
            loose_fit = LooseFit(strict.iou, len(loose), curve)
            shown = images.loosest(loose, strict, is_drawn)
        else:
            shown = images.worst(label, rows, is_drawn)
        best, raw = found.points.best_per_class[name], curves_at(found.decided.iou).get(name)
        yield ClassRow(
            label=label,
            name=name,
            costs=advice.class_costs(found, name),
            costliest=costliest,
            why=advice.why(found, name),
            threshold=short_threshold(best, dataset.detections.score[rows], protocol),
            curve=None if raw is None else curve_path(raw, protocol),
            loose_fit=loose_fit,
            images=list(shown),
        )


def _is_true(decided: Decisions, detections: Indices) -> Flags:
    """Tell which of these detections are true positives."""
    return np.asarray(decided.matches.outcome[detections] == Outcome.TRUE_POSITIVE.value)


class _ClassImages:
    """Chooses and draws the images in which a class goes wrong."""

    def __init__(self, decided: Decisions, thumbnails: Thumbnails) -> None:
        self._decided, self._dataset, self._draw = decided, decided.result.dataset, thumbnails.draw
        self._worst, self._outcome = worst_images(decided, IMAGES_EACH), truth_outcomes(decided)
        self._is_costly = costly_false_positives(decided)

    def worst(self, label: int, ranked: Indices, is_drawn: bool) -> Iterator[ShownImage]:
        """Yield the images with the most errors of a class, whose detections are ``ranked``."""
        dataset, truths, detections = self._dataset, self._dataset.truths, self._dataset.detections
        for image, missed, false in self._worst[label]:
            name, drawn = dataset.images[image], None
            if is_drawn:
                objects = np.flatnonzero((truths.image == image) & (truths.label == label))
                outcome, own = self._outcome[objects], _in_image(detections, ranked, image)
                layers = [
                    Layer("ignored", truths, objects[outcome > TruthOutcome.MISSED]),
                    Layer("true", detections, own[_is_true(self._decided, own)]),
                    Layer("missed", truths, objects[outcome == TruthOutcome.MISSED]),
                    Layer("false", detections, own[self._is_costly[own]]),
                ]
                (drawn,) = self._draw(dataset, name, [layers])
            caption = f"{counted(missed, 'object')} not found, {counted(false, 'false positive')}"
            yield ShownImage(name, caption, drawn)

    def loosest(self, loose: Indices, strict: Decisions, is_drawn: bool) -> Iterator[ShownImage]:
        """Yield the images with most of the ``loose`` detections, each drawn with its object.

        Those are true positives at the lowest IoU threshold, and not at the stricter one of
        ``strict``. Unless ``is_drawn``, an image is only named.
        """
        dataset, truths, detections = self._dataset, self._dataset.truths, self._dataset.detections
        images, counts = np.unique(detections.image[loose], return_counts=True)
        # The chart of AP by threshold takes the place of one image.
        for image in images[np.argsort(-counts, kind="stable")][: IMAGES_EACH - 1].tolist():
            name, own, drawn = dataset.images[image], _in_image(detections, loose, image), None
            if is_drawn:
                objects = self._decided.matches.truth[own]
                layers = [Layer("object", truths, objects), Layer("false", detections, own)]
                (drawn,) = self._draw(dataset, name, [layers], close_up=True)
            lost = f"{counted(len(own), 'true positive')} lost at {strict.measure} {strict.iou}"
            yield ShownImage(name, lost, drawn)


def _in_image(boxes: Boxes, rows: Indices, image: int) -> Indices:
    """Keep those of some rows that are in one image, in their order."""
    kept: Indices = rows[boxes.image[rows] == image]
    return kept
