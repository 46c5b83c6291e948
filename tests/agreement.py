"""Small datasets under any protocol, and what it is for the two engines to agree on one.

A dataset is drawn as short lists of small choices, so a failure shrinks to a few whole boxes.
The choices are few and close together, so that ties and exact thresholds are common.
"""

from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from random import Random
from unittest.mock import patch

import numpy as np
from hypothesis import strategies as st

from refmap import from_coco, get_protocol
from refmap.conventions import CHOICES, COCO_RANGES, CONVENTIONS, TEN_THRESHOLDS, Protocol
from refmap.engines import as_records, evaluate_by_reference
from refmap.kernel import average, curve, matching
from refmap.kernel.arithmetic import numbers as kernel_numbers
from refmap.kernel.dataset import Dataset, Detections, Truths
from refmap.kernel.evaluate import evaluate
from refmap.kernel.matching import Outcome
from refmap.kernel.overlap import detection_areas, truth_areas
from refmap.kernel.pairs import find_pairs
from refmap.reference import average as plain_average
from refmap.reference import curve as plain_curve
from refmap.reference import matching as plain_matching
from refmap.reference.arithmetic import ratio, zero
from refmap.reference.overlap import overlap, size
from refmap.reference.selection import remaining_truths
from tests.kernel.support import BOX, ranked
from tests.peers.shape_scenes import mask_scene, polygon_scene, pose_scene
from tests.scenes import CROWD, DIFFICULT, scene

IMAGES, CLASSES = ("a", "b", "c"), ("cat", "dog", "owl")
# Beside the table's own values: those that scenes this small can tell apart.
SMALL = {
    "shape": ["box"],  # the other shapes have tests of their own
    "sigmas": [CONVENTIONS["sigmas"].default],
    "union_epsilon": [0.0, 0.0, 1e-7, 0.5],
    "thresholds": [
        (0.5,),
        (0.25, 0.5, 0.75),
        (0.1, 0.35, 1),
        (0.1, 0.2, 0.3, 0.4),
        (0.3, 0.6, 0.9),
        TEN_THRESHOLDS,
    ],
    "threshold_limit": [1.0, 1.0, 1 - 1e-10, 0.7],
    "image_cap": [None, None, None, 1, 4],
    "class_cap": [None, None, None, 2, 5],
    "score_floor": [None, None, None, 0.0, 0.1],
    "caps": [(), (), (2,), (1, 3, 12)],
    "size_ranges": [(), (("s", 0, 4), ("t", 4, 4), ("u", 0.7, 12.1)), (("m", 6, 9),), COCO_RANGES],
    "class_sets": [(), ("r", "f")],
    "class_agnostic": [False, False, False, True],
    "pooled_curve": [False, False, False, True],
    "mean_over_images": [False, False, False, True],
    "envelope": [True, True, False],
    "verified_only": [False, False, True],
    "classes": [None, None, None, None, ("owl", "cat"), ("dog",)],
    "images": [None, None, None, None, ("c", "a"), ("b",)],
}
# No engine reads the conventions of the steps on the input.
SMALL |= {name: [row.default] for name, row in CONVENTIONS.items() if row.stage == "input"}
VALUES = {
    name: SMALL.get(name) or CHOICES.get(name) or CONVENTIONS[name].usual for name in CONVENTIONS
}
SCORES = [0.5, 0.9, 0.7, 0.50000001, 0.3, 0.1, 0.0, -1.0, 2.0, 1e-60]
AREAS = [np.nan, np.nan, np.nan, 4.0, 6.0, 12.1, 0.0, 1024.0, 0.7]
ELEVEN, HUNDRED = {"integration": "11-point"}, {"integration": "101-point"}
WITHOUT_AREA = [], [0, 1]  # the recalls of curves with no precision, which no ranking gives
SHAPES = [
    ("coco-segm", mask_scene),
    ("coco-keypoints", pose_scene),
    ("dota", polygon_scene),
    ("ultralytics-obb", polygon_scene),
]
RARELY = [False, False, False, False, True]


