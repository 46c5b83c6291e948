"""One text file for each image: ``class [score] x1 y1 x2 y2 [difficult]``, or another layout."""

from collections.abc import Sequence

import numpy as np

from refmap.formats.files import File
from refmap.formats.readers.records import BadRecord, BoxRecord, line_records, number, numbers
from refmap.formats.readers.table import RecordTable, collect
from refmap.formats.readers.unjoined import SWAPPED, BoxLayout, Role
from refmap.formats.validate import check_coordinates, check_fractions
from refmap.kernel.dataset import Float64s
from refmap.spelling import option


def read_text(files: Sequence[File], role: Role, layout: BoxLayout) -> RecordTable:
    """Read a box from each line of each file. The file's stem names the image."""
    table = collect(line_records(files, _truth if role == "truth" else _detection), ids=True)
    order = "" if role == "truth" else "the score comes before the box; "
    remedy = f"{order}for another layout, such as xywh, give {option(f'{role}_boxes')}"
    return in_layout(table._replace(inverted_remedy=remedy), role, layout)


def in_layout(table: RecordTable, role: Role, layout: BoxLayout) -> RecordTable:
    """Interpret a table's four numbers in a layout. Only ``cxcywh`` is converted, to ``xyxy``."""
    relative = layout.endswith("-rel")
    if relative:
        remedy = f"for pixels, drop -rel from {option(f'{role}_boxes', layout)}"
        check_fractions(table.box, table.where, remedy)
    if layout.startswith("cxcywh"):
        check_coordinates(table.box, table.where)
        table = table._replace(box=as_xyxy(table.box, layout))
    return table._replace(
        form="sizes" if layout.startswith("xywh") else "corners", relative=relative
    )


def as_xyxy(box: Float64s, layout: str) -> Float64s:
    """Convert boxes (n, 4) from ``xyxy``, ``xywh`` or ``cxcywh`` to ``xyxy``."""
    point, size = box[:, :2], box[:, 2:]
    if layout.startswith("cxcywh"):
        return np.hstack([point - size / 2, point + size / 2])
    return np.hstack([point, point + size]) if layout.startswith("xywh") else box


def _truth(image: str, line: str) -> BoxRecord:
    """Parse a ground-truth line: a class, four numbers, and perhaps the difficult flag."""
    words = line.split()
    numeric_flag = len(words) > 5 and words[-1] in ("0", "1") and number(words[-5]) is not None
    flag = words.pop().lower() if numeric_flag or words[-1].lower() == "difficult" else "0"
    if len(words) < 5:
        raise BadRecord("an object is a class and four numbers, with spaces between them")
    box, name = numbers(words[-4:]), words[:-4]
    if _ends_in_a_value(name):
        raise BadRecord(
            f"an object is a class and four numbers, and this has more, as if scored; {SWAPPED}"
            + _if_a_name(name)
        )
    return image, _one_class(name), [*box, flag != "0"]


def _detection(image: str, line: str) -> BoxRecord:
    """Parse a line with a class, a score and four numbers."""
    words = line.split()
    if (
        len(words) < 6
        or words[-1] == "difficult"
        or (words[-5].isalpha() and number(words[-5]) is None)
    ):
        raise BadRecord(
            "a detection needs a score; write `class score x1 y1 x2 y2`, with spaces between the"
            f" values, or {SWAPPED}"
        )
    (score, *box), name = numbers(words[-5:]), words[:-5]
    if _ends_in_a_value(name):
        raise BadRecord(
            f"the row has too many numbers; write `class score x1 y1 x2 y2`{_if_a_name(name)}"
        )
    return image, _one_class(name), [*box, score]


def _if_a_name(words: Sequence[str]) -> str:
    """Say how to write a class whose name really ends in a number."""
    name = " ".join(words)[:60]
    return f". If the class is called {name!r}, write ids in its place and give {option('names')}"


def _one_class(name: Sequence[str]) -> str:
    """Join the words of a class. Refuse another box among them: a line break was lost."""
    if len(name) > 3 and sum(number(word) is not None for word in name) >= 3:
        raise BadRecord("the line holds more than one box; give each its own line")
    return " ".join(name)


def _ends_in_a_value(name: Sequence[str]) -> bool:
    """Tell whether a class has a spare value, as ``cat 0.9`` has and ``Boeing 747`` has not."""
    if len(name) == 1 or number(name[-1]) is None:
        return False
    return not name[-1].isdecimal() or number(name[-2]) is not None
