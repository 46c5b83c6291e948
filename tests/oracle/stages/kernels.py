"""Each stage as an author would write it from COCO's rules, with switches for faults."""

import numpy as np


def iou(detections, truths, crowd, *, extra=0, clamp=True, block=None):
    a, b = detections[:, None], truths[None]
    ends = np.minimum(a[..., :2] + a[..., 2:], b[..., :2] + b[..., 2:])
    sides = ends - np.maximum(a[..., :2], b[..., :2]) + extra
    shared = (sides.clip(0) if clamp else sides).prod(-1)
    own, other = (a[..., 2:] + extra).prod(-1), (b[..., 2:] + extra).prod(-1)
    result = shared / np.where(crowd, own, own + other - shared)
    result[len(result) if block is None else block :] = 0
    return result


def match(overlaps, threshold, ignore, crowd, *, above=False, first=False, reuse=False):
    free, taken = np.ones(len(crowd), bool), []
    for row in overlaps:
        passing = np.flatnonzero(free & (row > threshold if above else row >= threshold))
        best = max(passing, key=lambda t: (not ignore[t], row[t], -t if first else t), default=-1)
        if best >= 0 and not crowd[best] and not (reuse and ignore[best]):
            free[best] = False
        taken.append(best)
    return taken


def ap(scores, hits, truths, *, levels=101, envelope=True):
    found = np.cumsum(hits[np.argsort(-scores, kind="stable")])
    precision = found / np.arange(1, len(found) + 1)
    if envelope:
        precision = np.maximum.accumulate(precision[::-1])[::-1]
    reached = np.searchsorted(found / truths, np.linspace(0, 1, levels))
    return np.append(precision, 0)[reached].mean()
