"""Garbled runs get their clean AP back, and sound ones get no cause.

A clean AP is that of the run before the test garbled it. The cases' values are pycocotools'.
"""

import json
from pathlib import Path

import numpy as np
import pytest

import refmap
from refmap.analysis.diagnose.diagnose import diagnose
from refmap.analysis.diagnose.notice import garbling_notices
from tests.analysis.diagnose import garblings, trials
from tests.analysis.diagnose.runs import run

CASES = Path(__file__).parent / "cases"
SINGLES = [garble for family in garblings.FAMILIES for garble in family]


def notices(dataset, protocol="coco"):
    return garbling_notices(dataset, refmap.evaluate(dataset, protocol))


def names(diagnosis):
    return [cause.cause for cause in diagnosis.causes]


@pytest.mark.parametrize("folder", sorted(CASES.iterdir()), ids=lambda folder: folder.name)
def test_a_reported_case_gets_its_cause_its_repair_and_a_notice(folder):
    case = json.loads((folder / "case.json").read_text("utf-8"))
    dataset = refmap.load(folder / "gt.json", folder / "dt.json")
    (cause,) = diagnose(dataset).causes
    assert cause.cause == case["cause"]
    if cause.cause == "score-cut-off":
        assert (cause.repaired, cause.parameters) == (None, {"cut": 0.8})
    else:
        expected = case["repaired"]["pycocotools_2.0.11"]
        assert cause.repaired == pytest.approx(expected, abs=1e-12)
    (notice,) = notices(dataset)
    assert cause.summary in notice.message
    assert "refmap diagnose" in notice.message


@pytest.mark.parametrize("garble", SINGLES, ids=lambda garble: garble.__name__)
def test_one_garbling_is_undone(garble):
    assert trials.not_restored(SINGLES.index(garble), [garble]) is None


@pytest.mark.parametrize("seed", range(8))
def test_two_garblings_are_undone_as_one_cause(seed):
    assert trials.not_restored(seed, trials.random_pair(seed)) is None


@pytest.mark.parametrize("garble", garblings.ONLY_NAMED, ids=lambda garble: garble.__name__)
def test_what_cannot_be_undone_is_named(garble):
    assert trials.not_named(1, garble) is None


def test_a_weak_model_is_not_a_garbled_one():
    assert not any(trials.false_alarm(*weak) for weak in trials.weak_runs(12))


def test_a_detectors_own_bias_is_not_a_frame():
    assert names(trials.diagnosed(*run(0, bias=(0.12, 0.12, 0, 0)))) == []


def test_a_detector_of_one_class_did_not_skip_the_other_images():
    truth, results = run(0, images=80, objects=1.5, confusion=0, strays=0)
    first = truth["categories"][0]["id"]
    results = [record for record in results if record["category_id"] == first]
    assert set(names(trials.diagnosed(truth, results))) <= {"score-cut-off"}


def test_two_exchanged_classes_among_many_are_put_back_and_no_others():
    truth, results = run(0, images=150, classes=25, confusion=0.1)
    clean, (a, b) = trials.ap(truth, results), (c["id"] for c in truth["categories"][:2])
    for record in results:
        record["category_id"] = {a: b, b: a}.get(record["category_id"], record["category_id"])
    cause = trials.diagnosed(truth, results).causes[0]
    assert {k: v for k, v in cause.parameters["classes"].items() if k != v} == {
        str(a): str(b),
        str(b): str(a),
    }
    assert cause.repaired["AP"] == pytest.approx(clean, abs=1e-12)


def test_corners_in_the_truth_are_not_blamed_on_the_detections():
    truth, results = run(0)
    clean = trials.ap(truth, results)
    for annotation in truth["annotations"]:
        x, y, w, h = annotation["bbox"]
        annotation["bbox"] = [x, y, x + w, y + h]
    cause = trials.diagnosed(truth, results).causes[0]
    assert (cause.cause, cause.changes_detections) == ("truth-boxes-misread", False)
    assert cause.repaired["AP"] == pytest.approx(clean, abs=0.002)


