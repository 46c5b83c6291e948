"""First values for a resize's parameters, before it is known which boxes belong together.

Each pair of a detection and an object votes for the values that would make the two coincide. Wrong
pairs scatter their votes, and right ones agree.
"""

from collections.abc import Iterator

import numpy as np

from refmap.analysis.diagnose.boxes.frames import (
    FIT,
    LONGEST,
    SHIFT,
    SHRUNK,
    FrameValues,
    ImageFrame,
)
from refmap.analysis.diagnose.sample import PairSample, iou
from refmap.kernel.dataset import Flags, Float64s

AGREE = 0.03  # votes this close, as a ratio, are for the same value
VOTING_IOU = 0.6
NOMINEES, VOTERS = 100, 800


def guesses(family: ImageFrame, found: Float64s, sample: PairSample) -> list[ImageFrame]:
    """Estimate the parameters of one kind of resize, such as the side of a letterbox.

    ``found`` has the detection's xyxy box in each pair of the sample. The result has ``family``
    filled in with each set of values that many pairs agree on, and may be empty.
    """
    votes = _likeliest_values(family, found, sample.true, sample.size)
    return [family._replace(values=values) for values in dict.fromkeys(votes)]


def _likeliest_values(
    family: ImageFrame, found: Float64s, true: Float64s, size: Float64s
) -> Iterator[FrameValues]:
    """Yield the likeliest parameters of one kind of resize, such as a letterbox's side.

    ``found`` and ``true`` are (4, n) xyxy boxes of detections and objects of the same images. Each
    pair votes for the values that would make its boxes coincide, and the densest votes win.
    """
    guess, padding = family.resize.guess, family.padding
    if guess == "none":
        yield ()
    elif padding.stride:
        for (side,) in _likeliest_values(ImageFrame(LONGEST), found, true, size):
            nearest = round(side / padding.stride)
            yield from ((n * padding.stride,) for n in (nearest - 1, nearest) if n > 0)
    elif family.resize is SHRUNK:
        yield from _likeliest_values(ImageFrame(LONGEST, padding), found, true, size)
        if padding.before:
            offset, fits = _offsets(found, true, np.ones(1))
            yield from _densest_vote((size + offset / padding.before).mean(axis=0)[None, fits])
        else:
            yield (float(np.nanmedian(size.max(axis=0))),)
    elif guess in ("factor", "inverse", "axes"):
        unit = family._replace(values=(1.0,)).do(true, size)
        factor, fits = _factors(found, unit, each_axis=guess == "axes")
        yield from _densest_vote(factor[:, fits] ** (-1 if guess == "inverse" else 1))
    elif guess == "limits" and not padding.before:
        factor, fits = _factors(found, true, each_axis=False)
        sides = size if family.resize is FIT else np.sort(size, axis=0)
        yield from _two_limits((factor * sides)[:, fits])
    else:
        yield from _likeliest_padding(family, found, true, size)


def _factors(found: Float64s, unit: Float64s, each_axis: bool) -> tuple[Float64s, Flags]:
    """Find by least squares the factor that scales each (4, n) box of ``unit`` to its detection.

    It returns the factors, one for each axis if ``each_axis``, and flags the pairs in which the
    scaled box really fits ``found``.

    ``unit`` has the ground-truth boxes as a resize with the parameter 1 would leave them, so each
    factor is one pair's estimate of that parameter.
    """
    product, square = found * unit, unit * unit
    if each_axis:
        factor = (product[:2] + product[2:]) / (square[:2] + square[2:])
    else:
        factor = (product.sum(axis=0) / square.sum(axis=0))[np.newaxis]
    scaled = np.concatenate([unit[:2] * factor, unit[2:] * factor])
    return factor, iou(found, scaled) >= VOTING_IOU


def _offsets(found: Float64s, true: Float64s, scale: Float64s) -> tuple[Float64s, Flags]:
    """Find the shift that best moves each scaled ground-truth box onto its detection.

    It returns the shifts in x and y, and flags the pairs in which the moved box really fits.
    """
    gap = found - true * scale
    offset = (gap[:2] + gap[2:]) / 2
    return offset, iou(found, true * scale + np.tile(offset, (2, 1))) >= VOTING_IOU


def _likeliest_padding(
    family: ImageFrame, found: Float64s, true: Float64s, size: Float64s
) -> Iterator[FrameValues]:
    """Yield the likeliest canvas size of a padded image, or the scale and offset of a shifted one.

    ``found`` and ``true`` are pairs of (4, n) xyxy boxes of detections and objects. Padding leaves
    one axis alone, which gives the scale; or else nothing was resized.
    """
    scales = [np.ones(found.shape[1])] if family.resize is not FIT else []
    if family.resize.guess != "canvas":
        scales += list(_factors(found, true, each_axis=True)[0])
    if family.resize is SHIFT:
        ratios = (found[2:] - found[:2]) / (true[2:] - true[:2])
        alike = np.abs(np.log(ratios[0] / ratios[1])) < 0.1
        scales += [np.full(len(alike), one) for (one,) in _densest_vote(ratios[:1, alike], 0.1)]
    for scale in scales:
        offset, fits = _offsets(found, true, scale)
        if family.resize is not SHIFT:
            yield from _densest_vote((scale * size + offset / family.padding.before)[:, fits])
            continue
        # Votes are compared as ratios, so a shift votes as a multiple of the images' extent.
        extent = float(np.median(true[2:]))
        votes = np.vstack([scale, np.exp(offset / scale / extent)])[:, fits]
        for factor, *shift in _densest_vote(votes):
            yield (factor, *(float(np.log(one)) * factor * extent for one in shift))


def _two_limits(sides: Float64s) -> Iterator[FrameValues]:
    """Yield the likeliest limits of a resize that bounds two sides, such as 800 and 1333.

    ``sides`` has two rows, with the estimated sides of the resized images. Each image touches one
    limit, and those that fall short of it show the other.
    """
    for first in 0, 1:
        for (limit,) in _densest_vote(sides[[first]]):
            near = np.abs(sides[first] / limit - 1) <= AGREE
            others = list(_densest_vote(sides[[1 - first]][:, (sides[first] < limit) & ~near]))
            others += [(float(sides[1 - first, near].max(initial=limit)) * (1 - AGREE),)]
            yield from ((other, limit) if first else (limit, other) for (other,) in others)


def _densest_vote(votes: Float64s, agree: float = AGREE) -> Iterator[FrameValues]:
    """Yield the value that most votes agree on, or nothing if no vote is positive and finite.

    Each column of ``votes`` is one estimate of some parameters. Estimates agree if their logarithms
    differ by at most ``agree``, and the median of the largest such cluster is yielded.
    """
    logs = np.log(votes[:, np.all((votes > 0) & np.isfinite(votes), axis=0)])
    if count := logs.shape[1]:
        voters, nominees = logs[:, :: count // VOTERS + 1], logs[:, :: count // NOMINEES + 1]
        near = np.all(np.abs(nominees[:, :, np.newaxis] - voters[:, np.newaxis]) <= agree, axis=0)
        if (cluster := voters[:, near[near.sum(axis=1).argmax()]]).size:
            yield tuple(np.exp(np.sort(cluster)[:, cluster.shape[1] // 2]).tolist())
