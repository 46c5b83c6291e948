"""Users' text, made safe for a terminal, a spreadsheet, Markdown and LaTeX."""

import re
from typing import Literal, TypeAlias

Style: TypeAlias = Literal["markdown", "latex", "csv"]  # of a table

CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
STARTS_A_FORMULA = ("=", "+", "-", "@", "\t", "\r", "\n")
LATEX = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    # After the `\\` that ends a row, these two would be read as its options.
    "[": "{[}",
    "*": "{*}",
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}


def plain(text: str) -> str:
    """Spell out the control characters of a text, so that it cannot steer a terminal."""
    return CONTROL.sub(lambda found: ascii(found.group())[1:-1], text)


def csv_cell(value: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    is_formula = isinstance(value, str) and value.startswith(STARTS_A_FORMULA)
    return f"'{value}" if is_formula else value


def markdown(text: str) -> str:
    """Escape a text so that it shows as itself, on one line, in a Markdown table."""
    return re.sub(r"[\\`*_\[\]<>|~&$]", r"\\\g<0>", plain(text).replace("\n", " "))


def latex(text: str) -> str:
    """Escape a text so that it shows as itself, on one line, in a LaTeX table."""
    return plain(text).replace("\n", " ").translate(str.maketrans(LATEX))
