"""Masks, keypoints and polygons as arrays. They must score as the same data in COCO's form."""

import pickle
import re
from dataclasses import replace

import numpy as np
import pytest
from pycocotools import mask as coco_mask

from refmap import Accumulator, InputError, evaluate, from_arrays, from_coco, get_protocol
from tests.peers.shape_scenes import mask_scene, pose_scene

MASK = np.eye(4, dtype=bool)[None]
TRUTH = {"boxes": [[0, 0, 4, 4]], "labels": [1], "masks": MASK, "keypoints": np.ones((1, 17, 3))}
FOUND = TRUTH | {"scores": [0.9]}
NOTHING = {"boxes": [], "labels": [], "scores": []}


def as_arrays(dataset, rows, kind, boxes):
    """One dict for each image."""
    shapes = rows.shapes[kind]
    for image in range(len(dataset.images)):
        at = np.flatnonzero(rows.image == image)
        entry = {"labels": rows.label[at], "boxes": rows.box[at] if boxes else None}
        if kind == "mask":
            entry["masks"] = np.array([shapes.bitmap(record) for record in at])
        else:
            entry["keypoints"] = shapes.points[at]
        if rows is dataset.truths:
            yield entry | {"iscrowd": rows.crowd[at], "area": rows.area[at]}
        else:
            yield entry | {"scores": rows.score[at]}


@pytest.mark.parametrize("number", range(6))
@pytest.mark.parametrize(
    ("name", "scene"), [("coco-segm", mask_scene), ("coco-keypoints", pose_scene)]
)
def test_shapes_in_arrays_score_as_in_coco_files(name, scene, number):
    truth, results = scene(number)
    for record in truth["annotations"]:
        record.pop("num_keypoints", None)
    dataset, kind = from_coco(truth, results), get_protocol(name).shape
    truths = list(as_arrays(dataset, dataset.truths, kind, boxes=True))
    found = list(as_arrays(dataset, dataset.detections, kind, dataset.detections.box_stated))
    total = Accumulator(name, box_format="xywh")
    for image in reversed(range(len(truths))):
        shard = Accumulator(name, box_format="xywh")
        shard.update([found[image]] * 2, [truths[image]] * 2, image_ids=[image] * 2)
        total.merge(pickle.loads(pickle.dumps(shard)))
    expected = evaluate(dataset, name).metrics
    assert total.compute().metrics == expected
    assert evaluate(from_arrays(truths, found, box_format="xywh"), name).metrics == expected


@pytest.mark.parametrize(
    ("name", "shape", "box"),
    [
        ("coco-segm", {"masks": [[[0, 0, 0], [0, 1, 1]]]}, [1, 1, 3, 2]),
        ("coco-segm", {"masks": np.ones((1, 1, 2, 3), np.float32)}, [0, 0, 3, 2]),
        ("coco-keypoints", {"keypoints": np.arange(34).reshape(1, 17, 2)}, [0, 1, 32, 33]),
        ("dota", {"polygons": [[2, 0, 4, 2, 2, 5, 1, 2]]}, [1, 0, 4, 5]),
    ],
)
def test_shapes_without_boxes_get_the_boxes_round_them(name, shape, box):
    truth, nothing = {"labels": [1], **shape}, {"labels": [], "scores": []}
    dataset = from_arrays([truth, nothing], [truth | {"scores": [1]}, nothing])
    assert dataset.truths.box.tolist() == dataset.detections.box.tolist() == [box]
    assert not dataset.detections.box_stated
    assert evaluate(dataset, name).metrics["AP"] == pytest.approx(1)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("coco-segm", {"masks": MASK * 0.7}, "[1]['masks'][0] has values other than 0 and 1"),
        ("coco-segm", {"masks": MASK[0]}, "[1]['masks'] has shape (4, 4)"),
        ("coco-segm", {"masks": MASK[:, :2]}, "[1]['masks'] are 2x4, and truths[1]['masks'] 4x4"),
        ("coco-segm", {"masks": [{"counts": "a"}]}, "[1]['masks'][0]: a run-length mask has"),
        (
            "coco-segm",
            {"masks": [{"size": [4, 4], "counts": [3]}]},
            "[1]['masks'][0]: its runs sum",
        ),
        (
            "coco-segm",
            {"masks": [{"size": [4, 4], "counts": [16]}] * 2},
            "[1]['masks'] must have 1",
        ),
        ("coco-segm", {"masks": [[[1], [1, 1]]]}, "[1]['masks'] is not an array"),
        ("coco-keypoints", {"keypoints": np.ones((1, 51))}, "[1]['keypoints'] has shape (1, 51)"),
        ("coco-keypoints", {"keypoints": np.full((1, 17, 3), np.nan)}, "[1]['keypoints'][0]"),
    ],
)
def test_a_faulty_shape_is_refused_only_where_it_is_scored(name, change, message):
    truths, found = [TRUTH, TRUTH], [FOUND, FOUND | change]
    dataset, boxes = from_arrays(truths, found), Accumulator("coco")
    boxes.update(found, truths)
    assert evaluate(dataset, "coco").metrics["AP"] == boxes.compute().metrics["AP"] == 1
    with pytest.raises(InputError, match=re.escape(f"detections{message}")):
        evaluate(dataset, name)
    with pytest.raises(InputError, match=re.escape(f"detections{message}")):
        Accumulator(name).update(found, truths)


