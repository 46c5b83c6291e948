"""`refmap firmness`."""

import json
from pathlib import Path

import pytest

import refmap

EXAMPLE = Path(refmap.__file__).parent / "example"
FILES = EXAMPLE / "truth.json", EXAMPLE / "detections.json"
CASE = Path(__file__).parents[1] / "golden" / "cases" / "tied-scores-file-order"
TIED = CASE / "gt.json", CASE / "dt.json"


def test_the_firmness_document_holds_the_ranges_the_interval_and_the_inputs(cli):
    run = cli("firmness", *TIED, "--json", "--exact", "--resamples", 3)
    found = json.loads(run.stdout)
    assert (run.exit_code, found["format"], found["format_version"]) == (0, "refmap-firmness", 1)
    assert found["value"] == 0.5
    ends = {"low": 0.5, "high": 1, "reached_low": 0.5, "reached_high": 1}
    assert found["ties"] == {**ends, "count": 2}
    assert found["interval"] == {"low": 0.5, "high": 0.5, "standard_error": 0, "resamples": 3}
    assert [notice["code"] for notice in found["notices"]] == ["few-images", "few-resamples"]
    assert [source["role"] for source in found["inputs"]] == ["truth", "detections"]


@pytest.mark.slow
def test_the_difference_is_that_of_two_evaluations(cli):
    other, options = EXAMPLE / "other-detections.json", ["--metric", "AP50", "--json"]
    ours, theirs = (
        json.loads(cli("evaluate", FILES[0], path, *options).stdout)["metrics"]["AP50"]
        for path in (FILES[1], other)
    )
    found = json.loads(cli("firmness", *FILES, "--against", other, *options).stdout)
    assert found["difference"]["value"] == ours - theirs
    assert found["inputs"][-1]["role"] == "against"


def test_the_verdict_names_the_better_model_or_neither(cli, tmp_path):
    nothing = tmp_path / "nothing.json"
    nothing.write_text("[]")
    for first, second, verdict in [
        (FILES[1], nothing, "this model scores higher"),
        (nothing, FILES[1], "the --against model scores higher"),
        (FILES[1], FILES[1], "do not show which model is better"),
    ]:
        run = cli("firmness", FILES[0], first, "--against", second, "--resamples", 20)
        assert verdict in run.stdout
        assert "The difference is this model minus the --against model." in run.stdout


def test_jobs_do_not_change_what_firmness_prints(cli):
    one, two = (cli("firmness", *FILES, "--resamples", 20, "--jobs", n).stdout for n in (1, 2))
    assert "95% interval" in one
    assert one == two


def test_no_resamples_give_the_ranges_alone(cli):
    printed = cli("firmness", *TIED, "--resamples", 0).stdout
    assert "0.500000  1.000000  the extremes" in printed
    assert "interval" not in printed


def test_firmness_of_an_undefined_metric_gives_the_reason(cli):
    assert "APl is undefined: no class" in cli("firmness", *TIED, "--metric", "APl").stdout


@pytest.mark.parametrize("bad", [["--metric", "F1"], ["--against", "absent.json"], ["--seed", -1]])
def test_firmness_refuses_a_bad_option_by_name(cli, bad):
    run = cli("firmness", *TIED, *bad)
    assert (run.exit_code, run.stdout) == (2, "")
    assert str(bad[1]) in run.stderr
