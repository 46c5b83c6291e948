"""Small inputs that once got a wrong cause. Each case states its right outcome."""

import json
from pathlib import Path

import pytest

import refmap

CASES = Path(__file__).parent / "verdicts"
CAPPED = [CASES / "cap-blamed-on-model" / name for name in ("t.json", "d.json")]


@pytest.mark.parametrize(
    ("name", "causes"),
    [
        ("cap-blamed-on-model", ["max-detections"]),
        ("diagnose-thin-masks", []),
        ("file-names-differ", ["image-names-differ"]),
        ("top-below-bottom", ["truth-corners-swapped+corners-swapped"]),
    ],
)
def test_a_case_gets_its_cause_and_its_repaired_ap(cli, monkeypatch, name, causes):
    monkeypatch.chdir(CASES / name)
    case = json.loads(Path("case.json").read_text("utf-8"))
    done = cli(*case["arguments"], "--json")
    found = json.loads(done.stdout)["causes"]
    assert ([one["cause"] for one in found], done.exit_code) == (causes, len(causes))
    if "expected" in case:
        assert found[0]["repaired"]["AP50"] == pytest.approx(case["expected"]["AP50"], abs=1e-12)


def test_errors_names_max_detections(cli):
    """The 400 detections equal the 400 objects of one image, so the first 100 give AP 26/101."""
    assert "account for 300 of the false negatives" in cli("errors", *CAPPED).stdout
    cost = json.loads(cli("errors", *CAPPED, "--json").stdout)["max_detections"]
    assert (cost["detections"], cost["objects"], cost["setting"]) == (300, 300, "caps=400")
    assert (cost["ap"], cost["gain"]) == pytest.approx((1, 75 / 101))


@pytest.mark.slow
def test_a_maximum_for_each_image_is_named_too():
    protocol = refmap.Protocol(image_cap=100)
    (cause,) = refmap.diagnose(refmap.load(*CAPPED), protocol).causes
    assert "image_cap=400" in cause.remedy
    assert cause.parameters == {"ap_with_no_maximum": pytest.approx(1)}


@pytest.mark.slow
def test_the_report_blames_max_detections_and_not_the_model(cli, tmp_path):
    cli("report", *CAPPED, "-o", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "Max detections cost 0.7426 of AP50" in page
    assert "Missed objects cost" not in page
