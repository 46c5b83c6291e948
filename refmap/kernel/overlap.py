"""How much two boxes overlap."""

from typing import NamedTuple

import numpy as np

from refmap.conventions import BoxForm, Protocol, Shape
from refmap.kernel.arithmetic import Numbers, constant, numbers, rounded_input
from refmap.kernel.dataset import Boxes, Detections, Flags, Float64s, Indices, Truths, take


class Rectangles(NamedTuple):
    """Boxes as columns of edges and sides, in a protocol's arithmetic."""

    left: Numbers
    top: Numbers
    right: Numbers
    bottom: Numbers
    width: Numbers
    height: Numbers

    def at(self, rows: Indices) -> "Rectangles":
        """Select some of the boxes by index."""
        return Rectangles(*(column[rows] for column in self))


def rectangles(box: Float64s, form: BoxForm, protocol: Protocol) -> Rectangles:
    """Convert ``(N, 4)`` boxes to edges and sides, rounding as the protocol's tool does.

    ``form`` is ``"corners"`` for ``xyxy`` and ``"sizes"`` for ``xywh``. The boxes are first put
    into the tool's own form, since ``(x + w) - x`` is not always ``w``. See
    :clause:`overlap.boxes`.
    """
    x, y, u, v = numbers(box, protocol.arithmetic).T
    if form != protocol.box_form:
        u, v = (u - x, v - y) if form == "corners" else (x + u, y + v)
    x, y, u, v = (rounded_input(column, protocol.arithmetic) for column in (x, y, u, v))
    if protocol.box_form == "corners":
        return Rectangles(left=x, top=y, right=u, bottom=v, width=u - x, height=v - y)
    return Rectangles(left=x, top=y, right=x + u, bottom=y + v, width=u, height=v)


def side(length: Numbers, protocol: Protocol) -> Numbers:
    """Add 1 to a length if the protocol counts the pixels at both ends.

    See :clause:`overlap.pixel-inclusive`.
    """
    return length + 1 if protocol.pixel_inclusive else length


def area(boxes: Rectangles, protocol: Protocol) -> Numbers:
    """Compute each box's area for IoU, with the +1 if the protocol has it.

    See :clause:`overlap.area`.
    """
    product: Numbers = side(boxes.width, protocol) * side(boxes.height, protocol)
    return product


def intersection(a: Rectangles, b: Rectangles, protocol: Protocol) -> Numbers:
    """Compute the area that each box of ``a`` shares with its box of ``b``.

    See :clause:`overlap.intersection`.
    """
    width = side(np.minimum(a.right, b.right) - np.maximum(a.left, b.left), protocol)
    height = side(np.minimum(a.bottom, b.bottom) - np.maximum(a.top, b.top), protocol)
    product: Numbers = np.maximum(width, 0) * np.maximum(height, 0)
    return product


def overlap(
    shared: Numbers, detection: Rectangles, truth: Rectangles, crowd: Flags, protocol: Protocol
) -> Numbers:
    """Compute the IoU of each pair of boxes from the area that they share.

    It is ``shared / (area(detection) + area(truth) - shared + epsilon)``. Where ``crowd`` is set,
    the divisor is the detection's own area. A divisor of 0 gives 0. See :clause:`overlap.iou`,
    :clause:`overlap.epsilon` and :clause:`overlap.crowd`.
    """
    own = area(detection, protocol)
    union = own + area(truth, protocol) - shared
    divisor = np.where(crowd, own, union + constant(protocol.union_epsilon, protocol.arithmetic))
    ratio: Numbers = np.divide(shared, divisor, out=np.zeros_like(shared), where=divisor != 0)
    return ratio


def size(boxes: Rectangles) -> Numbers:
    """Compute each box's area for the area ranges, which never has the +1.

    See :clause:`overlap.size`.
    """
    product: Numbers = boxes.width * boxes.height
    return product


def own_area(boxes: Boxes, shape: Shape, protocol: Protocol) -> Numbers:
    """Measure the area of each row's box, or of its shape of the kind ``shape``.

    See :clause:`overlap.size`.
    """
    if shape == "box":
        return size(rectangles(boxes.box, boxes.form, protocol))
    sizes = boxes.shapes[shape].sizes(boxes.record)
    return rounded_input(numbers(sizes, protocol.arithmetic), protocol.arithmetic)


def detection_areas(detections: Detections, protocol: Protocol) -> Numbers:
    """Give each detection's area: as stated, or of its box or shape (:clause:`overlap.shapes`)."""
    if detections.area is not None:
        return rounded_input(numbers(detections.area, protocol.arithmetic), protocol.arithmetic)
    shape = protocol.shape
    if detections.box_stated and protocol.detection_size == "box":
        shape = "box"
    elif shape == "box" and not detections.box_stated and "mask" in detections.shapes:
        shape = "mask"
    return own_area(detections, shape, protocol)


def truth_areas(truths: Truths, protocol: Protocol) -> Numbers:
    """Give each ground-truth object's area: as stated, or else of its box or shape.

    See :clause:`overlap.size`.
    """
    unstated = np.isnan(truths.area)
    stated = numbers(np.nan_to_num(truths.area), protocol.arithmetic)
    sizes = rounded_input(stated, protocol.arithmetic)
    if unstated.any():
        shape = "box" if protocol.shape == "keypoints" else protocol.shape
        sizes[unstated] = own_area(take(truths, unstated), shape, protocol)
    return sizes
