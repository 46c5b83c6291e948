"""The steps on the input, and the run's settings. Expected values are from the specification."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from PIL import Image

import refmap
from refmap import InputError, steps
from refmap.releases import LAST_CHECKED

SQUARE = "0 0.125 0.125 0.25 0.125 0.25 0.25 0.125 0.25"  # from 8 to 16 in an image of 64
BOX = "0 0.5 0.5 0.25 0.25"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Write labels for images of 64 pixels with a run beside them, and load them."""
    monkeypatch.chdir(tmp_path)

    def load(*labels, found=None, args=None, data="", **options):
        for folder in "images/val", "labels/val", "run/labels":
            Path(folder).mkdir(parents=True, exist_ok=True)
        for index, rows in enumerate(labels):
            Image.new("L", (64, 64)).save(f"images/val/{index}.png")
            Path(f"labels/val/{index}.txt").write_text(rows)
        Path("run/labels/0.txt").write_text(found or f"{labels[0].splitlines()[0]} 0.9")
        Path("data.yaml").write_text(f"val: images/val\nnames: [cat, dog]\n{data}")
        if args is not None:
            Path("run/args.yaml").write_text(args, encoding="utf-8-sig", newline="\r\n")
        return refmap.load("data.yaml", "run", **options)

    return load


def true_areas(dataset, **changes):
    protocol = replace(refmap.get_protocol("ultralytics-segm"), **changes)
    truths = steps.in_scope(dataset, protocol).truths
    return truths.shapes["mask"].sizes(truths.record).tolist()


def codes(result):
    return [notice.code for notice in result.notices]


@pytest.mark.clause("ultralytics.masks")
def test_a_redrawn_mask_has_the_pixels_of_its_outline(run):
    assert true_areas(run(SQUARE, imgsz=64), mask_ratio=1) == [81]


@pytest.mark.clause("ultralytics.masks")
def test_the_smallest_mask_keeps_a_shared_pixel_even_of_another_class(run):
    dataset = run(f"1 0 0 0.5 0 0.5 0.5 0 0.5\n{SQUARE}", args="imgsz: 64\nmask_ratio: 1")
    assert true_areas(dataset) == [33 * 33 - 81, 81]
    assert true_areas(dataset, overlap_mask=False) == [33 * 33, 81]


def test_masks_need_the_input_size_and_opencv(run, monkeypatch):
    with pytest.raises(InputError, match="input size, which these files do not state"):
        refmap.evaluate(run(SQUARE), "ultralytics-segm")
    monkeypatch.setattr(steps.masks, "find_spec", lambda name: None)
    with pytest.raises(InputError, match="install opencv-python-headless"):
        refmap.evaluate(run(SQUARE, imgsz=64), "ultralytics-segm")


@pytest.mark.clause("ultralytics.mixed-labels")
def test_a_box_among_polygons_is_two_points_or_later_drops_its_image(run):
    dataset = run(f"{SQUARE}\n0 0.5 0.5 0.25 0.125", SQUARE, found=f"{BOX} 0.9")
    boxes = {
        name: refmap.evaluate(dataset, name).dataset.truths.box.tolist()
        for name in ("coco", "ultralytics-8.4.116", "ultralytics-8.4.117")
    }
    scale = 64 if dataset.in_pixels else 1
    assert [x * 64 / scale for x in boxes["coco"][1]] == [24, 28, 40, 36]
    assert [x * 64 / scale for x in boxes["ultralytics-8.4.116"][1]] == [16, 8, 32, 32]
    assert len(boxes["ultralytics-8.4.117"]) == 1


@pytest.mark.clause("ultralytics.settings")
def test_the_settings_of_a_run_are_stored_in_its_protocol_and_an_option_wins(run):
    args = "imgsz: [96, 128]\nmask_ratio: 2\noverlap_mask: false\nsingle_cls: true\nconf: null"
    protocol = refmap.evaluate(run(SQUARE, args=args), "ultralytics-segm").protocol
    assert (protocol.imgsz, protocol.mask_ratio) == (128, 2)
    assert (protocol.overlap_mask, protocol.class_agnostic) == (False, True)
    assert refmap.evaluate(run(SQUARE, imgsz=64), "ultralytics-segm").protocol.imgsz == 64
    assert refmap.evaluate(run(SQUARE), "coco-segm").protocol == refmap.get_protocol("coco-segm")


@pytest.mark.parametrize("stated", ["0", "[0]", "\n- 0"])
def test_only_the_classes_that_a_run_kept_are_scored(run, stated):
    dataset = run(f"{BOX}\n1 0.25 0.25 0.1 0.1", args=f"classes: {stated}")
    result = refmap.evaluate(dataset, "ultralytics")
    assert (result.protocol.classes, result.metrics["AP"]) == (("cat",), pytest.approx(0.995))


