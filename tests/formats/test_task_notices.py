"""Notices about shapes and benchmarks. Expected counts are read off the scenes."""

from dataclasses import replace

import numpy as np
import pytest

import refmap
from tests.kernel.support import BOX
from tests.scenes import scene

SQUARE = {"image_id": 1, "category_id": 1, "segmentation": [[0, 0, 4, 0, 4, 4, 0, 4]]}
TRUTH = {
    "images": [{"id": 1, "width": 8, "height": 8}],
    "categories": [{"id": 1, "name": "cat"}],
    "annotations": [SQUARE | {"id": 1, "bbox": [0, 0, 4, 4], "area": 16}],
}


def messages(dataset, protocol=None):
    return {notice.code: notice.message for notice in refmap.evaluate(dataset, protocol).notices}


def test_results_with_boxes_and_masks_are_scored_as_boxes_and_say_what_else_they_hold():
    dataset = refmap.from_coco(TRUTH, [SQUARE | {"bbox": [0, 0, 4, 4], "score": 1}])
    assert refmap.evaluate(dataset).protocol.shape == "box"
    assert "protocol='coco-segm'" in messages(dataset)["shapes-unscored"]
    assert messages(dataset, "coco-segm") == {}


def test_results_with_masks_alone_are_scored_as_masks():
    dataset = refmap.from_coco(TRUTH, [SQUARE | {"score": 1}])
    assert refmap.evaluate(dataset).protocol.shape == "mask"
    assert messages(dataset) == {}
    assert "their bounding boxes" in messages(dataset, "coco")["no-boxes"]


@pytest.mark.parametrize(
    ("protocol", "told"),
    [("coco", True), ("open-images", True), ("lvis", False), ("lvis-fixed", False)],
)
def test_a_benchmarks_files_under_another_protocol_say_so(protocol, told):
    lvis = {"benchmark": "lvis", "frequency": ("r",), "verified": np.empty((0, 2), dtype=int)}
    dataset = replace(scene(([BOX], [[*BOX, 0, 1]])), **lvis)
    assert ("the form of lvis" in messages(dataset, protocol).get("other-benchmark", "")) == told


def yolo_pair(folder, label, prediction):
    for name, text in ("truth", label), ("found", prediction):
        (folder / name).mkdir()
        (folder / name / "a.txt").write_text(text)
    (folder / "sizes.csv").write_text("file_name,width,height\na.jpg,100,100\n")
    return refmap.load(folder / "truth", folder / "found", image_sizes=folder / "sizes.csv")


DIAMOND = "0 .5 .1 .9 .5 .5 .9 .1 .5"


def test_yolos_rotated_boxes_scored_as_upright_ones_lead_to_its_own_protocol(tmp_path):
    dataset = yolo_pair(tmp_path, DIAMOND, f"{DIAMOND} .9")
    assert "protocol='ultralytics-obb'" in messages(dataset, "coco")["shapes-unscored"]
    assert not {"shapes-unscored", "self-crossing-polygon"} & set(messages(dataset, "dota"))


def test_corners_out_of_order_are_named(tmp_path):
    concave, crossed = "0 .1 .1 .9 .1 .3 .3 .1 .9 .9", "0 .1 .1 .9 .1 .1 .9 .9 .9 .9"
    dataset = yolo_pair(tmp_path, DIAMOND, f"{concave}\n{crossed}")
    assert "a.txt:2: its sides cross" in messages(dataset, "dota")["self-crossing-polygon"]


def test_a_box_among_polygons_is_said_to_stand_for_its_mask(tmp_path):
    dataset = yolo_pair(tmp_path, f"{DIAMOND}\n0 .5 .5 .2 .2", f"{DIAMOND} .9")
    assert "a.txt:2: it has no outline" in messages(dataset, "coco-segm")["box-as-mask"]


def test_what_a_protocol_removes_is_counted():
    dataset = scene(([BOX], [[*BOX, 0, 1], [1, 1, 1, 5, 0, 0.9], [*BOX, 0, -11]]))
    assert "here, 2 detections" in messages(dataset, "tf-pascal")["boxes-deleted"]
    assert "cut 1 detection" in messages(dataset, refmap.Protocol(image_cap=2))["overall-cap"]


def test_yolov5_scores_fractions_of_an_image_without_its_constant():
    dataset = replace(scene(([[0, 0, 1e-4, 1e-4]], [[0, 0, 1e-4, 1e-4, 0, 1]])), in_pixels=False)
    assert refmap.evaluate(dataset, "yolov5").metrics["AP"] == pytest.approx(0.995)
    assert "epsilon-left-out" in messages(dataset, "yolov5")
