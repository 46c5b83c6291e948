"""Logs that the tools printed, audited against the files that they were printed for."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from refmap.analysis.audit.audit import audit
from refmap.analysis.audit.laws.check import check_log
from refmap.exceptions import InputError
from refmap.formats.load import load
from tests.analysis.audit.test_audit import HALF_FOUND

RUNS = Path(__file__).parents[2] / "golden/recorded-runs"
PROTOCOLS = {"8.3.48": "yolov5", "8.3.253": "yolov5", "8.4.190": "ultralytics-8.4.176"}
LOGS = {
    **dict.fromkeys(["pycocotools", "torchvision", "faster-coco-eval", "detectron2"], "coco"),
    **{"mmdet2": "coco", "mmdet3": "coco", "tf-od-api": "coco + area-from-box"},
    **{name: name for name in ("cartucho", "darknet", "yolov5", "yolov7")},
    **{"yolov5-6.1": "yolov5-6.0", "detectron2-voc": "detectron2-voc2012 + rounded-output"},
}


def recorded(version):
    folder = RUNS / f"ultralytics-{version}"
    dataset = load(folder / "dataset/data.yaml", folder / "run/predictions.json")
    log = (folder / "console.log").read_bytes().decode()
    return dataset, log, json.loads((folder / "expected.json").read_text())


@pytest.mark.parametrize("name", LOGS)
def test_a_log_is_traced_to_its_tool(data, name):
    logs = data.parent / "logs"
    entry = json.loads((logs / "index.json").read_text())[f"{name}.txt"]
    dataset = load(*(data / entry["data"] / entry[role] for role in ("truth", "detections")))
    text = (logs / f"{name}.txt").read_bytes().decode()
    found = audit(dataset, text)
    first = found.matches[0]
    assert (found.reproduced, first.description) == (True, LOGS[name])
    read = {
        (c.class_name, r.metric): c.text for c, r in zip(first.claims, first.readings, strict=True)
    }
    assert len([key for key in read if key[0] is None]) >= len(entry["claims"])
    for metric, rows in entry.get("per_class", {}).items():
        assert all(read[one, metric.split()[0]] == printed for one, printed in rows.items())
    assert check_log(text, None, dataset).verdict == "consistent"


@pytest.mark.slow
@pytest.mark.parametrize("version", PROTOCOLS)
def test_a_recorded_run_is_reproduced_as_far_as_its_files_allow(version):
    dataset, log, expected = recorded(version)
    found, rescored = audit(dataset, log), expected["rescored_from_saved_files"]
    first = found.matches[0]
    assert (first.description, len(first.readings)) == (PROTOCOLS[version], 30)
    assert not any(match.mistakes or match.changes for match in found.evaluations[0].matches)
    values = {c.name: r.value for c, r in zip(first.claims, first.readings, strict=True)}
    for name, row in rescored["per_class"].items():
        ours = [values[f"{name}/{metric}"] for metric in ("P", "R", "AP50")]
        assert ours == pytest.approx([row["P"], row["R"], row["mAP50"]], abs=1e-4)
    assert found.confusion_matrix == expected["confusion_matrix"]
    assert {first.readings[at].metric for at in first.ranges} <= {"AP"}
    assert bool(first.ranges) == any(n.code == "not-in-saved-files" for n in found.notices)


def test_a_tools_own_table_comes_before_its_coco_summary():
    found = audit(*recorded("8.4.190")[:2])
    assert [one.matches[0].protocol for one in found.evaluations] == ["ultralytics-8.4.176", "coco"]


@pytest.mark.slow
def test_an_altered_number_is_not_hidden_by_what_the_files_lose():
    dataset, log, _ = recorded("8.3.253")
    found = audit(dataset, log.replace("0.534", "0.504"))
    assert found.matches == ()
    assert "impossible-claims" in [notice.code for notice in found.notices]


def test_a_log_of_other_files_gets_no_match_and_the_counts_lead():
    found = audit(recorded("8.3.48")[0], recorded("8.4.190")[1].split("Speed")[0])
    assert (found.matches, found.reproduced) == ((), False)
    assert found.notices[0].message.startswith("The log counts 92 objects; these files hold 85.")
    assert found.nearest[0].protocol == "ultralytics-8.4.176"


@pytest.mark.slow
def test_of_many_epochs_the_one_that_fits_is_named():
    dataset, _, expected = recorded("8.3.48")
    right = [expected[name] for name in ("P", "R", "mAP50", "mAP50-95")]
    rows = [
        [epoch, *(round(x - abs(epoch - 30) / 997, 5) for x in right)] for epoch in range(1, 41)
    ]
    names = "epoch", *(f"metrics/{m}(B)" for m in ("precision", "recall", "mAP50", "mAP50-95"))
    found = audit(dataset, "\n".join(",".join(map(str, row)) for row in [names, *rows]))
    assert [(one.line, one.matches[0].description) for one in found.evaluations] == [(31, "yolov5")]


@pytest.mark.slow
def test_numbered_classes_are_joined_to_a_logs_rows_by_order():
    dataset, log, _ = recorded("8.3.48")
    found = audit(replace(dataset, classes=tuple("0123")), log)
    assert found.matches[0].protocol == "yolov5"
    assert "classes-joined-by-order" in [notice.code for notice in found.notices]


def test_typed_class_rows_and_operating_points_are_claims():
    found = audit(recorded("8.3.48")[0], ["cat=0.864", "dog=0.712", "P=0.802", "bus/R=0.657"])
    assert [r.metric for r in found.matches[0].readings] == ["AP50", "AP50", "P", "R"]
    assert found.matches[0].description == "yolov5"


@pytest.mark.parametrize("name", ["segm/AP50", "segm_mAP_50", "keypoints/AP50", "metrics/mAP50(M)"])
def test_a_claim_about_another_shape_is_never_held_against_boxes(name):
    for claim, metric in (f"{name}=50.5", None), ("50.5", name):
        with pytest.raises(InputError, match="the claim is about"):
            audit(HALF_FOUND, claim, metric=metric)


def test_the_block_of_masks_is_audited_as_masks(data):
    folder = data / "coco-val2014-100"
    results = folder / "instances_val2014_fakesegm100_results.json"
    dataset = load(folder / "instances_val2014_100.json", results)
    blocks = (folder / "val2014_fake_eval_res.txt").read_text().splitlines()
    found = audit(dataset, "\n".join(blocks[:17]))
    assert (found.task, found.matches[0].description) == ("mask", "coco-segm")
