"""What a YOLO run leaves unknown: its release, its input size, and what its saved files lose."""

from collections.abc import Sequence
from dataclasses import replace

from refmap.analysis.ultralytics.confusion import confusion_matrix
from refmap.analysis.ultralytics.saved_files import Ranges, ranges
from refmap.conventions import Protocol
from refmap.exceptions import InputError
from refmap.formats.logs.claims import PrintedEvaluation
from refmap.kernel.dataset import Dataset
from refmap.protocols import PROTOCOLS, TASKS, yolo_protocol
from refmap.releases import RELEASES, Release, release, releases_of
from refmap.steps import with_run_settings
from refmap.steps.frame import depends_on_imgsz
from refmap.steps.settings import DEFAULT_IMGSZ, release_of

YOLO_TOOLS = ("yolo", "yolov5", "yolov7", "ultralytics")  # "yolo" is a table without a banner
# The usual values of `imgsz`, to try where nothing states it.
NETWORK_SIZES = (DEFAULT_IMGSZ, 416, 512, 320, 1280, 1024, 800, 960)
OF_SHAPES = {f"ultralytics-{task}": task for task in TASKS if task}


def release_in(evaluation: PrintedEvaluation) -> Release | None:
    """The YOLO release that a log names, if its rules are known."""
    if evaluation.tool not in YOLO_TOOLS or not (evaluation.version or evaluation.tool == "yolov7"):
        return None
    try:
        return release(evaluation.tool or "", evaluation.version)
    except InputError:
        return None


def protocols_of(evaluation: PrintedEvaluation) -> list[str]:
    """The named protocols of the releases that can have printed a YOLO log, newest first."""
    return [*OF_SHAPES, *dict.fromkeys(one.protocol for one in _releases(evaluation))]


def as_run(name: str, protocol: Protocol, evaluation: PrintedEvaluation) -> Protocol:
    """Give a named YOLO protocol the release and the input size that a log states."""
    if name not in PROTOCOLS or not protocol.yolo_release:
        return protocol
    named = release_in(evaluation)
    if named and (name in OF_SHAPES or name == named.protocol):
        protocol = yolo_protocol(named, OF_SHAPES.get(name, ""))
    return replace(protocol, imgsz=evaluation.input_size)


def possible_runs(
    name: str, base: Protocol, evaluation: PrintedEvaluation, dataset: Dataset
) -> list[Protocol]:
    """List a YOLO protocol under each release and input size that nothing here rules out.

    The list is empty unless the log or the labels are those of a YOLO run.
    """
    if not base.yolo_release or not (dataset.yolo.has_yolo_labels or evaluation.tool in YOLO_TOOLS):
        return []
    releases = [release_of(base)]
    if name in PROTOCOLS and "yolo_release" not in evaluation.conventions:
        releases = [one for one in _releases(evaluation) if one in releases_of(name)] or releases
    stated = with_run_settings(base, dataset).imgsz
    sizes = [stated] if stated or not dataset.holds("image_sizes") else NETWORK_SIZES
    distinct: dict[object, Protocol] = {}
    for size in sizes:
        for one in releases:
            run = replace(base, **one.label_rules, imgsz=size)
            frame = one.rounds_up, one.half_pixel, one.scales_each_axis, one.clips_first
            distinct.setdefault((frame, depends_on_imgsz(run) and size), run)
    return list(distinct.values())


def note_on_sizes(runs: Sequence[Protocol]) -> str | None:
    """Say at which of the usual input sizes the claims fit, given the possible runs that do."""
    sizes = sorted({run.imgsz for run in runs if run.imgsz and depends_on_imgsz(run)})
    if not sizes or not all(map(depends_on_imgsz, runs)):
        return None
    return (
        "The validator matches in the network's resized frame, which moves the labels by up to a"
        f" pixel. The claims fit in the frame of {' or '.join(map(str, sizes))} pixels; unless the"
        " run states its input size, others that were not tried may fit too."
    )


def printable(dataset: Dataset, protocol: Protocol) -> Ranges | None:
    """The range of each number that a run can have printed, given the files that it saved.

    It is ``None`` for masks, unless they are drawn as Ultralytics draws them.
    """
    if protocol.shape == "mask" and protocol.true_masks != "redrawn":
        return None
    return ranges(dataset, protocol)


def confusion_of(
    protocol: Protocol, evaluation: PrintedEvaluation, dataset: Dataset
) -> list[list[int]] | None:
    """The confusion matrix of the run that printed a YOLO log, by the rules of its release."""
    if evaluation.tool not in YOLO_TOOLS:
        return None
    matrix = confusion_matrix(dataset, protocol)
    return matrix and matrix.counts


def _releases(evaluation: PrintedEvaluation) -> Sequence[Release]:
    """The releases that can have printed an evaluation, newest first."""
    if named := release_in(evaluation):
        return [named]
    return [one for one in reversed(RELEASES) if one.tool == evaluation.tool] or RELEASES[::-1]