def test_an_image_without_the_masks_that_others_have_is_refused_where_masks_are_scored():
    truths, found = [TRUTH, TRUTH], [FOUND, FOUND | {"masks": None}]
    assert evaluate(from_arrays(truths, found)).metrics["AP"] == 1
    with pytest.raises(InputError, match="image 1, detection 0: it has no 'masks'"):
        evaluate(from_arrays(truths, found), "coco-segm")
    with pytest.raises(InputError, match=re.escape("detections[1] has no 'masks'")):
        Accumulator("coco-segm").update(found, truths)


def test_run_lengths_in_each_encoding_are_the_masks_that_pycocotools_encoded():
    bitmaps = np.random.default_rng(0).random((3, 5, 7)) < 0.5
    bitmaps[2] = False
    first, second, _ = coco_mask.encode(np.asfortranarray(bitmaps.transpose(1, 2, 0), np.uint8))
    masks = [
        first,
        second | {"counts": second["counts"].decode()},
        {"size": (5, 7), "counts": [35]},
    ]
    read = from_arrays([{"masks": masks, "labels": [1] * 3}], [NOTHING]).truths.shapes["mask"]
    assert np.array_equal([read.bitmap(n) for n in range(3)], bitmaps)


def test_one_accumulator_scores_boxes_and_masks():
    accumulator = Accumulator(["coco", "coco-segm"], iou=0.5)
    accumulator.update([FOUND | {"masks": ~MASK}], [TRUTH])  # the right box round the wrong mask
    accumulator = pickle.loads(pickle.dumps(accumulator))
    results = [accumulator.compute(name) for name in (None, "coco", "coco-segm")]
    assert [result.metrics["AP"] for result in results] == [1, 1, 0]
    assert {result.protocol.thresholds for result in results} == {(0.5,)}
    with pytest.raises(InputError, match="kept no shapes of the kind 'keypoints'"):
        accumulator.compute("coco-keypoints")


@pytest.mark.parametrize(
    ("found", "shape"),
    [(FOUND, "box"), ({"masks": MASK, "labels": [1], "scores": [1]}, "mask")],
)
def test_without_a_protocol_an_accumulator_chooses_as_evaluate_does(found, shape):
    truths, accumulator = [TRUTH, TRUTH | {"difficult": [1]}], Accumulator()
    accumulator.update([NOTHING], truths[1:], image_ids=[1])
    accumulator.update([found], truths[:1], image_ids=[0])
    result = accumulator.compute()
    assert result.protocol == evaluate(from_arrays(truths, [found, NOTHING])).protocol
    assert (result.protocol.shape, result.metrics["AP"]) == (shape, 1)


def test_skeletons_that_differ_between_images_are_refused():
    short = FOUND | {"keypoints": np.ones((1, 6, 3))}
    with pytest.raises(InputError, match="image 1, detection 0: it has 6 keypoints"):
        evaluate(from_arrays([TRUTH, TRUTH], [FOUND, short]), "coco-keypoints")


@pytest.mark.parametrize("name", ["coco-segm", "coco-keypoints", "dota"])
def test_an_accumulator_of_shapes_copes_with_no_detections_and_no_images(name):
    accumulator = Accumulator(replace(get_protocol(name), class_without_truth="skip"))
    assert accumulator.compute().metrics["AP"] is None
    accumulator.update([NOTHING], [TRUTH | {"polygons": [[0, 0, 2, 0, 2, 2, 0, 2]]}])
    assert accumulator.compute().metrics["AP"] == 0


def test_shapes_are_copied_and_a_repeated_image_must_have_the_same_ones():
    accumulator, mask = Accumulator("coco-segm"), MASK.copy()
    accumulator.update([FOUND], [TRUTH | {"masks": mask}], image_ids=[7])
    mask[:] = True
    assert accumulator.compute().metrics["AP"] == 1
    with pytest.raises(InputError, match="different 'masks'"):
        accumulator.update([FOUND], [TRUTH | {"masks": mask}], image_ids=[7])


def test_a_stated_area_of_0_gets_a_notice():
    (notice,) = from_arrays(
        [TRUTH, TRUTH | {"area": [0]}], [FOUND] * 2, image_ids=["b", "a"]
    ).notices
    assert (notice.code, notice.message[:20]) == ("zero-area", "image 'a', object 0:")


@pytest.mark.parametrize("shapeless", ["truths", "detections"])
def test_shapes_that_only_one_list_has_are_not_held(shapeless):
    plain = {"masks": None, "keypoints": None}
    truth, found = (TRUTH | plain, FOUND) if shapeless == "truths" else (TRUTH, FOUND | plain)
    assert not from_arrays([truth], [found]).holds("mask")
    assert from_arrays([TRUTH], [NOTHING]).holds("mask")
