"""What the four numbers of a box may mean. Arrays here have one row for each of the four."""

from itertools import permutations
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from refmap.kernel.dataset import Float64s

Layout: TypeAlias = Literal["corners", "sizes", "centres"]

# Along one axis, from the two numbers to the two edges.
TO_EDGES: dict[Layout, list[list[float]]] = {
    "corners": [[1, 0], [0, 1]],
    "sizes": [[1, 0], [1, 1]],
    "centres": [[1, -0.5], [1, 0.5]],
}
TO_XYXY = {layout: np.kron(edges, np.eye(2)) for layout, edges in TO_EDGES.items()}
FROM_XYXY = {layout: np.linalg.inv(matrix) for layout, matrix in TO_XYXY.items()}
NAMES = {
    "corners": ("x1", "y1", "x2", "y2"),
    "sizes": ("x", "y", "w", "h"),
    "centres": ("cx", "cy", "w", "h"),
}
OPTION_VALUES: dict[Layout, str] = {"corners": "xyxy", "sizes": "xywh", "centres": "cxcywh"}
IN_ORDER, Y_FIRST = (0, 1, 2, 3), (1, 0, 3, 2)
USUAL_ORDERS = (IN_ORDER, Y_FIRST, (0, 2, 1, 3), (2, 0, 3, 1), (0, 1, 3, 2))


class Mixup(NamedTuple):
    """A box's four numbers were taken to be in one layout, and were meant in another."""

    taken: Layout
    meant: Layout
    order: tuple[int, ...] = IN_ORDER  # where each of the meant numbers stands

    @property
    def changes_nothing(self) -> bool:
        """Return whether the boxes were read as they were meant."""
        return self.taken == self.meant and self.order == IN_ORDER

    def undo(self, boxes: Float64s) -> Float64s:
        """Repair (4, n) xyxy boxes that were read in the wrong layout, and return them as xyxy."""
        if self.changes_nothing:
            return boxes
        meant: Float64s = TO_XYXY[self.meant] @ FROM_XYXY[self.taken][list(self.order)] @ boxes
        return meant

    def meant_text(self) -> str:
        """Spell the layout that was meant, such as ``[y, x, h, w]``."""
        return f"[{', '.join(NAMES[self.meant][self.order.index(at)] for at in range(4))}]"

    def taken_text(self) -> str:
        """Spell the layout that was assumed, such as ``[x, y, w, h]``."""
        return f"[{', '.join(NAMES[self.taken])}]"


def usual_mixups(written: Layout) -> list[Mixup]:
    """List the common ways to misread the boxes of a file whose format has the layout ``written``.

    The file may hold another layout, perhaps with y first. The last entries come of a wrong
    conversion before the file was written.
    """
    direct = [Mixup(written, meant, order) for order in USUAL_ORDERS for meant in TO_EDGES]
    converted = [Mixup(a, b) for a in TO_EDGES for b in TO_EDGES if a not in (written, b)]
    return [one for one in direct + converted if not one.changes_nothing]


def rare_mixups(written: Layout) -> list[Mixup]:
    """List the misreadings of a box whose four numbers are in an order that no tool uses."""
    orders = [order for order in permutations(range(4)) if order not in USUAL_ORDERS]
    return [Mixup(written, meant, order) for order in orders for meant in TO_EDGES]
