"""The shape in a COCO record. Like ``coco``, it checks input, and holds no rule."""

import re
from typing import Any

from refmap.conventions import Protocol
from refmap.exceptions import InputError
from refmap.reference import keypoints, masks
from refmap.reference.dataset import Shape
from refmap.reference.polygons import Polygon

KEYS = {"mask": "segmentation", "polygon": "polygon", "keypoints": "keypoints"}
COMPRESSED = re.compile(r"(?:[P-o]{0,6}[0-O])*")


def has(record: Any, key: str) -> bool:
    """Tell whether a key holds something. Tools that draw only boxes write ``[]`` or ``[[]]``."""
    value = _value(record, key) if isinstance(record, dict) else None
    if isinstance(value, list | tuple):
        return any(not isinstance(part, list | tuple) or part for part in value)
    if isinstance(value, dict | str | None):
        return bool(value)
    return True


def _value(record: dict[str, Any], key: str) -> Any:
    """Look up a key of a record. Ultralytics writes ``poly`` for ``polygon``."""
    if key == "polygon" and record.get(key) is None:
        return record.get("poly")
    return record.get(key)


def read_shape(
    record: dict[str, Any], kind: str, height: Any, width: Any, protocol: Protocol
) -> Shape:
    """Read a record's mask, pose or polygon. The image's height and width may be ``None``."""
    if kind == "mask":
        return _mask(record["segmentation"], int(height or 0), int(width or 0))
    if kind == "polygon":
        return _polygon(_value(record, "polygon"))
    pose, sigmas = _pose(record), len(protocol.sigmas)
    if len(pose.points) != sigmas:
        raise InputError(
            f"a pose has {len(pose.points)} keypoints, and the protocol has {sigmas} sigmas; give"
            " every pose one keypoint for each sigma"
        )
    return pose


def box_round(record: dict[str, Any], is_truth: bool) -> tuple[float, ...]:
    """Compute the ``xywh`` bounding box of the shape of a record that states no box.

    Of a ground-truth pose only the labelled keypoints count, or the first if none is labelled.
    """
    if has(record, "segmentation") and isinstance(record["segmentation"], dict):
        return masks.bounds(_mask(record["segmentation"], 0, 0))
    if has(record, "segmentation") or has(record, "polygon"):
        rings = (
            record["segmentation"] if has(record, "segmentation") else [_value(record, "polygon")]
        )
        points = [keypoints.Keypoint(x, y, True) for ring in rings for x, y in _grouped(ring, 2)]
    elif has(record, "keypoints"):
        points = _pose(record).points
        points = ([p for p in points if p.labelled] or points[:1]) if is_truth else points
    else:
        raise KeyError("bbox")
    return keypoints.bounds(points)


def _mask(given: Any, height: int, width: int) -> masks.Mask:
    """Read a ``segmentation``: polygons or run lengths. A size of 0 stands for unknown."""
    if not isinstance(given, dict):
        if height <= 0 or width <= 0:
            raise ValueError("a polygon needs the `width` and `height` of its image")
        rings = [[n for point in _grouped(ring, 2, 1e6) for n in point] for ring in given]
        return masks.from_rings(rings, height, width)
    (h, w), counts = map(int, given["size"]), given["counts"]
    if min(h, w) <= 0 or (height > 0 and width > 0 and (h, w) != (height, width)):
        raise ValueError(f"the mask is {h}x{w} and its image {height}x{width}")
    if isinstance(counts, bytes | str):
        text = counts.decode() if isinstance(counts, bytes) else counts
        if not COMPRESSED.fullmatch(text):
            raise ValueError("`counts` is not a compressed run-length string")
        counts = masks.decompress(text)
    if any(count < 0 or count != int(count) for count in counts) or sum(counts) != h * w:
        raise ValueError(f"the runs are not whole lengths that sum to {h}x{w} pixels")
    return masks.from_counts([int(count) for count in counts], h, w)


def _pose(record: dict[str, Any]) -> keypoints.Pose:
    """Read ``keypoints``. A stated ``num_keypoints`` of 0 marks the pose as unlabelled."""
    points = [keypoints.Keypoint(x, y, v > 0) for x, y, v in _grouped(record["keypoints"], 3)]
    stated = record.get("num_keypoints")
    return keypoints.Pose(
        points, (sum(p.labelled for p in points) if stated is None else stated) == 0
    )


def _polygon(numbers: Any) -> Polygon:
    """Read the four corners of a rotated box from eight numbers."""
    if numbers is None or len(numbers) != 8:
        raise ValueError(f"a polygon is eight numbers, not {numbers!r:.60}")
    return Polygon([(x, y) for x, y in _grouped(numbers, 2)])


def _grouped(numbers: Any, size: int, limit: float = 1e18) -> list[list[float]]:
    """Split a flat list into points of ``size`` numbers, refusing any past ``limit``."""
    if len(numbers) % size or not all(abs(number) <= limit for number in numbers):
        raise ValueError(f"a shape is numbers within {limit:g} of 0, {size} for each point")
    return [[float(n) for n in numbers[i : i + size]] for i in range(0, len(numbers), size)]
