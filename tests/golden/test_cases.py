"""Scenes from public bug reports. Each `case.json` derives its right outcome."""

import json
from fractions import Fraction
from pathlib import Path

import pytest

from refmap.api import evaluate
from refmap.formats.load import load
from refmap.formats.protocol_file import changed
from refmap.lookup import get_protocol

CASES = Path(__file__).parent / "cases"
NAMES = sorted(path.name for path in CASES.iterdir())
SETTINGS = {"max-dets-without-100": {"caps": [1, 10, 300]}}
PROTOCOLS = {"voc-difficult": "voc2007"}


def inputs(name):
    return CASES / name / "gt.json", CASES / name / "dt.json"


def right_values(name):
    exact = json.loads((CASES / name / "case.json").read_text("utf-8"))["exact"]
    return {metric.removeprefix("VOC_"): Fraction(value) for metric, value in exact.items()}


@pytest.fixture
def printed(cli):
    def run(*arguments):
        done = cli("evaluate", *arguments, "--json")
        assert done.exit_code == 0, done.stderr
        document = json.loads(done.stdout)
        document["notices"] = {notice["code"]: notice["message"] for notice in document["notices"]}
        assert all(f"[{code}]" in done.stderr for code in document["notices"])
        return document

    return run


@pytest.mark.parametrize("name", NAMES)
def test_each_reported_case_has_its_right_value_in_fractions(name):
    protocol = changed(get_protocol(PROTOCOLS.get(name, "coco")), SETTINGS.get(name, {}))
    metrics = evaluate(load(*inputs(name)), protocol, exact=True).metrics
    right = right_values(name)
    assert {metric: metrics[metric] for metric in right} == right


@pytest.mark.parametrize("name", NAMES)
def test_the_command_prints_the_right_value_of_each_reported_case(printed, name):
    settings = [f"--set={key}={value}" for key, value in SETTINGS.get(name, {}).items()]
    metrics = printed(*inputs(name), "--protocol", PROTOCOLS.get(name, "coco"), *settings)[
        "metrics"
    ]
    for metric, value in right_values(name).items():
        assert metrics[metric] == pytest.approx(float(value), abs=1e-12)


@pytest.mark.parametrize(
    ("name", "code", "words"),
    [
        ("annotation-id-zero", "annotation-id-zero", "$.annotations[0]"),
        ("duplicate-annotation-ids", "duplicate-annotation-ids", "[0] and $.annotations[1]"),
        ("ignore-flag-overwritten", "ignore-flag-unread", "no effect"),
        ("class-without-objects", "classes-without-truth", "1 detection was never scored"),
        ("max-dets-without-100", "detections-capped", "cut 1 detection"),
        ("voc-difficult", "difficult-flag-unread", "2 objects"),
    ],
)
def test_what_moves_a_reported_number_gets_its_notice(printed, name, code, words):
    assert words in printed(*inputs(name))["notices"][code]


def test_classes_without_objects_are_undefined_and_not_zero(printed):
    per_class = printed(*inputs("class-without-objects"))["per_class"]
    assert [row["AP"] is None for row in per_class.values()] == [False, True, True]


def test_a_cap_other_than_100_names_its_metric(printed):
    metrics = printed(*inputs("max-dets-without-100"), "--set", "caps=1,10,300")["metrics"]
    assert (metrics["AR300"], "AR100" in metrics) == (1, False)


def test_no_detections_score_zero_where_there_is_truth_and_nothing_elsewhere(printed):
    document = printed(*inputs("no-detections"))
    assert set(document["undefined"]) == {"APm", "APl", "ARm", "ARl"}
    assert set(document["metrics"].values()) == {0, None}


def test_integer_ids_reverse_the_tie_that_string_ids_win(printed, tmp_path):
    for path in inputs("string-image-ids"):
        numbered = path.read_text("utf-8").replace('"9"', "9").replace('"10"', "10")
        (tmp_path / path.name).write_text(numbered, "utf-8")
    assert printed(tmp_path / "gt.json", tmp_path / "dt.json")["metrics"]["AP"] == 0.5


@pytest.mark.parametrize(
    ("difficult", "value"), [("competes", "1"), ("unread", "2/3")], ids=["read", "counted"]
)
def test_difficult_objects_in_voc_files_are_neither_found_nor_missed(printed, difficult, value):
    folder = CASES / "voc-difficult" / "voc"
    options = "--protocol", "voc2012", "--exact", "--set", f"difficult={difficult}"
    assert printed(folder, folder / "results", *options)["exact"]["AP"] == value
