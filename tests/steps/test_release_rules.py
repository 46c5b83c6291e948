"""Rules of single YOLO releases, each on the smallest input that shows it.

Expected values are worked out from the specification. The live tests hold it to the releases.
"""

from dataclasses import replace

import numpy as np
import pytest

import refmap
from refmap import steps
from refmap.analysis.ultralytics.saved_boxes import possible_edges
from refmap.analysis.ultralytics.saved_overlaps import possible_overlaps
from refmap.releases import release
from refmap.steps.frame import resized_sizes
from refmap.steps.masks import canvases, saved_region
from refmap.yolo_facts import YoloFacts
from tests.scenes import scene
from tests.shapes import documents
from tests.steps.test_steps import BOX, SQUARE, codes, run  # noqa: F401 - `run` is a fixture

# ruff: noqa: F811


def protocol(name, **changes):
    return replace(refmap.get_protocol(f"ultralytics-{name}"), **changes)


def shapes(truth, found, height, width, *, of_yolo_run=True):
    dataset = refmap.from_coco(*documents([truth], [found], height, width))
    return replace(dataset, yolo=YoloFacts(has_yolo_labels=of_yolo_run))


def mask_areas(rows):
    return rows.shapes["mask"].sizes(rows.record).tolist()


def bounds(dataset, rules):
    overlaps, _ = possible_overlaps(dataset, steps.in_scope(dataset, rules), np.array([0]), rules)
    return overlaps.least.item(), overlaps.most.item()


def square(start, stop):
    return [start, start, stop, start, stop, stop, start, stop]


def pixels(start, stop, side):
    """A square mask in a square image, as run lengths."""
    length = stop - start
    counts = [start * side + start, *[length, side - length] * length]
    counts[-1] = side * side - sum(counts[:-1])
    return {"size": [side, side], "counts": counts}


def test_early_releases_can_make_the_long_side_a_pixel_too_long():
    side = next(n for n in range(1, 2000) if n * (640 / n) > 640)
    sizes = np.array([[side, side]], dtype=float)
    resized = (resized_sizes(sizes, release("ultralytics", v), 640) for v in ("8.0.100", "8.0.101"))
    assert [each.max() for each in resized] == [641, 640]


def test_an_odd_padding_leaves_a_pixel_in_the_saved_masks_of_some_releases():
    dataset = replace(scene(([], [])), image_sizes=np.array([[64.0, 33.0]]))
    for version, height in ("8.4.164", 34), ("8.4.165", 33):
        rules = release("ultralytics", version)
        assert saved_region(canvases(dataset, rules, 64)[0], rules).tolist() == [64, height]


def test_early_releases_move_an_outline_by_half_of_an_odd_padding():
    # The rows from 8.25 to 16.75 move by 15.5 to cover 23 to 32, or by 15 to cover 23 to 31.
    outline = {"segmentation": [[8.5, 8.25, 16.5, 8.25, 16.5, 16.75, 8.5, 16.75]]}
    dataset = shapes(outline, outline, 33, 64)
    for version, rows in ("8.3.36", 10), ("8.3.37", 9):
        scored = steps.in_scope(dataset, protocol(f"segm-{version}", imgsz=64, mask_ratio=1))
        assert mask_areas(scored.truths) == [9 * rows]


@pytest.mark.parametrize(
    ("saved", "of_yolo_run", "side"),
    [(pixels(16, 32, 128), True, 10), (pixels(16, 32, 128), False, 8), ([square(16, 32)], True, 8)],
    ids=["pixels of a run", "pixels of another tool", "an outline"],
)
def test_only_a_runs_own_pixels_are_grown_back_by_what_saving_cut(saved, of_yolo_run, side):
    mask = {"segmentation": saved}
    dataset = shapes(mask, mask, 128, 128, of_yolo_run=of_yolo_run)
    scored = steps.in_scope(dataset, protocol("segm-8.4.190", imgsz=64))
    assert mask_areas(scored.detections) == [side * side]


def test_a_box_among_polygons_is_drawn_as_a_line(run):
    # The points (0.5, 0.5) and (0.25, 0.25) lie 16 pixels apart on a diagonal.
    dataset = run(f"{SQUARE}\n{BOX}", imgsz=64)
    rules = protocol("segm-8.4.116", mask_ratio=1, overlap_mask=False)
    assert mask_areas(steps.in_scope(dataset, rules).truths) == [81, 17]


