"""The range that saved files leave holds what was printed, and little else."""

import math
import random
from dataclasses import replace

import numpy as np
import pytest

from refmap.analysis.ultralytics.best_f1 import best_f1
from refmap.analysis.ultralytics.saved_boxes import overlap_bounds, possible_edges
from refmap.analysis.ultralytics.saved_files import ranges
from refmap.kernel.evaluate import evaluate
from refmap.protocols import yolo_protocol
from refmap.releases import release
from refmap.steps import prepare
from tests.scenes import scene

LATEST = release("ultralytics", "8.4.190")


def sized(sizes, *images):
    return replace(scene(*images, classes=2), image_sizes=np.array(sizes, dtype=float))


def protocol_of(each):
    return replace(yolo_protocol(each), imgsz=640)


@pytest.mark.clause("ultralytics.frame")
@pytest.mark.parametrize(
    ("version", "x"),
    [("8.3.48", 500 * 0.64 * 333 / 214), ("8.4.124", 500)],
)
def test_labels_are_stretched_until_each_axis_has_its_own_gain(version, x):
    dataset = sized([(1000, 333)], ([[500, 10, 600, 20]], []))
    box = prepare(dataset, protocol_of(release("ultralytics", version)))[0].truths.box[0]
    assert box[:2] == pytest.approx([x, 10])


@pytest.mark.clause("ultralytics.saved-boxes")
def test_a_box_on_the_border_can_have_had_any_lower_overlap():
    dataset = sized([(64, 64)], ([[0, 10, 40, 30]], [[0, 10, 20, 30, 0, 0.9]]))
    for each, least in [(LATEST, 0), (release("ultralytics", "8.3.167"), 0.5)]:
        bounds = overlap_bounds(*possible_edges(dataset, protocol_of(each)))
        assert np.ravel(bounds) == pytest.approx([least, 0.5], abs=2e-4)


@pytest.mark.clause("ultralytics.ranges")
@pytest.mark.parametrize(("left", "low"), [(0, 0), (5, 0.8955)])
def test_only_a_box_on_the_border_leaves_ap_open(left, low):
    images = [[left, 10, left + 50, 30]], [[left, 10, left + 46, 30, 0, 0.9]]
    found = ranges(sized([(64, 64)], images), protocol_of(LATEST))
    assert found.metrics["AP"] == pytest.approx((low, 0.8955))
    assert ("on a border" in found.causes[0]) == (left == 0)


def test_without_truth_there_is_no_range():
    dataset = sized([(64, 64)], ([], [[1, 1, 9, 9, 0, 0.9]]))
    assert ranges(dataset, protocol_of(LATEST)).metrics == {}


def some_run(rng, each, in_pixels):
    """A crowded run in the network's frame, as it was matched and as it was saved."""
    matched, saved, sizes = [], [], []
    for _ in range(rng.randint(1, 4)):
        size = np.array([rng.randint(100, 400), rng.randint(100, 400)] * 2)
        whole = math.ceil if each.rounds_up else int
        frame = np.array([whole(side * (640 / size.max())) for side in size])
        frame = np.minimum(frame, 640) if each.limits_side else frame
        gain = frame / size if each.scales_each_axis else frame[1] / size[1]
        x, y = rng.choice([0, 0.3, 0.6]), rng.choice([0, 0.3, 0.6])
        labels, found = [], []
        for _ in range(rng.randint(1, 4)):
            label = [end + rng.gauss(0, 0.04) for end in (x, y, x + 0.4, y + 0.4)]
            labels.append((np.clip(label, -0.01, 1.01), rng.choice([0, 0, 1])))
            for _ in range(rng.randint(0, 3)):
                box = np.array([end + rng.gauss(0, 0.025) for end in label]) * frame / gain
                score = rng.choice([0.3, 400 / 999, rng.random()]) + rng.uniform(-2e-5, 2e-5)
                found.append((box, labels[-1][1], score))
        found.sort(key=lambda row: -row[2])
        low, high = (0, size) if each.clips_first else (-np.inf, np.inf)
        shift, unit = frame % 2 / 2 * each.half_pixel, 1 if in_pixels else size
        matched.append((
            [[*np.clip((b * frame + shift) / gain, low, high), k] for b, k in labels],
            [[*np.clip(b, low, high), k, s] for b, k, s in found],
        ))  # fmt: skip
        digits = 3 if in_pixels else 6
        saved.append((
            [[*b * size / unit, k] for b, k in labels],
            [[*(np.clip(b, 0, size) / unit).round(digits), k, round(s, 5)] for b, k, s in found],
        ))  # fmt: skip
        sizes.append(size[:2])
    files = (
        sized(sizes, *saved) if in_pixels else replace(scene(*saved, classes=2), in_pixels=False)
    )
    return scene(*matched, classes=2), files


@pytest.mark.clause("ultralytics.ranges")
@pytest.mark.parametrize("in_pixels", [True, False])
@pytest.mark.parametrize(
    "name",
    ["yolov7 0", "yolov5 6.1", "ultralytics 8.2.0", "ultralytics 8.4.0", "ultralytics 8.4.190"],
)
def test_what_a_run_printed_lies_in_the_range_of_its_files(name, in_pixels):
    each = release(*name.split())
    for seed in range(20):
        matched, files = some_run(random.Random(seed), each, in_pixels)
        result = evaluate(matched, protocol_of(each))
        table = best_f1(result, smoothed=each.smooths_f1)
        found = ranges(files, protocol_of(each))
        rows = [
            (result.per_class[k] | row, found.per_class[k]) for k, row in table.per_class.items()
        ]
        for printed, bounds in [*rows, (result.metrics | table.metrics, found.metrics)]:
            for metric, (low, high) in bounds.items():
                assert low - 1e-9 <= printed[metric] <= high + 1e-9, (seed, metric)
