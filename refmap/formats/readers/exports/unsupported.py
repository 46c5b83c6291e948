"""Refusing, by name, the files of benchmarks whose rules of scoring refmap does not have."""

import re
from pathlib import Path
from typing import NamedTuple

from refmap.exceptions import InputError

NUMBER = r"-?\d+(?:\.\d*)?(?:[eE][-+]?\d+)?"


class Benchmark(NamedTuple):
    """How a benchmark's files start, and what its own evaluator does that no protocol here does."""

    name: str
    start: str  # a regular expression
    rules: str


BENCHMARKS = (
    Benchmark(
        "KITTI",  # perhaps a frame and a track, then a class, 14 numbers, and perhaps a score
        rf"(?:\d+ -?\d+ )?[A-Za-z]\S*(?:[ \t]+{NUMBER}){{14,15}}[ \t]*(?:[\r\n]|$)",
        "levels of difficulty, DontCare regions and an IoU threshold for each class",
    ),
    Benchmark(
        "VisDrone",  # a box, a score or flag, a category, truncation and occlusion
        rf"(?:{NUMBER},){{5}}(?:\d|1[01]),(?:-1|[0-2]),(?:-1|[0-2]),?[ \t]*(?:[\r\n]|$)",
        "ignored regions and up to 500 detections an image",
    ),
    Benchmark(
        "MOT",  # a frame, a track, a box, and three or four more numbers; or no track, and a score
        rf"\d+(?:\.0*)?, ?(?:-?\d+(?:\.0*)?(?:, ?{NUMBER}){{7,8}}|-1(?:, ?{NUMBER}){{5}})"
        r",?[ \t]*(?:[\r\n]|$)",
        "distractor classes and a least visibility",
    ),
    Benchmark(
        "WIDER FACE",  # an image, its number of faces and a line for each; or RetinaFace's list
        rf"(?:[^\s,]*[A-Za-z][^\s,]*\s*\n\d+|# \S+\.jpg)\s*\n"
        rf"{NUMBER}(?: {NUMBER}){{3,19}}\s*(?:\n|$)",
        "easy, medium and hard subsets, each with its own ignored faces",
    ),
    Benchmark(
        "CrowdHuman",
        r'\{[^\[]*"(?:gtboxes|dtboxes)"\s*:',
        "ignored regions, three boxes for each person and the log-average miss rate",
    ),
)


def refuse_unsupported(path: Path, start: str) -> None:
    """Refuse a file of KITTI, MOT or another benchmark whose rules of scoring refmap lacks.

    ``start`` is the start of its text, by which the benchmark is recognised.
    """
    for benchmark in BENCHMARKS:
        if re.match(benchmark.start, start.lstrip()):
            raise InputError(
                f"{path}: this is written as {benchmark.name} files are. That benchmark scores with"
                f" {benchmark.rules}, and refmap does not have those rules; use its own evaluator"
                " for its number, or convert the boxes to COCO JSON or CSV to score them by"
                " another protocol"
            )
