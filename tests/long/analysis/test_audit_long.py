"""Audits that take seconds each. Published numbers are their authors'."""

import pytest

from refmap.analysis.audit.audit import audit
from refmap.formats.load import load
from refmap.lookup import applicable
from tests.analysis.variants.test_measure import CASES, assert_shared_work_changes_nothing
from tests.cluttered import cluttered


@pytest.mark.parametrize(("claim", "protocol"), [("72.19", "voc2007"), ("74.39", "voc2012")])
def test_the_numbers_of_yolov2_on_voc2007_are_explained(data, claim, protocol):
    folder = data / "voc2007-test"
    dataset = load(folder / "VOC2007/Annotations", folder / "dets-yolov2-260ep")
    assert audit(dataset, claim).matches[0].description == protocol


def test_a_number_from_ultralytics_is_explained(data):
    folder = data / "yolo-teeth"
    dataset = load(
        folder / "test/labels",
        folder / "predictions.json",
        names=folder / "data.yaml",
        image_sizes=folder / "image_sizes.csv",
        class_offset=-1,
    )
    assert audit(dataset, "0.9459").matches[0].description == "yolov5"


def test_the_summary_that_coco_publishes_is_that_of_coco(data):
    folder = data / "coco-val2014-100"
    dataset = load(
        folder / "instances_val2014_100.json",
        folder / "instances_val2014_fakebbox100_results.json",
    )
    found = audit(dataset, (folder / "val2014_fake_eval_res.txt").read_text())
    assert (len(found.claims), found.matches[0].description) == (12, "coco")


def test_an_invented_six_digit_number_is_refused(data):
    dataset = load(data / "cartucho-85/ground-truth", data / "cartucho-85/detection-results")
    assert audit(dataset, "0.313579").matches == ()


@pytest.mark.parametrize("seed", [10])
@pytest.mark.parametrize("case", CASES)
def test_shared_work_changes_no_value_under_any_protocol(case, seed):
    assert_shared_work_changes_nothing(case, seed, applicable(cluttered(0)))
