"""Open Images, DOTA, and YOLO's shapes. Expected values are derived from the inputs."""

import pickle

import numpy as np
import pytest

import refmap
from refmap.exceptions import InputError
from refmap.formats.load import from_coco, load
from tests.formats.samples import (
    annotation,
    coco,
    detection,
    detections,
    notices,
    picture,
    refusal,
    truths,
)

BOXES = "ImageID,LabelName,XMin,XMax,YMin,YMax,IsGroupOf\na,pug,0,0.5,0.25,1,0\n"
LABELS = "ImageID,LabelName,Confidence\nb,dog,0\n"
TREE = {
    "LabelName": "all",
    "Subcategory": [{"LabelName": "dog", "Subcategory": [{"LabelName": "pug"}]}],
}
SCORED = "ImageID,LabelName,Score,XMin,XMax,YMin,YMax\na,pug,0.5,0,0.5,0.25,1\n"
DIAMOND = "20 0 40 20 20 40 0 20"


@pytest.mark.parametrize("truth", ["t", "t/validation-bbox.csv"])
def test_open_images_boxes_come_with_their_labels_and_hierarchy(files, truth):
    files({"t/validation-bbox.csv": BOXES, "t/validation-labels.csv": LABELS, "t/tree.json": TREE})
    files({"t/test-labels.csv": LABELS.replace("b,", "z,"), "t/d.csv": SCORED + "q,dog,1,0,1,0,1"})
    dataset = load(truth, "t/d.csv")
    assert truths(dataset) == [("a", name, 0, 0.25, 0.5, 1) for name in ("pug", "dog")]
    assert (dataset.images, sorted(dataset.verified.tolist())) == (("a", "b"), [[1, 0], [1, 1]])
    assert set(notices(dataset)) == {"hierarchy-expanded", "detections-on-unknown-images"}
    assert [source.role for source in dataset.sources][2:] == ["image-labels", "hierarchy"]


def test_a_file_that_is_named_expanded_is_not_expanded_again(files):
    files({"t/bbox_expanded.csv": BOXES, "t/tree.json": TREE, "d.csv": SCORED})
    dataset = load("t", "d.csv")
    assert (len(dataset.truths), list(notices(dataset))) == (1, ["no-image-labels"])


def test_a_prediction_string_gives_the_same_detections(files):
    files({"t.csv": BOXES, "d/rows.csv": SCORED})
    files({"d/string.csv": "ImageId,PredictionString\na,pug 0.5 0 0.25 0.5 1"})
    assert detections(load("t.csv", "d/string.csv")) == detections(load("t.csv", "d/rows.csv"))


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ({"t/tree.json": {"LabelName": "pug"}}, "'pug' is not a class of"),
        ({"t/a.csv": LABELS, "t/b.csv": LABELS}, "could each go with it"),
        ({"t/a.csv": LABELS.replace(",0", ",0.7")}, "Confidence is 0.7"),
        ({"d.csv": BOXES}, "need a column `score`"),
        ({"d.csv": SCORED.replace("0.25,1", "25,100")}, "should be normalised"),
    ],
)
def test_open_images_files_without_one_meaning_are_refused(files, more, cause):
    files({"t/bbox.csv": BOXES, "d.csv": SCORED} | more)
    assert cause in refusal("t", "d.csv")


def test_lines_that_dotas_script_skips_are_told(files):
    tabbed = f"{DIAMOND} ship 0".replace(" ", "\t")
    lines = ["imagesource:GoogleEarth", "gsd:0.1", f"{DIAMOND} plane 1", "1 2 3 4 plane", tabbed]
    files({"t/labelTxt/a.txt": "\n".join(lines), "d/Task1_plane.txt": "", "d/Task1_tank.txt": ""})
    dataset = load("t", "d")
    assert truths(dataset) == [("a", name, 0, 0, 40, 40) for name in ("plane", "ship")]
    assert dataset.classes == ("plane", "ship", "tank")
    said = notices(dataset)
    assert ("a.txt:4" in said["lines-skipped"], "a.txt:5" in said["lines-with-tabs"]) == (
        True,
        True,
    )
    assert "'ship'" in said["classes-without-results"]


