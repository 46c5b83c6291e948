"""Seeded runs of sound detectors, as COCO truth and results, on images of mixed sizes."""

import numpy as np

SIZES = [(640, 480), (480, 640), (500, 375), (1280, 720), (800, 800), (1920, 1080), (333, 500)]
SIZES += [(1024, 400), (612, 612), (640, 427)]


def _box(rng, width, height, largest):
    w, h = np.exp(rng.uniform(np.log(0.05), np.log(largest))) * rng.uniform(0.6, 1.3, 2)
    w, h = min(w, 0.98) * width, min(h, 0.98) * height
    return np.array([rng.uniform(0, width - w), rng.uniform(0, height - h), w, h])


def run(
    seed,
    *,
    images=40,
    classes=6,
    objects=3.0,
    recall=0.9,
    noise=0.04,
    confusion=0.03,
    strays=1.0,
    ranking=1.0,
    largest=0.5,
    bias=(0, 0, 0, 0),
    sizes=SIZES,
):
    """`ranking` is how much a score says of its box, and `bias` an error that all boxes share."""
    rng = np.random.default_rng(seed)
    ids = np.cumsum(rng.integers(1, 3, classes)).tolist()
    frequency = rng.dirichlet(np.full(classes, 3.0))
    image_ids = np.cumsum(rng.integers(1, rng.choice([2, 30]), images)) + rng.integers(0, 50)
    truth = {
        "images": [],
        "annotations": [],
        "categories": [{"id": one, "name": f"n{rng.integers(10**6):06}"} for one in ids],
    }
    results = []

    def detect(image, label, box, quality):
        score = float(ranking * quality + (1 - ranking) * rng.random())
        box = np.maximum(box, [-np.inf, -np.inf, 1, 1]).round(2).tolist()
        results.append(
            {"image_id": image, "category_id": label, "bbox": box, "score": round(score, 5)}
        )

    for image in image_ids.tolist():
        width, height = sizes[rng.integers(len(sizes))]
        truth["images"].append({"id": image, "width": width, "height": height})
        for _ in range(1 + rng.poisson(objects - 1)):
            box, label = (
                _box(rng, width, height, largest).round(1),
                int(rng.choice(ids, p=frequency)),
            )
            area = round(float(box[2] * box[3]) * rng.uniform(0.4, 1), 1)
            record = {"image_id": image, "category_id": label, "bbox": box.tolist(), "area": area}
            truth["annotations"].append(
                {"id": len(truth["annotations"]) + 1, "iscrowd": 0, **record}
            )
            if rng.random() < recall:
                error = (rng.normal(size=4) * noise + bias) * np.tile(box[2:], 2)
                said = int(rng.choice(ids)) if rng.random() < confusion else label
                detect(image, said, box + error, rng.beta(3, 1.3))
        for _ in range(rng.poisson(strays)):
            detect(image, int(rng.choice(ids)), _box(rng, width, height, largest), rng.beta(1, 4))
    return truth, results


def weak_run(seed):
    """A model that is bad in some mix of the ways in which models are."""
    rng = np.random.default_rng([seed, 1])
    return run(
        seed,
        images=int(rng.choice([8, 20, 50, 120])),
        classes=int(rng.choice([1, 2, 5, 20])),
        objects=rng.choice([1, 2, 4, 8]),
        recall=rng.uniform(0.1, 1),
        noise=rng.uniform(0.03, 0.3),
        confusion=rng.choice([0, 0.2, 0.6, 0.95]),
        strays=rng.choice([0, 0.3, 2, 10]),
        ranking=rng.choice([0, 0.3, 1]),
        largest=rng.choice([0.15, 0.5, 0.9]),
        bias=rng.normal(size=4) * rng.choice([0, 0, 0.04]),
    )


def loose_run(seed):
    """A model whose boxes are centred on the objects, but far too large, too small or too noisy."""
    rng = np.random.default_rng([seed, 4])
    grow = rng.choice([-0.4, 0, 0.3, 0.6, 1.5])
    return run(
        seed,
        images=int(rng.choice([7, 20, 60])),
        noise=rng.uniform(0.05, 0.3) if grow else rng.uniform(0.3, 0.5),
        bias=(-grow / 2, -grow / 2, grow, grow),
        sizes=SIZES[: rng.choice([1, 10])],
    )


def uneven_run(seed):
    """A model that fails on whole images: it misplaces their boxes, or confuses two classes."""
    rng = np.random.default_rng([seed, 5])
    truth, results = run(
        seed,
        images=int(rng.choice([30, 100])),
        classes=int(rng.choice([2, 3, 6])),
        objects=rng.choice([1, 3]),
    )
    share, confuses = rng.uniform(0.1, 0.4), rng.random() < 0.5
    hard = {image["id"] for image in truth["images"] if rng.random() < share}
    a, b = (category["id"] for category in truth["categories"][:2])
    for record in (record for record in results if record["image_id"] in hard):
        if confuses:
            record["category_id"] = {a: b, b: a}.get(record["category_id"], record["category_id"])
        else:
            record["bbox"][:2] += rng.normal(size=2) * 0.6 * record["bbox"][2:]
    return truth, results


SOUND_RUNS = [weak_run, weak_run, loose_run, uneven_run]
