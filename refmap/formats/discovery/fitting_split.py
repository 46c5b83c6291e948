"""Which split of a ``data.yaml`` the detections are of."""

from refmap.exceptions import InputError
from refmap.formats.discovery.choose_reader import open_files, read_truth
from refmap.formats.discovery.data_yaml import OTHERS, VALIDATED, splits
from refmap.formats.discovery.locate import Located, of_split
from refmap.formats.discovery.sizes import picture_sizes
from refmap.formats.files import canonical, read
from refmap.formats.joining.images import UNKNOWN, Index, join_images
from refmap.formats.joining.numbering import clearly_more, coincidences
from refmap.formats.joining.units import size_table, with_sizes
from refmap.formats.readers.unjoined import Unjoined
from refmap.formats.readers.yolo import Skeleton
from refmap.kernel.dataset import Detections, Notice
from refmap.spelling import option


def fitting_split(
    default: Located, found: Unjoined[Detections], skeleton: Skeleton | None
) -> Located:
    """Choose the split that has the detected images, and among several, the detected boxes."""
    if (data_yaml := default.data_yaml) is None:
        return default
    detected = [image.file or image.name for image in found.images]

    def known(split: Located) -> int:
        index = Index(dict.fromkeys(canonical(p.stem) for p in (*split.files, *split.pictures)))
        return sum(index.find(name) != UNKNOWN for name in detected)

    def offered(names: tuple[str, ...]) -> list[tuple[int, Located]]:
        located = (of_split(split, data_yaml) for split in splits(data_yaml, names))
        return [(known(split), split) for split in located]

    candidates = offered(VALIDATED)
    # A training split is slow to list, so it is looked at only if no other has all the images.
    if all(count < len(detected) for count, _ in candidates):
        candidates += offered(OTHERS)
    most = max(count for count, _ in candidates)
    chosen, *rivals = (split for count, split in candidates if count == most)
    if not most and chosen.split in OTHERS:
        raise InputError(
            f"{data_yaml}: no folder of labels goes with its `val` or `test` images; give that"
            f" folder as the ground truth, with {option('names', str(data_yaml))}"
        )
    reason = f"its images fit {found.path}" if most else "the labels of `val` were not found"
    for rival in rivals if most else ():
        if _contents(rival) == _contents(chosen):
            continue
        own, other = (_coinciding(split, found, skeleton) for split in (chosen, rival))
        if clearly_more(other, own):
            chosen, reason = rival, f"both have the images of {found.path}, but its boxes fit"
        elif not clearly_more(own, other):
            message = (
                f"The images of {found.path} are in both `{chosen.split}` and `{rival.split}` of"
                f" {data_yaml}, and `{chosen.split}` is scored. If the other is meant, give"
                f" {rival.path} as the ground truth."
            )
            return chosen._replace(notices=(Notice("split-assumed", message),))
    if chosen.split in VALIDATED[:2]:
        return chosen
    message = f"The split `{chosen.split}` of {data_yaml} is scored, and not `val`: {reason}."
    return chosen._replace(notices=(Notice("split-assumed", message),))


def _contents(split: Located) -> list[tuple[str, bytes]]:
    """Return the name and the bytes of each label file of a split.

    Two splits with the same contents are one ground truth, so there is nothing to choose.
    """
    return [(path.name, read(path).data) for path in split.files]


def _coinciding(split: Located, found: Unjoined[Detections], skeleton: Skeleton | None) -> int:
    """Count the objects of a split that a detection lies on, or return 0 if it cannot be read.

    It decides between splits of a ``data.yaml`` that have the same image names.
    """
    try:
        truth, _ = read_truth(open_files(split, "truth", "yolo", None), skeleton)
        if not found.relative:
            present = [picture for picture in split.pictures if picture.is_file()]
            truth = with_sizes(truth, picture_sizes(present, split.path)[0])
        truth, found = join_images(truth, found, strict=False)
    except InputError:
        return 0
    return coincidences(truth, found, size_table(truth)).total()
