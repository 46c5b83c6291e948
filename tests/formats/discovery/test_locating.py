"""Which files of a folder are read. Expected values are read off the inputs."""

from pathlib import Path

import pytest

from refmap import InputError, evaluate
from refmap.formats.discovery.data_yaml import labels_of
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
AS_TEXT, AS_JSON = {"d/a.txt": "cat 0.5 10 20 40 60"}, {"d/predictions.json": [detection()]}
FOUND = [("1", "cat", 10, 20, 40, 60, 0.5)]


@pytest.mark.parametrize("real", [AS_TEXT, AS_JSON])
@pytest.mark.parametrize(
    "stray",
    [{"d/labels": None}, {"d/Annotations/note.md": "later"}, {"d/meta.xml": "<run/>"}],
)
def test_what_shows_no_box_never_takes_the_place_of_what_does(files, real, stray):
    files({"t.json": coco(annotation()), **real, **stray})
    dataset = load("t.json", "d")
    assert (detections(dataset), dataset.notices) == (FOUND, ())


@pytest.mark.parametrize("log", ["", "done in 3 s"])
def test_a_log_never_takes_the_place_of_a_json_file(files, log):
    files({"t.json": coco(annotation()), **AS_JSON, "d/log.txt": log})
    assert detections(load("t.json", "d")) == FOUND


@pytest.mark.parametrize(
    ("first", "other"),
    [("d/labels/a.txt", AS_TEXT), ("d/a.txt", AS_JSON)],
)
def test_a_second_set_of_boxes_is_named(files, first, other):
    files({"t.json": coco(annotation()), **other, first: "cat 0.25 1 2 3 4"})
    dataset = load("t.json", "d")
    assert detections(dataset) == [("1", "cat", 1, 2, 3, 4, 0.25)]
    (unread,) = other
    assert unread.removeprefix("d/") in notices(dataset)["files-unread"].partition("and not")[2]


def test_the_folder_of_a_yolo_run_means_its_json_file(files):
    files({"t.json": coco(annotation()), **AS_JSON, "d/labels/a.txt": "0 0.5 0.5 0.1 0.1 0.25"})
    assert detections(load("t.json", "d")) == FOUND


def test_a_run_that_found_nothing_is_read_as_such(files):
    files({"t.json": coco(annotation()), "d/labels": None, "d/log.txt": "done"})
    assert detections(load("t.json", "d")) == []


@pytest.mark.parametrize(("name", "text"), [("classes.TXT", "cat"), ("data.YAML", "names: [cat]")])
def test_names_are_found_under_an_upper_case_suffix(files, name, text):
    files({"t/a.txt": LABEL, f"t/{name}": text, "d": None})
    assert load("t", "d").classes == ("cat",)


def test_an_empty_list_of_names_is_not_used_unasked(files):
    files({"t/a.txt": LABEL, "t/classes.txt": "", "d": None})
    assert load("t", "d").classes == ("0",)


def test_an_image_set_is_found_under_an_upper_case_suffix(files):
    files({f"t/Annotations/{image}.xml": voc(voc_object()) for image in "ab"})
    files({"t/ImageSets/Main/test.TXT": "b", "d/comp4_det_test_cat.txt": "b 0.5 1 2 3 4"})
    assert load("t", "d").images == ("b",)


@pytest.mark.parametrize("text", ["images/a.jpg\n", "made by a tool in May\n"])
def test_a_file_without_any_box_is_called_a_stray(files, text):
    files({"t/a.txt": LABEL, "t/b.txt": LABEL, "t/train.txt": text, "d": None})
    with pytest.raises(InputError, match=r"train\.txt:1.*stray"):
        evaluate(load("t", "d"))


@pytest.mark.parametrize("end", ["0 0.75 0.7", "\0\0\0\0"])
def test_a_bad_last_row_without_a_line_break_is_called_truncated(files, end):
    files({"cut/a.txt": f"{LABEL}\n{LABEL}\n{end}", "whole/a.txt": f"{LABEL}\n{LABEL}\n{end}\n"})
    files({"d": None})
    assert "truncated" in refusal("cut", "d")
    assert "truncated" not in refusal("whole", "d")


def test_ids_as_a_spreadsheet_writes_them_are_the_same_ids(files):
    files({"yolo/a.txt": "1.00E+00" + LABEL[1:], "none": None})
    assert load("yolo", "none").classes == ("1",)
    files({"t/1.xml": voc(voc_object()), "d/comp4_det_test_cat.txt": "1.0 0.5 10 20 40 60"})
    assert detections(load("t", "d")) == FOUND


def test_xml_may_start_with_a_byte_order_mark_and_a_blank_line(files):
    files({"t/a.xml": '\ufeff\r\n<?xml version="1.0"?>' + voc(voc_object()), "d": None})
    assert truths(load("t", "d")) == [("a", "cat", 10, 20, 40, 60)]


def test_a_name_that_ends_like_a_score_is_refused_with_a_way_out_that_works(files):
    files({"t/a.txt": "iPhone 12.9 10 20 40 60", "d": None})
    assert "called 'iPhone 12.9', write ids in its place and give names=" in refusal("t", "d")
    files({"t/a.txt": "0 10 20 40 60", "names.txt": "iPhone 12.9"})
    assert truths(load("t", "d", names="names.txt")) == [("a", "iPhone 12.9", 10, 20, 40, 60)]


@pytest.mark.parametrize("root", ["set/annotations", "set/images", "set", "."])
def test_pictures_are_found_by_the_paths_that_a_coco_file_states(files, root):
    """Frames of two videos share their names. A path that leads up is not followed."""
    stated = ["one/1.jpg", "two\\1.jpg", "three/1.jpg", "../private/secret.jpg"]
    images = [{"id": number, "file_name": name} for number, name in enumerate(stated)]
    truth = {"images": images, "annotations": [], "categories": []}
    files({"set/annotations/t.json": truth, "d.json": []})
    files({f"{root}/{name}.jpg": b"" for name in ("one/1", "two/1", "1")})
    files({"set/private/secret.jpg": b""})
    one, two, *others = load("set/annotations/t.json", "d.json").pictures
    assert (Path(one), Path(two)) == (Path(root, "one/1.jpg"), Path(root, "two/1.jpg"))
    assert others == [None, None]


def test_a_listed_picture_in_a_folder_without_labels_does_not_search_below_it(tmp_path):
    (tmp_path / "deep/down").mkdir(parents=True)
    (tmp_path / "deep/down/notes.txt").touch()
    assert labels_of(tmp_path) == tmp_path
    assert labels_of(tmp_path, with_subfolders=False) is None
