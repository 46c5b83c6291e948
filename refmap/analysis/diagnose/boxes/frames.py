"""The image frames that preprocessing leaves boxes in: a resize, and then padding.

An image frame is the coordinate system of the model's input. In it, a point of the original image
lies at ``scale * point + offset``. Sizes, scales and offsets have one row for x and one for y.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from refmap.kernel.dataset import Float64s

FrameValues: TypeAlias = tuple[float, ...]
# From a frame's parameters and the images' sizes, to a scale, a size or an offset for each image.
SizeRule: TypeAlias = Callable[[FrameValues, Float64s], Float64s]
# What is in whole pixels: nothing; the padding; or also the resized image, whose sides are
# rounded to the nearest pixel or down.
Rounding: TypeAlias = Literal["none", "padding", "nearest", "down"]
Guess: TypeAlias = Literal["none", "factor", "inverse", "axes", "limits", "canvas", "shift"]


class Resize(NamedTuple):
    """One way to resize an image, such as to a longest side."""

    words: str
    parameters: tuple[str, ...]
    guess: Guess
    scale: SizeRule
    canvas: SizeRule | None = None  # what padding fills, or a crop leaves
    offset: SizeRule | None = None
    needs_sizes: bool = True
    whole_pixels: bool = False  # a resized picture was really made, so its sides may be rounded


class Padding(NamedTuple):
    """One way to place a resized image on a larger canvas."""

    words: str
    before: float = 0  # the share that lies on the left and on top
    stride: int = 0


class ImageFrame(NamedTuple):
    """The coordinates of a preprocessed image: a resize, a padding, and their parameters.

    Without ``values`` it stands for a family of frames, such as a letterbox to any side.
    """

    resize: Resize
    padding: Padding = Padding("")
    values: FrameValues = ()
    rounding: Rounding = "none"

    @property
    def family(self) -> "ImageFrame":
        """Return this kind of resize and padding without its numbers, such as any letterbox."""
        return ImageFrame(self.resize, self.padding)

    @property
    def needs_sizes(self) -> bool:
        """Return whether this resize and padding depend on each image's width and height."""
        return self.resize.needs_sizes or bool(self.padding.before)

    def placement(self, size: Float64s) -> tuple[Float64s, Float64s]:
        """Return the scale and the offset by which this resize and padding move an image's points.

        ``size`` has a row of widths and a row of heights. A point goes to ``scale * point +
        offset``.
        """
        resize, padding = self.resize, self.padding
        scale, offset = resize.scale(self.values, size), np.zeros((2, 1))
        if resize.offset:
            return scale, resize.offset(self.values, size)
        filled = scale * size
        if self.rounding != "none":
            filled = np.floor(filled + 1e-6) if self.rounding == "down" else np.round(filled)
            scale = scale if self.rounding == "padding" else filled / size
        if padding.stride:
            offset = (np.ceil(filled / padding.stride - 1e-9) * padding.stride - filled) / 2
        elif padding.before and resize.canvas:
            offset = (resize.canvas(self.values, size) - filled) * padding.before
        return scale, offset if self.rounding == "none" else np.floor(offset + 1e-6)

    def do(self, boxes: Float64s, size: Float64s) -> Float64s:
        """Move (4, n) xyxy boxes from the original images to the resized and padded ones."""
        scale, offset = self.placement(size)
        return np.concatenate([boxes[:2] * scale + offset, boxes[2:] * scale + offset])

    def undo(self, boxes: Float64s, size: Float64s) -> Float64s:
        """Move (4, n) xyxy boxes from the resized, padded images' pixels back to the originals'."""
        if self.resize is UNCHANGED and not self.padding.before:
            return boxes
        scale, offset = self.placement(size)
        near, far = (boxes[:2] - offset) / scale, (boxes[2:] - offset) / scale
        if self.resize in MIRRORS:
            near, far = np.where(scale < 0, far, near), np.where(scale < 0, near, far)
        return np.concatenate([near, far])

    def text(self) -> str:
        """Describe the resize and the padding, in words that follow "the boxes are"."""
        return self.resize.words.format(*self.values) + self.padding.words


def _x_and_y(values: FrameValues, size: Float64s) -> Float64s:
    """Return a resize's first two parameters as a column of x and y, or its only one as both.

    ``size`` is unused; it is there because every rule for a scale or a canvas receives it.
    """
    return np.array([values[0], values[:2][-1]], dtype=np.float64)[:, np.newaxis]


def _unit_scale(values: FrameValues, size: Float64s) -> Float64s:
    """Return the scale of an image that is not resized, which is 1 in x and in y."""
    return np.ones((2, 1))


def _longer_side(size: Float64s) -> Float64s:
    """Return each image's longer side, from rows of widths and heights."""
    longest: Float64s = np.maximum(size[0], size[1])
    return longest


def _shorter_side(size: Float64s) -> Float64s:
    """Return for each image the lesser of an x and a y value, such as its width and its height."""
    shortest: Float64s = np.minimum(size[0], size[1])
    return shortest


def _scale_to_fit(values: FrameValues, size: Float64s) -> Float64s:
    """Return the largest scale at which each image fits the width and height in ``values``."""
    return _shorter_side(_x_and_y(values, size) / size)


def _mirror(words: str, x: int, y: int) -> Resize:
    """Describe an image that is flipped along each axis whose argument, x or y, is 1."""
    flipped = np.array([[x], [y]], dtype=np.float64)
    return Resize(words, (), "none", lambda v, s: 1 - 2 * flipped, offset=lambda v, s: flipped * s)


