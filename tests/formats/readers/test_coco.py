"""COCO JSON. Expected values are read off the small inputs."""

import codecs
import copy
import hashlib
import json
import math
from pathlib import Path

import pytest

from refmap.api import evaluate
from refmap.exceptions import InputError
from refmap.formats.load import from_coco, load
from refmap.formats.readers import coco_pieces
from tests.formats.samples import annotation, coco, detection, detections, notices, refusal, truths

TRUTH, FOUND = ("1", "cat", 10, 20, 40, 60), ("1", "cat", 10, 20, 40, 60, 0.5)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"image_id": 1.0, "category_id": 1.0, "id": 1.0},
        {"image_id": "1", "category_id": "1"},
        {"bbox": ["10", "20", "3e1", "40.0"]},
        {"iscrowd": False, "area": None},
        {"iscrowd": "0", "difficult": "false"},
        {"segmentation": {"counts": "abc"}, "attributes": {"bbox": None}},
        {"depth": math.nan},
    ],
)
def test_coco_records_as_tools_write_them_give_the_clean_rows(files, changes):
    files({"t.json": coco(annotation(**changes)), "d.json": [detection(**changes)]})
    dataset = load("t.json", "d.json")
    assert (truths(dataset), detections(dataset)) == ([TRUTH], [FOUND])
    assert not (dataset.truths.crowd | dataset.truths.difficult).any()
    assert math.isnan(dataset.truths.area[0])
    assert dataset.notices == ()


def test_a_byte_order_mark_and_an_upper_case_suffix_change_nothing_but_the_digest(files):
    content = codecs.BOM_UTF8 + json.dumps(coco(annotation())).encode()
    files({"t.JSON": content, "d.json": []})
    dataset = load(Path("t.JSON"), "d.json")
    assert (truths(dataset), detections(dataset)) == ([TRUTH], [])
    assert [(s.role, s.path, s.format, s.sha256) for s in dataset.sources] == [
        ("truth", "t.JSON", "coco", hashlib.sha256(content).hexdigest()),
        ("detections", "d.json", "coco", hashlib.sha256(b"[]").hexdigest()),
    ]


def test_flags_areas_ids_and_the_form_of_the_box_are_kept():
    one = annotation(id="x", iscrowd=True, area=7.5, bbox=[0.1, 0.2, 0.3, 0.4])
    kept = from_coco(coco(one, annotation(id=9, difficult=1, area=0)), []).truths
    assert (kept.form, kept.box[0].tolist()) == ("sizes", [0.1, 0.2, 0.3, 0.4])
    assert (kept.crowd.tolist(), kept.difficult.tolist()) == ([True, False], [False, True])
    assert (kept.area.tolist(), kept.annotation_id.tolist()) == ([7.5, 0], ["x", 9])


@pytest.mark.clause("dataset.records")
@pytest.mark.parametrize(
    ("ids", "order"), [([10, 9], ("9", "10")), (["9", "10"], ("10", "9")), ([9, "10"], ("10", "9"))]
)
def test_coco_images_and_classes_are_ordered_by_id(ids, order):
    listed = [{"id": one} for one in ids]
    dataset = from_coco(coco(images=listed, categories=listed), [])
    assert dataset.images == dataset.classes == order


def test_without_categories_the_classes_are_the_ids_in_use():
    truth = coco(annotation(category_id=10), annotation(id=2, category_id=9))
    del truth["categories"]
    assert from_coco(truth, [detection(category_id=9)]).classes == ("9", "10")


def test_categories_that_share_a_name_stay_apart():
    names = enumerate(["cat", "cat", "cat (id 0)"])
    truth = coco(annotation(), categories=[{"id": i, "name": name} for i, name in names])
    dataset = from_coco(truth, [detection(category_id=0)])
    assert len(set(dataset.classes)) == 3
    assert (truths(dataset)[0][1], dataset.detections.label[0]) == ("cat (id 1)", 0)


def test_data_in_memory_is_left_as_it_was():
    given = coco(annotation()), [detection()]
    before = copy.deepcopy(given)
    from_coco(*given)
    assert given == before


