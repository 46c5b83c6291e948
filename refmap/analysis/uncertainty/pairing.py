"""Checking that two models' datasets belong together, and lining up their names."""

from typing import Any

import numpy as np

from refmap.exceptions import InputError
from refmap.formats.readers.unjoined import some
from refmap.kernel.dataset import Dataset, Indices
from refmap.kernel.evaluate import Result


def require_same_ground_truth(a: Dataset, b: Dataset, shape: str) -> None:
    """Refuse two datasets whose objects differ, since their scores cannot be paired.

    The lists of images and classes may differ, because detections can add to them. ``shape`` is
    what the protocol scores, such as ``"mask"``; other shapes are not compared.
    """

    def facts(dataset: Dataset) -> list[Any]:
        """List the objects' boxes, shapes, areas and flags, and name their images and classes."""
        truths, images, classes = dataset.truths, dataset.images, dataset.classes
        columns = truths.box, truths.crowd, truths.difficult, truths.ignore
        shapes = truths.shapes.get(shape)
        return [
            None if shapes is None else list(map(shapes.plain, truths.record.tolist())),
            (truths.form, dataset.in_pixels),
            [images[image] for image in truths.image.tolist()],
            [classes[label] for label in truths.label.tolist()],
            np.nan_to_num(truths.area, nan=-1).tolist(),
            [None if column is None else column.tolist() for column in columns],
            [
                None if rows is None else {(images[i], classes[k]) for i, k in rows.tolist()}
                for rows in (dataset.verified, dataset.not_exhaustive)
            ],
        ]

    if facts(a) != facts(b):
        raise InputError(
            f"the two models are scored on different ground truth ({a!r} and {b!r});"
            " a paired difference needs both loaded with the same ground truth and options"
        )


def require_same_images(a: Dataset, b: Dataset) -> None:
    """Refuse two datasets that do not list the same images in the same order."""
    if a.images != b.images:
        raise InputError(
            f"the two models are scored on different images ({a!r} and {b!r});"
            " a paired difference needs both loaded with the same ground truth and options"
        )


def require_same_classes_in_mean(a: Result, b: Result) -> None:
    """Refuse results that list different classes, if every listed class counts in the mean.

    The class would lower one mean whichever images were chosen, so no interval could allow for it.
    """
    unshared = sorted(set(a.dataset.classes) ^ set(b.dataset.classes))
    if unshared and a.protocol.class_without_truth == "zero":
        raise InputError(
            f"only one of the two models has {some(unshared)} among its classes, and this protocol"
            " counts a class without objects as 0, so the two means are over different classes;"
            " list all classes with the ground truth, or remove those detections"
        )


def positions(names: tuple[str, ...], among: tuple[str, ...]) -> Indices:
    """Find where each of some images, or classes, stands in a list that has them all."""
    position = {name: n for n, name in enumerate(among)}
    return np.array([position[name] for name in names], dtype=np.int64)


def union(first: tuple[str, ...], second: tuple[str, ...]) -> tuple[str, ...]:
    """List the names of the first list, and then those that only the second has."""
    return tuple(dict.fromkeys([*first, *second]))
