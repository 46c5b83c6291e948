"""``refmap compare``. The numbers are those that each tool gave on Cartucho's 85 images."""

import json

import pytest

AP50 = {
    0.316965: ["voc2007", "detectron2-voc2007", "mmdet-voc2007"],
    0.310477: ["voc2012", "detectron2-voc2012", "cartucho", "padilla"],
    0.311953: ["coco"],
    0.310297: ["mmdet", "tutorial", "tf-pascal"],
    0.244971: ["darknet"],
    0.311651: ["torchmetrics"],
    0.485157: ["yolov5", "yolov5-6.0"],
    0.313283: ["yolov7"],
    0.309914: ["ultralytics-8.4.37", "ultralytics-8.4.176"],
}


@pytest.fixture
def compare(cli, data):
    files = data / "cartucho-85/ground-truth", data / "cartucho-85/detection-results"
    return lambda *options: cli("compare", *files, *options)


def test_each_protocol_gives_its_tools_number(compare):
    expected = {name: value for value, names in AP50.items() for name in names}
    values = json.loads(compare("--json").stdout)["values"]
    assert {name: values[name] for name in expected} == pytest.approx(expected, abs=5e-7)
    text = compare().stdout
    rows = [line.split()[:2] for line in text.splitlines()]
    assert all([name, str(value)] in rows for name, value in expected.items())
    assert "from darknet to yolov5" in text


def test_the_ramp_is_nearly_all_of_the_gap_from_voc_to_yolov5(compare):
    options = "--from", "voc2012", "--to", "yolov5", "--metric", "AP50"
    text, found = compare(*options).stdout, json.loads(compare(*options, "--json").stdout)
    assert "from 0.310477 under voc2012 to 0.485157 under yolov5" in text
    assert "The largest step is ramp: nearly all" in text
    assert "depend on their order" in text
    steps = {step["convention"]: step["delta"] for step in found["steps"]}
    assert steps["ramp"] == pytest.approx(0.485157 - 0.309914, abs=1e-6)
    assert sum(steps.values()) == pytest.approx(0.485157 - 0.310477, abs=1e-6)


def test_a_setting_applies_to_every_protocol(compare):
    run = compare("--set", "ramp=false", "--json")
    assert json.loads(run.stdout)["values"]["yolov5"] == pytest.approx(0.309914, abs=5e-7)


def test_the_detections_behind_a_step_are_shown(compare):
    text = compare("--from", "voc2012", "--to", "mmdet").stdout
    assert "true positive  false positive" in text


def test_half_a_pair_is_bad_usage(compare):
    run = compare("--from", "coco")
    assert (run.exit_code, run.stdout) == (2, "")
