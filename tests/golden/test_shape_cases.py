"""Masks and keypoints: COCO's own samples, and inputs written after public bug reports."""

import json
from pathlib import Path

import pytest

from refmap import get_protocol, load

CASES = Path(__file__).with_name("shape-cases")
PEER = "pycocotools_2.0.11"
# What pycocotools 2.0.11 gives. COCO publishes the first as 0.320.
MASKS = [
    *(0.3195452758576433, 0.5622883972521636, 0.29892653412086784, 0.3873740315997837),
    *(0.31018272403369485, 0.3269339071005138, 0.2682297225711534, 0.41544868114906375),
    *(0.4168394992198818, 0.4694498622754236, 0.37675922666197265, 0.3814715099715099),
]
KEYPOINTS = [
    *(0.8608896054440609, 0.993145468392993, 0.9108910891089109, 0.7755775577557756),
    *(0.9372524752475248, 0.875, 1.0, 0.9166666666666666, 0.78, 0.9428571428571428),
]
SAMPLES = {
    "coco-segm": (
        "coco-val2014-100/instances_val2014_100.json",
        "coco-val2014-100/instances_val2014_fakesegm100_results.json",
        MASKS,
    ),
    "coco-keypoints": (
        "coco-keypoints/example_coco_val.json",
        "coco-keypoints/example_coco_preds.json",
        KEYPOINTS,
    ),
}


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.slow
def test_cocos_samples_give_the_numbers_of_pycocotools(data, engine, name):
    truth, results, expected = SAMPLES[name]
    dataset, protocol = load(data / truth, data / results), get_protocol(name)
    assert list(engine(dataset, protocol).metrics.values()) == pytest.approx(expected, abs=1e-12)
    for rows in dataset.truths, dataset.detections:
        assert rows.shapes[protocol.shape].notices == ()


@pytest.mark.parametrize("name", SAMPLES)
def test_results_without_boxes_get_the_one_task_that_they_can_mean(data, cli, name):
    truth, results, expected = SAMPLES[name]
    run = cli("evaluate", data / truth, data / results, "--json")
    assert json.loads(run.stdout)["metrics"]["AP"] == pytest.approx(expected[0], abs=1e-12)
    assert json.loads(run.stdout)["protocol"]["name"] == name
    assert json.loads(run.stdout)["protocol_reason"] in run.stderr


def run_case(cli, name, *options):
    folder = CASES / name
    case = json.loads((folder / "case.json").read_text())
    files = folder / "gt.json", folder / "dt.json"
    protocol = f"coco-{case['settings']['iouType']}"
    return case, cli("evaluate", *files, "--protocol", protocol, "--json", *options)


def numbers(run):
    metrics = json.loads(run.stdout)["metrics"].values()
    return pytest.approx([-1 if value is None else value for value in metrics], abs=1e-12)


@pytest.mark.parametrize(
    ("name", "code", "words"),
    [
        ("keypoint-truth-as-results", "all-zero-keypoints", "$[0]: its keypoints are all zero"),
        ("polygon-of-every-pixel", "polygon-smaller-than-area", "seem to list every pixel"),
        ("polygon-of-two-points", "two-point-polygon", "$.annotations[0] (id 1)"),
        ("row-major-rle", "mask-outside-box", "agree if the runs are read by rows"),
    ],
)
def test_a_case_with_one_reading_gets_its_numbers_and_its_cause(cli, name, code, words):
    case, run = run_case(cli, name)
    expected = case["repaired"][PEER] if "exception" in case[PEER] else case[PEER]
    assert numbers(run) == list(expected.values())
    notices = {notice["code"]: notice["message"] for notice in json.loads(run.stdout)["notices"]}
    assert words in notices[code]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("mask-size-mismatch", "$[0]: the mask is 36x64 and its image 72x128"),
        ("six-keypoints", "give the protocol 6 sigmas"),
    ],
)
def test_a_case_that_cannot_be_scored_is_refused_with_its_cause(cli, name, words):
    _, run = run_case(cli, name)
    assert run.exit_code == 2
    assert words in " ".join(run.stderr.split())


def test_six_keypoints_are_scored_with_six_sigmas(cli):
    case, run = run_case(cli, "six-keypoints", "--set", f"sigmas={','.join(['0.05'] * 6)}")
    assert numbers(run) == list(case["repaired"][PEER].values())
