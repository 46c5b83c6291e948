"""Which benchmark a pair of sources is made for, where no single reader can tell."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from refmap.formats.files import File
from refmap.formats.joining.pair import Pair

LAST_ELEVEN_POINT_YEAR = 2009  # the VOC devkit has taken the area under the curve since 2010
ADDED_BY_LATER_DOTA = {"container-crane", "helipad"}  # in versions 1.5 and 2.0
FOLDER_YEAR = re.compile(rb"<folder>\s*VOC(20\d\d)")
SOURCE_YEAR = re.compile(rb"<(?:database|annotation)>[^<]*VOC ?(20\d\d)")
PATH_YEAR = re.compile(r"VOC(20\d\d)", re.IGNORECASE)


def benchmark_of(pair: Pair, truth_files: Sequence[File], results: Sequence[Path]) -> str | None:
    """Return the name of the protocol that the files are made for, if they show one."""
    truth, found = pair.truth, pair.found
    is_task_2 = found.format == "voc" and all(path.name.startswith("Task2_") for path in results)
    if "dota" in (truth.format, found.format) or (is_task_2 and results):
        names = {label.text() for label in (*truth.classes, *found.classes)}
        return "dota-1.5" if names & ADDED_BY_LATER_DOTA else "dota"
    if truth.benchmark is None and found.format == "voc":
        year = _voc_year(truth_files, [Path(truth.path), Path(found.path)])
        return "voc2007" if year and year <= LAST_ELEVEN_POINT_YEAR else "voc2012"
    return truth.benchmark


def _voc_year(annotations: Sequence[File], folders: Sequence[Path]) -> int | None:
    """Find the VOC challenge's year in the annotations, or else in the devkit's folder names.

    An annotation's ``<folder>`` is its challenge. Its ``<source>`` comes last, since that names the
    year in which the picture was first used: VOC2012 has pictures from "The VOC2007 Database".
    """

    def stated(pattern: re.Pattern[bytes]) -> int | None:
        return _latest_year(pattern.search(file.data) for file in annotations)

    # The devkit keeps its files in VOC2007/Annotations and results/VOC2007/Main.
    parents = (folder.absolute().parent.name for folder in folders)
    return (
        stated(FOLDER_YEAR)
        or _latest_year(map(PATH_YEAR.fullmatch, parents))
        or stated(SOURCE_YEAR)
    )


def _latest_year(matches: Iterable[re.Match[bytes] | re.Match[str] | None]) -> int | None:
    """Return the latest year that these regular-expression matches hold, or ``None`` if none."""
    return max((int(match[1]) for match in matches if match), default=None)