def test_wrong_areas_are_named_and_the_size_metrics_repaired():
    truth, results = run(0)
    for annotation in truth["annotations"]:
        annotation["area"] = 0
    (cause,) = trials.diagnosed(truth, results).causes
    for annotation in truth["annotations"]:
        annotation["area"] = annotation["bbox"][2] * annotation["bbox"][3]
    assert cause.cause == "area-disagrees-with-box"
    assert cause.repaired == refmap.evaluate(refmap.from_coco(truth, results)).metrics


def with_masks(seed):
    truth, results = run(seed, images=20)
    for record in [*truth["annotations"], *results]:
        x, y, w, h = record["bbox"]
        record["segmentation"] = [[x, y, x + w, y, x + w, y + h, x + w / 2, y + h]]
    return truth, results


@pytest.mark.parametrize(
    "garble", [garblings.class_shuffle, garblings.backwards_scores, garblings.all_crowd]
)
def test_under_a_mask_protocol_the_other_families_are_undone(garble):
    truth, results = with_masks(0)
    clean = trials.ap(truth, results, "coco-segm")
    garble(np.random.default_rng(0), truth, results)
    cause = trials.diagnosed(truth, results, "coco-segm").causes[0]
    assert cause.repaired["AP"] == pytest.approx(clean, abs=1e-12)


def test_under_a_mask_protocol_wrong_boxes_are_no_cause():
    truth, results = with_masks(0)
    garblings.one_scale(np.random.default_rng(0), truth, results)
    assert names(trials.diagnosed(truth, results, "coco-segm")) == []


def test_under_a_mask_protocol_shifted_ids_are_undone():
    truth, results = with_masks(0)
    clean = trials.ap(truth, results, "coco-segm")
    garblings.image_rotation(np.random.default_rng(0), truth, results)
    cause = trials.diagnosed(truth, results, "coco-segm").causes[0]
    assert cause.repaired["AP"] == pytest.approx(clean, abs=1e-12)


def test_one_image_with_many_objects_is_enough():
    truth, results = run(0, images=1, objects=40)
    garblings.one_scale(np.random.default_rng(0), truth, results)
    assert names(trials.diagnosed(truth, results))[0] == "boxes-in-resized-scale"


def test_one_chance_match_does_not_silence_the_notice():
    truth, results = run(0)
    garblings.fractions(np.random.default_rng(1), truth, results)
    assert [one.code for one in notices(refmap.from_coco(truth, results))] == ["nothing-matched"]
    results.append({**truth["annotations"][0], "score": 0.5})
    assert [one.code for one in notices(refmap.from_coco(truth, results))] == ["looks-garbled"]


def test_evaluate_says_nothing_of_weak_models():
    for _, truth, results in trials.weak_runs(12):
        said = [one.message for one in notices(refmap.from_coco(truth, results))]
        assert [message for message in said if not message.startswith("No score is below")] == []


COCO, TRUTH = "coco-val2014-100", "instances_val2014_100.json"


@pytest.mark.parametrize(
    ("folder", "truth", "found", "protocol", "options"),
    [
        ("voc2007-test", "VOC2007", "dets-yolov2-260ep", "voc2007", {}),
        (COCO, TRUTH, "instances_val2014_fakebbox100_results.json", "coco", {}),
        (COCO, TRUTH, "instances_val2014_fakesegm100_results.json", "coco-segm", {}),
        (
            "coco-keypoints",
            "example_coco_val.json",
            "example_coco_preds.json",
            "coco-keypoints",
            {},
        ),
        ("cartucho-85", "ground-truth", "detection-results", "voc2012", {}),
        ("cartucho-85", "ground-truth", "detection-results", "coco", {}),
        (
            "padilla-7",
            "groundtruths",
            "detections",
            "voc2012",
            {"truth_boxes": "xywh", "detections_boxes": "xywh"},
        ),
        ("padilla-toy", "gts_coco_format", "dets_coco_format", "coco", {}),
        ("yolo-teeth", "", "predictions.json", "yolov5", {"image_sizes": "image_sizes.csv"}),
    ],
)
def test_a_published_run_has_no_cause(data, folder, truth, found, protocol, options):
    folder = data / folder
    options = {key: folder / v if key == "image_sizes" else v for key, v in options.items()}
    diagnosis = diagnose((folder / truth, folder / found), protocol, **options)
    assert set(names(diagnosis)) <= {"score-cut-off"}
