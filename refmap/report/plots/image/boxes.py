"""One image's boxes, drawn by outcome."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba
from matplotlib.patches import Patch, PathPatch, Rectangle
from matplotlib.path import Path
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Bbox

from refmap.analysis.explain.decisions import overlap_name
from refmap.analysis.explain.explain import explain
from refmap.exceptions import InputError
from refmap.kernel.evaluate import Result
from refmap.report.plots import canvas
from refmap.report.plots.image.marks import LOOKS, TRUTH_LOOKS, Mark, image_marks
from refmap.report.plots.image.pictures import extent_of, upright
from refmap.report.plots.image.tags import MOST_LISTED, NESTING, nested, tag
from refmap.spelling import option

MOST_TAGS = 40
LONGEST = 2400  # pixels of a picture; no plot shows more


def image_boxes(
    result: Result,
    image: str | int,
    *,
    class_name: str | None = None,
    iou: float | None = None,
    picture: str | os.PathLike[str] | None = None,
    min_score: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw one image's objects and detections by outcome: boxes, masks, poses or polygons.

    ``picture`` is the file to draw over, by default the image's own if it was found. ``iou`` is one
    of the result's thresholds, by default the lowest. ``min_score`` hides the detections that
    score less; it changes no outcome.

    >>> import refmap
    >>> truth = [{"boxes": [[0, 0, 10, 10]], "labels": ["cat"], "image_id": 1}]
    >>> found = [{"boxes": [[0, 0, 10, 8]], "labels": ["cat"], "scores": [0.9]}]
    >>> dataset = refmap.from_arrays(truth, found)
    >>> image_boxes(refmap.evaluate(dataset), 1).get_title(loc="left")
    'Image 1 at IoU 0.5'
    """
    if min_score is not None and (not isinstance(min_score, Real) or np.isnan(min_score)):
        raise InputError(f"{option('min_score', min_score)} is no number; give one such as 0.5")
    explanation = explain(result, class_name=class_name, image=str(image), iou=iou)
    dataset, index = result.dataset, result.dataset.images.index(str(image))
    every = image_marks(explanation, result)
    marks = [m for m in every if m.score is None or min_score is None or m.score >= min_score]
    pixels, size, unreadable = None, None, False
    if path := picture or (dataset.pictures and dataset.pictures[index]):
        try:
            pixels, size = upright(path, LONGEST)
        except InputError:
            if picture is not None:
                raise
            unreadable = True
    extent = Bbox([(0, 0), extent_of(dataset, index, size) or (1, 1)]) if pixels else None
    view = _view(marks, extent)
    aspect = pixels.height / pixels.width if pixels and not dataset.in_pixels else 1.0
    entries = _legend(marks)
    if ax is None:
        width = canvas.WIDTH if pixels is None and len(marks) <= MOST_LISTED else 8.0
        height = min(aspect * view.height / view.width, 0.9) * (width - 0.5)
        ax = canvas.blank(width, height + 1.0 + 0.2 * len(entries))

    measure = overlap_name(result.protocol)
    title = f"Image {canvas.shortened(str(image), 28)} at {measure} {explanation.iou:g}"
    if result.protocol.pixel_inclusive and result.protocol.shape == "box":
        title += ", sides with the +1"
    if unreadable:
        title += "\nIts file cannot be read as a picture."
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


def _view(marks: Sequence[Mark], picture: Bbox | None) -> Bbox:
    """Choose what the axes show: every box, with the whole picture or else with a margin."""
    if not marks:
        return picture or Bbox.unit()
    points = np.vstack([(*mark.xyxy.reshape(2, 2), *mark.outline.points) for mark in marks])
    low, high = points.min(axis=0), points.max(axis=0)
    if picture is not None:
        return Bbox.union([picture, Bbox([low, high])])
    longest = float(np.max(high - low)) or 1.0
    half = np.maximum((high - low) / 2, longest * np.array([0.4, 0.1])) + longest * 0.1
    return Bbox([(low + high) / 2 - half, (low + high) / 2 + half])


def _set_stage(ax: Axes, title: str, view: Bbox, aspect: float) -> None:
    """Set up the axes for an image: its title, its limits with y running down, and its ticks."""
    canvas.frame(ax, title)
    if not ax.images:
        ax.grid(color=canvas.FAINT, linewidth=0.5)
    ax.set(xlim=(view.x0, view.x1), ylim=(view.y1, view.y0))
    ax.set_aspect(aspect, anchor="W")
    ax.ticklabel_format(useOffset=False, scilimits=(-5, 9))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=view.width > 3))


