"""Scores that were cut, are all the same, rank backwards, or stand in the wrong column."""

import numpy as np

from refmap.analysis.diagnose.evidence import LEAST_GAIN, SURE_AMONG_MANY, correlation_lead
from refmap.analysis.diagnose.repair import Repair, with_detections
from refmap.analysis.diagnose.sample import draw, iou
from refmap.kernel.dataset import Dataset, Float64s
from refmap.kernel.evaluate import Result
from refmap.kernel.matching import Outcome

FEWEST = 10  # detections; fewer scores show no pattern
LEAST_CUT = 0.1  # benchmarks themselves cut at up to 0.05
ABRUPT = 20  # after a cut, the lowest score lies over this many gaps between scores above 0


def reversed_scores(dataset: Dataset) -> Dataset:
    """Return the dataset with its ranking reversed. Scores from 0 to 1 stay in that range."""
    score = dataset.detections.score
    probabilities = np.all((score >= 0) & (score <= 1))
    return with_detections(dataset, score=1 - score if probabilities else -score)


def misplaced(dataset: Dataset) -> Repair | None:
    """Report detections written as a box and then a score, where the score is expected first.

    The sign is scores above 1, with a last coordinate that always lies from 0 to 1. Without that
    sign it returns ``None``.
    """
    score, box = dataset.detections.score, dataset.detections.box
    last = box[:, 3]
    if len(score) < 2 or not (0 <= last.min() <= last.max() <= 1 < np.median(score)):
        return None
    if np.median(box[:, 1]) <= 1 or np.median(box[:, 2]) <= 1:  # fractions, and scores out of 100
        return None
    return Repair(
        cause="score-after-box",
        summary="Each detection's score stands after its box, and is expected before it.",
        evidence=(
            f"The scores as read reach {score.max():g}, and the last number of every box lies"
            " between 0 and 1."
        ),
        remedy="Write the score before the four numbers of the box.",
        apply=_with_score_from_last,
        least_gain=None,
    )


def _with_score_from_last(dataset: Dataset) -> Dataset:
    """Take each detection's last number as its score, and its first four as its box."""
    found = dataset.detections
    box = np.column_stack([found.score, found.box[:, :3]])
    return with_detections(dataset, box=box, score=found.box[:, 3].copy())


def backwards(dataset: Dataset) -> Repair | None:
    """Report scores that rank the best detections last, as a loss would, or return ``None``.

    The sign is that scores clearly fall as the IoU with an object of the same class rises.
    """
    sample = draw(dataset, by_score=False)
    same = dataset.detections.label[sample.detection] == dataset.truths.label[sample.truth]
    overlaps = iou(sample.found, sample.true) * same
    best = sample.best_pairs(overlaps)
    score, overlap = dataset.detections.score[sample.detection[best]], overlaps[best]
    if correlation_lead(score, overlap) > -SURE_AMONG_MANY:
        return None
    by_score, third = overlap[np.argsort(score, kind="stable")], len(best) // 3
    return Repair(
        cause="scores-ranked-backwards",
        summary="The scores rank backwards: the best detections have the lowest.",
        evidence=(
            f"Of {len(best):,} detections, the third with the lowest scores overlap an object of"
            f" their class by {by_score[:third].mean():.2f} on average, and the third with the"
            f" highest by {by_score[-third:].mean():.2f}."
        ),
        remedy="Write a confidence, not a loss, a rank or the background's probability.",
        apply=reversed_scores,
    )


def constant(result: Result) -> Repair | None:
    """Report that all detections have one score, so that false positives cannot be ranked last.

    It returns ``None`` if the scores differ, are very few, or if there is no false positive.
    """
    score = result.dataset.detections.score
    if len(score) < FEWEST or score.min() != score.max():
        return None
    outcomes = [one.outcome for (size, _), one in result.matches.items() if not size]
    if not any(np.any(one == Outcome.FALSE_POSITIVE) for one in outcomes):
        return None
    return Repair(
        cause="constant-scores",
        summary="Every detection has the same score, so false ones rank as high as true ones.",
        evidence=f"All {len(score):,} scores are {score[0]:g}; only the order of the file ranks.",
        remedy="Save the detector's confidence with each box. These files cannot restore it.",
        parameters={"score": float(score[0])},
    )


def cut_off(result: Result, least_loss: float = LEAST_GAIN) -> Repair | None:
    """Report that low scores were cut before saving, as by ``conf=0.25``, or return ``None``.

    The sign is a lowest score far above 0, at which the detector was still finding objects. It is
    reported only if lower scores would likely find the share ``least_loss`` of the objects.
    """
    score, matches = result.dataset.detections.score, result.matches.get(lowest(result))
    if matches is None or len(score) < FEWEST or not LEAST_CUT <= score.min() < score.max() <= 1:
        return None
    hit, objects = matches.outcome == Outcome.TRUE_POSITIVE, int(matches.counted.sum())
    cut, tail = float(score.min()), score <= np.quantile(score, 0.3)
    # The objects that lower scores would find, if hits went on at half the rate seen at the cut.
    width = max(float(score[tail].max()) - cut, 0.05)
    lost = min(hit[tail].sum() / width * cut / 2, objects - hit.sum())
    # Scores that merely thin out towards the lowest were not cut.
    abrupt = cut > ABRUPT * _spacing(score)
    if not (objects and abrupt and lost >= max(least_loss * objects, 2)):
        return None
    return Repair(
        cause="score-cut-off",
        summary=f"No score is below {_likely_cut(score):g}, so low scores were cut before scoring.",
        evidence=(
            f"The lowest score is {cut:g}. Of the {tail.sum():,} lowest detections,"
            f" {hit[tail].sum():,} are still right, and {objects - hit.sum():,} of {objects:,}"
            " objects are not found."
        ),
        remedy="Save detections down to a score of about 0.001. These files cannot restore them.",
        parameters={"cut": _likely_cut(score)},
    )


def lowest(result: Result) -> tuple[str, float]:
    """Return the key of a result's matches over all areas at its lowest IoU threshold."""
    return "", result.protocol.thresholds[0]


def _spacing(score: Float64s) -> float:
    """Return the mean gap between neighbouring scores among the lowest few.

    A lowest score that lies many such gaps above 0 shows that lower ones were cut.
    """
    return float(np.ptp(np.partition(score, FEWEST - 1)[:FEWEST])) / (FEWEST - 1)


def _likely_cut(score: Float64s) -> float:
    """Guess the confidence threshold that cut these scores, such as 0.25 for a lowest of 0.2503.

    It is the roundest number just under the lowest score, or that score if none is near enough.
    """
    low, reach = score.min(), 5 * _spacing(score)
    floors = (round(np.floor(low / step + 1e-9) * step, 3) for step in (0.1, 0.05, 0.01))
    return float(next((one for one in floors if low - one <= reach), low))
