"""The settings of a YOLO run, as conventions of its protocol."""

from dataclasses import replace
from typing import Any

from refmap.conventions import PERSON_SIGMAS, Protocol
from refmap.exceptions import InputError
from refmap.kernel.dataset import Dataset, Notice
from refmap.kernel.shapes.keypoints import Poses
from refmap.releases import LAST_CHECKED, NEWEST, Release, is_unchecked, release_named

DEFAULT_IMGSZ, DEFAULT_MASK_RATIO = 640, 4  # those of Ultralytics


def release_of(protocol: Protocol) -> Release:
    """Return the rules of a protocol's YOLO release, or the newest Ultralytics' if it has none."""
    return release_named(protocol.yolo_release) if protocol.yolo_release else NEWEST


def with_run_settings(protocol: Protocol, dataset: Dataset) -> Protocol:
    """Fill in what a YOLO protocol leaves to the run's files (:clause:`ultralytics.settings`)."""
    facts = dataset.yolo
    changes: dict[str, Any] = {}
    redraws = protocol.shape == "mask" and protocol.true_masks == "redrawn"
    if (protocol.yolo_release or redraws) and protocol.imgsz is None and facts.imgsz:
        changes["imgsz"] = facts.imgsz
    if (
        redraws
        and protocol.mask_ratio is None
        and facts.mask_ratio not in (None, DEFAULT_MASK_RATIO)
    ):
        changes["mask_ratio"] = facts.mask_ratio
    if redraws and protocol.overlap_mask is None and facts.overlap_mask is False:
        changes["overlap_mask"] = False
    if protocol.yolo_release and facts.single_cls:
        changes["class_agnostic"] = True
    if (
        protocol.yolo_release
        and facts.classes
        and facts.has_yolo_labels
        and protocol.classes is None
    ):
        changes["classes"] = _validated_classes(dataset)
    if protocol.yolo_release and protocol.shape == "keypoints" and protocol.sigmas == PERSON_SIGMAS:
        changes["sigmas"] = sigmas_of(dataset, release_of(protocol))
    return replace(protocol, **changes) if changes else protocol


def _validated_classes(dataset: Dataset) -> tuple[str, ...]:
    """Name the classes to which a YOLO run's argument ``classes`` limited its labels."""
    if dataset.yolo.single_cls:
        raise InputError(
            "the run had both `classes` and `single_cls`, which no protocol describes; remove the"
            " labels of the other classes, and `classes` from its args.yaml"
        )
    named = zip(dataset.classes, dataset.class_ids or (), strict=False)
    return tuple(name for name, class_id in named if class_id in (dataset.yolo.classes or ()))


def sigmas_of(dataset: Dataset, rules: Release) -> tuple[float, ...]:
    """Return Ultralytics' OKS sigmas for a skeleton (:clause:`ultralytics.settings`)."""
    facts = dataset.yolo
    if facts.kpt_oks_sigmas and rules.reads_sigmas:
        return facts.kpt_oks_sigmas
    keypoints, values = facts.kpt_shape or (_keypoint_count(dataset), 3)
    if (keypoints, values) == (len(PERSON_SIGMAS), 3):
        return PERSON_SIGMAS
    return (1 / keypoints,) * keypoints


def _keypoint_count(dataset: Dataset) -> int:
    """Return the number of keypoints in a ground-truth pose, or COCO's 17 if there is no pose."""
    poses = dataset.truths.shapes.get("keypoints")
    count: int = poses.points.shape[1] if isinstance(poses, Poses) else 0
    return count or len(PERSON_SIGMAS)


def noting(dataset: Dataset, code: str, message: str) -> Dataset:
    """Return the dataset with one more notice, unless it has that very notice already."""
    notice = Notice(code, message)
    if notice in dataset.notices:
        return dataset
    return replace(dataset, notices=(*dataset.notices, notice))


def noting_unchecked_release(dataset: Dataset, protocol: Protocol) -> Dataset:
    """Add a notice if the protocol names a release that is newer than any that was tested."""
    if not protocol.yolo_release or not is_unchecked(protocol.yolo_release):
        return dataset
    message = (
        f"{protocol.yolo_release} is newer than {LAST_CHECKED}, the last release that refmap was"
        " checked against, so it gets the rules of that one."
    )
    return noting(dataset, "release-unchecked", message)
