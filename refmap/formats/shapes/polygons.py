"""Quadrilaterals, checked."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from refmap.formats.shapes import limits
from refmap.formats.shapes.lazy import notice_of
from refmap.formats.shapes.numbers import NumberLists, check_numbers
from refmap.formats.validate import Where, refuse_first
from refmap.kernel.dataset import Float64s
from refmap.kernel.shapes.polygons import Polygons


def read_polygons(numbers: Float64s, where: Where) -> Polygons:
    """Check rows of ``x1, y1, ..., x4, y4`` and make quadrilaterals of them.

    One whose sides cross is kept, with a notice.
    """
    check_numbers(numbers.ravel(), limits.COORDINATE, lambda i: where(i // 8))
    corners = numbers.reshape(-1, 4, 2)
    sides = np.roll(corners, -1, axis=1) - corners
    following = np.roll(sides, -1, axis=1)
    turns = sides[..., 0] * following[..., 1] - sides[..., 1] * following[..., 0]
    # A simple quadrilateral turns one way at three corners or four.
    crossed = ((turns > 0).sum(axis=1) == 2) & ((turns < 0).sum(axis=1) == 2)
    notices = notice_of(
        "self-crossing-polygon",
        crossed,
        where,
        lambda _: (
            "its sides cross, so it is not scored as the box that its corners span. List the"
            " corners in order round the box."
        ),
    )
    return Polygons(corners, notices=notices)


def parse_polygons(values: Iterable[Any], where: Where) -> Polygons:
    """Read quadrilaterals from each record's ``polygon``, a flat list of eight numbers."""
    lists = NumberLists("`polygon`", where)
    lists.add_each(values)
    numbers, lengths, _ = lists.checked(limits.COORDINATE)
    refuse_first(
        lengths != 8,
        where,
        lambda i: f"`polygon` has {lengths[i]} numbers; give four corners, [x1, y1, ..., x4, y4]",
    )
    return read_polygons(numbers, where)
