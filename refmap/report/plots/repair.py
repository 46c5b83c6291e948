"""One image's boxes before and after a repair."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from refmap.analysis.diagnose.diagnose import Diagnosis
from refmap.analysis.diagnose.sample import image_sizes, xyxy_rows
from refmap.analysis.figures import number
from refmap.conventions import Protocol
from refmap.exceptions import InputError
from refmap.kernel.dataset import Boxes, Dataset, Flags, subset
from refmap.kernel.matching import Outcome
from refmap.report.plots import canvas
from refmap.report.plots.canvas import BLUE, GREY, INK, VERMILION
from refmap.steps import evaluate

MOST_TAGGED = 8
CLEAREST = 4  # objects in an image
LOOKS = {
    "object": {"facecolor": to_rgba(GREY, 0.2), "edgecolor": GREY, "linewidth": 1},
    "true positive": {"facecolor": "none", "edgecolor": BLUE, "linewidth": 2},
    "other detection": {"facecolor": "none", "edgecolor": VERMILION, "linewidth": 2, "ls": "--"},
    "image": {"facecolor": "none", "edgecolor": INK, "linewidth": 0.8},
}


def before_and_after(diagnosis: Diagnosis) -> Figure:
    """Draw the most confident boxes of one image as read and, if there is a repair, after it."""
    panels = [("As read", diagnosis.dataset, diagnosis.metrics)]
    panels += [
        ("Repaired", c.dataset, c.repaired) for c in diagnosis.causes if c.dataset and c.repaired
    ]
    figure = Figure(figsize=(canvas.WIDTH * len(panels), 4.2), layout="constrained")
    axes = figure.subplots(1, len(panels), squeeze=False)[0]
    image = _clearest(panels[-1][1], diagnosis.protocol)
    for ax, (name, dataset, metrics) in zip(axes, panels, strict=True):
        canvas.frame(ax, f"{name}: AP {number(metrics['AP'], 3)}")
        if image is None:
            canvas.say_instead(ax, "no images")
        else:
            _draw(ax, subset(dataset, [image], None), diagnosis.protocol)
    title = f"Image {canvas.shortened(image or '', 40)}, with its most confident detections"
    figure.suptitle(title, x=0.01, ha="left", fontsize=canvas.TITLE, **canvas.verbatim(title))
    keys = [Patch(label=name, **look) for name, look in LOOKS.items()]  # type: ignore[arg-type]
    figure.legend(
        handles=keys,
        loc="outside lower center",
        ncols=2 * len(panels),
        fontsize=canvas.SMALL,
        frameon=False,
    )
    return figure


def _hits(dataset: Dataset, protocol: Protocol) -> tuple[Dataset, Flags]:
    """Return the dataset as it is scored, and mark its true positives at the lowest threshold.

    If the data cannot be scored, as before some repairs, it comes back as it is with none marked.
    """
    try:
        result = evaluate(dataset, protocol, only=["AP"])
    except InputError:  # masks under the ids of other images
        return dataset, np.zeros(len(dataset.detections), dtype=bool)
    outcome = result.matches["", protocol.thresholds[0]].outcome
    return result.dataset, outcome == Outcome.TRUE_POSITIVE


def _clearest(dataset: Dataset, protocol: Protocol) -> str | None:
    """Choose the image to draw: one in which a few objects are found, and few others lie."""
    dataset, hit = _hits(dataset, protocol)
    size = len(dataset.images)
    objects = np.bincount(dataset.truths.image, minlength=size)
    found = np.bincount(dataset.detections.image[hit], minlength=size)
    order = np.lexsort([-objects, np.minimum(found, CLEAREST), objects > 0])
    return dataset.images[order[-1]] if size else None


def _draw(ax: Axes, one_image: Dataset, protocol: Protocol) -> None:
    """Draw the objects and the most confident detections of a dataset with one image."""
    dataset, hit = _hits(one_image, protocol)
    truths, detections = dataset.truths, dataset.detections
    tagged = len(truths) <= MOST_TAGGED

    def box(boxes: Boxes, row: int, look: str, *, above: bool) -> None:
        x1, y1, x2, y2 = xyxy_rows(boxes)[:, row]
        ax.add_patch(Rectangle((x1, y1), x2 - x1, y2 - y1, **LOOKS[look]))  # type: ignore[arg-type]
        if tagged:
            name = canvas.shortened(dataset.classes[boxes.label[row]], 16)
            ax.annotate(
                name,
                (x1, y1 if above else y2),
                xytext=(0, 2 if above else -3),
                textcoords="offset points",
                va="bottom" if above else "top",
                color=LOOKS[look]["edgecolor"],
                fontsize=canvas.SMALL - 1,
                **canvas.verbatim(name),
            )

    for row in range(len(truths)):
        box(truths, row, "object", above=False)
    for row in np.argsort(-detections.score, kind="stable")[: len(truths) + 1].tolist():
        box(detections, row, "true positive" if hit[row] else "other detection", above=True)
    width, height = image_sizes(dataset)[:, 0] if dataset.in_pixels else (1, 1)
    if np.isfinite(width):
        ax.add_patch(Rectangle((0, 0), width, height, **LOOKS["image"]))  # type: ignore[arg-type]
    ax.autoscale_view()
    ax.invert_yaxis()
    ax.set_aspect("equal", anchor="N")
