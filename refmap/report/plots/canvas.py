"""What the plots share: colours, axes, legends, and users' text as text."""

import unicodedata
from collections.abc import Sequence
from functools import cache
from typing import Any

from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import ScaledTranslation
from rich.cells import cell_len

from refmap.analysis import figures
from refmap.analysis.explain.decisions import position
from refmap.kernel.arithmetic import Number
from refmap.kernel.evaluate import Result
from refmap.report.markup import plain

# From Okabe and Ito's palette, which stays distinct under the common colour blindnesses.
BLUE, SKY, VERMILION, ORANGE, PURPLE = "#0072b2", "#56b4e9", "#d55e00", "#e69f00", "#cc79a7"
INK, GREY, FAINT = "#1a1a1a", "#666666", "#e4e4e4"

WIDTH, HEIGHT = 4.4, 3.4  # inches: still legible when a phone shrinks it to 330 pixels
SMALL, TITLE = 9, 10.5  # points


def blank(width: float = WIDTH, height: float = HEIGHT) -> Axes:
    """Make axes on a figure that pyplot does not track, so it needs no display and no closing."""
    return Figure(figsize=(width, height), layout="constrained").add_subplot()


def chart(legend_lines: int) -> Axes:
    """Make axes with fixed margins and room for a legend, so that plots line up side by side."""
    under = 0.55 + 0.19 * legend_lines
    figure = Figure(figsize=(WIDTH, HEIGHT + under - 0.5))
    height = figure.get_figheight()
    figure.subplots_adjust(left=0.16, right=0.98, top=1 - 0.3 / height, bottom=under / height)
    return figure.add_subplot()


def frame(ax: Axes, title: str, x_label: str = "", y_label: str = "") -> None:
    """Give axes their title, their axis labels and a quiet border."""
    ax.set_title(title, loc="left", fontsize=TITLE, **verbatim(title))
    ax.set_xlabel(x_label, fontsize=SMALL + 0.5)
    ax.set_ylabel(y_label, fontsize=SMALL + 0.5)
    ax.tick_params(labelsize=SMALL, color=GREY)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.set_axisbelow(True)


def legend_below(
    ax: Axes, entries: Sequence[tuple[Artist, str]], *, drop: float = 32, columns: int = 1
) -> None:
    """Put a legend ``drop`` points under the axes, where it can hide no data."""
    below = ax.transAxes + ScaledTranslation(0, -drop / 72, ax.figure.dpi_scale_trans)
    legend = ax.legend(
        *zip(*entries, strict=True),
        loc="upper left",
        bbox_to_anchor=(0, 0),
        bbox_transform=below,
        ncols=columns,
        fontsize=SMALL,
        frameon=False,
        borderpad=0,
        columnspacing=1.2,
    )
    for text in legend.get_texts():
        text.set(**verbatim(text.get_text()))


def name_rows(ax: Axes, names: Sequence[str]) -> None:
    """Label the rows of a chart with these names, from the top down."""
    ax.set_yticks(range(len(names)), names, **verbatim("".join(names)))
    ax.set_ylim(max(len(names), 1) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)


def note_rows(ax: Axes, notes: Sequence[str]) -> None:
    """Write each row's note, such as its value, to the right of a bar chart, clear of the bars."""
    right = ax.get_yaxis_transform() + ScaledTranslation(5 / 72, 0, ax.figure.dpi_scale_trans)
    for row, note in enumerate(notes):
        ax.text(1, row, note, transform=right, va="center", fontsize=SMALL)


def say_instead(ax: Axes, reason: str) -> Axes:
    """Say why there is nothing to draw: empty axes would look like a fault."""
    ax.set(xticks=[], yticks=[], xlabel="", ylabel="")
    ax.text(0.5, 0.5, reason, transform=ax.transAxes, ha="center", va="center", color=GREY)
    return ax


def subject(result: Result, class_name: str | None, limit: int) -> str:
    """Name a class for a title, or all classes for ``None``. An unknown class is refused."""
    classes = result.dataset.classes
    if class_name is None:
        return shortened(classes[0], limit) if len(classes) == 1 else "All classes"
    return shortened(classes[position(classes, class_name, "class")], limit)


def signed(change: Number | None) -> str:
    """Write a change in a metric with its sign, and the four decimals that a plot has room for."""
    return figures.signed(change, digits=4)


def shortened(name: str, limit: int) -> str:
    """Fit a name on a line of ``limit`` cells by cutting its middle, which differs least."""
    name = "".join(c if _drawable(c) else ascii(c)[1:-1] for c in plain(name))
    if cell_len(name) <= limit:
        return name
    kept = max(n for n in range(1, limit // 2 + 1) if cell_len(name[:n] + name[-n:]) < limit)
    return f"{name[:kept]}…{name[-kept:]}"


def _drawable(letter: str) -> bool:
    """Tell whether a character can stand in one line of an SVG's text."""
    return letter not in "\n\ufffe\uffff" and unicodedata.category(letter) != "Cs"


def verbatim(text: str) -> dict[str, Any]:
    """Give the text properties under which ``$`` starts no formula, and each script has a font."""
    fonts = {font_with(letter) for letter in text if not letter.isascii()}
    fallbacks = sorted(name for name in fonts if name is not None)
    return {"parse_math": False, "usetex": False, "fontfamily": ["sans-serif", *fallbacks]}


@cache
def font_with(letter: str) -> str | None:
    """Find an installed font that has this character, by preference Matplotlib's default."""
    upright = [
        font
        for font in font_manager.fontManager.ttflist
        # Matplotlib's own placeholder font claims every character.
        if font.style == "normal" and font.weight == 400 and not font.name.startswith("Last Resort")
    ]
    upright.sort(key=lambda font: (font.name != "DejaVu Sans", font.name))
    for font in upright:
        try:
            if font_manager.get_font(font.fname).get_char_index(ord(letter)):
                return font.name
        except OSError:  # Matplotlib's list of fonts outlives those that are uninstalled.
            continue
    return None
