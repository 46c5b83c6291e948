"""Matching the detections' classes to those of the ground truth."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from refmap.exceptions import InputError
from refmap.formats.joining.numbering import clearly_more, coinciding_rows
from refmap.formats.readers.unjoined import (
    DIAGNOSE,
    UNCLASSED,
    Label,
    Unjoined,
    counted,
    in_id_order,
    letters_of,
    some,
)
from refmap.kernel.dataset import Dataset, Detections, Indices, Notice, Rows, Truths
from refmap.spelling import option

# Gives a sentence that names an option under which more boxes agree in class, or "" if none does.
Advice: TypeAlias = Callable[[], str]


class Classes(NamedTuple):
    """The joined classes, and each box's place among them."""

    names: tuple[str, ...]
    labels: list[Label]
    undeclared: frozenset[str]
    truths: Indices
    detections: Indices
    notices: list[Notice]


def with_offset(found: Unjoined[Detections], offset: int) -> Unjoined[Detections]:
    """Add a number to each class id. A shifted id no longer has the name that it came with."""
    if not offset:
        return found
    shifted = [Label(c.id + offset, None) for c in found.classes if isinstance(c.id, int)]
    if len(shifted) < len(found.classes):
        raise InputError(
            f"{found.path}: its classes ({some(c.text() for c in found.classes)}) are not numbers,"
            f" so nothing can be added to them; leave out {option('class_offset')}"
        )
    return replace(found, classes=shifted)


def with_names(
    source: Unjoined[Rows], names: Mapping[int, str], path: str, advice: Advice | None = str
) -> Unjoined[Rows]:
    """Give names to the classes of a source that has only ids, from the list in ``path``.

    An id that the list lacks is refused, with the remedy that ``advice`` returns if an offset would
    give every id a name. If ``advice`` is ``None``, such a class stays without a name.
    """
    if any(label.name is not None for label in source.classes):
        return source
    known = {str(number): name for number, name in names.items()}
    for place, label in enumerate(source.classes):
        if advice and str(label.id) not in known:
            remedy = f"give the list that goes with these files as {option('names')}"
            if len(source.classes) > len(names):
                remedy = f"{len(source.classes):,} classes are in use, so {remedy}"
            elif _fit_if_shifted(source.classes, [Label(number, None) for number in names]):
                remedy = advice() or remedy
            raise InputError(
                f"{source.first(source.rows.label, place)}: class {label.id!r} has no name in"
                f" {path}, which names {min(names)} to {max(names)}; {remedy}"
            )
    return replace(source, classes=[Label(c.id, known.get(str(c.id))) for c in source.classes])


def declare(truth: Unjoined[Truths], names: Mapping[int, str], path: str) -> Unjoined[Truths]:
    """Make a list of names the classes of a ground truth that declares none itself."""
    if truth.declared:
        return truth
    truth = with_names(truth, names, path)
    listed = [Label(number, name) for number, name in sorted(names.items())]
    by_name = {label.name: label for label in listed}
    own = [
        by_name.get(c.name, c) if c.id is None else Label(int(c.id), c.name) for c in truth.classes
    ]
    classes = listed + sorted(set(own).difference(listed), key=Label.text)
    places = {label: place for place, label in enumerate(classes)}
    label = np.array([places[one] for one in own], dtype=np.intp)[truth.rows.label]
    return replace(truth, classes=classes, rows=replace(truth.rows, label=label), declared=True)


def join_classes(
    truth: Unjoined[Truths],
    found: Unjoined[Detections],
    offset: int | None,
    advice: Advice | None,
    *,
    foreign: bool,
) -> Classes:
    """Join by name or by id. A class that only the detections have is kept, without objects.

    ``foreign`` detections were not written against this ground truth. ``offset`` is ``None``
    where nothing has settled their numbering. Without ``advice``, no class is refused as unknown.
    """
    truth, found = _with_sole_class(truth, found), _with_sole_class(found, truth)
    by_id = _joins_by_id(truth, found, offset or 0)
    key = (lambda label: str(label.id)) if by_id else Label.text
    known = {key(c): c for c in truth.classes} if by_id else _by_name(truth, found)
    unknown = {key(label): label for label in found.classes if key(label) not in known}
    if advice and unknown and truth.classes:
        _refuse_unknown_classes(truth, found, list(unknown.values()), advice, foreign)
    joined = [known.get(key(label)) or unknown[key(label)] for label in found.classes]
    classes = _in_class_order(truth, list(unknown.values()))
    places = {label: place for place, label in enumerate(classes)}
    truths = np.array([places[label] for label in truth.classes], dtype=np.intp)
    detections = np.array([places[label] for label in joined], dtype=np.intp)
    notices = list(_renumbered(found, joined, by_id)) if truth.format == "coco" else []
    if foreign and by_id and offset is None and not notices:
        notices += _ids_equated(truth, found, advice or str)
    if unknown and truth.declared:
        message = (
            f"{found.path}: the ground truth lacks {counted(len(unknown), 'detected class')}"
            f" ({some(label.text() for label in unknown.values())}); each is kept as a class"
            f" without objects. If the ids are numbered otherwise, {DIAGNOSE}."
        )
        notices.append(Notice("undeclared-classes", message))
    names = _unique_names(classes)
    undeclared = frozenset(names[places[label]] for label in unknown.values())
    return Classes(
        names, classes, undeclared, truths[truth.rows.label], detections[found.rows.label], notices
    )