def _style(kind: str, over_picture: bool) -> dict[str, Any]:
    """Give the style of an outcome. Objects are filled areas, and detections thick outlines."""
    look = LOOKS[kind]
    style: dict[str, Any] = {"edgecolor": look.colour, "linestyle": look.line}
    if kind not in TRUTH_LOOKS:
        return {**style, "facecolor": "none", "linewidth": 2}
    fill = to_rgba(look.colour, 0.08 if over_picture else 0.16)
    return {**style, "facecolor": fill, "linewidth": 1.1}


def _draw(ax: Axes, marks: Sequence[Mark], over_picture: bool) -> bool:
    """Draw one image's objects and detections, with their labels.

    It returns whether a box's edge was drawn inwards so as not to hide another's, which the legend
    then says.
    """
    ax.apply_aspect()
    to_points = 72 / ax.figure.dpi
    # The length of one point in data units, for each of a box's four edges.
    point = np.abs(np.tile(np.divide(ax.viewLim.size, ax.bbox.size), 2)) / to_points
    listed = len(marks) <= MOST_LISTED
    boxes_only = not any(mark.outline.rings for mark in marks)
    drawn = nested(marks, point) if listed and boxes_only else [mark.xyxy for mark in marks]
    for mark, (left, top, right, bottom) in zip(marks, drawn, strict=True):
        look, style = LOOKS[mark.kind], _style(mark.kind, over_picture)
        shape: Callable[..., Patch] = partial(Rectangle, (left, top), right - left, bottom - top)
        if rings := mark.outline.rings:
            paths = (Path(np.vstack([ring, ring[:1]]), closed=True) for ring in rings)
            shape = partial(PathPatch, Path.make_compound_path(*paths))
        if look.hatch:
            faint = to_rgba(look.colour, 0.4)
            ax.add_artist(shape(fill=False, lw=0, hatch=look.hatch, edgecolor=faint))
        if over_picture:
            style["path_effects"] = [withStroke(linewidth=style["linewidth"] + 1.6, foreground="w")]
        if len(mark.outline.points):
            _draw_pose(ax, mark, style)
            style["linewidth"] /= 3  # the box only locates the pose
        ax.add_artist(shape(**style))
        if max((right - left) / point[0], (bottom - top) / point[1]) < NESTING:
            ax.plot(left, top, "s", color=look.colour, markersize=4, scalex=False, scaley=False)
    tagged = [(m, box) for m, box in zip(marks, drawn, strict=True) if listed or m.kind != "found"]
    occupied: list[Bbox] = []
    for mark, xyxy in tagged[:MOST_TAGS]:
        tag(ax, mark, xyxy, listed, occupied)
    return not np.array_equal(drawn, [mark.xyxy for mark in marks])


def _draw_pose(ax: Axes, mark: Mark, style: dict[str, Any]) -> None:
    """Draw a pose's limbs and keypoints: dots for the ground truth, crosses for a detection."""
    colour, effects = style["edgecolor"], style.get("path_effects")
    limbs = LineCollection(mark.outline.limbs, colors=colour, linestyles=[style["linestyle"]])
    limbs.set(linewidth=style["linewidth"] * 0.7, path_effects=effects or [])
    ax.add_collection(limbs, autolim=False)
    marker = "o" if mark.score is None else "x"
    ax.plot(*mark.outline.points.T, marker, color=colour, markersize=4, scalex=False, scaley=False)


def _legend(marks: Sequence[Mark]) -> list[tuple[Patch, str]]:
    """Make a legend with a line for each box or, if they are many, for each outcome."""

    def key(kind: str) -> Patch:
        return Patch(hatch=LOOKS[kind].hatch, **_style(kind, over_picture=False))

    if len(marks) > MOST_LISTED:
        counts = Counter(mark.kind for mark in marks)
        noun = {kind: "objects" if kind in TRUTH_LOOKS else "detections" for kind in LOOKS}
        return [(key(k), f"{noun[k]}, {k}: {counts[k]:,}") for k in LOOKS if k in counts]
    return [(key(mark.kind), _in_words(mark)) for mark in marks]


def _in_words(mark: Mark) -> str:
    """Describe one box for the legend: its name, class, score, outcome and overlap."""
    who = f"{mark.name} ({mark.label})" if mark.label else mark.name
    score = "" if mark.score is None else f", score {mark.score}"
    return f"{who}{score}: {', '.join(filter(None, [mark.kind, mark.remark]))}"
