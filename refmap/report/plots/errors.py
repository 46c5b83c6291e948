"""What each kind of error costs."""

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from refmap.analysis.arguments import require
from refmap.analysis.explain.errors import ErrorAnalysis
from refmap.report.plots import canvas


def error_breakdown(analysis: ErrorAnalysis, *, ax: Axes | None = None) -> Axes:
    """Draw the AP that fixing each kind of error would gain, from :func:`refmap.analyse_errors`.

    >>> import refmap
    >>> truth = [{"boxes": [[0, 0, 10, 10]], "labels": ["cat"], "image_id": 1}]
    >>> found = [{"boxes": [[0, 0, 10, 8]], "labels": ["cat"], "scores": [0.9]}]
    >>> dataset = refmap.from_arrays(truth, found)
    >>> errors = refmap.analyse_errors(refmap.evaluate(dataset))
    >>> error_breakdown(errors).get_title(loc="left")
    'Errors at threshold 0.5'
    """
    require(analysis, ErrorAnalysis, "refmap.analyse_errors")
    ax = ax or canvas.blank()
    where = f" in area range {analysis.size}" if analysis.size else ""
    canvas.frame(ax, f"Errors at threshold {analysis.iou:g}{where}", "AP gained by this fix alone")
    if analysis.ap is None:
        return canvas.say_instead(ax, "AP is undefined")
    costs = {**analysis.kinds, **analysis.totals}
    gains = [float(cost.gain or 0) for cost in costs.values()]
    colours = [canvas.BLUE if kind in analysis.kinds else canvas.GREY for kind in costs]
    ax.barh(range(len(costs)), gains, height=0.65, color=colours)
    ax.axhline(len(analysis.kinds) - 0.5, color=canvas.GREY, linewidth=0.6)
    ax.set_xlim(min(0, *gains), max(0.001, *gains) * 1.04)
    ax.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    ax.grid(axis="x", color=canvas.FAINT, linewidth=0.5)
    canvas.name_rows(ax, [f"{k.replace('-', ' ')} ({c.count:,})" for k, c in costs.items()])
    canvas.note_rows(ax, [canvas.signed(cost.gain) for cost in costs.values()])
    return ax
