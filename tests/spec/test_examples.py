"""Every number in the tutorial, and in the examples of the chapters on boxes, is the reference's.

The text is read as a list of figures: numbers, names of boxes and metrics, and "undefined". The
same list is worked out from the reference in ``worked.py``, and the two must be equal.
"""

import re
from fractions import Fraction

import pytest

from docs._ext.trace import CLAUSE_START, ROOT
from tests.spec.worked import EXAMPLES
from tests.spec.worked_tutorial import TUTORIAL

SHAPE_CHAPTERS = {"masks", "keypoints", "polygons", "probiou"}
NOT_FIGURES = re.compile(
    r"<!--.*?-->|```.*?```|\+1\b|\d+-point|mAP50-95|VOC (since )?\d+", re.DOTALL
)
NUMBER = r"(?<![\w.])(10\^\{-?\d+\}|-?\d+(\.\d+)?( ?/ ?\d+)?)"
FIGURE = re.compile(rf"\b[TD]\d\b|`A[PR]\w*`|undefined|{NUMBER}")


def passages():
    """Each text, with the function that works out its figures. One that has none is a failure."""
    for path in sorted((ROOT / "spec").glob("*.md")):
        preamble, *parts = CLAUSE_START.split(path.read_text("utf-8"))
        if path.stem == "dataset":
            yield "scene", preamble, EXAMPLES["scene"]
        for name, body in zip(parts[::3], parts[2::3], strict=True):
            if path.stem not in SHAPE_CHAPTERS:
                yield name, body.partition("*Example")[2], EXAMPLES.get(name)
    for section in (ROOT / "docs/learn.md").read_text("utf-8").split("\n## ")[1:]:
        title, _, body = section.partition("\n")
        yield title, body, TUTORIAL.get(title)


def agrees(written, value):
    """A number with three decimals or more may be rounded. Any other must be exact."""
    if value is None or isinstance(value, str):
        return written.strip("`") == (value or "undefined")
    if not re.fullmatch(NUMBER, written):
        return False
    above, _, below = re.sub(r"10\^\{(.*)\}", r"1e\1", written).partition("/")
    number, decimals = Fraction(above) / Fraction(below or 1), len(above.partition(".")[2])
    if decimals >= 3:
        return number == round(Fraction(str(value)), decimals)
    return abs(number - Fraction(value)) < 1e-12


def faults(text, worked):
    written = [found[0] for found in FIGURE.finditer(text)]
    if len(written) != len(worked):
        return [(written, worked)]
    return [pair for pair in zip(written, worked, strict=True) if not agrees(*pair)]


@pytest.mark.parametrize(("text", "work"), [pytest.param(t, w, id=n) for n, t, w in passages()])
def test_the_figures_are_the_references_and_no_digit_can_change(text, work):
    assert work, "work this passage out in tests/spec"
    worked = list(work())
    text = re.sub(r"\\frac\{(\d+)\}\{(\d+)\}", r"\1/\2", NOT_FIGURES.sub("", text))
    assert faults(text, worked) == []
    for figure in FIGURE.finditer(text):
        for digit in re.finditer(r"\d", figure[0]):
            at, other = figure.start() + digit.start(), str(int(digit[0]) % 9 + 1)
            assert faults(text[:at] + other + text[at + 1 :], worked), figure[0]
