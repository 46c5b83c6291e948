"""Faults that no catalogue lists, kept state, values by class, own files and other shapes."""

import json
from dataclasses import replace

import pytest

import refmap
from refmap.oracle.plan import Plan
from refmap.protocols import COCO, VOC2012
from tests.oracle.planted import causes, faulty, patient_check, planted, quick

RIGHT = planted("voc2012")
CACHED = """
from tests.oracle.planted import planted

TRUTHS = {}

def evaluate(truth, detections):
    truth = TRUTHS.setdefault(repr([truth["images"], truth["categories"]]), truth)
    return planted("voc2012")(truth, detections)
"""


def without_class_0(truth, detections):
    return RIGHT(truth, [found for found in detections if found["category_id"] != 0])


def write_files(folder, scene):
    paths = folder / "truth.json", folder / "detections.json"
    for path, document in zip(paths, scene.documents, strict=True):
        path.write_text(json.dumps(document))
    return paths


def test_a_fault_in_no_catalogue_is_found_with_its_trigger():
    (finding,) = patient_check(without_class_0, "voc2012", scenes=62).findings
    assert "goes away when the class ids (0) are renumbered from 1" in finding.trigger
    assert any("as if detection 1 were left out" in words for words in finding.trigger)
    assert (finding.expected, finding.actual) == (1, 0)


@pytest.mark.slow
def test_the_number_of_a_cap_is_fitted():
    protocol = replace(VOC2012, caps=(100,))
    capped = faulty(replace(VOC2012, caps=(99,)))
    report = patient_check(lambda *scene: {"AP": capped(*scene)["AP"]}, protocol, scenes=62)
    assert causes(report) == ["caps=99"]


def test_a_failed_vector_is_named_in_a_finding_whose_scene_exceeds_the_tolerance():
    evaluator = faulty(VOC2012, patches={"average.envelope": lambda _, curve: curve})
    report, vectors = quick(evaluator), Plan(VOC2012).vectors
    failed = {s.aim for s in vectors if evaluator(*s.documents) != RIGHT(*s.documents)}
    assert {name for finding in report.findings for name in finding.vectors} == failed != set()
    assert all(abs(f.expected - f.actual) > report.tolerance for f in report.findings)


@pytest.mark.slow
def test_a_small_constant_at_the_threshold_is_not_called_rounding():
    generous = {"overlap.iou": lambda right, *boxes: right(*boxes) + 1e-7}
    (finding,) = quick(faulty(VOC2012, patches=generous)).findings
    assert (finding.kind, finding.cause) == ("unexplained", "iou-near-threshold")


@pytest.mark.slow
def test_state_from_an_earlier_call_is_the_trigger_and_replays(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("refmap.oracle.experiments.history.ATTEMPTS", 0)  # each starts a process
    (tmp_path / "cached.py").write_text(CACHED)
    options = "--function", "cached:evaluate", "--timeout", 120, "--json"
    done = cli("check", *options, "--protocol", "voc2012", "--scenes", 1, "--save", "saved")
    (finding,) = json.loads(done.stdout)["findings"]
    assert finding["trigger"][0].startswith("only on a second call")
    assert "goes away when the earlier call has other image ids" in finding["trigger"]
    assert cli("check", *options, "--replay", "saved").exit_code == 1


def test_an_answer_that_is_kept_for_the_same_objects_is_found():
    kept = {}

    def by_identity(truth, detections):
        if kept.get("given") is not truth:
            kept.update(given=truth, copy=json.loads(json.dumps(truth)))
        return RIGHT(kept["copy"], detections)

    (finding,) = patient_check(by_identity, "voc2012", scenes=2).findings
    assert finding.trigger[0].endswith("after their truths were moved in place")


def test_values_by_class_are_compared_where_their_mean_is_right():
    def swapped(truth, detections):
        result = refmap.evaluate(refmap.from_coco(truth, detections), "voc2012")
        values = [row["AP"] for row in result.per_class.values()]
        ids = sorted(category["id"] for category in truth["categories"])
        return {"AP": result.metrics["AP"], "per_class": dict(zip(ids, values[::-1], strict=True))}

    report = patient_check(swapped, "voc2012", scenes=1)
    assert {finding.metric[:3] for finding in report.findings} == {"AP["}


def test_a_difference_on_own_files_shrinks_to_a_few_boxes(tmp_path):
    scene = next(scene for scene in Plan(VOC2012).drawn if scene.aim == "mixed")
    agreeing = patient_check(without_class_0, "voc2012", on=write_files(tmp_path, scene))
    assert (agreeing.verdict, agreeing.groups["main"].compared) == ("agrees", 1)
    files = write_files(tmp_path, scene.renumbered("categories", {1: 0, 2: 0}))
    (finding,) = patient_check(without_class_0, "voc2012", on=files, scenes=5).findings
    assert (len(finding.truth["annotations"]), len(finding.detections)) == (1, 1)


def test_own_files_in_another_format_are_converted(request):
    case = request.config.rootpath / "tests/golden/cases/voc-difficult/voc"
    files = case / "Annotations", case / "results"
    assert patient_check(RIGHT, "voc2012", on=files).verdict == "agrees"
    report = patient_check(planted("voc2012", "deletes-difficult"), "voc2012", on=files, scenes=31)
    assert causes(report) == ["deletes-difficult"]


def test_agreement_says_what_a_short_run_left_out():
    report = quick(RIGHT)
    assert report.covered[0].startswith("up to 257 images, 257 classes")
    assert any("--scenes is below its default" in words for words in report.not_covered)


@pytest.mark.parametrize("protocol", ["coco-segm", "coco-keypoints", "lvis", "dota"])
def test_scenes_of_other_shapes_hold_what_the_reference_needs_and_no_private_key(protocol):
    scene = Plan(refmap.get_protocol(protocol), scenes=3).varied[0]
    truth, detections = scene.documents
    assert [key for box in truth["annotations"] + detections for key in box if key[0] == "_"] == []
    assert refmap.reference.evaluate(*scene.documents, protocol)["AP"] is not None


def test_no_scene_of_a_default_check_is_odd_input():
    used = set().union(*(scene.features() for scene in Plan(COCO).varied))
    assert used == {
        "crowd",
        "difficult",
        "area",
        "zero-area",
        "unlisted-class",
        "large-ids",
        "raw-scores",
    }
