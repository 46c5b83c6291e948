"""`refmap diagnose`. A clean AP is that of the files before the test garbled them."""

import json

import numpy as np
import pytest

from tests.analysis.diagnose import garblings, trials
from tests.analysis.diagnose.runs import run


@pytest.fixture
def saved(tmp_path):
    def save(truth, results, *garble):
        for one in garble:
            one(np.random.default_rng(0), truth, results)
        paths = tmp_path / "truth.json", tmp_path / "results.json"
        for path, content in zip(paths, (truth, results), strict=True):
            path.write_text(json.dumps(content))
        return paths

    return save


def ap_of(cli, *arguments):
    return json.loads(cli("evaluate", *arguments, "--json").stdout)["metrics"]["AP"]


def test_a_sound_run_is_sent_to_the_error_analysis_and_saves_nothing(cli, saved, tmp_path):
    done = cli("diagnose", *saved(*run(0, images=15)), "--save", tmp_path / "out.json")
    assert done.exit_code == 0
    assert "refmap errors" in done.stdout
    assert "was not written" in done.stderr
    assert not (tmp_path / "out.json").exists()


def test_files_that_evaluate_refuses_are_repaired_saved_and_drawn(cli, saved, tmp_path):
    truth, results = run(0, images=20)
    clean = trials.ap(truth, results)
    for record in results:
        x, y, w, h = record["bbox"]
        record.update(bbox=[x, y, w - x, h - y], category_id=record["category_id"] + 100)
        record["image_id"] += 5000
    paths, out, picture = saved(truth, results), tmp_path / "out.json", tmp_path / "out.svg"
    assert cli("evaluate", *paths).exit_code == 2
    done = cli("diagnose", *paths, "--json", "--save", out, "--plot", picture)
    (cause,) = json.loads(done.stdout)["causes"]
    assert done.exit_code == 1
    assert cause["cause"] == "image-ids-shifted+sizes-as-corners+class-offset"
    assert cause["repaired"]["AP"] == ap_of(cli, paths[0], out) == pytest.approx(clean, abs=1e-12)
    assert f"Repaired: AP {clean:.3f}" in picture.read_text("utf-8")


def test_a_cause_without_a_repair_has_no_metrics(cli, saved):
    done = cli("diagnose", *saved(*run(0, images=15), garblings.constant_scores), "--json")
    (cause,) = json.loads(done.stdout)["causes"]
    assert (done.exit_code, cause["cause"], "repaired" in cause) == (1, "constant-scores", False)


def test_the_advised_offset_takes_in_the_one_that_was_given(cli, saved):
    truth, results = run(0, images=15)
    for record in results:
        record["category_id"] -= 1
    assert (
        "--class-offset 1." in cli("diagnose", *saved(truth, results), "--class-offset", 3).stdout
    )


def test_text_files_get_the_layout_option(cli, tmp_path):
    truth, results = run(0, images=15)
    for name in "truth", "found":
        (tmp_path / name).mkdir()
    for record in [*truth["annotations"], *results]:
        x, y, w, h = record["bbox"]
        name, row = "truth", [x, y, x + w, y + h]
        if "score" in record:
            name, row = "found", [record["score"], x + w / 2, y + h / 2, w, h]
        with (tmp_path / name / f"{record['image_id']}.txt").open("a") as file:
            print(f"c{record['category_id']}", *row, file=file)
    paths = tmp_path / "truth", tmp_path / "found"
    done = cli("diagnose", *paths, "--json", "--save", tmp_path / "out.json")
    cause = json.loads(done.stdout)["causes"][0]
    assert cause["options"] == {"detections_boxes": "cxcywh"}
    assert cause["repaired"]["AP"] == pytest.approx(trials.ap(truth, results), abs=0.002)
    assert ap_of(cli, paths[0], tmp_path / "out.json") == pytest.approx(cause["repaired"]["AP"])


def test_saved_results_keep_their_masks(cli, saved, tmp_path):
    truth, results = run(0, images=15)
    for record in [*truth["annotations"], *results]:
        x, y, w, h = record["bbox"]
        record["segmentation"] = [[x, y, x + w, y, x + w, y + h]]
    clean, out = json.loads(json.dumps(results)), tmp_path / "out.json"
    paths = saved(truth, results, garblings.class_positions)
    assert cli("diagnose", *paths, "--protocol", "coco-segm", "--save", out).exit_code == 1
    assert json.loads(out.read_text()) == clean


def test_the_results_are_not_overwritten(cli, saved):
    paths = saved(*run(0, images=5))
    assert cli("diagnose", *paths, "--save", paths[1]).exit_code == 2
