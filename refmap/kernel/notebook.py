"""How a result shows itself in a notebook."""

from collections.abc import Iterable, Mapping
from html import escape

from refmap.kernel.arithmetic import Number

Values = Mapping[str, Number | None]


def html_table(overall: Values, per_class: Mapping[str, Values], remarks: Iterable[str]) -> str:
    """Lay out the metrics of all classes together and then of each, followed by the remarks."""

    def row(label: str, values: Values) -> str:
        cells = ("-" if value is None else f"{float(value):.4f}" for value in values.values())
        return f"<tr><th>{escape(label)}</th>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>"

    headers = "".join(f"<th>{escape(name)}</th>" for name in ["class", *overall])
    rows = [row("all", overall), *(row(name, values) for name, values in per_class.items())]
    paragraphs = "".join(f"<p>{escape(remark)}</p>" for remark in remarks)
    table = f"<table><thead><tr>{headers}</tr></thead><tbody>{''.join(rows)}</tbody></table>"
    # Jupyter would otherwise read a class such as "$5 note" as the start of a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{table}{paragraphs}</div>'
