"""How class ids and listed images are matched up. Expected classes are those of the same boxes."""

from collections import Counter
from types import SimpleNamespace

import pytest

from refmap.formats.joining.numbering import coinciding_rows, helpful_shift
from refmap.formats.load import load
from refmap.formats.readers.unjoined import Label
from tests.formats.discovery.test_ultralytics_runs import found, label, split
from tests.formats.samples import annotation, coco, detections, refusal, voc, voc_object
from tests.scenes import scene

BOX, NEAR = [0, 0, 10, 10], [0, 0, 10, 9]
YOLO_ROW = "{} 0.25 0.2 0.3 0.2 0.9"  # the box of `annotation()`


def detected_classes(*paths):
    return [row[1] for row in detections(load(*paths))]


def test_only_the_best_detection_of_an_object_votes_and_only_for_its_best_object():
    # Detectors also give a box with each other class, at low scores.
    dataset = scene(([NEAR, BOX], [[*BOX, 1, 0.01], [*BOX, 0, 0.9]]))
    rows = coinciding_rows(dataset.truths, dataset.detections)
    assert [column.tolist() for column in rows] == [[1], [1]]


@pytest.mark.parametrize(
    ("written", "meant"),
    [([12, 12, 12, 20], ["11", "11", "11", "19"]), ([13, 13, 13, 90], ["11", "11", "11", "79"])],
    ids=["from 1", "COCO's ids"],
)
def test_labels_without_names_may_lack_a_class_that_is_detected(files, written, meant):
    files(split("val", dict.fromkeys("abc", label(meant[0]))))
    results = [found(image, number) for image, number in zip("abc", written, strict=False)]
    files({"predictions.json": [*results, found("a", written[-1], x=0.125)]})
    assert detected_classes("set/labels/val", "predictions.json") == meant


def test_all_of_cocos_ids_are_read_against_labels_without_names(files):
    # Ids 1 to 11 also fit counting from 1, and 90 is the last id that COCO has.
    gaps = 12, 26, 29, 30, 45, 66, 68, 69, 71, 83
    ids = [n for n in range(1, 91) if n not in gaps]
    files(split("val", {f"i{k}": label(k) for k in range(80)}))
    files({"predictions.json": [found(f"i{k}", number) for k, number in enumerate(ids)]})
    assert detected_classes("set/labels/val", "predictions.json") == list(map(str, range(80)))


def test_a_model_of_cocos_80_classes_is_scored_on_a_few_of_them(files):
    categories = [{"id": 17, "name": "cat"}, {"id": 18, "name": "dog"}]
    images = [{"id": n, "file_name": f"{n}.jpg", "width": 100, "height": 200} for n in (1, 2, 3)]
    objects = [annotation(id=n, image_id=n, category_id=18) for n in (1, 2, 3)]
    files({"t.json": coco(*objects, images=images, categories=categories)})
    files({f"d/{n}.txt": YOLO_ROW.format(16) for n in (1, 2, 3)})  # the dog is 17th of the 80
    assert detected_classes("t.json", "d") == ["dog"] * 3


def test_yolo_text_never_counts_from_one(files):
    categories = [{"id": 5, "name": "cat"}, {"id": 7, "name": "dog"}]
    files({"t.json": coco(annotation(category_id=7), categories=categories)})
    files({"d/a.txt": YOLO_ROW.format(1)})
    assert detected_classes("t.json", "d") == ["dog"]


@pytest.mark.parametrize("votes", [(1, 1), (3, 4), (4, 3)], ids=["a tie", "from 1", "as written"])
def test_boxes_that_support_two_numberings_are_refused(files, votes):
    # Id 1 is class 1 as written, and class 0 if counted from 1.
    classes = [1] * votes[0] + [0] * votes[1]
    files(split("val", {f"i{n}": label(k) for n, k in enumerate(classes)}))
    files({"predictions.json": [found(f"i{n}", 1) for n in range(len(classes))]})
    assert "too few boxes coincide" in refusal("set/labels/val", "predictions.json")


@pytest.mark.parametrize("top", [3, 1], ids=["no box agrees", "one agrees by chance"])
def test_a_weak_run_that_counts_from_one_is_not_read_as_written(files, top):
    # The labels have the classes 0 to 2, and the right id 2 is not the object's best detection.
    files(split("val", {"a": label(1), "b": label(0), "c": label(2)}))
    weak = [found("a", number, score=0.9 if number == top else 0.1) for number in (1, 2, 3)]
    files({"predictions.json": weak})
    assert "too few boxes coincide" in refusal("set/labels/val", "predictions.json")


@pytest.mark.parametrize("classes", [[0, 0, 1], [0, 1, 1]])
def test_the_one_id_of_a_single_cls_run_is_class_zero(files, classes):
    files(split("val", {f"i{n}": label(k) for n, k in enumerate(classes)}))
    files({"predictions.json": [found(f"i{n}", 1, file_name=f"i{n}.jpg") for n in range(3)]})
    assert detected_classes("set/labels/val", "predictions.json") == ["0"] * 3


@pytest.mark.parametrize("written", [0, 1])  # up to Ultralytics 8.3.48, and since
def test_the_settings_of_a_single_cls_run_settle_its_one_id(files, written):
    files(split("val", {f"i{n}": label(k) for n, k in enumerate([0, 0, 1, 1])}))
    files({"run/predictions.json": [found(f"i{n}", written) for n in range(4)]})
    files({"run/args.yaml": "task: detect\nsingle_cls: true\n"})
    assert detected_classes("set/labels/val", "run/predictions.json") == ["0"] * 4


def test_one_chance_box_does_not_outweigh_a_file_name(files):
    files(split("val", {"a": label(1), "b": label(0)}))
    files({"predictions.json": [found("a", 1, file_name="a.jpg")]})
    assert "too few boxes coincide" in refusal("set/labels/val", "predictions.json")


def test_labels_that_count_from_zero_are_not_taken_for_cocos_ids(files):
    # The model takes class 2 for class 0, whose id 1 would be COCO's 2 if it were a position.
    files(split("val", {**dict.fromkeys("abc", label(2)), "d": label(0)}))
    files({"predictions.json": [found(image, 1) for image in "abcd"]})
    assert "too few boxes coincide" in refusal("set/labels/val", "predictions.json")


@pytest.mark.parametrize(("elsewhere", "shift"), [(1, 1), (2, 0)])
def test_an_offset_is_advised_only_if_most_boxes_agree_under_it(elsewhere, shift):
    source = SimpleNamespace(classes=[Label(0, None)])
    assert helpful_shift(source, lambda: Counter({(0, 1): 2, (0, 7): elsewhere})) == shift


def test_a_listed_file_name_is_not_taken_for_a_coco_id(files):
    images = [{"id": 1, "file_name": "2.jpg"}, {"id": 2, "file_name": "1.jpg"}]
    files({"t.json": coco(images=images), "d.json": [], "ids.txt": "2", "files.txt": "2.jpg"})
    assert load("t.json", "d.json", image_set="ids.txt").images == ("2",)
    assert load("t.json", "d.json", image_set="files.txt").images == ("1",)


def test_two_voc_sets_that_both_hold_the_detected_images_are_refused(files):
    files({f"VOC/Annotations/{name}.xml": voc(voc_object()) for name in "abc"})
    files({"VOC/ImageSets/Main/val.txt": "a\nb", "VOC/ImageSets/Main/test.txt": "a\nc"})
    files({"d/a.txt": "cat 0.5 10 20 40 60"})
    assert "name the set to score" in refusal("VOC", "d")
