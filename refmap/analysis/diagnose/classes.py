"""Classes that the detections number otherwise than the truth, seen from which boxes coincide."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from refmap.analysis.diagnose.repair import NOWHERE, Repair, renumbered, whole_number
from refmap.analysis.diagnose.sample import FEWEST_OBJECTS, HIT, SURE, lead, most_confident
from refmap.conventions import Protocol
from refmap.formats.readers.unjoined import counted
from refmap.kernel.dataset import Dataset, Doubles, Flags, Indices, take
from refmap.kernel.evaluate import evaluate
from refmap.kernel.matching import NO_TRUTH

PAIRS_AN_IMAGE = 40_000
LEAST_GAIN = 0.003
ATTESTED = 3  # coincidences; fewer do not move a class where most others stay
UNUSED_BY_COCO = (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)
COCO_IDS = [one for one in range(1, 91) if one not in UNUSED_BY_COCO]


class ClassNumbering(NamedTuple):
    """For each class as read, the truth's class that is meant, or ``NOWHERE``."""

    meant: Indices
    cause: str = "classes-renumbered"
    words: str = "classes are the truth's under another numbering"
    offset: int = 0


class ClassPairs(NamedTuple):
    """Detections that lie on a truth, whatever the classes of the two."""

    found: Indices  # the detection's class
    true: Indices
    weight: Doubles  # about 1, and more for a more confident detection
    half: Flags

    def at(self, rows: Flags) -> "ClassPairs":
        return ClassPairs._make(column[rows] for column in self)

    def agree(self, meant: Indices) -> Flags:
        agreeing: Flags = meant[self.found] == self.true
        return agreeing


def class_repair(dataset: Dataset, protocol: Protocol) -> Repair | None:
    """A known numbering that fits, unless one that is fitted does better on other images."""
    size = len(dataset.classes)
    if size < 2 or protocol.class_agnostic:
        return None
    seen = _coincidences(dataset, protocol)
    as_read, uses = seen.agree(np.arange(size)), np.bincount(dataset.detections.label, None, size)
    known = max(
        [ClassNumbering(np.arange(size)), *_known_numberings(dataset, seen)],
        key=lambda one: (seen.agree(one.meant).sum(), uses[one.meant != NOWHERE].sum()),
    )
    held_out = np.zeros(len(as_read), dtype=bool)
    for half in seen.half, ~seen.half:
        held_out[~half] = seen.at(~half).agree(_assigned(seen.at(half), known.meant))
    if lead(held_out, seen.agree(known.meant)) >= SURE:
        chosen, agreeing = ClassNumbering(_fitted(dataset, protocol, seen, known.meant)), held_out
        how = "fitted on half of the images and tried on the other half, in turn"
    else:
        chosen, agreeing, how = known, seen.agree(known.meant), "so numbered"
    if lead(agreeing, as_read) < SURE or not _follows_the_detections(seen, chosen.meant):
        return None
    evidence = (
        f"Of {counted(len(as_read), 'detection')} that lie on an object, the class is right for"
        f" {as_read.sum():,} as read, and for {agreeing.sum():,} when {how}."
    )
    return _described(dataset, chosen, evidence, uses)


def one_for_all(dataset: Dataset, protocol: Protocol) -> Repair | None:
    """One class on every detection, though they find the objects of other classes as readily."""
    said, true = np.unique(dataset.detections.label), dataset.truths.label
    if len(said) != 1 or len(np.unique(true)) < 2 or protocol.class_agnostic:
        return None
    met = _coincidences(dataset, protocol).true
    own = said[0] if said[0] in true else np.bincount(true).argmax()
    others = int(np.sum(met != own))
    if others < max(FEWEST_OBJECTS, 0.7 * len(met) * np.mean(true != own)):
        return None
    return Repair(
        cause="one-class-for-all",
        summary=f"Every detection has the class {dataset.classes[said[0]]!r}, whatever it lies on.",
        evidence=f"{len(met):,} detections lie on objects of {len(np.unique(met)):,} classes.",
        remedy="Write each detection's own class, or score against a truth with one class.",
    )


def _follows_the_detections(seen: ClassPairs, meant: Indices) -> bool:
    """Whether the new classes are right more often than classes dealt out at random would be.

    A model that guesses gains by any numbering that gives its favourite to the commonest class.
    """
    share = np.append(np.bincount(seen.true, minlength=len(meant)) / len(seen.true), 0)
    chance = share[meant[seen.found]]
    spread = np.sqrt(np.sum(chance * (1 - chance)))
    right = seen.agree(meant)
    return bool(right.mean() > 0.9 or right.sum() - chance.sum() > (SURE + 0.5) * spread)


