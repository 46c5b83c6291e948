"""How a results file numbers the classes of a truth that it was not written against.

Ultralytics' ``predictions.json`` counts from 0 up to 8.3.48, from 1 since, and by COCO's 91 ids on
COCO. The range of the ids rules some of these out, and boxes that coincide decide among the rest.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from refmap.exceptions import InputError
from refmap.formats import limits
from refmap.formats.readers.text import as_corners
from refmap.formats.readers.unjoined import Id, Label, Unjoined
from refmap.kernel.dataset import Detections, Doubles, Indices, Rows, Truths

# For each id of the detections and id of the truth, how many of their boxes coincide.
Coincidences: TypeAlias = Counter[tuple[Id | None, Id | None]]
Numbering: TypeAlias = Mapping[int, int]  # from the detections' ids to the truth's

AS_WRITTEN = "like the truth"
COCO_IDS = [n for n in range(1, 91) if n not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)]
SAMPLE, PAIRS = 2000, 2_000_000  # the best-scored detections, and the most pairs, that are tried
FEWEST, LEAD = 3, 3  # to overrule the ids as written, so many boxes, and so many times as many


def coincidences(
    truth: Unjoined[Truths], found: Unjoined[Detections], sizes: Doubles
) -> Coincidences:
    """Pairs of a confident detection and a truth of its image, of any class, at IoU 0.5."""
    image, order = found.rows.image, np.argsort(truth.rows.image, kind="stable")
    best = np.argsort(-found.rows.score, kind="stable")[:SAMPLE]
    start, stop = (
        np.searchsorted(truth.rows.image[order], image[best], s) for s in ("left", "right")
    )
    counts = np.where(np.cumsum(stop - start) <= PAIRS, stop - start, 0)
    detection = np.repeat(best, counts)
    other = order[np.arange(counts.sum()) + np.repeat(start + counts - np.cumsum(counts), counts)]

    def corners(source: Unjoined[Rows], rows: Indices) -> Doubles:
        box = as_corners(source.rows.box[rows], "xywh" if source.rows.form == "sizes" else "xyxy")
        scaled = source.relative and truth.relative != found.relative
        return box * np.tile(sizes[image[detection]], 2) if scaled else box

    a, b = corners(found, detection), corners(truth, other)
    shared = (np.minimum(a[:, 2:], b[:, 2:]) - np.maximum(a[:, :2], b[:, :2])).clip(0).prod(axis=1)
    both = (a[:, 2:] - a[:, :2]).prod(axis=1) + (b[:, 2:] - b[:, :2]).prod(axis=1)
    met = (shared > 0) & (3 * shared >= both)
    pairs = zip(found.rows.label[detection[met]], truth.rows.label[other[met]], strict=True)
    return Counter((found.classes[own].id, truth.classes[true].id) for own, true in pairs)


def renumbered(
    truth: Unjoined[Truths],
    found: Unjoined[Detections],
    evidence: Callable[[], Coincidences],
    *,
    from_ultralytics: bool,
    file_names: bool,
) -> Unjoined[Detections]:
    """The detections with the truth's ids, if exactly one of Ultralytics' numberings fits."""
    fitting = _fitting(truth, found)
    if not fitting or (AS_WRITTEN in fitting and not from_ultralytics):
        return found
    counts = evidence()
    support = {name: _support(numbering, counts) for name, numbering in fitting.items()}
    best, *others = sorted(fitting, key=lambda name: -support[name])
    if support[best] < sum(count for (own, true), count in counts.items() if own == true):
        return found  # the ids are right, but for some that the truth lacks
    start = min(label.id for label in truth.classes if isinstance(label.id, int))
    told = {AS_WRITTEN: f"from {start if truth.declared else 0} {AS_WRITTEN}"}
    for other in others:
        differ = [one for one in fitting[best] if fitting[best][one] != fitting[other][one]]
        lead, second = (sum(counts[n, fitting[k][n]] for n in differ) for k in (best, other))
        if lead >= max(FEWEST, LEAD * second) or (best == AS_WRITTEN and lead > second):
            continue
        # Only releases that count from 1 write a file name.
        if file_names and support.get("from 1") == support[best]:
            best = "from 1"
            break
        doubt = (
            f"{found.path}: its class ids fit {truth.path} whether they count"
            f" {told.get(best, best)} or {told.get(other, other)}, and too few boxes coincide to"
            f" tell; {_remedy(fitting[best])}, or {_remedy(fitting[other])}"
        )
        if AS_WRITTEN not in (best, other):
            raise InputError(doubt)
        return found.noting("classes-joined-by-id", f"{doubt}. They were taken as written.")
    numbering = fitting[best]
    first = min(numbering)
    message = (
        f"{found.path}: its class ids were read as counting {told.get(best, best)}, the one of"
        f" Ultralytics' numberings that fits: its class {first} is the truth's {numbering[first]}."
    )
    found = replace(found, classes=[Label(numbering[one], None) for one in _ids(found)])
    return found.noting(
        "classes-joined-by-id" if best == AS_WRITTEN else "class-numbering", message
    )


def _ids(found: Unjoined[Detections]) -> list[int]:
    """The classes, if they are all bare numbers."""
    ids = [c.id for c in found.classes if isinstance(c.id, int) and c.name is None]
    return ids if len(ids) == len(found.classes) else []


def _fitting(truth: Unjoined[Truths], found: Unjoined[Detections]) -> dict[str, Numbering]:
    """The different numberings under which every detected class is one of the truth's."""
    ids = _ids(found)
    known: Sequence[int] = sorted(c.id for c in truth.classes if isinstance(c.id, int))
    if not ids or not known or known[0] < 0:
        return {}
    if not truth.declared:  # a class may be detected that no label has
        last = known[-1] if max(ids) <= known[-1] + 1 else max(ids)
        known = range(min(last, limits.CLASSES) + 1)
    offered = {
        AS_WRITTEN: {one: one for one in known},
        "from 0": dict(enumerate(known)),
        "from 1": dict(enumerate(known, start=1)),
    }
    if len(known) == len(COCO_IDS) or (not truth.declared and len(known) < COCO_IDS[-1] + 1):
        places = known if truth.declared else range(len(COCO_IDS))
        offered["by COCO's 91 ids"] = dict(zip(COCO_IDS, places, strict=True))
    fitting: dict[str, Numbering] = {}
    for name, numbering in offered.items():
        used = {one: numbering[one] for one in ids if one in numbering}
        if len(used) == len(ids) and used not in fitting.values():
            fitting[name] = used
    return fitting


def _support(numbering: Numbering, counts: Coincidences) -> int:
    return sum(counts[own, true] for own, true in numbering.items())


def _remedy(numbering: Numbering) -> str:
    shifts = {true - own for own, true in numbering.items()}
    return f"give --class-offset {shifts.pop()}" if len(shifts) == 1 else "renumber them"


def helpful_shift(found: Unjoined[Detections], evidence: Callable[[], Coincidences]) -> int:
    """1 or -1, if that shift of the ids gives most coinciding boxes their truth's class, else 0."""
    if not (ids := _ids(found)):
        return 0
    counts = evidence()
    support = {shift: _support({n: n + shift for n in ids}, counts) for shift in (0, -1, 1)}
    shift = max(support, key=support.__getitem__)
    return shift if 2 * support[shift] > counts.total() else 0
