"""The figures of each passage, in the order of its text, from the reference.

A literal here is an input, which the passage states and the computation beside it uses.
"""

from dataclasses import replace
from itertools import groupby

from docs._ext.scene import DEFAULTS, SCENE, cats, rectangle
from refmap import Protocol, SizeRange, reference
from refmap.protocols import COCO, VOC2007, VOC2012
from refmap.reference import arithmetic, average, curve, matching, overlap
from refmap.reference.evaluation import metrics_of

PLUS_ONE = Protocol(pixel_inclusive=True)
PAIRS = {"D1": "T1", "D2": "T1", "D3": "T2", "D4": "T3", "D5": "T4", "D6": "T5"}
SQUARE, SHIFTED = (0, 0, 10, 10), (2, 0, 12, 10)
D6_SAYS_CAT, T1_IS_A_CROWD = SCENE.but("D6", label="cat"), SCENE.but("T1", crowd=True)
CURVE = SCENE.curve()
ENVELOPE = curve.envelope(CURVE)


def mean_ap(scene, **changes):
    return scene.run(**changes).metrics["AP"]


def each(scene, convention, *values, **changes):
    return [scene.ap(**{convention: value}, **changes) for value in values]


def having(scene, outcome, **changes):
    return [name for name, made in scene.decisions(**changes).items() if made.outcome == outcome]


def takers(scene, truth, at=0.5, **changes):
    decisions = scene.decisions(at, **changes).items()
    return [name for name, made in decisions if made.truth and scene.name(made.truth) == truth]


def box(name, protocol=DEFAULTS):
    return rectangle(SCENE.corners(name), protocol)


def recall(metric, label, **changes):
    return average.mean(SCENE.run(**changes).tables[metric][label].values())


def hits(found, among):
    truths = [(20 * n, 0, 20 * n + 10, 10) for n in range(among)]
    return cats(truths, truths[:found])


def runs_of_levels(steps):
    """Each height of the cat's envelope, with the recall levels that have it."""
    levels = average.levels(steps, DEFAULTS)
    runs = groupby(levels, lambda level: average.interpolated_precision(ENVELOPE, level, DEFAULTS))
    return [(height, list(run)) for height, run in runs]


def all_point_sum():
    before = 0
    for point in ENVELOPE:
        if point.recall > before:
            yield from (point.recall - before, point.precision)
        before = point.recall
    yield SCENE.ap()


def sampled(steps):
    (high, first), (low, second), (none, _) = runs_of_levels(steps)
    return [high, len(first), low, len(second), none, SCENE.ap(integration=f"{steps + 1}-point")]


def from_coco(ids=range(5), protocol=DEFAULTS, **shapes):
    """The mean AP of the scene as COCO's dicts, which alone have ids and masks."""
    records = {}
    for name, fields in SCENE.boxes.items():
        x1, y1, x2, y2 = fields["box"]
        records[name] = {"image_id": 1, "category_id": fields["label"], **fields}
        records[name] |= {"bbox": [x1, y1, x2 - x1, y2 - y1]}
    if shapes:
        records = {
            name: records["T1"] | {"score": 1, "segmentation": shapes[name]} for name in shapes
        }
    truths = [records[name] for name in records if name[0] == "T"]
    truth = {
        "images": [{"id": 1, "width": 60, "height": 60}],
        "categories": [{"id": "cat"}, {"id": "dog"}],
        "annotations": [one | {"id": n} for one, n in zip(truths, ids, strict=False)],
    }
    return reference.evaluate(truth, [records[n] for n in records if n[0] == "D"], protocol)["AP"]


def the_scene():
    for detection, truth in PAIRS.items():
        if detection != "D2":
            yield from (truth, *SCENE.corners(truth))
        yield from (detection, *SCENE.corners(detection), SCENE.boxes[detection]["score"])


def records():
    (ap,) = {from_coco(ids) for ids in (range(1, 6), range(5), [7] * 5)}
    return [ap, 1, 0, 7]


def groups():
    (ap,) = {D6_SAYS_CAT.ap("dog"), SCENE.but("D6", image="2").ap("dog")}
    return ["D6", "T5", ap]


def deleted():
    kept, *others = each(
        SCENE.but("D2", box=(8, 8, 8, 48)), "empty_boxes", "kept", "no-area", "no-side"
    )
    return ["D2", kept, *set(others)]


