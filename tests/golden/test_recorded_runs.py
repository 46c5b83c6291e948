"""Ultralytics' own validation runs, from the files that they left on disk.

Every expected value is what the validator returned or printed, unless a test says otherwise.
"""

import json
import re
from pathlib import Path
from typing import NamedTuple

import pytest

import refmap
from refmap.analysis.ultralytics.saved_files import ranges

GOLDEN = Path(__file__).parent
NAMES = {"P": "P", "R": "R", "F1": "F1", "mAP50": "AP50", "mAP75": "AP75", "mAP50-95": "AP"}
TASKS = {"box": "", "obb": "-obb", "mask": "-segm", "pose": "-pose"}
FOLDERS = {
    folder.name.removeprefix("ultralytics-"): folder
    for kind in ("runs", "tasks", "tools")
    for folder in sorted(GOLDEN.glob(f"recorded-{kind}/ultralytics-*"))
}
# The saved files of these hold all that was matched: no box on a border, and no resampled mask.
EXACT = [
    ("8.3.48", "box"),
    ("8.3.253-mixed", "box"),
    ("8.3.253-obb-1", "obb"),
    ("8.4.150-plain", "box"),
    ("8.4.190-subfolders", "box"),
    ("8.4.190-pose-1", "pose"),
    ("8.4.190-pose-2", "pose"),
    ("8.4.190-seg-native", "mask"),
]
LOSSY = [
    ("8.3.253", "box"),
    ("8.4.190", "box"),
    ("8.4.190-segment-1", "box"),
    ("8.4.190-segment-1", "mask"),
    ("8.4.190-segment-3", "mask"),
]


class Run(NamedTuple):
    """One recorded validation."""

    name: str

    @property
    def folder(self):
        return FOLDERS[self.name]

    @property
    def returned(self):
        return json.loads(next(self.folder.glob("*.json")).read_text())

    @property
    def log(self):
        return (self.folder / "console.log").read_text("utf-8")

    def load(self, saved="run", **options):
        stated = re.search(r"imgsz=(\d+)", self.returned.get("call", self.log))
        options = {"imgsz": int(stated[1]) if stated else 640, **options}
        return refmap.load(next(self.folder.rglob("data.yaml")), self.folder / saved, **options)

    def protocol(self, task="box"):
        return refmap.get_protocol(f"ultralytics{TASKS[task]}-{self.name.partition('-')[0]}")

    def figures(self, task="box"):
        """What it returned for a task, by class and metric."""
        if results := self.returned.get("results"):
            names = {"precision": "P", "recall": "R", "mAP50": "AP50", "mAP50-95": "AP"}
            suffix = "M" if task == "mask" else "B"
            return {("all", ours): results[f"metrics/{k}({suffix})"] for k, ours in names.items()}
        return recorded(self.returned[task] if task in ("mask", "pose") else self.returned)


def recorded(figures):
    rows = {"all": figures, **figures["per_class"]}
    return {(k, NAMES[m]): row[m] for k, row in rows.items() for m in NAMES if m in row}


def flat(values):
    rows = {"all": values.metrics, **values.per_class}
    return {(name, metric): value for name, row in rows.items() for metric, value in row.items()}


def assert_gives(result, figures):
    values = flat(result) | flat(result.yolo_table)
    for key, value in figures.items():
        # P and R are interpolated between scores, which are saved to five decimals.
        assert values[key] == pytest.approx(value, abs=1e-9 if "AP" in key[1] else 1e-4), key


@pytest.mark.clause("ultralytics.frame", "ultralytics.masks", "ultralytics.mixed-labels")
@pytest.mark.clause("ultralytics.curves", "ultralytics.best-f1", "ultralytics.settings")
@pytest.mark.parametrize(("name", "task"), EXACT)
def test_files_that_lose_nothing_give_what_the_validator_returned(name, task):
    run = Run(name)
    assert_gives(refmap.evaluate(run.load(), run.protocol(task)), run.figures(task))


@pytest.mark.clause("ultralytics.saved-masks")
@pytest.mark.parametrize("name", ["8.4.190-segment-1", "8.4.190-segment-3"])
def test_resampled_masks_come_near_and_get_a_notice(name):
    run = Run(name)
    result = refmap.evaluate(run.load(), run.protocol("mask"))
    assert result.metrics["AP"] == pytest.approx(run.figures("mask")["all", "AP"], abs=1e-4)
    assert "masks-resampled" in [notice.code for notice in result.notices]


@pytest.mark.clause("ultralytics.confusion")
@pytest.mark.parametrize("name", ["8.3.48", "8.3.253-mixed", "8.4.150-plain", "8.4.190-seg-native"])
def test_the_confusion_matrix_is_the_validators(name):
    run = Run(name)
    result = refmap.evaluate(run.load(), run.protocol("mask" if "seg" in name else "box"))
    expected = run.returned.get("confusion") or run.returned["confusion_matrix"]
    assert result.yolo_table.confusion_matrix.counts == expected


