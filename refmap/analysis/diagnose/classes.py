"""Classes that the detections number otherwise than the ground truth.

The evidence and the usual numberings are those that ``load`` uses. This module adds the numberings
that ``load`` would never assume, and any one-to-one renumbering that the boxes show.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from refmap.analysis.diagnose.evidence import (
    FEWEST,
    SURE_AMONG_MANY,
    clearly_better,
)
from refmap.analysis.diagnose.repair import NOWHERE, Repair, renumbered, whole_number
from refmap.analysis.diagnose.sample import halves
from refmap.conventions import Protocol
from refmap.formats.joining import numbering
from refmap.formats.readers.unjoined import counted
from refmap.kernel.dataset import Dataset, Detections, Flags, Indices, Truths, take


class ClassNumbering(NamedTuple):
    """For each class as read, the ground truth's class that is meant, or ``NOWHERE``."""

    meant: Indices
    cause: str = "classes-renumbered"
    words: str = "the ground truth's under another numbering"  # completes "the class ids are ..."
    offset: int = 0


class ClassPairs(NamedTuple):
    """The class of the detection and of the object, in each pair whose boxes coincide."""

    found: Indices  # the detection's class
    true: Indices
    half: Flags

    def at(self, rows: Flags) -> "ClassPairs":
        """Keep the flagged pairs of a detected and a true class."""
        return ClassPairs._make(column[rows] for column in self)

    def agree(self, meant: Indices) -> Flags:
        """Mark the pairs whose classes agree once each detected class ``n`` is ``meant[n]``."""
        agreeing: Flags = meant[self.found] == self.true
        return agreeing


def class_repair(dataset: Dataset, protocol: Protocol) -> Repair | None:
    """Find out whether the detections number the classes otherwise, and return the repair.

    It prefers a usual numbering, such as an offset of 1. An arbitrary one is chosen only if it does
    clearly better on images that it was not fitted on. It returns ``None`` unless the new classes
    clearly agree with the ground truth more often than those that were read.
    """
    size = len(dataset.classes)
    if size < 2 or protocol.class_agnostic:
        return None
    seen = _coinciding_classes(dataset.truths, dataset.detections)
    as_read, uses = seen.agree(np.arange(size)), np.bincount(dataset.detections.label, None, size)
    known = max(
        [ClassNumbering(np.arange(size)), *_known_numberings(dataset, seen)],
        key=lambda one: (seen.agree(one.meant).sum(), uses[one.meant != NOWHERE].sum()),
    )
    held_out = np.zeros(len(as_read), dtype=bool)
    for half in seen.half, ~seen.half:
        held_out[~half] = seen.at(~half).agree(_assign_classes(seen.at(half), known.meant))
    if clearly_better(held_out, seen.agree(known.meant)):
        chosen, agreeing = ClassNumbering(_fit_class_mapping(dataset, seen, known.meant)), held_out
        how = "a renumbering that was fitted on the other half of the images"
    else:
        chosen, agreeing, how = known, seen.agree(known.meant), "this renumbering"
    if not (clearly_better(agreeing, as_read) and _beats_random_classes(seen, chosen.meant)):
        return None
    evidence = (
        f"Of {counted(len(as_read), 'detection')} that lie on an object, the class is right for"
        f" {as_read.sum():,} as the files stand, and for {agreeing.sum():,} after {how}."
    )
    return _renumbering_repair(dataset, chosen, evidence, uses)


