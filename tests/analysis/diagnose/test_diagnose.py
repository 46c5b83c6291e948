"""Garbled runs get their clean AP back, and sound ones get no cause.

A clean AP is that of the run before the test garbled it. The cases' values are pycocotools'.
"""

import json
from collections import Counter
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest

import refmap
from refmap.analysis.diagnose.diagnose import diagnose
from refmap.kernel.dataset import Detections
from tests.analysis.diagnose import garblings, trials
from tests.analysis.diagnose.runs import run

CASES = Path(__file__).parent / "cases"
SINGLES = [garble for family in garblings.FAMILIES for garble in family]


def notices(dataset, protocol="coco"):
    return trials.notices(dataset, protocol)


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


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_two_garblings_are_undone_as_one_cause(seed):
    assert trials.not_restored(seed, trials.random_pair(seed)) is None


@pytest.mark.slow
@pytest.mark.parametrize("garble", garblings.ONLY_NAMED, ids=lambda garble: garble.__name__)
def test_what_cannot_be_undone_is_named(garble):
    assert trials.not_named(1, garble) is None


@pytest.mark.parametrize("garble", garblings.PARTIAL, ids=lambda garble: garble.__name__)
def test_a_garbling_of_only_some_images_is_undone_there(garble):
    assert trials.not_restored_on_some_images(0, garble) is None


@pytest.mark.parametrize("seed", range(84, 90))
def test_a_bad_model_is_not_a_garbled_one(seed):
    assert trials.false_causes(seed) is None


@pytest.mark.slow
def test_loose_boxes_get_a_notice_and_no_cause():
    found = trials.diagnosed(*run(0, images=15, bias=(-0.75, -0.75, 1.5, 1.5)))
    assert (names(found), [one.code for one in found.notices]) == ([], ["loose-boxes"])


def test_sizes_that_are_read_as_corners_in_both_files_are_not_swapped_corners():
    truth, results = run(0, images=15, largest=0.1)
    for record in [*truth["annotations"], *results]:
        x, y, w, h = record["bbox"]
        record["bbox"] = [x, y, w - x, h - y]
    assert not any("swapped" in name for name in names(trials.diagnosed(truth, results)))


def test_a_detectors_own_bias_is_not_a_frame():
    assert names(trials.diagnosed(*run(0, bias=(0.12, 0.12, 0, 0)))) == []


def test_a_detector_of_one_class_did_not_skip_the_other_images():
    truth, results = run(0, images=80, objects=1.5, confusion=0, strays=0)
    first = truth["categories"][0]["id"]
    results = [record for record in results if record["category_id"] == first]
    assert set(names(trials.diagnosed(truth, results))) <= {"score-cut-off"}


def test_two_exchanged_classes_among_many_are_put_back_and_no_others():
    truth, results = run(0, images=100, classes=60, confusion=0.3)
    counts = Counter(annotation["category_id"] for annotation in truth["annotations"])
    clean, (a, b) = trials.ap(truth, results), (one for one, _ in counts.most_common(2))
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


@pytest.mark.slow
def test_where_images_are_alike_garbled_boxes_are_not_blamed_on_their_ids(data):
    """In these X-rays of teeth, the detections of any image lie on some objects of the next."""
    teeth = refmap.load(
        data / "yolo-teeth",
        data / "yolo-teeth" / "predictions.json",
        image_sizes=data / "yolo-teeth" / "image_sizes.csv",
    )
    true = teeth.truths
    box = true.box - np.tile(true.box[:, 2:] - true.box[:, :2], 2) / 2
    columns = {name: getattr(true, name) for name in ("image", "label", "form", "record")}
    found = Detections(**columns, box=box, score=np.random.default_rng(0).random(len(true)))
    garbled = replace(teeth, detections=found)
    (notice,) = notices(garbled)
    assert "image ids" not in notice.message
    assert diagnose(garbled).causes[0].repaired["AP"] == pytest.approx(1)


