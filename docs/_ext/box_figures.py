"""The pictures of the tutorial and of the chapters on boxes, drawn from the reference."""

import html
import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from docs._ext.scene import DEFAULTS, SCENE, SIDE_BY_SIDE, Corners, rectangle
from refmap.protocols import COCO, PROTOCOLS
from refmap.reference import average, curve
from refmap.report.plots.canvas import BLUE, FAINT, GREY, INK, ORANGE, SKY, SMALL, VERMILION

TRUTH = {"fc": FAINT, "ec": GREY, "lw": 0.8}
LOOKS: dict[str, dict[str, Any]] = {
    "detection": {"ec": INK},
    "true positive": {"ec": BLUE},
    "false positive": {"ec": VERMILION, "ls": (0, (3, 1.5))},
    "capped": {"ec": GREY, "ls": (0, (1, 1.5))},
}


def box(ax: Axes, corners: Corners, **style: Any) -> None:
    x1, y1, x2, y2 = corners
    ax.add_patch(Rectangle((x1, y1), x2 - x1, y2 - y1, **{"fc": "none", "lw": 1.6, **style}))


def chart(figure: Figure, x_label: str, y_label: str, *place: int) -> Axes:
    ax: Axes = figure.add_subplot(*place)
    ax.set(xlabel=x_label, ylabel=y_label)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def boxes(figure: Figure, outcomes: dict[str, str]) -> None:
    figure.set_figheight(3.6)
    ax = figure.add_subplot(aspect="equal", xlim=(0, 182), ylim=(130, -5))
    for name, fields in SCENE.boxes.items():
        x1, y1, x2, y2 = fields["box"]
        if name not in outcomes:
            box(ax, fields["box"], **TRUTH)
            label = f"{name} {fields['label']}"
            y = (y1 + y2) / 2 if x2 - x1 > 30 else y1 - 6
            ax.text((x1 + x2) / 2, y, label, ha="center", va="center", color=GREY)
            continue
        look = LOOKS[outcomes[name]]
        box(ax, fields["box"], **look)
        y = y1 - 5 if name == "D2" else y2 + (10 if name in ("D5", "D6") else 8)
        label = f"{name} {fields['score']}"
        ax.text((x1 + x2) / 2, y, label, ha="center", va="center", color=look["ec"])
    shown = [kind for kind in LOOKS if kind in outcomes.values()]
    keys = [Patch(label="ground truth", **TRUTH)]  # type: ignore[arg-type]
    keys += [Patch(label=kind, fc="none", lw=1.6, **LOOKS[kind]) for kind in shown]
    legend = {"fontsize": SMALL, "frameon": False, "columnspacing": 0.8, "handlelength": 1.2}
    figure.legend(handles=keys, loc="outside lower center", ncols=4, **legend)


def scene(figure: Figure) -> str:
    boxes(figure, dict.fromkeys(SCENE.decisions(), "detection"))
    return "Four cats and a dog, with six detections and their scores."


def matches(figure: Figure, **changes: Any) -> str:
    outcomes: dict[str, str] = {d: v.outcome for d, v in SCENE.decisions(**changes).items()}
    boxes(figure, outcomes)
    return "; ".join(f"{name}: {outcome}" for name, outcome in outcomes.items())


def overlap(figure: Figure) -> str:
    figure.set_figheight(2.5)
    left, right = figure.subplots(1, 2, subplot_kw={"aspect": "equal"})
    a, b = rectangle(SCENE.corners("T1")), rectangle(SCENE.corners("D1"))
    box(left, SCENE.corners("T1"), **TRUTH)
    box(left, (float(b.x1), float(b.y1), float(a.x2), float(a.y2)), fc=SKY, lw=0)
    box(left, SCENE.corners("D1"), ec=INK)
    left.text(32, 32, f"intersection\n{a.x2 - b.x1:g} by {a.y2 - b.y1:g}", ha="center", va="center")
    left.set(xlim=(6, 58), ylim=(58, 6), xticks=[14, 50], yticks=[14, 50])
    left.set_title("T1 and D1", fontsize=SMALL + 1)
    for pixel in range(16):
        x, y = divmod(pixel, 4)
        box(right, (x - 0.5, y - 0.5, x + 0.5, y + 0.5), **TRUTH)
    box(right, (0, 0, 3, 3), ec=INK)
    right.set(xlim=(-0.8, 3.8), ylim=(3.8, -0.8), xticks=range(4), yticks=range(4))
    right.set_title("3 long, but 4 pixels", fontsize=SMALL + 1)
    return "The intersection of two boxes; and a box from 0 to 3, which touches four pixels a side."


def ranking(figure: Figure) -> str:
    figure.set_figheight(2.2)
    ax = chart(figure, "", "score")
    places = {
        SCENE.name(detection): place for detection, place in SCENE.run().ranks_in_image.items()
    }
    for name, place in places.items():
        label, score = SCENE.boxes[name]["label"], SCENE.boxes[name]["score"]
        colour = SKY if label == "cat" else ORANGE
        ax.bar_label(ax.bar(name, score, color=colour), [f"{label}\nrank {place}"], fontsize=SMALL)
    ax.set(ylim=(0, 1.25), yticks=[0, 0.5, 1])
    ax.set_title("Each class is ranked by itself", fontsize=SMALL + 1, loc="left")
    return "The detections by falling score. Ranks are counted within each class."


