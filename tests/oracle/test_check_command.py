"""`refmap check`, as it is run from a shell."""

import json

import pytest

from tests.oracle.planted import planted

SOURCE = """
from tests.oracle.planted import planted

def evaluate(truth, detections):
    print("chatter")
    return inner(truth, detections)

inner = planted("voc2012", *{labels})
"""
QUICK = ("--protocol", "voc2012", "--scenes", 1, "--timeout", 120)
MINE = ("--function", "mine:evaluate")


@pytest.fixture
def write_mine(tmp_path, monkeypatch):
    """Write mine.py, with these faults, into a new current folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    return lambda *labels: (tmp_path / "mine.py").write_text(SOURCE.format(labels=labels))


@pytest.mark.slow
def test_a_finding_in_json_has_the_scene_that_gives_its_two_values(cli, write_mine):
    write_mine("matching=free")
    done = cli("check", *MINE, *QUICK, "--json")
    report = json.loads(done.stdout)
    (finding,) = report["findings"]
    scene = finding["truth"], finding["detections"]
    assert (done.exit_code, report["verdict"], report["format"]) == (1, "diverges", "refmap-check")
    assert (finding["kind"], finding["cause"]) == ("convention", "matching=free")
    assert finding["expected"] == planted("voc2012")(*scene)[finding["metric"]]
    assert finding["actual"] == planted("voc2012", "matching=free")(*scene)[finding["metric"]]


@pytest.mark.slow
def test_saved_findings_replay_until_the_fault_is_fixed(cli, write_mine, tmp_path):
    write_mine("matching=free")
    done = cli("check", *MINE, *QUICK, "--save", "out/run", "--draw")
    assert "clause: matching.free" in done.stdout
    assert "AP: expected 0.500000, actual 1.000000" in done.stdout
    stem = "out/run/1-matching-free"
    assert (tmp_path / f"{stem}.image-1.svg").is_file()
    files = f"{stem}.truth.json", f"{stem}.detections.json"
    scored = cli("evaluate", *files, "--protocol", "out/run/findings.json", "--json")
    assert json.loads(scored.stdout)["metrics"]["AP"] == 0.5

    for labels, status, text in [
        (["matching=free"], 1, "convention: matching=free"),
        (["integration=trapezoid"], 1, "now differs in another way"),
        ([], 0, "agrees, with no finding"),
    ]:
        write_mine(*labels)
        done = cli("check", *MINE, "--replay", "out/run")
        assert (done.exit_code, text in done.stdout) == (status, True)
    (tmp_path / "less.py").write_text("def evaluate(*scene): return {'AP50': 0.5}")
    assert cli("check", "--function", "less:evaluate", "--replay", "out/run").exit_code == 2
    for protocol, status in [("coco", 2), ("voc2012", 0)]:
        assert (
            cli("check", *MINE, "--replay", "out/run", "--protocol", protocol).exit_code == status
        )


@pytest.mark.slow
def test_a_changed_convention_is_no_finding_once_it_is_set(cli, write_mine):
    write_mine("matching=free")
    done = cli("check", *MINE, *QUICK, "--set", "matching=free")
    assert (done.exit_code, "voc2012 with matching=free" in done.stdout) == (0, True)


def test_an_evaluator_that_always_fails_is_status_2_with_its_scene(cli):
    done = cli("check", "--function", "operator:truediv", *QUICK, "--json")
    report = json.loads(done.stdout)
    assert (done.exit_code, report["verdict"]) == (2, "nothing-compared")
    assert [finding["cause"] for finding in report["findings"]] == ["crash-TypeError"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "exactly one of"),
        ((*MINE, "--adapter", "hotcoco"), "exactly one of"),
        ((*MINE, "--draw"), "--draw needs --save"),
        ((*MINE, "--scenes", 0), "1 or more"),
        ((*MINE, "--tolerance", "nan"), "tolerance is nan"),
        ((*MINE, "--identify", "--protocol", "voc2007"), "--identify chooses the protocol"),
        ((*MINE, "--set", "classes=cat"), "set classes=none"),
        ((*MINE, "--replay", "mine.py"), "not the findings of a check"),
        ((*MINE, "--replay", "nowhere"), "cannot be read"),
        ((*MINE, "--save", "mine.py"), "cannot be written"),
    ],
)
def test_bad_usage_of_check_is_status_2_with_the_way_out(cli, write_mine, arguments, message):
    write_mine()
    done = cli("check", *arguments)
    assert (done.exit_code, done.stdout, message in done.stderr) == (2, "", True)
