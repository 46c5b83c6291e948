"""Programs keep working, and stored files keep opening. A released sample is never rewritten."""

import json
import pickle
from dataclasses import replace
from pathlib import Path

import pytest

import refmap
from refmap.oracle.conformance.vectors import load_vectors
from tests.compatibility.faulty import without_the_plus_one

HERE = Path(__file__).parent
SAMPLES = HERE / "samples"
EXAMPLE = Path(refmap.__file__).parent / "example"
FILES = [EXAMPLE / "truth.json", EXAMPLE / "detections.json"]


def test_a_protocol_file_of_version_1_opens():
    expected = replace(refmap.get_protocol("coco"), caps=(1, 10, 300), classes=("car", "dog"))
    assert refmap.get_protocol(SAMPLES / "protocol-1.json") == expected


def test_a_result_of_version_1_opens_and_can_be_repeated(cli):
    stored = json.loads((SAMPLES / "result-1.json").read_text())
    again = cli("evaluate", *FILES, "--protocol", SAMPLES / "result-1.json", "--json")
    assert json.loads(again.stdout)["metrics"] == pytest.approx(stored["metrics"], abs=1e-12)


def test_a_vector_of_version_1_is_still_the_shipped_one():
    stored = json.loads((SAMPLES / "vector-1.json").read_text())
    (vector,) = (vector for vector in load_vectors() if vector.name == stored["name"])
    for key in ("truth", "detections", "expected", "matches"):
        assert vector.document[key] == stored[key]


def test_findings_of_version_1_replay_and_deviations_of_version_1_accept_them():
    stored = json.loads((SAMPLES / "check-1" / "findings.json").read_text())
    options = {"protocol": "voc2012", "replay": SAMPLES / "check-1"}
    replayed = refmap.check(without_the_plus_one, **options)
    assert [f.cause for f in replayed.findings] == [f["cause"] for f in stored["findings"]]
    assert replayed.verdict == "diverges"
    accepted = refmap.check(without_the_plus_one, **options, accept=SAMPLES / "deviations-1.json")
    assert accepted.verdict == "agrees"


@pytest.fixture
def checkpoint():
    """Pickled by the first release. In its two images, one of two cats and the dog are found."""
    return pickle.loads((SAMPLES / "checkpoint-1.pickle").read_bytes())


def test_a_pickled_protocol_of_version_1_opens_with_the_later_conventions_at_default(checkpoint):
    expected = replace(refmap.get_protocol("coco"), caps=(1, 10, 300), classes=("car", "dog"))
    assert checkpoint["protocol"] == expected
    assert hash(checkpoint["protocol"]) == hash(expected)
    assert replace(checkpoint["protocol"], ramp=True) == replace(expected, ramp=True)


def test_a_pickled_accumulator_of_version_1_computes(checkpoint):
    result = checkpoint["with ids"].compute()
    assert result.metrics["AP"] == pytest.approx((51 / 101 + 1) / 2, abs=1e-12)
    assert "repeated-images" in [notice.code for notice in result.notices]
    assert checkpoint["without ids"].compute().metrics["AP"] == pytest.approx((6 / 11 + 1) / 2)
    assert checkpoint["empty"].compute().metrics["AP"] is None


def test_a_pickled_accumulator_of_version_1_goes_on_and_merges_with_a_new_one(checkpoint):
    old, new = checkpoint["with ids"], refmap.Accumulator("coco", classes=["cat", "dog"])
    cat = {"boxes": [[5, 5, 15, 15]], "labels": [0]}
    miss = {"boxes": [[100, 100, 110, 110]], "labels": [0], "scores": [0.7]}
    old.update([cat | {"scores": [0.8]}], [cat], image_ids=[11])
    new.update([miss, cat | {"scores": [0.8]}], [cat, cat], image_ids=[9, 12])  # 9 is a repeat
    new.merge(old)
    # Three of four cats are found before any miss: 76 of the 101 levels.
    assert new.compute().per_class["cat"]["AP"] == pytest.approx(76 / 101, abs=1e-12)
