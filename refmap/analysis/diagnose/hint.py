"""The short search with which the ``evaluate`` command names the likely cause of a low AP."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from refmap.analysis.diagnose import scores
from refmap.analysis.diagnose.coverage import missing_images
from refmap.analysis.diagnose.notice import COMMAND, FEWEST
from refmap.analysis.diagnose.truth import flags
from refmap.kernel.dataset import Dataset, Notice, take
from refmap.kernel.evaluate import Result
from refmap.kernel.matching import Matches, Outcome

LOW_AP = 0.25  # at the lowest IoU threshold; under it, a search is worth its time
GREAT_LOSS = 0.2  # the share of the images or objects whose loss is worth a notice
SEARCHED_DETECTIONS = 10_000


def with_likely_cause(
    dataset: Dataset, result: Result, notices: Sequence[Notice]
) -> tuple[Notice, ...]:
    """Add to an evaluation's notices the likely cause of a low AP, if a short search finds one.

    The new notice replaces the general one that says that the input looks garbled. The search runs
    only if the result shows a sign of a fault, so a sound run pays for a few sums only.
    """
    matches = result.matches.get(scores.lowest(result))
    # A low AP under a protocol that lists mistakes says nothing about the files.
    if matches is None or not len(result.dataset.detections) or result.protocol.mistakes:
        return tuple(notices)
    cause = next(_likely_causes(dataset, result, matches), None)
    if cause is None:
        return tuple(notices)
    message = f"{cause} Run {COMMAND} for the evidence and the remedy."
    code = "looks-garbled"
    if any(notice.code == "nothing-matched" for notice in notices):
        code, message = "nothing-matched", f"No detection matches the ground truth. {message}"
    return (*(notice for notice in notices if notice.code != code), Notice(code, message))


def _likely_causes(dataset: Dataset, result: Result, matches: Matches) -> Iterator[str]:
    """Yield a sentence for each fault of the input that may explain a low AP.

    The faults are ignored ground truth, garbled detections, constant scores and a score cut-off.
    Each costly check runs only if the result shows its sign, such as a low AP.
    """
    scored, protocol = result.dataset, result.protocol
    yield from (flag.summary for flag in flags(scored, protocol))
    score = scored.detections.score
    if min(len(scored.truths), len(score)) < FEWEST:
        return
    hit, miss = (matches.outcome == one for one in (Outcome.TRUE_POSITIVE, Outcome.FALSE_POSITIVE))
    detected = np.bincount(scored.detections.image, minlength=len(scored.images)) > 0
    annotated = np.bincount(scored.truths.image, minlength=len(scored.images)) > 0
    ap = next(iter(result.per_threshold[protocol.thresholds[0]].values()), None) or 0
    many_misses = miss.sum() >= FEWEST
    backwards = hit.any() and many_misses and score[hit].mean() < score[miss].mean()
    # A low AP needs no search if the maximum cut most detections, and the rest are mostly right.
    is_cut = np.mean(matches.outcome == Outcome.CAPPED) > 0.5 and hit.sum() > miss.sum()
    if (ap < LOW_AP and not is_cut) or np.mean(~detected[annotated]) >= GREAT_LOSS or backwards:
        yield from _quick_search(dataset, result)
    # Equal scores cost little without false positives, and are usual in a small made-up scene.
    if many_misses and hit.sum() > miss.sum() and (constant := scores.constant(result)):
        yield constant.summary
    # A cut that costs much leaves mostly true positives, and many objects unfound.
    if hit.sum() > 3 * miss.sum() and (cut := scores.cut_off(result, GREAT_LOSS)):
        yield cut.summary


def _quick_search(whole: Dataset, result: Result) -> Iterator[str]:
    """Run a quick search for garbled input, and yield one summary of the faults, if it finds any.

    Of a run with many detections, only some of the images are searched.
    """
    # Imported here, so that a sound run never pays for loading the search.
    from refmap.analysis.diagnose.diagnose import as_written, find_repairs

    whole, protocol = as_written(whole, result.protocol)
    part, size = whole, len(whole.images)
    if (share := SEARCHED_DETECTIONS / len(whole.detections)) < 1:
        # Four stretches of neighbouring images, so that a shift of the ids still shows.
        kept = np.arange(size) % max(size // 4, 1) < max(share * size / 4, 2)
        truths = take(whole.truths, kept[whole.truths.image])
        detections = take(whole.detections, kept[whole.detections.image])
        part = replace(whole, truths=truths, detections=detections)
    if repairs := find_repairs(part, replace(protocol, arithmetic="float64"), quick=True):
        if repairs[-1].cause == "results-for-some-images":
            repairs[-1] = missing_images(whole) or repairs[-1]  # to count the images of all
        yield " ".join(repair.summary for repair in repairs)
