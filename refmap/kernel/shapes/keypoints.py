"""Poses, and their overlap: the object keypoint similarity, OKS."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from refmap.conventions import Protocol
from refmap.exceptions import InputError
from refmap.kernel.arithmetic import Number, Numbers
from refmap.kernel.dataset import Dataset, Flags, Float64s, Indices, Notice
from refmap.kernel.shapes.ragged import blocks
from refmap.kernel.shapes.ratio import as_overlaps

TINY = 2.0**-52  # added to an area, so that an area of 0 can be divided by
BOX_SHARE = 0.53  # of a box, the part that Ultralytics takes the object to fill


@dataclass(frozen=True, eq=False)
class Poses:
    """The keypoints of each record of one source (:clause:`keypoints.oks`)."""

    points: Float64s  # record, keypoint, then x, y and v; ground truth is labelled if v > 0
    unlabelled: Flags  # ground truth with no labelled keypoint
    notices: tuple[Notice, ...] = ()

    def overlaps(
        self,
        dataset: Dataset,
        detection_rows: Indices,
        truth_rows: Indices,
        crowd: Flags,
        protocol: Protocol,
        floor: Number = 0,
    ) -> Numbers:
        """Compute the OKS of each pair of rows. A crowd is treated like any other object.

        See :clause:`keypoints.oks`.
        """
        truths = dataset.truths
        found, true = dataset.detections.shapes["keypoints"], truths.shapes["keypoints"]
        assert isinstance(found, Poses)
        assert isinstance(true, Poses)
        require_sigmas(found, true, len(protocol.sigmas))
        if len(truth_rows) == 0:
            return as_overlaps(np.zeros(0), protocol)
        a, b = dataset.detections.record[detection_rows], truths.record[truth_rows]
        box, area = truths.box[truth_rows], truths.area[truth_rows]
        if truths.form == "corners":
            box[:, 2:] -= box[:, :2]
        area = object_areas(box, area, protocol)
        sigmas = np.array(protocol.sigmas)
        parts = [
            oks(found.points[a[rows]], true.points[b[rows]], box[rows], area[rows], sigmas)
            for rows in blocks(np.full(len(a), len(sigmas)))
        ]
        similarity = np.concatenate(parts)
        similarity[missed(true.points, protocol)[b]] = 0
        return as_overlaps(similarity, protocol)

    def sizes(self, records: Indices) -> Float64s:
        """Measure the area of the box round all the keypoints of each pose.

        See :clause:`keypoints.size`.
        """
        area: Float64s = bounds(self.points[records])[:, 2:].prod(axis=1)
        return area

    def blank(self, records: Indices) -> Flags:
        """Flag the ground-truth poses that have no labelled keypoint.

        See :clause:`keypoints.unlabelled`.
        """
        return self.unlabelled[records]

    def boxes(self) -> Float64s:
        """Give the ``xywh`` box round all the keypoints of each pose."""
        return bounds(self.points)

    def plain(self, record: int) -> dict[str, Any]:
        """Give one pose as the fields of a COCO annotation."""
        labelled = max(int(np.count_nonzero(self.points[record, :, 2] > 0)), 1)
        return {
            "keypoints": self.points[record].ravel().tolist(),
            "num_keypoints": 0 if self.unlabelled[record] else labelled,
        }


def object_areas(xywh: Float64s, stated: Float64s, protocol: Protocol) -> Float64s:
    """Give the area by which OKS scales distances, for each ground-truth object.

    See :clause:`keypoints.box-area`.
    """
    of_box: Float64s = xywh[:, 2] * xywh[:, 3]
    if protocol.keypoint_area == "part-of-box":
        return BOX_SHARE * of_box
    return np.where(np.isnan(stated), of_box, stated)


def missed(points: Float64s, protocol: Protocol) -> Flags:
    """Flag the unlabelled ground-truth poses, if the protocol lets nothing match them.

    See :clause:`keypoints.missed`.
    """
    unlabelled: Flags = ~np.any(points[:, :, 2] > 0, axis=1)
    return unlabelled & (protocol.unlabelled_poses == "missed")


def bounds(points: Float64s) -> Float64s:
    """Compute the ``xywh`` bounding box of each row of ``(N, k, 2 or 3)`` points.

    See :clause:`keypoints.size`.
    """
    if points.size == 0:
        return np.zeros((len(points), 4))
    x, y = points[:, :, 0], points[:, :, 1]
    return np.column_stack([x.min(axis=1), y.min(axis=1), np.ptp(x, axis=1), np.ptp(y, axis=1)])


def require_sigmas(found: Poses, true: Poses, sigmas: int) -> None:
    """Refuse poses unless both sides have one keypoint for each of the protocol's sigmas.

    See :clause:`keypoints.oks`.
    """
    counts = [poses.points.shape[1] for poses in (found, true) if len(poses.points)]
    if len(set(counts)) > 1:
        raise InputError(
            f"each detection has {counts[0]} keypoints, and the ground truth {counts[1]}; give both"
            " the same skeleton"
        )
    if counts and counts[0] != sigmas:
        example = ",".join(["0.05"] * counts[0]) if counts[0] <= 8 else "0.05,0.05,..."
        raise InputError(
            f"the poses have {counts[0]} keypoints, and the protocol has {sigmas} sigmas; give"
            f" the protocol {counts[0]} sigmas, one for each keypoint, as in sigmas={example}"
        )


def oks(
    found: Float64s, true: Float64s, box: Float64s, area: Float64s, sigmas: Float64s
) -> Float64s:
    """Compute the object keypoint similarity of each pair of ``(N, k, 3)`` poses.

    It is the mean of ``exp(-d**2 / (2 * area * (2 * sigma)**2))`` over the labelled keypoints,
    where ``d`` is the distance between the two. If none is labelled, ``d`` is the distance to the
    ground truth's ``xywh`` box, widened by its own size on each side. See :clause:`keypoints.oks`
    and :clause:`keypoints.unlabelled`.
    """
    offset, counted = found[:, :, :2] - true[:, :, :2], true[:, :, 2] > 0
    none = np.flatnonzero(~counted.any(axis=1))
    point, corner, sides = found[none, :, :2], box[none, None, :2], box[none, None, 2:]
    offset[none] = np.maximum(np.maximum((corner - sides) - point, point - (corner + 2 * sides)), 0)
    counted[none] = True
    squared = offset[:, :, 0] ** 2 + offset[:, :, 1] ** 2
    with np.errstate(over="ignore"):
        similarity = np.exp(-squared / (2 * sigmas) ** 2 / (area[:, None] + TINY) / 2)
    total = np.cumsum(similarity * counted, axis=1)[:, -1]  # in order, which `sum` is not
    mean: Float64s = total / counted.sum(axis=1)
    return mean
