"""Masks, LVIS and rotated boxes. Expected values are worked out on paper, or are the tools' own."""

import json

import pytest

from refmap.analysis.audit.audit import audit
from refmap.analysis.compare.compare import compare
from refmap.formats.load import from_coco, load


@pytest.fixture
def lvis(data):
    case = data.parent / "cases/lvis-scored-as-coco"
    return load(case / "gt.json", case / "dt.json"), json.loads((case / "case.json").read_text())


def claims_of(metrics):
    return [f"{name}={metrics[name]:.4f}" for name in ("AP", "AP50", "APs")]


def test_an_lvis_set_that_was_scored_as_coco_is_named(lvis):
    dataset, case = lvis
    found = audit(dataset, claims_of(case["coco_rules"]["pycocotools_2.0.11"]))
    assert found.matches[0].description == "coco"
    assert any(
        "LVIS set scored as COCO" in n.message and "0.806161" in n.message for n in found.notices
    )
    assert audit(dataset, claims_of(case["lvis_0.5.3"])).matches[0].description == "lvis"


def test_the_gap_from_coco_to_lvis_lies_in_the_unverified_detections(lvis):
    gap = compare(lvis[0], from_protocol="coco", to_protocol="lvis", metric="AP")
    moving = {step.convention for step in gap.steps if abs(step.delta) > 1e-9}
    assert moving == {"verified_only", "not_exhaustive"}
    assert gap.to_value == pytest.approx(lvis[1]["lvis_0.5.3"]["AP"])


def test_sizes_from_the_masks_are_detectron2s_convention_and_no_mistake():
    def record(x, **more):
        square = [[x, 0, x + 10, 0, x + 10, 10, x, 10]]
        return {"image_id": 1, "category_id": 1, "segmentation": square, **more}

    truth = {
        "images": [{"id": 1, "width": 200, "height": 200}],
        "categories": [{"id": 1, "name": "cat"}],
        "annotations": [record(0, id=1, bbox=[0, 0, 10, 10], area=100, iscrowd=0)],
    }
    # The false detection is first. Its box is large, but its mask is small, and halves APs.
    results = [
        record(50, bbox=[50, 0, 100, 100], score=0.9),
        record(0, bbox=[0, 0, 10, 10], score=0.8),
    ]
    claims = ["segm/AP=50.00", "segm/APs=50.00", "segm/ARs=100.00"]
    first = audit(from_coco(truth, results), claims).matches[0]
    assert (first.description, first.mistakes) == ("coco-segm with detection_size=shape", [])
    assert "Detectron2" in first.notes[0]


@pytest.fixture
def turned(tmp_path):
    """A square and the same square turned by 45 degrees: IoU 0.707, and ProbIoU 0.9995."""
    files = {
        "labelTxt/P1.txt": "10 10 30 10 30 30 10 30 plane 0",
        "results/Task1_plane.txt": "P1 0.9 20 5.858 34.142 20 20 34.142 5.858 20",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text)
    return load(tmp_path / "labelTxt", tmp_path / "results")


def test_what_probiou_adds_over_true_iou_has_a_row(turned):
    found = compare(turned, metric="AP")
    # A perfect curve has a trapezoid AP of 0.995, here at ten thresholds or at five.
    assert found.values["ultralytics-obb"] == pytest.approx(0.995)
    assert found.values["ultralytics-obb with polygon_overlap=iou"] == pytest.approx(0.995 / 2)
    assert "coco" not in found.comparable


def test_the_output_of_the_dota_devkit_is_traced_to_it(turned):
    log = "classname: plane\nap:  1.0000000000000002\nmap: 1.0000000000000002\n"
    assert audit(turned, log).matches[0].description == "dota"
