"""Tables for a paper, each with one sentence that states the protocol."""

import csv
import io
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, get_args

from refmap import __version__
from refmap.analysis.diff.results import TABLE_HEADERS, Diff, table_rows, widening
from refmap.exceptions import InputError
from refmap.formats.readers.unjoined import counted
from refmap.kernel.evaluate import Result
from refmap.kernel.notebook import total_label
from refmap.lookup import named
from refmap.report.markup import Style, csv_cell, latex, markdown, plain
from refmap.report.records import class_records
from refmap.report.terminal.scores import conventions_in_brief


class Table(NamedTuple):
    """Rows of a label and then values on the 0 to 1 scale, or ``None``, under their headers."""

    headers: Sequence[str]
    rows: Sequence[Sequence[Any]]
    sentence: str


def as_table(
    result: Result | Diff, style: Style = "markdown", *, slices: Mapping[str, Result] | None = None
) -> str:
    """Lay out a result, or a comparison of two models, as a table for a paper.

    Markdown and LaTeX have percentages with one decimal, and CSV has the unrounded values from 0 to
    1. A result has a row for each class, or for each of ``slices``, and a last row, ``all``.
    If a class or a slice has that name, the last row is ``all classes`` or ``all images``.

    >>> import refmap
    >>> truth = [{"boxes": [[0, 0, 10, 10]], "labels": ["cat"]}]
    >>> found = [{"boxes": [[0, 0, 10, 10]], "labels": ["cat"], "scores": [0.9]}]
    >>> table = as_table(refmap.evaluate(refmap.from_arrays(truth, found), "voc2012"))
    >>> print(table.split("\\n\\n")[0])
    | class | AP | AP50 |
    | :-- | --: | --: |
    | cat | 100.0 | 100.0 |
    | all | 100.0 | 100.0 |
    """
    if style not in get_args(Style):
        raise InputError(f"there is no style of table {style!r}; use {', '.join(get_args(Style))}")
    table = _of_diff(result) if isinstance(result, Diff) else _of_result(result, slices)
    return {"markdown": _as_markdown, "latex": _as_latex, "csv": _as_csv}[style](table)


def protocol_sentence(result: Result) -> str:
    """State how a result was scored, in enough detail to score another model alike."""
    protocol, thresholds = result.protocol, result.protocol.thresholds
    at = f"the threshold {thresholds[0]:g}"
    if len(thresholds) > 1:
        at = f"{len(thresholds)} thresholds from {thresholds[0]:g} to {thresholds[-1]:g}"
    rules = [conventions_in_brief(protocol), at]
    if protocol.caps:
        rules.append(f"at most {max(protocol.caps):,} detections per image and class")
    if protocol.image_cap:
        rules.append(f"at most {protocol.image_cap:,} detections per image")
    if protocol.class_cap:
        rules.append(f"at most {protocol.class_cap:,} detections per class")
    if protocol.score_floor is not None:
        rules.append(f"scores above {protocol.score_floor}")
    name = result.protocol_name or named(protocol)[0]
    images = counted(len(result.dataset.images), "image")
    return (
        f"Scored on {images} by refmap {__version__} under the protocol {name} ({', '.join(rules)})"
    )


def _of_result(result: Result, slices: Mapping[str, Result] | None) -> Table:
    """Tabulate a result by class, or by slice."""
    records = class_records(result)
    overall = dict(result.metrics)
    if slices:
        rows = [[name, *map(one.metrics.get, overall)] for name, one in slices.items()]
    else:
        overall |= result.yolo_table.metrics if result.yolo_table else {}
        rows = [[record["class"], *map(record.get, overall)] for record in records]
    headers = ["slice" if slices else "class", *overall]
    total = total_label(slices, "images") if slices else total_label(result.per_class, "classes")
    return Table(headers, [*rows, [total, *overall.values()]], protocol_sentence(result))


def _of_diff(found: Diff) -> Table:
    """Tabulate each metric of two models, and then the main metric of each slice."""
    rows = [[name, *values] for name, values in table_rows(found).items()]
    sentence = f"{protocol_sentence(found.a)}, with the paired 95% interval of each difference"
    return Table(TABLE_HEADERS, rows, sentence + widening(found))


def _percent(value: Any, undefined: str) -> str:
    """Write a value from 0 to 1 as a percentage with one decimal."""
    return undefined if value is None else f"{100 * float(value):z.1f}"


def _as_markdown(table: Table) -> str:
    """Write a Markdown table, with its sentence as a paragraph below it."""
    lines = [[*map(markdown, table.headers)], [":--", *["--:"] * (len(table.headers) - 1)]]
    lines += [
        [markdown(label), *(_percent(v, "-") for v in values)] for label, *values in table.rows
    ]
    body = "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
    return f"{body}\n\n{markdown(table.sentence)}; values are in percent.\n"


def _as_latex(table: Table) -> str:
    """Write a LaTeX table that needs no package, with its sentence as the caption."""
    rows = [[latex(label), *(_percent(v, "--") for v in values)] for label, *values in table.rows]
    header, *body = (f"{' & '.join(cells)} \\\\" for cells in [map(latex, table.headers), *rows])
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{latex(table.sentence)}; values are in percent.}}",
        rf"\begin{{tabular}}{{l{'r' * (len(table.headers) - 1)}}}",
        *(r"\hline", header, r"\hline", *body, r"\hline"),
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _as_csv(table: Table) -> str:
    """Write CSV with the sentence as a last column, so that the text stays one plain table."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow([*table.headers, "protocol"])
    for label, *values in table.rows:
        numbers = [None if value is None else float(value) for value in values]
        writer.writerow([csv_cell(plain(label)), *numbers, plain(f"{table.sentence}.")])
    return text.getvalue()
