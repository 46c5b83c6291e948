"""The files of an Ultralytics run: which split it scored, and which images and labels of it."""

from collections.abc import Sequence
from pathlib import Path

from refmap.exceptions import InputError
from refmap.formats.discovery.beside import images_beside, names_beside
from refmap.formats.discovery.choose_reader import Opened, open_files, read_detections, read_truth
from refmap.formats.discovery.data_yaml import OTHERS, VALIDATED, splits
from refmap.formats.discovery.locate import Located, of_split
from refmap.formats.discovery.names import YAML_SUFFIXES
from refmap.formats.files import File, canonical, image_stem, pictures, read
from refmap.formats.joining.images import UNKNOWN, Index, with_images, without_images
from refmap.formats.joining.pair import Pair
from refmap.formats.readers.label_checks import Fault, fault_of, without_repeats
from refmap.formats.readers.unjoined import Unjoined, counted, some
from refmap.formats.readers.yolo import Skeleton
from refmap.kernel.dataset import Detections, Notice, Truths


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
    labels: Opened, results: Opened, classes: int | None, skeleton: Skeleton | None
) -> tuple[Pair, Located]:
    """The detections, and the images and labels that Ultralytics scored them against."""
    try:
        found = read_detections(results, skeleton)
    except InputError:
        read_truth(labels, skeleton)  # if the arguments are swapped, the first one says so
        raise
    if (at := _fitting_split(labels.at, found)) != labels.at:
        labels = open_files(at, "truth", "yolo", None)
    files, dropped, notices = _checked_labels(labels.files, found, classes, skeleton)
    truth, _ = read_truth(labels._replace(files=files, notices=labels.notices + notices), skeleton)
    truth, found = _with_run_images(truth, at, found, dropped)
    sources = labels.source.result(), results.source.result()
    return Pair(truth, found, from_ultralytics=True, sources=sources), at


def _fitting_split(default: Located, found: Unjoined[Detections]) -> Located:
    """The split whose images the detections are on. Most runs are of ``val``."""
    if default.data_yaml is None:
        return default
    detected = [image.file or image.name for image in found.images]

    def known(split: Located) -> int:
        index = Index(dict.fromkeys(canonical(p.stem) for p in (*split.files, *split.pictures)))
        return sum(index.find(name) != UNKNOWN for name in detected)

    def offered(names: tuple[str, ...]) -> list[tuple[int, Located]]:
        located = (of_split(split, data_yaml) for split in splits(data_yaml, names))
        return [(known(split), split) for split in located]

    data_yaml = default.data_yaml
    candidates = offered(VALIDATED)
    if all(count < len(detected) for count, _ in candidates):
        candidates += offered(OTHERS)
    most = max(count for count, _ in candidates)
    chosen, *rivals = (split for count, split in candidates if count == most)
    for rival in rivals if most else ():
        if rival.split in VALIDATED and _contents(rival) != _contents(chosen):
            raise InputError(
                f"{data_yaml}: the images of {found.path} are in both `{chosen.split}` and"
                f" `{rival.split}`; give the labels that are meant as the truth, {chosen.path} or"
                f" {rival.path}"
            )
    if not most and chosen.split in OTHERS:
        raise InputError(
            f"{data_yaml}: no folder of labels goes with its `val` or `test` images; give that"
            f" folder as the truth, with --names {data_yaml}"
        )
    if chosen.split in VALIDATED[:2]:
        return chosen
    reason = f"its images fit {found.path}" if most else "the labels of `val` were not found"
    message = f"The split `{chosen.split}` of {data_yaml} is scored, and not `val`: {reason}."
    return chosen._replace(notices=(Notice("split-assumed", message),))


def _contents(split: Located) -> list[tuple[str, bytes]]:
    return [(path.name, read(path).data) for path in split.files]


def _checked_labels(
    files: Sequence[File],
    found: Unjoined[Detections],
    classes: int | None,
    skeleton: Skeleton | None,
) -> tuple[list[File], dict[str, Fault], tuple[Notice, ...]]:
    """The labels as Ultralytics takes them, and the images that it drops, each with its fault."""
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
        return list(files), {}, ()
    message = (
        f"{''.join(repeats[:1])}: the row repeats an earlier one, and counts once, as in"
        f" Ultralytics ({counted(len(repeats), 'such row')} in all)."
    )
    return kept, dropped, (Notice("repeated-labels", message),) * bool(repeats)


def _detected(names: Sequence[str], found: Unjoined[Detections]) -> set[str]:
    places = Index(names).find_all([image.file or image.name for image in found.images])
    return {names[place] for place in places if place >= 0}


def _with_run_images(
    truth: Unjoined[Truths], at: Located, found: Unjoined[Detections], dropped: dict[str, Fault]
) -> tuple[Unjoined[Truths], Unjoined[Detections]]:
    """The images that Ultralytics scores: the split's pictures, less those with a bad label."""
    folder = None if at.data_yaml else images_beside(at)
    paths: Sequence[Path] = pictures(folder) if folder else at.pictures
    pictured = {image_stem(path.name) for path in paths}
    unpictured = [image.name for image in truth.images if image.name not in pictured]
    if pictured and unpictured and found.images and not _detected(unpictured, found):
        truth = without_images(truth, unpictured).noting(
            "labels-without-images",
            f"{truth.path}: {counted(len(unpictured), 'file')} of labels"
            f" ({some(unpictured, 3)}) had neither a picture nor a detection. Ultralytics scores"
            " only pictures, so they are left out.",
        )
    truth = with_images(truth, sorted(pictured.difference(dropped)))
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