def stairs(ax: Axes, fill: bool = False, **style: Any) -> None:
    points = curve.envelope(SCENE.curve())
    heights = [float(point.precision) for point in points]
    x, y = [0, *(float(point.recall) for point in points), 1], [heights[0], *heights, 0]
    ax.plot(x, y, drawstyle="steps-pre", color=BLUE, **style)
    ax.fill_between(x, y, step="pre", color=SKY, alpha=0.5 if fill else 0, lw=0)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.05, 1.1), xticks=[0, 0.25, 0.5, 0.75, 1])


def precision_recall(figure: Figure) -> str:
    ax = chart(figure, "recall", "precision")
    stairs(ax, lw=2, label="envelope")
    points = [(float(point.recall), float(point.precision)) for point in SCENE.curve()]
    ax.plot(*zip(*points, strict=True), "o:", color=INK, ms=5, lw=1, label="after each detection")
    for rank, point in enumerate(points, start=1):
        ax.annotate(f"D{rank}", point, (6, -11), textcoords="offset points")
    ax.legend(loc="lower left", fontsize=SMALL, frameon=False)
    return "The cat's precision against recall after each detection, and the envelope above it."


def three_aps(figure: Figure) -> str:
    figure.set_figheight(4.8)
    points = curve.envelope(SCENE.curve())
    for row, (name, steps) in enumerate({"all-point": 0, "11-point": 10, "101-point": 100}.items()):
        ax = chart(figure, "recall" if row == 2 else "", "precision", 3, 1, row + 1)
        stairs(ax, fill=not steps, lw=1)
        if steps:
            levels = [float(level) for level in average.levels(steps, DEFAULTS)]
            heights = [float(average.interpolated_precision(points, g, DEFAULTS)) for g in levels]
            ax.plot(levels, heights, "o", color=VERMILION, ms=5 if steps == 10 else 1.5)
        what = "the mean height of the dots" if steps else "the area"
        value = SCENE.ap(integration=name)
        ax.set_title(f"{name} AP {value:.3f}: {what}", fontsize=SMALL + 1, loc="left")
    return "The envelope three times: its area, its height at 11 recall levels, and at 101."


def thresholds(figure: Figure) -> str:
    ax = chart(figure, "IoU threshold", "101-point AP")
    looks = ("o-", BLUE), ("s--", ORANGE)
    for (label, row), (line, colour) in zip(
        SCENE.run(COCO).tables["AP"].items(), looks, strict=True
    ):
        ax.plot(list(row), [float(ap or 0) for ap in row.values()], line, color=colour, label=label)
    ax.legend(frameon=False)
    ax.set_title("COCO's AP is the mean of these points", fontsize=SMALL + 1, loc="left")
    return "Each class's AP at COCO's ten thresholds. COCO's AP is the mean of the twenty points."


def protocols(figure: Figure) -> str:
    ax = chart(figure, "AP50 of the examples' scene", "")
    names = ["voc2007", "voc2012", "coco", "mmdet", "yolov5"]
    values = [float(SCENE.run(PROTOCOLS[name].protocol).metrics["AP50"] or 0) for name in names]
    ax.bar_label(ax.barh(names, values, color=SKY), fmt=" %.3f")
    ax.set(xlim=(0, 1.1), ylim=(4.6, -0.6))
    return ", ".join(f"{name} gives {value:.3f}" for name, value in zip(names, values, strict=True))


def grids(figure: Figure) -> str:
    figure.set_figheight(1.9)
    ax = figure.add_subplot(xlim=(-1.6, 2.4), ylim=(-1, 1))
    ax.set_axis_off()
    ax.plot(range(-1, 3), [0] * 4, "|-", color=GREY, ms=14)
    ax.plot([0], [0], "o", color=BLUE)
    ax.plot([1], [0], "o", color=VERMILION)
    ax.text(0, 0.25, f"the recall 3/5\n{3 / 5}", ha="center", color=BLUE)
    level = average.levels(10, DEFAULTS)[6]
    ax.text(1, -0.25, f"the linspace level\n{level}", ha="center", va="top", color=VERMILION)
    ax.text(-1, -0.25, "consecutive\nfloat64 values", ha="center", va="top", color=GREY)
    return "The recall 0.6 is the float64 just under the level that is meant as 0.6."


def drawn(name: str, draw: Callable[[Figure], str], folder: Path) -> str:
    """Save one picture, and give the Markdown that shows it."""
    figure = Figure(figsize=(4.4, 2.8), layout="constrained")
    text = draw(figure)
    figure.savefig(folder / f"{name}.svg")
    return f"```{{picture}} {name}.svg\n{text}\n```\n"


def interactive() -> str:
    """Make the element in which ``_static/figure.js`` draws its scene."""
    scene = html.escape(json.dumps(SIDE_BY_SIDE.boxes))
    return f'<div id="try" data-scene="{scene}">This figure needs JavaScript.</div>'


_DRAWINGS: dict[str, Callable[[Figure], str]] = {
    "scene": scene,
    "matches": matches,
    "image-cap": partial(matches, image_cap=4),
    "overlap": overlap,
    "ranking": ranking,
    "curve": precision_recall,
    "three-aps": three_aps,
    "thresholds": thresholds,
    "protocols": protocols,
    "grids": grids,
}
FIGURES = {f"figure-{name}": partial(drawn, name, draw) for name, draw in _DRAWINGS.items()}