def _joins_by_id(truth: Unjoined[Truths], found: Unjoined[Detections], offset: int) -> bool:
    """Tell whether to match the detections' classes to the ground truth's by id, and not by name.

    Ids are used only if every class has one. Names win where the two sources pair ids and names
    differently, except between two COCO files that share no name. ``offset`` is the user's
    ``class_offset``: if it is set, a text file's numerals are ids, even where the ground truth has
    classes of those names.
    """
    if any(label.id is None for label in [*truth.classes, *found.classes]):
        return False
    names = {label.name for label in truth.classes}
    if any(label.name is None for label in found.classes):
        # In a text file, a class may simply be called "7".
        numerals = all(label.text() in names for label in found.classes)
        return not (found.format == "text" and numerals and not offset)
    if names == {None}:
        return not {c.name for c in found.classes} <= {c.text() for c in truth.classes}
    if set(found.classes) <= set(truth.classes):
        return True
    both_coco = truth.format == found.format == "coco"
    return both_coco and names.isdisjoint(label.name for label in found.classes)


def _with_sole_class(source: Unjoined[Rows], other: Unjoined[Any]) -> Unjoined[Rows]:
    """Give a source that states no classes the other's class, if that has exactly one."""
    if list(source.classes) == [UNCLASSED] and len(other.classes) == 1:
        return replace(source, classes=other.classes)
    return source


def _by_name(truth: Unjoined[Truths], found: Unjoined[Detections]) -> dict[str, Label]:
    """Map each class name to the class of the ground truth that it means.

    Where classes share a name, it means the one that has objects: Roboflow lists an empty
    super-category first, often under the name of a real class.
    """
    annotated = [truth.classes[place] for place in np.unique(truth.rows.label)]
    uses = Counter(label.text() for label in annotated)
    if shared := [label.text() for label in found.classes if uses[label.text()] > 1]:
        raise InputError(
            f"{truth.path}: several classes are called {shared[0]!r}, so the detections cannot be"
            " joined to them by name; give each its own name"
        )
    return {label.text(): label for label in (*truth.classes, *annotated)}


def _refuse_unknown_classes(
    truth: Unjoined[Truths],
    found: Unjoined[Detections],
    unknown: Sequence[Label],
    advice: Advice,
    foreign: bool,
) -> None:
    """Refuse detected classes that the ground truth lacks, where that is surely a mistake.

    The three signs are that no detected class is known; that a name differs only in case or
    separators from a class without detections; and that the ids of ``foreign`` detections, which
    were not written against this ground truth, would all fit if shifted by one.
    """
    if len(unknown) == len(found.classes):
        ours = [c.text() if unknown[0].name or c.id is None else c.id for c in truth.classes]
        remedy = f"spell the names alike or, if both are right, list all with {option('names')}"
        if unknown[0].name is None or truth.classes[0].name is None:
            remedy = f"give the names of the ids with {option('names')}"
        raise InputError(
            f"{found.path}: its classes ({some(c.name or c.id for c in unknown)}) never meet"
            f" those of {truth.path} ({some(ours)}); {advice() or remedy}."
            f" {DIAGNOSE}"
        )
    detected = {label.text() for label in found.classes}
    undetected = {letters_of(c.text()): c.text() for c in truth.classes if c.text() not in detected}
    for label in unknown:
        if label.name and (theirs := undetected.get(letters_of(label.name))):
            raise InputError(
                f"{found.first(found.rows.label, found.classes.index(label))}: the class"
                f" {label.name!r} is not in {truth.path}, whose {theirs!r} has no detections; spell"
                " the names alike or, if they are two classes, list both in the ground truth or"
                f" with {option('names')}"
            )
    if foreign and _fit_if_shifted(found.classes, truth.classes):
        raise InputError(
            f"{found.first(found.rows.label, found.classes.index(unknown[0]))}: the ground truth"
            f" has no class {unknown[0].id}, and the ids look off by one;"
            f" {advice() or DIAGNOSE}; or else list every class with {option('names')}"
        )


