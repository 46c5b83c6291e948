"""Refusals that every source of boxes shares. ``where(i)`` names row ``i`` in a message."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from refmap.conventions import BoxForm
from refmap.exceptions import InputError
from refmap.formats import limits
from refmap.kernel.dataset import Flags, Float64s

Where: TypeAlias = Callable[[int], str]

REMOVE = "correct or remove it"


def refuse_first(wrong: Flags, where: Where, complaint: Callable[[int], str]) -> None:
    """Refuse the first row that is wrong, and say how many others are."""
    if wrong.any():
        row, others = int(wrong.argmax()), int(wrong.sum()) - 1
        more = f" ({others:,} more like it)" if others else ""
        raise InputError(f"{where(row)}: {complaint(row)}{more}")


def check_coordinates(box: Float64s, where: Where) -> None:
    """Refuse boxes that are not finite, or are too large to multiply."""
    _check_magnitude(box, "box", limits.COORDINATE, where)


def check_boxes(box: Float64s, form: BoxForm, where: Where, *, remedy: str = REMOVE) -> None:
    """Refuse boxes that are not finite, are too large to multiply, or have a negative size."""
    check_coordinates(box, where)
    least_x, least_y = box[:, :2].T if form == "corners" else (0, 0)
    read_as = "corners x1, y1, x2, y2" if form == "corners" else "a point, a width and a height"
    refuse_first(
        (box[:, 2] < least_x) | (box[:, 3] < least_y),
        where,
        lambda i: f"the box {box[i].tolist()}, read as {read_as}, has a negative size; {remedy}",
    )


def check_fractions(box: Float64s, where: Where, remedy: str) -> None:
    """Refuse boxes that claim to be fractions of an image, and are far too large for that."""
    check_coordinates(box, where)
    refuse_first(
        np.abs(box).max(axis=1) > limits.FRACTION,
        where,
        lambda i: f"the box should be normalised, but reaches {np.abs(box[i]).max():g}; {remedy}",
    )


def check_scores(score: Float64s, where: Where) -> None:
    """Refuse scores that are not finite, or exceed the limit that keeps them finite in float32."""
    _check_magnitude(score, "score", limits.MAGNITUDE, where)


def check_areas(area: Float64s, where: Where) -> None:
    """Refuse stated areas that are negative or not finite. Pass 0 where none is stated."""
    _check_magnitude(area, "area", limits.MAGNITUDE, where)
    refuse_first(area < 0, where, lambda i: f"the area {area[i]} is negative; correct or remove it")


def _check_magnitude(values: Float64s, what: str, limit: float, where: Where) -> None:
    """Refuse the first row with a value that is not finite or lies past the limit."""
    if -limit <= values.min(initial=0) and values.max(initial=0) <= limit:  # false for NaN
        return
    within = np.abs(values) <= limit

    def complaint(row: int) -> str:
        finite = np.isfinite(values[row]).all()
        fault = f"is past the limit of {limit:g}" if finite else "is not finite"
        return f"the {what} {values[row].tolist()} {fault}; correct or remove it"

    refuse_first(np.count_nonzero(~within.reshape(len(values), -1), axis=1) > 0, where, complaint)