def test_inverted_detections_are_left_to_a_protocol_that_deletes_them():
    files = coco(annotation()), [detection(bbox=[40, 60, -30, 40], score=0.9), detection()]
    with pytest.raises(InputError, match=r"\[0\].*negative size"):
        from_coco(*files, keep_inverted=False)
    dataset = from_coco(*files)
    assert refmap.evaluate(dataset, "tf-pascal").metrics["AP50"] == 1
    with pytest.raises(InputError, match="negative size"):
        refmap.evaluate(dataset, "voc2012")


def yolo(files, label, prediction, more=""):
    files({"set/data.yaml": f"val: images\nnames: [small car]\n{more}"})
    files({"set/labels/a.txt": label, "set/images/a.jpg": picture((40, 80)), "d/a.txt": prediction})
    return load("set", "d")


def ap50(dataset, protocol):
    return refmap.evaluate(pickle.loads(pickle.dumps(dataset)), protocol).metrics["AP50"]


@pytest.mark.parametrize("protocol", ["coco-segm", "dota", "ultralytics-obb"])
def test_yolo_polygons_are_boxes_until_a_protocol_asks_for_their_shape(files, protocol):
    rising, falling = "0 .1 0 1 .45 .9 .5 0 .05", "0 .9 0 1 .05 .1 .5 0 .45"  # one upright box
    crossed = yolo(files, rising, f"{falling} 0.5")
    assert (ap50(crossed, "coco"), ap50(crossed, protocol)) == (pytest.approx(1), 0)
    assert ap50(yolo(files, rising, f"{rising} 0.5"), protocol) > 0.99
    assert ap50(yolo(files, rising, ""), protocol) == 0


def test_rotated_boxes_in_predictions_json_are_scored_against_yolo_labels(files):
    yolo(files, "0 .5 0 1 .25 .5 .5 0 .25", "")
    found = {"image_id": "a", "category_id": 1, "score": 0.5, "rbox": [20, 20, 28.3, 28.3, 0.785]}
    files({"predictions.json": [found | {"poly": [20, 0, 40, 20, 20, 40, 0, 20]}]})
    assert ap50(load("set", "predictions.json"), "ultralytics-obb") == pytest.approx(0.995)


def test_task1_results_join_yolo_labels_whose_names_have_spaces(files):
    yolo(files, "0 .5 0 1 .25 .5 .5 0 .25", "")
    files({"task/Task1_small-car.txt": f"a 0.5 {DIAMOND}"})
    dataset = load("set", "task")
    assert dataset.classes == ("small car",)
    corners = [rows.shapes["polygon"].corners for rows in (dataset.truths, dataset.detections)]
    assert np.array_equal(*corners)


@pytest.mark.parametrize(
    ("points", "more"),
    [
        (".25 .5 2 .75 .5 1", "kpt_shape: [2, 3]"),
        (".25 .5 2 .75 .5 1", ""),
        (".25 .5 .75 .5", "kpt_shape: [2, 2]"),
    ],
)
def test_yolo_poses_are_scaled_to_their_image(files, points, more):
    box = "0 .5 .5 .5 .5"
    dataset = yolo(files, f"{box} {points}", f"{box} .25 .5 .9 .75 .5 .9 0.5", more)
    assert detections(dataset) == [("a", "small car", 10, 20, 30, 60, 0.5)]
    for rows in dataset.truths, dataset.detections:
        assert rows.shapes["keypoints"].points[0, :, :2].tolist() == [[10, 40], [30, 40]]


def test_masks_need_the_sizes_of_their_images(files):
    files({"t/a.txt": "0 .1 .1 .9 .1 .5 .9", "d/a.txt": "0 .1 .1 .9 .1 .5 .9 0.5"})
    with pytest.raises(InputError, match="image_sizes"):
        refmap.evaluate(load("t", "d"), "coco-segm")


def test_result_masks_are_scored_against_yolo_polygons(files):
    yolo(files, "0 0 0 .5 0 .5 1 0 1", "")  # the left half: the first 1,600 pixels by columns
    files({"set/labels/b.txt": "", "set/images/b.jpg": picture((2, 2))})
    masks = {
        "b": {"size": [2, 2], "counts": [4]},
        "a": {"size": [80, 40], "counts": [0, 1600, 1600]},
    }
    found = [detection(image_id=i, segmentation=m, score=int(i == "a")) for i, m in masks.items()]
    files({"predictions.json": found})
    assert refmap.evaluate(load("set", "predictions.json"), "coco-segm").metrics["AP"] > 0.999
