"""What a YOLO run leaves unknown: its release, its input size, and what its saved files lose."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from refmap.analysis.ultralytics.confusion import confusion_matrix
from refmap.analysis.ultralytics.saved_files import Ranges, ranges
from refmap.conventions import Protocol
from refmap.exceptions import InputError
from refmap.formats.logs.claims import PrintedEvaluation
from refmap.kernel.dataset import Dataset, Notice
from refmap.protocols import PROTOCOLS, yolo_protocol
from refmap.releases import RELEASES, TASKS, Release, release, releases_of
from refmap.spelling import option
from refmap.steps.frame import STRIDE, depends_on_imgsz
from refmap.steps.settings import DEFAULT_IMGSZ, release_of

YOLO_TOOLS = ("yolo", "yolov5", "yolov7", "ultralytics")  # "yolo" is a table without a banner
# The values of `imgsz` to try where nothing states it.
USUAL_SIZES = (DEFAULT_IMGSZ, 416, 512, 320, 1280, 1024, 800, 960)
ALL_SIZES = tuple(dict.fromkeys([*USUAL_SIZES, *range(STRIDE, max(USUAL_SIZES), STRIDE)]))
OF_SHAPES = {f"ultralytics-{task}": task for task in TASKS if task}


def release_in(evaluation: PrintedEvaluation) -> Release | None:
    """Return the YOLO release that a log names, or ``None`` if it names none that is known."""
    if evaluation.tool not in YOLO_TOOLS or not (evaluation.version or evaluation.tool == "yolov7"):
        return None
    try:
        return release(evaluation.tool or "", evaluation.version)
    except InputError:
        return None


def protocols_of(evaluation: PrintedEvaluation) -> list[str]:
    """Return the names of the protocols that can have printed a YOLO log.

    Ultralytics' protocols for masks, poses and rotated boxes always come first. Those for boxes
    follow, from the newest to the oldest release that the log allows.
    """
    return [*OF_SHAPES, *dict.fromkeys(one.protocol for one in _releases(evaluation))]


def with_settings_of_runs(
    evaluations: Sequence[PrintedEvaluation], dataset: Dataset
) -> tuple[list[PrintedEvaluation], list[Notice]]:
    """Add to a log's evaluations the conventions that its YOLO tables show.

    A run with ``single_cls`` pools the classes, and prints the pool under the first class's name.
    A COCO summary after a table is that run's too, and Ultralytics builds it from its own labels.
    """
    read, notices = [], []
    pooled_as, rules = None, None
    for one in evaluations:
        conventions, claims = {}, one.claims
        if one.tool in YOLO_TOOLS:
            pooled_as, rules = _pooled_class(one, dataset), release_in(one)
        elif rules and rules.tool == "ultralytics" and dataset.yolo.findings:
            conventions = {k: v for k, v in rules.label_rules.items() if k != "yolo_release"}
        if pooled_as is not None:
            conventions["class_agnostic"] = True
            kept = (claim for claim in claims if not claim.class_name or claim.metric != "images")
            claims = tuple(dict.fromkeys(replace(claim, class_name=None) for claim in kept))
            message = (
                f"The table's one class row, {pooled_as}, counts the objects of all classes, so the"
                " run had single_cls=True. All classes are scored as one."
            )
            notices = [Notice("single-class", message)]
        read.append(replace(one, claims=claims, conventions={**conventions, **one.conventions}))
    return read, notices


def _pooled_class(table: PrintedEvaluation, dataset: Dataset) -> str | None:
    """Name a YOLO table's only class row if it pools all classes, as under ``single_cls``.

    The sign is that it counts more objects than any one class has. Otherwise it returns ``None``.
    """
    counts = {claim.class_name: claim.value for claim in table.claims if claim.metric == "objects"}
    total = counts.pop(None, None)
    if total is None or list(counts.values()) != [total]:
        return None
    is_pool = np.bincount(dataset.truths.label, minlength=1).max() < total <= len(dataset.truths)
    return next(iter(counts)) if is_pool else None


def stated_size(evaluation: PrintedEvaluation, dataset: Dataset) -> int | None:
    """Return a YOLO run's ``imgsz`` as the user, its settings or its log gives it, or ``None``."""
    return evaluation.conventions.get("imgsz") or dataset.yolo.imgsz or evaluation.input_size


def as_run(
    name: str, protocol: Protocol, evaluation: PrintedEvaluation, dataset: Dataset
) -> Protocol:
    """Give a named YOLO protocol the release and the input size that the log or the run states."""
    if name not in PROTOCOLS or not protocol.yolo_release:
        return protocol
    named = release_in(evaluation)
    if named and (name in OF_SHAPES or name == named.protocol):
        protocol = yolo_protocol(named, OF_SHAPES.get(name, ""))
    size = stated_size(evaluation, dataset)
    if size is None and protocol.shape == "mask":
        size = DEFAULT_IMGSZ  # masks cannot be drawn without one
    return replace(protocol, imgsz=size)