def _coincidences(dataset: Dataset, protocol: Protocol) -> ClassPairs:
    truths, detections = dataset.truths, dataset.detections
    objects = np.bincount(truths.image, minlength=len(dataset.images))
    wanted = np.minimum(3 * objects + 5, PAIRS_AN_IMAGE // np.maximum(objects, 1) + 1)
    best = take(detections, most_confident(detections, wanted * (objects > 0))[0])
    pooled = replace(
        dataset,
        truths=replace(truths, label=np.zeros_like(truths.label)),
        detections=replace(best, label=np.zeros_like(best.label)),
    )
    plain = Protocol(
        shape=protocol.shape, sigmas=protocol.sigmas, thresholds=(HIT,), matching="free"
    )
    taken = evaluate(pooled, plain, only=["AP"]).matches["", HIT].truth
    met, truth = take(best, taken != NO_TRUTH), taken[taken != NO_TRUTH]
    weight = 0.75 + 0.5 * np.argsort(np.argsort(met.score)) / max(len(met), 1)
    images, image = np.unique(met.image, return_inverse=True)
    half = (image if len(images) >= 4 else np.arange(len(met))) % 2 == 0
    return ClassPairs(met.label, truths.label[truth], weight, half)


def _ids(dataset: Dataset) -> list[int | None]:
    stated = dataset.class_ids or [None] * len(dataset.classes)
    both = zip(stated, dataset.classes, strict=True)
    return [whole_number(name if one is None else one) for one, name in both]


def _known_numberings(dataset: Dataset, seen: ClassPairs) -> Iterator[ClassNumbering]:
    ids, names = _ids(dataset), dataset.classes
    listed = [at for at, name in enumerate(names) if name not in dataset.undeclared_classes]

    def by(table: Mapping[int | None, int]) -> Indices:
        return np.array([NOWHERE if one is None else table.get(one, NOWHERE) for one in ids])

    def places(order: Sequence[int], first: int) -> Indices:
        return by({first + place: label for place, label in enumerate(order)})

    met = ((ids[a], ids[b]) for a, b in zip(seen.found.tolist(), seen.true.tolist(), strict=True))
    gaps = Counter(b - a for a, b in met if a is not None and b is not None and a != b)
    for offset, _ in gaps.most_common(2):
        shifted = by({one - offset: at for at in listed if (one := ids[at]) is not None})
        words = f"class ids are {abs(offset)} too {'low' if offset > 0 else 'high'}"
        yield ClassNumbering(shifted, "class-offset", words, offset)
    orders = {
        "the category list": listed,
        "the alphabetical list of class names": sorted(listed, key=lambda at: names[at]),
        "the list of class ids sorted as text": sorted(listed, key=lambda at: str(ids[at])),
        "the list of classes that have objects": np.unique(dataset.truths.label).tolist(),
    }
    for name, order in orders.items():
        for first in 0, 1:
            words = f"class ids are positions in {name}, counted from {first}"
            yield ClassNumbering(places(order, first), "contiguous-class-ids", words)
    if len(listed) == len(COCO_IDS):
        words = "class ids are COCO's, 1 to 90 with gaps, where the truth numbers 80 in a row"
        yield ClassNumbering(by(dict(zip(COCO_IDS, listed, strict=True))), "coco-class-ids", words)


def _assigned(seen: ClassPairs, otherwise: Indices, *, complete: bool = True) -> Indices:
    """One to one, the best attested pairs first; ``otherwise`` decides where little is known."""
    size = len(otherwise)
    pairs, place = np.unique(seen.found * size + seen.true, return_inverse=True)
    weight = np.bincount(place, seen.weight, len(pairs))
    usual = otherwise[pairs // size] == pairs % size
    mostly_usual = weight[usual].sum() > weight.sum() / 3
    support = dict(zip(pairs.tolist(), (weight + 0.01 * usual).tolist(), strict=True))
    if mostly_usual or complete:
        for label in np.flatnonzero(otherwise != NOWHERE).tolist():
            pair = label * size + int(otherwise[label])
            support[pair] = support.get(pair, 0) + mostly_usual * (ATTESTED - 0.5)
    meant, taken = np.full(size, NOWHERE), set()
    for pair in sorted(support, key=lambda one: -support[one]):
        found, true = divmod(pair, size)
        if meant[found] == NOWHERE and true not in taken:
            meant[found] = true
            taken.add(true)
    return meant


def _fitted(dataset: Dataset, protocol: Protocol, seen: ClassPairs, otherwise: Indices) -> Indices:
    """A rare class may have lost its objects to other detections, so those left meet again."""
    meant = _assigned(seen, otherwise, complete=False)
    left = replace(
        dataset,
        truths=take(dataset.truths, ~np.isin(dataset.truths.label, meant)),
        detections=take(dataset.detections, meant[dataset.detections.label] == NOWHERE),
    )
    more = _assigned(_coincidences(left, protocol), np.full(len(meant), NOWHERE))
    return np.where(meant == NOWHERE, more, meant)


def _described(dataset: Dataset, numbering: ClassNumbering, evidence: str, uses: Indices) -> Repair:
    names, ids, meant = dataset.classes, _ids(dataset), numbering.meant
    labels = [str(name if one is None else one) for one, name in zip(ids, names, strict=True)]
    used = np.flatnonzero((uses > 0) & (meant != NOWHERE))
    moved = sorted((at for at in used.tolist() if meant[at] != at), key=lambda at: -uses[at])
    if lost := int(uses[meant == NOWHERE].sum()):
        evidence += f" The repair leaves out {counted(lost, 'detection')} of no class it can tell."

    def target(at: int) -> str:
        return labels[at] if labels[at] == names[at] else f"{labels[at]} ({names[at]})"

    shown = sorted(moved[:3], key=lambda at: (ids[at] or 0, labels[at]))
    examples = ", ".join(f"{labels[at]} -> {target(meant[at])}" for at in shown)
    examples += ", and so on" * (len(moved) > 3)
    return Repair(
        cause=numbering.cause,
        summary=f"The detections' {numbering.words}.",
        evidence=evidence,
        remedy=f"Renumber the detections' classes: {examples}.",
        apply=lambda one: renumbered(one, "label", meant),
        parameters={"classes": {labels[at]: labels[meant[at]] for at in used.tolist()}},
        options={"class_offset": numbering.offset} if numbering.offset else {},
        least_gain=LEAST_GAIN,
    )
