"""What labelling tools save, beyond plain boxes. Expected values are read off the inputs."""

import base64
import csv
import io
import json

import numpy as np
import pytest
from PIL import Image

from refmap.formats.load import load
from tests.formats.samples import cvat, detections, labelme, notices, refusal, truths

CAT = ("a", "cat", 10, 20, 40, 60)


@pytest.fixture
def saved(files):
    """Write a file as `t`, a name that says nothing of its format, beside no detections."""
    files({"d": None})

    def write(content):
        files({"t": content})
        return "t", "d"

    return write


def as_csv(*rows):
    stream = io.StringIO()
    cells = [[c if isinstance(c, str) else json.dumps(c) for c in row] for row in rows]
    csv.writer(stream).writerows(cells)
    return stream.getvalue()


def mask_areas(dataset):
    return dataset.truths.shapes["mask"].sizes(np.arange(len(dataset.truths))).tolist()


def square(x, side, label="cat", group=1):
    points = f"{x},0;{x + side},0;{x + side},{side};{x},{side}"
    return f'<polygon label="{label}" points="{points}" group_id="{group}"/>'


def test_a_cvat_group_is_one_object_with_the_label_of_its_largest_shape(saved):
    dataset = load(*saved(cvat(square(0, 2), square(10, 4, "dog"), square(20, 3, group=0))))
    assert truths(dataset) == [("a", "dog", 0, 0, 14, 4), ("a", "cat", 20, 0, 23, 3)]
    assert mask_areas(dataset) == dataset.truths.area.tolist() == [4 + 16, 9]
    assert "1 group" in notices(dataset)["groups-merged"]


def test_the_runs_of_a_cvat_mask_go_along_its_rows(saved):
    # .XX
    # ..X  Down the columns, these runs would start in the first column.
    mask = '<mask label="cat" rle="1, 2, 2, 1" left="5" top="7" width="3" height="2"/>'
    dataset = load(*saved(cvat(mask)))
    assert (truths(dataset), mask_areas(dataset)) == ([("a", "cat", 6, 7, 8, 9)], [3])
    assert "do not fill" in refusal(*saved(cvat(mask.replace("2, 1", "2"))))


def test_cvat_images_of_one_name_are_told_apart_by_subset(saved, files):
    image = '<image name="0.jpg" subset="{}" width="9" height="9"/>'
    paths = saved(f"<annotations>{image.format('train')}{image.format('val')}</annotations>")
    files({"d.csv": "image,class,score,x1,y1,x2,y2\nval/0.jpg,cat,1,1,2,3,4"})
    assert load(*paths).images == ("train/0", "val/0")
    assert detections(load("t", "d.csv"))[0][0] == "val/0"


def test_a_labelme_mask_has_the_pixels_that_were_painted(saved):
    stream = io.BytesIO()
    Image.fromarray(np.array([[1, 1, 1], [1, 0, 0]], dtype=np.uint8)).save(stream, "PNG")
    mask = {"shape_type": "mask", "mask": base64.b64encode(stream.getvalue()).decode()}
    dataset = load(*saved(labelme(mask | {"points": [[10, 20], [12, 21]]})))
    assert (truths(dataset)[0][2:], mask_areas(dataset)) == ((10, 20, 13, 22), [4])


def test_reserved_labels_are_no_classes_and_an_unlabelled_picture_is_an_image(files):
    box = {"shape_type": "rectangle", "points": [[10, 20], [40, 60]]}
    reserved = [box | {"label": label} for label in ("__ignore__", "_background_")]
    files({"t/a.json": labelme(box, *reserved), "t/a.jpg": "", "t/b.jpg": "", "d": None})
    dataset = load("t", "d")
    assert (dataset.images, dataset.classes, truths(dataset)) == (("a", "b"), ("cat",), [CAT])
    assert list(notices(dataset)) == ["reserved-labels", "images-without-labels"]


RECT = {"name": "rect", "x": 10, "y": 20, "width": 30, "height": 40}


def via(shape=RECT, **attributes):
    regions = [{"shape_attributes": shape, "region_attributes": attributes}]
    return {
        "a.jpg7": {"filename": "a.jpg", "size": 7, "regions": regions},
        "b.jpg8": {"filename": "b.jpg", "size": 8, "regions": []},
    }


def via_project(images, **defined):
    return {"_via_img_metadata": images, "_via_attributes": {"region": defined}}


PERCENT = {"x": 10, "y": 10, "width": 30, "height": 20}
SIZE = {"original_width": 100, "original_height": 200}
FLAT = PERCENT | SIZE | {"rectanglelabels": ["cat"]}


def region(**value):
    return {"id": "r", "value": PERCENT | {"rectanglelabels": ["cat"]} | value, **SIZE}


def task(*results, image="a.jpg", **more):
    return {"data": {"image": image}, "annotations": [{"result": list(results)}], **more}


