"""Reading YOLO labels with their detections: which split was scored, and what is odd in it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from refmap.exceptions import InputError
from refmap.formats.discovery.beside import images_beside
from refmap.formats.discovery.choose_reader import Opened, open_files, read_detections, read_truth
from refmap.formats.discovery.data_yaml import common_folder
from refmap.formats.discovery.fitting_split import fitting_split
from refmap.formats.discovery.locate import Located
from refmap.formats.discovery.names import read_names, read_skeleton
from refmap.formats.files import File, canonical, image_stem, pictures
from refmap.formats.joining.classes import declare
from refmap.formats.joining.images import Index, with_images, without_images
from refmap.formats.joining.pair import Names, Pair
from refmap.formats.readers.label_checks import findings_in
from refmap.formats.readers.unjoined import Label, Unjoined
from refmap.formats.readers.yolo import Skeleton, shown_skeleton
from refmap.kernel.dataset import Detections, Truths
from refmap.spelling import option
from refmap.yolo_facts import LabelFinding, YoloFacts

UNKNOWN_CLASS = ("negative-class", "class-is-count", "class-beyond-count")


def read_run(
    labels: Opened,
    results: Opened,
    names_file: Path | None,
    *,
    images_stated: bool,
    sizes_stated: bool,
) -> tuple[Pair, Located]:
    """Read YOLO labels and detections, and return them with the split that the detections are of.

    Nothing is left out here that a protocol might score. What YOLO validators treat specially is
    stated in ``Pair.yolo``, for the steps on the input.
    """
    skeleton = read_skeleton(names_file) or shown_skeleton(labels.files)
    try:
        found = read_detections(results, skeleton)
    except InputError:
        read_truth(labels, skeleton)  # if the arguments are swapped, the first one says so
        raise
    if (at := fitting_split(labels.at, found, skeleton)) != labels.at:
        labels = open_files(at, "truth", "yolo", labels.layout)
    names, names_source = read_names(names_file) if names_file else ({}, None)
    truth, findings = _read_labels(labels, max(names) + 1 if names else None, skeleton)
    found = _without_folder_prefixes(found, at)

    pictured = _names_with_pictures(at)
    orphans = [] if images_stated else _without_pictures(truth, pictured, found)
    # Without its picture an image has no size, so its labels cannot meet boxes in pixels.
    is_read = found.relative or sizes_stated
    findings += (_no_picture_finding(truth.path, name, is_read) for name in orphans)
    if not is_read:
        blank = without_images(truth, orphans)
        truth = replace(with_images(blank, orphans), notices=truth.notices)
    truth = with_images(truth, sorted(pictured))

    facts = YoloFacts(has_yolo_labels=True, findings=tuple(findings), kpt_shape=skeleton)
    pair = Pair(truth, found, sources=(labels.provenance, results.provenance), yolo=facts)
    if names_source and any(one.kind in UNKNOWN_CLASS for one in findings):
        pair = replace(pair, sources=(*pair.sources, names_source))
        pair = _with_unlisted_classes(pair, Names(names, names_source.path))
    return pair, at


def _read_labels(
    labels: Opened, classes: int | None, skeleton: Skeleton | None
) -> tuple[Unjoined[Truths], list[LabelFinding]]:
    """Read YOLO label files as ground truth, and list the faults and repeats found in them.

    A file that cannot be read gives an image without objects, and a finding that holds its error:
    YOLO validators drop such an image, and every other protocol raises the error.
    """
    errors: dict[Path, str] = {}
    files = labels.files
    try:
        truth = _checked_truth(labels, files, skeleton)
    except InputError:
        errors = dict(_errors(labels, skeleton))
        files = [file._replace(data=b"") if file.path in errors else file for file in files]
        if not any(file.data.strip() for file in files):
            raise
        truth = _checked_truth(labels, files, skeleton)
    if any(label.id is None for label in truth.classes):
        return truth, []  # classes that are all written as names are no validator's input

    findings, first_record = [], 0
    for file, image in zip(labels.files, truth.images, strict=True):
        own = findings_in(file, image.name, first_record, classes, skeleton)
        if error := errors.get(file.path):
            # The rows are gone, so only the faults remain of use.
            own = [one._replace(refusal=error, is_read=False) for one in own if not one.records]
            malformed = LabelFinding(image.name, "malformed", error.partition(";")[0])
            own = own or [malformed._replace(refusal=error, is_read=False)]
        else:
            first_record += sum(1 for _ in file.lines())
        findings += own
    return truth, findings


def _checked_truth(
    labels: Opened, files: list[File], skeleton: Skeleton | None
) -> Unjoined[Truths]:
    """Read some label files, and refuse a box of negative size among them."""
    truth, _ = read_truth(labels._replace(files=files), skeleton)
    box = truth.rows.box
    for row in np.flatnonzero(np.any(box[:, 2:] < box[:, :2], axis=1)).tolist():
        raise InputError(f"{truth.place(row)}: the box has a negative size; correct or remove it")
    return truth


def _errors(labels: Opened, skeleton: Skeleton | None) -> Iterator[tuple[Path, str]]:
    """Yield each label file that cannot be read by itself, with the error that it raises."""
    for file in labels.files:
        try:
            alone = _checked_truth(labels, [file], skeleton)
        except InputError as error:
            yield file.path, str(error)
        else:
            if any(label.id is None for label in alone.classes):
                yield file.path, f"{alone.place(0)}: the class is not a whole number; write its id"


def _with_unlisted_classes(pair: Pair, names: Names) -> Pair:
    """Keep class ids that have no name as classes, for the releases that score them."""
    classes = [Label(c.id, names.by_id.get(int(c.id or 0), str(c.id))) for c in pair.truth.classes]
    remedy = f"correct it, or give the list that goes with these files with {option('names')}"
    findings = tuple(
        one._replace(refusal=f"{one.text} in {names.path}; {remedy}")
        if one.kind in UNKNOWN_CLASS and one.is_read
        else one
        for one in pair.yolo.findings
    )
    unlisted = tuple(label.text() for label in classes if label.id not in names.by_id)
    return replace(
        pair,
        truth=declare(replace(pair.truth, classes=classes), *names),
        names=names,
        yolo=replace(pair.yolo, findings=findings, unlisted_classes=unlisted),
    )


def _without_folder_prefixes(found: Unjoined[Detections], at: Located) -> Unjoined[Detections]:
    """Undo how Ultralytics names its text files, which is ``day_im00`` for ``day/im00.png``."""
    paths = at.pictures or at.files
    if found.format != "yolo" or not paths:
        return found
    resolved = {folder: folder.resolve() for folder in {path.parent for path in paths}}
    root = common_folder(list(resolved.values()))
    folders = {folder: target.relative_to(root).parts for folder, target in resolved.items()}
    stems = {canonical("_".join([*folders[p.parent], p.stem])): canonical(p.stem) for p in paths}
    if not all(image.name in stems for image in found.images):
        return found
    return replace(found, images=[one._replace(name=stems[one.name]) for one in found.images])


def _names_with_pictures(at: Located) -> set[str]:
    """Return the names of the images that have a picture file beside the YOLO labels."""
    folder = None if at.data_yaml else images_beside(at)
    return {image_stem(path.name) for path in (pictures(folder) if folder else at.pictures)}


def _without_pictures(
    truth: Unjoined[Truths], pictured: set[str], found: Unjoined[Detections]
) -> list[str]:
    """List the images that have a label file but no picture, which a YOLO run never saw.

    If any of them has a detection, the pictures here are incomplete, and the list is empty.
    """
    names = [image.name for image in truth.images if image.name not in pictured]
    if not (names and pictured and found.images):
        return []
    return [] if _any_detected(names, found) else names


def _any_detected(names: Sequence[str], found: Unjoined[Detections]) -> bool:
    """Return whether the detections mention any of these images."""
    places = Index(names).find_all([image.file or image.name for image in found.images])
    return any(place >= 0 for place in places)


def _no_picture_finding(folder: str, image: str, is_read: bool) -> LabelFinding:
    """Record that an image has labels but no picture, with an error if they could not be scaled.

    ``is_read`` says that the labels were read all the same, which needs no picture if the
    detections are normalised too, or if the sizes are given.
    """
    text = f"{folder}: the labels of {image!r} have no picture"
    if is_read:
        return LabelFinding(image, "no-picture", text)
    refusal = (
        f"{text}, so no size is known to bring them to the pixels of the detections; remove them,"
        f" or give {option('image_sizes')}"
    )
    return LabelFinding(image, "no-picture", text, refusal=refusal, is_read=False)
