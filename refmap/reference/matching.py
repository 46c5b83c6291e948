"""Which detection takes which truth."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from refmap.conventions import Protocol, SizeRange
from refmap.reference.arithmetic import Number, constant, decimal, grid
from refmap.reference.dataset import Detection, Truth
from refmap.reference.overlap import size

Outcome: TypeAlias = Literal[
    "true positive", "false positive", "absorbed", "out of range", "capped"
]
Overlaps: TypeAlias = dict[Truth, Number]  # one detection's, with the truths in input order
Sizes: TypeAlias = SizeRange | None  # None stands for all sizes


@dataclass(frozen=True)
class Decision:
    """What a detection took, if anything, and what that makes of it."""

    truth: Truth | None
    outcome: Outcome


def thresholds(protocol: Protocol) -> dict[float, Number]:
    """For each threshold, the number that overlaps are held to (:clause:`matching.threshold`)."""
    points = grid([decimal(t) for t in protocol.thresholds], protocol.threshold_grid, protocol)
    limit = constant(protocol.threshold_limit, protocol)
    held_to = [min(constant(point, protocol), limit) for point in points]
    return dict(zip(protocol.thresholds, held_to, strict=True))


def candidates(overlaps: Overlaps, threshold: Number, protocol: Protocol) -> list[Truth]:
    """The truths whose overlap passes (:clause:`matching.candidates`)."""
    if protocol.threshold_test == "above":
        return [truth for truth in overlaps if overlaps[truth] > threshold]
    return [truth for truth in overlaps if overlaps[truth] >= threshold]


def is_difficult(truth: Truth, protocol: Protocol) -> bool:
    """Whether it has the flag, and the protocol reads it (:clause:`matching.difficult`)."""
    return truth.difficult and protocol.difficult != "unread"


def is_crowd(truth: Truth, protocol: Protocol) -> bool:
    """Whether it has the flag, and the protocol reads it (:clause:`matching.crowd`)."""
    return truth.crowd and protocol.crowd != "unread"


def is_out_of_range(item: Truth | Detection, sizes: Sizes, protocol: Protocol) -> bool:
    """A range includes both its ends (:clause:`matching.out-of-range`)."""
    if sizes is None:
        return False
    low, high = constant(sizes.low, protocol), constant(sizes.high, protocol)
    return not low <= size(item, protocol) <= high


def is_counted(truth: Truth, sizes: Sizes, protocol: Protocol) -> bool:
    """Whether a truth is in the denominator of recall (:clause:`matching.kinds`)."""
    return not is_reusable(truth, protocol) and not is_out_of_range(truth, sizes, protocol)


def is_reusable(truth: Truth, protocol: Protocol) -> bool:
    """Whether any number of detections can take it (:clause:`matching.kinds`)."""
    return is_difficult(truth, protocol) or is_crowd(truth, protocol)


def is_last_resort(truth: Truth, sizes: Sizes, protocol: Protocol) -> bool:
    """Whether it is tried only after all others (:clause:`matching.kinds`)."""
    if truth.difficult and protocol.difficult == "last-resort":
        return True
    return is_crowd(truth, protocol) or is_out_of_range(truth, sizes, protocol)


def by_preference(
    truths: list[Truth], overlaps: Overlaps, sizes: Sizes, protocol: Protocol
) -> list[Truth]:
    """A detection's candidates, first choice first (:clause:`matching.preference`)."""
    return sorted(
        truths if protocol.iou_tie == "first" else reversed(truths),  # the order that ties keep
        key=lambda truth: (
            is_last_resort(truth, sizes, protocol),
            -overlaps[truth],
            truth.difficult and protocol.difficult == "loses-ties",
        ),
    )


def choose(preferred: list[Truth], taken: set[Truth], protocol: Protocol) -> Truth | None:
    """The truth that a detection takes (:clause:`matching.best`, :clause:`matching.free`)."""
    for truth in preferred[:1] if protocol.matching == "best" else preferred:
        if truth not in taken or is_reusable(truth, protocol):
            return truth
    return None


def outcome(detection: Detection, truth: Truth | None, sizes: Sizes, protocol: Protocol) -> Outcome:
    """What a detection's choice makes of it (:clause:`matching.outcomes`)."""
    if truth is not None:
        return "true positive" if is_counted(truth, sizes, protocol) else "absorbed"
    return "out of range" if is_out_of_range(detection, sizes, protocol) else "false positive"


def match(
    ranked: dict[Detection, Overlaps], threshold: Number, sizes: Sizes, protocol: Protocol
) -> dict[Detection, Decision]:
    """Each detection in turn chooses, and no choice is undone (:clause:`matching.greedy`)."""
    taken: set[Truth] = set()
    decisions = {}
    for detection, overlaps in ranked.items():
        passing = candidates(overlaps, threshold, protocol)
        truth = choose(by_preference(passing, overlaps, sizes, protocol), taken, protocol)
        decisions[detection] = Decision(truth, outcome(detection, truth, sizes, protocol))
        if truth is not None:
            taken.add(truth)
    return decisions
