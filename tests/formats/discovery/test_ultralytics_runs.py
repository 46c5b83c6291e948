"""Ultralytics' datasets and results. Expected values follow from the rules of its loader."""

import json

import pytest

from refmap import InputError, evaluate
from refmap.formats.load import load
from tests.formats.samples import coco, detections, notices, picture, refusal, truths

NAMES = "names: [cat, dog, fox]"
PICTURE = picture((100, 200))


def label(number, x=0.5):
    return f"{number} {x} 0.25 0.25 0.25\n"


def found(image, number, x=0.5, **more):
    box = [100 * x - 12.5, 25, 25, 50]
    return {"image_id": image, "category_id": number, "bbox": box, "score": 0.5, **more}


def split(name, labels, root="set"):
    """A picture for each image, and a file of labels unless those are None."""
    files = {f"{root}/images/{name}/{image}.jpg": PICTURE for image in labels}
    return files | {f"{root}/labels/{name}/{i}.txt": text for i, text in labels.items() if text}


def run(files, labels, results, names=NAMES):
    files({"set/data.yaml": f"val: images/val\n{names}", **split("val", labels)})
    files({"predictions.json": results})
    return "set/data.yaml", "predictions.json"


def scored(paths, protocol="ultralytics"):
    """The dataset as a protocol scores it."""
    return evaluate(load(*paths), protocol).dataset


@pytest.mark.parametrize(
    ("entry", "more"),
    [
        ("val: [images/one, images/two]", {}),
        ("path: .\nval:\n  - images\\one\n  - ./images/two/", {}),
        ("path: /gone/set\nvalidation: [images/one, images/two]", {}),
        ("val: val.txt", {"set/val.txt": "./images/one/a.jpg\r\n./images/two/b.jpg\r\n"}),
        ("val: x/val.txt", {"set/x/val.txt": "/gone/images/one/a.jpg\nC:\\x\\images\\two\\b.jpg"}),
        ("val: [one.txt, images/two]", {"set/one.txt": "images/one/a.jpg"}),
    ],
)
def test_val_may_be_a_list_or_a_file_and_test_is_not_scored_in_its_place(files, entry, more):
    files(split("one", {"a": label(0)}) | split("two", {"b": label(1)}) | more)
    files(split("test", {"c": label(2)}))
    files({"set/data.yaml": f"{entry}\ntest: images/test\n{NAMES}", "predictions.json": []})
    dataset = load("set/data.yaml", "predictions.json")
    assert truths(dataset) == [("a", "cat", 37.5, 25, 62.5, 75), ("b", "dog", 37.5, 25, 62.5, 75)]
    assert dataset.notices == ()


def test_a_subfolder_of_labels_counts_only_if_it_has_pictures(files):
    files(split("val/night", {"b": label(0)}) | {"set/labels/val/old/a.txt": label(1)})
    dataset = load(*run(files, {"a": label(0)}, []))
    assert [row[:2] for row in truths(dataset)] == [("a", "cat"), ("b", "cat")]
    assert "old" in notices(dataset)["files-unread"]


def test_a_listing_chooses_among_the_labels_of_one_folder(files):
    files(split("all", {"a": label(0), "b": label(1), "c": None}))
    files({"set/val.txt": "./images/all/b.jpg\n./images/all/c.jpg", "predictions.json": []})
    files({"set/data.yaml": f"val: val.txt\n{NAMES}"})
    assert load("set", "predictions.json").images == ("b", "c")


@pytest.mark.parametrize("root", ["elsewhere", "set/datasets/elsewhere"])
def test_path_wins_over_a_folder_of_the_same_name_beside_the_file(files, root):
    files(split("val", {"a": label(0)}) | split("val", {"b": label(0)}, root))
    files({"set/data.yaml": f"path: elsewhere\nval: images/val\n{NAMES}", "predictions.json": []})
    assert load("set/data.yaml", "predictions.json").images == ("b",)


@pytest.mark.parametrize(("image", "name"), [("b", "test"), ("c", "train")])
def test_the_one_split_that_has_the_detected_images_is_used_with_a_notice(files, image, name):
    files(split("test", {"b": label(0)}) | split("train", {"c": label(0)}))
    paths = run(files, {"a": label(0)}, [found(image, 0)], f"{NAMES}\n{name}: images/{name}")
    dataset = load(*paths)
    assert dataset.images == (image,)
    assert f"`{name}`" in notices(dataset)["split-assumed"]


