"""What the page says about each class, worst class first."""

import math
from collections import Counter
from collections.abc import Iterator
from decimal import ROUND_FLOOR, Context, Decimal
from typing import NamedTuple

import numpy as np

from refmap.analysis.explain.by_class import BadImage, lost_to_other_classes, worst_images
from refmap.analysis.explain.decisions import decisions_at
from refmap.analysis.explain.operating_points import OperatingPoint
from refmap.api import evaluate
from refmap.conventions import Protocol
from refmap.kernel.arithmetic import rounded_input
from refmap.kernel.curve import positives
from refmap.kernel.dataset import Doubles
from refmap.kernel.ranking import by_class
from refmap.report.page import advice
from refmap.report.page.analyses import Analyses
from refmap.report.page.drawings import Thumbnail, Thumbnails, curve_path
from refmap.report.plots.classes import worst_first
from refmap.report.plots.curves import class_curves

IMAGES_EACH, CLASSES_DRAWN = 3, 100  # the other classes' worst images are named, not drawn


class ClassRow(NamedTuple):
    """One class, beyond its metrics."""

    label: int
    name: str
    truths: int  # those that count
    detections: int
    main_error: str | None
    why: str
    threshold: str | None  # the score that gives the best F1
    curve: str | None  # an SVG path
    images: list[tuple[BadImage, Thumbnail | None]]
    images_at: float | None  # the threshold of their errors, if it is not the lowest


def class_rows(found: Analyses, thumbnails: Thumbnails) -> Iterator[ClassRow]:
    """Every class, in the order of the plot of AP by class, and then those without an AP."""
    result, dataset, protocol = found.result, found.result.dataset, found.result.protocol
    curves, ranked = class_curves(result, found.decided.iou), by_class(result.ranking, dataset)
    truths = positives(found.decided.matches, dataset).tolist()
    # A loose fit is no error at the lowest threshold, so its images are chosen at the middle one.
    middle = protocol.thresholds[len(protocol.thresholds) // 2]
    # The commands beside the images say --iou, which under `match_once` matches afresh.
    matched = evaluate(dataset, protocol, iou=middle) if protocol.match_once else result
    strict = decisions_at(matched, middle)
    worst = {at: worst_images(at, IMAGES_EACH) for at in (found.decided, strict)}
    taken_for: list[Counter[str]] = [Counter() for _ in dataset.classes]
    for (predicted, true), count in lost_to_other_classes(
        found.decided, found.sorted_errors
    ).items():
        taken_for[true][dataset.classes[predicted]] = count
    labels = {name: k for k, name in enumerate(dataset.classes)}
    names = dict.fromkeys([*worst_first(found.firmness), *dataset.classes])
    for place, (name, k) in enumerate((name, labels[name]) for name in names):
        scores, drawn = dataset.detections.score[ranked[k]], place < CLASSES_DRAWN
        main_error = advice.main_error(found, name) if truths[k] else None
        at = strict if main_error == advice.LOOSE_FIT else found.decided
        yield ClassRow(
            label=k,
            name=name,
            truths=truths[k],
            detections=len(scores),
            main_error=main_error,
            why=advice.why(found, name, truths[k], len(scores), taken_for[k]),
            threshold=short_threshold(found.points.best_per_class[name], scores, protocol),
            curve=curve_path(curves[name], protocol) if name in curves else None,
            images=[
                (bad, thumbnails.draw(at, bad.image, k) if drawn else None) for bad in worst[at][k]
            ],
            images_at=None if at is found.decided else at.iou,
        )


def short_threshold(
    point: OperatingPoint | None, scores: Doubles, protocol: Protocol
) -> str | None:
    """The point's score in as few digits, from three up, as keep the same detections."""
    if point is None or point.score is None:
        return None

    def held(values: object) -> Doubles:
        return rounded_input(np.array(values), protocol.arithmetic)

    next_lower = held(scores)[held(scores) < held(point.score)].max(initial=-math.inf)
    exact = Decimal(str(point.score))
    floors = (float(Context(digits, ROUND_FLOOR).plus(exact)) for digits in range(3, 17))
    return str(next((floor for floor in floors if held(floor) > next_lower), point.score))
