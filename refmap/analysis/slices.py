"""Scoring subsets of the images, such as those taken by night, each as a test set of its own."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from refmap.conventions import Protocol
from refmap.kernel.evaluate import Result


def slice_protocols(whole: Result, slices: Mapping[str, Sequence[str]]) -> dict[str, Protocol]:
    """Narrow a result's protocol to each slice's images, as far as the result scored them."""
    scored = set(whole.dataset.images)
    return {
        name: replace(whole.protocol, images=tuple(each for each in images if each in scored))
        for name, images in slices.items()
    }