def test_clipped_boxes_give_what_a_second_implementation_got_from_the_files():
    run = Run("8.4.190")
    figures = run.returned["rescored_from_saved_files"]
    result = refmap.evaluate(run.load(), run.protocol())
    assert_gives(result, recorded(figures))
    assert round(result.yolo_table.confidence * 999) == figures["f1_grid_index"]


def test_text_files_of_images_in_subfolders_find_their_images():
    run = Run("8.4.190-subfolders")
    assert_gives(refmap.evaluate(run.load("run/labels"), run.protocol()), run.figures())


@pytest.mark.clause("ultralytics.settings")
def test_single_cls_is_read_from_the_runs_arguments(tmp_path):
    run, arguments = Run("8.4.190-single-cls"), tmp_path / "args.yaml"
    arguments.write_text("task: detect\nsingle_cls: true\nconf: null\n")
    assert_gives(refmap.evaluate(run.load(run_args=arguments), run.protocol()), run.figures())


def test_yolov7_drops_the_image_of_a_repeated_row():
    """By its source: two objects are left, and both are found."""
    folder = GOLDEN / "recorded-tools/yolov7-duplicate-row"
    result = refmap.evaluate(refmap.load(folder / "data.yaml", folder), "yolov7")
    assert (len(result.dataset.truths), result.metrics["AP50"]) == (2, pytest.approx(1))


def test_mmdets_voc_metric_has_its_protocol():
    """The value is that of ``VOCMetric(eval_mode="area")``."""
    folder = GOLDEN / "recorded-tools/mmdet-voc2012"
    dataset = refmap.load(folder / "truth.csv", folder / "found.csv")
    assert refmap.evaluate(dataset, "mmdet-voc2012").metrics["AP"] == pytest.approx(0.767202, 1e-6)


@pytest.mark.clause("ultralytics.ranges", "ultralytics.saved-shapes")
@pytest.mark.parametrize(("name", "task"), [*EXACT, *LOSSY])
def test_every_returned_number_lies_in_its_range(name, task):
    run = Run(name)
    found = flat(ranges(run.load(), run.protocol(task)))
    for key, value in run.figures(task).items():
        assert found[key].low - 1e-9 <= value <= found[key].high + 1e-9, key
    assert found["all", "AP"].high < run.figures(task)["all", "AP"] + 0.03


@pytest.mark.parametrize("name", ["8.3.48", "8.3.253", "8.4.190"])
def test_text_files_leave_a_range_that_holds_every_returned_number(name):
    run = Run(name)
    found = flat(ranges(run.load("run/labels"), run.protocol()))
    for key, value in run.figures().items():
        assert found[key].low - 1e-9 <= value <= found[key].high + 1e-9, key


@pytest.mark.parametrize("name", FOLDERS)
def test_every_log_is_a_match_on_all_its_columns_with_no_change(name):
    run = Run(name)
    audit = refmap.audit(run.load(), run.log)
    tables = [one for one in audit.evaluations if one.tool == "ultralytics"]
    assert len(tables) == (2 if re.search("seg|pose", name) else 1)
    assert all(one.verdict == "match" for one in audit.evaluations)
    assert not any(match.changes or match.mistakes for match in audit.matches)


@pytest.mark.parametrize("name", ["8.3.253-obb-1", "8.4.190-segment-3"])
@pytest.mark.slow
def test_an_input_size_that_nothing_states_is_found(name):
    run = Run(name)
    audit = refmap.audit(run.load(imgsz=None), run.log)
    size = re.search(r"imgsz=(\d+)", run.returned["call"])[1]
    assert audit.verdict == "match"
    assert any(size in note for match in audit.matches for note in match.notes)


def raised(log, row, column):
    """The log with one number of a table's row raised by 0.1; the last column is -1."""
    line = re.search(rf"(?m)^ +{row} +\d.*$", log)[0]
    number = list(re.finditer(r"\S+", line))[column]
    edited = f"{line[: number.start()]}{float(number[0]) + 0.1:.3g}{line[number.end() :]}"
    return log.replace(line, edited)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "row", "column"),
    [
        ("8.4.190-pose-2", "dog", -4),
        ("8.4.190-seg-native", "all", -3),
        ("8.4.190-segment-1", "cat", -1),
        ("8.4.190-segment-3", "blue", -3),  # above 1
    ],
)
def test_a_raised_mask_or_pose_number_is_no_match(name, row, column):
    run = Run(name)
    assert refmap.audit(run.load(), raised(run.log, row, column)).verdict != "match"
