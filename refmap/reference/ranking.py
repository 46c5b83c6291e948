"""The order in which detections are matched and counted."""

from collections import Counter

from refmap.conventions import Protocol
from refmap.reference.arithmetic import given
from refmap.reference.dataset import Dataset, Detection


def rank(dataset: Dataset, protocol: Protocol) -> list[Detection]:
    """By falling score. Python's sort leaves equal scores in order (:clause:`ranking.order`)."""
    return sorted(tie_order(dataset, protocol), key=lambda found: -given(found.score, protocol))


def tie_order(dataset: Dataset, protocol: Protocol) -> list[Detection]:
    """The order that equal scores keep (:clause:`ranking.ties`)."""
    if protocol.score_tie == "input":
        return dataset.detections
    image_order = {image: position for position, image in enumerate(dataset.images)}
    return sorted(dataset.detections, key=lambda found: image_order[found.image])


def places(ranked: list[Detection]) -> dict[Detection, int]:
    """How many detections of the same image and class come earlier (:clause:`ranking.caps`)."""
    earlier: Counter[tuple[str, str]] = Counter()
    place = {}
    for detection in ranked:
        place[detection] = earlier[detection.image, detection.label]
        earlier[detection.image, detection.label] += 1
    return place


def is_capped(place: int, protocol: Protocol) -> bool:
    """Whether a detection lies beyond the largest cap (:clause:`ranking.caps`)."""
    return bool(protocol.caps) and place >= max(protocol.caps)
