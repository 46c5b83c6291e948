"""Audits that take seconds each. Published numbers are their authors'."""

import pytest

from refmap.analysis.audit.audit import audit
from refmap.analysis.variants.mistakes import MISTAKES
from refmap.analysis.variants.variant import Variant, run
from refmap.formats.load import load
from refmap.lookup import applicable, get_protocol
from tests.analysis.variants.test_measure import CASES, assert_shared_work_changes_nothing
from tests.cluttered import cluttered, with_ids


@pytest.mark.parametrize(("claim", "protocol"), [("72.19", "voc2007"), ("74.39", "voc2012")])
def test_the_numbers_of_yolov2_on_voc2007_are_explained(data, claim, protocol):
    folder = data / "voc2007-test"
    dataset = load(folder / "VOC2007/Annotations", folder / "dets-yolov2-260ep")
    assert audit(dataset, claim).matches[0].variant.label == protocol


def test_a_number_from_ultralytics_is_explained(data):
    folder = data / "yolo-teeth"
    dataset = load(
        folder / "test/labels",
        folder / "predictions.json",
        names=folder / "data.yaml",
        image_sizes=folder / "image_sizes.csv",
        class_offset=-1,
    )
    assert audit(dataset, "0.9459").matches[0].variant.label == "yolov5"


def test_the_summary_that_coco_publishes_is_that_of_coco(data):
    folder = data / "coco-val2014-100"
    dataset = load(
        folder / "instances_val2014_100.json",
        folder / "instances_val2014_fakebbox100_results.json",
    )
    found = audit(dataset, (folder / "val2014_fake_eval_res.txt").read_text())
    assert (len(found.claims), found.matches[0].variant.label) == (12, "coco")


def test_an_invented_six_digit_number_is_refused(data):
    dataset = load(data / "cartucho-85/ground-truth", data / "cartucho-85/detection-results")
    assert audit(dataset, "0.313579").matches == ()


@pytest.mark.parametrize("entry", MISTAKES, ids=lambda entry: entry.label)
def test_a_number_made_with_a_mistake_is_traced_back_to_it(entry):
    # Disjoint boxes, which overlap if their sides are not clamped or are read as sizes.
    diagonal = [[0, 0, 9, 9]], [[20, 20, 29, 29, 0, 0.9]]
    far_out = [[100, 0, 110, 10, 1]], [[120, 0, 130, 10, 1, 0.9]]
    dataset = cluttered(2, images=20, more=[diagonal, far_out])
    ids = range(len(dataset.truths))
    if entry.name == "annotation-id-zero":
        hit = run(dataset, Variant("coco", get_protocol("coco"))).matches["", 0.5]
        dataset = with_ids(dataset, [i - hit.truth[hit.outcome == 0][0] for i in ids])
    if entry.name == "duplicate-annotation-ids":
        dataset = with_ids(dataset, [1 + i % 80 for i in ids])
    name, metric = entry.scene.protocol, entry.scene.metric
    variant = Variant(name, get_protocol(name), mistakes=(entry,))
    found = audit(dataset, f"{metric}={run(dataset, variant).metrics[metric]:.8f}")
    assert [match.group for match in found.matches if match.variant == variant] == [1]


@pytest.mark.parametrize("seed", range(10, 13))
@pytest.mark.parametrize("case", CASES)
def test_shared_work_changes_no_value_under_any_protocol(case, seed):
    assert_shared_work_changes_nothing(case, seed, applicable(cluttered(0)))
