"""DOTA: quadrilaterals in ``labelTxt``, and a ``Task1_`` file of results for each class."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from refmap.exceptions import InputError
from refmap.formats.files import File, canonical, class_name
from refmap.formats.limits import FRACTION
from refmap.formats.readers.records import (
    BadRecord,
    BoxRecord,
    bounding_box,
    line_records,
    number,
    numbers,
)
from refmap.formats.readers.table import RecordTable, collect
from refmap.formats.readers.unjoined import SWAPPED, Label, Unjoined, counted, some
from refmap.kernel.dataset import Detections, Notice

HEADER = re.compile(r"(imagesource|gsd|acquisition dates)\s*:", re.IGNORECASE)
RESULT_NAME = re.compile("task1_", re.IGNORECASE)
FIELDS = 9  # the official script skips a line with fewer


def shows_labels(files: Sequence[File]) -> bool:
    """Tell whether most of the first rows are DOTA's header, or eight numbers and then a name."""
    lines = list(islice((line for file in files for _, line in file.lines()), 20))

    def fits(line: str) -> bool:
        words = [number(word) is not None for word in line.split()[:FIELDS]]
        return words == [True] * 8 + [False] or bool(HEADER.match(line))

    return 2 * sum(map(fits, lines)) > len(lines)


def shows_results(files: Sequence[File]) -> bool:
    """Tell whether the first rows are each an image's name, a score and four corners in pixels."""
    lines = list(islice((line for file in files for _, line in file.lines()), 20))

    def fits(line: str) -> bool:
        name, *values = map(number, line.split())
        if name is not None or len(values) != FIELDS or None in values:
            return False
        score, *corners = (value or 0 for value in values)
        return 0 <= score <= 1 and max(corners) > FRACTION

    return bool(lines) and all(map(fits, lines))


def is_task1_file(path: Path) -> bool:
    """Tell whether a file is named as DOTA's rotated results are: ``Task1_plane.txt``."""
    return bool(RESULT_NAME.match(path.stem))


def read_labels(files: Sequence[File]) -> RecordTable:
    """Read lines of ``x1 y1 x2 y2 x3 y3 x4 y4 class [difficult]``, below any header."""
    table = collect(line_records(files, _label), ids=False, outline="polygon")
    notices = tuple(_skipped(files))
    if notices and not len(table.image):
        raise InputError(
            f"{files[0].path.parent}: no line is a DOTA label; write"
            " `x1 y1 x2 y2 x3 y3 x4 y4 class`, with spaces between the fields"
        )
    return table._replace(notices=notices)


def _label(image: str, line: str) -> BoxRecord | None:
    """Parse a ground-truth line. A short one, such as a header, gives ``None``."""
    words = line.split()
    if len(words) < FIELDS:
        return None
    corners, (name, *flags) = numbers(words[:8]), words[8:]
    if len(flags) > 1 or (flags and not numbers(flags)[0].is_integer()):
        raise BadRecord(
            f"a label is eight numbers, a class and perhaps 0 or 1; correct it, or {SWAPPED}"
        )
    return image, name, [*bounding_box(corners), any(numbers(flags)), *corners]


def _skipped(files: Sequence[File]) -> Iterator[Notice]:
    """Give notice of the lines that DOTA's script skips: short ones, and those with tabs."""
    short: list[str] = []
    tabbed: list[str] = []
    for file in files:
        for place, line in file.lines():
            if len(line.split(" ")) < FIELDS and not HEADER.match(line):
                (short if len(line.split()) < FIELDS else tabbed).append(f"{file.path}:{place}")
    if short:
        yield Notice(
            "lines-skipped",
            f"{short[0]}: the line has fewer than nine fields and is skipped, as DOTA's script"
            f" does in silence ({counted(len(short), 'such line')} in all).",
        )
    if tabbed:
        yield Notice(
            "lines-with-tabs",
            f"{tabbed[0]}: the line has tabs between its fields. It is read here, but DOTA's script"
            f" skips it in silence ({counted(len(tabbed), 'such line')} in all).",
        )


def read_task1(files: Sequence[File]) -> RecordTable:
    """Read lines of ``image score x1 y1 ... x4 y4``. An empty file still names a class."""
    table = collect(line_records(files, _result), ids=False, outline="polygon")
    named = [Label(None, class_name(_class_of(file.path.stem))) for file in files]
    return table._replace(classes=list(dict.fromkeys([*table.classes, *named])))


def _class_of(stem: str) -> str:
    """Take the class from the stem of a result file, as ``plane`` from ``Task1_plane``."""
    return RESULT_NAME.sub("", stem, count=1)


def _result(stem: str, line: str) -> BoxRecord:
    """Parse a line of the result file with this stem: an image, a score and four corners."""
    image, *values = line.rsplit(None, 9)
    if len(values) < 9 or (number(image.split()[-1]) is not None and " " in image):
        raise BadRecord("a detection has ten fields; write `image score x1 y1 x2 y2 x3 y3 x4 y4`")
    score, *corners = numbers(values)
    return canonical(image), _class_of(stem), [*bounding_box(corners), score, *corners]


def with_truth_names(found: Unjoined[Detections], classes: Sequence[Label]) -> Unjoined[Detections]:
    """Spell the results' classes as the ground truth does, and give notice of missing files.

    Ultralytics writes the results of ``small vehicle`` to ``Task1_small-vehicle.txt``.
    """
    names = [label.text() for label in classes]
    spelt = {name.replace(" ", "-"): name for name in names} | {name: name for name in names}
    own = [spelt.get(label.text(), label.text()) for label in found.classes]
    found = replace(found, classes=[Label(None, name) for name in own])
    if not (missing := [name for name in names if name not in own]):
        return found
    return found.noting(
        "classes-without-results",
        f"{found.path} has no Task1_ file for {counted(len(missing), 'class')} of the ground truth"
        f" ({some(missing)}). Such a class counts as 0 in the mean. DOTA's script averages a"
        " fixed list, each with a file; to leave out the others, set the convention"
        " classes=NAME,NAME to that list.",
    )