def test_mostly_negative_sizes_point_to_the_layout_even_if_too_few_to_repair():
    truth, results = run(0, images=2, objects=2, strays=2)
    for record in results:
        record["bbox"][2] *= -1
    assert names(trials.diagnosed(truth, results)) == ["boxes-in-another-layout"]


def for_protocol(protocol):
    """A sound run with what the protocol reads: shapes, or lists of the classes looked for."""
    truth, results = run(0, images=20)
    for record in [*truth["annotations"], *results]:
        x, y, w, h = record["bbox"]
        outline = [x, y, x + w, y, x + w, y + h, x + w / 2, y + h]
        record |= {"coco-segm": {"segmentation": [outline]}, "dota": {"polygon": outline}}.get(
            protocol, {}
        )
    if protocol in ("lvis", "open-images"):
        for category in truth["categories"]:
            category["frequency"] = "rcf"[category["id"] % 3]
        for image in truth["images"]:
            present = {
                a["category_id"] for a in truth["annotations"] if a["image_id"] == image["id"]
            }
            absent = [c["id"] for c in truth["categories"] if c["id"] not in present]
            image |= {"neg_category_ids": absent[::2], "not_exhaustive_category_ids": []}
    return truth, results


NOT_BOXES = [garblings.class_shuffle, garblings.image_rotation, garblings.backwards_scores]


@pytest.mark.parametrize(
    ("protocol", "garble"),
    [
        *product(["coco-segm", "dota", "lvis", "open-images"], NOT_BOXES),
        *product(["lvis", "open-images"], [garblings.one_scale, garblings.class_offset]),
        ("coco-segm", garblings.all_crowd),
    ],
    ids=lambda one: getattr(one, "__name__", one),
)
def test_under_other_protocols_a_garbling_is_undone(protocol, garble):
    truth, results = for_protocol(protocol)
    clean = trials.ap(truth, results, protocol)
    garble(np.random.default_rng(0), truth, results)
    cause = trials.diagnosed(truth, results, protocol).causes[0]
    assert cause.repaired["AP"] == pytest.approx(clean, abs=1e-12)


@pytest.mark.parametrize("protocol", ["lvis", "open-images"])
def test_under_other_protocols_a_sound_run_has_no_cause(protocol):
    assert names(trials.diagnosed(*for_protocol(protocol), protocol)) == []


@pytest.mark.parametrize("protocol", ["coco-segm", "dota"])
def test_where_shapes_are_scored_wrong_boxes_are_no_cause(protocol):
    truth, results = for_protocol(protocol)
    garblings.one_scale(np.random.default_rng(0), truth, results)
    assert names(trials.diagnosed(truth, results, protocol)) == []


def test_polygons_at_another_scale_are_named_and_not_blamed_on_the_split():
    truth, results = for_protocol("dota")
    for record in results:
        record["polygon"] = [number / 2 for number in record["polygon"]]
        del record["bbox"]
    (cause,) = trials.diagnosed(truth, results, "dota").causes
    assert (cause.cause, cause.parameters["scale"]) == ("shapes-in-another-frame", 0.5)


@pytest.mark.parametrize(
    ("scene", "expected"),
    [
        ({"images": 5, "strays": 3}, []),
        ({"noise": 0.02, "confusion": 0, "strays": 0}, []),
        ({}, ["looks-garbled"]),
    ],
    ids=["small", "no false positive", "a real run"],
)
def test_equal_scores_raise_the_notice_only_where_a_ranking_is_missed(scene, expected):
    truth, results = run(0, **scene)
    garblings.constant_scores(None, truth, results)
    assert [one.code for one in notices(refmap.from_coco(truth, results))] == expected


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


@pytest.mark.slow
@pytest.mark.parametrize("published", trials.PUBLISHED[:4], ids=lambda one: one[0])
def test_a_published_run_has_no_cause(data, published):
    assert trials.alarms_on(data, *published) == []