def any_case(choose, several, **allowed):
    """A dataset and a protocol, from a way to choose one option and a way to make a list."""
    protocol = Protocol(**{name: choose(values) for name, values in (VALUES | allowed).items()})
    images, classes = choose([1, 1, 2, 3]), choose([1, 1, 2, 3])
    unit, form = choose([1, 1, 0.1, 0.3, 16]), choose(["corners", "sizes"])
    start, spread = choose([0, 0, -3, 1000.7]), choose([1, 2, 4, 12])
    sides = [2, 3, 4, 1, 2, 4, 0, 5, 10]

    def placed(choose, sides=sides):
        x, y = (start + unit * choose(range(spread)) for _ in "xy")
        w, h = unit * choose(sides), unit * choose(sides)
        box = [x, y, w, h] if form == "sizes" else [x, y, x + w, y + h]
        return [choose(range(images)), choose(range(classes)), *box]

    def truth(choose):
        return [*placed(choose), choose(RARELY), choose(RARELY), choose(RARELY), choose(AREAS)]

    def detection(choose):
        inverted = [] if protocol.empty_boxes == "kept" else [-1, -2]
        own = placed(choose, sides + inverted)
        on_a_truth = truths and choose([False, True])
        return [*(choose(truths)[:6] if on_a_truth else own), choose(SCORES)]

    def listed():
        groups = several(lambda choose: [choose(range(images)), choose(range(classes))], 3)
        return np.array(groups, dtype=np.intp).reshape(-1, 2)

    truths = several(truth, 10)
    t = np.array(truths, dtype=float).reshape(-1, 10)
    d = np.array(several(detection, 14), dtype=float).reshape(-1, 7)

    def columns(rows):
        image, label = rows[:, :2].astype(np.intp).T
        record = np.arange(len(rows))
        return {"image": image, "label": label, "box": rows[:, 2:6], "form": form, "record": record}

    difficult, crowd, ignore = t[:, 6:9].astype(bool).T
    dataset = Dataset(
        images=IMAGES,
        classes=CLASSES,
        truths=Truths(
            **columns(t),
            difficult=difficult,
            crowd=crowd,
            ignore=ignore,
            area=t[:, 9],
            annotation_id=np.zeros(len(t), dtype=object),
        ),
        detections=Detections(**columns(d), score=d[:, 6]),
        in_pixels=protocol.pixel_inclusive or not choose(RARELY),
        frequency=tuple(choose("rfc") for _ in CLASSES),
        verified=listed(),
        not_exhaustive=None if choose(RARELY) else listed(),
    )
    return dataset, protocol


@st.composite
def cases(draw, **allowed):
    """For Hypothesis. A keyword lists the only values that a convention may have."""

    def chooser(draw):
        return lambda options: options[draw(st.integers(0, len(options) - 1))]

    def several(make, most):
        return draw(st.lists(st.composite(lambda draw: make(chooser(draw)))(), max_size=most))

    return any_case(chooser(draw), several, **allowed)


def seeded_case(chance):
    """The same cases drawn uniformly, which is far quicker where nothing has to shrink."""

    def several(make, most):
        return [make(chance.choice) for _ in range(chance.randint(0, most))]

    return any_case(chance.choice, several)


