"""The steps on the input that a protocol asks for, and the evaluation that follows them.

Reading states facts, and the engines know nothing of any tool's input. What a tool does in between,
such as dropping an image or redrawing a mask, happens in :func:`prepare`. Every evaluation of a
user's data goes through it.
"""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

from refmap.conventions import Protocol, conventions_of
from refmap.exceptions import InputError
from refmap.kernel import evaluate as kernel
from refmap.kernel.dataset import Dataset
from refmap.kernel.evaluate import Progress, Result, Stages
from refmap.kernel.shapes.keypoints import Poses, require_sigmas
from refmap.steps.frame import in_frame
from refmap.steps.labels import with_label_rules
from refmap.steps.masks import mask_refusal, with_redrawn_masks
from refmap.steps.settings import noting_unchecked_release, with_run_settings

__all__ = ["evaluate", "in_scope", "prepare", "refusal", "with_run_settings"]

READ_BY_STEPS = (*conventions_of("input"), "shape", "class_agnostic")
# An analysis evaluates one dataset under many protocols, and drawing masks is slow.
_prepared: WeakKeyDictionary[Dataset, dict[tuple[object, ...], Dataset]] = WeakKeyDictionary()


def prepare(dataset: Dataset, protocol: Protocol) -> tuple[Dataset, Protocol]:
    """Change a dataset as the protocol's tool changes its input before it matches.

    For a YOLO protocol, that drops or merges faulty labels, moves shapes as resizing does, and
    redraws masks. The protocol is returned too, with the settings of the YOLO run filled in.
    Preparing the returned pair again changes nothing.
    """
    if protocol.mistakes:
        raise InputError(
            f"this protocol lists the mistake {protocol.mistakes[0]}, which only an evaluation"
            " with the kernel can apply; for anything else, set the convention mistakes to none"
        )
    protocol = with_run_settings(protocol, dataset)
    # Faulty labels are dealt with only in the images that are scored.
    images = protocol.images if dataset.yolo.findings else None
    key = (images, *(getattr(protocol, name) for name in READ_BY_STEPS))
    if (known := _prepared.get(dataset, {}).get(key)) is not None:
        return known, protocol
    prepared = with_label_rules(noting_unchecked_release(dataset, protocol), protocol)
    if not dataset.yolo.is_framed and dataset.holds(protocol.shape):
        if protocol.shape == "mask" and protocol.true_masks == "redrawn":
            prepared = with_redrawn_masks(prepared, protocol)
        else:
            prepared = in_frame(prepared, protocol)
    if prepared is not dataset:  # an entry that held its own key would never be freed
        _prepared.setdefault(dataset, {})[key] = prepared
    return prepared, protocol


def refusal(dataset: Dataset, protocol: Protocol) -> str | None:
    """Say why a protocol cannot be applied to a dataset, without drawing any mask."""
    try:
        protocol = with_run_settings(protocol, dataset)
        dataset = with_label_rules(dataset, protocol)
        if protocol.shape == "keypoints" and dataset.holds("keypoints"):
            found, true = (one.shapes["keypoints"] for one in (dataset.detections, dataset.truths))
            assert isinstance(found, Poses)
            assert isinstance(true, Poses)
            require_sigmas(found, true, len(protocol.sigmas))
    except InputError as error:
        return str(error)
    return kernel.refusal(dataset, protocol) or mask_refusal(dataset, protocol)


def in_scope(dataset: Dataset, protocol: Protocol) -> Dataset:
    """Return the data that an evaluation under this protocol scores.

    The input is changed as the protocol's tool would, such as by dropping faulty YOLO labels. It is
    then cut to the protocol's images and classes, and the classes are pooled if it ignores them.
    """
    return kernel.in_scope(*prepare(dataset, protocol))


def evaluate(
    dataset: Dataset,
    protocol: Protocol,
    *,
    only: Sequence[str] | None = None,
    stages: Stages = Stages(),  # noqa: B008 - a tuple, so sharing it is safe
    progress: Progress = lambda done, steps: None,
) -> Result:
    """Change the input as the protocol's tool would, then score it with the fast NumPy engine.

    Such changes are dropping faulty YOLO labels, moving shapes as resizing does, and redrawing
    masks. ``only`` names the metrics that are wanted, and by default all are.
    """
    dataset, protocol = prepare(dataset, protocol)
    return kernel.evaluate(dataset, protocol, only=only, stages=stages, progress=progress)
