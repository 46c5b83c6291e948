"""What one source needs to know of the other. Expected boxes are derived."""

import pytest

import refmap
from refmap import reference
from refmap.formats.load import load
from tests.formats.samples import annotation, coco, detection, detections, picture, refusal

FOUND = [("1", "cat", 10, 20, 40, 60, 0.5)]
YOLO_BOX = "0 0.25 0.25 0.25 0.25"  # 12.5, 25, 37.5, 75 in an image of 100 by 200
HEADER = "image,class_id,score,xmin,ymin,xmax,ymax"


@pytest.mark.parametrize("image_id", [1, 2, -1])
@pytest.mark.parametrize("box", [[0, 0, 0, 0], [-1, -1, -1, -1]])
def test_padding_in_a_result_list_is_no_detection_in_either_engine(image_id, box):
    truth = coco(annotation())
    results = [detection(image_id=image_id, category_id=-1, bbox=box), detection()]
    dataset = refmap.from_coco(truth, results)
    assert (detections(dataset), dataset.classes, dataset.notices) == (FOUND, ("cat", "dog"), ())
    assert reference.evaluate(truth, results) == reference.evaluate(truth, results[1:])


def test_a_class_minus_one_that_the_ground_truth_lists_is_no_padding():
    truth = coco(annotation(category_id=-1), categories=[{"id": -1, "name": "cat"}])
    results = [detection(category_id=-1, bbox=[0, 0, 0, 0], score=0.9), detection(category_id=-1)]
    kernel = refmap.evaluate(refmap.from_coco(truth, results)).metrics
    assert kernel["AP"] == reference.evaluate(truth, results)["AP"] == pytest.approx(0.5)


def test_padding_on_no_image_does_not_keep_masks_from_being_scored():
    outline = [[10, 20, 40, 20, 40, 60]]
    padding = detection(image_id=-1, category_id=-1, bbox=[0, 0, 0, 0])
    results = [padding, detection(segmentation=outline)]
    dataset = refmap.from_coco(coco(annotation(segmentation=outline)), results)
    assert refmap.evaluate(dataset, "coco-segm").metrics["AP"] == pytest.approx(1)


def test_both_engines_take_results_that_are_a_dataset_with_scores():
    truth, results = coco(annotation()), coco(detection())
    kernel = refmap.evaluate(refmap.from_coco(truth, results)).metrics
    assert kernel["AP"] == reference.evaluate(truth, results)["AP"] == pytest.approx(1)


def test_a_class_spelt_two_ways_is_refused_in_arrays_as_in_files():
    truth = {"boxes": [[0, 0, 9, 9]], "labels": ["stop sign"]}
    found = truth | {"labels": ["Stop_Sign"], "scores": [0.5]}
    with pytest.raises(refmap.InputError, match="spell the names alike"):
        refmap.from_arrays([truth], [found])
    both = ["stop sign", "Stop_Sign"]
    assert refmap.from_arrays([truth], [found], classes=both).classes == tuple(both)


def test_padding_in_a_table_is_no_class(files):
    rows = f"{HEADER}\nb,-1,0,0,0,0,0\na,1,0.5,10,20,40,60"
    files({"t.json": coco(annotation()), "d.csv": rows})
    dataset = load("t.json", "d.csv")
    assert (detections(dataset), dataset.classes) == (FOUND, ("cat", "dog"))


def test_detections_of_several_models_are_not_scored_as_one(files):
    row = "a,1,0.5,10,20,40,60"
    files({"t.json": coco(annotation()), "one.csv": f"{HEADER},model\n{row},small"})
    files({"two.csv": f"{HEADER},model\n{row},small\n{row},large"})
    assert detections(load("t.json", "one.csv")) == FOUND
    assert "several runs" in refusal("t.json", "two.csv")


def test_rotated_boxes_against_masks_are_not_scored_as_upright_boxes_by_default():
    corners = [10, 20, 40, 25, 35, 60, 5, 55]
    results = [{"image_id": 1, "category_id": 1, "score": 0.5, "poly": corners}]
    dataset = refmap.from_coco(coco(annotation(segmentation=[corners])), results)
    with pytest.raises(refmap.InputError, match="rotated boxes and the ground truth has masks"):
        refmap.evaluate(dataset)


