"""Named numbers that stand together, and the evaluations that they make."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from refmap.formats.logs.claims import COUNTS, RATIOS, Claim, PrintedEvaluation, Task, printed
from refmap.formats.logs.names import MARKUP, MetricName, metric_name, task_of, words_of

# A cell or a value: one number, perhaps in bold, in tensor(...), or with its standard deviation.
VALUE = re.compile(
    r"[*_`\"' ]{0,5}(?P<wrapper>(?:tensor|np\.float[0-9]{2}|array)\()?"
    r"(?P<digits>-?(?:[0-9]{1,12}(?:[.,][0-9]{0,30})?|\.[0-9]{1,30})(?:[eE]-[0-9]{1,2})?)"
    r"[*_`\"' ]{0,5}(?P<sign>\\?%)?[*_`\"') ]{0,5}(?:(?:±|\+/-|\([-+↑↓]).{0,20})?"
)
TAGS = re.compile(r"</?[a-z]{1,6}>|\\text[a-z]{2}|[{}$]")
# These words tell no two evaluations of one text apart.
NEUTRAL = {"metrics", "metric", "eval", "coco", "results", "overall", "summary", "mean", "value"}
NEUTRAL |= {"per", "by", "for", "of", "class", "classes", "category", "all"}
CLASS_WORDS = {"class", "classes", "category", "classwise"}
# The order of COCOeval.stats, which DETR and its successors log as a list.
COCO_STATS = "AP AP50 AP75 APs APm APl AR1 AR10 AR100 ARs ARm ARl".split()  # noqa: SIM905
KEYPOINT_STATS = "AP AP50 AP75 APm APl AR20 AR20@50 AR20@75 ARm ARl".split()  # noqa: SIM905
LONGEST_NAME = 300


class Field(NamedTuple):
    """One value under a name. A slash in the name parts it from the names that it stands under."""

    name: str
    value: str
    class_name: str | None = None  # where the text says that the value is of one class
    start: int | None = None  # its offset in the text, in a record of many lines


class Record(NamedTuple):
    """Fields that stand together, such as a table's row, a JSON object or adjacent lines."""

    fields: Sequence[Field]
    start: int  # the offset in the text
    within: str | None = None  # its place, where a line number would not help


class _Group(NamedTuple):
    """What the fields of one evaluation have in common."""

    task: Task | None
    iou: float | None
    words: tuple[str, ...]  # such as "best" or "test"


class _Meaning(NamedTuple):
    """What a field's name says."""

    metric: str | None
    class_name: str | None
    group: _Group


def number_in(text: str) -> re.Match[str] | None:
    """Parse a text as one number, without any HTML tags; return the regex match, or ``None``."""
    return VALUE.fullmatch(TAGS.sub("", text)) if len(text) < LONGEST_NAME else None


@lru_cache(maxsize=4096)  # a log repeats its names on every line
def named_metric(name: str) -> MetricName | None:
    """Return the metric in one part of a field's name, if it holds one."""
    return metric_name(name) if len(name) < LONGEST_NAME else None


def parts_of(name: str) -> list[str]:
    """Split a field's name at its slashes, once its markup, such as ``</sup>``, is blanked out."""
    return MARKUP.sub(" ", name).split("/")


def is_ap_or_ar(metric: str | None) -> bool:
    """Return whether a metric is an AP or an AR. ``None`` is a bare "mAP", and so is one.

    Only these mark a log's table as one of detection, since classifiers report P, R and F1 too.
    """
    return metric not in (*COUNTS, *RATIOS)


def listed_fields(name: str, values: Sequence[str]) -> list[Field]:
    """Turn a logged list of numbers into fields.

    COCO's summary under DETR's name for it, such as ``coco_eval_bbox``, gives a field for each
    metric. A list of one number gives that number. Any longer list gives one field that holds no
    number, so that it can be reported as unread.
    """
    words = words_of(name[-LONGEST_NAME:])
    stats = KEYPOINT_STATS if task_of(words) == "keypoints" else COCO_STATS
    if {"coco", "eval"} <= set(words) and len(values) == len(stats):
        return [Field(f"{name}/{metric}", one) for metric, one in zip(stats, values, strict=True)]
    return [Field(name, "[...]")] if len(values) > 1 else [Field(name, one) for one in values]


def class_key(name: str) -> str:
    """Return a class's name without case and punctuation, as keys and headings may write it."""
    return " ".join(words_of(name))


def class_keys(classes: Collection[str]) -> dict[str, str]:
    """Return the classes of the ground truth by their :func:`class_key`."""
    return {key: name for name in classes if (key := class_key(name))}


def evaluations(record: Record, classes: Mapping[str, str]) -> Iterator[PrintedEvaluation]:
    """Yield an evaluation for each group of the record's fields that has an AP.

    Fields are of different groups if their names differ in the task, in an unusual IoU threshold or
    in any other word, such as "best" or "test". A name that repeats starts a new evaluation.
    """
    classes = {**_hugging_face_classes(record), **classes}
    groups: dict[_Group, list[dict[tuple[str | None, str | None], Field]]] = {}
    unread = []
    for field in record.fields:
        meaning = _meaning(field, classes)
        if meaning and _is_value(field, meaning.metric):
            runs = groups.setdefault(meaning.group, [{}])
            if (meaning.metric, meaning.class_name) in runs[-1]:
                runs.append({})
            runs[-1][meaning.metric, meaning.class_name] = field
        elif field.value.strip() and re.search(r"AP|(?<![a-z])[Mm]a[pr][_ ]", field.name):
            unread.append(_as_written(field.name)[-60:])
    left_out: tuple[str, ...] = ()
    if unread:
        names = ", ".join(list(dict.fromkeys(unread))[:5])
        left_out = (f"what stands under {names} is not one number of a metric that refmap has",)
    for (task, iou, _), runs in groups.items():
        for run in runs:
            if any((metric or "AP").startswith("AP") for metric, _ in run):
                yield PrintedEvaluation(
                    claims=_claims(run),
                    task=task,
                    start=next(iter(run.values())).start or record.start,
                    within=record.within,
                    conventions={"thresholds": (iou,)} if iou else {},
                    left_out=left_out,
                )


