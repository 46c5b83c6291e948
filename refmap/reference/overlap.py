"""How much two boxes overlap."""

from dataclasses import dataclass

from refmap.conventions import Protocol
from refmap.reference.arithmetic import Number, constant, decimal, given
from refmap.reference.dataset import Box, Detection, GroundTruth


@dataclass(frozen=True)
class Rectangle:
    """A box with both its corners and its width and height, as the formulas need them."""

    x1: Number
    y1: Number
    x2: Number
    y2: Number
    w: Number
    h: Number


def rectangle(box: Box, protocol: Protocol) -> Rectangle:
    """Convert a box to the protocol's form, then derive the rest (:clause:`overlap.boxes`)."""
    x1, y1, u, v = (decimal(n) if protocol.arithmetic == "exact" else n for n in box.numbers)
    if box.form != protocol.box_form:
        u, v = (x1 + u, y1 + v) if box.form == "sizes" else (u - x1, v - y1)
    x1, y1, u, v = (given(n, protocol) for n in (x1, y1, u, v))
    if protocol.box_form == "corners":
        return Rectangle(x1, y1, x2=u, y2=v, w=u - x1, h=v - y1)
    return Rectangle(x1, y1, x2=x1 + u, y2=y1 + v, w=u, h=v)


def side(length: Number, protocol: Protocol) -> Number:
    """Add 1 to a length if the protocol counts both ends (:clause:`overlap.pixel-inclusive`)."""
    return length + 1 if protocol.pixel_inclusive else length


def area(a: Rectangle, protocol: Protocol) -> Number:
    """Multiply a box's width by its height (:clause:`overlap.area`)."""
    return side(a.w, protocol) * side(a.h, protocol)


def intersection(a: Rectangle, b: Rectangle, protocol: Protocol) -> Number:
    """Measure the area that two boxes share (:clause:`overlap.intersection`)."""
    width = side(min(a.x2, b.x2) - max(a.x1, b.x1), protocol)
    height = side(min(a.y2, b.y2) - max(a.y1, b.y1), protocol)
    return max(width, 0) * max(height, 0)


def iou(a: Rectangle, b: Rectangle, protocol: Protocol) -> Number:
    """Divide the intersection by the union (:clause:`overlap.iou`, :clause:`overlap.epsilon`)."""
    shared = intersection(a, b, protocol)
    union = area(a, protocol) + area(b, protocol) - shared
    divisor = union + constant(protocol.union_epsilon, protocol)
    return shared / divisor if divisor else 0


def crowd_overlap(detection: Rectangle, crowd: Rectangle, protocol: Protocol) -> Number:
    """Measure the share of a detection's area that lies on a crowd (:clause:`overlap.crowd`)."""
    own = area(detection, protocol)
    return intersection(detection, crowd, protocol) / own if own else 0


def overlap(detection: Detection, truth: GroundTruth, crowd: bool, protocol: Protocol) -> Number:
    """Compute the number that matching compares with the threshold (:clause:`overlap.shapes`).

    For boxes it is the IoU, or with a crowd the share of the detection that lies on it. Other
    shapes supply their own.
    """
    if detection.shape is not None:
        return detection.shape.overlap(detection, truth, crowd, protocol)
    a, b = rectangle(detection.box, protocol), rectangle(truth.box, protocol)
    return crowd_overlap(a, b, protocol) if crowd else iou(a, b, protocol)


def size(item: GroundTruth | Detection, protocol: Protocol) -> Number:
    """Give the area that makes something small, medium or large (:clause:`overlap.size`).

    A stated area comes first. A box's area never has the +1 here.
    """
    if item.area is not None:
        return given(item.area, protocol)
    if item.shape is not None and not has_size_of_box(item, protocol):
        return given(item.shape.size(), protocol)
    box = rectangle(item.box, protocol)
    return box.w * box.h


def has_size_of_box(item: GroundTruth | Detection, protocol: Protocol) -> bool:
    """Whether an item that has a shape takes its area from its box (:clause:`overlap.shapes`)."""
    if isinstance(item, GroundTruth):
        return protocol.shape == "keypoints"
    return item.box_stated and protocol.detection_size == "box"