def possible_runs(
    name: str, base: Protocol, evaluation: PrintedEvaluation, dataset: Dataset, *, thorough: bool
) -> list[Protocol]:
    """List a YOLO protocol under each release and input size that nothing here rules out.

    The list is empty unless the log or the labels are those of a YOLO run. Unless it is
    ``thorough``, it has only the usual input sizes, and for masks only the default.
    """
    if not base.yolo_release or not (dataset.yolo.has_yolo_labels or evaluation.tool in YOLO_TOOLS):
        return []
    releases = [release_of(base)]
    if name in PROTOCOLS and "yolo_release" not in evaluation.conventions:
        releases = [one for one in _releases(evaluation) if one in releases_of(name)] or releases
    stated = stated_size(evaluation, dataset) or (None if name in PROTOCOLS else base.imgsz)
    sizes: Sequence[int | None]
    if stated or not dataset.holds("image_sizes"):
        sizes = [stated]
    elif thorough and evaluation.tool in YOLO_TOOLS:
        sizes = ALL_SIZES
    else:
        sizes = [DEFAULT_IMGSZ] if base.shape == "mask" else USUAL_SIZES
    distinct: dict[object, Protocol] = {}
    for size in sizes:
        for one in releases:
            run = replace(base, **one.label_rules, imgsz=size)
            rules = _rules_that_matter(one, base, dataset)
            distinct.setdefault((*rules, depends_on_imgsz(run) and size), run)
    return list(distinct.values())


def _rules_that_matter(rules: Release, protocol: Protocol, dataset: Dataset) -> list[object]:
    """List a YOLO release's rules that can change a result on these files, to skip duplicates.

    Two releases with the same matching and AP and the same list need only one evaluation.
    """
    found: list[object] = [rules.rounds_up, rules.half_pixel, rules.scales_each_axis]
    found += rules.limits_side, rules.clips_first
    if protocol.shape == "mask":
        found += rules.keeps_vertices, rules.truncates_saved_masks, rules.saves_odd_padding
    if protocol.shape == "keypoints":
        found.append(rules.reads_sigmas)
    if dataset.yolo.findings:
        found += rules.tolerates, rules.mixed_labels, rules.repeated_labels, rules.repeats_by_box
    return found


def note_on_sizes(runs: Sequence[Protocol]) -> str | None:
    """Say at which input sizes a YOLO run gives the claims, or ``None`` if the size is irrelevant.

    ``runs`` are the protocols, one for each release and size, that fit.
    """
    sizes = sorted({run.imgsz for run in runs if run.imgsz and depends_on_imgsz(run)})
    if not sizes or not all(map(depends_on_imgsz, runs)):
        return None
    listed = " or ".join(map(str, sizes)) if len(sizes) <= 3 else f"{len(sizes)} sizes"
    return (
        "The validator matches in the network's resized frame, which moves the labels a little."
        f" The claims fit with imgsz at {listed}; unless the run states its input size, others"
        " that were not tried may fit too."
    )


def about_unknown_size(
    evaluation: PrintedEvaluation, dataset: Dataset, tried: Sequence[Protocol]
) -> list[Notice]:
    """Say so if a YOLO log that nothing fits could fit at an input size that was not tried."""
    if evaluation.tool not in YOLO_TOOLS or stated_size(evaluation, dataset):
        return []
    if not any(one.yolo_release and depends_on_imgsz(one) for one in tried):
        return []
    message = (
        "The validator matches in the network's resized frame, and nothing states the run's input"
        f" size. Give it with {option('imgsz')}, or its args.yaml with {option('run_args')}."
    )
    return [Notice("imgsz-unknown", message)]


def printable(dataset: Dataset, protocol: Protocol, evaluation: PrintedEvaluation) -> Ranges | None:
    """Bound each number that a YOLO run can have printed, given the rounded files that it saved.

    It is ``None`` for masks at a guessed input size, since a large size makes any range wide
    enough.
    """
    is_guessed = protocol.imgsz != (stated_size(evaluation, dataset) or DEFAULT_IMGSZ)
    if protocol.shape == "mask" and (is_guessed or protocol.true_masks != "redrawn"):
        return None
    return ranges(dataset, protocol)


def confusion_of(
    protocol: Protocol, evaluation: PrintedEvaluation, dataset: Dataset
) -> list[list[int]] | None:
    """Compute the confusion matrix of the run that printed a YOLO log; ``None`` for other logs."""
    if evaluation.tool not in YOLO_TOOLS:
        return None
    matrix = confusion_matrix(dataset, protocol)
    return matrix.counts if matrix else None


def _releases(evaluation: PrintedEvaluation) -> Sequence[Release]:
    """Return the YOLO releases that can have printed an evaluation, newest first.

    They are the one that the log names, or else all of its tool, or else all that are known.
    """
    if named := release_in(evaluation):
        return [named]
    return [one for one in reversed(RELEASES) if one.tool == evaluation.tool] or RELEASES[::-1]
