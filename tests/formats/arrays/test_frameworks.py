"""Other libraries' objects, as stand-ins. `heavy_peers/test_inputs.py` uses the real ones."""

from types import SimpleNamespace

import numpy as np
import pytest

from refmap import InputError, evaluate, from_arrays

BOX = [10, 20, 30, 60]
NOTHING = {"boxes": [], "labels": [], "scores": []}
TARGET = {  # BOX in an image of 100x200, resized to 50x100
    "class_labels": [1],
    "boxes": [[0.1, 0.4, 0.1, 0.4]],
    "area": [200],
    "orig_size": [100, 200],
    "size": [50, 100],
}


def results(label=0, names=("dog", "cat"), **more):
    boxes = SimpleNamespace(xyxy=np.array([BOX]), cls=np.array([label], float), conf=[0.9])
    fields = {"orig_shape": (100, 200), "names": dict(enumerate(names)), "boxes": boxes}
    return SimpleNamespace(**fields | more)


def detections(class_id=None, confidence=None, **data):
    return SimpleNamespace(xyxy=[BOX], class_id=class_id, confidence=confidence, data=data)


def by_class(*arguments, **options):
    result = evaluate(from_arrays(*arguments, **options))
    return {name: row["AP"] for name, row in result.per_class.items()}


@pytest.mark.parametrize(
    ("truth", "options", "expected"),
    [
        ({"boxes": [BOX], "labels": [0]}, {}, {"dog": 1}),
        ({"boxes": [BOX], "labels": [5]}, {}, {"dog": None, "5": 0}),
        ({"boxes": [BOX], "labels": ["dog"]}, {}, {"dog": 1}),
        ({"boxes": [BOX], "labels": [5]}, {"classes": {5: "dog"}}, {"dog": 1}),
        ({"boxes": [[10, 20, 20, 40]], "labels": [0]}, {"box_format": "xywh"}, {"dog": 1}),
        (detections([5], class_name=["dog"]), {}, {"dog": 1}),
        (detections(class_name=["dog"]), {}, {"dog": 1}),
        (detections([0], iscrowd=[1]), {}, {"dog": None}),
    ],
)
def test_classes_meet_by_name_where_both_sides_have_one_and_else_by_number(
    truth, options, expected
):
    assert by_class([truth], [results()], **options) == expected


def test_a_hugging_face_target_is_scaled_to_its_original_image():
    dataset = from_arrays([TARGET], [results(1)])
    assert dataset.truths.box.tolist() == [pytest.approx(BOX)]
    assert (dataset.truths.area.tolist(), dataset.notices) == ([800], ())
    (notice,) = from_arrays([TARGET | {"size": [100, 100]}], [NOTHING]).notices
    assert notice.code == "targets-may-be-padded"


def test_letterboxed_masks_lose_their_padding_and_get_the_size_of_the_image():
    letterboxed = np.zeros((1, 30, 20))  # the image is 10x20 in it, from row 10
    letterboxed[0, 12:16, 1:3] = 1
    expected = np.zeros((100, 200), bool)
    expected[20:60, 10:30] = True
    found = results(masks=SimpleNamespace(data=letterboxed))
    masks = from_arrays([NOTHING], [found]).detections.shapes["mask"]
    assert np.array_equal(masks.bitmap(0), expected)


def test_rotated_boxes_are_scored_as_rotated_boxes():
    diamond, square = [[20, 20], [30, 40], [20, 60], [10, 40]], [10, 20, 30, 20, 30, 60, 10, 60]
    found = detections([0], [0.9], xyxyxyxy=np.array([diamond]))
    result = evaluate(from_arrays([{"polygons": [square], "labels": [0]}], [found]), iou=0.6)
    assert (result.protocol.shape, result.metrics["AP"]) == ("polygon", 0)  # the IoU is 1/2


@pytest.mark.parametrize(
    ("truths", "found", "message"),
    [
        ([TARGET], results(), "detections is of type SimpleNamespace; give a list"),
        ([TARGET], [results(boxes=None)], "has no boxes"),
        ([TARGET], [results(2)], "not in its `names`"),
        ([TARGET] * 2, [results(), results(names=["hound"])], "label 0 has several names"),
        ([results()], [detections([0])], "swapped"),
        ([TARGET], [detections([0])], "has no 'scores'"),
        ([TARGET | {"boxes": [BOX]}], [NOTHING], "not normalised"),
        ([{"class_labels": [], "boxes": []}], [NOTHING], "no 'orig_size'"),
    ],
)
def test_objects_without_one_meaning_are_refused(truths, found, message):
    with pytest.raises(InputError, match=message):
        from_arrays(truths, found)
