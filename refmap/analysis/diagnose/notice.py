"""The notice of an evaluation whose input looks garbled. It runs no search."""

import numpy as np

from refmap.kernel.dataset import Notice
from refmap.kernel.evaluate import Result
from refmap.kernel.matching import NO_TRUTH

FEWEST = 10  # with fewer objects or detections, finding nothing is no surprise
NEXT_TO_NOTHING = 0.01  # AP
COMMAND = "`refmap diagnose` on the same files"


def garbling_notices(result: Result) -> tuple[Notice, ...]:
    """Return a notice that points to ``refmap diagnose`` if almost no detection matches.

    There is none for a tiny dataset or a strict IoU threshold, where that is no surprise.
    """
    lowest, scored = result.protocol.thresholds[0], result.dataset
    matches = result.matches.get(("", lowest))
    if matches is None or lowest > 0.5 or min(len(scored.truths), len(scored.detections)) < FEWEST:
        return ()
    if np.all(matches.truth == NO_TRUTH):
        message = (
            f"None of the {len(scored.detections):,} detections matches the ground truth at IoU"
            f" {lowest}. Unless the detector is untrained, run {COMMAND} to look for the cause."
        )
        return (Notice("nothing-matched", message),)
    ap = result.metrics.get("AP")
    if ap is not None and ap < NEXT_TO_NOTHING:
        message = (
            f"Almost no detection matches the ground truth. Run {COMMAND} to look for the cause."
        )
        return (Notice("looks-garbled", message),)
    return ()
