"""Small drawings as SVG paths. There can be thousands, and the page's style colours them."""

import base64
import io
from functools import cache
from typing import NamedTuple

import numpy as np

from refmap.analysis.explain.by_class import costly_false_positives
from refmap.analysis.explain.decisions import Decisions, TruthOutcome, truth_outcomes
from refmap.conventions import Protocol
from refmap.exceptions import InputError
from refmap.kernel.curve import Curve
from refmap.kernel.dataset import Boxes, Doubles, Indices, group
from refmap.kernel.evaluate import Result
from refmap.kernel.matching import Outcome
from refmap.report.plots import curves
from refmap.report.plots.image.outlines import Outline, outline_of
from refmap.report.plots.image.pictures import extent_of, upright

LONGEST = 360  # pixels, of a thumbnail
MOST_OF_A_KIND, MASK_CELLS = 25, 48


class Thumbnail(NamedTuple):
    """One class in one image. ``layers`` has a path for each outcome."""

    width: int
    height: int
    picture: int | None  # the image's index, if its file is on the page
    layers: dict[str, str]
    left_out: int


class Photo(NamedTuple):
    """An image file, shrunk, with the size that it had."""

    source: str
    size: tuple[int, int]


def curve_path(curve: Curve, protocol: Protocol) -> str:
    """The area under the envelope, in a square of 100."""
    if len(curve.recall) == 0:
        return ""
    recall, precision = curves.area_outline(curve, protocol, resolution=100)
    points = np.column_stack([np.append(0, recall), np.append(1, 1 - precision)])
    return _path(np.vstack([points, [recall[-1], 1]]) * 100) + "z"


class Thumbnails:
    """Draws the images. Each file is read once, however many classes show it."""

    def __init__(self, result: Result, *, pictures: bool) -> None:
        self._dataset, self._protocol = result.dataset, result.protocol
        self._files = self._dataset.pictures if pictures else None
        self.photos: dict[int, Photo | None] = {}  # None where the file cannot be read
        self._layers = cache(_layers)

    def draw(self, decided: Decisions, image: int, label: int) -> Thumbnail:
        """The objects and the detections of one class, over the image if its file is at hand."""
        key, outlines, left_out = image * len(self._dataset.classes) + label, {}, 0
        for name, (boxes, groups, rows) in self._layers(decided).items():
            own = rows[slice(*np.searchsorted(groups, [key, key + 1]))].tolist()
            left_out += len(own[MOST_OF_A_KIND:])
            outlines[name] = [
                outline_of(boxes, row, self._protocol, MASK_CELLS) for row in own[:MOST_OF_A_KIND]
            ]
        photo = self._photo(image)
        origin, extent = (
            np.zeros(2),
            np.array(extent_of(self._dataset, image, photo and photo.size) or (0, 0)),
        )
        if photo is None:  # every box is in view, with the image's frame if that is known
            corners = np.array([one.corners for some in outlines.values() for one in some])
            origin = np.minimum(corners[:, :2].min(axis=0), 0)
            extent = np.maximum(corners[:, 2:].max(axis=0) * 1.02, extent) - origin
            extent = np.maximum(extent, (extent.max() or 1) / 5)
        shape = extent if photo is None else np.array(photo.size)
        size = np.maximum(np.rint(shape * LONGEST / shape.max()), 1)
        layers = {
            name: "".join(_outline_path(one, origin, size / extent) for one in some)
            for name, some in outlines.items()
            if some
        }
        return Thumbnail(int(size[0]), int(size[1]), image if photo else None, layers, left_out)

    def _photo(self, image: int) -> Photo | None:
        if self._files and (path := self._files[image]) and image not in self.photos:
            try:
                pixels, size = upright(path, LONGEST)
            except InputError:  # The page says how many there are, and draws the boxes alone.
                self.photos[image] = None
            else:
                pixels.info.clear()  # a comment or a colour profile has no place on the page
                pixels.save(content := io.BytesIO(), "JPEG", quality=55)
                encoded = base64.b64encode(content.getvalue()).decode()
                self.photos[image] = Photo(f"data:image/jpeg;base64,{encoded}", size)
        return self.photos.get(image)


def _layers(decided: Decisions) -> dict[str, tuple[Boxes, Indices, Indices]]:
    """For each outcome that is drawn: its table, and its rows with their groups, by group."""
    dataset, best_first = decided.result.dataset, decided.result.ranking.order
    outcome, true = truth_outcomes(decided), decided.matches.outcome == Outcome.TRUE_POSITIVE.value

    def by_group(boxes: Boxes, rows: Indices) -> tuple[Boxes, Indices, Indices]:
        groups = group(boxes, dataset)[rows]
        order = np.argsort(groups, kind="stable")
        return boxes, groups[order], rows[order]

    false = costly_false_positives(decided)
    return {
        "uncounted": by_group(dataset.truths, np.flatnonzero(outcome > TruthOutcome.MISSED)),
        "true": by_group(dataset.detections, best_first[true[best_first]]),
        "missed": by_group(dataset.truths, np.flatnonzero(outcome == TruthOutcome.MISSED)),
        "false": by_group(dataset.detections, best_first[false[best_first]]),
    }


def _outline_path(outline: Outline, origin: Doubles, scale: Doubles) -> str:
    box = outline.corners[[[0, 1], [2, 1], [2, 3], [0, 3]]]
    rings = outline.rings or ((box,) if len(outline.points) == 0 else ())
    closed = [f"{_path((ring - origin) * scale)}z" for ring in rings]
    limbs = [_path((limb - origin) * scale) for limb in outline.limbs]
    dots = [
        f"{_path((point - origin) * scale - 1)}h2v2h-2z" for point in outline.points[:, np.newaxis]
    ]
    return "".join([*closed, *limbs, *dots])


def _path(points: Doubles) -> str:
    """A line through the points, in whole and relative steps, which are the shortest to write."""
    whole = np.rint(np.clip(points, -1e6, 1e6)).astype(int)
    steps = [f"{dx} {dy}" for dx, dy in np.diff(whole, axis=0).tolist() if dx or dy]
    line = f"l{' '.join(steps).replace(' -', '-')}" if steps else ""
    return f"M{whole[0, 0]} {whole[0, 1]}{line}"
