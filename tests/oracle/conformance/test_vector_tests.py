"""The one line in an implementer's pytest file, and their file of deviations."""

import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from refmap.exceptions import InputError
from refmap.oracle.conformance.deviations import read_deviations
from refmap.oracle.conformance.vector_tests import vector_tests
from refmap.oracle.conformance.vectors import vectors_for
from refmap.protocols import VOC2012
from tests.oracle.conformance.test_vectors import validator

HEADER = {"format": "refmap-deviations", "format_version": 1}
SUITE = f"""
import sys
sys.path.insert(0, {str(Path(__file__).parents[3])!r})
from refmap.oracle.conformance.vector_tests import vector_tests
from dataclasses import replace
from refmap import reference
from refmap.protocols import VOC2012

def right(truth, detections):
    return reference.evaluate(truth, detections, VOC2012)

def strict(truth, detections):
    return reference.evaluate(truth, detections, replace(VOC2012, threshold_test="above"))

test_right = vector_tests(right, "voc2012", odd_input=True)
test_child = vector_tests("test_suite:right", "voc2012", unsupported=["crowd"])
test_strict = vector_tests(strict, "voc2012")
test_accepted = vector_tests(strict, "voc2012", accept="accepted.json", unsupported=["crowd"])
test_misnamed = vector_tests(lambda truth, detections: dict(mAP=1), "voc2012")
test_singles = vector_tests(lambda t, d: dict(AP=right(t, d)["AP"] + 1e-7), "voc2012")
test_tight = vector_tests(lambda t, d: dict(AP=right(t, d)["AP"] + 1e-7), "voc2012", tolerance=0)
test_undefined = vector_tests(lambda truth, detections: dict(AP=None), "voc2012")
"""
ACCEPTED = ["iou-on-threshold", "perfect", "crowd-flag-unread", "misspelt", "no-truths"]


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    """`{test: {case: (outcome, message)}}` from a real run of pytest."""
    folder = tmp_path_factory.mktemp("suite")
    (folder / "test_suite.py").write_text(SUITE)
    reasons = {f"voc2012-{name}": "we test with >" for name in ACCEPTED}
    (folder / "accepted.json").write_text(json.dumps(HEADER | {"vectors": reasons}))
    run = [sys.executable, "-m", "pytest", "--junitxml=out.xml", "--tb=short"]
    assert subprocess.run(run, cwd=folder, capture_output=True).returncode == 1
    found = {}
    for case in ElementTree.parse(folder / "out.xml").iter("testcase"):
        test, name = case.get("name").removesuffix("]").split("[")
        verdicts = [(part.get("type", part.tag), part.get("message")) for part in case]
        found.setdefault(test, {})[name.removeprefix("voc2012-")] = [*verdicts, ("passed", "")][0]
    return found


def not_passed(cases):
    return {name: outcome for name, (outcome, _) in cases.items() if outcome != "passed"}


@pytest.mark.slow
def test_a_right_evaluator_passes_one_test_for_each_vector(outcomes):
    assert len(outcomes["test_right"]) == len(vectors_for(VOC2012, odd_input=True)) + 1
    assert len(outcomes["test_singles"]) == len(vectors_for(VOC2012)) + 1
    assert not_passed(outcomes["test_right"]) == not_passed(outcomes["test_singles"]) == {}


def test_a_vector_with_an_unsupported_feature_is_skipped_not_passed(outcomes):
    assert not_passed(outcomes["test_child"]) == {"crowd-flag-unread": "pytest.skip"}


def test_a_failing_vector_gives_both_values_its_clauses_and_what_it_exposes(outcomes):
    assert not_passed(outcomes["test_strict"]) == {"iou-on-threshold": "failure"}
    message = outcomes["test_strict"]["iou-on-threshold"][1]
    for words in ("AP is 0.0, but must be 1.0", "matching.threshold", "threshold_test=above"):
        assert words in message


def test_an_accepted_deviation_is_an_expected_failure_and_a_stale_one_fails(outcomes):
    cases = outcomes["test_accepted"]
    stale = dict.fromkeys(["perfect", "crowd-flag-unread", "misspelt"], "failure")
    assert not_passed(cases) == {"iou-on-threshold": "pytest.xfail", **stale}
    assert "we test with >" in cases["iou-on-threshold"][1]
    assert all("stale" in cases[name][1] for name in stale)


def test_a_suite_that_compares_nothing_fails(outcomes):
    assert {outcome for outcome, _ in outcomes["test_misnamed"].values()} == {"failure"}
    assert "it gives mAP" in outcomes["test_misnamed"]["perfect"][1]


@pytest.mark.parametrize("test", ["test_tight", "test_undefined"])
def test_a_value_beyond_the_tolerance_or_undefined_fails_every_vector(outcomes, test):
    assert len(not_passed(outcomes[test])) == len(vectors_for(VOC2012))


def test_a_protocol_without_vectors_is_an_error():
    with pytest.raises(InputError, match="no vector has the protocol tutorial"):
        vector_tests(print, "tutorial")


def test_a_tolerance_that_admits_anything_is_an_error():
    with pytest.raises(InputError, match="tolerance"):
        vector_tests(print, tolerance=float("inf"))


def test_neither_pytest_nor_a_peer_is_imported_before_use():
    code = "import sys, refmap.oracle.conformance.vector_tests; print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True)
    assert not {"pytest", "pycocotools", "hotcoco", "globox"} & {*imported.stdout.decode().split()}


def test_a_deviations_file_gives_reasons(tmp_path):
    content = HEADER | {"vectors": {"a": "why"}, "causes": {"b": "why", "c": "why"}}
    (tmp_path / "d.json").write_text(json.dumps(content), "utf-8-sig")
    deviations = read_deviations(tmp_path / "d.json")
    assert deviations.vectors == {"a": "why"}
    assert deviations.causes == {"b": "why", "c": "why"}
    validator("deviations").validate(content)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (HEADER | {"vector": {}}, "unknown field `vector`"),
        (HEADER | {"format_version": 2}, "format_version"),
        (HEADER | {"causes": {"a": " "}}, "has no reason"),
        (HEADER | {"vectors": ["a"]}, "vectors"),
        ({"vectors": {}}, "format"),
    ],
)
def test_the_reader_and_the_schema_refuse_a_faulty_deviations_file(content, words, tmp_path):
    (tmp_path / "d.json").write_text(json.dumps(content))
    with pytest.raises(InputError, match=words):
        read_deviations(tmp_path / "d.json")
    assert not validator("deviations").is_valid(content)


def test_a_missing_deviations_file_is_bad_input(tmp_path):
    with pytest.raises(InputError, match="cannot be read"):
        read_deviations(tmp_path / "absent.json")
