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


def as_text(folder, truth, results, row_of):
    """Truth as corners, and each detection as `row_of(score, x, y, w, h)`, in images of 2000."""
    for name in "truth", "found":
        (folder / name).mkdir()
    for record in [*truth["annotations"], *results]:
        x, y, w, h = record["bbox"]
        name, row = "truth", [x, y, x + w, y + h]
        if "score" in record:
            name, row = "found", row_of(record["score"], x, y, w, h)
        with (folder / name / f"{record['image_id']}.txt").open("a") as file:
            print(f"c{record['category_id']}", *row, file=file)
    sizes = [f"{image['id']}.jpg,2000,2000" for image in truth["images"]]
    (folder / "sizes.csv").write_text("\n".join(["file_name,width,height", *sizes]))
    return folder / "truth", folder / "found", "--image-sizes", folder / "sizes.csv"


@pytest.mark.parametrize(
    ("row_of", "name", "layout"),
    [
        (lambda s, x, y, w, h: [s, x + w / 2, y + h / 2, w, h], "centres-as-corners", "cxcywh"),
        (
            lambda s, *box: [s, *np.divide(box, 2000)],
            "sizes-as-corners+boxes-in-fractions",
            "xywh-rel",
        ),
        (lambda s, x, y, w, h: [x, y, x + w, y + h, s], "score-after-box", None),
        (lambda s, *box: [*box, s], "score-after-box+sizes-as-corners", None),
    ],
)
def test_text_rows_are_repaired_with_an_option_if_one_does_it(cli, tmp_path, row_of, name, layout):
    truth, results = run(0, images=15)
    arguments, out = as_text(tmp_path, truth, results, row_of), tmp_path / "out.json"
    (cause,) = json.loads(cli("diagnose", *arguments, "--json", "--save", out).stdout)["causes"]
    assert (cause["cause"], cause["options"].get("detections_boxes")) == (name, layout)
    assert cause["repaired"]["AP"] == pytest.approx(trials.ap(truth, results), abs=0.002)
    assert ap_of(cli, arguments[0], out) == pytest.approx(cause["repaired"]["AP"])


def test_saved_image_ids_are_spelt_as_in_the_truth(cli, saved, tmp_path):
    truth, results = run(0, images=15)
    for image in truth["images"]:
        image["id"] = str(image["id"])
    for record in [*truth["annotations"], *results]:
        record["image_id"] = str(record["image_id"])
    clean, out = json.loads(json.dumps(results)), tmp_path / "out.json"
    cli("diagnose", *saved(truth, results, garblings.class_positions), "--save", out)
    assert json.loads(out.read_text()) == clean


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
