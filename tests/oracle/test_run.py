"""Faults that no catalogue lists, kept state, values by class, own files and other shapes."""

import pytest

import refmap
from refmap.oracle.plan import Plan
from refmap.protocols import COCO
from tests.oracle.planted import causes, patient_check, planted

RIGHT = planted("voc2012")


def without_class_0(truth, detections):
    return RIGHT(truth, [found for found in detections if found["category_id"] != 0])


@pytest.mark.slow
def test_a_fault_in_no_catalogue_is_found_with_its_trigger():
    (finding,) = patient_check(without_class_0, "voc2012", scenes=62).findings
    assert "goes away when the class ids (0) are renumbered from 1" in finding.trigger
    assert any("as if detection 1 were left out" in words for words in finding.trigger)
    assert (finding.expected, finding.actual) == (1, 0)


@pytest.mark.slow
def test_own_files_in_another_format_are_converted(request):
    case = request.config.rootpath / "tests/golden/cases/voc-difficult/voc"
    files = case / "Annotations", case / "results"
    assert patient_check(RIGHT, "voc2012", on=files).verdict == "agrees"
    report = patient_check(planted("voc2012", "deletes-difficult"), "voc2012", on=files, scenes=1)
    assert causes(report) == ["deletes-difficult"]


@pytest.mark.parametrize("protocol", ["coco-segm", "coco-keypoints", "lvis", "dota"])
def test_scenes_of_other_shapes_hold_what_the_reference_needs_and_no_private_key(protocol):
    scene = Plan(refmap.get_protocol(protocol), scenes=3).varied[0]
    truth, detections = scene.documents
    assert [key for box in truth["annotations"] + detections for key in box if key[0] == "_"] == []
    assert refmap.reference.evaluate(*scene.documents, protocol)["AP"] is not None


@pytest.mark.slow
def test_a_default_check_sends_no_odd_input_but_boxes_without_area():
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
