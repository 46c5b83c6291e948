"""One image's boxes, drawn by outcome."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import Patch, Rectangle
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Bbox
from PIL import Image, ImageOps

from refmap.analysis.explain.explain import explain
from refmap.exceptions import InputError
from refmap.kernel.dataset import Doubles
from refmap.kernel.evaluate import Result
from refmap.report.plots import canvas
from refmap.report.plots.canvas import BLUE, GREY, INK, ORANGE, PURPLE, VERMILION
from refmap.report.plots.marks import Mark, image_marks

MOST_LISTED = 12  # up to here the legend has a line for each box
MOST_TAGS = 40
NESTING, TAG_SIZE, TAG_HEIGHT = 3.5, 8, 13.5  # points


class Look(NamedTuple):
    """How an outcome is drawn. Line, fill and tag tell each apart without its colour."""

    colour: str
    line: Any
    tag: str
    hatch: str | None = None


TRUTH_LOOKS = {
    "found": Look(GREY, "-", ""),
    "missed": Look(ORANGE, "-", "missed", "////"),
    "difficult": Look(PURPLE, "-.", "difficult", ".."),
    "crowd": Look(PURPLE, "-.", "crowd", "xx"),
}
LOOKS = {
    **TRUTH_LOOKS,
    "true positive": Look(BLUE, "-", "TP"),
    "false positive": Look(VERMILION, (0, (3, 1.5)), "FP"),
    "absorbed": Look(INK, (0, (1, 1.2)), "absorbed"),
    "past the cap": Look(GREY, (0, (1, 3)), "capped"),
}


def image_boxes(
    result: Result,
    image: str | int,
    *,
    iou: float | None = None,
    picture: str | os.PathLike[str] | None = None,
    min_score: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw one image's truths and detections by outcome, over the file ``picture`` if given.

    ``iou`` is one of the result's thresholds, by default the lowest. ``min_score`` hides the
    detections that score less; it changes no outcome.
    """
    if min_score is not None and np.isnan(min_score):
        raise InputError("min_score is nan; give a number, such as 0.5")
    dataset, explanation = result.dataset, explain(result, image=image, iou=iou)
    every = image_marks(explanation, result)
    marks = [m for m in every if m.score is None or min_score is None or m.score >= min_score]
    pixels = None if picture is None else _upright(picture)
    extent = Bbox([(0, 0), pixels.size if dataset.in_pixels else (1, 1)]) if pixels else None
    view = _view(marks, extent)
    aspect = pixels.height / pixels.width if pixels and not dataset.in_pixels else 1.0
    entries = _legend(marks)
    if ax is None:
        width = canvas.WIDTH if pixels is None and _is_simple(marks, view) else 8.0
        height = min(aspect * view.height / view.width, 0.9) * (width - 0.5)
        ax = canvas.blank(width, height + 1.0 + 0.2 * len(entries))

    title = f"Image {canvas.shortened(str(image), 28)} at IoU {explanation.iou:g}"
    if result.protocol.pixel_inclusive:
        title += ", sides with the +1"
    if hidden := len(every) - len(marks):
        title += f"\n{hidden:,} scored under {min_score:g} and not drawn"
    if pixels is not None and extent is not None:
        ax.imshow(np.asarray(pixels), extent=(0, extent.x1, extent.y1, 0))
    _set_stage(ax, title, view, aspect)
    if _draw(ax, marks, over_picture=pixels is not None):
        entries.append((Patch(visible=False), "Shared edges are drawn slightly apart."))
    if not marks:
        return canvas.say_instead(ax, "no boxes")
    canvas.legend_below(ax, entries, drop=18)
    return ax


def _upright(path: str | os.PathLike[str]) -> Image.Image:
    """The picture as a viewer shows it, which is how it was annotated."""
    try:
        with Image.open(path) as stored:
            return ImageOps.exif_transpose(stored).convert("RGB")
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(
            f"{path}: cannot be read as a picture ({error}); name an image file, such as a JPEG"
        ) from None


