"""The objects, the images and the kinds of error on which two models differ."""

from collections import Counter

import numpy as np

from refmap.analysis.diff.results import ChangedImage, ChangedObject, ErrorChange
from refmap.analysis.explain.decisions import NO_DETECTION, Decisions, finders
from refmap.analysis.explain.errors import analyse_errors
from refmap.analysis.explain.operating_points import operating_points
from refmap.analysis.figures import as_float
from refmap.analysis.uncertainty.pairing import union
from refmap.kernel.dataset import Flags
from refmap.kernel.matching import Outcome


def found_only_by(one: Decisions, other: Decisions) -> Flags:
    """Mark the objects that one model finds, at any score, and the other misses."""
    flags: Flags = (finders(one.matches) != NO_DETECTION) & (finders(other.matches) == NO_DETECTION)
    return flags


def changed_objects(finder: Decisions, objects: Flags) -> tuple[ChangedObject, ...]:
    """Describe the objects that only this one of two models finds, the best score first."""
    dataset, rows = finder.result.dataset, np.flatnonzero(objects)
    scores, truths = dataset.detections.score[finders(finder.matches)[rows]], dataset.truths
    described = (
        ChangedObject(
            image=dataset.images[truths.image[row]],
            class_name=dataset.classes[truths.label[row]],
            truth=int(truths.record[row]) + 1,
            box=tuple(truths.box[row].tolist()),
            score=score,
        )
        for row, score in zip(rows.tolist(), scores.tolist(), strict=True)
    )
    return tuple(sorted(described, key=lambda each: -each.score))


def score_of_best_f1(decided: Decisions) -> float | None:
    """Find the score from which a model's detections give the best F1, if any is right."""
    best = operating_points(decided.result, iou=decided.iou, size=decided.size).best
    return None if best is None else best.score


def changed_images(
    models: tuple[Decisions, Decisions],
    scores: tuple[float | None, float | None],
    won: tuple[ChangedObject, ...],
    lost: tuple[ChangedObject, ...],
) -> tuple[ChangedImage, ...]:
    """List the images whose objects found or false positives differ, the most changed first.

    Only false positives from each model's score in ``scores`` up are counted, since most models
    give many more at scores that nobody would use.
    """
    counts = [Counter(each.image for each in objects) for objects in (won, lost)]
    for model, score in zip(models, scores, strict=True):
        dataset, false = model.result.dataset, model.matches.outcome == Outcome.FALSE_POSITIVE.value
        if score is not None:
            false &= dataset.detections.score >= score
        counts.append(Counter(dataset.images[n] for n in dataset.detections.image[false].tolist()))
    names = union(*(model.result.dataset.images for model in models))
    images = (ChangedImage(name, *(count[name] for count in counts)) for name in names)
    return tuple(sorted((each for each in images if each.changes), key=lambda each: -each.changes))


def changed_errors(a: Decisions, b: Decisions) -> dict[str, ErrorChange]:
    """Count and cost each kind of error under both models, the largest change in cost first."""
    first, second = (analyse_errors(m.result, iou=m.iou, size=m.size).kinds for m in (a, b))
    changes = {
        kind: ErrorChange(
            first[kind].count,
            second[kind].count,
            as_float(first[kind].gain),
            as_float(second[kind].gain),
        )
        for kind in first
    }
    return dict(
        sorted(changes.items(), key=lambda c: -abs((c[1].cost_b or 0) - (c[1].cost_a or 0)))
    )
