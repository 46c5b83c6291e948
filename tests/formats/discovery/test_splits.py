"""Where the splits of a data.yaml are looked for, and what is assumed of a YOLO run's files.

Each test writes the one layout that needs its rule. Expected images are those that it wrote.
"""

import pytest

from refmap import evaluate
from refmap.formats.load import load
from tests.formats.discovery.test_ultralytics_runs import NAMES, found, label, run, scored, split
from tests.formats.samples import detections, notices, refusal, truths


def with_yaml(files, entries, results=(), at="set/data.yaml"):
    files({at: f"{entries}\n{NAMES}", "predictions.json": list(results)})
    return at, "predictions.json"


def test_lvis_minival_is_a_split(files):
    files(split("val", {"a": label(0)}) | split("mini", {"b": label(0)}))
    paths = with_yaml(files, "val: images/val\nminival: images/mini", [found("b", 0)])
    assert load(*paths).images == ("b",)


def test_a_split_with_a_missing_part_is_not_scored_in_part(files):
    files(split("one", {"a": label(0)}))
    assert "no folder of labels" in refusal(*with_yaml(files, "val: [images/one, images/gone]"))


def test_labels_that_are_all_in_subfolders_need_no_pictures(files):
    files({"set/labels/val/day/a.txt": label(0), "set/images/val": None})
    assert load(*with_yaml(files, "val: images/val")).images == ("a",)


@pytest.mark.parametrize(
    ("root", "entries", "at"),
    [
        ("datasets/pets", "path: pets\nval: images/val", "project/data.yaml"),
        ("set", "val: set/images/val", "configs/data/own.yaml"),  # from the working folder
    ],
)
def test_a_dataset_is_found_where_its_tool_looks(files, root, entries, at):
    files(split("val", {"a": label(0)}, root))
    assert load(*with_yaml(files, entries, at=at)).images == ("a",)


def test_a_moved_list_is_found_by_its_name_but_a_moved_folder_is_not(files):
    files(split("val", {"a": label(0)}) | {"set/val.txt": "./images/val/a.jpg"})
    assert load(*with_yaml(files, "val: /content/val.txt")).images == ("a",)
    # Every split of a Roboflow export ends in `images`, so that name alone shows none.
    assert "no folder of labels" in refusal(*with_yaml(files, "val: ../valid/images"))


def test_a_list_of_pictures_starts_from_its_own_folder(files):
    files(split("val", {"a": label(0)}, "set/v2") | {"set/v2/val.txt": "./images/val/a.jpg"})
    assert load(*with_yaml(files, "val: v2/val.txt")).images == ("a",)


def test_the_training_split_is_not_read_if_val_has_the_detected_images(files):
    files(split("val", {"a": label(0)}) | {"set/train.txt": b"\xff\x00\xff"})
    paths = with_yaml(files, "val: images/val\ntrain: train.txt", [found("a", 0)])
    assert load(*paths).images == ("a",)


def test_the_training_split_is_not_scored_for_want_of_another(files):
    files(split("train", {"a": label(0)}))
    paths = with_yaml(files, "val: images/gone\ntrain: images/train", [found("z", 0)])
    assert "its `val` or `test` images" in refusal(*paths)


def test_a_test_split_that_repeats_val_is_no_rival(files):
    paths = run(files, {"a": label(0)}, [found("a", 0)], f"{NAMES}\ntest: images/val")
    assert "split-assumed" not in notices(load(*paths))


@pytest.mark.parametrize(("place", "imgsz"), [("saved/args.yaml", 96), ("args.yaml", None)])
def test_a_folder_of_predictions_has_the_settings_inside_it(files, place, imgsz):
    files({"saved/a.txt": "0 0.5 0.25 0.25 0.25 0.9", place: "imgsz: 96"})
    dataset = load(run(files, {"a": label(0)}, [])[0], "saved")
    assert evaluate(dataset, "ultralytics").protocol.imgsz == imgsz


def test_poses_are_known_by_their_labels_where_no_data_yaml_says_so(files):
    # Without the labels' skeleton, the six values after a box could be three points of a polygon.
    pose = "0 0.5 0.5 0.2 0.2 0.4 0.4 {0} 0.6 0.6 {0}"
    files({"labels/a.txt": pose.format(2), "saved/a.txt": f"{pose.format(0.8)} 0.9"})
    assert load("labels", "saved").holds("keypoints")


@pytest.mark.parametrize("detected", ["", "b"])
def test_labels_without_a_picture_stay_unless_the_run_shows_that_it_skipped_them(files, detected):
    files({"set/labels/val/b.txt": label(0), "saved": None})
    files({f"saved/{image}.txt": "0 0.5 0.25 0.25 0.25 0.9" for image in detected})
    assert scored((run(files, {"a": label(0)}, [])[0], "saved")).images == ("a", "b")


def test_labels_whose_classes_are_all_names_are_no_faulty_input_of_a_validator(files):
    files({"labels/a.txt": label("cat"), "saved/a.txt": "cat 0.5 0.25 0.25 0.25 0.9"})
    dataset = load("labels", "saved", truth_format="yolo", detections_format="yolo")
    assert [row[1] for row in truths(evaluate(dataset, "ultralytics").dataset)] == ["cat"]


def test_one_file_with_a_name_for_a_class_is_the_faulty_one(files):
    paths = run(files, {"a": label(0), "b": label("cat")}, [found("a", 0)])
    dataset = scored(paths)
    assert (dataset.images, len(detections(dataset))) == (("a",), 1)
