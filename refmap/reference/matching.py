"""Which detection matches which ground-truth object."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from refmap.conventions import Protocol, SizeRange
from refmap.reference.arithmetic import Number, constant, decimal, given, grid
from refmap.reference.dataset import Dataset, Detection, GroundTruth
from refmap.reference.overlap import size
from refmap.reference.selection import Removal

Outcome: TypeAlias = (
    Literal["true positive", "false positive", "absorbed", "out of range", "not exhaustive"]
    | Removal
)
Overlaps: TypeAlias = dict[GroundTruth, Number]  # one detection's, with the objects in input order
Sizes: TypeAlias = SizeRange | None  # None stands for all sizes


@dataclass(frozen=True)
class Decision:
    """The object that a detection matched, if any, and how the detection counts."""

    truth: GroundTruth | None
    outcome: Outcome


def thresholds(protocol: Protocol) -> dict[float, Number]:
    """Map each IoU threshold to the number that the tool uses (:clause:`matching.threshold`).

    The two differ by rounding: pycocotools' 0.9 is 0.8999999999999999.
    """
    points = grid([decimal(t) for t in protocol.thresholds], protocol.threshold_grid, protocol)
    limit = constant(protocol.threshold_limit, protocol)
    computed = [min(constant(point, protocol), limit) for point in points]
    return dict(zip(protocol.thresholds, computed, strict=True))


def candidates(overlaps: Overlaps, threshold: Number, protocol: Protocol) -> list[GroundTruth]:
    """List the objects that a detection overlaps enough (:clause:`matching.candidates`)."""
    if protocol.threshold_test == "above":
        return [truth for truth in overlaps if overlaps[truth] > threshold]
    return [truth for truth in overlaps if overlaps[truth] >= threshold]


def is_difficult(truth: GroundTruth, protocol: Protocol) -> bool:
    """Whether an object is difficult under this protocol (:clause:`matching.difficult`)."""
    return truth.difficult and protocol.difficult != "unread"


def is_crowd(truth: GroundTruth, protocol: Protocol) -> bool:
    """Whether an object is a crowd under this protocol (:clause:`matching.crowd`)."""
    return truth.crowd and protocol.crowd != "unread"


def is_group(truth: GroundTruth, protocol: Protocol) -> bool:
    """Whether an object is an Open Images group-of box (:clause:`matching.groups`).

    Such a box covers many objects. Unlike a COCO crowd it counts towards recall, as one object.
    """
    return truth.crowd and protocol.crowd == "group"


def is_ignored(truth: GroundTruth, protocol: Protocol) -> bool:
    """Whether the protocol ignores an object for its ``ignore`` flag, or as an unlabelled pose.

    Such an object need not be found (:clause:`matching.ignored`).
    """
    blank = truth.shape is not None and truth.shape.blank
    if blank and protocol.unlabelled_poses == "ignored":
        return True
    return truth.ignore and protocol.ignore != "unread"


def is_out_of_range(item: GroundTruth | Detection, sizes: Sizes, protocol: Protocol) -> bool:
    """Whether an item's area lies outside an area range (:clause:`matching.out-of-range`).

    The range includes both its ends.
    """
    if sizes is None:
        return False
    low, high = constant(sizes.low, protocol), constant(sizes.high, protocol)
    return not low <= size(item, protocol) <= high


def is_counted(truth: GroundTruth, sizes: Sizes, protocol: Protocol) -> bool:
    """Whether an object must be found, and so counts towards recall (:clause:`matching.kinds`)."""
    return not (
        is_difficult(truth, protocol)
        or (is_crowd(truth, protocol) and not is_group(truth, protocol))
        or is_ignored(truth, protocol)
        or is_out_of_range(truth, sizes, protocol)
    )


def is_reusable(truth: GroundTruth, protocol: Protocol) -> bool:
    """Whether any number of detections can match an object (:clause:`matching.kinds`)."""
    return is_difficult(truth, protocol) or is_crowd(truth, protocol)


def is_last_resort(truth: GroundTruth, sizes: Sizes, protocol: Protocol) -> bool:
    """Whether a detection tries an object only after all others (:clause:`matching.kinds`)."""
    return (
        (truth.difficult and protocol.difficult == "last-resort")
        or is_crowd(truth, protocol)
        or is_ignored(truth, protocol)
        or is_out_of_range(truth, sizes, protocol)
    )


def by_preference(
    truths: list[GroundTruth], overlaps: Overlaps, sizes: Sizes, protocol: Protocol
) -> list[GroundTruth]:
    """Sort the objects that a detection could match, best first (:clause:`matching.preference`).

    Ordinary objects come before last resorts, and then the higher overlap wins.
    """
    return sorted(
        truths if protocol.iou_tie == "first" else reversed(truths),  # the order that ties keep
        key=lambda truth: (
            is_last_resort(truth, sizes, protocol),
            -overlaps[truth],
            truth.difficult and protocol.difficult == "loses-ties",
        ),
    )


def choose(
    preferred: list[GroundTruth], matched: set[GroundTruth], protocol: Protocol
) -> GroundTruth | None:
    """Pick the first of a detection's preferred objects that is still free, if any.

    Under VOC's rule only the first choice is tried, and after it Open Images' groups
    (:clause:`matching.best`). Under COCO's rule all are tried in turn (:clause:`matching.free`).
    """
    if protocol.matching == "best":
        preferred = preferred[:1] + [truth for truth in preferred if is_group(truth, protocol)]
    for truth in preferred:
        if truth not in matched or is_reusable(truth, protocol):
            return truth
    return None


def matched_outcome(
    detection: Detection,
    truth: GroundTruth,
    matched: set[GroundTruth],
    sizes: Sizes,
    protocol: Protocol,
) -> Outcome:
    """Say how a detection counts once it has matched an object (:clause:`matching.outcomes`).

    It is a true positive if the object had to be found, and is otherwise ignored (``absorbed``). An
    Open Images group is found only once, and only by a score above 0.
    """
    if is_group(truth, protocol) and (truth in matched or given(detection.score, protocol) <= 0):
        return "absorbed"
    return "true positive" if is_counted(truth, sizes, protocol) else "absorbed"


def unmatched_outcome(
    detection: Detection, sizes: Sizes, dataset: Dataset, protocol: Protocol
) -> Outcome:
    """Say how a detection counts if it matched nothing (:clause:`matching.outcomes`).

    It is a false positive, unless its area is outside the range or its class was not annotated
    completely in its image.
    """
    if is_out_of_range(detection, sizes, protocol):
        return "out of range"
    return "not exhaustive" if is_excused(detection, dataset, protocol) else "false positive"


def is_excused(detection: Detection, dataset: Dataset, protocol: Protocol) -> bool:
    """Whether a detection may show an object that LVIS left unannotated.

    That is so if its class is not exhaustive in its image (:clause:`matching.not-exhaustive`).
    """
    listed = (detection.image, detection.label) in dataset.not_exhaustive
    return listed and protocol.not_exhaustive != "unread"


def match(
    ranked: dict[Detection, Overlaps],
    threshold: Number,
    sizes: Sizes,
    dataset: Dataset,
    protocol: Protocol,
) -> dict[Detection, Decision]:
    """Match detections to ground truth greedily, best score first (:clause:`matching.greedy`).

    ``ranked`` holds each detection's overlaps, in order of falling score. No match is ever undone.
    """
    matched: set[GroundTruth] = set()
    decisions = {}
    for detection, overlaps in ranked.items():
        passing = candidates(overlaps, threshold, protocol)
        truth = choose(by_preference(passing, overlaps, sizes, protocol), matched, protocol)
        if truth is None:
            outcome = unmatched_outcome(detection, sizes, dataset, protocol)
        else:
            outcome = matched_outcome(detection, truth, matched, sizes, protocol)
            matched.add(truth)
        decisions[detection] = Decision(truth, outcome)
    return decisions


def first_matches(
    ranked: dict[Detection, Overlaps], sizes: Sizes, dataset: Dataset, protocol: Protocol
) -> dict[Detection, Overlaps]:
    """Keep for each detection only its match at the lowest threshold (:clause:`matching.once`).

    Older YOLO validators match once, and then only test that pair at the higher thresholds.
    """
    first = match(ranked, min(thresholds(protocol).values()), sizes, dataset, protocol)
    return {
        detection: {truth: overlaps[truth] for truth in overlaps if truth is first[detection].truth}
        for detection, overlaps in ranked.items()
    }
