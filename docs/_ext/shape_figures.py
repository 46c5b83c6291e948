"""The pictures of the chapters on masks, keypoints and polygons, drawn from the reference."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Ellipse, Polygon, Rectangle

from refmap.reference import keypoints, masks, polygons, probiou
from refmap.report.plots.canvas import BLUE, GREY, INK, SKY, SMALL, VERMILION

Corners = list[tuple[float, float]]


def grid(ax: Axes, mask: masks.Mask) -> None:
    """The pixels of an image, with those of the mask filled."""
    for position in range(mask.height * mask.width):
        filled = any(position in run for run in mask.runs)
        corner = divmod(position, mask.height)
        ax.add_patch(Rectangle(corner, 1, 1, fc=SKY if filled else "white", ec=GREY, lw=0.6))
    ax.set(xlim=(-0.1, mask.width + 0.1), ylim=(mask.height + 0.1, -0.1))


def runs(ax: Axes) -> str:
    grid(ax, masks.from_counts([4, 3, 1, 2, 2], 3, 4))
    for position in range(12):
        column, row = divmod(position, 3)
        ax.text(column + 0.5, row + 0.5, str(position), ha="center", va="center", color=INK)
    return "The positions of the pixels, and the mask of the counts 4, 3, 1, 2, 2."


def rasterisation(ax: Axes) -> str:
    ring, height, width = [1, 1, 5, 1, 1, 4], 5, 6
    grid(ax, masks.from_rings([ring], height, width))
    u, v = zip(*masks.outline(ring), strict=True)
    ax.plot([n / 5 for n in u], [n / 5 for n in v], ".", color=INK, ms=3, label="the fine grid")
    found = [divmod(p, height) for p in masks.crossings(masks.outline(ring), height, width)]
    x, y = [column + 0.5 for column, _ in found], [row for _, row in found]
    ax.plot(x, y, "o", color=VERMILION, ms=6, label="crossings")
    ax.legend(loc="lower right", fontsize=SMALL, framealpha=1)
    return "A triangle on the fine grid, its crossings, and the six pixels between them."


def oks(ax: Axes) -> str:
    area, miss = 2500, 5
    for x, sigma in (0, 0.025), (22, 0.05), (56, 0.1):
        ax.add_patch(
            Circle((x, 0), 2 * sigma * math.sqrt(2 * area * math.log(2)), fc=SKY, alpha=0.4)
        )
        ax.plot([x], [0], "o", color=BLUE, label="ground truth" if x == 0 else "")
        ax.plot([x + miss], [0], "x", color=VERMILION, label="detection" if x == 0 else "")
        similarity = keypoints.similarity(miss, 0, sigma, area)
        text = f"\N{GREEK SMALL LETTER SIGMA} = {sigma}\n{similarity:.2f}"
        ax.text(x, 14, text, ha="center", va="top", fontsize=SMALL)
    ax.set(xlim=(-9, 70), ylim=(22, -20))
    ax.set_title("The same miss; inside a disc the similarity is above 0.5", fontsize=SMALL)
    ax.legend(loc="upper left", fontsize=SMALL, frameon=False, ncols=2)
    return "A miss of five pixels under three sigmas, with the similarity of each."


def outlined(ax: Axes, pair: Sequence[Corners]) -> None:
    for corners, colour in zip(pair, (BLUE, VERMILION), strict=True):
        ax.add_patch(Polygon(corners, fill=False, ec=colour, lw=1.6))


def polygon_iou(ax: Axes) -> str:
    diamond: Corners = [(2, 0), (4, 2), (2, 4), (0, 2)]
    square: Corners = [(0, 0), (2, 0), (2, 2), (0, 2)]
    ax.add_patch(Polygon([(2, 0), (2, 2), (0, 2)], fc=SKY, alpha=0.5))
    outlined(ax, (diamond, square))
    shared = polygons.intersection(list(diamond), list(square))
    ax.text(1.35, 1.4, f"I = {shared:g}", ha="center", va="center")
    ax.set(xlim=(-0.2, 4.2), ylim=(4.2, -0.2))
    return "A diamond and a square, and the triangle that they share."


def gaussians(ax: Axes) -> str:
    def box(x: float, w: float, h: float, degrees: float) -> Corners:
        cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
        halves = [(-w / 2, -h / 2), (w / 2, -h / 2), (w / 2, h / 2), (-w / 2, h / 2)]
        return [(x + u * cos - v * sin, u * sin + v * cos) for u, v in halves]

    for x, w, h, turn in (0, 10, 10, 45), (20, 16, 6, 25):
        pair = box(x, w, h, 0), box(x, w, h, turn)
        outlined(ax, pair)
        for angle, colour in (0, BLUE), (turn, VERMILION):
            axes = w / math.sqrt(3), h / math.sqrt(3)  # one standard deviation each way
            ax.add_patch(Ellipse((x, 0), *axes, angle=angle, fc=colour, alpha=0.3))
        iou = polygons.iou(list(pair[0]), list(pair[1]))
        text = f"IoU {iou:.3f}\nProbIoU {probiou.probiou(*pair):.4f}"
        ax.text(x, 8, text, ha="center", va="top", fontsize=SMALL)
    ax.set(xlim=(-8, 30), ylim=(12, -8))
    return "Two pairs of rotated boxes with their Gaussians. A turned square has the same one."


def drawn(draw: Callable[[Axes], str], folder: Path, suffix: str = "svg") -> str:
    """Save one picture, and give the Markdown that shows it."""
    ax = Figure(figsize=(4.4, 2.6), layout="constrained").add_subplot(aspect="equal")
    ax.set_axis_off()
    text, name = draw(ax), f"{draw.__name__}.{suffix}"
    assert isinstance(ax.figure, Figure)
    ax.figure.savefig(folder / name, bbox_inches="tight")
    return f"```{{picture}} {name}\n{text}\n```\n"


FIGURES = {
    "figure-runs": partial(drawn, runs),
    "figure-rasterisation": partial(drawn, rasterisation),
    "figure-oks": partial(drawn, oks),
    "figure-polygons": partial(drawn, polygon_iou),
    "figure-probiou": partial(drawn, gaussians),
}
