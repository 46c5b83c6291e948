"""CVAT, LabelMe and Darknet's JSON. Expected values are read off the inputs."""

import numpy as np
import pytest

from refmap.formats.load import load
from tests.formats.samples import (
    cvat,
    detections,
    labelme,
    notices,
    refusal,
    truths,
    voc,
    voc_object,
)

CAT = ("a", "cat", 10.5, 20, 40, 60)
BOX = '<box label="cat" xtl="10.5" ytl="20" xbr="40" ybr="60" {}>{}</box>'


def test_cvat_gives_boxes_sizes_flags_and_its_unused_labels(files):
    difficult = BOX.format("", '<attribute name="difficult">true</attribute>')
    files({"t/annotations.xml": cvat(difficult, '<points label="cat"/><tag/>'), "d": None})
    dataset = load("t", "d")
    assert (truths(dataset), dataset.truths.difficult.tolist()) == ([CAT], [True])
    assert (dataset.images, dataset.classes) == (("a", "b"), ("cat", "dog"))
    assert dataset.image_sizes.tolist() == [[100, 200]] * 2
    assert "1 of type 'points'" in notices(dataset)["shapes-unread"]


def test_a_rotated_cvat_box_turns_clockwise_about_its_centre(files):
    files({"t.xml": cvat('<box label="cat" xtl="0" ytl="10" xbr="40" ybr="30" rotation="90"/>')})
    files({"d": None})
    rows = load("t.xml", "d").truths
    assert np.allclose(rows.box, [[10, 0, 30, 40]])
    assert np.allclose(rows.shapes["polygon"].corners[0], [[30, 0], [30, 40], [10, 40], [10, 0]])


def test_a_rotated_ellipse_has_its_own_box_and_a_painted_mask_its_pixels(files):
    ellipse = '<ellipse label="cat" cx="50" cy="50" rx="7" ry="1" rotation="45"/>'
    mask = '<mask label="cat" rle="0, 6" left="1" top="2" width="2" height="3"/>'
    files({"t.xml": cvat(ellipse, mask), "d": None})
    dataset = load("t.xml", "d")
    # It reaches sqrt((49 + 1) / 2) = 5 along each axis.
    assert np.allclose(dataset.truths.box, [[45, 45, 55, 55], [1, 2, 3, 5]])
    assert dataset.truths.shapes["mask"].sizes(np.array([1])).tolist() == [6]


def test_cvat_detections_need_a_score_and_tracks_are_refused(files):
    scored = cvat(BOX.format("", '<attribute name="score">0.5</attribute>'))
    files({"t.xml": cvat(BOX.format("", "")), "d.xml": scored})
    files({"video.xml": "<annotations><track/></annotations>"})
    assert detections(load("t.xml", "d.xml")) == [(*CAT, 0.5)]
    assert "shape 1: a detection needs" in refusal("d.xml", "t.xml")
    assert "CVAT for images" in refusal("video.xml", "d.xml")


@pytest.mark.parametrize(
    ("kind", "points", "box"),
    [
        ("rectangle", [[40, 20], [10.5, 60]], CAT[2:]),  # drawn from any corner
        ("polygon", [[10.5, 30], [40, 20], [20, 60]], CAT[2:]),
        ("circle", [[20, 30], [23, 34]], (15, 25, 25, 35)),
    ],
)
def test_a_labelme_shape_has_the_box_around_it(files, kind, points, box):
    files({"t/a.json": labelme({"shape_type": kind, "points": points}), "t/b.json": labelme()})
    files({"t/a.jpg": "", "d": None})
    dataset = load("t", "d")
    assert (dataset.images, truths(dataset)) == (("a", "b"), [("a", "cat", *box)])


def test_labelme_shapes_of_one_group_are_one_object(files):
    square = np.array([[0, 0], [4, 0], [4, 4], [0, 4]])
    parts = [{"points": (square + shift).tolist(), "group_id": 1} for shift in (0, 10)]
    files({"a.json": labelme(*parts, {"shape_type": "point", "points": [[1, 1]]}), "d": None})
    dataset = load("a.json", "d")
    assert truths(dataset) == [("a", "cat", 0, 0, 14, 14)]
    assert dataset.truths.shapes["mask"].sizes(np.arange(1)).tolist() == [32]
    assert "shapes-unread" in notices(dataset)


def test_darknets_json_joins_by_file_and_class_name(files):
    box = {"center_x": 0.5, "center_y": 0.25, "width": 0.5, "height": 0.25}
    found = {"class_id": 7, "name": "cat", "relative_coordinates": box, "confidence": 0.5}
    files({"t/a.xml": voc(voc_object())})
    files({"result.json": [{"frame_id": 1, "filename": "data/obj/a.jpg", "objects": [found]}]})
    assert detections(load("t", "result.json")) == [("a", "cat", 25, 25, 75, 75, 0.5)]