def one_for_all(dataset: Dataset, protocol: Protocol) -> Repair | None:
    """Report that every detection has one class, though they lie on objects of all classes.

    It returns ``None`` if the detections mostly keep to one class's objects, as those of a detector
    for one class do. The fault cannot be undone.
    """
    said, true = np.unique(dataset.detections.label), dataset.truths.label
    if len(said) != 1 or len(np.unique(true)) < 2 or protocol.class_agnostic:
        return None
    met = _coinciding_classes(dataset.truths, dataset.detections).true
    own = said[0] if said[0] in true else np.bincount(true).argmax()
    others = int(np.sum(met != own))
    if others < max(FEWEST, 0.7 * len(met) * np.mean(true != own)):
        return None
    return Repair(
        cause="one-class-for-all",
        summary=f"Every detection has the class {dataset.classes[said[0]]!r}, whatever it lies on.",
        evidence=f"{len(met):,} detections lie on objects of {len(np.unique(met)):,} classes.",
        remedy="Write each detection's own class, or score against a ground truth with one class.",
    )


def _beats_random_classes(seen: ClassPairs, meant: Indices) -> bool:
    """Return whether renumbered detections have the right class more often than chance would give.

    Detected class ``n`` becomes ``meant[n]``. The test is needed because a model that guesses gains
    by any numbering that gives its favourite class to the commonest objects. A numbering that is
    right in over 90% of the pairs always passes.
    """
    share = np.append(np.bincount(seen.true, minlength=len(meant)) / len(seen.true), 0)
    chance = share[meant[seen.found]]
    spread = np.sqrt(np.sum(chance * (1 - chance)))
    right = seen.agree(meant)
    # Where nearly all objects are of one class, no numbering can beat chance.
    clearly_all = bool(right.mean() > 0.9)
    return clearly_all or bool(right.sum() - chance.sum() > SURE_AMONG_MANY * spread)


def _coinciding_classes(truths: Truths, detections: Detections) -> ClassPairs:
    """Return the detected and the true class of each detection and object whose boxes coincide.

    These pairs are the evidence of how the detections number the classes.
    """
    found, true = numbering.coinciding_rows(truths, detections)
    half = halves(truths.image[true], np.arange(len(true)))
    return ClassPairs(detections.label[found], truths.label[true], half)


def _integer_ids(dataset: Dataset) -> list[int | None]:
    """Return each class's id, or else its name, as an integer, or ``None`` if it is no number."""
    stated = dataset.class_ids or [None] * len(dataset.classes)
    both = zip(stated, dataset.classes, strict=True)
    return [whole_number(name if one is None else one) for one, name in both]


def _known_numberings(dataset: Dataset, seen: ClassPairs) -> Iterator[ClassNumbering]:
    """Yield the usual ways in which detections number the classes otherwise than the ground truth.

    They are the two offsets that most coinciding boxes show, positions in a list of the classes
    counted from 0 or 1, and COCO's ids with gaps.
    """
    ids, names = _integer_ids(dataset), dataset.classes
    listed = [at for at, name in enumerate(names) if name not in dataset.undeclared_classes]

    def by(table: Mapping[int, int]) -> Indices:
        """Look up each class's id in a table of ids to classes; a missing id gives ``NOWHERE``."""
        return np.array([NOWHERE if one is None else table.get(one, NOWHERE) for one in ids])

    met = ((ids[a], ids[b]) for a, b in zip(seen.found.tolist(), seen.true.tolist(), strict=True))
    gaps = Counter(b - a for a, b in met if a is not None and b is not None and a != b)
    for offset, _ in gaps.most_common(2):
        shifted = by({one - offset: at for at in listed if (one := ids[at]) is not None})
        words = f"{abs(offset)} too {'low' if offset > 0 else 'high'}"
        yield ClassNumbering(shifted, "class-offset", words, offset)
    orders = {
        "the category list": listed,
        "the alphabetical list of class names": sorted(listed, key=lambda at: names[at]),
        "the list of class ids sorted as text": sorted(listed, key=lambda at: str(ids[at])),
        "the list of classes that have objects": np.unique(dataset.truths.label).tolist(),
    }
    for name, order in orders.items():
        for first in 0, 1:
            usual = numbering.positions(order, first, name)
            yield ClassNumbering(by(usual.table), "contiguous-class-ids", usual.words)
    if len(listed) == len(numbering.COCO_IDS):
        words = "COCO's, 1 to 90 with gaps, where the ground truth numbers 80 in a row"
        yield ClassNumbering(by(numbering.coco_ids(listed).table), "coco-class-ids", words)


