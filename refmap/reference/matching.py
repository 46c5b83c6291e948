"""Which detection takes which truth."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from refmap.conventions import Protocol, SizeRange
from refmap.reference.arithmetic import Number, constant, decimal, given, grid
from refmap.reference.dataset import Dataset, Detection, Truth
from refmap.reference.overlap import size
from refmap.reference.selection import Removal

Outcome: TypeAlias = (
    Literal["true positive", "false positive", "absorbed", "out of range", "not exhaustive"]
    | Removal
)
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


def is_group(truth: Truth, protocol: Protocol) -> bool:
    """Whether it is a crowd that counts as one object to find (:clause:`matching.groups`)."""
    return truth.crowd and protocol.crowd == "group"


def is_ignored(truth: Truth, protocol: Protocol) -> bool:
    """Whether it is flagged so, or has nothing to find (:clause:`matching.ignored`)."""
    blank = truth.shape is not None and truth.shape.blank
    if blank and protocol.unlabelled_poses == "ignored":
        return True
    return truth.ignore and protocol.ignore != "unread"


def is_out_of_range(item: Truth | Detection, sizes: Sizes, protocol: Protocol) -> bool:
    """A range includes both its ends (:clause:`matching.out-of-range`)."""
    if sizes is None:
        return False
    low, high = constant(sizes.low, protocol), constant(sizes.high, protocol)
    return not low <= size(item, protocol) <= high


def is_counted(truth: Truth, sizes: Sizes, protocol: Protocol) -> bool:
    """Whether a truth is in the denominator of recall (:clause:`matching.kinds`)."""
    return not (
        is_difficult(truth, protocol)
        or (is_crowd(truth, protocol) and not is_group(truth, protocol))
        or is_ignored(truth, protocol)
        or is_out_of_range(truth, sizes, protocol)
    )


def is_reusable(truth: Truth, protocol: Protocol) -> bool:
    """Whether any number of detections can take it (:clause:`matching.kinds`)."""
    return is_difficult(truth, protocol) or is_crowd(truth, protocol)


def is_last_resort(truth: Truth, sizes: Sizes, protocol: Protocol) -> bool:
    """Whether it is tried only after all others (:clause:`matching.kinds`)."""
    return (
        (truth.difficult and protocol.difficult == "last-resort")
        or is_crowd(truth, protocol)
        or is_ignored(truth, protocol)
        or is_out_of_range(truth, sizes, protocol)
    )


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
    if protocol.matching == "best":
        preferred = preferred[:1] + [truth for truth in preferred if is_group(truth, protocol)]
    for truth in preferred:
        if truth not in taken or is_reusable(truth, protocol):
            return truth
    return None


def matched_outcome(
    detection: Detection, truth: Truth, taken: set[Truth], sizes: Sizes, protocol: Protocol
) -> Outcome:
    """What taking a truth makes of a detection (:clause:`matching.outcomes`)."""
    if is_group(truth, protocol) and (truth in taken or given(detection.score, protocol) <= 0):
        return "absorbed"
    return "true positive" if is_counted(truth, sizes, protocol) else "absorbed"


def unmatched_outcome(
    detection: Detection, sizes: Sizes, dataset: Dataset, protocol: Protocol
) -> Outcome:
    """What taking nothing makes of it (:clause:`matching.outcomes`)."""
    if is_out_of_range(detection, sizes, protocol):
        return "out of range"
    return "not exhaustive" if is_excused(detection, dataset, protocol) else "false positive"


def is_excused(detection: Detection, dataset: Dataset, protocol: Protocol) -> bool:
    """Whether it may be an object that nobody annotated (:clause:`matching.not-exhaustive`)."""
    listed = (detection.image, detection.label) in dataset.not_exhaustive
    return listed and protocol.not_exhaustive != "unread"


def match(
    ranked: dict[Detection, Overlaps],
    threshold: Number,
    sizes: Sizes,
    dataset: Dataset,
    protocol: Protocol,
) -> dict[Detection, Decision]:
    """Each detection in turn chooses, and no choice is undone (:clause:`matching.greedy`)."""
    taken: set[Truth] = set()
    decisions = {}
    for detection, overlaps in ranked.items():
        passing = candidates(overlaps, threshold, protocol)
        truth = choose(by_preference(passing, overlaps, sizes, protocol), taken, protocol)
        if truth is None:
            outcome = unmatched_outcome(detection, sizes, dataset, protocol)
        else:
            outcome = matched_outcome(detection, truth, taken, sizes, protocol)
            taken.add(truth)
        decisions[detection] = Decision(truth, outcome)
    return decisions


def first_matches(
    ranked: dict[Detection, Overlaps], sizes: Sizes, dataset: Dataset, protocol: Protocol
) -> dict[Detection, Overlaps]:
    """Each detection with only what it takes at the lowest threshold (:clause:`matching.once`)."""
    first = match(ranked, min(thresholds(protocol).values()), sizes, dataset, protocol)
    return {
        detection: {truth: overlaps[truth] for truth in overlaps if truth is first[detection].truth}
        for detection, overlaps in ranked.items()
    }