def test_of_two_splits_that_fit_val_is_scored_and_both_are_named(files):
    files(split("test", {"a": label(1)}))
    dataset = load(*run(files, {"a": label(0)}, [found("a", 0)], f"{NAMES}\ntest: images/test"))
    assert truths(dataset)[0][1] == "cat"
    assert "both `val` and `test`" in notices(dataset)["split-assumed"]


@pytest.mark.parametrize(("x", "name"), [(0.25, "val"), (0.75, "test")])
def test_boxes_that_coincide_decide_between_splits_whose_images_share_names(files, x, name):
    files(split("test", dict.fromkeys("abc", label(0, x=0.75))))
    labels, results = dict.fromkeys("abc", label(0, x=0.25)), [found(i, 0, x) for i in "abc"]
    dataset = load(*run(files, labels, results, f"{NAMES}\ntest: images/test"))
    assert dataset.sources[0].path.endswith(name)
    assert ("split-assumed" in notices(dataset)) == (name == "test")


@pytest.mark.parametrize("entry", ["set/images/val", "[set/images/val]", "/gone/set/images/val"])
def test_paths_may_start_from_the_folder_above_the_file_as_in_yolov5(files, entry):
    files(split("val", {"a": label(0)}, "yolov5/set"))
    files({"yolov5/data/own.yaml": f"val: {entry}\n{NAMES}", "predictions.json": []})
    assert load("yolov5/data/own.yaml", "predictions.json").images == ("a",)


def test_results_for_no_split_are_said_to_be_for_another(files):
    assert "another split" in refusal(*run(files, {"a": label(0)}, [found("z", 0)]))


@pytest.mark.parametrize("names", [NAMES, "nc: 3"])
@pytest.mark.parametrize("first", [0, 1])
def test_the_range_of_the_ids_shows_how_they_count(files, names, first):
    results = [found("a", first + number, x=0.125) for number in (0, 2)]  # no box coincides
    dataset = load(*run(files, {"a": label(0)}, results, names))
    assert dataset.detections.label.tolist() == [0, 2]
    assert ("class-numbering" in notices(dataset)) == bool(first)


@pytest.mark.parametrize("first", [0, 1])
def test_boxes_that_coincide_decide_where_both_ranges_fit(files, first):
    labels = dict.fromkeys("abc", label(1))
    dataset = load(*run(files, labels, [found(image, 1 + first) for image in labels]))
    assert [row[1] for row in detections(dataset)] == ["dog"] * 3


def test_coco_ids_with_their_gaps_are_places_in_a_list_of_eighty(files):
    results = [found("a", 11), found("a", 13), found("a", 90)]  # COCO has no class 12
    dataset = load(*run(files, {"a": label(11)}, results, "nc: 80"))
    assert dataset.detections.label.tolist() == [10, 11, 79]
    assert "COCO's 91" in notices(dataset)["class-numbering"]


def test_two_numberings_that_fit_are_both_named_and_an_offset_settles_it(files):
    paths = run(files, {"a": label(0)}, [found("a", 1, x=0.125)])
    dataset = load(*paths)
    assert detections(dataset)[0][1] == "dog"
    message = notices(dataset)["classes-joined-by-id"]
    assert all(part in message for part in ("own", "from 1", "offset=0", "offset=-1"))
    assert [detections(load(*paths, class_offset=n))[0][1] for n in (0, -1)] == ["dog", "cat"]
    files({"predictions.json": [found("a", 1, x=0.125, file_name="a.jpg")]})  # a late release
    assert detections(load(*paths))[0][1] == "cat"


def test_a_stated_offset_of_zero_is_not_overruled(files):
    paths = run(files, {"a": label(2)}, [found("a", 3)])
    assert "class 3 has no name" in refusal(*paths, class_offset=0)


def test_no_offset_is_advised_for_more_classes_than_have_names(files):
    agreeing = [found("a", 1), found("b", 2), found("c", 3)]
    paths = run(files, {"a": label(0), "b": label(1), "c": label(2)}, [*agreeing, found("a", 4)])
    message = refusal(*paths)
    assert "4 classes are in use" in message
    assert "offset" not in message


def test_predictions_are_renumbered_against_a_coco_truth_that_they_join_by_file_name(files):
    files({"t.json": coco(), "predictions.json": [found("a", 0), found("a", 1)]})
    assert [row[1] for row in detections(load("t.json", "predictions.json"))] == ["cat", "dog"]


