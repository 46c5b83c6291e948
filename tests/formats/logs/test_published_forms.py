"""Numbers in the forms that public repositories keep them in. Each case says its right outcome."""

import json
from pathlib import Path

import pytest

import refmap

CASES = Path(__file__).parent / "cases"


@pytest.fixture
def run(cli, monkeypatch):
    def run_case(name, *more):
        monkeypatch.chdir(CASES / name)
        return cli(*json.loads(Path("case.json").read_text("utf-8"))["arguments"], *more)

    return run_case


@pytest.mark.parametrize("name", ["padilla-results", "readme-table", "results-dict-json"])
def test_the_numbers_are_read_and_reproduced(run, name):
    assert run(name).exit_code == 0


def test_numbers_that_no_law_relates_are_not_called_consistent(run):
    printed = run("consistent-after-no-test").stdout
    assert "nothing could be tested" in printed
    assert "consistent" not in printed


def test_a_trainer_state_is_read_with_the_names_and_the_place(run):
    done = run("hf-trainer-state")
    assert (done.exit_code, "Verdict: consistent" in done.stdout) == (0, True)
    assert "$.log_history[0]" in done.stdout
    assert "eval_map_50 as AP50 0.52" in " ".join(done.stdout.split())


def test_a_notebook_is_cited_by_its_cell(run):
    assert "at cell 2" in run("notebook-line-number").stdout


@pytest.mark.slow
def test_impossible_mask_columns_fail_though_the_boxes_are_reproduced(run):
    done = run("seg-columns-impossible-but-pass")
    assert (done.exit_code, "impossible-claims" in done.stderr) == (1, True)


def test_impossible_mask_columns_fail(cli):
    done = cli("audit", "--claim", CASES / "seg-columns-impossible-but-pass" / "val.log")
    assert done.exit_code == 1
    assert "for masks" in done.stdout
    assert "AP 0.987 should be at most AP50 0.412" in done.stdout


def test_image_sizes_come_from_a_coco_file(run):
    assert run("image-sizes-from-coco").exit_code == 0


def test_a_coco_file_without_sizes_is_refused(tmp_path):
    sizes, case = tmp_path / "sizes.json", CASES / "image-sizes-from-coco"
    sizes.write_text('{"images": [{"id": 1, "file_name": "im0.png"}]}')
    with pytest.raises(refmap.InputError, match=r"images\[0\]: an image needs a width"):
        refmap.load(case / "data.yaml", case / "predictions.json", image_sizes=sizes)
