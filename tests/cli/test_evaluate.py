"""What `refmap evaluate` and `refmap demo` print."""

import hashlib
import json
import os
import subprocess
import sys

import pytest


@pytest.fixture
def files(tmp_path):
    """Ten truths of which seven are found exactly, in a class whose name holds markup."""
    boxes = [[20 * i, 0, 10, 10] for i in range(10)]
    where = {"image_id": 1, "category_id": 1}
    truth = {
        "images": [{"id": 1}],
        "categories": [{"id": 1, "name": "[red]猫\x1b[2J"}],
        "annotations": [{"id": i + 1, "bbox": box, **where} for i, box in enumerate(boxes)],
    }
    found = [{"bbox": box, "score": 0.9 - i / 10, **where} for i, box in enumerate(boxes[:7])]
    (tmp_path / "truth.json").write_text(json.dumps(truth))
    (tmp_path / "found.json").write_text(json.dumps(found))
    return tmp_path / "truth.json", tmp_path / "found.json"


def test_json_records_the_numbers_and_all_that_led_to_them(cli, files):
    result = json.loads(cli("evaluate", *files, "--json").stdout)
    assert result["metrics"]["AP"] == pytest.approx(70 / 101, abs=1e-12)  # arithmetic.exact
    assert result["metrics"]["APl"] is None
    assert set(result["undefined"]) == {"APm", "APl", "ARm", "ARl"}
    assert result["protocol"] == json.loads(cli("protocols", "coco").stdout)
    digests = [hashlib.sha256(path.read_bytes()).hexdigest() for path in files]
    assert [source["sha256"] for source in result["inputs"]] == digests


def test_a_result_serves_as_the_protocol_that_repeats_it(cli, files, tmp_path):
    first = cli("evaluate", *files, "--protocol", "voc2007", "--iou", 0.3, "--json").stdout
    (tmp_path / "result.json").write_text(first)
    assert cli("evaluate", *files, "--protocol", tmp_path / "result.json", "--json").stdout == first


def test_exact_gives_the_fraction_and_says_that_tools_may_differ(cli, files):
    text = cli("evaluate", *files, "--exact").stdout
    assert "71/101" in text
    assert "more than rounding" in text
    assert (
        json.loads(cli("evaluate", *files, "--exact", "--json").stdout)["exact"]["AP"] == "71/101"
    )


def test_metric_computes_one_and_refuses_one_that_is_not_defined(cli, files):
    result = json.loads(cli("evaluate", *files, "--metric", "AR10", "--json").stdout)
    assert result["metrics"] == {"AR10": pytest.approx(0.7, abs=1e-12)}
    refused = cli("evaluate", *files, "--protocol", "voc2012", "--metric", "AR10")
    assert (refused.exit_code, refused.stdout) == (2, "")


def test_a_class_name_is_shown_as_text(cli, files):
    run = cli("evaluate", *files)
    assert "[red]猫\\x1b[2J" in run.stdout
    assert "read truth as" in run.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
@pytest.mark.slow
def test_progress_goes_to_a_terminal_and_leaves_the_result_alone(cli, files):
    reader, terminal = os.openpty()
    command = [sys.executable, "-m", "refmap", "evaluate", *files, "--json"]
    environment = {**os.environ, "TERM": "xterm"}
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=terminal, env=environment)
    assert b"reading" in os.read(reader, 1 << 16)
    os.close(reader)
    os.close(terminal)
    assert done.stdout.decode() == cli("evaluate", *files, "--json").stdout


def test_the_demo_scores_the_files_that_it_saves(cli, tmp_path):
    assert cli("demo", "--save", tmp_path).exit_code == 0
    scored = cli("evaluate", tmp_path / "truth.json", tmp_path / "detections.json")
    assert "AP50" in scored.stdout
    assert cli("demo").stdout.startswith(scored.stdout)


def test_the_demo_does_not_overwrite_a_users_file(cli, tmp_path):
    (tmp_path / "truth.json").write_text("mine")
    assert cli("demo", "--save", tmp_path).exit_code == 2
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
