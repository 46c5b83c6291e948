"""The names that papers, logs and programs give the metrics, such as ``val/mAP@0.5(B)``."""

import re
from typing import NamedTuple

from refmap.formats.logs.claims import Task

TASK_WORDS: dict[Task, str] = {
    "mask": "segm?|segmentation|masks?",
    "keypoints": "keypoints?|kpts?|kps?|pose|oks",
    "box": "b?box(?:es)?|bb",
}
TASK_LETTERS = {"(b)": " box ", "(m)": " mask ", "(p)": " pose "}  # as Ultralytics writes them
ANY_TASK = "|".join(TASK_WORDS.values())
SIZES = {"small": "s", "medium": "m", "large": "l", "s": "s", "m": "m", "l": "l"}
# Words that are written without a space, as in "maskAP", "APs" and "mAPval".
GLUED = re.compile(
    rf"({ANY_TASK}|coco|val|test)??(m?a[pr])({ANY_TASK}|val|test|iou|[rcf]|{'|'.join(SIZES)})?"
)
MARKUP = re.compile(r"</?[A-Za-z]{1,6} ?/?>|\\[a-z]{2,10}|\]\([^)]{0,200}\)")
SPELT_OUT = re.compile(r"(?:(m)ean[ _-]?)?(?:average[ _-]?(?:(p)recision|(r)ecall)|(?<=mean.)a(p))")
TEN_THRESHOLDS = re.compile(r"0?50?0?(05)?0?95")
# AR in an area range has all ten thresholds and the largest max detections, which for poses is 20.
OF_AN_AREA_RANGE = re.compile(rf"(?:{TEN_THRESHOLDS.pattern})?(?:20|[1-9][0-9]{{2,}})?")
OTHER_METRICS = {
    **dict.fromkeys(["p", "precision"], "P"),
    **dict.fromkeys(["r", "recall"], "R"),
    **{name: name.upper() for name in ("f1", "tp", "fp", "fn")},
    **dict.fromkeys(["objects", "instances", "labels", "truths"], "objects"),
    **{name: name for name in ("images", "detections")},
}
FILLERS = {"iou", "at", "score", "area", "maxdets", "all"}
SPLITS = {"val", "valid", "validation", "test", "dev", "train"}


class MetricName(NamedTuple):
    """What a name says, taken apart."""

    metric: str | None  # None for a bare "mAP", which may be AP or AP50
    task: Task | None
    iou: float | None  # an AP's one IoU threshold, if that is neither 0.5 nor 0.75
    before: tuple[str, ...]  # the other words before the metric, such as "best" or a class
    after: tuple[str, ...]  # the other words after it


def words_of(text: str) -> list[str]:
    """Split a name into lower-case words and numbers, without its markup and punctuation.

    >>> words_of("mAP<sup>val</sup>@0.5(B)")
    ['map', 'val', '0.5', 'box']
    """
    text = MARKUP.sub(" ", text.casefold())
    text = SPELT_OUT.sub(lambda found: f" {found[1] or ''}a{found[found.lastindex or 0]} ", text)
    for letter, word in TASK_LETTERS.items():
        text = text.replace(letter, word)
    words: list[str] = []
    for word in re.findall(r"f1(?![0-9])|[^\W\d_]+|[0-9]*\.?[0-9]+", text.replace("f-1", "f1")):
        glued = GLUED.fullmatch(word)
        words += filter(None, glued.groups()) if glued else [word]
    return words


def task_of(words: list[str] | tuple[str, ...]) -> Task | None:
    """Return the task that one of these words names, if any does."""
    for task, pattern in TASK_WORDS.items():
        if any(re.fullmatch(f"(?:detection|pascal)?(?:{pattern})", word) for word in words):
            return task
    return None


def metric_name(text: str) -> MetricName | None:
    """Find the metric in a name, or return ``None`` if it holds none that refmap has.

    >>> metric_name("best_mAP@0.5:0.95(M)")
    MetricName(metric='AP', task='mask', iou=None, before=('best',), after=())
    """
    words = words_of(text)
    averages = [at for at, word in enumerate(words) if word in ("ap", "map", "ar", "mar")]
    others = [at for at, word in enumerate(words) if word in OTHER_METRICS]
    if not (averages or others):
        return None
    at = (averages or others)[-1]
    before, rest = words[:at], words[at + 1 :]
    task = task_of(words)
    before += [word for word in rest if word in SPLITS]
    rest = [word for word in rest if word not in FILLERS | SPLITS and not task_of([word])]
    # What qualifies the metric comes first: its thresholds, its max detections and its area range.
    count = next((n for n, word in enumerate(rest) if not _qualifies(word)), len(rest))
    numbers = [word for word in rest[:count] if word[-1].isdigit()]
    letters = [SIZES.get(word, word) for word in rest[:count] if word not in numbers]
    named: tuple[str | None, float | None] | None = None
    if not averages:
        named = None if count else (OTHER_METRICS[words[at]], None)
    elif words[at].endswith("ap"):
        named = _precision(numbers, "".join(letters), is_mean=words[at] == "map")
    else:
        named = _recall(numbers, "".join(letters))
    if named is None:
        return None
    before = [word for word in before if not task_of([word])]
    return MetricName(named[0], task, named[1], tuple(before), tuple(rest[count:]))


def _qualifies(word: str) -> bool:
    """Return whether a word after "AP" or "AR" gives a threshold, a maximum or an area range."""
    return word[-1].isdigit() or word in SIZES or word in ("r", "c", "f")


def _precision(
    numbers: list[str], letter: str, *, is_mean: bool
) -> tuple[str | None, float | None] | None:
    """Name the AP that the words after "AP" or "mAP" describe, or return ``None`` if none fits.

    ``numbers`` are its IoU thresholds, and ``letter`` is its area range or LVIS frequency. The
    result is the metric, which is ``None`` for a bare "mAP", and its threshold if that is a single
    one other than 0.5 and 0.75.
    """
    digits = "".join(numbers).replace(".", "")
    if not numbers and not letter and is_mean:
        return None, None
    if not numbers or TEN_THRESHOLDS.fullmatch(digits):
        return (f"AP{letter}", None) if len(letter) <= 1 else None
    threshold = re.fullmatch(r"(?:0?\.|0)([0-9]{1,2})0?|([1-9][0-9])", "".join(numbers))
    if letter or not threshold or not (iou := float(f"0.{threshold[1] or threshold[2]}")):
        return None
    return {0.5: ("AP50", None), 0.75: ("AP75", None)}.get(iou, ("AP", iou))


def _recall(numbers: list[str], letter: str) -> tuple[str, None] | None:
    """Name the AR that the words after "AR" describe, or return ``None`` if none fits.

    ``numbers`` are its max detections and any threshold, and ``letter`` is its area range. The
    second value is always ``None``, where ``_precision`` gives an unusual IoU threshold.
    """
    if letter:
        is_usual = OF_AN_AREA_RANGE.fullmatch("".join(numbers).replace(".", ""))
        return (f"AR{letter}", None) if letter in SIZES and is_usual else None
    found = re.fullmatch(r"([1-9][0-9]{0,8})(?: (50|75))?", " ".join(numbers))
    if not found or found[0] == "50 95":
        return None
    return f"AR{found[1]}@{found[2]}" if found[2] else f"AR{found[1]}", None
