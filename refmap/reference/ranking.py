"""The order in which detections are matched and counted."""

from collections import Counter

from refmap.conventions import Protocol
from refmap.reference.arithmetic import given
from refmap.reference.dataset import Dataset, Detection


def rank(dataset: Dataset, protocol: Protocol) -> list[Detection]:
    """Sort all detections by falling score (:clause:`ranking.order`).

    Python's sort is stable, so equal scores stay in the protocol's order of ties.
    """
    return sorted(tie_order(dataset, protocol), key=lambda found: -given(found.score, protocol))


def tie_order(dataset: Dataset, protocol: Protocol) -> list[Detection]:
    """List the detections in the order that equal scores keep (:clause:`ranking.ties`)."""
    ordered = dataset.detections
    if protocol.score_tie in ("image", "image-reversed"):
        image_order = {image: position for position, image in enumerate(dataset.images)}
        ordered = sorted(ordered, key=lambda found: image_order[found.image])
    return ordered[::-1] if protocol.score_tie in ("input-reversed", "image-reversed") else ordered


def ranks_in_image(ranked: list[Detection]) -> dict[Detection, int]:
    """Give each detection its rank within its image and class, from 0 (:clause:`ranking.caps`)."""
    earlier: Counter[tuple[str, str]] = Counter()
    rank_in_image = {}
    for detection in ranked:
        rank_in_image[detection] = earlier[detection.image, detection.label]
        earlier[detection.image, detection.label] += 1
    return rank_in_image


def past_max_detections(rank_in_image: int, protocol: Protocol) -> bool:
    """Whether this rank in an image lies past the max detections (:clause:`ranking.caps`)."""
    return bool(protocol.caps) and rank_in_image >= max(protocol.caps)