def test_rotated_boxes_are_not_clipped_and_only_their_width_is_stretched_back():
    # At 640, 1000 x 333 becomes 640 x 214, so x shrinks against y by 0.64 * 333 / 214.
    shrink, upright = 0.64 * 333 / 214, [600, 300, 500, 300, 500, 400, 600, 400]
    dataset = shapes({"polygon": upright}, {"polygon": upright}, 333, 1000)
    early = steps.in_scope(dataset, protocol("obb-8.3.100", imgsz=640))
    assert early.truths.shapes["polygon"].corners[0, :, 1].max() == 400
    # From its fourth corner to its first this box runs along y, so that side is its width.
    late = steps.in_scope(dataset, protocol("obb-8.4.190", imgsz=640))
    corners = late.detections.shapes["polygon"].corners[0]
    assert np.ptp(corners, axis=0) == pytest.approx([100, 100 * shrink])
    assert corners.mean(axis=0) == pytest.approx([550 * shrink, 350])


def test_only_yolo_labels_get_a_runs_classes_or_a_notice_of_its_unknown_size():
    dataset = replace(scene(([[0, 0, 9, 9]], [])), yolo=YoloFacts(classes=(1,)))
    result = refmap.evaluate(dataset, "yolov5")
    assert (result.protocol.classes, "imgsz-unknown" in codes(result)) == (None, False)


def test_a_repeat_that_counts_once_is_not_said_to_be_scored_as_written(run):
    rules = replace(refmap.get_protocol("coco"), repeated_labels="count-once")
    found = codes(refmap.evaluate(run(f"{BOX}\n{BOX}"), rules))
    assert ("repeated-labels" in found, "labels-as-written" in found) == (True, False)


def test_a_class_without_a_name_goes_with_the_image_that_is_dropped_for_it(run):
    result = refmap.evaluate(run(BOX, "7 0.5 0.5 0.25 0.25"), "ultralytics")
    assert result.dataset.classes == ("cat", "dog")


def test_null_sigmas_are_none(run):
    dataset = run(f"{BOX} 0.4 0.4 0.6 0.6", data="kpt_shape: [2, 2]\nkpt_oks_sigmas: null")
    assert refmap.evaluate(dataset, "ultralytics-pose").protocol.sigmas == (0.5, 0.5)


def test_a_score_that_was_rounded_down_to_conf_is_in_the_confusion_matrix(run):
    dataset = run(BOX, found=f"{BOX} 0.1", args="conf: 0.1")
    assert refmap.evaluate(dataset, "ultralytics").yolo_table.confusion_matrix.counts[0][0] == 1


def test_a_saved_corner_is_off_by_its_rounding():
    dataset = replace(scene(([], [[9, 9, 20, 20, 0, 0.9]])), image_sizes=np.array([[1000.0, 500]]))
    found, _ = possible_edges(dataset, protocol("8.4.190", imgsz=640))
    assert (found.outer - found.inner)[0] / 2 == pytest.approx([0.003, 0.002] * 2)


def test_a_label_of_an_image_of_unknown_size_moves_by_a_pixel_of_a_quarter_side():
    dataset = replace(scene(([[0.1, 0.1, 0.5, 0.5]], [])), in_pixels=False)
    _, labels = possible_edges(dataset, protocol("8.3.100", imgsz=640))
    assert labels.outer[0, 2] == pytest.approx(0.5 + 0.5 / 160, abs=1e-5)


def test_a_resampled_mask_may_have_some_wrong_pixels():
    # On the canvas the mask has 8 x 8 pixels, and s is 1/2: 32 / 32 wrong pixels in a union of 64.
    mask = {"segmentation": pixels(16, 32, 128)}
    dataset = shapes(mask, mask, 128, 128, of_yolo_run=False)
    found = bounds(dataset, protocol("segm-8.4.190", imgsz=64, mask_ratio=1))
    assert found == pytest.approx((1 - 1 / 64, 1 + 1 / 64))


def test_a_keypoint_on_the_border_may_have_added_nothing_to_the_oks():
    pose = {"bbox": [0, 10, 40, 40], "keypoints": [0, 20, 2, 30, 30, 2]}
    found = bounds(
        shapes(pose, pose, 64, 64), protocol("pose-8.4.190", imgsz=64, sigmas=(0.5, 0.5))
    )
    assert found == pytest.approx((0.5 - 1e-5, 1 + 1e-5), abs=1e-6)


def test_rounding_moves_a_probiou():
    box = {"polygon": square(10, 30)}
    least, most = bounds(shapes(box, box, 64, 64), protocol("obb-8.4.190", imgsz=64))
    assert most - least == pytest.approx(2e-3)
