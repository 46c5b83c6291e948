"""Small scenes of masks and of keypoints."""

from collections.abc import Sequence
from itertools import groupby, product

from refmap.kernel.shapes.run_lengths import compress
from refmap.oracle.scenes.exhaustive.family import Family, SmallScene, ground_truth, score_at
from refmap.oracle.scenes.scene import Record

POSE_CORNER = 250  # of the box of every person; three times the box still lies in the image
POSE_SIDES = 64, 128  # to COCO, a medium and a large person


def mask_pairs(height: int, width: int) -> Family:
    """Return every object with every detection, among all masks of this size but the empty one."""
    masks = _all_masks(height, width)
    scenes = [SmallScene([a], [_detected(b, "segmentation")]) for a, b in product(masks, masks)]
    bounds = f"every pair of {height} x {width} masks"
    return Family(bounds, scenes, are_pairs=True, image_size=(height, width))


def masks_on_crowds(height: int, width: int) -> Family:
    """Return every crowd with every detection, among all masks of this size but the empty one."""
    masks = _all_masks(height, width)
    scenes = [
        _before_a_hit({**a, "iscrowd": 1}, _detected(b, "segmentation"), b, "segmentation")
        for a, b in product(masks, masks)
    ]
    bounds = f"every {height} x {width} mask on every such crowd"
    return Family(bounds, scenes, image_size=(height, width))


def pose_pairs(sigmas: Sequence[float], steps: int) -> Family:
    """Return every visibility and every offset of two keypoints, for a medium and a large person.

    The two are the first and the last keypoint, and no other is labelled. Each is detected 0 to
    ``steps`` steps away along each axis, where a step is its sigma times the side of the box.
    """
    varied = sorted({0, len(sigmas) - 1})
    offsets = list(product(range(steps + 1), repeat=2))
    scenes = []
    for side, flags in product(POSE_SIDES, product(range(3), repeat=len(varied))):
        if not any(flags):
            continue  # such a person is ignored: see poses_on_ignored
        visibility = dict(zip(varied, flags, strict=True))
        person = _person(side, [visibility.get(k, 0) for k in range(len(sigmas))])
        for chosen in product(offsets, repeat=len(varied)):
            found = _detected(_person(side, [2] * len(sigmas)), "keypoints")
            for k, (across, down) in zip(varied, chosen, strict=True):
                found["keypoints"][3 * k] += round(across * sigmas[k] * side, 2)
                found["keypoints"][3 * k + 1] += round(down * sigmas[k] * side, 2)
            scenes.append(SmallScene([person], [found]))
    bounds = f"every visibility of two keypoints, each 0 to {steps} sigmas off along each axis"
    return Family(bounds, scenes, are_pairs=True)


def poses_on_ignored(sigmas: Sequence[float], *, crowd: bool) -> Family:
    """Return a pose at every place of a grid around each kind of person that need not be found."""
    side = POSE_SIDES[0]
    labelled, unlabelled = (_person(side, [flag] * len(sigmas)) for flag in (2, 0))
    ignored = [unlabelled]
    if crowd:
        ignored += [{**unlabelled, "iscrowd": 1}, {**labelled, "iscrowd": 1}]
    scenes = []
    for person, across, down in product(ignored, range(-3, 4), range(-3, 4)):
        found = _detected(labelled, "keypoints")
        for k in range(len(sigmas)):
            found["keypoints"][3 * k] += across * side * 3 // 4
            found["keypoints"][3 * k + 1] += down * side * 3 // 4
        scenes.append(_before_a_hit(person, found, labelled, "keypoints"))
    return Family("a pose at 7 x 7 places around each kind of ignored person", scenes)


def _all_masks(height: int, width: int) -> list[Record]:
    """Return an annotation for each mask of this size that has a pixel, as compressed RLE."""
    masks = []
    for pixels in product((0, 1), repeat=height * width):  # column by column, as RLE counts them
        places = [divmod(n, height) for n, pixel in enumerate(pixels) if pixel]
        if not places:
            continue
        counts = [len(list(run)) for _, run in groupby(pixels)]
        if pixels[0]:
            counts.insert(0, 0)  # RLE starts with a run of background
        xs, ys = zip(*places, strict=True)
        box = [min(xs), min(ys), max(xs) - min(xs) + 1, max(ys) - min(ys) + 1]
        rle = {"size": [height, width], "counts": compress(counts)}
        masks.append(ground_truth(box, area=len(places), segmentation=rle))
    return masks


def _person(side: int, visibility: Sequence[int]) -> Record:
    """Return an annotation whose keypoints lie on the diagonal of a square box."""
    keypoints: list[float] = []
    for k, flag in enumerate(visibility):
        place = POSE_CORNER + side * k // max(len(visibility) - 1, 1)
        keypoints += [place, place, flag] if flag else [0, 0, 0]
    labelled = sum(flag > 0 for flag in visibility)
    box = [POSE_CORNER, POSE_CORNER, side, side]
    return ground_truth(box, keypoints=keypoints, num_keypoints=labelled)


def _detected(annotation: Record, key: str) -> Record:
    """Return a result that has a copy of the annotation's shape under ``key``, and no box."""
    return {"image_id": 1, key: annotation[key].copy(), "score": score_at(0)}


def _before_a_hit(ignored: Record, found: Record, plain: Record, key: str) -> SmallScene:
    """Return a scene whose AP shows whether ``found`` matches an ignored object.

    The ``plain`` object is found next, in image 2, so a false positive before it halves the AP.
    """
    hit = {**_detected(plain, key), "image_id": 2, "score": score_at(1)}
    return SmallScene([ignored, {**plain, "image_id": 2}], [found, hit])
