"""Joining images, classes, names and sizes. Expected values come from the inputs."""

import pytest

import refmap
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
    voc,
    voc_object,
)

LABEL = "0 0.5 0.25 0.5 0.25"  # (25, 25, 75, 75) in an image of 100 by 200
SIZES = "file_name,width,height\na.jpg,100,200\nb.jpg,100,200\n"


def joined(dataset):
    return [row[:2] for row in detections(dataset)]


def test_files_join_coco_images_by_file_name_before_id(files):
    images = [{"id": 1, "file_name": "val\\2.JPG"}, {"id": 2, "file_name": "val/1.jpg"}]
    files({"t.json": coco(images=images), "d/1.txt": "dog 0.5 1 2 3 4"})
    assert joined(load("t.json", "d")) == [("2", "dog")]


def test_a_number_finds_the_file_that_is_named_with_leading_zeros(files):
    files({"t/000012.xml": voc(voc_object("1")), "d.json": [detection(image_id=12)]})
    assert joined(load("t", "d.json")) == [("000012", "1")]


def test_an_accent_is_the_same_whether_composed_or_not(files):
    files({"t/cafe\u0301.xml": voc(voc_object("e\u0301")), "d/caf\xe9.txt": "\xe9 0.5 1 2 3 4"})
    assert joined(load("t", "d")) == [("caf\xe9", "\xe9")]


def test_any_white_space_in_a_class_name_is_one_space(files):
    files({"t/a.xml": voc(voc_object("red\xa0fox")), "d/a.txt": "red \t fox 0.5 1 2 3 4"})
    assert load("t", "d").classes == ("red fox",)


def test_a_file_may_be_named_after_the_picture_that_the_xml_names(files):
    files({"t/1.xml": voc(more="<filename>a.jpg</filename>"), "d/a.txt": "cat 0.5 1 2 3 4"})
    assert joined(load("t", "d")) == [("1", "cat")]


def test_json_of_another_kind_is_refused_with_what_it_lacks(files):
    files({"t.json": coco(), "d.json": '[{"image": 1, "boxes": []}]'})
    assert "whether its boxes are xyxy, xywh or cxcywh" in refusal("t.json", "d.json")


def test_a_name_that_fits_two_images_is_refused_but_their_ids_still_join(files):
    images = [{"id": 1, "file_name": "x/a.jpg"}, {"id": 2, "file_name": "y/a.jpg"}]
    files({"t.json": coco(images=images), "d/a.txt": "cat 0.5 1 2 3 4"})
    files({"d.json": coco(detection(image_id=2), images=images)})
    assert "several images" in refusal("t.json", "d")
    assert joined(load("t.json", "d.json")) == [("2", "cat")]


def test_two_coco_datasets_that_number_differently_join_by_name_and_say_so(files):
    own = {"images": [{"id": 1, "file_name": "b.jpg"}], "categories": [{"id": 1, "name": "dog"}]}
    files({"t.json": coco(), "d.json": coco(detection(), **own)})
    dataset = load("t.json", "d.json")
    assert joined(dataset) == [("2", "dog")]
    assert set(notices(dataset)) == {"images-joined-by-name", "classes-joined-by-name"}


def test_a_class_that_the_truth_does_not_declare_is_kept_with_a_notice():
    dataset = from_coco(coco(), [detection(), detection(category_id=7)])
    assert joined(dataset) == [("1", "cat"), ("1", "7")]
    assert "'7'" in notices(dataset)["undeclared-classes"]


def test_coco_ids_that_fit_when_shifted_get_no_unmeasured_advice():
    dataset = from_coco(coco(), [detection(category_id=0), detection(category_id=1)])
    message = notices(dataset)["undeclared-classes"]
    assert ("refmap diagnose" in message, "class_offset" in message) == (True, False)


@pytest.mark.parametrize(("row", "remedy"), [("Cat", "spell"), ("7", "names=")])
def test_classes_that_never_meet_are_refused(files, row, remedy):
    files({"t/a.xml": voc(voc_object()), "d/a.txt": f"{row} 0.5 1 2 3 4"})
    message = refusal("t", "d")
    assert "never meet" in message
    assert remedy in message


def test_ids_that_fit_two_numberings_are_refused_until_an_option_settles_them(files):
    truth = coco(annotation(category_id=2, bbox=[25, 25, 50, 50]))
    files({"t.json": truth, "d/labels/a.txt": f"1{LABEL[1:]} 0.5", "names.txt": "cat\ndog"})
    assert "give class_offset=1, or give class_offset=0" in refusal("t.json", "d")
    for settled in load("t.json", "d", class_offset=1), load("t.json", "d", names="names.txt"):
        assert (detections(settled), settled.notices) == ([("1", "dog", 25, 25, 75, 75, 0.5)], ())