def verified():
    moved = SCENE.but("D2", image="2")
    return [
        "D2",
        *(s.ap(verified_only=True) for s in (moved.knowing(verified={("2", "cat")}), moved)),
    ]


def box_forms():
    given = overlap.Box((0.1, 0, 0.2, 1), "sizes")
    widths = [overlap.rectangle(given, Protocol(box_form=form)).w for form in ("sizes", "corners")]
    return [0.1, 0.2, *widths]


def intersection():
    a, b = box("T1"), box("D1")
    yield from ("T1", "D1", a.x2 - b.x1, a.y2 - b.y1, overlap.intersection(a, b, DEFAULTS))
    yield from (*(near := (0, 0, 9, 9)), *(far := (20, 20, 29, 29)))
    side = overlap.side(near[2] - far[0], PLUS_ONE)
    yield from (side, overlap.intersection(rectangle(near), rectangle(far), PLUS_ONE), side**2)


def epsilon():
    scene = cats([a := (0, 0, 1, 1)], [b := (0, 0, 1, 2)])
    assert each(scene, "union_epsilon", 0, 1e-7, thresholds=(0.5,)) == [1, 0]
    return [*a, *b, scene.iou("T1", "D1"), 1e-7, scene.iou("T1", "D1", union_epsilon=1e-7), 0.5]


def size():
    dataset = SCENE.but("T1", area=900).dataset()
    truth, detection = (overlap.size(i[0], COCO) for i in (dataset.truths, dataset.detections))
    return ["T1", 900, truth, "D1", detection]


def shapes():
    masks = {"T1": [[10, 10, 20, 10, 10, 20]], "D1": [[50, 50, 40, 50, 50, 40]]}
    return [from_coco(protocol=Protocol(shape=shape), **masks) for shape in ("box", "mask")]


def order():
    backwards = replace(SCENE, boxes=dict(reversed(SCENE.boxes.items())))
    return [name for name in backwards.decisions() if SCENE.boxes[name]["label"] == "cat"]


def caps():
    kept = [name for name in PAIRS if name not in having(SCENE, "capped", caps=(1,))]
    recalls = [recall("AR1", label, caps=(1,)) for label in ("cat", "dog")]
    return [1, *kept, *recalls, SCENE.run(caps=(1,)).metrics["AR1"]]


def kinds():
    small = {"size_ranges": (SizeRange("s", 0, 2000),)}
    out_of_range = having(SCENE.but("T1", area=5000), "absorbed", **small)
    return ["T1", *having(T1_IS_A_CROWD, "absorbed", crowd="last-resort"), *out_of_range]


def threshold():
    at = SCENE.iou("D5", "T4")
    return [at, "D5", *each(SCENE, "threshold_test", "at-least", "above", thresholds=(at,))]


def candidates():
    for detection in "D2", "D5":
        overlaps = {truth: SCENE.iou(detection, truth) for truth in ("T1", "T2", "T3", "T4")}
        yield from (detection, *matching.candidates(overlaps, 0.5, DEFAULTS))


def preference():
    scene = cats([SQUARE, right := (4, 0, 14, 10)], [SHIFTED])
    assert takers(scene, "T1", iou_tie="first") == takers(scene, "T2", iou_tie="last") == ["D1"]
    return [*SHIFTED, *{scene.iou("D1", truth) for truth in ("T1", "T2")}, *SQUARE, *right]


def difficult():
    scene = cats([SQUARE, plain := (0, 0, 10, 12)], [SQUARE]).but("T1", difficult=True)
    return [
        *SQUARE,
        scene.iou("D1", "T2"),
        *plain,
        *each(scene, "difficult", "competes", "last-resort"),
    ]


def crowd(kind):
    found = [
        name for name in having(T1_IS_A_CROWD, "true positive", crowd=kind) if PAIRS[name] == "T1"
    ]
    return [
        "T1",
        *found,
        *having(T1_IS_A_CROWD, "absorbed", crowd=kind),
        T1_IS_A_CROWD.ap(crowd=kind),
    ]


def not_exhaustive():
    scene, excuses = SCENE.knowing(not_exhaustive={("1", "cat")}), {"not_exhaustive": "excuses"}
    return [*having(scene, "not exhaustive", **excuses), scene.ap(**excuses)]


