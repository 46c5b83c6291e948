"""The last step of every shape's overlap."""

import numpy as np

from refmap.conventions import Protocol
from refmap.kernel.arithmetic import Numbers, numbers
from refmap.kernel.dataset import Flags


def share(
    shared: Numbers, own: Numbers, other: Numbers, crowd: Flags, protocol: Protocol
) -> Numbers:
    """Compute IoU from the area that each pair shares and the areas of its two shapes.

    Where ``crowd`` is set, the divisor is the detection's ``own`` area and not the union. See
    :clause:`masks.iou`, :clause:`polygons.iou` and :clause:`masks.crowd`.
    """
    divisor = np.where(crowd, own, own + other - shared)
    ratio = np.divide(shared, divisor, out=np.zeros_like(shared), where=divisor != 0)
    return as_overlaps(ratio, protocol)


def as_overlaps(values: Numbers, protocol: Protocol) -> Numbers:
    """Convert values to the type that the protocol compares overlaps in.

    See :clause:`arithmetic.float32`.
    """
    if protocol.arithmetic == "float32":
        return values.astype(np.float32)
    return numbers(values, protocol.arithmetic)
