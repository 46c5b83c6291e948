"""What the four numbers of a box may mean. Arrays here have one row for each of the four."""

from itertools import permutations
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from refmap.kernel.dataset import Doubles

Meaning: TypeAlias = Literal["corners", "sizes", "centres"]

# Along one axis, from the two numbers to the two edges.
TO_EDGES: dict[Meaning, list[list[float]]] = {
    "corners": [[1, 0], [0, 1]],
    "sizes": [[1, 0], [1, 1]],
    "centres": [[1, -0.5], [1, 0.5]],
}
TO_CORNERS = {meaning: np.kron(edges, np.eye(2)) for meaning, edges in TO_EDGES.items()}
NAMES = {
    "corners": ("x1", "y1", "x2", "y2"),
    "sizes": ("x", "y", "w", "h"),
    "centres": ("cx", "cy", "w", "h"),
}
LAYOUTS: dict[Meaning, str] = {"corners": "xyxy", "sizes": "xywh", "centres": "cxcywh"}
IN_ORDER, Y_FIRST = (0, 1, 2, 3), (1, 0, 3, 2)
USUAL_ORDERS = (IN_ORDER, Y_FIRST, (0, 2, 1, 3), (2, 0, 3, 1), (0, 1, 3, 2))


class BoxReading(NamedTuple):
    """Four numbers were taken to have one meaning, and have another."""

    taken: Meaning
    meant: Meaning
    order: tuple[int, ...] = IN_ORDER  # where each of the meant numbers stands

    @property
    def changes_nothing(self) -> bool:
        return self.taken == self.meant and self.order == IN_ORDER

    def of(self, corners: Doubles) -> Doubles:
        """The corners that were meant, from those that were read."""
        if self.changes_nothing:
            return corners
        written = np.linalg.inv(TO_CORNERS[self.taken])[list(self.order)]
        meant: Doubles = TO_CORNERS[self.meant] @ written @ corners
        return meant

    def meant_text(self) -> str:
        return f"[{', '.join(NAMES[self.meant][self.order.index(at)] for at in range(4))}]"

    def taken_text(self) -> str:
        return f"[{', '.join(NAMES[self.taken])}]"


def usual_readings(written: Meaning) -> list[BoxReading]:
    """Those that tools use, plainest first; the last come of a conversion before the writing."""
    direct = [BoxReading(written, meant, order) for order in USUAL_ORDERS for meant in TO_EDGES]
    converted = [BoxReading(a, b) for a in TO_EDGES for b in TO_EDGES if a not in (written, b)]
    return sorted(direct, key=lambda reading: not reading.changes_nothing) + converted


def other_readings(written: Meaning) -> list[BoxReading]:
    orders = [order for order in permutations(range(4)) if order not in USUAL_ORDERS]
    return [BoxReading(written, meant, order) for order in orders for meant in TO_EDGES]
