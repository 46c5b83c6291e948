"""The one notice of `evaluate` about garbled input. A sound run pays for a few sums only."""

from collections.abc import Iterator

import numpy as np

from refmap.kernel.dataset import Dataset, Notice
from refmap.kernel.evaluate import Result
from refmap.kernel.matching import NO_TRUTH, Matches, Outcome

FEWEST = 10  # with fewer truths or detections, finding nothing is no surprise
A_REAL_RUN = 50  # detections
NEXT_TO_NOTHING = 0.01  # AP
LOW = 0.25  # AP at the lowest threshold, under which a search is worth its time
MANY_EMPTY = 0.2  # of the images with objects
HIGH_CUT, GREAT_LOSS = 0.25, 0.2
SEARCHED_IMAGES, SEARCHED_DETECTIONS = 300, 30_000
WAY = "`refmap diagnose` on the same files"


def garbling_notices(dataset: Dataset, result: Result) -> tuple[Notice, ...]:
    """At most one notice, which names the likely cause of a low AP, or else the command."""
    lowest = result.protocol.thresholds[0]
    matches = result.matches.get(("", lowest))
    if matches is None or not len(result.dataset.detections):
        return ()
    likely = next(_likely_causes(dataset, result, matches), None)
    advice = f"{likely} Run {WAY} for the evidence and the remedy." if likely else ""
    found = len(result.dataset.detections)
    many = min(len(result.dataset.truths), found) >= FEWEST
    if many and lowest <= 0.5 and np.all(matches.truth == NO_TRUTH):
        advice = advice or f"Unless the detector is untrained, run {WAY} to look for the cause."
        message = f"None of the {found:,} detections matches a truth at IoU {lowest}. {advice}"
        return (Notice("nothing-matched", message),)
    ap, enough = result.metrics.get("AP"), len(result.dataset.truths) >= 3 * FEWEST
    if not advice and many and enough and lowest <= 0.5 and ap is not None and ap < NEXT_TO_NOTHING:
        advice = f"Almost no detection matches a truth. Run {WAY} to look for the cause."
    return (Notice("looks-garbled", advice),) if advice else ()


def _likely_causes(dataset: Dataset, result: Result, matches: Matches) -> Iterator[str]:
    """Each analysis is imported only once a cheap sign calls for it."""
    scored, protocol = result.dataset, result.protocol
    truths, score = scored.truths, scored.detections.score
    if matches.counted.sum() <= 0.1 * len(truths):
        from refmap.analysis.diagnose.truth import flags

        yield from (flag.summary for flag in flags(scored, protocol))
    if min(len(truths), len(score)) < FEWEST:
        return
    hit, miss = (matches.outcome == one for one in (Outcome.TRUE_POSITIVE, Outcome.FALSE_POSITIVE))
    detected = np.bincount(scored.detections.image, minlength=len(scored.images)) > 0
    annotated = np.bincount(truths.image, minlength=len(scored.images)) > 0
    aps = result.per_threshold[protocol.thresholds[0]].values()
    if (
        (next(iter(aps), None) or 0) < LOW
        or np.mean(~detected[annotated]) >= MANY_EMPTY
        or (hit.any() and miss.sum() >= FEWEST and score[hit].mean() < score[miss].mean())
    ):
        yield from _searched(dataset, result)
    # Equal scores cost nothing without false positives, and are usual in a small made-up scene.
    unranked = score.min() == score.max() and miss.sum() >= max(FEWEST, 0.05 * len(score))
    # A cut that costs much leaves mostly hits, and many objects unfound.
    cut = score.min() >= HIGH_CUT and hit.sum() > 3 * miss.sum()
    if cut or (unranked and len(score) >= A_REAL_RUN):
        from refmap.analysis.diagnose import scores

        fault = scores.constant(result) if unranked else scores.cut_off(result, GREAT_LOSS)
        yield from [fault.summary] if fault else []


def _searched(dataset: Dataset, result: Result) -> Iterator[str]:
    """A short search, on a part of a large dataset."""
    from dataclasses import replace

    from refmap.analysis.diagnose.coverage import missing_images
    from refmap.analysis.diagnose.diagnose import as_written, find_repairs
    from refmap.kernel.dataset import take

    dataset, protocol = as_written(dataset, result.protocol)
    whole, size = dataset, len(dataset.images)
    share = min(SEARCHED_IMAGES / size, SEARCHED_DETECTIONS / len(dataset.detections))
    if share < 1:
        # Stretches of neighbours, so that a shift of the ids still shows.
        kept = np.arange(size) % max(size // 4, 1) < max(share * size / 4, 2)
        truths = take(whole.truths, kept[whole.truths.image])
        found = take(whole.detections, kept[whole.detections.image])
        dataset = replace(whole, truths=truths, detections=found)
    if fixes := find_repairs(dataset, replace(protocol, arithmetic="float64"), quick=True):
        partial = fixes[-1].cause == "results-for-some-images" and missing_images(whole)
        yield " ".join(fix.summary for fix in [*fixes[:-1], partial or fixes[-1]])
