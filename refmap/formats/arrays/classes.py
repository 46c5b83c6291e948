"""The classes of objects in memory, which may be labelled by number, by name, or by both.

An image's dict has the numbers under ``labels`` and the names under ``names``.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from refmap.exceptions import InputError
from refmap.formats.readers.unjoined import letters_of, some
from refmap.formats.tensors import is_whole
from refmap.formats.validate import Where, refuse_first
from refmap.kernel.dataset import Float64s, Indices

ClassNames: TypeAlias = Sequence[str] | Mapping[int, str]
Columns: TypeAlias = Mapping[str, NDArray[Any]]

LABEL_KEYS = frozenset({"labels", "names"})


def names_by_label(classes: ClassNames | None) -> dict[int, str] | None:
    """Check the ``classes`` argument, and return it as a dict in order of label.

    >>> names_by_label(["cat", "dog"])
    {0: 'cat', 1: 'dog'}
    """
    if classes is None:
        return None
    remedy = "give a list of names, or a mapping from whole-number label to name"
    if isinstance(classes, str | set) or not hasattr(classes, "__len__"):
        raise InputError(f"classes is {classes!r}; {remedy}")
    pairs = list(classes.items() if isinstance(classes, Mapping) else enumerate(classes))
    for label, name in pairs:
        if not isinstance(label, int | np.integer) or not isinstance(name, str):
            raise InputError(f"classes maps {label!r} to {name!r}; {remedy}")
    if shared := [name for name, uses in Counter(name for _, name in pairs).items() if uses > 1]:
        raise InputError(
            f"several classes are called {shared[0]!r}; give each its own name, or give a mapping"
            " that leaves out the unused labels"
        )
    return {int(label): str(name) for label, name in sorted(pairs)}


def label_columns(
    numbers: Float64s | None,
    names: NDArray[np.str_] | None,
    classes: Mapping[int, str] | None,
    where: Where,
) -> dict[str, NDArray[Any]]:
    """Check one image's class numbers and names, of which one may be ``None``.

    With ``classes``, only numbers are returned. A name then decides its object's number, since a
    model may number its classes differently from the dataset.
    """
    if classes is not None and names is not None:
        label_of = {name: label for label, name in classes.items()}
        listed = names.tolist()
        refuse_first(
            np.array([name not in label_of for name in listed], dtype=bool),
            where,
            lambda i: (
                f"the class {listed[i]!r} is not in classes, which has {some(label_of)}; add it"
                " there, or spell it as it is spelled there"
            ),
        )
        return {"labels": np.array([label_of[name] for name in listed], dtype=np.int64)}
    columns: dict[str, NDArray[Any]] = {} if names is None else {"names": names}
    if numbers is not None:
        refuse_first(
            ~is_whole(numbers),
            where,
            lambda i: f"{numbers[i]} is no label; give names, or whole numbers below 2**53",
        )
        columns["labels"] = numbers.astype(np.int64)
    if classes is not None:
        refuse_first(
            np.array([label not in classes for label in columns["labels"].tolist()], dtype=bool),
            where,
            lambda i: (
                f"the label {columns['labels'][i]} is not in classes, which names {some(classes)};"
                " a list of names counts from 0, so give a mapping from label to name if yours do"
                " not"
            ),
        )
    return columns


def shared_label_keys(
    images: Iterable[Columns], so_far: frozenset[str] = LABEL_KEYS
) -> frozenset[str]:
    """Return which of ``labels`` (class numbers) and ``names`` every object of these images has.

    Classes can be joined only by a key that all have, so it is an error if there is none.
    ``so_far`` is the answer for earlier images.
    """
    shared = so_far.intersection(*(image for image in images if len(image["boxes"])))
    if not shared:
        raise InputError(
            "some objects are labelled by class name and others by number; give classes=, which"
            " says what number each name has"
        )
    return shared


def numbered_classes(
    images: Sequence[Columns], classes: Mapping[int, str] | None
) -> tuple[tuple[str, ...], Indices]:
    """List the classes, and give the index in that list of every object of these images.

    Objects are joined by name if all have one, and otherwise by number.
    """
    filled = [image for image in images if len(image["boxes"])]
    if classes is None and filled and "names" in shared_label_keys(filled):
        names, index = np.unique(np.concatenate([i["names"] for i in filled]), return_inverse=True)
        return tuple(names.tolist()), index
    labels = np.concatenate([np.empty(0, np.int64), *(image["labels"] for image in filled)])
    if classes is None:
        classes = _names_beside_numbers(filled, np.unique(labels).tolist())
    return tuple(classes.values()), np.searchsorted(list(classes), labels)


def refuse_other_spellings(truths: Sequence[Columns], detections: Sequence[Columns]) -> None:
    """Refuse a detected class that is spelt nearly like a true class without detections.

    ``Cat`` against ``cat`` is almost surely one class, which would otherwise score 0 in silence.
    """
    true, found = (
        {name for image in images if "names" in image for name in image["names"].tolist()}
        for images in (truths, detections)
    )
    undetected = {letters_of(name): name for name in sorted(true - found)}
    for name in sorted(found - true):
        if theirs := undetected.get(letters_of(name)):
            raise InputError(
                f"the detected class {name!r} is not in the ground truth, whose {theirs!r} has no"
                " detections; spell the names alike or, if they are two classes, list both in"
                " classes="
            )


def _names_beside_numbers(images: Sequence[Columns], labels: list[int]) -> dict[int, str]:
    """Map each class number to the name that its objects give, or else to the number as text.

    A number with two names is refused. If two numbers share a name, all go by their numbers.
    """
    stated = {
        pair
        for image in images
        if "names" in image
        for pair in zip(image["labels"].tolist(), image["names"].tolist(), strict=True)
    }
    name_of = dict(stated)
    if len(name_of) < len(stated):
        label = min(label for label, name in stated if name_of[label] != name)
        raise InputError(
            f"the label {label} has several names"
            f" ({some(sorted(name for one, name in stated if one == label))}); give classes=,"
            " which says what number each name has"
        )
    names = {label: name_of.get(label, str(label)) for label in labels}
    if len(set(names.values())) < len(names):  # a name that two labels share would hide one
        return {label: str(label) for label in labels}
    return names