@pytest.mark.clause("ultralytics.repeated-labels")
def test_a_repeated_row_is_read_twice_and_each_protocol_decides(files):
    paths = run(files, {"a": label(0) + label(1) + "0 0.50 0.25 0.250 0.25", "b": label(2)}, [])
    assert len(load(*paths).truths) == 4
    assert len(load(*paths, ultralytics_labels=True).truths) == 3
    for protocol, classes, code in [
        ("coco", ["cat", "dog", "cat", "fox"], "labels-as-written"),
        ("ultralytics", ["cat", "dog", "fox"], "repeated-labels"),
        ("yolov7", ["fox"], "images-with-bad-labels"),
    ]:
        dataset = scored(paths, protocol)
        assert [row[1] for row in truths(dataset)] == classes
        assert "a.txt:3" in notices(dataset)[code]


@pytest.mark.parametrize(
    ("options", "recall"),
    [
        ([], 1 / 4),
        (["--protocol", "voc2012"], 1 / 4),
        (["--protocol", "ultralytics"], 1),
        (["--protocol", "yolov5", "--set", "integration=all-point"], 1),
    ],
)
def test_only_the_protocols_of_its_family_leave_labels_out(files, cli, options, recall):
    """Of four rows, one is found. One repeats it, one lies outside, and one has no picture."""
    sizes = "file_name,width,height\n" + "".join(f"{name},100,200\n" for name in ("a", "b", "gone"))
    files({"set/labels/val/gone.txt": label(0), "sizes.csv": sizes})
    options = [*options, "--image-sizes", "sizes.csv"]
    paths = run(files, {"a": label(0) * 2, "b": label(0, x=1.1), "c": None}, [found("a", 0)])
    result = json.loads(cli("evaluate", *paths, *options, "--metric", "AP50", "--json").stdout)
    assert result["metrics"]["AP50"] == pytest.approx(recall, abs=0.01)  # what a grid can add
    assert ("labels-as-written" in [n["code"] for n in result["notices"]]) == (recall < 1)


def test_a_stated_image_keeps_its_labels_though_it_has_no_picture(files):
    files(
        {
            "set/labels/val/gone.txt": label(0),
            "list.txt": "a\ngone",
            "none/a.txt": "0 .5 .5 .1 .1 .9",
        }
    )
    paths = run(files, {"a": label(0)}, [])
    assert len(load(paths[0], "none", image_set="list.txt", ultralytics_labels=True).truths) == 2


@pytest.mark.clause("ultralytics.faulty-labels")
@pytest.mark.parametrize(
    "row",
    ["0 0.5 0.5", "0 1.5 0.5 0.1 0.1", "0 0.5 0.5 -0.1 0.1", label(3), label(-1), "x 0 0 1 1"],
)
@pytest.mark.parametrize("detected", ["a", "ab"])
def test_an_image_with_a_bad_label_is_dropped_with_a_notice(files, row, detected):
    labels = {"a": label(0), "b": label(0) + row, "c": label(0)}
    dataset = scored(run(files, labels, [found(image, 0) for image in detected]))
    assert (dataset.images, len(dataset.truths), len(dataset.detections)) == (("a", "c"), 2, 1)
    message = notices(dataset)["images-with-bad-labels"]
    assert ("b.txt:2" in message, "1 detection" in message) == (True, "b" in detected)


@pytest.mark.parametrize("row", ["0 0.5 0.5", "0 0.5 0.5 -0.1 0.1", label(3), label(-1)])
def test_other_protocols_refuse_a_label_that_has_no_meaning(files, row):
    paths = run(files, {"a": label(0), "b": label(0) + row}, [found("a", 0)])
    with pytest.raises(InputError, match=r"b\.txt:2"):
        scored(paths, "coco")


@pytest.mark.clause("ultralytics.faulty-labels")
@pytest.mark.parametrize(("version", "images"), [("8.3.100", "a"), ("8.3.200", "ab")])
def test_late_releases_accept_a_value_just_above_one(files, version, images):
    paths = run(files, {"a": label(0), "b": label(0, x=1.005)}, [found("a", 0)])
    assert scored(paths, f"ultralytics-{version}").images == tuple(images)


def test_labels_that_are_mostly_bad_are_refused(files):
    assert "should be normalised" in refusal(*run(files, {"a": "0 50 50 10 10"}, []))


def test_the_images_of_a_split_are_its_pictures(files):
    files({"set/labels/val/gone.txt": label(0)})
    dataset = scored(run(files, {"a": label(0), "background": None}, [found("a", 0)]))
    assert dataset.images == ("a", "background")
    assert {"labels-without-images", "images-without-labels"} <= set(notices(dataset))
    assert dataset.image_sizes.tolist() == [[100, 200]] * 2
    assert dataset.pictures[0].replace("\\", "/") == "set/images/val/a.jpg"
