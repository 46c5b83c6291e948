"""Datasets from lists and arrays."""

import re

import numpy as np
import pytest

from refmap.api import evaluate
from refmap.exceptions import InputError
from refmap.formats.arrays import from_arrays

TRUTH = {"boxes": [[10, 20, 30, 60]], "labels": [1]}
FOUND = {**TRUTH, "scores": [0.9]}
NOTHING = {"boxes": [], "labels": [], "scores": []}


@pytest.mark.parametrize(
    ("box_format", "box"),
    [("xyxy", [10, 20, 30, 60]), ("xywh", [10, 20, 20, 40]), ("cxcywh", [20, 40, 20, 40])],
)
def test_each_box_format_gives_the_same_rectangle(box_format, box):
    entry = {"boxes": np.array([box]), "labels": [1]}
    truths = from_arrays([entry], [NOTHING], box_format=box_format).truths
    kept = [10, 20, 30, 60] if truths.form == "corners" else [10, 20, 20, 40]
    assert truths.box.tolist() == [kept]
    assert entry["boxes"].tolist() == [box]


@pytest.mark.parametrize(
    ("classes", "names"),
    [(None, ("1", "7")), ({7: "dog", 1: "cat"}, ("cat", "dog")), (list("abcdefghi"), None)],
)
def test_classes_are_in_order_of_label(classes, names):
    dataset = from_arrays([TRUTH], [{**FOUND, "labels": [7.0]}], classes=classes)
    assert dataset.classes == (names or tuple(classes))
    used = [dataset.classes[boxes.label[0]] for boxes in (dataset.truths, dataset.detections)]
    assert used == list(names or "bh")


@pytest.mark.parametrize(
    ("ids", "images", "holder"),
    [(None, ("0", "1"), 0), (np.array([10, 9]), ("9", "10"), 1), (["9", "10"], ("10", "9"), 1)],
)
def test_images_from_arrays_are_in_order_of_id(ids, images, holder):
    dataset = from_arrays([TRUTH, TRUTH], [FOUND, NOTHING], image_ids=ids)
    assert (dataset.images, dataset.detections.image.tolist()) == (images, [holder])


def test_flags_and_areas_are_read_where_an_image_has_them():
    marked = {**TRUTH, "iscrowd": [1], "difficult": np.array([True]), "area": [5]}
    truths = from_arrays([marked, TRUTH], [NOTHING] * 2).truths
    assert truths.crowd.tolist() == truths.difficult.tolist() == [True, False]
    np.testing.assert_array_equal(truths.area, [5, np.nan])


def test_empty_arrays_of_any_usual_shape_are_no_boxes():
    empty = {"boxes": np.zeros((0, 4)), "labels": np.zeros(0), "scores": ()}
    assert evaluate(from_arrays([TRUTH, TRUTH], [empty, NOTHING])).metrics["AP"] == 0
    nested = {"boxes": [[]], "labels": np.zeros((0, 1)), "scores": [[]]}
    assert len(from_arrays([TRUTH], [nested]).detections) == 0
    assert set(evaluate(from_arrays([], [])).metrics.values()) == {None}


