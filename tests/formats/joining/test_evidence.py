"""Each rule of thumb in joining, on an input that would be misread or refused without it.

Expected boxes are derived from the rows that each test writes.
"""

from refmap.formats.load import load
from tests.formats.samples import annotation, coco, detection, detections, notices, refusal, truths

XY = "image,class,score,x,y,w,h\n"
XYXY = "image,class,score,xmin,ymin,xmax,ymax\n"


def test_two_tables_whose_x_and_y_could_both_be_centres_are_refused(files):
    files({"t.csv": XY + "a,cat,1,50,50,20,20", "d.csv": XY + "a,cat,0.5,50,50,20,20"})
    assert "truth_boxes='cxcywh' detections_boxes='cxcywh'" in refusal("t.csv", "d.csv")


def test_a_table_whose_x_and_y_can_only_be_corners_settles_the_other_table(files):
    files({"corner.csv": XY + "a,cat,1,0,0,20,20", "centre.csv": XY + "a,cat,1,10,10,20,20"})
    for paths in ("corner.csv", "centre.csv"), ("centre.csv", "corner.csv"):
        dataset = load(*paths)
        assert truths(dataset) == [("a", "cat", 0, 0, 20, 20)]
        assert detections(dataset) == [("a", "cat", 0, 0, 20, 20, 1)]


def test_fractions_stay_pixels_where_the_caller_says_so(files):
    files({"t.csv": XYXY + "a,cat,1,0.25,0.25,0.5,0.5"})
    assert not load("t.csv", "t.csv").in_pixels
    dataset = load("t.csv", "t.csv", truth_boxes="xyxy")
    assert dataset.in_pixels
    assert "read as pixels" in notices(dataset)["boxes-look-relative"]


def test_detections_are_not_joined_by_a_name_that_two_annotated_classes_share(files):
    cats = [{"id": 1, "name": "cat"}, {"id": 2, "name": "cat"}]
    truth = coco(annotation(), annotation(id=2, category_id=2), categories=cats)
    files({"t.json": truth, "d.csv": XYXY + "a,cat,0.5,10,20,40,60"})
    assert "several classes are called 'cat'" in refusal("t.json", "d.csv")


def test_foreign_ids_that_look_off_by_one_are_refused_though_no_boxes_coincide(files):
    rows = "a,1,0.5,60,90,70,99\nb,0,0.5,60,90,70,99\nb,1,0.5,10,20,40,60"
    files({"t.json": coco(annotation(image_id=2)), "d.csv": XYXY + rows})
    assert "off by one" in refusal("t.json", "d.csv")


def test_an_ultralytics_id_that_fits_two_padded_names_is_refused(files):
    files({"t/1.txt": "1 10 20 40 60", "t/01.txt": "1 10 20 40 60", "d.json": [detection()]})
    assert "several images" in refusal("t", "d.json")


def test_a_class_that_is_called_by_a_number_joins_by_that_name(files):
    rows = "image,class_id,class_name,score,xmin,ymin,xmax,ymax\na,0,7,0.5,10,20,40,60"
    files({"t/a.txt": "7 10 20 40 60", "d.csv": rows})
    assert detections(load("t", "d.csv")) == [("a", "7", 10, 20, 40, 60, 0.5)]


def test_two_files_with_one_list_of_classes_join_by_id_though_names_repeat(files):
    cats = [{"id": 1, "name": "cat"}, {"id": 2, "name": "cat"}]
    truth = coco(annotation(), annotation(id=2, category_id=2), categories=cats)
    files({"t.json": truth, "d.json": coco(detection(category_id=2), categories=cats)})
    assert load("t.json", "d.json").detections.label.tolist() == [1]


def test_ids_and_file_names_that_cross_are_each_taken_for_what_they_are(files):
    images = [{"id": 1, "file_name": "2.jpg"}, {"id": 2, "file_name": "1.jpg"}]
    files({"t.json": coco(annotation(), images=images)})
    box = "class,score,xmin,ymin,xmax,ymax\n{},cat,0.5,10,20,40,60"
    files({"float.csv": "image_id," + box.format("1.0")})
    files({"both.csv": "image,image_id," + box.format("2.jpg,2")})
    files({"sizes.csv": "file_name,width,height\n1.jpg,70,70\n2.jpg,90,90"})
    for name in "float.csv", "both.csv":
        dataset = load("t.json", name, image_sizes="sizes.csv")
        assert detections(dataset)[0][0] == "1"
        assert dataset.image_sizes.tolist() == [[90, 90], [70, 70]]


def test_a_slight_overhang_does_not_rule_out_the_centre(files):
    files({"t.csv": XYXY + "a,cat,1,60,60,90,90", "d.csv": XY + "a,cat,0.5,9.5,9.5,20,20"})
    assert "or its centre" in refusal("t.csv", "d.csv")


def test_a_tiny_detection_among_tiny_objects_is_in_pixels(files):
    files({"t.csv": XYXY + "a,cat,1,0,0,3,3", "d.csv": XYXY + "a,cat,0.5,0,0,1.5,1.5"})
    assert load("t.csv", "d.csv").in_pixels


def test_dota_labels_of_an_image_that_is_named_like_a_stray_file_are_read(files):
    row = "0 0 9 0 9 9 0 9 ship 0"
    files({"t/a.txt": row, "t/license.txt": row, "d": None})
    assert load("t", "d").images == ("a", "license")
