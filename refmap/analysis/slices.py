"""Scoring subsets of the images, such as those taken by night, each as a test set of its own."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from refmap import steps
from refmap.conventions import Protocol
from refmap.kernel.dataset import Dataset
from refmap.kernel.evaluate import Result


def score_slices(
    dataset: Dataset,
    whole: Result,
    slices: Mapping[str, Sequence[str]],
    evaluate: Callable[[Dataset, Protocol], Result],
) -> dict[str, Result]:
    """Score each slice's images by the protocol of ``whole``, the result for all of the dataset.

    An image that ``whole`` did not score is left out. What the protocol does to the input, such as
    redrawing masks, is done once for all slices.
    """
    prepared, _ = steps.prepare(dataset, replace(whole.protocol, mistakes=()))
    scored = set(whole.dataset.images)
    results = {}
    for name, images in slices.items():
        kept = tuple(image for image in images if image in scored)
        results[name] = evaluate(prepared, replace(whole.protocol, images=kept))
    return results
