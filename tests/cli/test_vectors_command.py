"""`refmap vectors`."""

import json

import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from refmap.oracle.conformance.vectors import load_vectors


def listed(cli, *options):
    return [v["name"] for v in json.loads(cli("vectors", "--json", *options).stdout)["vectors"]]


def test_the_listing_is_narrowed_by_protocol_and_by_name(cli):
    assert listed(cli, "--odd-input") == [vector.name for vector in load_vectors()]
    assert "coco-no-truths" not in listed(cli)
    assert listed(cli, "coco-no-truths") == ["coco-no-truths"]
    assert listed(cli, "--protocol", "cartucho") == listed(cli, "--protocol", "voc2012")
    assert "coco-perfect" not in listed(cli, "--protocol", "voc2012")
    assert "coco-low-score  coco      score-cut-off" in cli("vectors", "coco-low-score").stdout


@pytest.mark.parametrize(
    ("protocol", "task"), [("coco", "bbox"), ("coco-segm", "segm"), ("coco-keypoints", "keypoints")]
)
def test_pycocotools_gives_the_answers_of_the_exported_files(cli, tmp_path, protocol, task):
    assert cli("vectors", "--protocol", protocol, "--export", tmp_path / "out").exit_code == 0
    folders = sorted((tmp_path / "out").iterdir())
    assert [folder.name for folder in folders] == listed(cli, "--protocol", protocol)
    for folder in folders:
        truth = COCO(folder / "truth.json")
        evaluator = COCOeval(truth, truth.loadRes(str(folder / "detections.json")), task)
        for step in (evaluator.evaluate, evaluator.accumulate, evaluator.summarize):
            step()
        expected = json.loads((folder / "expected.json").read_text())["metrics"]
        assert list(evaluator.stats) == pytest.approx(
            [-1 if v is None else v for v in expected.values()], abs=1e-12
        )


def test_an_exported_answer_serves_as_the_protocol_file(cli, tmp_path):
    cli("vectors", "voc2007-matlab-levels", "--export", tmp_path)
    folder = tmp_path / "voc2007-matlab-levels"
    files = folder / "truth.json", folder / "detections.json"
    result = cli("evaluate", *files, "--protocol", folder / "expected.json", "--json")
    assert json.loads(result.stdout)["metrics"]["AP"] == pytest.approx(7 / 11)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["coco-perfekt"], "did you mean coco-perfect?"),
        (["--protocol", "tutorial"], "no vector has the protocol"),
        (["--export", "."], "not empty"),
        (["--export", "mine.txt"], "cannot be written"),
    ],
)
def test_a_bad_request_for_vectors_changes_nothing(cli, arguments, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.txt").write_text("kept")
    result = cli("vectors", *arguments)
    assert (result.exit_code, words in result.stderr) == (2, True)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["kept"]
