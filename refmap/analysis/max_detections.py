"""What a protocol's max detections cost, so that no analysis blames the model for it."""

from dataclasses import dataclass, field, replace

import numpy as np

from refmap.kernel.dataset import group
from refmap.kernel.evaluate import Result
from refmap.kernel.matching import Outcome
from refmap.steps import evaluate


@dataclass(frozen=True, kw_only=True)
class MaxDetectionsCost:
    """The detections that a protocol does not score, and what they would find."""

    limit: str  #: Such as "100 detections for each image and class".
    setting: str  #: The convention that would score them all, such as ``caps=400``.
    detections: int  #: How many detections the limit drops.
    objects: int  #: How many more objects are found without the limit, at the lowest threshold.
    ap: float  #: AP without the limit.
    gain: float  #: How much higher AP is without the limit than with it.
    objects_by_class: dict[str, int] = field(repr=False)


def max_detections_cost(
    result: Result, thresholds: tuple[float, ...], size: str = ""
) -> MaxDetectionsCost | None:
    """Measure what a protocol's max detections cost, by evaluating again without them.

    It returns ``None`` unless that raises AP and finds more objects at the lowest threshold. AP is
    the mean over ``thresholds``, in the area range ``size`` or in all.
    """
    dataset, protocol, found = result.dataset, result.protocol, result.dataset.detections
    limits = [
        ("caps", max(protocol.caps, default=None), "image and class", group(found, dataset)),
        ("image_cap", protocol.image_cap, "image", found.image),
        ("class_cap", protocol.class_cap, "class", found.label),
    ]
    reached, settings = [], []
    for name, limit, words, key in limits:
        if limit and (most := np.unique(key, return_counts=True)[1].max(initial=0)) > limit:
            reached.append(f"{limit:,} detections for each {words}")
            settings.append(f"{name}={most}")
    if not reached:
        return None
    metric = f"AP{size}"
    # The result's dataset is already cut to the protocol's images and classes.
    limited = replace(protocol, thresholds=thresholds, images=None, classes=None)
    unlimited = replace(limited, caps=(), image_cap=None, class_cap=None)
    results = [evaluate(dataset, one, only=[metric]) for one in (limited, unlimited)]
    before, after = (one.matches[size, thresholds[0]].outcome for one in results)
    gained = (after == Outcome.TRUE_POSITIVE) & (before != Outcome.TRUE_POSITIVE)
    ap, best = (float(one.metrics[metric] or 0) for one in results)
    if not gained.any() or best <= ap:
        return None
    by_class = np.bincount(found.label[gained], minlength=len(dataset.classes)).tolist()
    return MaxDetectionsCost(
        limit=" and ".join(reached),
        setting=" and ".join(settings),
        detections=int(
            np.sum(np.isin(before, [Outcome.CAPPED, Outcome.DELETED]) & (before != after))
        ),
        objects=int(gained.sum()),
        ap=best,
        gain=best - ap,
        objects_by_class=dict(zip(dataset.classes, by_class, strict=True)),
    )
