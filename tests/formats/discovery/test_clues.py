"""Each clue to a format or an image, on an input that would be misread or refused without it.

Expected values are read off the inputs.
"""

import pytest

from refmap.formats.load import load
from tests.formats.samples import (
    annotation,
    coco,
    detection,
    detections,
    notices,
    refusal,
    truths,
    voc,
    voc_object,
)

LABEL = "0 0.75 0.75 0.5 0.5"
XYXY = "image,class,score,xmin,ymin,xmax,ymax\n"
OPEN_IMAGES = "ImageID,Source,LabelName,Confidence,XMin,XMax,YMin,YMax{}\na,x,/m/1,1,0,0.5,0,1{}"
IMAGE_LABELS = "ImageID,Source,LabelName,Confidence\na,x,/m/1,1"
CAT = ("1", "cat", 10, 20, 40, 60, 0.5)


def test_task_2_results_show_dota_whatever_the_ground_truth(files):
    files({"t/a.xml": voc(voc_object()), "d/Task2_cat.txt": "a 0.5 10 20 40 60"})
    assert load("t", "d").benchmark == "dota"


def test_the_labels_of_a_split_find_the_names_of_their_dataset(files):
    files({"data.yaml": "names: [cat]", "labels/val/a.txt": LABEL, "d": None})
    assert load("labels/val", "d").classes == ("cat",)


def test_the_devkits_list_for_one_class_is_no_image_set(files):
    files({"Annotations/a.xml": voc(voc_object()), "Annotations/b.xml": voc()})
    files({"ImageSets/Main/cat_test.txt": "a 1", "d.csv": XYXY + "a,cat,0.5,10,20,40,60"})
    dataset = load("Annotations", "d.csv")
    assert (dataset.images, dataset.notices) == (("a", "b"), ())


def test_open_images_boxes_without_their_group_flags_are_refused(files):
    files({"t.csv": OPEN_IMAGES.format("", ""), "d": None})
    assert "no column IsGroupOf" in refusal("t.csv", "d")


def test_open_images_boxes_get_the_human_labels_and_not_the_machines(files):
    files({"t.csv": OPEN_IMAGES.format(",IsGroupOf", ",0")})
    files({"human.csv": IMAGE_LABELS, "machine.csv": IMAGE_LABELS, "d": None})
    labels = [one.path for one in load("t.csv", "d").sources if one.role == "image-labels"]
    assert labels == ["human.csv"]


def test_labels_in_a_yolo_folder_are_yolo_without_a_doubt(files):
    files({"labels/a.txt": "0 0.2 0.2 0.4 0.4", "d": None})
    assert load("labels", "d").notices == ()


def test_a_stated_layout_makes_a_table_with_open_images_headings_a_plain_one(files):
    rows = "ImageID,LabelName,Score,XMin,YMin,XMax,YMax\na,cat,0.5,10,20,30,40"
    files({"t.json": coco(annotation()), "d.csv": rows})
    assert detections(load("t.json", "d.csv", detections_boxes="xywh")) == [CAT]


def test_dota_results_on_images_that_are_numbers_are_told_by_their_file_name(files):
    files({"t/7.txt": "0 0 9 0 9 9 0 9 ship 0", "d/Task1_ship.txt": "7 0.5 0 0 9 0 9 9 0 9"})
    assert detections(load("t", "d")) == [("7", "ship", 0, 0, 9, 9, 0.5)]


def test_a_table_with_named_columns_is_not_taken_for_another_benchmark(files):
    files({"t.json": coco(annotation()), "d.txt": "1,1,10,20,30,40,0.5,0,0"})
    columns = "image_id,class_id,left,top,w,h,score,_,_"
    assert detections(load("t.json", "d.txt", detections_columns=columns)) == [CAT]


def test_results_with_a_class_name_and_no_category_id_are_a_table(files):
    record = {"image_id": 1, "label": "cat", "score": 0.5, "bbox": [10, 20, 30, 40]}
    files({"t.json": coco(annotation()), "d.json": [record]})
    assert detections(load("t.json", "d.json", detections_boxes="xywh")) == [CAT]


def test_small_whole_numbers_are_pixels(files):
    files({"t/a.txt": "0 0 0 2 2", "d/a.txt": "0 1 0 0 2 2"})
    dataset = load("t", "d")
    assert (truths(dataset), dataset.in_pixels) == ([("a", "0", 0, 0, 2, 2)], True)


def test_a_yolo_box_that_rounding_pushes_out_of_its_image_is_still_yolo(files):
    files({"t/a.txt": "0 0.124 0.124 0.25 0.25", "d": None})
    assert truths(load("t", "d"))[0][2:] == pytest.approx((-0.001, -0.001, 0.249, 0.249))


def test_rows_among_polygons_can_only_be_yolo(files):
    files({"t/a.txt": "0 0.2 0.2 0.4 0.4\n0 0.1 0.1 0.5 0.1 0.5 0.5", "d": None})
    assert "yolo-assumed" not in notices(load("t", "d"))


def test_an_image_that_a_column_of_floats_names_is_found(files):
    files({"t/7.txt": "cat 10 20 40 60", "d.csv": XYXY + "7.0,cat,0.5,10,20,40,60"})
    assert detections(load("t", "d.csv")) == [("7", *CAT[1:])]


def test_two_coco_files_with_no_class_name_in_common_join_by_id(files):
    found = coco(detection(), categories=[{"id": 1, "name": "LABEL_1"}])
    files({"t.json": coco(annotation()), "d.json": found})
    assert detections(load("t.json", "d.json")) == [CAT]