def _fit_if_shifted(classes: Sequence[Label], known: Sequence[Label]) -> bool:
    """Tell whether the classes are bare ids that would all be known if shifted by 1 or -1.

    That is the sign of one file counting its classes from 0 and the other from 1.
    """
    ids = [c.id for c in classes if isinstance(c.id, int) and c.name is None]
    theirs = {str(label.id) for label in known}
    fits = (all(str(number + shift) in theirs for number in ids) for shift in (-1, 1))
    return len(ids) == len(classes) and any(fits)


def _renumbered(found: Unjoined[Detections], joined: list[Label], by_id: bool) -> Iterator[Notice]:
    """Say so where two COCO files pair ids and names differently."""
    pairs = zip(found.classes, joined, strict=True)
    moved = [own.text() for own, theirs in pairs if own.name and theirs.name and own != theirs]
    if moved and found.format == "coco":
        yield Notice(
            "classes-joined-by-id" if by_id else "classes-joined-by-name",
            f"{found.path}: the two files list {some(moved)} differently, and classes were"
            f" joined by {'id' if by_id else 'name'}; pycocotools joins by id.",
        )


def _ids_equated(
    truth: Unjoined[Truths], found: Unjoined[Detections], advice: Advice
) -> Iterator[Notice]:
    """Say so where a COCO file's ids were equated with others, and no names confirm it.

    They are refused if most of the boxes that coincide agree in class only with an offset.
    """
    confirmed = truth.format == "coco" and all(label.name for label in found.classes)
    if "coco" in (truth.format, found.format) and found.classes and not confirmed:
        if better := advice():
            raise InputError(
                f"{found.path}: its class ids do not seem to be those of {truth.path}, since"
                f" {better}; give that, or {option('class_offset', 0)} to read them as written"
            )
        yield Notice(
            "classes-joined-by-id",
            f"{found.path}: its class ids were taken to be the ground truth's. YOLO counts from 0,"
            f" and COCO files mostly from 1; if the two differ, {DIAGNOSE}.",
        )


def _in_class_order(truth: Unjoined[Truths], unknown: list[Label]) -> list[Label]:
    """Order all the classes: as declared, or else by id or name (:clause:`dataset.records`)."""
    if truth.declared:
        return [*truth.classes, *_sorted(unknown)]
    return _sorted([*truth.classes, *unknown])


def _sorted(classes: list[Label]) -> list[Label]:
    """Sort classes by id if each has its own, and otherwise by name."""
    by_id = {label.id: label for label in classes if label.id is not None}
    if len(by_id) == len(classes):
        return [by_id[one] for one in in_id_order(by_id)]
    return sorted(classes, key=Label.text)


def _unique_names(classes: Sequence[Label]) -> tuple[str, ...]:
    """Return a distinct name for each class: one that shares its name gets its id added."""
    uses = Counter(label.text() for label in classes)
    names: dict[str, None] = {}
    for label in classes:
        name = label.text()
        while name in names or uses[name] > (name == label.text()):
            name = f"{name} (id {label.id})"
        names[name] = None
    return tuple(names)


def refuse_synonyms(dataset: Dataset, classes: Classes, path: str) -> None:
    """Refuse a detected class that is plainly another name for a class that has no detections.

    Darknet's ``motorbike`` against COCO's ``motorcycle`` would give that class an AP of 0. The sign
    is that the class's detections lie on the other's objects, far more often than on any others.
    """
    places = [place for place, name in enumerate(classes.names) if name in classes.undeclared]
    if not (unknown := [place for place in places if classes.labels[place].name]):
        return
    detection, truth = coinciding_rows(dataset.truths, dataset.detections)
    for label in unknown:
        beneath = dataset.truths.label[truth[dataset.detections.label[detection] == label]]
        for other, votes in Counter(beneath.tolist()).most_common(1):
            if clearly_more(votes, len(beneath) - votes) and other not in dataset.detections.label:
                raise InputError(
                    f"{path}: the class {classes.names[label]!r} is not in the ground truth, and"
                    f" {votes:,} of its detections lie on objects of {classes.names[other]!r},"
                    " which has no detections; name the two alike or, if they are two classes, list"
                    f" both in the ground truth or with {option('names')}"
                )
