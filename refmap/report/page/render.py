"""An evaluation, or a comparison of two models, as one HTML file with everything inside it."""

import json
import re
from collections.abc import Callable
from functools import cache, partial
from importlib.metadata import version
from typing import Any, TypeAlias

import jinja2
from markupsafe import Markup

from refmap.analysis.diff.results import Diff, verdict_sentences
from refmap.analysis.explain.confusion import count_confusions, pooled_grid
from refmap.analysis.explain.decisions import overlap_name
from refmap.analysis.explain.operating_points import short_threshold
from refmap.analysis.figures import number, signed
from refmap.formats.protocol_file import protocol_document
from refmap.formats.readers.unjoined import counted
from refmap.kernel.evaluate import Result, metrics_of
from refmap.protocols import PROTOCOLS
from refmap.report.diff_document import both_inputs
from refmap.report.documents import FORMAT_VERSION, versions
from refmap.report.markup import plain
from refmap.report.page import advice
from refmap.report.page.analyses import Analyses, OtherProtocols
from refmap.report.page.changes import change_tables, side_by_side
from refmap.report.page.charts import embedded_plots
from refmap.report.page.classes import class_rows
from refmap.report.page.drawings import Thumbnails
from refmap.report.plots.confusions import MOST_CLASSES, cell_text
from refmap.report.terminal.comparison import settings_text
from refmap.report.terminal.diff import counted_at
from refmap.report.terminal.errors import MEANINGS
from refmap.report.terminal.scores import EXACT, conventions_in_brief, metric_scope
from refmap.spelling import option

# From a command's name and its own options to a whole command line on the page's files.
Suggest: TypeAlias = Callable[..., str]

CLASSES_ON_A_PHONE = 6  # with the other classes and the background, eight columns fit
# The commands that need no more than the files, so that a notice's mention can be completed.
ON_THE_FILES = re.compile(r"`refmap (evaluate|explain|errors|firmness|compare|diagnose)`")
ROLES = {"truth": "Ground truth", "a": "Model A", "b": "Model B"}


def render_page(
    found: Analyses,
    others: OtherProtocols | None,
    suggest: Suggest | None,
    *,
    pictures: bool = True,
) -> str:
    """Write the page of one evaluation. Without ``suggest``, it shows no commands."""
    result, protocol = found.result, found.result.protocol
    thumbnails = Thumbnails(protocol, pictures=pictures, longest=360, most=25)
    confusions = count_confusions(result, None, None)
    return _filled(
        "page.html",
        result,
        **vars(found),
        other_protocols=others,
        dataset=result.dataset,
        suggest=suggest,
        with_commands=partial(_with_commands, suggest=suggest),
        ap_name=found.ap_name,
        costs=advice.costs(found),
        most_shown=advice.SHOWN,
        rows=list(class_rows(found, thumbnails)),
        photos=thumbnails.photos,
        wants_pictures=pictures,
        plots=embedded_plots(found, others.gap if others else None),
        confusions=confusions,
        grids=[pooled_grid(confusions.matrix, n) for n in (MOST_CLASSES, CLASSES_ON_A_PHONE)],
        threshold=short_threshold(found.points.best, result.dataset.detections.score, protocol),
        about_exact=EXACT,
    )


def render_diff(found: Diff, suggest: Suggest | None, *, pictures: bool = True) -> str:
    """Write the page that compares two models. Without ``suggest``, it shows no commands."""
    thumbnails = Thumbnails(found.protocol, pictures=pictures, longest=560, most=100)
    return _filled(
        "diff.html",
        found.a,
        found=found,
        result=found.a,
        dataset=both_inputs(found),
        suggest=suggest,
        # A notice may be about either model, so its commands cannot be completed with A's file.
        with_commands=partial(_with_commands, suggest=None),
        at=counted_at(found),
        verdict=verdict_sentences(found),
        tables=change_tables(found),
        changed=list(side_by_side(found, thumbnails)),
        photos=thumbnails.photos,
        wants_pictures=pictures,
    )


def _filled(template: str, evaluated: Result, /, **values: Any) -> str:
    """Fill a template with these values, and with what every page says of its protocol."""
    protocol = evaluated.protocol
    page = (
        _environment()
        .get_template(template)
        .render(
            values,
            protocol=protocol,
            measure=overlap_name(protocol),
            scopes={name: metric_scope(m, protocol) for name, m in metrics_of(protocol).items()},
            tool=PROTOCOLS.get(evaluated.protocol_name),
            protocol_file=_protocol_file(evaluated),
            versions={**versions(), "matplotlib": version("matplotlib")},
            format_version=FORMAT_VERSION,
            meanings=MEANINGS,
            option=option,
        )
    )
    # A file's name can hold a lone surrogate, which UTF-8 cannot.
    return page.lstrip().encode(errors="backslashreplace").decode()


@cache
def _environment() -> jinja2.Environment:
    """Set up the templates so that every value is escaped, and give them their filters."""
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
        signed=partial(signed, digits=4),
        counted=counted,
        grouped="{:,}".format,
        cell=cell_text,
        in_brief=conventions_in_brief,
        settings=settings_text,
        role=lambda role: ROLES.get(role, role.capitalize()),
    )
    return environment


def _with_commands(message: str, suggest: Suggest | None) -> list[str]:
    """Split a notice into its text and, in every second place, a whole command that it names."""
    if suggest is None:
        return [message.replace("`", "")]
    parts = ON_THE_FILES.split(message)
    return [suggest(part) if k % 2 else part.replace("`", "") for k, part in enumerate(parts)]


def _protocol_file(result: Result) -> str:
    """Write a result's protocol as a protocol file, with one convention on each line."""
    document = protocol_document(result.protocol, result.protocol_name)
    lines = [f'  "{key}": {json.dumps(value)}' for key, value in document.items()]
    return "{\n" + ",\n".join(lines) + "\n}"
