"""The files of an Ultralytics run: which split it scored, and which images and labels of it."""

from collections.abc import Sequence

from refmap.exceptions import InputError
from refmap.formats.discovery.beside import images_beside, names_beside
from refmap.formats.discovery.choose_reader import Opened, open_files, read_detections, read_truth
from refmap.formats.discovery.fitting_split import fitting_split
from refmap.formats.discovery.locate import Located
from refmap.formats.discovery.names import YAML_SUFFIXES
from refmap.formats.files import File, canonical, image_stem, pictures
from refmap.formats.joining.images import Index, with_images, without_images
from refmap.formats.joining.pair import Pair
from refmap.formats.readers.label_checks import Fault, fault_of, without_repeats
from refmap.formats.readers.unjoined import Unjoined, counted, some
from refmap.formats.readers.yolo import Skeleton
from refmap.kernel.dataset import Detections, Truths


def is_run(truth: Located, found: Located) -> bool:
    """Whether labels lie with a ``data.yaml``, or are scored against a ``predictions.json``."""
    if truth.suffix != ".txt":
        return False
    names = names_beside(truth)
    return is_predictions(found) or bool(names and names.suffix.lower() in YAML_SUFFIXES)


def is_predictions(found: Located) -> bool:
    """Whether a file is named as Ultralytics and YOLOv5 name their results."""
    return found.path.name.lower().endswith("predictions.json")


def read_run(
    labels: Opened,
    results: Opened,
    classes: int | None,
    skeleton: Skeleton | None,
    *,
    its_rules: bool,
    images_stated: bool,
) -> tuple[Pair, Located]:
    """The detections, and the split that they are of.

    By ``its_rules``, the labels are only those that Ultralytics scores. Otherwise all count.
    """
    try:
        found = read_detections(results, skeleton)
    except InputError:
        read_truth(labels, skeleton)  # if the arguments are swapped, the first one says so
        raise
    if (at := fitting_split(labels.at, found, skeleton)) != labels.at:
        labels = open_files(at, "truth", "yolo", labels.layout)
    files, dropped, repeats = _checked_labels(labels.files, found, classes, skeleton)
    truth, _ = read_truth(labels._replace(files=files) if its_rules else labels, skeleton)
    pictured = _pictured(at)
    orphans = [] if images_stated else _without_pictures(truth, pictured, found)
    if its_rules:
        truth, found = _as_ultralytics_scores(truth, found, repeats, orphans, dropped)
    elif faults := [
        *(f"{place}: the row repeats an earlier one" for place in repeats),
        *(fault.text for fault in dropped.values()),
        *(f"{truth.path}: the labels of {name!r} have no picture" for name in orphans),
    ]:
        truth = truth.noting(
            "labels-as-written",
            f"{faults[0]}. Every label counts here, but Ultralytics leaves some out for this"
            f" ({counted(len(faults), 'such fault')} in all). So does --protocol ultralytics, or"
            " in Python load(ultralytics_labels=True).",
        )
    truth = with_images(truth, sorted(pictured.difference(dropped if its_rules else ())))
    sources = labels.source.result(), results.source.result()
    return Pair(truth, found, from_ultralytics=is_run(at, results.at), sources=sources), at


def _checked_labels(
    files: Sequence[File],
    found: Unjoined[Detections],
    classes: int | None,
    skeleton: Skeleton | None,
) -> tuple[list[File], dict[str, Fault], list[str]]:
    """The labels as Ultralytics takes them, the images that it drops, and the repeated rows."""
    detected = _detected([canonical(file.path.stem) for file in files], found)
    kept, dropped, repeats = [], {}, []
    for file in files:
        fault, name = fault_of(file, classes, skeleton), canonical(file.path.stem)
        # Where releases differ, the run shows which it was: a dropped image has no detections.
        if fault and (fault.certain or (found.images and name not in detected)):
            dropped[name] = fault
        else:
            file, lines = without_repeats(file)
            kept.append(file)
            repeats += [f"{file.path}:{line}" for line in lines]
    if 2 * len(dropped) > len(files):  # these are no labels with a few slips: let the reader say
        return list(files), {}, []
    return kept, dropped, repeats


def _detected(names: Sequence[str], found: Unjoined[Detections]) -> set[str]:
    places = Index(names).find_all([image.file or image.name for image in found.images])
    return {names[place] for place in places if place >= 0}


def _pictured(at: Located) -> set[str]:
    folder = None if at.data_yaml else images_beside(at)
    return {image_stem(path.name) for path in (pictures(folder) if folder else at.pictures)}


def _without_pictures(
    truth: Unjoined[Truths], pictured: set[str], found: Unjoined[Detections]
) -> list[str]:
    """The labelled images that have no picture, unless a detection shows that some had one."""
    names = [image.name for image in truth.images if image.name not in pictured]
    return names if pictured and found.images and not _detected(names, found) else []


def _as_ultralytics_scores(
    truth: Unjoined[Truths],
    found: Unjoined[Detections],
    repeats: list[str],
    orphans: list[str],
    dropped: dict[str, Fault],
) -> tuple[Unjoined[Truths], Unjoined[Detections]]:
    """Both without the images that it leaves out, and with a notice of each of its rules."""
    if repeats:
        truth = truth.noting(
            "repeated-labels",
            f"{repeats[0]}: the row repeats an earlier one, and counts once, as in"
            f" Ultralytics ({counted(len(repeats), 'such row')} in all).",
        )
    if orphans:
        truth = without_images(truth, orphans).noting(
            "labels-without-images",
            f"{truth.path}: {counted(len(orphans), 'file')} of labels"
            f" ({some(orphans, 3)}) had neither a picture nor a detection. Ultralytics scores"
            " only pictures, so they are left out.",
        )
    if not dropped:
        return truth, found
    names = [*dropped, *(image.name for image in truth.images)]
    places = Index(names).find_all([image.file or image.name for image in found.images])
    on_dropped = [
        i.name for i, at in zip(found.images, places, strict=True) if 0 <= at < len(dropped)
    ]
    kept = without_images(found, on_dropped)
    message = (
        f"{next(iter(dropped.values())).text}. Ultralytics drops an image that has a bad label, so"
        f" this leaves out {counted(len(dropped), 'image')} ({some(dropped, 3)})."
    )
    if lost := len(found.rows) - len(kept.rows):
        message += (
            f" With them go {counted(lost, 'detection')}, which a validation on these labels would"
            " not have saved: the labels may have changed since the run."
        )
    return truth.noting("images-with-bad-labels", message), kept
