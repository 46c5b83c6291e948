"""Tables of metrics, as a result shows them in a notebook."""

from collections.abc import Collection, Iterable, Mapping
from html import escape

from refmap.kernel.arithmetic import Number


def total_label(names: Collection[str], plural: str) -> str:
    """Label a table's row for all classes or images, so that it differs from each row's name.

    >>> total_label(["cat"], "classes"), total_label(["cat", "all"], "classes")
    ('all', 'all classes')
    """
    label = f"all {plural}" if "all" in names else "all"
    while label in names:
        label = f"({label})"
    return label


def html_table(
    headers: Iterable[str], rows: Mapping[str, Iterable[Number | None]], remarks: Iterable[str]
) -> str:
    """Write an HTML table with a label and metrics in each row, and paragraphs of remarks below."""

    def row(label: str, values: Iterable[Number | None]) -> str:
        cells = ("-" if value is None else f"{float(value):.4f}" for value in values)
        return f"<tr><th>{escape(label)}</th>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>"

    head = "".join(f"<th>{escape(name)}</th>" for name in headers)
    body = "".join(row(label, values) for label, values in rows.items())
    paragraphs = "".join(f"<p>{escape(remark)}</p>" for remark in remarks)
    table = f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
    # Jupyter would otherwise read a class such as "$5 note" as the start of a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{table}{paragraphs}</div>'