def test_results_with_other_image_ids_are_not_trusted_to_share_the_class_ids(files):
    files({"t.json": coco(annotation(), annotation(id=2, category_id=2, image_id=2))})
    files({"fits.json": [detection(image_id="a")]})
    files({"shifted.json": [detection(image_id=i, category_id=n) for n, i in enumerate("ab")]})
    assert "classes-joined-by-id" in notices(load("t.json", "fits.json"))
    assert [row[1] for row in detections(load("t.json", "shifted.json"))] == ["cat", "dog"]


def test_two_detected_images_are_never_scored_as_one(files):
    files({"t/01.xml": voc(voc_object()), "d/01.txt": "cat 0.5 1 2 3 4"})
    files({"d/001.txt": "cat 0.5 1 2 3 4"})
    assert "'001' and '01' both fit '01'" in refusal("t", "d")


def test_an_offset_cannot_be_added_to_a_name(files):
    files({"t.json": coco(), "d/a.txt": "cat 0.5 1 2 3 4"})
    assert "not numbers" in refusal("t.json", "d", class_offset=1)


def test_a_text_class_that_is_a_category_name_is_not_taken_for_an_id(files):
    digits = [{"id": 1, "name": "0"}, {"id": 2, "name": "1"}]
    files({"t.json": coco(categories=digits), "d/a.txt": "1 0.5 10 20 30 40"})
    assert joined(load("t.json", "d")) == [("1", "1")]


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("set/val/labels/classes.txt", "\ufeffno\r\n\r\nred fox\r\n"),
        ("set/val/obj.names", "no\nred fox"),
        ("set/val/labels/data.yaml", "val: gone/images\nnames: [no, red fox]"),
        ("set/data.yaml", "nc: 2\nnames: [no, 'red fox']"),
        ("set/val/data.yaml", "names:\n  1: red fox\n  0: no"),
    ],
)
def test_names_that_lie_with_the_labels_are_read_and_reported(files, path, content):
    files({"set/val/labels/a.txt": LABEL, path: content, "d": None})
    dataset = load("set/val/labels", "d")
    assert (dataset.images, dataset.classes) == (("a",), ("no", "red fox"))
    assert dataset.sources[-1].role == "names"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("val: images", "no list of `names`"),
        ("names: [cat, [dog]]", "entry '1'"),
        ("names: [cat", "not valid YAML"),
        ("names: []", "names no class"),
    ],
)
def test_names_that_do_not_serve_are_refused(files, content, cause):
    files({"t/a.txt": "1" + LABEL[1:], "n.yml": content, "d": None})
    assert cause in refusal("t", "d", names="n.yml")


def test_a_label_of_an_unnamed_class_is_refused_by_a_protocol_that_does_not_drop_it(files):
    files({"t/a.txt": "1" + LABEL[1:], "n.yml": "names: [cat]", "d": None})
    with pytest.raises(refmap.InputError, match=r"a\.txt:1: .*class 1"):
        refmap.evaluate(load("t", "d", names="n.yml"))


@pytest.mark.parametrize("truth", ["set", "set/data.yaml"])
@pytest.mark.parametrize(
    ("entry", "folder"),
    [
        ("val: images/val", "labels/val"),
        ("val: ../valid/images", "valid/labels"),
        ("path: /moved/away\nval: valid/images", "valid/labels"),
        ("val: valid/images\ntest: test/images", "test/labels"),
    ],
)
def test_data_yaml_leads_to_the_labels_their_names_and_their_images(files, truth, entry, folder):
    files({"set/data.yaml": f"{entry}\nnames: [cat]", f"set/{folder}/a.txt": LABEL, "d": None})
    files({f"set/{folder.replace('labels', 'images')}/a.jpg": picture((100, 200))})
    assert truths(load(truth, "d")) == [("a", "cat", 25, 25, 75, 75)]


def test_a_list_that_was_not_asked_for_gets_a_notice_where_it_decides_the_join(files):
    files({"t.json": coco(), "data.yaml": "names: [dog, cat]", "run/labels/a.txt": LABEL + " 0.5"})
    dataset = load("t.json", "run/labels")
    assert joined(dataset) == [("1", "dog")]
    assert "names in data.yaml" in notices(dataset)["names-assumed"]
    assert load("t.json", "run/labels", names="data.yaml").notices == ()


def test_two_sources_whose_lists_of_names_differ_are_refused(files):
    files({"t/a.txt": LABEL, "d/a.txt": LABEL + " 0.5", "t/classes.txt": "cat\ndog"})
    files({"d/classes.txt": "dog\ncat"})
    assert "names differ" in refusal("t", "d")
    assert joined(load("t", "d", names="t/classes.txt")) == [("a", "cat")]
    files({"d/classes.txt": "cat\r\ndog\r\n"})
    assert joined(load("t", "d")) == [("a", "cat")]


def test_a_path_that_leaves_the_working_folder_does_not_find_the_names_there(files, monkeypatch):
    files({"set/labels/a.txt": LABEL, "set/other/data.yaml": "names: [cat]", "set/other/d": None})
    monkeypatch.chdir("set/other")
    assert load("../labels", "d").classes == ("0",)


