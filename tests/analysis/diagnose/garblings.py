"""What pipelines do to good detections, each a random member of its family.

Each takes a generator, the truth and the results, and changes them in place. They share no code
with the search that has to undo them.
"""

import numpy as np

SIDES = [320, 416, 512, 600, 640, 800, 1024]


def _each_box(truth, results, change):
    sizes = {image["id"]: (image["width"], image["height"]) for image in truth["images"]}
    for record in results:
        record["bbox"] = [float(one) for one in change(*record["bbox"], *sizes[record["image_id"]])]


def _frame(choose):
    """`choose(rng)` gives a function from an image's size to two scales and two offsets."""

    def garble(rng, truth, results):
        placement = choose(rng)

        def move(x, y, w, h, width, height):
            sx, sy, left, top = placement(width, height)
            return x * sx + left, y * sy + top, w * sx, h * sy

        _each_box(truth, results, move)

    garble.__name__ = choose.__name__

    return garble


@_frame
def one_scale(rng):
    scale = round(float(rng.choice([rng.uniform(0.2, 0.9), rng.uniform(1.1, 4)])), 2)
    return lambda w, h: (scale, scale, 0, 0)


@_frame
def two_scales(rng):
    x, y = rng.choice([0.3, 0.5, 0.75, 1.5, 2], 2, replace=False)
    return lambda w, h: (x, y, 0, 0)


@_frame
def fractions(rng):
    unit = rng.choice([1, 1, 100, 1000])
    return lambda w, h: (unit / w, unit / h, 0, 0)


@_frame
def stretch(rng):
    width = rng.choice(SIDES)
    height = rng.choice([width, rng.choice(SIDES)])
    return lambda w, h: (width / w, height / h, 0, 0)


@_frame
def letterbox(rng):
    width, before = rng.choice(SIDES), rng.choice([0, 0.5, 0.5, 1])
    height = rng.choice([width, width, rng.choice(SIDES)])

    def place(w, h):
        r = min(width / w, height / h)
        return r, r, (width - r * w) * before, (height - r * h) * before

    return place


@_frame
def letterbox_in_whole_pixels(rng):
    """As Ultralytics makes it: to a square or to the next stride, and perhaps never enlarged."""
    side, to_stride, enlarge = rng.choice([416, 640, 1024]), rng.random() < 0.5, rng.random() < 0.7

    def place(w, h):
        r = min(side / max(w, h), np.inf if enlarge else 1)
        gaps = [(side - round(one * r)) % (32 if to_stride else np.inf) for one in (w, h)]
        return r, r, *(round(gap / 2 - 0.1) for gap in gaps)

    return place


@_frame
def letterbox_in_fractions(rng):
    stretched_back = rng.random() < 0.5

    def place(w, h):
        long, (x, y) = max(w, h), (w, h) if stretched_back else (1, 1)
        return x / long, y / long, x * (1 - w / long) / 2, y * (1 - h / long) / 2

    return place


@_frame
def shortest_side(rng):
    side, limit = [(800, 1333), (600, 1000), (512, np.inf), (480, 736)][rng.integers(4)]
    return lambda w, h: (r := min(side / min(w, h), limit / max(w, h)), r, 0, 0)


@_frame
def padded_to_a_square(rng):
    return lambda w, h: (1, 1, (max(w, h) - w) / 2, (max(w, h) - h) / 2)


@_frame
def constant_border(rng):
    left, top = rng.integers(20, 120, 2)
    return lambda w, h: (1, 1, left, top)


def layout(rng, truth, results):
    layouts = [
        lambda x, y, w, h: (x, y, x + w, y + h),
        lambda x, y, w, h: (x + w / 2, y + h / 2, w, h),
        lambda x, y, w, h: (y, x, y + h, x + w),
        lambda x, y, w, h: (y, x, h, w),
        lambda x, y, w, h: (x, x + w, y, y + h),
        lambda x, y, w, h: (x, y, w - x, h - y),
        lambda x, y, w, h: (x - w / 2, y - h / 2, w, h),
    ]
    chosen = layouts[rng.integers(len(layouts))]
    _each_box(truth, results, lambda *box: chosen(*box[:4]))


def any_order(rng, truth, results):
    order, shift = rng.permutation(4), rng.choice([0, 0.5])
    order = order[::-1] if order.tolist() == [0, 1, 2, 3] else order
    _each_box(
        truth, results, lambda x, y, w, h, *_: np.array([x + shift * w, y + shift * h, w, h])[order]
    )


def layout_in_a_frame(rng, truth, results):
    rng.choice([one_scale, fractions, stretch, letterbox, shortest_side])(rng, truth, results)
    layout(rng, truth, results)


def swapped_corners(rng, truth, results):
    """Along one axis in every box, or as an annotator drags: from any corner."""
    tables = [[results], [truth["annotations"]], [results, truth["annotations"]]][rng.integers(3)]
    axes = [[0], [1], [0, 1], None][rng.integers(4)]
    for record in (record for table in tables for record in table):
        box = record["bbox"]
        for axis in axes or np.flatnonzero(rng.random(2) < 0.5):
            box[axis], box[axis + 2] = round(box[axis] + box[axis + 2], 2), -box[axis + 2]