def once():
    assert takers(SCENE, "T1", 0.75, match_once=True, thresholds=(0.5, 0.75)) == []
    return [0.75, *takers(SCENE, "T1", 0.75), "T1", 0.5]


def out_of_range():
    metrics = cats([(0, 0, 32, 32)], [(0, 0, 32, 32)]).run(COCO).metrics
    return [32, 32, *{metrics["APs"], metrics["APm"]}, metrics["APl"]]


def outcomes():
    scene, kinds = SCENE.but("T2", crowd=True), ("true positive", "false positive", "absorbed")
    return ["T2", *(having(scene, kind, crowd="last-resort")[0] for kind in kinds)]


def counts():
    tp, fp = curve.counts([made.outcome for made in SCENE.decisions().values()])[5 - 1]
    return [5, tp, fp, tp / CURVE[5 - 1].recall - tp]


def trapezoid():
    dog, levels = SCENE.curve("dog"), average.levels(100, DEFAULTS)
    *most, last = (average.linear_precision(dog, level, DEFAULTS) for level in levels)
    return [*set(most), last, SCENE.ap("dog", integration="trapezoid")]


def average_recall():
    passed = [at for at in COCO.thresholds if takers(SCENE, "T5", at)]
    counted = len(passed), len(COCO.thresholds)
    return ["D6", SCENE.iou("D6", "T5"), *counted, recall("AR100", "dog", protocol=COCO)]


def class_sets():
    scene = SCENE.knowing(frequency={"cat": "f", "dog": "r"})
    metrics = scene.run(class_sets=("r", "c", "f")).metrics
    return [figure for name in ("APr", "APc", "APf") for figure in (name, metrics[name])]


def singles():
    scene = SCENE.but("D2", score=0.5).but("D3", score=0.50000001)
    scene = scene.but("D4", score=0.3).but("D5", score=0.2)
    return ["D2", 0.5, "D3", 0.50000001, *each(scene, "arithmetic", "float64", "float32")]


def exact():
    exactly, in_doubles = each(hits(7, 10), "arithmetic", "exact", "float64", protocol=COCO)
    return [7, 10, 7 / 10, exactly, average.levels(100, COCO)[70], in_doubles]


def grids():
    for steps in 10, 100:
        levels = average.levels(steps, VOC2007)
        yield from (len(levels), *(i / steps for i, g in enumerate(levels) if g > i / steps))
    linspace, *others = each(
        hits(3, 5), "recall_grid", "linspace", "decimal", "matlab", protocol=VOC2007
    )
    yield from (3, 5, average.levels(10, VOC2007)[6], linspace, *set(others))
    yield (matching.thresholds(COCO)[0.9])


def recall_in_float32():
    wide, narrow = each(hits(9, 10), "recall_arithmetic", "float64", "float32", protocol=COCO)
    return [9, 10, 9 / 10, wide, float(f"{arithmetic.f32(0.9):.8f}"), narrow]


def over_images():
    moved, scene = ("T1", "D1", "D2"), SCENE
    for name in moved:
        scene = scene.but(name, image="2")
    alone = [mean_ap(scene, images=(image,)) for image in ("2", "1")]
    return [*moved, *alone, mean_ap(scene, mean_over_images=True), mean_ap(scene)]


