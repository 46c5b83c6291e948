"""Runs that an audit can easily blame on the wrong cause. Each ``case.json`` has the right one."""

import json
from pathlib import Path

import pytest

CASES = Path(__file__).parent / "faults/verdicts"


@pytest.fixture
def audited(cli, monkeypatch):
    def run(name, edit=lambda argument: argument):
        monkeypatch.chdir(CASES / name)
        arguments = json.loads(Path("case.json").read_text())["arguments"]
        done = cli(*map(edit, arguments), "--json")
        found = json.loads(done.stdout)
        assert (done.exit_code, found["verdict"]) == (0, "match")
        assert not any(match["mistakes"] for match in found["matches"])
        return found, found["matches"][0]

    return run


def test_another_iou_threshold_is_not_blamed_on_the_layout_of_the_boxes(audited):
    found, first = audited("iou-0.4-blamed-on-box-layout")
    assert (first["protocol"], first["changes"]) == ("cartucho", {"thresholds": [0.4]})
    low, high = first["fitted"]["thresholds"]
    assert low < 0.4 < 0.45 <= high < 0.5
    assert f"IoU threshold between {low:g} and {high:g}" in found["summary"]


def test_exact_counts_at_an_unusual_threshold_are_strong_evidence(audited):
    found, first = audited("iou-0.1-exact-fit-rejected")
    assert (first["protocol"], first["changes"]) == ("cartucho", {"thresholds": [0.1]})
    assert (first["value"], found["strength"]) == (pytest.approx(0.792007, abs=5e-7), "strong")


@pytest.mark.slow
def test_f1_may_be_that_of_the_mean_precision_and_recall(audited):
    _, first = audited("f1-of-mean-p-and-r")
    assert first["description"] == "yolov5 on the 4 images that have detections"


def test_sixteen_digits_match_where_four_do(audited):
    _, long = audited("full-precision-results-dict")
    _, short = audited("full-precision-results-dict", lambda a: a[:-12] if len(a) > 19 else a)
    assert long["description"] == short["description"] == "yolov5"


@pytest.mark.slow
def test_the_spelling_of_a_metric_changes_nothing(audited):
    spellings = {"mAP@0.5=0.5626": "mAP50=0.5626", "mAP@0.5:0.95=0.4120": "mAP50-95=0.4120"}
    found, first = audited("metric-spelling-changes-verdict")
    other, _ = audited("metric-spelling-changes-verdict", lambda a: spellings.get(a, a))
    assert first["description"] == "yolov5"
    assert (found["matches"], found["summary"]) == (other["matches"], other["summary"])


def test_an_input_size_is_named_only_with_the_others_that_fit(audited):
    found, first = audited("imgsz-stated-as-fact")
    assert (first["description"], first["changes"]) == ("yolov5", {})
    assert "640 or 1280" in first["notes"][0]
    assert "640" not in found["summary"]


def test_the_split_beside_voc_annotations_is_no_mistake(audited):
    found, first = audited("voc-image-set-not-used")
    assert first["description"] == "cartucho"
    assert any("ImageSets/Main/test.txt" in notice["message"] for notice in found["notices"])
