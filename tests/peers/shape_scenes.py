"""Seeded COCO documents aimed at the edges of masks, keypoints and LVIS. pycocotools encodes."""

import math
from random import Random

import numpy as np
from pycocotools import mask as coco_mask

RINGS = ["plain", "thin", "outside", "half-pixels", "tenths", "steep", "repeats", "far"]
MASK_AIMS = ["blobs", "on-threshold", "rivals", "rings", "crowds", "sizes", "noise", "capped"]
POSE_AIMS = ["jitter", "on-threshold", "rivals", "unlabelled", "crowds", "sizes", "capped"]
SIGMAS = [26, 25, 25, 35, 35, 79, 79, 72, 72, 62, 62, 107, 107, 87, 87, 89, 89]  # thousandths


def ring(kind, chance, height, width):
    """Points in random order, so that most rings cross themselves."""
    reach = {"outside": 1.0, "far": 30.0}.get(kind, 0.0)
    points = [
        [chance.uniform(-reach * n, n + reach * n) for n in (width, height)]
        for _ in range(chance.randint(3, 8))
    ]
    if kind == "thin":
        points = [*points[:2], [c + chance.uniform(-0.7, 0.7) for c in points[1]]]
    if kind == "steep":
        points = [[points[0][0] + chance.uniform(-2, 2), y * 3 - height] for _, y in points]
    if kind == "repeats":
        points = chance.choices(points, k=len(points) + 2)
    step = {"half-pixels": 2, "tenths": 10, "repeats": 1}.get(kind)
    numbers = [number for point in points for number in point]
    return [round((n - 1) * step) / step for n in numbers] if step else numbers


def compressed(bitmap):
    mask = coco_mask.encode(np.asfortranarray(bitmap, dtype=np.uint8))
    return {"size": list(bitmap.shape), "counts": mask["counts"].decode()}


def uncompressed(bitmap):
    edges = np.flatnonzero(np.diff(bitmap.ravel(order="F"), prepend=False))
    counts = np.diff(edges, prepend=0, append=bitmap.size).tolist()
    return {"size": list(bitmap.shape), "counts": counts}


def bitmap_of(rings, height, width):
    return coco_mask.decode(coco_mask.merge(coco_mask.frPyObjects(rings, height, width))) == 1


def stretch(start, length, height, width):
    """One run of pixels, which goes on through as many columns as it needs."""
    number = np.arange(height * width).reshape((height, width), order="F")
    return (start <= number) & (number < start + length)


def mask_objects(aim, chance, height, width):
    """Truths, as bitmaps or rings, and detections, as bitmaps."""
    noise = np.random.default_rng(chance.getrandbits(32))
    if aim in ("on-threshold", "rivals", "sizes"):
        length = chance.choice([1024, 9216]) if aim == "sizes" else 20
        start = chance.choice(
            [0, chance.randrange(height * width - length), height * width - length]
        )
        if aim == "on-threshold":
            spans = [(start, 20)], [(start, chance.randint(9, 20)) for _ in range(3)]
        elif aim == "rivals":
            shifts = [chance.choice([-4, -2, 0, 2, 4]) for _ in range(6)]
            spans = [(start + s, 20) for s in shifts[:3]], [(start + s, 20) for s in shifts[3:]]
        else:
            near = [(chance.choice([start, 0]), length + chance.randint(-1, 1)) for _ in range(5)]
            spans = near[:2], near[2:]
        return [[stretch(*span, height, width) for span in some] for some in spans]
    if aim == "noise":
        truths = [noise.random((height, width)) < chance.choice([0, 0.5, 0.9, 1]) for _ in range(2)]
        return truths, [t ^ (noise.random(t.shape) < chance.choice([0, 0.2])) for t in truths * 2]
    kinds = RINGS if aim == "rings" else ["plain"]
    truths = [
        [ring(chance.choice(kinds), chance, height, width) for _ in range(chance.randint(1, 3))]
        for _ in range(chance.randint(1, 3))
    ]
    found = []
    for _ in range(105 if aim == "capped" and chance.random() < 0.2 else chance.randint(0, 12)):
        near = np.roll(bitmap_of(chance.choice(truths), height, width), chance.randint(0, 1), 0)
        part = stretch(0, chance.randrange(near.size), height, width)
        found.append(near & part if chance.random() < 0.4 else near)
    return truths, found


def mask_scene(number, images=(1, 2)):
    chance, aim = Random(number), MASK_AIMS[number % len(MASK_AIMS)]
    boxed = chance.random() < 0.5
    truth, results = documents(chance, (100, 130) if aim == "sizes" else (6, 40), images)
    for image in truth["images"]:
        size = image["height"], image["width"]
        truths, found = mask_objects(aim, chance, *size)
        for shape in truths:
            bitmap = bitmap_of(shape, *size) if isinstance(shape, list) else shape
            if not isinstance(shape, list):
                shape = chance.choice([compressed, uncompressed])(bitmap)
            area = chance.choice([int(bitmap.sum())] * 4 + [1024, 9216, 20000])
            box = coco_mask.toBbox(compressed(bitmap)).tolist()
            crowd = chance.random() < (0.5 if aim == "crowds" else 0.05)
            annotate(
                truth, image, chance, segmentation=shape, bbox=box, area=area, iscrowd=int(crowd)
            )
        for bitmap in found:
            fields = {"segmentation": compressed(bitmap)}
            if boxed:
                x, y, w, h = coco_mask.toBbox(fields["segmentation"]).tolist()
                fields["bbox"] = [x, y, *chance.choice([[w, h], [w + 0.3, h], [32, 32], [97, 96]])]
                if results and chance.random() < 0.1:
                    del fields["segmentation"]
            results.append(scored(image, chance, **fields))
    if not results:
        results.append(scored(image, chance, segmentation=compressed(np.ones(size, bool))))
    return truth, results


