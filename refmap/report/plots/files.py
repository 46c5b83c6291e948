"""Plots as PNG and SVG. The same plot gives the same bytes."""

import io
import os
import warnings
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from refmap.analysis.arguments import require
from refmap.exceptions import InputError
from refmap.formats.output import write_whole
from refmap.kernel.dataset import Notice
from refmap.report.plots.canvas import font_with

PNG_DPI = 200


def save(plot: Axes | Figure, path: str | os.PathLike[str]) -> tuple[Notice, ...]:
    """Write a plot's figure as PNG or SVG, by the path's suffix.

    SVG keeps text as text. PNG needs an installed font for each character. If a character has none,
    the function returns a notice that says so.

    >>> import pathlib, tempfile
    >>> from matplotlib.figure import Figure
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(Figure().add_subplot(), pathlib.Path(folder, "empty.svg"))
    ()
    """
    figure, kind = figure_of(plot), format_of(path)
    write_whole(path, rendered(figure, kind, trim=True))
    return _missing_fonts(figure) if kind == "png" else ()


def format_of(path: str | os.PathLike[str]) -> str:
    """Tell from a path's suffix whether to write ``png`` or ``svg``, and refuse any other."""
    kind = Path(path).suffix.lower().removeprefix(".")
    if kind not in ("png", "svg"):
        raise InputError(f"{path}: a plot is written as PNG or SVG; end the name in .png or .svg")
    return kind


def figure_of(plot: Axes | Figure) -> Figure:
    """Return the whole figure that a plot is on."""
    if not isinstance(plot, Figure):
        require(plot, Axes, "a function of refmap.plots")
    figure = plot.figure
    while not isinstance(figure, Figure):
        figure = figure.figure
    return figure


def rendered(figure: Figure, kind: str, *, trim: bool) -> bytes:
    """Render a figure as PNG or SVG bytes, with no date and no random ids in them."""
    content = io.BytesIO()
    steady = matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "refmap"})
    with steady, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        figure.savefig(
            content,
            format=kind,
            dpi=PNG_DPI,
            bbox_inches="tight" if trim else None,
            metadata={"Date": None, "Creator": None} if kind == "svg" else {"Software": None},
        )
    return content.getvalue()


def _missing_fonts(figure: Figure) -> tuple[Notice, ...]:
    """Give a notice if a figure has characters that no installed font can draw."""
    letters = {letter for text in figure.findobj(Text) for letter in text.get_text()}
    missing = "".join(sorted(c for c in letters if not c.isascii() and font_with(c) is None))
    if not missing:
        return ()
    message = (
        f"no installed font has {missing[:20]!r}, so the PNG shows placeholders; write an SVG, or"
        " install a font for that script (such as Noto Sans CJK) and delete Matplotlib's"
        f" fontlist-*.json in {matplotlib.get_cachedir()}"
    )
    return (Notice("missing-font", message),)