CENTRED = {"label": "cat", "coordinates": {"x": 25, "y": 40, "width": 30, "height": 40}}
EXPORTS = {
    "via 2": via(name="cat"),
    "via 1": {
        key: image | {"regions": dict(enumerate(image["regions"]))}
        for key, image in via(name="cat").items()
    },
    "via checkbox": via(label={"cat": True, "dog": False}, note="blurred"),
    "via project": via_project(via(name="1"), name={"type": "radio", "options": {"1": "cat"}}),
    "via csv": as_csv(
        ["#filename", "file_size", "region_shape_attributes", "region_attributes"],
        ["a.jpg", 7, RECT, {"name": "cat"}],
        ["b.jpg", 8, {}, {}],
    ),
    "label studio": [task(region()), task(image="s3://bucket/b.jpg?signature=1")],
    "label studio with a control for labels": [
        task(region(rectanglelabels=[]), region(rectanglelabels=[], labels=["cat"])),
        task(image="/data/local-files/?d=set/b.jpg"),
        task(image="c.jpg") | {"annotations": [{"result": [], "was_cancelled": True}]},
    ],
    "label studio min": [{"image": "a.jpg", "label": [FLAT]}, {"image": "b.jpg"}],
    "label studio csv": as_csv(
        ["annotation_id", "annotator", "image", "label"],
        [1, 1, "a.jpg", [FLAT]],
        [2, 1, "b.jpg", ""],
    ),
    "create ml": [
        {"image": "a.jpg", "annotations": [CENTRED]},
        {"imagefilename": "b.jpg", "annotation": []},
    ],
}


@pytest.mark.parametrize("export", EXPORTS)
def test_each_export_gives_the_object_and_the_empty_image(saved, export):
    dataset = load(*saved(EXPORTS[export]))
    assert (dataset.images, truths(dataset), dataset.notices) == (("a", "b"), [CAT], ())


@pytest.mark.parametrize(
    ("shape", "box"),
    [
        ({"name": "polygon", "all_points_x": [1, 5, 3], "all_points_y": [2, 2, 8]}, (1, 2, 5, 8)),
        ({"name": "circle", "cx": 10, "cy": 20, "r": 5}, (5, 15, 15, 25)),
        (
            {"name": "ellipse", "cx": 9, "cy": 9, "rx": 4, "ry": 1, "theta": np.pi / 2},
            (8, 5, 10, 13),
        ),
    ],
)
def test_a_via_shape_has_the_box_around_it(saved, shape, box):
    assert truths(load(*saved(via(shape, name="cat"))))[0][2:] == pytest.approx(box)


def test_the_class_among_several_via_attributes_is_the_one_to_choose_from_or_is_named(saved):
    images = via(species="cat", mood="calm")
    dataset = load(*saved(via_project(images, species={"type": "dropdown"})))
    assert (truths(dataset), list(notices(dataset))) == ([CAT], ["class-assumed"])
    assert "'mood', 'species'" in refusal(*saved(images))
    assert truths(load(*saved(images), truth_columns="species")) == [CAT]


def test_a_label_studio_rectangle_turns_about_its_first_corner(saved):
    dataset = load(*saved([task(region(x=50, rotation=90))]))
    assert truths(dataset)[0][2:] == pytest.approx((50 - 40, 20, 50, 20 + 30))


def test_one_label_studio_file_holds_the_ground_truth_and_the_predictions(saved):
    saved([task(region(), predictions=[{"result": [region(x=20) | {"score": 0.5}]}])])
    dataset = load("t", "t")
    assert (truths(dataset), detections(dataset)) == ([CAT], [("a", "cat", 20, 20, 50, 60, 0.5)])


@pytest.mark.parametrize("image", ["a.jpg", "0123abcd-a.jpg"])
def test_a_picture_that_was_uploaded_to_label_studio_has_two_names(saved, files, image):
    saved([task(region(), image="/data/upload/3/0123abcd-a.jpg")])
    files({"d.csv": f"image,class,score,x1,y1,x2,y2\n{image},cat,1,1,2,3,4"})
    assert detections(load("t", "d.csv"))[0][0] == "0123abcd-a"


def test_a_keras_list_takes_the_names_beside_it(files):
    files({"t/_annotations.txt": "my set/a.jpg 10,20,40,60,1 1,2,3,4,0\nb.jpg \n", "d": None})
    files({"t/_classes.txt": "dog\ncat\n"})
    dataset = load("t", "d")
    assert (dataset.images, truths(dataset)) == (("a", "b"), [CAT, ("a", "dog", 1, 2, 3, 4)])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (via(name={"cat": True, "dog": True}), "give it one class"),
        ([task(region()) | {"annotations": [{"result": [region()]}] * 2}], "2 annotations"),
        ([task(region()), task(region())], "annotated twice"),
        ([task({"value": {"rle": [0], "brushlabels": ["cat"]}, **SIZE})], "brush mask"),
        ("a.jpg 1,2,3,4,0\nb.jpg 1,2,3,0", "t:2: '1,2,3,0' is not a box"),
        ("Car 0.00 0 -1.58 587.0 173.3 614.1 200.1 1.6 1.6 3.6 -0.6 1.7 46.7 -1.5", "KITTI"),
        ("0 2 Car 0 0 -1.58 587.0 173.3 614.1 200.1 1.6 1.6 3.6 -0.6 1.7 46.7 -1.5", "KITTI"),
        ("1,1,912,484,97,109,0,7,1\n2,1,912,484,97,109,0,7,1", "MOT"),
        ("684,8,273,116,0,0,0,0\n406,119,265,70,1,4,0,1", "VisDrone"),
        ("0--Parade/0_Parade_1.jpg\n1\n449 330 122 149 0 0 0 0 0 0 \n", "WIDER FACE"),
        ({"ID": "1,a", "gtboxes": [{"tag": "person", "fbox": [1, 2, 3, 4]}]}, "CrowdHuman"),
    ],
)
def test_a_file_that_cannot_be_scored_is_refused_with_its_cause(saved, content, cause):
    assert cause in refusal(*saved(content))