def test_detections_made_on_a_resized_image_are_refused(files):
    rows = f"{HEADER},image_width,image_height\na,1,0.5,5,10,20,30,50,100"
    files({"t.json": coco(annotation()), "d.csv": rows})
    assert "50 by 100 here, and 100 by 200 in the ground truth" in refusal("t.json", "d.csv")


@pytest.mark.parametrize("keypoint", ["0.25 0.25 0.9", "0.25 0.25"])
@pytest.mark.parametrize("count", [4, 17])
def test_yolo_poses_take_their_skeleton_from_coco_ground_truth(files, keypoint, count):
    truth = coco(annotation(bbox=[12.5, 25, 25, 50], keypoints=[25, 50, 2] * count))
    files({"t.json": truth, "d/a.txt": f"{YOLO_BOX} {' '.join([keypoint] * count)} 0.5"})
    dataset = load("t.json", "d")
    assert detections(dataset) == [("1", "cat", 12.5, 25, 37.5, 75, 0.5)]
    assert dataset.detections.shapes["keypoints"].points[0, :, :2].tolist() == [[25, 50]] * count


def test_yolo_poses_of_no_known_skeleton_are_refused_with_the_way_to_state_it(files):
    files({"t.json": coco(annotation()), "d/a.txt": f"{YOLO_BOX}{' 0.25 0.25 0.9' * 17} 0.5"})
    assert "`kpt_shape`" in refusal("t.json", "d")


def test_pictures_beside_any_ground_truth_bring_yolo_predictions_to_pixels(files):
    labels = {"t/_annotations.txt": "a.jpg 10,20,40,60,0", "t/a.jpg": picture((100, 200))}
    files(labels | {"run/labels/a.txt": f"{YOLO_BOX} 0.5"})
    assert detections(load("t", "run/labels")) == [("a", "0", 12.5, 25, 37.5, 75, 0.5)]


def test_a_list_of_coco_results_is_read_as_its_file_is(files):
    outline = [[10, 20, 40, 20, 40, 60]]
    results = [{"image_id": 1, "category_id": 1, "score": 0.5, "segmentation": outline}]
    files({"t.json": coco(annotation(segmentation=outline))})
    result = refmap.evaluate(load("t.json", results))
    assert (result.protocol.shape, result.metrics["AP"]) == ("mask", pytest.approx(1))


def test_open_images_boxes_in_memory_are_not_scored_as_a_plain_table():
    box = {"ImageID": "a", "LabelName": "/m/1", "XMin": 0.1, "XMax": 0.5, "YMin": 0.1, "YMax": 0.5}
    assert "Open Images" in refusal([box | {"IsGroupOf": 1}], [box | {"Score": 0.5}])


@pytest.mark.parametrize("title", ["orientation", "heading", "segm", "rbbox", "quad", "kps"])
def test_other_words_for_an_angle_or_an_outline_are_geometry(files, title):
    files({"t.json": coco(annotation()), "d.csv": f"{HEADER},{title}\na,1,0.5,10,20,40,60,30"})
    assert f"{title!r} may be geometry" in refusal("t.json", "d.csv")


@pytest.mark.parametrize("box", ["pred_x1,pred_y1,pred_x2,pred_y2", "startX,startY,endX,endY"])
def test_other_headings_of_a_box(files, box):
    files(
        {"t.json": coco(annotation()), "d.csv": f"image,class,score,{box}\na,cat,0.5,10,20,40,60"}
    )
    assert detections(load("t.json", "d.csv")) == FOUND


@pytest.mark.parametrize(
    ("name", "path", "row"),
    [
        ("MOT", "gt/gt.txt", "1,1,10,20,30,40,1,1,0.5"),
        ("MOT", "det.txt", "1,-1,10.5,20,30,40,2.3"),
        ("KITTI", "label_2/0.txt", "Car 0.0 0 1.5 10 20 40 60 1.5 1.8 3.5 -6.5 2.5 50.5 1.5"),
    ],
)
def test_a_benchmark_is_named_also_from_the_folder_above_its_labels(files, name, path, row):
    files({f"t/{path}": row, "d": None})
    assert f"as {name} files are" in refusal("t", "d")
