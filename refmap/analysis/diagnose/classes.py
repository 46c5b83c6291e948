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
    """The two classes of each detection and ground-truth box that coincide."""

    found: Indices  # the detection's class
    true: Indices
    half: Flags

    def at(self, rows: Flags) -> "ClassPairs":
        """Return only these pairs."""
        return ClassPairs._make(column[rows] for column in self)

    def agree(self, meant: Indices) -> Flags:
        """Mark the pairs whose classes agree once each detected class ``n`` is ``meant[n]``."""
        agreeing: Flags = meant[self.found] == self.true
        return agreeing


def class_repair(dataset: Dataset, protocol: Protocol) -> Repair | None:
    """Find a known numbering of the classes, or a fitted one that does better on other images."""
    size = len(dataset.classes)
    if size < 2 or protocol.class_agnostic:
        return None
    seen = _coincidences(dataset.truths, dataset.detections)
    as_read, uses = seen.agree(np.arange(size)), np.bincount(dataset.detections.label, None, size)
    known = max(
        [ClassNumbering(np.arange(size)), *_known_numberings(dataset, seen)],
        key=lambda one: (seen.agree(one.meant).sum(), uses[one.meant != NOWHERE].sum()),
    )
    held_out = np.zeros(len(as_read), dtype=bool)
    for half in seen.half, ~seen.half:
        held_out[~half] = seen.at(~half).agree(_assigned(seen.at(half), known.meant))
    if clearly_better(held_out, seen.agree(known.meant)):
        chosen, agreeing = ClassNumbering(_fitted(dataset, seen, known.meant)), held_out
        how = "fitted on half of the images and tried on the other half, in turn"
    else:
        chosen, agreeing, how = known, seen.agree(known.meant), "so numbered"
    if not (clearly_better(agreeing, as_read) and _follows_the_detections(seen, chosen.meant)):
        return None
    evidence = (
        f"Of {counted(len(as_read), 'detection')} that lie on an object, the class is right for"
        f" {as_read.sum():,} as read, and for {agreeing.sum():,} when {how}."
    )
    return _described(dataset, chosen, evidence, uses)


def one_for_all(dataset: Dataset, protocol: Protocol) -> Repair | None:
    """Find one class on every detection, though they lie on other classes' objects as readily."""
    said, true = np.unique(dataset.detections.label), dataset.truths.label
    if len(said) != 1 or len(np.unique(true)) < 2 or protocol.class_agnostic:
        return None
    met = _coincidences(dataset.truths, dataset.detections).true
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


def _follows_the_detections(seen: ClassPairs, meant: Indices) -> bool:
    """Return whether the new classes are right more often than classes dealt at random would be.

    A model that guesses gains by any numbering that gives its favourite to the commonest class.
    """
    share = np.append(np.bincount(seen.true, minlength=len(meant)) / len(seen.true), 0)
    chance = share[meant[seen.found]]
    spread = np.sqrt(np.sum(chance * (1 - chance)))
    right = seen.agree(meant)
    # Where nearly all objects are of one class, no numbering can beat chance.
    clearly_all = bool(right.mean() > 0.9)
    return clearly_all or bool(right.sum() - chance.sum() > SURE_AMONG_MANY * spread)


def _coincidences(truths: Truths, detections: Detections) -> ClassPairs:
    """Return the classes of the objects that a detection lies on, and of those detections."""
    found, true = numbering.coinciding_rows(truths, detections)
    half = halves(truths.image[true], np.arange(len(true)))
    return ClassPairs(detections.label[found], truths.label[true], half)


def _ids(dataset: Dataset) -> list[int | None]:
    """Return each class's id, or else its name, as an integer, or ``None`` if it is no number."""
    stated = dataset.class_ids or [None] * len(dataset.classes)
    both = zip(stated, dataset.classes, strict=True)
    return [whole_number(name if one is None else one) for one, name in both]


def _known_numberings(dataset: Dataset, seen: ClassPairs) -> Iterator[ClassNumbering]:
    """Yield the offsets that the coinciding boxes suggest, and the numberings by position."""
    ids, names = _ids(dataset), dataset.classes
    listed = [at for at, name in enumerate(names) if name not in dataset.undeclared_classes]

    def by(table: Mapping[int, int]) -> Indices:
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


def _assigned(seen: ClassPairs, otherwise: Indices, *, complete: bool = True) -> Indices:
    """Pair the classes one to one, those whose boxes coincide most often first.

    If ``otherwise`` is right for many boxes, a class leaves it only on the word of several boxes.
    With ``complete``, a class that no box speaks for follows ``otherwise`` in any case.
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


def _fitted(dataset: Dataset, seen: ClassPairs, otherwise: Indices) -> Indices:
    """Pair the classes by their boxes, and then the classes that are left by theirs alone.

    A rare class may have lost its objects to other classes' detections in the first round.
    """
    meant = _assigned(seen, otherwise, complete=False)
    truths = take(dataset.truths, ~np.isin(dataset.truths.label, meant))
    detections = take(dataset.detections, meant[dataset.detections.label] == NOWHERE)
    more = _assigned(_coincidences(truths, detections), np.full(len(meant), NOWHERE))
    return np.where(meant == NOWHERE, more, meant)


def _described(dataset: Dataset, chosen: ClassNumbering, evidence: str, uses: Indices) -> Repair:
    """Return the repair that renumbers the classes. ``uses`` counts each class's detections."""
    names, ids, meant = dataset.classes, _ids(dataset), chosen.meant
    labels = [str(name if one is None else one) for one, name in zip(ids, names, strict=True)]
    used = np.flatnonzero((uses > 0) & (meant != NOWHERE))
    moved = sorted((at for at in used.tolist() if meant[at] != at), key=lambda at: -uses[at])
    if lost := int(uses[meant == NOWHERE].sum()):
        evidence += f" The repair leaves out {counted(lost, 'detection')} of no class it can tell."

    def target(at: int) -> str:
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
