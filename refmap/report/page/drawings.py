"""Small drawings as SVG paths. There can be thousands, and the page's style colours them."""

import base64
import io
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from refmap.conventions import Protocol
from refmap.exceptions import InputError
from refmap.kernel.curve import Curve
from refmap.kernel.dataset import Boxes, Dataset, Float64s, Indices
from refmap.report.plots import curves
from refmap.report.plots.image.outlines import Outline, outline_of
from refmap.report.plots.image.pictures import extent_of, upright

MASK_CELLS = 48


class Layer(NamedTuple):
    """Some objects or detections that are drawn alike, the most important first."""

    style: str  # a class of the page's style sheet
    boxes: Boxes
    rows: Indices


class Thumbnail(NamedTuple):
    """A drawing of one image."""

    width: int
    height: int
    photo: int | None  # the number of the image's file on the page, if it is there
    paths: dict[str, str]  # by style
    corners: dict[str, list[list[int]]]  # by style, the top left of each shape, for a mark
    left_out: int


class Photo(NamedTuple):
    """An image file, shrunk, with the size that it had."""

    number: int
    source: str
    size: tuple[int, int]


def curve_path(curve: Curve, protocol: Protocol) -> str:
    """Outline the area under a precision-recall curve, as an SVG path in a square of 100."""
    if len(curve.recall) == 0:
        return ""
    recall, precision = curves.area_outline(curve, protocol, resolution=100)
    points = np.column_stack([np.append(0, recall), np.append(1, 1 - precision)])
    return _path(np.vstack([points, [recall[-1], 1]]) * 100) + "z"


class Thumbnails:
    """Draws images that are ``longest`` pixels long, with at ``most`` so many shapes in a layer.

    Each image file is read once, however often it is shown.
    """

    def __init__(self, protocol: Protocol, *, pictures: bool, longest: int, most: int) -> None:
        self._protocol, self._pictures, self._longest, self._most = (
            protocol,
            pictures,
            longest,
            most,
        )
        self.photos: dict[str, Photo | None] = {}  # by image; None where its file cannot be read

    def draw(
        self,
        dataset: Dataset,
        image: str,
        panels: Sequence[Sequence[Layer]],
        *,
        close_up: bool = False,
    ) -> list[Thumbnail]:
        """Draw an image once for each list of layers, all with the same view.

        The view is the image's file if that is at hand. Otherwise it holds every shape and, unless
        ``close_up``, the image's frame.
        """
        outlines = [{one.style: self._outlines(one) for one in layers} for layers in panels]
        index = dataset.images.index(image)
        photo = self._photo(dataset, index)
        frame = np.array(extent_of(dataset, index, photo and photo.size) or (0, 0))
        origin, extent = np.zeros(2), frame
        if photo is None:
            every = [one.xyxy for panel in outlines for some in panel.values() for one in some]
            origin, extent = _view(np.array(every), None if close_up else frame)
        shape = extent if photo is None else np.array(photo.size)
        size = np.maximum(np.rint(shape * self._longest / shape.max()), 1)
        scale = size / extent

        def thumbnail(layers: Sequence[Layer], by_style: dict[str, list[Outline]]) -> Thumbnail:
            paths, corners = {}, {}
            for style, some in by_style.items():
                if some:
                    paths[style] = "".join(_outline_path(one, origin, scale) for one in some)
                    top_left = (np.array([one.xyxy[:2] for one in some]) - origin) * scale
                    corners[style] = np.clip(top_left, 0, size).astype(int).tolist()
            left_out = sum(len(layer.rows[self._most :]) for layer in layers)
            number = None if photo is None else photo.number
            return Thumbnail(int(size[0]), int(size[1]), number, paths, corners, left_out)

        return list(map(thumbnail, panels, outlines))

    def _outlines(self, layer: Layer) -> list[Outline]:
        """Trace the shapes of a layer, as many of them as a small drawing can show."""
        rows = layer.rows[: self._most].tolist()
        return [outline_of(layer.boxes, row, self._protocol, MASK_CELLS) for row in rows]

    def _photo(self, dataset: Dataset, index: int) -> Photo | None:
        """Shrink an image's file to a JPEG for the page, if it is wanted and can be read."""
        name = dataset.images[index]
        path = dataset.pictures[index] if self._pictures and dataset.pictures else None
        if path and name not in self.photos:
            try:
                pixels, size = upright(path, self._longest)
            except InputError:  # The page says how many there are, and draws the boxes alone.
                self.photos[name] = None
            else:
                pixels.info.clear()  # a comment or a colour profile has no place on the page
                pixels.save(content := io.BytesIO(), "JPEG", quality=55)
                source = f"data:image/jpeg;base64,{base64.b64encode(content.getvalue()).decode()}"
                self.photos[name] = Photo(len(self.photos), source, size)
        return self.photos.get(name)


def _view(boxes: Float64s, frame: Float64s | None) -> tuple[Float64s, Float64s]:
    """Give the origin and the size of a view of ``(N, 4)`` boxes in ``xyxy`` format.

    It has a margin, is never a sliver, and also holds a ``frame`` of that width and height.
    """
    low, high = boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)
    if frame is not None:
        low, high = np.minimum(low, 0), np.maximum(high, frame)
    longest = (high - low).max() or 1
    extent = np.maximum(high - low, longest / 5) + longest / 25
    return (low + high - extent) / 2, extent


def _outline_path(outline: Outline, origin: Float64s, scale: Float64s) -> str:
    """Write a box, a mask, a polygon or a pose as an SVG path, in a thumbnail's coordinates."""
    box = outline.xyxy[[[0, 1], [2, 1], [2, 3], [0, 3]]]
    rings = outline.rings or ((box,) if len(outline.points) == 0 else ())
    closed = [f"{_path((ring - origin) * scale)}z" for ring in rings]
    limbs = [_path((limb - origin) * scale) for limb in outline.limbs]
    dots = [
        f"{_path((point - origin) * scale - 1)}h2v2h-2z" for point in outline.points[:, np.newaxis]
    ]
    return "".join([*closed, *limbs, *dots])


def _path(points: Float64s) -> str:
    """Write an SVG line through ``(N, 2)`` points, in whole relative steps, which are short."""
    whole = np.rint(np.clip(points, -1e6, 1e6)).astype(int)
    steps = [f"{dx} {dy}" for dx, dy in np.diff(whole, axis=0).tolist() if dx or dy]
    line = f"l{' '.join(steps).replace(' -', '-')}" if steps else ""
    return f"M{whole[0, 0]} {whole[0, 1]}{line}"
