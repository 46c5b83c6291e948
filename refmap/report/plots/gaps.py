"""The gap between two protocols, step by step."""

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from refmap.analysis.arguments import require
from refmap.analysis.compare.gap import Gap
from refmap.analysis.figures import NEGLIGIBLE
from refmap.formats.protocol_file import setting_text
from refmap.report.plots import canvas
from refmap.report.plots.canvas import BLUE, GREY, INK, VERMILION


def waterfall(gap: Gap, *, ax: Axes | None = None) -> Axes:
    """Draw each convention's step from one protocol to another, from :func:`refmap.compare`.

    A convention that does not move the metric gets no bar. The plot says how many there are.

    >>> import refmap
    >>> truth = [{"boxes": [[0, 0, 10, 10]], "labels": ["cat"], "image_id": 1}]
    >>> found = [{"boxes": [[0, 0, 10, 8]], "labels": ["cat"], "scores": [0.9]}]
    >>> dataset = refmap.from_arrays(truth, found)
    >>> gap = refmap.compare(dataset, from_protocol="coco", to_protocol="voc2012")
    >>> waterfall(gap).get_title(loc="left")
    'AP50 gap: 0'
    """
    require(gap, Gap, "refmap.compare(from_protocol=..., to_protocol=...)")
    steps = [step for step in gap.steps if abs(step.delta) > NEGLIGIBLE]
    ax = ax or canvas.blank(height=1.5 + 0.36 * (len(steps) + 2))
    title = f"{gap.metric} gap: {canvas.signed(gap.gap)}"
    idle = len(gap.steps) - len(steps)
    canvas.frame(ax, title, gap.metric + (f"\nconventions with no effect: {idle}" if idle else ""))
    # The axis does not start at 0, so the two ends are points: a bar's length would mislead.
    values = [gap.from_value, *(step.value for step in steps)]
    ax.plot([gap.from_value, gap.to_value], [0, len(steps) + 1], "D", color=INK, markersize=6)
    for row, value in enumerate(values):
        ax.plot([value, value], [row, row + 1], color=GREY, linewidth=0.8, zorder=1)
    for row, step in enumerate(steps, start=1):
        colour = BLUE if step.delta > 0 else VERMILION  # its edge keeps a tiny step in sight
        ax.barh(row, step.delta, 0.6, step.value - step.delta, color=colour, edgecolor=colour)
    margin = max((max(values) - min(values)) * 0.08, 5e-5)
    ax.set_xlim(min(values) - margin, max(values) + margin)
    ax.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    ax.ticklabel_format(axis="x", useOffset=False, style="plain")
    ax.grid(axis="x", color=canvas.FAINT, linewidth=0.5)
    start, end = (canvas.shortened(name, 22) for name in (gap.from_protocol, gap.to_protocol))
    settings = [(step.convention, setting_text(step.convention, step.after)) for step in steps]
    changes = [f"{name}\n→ {canvas.shortened(value, 20)}" for name, value in settings]
    canvas.name_rows(ax, [start, *changes, end])
    deltas = [canvas.signed(step.delta) for step in steps]
    canvas.note_rows(ax, [f"{gap.from_value:.4f}", *deltas, f"{gap.to_value:.4f}"])
    for label in ax.get_yticklabels()[:: len(steps) + 1]:
        label.set_fontweight("bold")
    return ax