def _resize(
    words: str, parameters: str, guess: Guess, scale: SizeRule, padded: bool = False
) -> Resize:
    """Describe a resize that makes a real picture, whose sides may be rounded to whole pixels.

    ``parameters`` has their names, separated by spaces. If ``padded``, they also give the size of
    the canvas that padding fills.
    """
    words = f"in the pixels of the image {words}"
    canvas = _x_and_y if padded else None
    return Resize(words, tuple(parameters.split()), guess, scale, canvas, whole_pixels=True)


UNCHANGED = Resize(
    "in the pixels of the image left at its size",
    (),
    "none",
    _unit_scale,
    lambda v, s: _longer_side(s),
    needs_sizes=False,
)
FRACTIONS = Resize("in fractions of the image's width and height", (), "none", lambda v, s: 1 / s)
SCALE = Resize(
    "at {:.6g} times the image's scale", ("scale",), "factor", _x_and_y, needs_sizes=False
)
SCALES = SCALE._replace(
    words="at {:.6g} times the image's scale in x and {:.6g} times in y",
    parameters=("scale_x", "scale_y"),
    guess="axes",
)
SHIFT = Resize(
    "at {:.6g} times the image's scale, shifted by {:.6g} in x and {:.6g} in y",
    ("scale", "shift_x", "shift_y"),
    "shift",
    lambda v, s: _x_and_y(v[:1], s),
    offset=lambda v, s: _x_and_y(v[1:], s),
    needs_sizes=False,
)
SQUARE = _resize("stretched to {0:.6g} x {0:.6g}", "side", "factor", lambda v, s: v[0] / s)
STRETCH = _resize(
    "stretched to {:.6g} x {:.6g}", "width height", "axes", lambda v, s: _x_and_y(v, s) / s
)
LONGEST = _resize(
    "resized to a longest side of {:.6g}", "side", "factor", _scale_to_fit, padded=True
)
SHRUNK = _resize(
    "shrunk to a longest side of at most {:.6g}",
    "side",
    "factor",
    lambda v, s: np.minimum(_scale_to_fit(v, s), 1),
    padded=True,
)
FIT = _resize(
    "resized to fit {:.6g} x {:.6g}", "width height", "limits", _scale_to_fit, padded=True
)
SHORTEST = _resize(
    "resized to a shortest side of {:.6g}",
    "side",
    "factor",
    lambda v, s: v[0] / _shorter_side(s),
    True,
)
LIMITED = _resize(
    "resized to a shortest side of {:.6g}, with the longest at most {:.6g}",
    "side limit",
    "limits",
    lambda v, s: np.minimum(v[0] / _shorter_side(s), v[1] / _longer_side(s)),
)
WIDTH = _resize("resized to a width of {:.6g}", "width", "factor", lambda v, s: v[0] / s[0])
HEIGHT = _resize("resized to a height of {:.6g}", "height", "factor", lambda v, s: v[0] / s[1])
CANVAS = _resize(
    "on a canvas of {:.6g} x {:.6g}", "width height", "canvas", _unit_scale, padded=True
)
MIRRORS = (
    _mirror("mirrored from left to right", 1, 0),
    _mirror("measured from the bottom of the image", 0, 1),
)
SQUARE_FRACTIONS = Resize(
    "in fractions of the image's longest side",
    (),
    "none",
    lambda v, s: 1 / _longer_side(s),
    _unit_scale,
)
# The rest come of undoing a resize in the wrong way.
STRETCHED_BACK = Resize(
    "scaled back as if the image had been stretched, though it was resized in proportion",
    (),
    "none",
    lambda v, s: s / _longer_side(s),
    lambda v, s: s,
)
SLIPS = (
    Resize("scaled back with width and height exchanged", (), "none", lambda v, s: s[::-1] / s),
    Resize("multiplied by the image's size, though already in pixels", (), "none", lambda v, s: s),
    Resize(
        "scaled back twice from a longest side of {:.6g}",
        ("side",),
        "inverse",
        lambda v, s: _longer_side(s) / v[0],
    ),
    Resize("scaled back twice from {0:.6g} x {0:.6g}", ("side",), "inverse", lambda v, s: s / v[0]),
)

BOTH_SIDES = Padding(" and padded on both sides (a letterbox)", 0.5)
BEFORE = Padding(" and padded on the left or on top", 1)
TO_STRIDES = [Padding(f" and padded on both sides to a multiple of {n}", 0.5, n) for n in (32, 64)]

AS_IS = ImageFrame(UNCHANGED)
# One of these fits at least some images under any frame, so they serve to choose the layout.
MAIN_FAMILIES = (
    *map(ImageFrame, (UNCHANGED, FRACTIONS, SCALE, LONGEST, SHORTEST, SQUARE, SCALES, STRETCH)),
    ImageFrame(LONGEST, BOTH_SIDES),
    ImageFrame(FIT, BOTH_SIDES),
)
FAMILIES = (
    *MAIN_FAMILIES,
    *map(
        ImageFrame, (SQUARE_FRACTIONS, STRETCHED_BACK, LIMITED, FIT, SHRUNK, WIDTH, HEIGHT, SHIFT)
    ),
    *map(ImageFrame, (*MIRRORS, *SLIPS)),
    *(ImageFrame(one, BOTH_SIDES) for one in (UNCHANGED, SQUARE_FRACTIONS, STRETCHED_BACK, SHRUNK)),
    *(ImageFrame(one, BEFORE) for one in (UNCHANGED, LONGEST, FIT)),
    *(ImageFrame(one, padding) for one in (UNCHANGED, LONGEST, SHRUNK) for padding in TO_STRIDES),
    ImageFrame(CANVAS, Padding(", in its middle", 0.5)),
    ImageFrame(SHORTEST, Padding(" and cropped to its middle square", 0.5)),
)
