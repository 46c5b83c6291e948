"""One evaluation as one HTML file, with its style and its plots inside it."""

import base64
import json
import re
from collections.abc import Iterator
from importlib.metadata import version
from typing import NamedTuple

import jinja2
import matplotlib.style
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes

from refmap.analysis.figures import number
from refmap.conventions import Protocol
from refmap.formats.protocol_file import protocol_document
from refmap.formats.readers.unjoined import counted
from refmap.kernel.curve import Curve, positives
from refmap.kernel.evaluate import Result, metrics_of
from refmap.protocols import PROTOCOLS
from refmap.report import plots
from refmap.report.documents import FORMAT_VERSION, versions
from refmap.report.page_analyses import Analyses
from refmap.report.plots import canvas, curves, files
from refmap.report.terminal.comparison import settings_text
from refmap.report.terminal.console import plain
from refmap.report.terminal.errors import MEANINGS
from refmap.report.terminal.scores import EXACT, conventions_in_brief, metric_scope

MOST_CURVES = 21  # drawn in full; every class has a small one in the table


class EmbeddedPlot(NamedTuple):
    """A plot, as an ``img`` element takes it. There its text can never be the page's markup."""

    source: str
    width: int
    height: int


class ClassRow(NamedTuple):
    """What the table of classes shows besides the metrics."""

    name: str
    truths: int  # those that count
    detections: int
    outline: str | None  # of the envelope, as an SVG path


def render_page(found: Analyses, command: str) -> bytes:
    """The page. ``command`` is the shell command that makes it again."""
    result, protocol = found.result, found.result.protocol
    rows = list(_class_rows(result))
    with_curve = [row for row in rows if row.truths and row.detections]
    drawn = sorted(with_curve, key=lambda row: -row.truths)[:MOST_CURVES]
    # A reader's own Matplotlib settings must not change the bytes.
    with matplotlib.style.context("default"):
        pictures = _pictures(found)
        class_pictures = {
            row.name: _picture(plots.precision_recall(result, class_name=row.name))
            for row in (drawn if len(rows) > 1 else [])
        }
    page = _template().render(
        vars(found),
        command=command,
        rows=rows,
        pictures=pictures,
        class_pictures=class_pictures,
        classes_with_curve=len(with_curve),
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
        around_commands=re.compile(r"`(refmap [a-z -]+)`").split,
        grouped="{:,}".format,
        in_brief=conventions_in_brief,
        settings=settings_text,
    )
    return environment.get_template("page.html")


def _protocol_file(protocol: Protocol, name: str) -> str:
    """A protocol file with one convention on each line."""
    document = protocol_document(protocol, name)
    lines = [f'  "{key}": {json.dumps(value)}' for key, value in document.items()]
    return "{\n" + ",\n".join(lines) + "\n}"


def _pictures(found: Analyses) -> dict[str, EmbeddedPlot]:
    result = found.result
    lines = curves.legend_lines(result.protocol) if len(result.dataset.classes) == 1 else 3
    drawn = {
        "curves": plots.precision_recall(result, ax=canvas.chart(lines)),
        "thresholds": plots.ap_by_threshold(result, ax=canvas.chart(lines)),
        "overlaps": plots.iou_histogram(result, ax=canvas.chart(lines)),
        "errors": plots.error_breakdown(found.errors),
        "classes": plots.class_ap(found.firmness),
    }
    if found.gap is not None:
        drawn["gap"] = plots.waterfall(found.gap)
    return {name: _picture(ax) for name, ax in drawn.items()}


def _picture(ax: Axes) -> EmbeddedPlot:
    figure = files.figure_of(ax)
    svg = base64.b64encode(files.rendered(figure, "svg", trim=False)).decode()
    width, height = (round(inches * 96) for inches in figure.get_size_inches())
    return EmbeddedPlot(f"data:image/svg+xml;base64,{svg}", width, height)


def _class_rows(result: Result) -> Iterator[ClassRow]:
    dataset, lowest = result.dataset, result.protocol.thresholds[0]
    found = curves.class_curves(result, lowest)
    truths = positives(result.matches["", lowest], dataset).tolist()
    detections = np.bincount(dataset.detections.label, minlength=len(dataset.classes)).tolist()
    for name, to_find, count in zip(dataset.classes, truths, detections, strict=True):
        outline = _outline(found[name], result.protocol) if name in found else None
        yield ClassRow(name, to_find, count, outline)


def _outline(curve: Curve, protocol: Protocol) -> str:
    """The envelope in a square of 100, with only the points where it changes."""
    depths = np.rint(100 * (1 - curves.heights(curve, protocol))).astype(int)
    changes = np.flatnonzero(np.diff(depths, prepend=-1))
    return "M0 100" + "".join(f"H{x}V{depths[x]}" for x in changes) + "H100V100Z"