def _assign_classes(seen: ClassPairs, otherwise: Indices, *, complete: bool = True) -> Indices:
    """Map detected classes one to one to true classes, greedily by how often their boxes coincide.

    ``otherwise`` is the mapping to fall back on. If it is right for many boxes, a class leaves it
    only when several boxes say so. With ``complete``, a class that has no coinciding box follows
    ``otherwise`` even if that is seldom right, unless another class has taken its partner. A class
    that gets no partner maps to ``NOWHERE``.
    """
    votes = Counter(zip(seen.found.tolist(), seen.true.tolist(), strict=True))
    is_trusted = numbering.LEAD * seen.agree(otherwise).sum() > len(seen.true)
    usual = {(found, true) for found, true in enumerate(otherwise.tolist()) if true != NOWHERE}
    if is_trusted or complete:
        votes.update(dict.fromkeys(sorted(usual), numbering.FEWEST - 1 if is_trusted else 0))
    meant, taken = np.full(len(otherwise), NOWHERE), set()
    for found, true in sorted(votes, key=lambda pair: (-votes[pair], pair not in usual)):
        if meant[found] == NOWHERE and true not in taken:
            meant[found] = true
            taken.add(true)
    return meant


def _fit_class_mapping(dataset: Dataset, seen: ClassPairs, otherwise: Indices) -> Indices:
    """Map each detected class to the true class whose objects it lies on, in two rounds.

    A rare class may lose its objects to other classes' detections in the first round. So the second
    uses only the detections and objects of the classes that still have no partner.
    """
    meant = _assign_classes(seen, otherwise, complete=False)
    truths = take(dataset.truths, ~np.isin(dataset.truths.label, meant))
    detections = take(dataset.detections, meant[dataset.detections.label] == NOWHERE)
    more = _assign_classes(_coinciding_classes(truths, detections), np.full(len(meant), NOWHERE))
    return np.where(meant == NOWHERE, more, meant)


def _renumbering_repair(
    dataset: Dataset, chosen: ClassNumbering, evidence: str, uses: Indices
) -> Repair:
    """Build the repair that renumbers the detections' classes, with a few examples for the user.

    ``uses`` counts each class's detections, so that the examples are the commonest classes.
    """
    names, ids, meant = dataset.classes, _integer_ids(dataset), chosen.meant
    labels = [str(name if one is None else one) for one, name in zip(ids, names, strict=True)]
    used = np.flatnonzero((uses > 0) & (meant != NOWHERE))
    moved = sorted((at for at in used.tolist() if meant[at] != at), key=lambda at: -uses[at])
    if lost := int(uses[meant == NOWHERE].sum()):
        evidence += f" The repair leaves out {counted(lost, 'detection')} of no class it can tell."

    def target(at: int) -> str:
        """Spell a class's id, followed by its name if that is different."""
        return labels[at] if labels[at] == names[at] else f"{labels[at]} ({names[at]})"

    shown = sorted(moved[:3], key=lambda at: (ids[at] or 0, labels[at]))
    examples = ", ".join(f"{labels[at]} -> {target(meant[at])}" for at in shown)
    if len(moved) > len(shown):
        examples += ", and so on"
    return Repair(
        cause=chosen.cause,
        summary=f"The detections' class ids are {chosen.words}.",
        evidence=evidence,
        remedy=f"Renumber the detections' classes: {examples}.",
        apply=lambda one: renumbered(one, "label", meant),
        parameters={"classes": {labels[at]: labels[meant[at]] for at in used.tolist()}},
        options={"class_offset": chosen.offset} if chosen.offset else {},
        # A detector may well confuse a few pairs of classes throughout an image.
        may_be_partial=chosen.cause != "classes-renumbered" and len(moved) > 2,
    )