TWINS = cats([SQUARE, SHIFTED], [SQUARE, SQUARE])
EXAMPLES = {
    "scene": the_scene,
    "dataset.records": records,
    "dataset.groups": groups,
    "dataset.subset": lambda: [mean_ap(SCENE, classes=("dog",)), mean_ap(SCENE)],
    "dataset.class-agnostic": lambda: [
        "D6",
        *(mean_ap(D6_SAYS_CAT, class_agnostic=pooled) for pooled in (False, True)),
    ],
    "protocol.conventions": list,
    "selection.order": lambda: [
        "D1",
        1,
        SCENE.but("D1", label="bird").ap(image_cap=1, verified_only=True),
    ],
    "selection.image-cap": lambda: [
        4,
        *having(SCENE, "capped", image_cap=4),
        SCENE.ap("dog", image_cap=4),
    ],
    "selection.class-cap": lambda: [
        3,
        *having(SCENE, "capped", class_cap=3),
        SCENE.ap(class_cap=3),
    ],
    "selection.deleted": deleted,
    "selection.verified": verified,
    "overlap.boxes": box_forms,
    "overlap.pixel-inclusive": lambda: [
        "T4",
        *(overlap.side(box("T4").w, p) for p in (DEFAULTS, PLUS_ONE)),
    ],
    "overlap.area": lambda: ["T4", *(overlap.area(box("T4"), p) for p in (DEFAULTS, PLUS_ONE))],
    "overlap.intersection": intersection,
    "overlap.iou": lambda: [
        "T4",
        "D5",
        SCENE.iou("T4", "D5"),
        SCENE.iou("T4", "D5", pixel_inclusive=True),
    ],
    "overlap.epsilon": epsilon,
    "overlap.crowd": lambda: [
        "T4",
        "D5",
        overlap.crowd_overlap(box("D5"), box("T4"), DEFAULTS),
        SCENE.iou("T4", "D5"),
    ],
    "overlap.size": size,
    "overlap.shapes": shapes,
    "ranking.order": order,
    "ranking.ties": lambda: [
        "D2",
        "D3",
        *each(SCENE.but("D2", image="2", score=0.7), "score_tie", "input", "image"),
    ],
    "ranking.caps": caps,
    "matching.greedy": lambda: [
        "D1",
        "D2",
        SCENE.iou("D1", "T1"),
        SCENE.iou("D2", "T1"),
        "T1",
        *takers(SCENE, "T1"),
        "D2",
    ],
    "matching.kinds": kinds,
    "matching.threshold": threshold,
    "matching.candidates": candidates,
    "matching.preference": preference,
    "matching.best": lambda: [*SQUARE, *SHIFTED, TWINS.iou("D2", "T2"), TWINS.ap(matching="best")],
    "matching.free": lambda: [TWINS.ap(matching="free")],
    "matching.difficult": difficult,
    "matching.crowd": lambda: crowd("last-resort"),
    "matching.groups": lambda: crowd("group"),
    "matching.ignored": lambda: [
        "T4",
        *each(SCENE.but("T4", ignore=True), "ignore", "unread", "last-resort"),
    ],
    "matching.not-exhaustive": not_exhaustive,
    "matching.once": once,
    "matching.out-of-range": out_of_range,
    "matching.outcomes": outcomes,
    "curve.counts": counts,
    "curve.precision-recall": lambda: [
        *order(),
        *(p.precision for p in CURVE),
        *(p.recall for p in CURVE),
    ],
    "curve.envelope": lambda: [point.precision for point in ENVELOPE],
    "average.ap": lambda: ["D6", D6_SAYS_CAT.ap("dog"), mean_ap(D6_SAYS_CAT)],
    "average.all-point": all_point_sum,
    "average.11-point": lambda: sampled(10),
    "average.101-point": lambda: sampled(100),
    "average.trapezoid": trapezoid,
    "average.linear": lambda: each(
        SCENE, "curve_start", "one", "zero", "first-point", integration="linear", envelope=False
    ),
    "average.raw": lambda: each(SCENE, "envelope", True, False),
    "average.pooled-curve": lambda: [mean_ap(SCENE, pooled_curve=True)],
    "average.over-images": over_images,
    "average.ramp": lambda: [SCENE.ap(ramp=True) - SCENE.ap(), SCENE.ap(ramp=True)],
    "average.recall": average_recall,
    "average.mean": lambda: [SCENE.ap(), SCENE.ap("dog"), mean_ap(SCENE)],
    "evaluate.order": lambda: [0.5, *takers(SCENE, "T1"), "T1", 0.75, *takers(SCENE, "T1", 0.75)],
    "evaluate.metrics": lambda: [*metrics_of(COCO), *metrics_of(VOC2012)],
    "evaluate.class-sets": class_sets,
    "evaluate.undefined": lambda: [
        "D2",
        *(
            mean_ap(SCENE.but("D2", label="bird"), class_without_truth=rule)
            for rule in ("skip", "zero")
        ),
    ],
    "arithmetic.float32": singles,
    "arithmetic.exact": exact,
    "arithmetic.grids": grids,
    "arithmetic.recall": recall_in_float32,
}
