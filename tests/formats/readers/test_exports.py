"""CSV, CVAT, LabelMe and Darknet's JSON. Expected values are read off the inputs."""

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


@pytest.mark.parametrize(
    "content",
    [
        "image,class,xmin,ymin,xmax,ymax\na.jpg,cat,10.5,20,40,60",
        "filename,width,height,class,xmin,ymin,xmax,ymax\nx/a.jpg,100,200,cat,10.5,20,40,60",
        "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name\ncat,10.5,20,29.5,40,a.jpg",
        "Image,Label,Center X,Center Y,Width,Height\na,cat,25.25,40,29.5,40",
        "\ufeffsep=;\r\nBoxes;;\r\n;;\r\nFile;Class;X1;Y1;X2;Y2\r\na.jpg;cat;10,5;20;40;60;\r\n;;\r\n",
        'image\tclass\tleft\ttop\tright\tbottom\r\n"a"\t"cat"\t10.5\t20\t40\t60'.encode("utf-16"),
        ",image,class,x1,y1,x2,y2\n0,a,cat,10.5,20,40,60\n,image,class,x1,y1,x2,y2\n",
    ],
)
def test_csv_columns_are_found_by_name(files, content):
    files({"t.csv": content, "d": None})
    dataset = load("t.csv", "d")
    assert (truths(dataset), dataset.notices) == ([CAT], ())


def test_csv_gives_flags_scores_and_images_without_objects(files):
    files({"t.csv": "image,class,x1,y1,x2,y2,difficult,iscrowd\nb,,,,,\na,cat,1,2,3,4,TRUE,0"})
    files({"d/d.csv": "image,confidence,class,x1,y1,x2,y2\nb.jpg,0.5,cat,1,2,3,4"})
    dataset = load("t.csv", "d")
    assert (dataset.truths.difficult[0], dataset.truths.crowd[0]) == (True, False)
    assert (dataset.images, detections(dataset)) == (("a", "b"), [("b", "cat", 1, 2, 3, 4, 0.5)])


def test_x_and_y_are_a_corner_with_a_notice_unless_an_option_says(files):
    files({"t.csv": "image,class,x,y,w,h\na,cat,10,20,4,8", "d": None})
    assumed, stated = load("t.csv", "d"), load("t.csv", "d", truth_boxes="cxcywh")
    assert (truths(assumed)[0][2:], list(notices(assumed))) == (
        (10, 20, 14, 28),
        ["corner-assumed"],
    )
    assert (truths(stated)[0][2:], stated.notices) == ((8, 16, 12, 24), ())


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a.jpg,1,2,3,4,cat", "no header"),
        ("image,class,x1,y1,x2,y2\na,cat,10,5,20,40,60", "t.csv:2: the row has more cells"),
        ("image,class,x1,y1,x2,y2\na,cat,1,2,3", "t.csv:2: '' is not a number"),
        ("image,class,x1,y1,x2,y2\na,,1,2,3,4", "no class"),
        ("image;class;x1;y1;x2;y2\na;cat;1,5;2;1.200;4", "decimal comma"),
        ("image,class,x1,y1,x2,y2,x2\na,cat,1,2,3,4,5", "two columns"),
        ("image,class,x1,y1,x2,y2\nx/a.jpg,cat,1,2,3,4\ny/a.jpg,cat,1,2,3,4", "one name"),
    ],
)
def test_csv_without_one_meaning_is_refused(files, content, cause):
    files({"t.csv": content, "d": None})
    assert cause in refusal("t.csv", "d")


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


def test_a_rotated_ellipse_has_its_own_box_and_a_painted_mask_is_told(files):
    ellipse = '<ellipse label="cat" cx="50" cy="50" rx="7" ry="1" rotation="45"/>'
    mask = '<mask label="cat" rle="0, 6" left="1" top="2" width="2" height="3"/>'
    files({"t.xml": cvat(ellipse, mask), "d": None})
    dataset = load("t.xml", "d")
    # It reaches sqrt((49 + 1) / 2) = 5 along each axis.
    assert np.allclose(dataset.truths.box, [[45, 45, 55, 55], [1, 2, 3, 5]])
    assert "1 painted mask" in notices(dataset)["box-as-mask"]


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


@pytest.mark.parametrize(("sides", "known"), [("bw,bh", True), ("across,down", False)])
def test_the_size_of_an_image_is_not_taken_for_that_of_a_box_in_silence(files, sides, known):
    files({"t.csv": f"filename,width,height,class,cx,cy,{sides}\na.jpg,64,48,cat,20,20,10,8"})
    files({"d": None})
    dataset = load("t.csv", "d")
    assert (truths(dataset) == [("a", "cat", 15, 16, 25, 24)]) == known
    assert ("box-size-assumed" in notices(dataset)) != known