@pytest.mark.parametrize(
    "args", ["imgsz: big", "classes: [cat]", "imgsz: 0", "mask_ratio: 1.5", "single_cls: 7"]
)
def test_a_setting_that_has_no_meaning_is_refused(run, args):
    with pytest.raises(InputError, match=rf"args\.yaml: `{args.partition(':')[0]}` is"):
        run(BOX, args=args)


@pytest.mark.clause("ultralytics.settings")
@pytest.mark.parametrize(
    ("version", "stated", "sigmas"),
    [("8.4.93", "[0.1, 0.3]", (0.1, 0.3)), ("8.4.92", "[0.1, 0.3]", (0.5, 0.5))],
)
def test_sigmas_come_from_the_dataset_in_releases_that_read_them(run, version, stated, sigmas):
    data = f"kpt_shape: [2, 2]\nkpt_oks_sigmas: {stated}"
    dataset = run(f"{BOX} 0.4 0.4 0.6 0.6", data=data)
    assert refmap.evaluate(dataset, f"ultralytics-pose-{version}").protocol.sigmas == sigmas


def test_the_confusion_matrix_follows_a_conf_that_the_run_set(run):
    dataset = run(BOX, found=f"{BOX} 0.2", args="conf: 0.1")
    matrix = refmap.evaluate(dataset, "ultralytics-8.3.253").yolo_table.confusion_matrix
    assert (matrix.confidence, matrix.counts[0][0]) == (0.1, 1)


def test_a_release_newer_than_any_that_was_checked_gets_the_newest_rules_and_a_notice(run):
    newer, known = (refmap.evaluate(run(BOX), f"ultralytics-{v}") for v in ("8.9.1", LAST_CHECKED))
    assert replace(newer.protocol, yolo_release=known.protocol.yolo_release) == known.protocol
    assert "release-unchecked" in set(codes(newer)) - set(codes(known))


def test_preparing_twice_changes_nothing(run):
    dataset = run(f"{SQUARE}\n{SQUARE}", imgsz=96)
    once, protocol = steps.prepare(dataset, refmap.get_protocol("ultralytics-segm"))
    assert steps.prepare(once, protocol) == (once, protocol)


def test_a_protocol_stored_before_the_label_rules_were_conventions_keeps_them(run):
    dataset = run(f"{BOX}\n{BOX}")
    refmap.save_protocol("yolov5", "stored.json")
    stored = json.loads(Path("stored.json").read_text())
    older = {key: stored[key] for key in stored if not key.endswith(("_labels", "_release"))}
    Path("stored.json").write_text(json.dumps(older))
    result = refmap.evaluate(dataset, "stored.json")
    assert (result.protocol_name, result.metrics["AP"]) == ("yolov5", pytest.approx(0.995))


@pytest.mark.parametrize(
    "command",
    [
        ["evaluate"],
        ["evaluate", "--engine", "reference"],
        ["explain"],
        ["errors"],
        ["firmness"],
        ["diagnose"],
        ["report", "--output", "page.html"],
    ],
    ids=" ".join,
)
def test_no_command_scores_a_malformed_label_file_as_empty(run, cli, command):
    run(BOX, f"{BOX}\n0 0.5 0.5")
    answer = cli(*command, "data.yaml", "run")
    assert (answer.exit_code, "1.txt:2" in answer.output) == (2, True)


def test_evaluate_prints_p_and_r_with_their_confidence_and_the_matrix(run, cli):
    """One of two cats is found, at 0.9, so F1 is 2/3 from confidence 0 up to that."""
    run(BOX, BOX)
    arguments = "evaluate", "data.yaml", "run", "--protocol", "ultralytics"
    table = json.loads(cli(*arguments, "--json").stdout)["yolo_table"]
    assert table["per_class"] == {"cat": pytest.approx({"P": 1, "R": 1 / 2, "F1": 2 / 3})}
    assert table["confusion_matrix"]["counts"] == [[1, 0, 0], [0, 0, 0], [1, 0, 0]]
    assert "Mean P 1.000000, R 0.500000, F1 0.666667, at confidence" in cli(*arguments).stdout


def test_scoring_some_images_first_does_not_change_the_score_of_all(run):
    dataset, protocol = run(BOX, f"{BOX}\n{BOX}"), refmap.get_protocol("ultralytics")
    refmap.evaluate(dataset, replace(protocol, images=("0",)))
    whole = refmap.evaluate(dataset, protocol)
    assert len(whole.dataset.truths) == 2  # the repeated row counts once
    assert "repeated-labels" in codes(whole)
