"""The page's Matplotlib plots, as images that follow its light or dark theme."""

import base64
from typing import NamedTuple

import matplotlib.style
from matplotlib.axes import Axes

from refmap.analysis.compare.gap import Gap
from refmap.report import plots
from refmap.report.page.analyses import Analyses
from refmap.report.plots import canvas, curves, files

# An image cannot see the page's style, so each plot carries its own dark colours.
DARK_COLOURS = {
    "#ffffff": "#15181c",
    "#000000": "#e8eaed",
    canvas.INK: "#e8eaed",
    canvas.GREY: "#a8adb4",
    canvas.FAINT: "#343a41",
    canvas.BLUE: "#4aa3df",
}
DARK_RULES = "svg {fill: #e8eaed}" + "".join(
    f'[style*="{part}: {light}"] {{{part}: {dark} !important}}'
    for light, dark in DARK_COLOURS.items()
    for part in ("fill", "stroke")
)
DARK_STYLE = f"@media screen and (prefers-color-scheme: dark) {{{DARK_RULES}}}"


class EmbeddedPlot(NamedTuple):
    """A plot, as an ``img`` element takes it. There its text can never be the page's markup."""

    source: str
    width: int
    height: int


def embedded_plots(found: Analyses, gap: Gap | None) -> dict[str, EmbeddedPlot]:
    """Draw the plots of one evaluation, and of the gap to another protocol, by their names."""
    result = found.result
    lines = curves.legend_lines(result.protocol) if len(result.dataset.classes) == 1 else 3
    # A reader's own Matplotlib settings must not change the page's bytes.
    with matplotlib.style.context("default"):
        drawn = {
            "curves": plots.precision_recall(result, ax=canvas.chart(lines)),
            "thresholds": plots.ap_by_threshold(result, ax=canvas.chart(lines)),
            "overlaps": plots.iou_histogram(result, ax=canvas.chart(lines)),
            "errors": plots.error_breakdown(found.errors),
        }
        if gap is not None:
            drawn["gap"] = plots.waterfall(gap)
        return {name: _embedded(ax) for name, ax in drawn.items()}


def _embedded(ax: Axes) -> EmbeddedPlot:
    """Convert a plot to an SVG in a data URL, with a style for the dark theme added."""
    figure = files.figure_of(ax)
    light = files.rendered(figure, "svg", trim=False)
    svg = base64.b64encode(light.replace(b"</style>", f"{DARK_STYLE}</style>".encode(), 1)).decode()
    width, height = (round(inches * 96) for inches in figure.get_size_inches())
    return EmbeddedPlot(f"data:image/svg+xml;base64,{svg}", width, height)
