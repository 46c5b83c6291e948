"""Which class is taken for which, from the protocol's own matches."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from refmap.analysis.explain.decisions import Decisions
from refmap.analysis.explain.errors import first_claims, nearest_objects
from refmap.analysis.explain.operating_points import check_score
from refmap.kernel import matching
from refmap.kernel.arithmetic import rounded_input
from refmap.kernel.matching import NO_TRUTH, Outcome

NOTHING = -1  # in place of a class: no object, or no detection


class Confusions(NamedTuple):
    """The cells of a confusion matrix that are not 0, by predicted and then true label."""

    classes: tuple[str, ...]
    cells: Counter[tuple[int, int]]

    def between_classes(self) -> list[tuple[int, int, int]]:
        """The predicted label, the true one and the count of each confusion, most common first."""
        pairs = [(*cell, n) for cell, n in self.cells.items() if NOTHING not in cell]
        return sorted((p for p in pairs if p[0] != p[1]), key=lambda p: (-p[2], p[1], p[0]))


def confusions(decided: Decisions, score: float | None) -> Confusions:
    """The matrix of the detections from ``score`` up (:clause:`operating.confusion`)."""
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

    _, other = nearest_objects(decided, np.flatnonzero(false), decided.held_to)
    other = other.at(matching.passes(other.overlap, decided.held_to, result.protocol))
    target = np.full(len(found), NO_TRUTH)
    target[other.detection] = other.truth
    paired = np.where(true, matches.truth, first_claims(result, target, unfound))[true | false]
    unfound[paired[paired != NO_TRUTH]] = False

    true_label = np.append(truths.label, NOTHING)[paired]  # NO_TRUTH reads the last
    cells = Counter(zip(found.label[true | false].tolist(), true_label.tolist(), strict=True))
    cells.update((NOTHING, label) for label in truths.label[unfound].tolist())
    return Confusions(result.dataset.classes, cells)
