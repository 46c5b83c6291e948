"""Each cause in plain words, and the one sentence that says what an evaluator computes."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from refmap.analysis.variants.mistakes import Mistake
from refmap.analysis.variants.variant import Variant
from refmap.conventions import Protocol
from refmap.formats.protocol_file import setting_text
from refmap.oracle.causes import Cause, causes_of, label
from refmap.oracle.findings import (
    ANY_TIE_ORDER,
    NEAR_THRESHOLD,
    OVERWRITES_INPUT,
    ZERO_FOR_UNDEFINED,
    Finding,
)

TITLES = {"voc2012": "VOC 2012 mAP", "voc2007": "VOC 2007 mAP", "coco": "COCO mAP"}
GRIDS = [
    ("decimal", "writes", "as plain decimals"),
    ("float32", "rounds", "to float32"),
    ("linspace", "rounds", "as np.linspace does"),
    ("arange", "rounds", "as np.arange does"),
    ("torch", "rounds", "as torch.linspace does"),
    ("matlab", "rounds", "as MATLAB does"),
]


def _curve(protocol: Protocol) -> str:
    """Return how a protocol turns the precision-recall curve into AP, in words that follow "it"."""
    curve = "the precision envelope" if protocol.envelope else "the raw curve"
    start = {"one": "", "zero": " from precision 0", "first-point": " from its first point"}
    words = {
        "all-point": f"integrates {curve} by steps",
        "11-point": f"averages {curve} at 11 recall levels",
        "101-point": f"averages {curve} at 101 recall levels",
        "trapezoid": f"integrates {curve} by trapezoids over 101 recall levels",
        "linear": f"integrates {curve} by trapezoids{start[protocol.curve_start]}",
    }[protocol.integration]
    if not protocol.ramp:
        return words
    end = "at recall 1" if protocol.ramp_end == "one" else "0.01 after its last recall"
    return f"{words} with a ramp that ends {end}"


def _thresholds(protocol: Protocol) -> str:
    """Return a protocol's IoU thresholds, in words that follow "it"."""
    ious = [f"{iou:g}" for iou in protocol.thresholds]
    if len(ious) == 1:
        return f"matches at IoU {ious[0]} only"
    if len(ious) <= 3:
        return f"matches at IoU {_listed(ious)}"
    return f"averages over {len(ious)} IoU thresholds from {ious[0]} to {ious[-1]}"


def _threshold_test(protocol: Protocol) -> str:
    """Return whether an IoU on the threshold matches, in words that follow "it"."""
    limit = f"{protocol.thresholds[0]:g}" if len(protocol.thresholds) == 1 else "the threshold"
    if protocol.threshold_test == "above":
        return f"needs IoU above {limit}"
    return f"accepts an IoU that equals {limit}"


def _limit(count: int | None, scope: str) -> str:
    """Return a limit on the number of detections, in words that follow "it"."""
    if count is None:
        return f"has no limit on the detections of {scope}"
    return f"scores only the best {count:,} detections of {scope}"


def _max_detections(protocol: Protocol) -> str:
    """Return a protocol's max detections, in words that follow "it"."""
    if len(protocol.caps) > 1:
        return f"has max detections of {_listed([str(cap) for cap in protocol.caps])}"
    return _limit(max(protocol.caps, default=None), "an image and class")


def _size_ranges(protocol: Protocol) -> str:
    """Return a protocol's ranges of area, in words that follow "it"."""
    ranges = [f"{size.low:.13g} to {size.high:.13g}" for size in protocol.size_ranges]
    return f"has the size ranges {_listed(ranges)}" if ranges else "has no size ranges"