def pose_scene(number):
    chance, aim = Random(number), POSE_AIMS[number % len(POSE_AIMS)]
    boxed = chance.random() < 0.5
    truth, results = documents(chance, (300, 400), (1, 2))
    for image in truth["images"]:
        poses = []
        for _ in range(chance.randint(1, 3)):
            side = chance.choice([32, 96]) if aim == "sizes" else chance.randint(10, 150)
            x, y = chance.randint(0, 200), chance.randint(0, 200)
            points = [[x, y], [x + side, y + side]]
            points += [
                [x + chance.randint(0, side), y + chance.randint(0, side)] for _ in range(15)
            ]
            if aim == "rivals" and poses:
                points, side = poses[0][:2]
            count = chance.choice(
                [0, 0, 1] if aim == "unlabelled" else [0, 2, 4, 5, 10, 16, 17, 17]
            )
            labelled = chance.sample(range(17), count)
            flat = [
                number
                for k, point in enumerate(points)
                for number in ([*point, chance.randint(1, 2)] if k in labelled else [0, 0, 0])
            ]
            area = chance.choice([side * side] * 6 + [side * side * 0.53, 0])
            annotate(
                truth,
                image,
                chance,
                keypoints=flat,
                num_keypoints=count if chance.random() < 0.9 else chance.randint(0, 1),
                bbox=[x, y, side, side],
                area=area,
                iscrowd=int(chance.random() < (0.5 if aim == "crowds" else 0.05)),
            )
            poses.append((points, side, area))
        for _ in range(chance.randint(18, 30) if aim == "capped" else chance.randint(1, 5)):
            points, side, area = chance.choice(poses)
            flat = [n for point in guessed(aim, chance, points, area) for n in [*point, 1]]
            box = {"bbox": [*points[0], side + chance.randint(-1, 1), side]} if boxed else {}
            results.append(scored(image, chance, keypoints=flat, **box))
    return truth, results


def guessed(aim, chance, points, area):
    if aim == "on-threshold":  # each similarity is exactly 1 or 0
        return [[x + (5000 if chance.random() < 0.25 else 0), y] for x, y in points]
    spread = math.sqrt(area) * chance.choice([0, 0.3, 0.7, 1.2, 20 if aim == "unlabelled" else 2])
    return [
        [round(chance.gauss(c, spread * sigma / 1000), 2) for c in point]
        for point, sigma in zip(points, SIGMAS, strict=True)
    ]


def polygon_scene(number):
    """Slanted strips that lie close, touching or not, and state a box that is elsewhere."""
    chance = Random(f"polygons {number}")
    truth, _ = documents(chance, (50, 60), (1, 1))

    def strip():
        (x, y), slant = (chance.randint(0, 12) for _ in "xy"), chance.randint(-1, 1)
        w, h = chance.sample([chance.randint(2, 5), chance.randint(6, 12)], 2)
        corners = [x, y, x + w, y + slant, x + w, y + h + slant, x, y + h]
        return {"polygon": corners, "bbox": [chance.randint(20, 40), 0, 1, 1]}

    (image,) = truth["images"]
    for _ in range(4):
        annotate(truth, image, chance, **strip())
    return truth, [scored(image, chance, **strip()) for _ in range(6)]


def lvis_scene(number):
    """A mask scene with LVIS's lists, ignored truths and empty boxes. Some pass its cap of 300."""
    truth, results = mask_scene(number, images=(2, 3))
    chance = Random(f"lvis {number}")
    truth["categories"] = [
        {"id": k, "name": f"class {k}", "frequency": chance.choice("rcf")} for k in (1, 2, 3)
    ]
    for image in truth["images"]:
        for key in "neg_category_ids", "not_exhaustive_category_ids":
            image[key] = chance.sample([1, 2, 3], chance.randint(0, 2))
    own = {image["id"]: chance.randint(1, 3) for image in truth["images"]}
    for record in truth["annotations"]:
        record["category_id"] = chance.choice([own[record["image_id"]]] * 8 + [1, 2, 3])
        record["ignore"] = int(chance.random() < 0.15)
        record["area"] = 0 if chance.random() < 0.05 else record["area"]
    if chance.random() < 0.03:
        results += [dict(chance.choice(results)) for _ in range(300 * len(truth["images"]))]
    for record in results:
        record["category_id"] = chance.choice([own[record["image_id"]]] * 4 + [1, 2, 3])
        if "bbox" in record and chance.random() < 0.05:
            record["bbox"] = [*record["bbox"][:3], 0]
    return truth, results


def documents(chance, sides, count):
    images = [
        {"id": i + 1, "height": chance.randint(*sides), "width": chance.randint(*sides)}
        for i in range(chance.randint(*count))
    ]
    categories = [{"id": k, "name": f"class {k}"} for k in (1, 2)]
    return {"info": {}, "images": images, "categories": categories, "annotations": []}, []


def placed(image, chance):
    return {"image_id": image["id"], "category_id": 1 if chance.random() < 0.9 else 2}


def annotate(truth, image, chance, **fields):
    truth["annotations"].append(
        {"id": len(truth["annotations"]) + 1, **placed(image, chance), **fields}
    )


def scored(image, chance, **fields):
    return {**placed(image, chance), "score": chance.randint(1, 9) / 10, **fields}
