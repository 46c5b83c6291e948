"""Claims that a person types, such as ``72.2``, ``segm/AP75=54.2`` or ``cat=0.710``."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from decimal import Decimal
from difflib import get_close_matches
from typing import NamedTuple

from refmap.exceptions import InputError
from refmap.formats.logs.claims import COUNTS, RATIOS, Claim, PrintedEvaluation, Task, printed
from refmap.formats.logs.names import SPLITS, metric_name, task_of, words_of

LONGEST = 1000  # characters in one claim
TYPED = re.compile(
    r"(?:(?P<name>[^\W\d].*?(?=\s*[=:]\s*|\s+)|\d.*?(?=\s*=))(?:\s*[=:]\s*|\s+))?"
    r"(?P<digits>-?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e-[0-9][0-9]?)?)\s*(?P<sign>%)?",
    re.IGNORECASE,
)
LOGGERS_PREFIX = re.compile(r"metrics?|coco|lvis|val\w*|test|eval\w*|detection\w*|pascal\w*|")
# Any other prefix is taken for the name of a data set or a model.
OTHER_TASK = re.compile(r"seg|mask|bound|contour|panop|pose|keyp|3d|bev|track", re.IGNORECASE)


class Name(NamedTuple):
    """What the text before a number says. Each part is ``None`` where it is silent."""

    metric: str | None = None
    task: Task | None = None
    class_name: str | None = None
    unread: str | None = None  # a prefix that is no class, no task, and no logger's
    iou: float | None = None  # an AP's one IoU threshold, if that is neither 0.5 nor 0.75


def is_typed(text: str) -> bool:
    """Return whether the text is one claim, such as ``72.2%`` or ``AP50=0.697``."""
    return len(text) <= LONGEST and TYPED.fullmatch(text.strip()) is not None


def read_typed(
    texts: Sequence[str], metric: str | None = None, classes: Collection[str] | None = None
) -> list[PrintedEvaluation]:
    """Read typed claims as one evaluation for each task and each unusual IoU threshold.

    If one AP or AR is a percentage all are, as in a table's row. P, R and F1 have a scale of their
    own, since Darknet prints them as fractions beside APs in percent. Without ``classes``, any name
    that is not a metric is taken for a class.
    """
    parts = [_split(text) for text in texts]
    if not parts:
        raise InputError("there is no claim; give a number as it was printed, such as 72.2")
    default = read_name(metric, ()) if metric else Name()
    names = [_name_with_defaults(found["name"], default, classes) for found in parts]
    in_percent = {
        name.metric in RATIOS
        for found, name in zip(parts, names, strict=True)
        if name.metric not in COUNTS and (found["sign"] or Decimal(found["digits"]) > 1)
    }
    unsaid: Task | None = "box" if any(name.task == "box" for name in names) else None
    groups: dict[tuple[Task | None, float | None], list[Claim]] = {}
    # P, R and counts go with the APs, if those all have one IoU threshold.
    ious = {name.iou for name in names if name.metric not in (*COUNTS, *RATIOS)}
    shared_iou = ious.pop() if len(ious) == 1 else None
    for found, name in zip(parts, names, strict=True):
        percent = (name.metric in RATIOS) in in_percent
        group = name.task or unsaid, name.iou or shared_iou
        groups.setdefault(group, []).append(_claim(found, name, percent))
    unread = dict.fromkeys(name.unread for name in names if name.unread)
    left_out = tuple(f"the prefix {text!r} is no class or task, and is not read" for text in unread)
    return [
        PrintedEvaluation(
            claims=_distinct(claims),
            task=task,
            conventions={"thresholds": (iou,)} if iou else {},
            left_out=left_out,
        )
        for (task, iou), claims in groups.items()
    ]


def read_name(spelling: str, classes: Collection[str] | None) -> Name:
    """Return the metric, task and class in a name. "mAP" has no metric: it is AP or AP50."""
    *prefixes, last = (part.strip() for part in spelling.split("/"))
    if found := re.fullmatch(r"(m?AP)-(?![0-9])(.+)", last):  # as Detectron2 names a class's AP
        prefixes, last = [*prefixes, found[2]], found[1]
    metric: str | None = last  # perhaps an area range of one's own protocol, as in "APtiny"
    class_name = unread = iou = None
    words = [last]
    known = metric_name(last)
    if known and not known.after and all(map(_is_a_loggers_word, known.before)):
        metric, iou = known.metric, known.iou
    elif not re.fullmatch(r"A[PR]\S+", last):
        if classes is None or last in classes:
            metric, class_name, words = None, last, []
        elif spelling in classes:
            return Name(class_name=spelling)
    for prefix in prefixes:
        if prefix in (classes or ()):
            class_name = prefix
        elif _task([prefix]) or LOGGERS_PREFIX.fullmatch(prefix.lower()):
            words.append(prefix)
        elif classes is None:
            class_name = prefix
        elif classes and (near := get_close_matches(prefix.lower(), classes, 1, 0.8)):
            raise InputError(f"in {spelling!r}, {prefix!r} is no class; did you mean {near[0]!r}?")
        elif OTHER_TASK.search(prefix) and not _task([*prefixes, last]):
            raise InputError(
                f"in {spelling!r}, {prefix!r} seems to be a task that refmap does not score; if it"
                f" is one of these, write bbox/{last}, segm/{last} or keypoints/{last}"
            )
        else:
            unread = prefix
    if class_name in prefixes and _task([class_name or ""]) and not _task(words):
        raise InputError(
            f"in {spelling!r}, {class_name!r} may be the class or the task; write bbox/{spelling}"
            f" for the class, or segm/{last} or keypoints/{last} for a task"
        )
    return Name(metric, _task(words), class_name, unread, iou)


def _is_a_loggers_word(word: str) -> bool:
    """Return whether a word before a metric, as in "eval_map", leaves its meaning unchanged."""
    return word in SPLITS or word in ("best", "mean") or bool(LOGGERS_PREFIX.fullmatch(word))


def _task(parts: Sequence[str]) -> Task | None:
    """Return the task that any of these parts of a name says."""
    return task_of(words_of(" ".join(parts)))


def _name_with_defaults(
    spelling: str | None, default: Name, classes: Collection[str] | None
) -> Name:
    """Parse a typed claim's name, taking from ``default`` any task or metric that it omits."""
    if spelling is None:
        return default
    name = read_name(spelling, classes)
    if name.class_name and not name.metric:
        name = name._replace(metric=default.metric, iou=default.iou)
    return name._replace(task=name.task or default.task)


