"""What the mistakes do that leave every match alone, and change how matches become a metric."""

from dataclasses import replace
from functools import cache
from typing import Any, Literal

import numpy as np

from refmap.analysis.variants.mistake_effects import Setup
from refmap.conventions import Protocol, SizeRange, is_mean_over_classes
from refmap.kernel.arithmetic import Numbers, numbers, whole
from refmap.kernel.average import levels_of
from refmap.kernel.counts import Counts
from refmap.kernel.curve import envelopes, rounded_recall
from refmap.kernel.dataset import Flags
from refmap.kernel.matching import Matches, Roles, assign_roles
from refmap.kernel.pairs import Pairs
from refmap.steps import in_scope


def count_difficult_in_recall(setup: Setup) -> Setup:
    """Match as the protocol does, but divide recall by the difficult objects too."""

    @cache
    def counted(size_range: SizeRange | None) -> Flags:
        """Flag the objects of an area range that would count if none were difficult."""
        unread = replace(setup.protocol, difficult="unread")
        dataset = in_scope(setup.dataset, unread)
        return assign_roles(dataset, setup.stages.rank(dataset, unread), size_range, unread).counted

    def match(preferred: Pairs, threshold: Any, roles: Roles, protocol: Protocol) -> Matches:
        right = setup.stages.match(preferred, threshold, roles, protocol)
        return right._replace(counted=counted(roles.size_range))

    return setup.with_stage(match=match) if setup.dataset.truths.difficult.any() else setup


def average_in_minus_one(setup: Setup) -> Setup:
    """Give -1 to each class without ground truth, and take it into the mean over classes."""

    def values(counts: Counts, kind: Literal["AP", "AR"], protocol: Protocol) -> Numbers:
        """Compute each class's value, which is -1 if it has no object to find."""
        if not counts.to_find.any():  # the mean is then -1, which is how tools say "undefined"
            return np.full(len(counts.to_find), None)
        right = setup.stages.values(counts, kind, protocol)
        return np.where(counts.to_find > 0, right, np.array(whole(-1, protocol.arithmetic)))

    if not is_mean_over_classes(setup.protocol):
        return setup
    every_class = replace(setup.protocol, class_without_truth="zero")
    return setup._replace(protocol=every_class).with_stage(values=values)


def has_recall_levels(protocol: Protocol) -> bool:
    """Return whether a protocol's AP is the plain mean of the precision at some recall levels.

    Only then can it matter at which point of the curve a level is read.
    """
    return protocol.integration in ("11-point", "101-point")


def read_last_point_of_a_level(setup: Setup) -> Setup:
    """Imitate a tool that reads the precision at a recall level from the wrong point of the curve.

    If several points lie exactly on the level, it takes the last, whose precision is the lowest.
    """

    def values(counts: Counts, kind: Literal["AP", "AR"], protocol: Protocol) -> Numbers:
        right = setup.stages.values(counts, kind, protocol)
        if kind == "AR" or not has_recall_levels(protocol) or not counts.true_positives.any():
            return right
        lower: Numbers = right - _lost_at_levels(counts, protocol)
        return lower

    return setup.with_stage(values=values)


def _lost_at_levels(counts: Counts, protocol: Protocol) -> Numbers:
    """Compute the AP that each curve loses by the mistake ``last-point-of-level``, to imitate it.

    The points of one recall are a true positive, and the false positives up to the next one. The
    mistake reads a recall level at the last of them, and not at the first.
    """
    found, levels = counts.true_positives, levels_of(protocol)
    curve, ends = np.repeat(np.arange(len(found)), found), np.cumsum(found)
    so_far = np.arange(1, len(curve) + 1) - (ends - found)[curve]
    is_last = so_far == found[curve]
    false_after = np.where(is_last, counts.false_positives[curve], np.roll(counts.false_before, -1))
    hits = numbers(so_far, protocol.arithmetic)
    first, last = hits / (so_far + counts.false_before), hits / (so_far + false_after)
    if protocol.envelope:
        first = envelopes(first, found[found > 0])
        last = np.where(is_last, last, np.maximum(last, np.roll(first, -1)))
    on_a_level = np.isin(rounded_recall(hits / counts.to_find[curve], protocol), levels)
    lost = numbers(np.zeros(len(found), dtype=int), protocol.arithmetic)
    np.add.at(lost, curve[on_a_level], (first - last)[on_a_level])
    return lost / len(levels)