def _view(marks: Sequence[Mark], picture: Bbox | None) -> Bbox:
    """What the axes show: every box, with the picture or else a margin."""
    if not marks:
        return picture or Bbox.unit()
    corners = np.array([mark.corners for mark in marks])
    low, high = corners[:, :2].min(axis=0), corners[:, 2:].max(axis=0)
    if picture is not None:
        return Bbox.union([picture, Bbox([low, high])])
    longest = float(np.max(high - low)) or 1.0
    half = np.maximum((high - low) / 2, longest * np.array([0.4, 0.1])) + longest * 0.1
    return Bbox([(low + high) / 2 - half, (low + high) / 2 + half])


def _is_simple(marks: Sequence[Mark], view: Bbox) -> bool:
    """Whether the boxes are few, and large enough that tags leave them in sight."""
    wide = [mark for mark in marks if mark.corners[2] - mark.corners[0] > view.width / 5]
    return len(marks) <= min(MOST_LISTED, 2 * len(wide))


def _set_stage(ax: Axes, title: str, view: Bbox, aspect: float) -> None:
    canvas.frame(ax, title)
    if not ax.images:
        ax.grid(color=canvas.FAINT, linewidth=0.5)
    ax.set(xlim=(view.x0, view.x1), ylim=(view.y1, view.y0))
    ax.set_aspect(aspect, anchor="W")
    ax.ticklabel_format(useOffset=False, scilimits=(-5, 9))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=view.width > 3))


def _style(kind: str, over_picture: bool) -> dict[str, Any]:
    """Truths are thin-edged areas, and detections thick outlines."""
    look = LOOKS[kind]
    style: dict[str, Any] = {"edgecolor": look.colour, "linestyle": look.line}
    if kind not in TRUTH_LOOKS:
        return {**style, "facecolor": "none", "linewidth": 2}
    fill = to_rgba(look.colour, 0.08 if over_picture else 0.16)
    return {**style, "facecolor": fill, "linewidth": 1.1}


def _draw(ax: Axes, marks: Sequence[Mark], over_picture: bool) -> bool:
    """Draw the boxes and their tags, and say whether an edge was moved."""
    ax.apply_aspect()
    to_points = 72 / ax.figure.dpi
    # The length of one point in data units, for each of a box's four edges.
    point = np.abs(np.tile(np.divide(ax.viewLim.size, ax.bbox.size), 2)) / to_points
    listed = len(marks) <= MOST_LISTED
    drawn = _nested(marks, point) if listed else [mark.corners for mark in marks]
    for mark, (left, top, right, bottom) in zip(marks, drawn, strict=True):
        look, style = LOOKS[mark.kind], _style(mark.kind, over_picture)
        place = (left, top), right - left, bottom - top
        if look.hatch:
            faint = to_rgba(look.colour, 0.4)
            ax.add_artist(Rectangle(*place, fill=False, lw=0, hatch=look.hatch, edgecolor=faint))
        if over_picture:
            style["path_effects"] = [withStroke(linewidth=style["linewidth"] + 1.6, foreground="w")]
        ax.add_artist(Rectangle(*place, **style))
        if max((right - left) / point[0], (bottom - top) / point[1]) < NESTING:
            ax.plot(left, top, "s", color=look.colour, markersize=4, scalex=False, scaley=False)
    tagged = [(m, box) for m, box in zip(marks, drawn, strict=True) if listed or m.kind != "found"]
    taken: list[Bbox] = []
    for mark, corners in tagged[:MOST_TAGS]:
        _tag(ax, mark, corners, listed, taken)
    return not np.array_equal(drawn, [mark.corners for mark in marks])