def without(record, key):
    return {name: value for name, value in record.items() if name != key}


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (detection(score=math.nan), "the score nan is not finite"),
        (detection(score=1e39), "past the limit"),
        (detection(score=None), "a score is a finite number"),
        (without(detection(), "score"), "needs a score"),
        (without(detection(), "bbox"), "a box is four"),
        (detection(bbox=[0, 0, math.inf, 1]), "not finite"),
        (detection(bbox=[0, 0, 1e20, 1e20]), "past the limit"),
        (detection(bbox=[5, 5, 1]), "a box is four"),
        (detection(image_id=3), "unknown image '3'"),
        (detection(image_id=1.5), "image_id"),
    ],
)
def test_a_meaningless_detection_is_refused_by_its_place(files, record, cause):
    files({"t.json": coco(annotation()), "d.json": [detection(), record]})
    message = refusal("t.json", "d.json")
    assert message.startswith("d.json: $[1]")
    assert cause in message
    with pytest.raises(InputError, match=r"detections: \$\[1\]"):
        from_coco(coco(), [detection(), record])


def test_a_detection_with_a_negative_size_is_refused_by_its_place_when_it_is_scored():
    with pytest.raises(InputError, match=r"detections: \$\[1\].*negative size"):
        evaluate(from_coco(coco(annotation()), [detection(), detection(bbox=[5, 5, -1, 1])]))


@pytest.mark.parametrize(
    ("truth", "place", "cause"),
    [
        (coco(annotation(area=math.nan)), "annotations[0]", "not finite"),
        (coco(annotation(area=-1)), "annotations[0]", "negative"),
        (coco(annotation(bbox=[1, 1, 1, -1])), "annotations[0]", "negative size"),
        (coco(annotation(image_id=7)), "annotations[0]", "`images` has no entry with the id 7"),
        (coco(annotation(category_id=7)), "annotations[0]", "`categories` has no entry"),
        (coco(images=[{"id": 1}, {"id": 1, "file_name": "x"}]), "images[1]", "$.images[0]"),
    ],
)
def test_a_meaningless_truth_is_refused_by_its_place(files, truth, place, cause):
    files({"t.json": truth, "d.json": []})
    message = refusal("t.json", "d.json")
    assert message.startswith(f"t.json: $.{place}")
    assert cause in message


def test_a_json_file_cut_anywhere_is_called_truncated(files):
    whole = json.dumps([detection(note="é", score=1e-05, flag=True)], ensure_ascii=False).encode()
    files({"t.json": coco()})
    for length in range(len(whole)):
        files({"d.json": whole[:length]})
        assert "truncated" in refusal("t.json", "d.json"), whole[:length]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\xe9[]", "UTF-8"),
        (b"[]\n[]", "line 2"),
        (b"3", "COCO"),
        (b'[{"\\ud800x": 1}]', "half of a Unicode"),
    ],
)
def test_what_is_not_a_coco_file_is_refused_with_the_cause(files, content, cause):
    files({"t.json": coco(), "d.json": content})
    assert cause in refusal("t.json", "d.json")


@pytest.mark.parametrize("results", [[detection()], coco(detection())])
def test_swapped_coco_arguments_are_named(files, results):
    files({"t.json": coco(annotation()), "d.json": results})
    assert detections(load("t.json", "d.json")) == [FOUND]
    assert "swapped" in refusal("d.json", "t.json")


def test_ids_that_pycocotools_misreads_get_notices_that_name_the_records():
    said = notices(from_coco(coco(*(annotation(id=one) for one in (5, 0, 6, 5))), []))
    assert "$.annotations[1]" in said["annotation-id-zero"]
    assert "$.annotations[0] and $.annotations[3]" in said["duplicate-annotation-ids"]


def test_absent_ids_and_an_ignore_that_repeats_iscrowd_get_no_notice():
    plain = without(annotation(ignore=0), "id")
    assert from_coco(coco(plain, plain, annotation(ignore=1, iscrowd=1)), []).notices == ()


@pytest.mark.parametrize("odd", [{"id": 1}, {"file_name": "1.jpg"}, {"extra": math.nan}])
@pytest.mark.parametrize("row", [0, 3, 5])
def test_results_are_all_read_wherever_one_is_more_than_a_box(tmp_path, monkeypatch, odd, row):
    monkeypatch.setattr(coco_pieces, "PIECE", 100)
    results = [detection(score=n / 10, bbox=[n, 0, 1, 1]) for n in range(6)]
    results[row] |= odd
    for name, content in {"truth.json": coco(), "results.json": results}.items():
        (tmp_path / name).write_text(json.dumps(content))
    found = load(tmp_path / "truth.json", tmp_path / "results.json").detections
    assert found.score.tolist() == [n / 10 for n in range(6)]
    assert found.box[:, 0].tolist() == list(range(6))