@pytest.mark.parametrize(
    ("folder", "names"),
    [("set/obj_train_data", "obj.names"), ("set", "_darknet.labels"), ("set", "classes.txt")],
    ids=["CVAT", "Roboflow", "labelImg"],
)
def test_a_darknet_export_gives_its_names_and_the_sizes_of_its_images(files, folder, names):
    files({f"set/{names}": "cat", f"{folder}/a.txt": LABEL, "d": None})
    files({f"{folder}/a.jpg": picture((100, 200))})
    if folder != "set":
        files({"set/train.txt": "data/obj_train_data/a.jpg"})
    assert truths(load("set", "d")) == [("a", "cat", 25, 25, 75, 75)]


def test_a_data_yaml_whose_labels_are_gone_is_refused(files):
    files({"data.yaml": "val: images/val\nnames: [cat]", "d": None})
    assert "with names='data.yaml'" in refusal("data.yaml", "d")


def test_keypoints_are_not_taken_for_a_polygon(files):
    files({"data.yaml": "kpt_shape: [2, 2]\nnames: [cat]", "labels/a.txt": LABEL + " .1 .1 .9 .9"})
    files({"d": None})
    assert truths(load("labels", "d")) == [("a", "cat", 0.25, 0.125, 0.75, 0.375)]


@pytest.mark.parametrize(
    "sizes",
    [
        {"s": SIZES},
        {"s": "name,width,height\na,1.000E+02,2.0e+2"},
        {"s": "\ufeffSizes\r\n\r\nHeight;Image ID;Width;File name\r\n200;7;100.0;x/a.png\r\n;;;"},
        {"s": "filename\twidth\theight\na\t100\t200"},
        {"s/a.JPG": picture((100, 200)), "s/notes.md": ""},
        {"s/a.jpg": picture((200, 100), orientation=6)},
    ],
)
def test_sizes_from_a_table_or_from_pictures_give_pixels(files, sizes):
    files({"t/a.txt": LABEL, "d/a.txt": LABEL + " 0.5", **sizes})
    dataset = load("t", "d", image_sizes="s")
    assert dataset.in_pixels
    assert detections(dataset) == [(*truths(dataset)[0], 0.5)] == [("a", "0", 25, 25, 75, 75, 0.5)]


@pytest.mark.parametrize(
    ("sizes", "cause"),
    [
        ({"s": "a.jpg,100,200"}, "three columns"),
        ({"s": "name;width;height\na;1.000;1.200"}, "whole numbers"),
        ({"s": "name,width,height"}, "holds no image"),
        ({"s": SIZES + "c.jpg,0,5"}, "s:4: "),
        ({"s": SIZES + "a.png,5,5"}, "two different sizes"),
        ({"s/a.jpg": "not a picture"}, "size cannot be read"),
    ],
)
def test_sizes_that_do_not_serve_are_refused(files, sizes, cause):
    files({"t/a.txt": LABEL, "d": None, **sizes})
    assert cause in refusal("t", "d", image_sizes="s")


def test_sizes_for_only_some_images_leave_every_box_normalised_and_say_so(files):
    files({"t/a.txt": LABEL, "t/c.txt": LABEL, "d": None, "s": SIZES})
    dataset = load("t", "d", image_sizes="s")
    assert (dataset.in_pixels, dataset.truths.box.max()) == (False, 0.75)
    assert "'c'" in notices(dataset)["sizes-incomplete"]


def test_normalised_boxes_against_pixels_need_the_sizes(files):
    files({"t/a.xml": voc(voc_object("0"), size=(0, 0)), "d/a.txt": LABEL + " 0.5", "s": SIZES})
    assert "image_sizes=" in refusal("t", "d")
    assert detections(load("t", "d", image_sizes="s"))[0][2:6] == (25, 25, 75, 75)


def test_normalised_boxes_in_a_format_of_pixels_are_refused(files):
    files({"t.json": coco(annotation()), "d.json": [detection(bbox=[0.1, 0.1, 0.3, 0.2])]})
    assert "d.json: its boxes look normalised" in refusal("t.json", "d.json")


@pytest.mark.parametrize("option", [{"image_sizes": "s"}, {"image_set": "list"}])
def test_a_yolo_image_without_a_file_counts_once_it_is_known_to_exist(files, option):
    files({"t/b.txt": LABEL, "d/a.txt": LABEL + " 0.5", "s": SIZES, "list": "x/a.jpg\nx/b.jpg"})
    assert "unknown image 'a'" in refusal("t", "d")
    dataset = load("t", "d", **option)
    assert (dataset.images, joined(dataset), truths(dataset)[0][0]) == (
        ("a", "b"),
        [("a", "0")],
        "b",
    )
    assert "images-without-labels" in notices(dataset)