def _split(text: str) -> re.Match[str]:
    """Split a typed claim into its name, digits and percent sign, or refuse it."""
    if re.search(r"5[0\s]*:0?\.?95$", text.strip()[-20:]):
        raise InputError(f"the claim {text[:60]!r} is a name with no value; add one, as in =50.5")
    found = TYPED.fullmatch(text.strip()) if len(text) <= LONGEST else None
    # In "AP=50.5 AP50=69.7", all before the last number would pass for one name.
    several = r"[=:\s]\d*\.?\d+[%,;\s]+[a-z]"
    if found and not re.search(several, found["name"] or "", re.IGNORECASE):
        return found
    raise InputError(
        f"the claim {text[:60]!r} is not one number, a log or a file that exists; write it as"
        " 72.2, 72.2%, 0.722 or AP50=72.2, one to each claim"
    )


def _claim(found: re.Match[str], name: Name, percent: bool) -> Claim:
    """Make the claim of one typed number, or refuse a number that its metric cannot have."""
    digits = Decimal(found["digits"])
    if name.metric in COUNTS:
        if found["sign"] or not re.fullmatch(r"[0-9]{1,15}", found["digits"]):
            raise InputError(f"the claim {found.group()!r} is a count; give a whole number")
        return printed(name.metric, found["digits"], name.class_name)
    undefined = digits == -1 and (name.metric or name.class_name)  # as pycocotools prints it
    if not (undefined or 0 <= digits <= 100):
        raise InputError(
            f"the claim {found.group()!r} is no value of a metric; these lie from 0 to 1, or from"
            " 0 to 100 as percentages"
        )
    claim = printed(name.metric, found["digits"], name.class_name, percent=percent)
    return replace(claim, text=found["digits"] + (found["sign"] or ""), may_be_truncated=True)


def _distinct(claims: list[Claim]) -> tuple[Claim, ...]:
    """Return one evaluation's claims, after refusing any metric that is claimed twice.

    Of two numbers without a metric's name, the lower is taken for AP and the higher for AP50.
    """
    bare = sorted((claim for claim in claims if claim.name == "mAP"), key=lambda c: c.value or 0)
    if len(bare) > 2:
        raise InputError(
            "a claim with no name is AP or AP50, so there can be two at most; name each, as in"
            " AP=37.4, AP50=56.8 and AP75=40.1"
        )
    if len(bare) == 2:
        metrics = {id(bare[0]): "AP", id(bare[1]): "AP50"}
        claims = [replace(one, metric=metrics.get(id(one), one.metric)) for one in claims]
    names = [claim.name for claim in claims]
    for name in names:
        if names.count(name) > 1:
            raise InputError(
                f"{name} is claimed twice, and one evaluation has one {name}; audit each alone"
            )
    return tuple(claims)
