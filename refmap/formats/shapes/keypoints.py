"""Poses, checked."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from refmap.formats.shapes import limits
from refmap.formats.shapes.lazy import notice_of
from refmap.formats.shapes.numbers import NumberLists, check_numbers
from refmap.formats.validate import Where, refuse_first
from refmap.kernel.dataset import Flags, Float64s
from refmap.kernel.shapes.keypoints import Poses, bounds


def read_poses(points: Float64s, where: Where) -> Poses:
    """Check an ``(N, k, 3)`` array of ``x, y, v`` for each keypoint, and make poses of it."""
    _check_count(np.full(len(points), points.shape[1]), where)
    check_numbers(points.ravel(), limits.COORDINATE, lambda i: where(i // points[0].size))
    return Poses(points, np.count_nonzero(points[:, :, 2] > 0, axis=1) == 0)


def true_poses(values: Iterable[Any], stated: Iterable[Any], area: Float64s, where: Where) -> Poses:
    """Read ground-truth poses from each record's ``keypoints`` and ``num_keypoints``."""
    poses, missing = _parse(values, where)
    counts = list(stated)
    refuse_first(
        np.array([not isinstance(n, int | float | np.number | None) for n in counts], dtype=bool),
        where,
        lambda i: f"`num_keypoints` is {counts[i]!r:.60}; give a number, or leave it out",
    )
    unstated, zero = (np.array([n == value for n in counts], dtype=bool) for value in (None, 0))
    unlabelled = missing | zero | (unstated & poses.unlabelled)
    notices = notice_of(
        "missing-keypoints",
        missing,
        where,
        lambda _: "it has no `keypoints`, so it is ignored, as a pose with none labelled is.",
    )
    return noting_areas(Poses(poses.points, unlabelled, notices), area, where)


def noting_areas(poses: Poses, area: Float64s, where: Where) -> Poses:
    """Attach a notice to ground-truth poses if any has no stated area for OKS to use."""
    notices = notice_of(
        "keypoints-without-area",
        np.isnan(area),
        where,
        lambda _: (
            "it states no `area`, so OKS takes that of its box. COCO states the area of the mask,"
            " which is smaller and makes OKS stricter."
        ),
    )
    return replace(poses, notices=poses.notices + notices)


def found_poses(values: Iterable[Any], where: Where, keypoints: int | None = None) -> Poses:
    """Read detected poses from each record's ``keypoints``, refusing a record without them."""
    poses, missing = _parse(values, where, keypoints)
    refuse_first(missing, where, lambda _: "it has no `keypoints`; give each detection its pose")
    return noting_zeros(poses, where)


def noting_zeros(poses: Poses, where: Where) -> Poses:
    """Attach a notice to detected poses if any has all of its keypoints at zero."""
    notices = notice_of(
        "all-zero-keypoints",
        np.count_nonzero(poses.points[:, :, :2], axis=(1, 2)) == 0,
        where,
        lambda _: (
            "its keypoints are all zero, as in ground truth with none labelled. Such ground truth"
            " is ignored, but such a detection is scored, and nearly always false; remove it."
        ),
    )
    return replace(poses, notices=poses.notices + notices)


def labelled_boxes(poses: Poses) -> Float64s:
    """Compute the ``xywh`` box round each ground-truth pose's labelled keypoints."""
    labelled = poses.points[:, :, 2] > 0
    one = poses.points[np.arange(len(labelled)), labelled.argmax(axis=1)]
    return bounds(np.where(labelled[:, :, None], poses.points, one[:, None]))


def _parse(
    values: Iterable[Any], where: Where, keypoints: int | None = None
) -> tuple[Poses, Flags]:
    """Read each record's flat list of keypoints, and flag the records that have none.

    Those get a pose of zeros. If ``keypoints``, the number in a pose, is given, the lists may all
    hold only x and y, and each point then gets the visibility 1.
    """
    lists = NumberLists("`keypoints`", where)
    lists.add_each(values)
    numbers, lengths, _ = lists.checked(limits.COORDINATE)
    if keypoints and np.all(lengths == 2 * keypoints):
        numbers = np.insert(numbers.reshape(-1, 2), 2, 1, axis=1).ravel()
        lengths = np.full_like(lengths, 3 * keypoints)
    refuse_first(
        lengths % 3 != 0,
        where,
        lambda i: f"`keypoints` has {lengths[i]} numbers; give three for each keypoint: x, y, v",
    )
    count, given = lengths // 3, lengths > 0
    _check_count(count, where)
    usual = int(np.bincount(count[given], minlength=1).argmax())
    refuse_first(
        given & (count != usual),
        where,
        lambda i: (
            f"it has {count[i]} keypoints, and {where(int((count == usual).argmax()))} has {usual};"
            " give every record the same skeleton, and score other skeletons apart"
        ),
    )
    points = np.zeros((len(count), usual, 3))
    points[given] = numbers.reshape(np.count_nonzero(given), usual, 3)
    return read_poses(points, where), ~given


def _check_count(count: Any, where: Where) -> None:
    """Refuse the first pose whose number of keypoints is past the limit."""
    refuse_first(
        count > limits.KEYPOINTS,
        where,
        lambda i: f"{count[i]:,} keypoints are past the limit of {limits.KEYPOINTS:,}; give fewer",
    )
