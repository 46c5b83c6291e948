"""pycocotools' ``Params``, and the protocol that they describe."""

from collections.abc import Set
from copy import copy
from dataclasses import replace
from string import ascii_uppercase
from typing import Any

import numpy as np

from refmap.conventions import PERSON_SIGMAS, TEN_THRESHOLDS, Protocol, SizeRange
from refmap.exceptions import InputError
from refmap.protocols import PROTOCOLS

PROTOCOL_OF_TASK = {"bbox": "coco", "segm": "coco-segm", "keypoints": "coco-keypoints"}
SUFFIX_OF_LABEL = {"small": "s", "medium": "m", "large": "l"}


class Params:
    """The settings of a :class:`COCOeval`, under pycocotools' names and with its defaults."""

    def __init__(self, iouType: str = "segm") -> None:
        protocol = base_protocol(iouType)
        labels = {suffix: label for label, suffix in SUFFIX_OF_LABEL.items()}
        self.iouType = iouType
        self.imgIds: Any = []
        self.catIds: Any = []
        self.iouThrs: Any = np.linspace(0.5, 0.95, 10)
        self.recThrs: Any = np.linspace(0.0, 1.0, 101)
        self.maxDets: Any = list(protocol.caps)
        self.areaRng: Any = [[0.0, 1e10], *([low, high] for _, low, high in protocol.size_ranges)]
        self.areaRngLbl: Any = ["all", *(labels[each.name] for each in protocol.size_ranges)]
        self.useCats: Any = 1
        self.useSegm: Any = None
        if iouType == "keypoints":
            self.kpt_oks_sigmas: Any = np.array(PERSON_SIGMAS)


def base_protocol(task: str) -> Protocol:
    """Return COCO's protocol for an ``iouType``."""
    if task not in PROTOCOL_OF_TASK:
        raise InputError(f"iouType is {task!r}; use 'bbox', 'segm' or 'keypoints'")
    return PROTOCOLS[PROTOCOL_OF_TASK[task]].protocol


def as_ids(ids: Any) -> list[Any]:
    """List image or category ids as Python's numbers or text, however they were given."""
    listed: list[Any] = np.atleast_1d(list(ids) if isinstance(ids, Set) else ids).tolist()
    return listed


def normalise(params: Params) -> None:
    """Sort the ids and max detections in place, and drop repeated ids, as pycocotools does."""
    if params.useSegm is not None:
        params.iouType = "segm" if params.useSegm == 1 else "bbox"
    params.imgIds = np.unique(as_ids(params.imgIds)).tolist()
    if params.useCats:
        params.catIds = np.unique(as_ids(params.catIds)).tolist()
    params.maxDets = sorted(params.maxDets)


def normalised(params: Params) -> Params:
    """Make a normalised copy of the settings, which no later change to their lists reaches."""
    copied = copy(params)
    vars(copied).update({name: copy(value) for name, value in vars(params).items()})
    normalise(copied)
    copied.areaRng = [list(each) for each in params.areaRng]
    return copied


def category_ids(params: Params) -> list[Any]:
    """List the categories that have a column of their own in the arrays; -1 stands for all."""
    return list(params.catIds) if params.useCats else [-1]


def thresholds_of(params: Params) -> list[float]:
    """Give each of ``iouThrs`` as a protocol holds it, in the order of ``iouThrs``.

    COCO's ten become their decimals, such as 0.9, which are the keys of a result's matches.
    """
    if np.array_equal(params.iouThrs, np.linspace(0.5, 0.95, 10)):
        return list(TEN_THRESHOLDS)
    return [min(float(threshold), 1.0) for threshold in params.iouThrs]


def suffixes_of(params: Params, largest_area: float) -> list[str]:
    """Give each of ``areaRng`` the suffix of its metrics, such as ``s`` for ``APs``.

    The first range has no suffix if it leaves nothing out. Suffixes are letters and differ from
    each other, so if the labels do not provide such, the ranges are lettered from A.
    """
    suffixes = [SUFFIX_OF_LABEL.get(label, str(label)) for label in params.areaRngLbl]
    usable = {suffix for suffix in suffixes if suffix.isalpha()}
    if not len(usable) == len(suffixes) == len(params.areaRng):
        suffixes = [ascii_uppercase[n % 26] * (1 + n // 26) for n in range(len(params.areaRng))]
    if suffixes and params.areaRng[0][0] <= 0 and params.areaRng[0][1] >= largest_area:
        suffixes[0] = ""
    return suffixes


def protocol_of(params: Params, suffixes: list[str]) -> Protocol:
    """Describe the settings as a protocol. ``suffixes`` names its area ranges."""
    base, thresholds = base_protocol(params.iouType), thresholds_of(params)
    ranges = [
        SizeRange(suffix, max(float(low), 0.0), min(float(high), 1e38))
        for suffix, (low, high) in zip(suffixes, params.areaRng, strict=True)
        if suffix
    ]
    on_cocos_grid = np.array_equal(params.iouThrs, np.linspace(0.5, 0.95, 10))
    try:
        return replace(
            base,
            thresholds=tuple(sorted(set(thresholds))),
            threshold_grid="linspace" if on_cocos_grid else "decimal",
            caps=tuple(sorted(set(params.maxDets))),
            size_ranges=tuple(ranges),
            sigmas=getattr(params, "kpt_oks_sigmas", base.sigmas),
            class_agnostic=not params.useCats,
        )
    except InputError as error:
        names = "iouThrs gives thresholds, maxDets caps, and areaRng size_ranges"
        raise InputError(f"params: {error} ({names})") from None