def _as_written(name: str) -> str:
    """Return a field's name as a message quotes it: without markup, quotes or a list's dash."""
    parts = (" ".join(re.sub(r"[*`\"']", "", part).split()).strip("- ") for part in parts_of(name))
    return "/".join(filter(None, parts))


def _hugging_face_classes(record: Record) -> dict[str, str]:
    """Return the classes that keys such as ``mar_100_cat`` name, by their :func:`class_key`.

    With them, a key such as ``map_cat`` is read as a class's AP, even without the ground truth.
    """
    found = (re.search(r"mar[ _]100[ _](.+)", one.name, re.IGNORECASE) for one in record.fields)
    names = [one[1].strip("'\" ") for one in found if one]
    return class_keys([name for name in names if name != "per_class"])


def _meaning(field: Field, classes: Mapping[str, str]) -> _Meaning | None:
    """Take a field's name apart, or return ``None`` if it does not clearly name one metric.

    The result has the metric, any class, and what sets one evaluation apart from others in the same
    text: its task, its IoU threshold and words such as "best" or "test".
    """
    parts = parts_of(field.name)
    at = next((n for n in reversed(range(len(parts))) if named_metric(parts[n])), None)
    if at is None or (name := named_metric(parts[at])) is None:
        return None
    outer, inner = ([words_of(part) for part in side] for side in (parts[:at], parts[at + 1 :]))
    task = name.task or task_of([word for part in (*outer, *inner) for word in part])
    if task and any(word in classes for word in words_of(field.name) if task_of([word])):
        return None  # "mask" may be the task or the class
    class_name, group = field.class_name, list[str]()
    of_classes = False  # the part before was one such as "per_class"
    phrases = [*outer, list(name.before), list(name.after), *inner]
    for n, words in enumerate(phrases):
        own = [word for word in words if word not in NEUTRAL and not task_of([word])]
        if known := classes.get(" ".join(words)) or classes.get(" ".join(own)):
            class_name = known
        elif own and (of_classes or words[0] in CLASS_WORDS):
            class_name = " ".join(own)
        elif own and n > len(outer):
            return None  # an unknown word after a metric may make it another, as in "AP 3D"
        else:
            is_key = n < len(outer)  # a number in running text counts epochs or seconds
            group += [word for word in own if is_key or not word[-1].isdigit()]
        if words:
            of_classes = not own and not CLASS_WORDS.isdisjoint(words)
    if of_classes and class_name is None:
        return None  # as in "map_per_class"
    if name.metric in ("images", "objects", "detections") and class_name is None:
        return None  # such a count may be of the training set
    return _Meaning(name.metric, class_name, _Group(task, name.iou, tuple(group)))


def _is_value(field: Field, metric: str | None) -> bool:
    """Return whether a field's value is a number that its metric can have.

    That is a whole number for a count, and otherwise 0 to 100, or -1 for undefined. A whole number
    under a name that may be no metric, as in "label_map: 1", does not count.
    """
    if (found := number_in(field.value)) is None:
        return False
    digits = found["digits"].replace(",", ".")
    if metric in COUNTS:
        return found["digits"].isdigit() and not found["sign"]
    is_clear = found["sign"] or re.search("A[PR]|ma[pr]_[0-9]", field.name) or metric in RATIOS
    if digits.isdigit() and not is_clear:
        return False  # as in "label_map: 1" or "Apr: 12"
    return 0 <= Decimal(digits) <= 100 or Decimal(digits) == -1


def _claims(fields: Mapping[tuple[str | None, str | None], Field]) -> tuple[Claim, ...]:
    """Return the claims of one evaluation, whose fields are given by metric and class.

    If one AP or AR is above 1 and has no percent sign, all are percentages. P, R and F1 have a
    scale of their own.
    """
    numbers = {key: found for key, one in fields.items() if (found := number_in(one.value))}
    digits = {key: found["digits"].replace(",", ".").lower() for key, found in numbers.items()}
    in_percent = {
        key[0] in RATIOS
        for key, found in numbers.items()
        if key[0] not in COUNTS and not found["sign"] and Decimal(digits[key]) > 1
    }
    # Beside a different AP50, as in torchmetrics, "map" is the mean over the ten thresholds.
    at_50 = digits.get(("AP50", None))
    mean_is_ap = at_50 is not None and ("AP", None) not in digits
    if mean_is_ap and at_50 == digits.get((None, None)) and ("AP75", None) not in digits:
        mean_is_ap = False
    claims: dict[str, Claim] = {}
    for key, found in numbers.items():
        metric, class_name = key
        has_sign = bool(found["sign"]) or "%" in fields[key].name
        percent = metric not in COUNTS and (has_sign or (metric in RATIOS) in in_percent)
        metric = "AP" if metric is None and mean_is_ap else metric
        claim = printed(metric, digits[key], class_name, percent=percent)
        if found["wrapper"] == "tensor(":  # PyTorch prints 1.0000 as "1."
            claim = replace(claim, unit=min(claim.unit, 1e-4))
        name = _as_written(fields[key].name)
        claim = replace(claim, may_be_truncated=metric not in COUNTS, written_as=name)
        claims.setdefault(claim.name, claim)
    return tuple(sorted(claims.values(), key=lambda claim: claim.class_name is not None))
