"""A batch of images in memory, each with its id, its ground truth and its detections."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

from refmap.exceptions import InputError
from refmap.formats.arrays.classes import Columns
from refmap.formats.arrays.columns import Layout, detection_columns, truth_columns
from refmap.formats.arrays.frameworks import Objects, as_objects
from refmap.formats.readers.unjoined import Id, counted
from refmap.formats.shapes.arrays import size_mismatch
from refmap.formats.tensors import as_python

# The kinds of shape that every object must have, or else which shapes to keep where there are any:
# all, or those that the default protocol could score.
ShapesToRead: TypeAlias = Collection[str] | Literal["all", "default"]


class Sample(NamedTuple):
    """One image, with a dict of checked arrays for its ground truth and one for its detections."""

    id: Id | None
    truths: Columns
    detections: Columns


def read_samples(
    truths: Iterable[Any],
    detections: Iterable[Any],
    image_ids: Sequence[Id] | None,
    layout: Layout,
    shapes: ShapesToRead,
) -> list[Sample]:
    """Check and copy a batch, given as one item of ground truth and of detections per image."""
    true, found = _per_image(truths, "truths"), _per_image(detections, "detections")
    if len(true) != len(found):
        raise InputError(
            f"truths has {counted(len(true), 'image')} and detections {len(found)}; give one dict"
            " for each image in both lists, with empty lists where it has no boxes"
        )
    if any(_has_scores(t) and "scores" not in d.values for t, d in zip(true, found, strict=True)):
        raise InputError(
            "the ground truth has scores and the detections have none, so the arguments are"
            " swapped; call update(detections, truths), or from_arrays(truths, detections)"
        )
    ids = _ids(true, found, image_ids)
    require_one_kind_of_id(ids)
    required = None if isinstance(shapes, str) else shapes
    samples = []
    for n, (image_id, objects, detected) in enumerate(zip(ids, true, found, strict=True)):
        # By default, detections that state boxes are scored as boxes, so their masks are not read.
        states_boxes = detected.box_stated and detected.values.get("boxes") is not None
        of_detections = () if shapes == "default" and states_boxes else required
        truth = truth_columns(objects, f"truths[{n}]", layout, required)
        scored = detection_columns(detected, f"detections[{n}]", layout, of_detections)
        mismatch = size_mismatch(truth, scored, n, is_scored="mask" in (required or ()))
        samples.append(Sample(image_id, truth, {**scored, **mismatch}))
    return samples


def require_one_kind_of_id(ids: Iterable[Id | None]) -> None:
    """Refuse image ids that have no order: all must be numbers, or all text, or all absent."""
    examples = {type(one): "no id" if one is None else f"the id {one!r}" for one in ids}
    if len(examples) > 1:
        first, second, *_ = examples.values()
        raise InputError(
            f"one image has {first} and another {second}; give every image a whole number, or"
            " every image a text, or give no ids at all"
        )


def _per_image(given: Any, argument: str) -> list[Objects]:
    """Recognise each item of a batch's ground truth or detections, and refuse anything else."""
    remedy = (
        "give a list with one item for each image: a dict of `boxes` and `labels`, Ultralytics'"
        " Results, supervision's Detections or a Hugging Face target"
    )
    is_list = isinstance(given, Iterable) and not isinstance(given, Mapping | str)
    if not is_list or as_objects(given, argument):
        raise InputError(f"{argument} is of type {type(given).__name__}; {remedy}")
    images = []
    for n, item in enumerate(given):
        if (objects := as_objects(item, f"{argument}[{n}]")) is None:
            raise InputError(f"{argument}[{n}] is of type {type(item).__name__}; {remedy}")
        images.append(objects)
    return images


def _has_scores(objects: Objects) -> bool:
    """Tell whether an image has objects with scores.

    Ground truth that has them is a sign that the arguments are swapped.
    """
    return bool(as_python(objects.values.get("scores")))


def _ids(truths: list[Objects], detections: list[Objects], image_ids: Any) -> list[Id | None]:
    """Find each image's id in ``image_ids`` or in its dicts, and refuse ids that disagree."""
    listed = [None] * len(truths) if image_ids is None else as_python(image_ids)
    if not isinstance(listed, list) or len(listed) != len(truths):
        raise InputError(
            f"image_ids does not list one id for each of {counted(len(truths), 'image')}; give a"
            " list, array or tensor of that length"
        )
    ids = []
    for n, (own, truth, found) in enumerate(zip(listed, truths, detections, strict=True)):
        places = {
            f"image_ids[{n}]": own,
            f"truths[{n}]['image_id']": truth.values.get("image_id"),
            f"detections[{n}]['image_id']": found.values.get("image_id"),
        }
        stated = {place: _id(one, place) for place, one in places.items() if one is not None}
        if len(set(stated.values())) > 1:
            told = " and ".join(f"{place} is {one!r}" for place, one in stated.items())
            raise InputError(f"{told}; give the images in the same order everywhere")
        ids.append(next(iter(stated.values()), None))
    return ids


def _id(given: Any, place: str) -> Id:
    """Convert an image's id to a Python ``int`` or ``str``. ``place`` names it in an error."""
    one = as_python(given)
    if isinstance(one, list) and len(one) == 1:  # torchvision's `torch.tensor([index])`
        one = one[0]
    if isinstance(one, bool) or not isinstance(one, int | str):
        raise InputError(f"{place} is {one!r}; give one whole number or one text")
    return str(one) if isinstance(one, str) else int(one)
