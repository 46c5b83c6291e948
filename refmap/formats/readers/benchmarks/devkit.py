"""The VOC devkit's result file for each class."""

import re
from collections.abc import Sequence
from pathlib import Path

from refmap.exceptions import InputError
from refmap.formats.files import File, canonical
from refmap.formats.readers.records import (
    BadRecord,
    BoxRecord,
    line_records,
    numbers,
)
from refmap.formats.readers.table import RecordTable, collect

# DOTA's results for upright boxes, in Task2_ files, have the devkit's lines.
RESULT_NAME = re.compile(r"(?:(?:(?:comp|voc_?)\d.*?_)?det_(?P<split>[^_]+)|Task2)_(?P<name>.+)")


def is_result_file(path: Path) -> bool:
    """Tell whether a file is named as the devkit names results: ``comp4_det_test_cat.txt``."""
    return RESULT_NAME.fullmatch(path.stem) is not None


def result_split(paths: Sequence[Path]) -> str | None:
    """Give the image set that the result files name, such as ``test``, if they all name one."""
    splits = {found["split"] for path in paths if (found := RESULT_NAME.fullmatch(path.stem))}
    return splits.pop() if len(splits) == 1 else None


def read_results(files: Sequence[File]) -> RecordTable:
    """Read lines of ``image score x1 y1 x2 y2`` from one file for each class."""
    classes: dict[str, Path] = {}
    for file in files:
        if (other := classes.setdefault(_class_of(file.path.stem), file.path)) != file.path:
            raise InputError(
                f"{file.path}: {other.name} holds results for the same class; keep each run and"
                " each image set in a folder of its own"
            )
    return collect(line_records(files, _result), ids=False)


def _class_of(stem: str) -> str:
    """Take the class from the stem of a result file, as ``cat`` from ``comp4_det_test_cat``."""
    found = RESULT_NAME.fullmatch(stem)
    return found["name"] if found else stem


def _result(stem: str, line: str) -> BoxRecord:
    """Parse a line of the result file with this stem: an image, a score and a box (xyxy)."""
    image, *values = line.rsplit(None, 5)
    if len(values) < 5:
        raise BadRecord("a detection needs a score and a box; write `image score x1 y1 x2 y2`")
    score, *box = numbers(values)
    return canonical(image), _class_of(stem), [*box, score]
