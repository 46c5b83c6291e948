"""ProbIoU: how alike two rotated boxes are, when each is taken for a Gaussian."""

import numpy as np

from refmap.kernel.dataset import Float64s

GUARD = 1e-7  # Ultralytics adds it wherever a zero could do harm
FARTHEST = 100


def enclosing(corners: Float64s) -> Float64s:
    """Find the rotated rectangle of least area round each of ``(N, 4, 2)`` quadrilaterals.

    The result has six rows: the centre's x and y, the width and height, and the angle's cosine and
    sine. See :clause:`probiou.rectangle`.
    """
    start, end = np.triu_indices(4, 1)
    dx, dy = (corners[:, end] - corners[:, start]).T  # direction, record
    length = np.sqrt(dx * dx + dy * dy)
    cos = np.divide(dx, length, out=np.ones_like(dx), where=length > 0)
    sin = np.divide(dy, length, out=np.zeros_like(dy), where=length > 0)
    x, y = corners.T[:, :, None]  # corner, direction, record
    along, across = x * cos + y * sin, y * cos - x * sin
    u, v = ((values.min(axis=0) + values.max(axis=0)) / 2 for values in (along, across))
    w, h = np.ptp(along, axis=0), np.ptp(across, axis=0)
    boxes = np.array([u * cos - v * sin, u * sin + v * cos, w, h, cos, sin])
    return boxes[:, np.argmin(w * h, axis=0), np.arange(len(corners))]


def gaussians(corners: Float64s) -> Float64s:
    """Give the Gaussian with the mean and covariance of each rotated box.

    ``corners`` is ``(N, 4, 2)``. The result has five rows: the mean's x and y, the variances ``a``
    in x and ``b`` in y, and the covariance ``c``. See :clause:`probiou.gaussian`.
    """
    x, y, w, h, cos, sin = enclosing(corners)
    along, across = w * w / 12, h * h / 12
    a, b = along * cos**2 + across * sin**2, along * sin**2 + across * cos**2
    return np.array([x, y, a, b, (along - across) * cos * sin])


def probiou(first: Float64s, second: Float64s) -> Float64s:
    """Compute ProbIoU, which is 1 minus the Hellinger distance, for each pair of Gaussians.

    Each argument has the rows ``x, y, a, b, c`` that ``gaussians`` returns. See
    :clause:`probiou.overlap`.
    """
    dx, dy = first[:2] - second[:2]
    a, b, c = summed = first[2:] + second[2:]
    d, d1, d2 = (np.maximum(m[0] * m[1] - m[2] ** 2, 0) for m in (summed, first[2:], second[2:]))
    apart = (a * dy * dy + b * dx * dx - 2 * c * dx * dy) / (4 * (d + GUARD))
    unlike = np.log(d / (4 * np.sqrt(d1 * d2) + GUARD) + GUARD) / 2
    overlap: Float64s = 1 - np.sqrt(1 - np.exp(-np.clip(apart + unlike, GUARD, FARTHEST)) + GUARD)
    return overlap
