"""What YOLO validators do to labels: they drop images, merge repeats and misread mixed files."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from refmap.conventions import Protocol
from refmap.exceptions import InputError
from refmap.kernel.dataset import Dataset, subset, take
from refmap.releases import Release
from refmap.spelling import option
from refmap.steps.settings import noting, release_of
from refmap.yolo_facts import LabelFinding

CLASS_TOO_HIGH = ("class-is-count", "class-beyond-count")


def with_label_rules(dataset: Dataset, protocol: Protocol) -> Dataset:
    """Drop or merge faulty and repeated YOLO labels as the protocol's tool would, or refuse them.

    The reader's findings about the label files are used up, so a second call changes nothing.
    """
    if not dataset.yolo.findings:
        return dataset
    rules, images = release_of(protocol), set(protocol.images or dataset.images)
    findings = [one for one in dataset.yolo.findings if one.image in images]
    fatal = [one for one in findings if drops_image(one, protocol, rules)]
    dropped = {one.image for one in fatal}
    kept = [one for one in findings if one.image not in dropped]
    for finding in kept:
        if finding.refusal and not (finding.is_read and protocol.faulty_labels == "drop-image"):
            raise InputError(finding.refusal)

    dataset = replace(dataset, yolo=replace(dataset.yolo, findings=()))
    if fatal:
        dataset = _without_images(dataset, fatal, protocol)
    if protocol.mixed_labels == "as-polygons":
        dataset = _boxes_as_polygons(dataset, [one for one in kept if one.kind == "mixed"])
    if protocol.repeated_labels == "count-once":
        dataset = _without_repeats(dataset, [one for one in kept if is_repeat(one, rules)])
    if protocol.yolo_release is None:
        dataset = _noting_as_written(dataset, kept, protocol)
    return dataset


def is_repeat(finding: LabelFinding, rules: Release) -> bool:
    """Return whether a YOLO release takes the label rows of a finding for duplicates.

    See :clause:`ultralytics.repeated-labels`.
    """
    return finding.kind == "repeated" or (finding.kind == "same-box" and rules.repeats_by_box)


def drops_image(finding: LabelFinding, protocol: Protocol, rules: Release) -> bool:
    """Return whether a fault in a label file makes the protocol leave out the whole image.

    See :clause:`ultralytics.faulty-labels`.
    """
    if finding.kind in ("repeated", "same-box"):
        return protocol.repeated_labels == "drop-image" and is_repeat(finding, rules)
    if finding.kind == "mixed":
        return protocol.mixed_labels == "drop-image"
    if (
        finding.kind in CLASS_TOO_HIGH
        and protocol.class_agnostic
        and rules.single_cls_takes_any_class
    ):
        return False
    return protocol.faulty_labels == "drop-image" and finding.kind not in rules.tolerates


def _without_images(dataset: Dataset, fatal: Sequence[LabelFinding], protocol: Protocol) -> Dataset:
    """Leave out the images of these findings, with their objects and detections, and say so."""
    dropped = dict.fromkeys(one.image for one in fatal)
    remaining = subset(dataset, [name for name in dataset.images if name not in dropped], None)
    if not len(remaining.truths):
        raise InputError(
            f"{fatal[0].text}. This protocol drops such an image, and no labelled image is left;"
            f" correct the labels, or score them as written with {option('protocol', 'coco')}"
        )
    if protocol.images and not dropped.keys().isdisjoint(protocol.images):
        raise InputError(f"{fatal[0].text}. This protocol drops the image; take it out of `images`")
    # A class id that has no name exists only through the labels that state it.
    used = {*remaining.truths.label.tolist(), *remaining.detections.label.tolist()}
    unlisted = dataset.yolo.unlisted_classes
    classes = [c for at, c in enumerate(remaining.classes) if at in used or c not in unlisted]
    remaining = subset(remaining, None, classes)

    if orphans := [one for one in fatal if one.kind == "no-picture"]:
        message = (
            f"{orphans[0].text}, and no detection. YOLO validators score only pictures, so such"
            f" labels are left out ({_in_all(len(orphans), 'file')})."
        )
        remaining = noting(remaining, "labels-without-images", message)
    if faulty := [one for one in fatal if one.kind != "no-picture"]:
        count = len({one.image for one in faulty})
        message = (
            f"{faulty[0].text}. Under this protocol, as in the tool that it stands for, such an"
            f" image is dropped ({_in_all(count, 'image')})."
        )
        if lost := len(dataset.detections) - len(remaining.detections):
            message += (
                f" Its detections go too ({_in_all(lost, 'detection')}). That release would not"
                " have saved them, so the run may be of another release or of other labels."
            )
        remaining = noting(remaining, "images-with-bad-labels", message)
    return remaining


def _without_repeats(dataset: Dataset, repeats: Sequence[LabelFinding]) -> Dataset:
    """Drop the ground truth of YOLO label rows that repeat an earlier row, and add a notice.

    See :clause:`ultralytics.repeated-labels`.
    """
    if not repeats:
        return dataset
    records = [record for one in repeats for record in one.records]
    truths = take(dataset.truths, ~np.isin(dataset.truths.record, records))
    message = (
        f"{repeats[0].text}. It counts once, as in Ultralytics ({_in_all(len(records), 'row')})."
    )
    return noting(replace(dataset, truths=truths), "repeated-labels", message)


def _boxes_as_polygons(dataset: Dataset, mixed: Sequence[LabelFinding]) -> Dataset:
    """Misread the boxes in YOLO label files that also have polygons, as some releases do.

    They take every row of such a file for a polygon, so ``cx cy w h`` becomes the two points ``(cx,
    cy)`` and ``(w, h)``. See :clause:`ultralytics.mixed-labels`.
    """
    if not mixed:
        return dataset
    truths, records = dataset.truths, tuple(record for one in mixed for record in one.records)
    rows = np.isin(truths.record, records)
    start, end = truths.box[rows, :2], truths.box[rows, 2:]
    centre, size = (start + end) / 2, end - start
    box = truths.box.copy()
    box[rows] = np.hstack([np.minimum(centre, size), np.maximum(centre, size)])
    lines = dict(zip(truths.record[rows].tolist(), np.hstack([centre, size]).tolist(), strict=True))
    message = (
        f"{mixed[0].text}. This release reads every row of such a file as a polygon, so a box"
        f" `cx cy w h` becomes two points, as it does here ({_in_all(len(records), 'row')})."
        " Write those boxes as four corners."
    )
    facts = replace(dataset.yolo, two_point_outlines=lines)
    dataset = replace(dataset, truths=replace(truths, box=box), yolo=facts)
    return noting(dataset, "boxes-as-polygons", message)


def _noting_as_written(
    dataset: Dataset, findings: Sequence[LabelFinding], protocol: Protocol
) -> Dataset:
    """Say so if this protocol scores labels that the newest Ultralytics would leave out."""
    strict = replace(
        protocol,
        faulty_labels="drop-image",
        mixed_labels="drop-image",
        repeated_labels="drop-image",
    )
    left_out = [one for one in findings if drops_image(one, strict, release_of(protocol))]
    if protocol.repeated_labels != "as-written":
        left_out = [one for one in left_out if one.kind != "repeated"]
    if not left_out:
        return dataset
    message = (
        f"{left_out[0].text}. This protocol scores such labels as written"
        f" ({_in_all(len({one.image for one in left_out}), 'file')}). Ultralytics leaves them out,"
        f" and so does {option('protocol', 'ultralytics')}."
    )
    return noting(dataset, "labels-as-written", message)


def _in_all(count: int, noun: str) -> str:
    """Return a count for a notice that names only the first case, such as ``3 rows in all``."""
    return f"{count:,} {noun}{'' if count == 1 else 's'} in all"