# For each convention, words that follow "it": by value, or as a function of the whole protocol.
HABITS: dict[str, Mapping[Any, str] | Callable[[Protocol], str]] = {
    **dict.fromkeys(("envelope", "integration", "curve_start", "ramp", "ramp_end"), _curve),
    "thresholds": _thresholds,
    "threshold_test": _threshold_test,
    "caps": _max_detections,
    "image_cap": lambda protocol: _limit(protocol.image_cap, "an image"),
    "class_cap": lambda protocol: _limit(protocol.class_cap, "a class"),
    "score_floor": lambda protocol: (
        "keeps every score"
        if protocol.score_floor is None
        else f"drops scores at or below {protocol.score_floor}"
    ),
    "pixel_inclusive": {True: "adds 1 to each side of a box", False: "adds no 1 to a box's sides"},
    "box_form": {"corners": "computes overlaps from xyxy", "sizes": "computes overlaps from xywh"},
    "arithmetic": {
        "float64": "computes overlaps with more digits than float32 has",
        "float32": "computes overlaps in float32",
        "float32-input": "rounds boxes to float32",
        "exact": "matches as exact arithmetic does",
    },
    "union_epsilon": lambda protocol: f"adds {protocol.union_epsilon or 'nothing'} to the union",
    "threshold_limit": lambda protocol: f"holds no overlap to more than {protocol.threshold_limit}",
    "size_ranges": _size_ranges,
    "threshold_grid": {grid: f"{verb} its thresholds {how}" for grid, verb, how in GRIDS},
    "recall_grid": {grid: f"{verb} its recall levels {how}" for grid, verb, how in GRIDS},
    "recall_arithmetic": lambda protocol: f"holds recall in {protocol.recall_arithmetic}",
    "score_tie": {
        "input": "takes equal scores in input order",
        "image": "takes equal scores image by image",
        "input-reversed": "takes equal scores in reverse",
        "image-reversed": "takes equal scores in reverse, from the last image",
    },
    "matching": {
        "best": "lets a detection try only the object that it overlaps most",
        "free": "lets a detection take the best object that is still free",
    },
    "match_once": {
        True: "matches only once for all thresholds",
        False: "matches at each threshold",
    },
    "iou_tie": lambda protocol: f"prefers the {protocol.iou_tie} of two objects of equal IoU",
    "difficult": {
        "unread": "counts difficult objects like any other",
        "competes": "ignores a detection whose best object is difficult",
        "loses-ties": "lets a difficult object compete, but lose ties",
        "last-resort": "matches a difficult object only as a last resort",
    },
    "crowd": {
        "unread": "counts a crowd as an ordinary object",
        "last-resort": "ignores crowds and the detections on them",
        "group": "counts a crowd as one object that any detection inside it finds",
    },
    "ignore": {"unread": "does not read the ignore flag", "last-resort": "reads the ignore flag"},
    "class_without_truth": {
        "skip": "leaves out a class without ground truth",
        "zero": "counts a class without ground truth as 0",
        "zero-if-detected": "counts a class that has only detections as 0",
    },
    "pooled_curve": {
        True: "draws one curve for all classes",
        False: "draws a curve for each class",
    },
    "mean_over_images": {True: "averages over images", False: "pools all images in one curve"},
    "class_agnostic": {True: "treats all classes as one", False: "keeps classes apart"},
    "polygon_overlap": {
        "iou": "compares polygons by IoU",
        "probiou": "compares polygons by ProbIoU",
    },
    "detection_size": lambda protocol: f"sizes a detection by its {protocol.detection_size}",
    "keypoint_area": {
        "stated": "takes the stated area in OKS",
        "part-of-box": "takes 0.53 of the box's area in OKS",
    },
    "unlabelled_poses": {
        "ignored": "ignores a person without labelled keypoints",
        "missed": "counts a person without labelled keypoints as missed",
    },
    "verified_only": {True: "scores only verified classes", False: "scores unverified classes too"},
    "not_exhaustive": {
        "unread": "does not excuse incompletely annotated classes",
        "excuses": "excuses incompletely annotated classes",
    },
    "empty_boxes": {
        "kept": "keeps boxes without area",
        "no-area": "deletes boxes without area",
        "no-side": "deletes detections without a width or height",
    },
}
# The same for each mistake, with a place for its setting, and for the causes in neither table.
MISTAKES = {
    "annotation-id-zero": "loses the match to annotation id 0",
    "duplicate-annotation-ids": "confuses annotations that share an id",
    "skips-images-without-detections": "skips images without detections",
    "skips-images-without-truth": "skips images without ground truth",
    "skips-undetected-classes": "leaves out a class without detections",
    "counts-difficult": "counts difficult objects like any other",
    "deletes-difficult": "deletes difficult objects",
    "counts-crowds": "counts a crowd as an ordinary object",
    "deletes-crowds": "deletes crowds",
    "area-from-box": "sizes an object by its box",
    "cap-per-image": "applies max detections to a whole image",
    "score-cut-off": "drops scores {}",
    "rounded-output": "rounds scores and detected boxes",
    "corners-as-sizes": "reads xyxy as xywh {}",
    "class-off-by-one": "shifts each detection's class by {}",
    "unsorted-detections": "does not sort detections by score {}",
    "unclamped-intersection": "lets disjoint boxes overlap",
    "pools-images": "matches across images",
    "drops-zero-scores": "drops a score of exactly 0",
    "zero-area-from-box": "replaces a stated area of 0 by the box's",
    "disjoint-without-pixel": "tests whether boxes are disjoint without the +1",
    "clips-detections": "clips detections {}",
    "union-floor": "raises a union below 1e-6 to that",
    "float64-thresholds": "compares float32 overlaps with float64 thresholds",
    "difficult-in-recall": "counts every difficult object as missed",
    "last-point-of-level": "takes the last precision at each recall level instead of the best",
    "averages-minus-one": "counts a class without ground truth as -1",
    ANY_TIE_ORDER: "takes equal scores in an order of its own",
    ZERO_FOR_UNDEFINED: "gives 0 for an undefined metric",
    OVERWRITES_INPUT: "overwrites its input",
    NEAR_THRESHOLD: "decides some overlaps near a threshold the other way",
}
# The settings that do not read well as they are, by mistake.
SETTINGS = {
    "corners-as-sizes": {
        "both": "in all boxes",
        "truths": "in the ground truth",
        "detections": "in the detections",
    },
    "unsorted-detections": {
        "both": "at all",
        "matching": "before matching",
        "ranking": "for the curve",
    },
}


