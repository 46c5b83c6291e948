"""Two protocols with all that a YOLO run leaves implicit spelled out, so that each is a step."""

from dataclasses import replace

from refmap.conventions import PERSON_SIGMAS, Protocol
from refmap.kernel.dataset import Dataset
from refmap.steps import with_run_settings
from refmap.steps.settings import DEFAULT_MASK_RATIO


def with_explicit_settings(
    dataset: Dataset, first: Protocol, last: Protocol
) -> tuple[Dataset, Protocol, Protocol]:
    """Move the run's settings from the dataset into the two protocols at the ends of a gap.

    Otherwise they would all take effect in the one step that names a YOLO release. Neither
    protocol's value changes, except that one without sigmas for this skeleton gets the other's.
    """
    first, last = (with_run_settings(one, dataset) for one in (first, last))
    ends = [_with_implied_settings(first, last), _with_implied_settings(last, first)]
    facts = replace(
        dataset.yolo,
        imgsz=None,
        mask_ratio=None,
        overlap_mask=None,
        single_cls=None,
        classes=None,
        kpt_shape=None,
        kpt_oks_sigmas=None,
    )
    return replace(dataset, yolo=facts), ends[0], ends[1]


def _with_implied_settings(protocol: Protocol, other: Protocol) -> Protocol:
    """Spell out the mask, image-size and keypoint settings that a protocol leaves implicit.

    A setting that it never reads takes the value of ``other``, the protocol that it is compared
    with, so that the setting does not show as a step of the gap.
    """
    if protocol.true_masks == "redrawn":
        protocol = replace(
            protocol,
            mask_ratio=protocol.mask_ratio or DEFAULT_MASK_RATIO,
            overlap_mask=protocol.overlap_mask is not False,
        )
    elif other.true_masks == "redrawn":  # annotated masks are not shrunk, and share their pixels
        protocol = replace(protocol, mask_ratio=1, overlap_mask=False)
    if not protocol.yolo_release and protocol.true_masks != "redrawn":
        protocol = replace(protocol, imgsz=other.imgsz)  # nothing in this protocol reads it
    if protocol.sigmas == PERSON_SIGMAS and len(other.sigmas) != len(PERSON_SIGMAS):
        protocol = replace(protocol, sigmas=other.sigmas)
    return protocol