def _nested(marks: Sequence[Mark], point: Doubles) -> list[Doubles]:
    """Each box, with any edge that would hide an earlier one moved a few points inwards."""
    drawn: list[Doubles] = []
    step = NESTING * point
    for mark in marks:
        box = mark.corners.copy()
        middle = (box[:2] + box[2:]) / 2
        for edge, inwards in enumerate([1, 1, -1, -1]):
            along = 1 - edge % 2
            beside = [
                other[edge]
                for other in drawn
                if max(box[along], other[along]) < min(box[along + 2], other[along + 2])
            ]
            while any(abs(box[edge] - other) < step[edge] * 0.5 for other in beside):
                if abs(middle[edge % 2] - box[edge]) <= step[edge]:
                    break
                box[edge] += inwards * step[edge]
        drawn.append(box)
    return drawn


def _tag(ax: Axes, mark: Mark, corners: Doubles, listed: bool, taken: list[Bbox]) -> None:
    """Name a box on its edge, at the first place that no other tag has taken."""
    look = LOOKS[mark.kind]
    score = "" if mark.score is None else f"{mark.score:.{6 if listed else 2}g}"
    text = " ".join(filter(None, [mark.name, score] if listed else [look.tag, mark.label, score]))
    width = canvas.cells(text) * TAG_SIZE * 0.64 + 7
    to_points, to_data = 72 / ax.figure.dpi, ax.transData.inverted()
    stage = Bbox(ax.bbox.get_points() * to_points)
    box = Bbox(ax.transData.transform(corners.reshape(2, 2)) * to_points)
    for x, y in _places(box, below=listed and mark.score is not None, insist=listed):
        x, y = np.clip([x, y], stage.min, np.subtract(stage.max, [width, TAG_HEIGHT]))
        place = Bbox.from_bounds(x, y, width, TAG_HEIGHT)
        if not place.count_overlaps(taken):
            taken.append(place)
            ax.annotate(
                text,
                tuple(to_data.transform(np.array([x, y + TAG_HEIGHT / 2]) / to_points)),
                xytext=(2, 0),
                textcoords="offset points",
                va="center",
                fontsize=TAG_SIZE,
                bbox={"boxstyle": "square,pad=0.2", "fc": "w", "ec": look.colour, "ls": look.line},
                **canvas.verbatim(text),
            ).set_in_layout(False)
            return


def _places(box: Bbox, below: bool, insist: bool) -> Iterator[tuple[float, float]]:
    """Lower left corners for a tag: along one edge of its box, the other, then down its side."""
    top, bottom = box.ymax, box.ymin - TAG_HEIGHT
    for y in (bottom, top) if below else (top, bottom):
        for x in np.arange(box.xmin, max(box.xmax - 6, box.xmin + 1), 4)[:150]:
            yield x, y
    for y in np.arange(top, bottom, -4)[:150]:
        yield box.xmin, y
    # A listed box must have its tag, even if that has to stand a little way off.
    for distance in np.arange(0, MOST_LISTED * TAG_HEIGHT * insist, 4):
        yield from [(box.xmin, bottom - distance), (box.xmin, top + distance)]


def _legend(marks: Sequence[Mark]) -> list[tuple[Patch, str]]:
    """A line for each box, or if they are many, for each outcome."""

    def key(kind: str) -> Patch:
        return Patch(hatch=LOOKS[kind].hatch, **_style(kind, over_picture=False))

    if len(marks) > MOST_LISTED:
        counts = Counter(mark.kind for mark in marks)
        noun = {kind: "truths" if kind in TRUTH_LOOKS else "detections" for kind in LOOKS}
        return [(key(k), f"{noun[k]}, {k}: {counts[k]:,}") for k in LOOKS if k in counts]
    return [(key(mark.kind), _in_words(mark)) for mark in marks]


def _in_words(mark: Mark) -> str:
    who = f"{mark.name} ({mark.label})" if mark.label else mark.name
    score = "" if mark.score is None else f", score {mark.score}"
    return f"{who}{score}: {', '.join(filter(None, [mark.kind, mark.remark]))}"
