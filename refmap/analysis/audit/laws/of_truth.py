"""The laws that hold between the claims and the ground truth."""

import math
from collections.abc import Iterator
from itertools import product

import numpy as np

from refmap.analysis.audit.laws.law import (
    SIZES,
    Claims,
    Law,
    Verdict,
    defined,
    law,
    recalls,
    said,
    span,
)
from refmap.analysis.audit.other_files import count_differences
from refmap.conventions import TEN_THRESHOLDS
from refmap.formats.logs.claims import PrintedEvaluation
from refmap.kernel.dataset import Dataset, Flags, Indices, group


def counts_against_truth(evaluation: PrintedEvaluation, truth: Dataset) -> Iterator[Law]:
    """Test a log's counts of images and objects against the files (:clause:`laws.counts`)."""
    of_truth = [claim for claim in evaluation.claims if claim.metric in ("images", "objects")]
    if differences := count_differences(of_truth, truth):
        # An image without objects need not be in the files of the ground truth.
        only_empty = all(c.metric == "images" and (c.value or 0) > n for c, n, _ in differences)
        verdict: Verdict = "unusual" if only_empty else "impossible"
        yield from (Law("laws.counts", verdict, sentence) for _, _, sentence in differences)
    elif of_truth:
        yield Law("laws.counts", "consistent", "The counts are those of the ground truth.")


def _objects_in_range(truth: Dataset, size: str) -> list[Flags]:
    """Mark the objects to find in a COCO area range, once for each way that tools count them.

    Crowds are left out. Tools differ in whether they also leave out objects that are difficult or
    to be ignored, and in whether they use an object's stated area or its box's. ``""`` stands for
    all areas. If the boxes are not in pixels, a range has no array.
    """
    truths = truth.truths
    ignore = False if truths.ignore is None else truths.ignore
    flags = False, truths.difficult, ignore, truths.difficult | ignore
    counted = [~(truths.crowd | flagged) for flagged in flags]
    if not size:
        return counted
    box = truths.box
    sides = box[:, 2:] if truths.form == "sizes" else box[:, 2:] - box[:, :2]
    of_box, (_, low, high) = sides.prod(axis=1), SIZES[size]
    areas = np.where(np.isnan(truths.area), of_box, truths.area), of_box
    in_range = [(low <= area) & (area <= high) for area in areas if truth.in_pixels]
    return [one & within for one, within in product(counted, in_range)]


def recall_on_its_grid(claims: Claims, truth: Dataset) -> Iterator[Law]:
    """Test that each AR is a value that whole numbers of found objects can give.

    It must also be within reach of its max detections. See :clause:`laws.recall-grid`.
    """
    by_size = [(None, size, c) for size in SIZES for c in defined(claims, f"AR{size}")]
    for cap, size, claim in [*((cap, "", c) for cap, c in recalls(claims)), *by_size]:
        low, high = span(claim)
        each = [
            np.bincount(truth.truths.label[one])
            for one in _objects_in_range(truth, size)
            if one.any()
        ]
        if steps := [_grid_steps(counts[counts > 0]) for counts in each]:
            holds = any(n * (high - low) >= 1 or math.ceil(low * n) <= high * n for n in steps)
            rule = f"a multiple of 1/{steps[0]:,}" if steps[0] < 10**6 else "on its grid"
            yield law("recall-grid", holds, said(claim), rule, "impossible")
        if cap and (counted := [one for one in _objects_in_range(truth, "") if one.any()]):
            most = max(_highest_recall(truth, one, cap) for one in counted)
            rule = f"at most {most:.4g}, the share of the objects that maxDets={cap} can reach"
            yield law("caps", low <= most, said(claim), rule, "impossible")


def _highest_recall(truth: Dataset, counted: Flags, max_detections: int) -> float:
    """Return the mean recall of the ``counted`` objects if every allowed detection finds one."""
    groups, objects = np.unique(group(truth.truths, truth)[counted], return_counts=True)
    label = groups % len(truth.classes)
    found, totals = (np.bincount(label, n) for n in (np.minimum(objects, max_detections), objects))
    return float(np.mean(found[totals > 0] / totals[totals > 0]))


def _grid_steps(counts: Indices) -> int:
    """Return the number of steps from 0 to 1 that AR can take, given each class's objects.

    AR is a mean, over ten thresholds and the classes, of whole numbers of found objects. So a claim
    that is no multiple of one such step is impossible. The number is limited to what a float holds.
    """
    return min(len(TEN_THRESHOLDS) * len(counts) * math.lcm(*counts.tolist()), 10**30)


def undefined_sizes(claims: Claims, truth: Dataset) -> Iterator[Law]:
    """Check that a claimed metric is -1 if the ground truth has no such object, and only then.

    A class without objects may also be claimed as 0, as some tools print it
    (:clause:`laws.undefined`).
    """
    for kind, size in product(("AP", "AR"), SIZES):
        if (claim := claims.get((f"{kind}{size}", None))) and (
            counted := _objects_in_range(truth, size)
        ):
            holds = any(one.any() == (claim.value is not None) for one in counted)
            count = np.count_nonzero(counted[0])
            rule = f"what {count:,} objects of that size give: {'a number' if count else -1}"
            yield law("undefined", holds, said(claim), rule, "impossible")
    with_objects = [
        {truth.classes[label] for label in np.unique(truth.truths.label[counted])}
        for counted in _objects_in_range(truth, "")
    ]
    for (metric, name), claim in claims.items():
        if name and metric in ("AP", "AP50", None) and claim.value != 0:
            holds = any((name in one) == (claim.value is not None) for one in with_objects)
            rule = f"what a class {'with' if name in with_objects[0] else 'without'} objects gives"
            yield law("undefined", holds, said(claim), rule, "impossible")
