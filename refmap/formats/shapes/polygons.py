"""Quadrilaterals, checked."""

from collections.abc import Iterable
from typing import Any

from refmap.formats.shapes import limits
from refmap.formats.shapes.numbers import NumberLists, check_numbers
from refmap.formats.validate import Where, refuse_first
from refmap.kernel.dataset import Doubles
from refmap.kernel.shapes.polygons import Polygons


def read_polygons(numbers: Doubles, where: Where) -> Polygons:
    """From a row ``x1, y1, ..., x4, y4`` for each record."""
    check_numbers(numbers.ravel(), limits.COORDINATE, lambda i: where(i // 8))
    return Polygons(numbers.reshape(-1, 4, 2))


def parse_polygons(values: Iterable[Any], where: Where) -> Polygons:
    """From each record's ``polygon``."""
    lists = NumberLists("`polygon`", where)
    lists.add_each(values)
    numbers, lengths, _ = lists.checked(limits.COORDINATE)
    refuse_first(
        lengths != 8,
        where,
        lambda i: f"`polygon` has {lengths[i]} numbers; give four corners, [x1, y1, ..., x4, y4]",
    )
    return read_polygons(numbers, where)
