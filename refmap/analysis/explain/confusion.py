"""The confusion matrix, counted from the protocol's own matches."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from refmap.analysis.explain.decisions import Decisions, decisions_at
from refmap.analysis.explain.errors import first_claims, nearest_objects
from refmap.analysis.explain.operating_points import check_score, operating_points, short_threshold
from refmap.analysis.ultralytics.confusion import confusion_matrix
from refmap.kernel import matching
from refmap.kernel.arithmetic import rounded_input
from refmap.kernel.dataset import Indices
from refmap.kernel.evaluate import Result
from refmap.kernel.matching import NO_TRUTH, Outcome
from refmap.steps.settings import release_of

NOTHING = -1  # in place of a class: no object, or no detection
OTHERS = -2  # in place of a class: all those that a drawing has no room for
YOLO_SCORE = 0.25  # the latest releases take 0.001, which buries the matrix in false positives


class Confusions(NamedTuple):
    """The cells of a confusion matrix that are not 0, by predicted and then true label."""

    classes: tuple[str, ...]
    cells: Counter[tuple[int, int]]

    def between_classes(self) -> list[tuple[int, int, int]]:
        """List each confusion as predicted label, true label and count, the most common first."""
        pairs = [(*cell, n) for cell, n in self.cells.items() if NOTHING not in cell]
        return sorted((p for p in pairs if p[0] != p[1]), key=lambda p: (-p[2], p[1], p[0]))


class CountedConfusions(NamedTuple):
    """A confusion matrix, and how it was counted."""

    matrix: Confusions
    method: str
    score: float | None  # the score threshold, or None if every detection is counted


class Grid(NamedTuple):
    """A confusion matrix that is small enough to draw."""

    labels: list[int]  # of its rows and columns: some classes, perhaps OTHERS, and NOTHING
    counts: Indices  # a row for each predicted class, and a column for each true one
    pooled: int  # the number of classes that OTHERS stands for


def pooled_grid(matrix: Confusions, most: int) -> Grid:
    """Lay out the ``most`` classes that are confused most, and pool the others in one more.

    If only one class is left over, it keeps its own row and column.
    """
    present = _most_confused_first(matrix)
    rest = present[most:] if len(present) > most + 1 else []
    labels = sorted(present[: len(present) - len(rest)])
    labels += [OTHERS, NOTHING] if rest else [NOTHING]
    position = {label: k for k, label in enumerate(labels)} | dict.fromkeys(rest, len(labels) - 2)
    counts = np.zeros((len(labels), len(labels)), dtype=np.int64)
    for (predicted, true), count in matrix.cells.items():
        counts[position[predicted], position[true]] += count
    return Grid(labels, counts, len(rest))


def _most_confused_first(matrix: Confusions) -> list[int]:
    """List the classes that occur: those of the commonest confusions, then by their errors."""
    errors: Counter[int] = Counter()
    for (predicted, true), count in matrix.cells.items():
        for label in {predicted, true} - {NOTHING}:
            errors[label] += 0 if predicted == true else count
    confused = [label for *cell, _ in matrix.between_classes() for label in cell]
    return list(dict.fromkeys([*confused, *sorted(errors, key=lambda k: (-errors[k], k))]))


def count_confusions(result: Result, score: float | None, iou: float | None) -> CountedConfusions:
    """Count a result's confusion matrix, and describe for a caption how it was counted.

    If the protocol is that of a YOLO release whose matrix is modelled, and no ``iou`` is given, the
    release's own matching is used, and ``score`` is 0.25 by default. Otherwise the result's matches
    are used (:clause:`operating.confusion`), by default from the score that gives the best F1.
    """
    decided = decisions_at(result, iou)
    check_score(score)
    protocol = replace(result.protocol, classes=None, images=None)  # the subset is taken already
    confidence = YOLO_SCORE if score is None else score
    if iou is None and (found := confusion_matrix(result.dataset, protocol, confidence)):
        label = [*range(len(found.classes)), NOTHING]
        filled = np.argwhere(found.counts).tolist()
        cells = Counter({(label[row], label[k]): found.counts[row][k] for row, k in filled})
        # For masks and poses too, the tool's matrix matches boxes.
        measure = decided.measure if protocol.shape in ("box", "polygon") else "box IoU"
        rules = release_of(protocol)
        method = (
            f"{measure} above {found.iou}, scores above {confidence},\n"
            f"as {rules.tool} {rules.since} counts"
        )
        return CountedConfusions(Confusions(found.classes, cells), method, confidence)
    if score is None:
        best = operating_points(result, iou=iou).best
        score = short_threshold(best, result.dataset.detections.score, protocol)
    kept = "all scores" if score is None else f"scores from {score}"
    method = f"{decided.measure} {decided.iou:g}, {kept}"
    return CountedConfusions(confusions(decided, score), method, score)


def confusions(decided: Decisions, score: float | None) -> Confusions:
    """Count the confusion matrix of the detections from ``score`` up.

    A false positive is paired with an unfound object of another class that it overlaps enough
    (:clause:`operating.confusion`).
    """
    check_score(score)
    result, matches = decided.result, decided.matches
    truths, found, arithmetic = (
        result.dataset.truths,
        result.dataset.detections,
        result.protocol.arithmetic,
    )
    kept = np.ones(len(found), dtype=bool)
    if score is not None:
        kept = rounded_input(found.score, arithmetic) >= rounded_input(
            np.array(score, float), arithmetic
        )
    true = kept & (matches.outcome == Outcome.TRUE_POSITIVE.value)
    false = kept & (matches.outcome == Outcome.FALSE_POSITIVE.value)
    unfound = matches.counted.copy()
    unfound[matches.truth[true]] = False

    _, other = nearest_objects(decided, np.flatnonzero(false), decided.computed_threshold)
    other = other.at(matching.passes(other.overlap, decided.computed_threshold, result.protocol))
    target = np.full(len(found), NO_TRUTH)
    target[other.detection] = other.truth
    paired = np.where(true, matches.truth, first_claims(result, target, unfound))[true | false]
    unfound[paired[paired != NO_TRUTH]] = False

    true_label = np.append(truths.label, NOTHING)[paired]  # NO_TRUTH reads the last
    cells = Counter(zip(found.label[true | false].tolist(), true_label.tolist(), strict=True))
    cells.update((NOTHING, label) for label in truths.label[unfound].tolist())
    return Confusions(result.dataset.classes, cells)