def habit(cause: Cause, protocol: Protocol) -> str:
    """Say what an evaluator with this convention or mistake does, in words that follow "it".

    ``protocol`` has all of the evaluator's conventions, since some are described together.

    >>> habit(("threshold_test", "above"), Protocol(threshold_test="above"))
    'needs IoU above 0.5'
    """
    if isinstance(cause, Mistake):
        setting = SETTINGS.get(cause.name, {}).get(str(cause.setting), cause.setting)
        return MISTAKES.get(cause.name, f"makes the mistake {cause.label}").format(setting)
    words = HABITS.get(cause[0])
    if callable(words):
        return words(protocol)
    return (words or {}).get(cause[1], f"has {label(cause)}")


def explanation(cause: Cause, variant: Variant) -> str:
    """Explain one convention or mistake of an evaluator to the user, beside the protocol's rule."""
    if isinstance(cause, Mistake):
        return cause.explanation
    own = setting_text(cause[0], getattr(variant.base, cause[0]))
    return f"It {habit(cause, variant.protocol)}. The protocol has {cause[0]}={own}."


def summary(variant: Variant, findings: Sequence[Finding], unknown: Sequence[str] = ()) -> str:
    """Say in one sentence what an evaluator computes, with its largest difference first.

    ``unknown`` has the topics, such as "treats crowds", on which no convention fits its answers.
    """
    causes = {label(cause): habit(cause, variant.protocol) for cause in causes_of(variant)}
    words, unexplained = [], []
    for finding in findings:
        name = finding.causes[0]
        if finding.negligible or finding.group != "main":
            continue
        if finding.kind == "crash":
            words.append("fails on some input")
        elif known := causes.get(name) or MISTAKES.get(name):
            words.append(f"mostly {known}" if finding.exceptions else known)
        else:
            unexplained.append(finding)
    if unexplained and unknown:
        words += [f"{topic} in a way that refmap does not know" for topic in unknown]
    elif unexplained and all(finding.effect == 0 for finding in unexplained):
        words.append("has an unnamed difference that did not change mAP on a full data set")
    elif unexplained:
        ways = "a way" if len(unexplained) == 1 else f"{len(unexplained)} ways"
        words.append(f"differs in {ways} that no known convention explains")
    title = TITLES.get(variant.name, f"the mAP of {variant.name}")
    if words:
        return f"This computes {title}, except that it {_listed(list(dict.fromkeys(words)), ',')}."
    if any(finding.group == "main" for finding in findings):
        return f"This computes {title}, apart from differences too small or rare to matter."
    return f"This computes {title}, except on odd input." if findings else f"This computes {title}."


def _listed(items: Sequence[str], comma: str = "") -> str:
    """Return items joined as ``a, b and c``, with ``comma`` before the "and"."""
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])}{comma} and {items[-1]}"