def _renumber(results, key, table):
    for record in results:
        record[key] = int(table[record[key]])


def class_offset(rng, truth, results):
    offset = rng.choice([-1, 1, 2, 100])
    _renumber(results, "category_id", {c["id"]: c["id"] + offset for c in truth["categories"]})


def class_positions(rng, truth, results):
    key = rng.choice(["id", "name"])
    listed = sorted(truth["categories"], key=lambda category: category[key])
    _renumber(results, "category_id", {c["id"]: at for at, c in enumerate(listed)})


def class_shuffle(rng, truth, results):
    ids = rng.permutation([category["id"] for category in truth["categories"]])
    _renumber(results, "category_id", dict(zip(ids, np.roll(ids, 1), strict=True)))


def image_offset(rng, truth, results):
    offset = rng.choice([-1, 1, 3, 17, 1000])
    _renumber(results, "image_id", {i["id"]: i["id"] + offset for i in truth["images"]})


def image_positions(rng, truth, results):
    _renumber(results, "image_id", {image["id"]: at for at, image in enumerate(truth["images"])})


def positions_in_an_unsorted_list(rng, truth, results):
    rng.shuffle(truth["images"])
    image_positions(rng, truth, results)


def image_rotation(rng, truth, results):
    ids = [image["id"] for image in truth["images"]]
    _renumber(
        results, "image_id", dict(zip(ids, np.roll(ids, rng.choice([1, -1, 8])), strict=True))
    )


def rotation_of_an_unsorted_list(rng, truth, results):
    rng.shuffle(truth["images"])
    image_rotation(rng, truth, results)


def longer_image_names(rng, truth, results):
    pattern = rng.choice(["{}_pred", "val-{}", "{}_jpg.rf.5c1e"])
    for record in results:
        record["image_id"] = pattern.format(record["image_id"])


def other_prefixes(rng, truth, results):
    for image in truth["images"]:
        image["id"] = f"label{image['id']:04}"
    for record in truth["annotations"]:
        record["image_id"] = f"label{record['image_id']:04}"
    for record in results:
        record["image_id"] = f"out{record['image_id']}p"


def on_some_images(garble):
    """The garbling on the last images, or on any, and on a third to two thirds of them."""

    def partly(rng, truth, results):
        ids = [image["id"] for image in truth["images"]]
        ids = ids if garble is image_offset else rng.permutation(ids).tolist()
        chosen = set(ids[int(len(ids) * rng.uniform(0.33, 0.67)) :])
        garble(rng, truth, [record for record in results if record["image_id"] in chosen])

    partly.__name__ = f"{garble.__name__}_on_some_images"
    return partly


def backwards_scores(rng, truth, results):
    top = rng.choice([0, 1])
    for record in results:
        record["score"] = float(top - record["score"])


def all_crowd(rng, truth, results):
    for annotation in truth["annotations"]:
        annotation["iscrowd"] = 1


def wrong_areas(rng, truth, results):
    factor = rng.choice([0, 1e-6, 4, 20])
    for annotation in truth["annotations"]:
        annotation["area"] *= float(factor)


def some_images(rng, truth, results):
    kept = rng.permutation([image["id"] for image in truth["images"]])
    kept = kept[: int(len(kept) * rng.uniform(0.2, 0.7))]
    results[:] = [record for record in results if record["image_id"] in kept]


def another_split(rng, truth, results):
    ids = rng.permutation([image["id"] for image in truth["images"]])
    _renumber(results, "image_id", dict(zip(ids, np.roll(ids, 1) + 10**6, strict=True)))


def shuffled_images(rng, truth, results):
    ids = rng.permutation([image["id"] for image in truth["images"]])
    _renumber(results, "image_id", dict(zip(ids, np.roll(ids, 1), strict=True)))


def cut_scores(rng, truth, results):
    cut = rng.uniform(0.4, 0.8)
    results[:] = [record for record in results if record["score"] > cut]


def one_class(rng, truth, results):
    only = int(rng.choice([0, truth["categories"][0]["id"]]))
    for record in results:
        record["category_id"] = only


def constant_scores(rng, truth, results):
    for record in results:
        record["score"] = 1.0


BOXES = [one_scale, two_scales, fractions, stretch, letterbox, letterbox_in_whole_pixels]
BOXES += [letterbox_in_fractions, shortest_side, padded_to_a_square, constant_border]
BOXES += [layout, any_order, layout_in_a_frame, swapped_corners]
CLASSES = [class_offset, class_positions, class_shuffle]
IMAGES = [image_offset, image_positions, image_rotation]
IMAGES += [
    positions_in_an_unsorted_list,
    rotation_of_an_unsorted_list,
    longer_image_names,
    other_prefixes,
]
# In the order in which they can be applied: the boxes need their images' ids.
FAMILIES = [BOXES, CLASSES, IMAGES, [backwards_scores], [all_crowd, wrong_areas]]
PARTIAL = [on_some_images(one) for one in (fractions, layout, class_offset, image_offset)]
ONLY_NAMED = {
    some_images: "results-for-some-images",
    another_split: "results-for-unknown-images",
    shuffled_images: "unrelated-to-images",
    one_class: "one-class-for-all",
    cut_scores: "score-cut-off",
    constant_scores: "constant-scores",
}
