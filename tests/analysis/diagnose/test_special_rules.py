"""Each special rule of the search, on a run that gets a wrong answer without it."""

import json
from dataclasses import replace

import numpy as np
import pytest

import refmap
from tests.analysis.diagnose import garblings, trials
from tests.analysis.diagnose.runs import run


def causes(truth, results):
    return [cause.cause for cause in trials.diagnosed(truth, results).causes]


def test_a_run_that_stopped_early_is_seen_though_the_detector_finds_little():
    truth, results = run(0, images=30, objects=1, recall=1, strays=0, classes=1)
    last = truth["images"][19]["id"]
    results = [record for record in results if record["image_id"] <= last]
    assert causes(truth, results)[0] == "results-for-some-images"


def test_an_offset_is_found_where_all_objects_are_of_one_class():
    truth, results = run(0, images=10, classes=1)
    garblings.class_offset(np.random.default_rng(0), truth, results)
    assert causes(truth, results) == ["class-offset"]


def test_a_class_whose_objects_other_classes_outscore_is_renumbered_too():
    truth, results = run(0, images=25, classes=4, confusion=0)
    ids = [category["id"] for category in truth["categories"]]
    first, *_, second = sorted(ids, key=[one["category_id"] for one in truth["annotations"]].count)
    of_first = [record for record in results if record["category_id"] == first]
    results += [{**one, "category_id": second, "score": one["score"] + 0.01} for one in of_first]
    clean = trials.ap(truth, results)
    garblings.class_shuffle(np.random.default_rng(0), truth, results)
    assert trials.diagnosed(truth, results).causes[0].repaired["AP"] == pytest.approx(clean)


def test_one_image_of_unknown_size_does_not_hide_a_resize():
    truth, results = run(0, images=15)
    garblings.stretch(np.random.default_rng(0), truth, results)
    del truth["images"][0]["width"], truth["images"][0]["height"]
    assert "stretched" in trials.diagnosed(truth, results).causes[0].summary


@pytest.mark.slow
def test_backward_scores_do_not_hide_a_scale_behind_many_false_positives():
    truth, results = run(0, images=40, strays=20)
    for garble in garblings.one_scale, garblings.backwards_scores:
        garble(np.random.default_rng(0), truth, results)
    assert causes(truth, results) == ["scores-ranked-backwards+boxes-in-resized-scale"]


def test_a_detector_that_is_two_pixels_off_is_not_garbled():
    truth, results = run(0, images=30, noise=0.01)
    for record in results:
        record["bbox"][0] += 2
    assert causes(truth, results) == []


def test_scores_that_only_thin_out_were_not_cut():
    truth, results = run(0, images=20, strays=0, recall=0.7)
    assert min(record["score"] for record in results) > 0.1
    assert causes(truth, results) == []


def test_eight_images_confirm_other_names_if_most_objects_are_then_found():
    truth, results = run(0, images=8, objects=4)
    garblings.other_prefixes(None, truth, results)
    assert causes(truth, results) == ["image-names-differ"]


@pytest.mark.slow
def test_on_cocos_images_an_offset_on_some_of_them_is_no_fitted_numbering(data):
    names = trials.TRUTH, "instances_val2014_fakebbox100_results.json"
    truth, results = (json.loads((data / trials.COCO / name).read_bytes()) for name in names)
    garblings.on_some_images(garblings.class_offset)(np.random.default_rng(8), truth, results)
    assert causes(truth, results) == ["class-offset+on-some-images"]


@pytest.mark.slow
def test_backward_scores_are_found_where_the_worst_detections_suggest_other_classes(data):
    folder = data / "yolo-teeth"
    teeth = refmap.load(folder, folder / "predictions.json", image_sizes=folder / "image_sizes.csv")
    backward = replace(teeth.detections, score=1 - teeth.detections.score)
    found = refmap.diagnose(replace(teeth, detections=backward), "coco")
    assert [cause.cause for cause in found.causes] == ["scores-ranked-backwards"]