@pytest.mark.parametrize("side", ["truths", "detections"])
def test_boxes_that_look_like_fractions_get_a_notice(side):
    sides = {"truths": [TRUTH], "detections": [FOUND]}
    sides[side] = [{**sides[side][0], "boxes": [[0.1, 0.2, 0.5, 1.01]]}]
    (notice,) = from_arrays(**sides).notices
    assert notice.code == "boxes-look-relative"
    assert notice.message.startswith(
        f"The {side.replace('truths', 'ground-truth boxes')} look like fractions"
    )
    assert from_arrays([TRUTH], [FOUND]).notices == ()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"truths": [FOUND], "detections": [TRUTH]}, "swapped"),
        ({"truths": TRUTH}, "truths is of type dict"),
        ({"detections": None}, "detections is of type NoneType"),
        ({"detections": [np.zeros((1, 6))]}, "detections[0] is of type ndarray"),
        ({"detections": [FOUND, FOUND]}, "truths has 1 image and detections 2"),
        ({"detections": [TRUTH]}, "detections[0] has no 'scores'"),
        ({"truths": [{"bboxes": [], "labels": [1]}]}, "no 'boxes' (its keys: 'bboxes', 'labels')"),
        ({"truths": [{**TRUTH, "boxes": [1, 2, 3, 4]}]}, "['boxes'] has shape (4,)"),
        ({"truths": [{**TRUTH, "boxes": [[1, 2, 3, 4, 5]]}]}, "has shape (1, 5)"),
        ({"truths": [{**TRUTH, "boxes": [[1, 2, 3, 4], [1]]}]}, "unequal length"),
        ({"truths": [{**TRUTH, "boxes": [[5, 5, 2, 2]]}]}, "negative size; correct it, or give"),
        ({"truths": [{**TRUTH, "boxes": [[0, 0, np.inf, 2]]}]}, "truths[0]['boxes'][0]: the box"),
        ({"truths": [{**TRUTH, "labels": ["cat"]}]}, "by class name and others by number"),
        ({"truths": [{"boxes": [[0, 0, 1, 1]] * 2, "labels": ["cat", 1]}]}, "all names or all"),
        ({"truths": [{**TRUTH, "labels": ["Cat"]}], "classes": ["cat"]}, "'Cat' is not in classes"),
        ({"truths": [{**TRUTH, "labels": [0.5]}]}, "0.5 is no label"),
        ({"truths": [{**TRUTH, "labels": [np.nan]}]}, "nan is no label"),
        ({"truths": [{**TRUTH, "labels": [[1]]}]}, "has shape (1, 1); give it the shape (1,)"),
        ({"truths": [{**TRUTH, "iscrowd": [2]}]}, "['iscrowd'][0]: a flag must be 0 or 1"),
        ({"truths": [{**TRUTH, "area": [-1]}]}, "negative"),
        ({"detections": [{**FOUND, "scores": [np.nan]}]}, "['scores'][0]: the score nan"),
        ({"detections": [{**FOUND, "scores": [0.9, 0.8]}]}, "has shape (2,)"),
        ({"classes": ["cat"]}, "the label 1 is not in classes"),
        ({"classes": 80}, "classes is 80"),
        ({"classes": "cat"}, "classes is 'cat'"),
        ({"classes": {"cat": 1}}, "classes maps 'cat' to 1"),
        ({"classes": ["N/A", "N/A"]}, "several classes are called 'N/A'"),
        ({"box_format": "corners"}, "box_format is 'corners'"),
        ({"image_ids": [1, 2]}, "one id for each of 1 image"),
        ({"image_ids": "a"}, "one id for each of 1 image"),
        ({"image_ids": [1.5]}, "image_ids[0] is 1.5"),
        ({"image_ids": [1], "truths": [{**TRUTH, "image_id": 2}]}, "['image_id'] is 2"),
    ],
)
def test_arrays_without_a_meaning_are_refused_by_place_and_cause(change, message):
    with pytest.raises(InputError, match=re.escape(message)):
        from_arrays(**{"truths": [TRUTH], "detections": [FOUND], **change})


@pytest.mark.parametrize(
    ("ids", "message"),
    [([1, 1], "share an id"), ([1, "2"], "another the id"), ([1, None], "no id")],
)
def test_ids_that_give_no_order_are_refused(ids, message):
    with pytest.raises(InputError, match=message):
        from_arrays([TRUTH] * 2, [FOUND] * 2, image_ids=ids)


@pytest.mark.parametrize(
    ("box_format", "empty"),
    [("xyxy", [0, 0, 0, 0]), ("xyxy", [-1] * 4), ("xywh", [-1] * 4), ("cxcywh", [0] * 4)],
)
@pytest.mark.parametrize("classes", [None, ["cat", "dog"]])
def test_padding_rows_are_no_objects_and_no_class(box_format, empty, classes):
    padded = {"boxes": [empty, [10, 20, 30, 60]], "labels": [-1, 1], "masks": np.ones((2, 3, 3))}
    padded["masks"][0] = -1
    truth = padded | {"iscrowd": [-1, 0], "area": [-1, 800]}
    found = padded | {"scores": [np.nan, 0.9]}
    dataset = from_arrays([truth], [found], box_format=box_format, classes=classes)
    assert dataset.classes == tuple(classes or "1")
    assert (len(dataset.truths), len(dataset.detections)) == (1, 1)
    assert evaluate(dataset).metrics["AP"] == evaluate(dataset, "coco-segm").metrics["AP"] == 1


def test_the_label_minus_one_with_a_real_box_is_a_class():
    assert from_arrays([{**TRUTH, "labels": [-1]}], [NOTHING]).classes == ("-1",)


def test_a_refusal_counts_rows_as_they_were_given_with_their_padding():
    found = {"boxes": [[0] * 4, [0, 0, 5, 5]], "labels": [-1, 1], "scores": [0, np.nan]}
    with pytest.raises(InputError, match=re.escape("['scores'][1]")):
        from_arrays([TRUTH], [found])


def test_columns_of_python_objects_are_read():
    boxes = np.empty(1, object)
    boxes[0] = np.array([10, 20, 30, 60])
    dataset = from_arrays([{"boxes": boxes, "labels": np.array([1], object)}], [FOUND])
    assert evaluate(dataset).metrics["AP"] == 1


def test_class_names_serve_as_labels():
    truth = {"boxes": [[0, 0, 9, 9], [20, 20, 29, 29]], "labels": np.array(["dog", "cat"], object)}
    found = {"boxes": [[0, 0, 9, 9]], "scores": [1]}
    by_name = from_arrays([truth, NOTHING], [found | {"labels": ("dog",)}, NOTHING])
    mixed = from_arrays([truth], [found | {"labels": [7]}], classes={3: "cat", 7: "dog"})
    for dataset in by_name, mixed:
        scores = {name: row["AP"] for name, row in evaluate(dataset).per_class.items()}
        assert scores == {"cat": 0, "dog": 1}
