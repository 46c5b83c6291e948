"""One evaluation as one HTML file, with its style and its plots inside it."""

import base64
import json
import re
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from typing import NamedTuple

import jinja2
import matplotlib.style
from markupsafe import Markup
from matplotlib.axes import Axes

from refmap.analysis.explain.confusion import CountedConfusions, count_confusions
from refmap.analysis.figures import number
from refmap.conventions import Protocol
from refmap.formats.protocol_file import protocol_document
from refmap.formats.readers.unjoined import counted
from refmap.kernel.evaluate import metrics_of
from refmap.protocols import PROTOCOLS
from refmap.report import plots
from refmap.report.documents import FORMAT_VERSION, versions
from refmap.report.page.advice import costliest
from refmap.report.page.analyses import Analyses
from refmap.report.page.classes import class_rows, short_threshold
from refmap.report.page.drawings import Thumbnails
from refmap.report.plots import canvas, curves, files
from refmap.report.plots.confusions import draw_confusions
from refmap.report.terminal.comparison import settings_text
from refmap.report.terminal.console import plain
from refmap.report.terminal.errors import MEANINGS
from refmap.report.terminal.scores import EXACT, conventions_in_brief, metric_scope

MOST_CONFUSIONS = 10
# The commands that need no more than the files, so that a notice's mention can be completed.
ON_THE_FILES = re.compile(r"`refmap (evaluate|explain|errors|firmness|compare|diagnose)`")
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


def render_page(found: Analyses, suggest: Callable[..., str], *, pictures: bool = True) -> bytes:
    """The page. ``suggest`` takes a command's name and options, and gives it on the same files."""
    result, protocol = found.result, found.result.protocol
    thumbnails, confusions = (
        Thumbnails(result, pictures=pictures),
        count_confusions(result, None, None),
    )
    rows = list(class_rows(found, thumbnails))
    # A reader's own Matplotlib settings must not change the bytes.
    with matplotlib.style.context("default"):
        drawn = _plots(found, confusions)
    page = _template().render(
        vars(found),
        suggest=suggest,
        with_commands=partial(_with_commands, suggest=suggest),
        ap_name=found.ap_name,
        measure=found.decided.measure,
        costs=costliest(found),
        rows=rows,
        photos=thumbnails.photos,
        plots=drawn,
        confusion_method=confusions.method.replace("\n", " "),
        confused=confusions.matrix.between_classes()[:MOST_CONFUSIONS],
        threshold=short_threshold(found.points.best, result.dataset.detections.score, protocol),
        scopes={name: metric_scope(m, protocol) for name, m in metrics_of(protocol).items()},
        tool=PROTOCOLS.get(found.protocol_name),
        protocol_file=_protocol_file(protocol, found.protocol_name),
        versions={**versions(), "matplotlib": version("matplotlib")},
        format_version=FORMAT_VERSION,
        meanings=MEANINGS,
        about_exact=EXACT,
    )
    return page.lstrip().encode(errors="backslashreplace")


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("refmap.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda v: plain(v) if isinstance(v, str) and not isinstance(v, Markup) else v,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(
        number=number,
        signed=canvas.signed,
        counted=counted,
        grouped="{:,}".format,
        in_brief=conventions_in_brief,
        settings=settings_text,
    )
    return environment.get_template("page.html")


def _with_commands(message: str, suggest: Callable[..., str]) -> list[str]:
    """A notice's text, with a whole command in every second place. Other mentions stay text."""
    parts = ON_THE_FILES.split(message)
    return [suggest(part) if k % 2 else part.replace("`", "") for k, part in enumerate(parts)]


def _protocol_file(protocol: Protocol, name: str) -> str:
    """A protocol file with one convention on each line."""
    document = protocol_document(protocol, name)
    lines = [f'  "{key}": {json.dumps(value)}' for key, value in document.items()]
    return "{\n" + ",\n".join(lines) + "\n}"


def _plots(found: Analyses, confusions: CountedConfusions) -> dict[str, EmbeddedPlot]:
    result = found.result
    lines = curves.legend_lines(result.protocol) if len(result.dataset.classes) == 1 else 3
    drawn = {
        "curves": plots.precision_recall(result, ax=canvas.chart(lines)),
        "thresholds": plots.ap_by_threshold(result, ax=canvas.chart(lines)),
        "overlaps": plots.iou_histogram(result, ax=canvas.chart(lines)),
        "errors": plots.error_breakdown(found.errors),
        "classes": plots.class_ap(found.firmness),
        "confusion": draw_confusions(confusions),
    }
    if found.gap is not None:
        drawn["gap"] = plots.waterfall(found.gap)
    return {name: _embedded(ax) for name, ax in drawn.items()}


def _embedded(ax: Axes) -> EmbeddedPlot:
    figure = files.figure_of(ax)
    light = files.rendered(figure, "svg", trim=False)
    svg = base64.b64encode(light.replace(b"</style>", f"{DARK_STYLE}</style>".encode(), 1)).decode()
    width, height = (round(inches * 96) for inches in figure.get_size_inches())
    return EmbeddedPlot(f"data:image/svg+xml;base64,{svg}", width, height)