def rare_cases():
    """What scenes of ten boxes reach seldom or never."""
    all_but_one = scene(ranked("+" * 149, truths=150))  # its ramp passes recall 1
    for integration in CHOICES["integration"]:
        yield all_but_one, Protocol(ramp=True, ramp_end="hundredth", integration=integration)
    for score in 0.0, 1e-60:  # the second is 0 in singles
        on_a_group = scene(([[*BOX, 0, CROWD]], [[*BOX, 0, score]]))
        yield on_a_group, Protocol(crowd="group", arithmetic="float32", not_exhaustive="excuses")
    on_the_floor = scene(([BOX], [[*BOX, 0, 0.3]]))  # the double is less than 3/10
    yield on_the_floor, Protocol(score_floor=0.3, arithmetic="exact", ignore="last-resort")
    for matching_rule in CHOICES["matching"]:  # each round of the kernel settles one detection
        pile = [[0, 0, 100, 100 + k] for k in range(30)]
        truths = [*pile, [*pile[0], 0, DIFFICULT]]
        dataset = scene((truths, [[*pile[k // 2], 0, -k] for k in range(40)]))
        for difficult in "unread", "last-resort":
            yield dataset, Protocol(matching=matching_rule, difficult=difficult)
    tied_across_classes = scene(([[*BOX, 1], [*BOX, 0, DIFFICULT]], [[*BOX, 0, 0.5]]))
    sized = replace(tied_across_classes, image_sizes=np.array([[99.0, 99.0]]))
    yield sized, Protocol(class_agnostic=True, images=("1",))
    above, below = ({"polygon": [0, y, 99, y, 99, y + 99, 0, y + 99]} for y in (0, 100))
    apart = replace(get_protocol("ultralytics-obb"), thresholds=(0.1,))  # their ProbIoU is 0.11
    yield one_pair(above, below), apart
    triangle = {"bbox": [0, 0, 40, 40], "segmentation": [[0, 0, 40, 0, 0, 40]]}
    yield one_pair(triangle, triangle), Protocol(detection_size="shape")


def one_pair(truth, detection):
    ids = {"image_id": 1, "category_id": 1}
    images = [{"id": 1, "width": 200, "height": 200}]
    document = {"images": images, "categories": [{"id": 1}], "annotations": [ids | truth]}
    return from_coco(document, [ids | detection | {"score": 0.5}])


def shape_case(number):
    """Masks, poses or polygons, so that the branches that lead to other shapes are taken too."""
    name, make = SHAPES[number % len(SHAPES)]
    (truth, results), chance = make(number // len(SHAPES)), Random(number)
    if chance.random() < 0.3:
        truth["annotations"] = [t | {"area": None} for t in truth["annotations"]]
    changes = {
        "thresholds": (0.1, 0.5),
        "detection_size": chance.choice(["box", "shape"]),
        "arithmetic": chance.choice(["float64", "float32", "exact"]),
        **({"shape": "box"} if chance.random() < 0.3 else {}),
    }
    return from_coco(truth, results), replace(get_protocol(name), **changes)


@contextmanager
def cramped():
    """Words and blocks so small that ten boxes take the paths of ten million."""
    with (
        patch("refmap.kernel.sorting.WORD", 9),
        patch("refmap.kernel.pairs.PAIRS_AT_ONCE", 16),
    ):
        yield


def decisions(result):
    """The ranking, and every match, outcome and counted truth, as plain lists."""
    return {
        "images": [result.dataset.images[i] for i in result.dataset.detections.image],
        "sizes": repr(result.dataset.image_sizes),
        "ranking": [result.ranking.order.tolist(), result.ranking.place.tolist()],
        **{key: [column.tolist() for column in each] for key, each in result.matches.items()},
    }


def numbers(result):
    """Every value in a result, in order, under a key that says where it stands."""
    flat = {("metric", name): value for name, value in result.metrics.items()}
    for part in "per_class", "per_threshold":
        flat |= {
            (part, a, b): v for a, row in getattr(result, part).items() for b, v in row.items()
        }
    for name, table in result.tables.items():
        flat |= {(name, at, label): v for at, row in table.items() for label, v in row.items()}
    return flat


def thinned_curves(result, curve_of):
    """Each class's curve, and every second point of it, whose envelope then has slopes."""
    for label in result.dataset.classes:
        points = curve_of(label) or []
        yield from (each for each in (points, points[1::2]) if each)


def by_kernel(dataset, protocol):
    """All that the kernel says about a case: its decisions, and its numbers."""
    result, levels = evaluate(dataset, protocol), average.levels_of(replace(protocol, **ELEVEN))
    values = numbers(result)

    def curve_of(label):
        return (
            found := result.curve(label, iou=protocol.thresholds[-1] if protocol.caps else None)
        ) and list(zip(*map(np.ndarray.tolist, found), strict=True))

    for n, points in enumerate(thinned_curves(result, curve_of)):
        raw = curve.Curve(*map(np.array, zip(*points, strict=True)))
        envelope = curve.Curve(raw.recall, curve.precision_envelope(raw.precision))
        heights = [
            f(envelope, levels, protocol).tolist() for f in (average.sampled, average.interpolated)
        ]
        each = chain(*points, *heights, [average.average_precision(raw, protocol)])
        values |= {("curve", n, k): value + 0 * points[0][0] for k, value in enumerate(each)}
    for n, column in enumerate(WITHOUT_AREA):
        recall = kernel_numbers(column, protocol.arithmetic)
        values["no area", n] = average.average_precision(curve.Curve(recall, recall * 0), protocol)
    data, bits = result.dataset, {}
    pairs = find_pairs(data, np.arange(len(data.detections)), 0, protocol)
    rows = zip(
        data.detections.record[pairs.detection], data.truths.record[pairs.truth], strict=True
    )
    bits["overlaps"] = dict(zip(rows, pairs.overlap.tolist(), strict=True))
    for boxes, measure in (data.truths, truth_areas), (data.detections, detection_areas):
        bits[type(boxes)] = dict(zip(boxes.record, measure(boxes, protocol).tolist(), strict=True))
    bits["thresholds"] = np.array(list(matching.thresholds(protocol).values())).tolist()
    bits["levels"] = [levels.tolist(), average.levels_of(replace(protocol, **HUNDRED)).tolist()]
    return decisions(result) | to_the_last_bit(bits, protocol), values


def to_the_last_bit(bits, protocol):
    """What is compared on the way to a decision. Only a box's overlap is specified to the bit."""
    return bits if protocol.shape == "box" else bits | {"overlaps": None}


def by_reference(dataset, protocol):
    """The same from the reference."""
    result = evaluate_by_reference(dataset, protocol)
    values, levels = numbers(result), plain_average.levels(10, protocol)
    _, outcome, counted = result.matches["", protocol.thresholds[-1 if protocol.caps else 0]]

    def curve_of(label):
        data, order = result.dataset, result.ranking.order
        k = data.classes.index(label)
        names = [Outcome(o).name for o in outcome[order[data.detections.label[order] == k]]]
        outcomes = [name.lower().replace("_", " ") for name in names]
        truths = int(np.sum(data.truths.label[counted] == k))
        return truths and plain_curve.precision_recall(outcomes, truths, protocol)

    for n, points in enumerate(thinned_curves(result, curve_of)):
        envelope = plain_curve.envelope(points)
        readings = plain_average.interpolated_precision, plain_average.linear_precision
        heights = [[read(envelope, level, protocol) for level in levels] for read in readings]
        pairs = [(point.recall, point.precision) for point in points]
        each = chain(*pairs, *heights, [plain_average.average_precision(points, protocol)])
        values |= {("curve", n, k): value + 0 * pairs[0][0] for k, value in enumerate(each)}
    for n, column in enumerate(WITHOUT_AREA):
        points = [plain_curve.Point(ratio(r, 1, protocol), zero(protocol)) for r in column]
        values["no area", n] = plain_average.average_precision(points, protocol)
    records, bits = as_records(result.dataset, protocol), {}
    applied = protocol if dataset.in_pixels else replace(protocol, union_epsilon=0)
    bits["overlaps"] = {
        (d.record, t.record): overlap(d, t, plain_matching.is_crowd(t, protocol), applied)
        for d in records.detections
        for t in remaining_truths(records, protocol)
        if (d.image, d.label) == (t.image, t.label) and protocol.shape == "box"
    }
    for kind, boxes in (Truths, records.truths), (Detections, records.detections):
        bits[kind] = {box.record: size(box, protocol) for box in boxes}
    bits["thresholds"] = list(plain_matching.thresholds(protocol).values())
    bits["levels"] = [levels, plain_average.levels(100, protocol)]
    return decisions(result) | to_the_last_bit(bits, protocol), values


def assert_same(first, second):
    """Decisions and fractions are equal, and doubles are within 1e-12."""
    (our_decisions, ours), (their_decisions, theirs) = first, second
    assert our_decisions == their_decisions
    assert list(ours) == list(theirs)
    assert list(map(type, ours.values())) == list(map(type, theirs.values()))
    apart = {key: abs(ours[key] - theirs[key]) for key in ours if ours[key] != theirs[key]}
    assert all(type(gap) is float and gap <= 1e-12 for gap in apart.values()), apart


def assert_agree(dataset, protocol):
    assert_same(by_kernel(dataset, protocol), by_reference(dataset, protocol))
